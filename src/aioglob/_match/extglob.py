"""Reads bash's extended globs: `?(a|b)`, `*(a|b)`, `+(a|b)`, `@(a|b)` and `!(a|b)`.

wcmatch turns these *groups* into regexes that can backtrack for hours, so they are parsed here and matched by
`parallel.py`. The parts of `*.!(c|h)` are `*`, `.` and a group with the operator `!` and the choices `c` and `h`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

# A set such as `[a-z]` must end just where wcmatch ends it, and wcmatch knows only these classes.
_CLASS = r"\[:(?:alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]"
_BRACKETS = rf"\[[!^]?+\]?+(?:{_CLASS}|\\.|[^\]])*+\]"
_TOKEN = re.compile(rf"\\.|{_BRACKETS}|[?*+@!]\(|.", re.DOTALL)
"""A token is an escaped character, a whole set, the opening of a group such as `+(`, or any other character."""
_TOKEN_WITHOUT_BRACKETS = re.compile(r"\\.|[?*+@!]\(|.", re.DOTALL)
_OPENINGS = frozenset(["(", "?(", "*(", "+(", "@(", "!("])
"""The tokens that open a parenthesis."""


class Group(NamedTuple):
    """A group such as `+(a|b)`. `operator` is the character before the parenthesis."""

    operator: str
    choices: "list[list[Part]]"
    characters: list[str]
    """If each choice stands for exactly one character, as in `+([a-z]|_)`, these are their tokens. Otherwise none."""


Part = str | Group
"""A group, or one token of an ordinary glob: `*`, `?`, a set, or a character that may be escaped."""


def _tokens(text: str) -> list[str]:
    """Split a text into tokens. As in wcmatch, no set starts after a `[` that is never closed, as in `[[:alpha:]`."""
    tokens = _TOKEN.findall(text)
    unclosed = tokens.index("[") if "[" in tokens else len(tokens)
    return tokens[:unclosed] + _TOKEN_WITHOUT_BRACKETS.findall("".join(tokens[unclosed:]))


def _closings(tokens: Sequence[str]) -> dict[int, int]:
    """Map the position of each opening parenthesis that is closed to the position of its `)`."""
    closings = {}
    still_open = []
    for position, token in enumerate(tokens):
        if token in _OPENINGS:
            still_open.append(position)
        elif token == ")" and still_open:
            closings[still_open.pop()] = position
    return closings


def is_wild(token: str) -> bool:
    """Whether a token is `*`, `?` or a set."""
    return token[0] in "*?" or (len(token) > 1 and token[0] != "\\")


def _group_ends(tokens: Sequence[str]) -> dict[int, int]:
    """Map the position where each group opens to the position of its `)`."""
    ends = {}
    for start, end in _closings(tokens).items():
        if tokens[start] == "*(":
            # `*(1)` more often stands for a name like `report(1)`, so a group needs a `|` or a wildcard here.
            is_a_group = any(token == "|" or is_wild(token) for token in tokens[start + 1 : end])
        else:
            is_a_group = tokens[start] != "("
        if is_a_group:
            ends[start] = end
    return ends


def count_groups(segment: str) -> int:
    """Count a segment's groups. Check the count before calling `parse`, which recurses into each group."""
    return len(_group_ends(_tokens(segment))) if "(" in segment else 0


def spans_folders(pattern: str) -> bool:
    """Whether a pattern has a group with a slash in it, as in `@(a/b|c)`."""
    if "(" not in pattern:
        return False
    tokens = _tokens(pattern)
    return any("/" in tokens[start:end] for start, end in _group_ends(tokens).items())


def leading_negation(pattern: str) -> str | None:
    """Return the `(x)` of a pattern that starts with the group `!(x)`, or None for any other pattern."""
    if not pattern.startswith("!("):
        return None
    tokens = _tokens(pattern)
    end = _closings(tokens).get(0)
    if end is None:
        return None
    return "".join(tokens[: end + 1]).removeprefix("!")


def _group(operator: str, choices: list[list[Part]]) -> Group:
    characters = [part for choice in choices for part in choice if isinstance(part, str) and part != "*"]
    each_is_one_character = choices == [[token] for token in characters]
    return Group(operator, choices, characters if each_is_one_character else [])


def plain_tokens(glob: str) -> list[str]:
    """Return the tokens of an ordinary glob, in which all parentheses are plain characters."""
    tokens: list[str] = []
    for token in _tokens(glob):
        tokens += list(token) if token in _OPENINGS else [token]
    return tokens


def parse(segment: str) -> list[Part]:
    """Split a segment into its parts. A parenthesis that belongs to no group is an ordinary character."""
    tokens = _tokens(segment)
    group_ends = _group_ends(tokens)

    def read_choices(position: int, end: int, is_in_group: bool) -> list[list[Part]]:
        choices: list[list[Part]] = [[]]
        open_parentheses = 0  # A `|` inside plain parentheses, as in `@(a(b|c))`, starts no new choice.
        while position < end:
            token = tokens[position]
            if position in group_ends:
                inner_choices = read_choices(position + 1, group_ends[position], is_in_group=True)
                choices[-1].append(_group(token[0], inner_choices))
                position = group_ends[position]
            elif token == "|" and is_in_group and not open_parentheses:
                choices.append([])
            elif token in _OPENINGS:
                choices[-1].extend(token)  # A `*(` that opens no group is the two tokens `*` and `(`.
                open_parentheses += 1
            else:
                choices[-1].append(token)
                if token == ")":
                    open_parentheses -= 1
            position += 1
        return choices

    return read_choices(0, len(tokens), is_in_group=False)[0]


def plain_forms(parts: Sequence[Part], most: int) -> list[str] | None:
    """Rewrite an extglob as ordinary globs that together match the same names: `a?(b|c)` as `a`, `ab` and `ac`.

    The result is None if that takes more than `most` globs, or if a group is `*(…)`, `+(…)` or `!(…)`.
    """
    forms = [""]
    for part in parts:
        if isinstance(part, str):
            # A lone `[` is escaped, or a `]` in the text that is joined to it would close it.
            endings = ["\\[" if part == "[" else part]
        elif part.operator in "@?":
            endings = [""] if part.operator == "?" else []
            for choice in part.choices:
                inner = plain_forms(choice, most)
                if inner is None:
                    return None
                endings += inner
        else:
            return None
        if len(forms) * len(endings) > most:
            return None
        forms = [form + ending for form in forms for ending in endings]
    return forms


def literals(parts: Sequence[Part]) -> list[str]:
    """Return the texts that every match holds, as `Wildcard` takes them. `a+(b|c).h` gives `a` and `.h`."""
    found = [""]
    for part in parts:
        if isinstance(part, Group) or is_wild(part):
            found.append("")
        else:
            found[-1] += part[-1]
    return found

"""Reads bash's extended globs: `?(a|b)`, `*(a|b)`, `+(a|b)`, `@(a|b)` and `!(a|b)`.

wcmatch turns these into regexes that can backtrack for hours, so they are parsed here and matched by
`parallel.py`. The parts of `*.!(c|h)` are `*`, `.` and a group with the operator `!` and the choices `c` and `h`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

# A bracket expression must end just where wcmatch ends it, and wcmatch knows only these classes.
_CLASS = r"\[:(?:alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]"
_BRACKETS = rf"\[[!^]?+\]?+(?:{_CLASS}|\\.|[^\]])*+\]"
_TOKEN = re.compile(rf"\\.|{_BRACKETS}|[?*+@!]\(|.", re.DOTALL)
_TOKEN_WITHOUT_BRACKETS = re.compile(r"\\.|[?*+@!]\(|.", re.DOTALL)


class Group(NamedTuple):
    """One of the five forms. `operator` is the character before the parenthesis."""

    operator: str
    choices: "list[list[Part]]"
    characters: list[str]
    """The choices' tokens if each stands for exactly one character, as in `+([a-z]|_)`. Otherwise it is empty."""


Part = str | Group
"""A group, or one token of an ordinary glob: `*`, `?`, a bracket expression, or a character, perhaps escaped."""


def _tokens(text: str) -> list[str]:
    """As in wcmatch, no bracket expression starts after one that is never closed, as in `[[:alpha:]`."""
    tokens = _TOKEN.findall(text)
    unclosed = tokens.index("[") if "[" in tokens else len(tokens)
    return tokens[:unclosed] + _TOKEN_WITHOUT_BRACKETS.findall("".join(tokens[unclosed:]))


def _closings(tokens: Sequence[str]) -> dict[int, int]:
    """Where each parenthesis that is closed ends."""
    closings, opened = {}, []
    for position, token in enumerate(tokens):
        if token.endswith("(") and token != "\\(":
            opened.append(position)
        elif token == ")" and opened:
            closings[opened.pop()] = position
    return closings


def is_wild(token: str) -> bool:
    """Whether a token is `*`, `?` or a bracket expression."""
    return token[0] in "*?" or (len(token) > 1 and token[0] != "\\")


def _group_ends(tokens: Sequence[str]) -> dict[int, int]:
    """Where each group ends. `*(1)` is no group, because it more often stands for a name like `report(1)`."""
    return {
        start: end
        for start, end in _closings(tokens).items()
        if tokens[start] != "("
        and (tokens[start] != "*(" or any(token == "|" or is_wild(token) for token in tokens[start + 1 : end]))
    }


def count_groups(segment: str) -> int:
    """How many groups a segment holds. Check this before `parse`, which recurses into them."""
    return len(_group_ends(_tokens(segment))) if "(" in segment else 0


def spans_folders(pattern: str) -> bool:
    """Whether a group of a whole pattern holds a slash."""
    if "(" not in pattern:
        return False
    tokens = _tokens(pattern)
    return any("/" in tokens[start:end] for start, end in _group_ends(tokens).items())


def leading_negation(pattern: str) -> str | None:
    """The `(x)` of a pattern that starts with the group `!(x)`."""
    if not pattern.startswith("!("):
        return None
    tokens = _tokens(pattern)
    end = _closings(tokens).get(0)
    return None if end is None else "".join(tokens[: end + 1])[1:]


def _group(operator: str, choices: list[list[Part]]) -> Group:
    characters = [part for choice in choices for part in choice if isinstance(part, str) and part != "*"]
    return Group(operator, choices, characters if choices == [[token] for token in characters] else [])


def plain_tokens(glob: str) -> list[str]:
    """The tokens of an ordinary glob, in which all parentheses are plain characters."""
    tokens: list[str] = []
    for token in _tokens(glob):
        tokens += list(token) if token.endswith("(") and token != "\\(" else [token]
    return tokens


def parse(segment: str) -> list[Part]:
    """Read a segment. A parenthesis that belongs to no group is an ordinary character."""
    tokens = _tokens(segment)
    group_ends = _group_ends(tokens)

    def read(position: int, end: int, is_in_group: bool) -> list[list[Part]]:
        choices: list[list[Part]] = [[]]
        depth = 0
        while position < end:
            token = tokens[position]
            if position in group_ends:
                choices[-1].append(_group(token[0], read(position + 1, group_ends[position], True)))
                position = group_ends[position]
            elif token == "|" and is_in_group and not depth:
                choices.append([])
            elif token.endswith("(") and token != "\\(":
                choices[-1].extend(token)
                depth += 1
            else:
                choices[-1].append(token)
                depth -= token == ")"
            position += 1
        return choices

    return read(0, len(tokens), False)[0]


def plain_forms(parts: Sequence[Part], most: int) -> list[str] | None:
    """Ordinary globs that together match the same names, or None if that takes more than `most`."""
    forms = [""]
    for part in parts:
        if isinstance(part, str):
            # A lone bracket must not find a partner in the text that is joined to it.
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
    """The text that every match contains, in the form that `Wildcard` takes."""
    found = [""]
    for part in parts:
        if isinstance(part, Group) or is_wild(part):
            found.append("")
        else:
            found[-1] += part[-1]
    return found

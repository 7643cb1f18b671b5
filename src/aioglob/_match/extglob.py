"""Bash's extended globs: `?(a|b)`, `*(a|b)`, `+(a|b)`, `@(a|b)` and `!(a|b)`.

wcmatch turns these into regexes that can backtrack for hours, so they are matched here instead.

How it works: the places in a name that the pattern could have reached so far are the bits of one integer.
Each part of the pattern turns such a set of places into the next. A group remembers where it leads from
each place, so it is worked out at most once for each place in the name, however deeply it is nested.

What it guarantees: the time for a name is at most its length squared, times the length of the pattern.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from aioglob._match.wildcard import Test

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|[?*+@!]\(|.", re.DOTALL)


class Group(NamedTuple):
    """One of the five forms. `operator` is the character before the parenthesis."""

    operator: str
    choices: "list[list[Part]]"


Part = str | Group
"""A group, or one token of an ordinary glob: `*`, `?`, a bracket expression, or a character, perhaps escaped."""


def _closings(tokens: Sequence[str]) -> dict[int, int]:
    """Where each parenthesis that is closed ends."""
    closings, opened = {}, []
    for position, token in enumerate(tokens):
        if token.endswith("(") and token != "\\(":
            opened.append(position)
        elif token == ")" and opened:
            closings[opened.pop()] = position
    return closings


def _is_wild(token: str) -> bool:
    return token[0] in "*?" or (len(token) > 1 and token[0] != "\\")


def _group_ends(tokens: Sequence[str]) -> dict[int, int]:
    """Where each group ends. `*(1)` is no group, because it more often stands for a name like `report(1)`."""
    return {
        start: end
        for start, end in _closings(tokens).items()
        if tokens[start] != "("
        and (tokens[start] != "*(" or any(token == "|" or _is_wild(token) for token in tokens[start + 1 : end]))
    }


def count_groups(segment: str) -> int:
    """How many groups a segment holds. Check this before `parse`, which recurses into them."""
    return len(_group_ends(_TOKEN.findall(segment))) if "(" in segment else 0


def spans_folders(pattern: str) -> bool:
    """Whether a group of a whole pattern holds a slash."""
    if "(" not in pattern:
        return False
    tokens = _TOKEN.findall(pattern)
    return any("/" in tokens[start:end] for start, end in _group_ends(tokens).items())


def leading_negation(pattern: str) -> str | None:
    """The `(x)` of a pattern that starts with the group `!(x)`."""
    if not pattern.startswith("!("):
        return None
    tokens = _TOKEN.findall(pattern)
    end = _closings(tokens).get(0)
    return None if end is None else "".join(tokens[: end + 1])[1:]


def parse(segment: str) -> list[Part]:
    """Read a segment. A parenthesis that belongs to no group is an ordinary character."""
    tokens = _TOKEN.findall(segment)
    group_ends = _group_ends(tokens)

    def read(position: int, end: int, is_in_group: bool) -> list[list[Part]]:
        choices: list[list[Part]] = [[]]
        depth = 0
        while position < end:
            token = tokens[position]
            if position in group_ends:
                choices[-1].append(Group(token[0], read(position + 1, group_ends[position], True)))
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
        if isinstance(part, Group) or _is_wild(part):
            found.append("")
        else:
            found[-1] += part[-1]
    return found


def _each_place(places: int) -> Iterator[int]:
    while places:
        lowest = places & -places
        yield lowest
        places ^= lowest


class _Attempt:
    """Matches one name. Bit `n` of a set of places means that the first `n` characters are matched."""

    def __init__(self, name: str, character_test: Callable[[str], Test], matches_dot: bool) -> None:
        self._name = name
        self._character_test = character_test
        self._everywhere = (2 << len(name)) - 1
        self._wild_places = self._everywhere if matches_dot or name[:1] != "." else self._everywhere - 1
        self._places_of_token: dict[str, int] = {}
        self._ends_of_group: dict[tuple[int, int], int] = {}

    def advance(self, parts: Sequence[Part], places: int) -> int:
        """The places that can be reached from `places` by matching the parts."""
        for part in parts:
            if not places:
                break
            if isinstance(part, Group):
                places = self._through_group(part, places)
            elif part == "*":
                places = self._onward(places & self._wild_places)
            else:
                places = (places & self._places_before(part)) << 1
        return places

    def _onward(self, places: int) -> int:
        """The first of the places, and every place after it."""
        return self._everywhere & -(places & -places)

    def _places_before(self, token: str) -> int:
        if token not in self._places_of_token:
            test = self._character_test(token)
            places = sum(1 << position for position, character in enumerate(self._name) if test(character))
            self._places_of_token[token] = places & self._wild_places if _is_wild(token) else places
        return self._places_of_token[token]

    def _through_group(self, group: Group, places: int) -> int:
        reached = places if group.operator in "?*" else 0
        if group.operator == "!":
            for place in _each_place(places & self._wild_places):
                reached |= self._onward(place) & ~self._ends(group, place)
            return reached
        tried = 0
        while places:
            for place in _each_place(places):
                reached |= self._ends(group, place)
            tried |= places
            places = reached & ~tried if group.operator in "*+" else 0
        return reached

    def _ends(self, group: Group, place: int) -> int:
        """Where one of the group's choices can end, if it starts at one place."""
        ends = self._ends_of_group.get((id(group), place))
        if ends is None:
            ends = 0
            for choice in group.choices:
                ends |= self.advance(choice, place)
            self._ends_of_group[id(group), place] = ends
        return ends


def make_test(parts: Sequence[Part], character_test: Callable[[str], Test], matches_dot: bool) -> Test:
    """Make the test of a whole name.

    `character_test` gives the test of one character for any token but `*`. `matches_dot` says whether a
    wildcard may match the dot that starts a name.
    """

    def test(name: str) -> int:
        return _Attempt(name, character_test, matches_dot).advance(parts, 1) >> len(name)

    return test

"""Matches a pattern against many names at once, without backtracking.

How it works: the names are joined into one text, and the places that the pattern has reached in all of them are
the bits of one integer. A set bit means that the character there comes next. Each part of the pattern turns such
places into the next ones by a few operations on the whole integer. For `*.c`, with bit 0 on the left:

    text                /a.c/b.h/c.cc/
    at the start        01000100010000
    after `*`           01111111111111      Each place spreads up to the slash that ends its name.
    after `.`           00010001000100      The places at a dot move on by one, and the others are dropped.
    after `c`           00001000000010

A name matches if a place ends up on its closing slash, as here for `a.c` alone. A group unites what its choices
reach. `*(…)` and `+(…)` go round until nothing new is reached. `!(…)` takes the places that its choices do not
reach from one start, so it needs a round for each start that a name has.

Rounds within rounds would multiply. A pattern that has them is therefore matched one name at a time, by the same
code, while each group remembers where it leads from each place.

What it guarantees: the operations of `select` do not grow with the number of names, and `cost.py` counts them.
The time of `matches` is at most the name's length squared, times the length of the pattern.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from aioglob._match.bitmaps import JoinedNames
from aioglob._match.extglob import Group, Part, is_wild
from aioglob._match.names import Rows


class ParsedPattern(NamedTuple):
    """A pattern for one name, with all that is needed to match it."""

    parts: Sequence[Part]
    regex_of: Callable[[str], str]
    """Gives the regex for the one character that a token stands for. It is never called for `*` or `?`."""
    matches_dot: bool
    """Whether a wildcard may match the dot that starts a name."""


def select(patterns: Iterable[ParsedPattern], rows: Rows) -> Rows:
    """Return the names that any of the patterns matches. No pattern may have rounds within rounds."""
    names = JoinedNames(rows)
    reached = 0
    for pattern in patterns:
        reached |= _Search(pattern, names).advance(pattern.parts, names.starts)
    return names.ending_at(reached)


def matches(pattern: ParsedPattern, name: str) -> bool:
    """Whether a pattern of any kind matches one name."""
    names = JoinedNames({0: f"/{name}/"})
    reached = _SearchInOneName(pattern, names).advance(pattern.parts, names.starts)
    closing_slash = 1 + len(name)
    return bool(reached >> closing_slash)


def _spread(places: int, passable: int) -> int:
    """The places, and all that can be reached from them by passing over the characters of a bitmap.

    Adding a bit to a run of ones carries to the end of the run, and flips each bit on the way.
    """
    return (((places & passable) + passable) ^ passable) | places


def _without(places: int, unwanted: int) -> int:
    """This is `places & ~unwanted`, which is slower because Python has to convert a negative integer."""
    return places ^ (places & unwanted)


class _Search:
    """Follows one pattern through some joined names."""

    def __init__(self, pattern: ParsedPattern, names: JoinedNames) -> None:
        self._regex_of = pattern.regex_of
        self._names = names
        self._hidden_dots = 0 if pattern.matches_dot else names.starts & names.where(r"\.")
        """The places at which no wildcard may start."""

    def advance(self, parts: Sequence[Part], places: int) -> int:
        """The places that can be reached from `places` by matching the parts."""
        for part in parts:
            if not places:
                break
            if isinstance(part, Group):
                places = self._through_group(part, places)
            elif part == "*":
                places = _spread(self._open_to_wildcards(places), self._names.in_names)
            else:
                places = (places & self._accepted_by(part)) << 1
        return places

    def _open_to_wildcards(self, places: int) -> int:
        return _without(places, self._hidden_dots) if self._hidden_dots else places

    def _accepted_by(self, token: str) -> int:
        """The bitmap of the characters that a token other than `*` matches."""
        accepted = self._names.in_names if token == "?" else self._names.where(self._regex_of(token))
        return self._open_to_wildcards(accepted) if self._hidden_dots and is_wild(token) else accepted

    def _through_group(self, group: Group, places: int) -> int:
        if group.operator == "!":
            return self._through_anything_else(group, places)
        reached = self._through_choices(group, places)
        if group.operator in "*+":
            reached = self._through_repeats(group, reached)
        return reached | places if group.operator in "?*" else reached

    def _through_choices(self, group: Group, places: int) -> int:
        """Where one of a group's choices can end."""
        reached = 0
        for choice in group.choices:
            reached |= self.advance(choice, places)
        return reached

    def _through_repeats(self, group: Group, places: int) -> int:
        """Where any number of a group's choices can end, one after the other."""
        if group.characters:  # `+([a-z])` is a star that passes over fewer characters.
            passable = 0
            for token in group.characters:
                passable |= self._accepted_by(token)
            return _spread(places, passable)
        reached = places
        new = places
        while new:
            new = _without(self._through_choices(group, new), reached)
            reached |= new
        return reached

    def _through_anything_else(self, group: Group, places: int) -> int:
        """Where a text that is none of a group's choices can end. Each round takes one start from each name."""
        in_names = self._names.in_names
        starts = self._open_to_wildcards(places)
        reached = 0
        while starts:
            onward = _spread(starts, in_names)
            if onward & reached == onward:  # The starts that are left could add nothing.
                break
            first_starts = onward ^ ((onward & in_names) << 1)  # The first bit of each run in `onward`.
            reached |= onward ^ self._through_choices(group, first_starts)
            starts ^= first_starts
        return reached


class _SearchInOneName(_Search):
    """Works a group's choices out at most once for each place, however deeply the group is nested."""

    def __init__(self, pattern: ParsedPattern, names: JoinedNames) -> None:
        super().__init__(pattern, names)
        self._ends: dict[tuple[int, int], int] = {}
        """Where the choices can end, by the identity of their group and the place that they start from."""

    def _through_choices(self, group: Group, places: int) -> int:
        reached = 0
        while places:
            place = places & -places  # The lowest bit that is set.
            ends = self._ends.get((id(group), place))
            if ends is None:
                ends = super()._through_choices(group, place)
                self._ends[id(group), place] = ends
            reached |= ends
            places ^= place
        return reached

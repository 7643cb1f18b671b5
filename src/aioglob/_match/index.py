"""Tests names against many patterns at once. Queries and ignore rules both use it.

How it works: a plain name goes into a dict. A wildcard is filed under one of its needles, and is tested
only against the names that contain that needle. So the cost of a name hardly grows with the number of
patterns, and a section without any needle costs one search.

What it guarantees: a needle only ever rules a pattern out. The pattern's own test decides every match.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice, repeat
from typing import Generic, TypeVar, cast

from aioglob._match.names import names_in, section_of
from aioglob._match.wildcard import NEEDLE_LENGTH, Test, Wildcard

T = TypeVar("T")
_Search = Callable[[str, int], re.Match[str] | None]

_FEW = 5
"""Up to this many needles or patterns, trying each in turn is faster than any index."""
_SEARCHED_IN_TURN = 16
"""Up to this many needles, a text is searched for each of them separately."""
_MOST_NAMES_AS_NEEDLES = 128
_NAMES_PER_COMPILED_NEEDLE = 2
"""A regex of all needles is compiled once this many names for each needle were looked up without it."""


def _any_of(needles: Iterable[str]) -> str:
    """A regex shaped as a trie, whose cost for each character hardly depends on the number of needles."""
    branches: defaultdict[str, list[str]] = defaultdict(list)
    for needle in needles:
        if not needle:
            return ""
        branches[needle[0]].append(needle[1 : 2 * NEEDLE_LENGTH])
    choices = [
        re.escape(first) + (re.escape(rests[0]) if len(rests) == 1 else _any_of(rests))
        for first, rests in branches.items()
    ]
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"


def sieve(needles: Collection[str]) -> Test:
    """Make a test for whether a text contains any of the needles."""
    if "" in needles:
        return bool
    if len(needles) > _FEW:
        return re.compile(_any_of(needles)).search
    if len(needles) == 1:
        (only,) = needles
        return lambda text: only in text

    def contains_any(text: str) -> bool:
        for needle in needles:  # noqa: SIM110 (A generator would double the cost.)
            if needle in text:
                return True
        return False

    return contains_any


class NameIndex(Generic[T]):
    """Maps patterns to values, and finds the values of all patterns that match a key."""

    __slots__ = (
        "_by_name",
        "_by_needle",
        "_end_slices",
        "_inner_lengths",
        "_looked_up",
        "_search",
        "_searched_in_turn",
        "_section_needles",
        "_suffixes",
    )

    def __init__(self, entries: Iterable[tuple[str | Wildcard, T]]) -> None:
        self._by_name: dict[str, list[T]] = {}
        self._by_needle: dict[str, list[tuple[Wildcard, T]]] = {}
        suffixes = []
        for pattern, value in entries:
            if isinstance(pattern, str):
                self._by_name.setdefault(pattern, []).append(value)
            else:
                suffixes.append(pattern.suffix)
                needle = min(pattern.needles(), key=self._crowding, default="")
                self._by_needle.setdefault(needle, []).append((pattern, value))
        has_only_suffixes = not self._by_name and len(suffixes) <= _SEARCHED_IN_TURN and None not in suffixes
        self._suffixes = cast(tuple[str, ...], tuple(suffixes)) if has_only_suffixes else None

        self._searched_in_turn: Collection[str] = self._by_needle
        self._end_slices: Collection[slice] = ()
        self._inner_lengths: Collection[int] = ()
        if len(self._by_needle) > _SEARCHED_IN_TURN:
            self._prepare_for_many_needles()

        # Many plain names would make a slow regex, so a section is then split and compared with their dict.
        self._section_needles = self.needles() if len(self._by_name) <= _MOST_NAMES_AS_NEEDLES else self._by_needle
        self._search: _Search | None = None
        self._looked_up = 0

    def _crowding(self, needle: str) -> tuple[int, int]:
        """The best needle for a pattern is one that few others share, and then the longest."""
        return len(self._by_needle.get(needle, ())) // 4, -len(needle)

    def _prepare_for_many_needles(self) -> None:
        """Instead of searching a key for each needle, `lookup` will cut out its pieces and look those up."""
        needles = self._by_needle
        start_lengths = {len(needle) for needle in needles if not needle or needle[0] == "/"}
        end_lengths = {len(needle) for needle in needles if needle.endswith("/")}
        self._end_slices = [*map(slice, start_lengths), *(slice(-length, None) for length in end_lengths)]
        inner = [needle for needle in needles if needle and "/" not in needle]
        if len(inner) > 4 * _SEARCHED_IN_TURN:
            self._searched_in_turn, self._inner_lengths = (), set(map(len, inner))
        else:
            self._searched_in_turn = inner

    def __bool__(self) -> bool:
        return bool(self._by_name or self._by_needle)

    def needles(self) -> list[str]:
        """Every match contains one of these. The empty string stands for a pattern without a literal."""
        return [*self._by_needle, *[f"/{key}/" for key in self._by_name]]

    def lookup(self, key: str) -> list[T]:
        """The values of the patterns that match a key."""
        found = list(self._by_name.get(key, ()))
        if not self._by_needle:
            return found
        framed = f"/{key}/"
        present = list(filter(framed.__contains__, self._searched_in_turn))
        if self._end_slices or self._inner_lengths:
            pieces = list(map(framed.__getitem__, self._end_slices))
            for length in self._inner_lengths:
                pieces += [key[start : start + length] for start in range(len(key) - length + 1)]
            present += self._by_needle.keys() & pieces
        for needle in present:
            found += [value for pattern, value in self._by_needle[needle] if pattern.test(key)]
        return found

    def mask(self, keys: list[str]) -> Iterable[bool]:
        """For each key, whether some pattern matches it."""
        if self._suffixes:
            return map(str.endswith, keys, repeat(self._suffixes))
        return map(set(self.matching(section_of(keys))).__contains__, keys)

    def matching(self, section: str) -> list[str]:
        """The keys of a section that some pattern matches, possibly with repeats. It is fastest when none does."""
        if self._search is None:
            found = self._matching_without_regex(section)
        else:
            found = list(filter(self.lookup, _keys_with_a_needle(section, self._search)))
        if len(self._by_name) > _MOST_NAMES_AS_NEEDLES:
            found += self._by_name.keys() & section.split("/")
        return found

    def _matching_without_regex(self, section: str) -> list[str]:
        needles = self._section_needles
        if len(needles) <= _SEARCHED_IN_TURN:
            needles = [needle for needle in needles if needle in section]
            if not needles:
                return []
        keys = names_in(section)
        if len(needles) <= _SEARCHED_IN_TURN:
            candidates = (pattern for needle in needles for pattern, _ in self._by_needle.get(needle, ()))
            patterns = list(islice(candidates, _FEW + 1))
            if len(patterns) <= _FEW:
                found = list(self._by_name.keys() & keys)
                for pattern in patterns:
                    found += filter(pattern.test, keys)
                return found
        self._looked_up += len(keys)
        is_worth_compiling = self._looked_up > _NAMES_PER_COMPILED_NEEDLE * len(self._section_needles)
        if is_worth_compiling and self._section_needles and "" not in self._by_needle:
            self._search = re.compile(_any_of(self._section_needles)).search
            return self.matching(section)
        return list(filter(self.lookup, keys))


def _keys_with_a_needle(section: str, search: _Search) -> Iterator[str]:
    hit = search(section, 0)
    while hit:
        start = section.rfind("/", 0, hit.start() + 1) + 1
        end = section.index("/", start)
        yield section[start:end]
        hit = search(section, end)

"""Picks the names that match any of several patterns. Queries, ignore rules and deny rules all use it.

How it works: each pattern has *needles*, which are literal texts that all of its matches hold. A sieve keeps the
names that hold one of some needles. For most patterns, such as `Makefile`, `*.{c,h}` or `test_*.py`, one or two
sieves in a row give the answer. For any others, one sieve rules out most names, and `parallel.py` matches the rest
all at once. Where the patterns are many, or only have a test, the rest are looked up one by one instead. A name is
then only tested against the patterns whose needle it holds, so its cost hardly grows with their number.

What it guarantees: `select` keeps just the names for which `lookup` finds a value. Threads may share a
matcher, since a race only repeats work.
"""

import math
from collections.abc import Iterable
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

from aioglob._match import parallel
from aioglob._match.names import Comparison, Rows, ascii_lower, names_in, rows_of, section_of, without_names
from aioglob._match.parallel import ParsedPattern
from aioglob._match.strings import Sieve, make_sieve
from aioglob._match.wildcard import NEEDLE_LENGTH, Wildcard, parse_literals

T = TypeVar("T")

NamePattern = str | Wildcard
"""A wildcard, or the key of a plain name."""

_COMMON_NEEDLES = frozenset("._aceinorst")
"""So many names hold each of these that to sift for it costs more than it saves the matching in parallel."""
_FEW_PATTERNS = 16
"""So many are always faster to match in parallel than by looking each name up."""
_MOST_PATTERNS_IN_PARALLEL = 128
"""Each pattern is matched in turn, so with more it is faster to look up even a whole page."""
_CHARACTERS_FOR_A_PATTERN = 64
"""To match one pattern in parallel takes at least as long as to look up names of so many characters in all."""
_CHARACTERS_FOR_A_PATTERN_IF_SLOW = 4
"""The same, if a lookup may have to run a slow test."""


class _NeedleShapes(NamedTuple):
    """Where the needles of a matcher can stand in `/key/`."""

    ends: list[slice]
    piece_lengths: set[int]


class _Sieves(NamedTuple):
    """The sieves of a matcher."""

    chain: list[Sieve]
    """Every match passes all of these."""
    sure: Sieve | None
    """Keeps those of the names left that need no test. It is None if none of them does."""
    most_to_look_up: float = math.inf
    """The names that need a test are looked up if they have at most so many characters, or else matched in parallel."""


def _needle_of(name: str) -> str:
    return f"/{name}/" if len(name) <= NEEDLE_LENGTH else "/" + name[:NEEDLE_LENGTH]


class Matcher(Generic[T]):
    """Patterns for one name, each with a value."""

    __slots__ = ("_by_name", "_by_needle", "_comparison", "_parsed", "_shapes", "_sieves")

    def __init__(self, entries: Iterable[tuple[NamePattern, T]], comparison: Comparison) -> None:
        self._comparison = comparison
        self._by_name: dict[str, list[T]] = {}
        self._by_needle: dict[str, list[tuple[Wildcard, T]]] = {}
        for pattern, value in entries:
            if isinstance(pattern, str):
                self._by_name.setdefault(pattern, []).append(value)
            else:
                self._by_needle.setdefault(min(pattern.needles(), key=self._crowding), []).append((pattern, value))
        # These are made when they are first needed, since most of an ignore file's matchers are hardly used.
        self._shapes: _NeedleShapes | None = None
        self._sieves: _Sieves | None = None
        self._parsed: list[ParsedPattern] | None = None

    def _crowding(self, needle: str) -> tuple[int, int]:
        """The best needle for a pattern is one that few others share, and then the longest."""
        return len(self._by_needle.get(needle, ())) // 4, -len(needle)

    def __bool__(self) -> bool:
        return bool(self._by_name or self._by_needle)

    def lookup(self, name: str) -> list[T]:
        """The values of the patterns that match a name."""
        return self._lookup_key(self._comparison.key(name))

    def _lookup_key(self, key: str) -> list[T]:
        found = list(self._by_name.get(key, ()))
        if self._by_needle:
            ends, piece_lengths = self._shapes or self._find_shapes()
            held = list(map(f"/{key}/".__getitem__, ends))
            for length in piece_lengths:
                held += [key[start : start + length] for start in range(len(key) - length + 1)]
            for needle in self._by_needle.keys() & held:
                found += [value for pattern, value in self._by_needle[needle] if pattern.matches(key)]
        return found

    def _find_shapes(self) -> _NeedleShapes:
        needles = self._by_needle
        starts = {len(needle) for needle in needles if not needle or needle[0] == "/"}
        ends = {len(needle) for needle in needles if needle.endswith("/")}
        pieces = {len(needle) for needle in needles if needle and "/" not in needle}
        self._shapes = _NeedleShapes([*map(slice, starts), *(slice(-length, None) for length in ends)], pieces)
        return self._shapes

    def select(self, rows: Rows) -> Rows:
        """The names that some pattern matches."""
        if not (rows and self):
            return {}
        if all(map(str.isascii, rows.values())):  # ASCII names are their own keys, but for their case.
            return self._select_keys(rows)
        keyed = {row: section if section.isascii() else self._comparison.key(section) for row, section in rows.items()}
        selected = self._select_keys(keyed)
        for row, keys in selected.items():
            if keyed[row] != rows[row]:
                is_selected = map(set(names_in(keys)).__contains__, names_in(keyed[row]))
                selected[row] = section_of(list(compress(names_in(rows[row]), is_selected)))
        return selected

    def _select_keys(self, rows: Rows) -> Rows:
        chain, sure, most_to_look_up = self._sieves or self._make_sieves()
        for sieve in chain:
            rows = sieve(rows)
        if not (rows and sure):
            return rows
        if most_to_look_up:
            sure_rows = sure(rows)
            if _characters(rows) - _characters(sure_rows) <= most_to_look_up:
                return self._test_by_lookup(rows, sure_rows)
        return parallel.select(self._parsed or self._parse(), rows)

    def _wildcards(self) -> list[Wildcard]:
        return [wildcard for entries in self._by_needle.values() for wildcard, _ in entries]

    def _make_sieves(self) -> _Sieves:
        ignore_case, wildcards = self._comparison.ignore_case, self._wildcards()
        names = list(map(_needle_of, self._by_name))
        whole_names = [needle for needle in names if needle[-1] == "/"]
        sufficing = [tuple(wildcard.needles()) for wildcard in wildcards if wildcard.needles_suffice()]
        stages = _stages(set(sufficing)) if len(whole_names) + len(sufficing) == len(names) + len(wildcards) else []
        if stages:
            self._sieves = _Sieves([make_sieve([*stage, *names], ignore_case) for stage in stages], None)
        else:
            sure = make_sieve([*whole_names, *(needles[0] for needles in sufficing if len(needles) == 1)], ignore_case)
            most_to_look_up = self._most_to_look_up(wildcards)
            is_worth_sifting = most_to_look_up > 0 or _COMMON_NEEDLES.isdisjoint(self._by_needle)
            chain = [make_sieve([*self._by_needle, *names], ignore_case)] if is_worth_sifting else []
            self._sieves = _Sieves(chain, sure, most_to_look_up)
        return self._sieves

    def _most_to_look_up(self, wildcards: list[Wildcard]) -> float:
        patterns = len(self._by_name) + len(wildcards)
        if not all(wildcard.can_match_in_parallel for wildcard in wildcards):
            return math.inf
        if patterns <= _FEW_PATTERNS:
            return 0
        if any(wildcard.has_slow_test for wildcard in wildcards):
            return patterns * _CHARACTERS_FOR_A_PATTERN_IF_SLOW
        return patterns * _CHARACTERS_FOR_A_PATTERN if patterns <= _MOST_PATTERNS_IN_PARALLEL else math.inf

    def _test_by_lookup(self, candidates: Rows, sure: Rows) -> Rows:
        ignore_case = self._comparison.ignore_case
        for row, section in candidates.items():
            if section != sure.get(row):
                doubtful = set(names_in(section)).difference(names_in(sure.get(row, "")))
                failed = {key for key in doubtful if not self._lookup_key(ascii_lower(key) if ignore_case else key)}
                candidates[row] = without_names(section, failed)
        return rows_of(candidates.items())

    def _parse(self) -> list[ParsedPattern]:
        ignore_case = self._comparison.ignore_case
        names = [name for name in self._by_name if not ignore_case or name == ascii_lower(name)]
        parsed = [wildcard.parsed(ignore_case) for wildcard in self._wildcards()]
        self._parsed = parsed + [parse_literals([name], ignore_case) for name in names]
        return self._parsed


def _characters(rows: Rows) -> int:
    return sum(map(len, rows.values()))


def _stages(patterns: set[tuple[str, ...]]) -> list[set[str]]:
    """The needles for a chain of sieves that keeps just the names with all the needles of one pattern.

    There is such a chain only if the patterns have every combination, as those of `{a,b}*.{c,h}` do.
    """
    if len(set(map(len, patterns))) > 1:
        return []
    stages = [set(needles) for needles in zip(*patterns, strict=True)]
    if not stages:
        return [set()]
    # The longest needles rule out the most names, so they go first.
    stages.sort(key=lambda stage: -min(map(len, stage)))
    return stages if math.prod(map(len, stages)) == len(patterns) else []

"""Picks the names that match any of several patterns. Queries, ignore rules and deny rules all use it.

How it works: each pattern has *needles*, which are literal texts that all of its matches hold. A sieve keeps the
names that hold one of some needles. For most patterns, such as `Makefile`, `*.{c,h}` or `test_*.py`, one or two
sieves in a row give the answer. For any others, one sieve rules out most names and the rest are tested. A name
is only tested against the patterns whose needle it holds, so its cost hardly grows with their number.

What it guarantees: `select` keeps just the names for which `lookup` finds a value. Threads may share a
matcher, since a race only repeats work.
"""

import math
import re
from collections.abc import Iterable
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

from aioglob._match.names import Comparison, Rows, ascii_lower, names_in, rows_of, section_of, without_names
from aioglob._match.strings import BETWEEN_SECTIONS, Sieve, keep_matches, make_sieve
from aioglob._match.wildcard import NEEDLE_LENGTH, Wildcard, literal_regex

T = TypeVar("T")

NamePattern = str | Wildcard
"""A wildcard, or the key of a plain name."""

_MOST_PATTERNS_IN_A_REGEX = 16
"""A regex tries its choices in turn, so with more it is slower than looking each name up."""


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


def _needle_of(name: str) -> str:
    return f"/{name}/" if len(name) <= NEEDLE_LENGTH else "/" + name[:NEEDLE_LENGTH]


class Matcher(Generic[T]):
    """Patterns for one name, each with a value."""

    __slots__ = ("_by_name", "_by_needle", "_comparison", "_regex", "_shapes", "_sieves")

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
        self._regex: re.Pattern[str] | None = None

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
        chain, sure = self._sieves or self._make_sieves()
        for sieve in chain:
            rows = sieve(rows)
        if not (rows and sure):
            return rows
        regex = self._regex or self._make_regex()
        return keep_matches(regex, rows) if regex else self._test_by_lookup(rows, sure(rows))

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
            self._sieves = _Sieves([make_sieve([*self._by_needle, *names], ignore_case)], sure)
        return self._sieves

    def _test_by_lookup(self, candidates: Rows, sure: Rows) -> Rows:
        ignore_case = self._comparison.ignore_case
        for row, section in candidates.items():
            if section != sure.get(row):
                doubtful = set(names_in(section)).difference(names_in(sure.get(row, "")))
                failed = {key for key in doubtful if not self._lookup_key(ascii_lower(key) if ignore_case else key)}
                candidates[row] = without_names(section, failed)
        return rows_of(candidates.items())

    def _make_regex(self) -> re.Pattern[str] | None:
        """One regex of all the patterns, if they are few and each has one. It is ten times as fast as lookups."""
        if len(self._by_name) + len(self._by_needle) > _MOST_PATTERNS_IN_A_REGEX:
            return None
        ignore_case, wildcards = self._comparison.ignore_case, self._wildcards()
        if len(wildcards) <= _MOST_PATTERNS_IN_A_REGEX and all(wildcard.has_regex for wildcard in wildcards):
            names = [name for name in self._by_name if not ignore_case or name == ascii_lower(name)]
            choices = [wildcard.regex(ignore_case) for wildcard in wildcards]
            choices += [literal_regex([name], ignore_case) for name in (*names, BETWEEN_SECTIONS)]
            self._regex = re.compile(f"/(?:{'|'.join(choices)})(?=/)")
        return self._regex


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

"""Picks the names that match any of several patterns. Queries, ignore rules and deny rules all use it.

How it works: each pattern has a *needle*, which is literal text that all of its matches hold. One sieve keeps
the names that hold any needle. For patterns such as `Makefile` and `*.c` that is already the answer. Otherwise
the names that are left are tested, and a name is only tested against the patterns whose needle it holds. So
the cost of a name hardly grows with the number of patterns.

What it guarantees: `select` keeps just the names for which `lookup` finds a value. Threads may share a
matcher, since a race only repeats work.
"""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

from aioglob._match.names import EMPTY, Comparison, ascii_lower, names_in, rows_with_names, section_of, without_names
from aioglob._match.strings import Sieve, make_sieve
from aioglob._match.wildcard import NEEDLE_LENGTH, Wildcard, literal_regex

T = TypeVar("T")

NamePattern = str | Wildcard
"""A wildcard, or the key of a plain name."""

_MOST_PATTERNS_IN_A_REGEX = 16
"""A regex tries its choices in turn, so with more it is slower than looking each name up."""
_BETWEEN_SECTIONS = "\0"
"""No name holds it, and between two sections it looks like a name."""


class _NeedleShapes(NamedTuple):
    """Where the needles of a matcher can stand in `/key/`."""

    ends: list[slice]
    piece_lengths: set[int]


class Matcher(Generic[T]):
    """Patterns for one name, each with a value."""

    # These are made when they are first needed, since most of an ignore file's matchers are hardly used.
    _sieve: Sieve | None = None
    _exact_sieve: Sieve | None = None
    _shapes: _NeedleShapes | None = None
    _regex: re.Pattern[str] | None = None

    def __init__(self, entries: Iterable[tuple[NamePattern, T]], comparison: Comparison) -> None:
        self._comparison = comparison
        self._by_name: dict[str, list[T]] = {}
        self._by_needle: dict[str, list[tuple[Wildcard, T]]] = {}
        self._exact_needles: set[str] = set()
        """A name that holds one of these matches."""
        self._other_needles: set[str] = set()
        for pattern, value in entries:
            if isinstance(pattern, str):
                self._by_name.setdefault(pattern, []).append(value)
                is_exact = len(pattern) <= NEEDLE_LENGTH
                needle = f"/{pattern}/" if is_exact else "/" + pattern[:NEEDLE_LENGTH]
            else:
                is_exact, needle = pattern.is_its_needle(), min(pattern.needles(), key=self._crowding)
                self._by_needle.setdefault(needle, []).append((pattern, value))
            (self._exact_needles if is_exact else self._other_needles).add(needle)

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

    def select(self, sections: list[str]) -> list[str]:
        """For each section, the section of its names that some pattern matches."""
        if not self:
            return [EMPTY] * len(sections)
        if all(map(str.isascii, sections)):  # ASCII names are their own keys, but for their case.
            return self._select_keys(sections)
        keyed = [section if section.isascii() else self._comparison.key(section) for section in sections]
        selected = self._select_keys(keyed)
        for row in rows_with_names(selected):
            if keyed[row] != sections[row]:
                is_selected = map(set(names_in(selected[row])).__contains__, names_in(keyed[row]))
                selected[row] = section_of(list(compress(names_in(sections[row]), is_selected)))
        return selected

    def _select_keys(self, sections: list[str]) -> list[str]:
        if self._sieve is None:
            self._sieve = make_sieve(self._exact_needles | self._other_needles, self._comparison.ignore_case)
        candidates = self._sieve(sections)
        rows = rows_with_names(candidates) if self._other_needles and "" not in self._exact_needles else []
        if rows:
            test = self._test_by_regex if self._regex or self._compile_regex() else self._test_by_lookup
            for row, section in zip(rows, test(list(map(candidates.__getitem__, rows))), strict=True):
                candidates[row] = section
        return candidates

    def _test_by_lookup(self, sections: list[str]) -> list[str]:
        ignore_case = self._comparison.ignore_case
        if self._exact_sieve is None:
            self._exact_sieve = make_sieve(self._exact_needles, ignore_case)
        tested = []
        for section, sure in zip(sections, self._exact_sieve(sections), strict=True):
            doubtful = set(names_in(section)).difference(names_in(sure)) if section != sure else ()
            failed = {key for key in doubtful if not self._lookup_key(ascii_lower(key) if ignore_case else key)}
            tested.append(without_names(section, failed) if failed else section)
        return tested

    def _compile_regex(self) -> bool:
        """Make one regex of all the patterns, if they are few and each has one."""
        if len(self._by_name) + len(self._by_needle) > _MOST_PATTERNS_IN_A_REGEX:
            return False
        wildcards = {wildcard for entries in self._by_needle.values() for wildcard, _ in entries}
        if len(wildcards) > _MOST_PATTERNS_IN_A_REGEX or not all(wildcard.has_regex for wildcard in wildcards):
            return False
        ignore_case = self._comparison.ignore_case
        choices = [wildcard.regex(ignore_case) for wildcard in wildcards]
        names = [name for name in self._by_name if not ignore_case or name == ascii_lower(name)]
        choices += [literal_regex([name], ignore_case) for name in (*names, _BETWEEN_SECTIONS)]
        self._regex = re.compile(f"(?:/(?:{'|'.join(choices)})(?=/))++")
        return True

    def _test_by_regex(self, sections: list[str]) -> list[str]:
        """This is a fast path. One call tests a whole page, ten times as fast as looking each name up."""
        assert self._regex
        return ("".join(self._regex.findall(_BETWEEN_SECTIONS.join(sections))) + "/").split(_BETWEEN_SECTIONS)


class Ruling(NamedTuple):
    """What an exclude, or a glob that brings names back, says. Of several, the one of highest rank decides."""

    rank: float
    excludes: bool


NO_RULING = Ruling(-1, excludes=False)
FINAL_EXCLUSION = Ruling(math.inf, excludes=True)


class Selector:
    """Selects the names that a wanted pattern matches and that no ruling excludes.

    `default` is the ruling that the whole folder is under, which each of `rulings` overrules.
    """

    def __init__(
        self,
        wanted: Collection[NamePattern],
        rulings: Sequence[tuple[NamePattern, Ruling]],
        default: Ruling,
        comparison: Comparison,
    ) -> None:
        self._wanted = Matcher(((pattern, True) for pattern in wanted), comparison)
        self._rulings = Matcher(rulings, comparison)
        self._default = default
        self._rulings_agree = all(ruling.excludes != default.excludes for _, ruling in rulings)
        self.wants_any = bool(wanted)

    def select(self, sections: list[str]) -> list[str]:
        """For each section, the section of its names that are selected."""
        selected = self._wanted.select(sections)
        if not (self._rulings or self._default.excludes):
            return selected
        overruled = self._rulings.select(selected)
        for row in () if self._rulings_agree else rows_with_names(overruled):
            overruled[row] = section_of(list(filter(self._overrules_the_default, names_in(overruled[row]))))
        if self._default.excludes:
            return overruled
        for row in rows_with_names(overruled):
            selected[row] = without_names(selected[row], set(names_in(overruled[row])))
        return selected

    def _overrules_the_default(self, name: str) -> bool:
        return max(self._rulings.lookup(name)).excludes != self._default.excludes

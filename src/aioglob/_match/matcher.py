"""`Matcher` matches names against one fixed list of patterns. Queries, ignore rules and deny rules all use it.

It answers two questions:

- `lookup` tells which patterns match one name. Each wildcard is filed under one of its *needles*, which are literal
  texts that all its matches hold. `*.py` is filed under `.py/`, where the slash marks the end of the name. A name is
  tested only against the wildcards whose needle it holds, so the cost hardly grows with the number of patterns.
- `select` tells which of many names match any pattern. `strategy.py` chooses the fastest way to find that out.

`union.py` builds on this file, to treat several lists as one.

What it guarantees: `select` keeps exactly the names for which `lookup` finds a value. Threads may share a
matcher, since a race only repeats work.
"""

from collections.abc import Iterable
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

from aioglob._match import parallel
from aioglob._match.names import Comparison, Rows, ascii_lower, names_in, rows_of, section_of, without_names
from aioglob._match.parallel import ParsedPattern
from aioglob._match.strategy import Choice, Strategy, choose_strategy
from aioglob._match.wildcard import Wildcard, parse_literals

T = TypeVar("T")

NamePattern = str | Wildcard
"""A pattern for one name: either the key of a plain name, or a wildcard."""


class _NeedlePlaces(NamedTuple):
    """Where in `/key/` a lookup has to look for the matcher's needles."""

    at_the_ends: list[slice]
    """A slice for each length of needle that starts or ends a name. For `.py/` it takes the last four characters."""
    inner_lengths: set[int]
    """The lengths of the needles that may stand anywhere."""


class Matcher(Generic[T]):
    """One list of patterns for a name, indexed for fast matching. Each pattern has a value, which `lookup` returns."""

    __slots__ = ("_by_name", "_by_needle", "_choice", "_comparison", "_needle_places", "_parsed")

    def __init__(self, entries: Iterable[tuple[NamePattern, T]], comparison: Comparison) -> None:
        self._comparison = comparison
        self._by_name: dict[str, list[T]] = {}
        self._by_needle: dict[str, list[tuple[Wildcard, T]]] = {}
        for pattern, value in entries:
            if isinstance(pattern, str):
                self._by_name.setdefault(pattern, []).append(value)
            else:
                needle = min(pattern.needles(), key=self._needle_cost)
                self._by_needle.setdefault(needle, []).append((pattern, value))
        # These three are made on first use, since most of an ignore file's matchers are hardly used.
        self._needle_places: _NeedlePlaces | None = None
        self._choice: Choice | None = None
        self._parsed: list[ParsedPattern] | None = None

    def _needle_cost(self, needle: str) -> tuple[int, int]:
        """A sort key. The best needle to file a wildcard under is shared by few other wildcards, and then is long."""
        return len(self._by_needle.get(needle, ())) // 4, -len(needle)

    def __bool__(self) -> bool:
        return bool(self._by_name or self._by_needle)

    def lookup(self, name: str) -> list[T]:
        """Return the values of the patterns that match a name."""
        return self._lookup_key(self._comparison.key(name))

    def _lookup_key(self, key: str) -> list[T]:
        values = list(self._by_name.get(key, ()))
        if self._by_needle:
            at_the_ends, inner_lengths = self._needle_places or self._find_needle_places()
            # Cut out each piece of the key that could be a needle. This runs per name, and `map` keeps the loop in C.
            pieces = list(map(f"/{key}/".__getitem__, at_the_ends))
            for length in inner_lengths:
                pieces += [key[start : start + length] for start in range(len(key) - length + 1)]
            for needle in self._by_needle.keys() & pieces:
                values += [value for wildcard, value in self._by_needle[needle] if wildcard.matches(key)]
        return values

    def _find_needle_places(self) -> _NeedlePlaces:
        start_lengths = set()
        end_lengths = set()
        inner_lengths = set()
        for needle in self._by_needle:
            if not needle or needle[0] == "/":
                start_lengths.add(len(needle))
            if needle.endswith("/"):
                end_lengths.add(len(needle))
            if needle and "/" not in needle:
                inner_lengths.add(len(needle))
        starts = [slice(length) for length in start_lengths]
        ends = [slice(-length, None) for length in end_lengths]
        self._needle_places = _NeedlePlaces(starts + ends, inner_lengths)
        return self._needle_places

    def select(self, rows: Rows) -> Rows:
        """Return the names that any pattern matches."""
        if not (rows and self):
            return {}
        # An ASCII name is its own key, apart from its case, which every strategy can ignore by itself.
        if all(map(str.isascii, rows.values())):  # This runs per folder, and `map` keeps the loop in C.
            return self._select_keys(rows)
        keyed = {row: section if section.isascii() else self._comparison.key(section) for row, section in rows.items()}
        selected = self._select_keys(keyed)
        for row, selected_keys in selected.items():
            if keyed[row] != rows[row]:
                # Go back from the keys to the names, which stand in the same order. Both loops over the names run in C.
                is_selected = map(set(names_in(selected_keys)).__contains__, names_in(keyed[row]))
                selected[row] = section_of(list(compress(names_in(rows[row]), is_selected)))
        return selected

    def _select_keys(self, rows: Rows) -> Rows:
        strategy, sieves, sure_matches, few_characters = self._choice or self._choose()
        for sieve in sieves:
            rows = sieve(rows)
        if strategy is Strategy.SIEVES_ONLY or not rows:
            return rows
        if strategy is Strategy.LOOKUP:
            return self._select_by_lookup(rows, sure_matches(rows))
        if strategy is Strategy.LOOKUP_IF_FEW_NAMES:
            sure = sure_matches(rows)
            if _characters(rows) - _characters(sure) <= few_characters:
                return self._select_by_lookup(rows, sure)
        return parallel.select(self._parsed or self._parse(), rows)

    def _wildcards(self) -> list[Wildcard]:
        return [wildcard for entries in self._by_needle.values() for wildcard, _ in entries]

    def _choose(self) -> Choice:
        self._choice = choose_strategy(self._by_name, self._wildcards(), self._by_needle, self._comparison.ignore_case)
        return self._choice

    def _select_by_lookup(self, candidates: Rows, sure: Rows) -> Rows:
        """Look up each candidate that is not a `sure` match. This changes `candidates`, which a sieve has made."""
        ignore_case = self._comparison.ignore_case
        for row, section in candidates.items():
            if section != sure.get(row):
                doubtful = set(names_in(section)).difference(names_in(sure.get(row, "")))
                failed = {key for key in doubtful if not self._lookup_key(ascii_lower(key) if ignore_case else key)}
                candidates[row] = without_names(section, failed)
        return rows_of(candidates.items())

    def _parse(self) -> list[ParsedPattern]:
        """Put all the patterns into the form that `parallel.py` takes."""
        ignore_case = self._comparison.ignore_case
        parsed = [wildcard.parsed(ignore_case) for wildcard in self._wildcards()]
        for name in self._by_name:
            # Where keys are in lower case, `lookup` never finds a name with a capital, so `select` must not either.
            if not ignore_case or name == ascii_lower(name):
                parsed.append(parse_literals([name], ignore_case))
        self._parsed = parsed
        return parsed


def _characters(rows: Rows) -> int:
    return sum(map(len, rows.values()))

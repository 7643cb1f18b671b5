"""`MatcherUnion` is the union of several lists of patterns. A `Matcher`, in `matcher.py`, does the work for one list.

Each node of the globs' trie has a `PatternList`, and each state of the automaton needs the union of its nodes' lists.
Many states share a node, and building a `Matcher` for a long list is slow. So a long list keeps its own matcher, which
all unions share, and only the short lists are merged. Lists of 500, 3 and 2 patterns make two matchers, of 500 and 5.
"""

from collections.abc import Iterable
from typing import Generic, TypeVar

from aioglob._match.matcher import Matcher, NamePattern
from aioglob._match.names import Comparison, Rows, names_in, section_of

T = TypeVar("T")

_SHORT_LIST = 16
"""Lists up to this length are merged, since each matcher costs a pass over the names."""


class PatternList(Generic[T]):
    """Collects the patterns for a `Matcher`, each with a value. Add all the patterns before the list is used."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.entries: list[tuple[NamePattern, T]] = []
        self._matcher: Matcher[T] | None = None

    def add(self, patterns: Iterable[NamePattern], value: T) -> "PatternList[T]":
        """Add some patterns that share a value, and return this list."""
        self.entries += [(pattern, value) for pattern in patterns]
        return self

    def matcher(self) -> Matcher[T]:
        """Return the matcher for this list alone, which is built on the first call."""
        if self._matcher is None:
            self._matcher = Matcher(self.entries, self.comparison)
        return self._matcher


def _values_if_only_stars(entries: list[tuple[NamePattern, T]]) -> list[T] | None:
    """The values of some patterns if each is a lone `*`, and otherwise None."""
    values = []
    for pattern, value in entries:
        if isinstance(pattern, str) or not pattern.matches_any_name:
            return None
        values.append(value)
    return values


class MatcherUnion(Generic[T]):
    """The union of several `PatternList`s. It is used like one `Matcher`, and asks each of the matchers it holds."""

    __slots__ = ("_matchers", "_values_for_any_name")

    def __init__(self, lists: Iterable[PatternList[T]]) -> None:
        self._matchers: list[Matcher[T]] = []
        short_lists: list[PatternList[T]] = []
        short_entries: list[tuple[NamePattern, T]] = []
        for patterns in lists:
            if len(patterns.entries) > _SHORT_LIST:
                self._matchers.append(patterns.matcher())
            elif patterns.entries:
                short_lists.append(patterns)
                short_entries += patterns.entries
        # A fast path for a lone `*`, as in `**/` or `packages/*/src`: every name then has the same values.
        self._values_for_any_name = None if self._matchers else _values_if_only_stars(short_entries)
        if len(short_lists) == 1:
            self._matchers.append(short_lists[0].matcher())
        elif short_lists:
            self._matchers.append(Matcher(short_entries, short_lists[0].comparison))

    def __bool__(self) -> bool:
        return bool(self._matchers)

    def lookup(self, name: str) -> list[T]:
        """Return the values of the patterns that match a name."""
        if self._values_for_any_name is not None:
            return self._values_for_any_name.copy()
        return [value for matcher in self._matchers for value in matcher.lookup(name)]

    def select(self, rows: Rows) -> Rows:
        """Return the names that any pattern matches."""
        if len(self._matchers) == 1:
            return self._matchers[0].select(rows)
        selected: Rows = {}
        for matcher in self._matchers:
            for row, section in matcher.select(rows).items():
                if row in selected:
                    names = names_in(selected[row]) + names_in(section)
                    section = section_of(list(dict.fromkeys(names)))  # Two matchers may select the same name.
                selected[row] = section
        return dict(sorted(selected.items()))

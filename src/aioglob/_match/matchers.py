"""Joins lists of patterns into one matcher, without building the tables of a long list again for each use."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from aioglob._match.matcher import Matcher, NamePattern
from aioglob._match.names import Comparison, Rows, names_in, section_of

T = TypeVar("T")

_SHORT_LIST = 16
"""Lists up to this length are merged, since each matcher costs a pass over the names."""


class PatternList(Generic[T]):
    """Patterns for one name, each with a value. Add all of them before the list is used."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.entries: list[tuple[NamePattern, T]] = []
        self._matcher: Matcher[T] | None = None

    def add(self, patterns: Iterable[NamePattern], value: T) -> "PatternList[T]":
        """Add some patterns that share a value. It returns the list itself."""
        self.entries += [(pattern, value) for pattern in patterns]
        return self

    def matcher(self) -> Matcher[T]:
        """The matcher of just this list, which is built once."""
        if self._matcher is None:
            self._matcher = Matcher(self.entries, self.comparison)
        return self._matcher


class Matchers(Generic[T]):
    """Matches what any of several lists does. Its methods are those of a `Matcher`."""

    __slots__ = ("_matchers",)

    def __init__(self, lists: Iterable[PatternList[T]]) -> None:
        self._matchers: list[Matcher[T]] = []
        short = []
        for each in lists:
            if len(each.entries) > _SHORT_LIST:
                self._matchers.append(each.matcher())
            elif each.entries:
                short.append(each)
        if len(short) == 1:
            self._matchers.append(short[0].matcher())
        elif short:
            self._matchers.append(Matcher([entry for each in short for entry in each.entries], short[0].comparison))

    def __bool__(self) -> bool:
        return bool(self._matchers)

    def lookup(self, name: str) -> list[T]:
        """The values of the patterns that match a name."""
        return [value for matcher in self._matchers for value in matcher.lookup(name)]

    def select(self, rows: Rows) -> Rows:
        """The names that some pattern matches."""
        if len(self._matchers) == 1:
            return self._matchers[0].select(rows)
        selected: Rows = {}
        for matcher in self._matchers:
            for row, section in matcher.select(rows).items():
                if row in selected:
                    section = section_of(list(dict.fromkeys(names_in(selected[row]) + names_in(section))))
                selected[row] = section
        return dict(sorted(selected.items()))

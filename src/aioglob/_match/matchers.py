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


def _matches_any_name(pattern: NamePattern) -> bool:
    return not isinstance(pattern, str) and pattern.matches_any_name


class Matchers(Generic[T]):
    """Matches what any of several lists does. Its methods are those of a `Matcher`."""

    __slots__ = ("_for_any_name", "_matchers")

    def __init__(self, lists: Iterable[PatternList[T]]) -> None:
        self._matchers: list[Matcher[T]] = []
        short: list[PatternList[T]] = []
        for each in lists:
            if len(each.entries) > _SHORT_LIST:
                self._matchers.append(each.matcher())
            elif each.entries:
                short.append(each)
        entries = [entry for each in short for entry in each.entries]
        has_only_stars = not self._matchers and all(_matches_any_name(pattern) for pattern, _ in entries)
        self._for_any_name = [value for _, value in entries] if has_only_stars else None
        """A fast path for a lone `*`, as in `**/` or `packages/*/src`, which gives every name the same values."""
        if len(short) == 1:
            self._matchers.append(short[0].matcher())
        elif short:
            self._matchers.append(Matcher(entries, short[0].comparison))

    def __bool__(self) -> bool:
        return bool(self._matchers)

    def lookup(self, name: str) -> list[T]:
        """The values of the patterns that match a name."""
        if self._for_any_name is not None:
            return self._for_any_name.copy()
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

"""Selects a folder's names by a query's patterns and its excludes together."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from aioglob._match.matchers import Matchers
from aioglob._match.names import Rows, names_in, rows_of, section_of, without_names


class Exclusion(NamedTuple):
    """What an exclude, or a glob that brings names back, says. Of several, the one of highest rank decides."""

    rank: float
    excludes: bool


NOT_EXCLUDED = Exclusion(-1, excludes=False)


class Selector:
    """Selects the names that are `wanted` and not excluded.

    `default` holds for the whole folder, unless one of `exclusions` matches a name and outranks it. `weakest` has
    the lowest of them that excludes, and the lowest that brings back. If there are `extensions`, a name must also
    match one of those.
    """

    def __init__(
        self,
        wanted: Matchers[Any],
        exclusions: Matchers[Exclusion],
        weakest: Iterable[Exclusion],
        default: Exclusion,
        extensions: Matchers[None] | None = None,
    ) -> None:
        self._wanted = wanted
        self._extensions = extensions
        self._exclusions = exclusions
        self._default = default
        self._all_overrule = all(each > default and each.excludes != default.excludes for each in weakest)
        self.wants_any = bool(wanted)

    def select(self, rows: Rows) -> Rows:
        """The names that are selected."""
        selected = self._wanted.select(self._extensions.select(rows) if self._extensions else rows)
        if not selected or not (self._exclusions or self._default.excludes):
            return selected
        overruled = self._exclusions.select(selected)
        for row, section in () if self._all_overrule else overruled.items():
            overruled[row] = section_of(list(filter(self._overrules_the_default, names_in(section))))
        if self._default.excludes:
            return rows_of(overruled.items())
        for row, section in overruled.items():
            selected[row] = without_names(selected[row], set(names_in(section)))
        return rows_of(selected.items()) if overruled else selected

    def _overrules_the_default(self, name: str) -> bool:
        return max([self._default, *self._exclusions.lookup(name)]).excludes != self._default.excludes

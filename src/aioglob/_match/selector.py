"""Selects a folder's names by a query's patterns and its excludes together."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from aioglob._match.matcher import Matcher, NamePattern
from aioglob._match.names import Comparison, Rows, names_in, rows_of, section_of, without_names


class Exclusion(NamedTuple):
    """What an exclude, or a glob that brings names back, says. Of several, the one of highest rank decides."""

    rank: float
    excludes: bool


NOT_EXCLUDED = Exclusion(-1, excludes=False)
ALWAYS_EXCLUDED = Exclusion(math.inf, excludes=True)


class Selector:
    """Selects the names that a wanted pattern matches and that are not excluded.

    `default` holds for the whole folder, and each of `exclusions` overrules it for the names that it matches.
    """

    def __init__(
        self,
        wanted: Collection[NamePattern],
        exclusions: Sequence[tuple[NamePattern, Exclusion]],
        default: Exclusion,
        comparison: Comparison,
    ) -> None:
        self._wanted = Matcher(((pattern, True) for pattern in wanted), comparison)
        self._exclusions = Matcher(exclusions, comparison)
        self._default = default
        self._exclusions_agree = all(exclusion.excludes != default.excludes for _, exclusion in exclusions)
        self.wants_any = bool(wanted)

    def select(self, rows: Rows) -> Rows:
        """The names that are selected."""
        selected = self._wanted.select(rows)
        if not selected or not (self._exclusions or self._default.excludes):
            return selected
        overruled = self._exclusions.select(selected)
        for row, section in () if self._exclusions_agree else overruled.items():
            overruled[row] = section_of(list(filter(self._overrules_the_default, names_in(section))))
        if self._default.excludes:
            return rows_of(overruled.items())
        for row, section in overruled.items():
            selected[row] = without_names(selected[row], set(names_in(section)))
        return rows_of(selected.items()) if overruled else selected

    def _overrules_the_default(self, name: str) -> bool:
        return max(self._exclusions.lookup(name)).excludes != self._default.excludes

"""Selects a folder's names by a query's patterns and its excludes together.

How it works: excludes are ranked in the order in which they were given, and the last that applies to a name decides.
An exclude that matched the folder, or a folder above it, applies to every name there, and is the folder's *default*.
With `exclude=["src", "!*.py", "test_*"]`, in the folder `src`:

    name          matched by            decided by
    notes.txt     nothing               `src`, the default      left out
    app.py        `!*.py`               `!*.py`                 selected
    test_a.py     `!*.py`, `test_*`     `test_*`                left out

So the selector only has to find the *exceptions*, such as `app.py`, for which the default is overruled. It keeps
just the exceptions if the default excludes, and otherwise all names but the exceptions.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from aioglob._match.names import Rows, names_in, rows_of, section_of, without_names
from aioglob._match.union import MatcherUnion


class Exclusion(NamedTuple):
    """The verdict of an exclude on the names that it matches. Of several verdicts, the greatest decides."""

    rank: float
    """The place of the exclude among the query's globs."""
    excludes: bool
    """False if the glob brings names back, as `!*.py` does in `exclude`."""


NOT_EXCLUDED = Exclusion(rank=-1, excludes=False)
"""The verdict where no exclude applies. Every other verdict outranks it."""


class Selector:
    """Selects the names that match `wanted` and are not excluded.

    The verdict on a name is `default`, unless `exclusions` gives the name a verdict of higher rank. Of the verdicts
    in `exclusions`, `weakest` must hold the lowest that excludes and the lowest that brings back. If `extensions` has
    any patterns, a name must match one of them too.
    """

    def __init__(
        self,
        wanted: MatcherUnion[Any],
        exclusions: MatcherUnion[Exclusion],
        weakest: Iterable[Exclusion],
        default: Exclusion,
        extensions: MatcherUnion[None] | None = None,
    ) -> None:
        self._wanted = wanted
        self._extensions = extensions
        self._exclusions = exclusions
        self._default = default
        # If even the weakest verdicts overrule the default, then no name has to be looked up to see which decides.
        self._all_overrule = all(verdict > default and verdict.excludes != default.excludes for verdict in weakest)
        self.wants_any = bool(wanted)
        """False if no name can be selected, since `wanted` has no patterns."""

    def select(self, rows: Rows) -> Rows:
        """Return the names that are wanted and not excluded."""
        if self._extensions:
            rows = self._extensions.select(rows)
        wanted = self._wanted.select(rows)
        if not wanted or not (self._exclusions or self._default.excludes):
            return wanted

        exceptions = self._exclusions.select(wanted)
        if not self._all_overrule:
            for row, section in exceptions.items():
                # This runs per name, and `filter` keeps the loop in C.
                exceptions[row] = section_of(list(filter(self._is_an_exception, names_in(section))))
        if self._default.excludes:
            return rows_of(exceptions.items())
        for row, section in exceptions.items():
            wanted[row] = without_names(wanted[row], set(names_in(section)))
        return rows_of(wanted.items()) if exceptions else wanted

    def _is_an_exception(self, name: str) -> bool:
        verdict = max([self._default, *self._exclusions.lookup(name)])
        return verdict.excludes != self._default.excludes

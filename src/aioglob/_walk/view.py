"""The view: what can be seen in a page under its folders' scopes, whatever the pattern.

How it works: taking a view removes the denied names, and sorts the subfolders into those that wildcards
enter and those that are ignored or skipped. Neighbouring rows usually share one scope. For each such run of
rows the names are searched once for anything that a rule mentions, and only the names that this search
finds are looked at one by one. The view does not depend on the pattern, so the cache keeps it with the page.

What it guarantees: no denied name is in a view, and the step reads nothing but views.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress, groupby
from typing import NamedTuple

from aioglob._fs.page import Page
from aioglob._fs.paths import name_of
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.scope import Scope, Subfolder
from aioglob._match.names import EMPTY, count_names, names_in, section_of
from aioglob._match.selector import BETWEEN_FOLDERS


class OwnScope(NamedTuple):
    """What a folder's marked entries make of the scope that it inherits."""

    scope: Scope
    is_listed: bool = True
    """False if none of its entries may be shown."""
    is_environment: bool = False
    """It is a virtual environment, which is skipped unless it is named."""
    is_volatile: bool = False
    """It rests on files outside the page, or has a problem to report, so each query must work it out anew."""


class IgnoredFolder(NamedTuple):
    """A subfolder that wildcards enter only for its tracked files."""

    row: int
    """The row of the folder that holds it."""
    path: str
    scopes: Subfolder


class Run(NamedTuple):
    """Rows that share a scope."""

    scope: Scope
    rows: list[int]


def runs_of(rows: Sequence[int], scopes: Sequence[Scope] | Mapping[int, Scope]) -> Iterator[Run]:
    """Group neighbouring rows by their scope."""
    return (Run(scope, list(members)) for scope, members in groupby(rows, scopes.__getitem__))


def rows_with_names(column: Sequence[str]) -> list[int]:
    """The rows whose section is not empty."""
    return list(compress(range(len(column)), map(EMPTY.__ne__, column)))


class View:
    """A page as it is seen under its scopes. `special` has the rows whose own scope may differ from `inherited`."""

    def __init__(self, page: Page, inherited: list[Scope], special: dict[int, OwnScope]) -> None:
        self.page = page
        self.inherited = inherited
        self.volatile = {row: own for row, own in special.items() if own.is_volatile}
        self.environments = [row for row, own in special.items() if own.is_environment]
        self.failed = list(compress(range(len(inherited)), page.errors))
        self.newest_change = max(page.ctimes)
        self.scopes = inherited.copy() if special else inherited
        for row, own in special.items():
            self.scopes[row] = own.scope
        self.subfolders, self.files, self.links, self.others = page.subfolders, page.files, page.links, page.others
        unlisted = [row for row, own in special.items() if not own.is_listed]
        self.unreadable = [row for row in unlisted if row not in self.environments]
        """The rows that are not listed because their deny rules cannot be known."""
        runs = list(runs_of(range(len(inherited)), self.scopes))
        self._remove_denied(unlisted, [run for run in runs if run.scope.denials])
        self.has_sparse_checkout = any(run.scope.repository and run.scope.repository.is_sparse for run in runs)
        self.listed = len(inherited) - len(self.failed) - len(unlisted)
        self.entries = count_names([*self.subfolders, *self.files, *self.links, *self.others])
        self.link_rows = rows_with_names(self.links)

        # These three lists run in step, with one item for each subfolder that wildcards enter.
        self.children: list[str] = []
        self.child_scopes: list[Scope] = []
        self.child_rows: list[int] = []
        self.ignored_folders: list[IgnoredFolder] = []
        for run in runs_of(rows_with_names(self.subfolders), self.scopes):
            self._sort_subfolders(run)
        self.is_reused = False
        """It comes from the cache, so it pays to work out more about it in advance."""
        self.rows_hiding_files: set[int] | None = None
        """The rows in which git's rules may hide a file, once that has been worked out."""
        self._keyed: tuple[object, str] = None, ""

    def _remove_denied(self, unlisted: list[int], runs: list[Run]) -> None:
        if not (unlisted or runs):
            return
        columns = [column.copy() for column in (self.subfolders, self.files, self.links, self.others)]
        self.subfolders, self.files, self.links, self.others = columns
        for column in columns:
            for row in unlisted:
                column[row] = EMPTY
            for scope, rows in runs:
                rows = [row for row in rows if column[row] != EMPTY]
                mentioned = set(scope.mentioned_by_denials("".join(map(column.__getitem__, rows)))) if rows else ()
                denied = {name for name in mentioned if denying_rule(scope.denials, name, column is self.subfolders)}
                for row in rows if denied else ():
                    column[row] = section_of([name for name in names_in(column[row]) if name not in denied])

    def _sort_subfolders(self, run: Run) -> None:
        scope, folders = run.scope, self.page.folders
        joined = "".join(map(self.subfolders.__getitem__, run.rows))
        mentioned = {".git", *scope.skips, *scope.top_skips}
        if scope.rules:
            mentioned.update(scope.mentioned_by_git(joined))
        if scope.denials:
            mentioned.update(scope.mentioned_by_denials(joined))
        if scope.repository:
            mentioned.update(map(name_of, scope.repository.own_folders))
        usual = scope.usual_below()
        for row in run.rows:
            folder, names = folders[row], names_in(self.subfolders[row])
            if not scope.ignored_by and mentioned.isdisjoint(names):
                self.children += [f"{folder}{name}/" for name in names]
                self.child_scopes += [usual] * len(names)
                self.child_rows += [row] * len(names)
                continue
            for name in names:
                inside = scope.below(folder, name) if name in mentioned else Subfolder(usual, usual)
                if inside.unnamed.ignored_by:
                    self.ignored_folders.append(IgnoredFolder(row, f"{folder}{name}/", inside))
                else:
                    self.children.append(f"{folder}{name}/")
                    self.child_scopes.append(usual if inside.unnamed == usual else inside.unnamed)
                    self.child_rows.append(row)

    def keyed_files(self, key: Callable[[str], str]) -> str:
        """All sections of files as one text of keys. The last one made is kept."""
        keyed_by, text = self._keyed
        if keyed_by is not key:
            text = key(BETWEEN_FOLDERS.join(self.files))
            self._keyed = key, text
        return text

    def children_of(self, row: int) -> range:
        """The places in `children` of one row's subfolders."""
        return range(bisect_left(self.child_rows, row), bisect_left(self.child_rows, row + 1))

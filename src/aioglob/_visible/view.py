"""The view: what can be seen in a page under its folders' scopes, whatever the pattern.

How it works: taking a view removes the denied names, and sorts the subfolders into those that wildcards
enter and those that are ignored or skipped. The names are sifted once for anything that a rule mentions, and
only those that are left are looked at one by one. The files wait in groups, which put them to the ignore rules
only when a query finds a match. The cache keeps the view with the page.

What it guarantees: no denied name is in a view, and the step reads nothing but views. Queries share a view without
a lock, since a race only repeats work.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, compress, groupby, repeat
from typing import NamedTuple

from aioglob._fs.page import Page
from aioglob._fs.paths import name_of
from aioglob._git.tracking import Answer
from aioglob._ignore import naming
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.naming import Scopes
from aioglob._ignore.rules import RuledRows, matching_names
from aioglob._ignore.scope import RowsInScope, Scope, rows_by_scope
from aioglob._match.names import EMPTY, names_in, rows_of, without_names
from aioglob._match.strings import Sieve, count_names, join_paths, make_sieve
from aioglob._visible.file_group import GROUP_CHARACTERS, FileGroup

_LINK_GROUP_CHARACTERS = 8 * 1024
"""Links may have to be looked at one by one."""


class OwnScope(NamedTuple):
    """What a folder's marked entries make of the scope that it inherits."""

    scope: Scope
    is_listed: bool = True
    """False if none of its entries may be shown."""
    environment_mark: str | None = None
    """The entry for which it is skipped as a Python or conda environment."""
    is_volatile: bool = False
    """It rests on files outside the page, or has a problem to report, so each query must work it out anew."""


class IgnoredFolder(NamedTuple):
    """A subfolder that wildcards enter only for its tracked files."""

    row: int
    """The row of the folder that holds it."""
    path: str
    scopes: Scopes


@lru_cache(maxsize=64)
def _sieve_for(names: frozenset[str]) -> Sieve:
    return make_sieve([f"/{name}/" for name in names], ignore_case=False)


class View:
    """A page as it is seen under its scopes. `special` has the rows whose own scope may differ from `inherited`."""

    def __init__(self, page: Page, inherited: list[Scope], special: dict[int, OwnScope]) -> None:
        self.page = page
        self.inherited = inherited
        self.volatile = {row: own for row, own in special.items() if own.is_volatile}
        self.environments = {row: own.environment_mark for row, own in special.items() if own.environment_mark}
        """The rows that are skipped as environments, each with the entry that shows it to be one."""
        self.failed = list(compress(range(len(inherited)), page.errors))
        self.newest_change = max(page.ctimes)
        self.scopes = inherited.copy() if special else inherited
        for row, own in special.items():
            self.scopes[row] = own.scope
        self.subfolders, self.files, self.links, self.others = page.subfolders, page.files, page.links, page.others
        unlisted = [row for row, own in special.items() if not own.is_listed]
        self.unreadable = [row for row in unlisted if row not in self.environments]
        """The rows that are not listed because their deny rules cannot be known."""
        self._remove_denied(unlisted)
        self.has_sparse_checkout = any(
            scope.repository and scope.repository.is_sparse for scope, _ in groupby(self.scopes)
        )
        self.listed = len(inherited) - len(self.failed) - len(unlisted)
        self.entries = count_names([*self.subfolders, *self.files, *self.links, *self.others])

        # These three lists run in step, with one item for each subfolder that wildcards enter.
        self.children: list[str] = []
        self.child_scopes: list[Scope] = []
        self.child_rows: list[int] = []
        self.ignored_folders: list[IgnoredFolder] = []
        self.subfolder_rows = rows_of(enumerate(self.subfolders))
        if self.subfolder_rows:
            self._sort_subfolders(list(rows_by_scope(self.subfolder_rows, self.scopes)))
        self.tracked_folders: dict[str, Answer[bool]] = {}

        files = FileGroup(page.folders, self.scopes, rows_of(enumerate(self.files)), are_links=False)
        self.file_groups = list(files.parts(GROUP_CHARACTERS))
        self.link_groups = []
        if self.links.count(EMPTY) < len(self.links):
            links = FileGroup(page.folders, self.scopes, rows_of(enumerate(self.links)), are_links=True)
            self.link_groups = list(links.parts(_LINK_GROUP_CHARACTERS))

    def _remove_denied(self, unlisted: list[int]) -> None:
        if not (unlisted or any(scope.denials for scope, _ in groupby(self.scopes))):
            return
        columns = [column.copy() for column in (self.subfolders, self.files, self.links, self.others)]
        self.subfolders, self.files, self.links, self.others = columns
        for column in columns:
            for row in unlisted:
                column[row] = EMPTY
            rows = rows_of(enumerate(column))
            ruled = [RuledRows(group.scope.deny_rules, group.rows) for group in rows_by_scope(rows, self.scopes)]
            for row, mentioned in matching_names(ruled, rows).items():
                denials = self.scopes[row].denials
                denied = {name for name in mentioned if denying_rule(denials, name, column is self.subfolders)}
                column[row] = without_names(column[row], denied)

    def _sort_subfolders(self, groups: Sequence[RowsInScope]) -> None:
        """All subfolders whose name nothing mentions get one scope. The others are looked at one by one."""
        mentioned = self._mentioned_subfolders(groups)
        plain = self.subfolder_rows | {row: without_names(self.subfolders[row], mentioned[row]) for row in mentioned}
        self.children = join_paths(list(map(self.page.folders.__getitem__, plain)), list(plain.values()), True)
        for scope, rows in groups:
            counts = [plain[row].count("/") - 1 for row in rows]
            self.child_scopes += [scope.usual_below()] * sum(counts)
            self.child_rows += chain.from_iterable(map(repeat, rows, counts))
        for row, names in mentioned.items():
            folder = self.page.folders[row]
            for name in sorted(names):
                inside = naming.scopes_in_subfolder(self.scopes[row], folder, name)
                if inside.unnamed.ignored_by:
                    self.ignored_folders.append(IgnoredFolder(row, f"{folder}{name}/", inside))
                else:
                    self.children.append(f"{folder}{name}/")
                    self.child_scopes.append(inside.unnamed)
                    self.child_rows.append(row)

    def _mentioned_subfolders(self, groups: Sequence[RowsInScope]) -> dict[int, set[str]]:
        ruled = [
            RuledRows(scope.rules + scope.deny_rules if scope.denials else scope.rules, rows) for scope, rows in groups
        ]
        mentioned = matching_names(ruled, self.subfolder_rows)
        skipped = {".git", *groups[0].scope.layers.skips.anywhere}
        for scope, rows in groups:
            skipped.update(scope.top_skips, map(name_of, scope.repository.own_folders if scope.repository else ()))
            if scope.ignored_by:
                mentioned.update((row, set(names_in(self.subfolders[row]))) for row in rows)
        for row, section in _sieve_for(frozenset(skipped))(self.subfolder_rows).items():
            mentioned.setdefault(row, set()).update(names_in(section))
        return mentioned

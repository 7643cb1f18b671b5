"""The view: what can be seen in a page under its folders' scopes, whatever the pattern.

How it works: taking a view removes the denied names, and parts the subfolders into the *children*, which wildcards
enter, and the ignored or skipped folders. All names are sifted at once for anything that a rule mentions, and only the
mentioned names are looked at one by one. The files wait in groups, which apply the ignore rules only when a query
finds a match. The cache keeps the view with the page.

What it guarantees: no denied name is in a view, and the step takes names only from views. Queries share a view without
a lock, since a race only repeats work.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, compress, groupby, repeat
from typing import NamedTuple

from aioglob._fs.page import Page
from aioglob._fs.paths import name_of
from aioglob._git.tracking import Answer
from aioglob._ignore import naming, precedence
from aioglob._ignore.naming import Scopes
from aioglob._ignore.rules import Rule, RuledRows, matching_names
from aioglob._ignore.scope import RowsInScope, Scope, rows_by_scope
from aioglob._match.names import EMPTY, names_in, rows_of, without_names
from aioglob._match.strings import Sieve, count_names, join_paths, make_sieve
from aioglob._visible.file_group import GROUP_CHARACTERS, FileGroup

_LINK_GROUP_CHARACTERS = 8 * 1024
"""A group of links is smaller than a group of files, since links may have to be looked at one by one."""


class OwnScope(NamedTuple):
    """What a folder's marked entries, such as its `.gitignore`, make of the scope that the folder inherits."""

    scope: Scope
    is_listed: bool = True
    """It is false if none of the folder's entries may be shown."""
    skip: Rule | None = None
    """The folder's *own skip*, if its entries show it to be an environment or a linked worktree that is skipped."""
    is_volatile: bool = False
    """Whether each query must work this out anew: it rests on files outside the page, or has a problem to report."""


class IgnoredFolder(NamedTuple):
    """A subfolder that is ignored or skipped. Wildcards enter it only for its tracked files."""

    row: int
    """The row of the folder that holds the subfolder."""
    path: str
    scopes: Scopes


class View:
    """A page as it is seen under its scopes.

    `inherited` has the scope that each row inherits. `own_scopes` has the rows whose own scope may differ from that.
    """

    def __init__(self, page: Page, inherited: list[Scope], own_scopes: dict[int, OwnScope]) -> None:
        self.page = page
        self.inherited = inherited
        self.newest_change = max(page.ctimes)
        self.failed = list(compress(range(len(inherited)), page.errors))  # `compress` keeps the loop over rows in C.
        """The rows whose folder could not be read."""

        self.scopes = inherited.copy() if own_scopes else inherited
        """The own scope of each row."""
        self.volatile: dict[int, OwnScope] = {}
        """The own scopes that must be checked before another query uses this view."""
        self.own_skips: dict[int, Rule] = {}
        """The rows that are skipped for what they hold, such as environments, each with its skip."""
        self.unreadable: list[int] = []
        """The rows that are not listed because their deny rules cannot be known."""
        self._take_in(own_scopes)
        # Neighbouring rows mostly share a scope, and `groupby` passes over the repeats in C.
        scopes_in_use = [scope for scope, _ in groupby(self.scopes)]
        self.has_sparse_checkout = any(scope.repository and scope.repository.is_sparse for scope in scopes_in_use)

        # These four are the page's columns, less all that is denied or not listed.
        self.subfolders = page.subfolders
        self.files = page.files
        self.links = page.links
        self.others = page.others
        unlisted_rows = [*self.own_skips, *self.unreadable]
        if unlisted_rows or any(scope.denials for scope in scopes_in_use):
            self.subfolders = self._without_denied(page.subfolders, unlisted_rows, are_folders=True)
            self.files = self._without_denied(page.files, unlisted_rows, are_folders=False)
            self.links = self._without_denied(page.links, unlisted_rows, are_folders=False)
            self.others = self._without_denied(page.others, unlisted_rows, are_folders=False)
        self.listed = len(inherited) - len(self.failed) - len(unlisted_rows)
        """How many of the folders are listed."""
        self.entries = count_names([*self.subfolders, *self.files, *self.links, *self.others])
        """How many names are left in those folders."""

        # These three lists run in step. For each child, they have its path, its scope and the row that holds it.
        self.children: list[str] = []
        self.child_scopes: list[Scope] = []
        self.child_rows: list[int] = []
        self.ignored_folders: list[IgnoredFolder] = []
        self.tracked_folders: dict[str, Answer[bool]] = {}
        """What git's index has said so far about ignored and skipped folders, by path."""
        self.subfolder_rows = rows_of(enumerate(self.subfolders))
        if self.subfolder_rows:
            self._part_subfolders()

        files = FileGroup(page.folders, self.scopes, rows_of(enumerate(self.files)), are_links=False)
        self.file_groups = list(files.parts(GROUP_CHARACTERS))
        self.link_groups = []
        has_links = self.links.count(EMPTY) < len(self.links)
        if has_links:
            links = FileGroup(page.folders, self.scopes, rows_of(enumerate(self.links)), are_links=True)
            self.link_groups = list(links.parts(_LINK_GROUP_CHARACTERS))

    def _take_in(self, own_scopes: dict[int, OwnScope]) -> None:
        """Put the own scopes in place of the inherited ones, and note the rows that are volatile or not listed."""
        for row, own in own_scopes.items():
            self.scopes[row] = own.scope
            if own.is_volatile:
                self.volatile[row] = own
            if own.skip:
                self.own_skips[row] = own.skip
            elif not own.is_listed:
                self.unreadable.append(row)

    def _without_denied(self, column: list[str], unlisted_rows: list[int], are_folders: bool) -> list[str]:
        """A copy of a column of the page, without the denied names and with nothing in the unlisted rows."""
        column = column.copy()
        for row in unlisted_rows:
            column[row] = EMPTY
        sections = rows_of(enumerate(column))
        ruled = [RuledRows(scope.deny_rules, rows) for scope, rows in rows_by_scope(sections, self.scopes)]
        for row, mentioned in matching_names(ruled, sections).items():
            denied = precedence.denied_among(self.scopes[row], mentioned, are_folders)
            column[row] = without_names(column[row], denied)
        return column

    def _part_subfolders(self) -> None:
        """Part the subfolders into the children and the ignored folders."""
        groups = rows_by_scope(self.subfolder_rows, self.scopes)
        mentioned = self._mentioned_subfolders(groups)

        # A subfolder that nothing mentions is a child, and has the usual scope. These lines handle nearly every folder
        # of a walk, and `map` and `chain` keep the loops in C.
        usual = self.subfolder_rows | {row: without_names(self.subfolders[row], mentioned[row]) for row in mentioned}
        holders = list(map(self.page.folders.__getitem__, usual))
        self.children = join_paths(holders, list(usual.values()), with_slash=True)
        for scope, rows in groups:
            child_counts = [usual[row].count("/") - 1 for row in rows]
            self.child_scopes += [scope.usual_below()] * sum(child_counts)
            self.child_rows += chain.from_iterable(map(repeat, rows, child_counts))  # Each row, once for each child.

        # The other subfolders are judged one by one.
        for row, names in mentioned.items():
            folder = self.page.folders[row]
            for name in sorted(names):
                path = f"{folder}{name}/"
                inside = naming.scopes_in_subfolder(self.scopes[row], folder, name)
                if inside.unnamed.ignored_by:
                    self.ignored_folders.append(IgnoredFolder(row, path, inside))
                else:
                    self.children.append(path)
                    self.child_scopes.append(inside.unnamed)
                    self.child_rows.append(row)

    def _mentioned_subfolders(self, groups: Sequence[RowsInScope]) -> dict[int, set[str]]:
        """The subfolders that a rule or a skip may bear on, by row. In a hidden folder, that is all of them."""
        ruled = [
            RuledRows(scope.rules + scope.deny_rules if scope.denials else scope.rules, rows) for scope, rows in groups
        ]
        mentioned = matching_names(ruled, self.subfolder_rows)
        skipped_names = {".git", *self.scopes[0].layers.skips.anywhere}
        for scope, rows in groups:
            skipped_names |= scope.top_skips
            if scope.repository:
                for git_folder in scope.repository.own_folders:
                    skipped_names.add(name_of(git_folder))
            if scope.ignored_by:
                for row in rows:
                    mentioned[row] = set(names_in(self.subfolders[row]))
        sieve = _sieve_for(frozenset(skipped_names))
        for row, section in sieve(self.subfolder_rows).items():
            mentioned.setdefault(row, set()).update(names_in(section))
        return mentioned


@lru_cache(maxsize=64)
def _sieve_for(names: frozenset[str]) -> Sieve:
    """The sieve that keeps exactly these names."""
    return make_sieve([f"/{name}/" for name in names], ignore_case=False)

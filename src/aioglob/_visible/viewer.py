"""Takes views of pages. For that it works out each folder's own scope from its marked entries."""

from collections.abc import Sequence
from itertools import compress

from aioglob._cache.source import HeldPage, Source
from aioglob._fs.files import Files
from aioglob._fs.page import FileRead, Page
from aioglob._fs.reader import SMALL_FILE_BYTES
from aioglob._git.repositories import (
    GIT_IGNORE_FILE,
    SEARCH_IGNORE_FILE,
    WORKSPACE_MARKS,
    LinkTarget,
    Repositories,
    misreading,
)
from aioglob._ignore import naming
from aioglob._ignore.deny import with_deny_file
from aioglob._ignore.scope import CONDA_MARK, ENVIRONMENT_MARKS, VENV_MARK, Scope, has_manifest
from aioglob._match.names import has_name
from aioglob._visible.deny_files import DenyFiles
from aioglob._visible.view import OwnScope, View

_IGNORE_FILES = (GIT_IGNORE_FILE, SEARCH_IGNORE_FILE)


def marked_names(deny_files: Sequence[str]) -> tuple[str, ...]:
    """The names that the reader must look out for."""
    return (*_IGNORE_FILES, *WORKSPACE_MARKS, *ENVIRONMENT_MARKS, *deny_files)


def _is_in_the_page(file: FileRead) -> bool:
    """Whether the page holds all of a file, so that the cache's check of the page covers it."""
    return not file.error and len(file.content) < SMALL_FILE_BYTES


class Viewer:
    """Takes views of pages for one query."""

    def __init__(
        self, files: Files, repositories: Repositories, deny_files: DenyFiles, source: Source, target_of: LinkTarget
    ) -> None:
        self._target_of = target_of
        self._source = source
        self._memos_dropped = source.memos_dropped
        self._files = files
        self._repositories = repositories
        self._deny_files = deny_files

    def view(self, held: HeldPage, scopes: list[Scope]) -> View:
        """The view of a page. The one that is attached to the page is reused if it is still right."""
        page = held.page
        kept: View | None = held.view
        if kept and kept.inherited == scopes and (not kept.volatile or self._is_still_right(kept)):
            return kept
        view = View(page, scopes, self.own_scopes(page, scopes))
        # A view holds on to its rules, so it is not kept if the cache may have stopped counting some of them.
        held.view = view if self._source.memos_dropped == self._memos_dropped else None
        return view

    def own_scopes(self, page: Page, scopes: list[Scope]) -> dict[int, OwnScope]:
        """The own scope of each row in which that may differ from the inherited one."""
        rows = list(compress(range(len(scopes)), page.marks))
        self._prefetch(page, rows)
        if scopes[0].top_skips or naming.is_named(scopes[0]):
            rows = [0]  # A root or a named folder always comes in a page of its own.
        return {row: self._own_scope(page, row, scopes[row]) for row in rows}

    def _is_still_right(self, view: View) -> bool:
        self._prefetch(view.page, list(view.volatile))
        return all(self._own_scope(view.page, row, view.inherited[row]) == own for row, own in view.volatile.items())

    def _prefetch(self, page: Page, rows: list[int]) -> None:
        tops = [page.folders[row] for row in rows if ".git" in (page.marks[row] or ())]
        if tops:
            self._repositories.prefetch(tops)

    def _own_scope(self, page: Page, row: int, scope: Scope) -> OwnScope:
        folder, marks = page.folders[row], page.marks[row] or {}
        is_volatile = False
        for name in filter(marks.__contains__, scope.layers.deny_files):
            try:
                rules, has_includes = self._deny_files.read(folder, name, marks[name])
            except OSError as error:  # Anything in the folder might be denied.
                self._files.report(folder + name, f"{error.strerror}, so its folder is not listed", error.errno)
                return OwnScope(scope, is_listed=False, is_volatile=True)
            scope = scope._replace(denials=with_deny_file(scope.denials, name, rules))
            is_volatile |= has_includes or not _is_in_the_page(marks[name])
        if mark := _environment_mark(page, row, scope):
            if not naming.is_named(scope):
                return OwnScope(scope, is_listed=False, environment_mark=mark, is_volatile=is_volatile)
            scope = naming.scopes_in_environment(scope, folder, mark).named
        if scope.top_skips and not has_manifest(page.files[row] + page.links[row]):
            scope = scope._replace(top_skips=frozenset())
        if not marks.keys().isdisjoint(WORKSPACE_MARKS):
            scope = self._repositories.with_repository(folder, scope, list(filter(marks.__contains__, WORKSPACE_MARKS)))
            is_volatile = True
        scope = self._repositories.with_ignore_files(folder, scope, marks, self._target_of)
        for name in _IGNORE_FILES:
            if name in marks and (not _is_in_the_page(marks[name]) or misreading(marks[name].content)):
                is_volatile = True
        if SEARCH_IGNORE_FILE in marks and b"{" in marks[SEARCH_IGNORE_FILE].content:
            is_volatile = True  # Its braces may be past their limit, which each query has to report.
        return OwnScope(naming.with_blanket_rules_lifted(scope, folder), is_volatile=is_volatile)

    def report_absent_rules(self, view: View) -> None:
        """Report the ignore files of a page's folders that a sparse checkout left out."""
        for folder, scope, marks in zip(view.page.folders, view.scopes, view.page.marks, strict=True):
            if GIT_IGNORE_FILE not in (marks or ()):
                self._repositories.report_absent_rules(folder, scope)


def _environment_mark(page: Page, row: int, scope: Scope) -> str | None:
    """The entry for which wildcards skip a folder as an environment. One that is also a project's top is none."""
    marks = page.marks[row] or {}
    is_conda = CONDA_MARK in marks and has_name(page.subfolders[row], CONDA_MARK)
    mark = VENV_MARK if VENV_MARK in marks else CONDA_MARK if is_conda else None
    is_skipped = mark and scope.layers.skips.environments and not (scope.ignored_by or has_manifest(page.files[row]))
    return mark if is_skipped else None

"""Takes views of pages. To do so, it works out each folder's own scope from the folder's marked entries."""

from collections.abc import Sequence
from itertools import compress, groupby

from aioglob._cache.source import HeldPage, Source
from aioglob._fs.files import Files
from aioglob._fs.page import FileRead, Marks, Page
from aioglob._fs.reader import SMALL_FILE_BYTES
from aioglob._fs.roots import Roots
from aioglob._git.ignore_files import misreading
from aioglob._git.repositories import GIT_IGNORE_FILE, SEARCH_IGNORE_FILE, WORKSPACE_MARKS, LinkTarget, Repositories
from aioglob._ignore import naming
from aioglob._ignore.deny import with_deny_file
from aioglob._ignore.precedence import WORKTREE_SKIP, skip_rule
from aioglob._ignore.rules import Rule
from aioglob._ignore.scope import CONDA_MARK, ENVIRONMENT_MARKS, VENV_MARK, Scope, has_manifest
from aioglob._match.names import has_name
from aioglob._visible.deny_files import DenyFiles
from aioglob._visible.view import OwnScope, View

_IGNORE_FILES = (GIT_IGNORE_FILE, SEARCH_IGNORE_FILE)


def marked_names(deny_files: Sequence[str]) -> tuple[str, ...]:
    """The names that the reader must look out for, because such an entry bears on its folder's rules."""
    return (*_IGNORE_FILES, *WORKSPACE_MARKS, *ENVIRONMENT_MARKS, *deny_files)


class Viewer:
    """Takes views of pages for one query."""

    def __init__(
        self,
        files: Files,
        roots: Roots,
        repositories: Repositories,
        deny_files: DenyFiles,
        source: Source,
        target_of: LinkTarget,
    ) -> None:
        self._files = files
        self._roots = roots
        self._repositories = repositories
        self._deny_files = deny_files
        self._source = source
        self._target_of = target_of
        self._memos_dropped_before = source.memos_dropped

    def view(self, held: HeldPage, scopes: list[Scope]) -> View:
        """The view of a page whose rows inherit `scopes`. The page's kept view is reused if it is still right."""
        page = held.page
        kept: View | None = held.view
        if kept and kept.inherited == scopes and (not kept.volatile or self._is_still_right(kept)):
            return kept
        view = View(page, scopes, self.own_scopes(page, scopes))
        # A view keeps its rules in memory. If the cache has dropped a parsed file meanwhile, the cache's weight may
        # leave out some of those rules, and so the view is not kept.
        held.view = view if self._source.memos_dropped == self._memos_dropped_before else None
        return view

    def own_scopes(self, page: Page, scopes: list[Scope]) -> dict[int, OwnScope]:
        """The own scope of each row in which it may differ from the inherited scope."""
        page = self._files.with_vanished_files(page)
        rows = list(compress(range(len(scopes)), page.marks))  # The rows with marks. `compress` keeps the loop in C.
        self._prefetch_repositories(page, rows)
        if scopes[0].top_skips or naming.is_named(scopes[0]):
            # Such a scope may change without any marked entry. Its folder always has a page to itself.
            rows = [0]
        return {row: self._own_scope(page, row, scopes[row]) for row in rows}

    def _is_still_right(self, view: View) -> bool:
        """Whether each volatile own scope of a view comes out the same when it is worked out again."""
        self._prefetch_repositories(view.page, list(view.volatile))
        return all(self._own_scope(view.page, row, view.inherited[row]) == own for row, own in view.volatile.items())

    def _prefetch_repositories(self, page: Page, rows: list[int]) -> None:
        """Read git's files in one batch, for all of these rows that have a `.git`."""
        tops = [page.folders[row] for row in rows if ".git" in (page.marks[row] or ())]
        if tops:
            self._repositories.prefetch(tops)

    def _own_scope(self, page: Page, row: int, scope: Scope) -> OwnScope:
        """Apply a folder's marked entries to the scope that the folder inherits."""
        folder = page.folders[row]
        marks = page.marks[row] or {}
        may_be_a_top = not marks.keys().isdisjoint(WORKSPACE_MARKS)
        is_volatile = may_be_a_top  # A repository's files lie outside the page.

        for name in scope.layers.deny_files:
            if name not in marks:
                continue
            try:
                deny_file = self._deny_files.read(folder, name, marks[name])
            except OSError as error:  # Anything in the folder might be denied.
                self._files.report(folder + name, f"{error.strerror}, so its folder is not listed", error.errno)
                return OwnScope(scope, is_listed=False, is_volatile=True)
            scope = scope._replace(denials=with_deny_file(scope.denials, name, deny_file.rules))
            if deny_file.has_includes or not _is_in_the_page(marks[name]):
                is_volatile = True

        skip = _environment_skip(page, row, marks, scope) or self._worktree_skip(folder, marks, scope)
        if skip:
            if not naming.is_named(scope):
                return OwnScope(scope, is_listed=False, skip=skip, is_volatile=is_volatile)
            scope = naming.scopes_under_own_skip(scope, folder, skip).named

        if scope.top_skips and not has_manifest(page.files[row] + page.links[row]):
            scope = scope._replace(top_skips=frozenset())

        if may_be_a_top:
            workspace_marks = [name for name in WORKSPACE_MARKS if name in marks]
            scope = self._repositories.with_repository(folder, scope, workspace_marks)

        scope = self._repositories.with_ignore_files(folder, scope, marks, self._target_of)
        scope = naming.with_blanket_rules_lifted(scope, folder)
        return OwnScope(scope, is_volatile=is_volatile or _has_a_volatile_ignore_file(marks))

    def _worktree_skip(self, folder: str, marks: Marks, scope: Scope) -> Rule | None:
        """The skip for a folder that is a linked worktree, if wildcards skip it. They never skip a root."""
        if not scope.layers.skips.worktrees or ".git" not in marks or self._roots.at(folder):
            return None
        return WORKTREE_SKIP if self._repositories.is_nested_worktree(folder, scope) else None

    def marks_of_own_skips(self, scopes: Sequence[Scope]) -> tuple[str, ...]:
        """The names of which a folder must hold one to have an own skip, if the folder inherits one of `scopes`."""
        repositories = {scope.repository for scope, _ in groupby(scopes) if scope.layers.skips.worktrees}
        if any(self._repositories.common_dirs_with_worktrees(repository) for repository in repositories):
            return (*ENVIRONMENT_MARKS, ".git")
        return ENVIRONMENT_MARKS

    def report_absent_rules(self, view: View) -> None:
        """Report the ignore files of a page's folders that a sparse checkout left out."""
        for folder, scope, marks in zip(view.page.folders, view.scopes, view.page.marks, strict=True):
            if GIT_IGNORE_FILE not in (marks or ()):
                self._repositories.report_absent_rules(folder, scope)


def _is_in_the_page(file: FileRead) -> bool:
    """Whether the page holds all of a file, so that the cache's check of the page covers the file too."""
    return not file.error and len(file.content) < SMALL_FILE_BYTES


def _has_a_volatile_ignore_file(marks: Marks) -> bool:
    """Whether a folder has an ignore file that the page does not hold whole, or that may have a problem to report."""
    for name in _IGNORE_FILES:
        if name in marks and (not _is_in_the_page(marks[name]) or misreading(marks[name].content)):
            return True
    # The braces of a `.ignore` may be past their limit, which each query has to report.
    return SEARCH_IGNORE_FILE in marks and b"{" in marks[SEARCH_IGNORE_FILE].content


def _environment_skip(page: Page, row: int, marks: Marks, scope: Scope) -> Rule | None:
    """The skip for a folder that is an environment, if wildcards skip it.

    A folder that holds a manifest is the top of a project, and is not skipped.
    """
    if VENV_MARK in marks:
        mark = VENV_MARK
    elif CONDA_MARK in marks and has_name(page.subfolders[row], CONDA_MARK):
        mark = CONDA_MARK
    else:
        return None
    if not scope.layers.skips.environments or scope.ignored_by or has_manifest(page.files[row]):
        return None
    return skip_rule(mark)

"""Works out a folder's own scope from its marked entries: deny files, git's files, and `pyvenv.cfg`."""

import errno
from collections.abc import Sequence
from itertools import compress

from aioglob._cache.source import HeldPage, Source
from aioglob._fs.page import FileRead, Marks, Page
from aioglob._fs.paths import IS_WINDOWS, as_folder, home
from aioglob._fs.reader import SMALL_FILE_BYTES
from aioglob._fs.roots import Roots
from aioglob._git.access import Access, text_weight
from aioglob._git.repositories import IGNORE_FILE, WORKSPACE_MARKS, Repositories, misreading
from aioglob._ignore.deny import Anchor, deny_rules, with_deny_file
from aioglob._ignore.rules import MAX_FILE_BYTES, Rules, may_concern_files
from aioglob._ignore.scope import Git, Naming, Scope
from aioglob._ignore.skips import ENVIRONMENT_MARK, has_manifest
from aioglob._match.names import EMPTY, names_in
from aioglob._walk.view import OwnScope, View, rows_with_names, runs_of


def marked_names(deny_files: Sequence[str]) -> tuple[str, ...]:
    """The names that the reader must look out for."""
    return (IGNORE_FILE, *WORKSPACE_MARKS, ENVIRONMENT_MARK, *deny_files)


def anchor_at(folder: str, roots: Roots, below: str = "") -> Anchor:
    """The ways in which a deny rule could spell the absolute path of a real folder."""
    spellings = {folder, *(root.shown + folder[len(root.real) :] for root in roots.all if folder.startswith(root.real))}
    user = as_folder(home())
    spellings |= {"~/" + spelling[len(user) :] for spelling in spellings if spelling.startswith(user)}
    return Anchor(tuple(sorted(spellings - {"/"})), below, IS_WINDOWS)


def _is_in_the_page(file: FileRead) -> bool:
    """Whether the page holds all of a file, so that the cache's check of the page covers it."""
    return not file.error and len(file.content) < SMALL_FILE_BYTES


def _is_plain_ignore_file(file: FileRead) -> bool:
    return _is_in_the_page(file) and misreading(file.content) is None


def _has_only_a_plain_ignore_file(marks: Marks) -> bool:
    return marks.keys() == {IGNORE_FILE} and _is_plain_ignore_file(marks[IGNORE_FILE])


class Viewer:
    """Takes views of pages for one query. `bounds` are the outermost roots, where linked deny files may lie."""

    def __init__(self, access: Access, repositories: Repositories, bounds: Roots, source: Source) -> None:
        self._source = source
        self._memos_dropped = source.memos_dropped
        self._access = access
        self._repositories = repositories
        self._bounds = bounds

    def view(self, held: HeldPage, scopes: list[Scope]) -> View:
        """The view of a page. The one that is attached to the page is reused if it is still right."""
        page = held.page
        kept: View | None = held.view
        if kept and kept.inherited == scopes and (not kept.volatile or self._is_still_right(kept)):
            kept.is_reused = True
            return kept
        rows = list(compress(range(len(scopes)), page.marks))
        self._prefetch(page, rows)
        if scopes[0].top_skips or scopes[0].naming is not Naming.NONE:
            rows = [0]  # A root or a named folder always comes in a page of its own.
        view = View(page, scopes, {row: self._own_scope(page, row, scopes[row]) for row in rows})
        # A view holds on to its rules, so it is not kept if the cache may have stopped counting some of them.
        held.view = view if self._source.memos_dropped == self._memos_dropped else None
        return view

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
        for name in scope.deny_files:
            if name in marks:
                rules = self._deny_file(folder, name, marks[name])
                if rules is None:
                    return OwnScope(scope, is_listed=False, is_volatile=True)
                scope = scope._replace(denials=with_deny_file(scope.denials, name, rules))
                is_volatile |= not _is_in_the_page(marks[name])
        if ENVIRONMENT_MARK in marks and is_skipped_environment(scope, page.files[row]):
            return OwnScope(scope, is_listed=False, is_environment=True, is_volatile=is_volatile)
        if scope.top_skips and not has_manifest(page.files[row] + page.links[row]):
            scope = scope._replace(top_skips=frozenset())
        workspace_marks = [name for name in WORKSPACE_MARKS if name in marks]
        if workspace_marks:
            scope = self._repositories.with_repository(folder, scope, workspace_marks)
            is_volatile = True
        if IGNORE_FILE in marks and page.subfolders[row] != EMPTY:
            file = marks[IGNORE_FILE]
            scope = self._repositories.with_ignore_file(folder, scope, file)
            is_volatile |= not _is_plain_ignore_file(file)
        if scope.naming is Naming.SEARCHED:
            scope = scope.without_blanket_rules(folder)
        return OwnScope(scope, is_volatile=is_volatile)

    def file_scope(self, view: View, row: int) -> Scope:
        """The scope for a row's files and links.

        The `.gitignore` of a folder without subfolders is parsed only here. Most such folders hold no match.
        """
        page, scope = view.page, view.scopes[row]
        marks = page.marks[row]
        if not marks or IGNORE_FILE not in marks or page.subfolders[row] != EMPTY:
            return scope
        file = marks[IGNORE_FILE]
        names = (view.files[row] + view.links[row]).lower()
        if _is_plain_ignore_file(file) and not may_concern_files(file.content, names):
            return scope
        scope = self._repositories.with_ignore_file(page.folders[row], scope, file)
        return scope.without_blanket_rules(page.folders[row]) if scope.naming is Naming.SEARCHED else scope

    def rows_hiding_files(self, view: View) -> set[int]:
        """The rows whose files need to be put to git's rules. All other rows' files are visible."""
        if view.rows_hiding_files is None:
            rows, marks = rows_with_names(view.files), view.page.marks
            doubtful = {row for row in rows if marks[row] and not _has_only_a_plain_ignore_file(marks[row] or {})}
            rows = [row for row in rows if row not in doubtful]
            scopes = {row: self.file_scope(view, row) for row in rows}
            for scope, members in runs_of(rows, scopes):
                mentioned = scope.mentioned_by_git("".join(map(view.files.__getitem__, members))) if scope.rules else ()
                hidden = {name for name in mentioned if scope.rule_hiding_file(name)}
                if hidden or scope.ignored_by:
                    doubtful.update(
                        row for row in members if scope.ignored_by or not hidden.isdisjoint(names_in(view.files[row]))
                    )
            view.rows_hiding_files = doubtful
        return view.rows_hiding_files

    def check_for_absent_rules(self, view: View) -> None:
        """Report the ignore files of a page's folders that a sparse checkout left out."""
        for folder, scope, marks in zip(view.page.folders, view.scopes, view.page.marks, strict=True):
            if IGNORE_FILE not in (marks or ()) and scope.git is Git.ON and not scope.ignored_by:
                self._repositories.check_for_absent_rules(folder, scope)

    def _deny_file(self, folder: str, name: str, file: FileRead) -> Rules | None:
        """A deny file's rules. If they cannot be known, anything in the folder might be denied, and there are none."""
        files = self._access.files
        path = target = folder + name
        try:
            if file.error == errno.ELOOP:
                target = files.real_path(path) or ""
                if not self._bounds.around(target):
                    raise OSError(errno.EINVAL, "A link that leads outside the roots")
                file = files.get(target, follows_links=False)
            content = files.whole(target, file, MAX_FILE_BYTES, follows_links=False)
            if b"\0" in content:
                raise OSError(errno.EINVAL, "Not UTF-8 text (is it UTF-16?)")
        except OSError as error:
            self._access.report(path, f"{error.strerror}, so its folder is not listed")
            return None
        anchor = anchor_at(folder, self._bounds)

        def parse() -> Rules:
            lines = [line.decode("utf-8-sig", "replace") for line in content.splitlines()]
            return deny_rules(lines, path, len(folder), anchor)

        return self._access.memo((path, anchor), content, parse, lambda _: text_weight(content))


def is_skipped_environment(scope: Scope, files: str) -> bool:
    """Whether a folder that holds `pyvenv.cfg` is skipped. One that is also a project's top is not."""
    return scope.skips_environments and scope.naming is Naming.NONE and not scope.ignored_by and not has_manifest(files)

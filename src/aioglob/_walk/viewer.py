"""Takes views of pages. For that it works out each folder's own scope from its marked entries.

Deny files fail closed: where the tool that a file was written for would hide more, so does this.
"""

import codecs
import errno
import posixpath
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from aioglob._cache.source import HeldPage, Source
from aioglob._fs.files import Files, text_weight
from aioglob._fs.page import FileRead, Page
from aioglob._fs.paths import IS_WINDOWS, as_folder, home, inner
from aioglob._fs.reader import SMALL_FILE_BYTES
from aioglob._fs.roots import Roots
from aioglob._git.repositories import GIT_IGNORE_FILE, SEARCH_IGNORE_FILE, WORKSPACE_MARKS, Repositories, misreading
from aioglob._ignore import naming
from aioglob._ignore.deny import Line, RuleFolder, deny_rules, numbered, with_deny_file
from aioglob._ignore.rules import MAX_FILE_BYTES, Rules
from aioglob._ignore.scope import ENVIRONMENT_MARK, Naming, Scope, has_manifest
from aioglob._walk.view import OwnScope, View

_IGNORE_FILES = (GIT_IGNORE_FILE, SEARCH_IGNORE_FILE)
_MOST_INCLUDES = 100


def marked_names(deny_files: Sequence[str]) -> tuple[str, ...]:
    """The names that the reader must look out for."""
    return (*_IGNORE_FILES, *WORKSPACE_MARKS, ENVIRONMENT_MARK, *deny_files)


def _is_in_the_page(file: FileRead) -> bool:
    """Whether the page holds all of a file, so that the cache's check of the page covers it."""
    return not file.error and len(file.content) < SMALL_FILE_BYTES


def rule_folder_at(folder: str, *all_roots: Roots, below: str = "") -> RuleFolder:
    """The ways in which a deny rule could spell the absolute path of a real folder."""
    spellings = {folder, *(root.shown_path(folder) for roots in all_roots for root in roots.holding(folder))}
    user = as_folder(home())
    spellings |= {"~/" + spelling[len(user) :] for spelling in spellings if spelling.startswith(user)}
    return RuleFolder(tuple(sorted(spellings - {"/"})), below, IS_WINDOWS)


class DenyFile(NamedTuple):
    """What one deny file says."""

    rules: Rules
    has_includes: bool


class Viewer:
    """Takes views of pages for one query. `bounds` are the outermost roots, where deny files may lead."""

    def __init__(self, files: Files, repositories: Repositories, bounds: Roots, source: Source) -> None:
        self._source = source
        self._memos_dropped = source.memos_dropped
        self._files = files
        self._repositories = repositories
        self._bounds = bounds

    def view(self, held: HeldPage, scopes: list[Scope]) -> View:
        """The view of a page. The one that is attached to the page is reused if it is still right."""
        page = held.page
        kept: View | None = held.view
        if kept and kept.inherited == scopes and (not kept.volatile or self._is_still_right(kept)):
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
        for name in filter(marks.__contains__, scope.layers.deny_files):
            try:
                rules, has_includes = self._read_deny_file(folder, name, marks[name])
            except OSError as error:  # Anything in the folder might be denied.
                self._files.report(folder + name, f"{error.strerror}, so its folder is not listed")
                return OwnScope(scope, is_listed=False, is_volatile=True)
            scope = scope._replace(denials=with_deny_file(scope.denials, name, rules))
            is_volatile |= has_includes or not _is_in_the_page(marks[name])
        if ENVIRONMENT_MARK in marks and naming.skips_environment(scope, page.files[row]):
            return OwnScope(scope, is_listed=False, is_environment=True, is_volatile=is_volatile)
        if scope.top_skips and not has_manifest(page.files[row] + page.links[row]):
            scope = scope._replace(top_skips=frozenset())
        if not marks.keys().isdisjoint(WORKSPACE_MARKS):
            scope = self._repositories.with_repository(folder, scope, list(filter(marks.__contains__, WORKSPACE_MARKS)))
            is_volatile = True
        scope = self._repositories.with_ignore_files(folder, scope, marks)
        for name in _IGNORE_FILES:
            if name in marks and (not _is_in_the_page(marks[name]) or misreading(marks[name].content)):
                is_volatile = True
        return OwnScope(naming.with_blanket_rules_lifted(scope, folder), is_volatile=is_volatile)

    def report_absent_rules(self, view: View) -> None:
        """Report the ignore files of a page's folders that a sparse checkout left out."""
        for folder, scope, marks in zip(view.page.folders, view.scopes, view.page.marks, strict=True):
            if GIT_IGNORE_FILE not in (marks or ()):
                self._repositories.report_absent_rules(folder, scope)

    # Deny files

    def _read_deny_file(self, folder: str, name: str, file: FileRead) -> DenyFile:
        """Read a deny file whose start is in a page. It raises `OSError` if its rules cannot be known."""
        path = folder + name
        contents = {path: self._deny_text(path, None if file.error == errno.ELOOP else file)}
        includes = self._read_includes(folder, contents[path], contents) if name == ".clineignore" else {}
        rule_folder = rule_folder_at(folder, self._bounds)

        def parse() -> Rules:
            lines = _lines_of(path, contents[path])
            if name == ".aiexclude" and not any(line.text.strip() for line in lines):
                lines = [Line("**", path, 0)]  # To Gemini, an empty one hides all that its folder holds.
            for line in reversed([line for line in lines if line.number in includes]):
                lines[line.number - 1 : line.number] = _lines_of(includes[line.number], contents[includes[line.number]])
            return deny_rules(lines, len(folder), rule_folder)

        version = b"\0".join(contents.values())
        return DenyFile(
            self._files.memo((path, rule_folder), version, parse, lambda _: text_weight(version)), bool(includes)
        )

    def _read_includes(self, folder: str, content: bytes, contents: dict[str, bytes]) -> dict[int, str]:
        """Add the files that `!include` lines name to `contents`, and give their paths by the line's number."""
        includes, size = {}, len(content)
        for line in _lines_of(folder, content) if b"!include" in content else ():
            directive, *name = line.text.split(None, 1) or [""]
            if directive == "!include" and name:
                path = includes[line.number] = posixpath.normpath(posixpath.join(folder, inner(name[0].strip())))
                try:
                    contents[path] = self._deny_text(path, None)
                    size += len(contents[path])
                    if size > MAX_FILE_BYTES or len(includes) > _MOST_INCLUDES:
                        raise OSError(errno.EFBIG, f"Past the limit of {_MOST_INCLUDES} files or 10 MiB in all")
                except OSError as error:
                    # The file may be denied, so the cause tells neither its name nor whether it exists.
                    cause = error.strerror if error.errno == errno.EFBIG else "Not a UTF-8 file inside the roots"
                    raise OSError(error.errno, f"{cause} (the !include in line {line.number})") from None
        return includes

    def _deny_text(self, path: str, start: FileRead | None) -> bytes:
        """All of a file of deny rules. Without its `start`, the path may lead anywhere inside the roots."""
        if start is None:
            path = self._files.real_path(path) or ""
            if not self._bounds.around(path):
                raise OSError(errno.EINVAL, "A link that leads outside the roots")
            start = self._files.get(path, follows_links=False)
        content = self._files.whole(path, start, MAX_FILE_BYTES, follows_links=False)
        if b"\0" in content:
            raise OSError(errno.EINVAL, "Not UTF-8 text (is it UTF-16?)")
        return content


def _lines_of(path: str, content: bytes) -> list[Line]:
    return numbered(
        (line.removeprefix(codecs.BOM_UTF8).decode(errors="replace") for line in content.splitlines()), path
    )

"""Reads and parses ignore files: `.gitignore`, `.ignore`, `info/exclude` and the user's global file.

Each file has a *level*, and a rule of a higher level wins. The level of a `.gitignore` or `.ignore` is the length
of its folder's path, so a deeper file wins.
"""

import codecs
import errno
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from aioglob._fs.files import MOST_REMEMBERED_BYTES, Files, text_weight
from aioglob._fs.page import FileRead
from aioglob._fs.roots import Root
from aioglob._git.tenants import TenantBounds
from aioglob._ignore.braces import TooManyChoices
from aioglob._ignore.file_rules import ignore_rules
from aioglob._ignore.rules import Rules, git_comparison
from aioglob._ignore.scope import Repository

GLOBAL_LEVEL = -2
"""The level of the file that `core.excludesFile` names."""
INFO_LEVEL = -1
"""The level of a repository's `info/exclude`."""

_RULE_LINE = re.compile(rb"^[^#\r\n]", re.MULTILINE)
_remembered_rules = lru_cache(maxsize=16)(ignore_rules)
_SHORT_FILE_BYTES = 1024


def misreading(content: bytes) -> str | None:
    """Why git would misread an ignore file, or None if git reads the file as it was meant."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "Saved as UTF-16, which git does not read; save it as UTF-8"
    if b"\n" not in content and b"\r" in content.rstrip(b"\r"):
        return "Its lines end in CR alone, so git reads them as one; save it with LF or CRLF"
    return None


class IgnoreFiles:
    """Turns the ignore files of one query into rules. A parameter `start` is what a batch has read of the file."""

    def __init__(self, files: Files, bounds: TenantBounds, roots: Sequence[Root]) -> None:
        self._files = files
        self._bounds = bounds
        self._deepest_root_level = max([len(root.real) for root in roots])

    def exclude_rules(self, path: str, level: int, repository: Repository) -> Rules:
        """The rules of the global ignore file or of `info/exclude`. An empty path gives none."""
        if not (path and self._bounds.may_lead(path, to=path)):
            return ()
        content = self._files.usable_content(path, self._files.get(path), follows_links=True)
        if not _RULE_LINE.search(content):  # The `info/exclude` that `git init` writes has only comments.
            content = b""
        return self._rules_in_force(path, content, level, repository)

    def git_rules(self, path: str, start: FileRead, level: int, repository: Repository | None) -> Rules:
        """The rules of a `.gitignore`. Git follows no link to such a file."""
        content = self._files.usable_content(path, start, follows_links=False)
        return self._rules_in_force(path, content, level, repository)

    def search_rules(self, path: str, start: FileRead, level: int, target_of: Callable[[str], str | None]) -> Rules:
        """The rules of a `.ignore`. If the file is a link, `target_of` says which file may be read in its place."""
        is_link = start.error == errno.ELOOP
        target = target_of(path) if is_link else None
        if target:
            start = self._files.get(target, follows_links=False)
        content = self._files.usable_content(target or path, start, follows_links=False)
        return self._rules_in_force(path, content, level, repository=None, are_search_rules=True)

    def _rules_in_force(
        self, path: str, content: bytes, level: int, repository: Repository | None, are_search_rules: bool = False
    ) -> Rules:
        """The rules of a file with this content. A watch also parses an earlier text, whose flaws are no problem."""
        flaw = misreading(content)
        if flaw:
            self._files.report(self._known_as(path, level), flaw)
        parse = partial(self._parse, path, level, repository, are_search_rules)
        return self._files.rules_in_force(path, content, parse)

    def _known_as(self, path: str, level: int) -> str:
        """The path under which a file's rules and flaws are reported.

        Git's exclude files go by their real paths, so that nobody takes a file outside the roots for a file inside.
        """
        is_an_exclude_file = level in (GLOBAL_LEVEL, INFO_LEVEL)
        return (self._files.real_path(path) or path) if is_an_exclude_file else path

    def _parse(
        self, path: str, level: int, repository: Repository | None, are_search_rules: bool, content: bytes
    ) -> Rules:
        """The rules in a file's content. They compare names as `repository` does, or exactly if there is none."""
        if not content:
            return ()
        path = self._known_as(path, level)
        ignore_case = repository.ignore_case if repository else False
        composes = repository.composes if repository else False
        # A wide walk meets hundreds of short files below the roots. They would push out what every query reads.
        is_worth_remembering = level <= self._deepest_root_level or len(content) >= _SHORT_FILE_BYTES
        parse = _remembered_rules if is_worth_remembering and len(content) <= MOST_REMEMBERED_BYTES else ignore_rules
        # The arguments that describe the file are also the key of its memo.
        about_file = (path, level, git_comparison(ignore_case, composes), are_search_rules)
        has_braces = are_search_rules and b"{" in content
        try:
            return self._files.memo(
                about_file, content, lambda: parse(content, *about_file, has_braces), lambda _: text_weight(content)
            )
        except TooManyChoices:
            self._files.report(path, "Its braces stand for over 1 MiB of rules, so they are read as plain text")
            return parse(content, *about_file, has_braces=False)

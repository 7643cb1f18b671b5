"""Reads deny files, with their links and includes.

They fail closed: where the tool that a file was written for would hide more, so does this.
"""

import codecs
import errno
import posixpath
from functools import partial
from typing import NamedTuple

from aioglob._fs.files import Files, UnusableFile, text_weight
from aioglob._fs.page import FileRead
from aioglob._fs.paths import HAS_DRIVES, as_folder, home, inner
from aioglob._fs.roots import Roots
from aioglob._ignore.deny import Line, RuleFolder, deny_rules, numbered
from aioglob._ignore.rules import MAX_FILE_BYTES, Rules

_MOST_INCLUDES = 100


def rule_folder_at(folder: str, *all_roots: Roots, below: str = "") -> RuleFolder:
    """The ways in which a deny rule could spell the absolute path of a real folder."""
    spellings = {folder, *(root.shown_path(folder) for roots in all_roots for root in roots.holding(folder))}
    user = as_folder(home())
    spellings |= {"~/" + spelling[len(user) :] for spelling in spellings if spelling.startswith(user)}
    return RuleFolder(tuple(sorted(spellings - {"/"})), below, HAS_DRIVES)


class DenyFile(NamedTuple):
    """What one deny file says."""

    rules: Rules
    has_includes: bool


class _Text(NamedTuple):
    """A deny file as it was read."""

    contents: dict[str, bytes]
    """Its own content and that of each file which it includes, by path."""
    includes: dict[int, str]
    """The paths of the latter, by the number of the line that names each."""

    def lines(self, path: str) -> list[Line]:
        """Its lines, with the included ones in their places. `path` is its own."""
        lines = _lines_of(path, self.contents[path])
        if path.endswith("/.aiexclude") and not any(line.text.strip() for line in lines):
            return [Line("**", path, 0)]  # To Gemini, an empty one hides all that its folder holds.
        for number, included in reversed(self.includes.items()):
            lines[number - 1 : number] = _lines_of(included, self.contents[included])
        return lines


class DenyFiles:
    """Reads deny files whose links and includes may lead anywhere in `bounds`.

    For the files above a root, they may also lead anywhere below the top of its `repository`. A rule may spell an
    absolute path by way of any of `outermost_roots`.
    """

    def __init__(self, files: Files, bounds: Roots, outermost_roots: Roots, repository: str | None = None) -> None:
        self._files = files
        self._bounds = bounds
        self._outermost_roots = outermost_roots
        self._repository = repository

    def read(self, folder: str, name: str, file: FileRead) -> DenyFile:
        """Read a deny file whose start is in a page. It raises `OSError` if its rules cannot be known."""
        path = folder + name
        contents = {path: self._deny_text(path, None if file.error == errno.ELOOP else file)}
        includes = self._read_includes(folder, contents[path], contents) if name == ".clineignore" else {}
        text, rule_folder = _Text(contents, includes), rule_folder_at(folder, self._outermost_roots)
        parse = partial(self._parse, path, len(folder), rule_folder)
        rules = self._files.rules_in_force(path, text, parse, includes.values())
        return DenyFile(rules, bool(includes))

    def _parse(self, path: str, level: int, rule_folder: RuleFolder, text: _Text) -> Rules:
        version = b"\0".join(text.contents.values())
        return self._files.memo(
            (path, rule_folder),
            version,
            lambda: deny_rules(text.lines(path), level, rule_folder),
            lambda _: text_weight(version),
        )

    def _read_includes(self, folder: str, content: bytes, contents: dict[str, bytes]) -> dict[int, str]:
        """Add the files that `!include` lines name to `contents`, and give their paths by the line's number."""
        includes, size = {}, len(content)
        for line in _lines_of(folder, content) if b"!include" in content else ():
            directive, *name = line.text.split(None, 1) or [""]
            if directive == "!include" and name:
                path = includes[line.number] = posixpath.normpath(posixpath.join(folder, inner(name[0].strip())))
                where = f"(the !include in line {line.number})"
                try:
                    contents[path] = self._deny_text(path, None)
                except OSError:
                    # The file may be denied, so the error tells neither its name nor whether it exists.
                    raise UnusableFile(f"Not a UTF-8 file of up to 10 MiB inside the roots {where}") from None
                size += len(contents[path])
                if size > MAX_FILE_BYTES or len(includes) > _MOST_INCLUDES:
                    raise UnusableFile(f"Past the limit of {_MOST_INCLUDES} files or 10 MiB in all {where}")
        return includes

    def _deny_text(self, path: str, start: FileRead | None) -> bytes:
        """All of a file of deny rules. Without its `start`, the path may lead anywhere inside the bounds."""
        if start is None:
            path = self._files.real_path(path) or ""
            if not (self._bounds.around(path) or (self._repository and path.startswith(self._repository))):
                raise UnusableFile("A link that leads outside the roots")
            start = self._files.get(path, follows_links=False)
        content = self._files.whole(path, start, MAX_FILE_BYTES, follows_links=False)
        if b"\0" in content:
            raise UnusableFile("Not UTF-8 text (is it UTF-16?)")
        return content


def _lines_of(path: str, content: bytes) -> list[Line]:
    return numbered(
        (line.removeprefix(codecs.BOM_UTF8).decode(errors="replace") for line in content.splitlines()), path
    )

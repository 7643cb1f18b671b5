"""Reads deny files, with their links and includes.

Deny files fail closed. A file may have been written for another tool, such as Cline or Gemini. Wherever that tool
would hide more than gitignore syntax says, this code hides more too.
"""

import codecs
import errno
import posixpath
from functools import partial
from typing import NamedTuple

from aioglob._fs.files import Files, UnusableFile, text_weight
from aioglob._fs.page import ABSENT, FileRead
from aioglob._fs.paths import HAS_DRIVES, as_folder, home, inner
from aioglob._fs.roots import Roots
from aioglob._ignore.deny import Line, RuleFolder, deny_rules, numbered
from aioglob._ignore.rules import MAX_FILE_BYTES, Rules

_MOST_INCLUDES = 100


def rule_folder_at(folder: str, *all_roots: Roots, below: str = "") -> RuleFolder:
    """Each way in which a deny rule could spell a real folder's path: as it is, by way of a root, or from `~`."""
    spellings = {folder}
    for roots in all_roots:
        for root in roots.holding(folder):
            spellings.add(root.shown_path(folder))
    home_folder = as_folder(home())
    spellings |= {"~/" + spelling[len(home_folder) :] for spelling in spellings if spelling.startswith(home_folder)}
    spellings.discard("/")
    return RuleFolder(tuple(sorted(spellings)), below, is_on_windows=HAS_DRIVES)


class DenyFile(NamedTuple):
    """What one deny file says."""

    rules: Rules
    has_includes: bool


class _Text(NamedTuple):
    """A deny file as it was read, with the files that it includes."""

    contents: dict[str, bytes]
    """The content of the deny file and of each included file, by path. A file that is missing is left out."""
    includes: dict[int, str]
    """The path of each included file, by the number of its `!include` line."""

    def __bool__(self) -> bool:
        return bool(self.contents)

    def lines(self, path: str) -> list[Line]:
        """The lines of the deny file at `path`, with each `!include` replaced by the lines that it stands for."""
        if path not in self.contents:
            return []
        lines = _lines_of(path, self.contents[path])
        if path.endswith("/.aiexclude") and not any(line.text.strip() for line in lines):
            return [Line("**", path, number=0)]  # To Gemini, a blank `.aiexclude` hides all that its folder holds.
        for number, included in reversed(self.includes.items()):  # Going backwards keeps the numbers right.
            lines[number - 1 : number] = _lines_of(included, self.contents.get(included, b""))
        return lines


class DenyFiles:
    """Reads deny files whose links and includes may lead anywhere inside `bounds`.

    For the deny files above a root, links and includes may also lead anywhere below `repository_top`. A rule may spell
    an absolute path by way of any of `outermost_roots`.
    """

    def __init__(self, files: Files, bounds: Roots, outermost_roots: Roots, repository_top: str | None = None) -> None:
        self._files = files
        self._bounds = bounds
        self._outermost_roots = outermost_roots
        self._repository_top = repository_top

    def read(self, folder: str, name: str, start: FileRead) -> DenyFile:
        """Read a deny file whose `start` has been read without following a link.

        It raises `OSError` if the file's rules cannot be known.
        """
        path = folder + name
        text = _Text(contents={}, includes={})
        missing: dict[str, OSError] = {}
        try:
            if start.error == errno.ELOOP:
                text.contents[path] = self._content_behind_links(path)
            elif start is not ABSENT:
                text.contents[path] = self._content(path, start)
        except FileNotFoundError as error:
            missing[path] = error
        if name == ".clineignore" and b"!include" in text.contents.get(path, b""):
            missing = self._add_includes(text, folder, text.contents[path])
        level = len(folder)
        parse = partial(self._parse, path, level, rule_folder_at(folder, self._outermost_roots))
        rules = self._files.rules_in_force(path, text, parse, text.includes.values())
        for missing_path, failure in missing.items():
            # A watch can do without a file that may be in the midst of a save, since it still has that file's rules.
            finished = self._files.finished_text(path, _Text)
            if not (finished and missing_path in finished.contents):
                raise failure
        return DenyFile(rules, has_includes=bool(text.includes))

    def was_there(self, path: str) -> bool:
        """Whether a watch still has the rules of a deny file that is missing."""
        return self._files.finished_text(path, _Text) is not None

    def _parse(self, path: str, level: int, rule_folder: RuleFolder, text: _Text) -> Rules:
        """The rules of a text. The cache keeps them for as long as the text is the same."""
        version = b"\0".join(text.contents.values())
        return self._files.memo(
            (path, rule_folder),
            version,
            lambda: deny_rules(text.lines(path), level, rule_folder),
            lambda _: text_weight(version),
        )

    def _add_includes(self, text: _Text, folder: str, content: bytes) -> dict[str, OSError]:
        """Add to `text` the files that the `!include` lines in `content` name. Give the error of each missing file."""
        missing: dict[str, OSError] = {}
        total_bytes = len(content)
        for line in _lines_of(folder, content):
            words = line.text.split(maxsplit=1)
            if len(words) < 2 or words[0] != "!include":
                continue
            typed_path = inner(words[1].strip())
            path = posixpath.normpath(posixpath.join(folder, typed_path))
            where = f"(the !include in line {line.number})"
            # The file may be denied, so the error tells neither its name nor whether it exists.
            failure = UnusableFile(f"Not a UTF-8 file of up to 10 MiB inside the roots {where}")
            text.includes[line.number] = path
            try:
                text.contents[path] = self._content_behind_links(path)
                total_bytes += len(text.contents[path])
            except FileNotFoundError:
                missing.setdefault(path, failure)
            except OSError:
                raise failure from None
            if total_bytes > MAX_FILE_BYTES or len(text.includes) > _MOST_INCLUDES:
                raise UnusableFile(f"Past the limit of {_MOST_INCLUDES} files or 10 MiB in all {where}")
        return missing

    def _content_behind_links(self, path: str) -> bytes:
        """All of the file that a path leads to. It raises `OSError`, also if the path leads out of bounds."""
        real = self._files.real_path(path) or ""
        is_in_the_repository = self._repository_top and real.startswith(self._repository_top)
        if not (self._bounds.around(real) or is_in_the_repository):
            raise UnusableFile("A link that leads outside the roots")
        return self._content(real, self._files.get(real, follows_links=False))

    def _content(self, path: str, start: FileRead) -> bytes:
        """All of a file of deny rules, given its `start`. It raises `OSError`."""
        content = self._files.whole(path, start, MAX_FILE_BYTES, follows_links=False)
        if b"\0" in content:
            raise UnusableFile("Not UTF-8 text (is it UTF-16?)")
        return content


def _lines_of(path: str, content: bytes) -> list[Line]:
    texts = [line.removeprefix(codecs.BOM_UTF8).decode(errors="replace") for line in content.splitlines()]
    return numbered(texts, path)

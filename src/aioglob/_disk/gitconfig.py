"""Reads git's configuration: its syntax, the order of its files, and includes."""

import os
import re
from collections.abc import Callable, Iterator

from aioglob._rules.ignore import escape, path_matches

Setting = tuple[str, str | None]
"""A full key, such as `core.ignorecase`, and its value. A key without `=` has None."""

_MOST_DEPTH = 10  # git's own limit
_MOST_FILES = 200

_BLANK = re.compile(r"(?:[ \t\r\n]+|[#;][^\n]*)*+")
_SECTION = re.compile(r'\[([A-Za-z0-9.-]*+)(?:[ \t\r]++"((?:\\[^\n]|[^"\\\n])*+)")?\]')
_KEY = re.compile(r"([A-Za-z][A-Za-z0-9-]*+)[ \t]*+(=|\n)")
_VALUE_PIECE = re.compile(r'\\.|[ \t\r]+|[^\\"#; \t\r\n]+|.', re.DOTALL)
_ESCAPES = {"\\\n": "", "\\n": "\n", "\\t": "\t", "\\b": "\b", '\\"': '"', "\\\\": "\\"}


class ConfigFault(Exception):
    """Git would refuse this configuration."""


def parse(content: bytes) -> list[Setting]:
    text = os.fsdecode(content.removeprefix(b"\xef\xbb\xbf")).replace("\r\n", "\n") + "\n\n"
    settings: list[Setting] = []
    section = ""
    at = 0
    while (at := _BLANK.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        if header := _SECTION.match(text, at):
            section = header[1].lower() + "."
            if header[2] is not None:
                section += re.sub(r"\\(.)", r"\1", header[2]) + "."
            if len(section) > 4096:  # every key repeats it
                raise _bad_line(text, at)
            at = header.end()
        elif key := _KEY.match(text, at):
            value, at = _value(text, key.end()) if key[2] == "=" else (None, key.end())
            settings.append((section + key[1].lower(), value))
        else:
            raise _bad_line(text, at)
    return settings


def _bad_line(text: str, at: int) -> ConfigFault:
    number = text.count("\n", 0, at) + 1
    return ConfigFault(f"line {number} is malformed")


def _value(text: str, start: int) -> tuple[str, int]:
    pieces: list[str] = []
    blanks = ""
    is_quoted = False
    for token in _VALUE_PIECE.finditer(text, start):
        piece = token[0]
        if not is_quoted and piece in ("\n", "#", ";"):
            return "".join(pieces).partition("\0")[0], token.start()
        if piece == "\n" or (piece[0] == "\\" and piece not in _ESCAPES):
            break
        if not is_quoted and piece[0] in " \t\r":
            blanks += piece if pieces else ""
            continue
        is_quoted ^= piece == '"'
        if added := blanks + ("" if piece == '"' else _ESCAPES.get(piece, piece)):
            pieces.append(added)
        blanks = ""
    raise _bad_line(text, start)


def is_true(value: str | None) -> bool:
    return value is None or value.lower() not in ("", "0", "false", "no", "off")


def user_file(name: str) -> str:
    """A file in git's XDG folder."""
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", name)


def _shared_files() -> list[str]:
    files = []
    if not is_true(os.environ.get("GIT_CONFIG_NOSYSTEM", "")):
        files.append(os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"))
    if "GIT_CONFIG_GLOBAL" in os.environ:
        return [*files, os.environ["GIT_CONFIG_GLOBAL"]]
    return [*files, user_file("config"), os.path.expanduser("~/.gitconfig")]


def _from_environment() -> Iterator[Setting]:
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    for number in range(min(int(count), len(os.environ)) if count.isdecimal() else 0):
        yield (os.environ.get(f"GIT_CONFIG_KEY_{number}", "").lower(), os.environ.get(f"GIT_CONFIG_VALUE_{number}"))


class Config:
    """The settings in force in one repository.

    `read` gives a file's own settings, and none for a missing one. `report` takes a file and its fault.
    """

    def __init__(
        self, git_dir: str, branch: str, read: Callable[[str], list[Setting]], report: Callable[[str, str], None]
    ) -> None:
        self._git_dir = git_dir
        self._branch = branch
        self._read = read
        self._report = report
        self._remote_urls: list[str] | None = None
        self._files: list[str] = []
        self._files_left = _MOST_FILES

    def settings(self, repository_files: list[str]) -> dict[str, str | None]:
        self._files = _shared_files() + repository_files
        return dict([*self._all(), *_from_environment()])

    def _all(self) -> list[Setting]:
        return [setting for file in self._files for setting in self._with_includes(file, 0)]

    def _with_includes(self, file: str, depth: int) -> Iterator[Setting]:
        self._files_left -= 1
        if depth > _MOST_DEPTH or self._files_left < 0:
            self._report(file, f"Includes go past the limit of {_MOST_DEPTH} levels or {_MOST_FILES} files")
            return
        for key, value in self._read(file):
            if value and (key == "include.path" or self._is_met_condition(key, file)):
                included = os.path.join(os.path.dirname(file), os.path.expanduser(value))
                yield from self._with_includes(included, depth + 1)
                if self._files_left < 0:
                    return
            else:
                yield key, value

    def _is_met_condition(self, key: str, file: str) -> bool:
        if not (key.startswith("includeif.") and key.endswith(".path")):
            return False
        kind, _, pattern = key[len("includeif.") : -len(".path")].partition(":")
        if kind == "hasconfig" and pattern.startswith("remote.*.url:"):
            return any(path_matches(pattern.partition(":")[2], url, False) for url in self._urls())
        pattern += "**" * pattern.endswith("/")
        if kind == "onbranch":
            return bool(self._branch) and path_matches(pattern, self._branch, False)
        if kind not in ("gitdir", "gitdir/i") or "\0" in pattern:
            return False
        if pattern.startswith("./"):
            pattern = escape(os.path.dirname(os.path.realpath(file))) + pattern[1:]
        elif pattern.startswith("~"):
            home, slash, rest = pattern.partition("/")
            pattern = os.path.realpath(os.path.expanduser(home)) + slash + rest
        elif not pattern.startswith("/"):
            pattern = "**/" + pattern
        return path_matches(pattern, self._git_dir, ignore_case=kind == "gitdir/i")

    def _urls(self) -> list[str]:
        if self._remote_urls is None:
            self._remote_urls = []  # so no such condition holds while the URLs are collected
            self._remote_urls = [
                value for key, value in self._all() if value and key.startswith("remote.") and key.endswith(".url")
            ]
        return self._remote_urls

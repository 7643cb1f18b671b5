"""Git's configuration: its syntax, the order of its files, and what they include."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from aioglob._fs.files import Files
from aioglob._fs.paths import IS_WINDOWS, expand_home, home, inner, native
from aioglob._ignore.rules import escape, path_matches
from aioglob._match.segments import spelling
from aioglob._model.text import decoded

_BLANK = re.compile(r"(?:[ \t\r\n]+|[#;][^\n]*)*+")
_SECTION = re.compile(r'\[([A-Za-z0-9.-]*+)(?:[ \t\r]++"((?:\\[^\n]|[^"\\\n])*+)")?\]')
_KEY = re.compile(r"([A-Za-z][A-Za-z0-9-]*+)[ \t]*+(=|\n)")
_VALUE_PIECE = re.compile(r'\\.|[ \t\r]+|[^\\"#; \t\r\n]+|.', re.DOTALL)
_ESCAPES = {"\\\n": "", "\\n": "\n", "\\t": "\t", "\\b": "\b", '\\"': '"', "\\\\": "\\"}
_QUOTED = r"(?:'[^']*'|\\['!])+"
_PARAMETER = re.compile(rf"({_QUOTED})(=({_QUOTED})?)?")
_MOST_DEPTH = 10
"""This is git's own limit."""
_MOST_FILES = 200


class Setting(NamedTuple):
    """One line of configuration."""

    key: str
    """The full key, such as `core.ignorecase`. All but its subsection is in lower case."""
    value: str | None
    """None for a key without `=`, which means true."""


class BadConfig(Exception):
    """Git would refuse this configuration."""


def parse(content: bytes) -> list[Setting]:
    """Read a configuration file. It raises `BadConfig`."""
    text = decoded(content.removeprefix(b"\xef\xbb\xbf")).replace("\r\n", "\n") + "\n\n"
    settings: list[Setting] = []
    section = ""
    at = _after_blanks(text, 0)
    while at < len(text):
        header, key = _SECTION.match(text, at), _KEY.match(text, at)
        if header:
            section = header[1].lower() + "."
            if header[2] is not None:
                section += spelling(header[2]) + "."
            if len(section) > 4096:  # Every key repeats it, so a long one would multiply the file's size.
                raise _bad_line(text, at)
            at = header.end()
        elif key:
            value, at = _value(text, key.end()) if key[2] == "=" else (None, key.end())
            settings.append(Setting(section + key[1].lower(), value))
        else:
            raise _bad_line(text, at)
        at = _after_blanks(text, at)
    return settings


def _after_blanks(text: str, at: int) -> int:
    blanks = _BLANK.match(text, at)
    return blanks.end() if blanks else at


def _bad_line(text: str, at: int) -> BadConfig:
    number = text.count("\n", 0, at) + 1
    return BadConfig(f"line {number} is malformed")


def _value(text: str, start: int) -> tuple[str, int]:
    """The value that starts at `start`, and where it ends."""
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
        added = blanks + ("" if piece == '"' else _ESCAPES.get(piece, piece))
        if added:
            pieces.append(added)
        blanks = ""
    raise _bad_line(text, start)


def is_true(value: str | None) -> bool:
    """Read a value as a boolean."""
    return value is None or value.lower() not in ("", "0", "false", "no", "off")


def _full_key(typed: str) -> str:
    section, _, rest = typed.partition(".")
    subsection, dot, name = rest.rpartition(".")
    return f"{section.lower()}.{subsection}{dot}{name.lower()}"


def _unquoted(text: str) -> str:
    return re.sub(r"'([^']*)'|\\(.)", lambda part: part[1] or part[2] or "", text)


def from_environment() -> list[Setting]:
    """The settings in `GIT_CONFIG_COUNT` and its companions, then those that `git -c` hands to its children."""
    settings = []
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    for number in range(min(int(count), len(os.environ)) if count.isdecimal() else 0):
        key, value = os.environ.get(f"GIT_CONFIG_KEY_{number}", ""), os.environ.get(f"GIT_CONFIG_VALUE_{number}")
        settings.append(Setting(_full_key(key), value))
    for parameter in _PARAMETER.finditer(os.environ.get("GIT_CONFIG_PARAMETERS", "")):
        key, value = _unquoted(parameter[1]), parameter[3] and _unquoted(parameter[3])
        if not parameter[2] and "=" in key:  # Before version 2.31, git quoted key and value as one.
            key, _, value = key.partition("=")
        settings.append(Setting(_full_key(key), value))
    return settings


class Checkout(NamedTuple):
    """What the conditions of `includeIf` ask about."""

    top: str
    git_dir: str
    other_git_dirs: Callable[[], list[str]]
    """Gives the spellings of the git folder that lead through links, as a shell in `top` would have them."""
    branch: str | None
    """Empty on a detached head, and None if it is kept in a reftable, which aioglob cannot read."""


def user_file(name: str, files: Files) -> str:
    """A file in git's XDG folder. Git for Windows prefers one that exists in `%APPDATA%` to the default."""
    if chosen := os.environ.get("XDG_CONFIG_HOME"):
        return posixpath.join(inner(chosen), "git", name)
    if IS_WINDOWS and (app_data := os.environ.get("APPDATA")):
        path = posixpath.join(inner(app_data), "Git", name)
        if files.get(path).signature:
            return path
    return f"{_git_home()}/.config/git/{name}"


def _git_home() -> str:
    """Git prefers `HOME` on Windows too, and next a home drive that is connected."""
    return inner(os.environ.get("HOME", "")) or (IS_WINDOWS and _home_drive()) or home()


def _home_drive() -> str:
    """The folder that `HOMEDRIVE` and `HOMEPATH` give. That of a service is the system's own, and does not count."""
    drive, path = os.environ.get("HOMEDRIVE"), os.environ.get("HOMEPATH")
    folder = inner(drive + path).rstrip("/") if drive and path else ""
    is_the_systems = folder.lower() == inner(os.environ.get("SYSTEMROOT", "")).lower() + "/system32"
    return folder if folder and not is_the_systems and os.path.isdir(native(folder)) else ""


def expand_path(value: str) -> str:
    """Read a setting's value as an inner path."""
    return _git_home() + value[1:] if value.startswith("~/") else expand_home(inner(value))


def file_named_by(setting: Setting, file: str, top: str) -> str | None:
    """The path of the further file that a setting has git read, if it is one of that kind.

    `file` holds the setting, and `top` is the top of the work tree.
    """
    if not setting.value:
        return None
    if setting.key == "core.excludesfile":
        return posixpath.join(top, expand_path(setting.value.removeprefix(":(optional)")))
    if setting.key == "include.path" or (setting.key.startswith("includeif.") and setting.key.endswith(".path")):
        return posixpath.join(posixpath.dirname(file), expand_path(setting.value))
    return None


def shared_files(files: Files) -> list[str]:
    """The system's and the user's configuration files, in the order in which git reads them."""
    paths = []
    if not is_true(os.environ.get("GIT_CONFIG_NOSYSTEM", "")):
        system = (
            os.path.join(os.environ.get("PROGRAMFILES", ""), "Git/etc/gitconfig") if IS_WINDOWS else "/etc/gitconfig"
        )
        paths.append(inner(os.environ.get("GIT_CONFIG_SYSTEM", system)))
    if "GIT_CONFIG_GLOBAL" in os.environ:
        return [*paths, inner(os.environ["GIT_CONFIG_GLOBAL"])]
    return [*paths, user_file("config", files), f"{_git_home()}/.gitconfig"]


class Config:
    """The settings in force in one repository. `read` gives a file's own settings, and none for a missing one."""

    def __init__(self, checkout: Checkout, files: Files, read: Callable[[str], list[Setting]]) -> None:
        self._checkout = checkout
        self._files = files
        self._read = read
        self._remote_urls: list[str] | None = None
        self._paths: Sequence[str] = ()
        self._files_left = _MOST_FILES

    def settings(self, paths: Sequence[str]) -> dict[str, str | None]:
        """The last value of each key, from these files and then the environment."""
        self._paths = paths
        return dict(self._all())

    def _all(self) -> list[Setting]:
        from_files = [setting for path in self._paths for setting in self._from_file(path, 0)]
        return from_files + list(self._with_includes(from_environment(), "", 0))

    def _from_file(self, path: str, depth: int) -> Iterator[Setting]:
        self._files_left -= 1
        if depth > _MOST_DEPTH or self._files_left < 0:
            self._files.report(path, f"Includes go past the limit of {_MOST_DEPTH} levels or {_MOST_FILES} files")
        else:
            yield from self._with_includes(self._read(path), path, depth)

    def _with_includes(self, settings: list[Setting], file: str, depth: int) -> Iterator[Setting]:
        for setting in settings:
            included = file_named_by(setting, file, self._checkout.top)
            if included and (setting.key == "include.path" or self._is_met_condition(setting.key, file)):
                if included.startswith("/"):  # The environment has no folder that a path could be relative to.
                    yield from self._from_file(included, depth + 1)
                if self._files_left < 0:
                    return
            else:
                yield setting

    def _is_met_condition(self, key: str, file: str) -> bool:
        if not (key.startswith("includeif.") and key.endswith(".path")) or "\0" in key:
            return False
        checkout = self._checkout
        kind, _, pattern = key.removeprefix("includeif.").removesuffix(".path").partition(":")
        if kind == "hasconfig" and pattern.startswith("remote.*.url:"):
            return any(path_matches(pattern.partition(":")[2], url, False) for url in self._urls())
        if pattern.endswith("/"):
            pattern += "**"
        if kind == "onbranch":
            if checkout.branch is None:
                cause = "The branch is kept in a reftable, so the configuration that `onbranch:` includes was not used"
                self._files.report(f"{checkout.git_dir}/HEAD", cause)
            return bool(checkout.branch) and path_matches(pattern, checkout.branch or "", False)
        if kind in ("gitdir", "gitdir/i"):
            paths = [self._files.real_path(checkout.git_dir) or checkout.git_dir, *checkout.other_git_dirs()]
        elif kind in ("worktree", "worktree/i"):
            paths = [checkout.top[:-1]]
        else:
            return False
        pattern = self._absolute(pattern, file)
        return any(path_matches(pattern, path, ignore_case=kind.endswith("/i")) for path in paths)

    def _absolute(self, pattern: str, file: str) -> str:
        if pattern.startswith("./"):
            return escape(posixpath.dirname(self._files.real_path(file) or file)) + pattern[1:]
        if pattern.startswith("~"):
            user, slash, rest = pattern.partition("/")
            folder = expand_path(user + "/")
            return (self._files.real_path(folder) or folder).rstrip("/") + slash + rest
        if pattern[1:3] == ":/":
            pattern = inner(pattern[:3]) + pattern[3:]
        return pattern if pattern.startswith("/") else "**/" + pattern

    def _urls(self) -> list[str]:
        if self._remote_urls is None:
            self._remote_urls = []  # No such condition holds while the URLs are being collected.
            self._remote_urls = [
                value for key, value in self._all() if value and key.startswith("remote.") and key.endswith(".url")
            ]
        return self._remote_urls

"""The syntax of git's configuration, in files and in the environment."""

import os
import re
from typing import NamedTuple

from aioglob._match.segments import spelling
from aioglob._model.text import decoded

_BLANK = re.compile(r"(?:[ \t\r\n]+|[#;][^\n]*)*+")
_SECTION = re.compile(r'\[([A-Za-z0-9.-]*+)(?:[ \t\r]++"((?:\\[^\n]|[^"\\\n])*+)")?\]')
_KEY = re.compile(r"([A-Za-z][A-Za-z0-9-]*+)[ \t]*+(=|\n)")
_VALUE_PIECE = re.compile(r'\\.|[ \t\r]+|[^\\"#; \t\r\n]+|.', re.DOTALL)
_ESCAPES = {"\\\n": "", "\\n": "\n", "\\t": "\t", "\\b": "\b", '\\"': '"', "\\\\": "\\"}
_QUOTED = r"(?:'[^']*'|\\['!])+"
_PARAMETER = re.compile(rf"({_QUOTED})(=({_QUOTED})?)?")


class Setting(NamedTuple):
    """One line of configuration."""

    key: str
    """The full key, such as `core.ignorecase`. All but its subsection is in lower case."""
    value: str | None
    """None for a key without `=`, which means true."""


class ConfigFault(Exception):
    """Git would refuse this configuration."""


def parse(content: bytes) -> list[Setting]:
    """Read a configuration file. It raises `ConfigFault`."""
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


def _bad_line(text: str, at: int) -> ConfigFault:
    number = text.count("\n", 0, at) + 1
    return ConfigFault(f"line {number} is malformed")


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

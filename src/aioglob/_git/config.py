"""The syntax of git's configuration, in a file and in the environment. Nothing here reads the disk."""

import codecs
import os
import re
from typing import NamedTuple

from aioglob._match.segments import spelling
from aioglob._model.text import decoded

_BLANKS_AND_COMMENTS = re.compile(r"(?:[ \t\r\n]+|[#;][^\n]*)*+")
_HEADER = re.compile(r'\[(?P<section>[A-Za-z0-9.-]*+)(?:[ \t\r]++"(?P<subsection>(?:\\[^\n]|[^"\\\n])*+)")?\]')
_KEY = re.compile(r"(?P<name>[A-Za-z][A-Za-z0-9-]*+)[ \t]*+(?P<end>=|\n)")
_VALUE_PIECE = re.compile(r'\\.|[ \t\r]+|[^\\"#; \t\r\n]+|.', re.DOTALL)
"""An escape, a run of blanks, a run of plain text, or one special character."""
_ESCAPES = {"\\\n": "", "\\n": "\n", "\\t": "\t", "\\b": "\b", '\\"': '"', "\\\\": "\\"}
_LONGEST_SECTION = 4096
"""Every key repeats its section's name, so a longer name would multiply the memory that a file takes."""

_QUOTED = r"(?:'[^']*'|\\['!])+"
_PARAMETER = re.compile(rf"(?P<key>{_QUOTED})(?:(?P<equals>=)(?P<value>{_QUOTED})?)?")
"""One setting in `GIT_CONFIG_PARAMETERS`, such as `'core.ignorecase'='true'`."""


class Setting(NamedTuple):
    """One line of configuration."""

    key: str
    """The full key, such as `core.ignorecase`. It is in lower case, except for a subsection."""
    value: str | None
    """None for a key without `=`, which means true."""


class BadConfig(Exception):
    """Git would refuse this configuration."""


def parse(content: bytes) -> list[Setting]:
    """Parse a configuration file, or raise `BadConfig`."""
    text = decoded(content.removeprefix(codecs.BOM_UTF8)).replace("\r\n", "\n")
    text += "\n\n"  # The last line needs an end, even if a backslash continues it.
    settings: list[Setting] = []
    section = ""
    at = _after_blanks(text, 0)
    while at < len(text):
        header = _HEADER.match(text, at)
        key = _KEY.match(text, at)
        if header:
            section = header["section"].lower() + "."
            if header["subsection"] is not None:
                section += spelling(header["subsection"]) + "."
            if len(section) > _LONGEST_SECTION:
                raise _bad_line(text, at)
            at = header.end()
        elif key:
            value = None
            at = key.end()
            if key["end"] == "=":
                value, at = _parse_value(text, at)
            settings.append(Setting(section + key["name"].lower(), value))
        else:
            raise _bad_line(text, at)
        at = _after_blanks(text, at)
    return settings


def _after_blanks(text: str, at: int) -> int:
    blanks = _BLANKS_AND_COMMENTS.match(text, at)
    return blanks.end() if blanks else at


def _bad_line(text: str, at: int) -> BadConfig:
    number = text.count("\n", 0, at) + 1
    return BadConfig(f"line {number} is malformed")


def _parse_value(text: str, start: int) -> tuple[str, int]:
    """The value that begins at `start`, and the position of its end."""
    value_pieces: list[str] = []
    pending_blanks = ""  # Outside quotes, blanks count only in the middle of a value.
    is_quoted = False
    for token in _VALUE_PIECE.finditer(text, start):
        piece = token[0]
        if not is_quoted and piece in ("\n", "#", ";"):
            value = "".join(value_pieces).partition("\0")[0]  # To git, a NUL ends a string.
            return value, token.start()
        is_unknown_escape = piece[0] == "\\" and piece not in _ESCAPES
        if is_unknown_escape or piece == "\n":  # A line must not end inside quotes.
            break
        if not is_quoted and piece[0] in " \t\r":
            if value_pieces:
                pending_blanks += piece
            continue
        if piece == '"':
            is_quoted = not is_quoted
            piece = ""
        added = pending_blanks + _ESCAPES.get(piece, piece)
        if added:
            value_pieces.append(added)
        pending_blanks = ""
    raise _bad_line(text, start)


def is_true(value: str | None) -> bool:
    """Read a setting's value as a boolean."""
    return value is None or value.lower() not in ("", "0", "false", "no", "off")


def from_environment() -> list[Setting]:
    """The settings that `GIT_CONFIG_COUNT` announces, and then the settings that `git -c` hands to its children."""
    settings = []
    announced = os.environ.get("GIT_CONFIG_COUNT", "")
    count = min(int(announced), len(os.environ)) if announced.isdecimal() else 0
    for number in range(count):
        key = os.environ.get(f"GIT_CONFIG_KEY_{number}", "")
        value = os.environ.get(f"GIT_CONFIG_VALUE_{number}")
        settings.append(Setting(_full_key(key), value))
    for parameter in _PARAMETER.finditer(os.environ.get("GIT_CONFIG_PARAMETERS", "")):
        key = _unquoted(parameter["key"])
        value = _unquoted(parameter["value"]) if parameter["value"] else None
        if not parameter["equals"] and "=" in key:  # Before version 2.31, git wrote `'key=value'`.
            key, _, value = key.partition("=")
        settings.append(Setting(_full_key(key), value))
    return settings


def _full_key(typed: str) -> str:
    """A key as `Setting` holds it: `Remote.Origin.URL` becomes `remote.Origin.url`."""
    section, _, rest = typed.partition(".")
    subsection, dot, name = rest.rpartition(".")
    return f"{section.lower()}.{subsection}{dot}{name.lower()}"


def _unquoted(text: str) -> str:
    """Remove the quotes and backslashes from a word that is quoted for a shell."""
    return re.sub(r"'([^']*)'|\\(.)", lambda part: part[1] or part[2] or "", text)

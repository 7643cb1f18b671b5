"""Reads a tool call's arguments as models write them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from aioglob._model.text import printable, shortened

EXAMPLE = '{"pattern": "**/*.py", "path": "src"}'
NOTHING = ("", "null", "undefined")
"""What models send for "no value"."""

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WHOLE_NUMBER = re.compile(r"\+?([0-9]{1,30})(?:\.0*)?")
_LONGEST_PATH = 4096


class BadArguments(Exception):
    """Its message says what to send instead."""


@dataclass(frozen=True)
class Call:
    pattern: tuple[str, ...]
    path: str | None
    exclude: tuple[str, ...]
    case_sensitive: bool
    respect_git_ignore: bool
    max_results: int
    offset: int

    def as_json(self, defaults: "Call") -> str:
        """The arguments that make this call, for a model to send back."""
        differing = {name: getattr(self, name) for name in NAMES if getattr(self, name) != getattr(defaults, name)}
        differing["pattern"] = self.pattern[0] if len(self.pattern) == 1 else self.pattern
        text = json.dumps(differing, ensure_ascii=False)
        return text if text.isprintable() else json.dumps(differing).replace("\x7f", "\\u007f")


NAMES = [field.name for field in fields(Call)]


def quoted(text: str) -> str:
    return f'"{printable(shortened(text))}"'


def _described(value: object) -> str:
    if isinstance(value, str):
        return quoted(value)
    if value is None or isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 10**30):
        return json.dumps(value)
    return {list: "that list", int: "that number"}.get(type(value), "an object")


def _wrong(name: str, wanted: str, value: object) -> BadArguments:
    return BadArguments(f"{name} must be {wanted}, not {_described(value)}.")


def _from_json(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _globs(name: str, value: object, notes: list[str]) -> tuple[str, ...]:
    if isinstance(value, str):
        # `[12]` is valid JSON too, but only a list of strings is taken for one.
        parsed = _from_json(value) if value.startswith('["') else None
        if not (isinstance(parsed, list) and all(isinstance(item, str) for item in parsed)):
            return (value,)
        notes.append(f"Read {name} as a JSON list.")
        value = parsed
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise _wrong(name, 'a glob such as "**/*.py", or a list of globs', value)
    return tuple(value)


def _boolean(name: str, value: object) -> bool:
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    word = value.strip().lower() if isinstance(value, str) else ""
    if word not in _BOOLEANS:
        raise _wrong(name, "true or false", value)
    return _BOOLEANS[word]


def _number(name: str, value: object, least: int) -> int:
    number = value
    if isinstance(value, str) and (digits := _WHOLE_NUMBER.fullmatch(value.strip())):
        number = int(digits[1])
    elif isinstance(value, float) and value.is_integer():
        number = int(value)
    if isinstance(number, bool) or not isinstance(number, int) or number < least:
        raise _wrong(name, f"a whole number, {least} or more", value)
    return min(number, 10**12)


def read(arguments: object, defaults: Call, cap: int, notes: list[str]) -> Call:
    """Raises `BadArguments`. Whatever it changes on the way goes into `notes`."""
    arguments = _from_json(arguments)
    if not isinstance(arguments, Mapping):
        raise _wrong("The arguments", f"an object such as {EXAMPLE}", arguments)
    if unknown := [str(name) for name in arguments if name not in (*NAMES, "dir_path")]:
        listed = ", ".join(map(quoted, unknown[:5]))
        raise BadArguments(f"Unknown argument {listed}. The valid ones are: {', '.join(NAMES)}.")
    given: dict[str, Any] = {
        name: value
        for name, value in arguments.items()
        if value is not None and (value not in NOTHING or name in ("pattern", "path", "dir_path"))
    }
    if "pattern" not in given:
        raise BadArguments(f"pattern is required. Send, for example, {EXAMPLE}.")

    path = given.get("path")
    if "dir_path" in given:
        if path not in (None, given["dir_path"], *NOTHING):
            raise BadArguments("Send either path or dir_path, not both.")
        path = given["dir_path"]
        notes.append("Read dir_path as path.")
    if path is not None and (not isinstance(path, str) or "\0" in path or len(path) > _LONGEST_PATH):
        raise _wrong("path", 'one folder\'s path, such as "src"', path)

    given = vars(defaults) | given
    max_results = _number("max_results", given["max_results"], 1)
    if max_results > cap:
        notes.append(f"max_results was lowered to the cap of {cap}.")
    return Call(
        _globs("pattern", given["pattern"], notes),
        path or None,
        tuple(filter(None, _globs("exclude", given["exclude"], notes))),
        _boolean("case_sensitive", given["case_sensitive"]),
        _boolean("respect_git_ignore", given["respect_git_ignore"]),
        min(max_results, cap),
        _number("offset", given["offset"], 0),
    )

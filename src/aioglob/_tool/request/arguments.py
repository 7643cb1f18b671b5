"""Reads a call's arguments, and forgives the ways in which models commonly depart from the schema."""

import json
import re
from collections.abc import Mapping
from typing import Any, cast, get_args

from aioglob._tool.request.call import ARGUMENT_NAMES, Call, ToolOrder
from aioglob._tool.wording import quoted, quoted_all

NO_VALUE = ("", "null", "undefined", "None")
"""What models send when they mean to leave an argument out."""
MOST_PATHS = 100
"""The most entries that `path` may have."""

_OTHER_NAMES = {
    "glob": "pattern",
    "glob_pattern": "pattern",
    "include": "pattern",
    "dir_path": "path",
    "directory": "path",
    "paths": "path",
    "target_directory": "path",
    "ignore": "exclude",
    "excludePatterns": "exclude",
    "limit": "max_results",
    "head_limit": "max_results",
}
"""The names that other tools give to arguments, each with this tool's name for the same argument."""
_ADDED_BY_CLIENTS = ("wait_for_previous",)
"""Gemini CLI adds this to every tool, for its own use."""
_KNOWN_NAMES = (*ARGUMENT_NAMES, *_OTHER_NAMES, *_ADDED_BY_CLIENTS)

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LONGEST_PATH = 4096
_EXAMPLE = '{"pattern": "**/*.py", "path": "src"}'


class BadArguments(Exception):
    """The arguments cannot be read as a call. The message says what to send instead."""


def read_call(arguments: object, defaults: Call, cap: int, notes: list[str]) -> Call:
    """Turn a mapping or JSON text into a `Call`, or raise `BadArguments`.

    `cap` is the highest `max_results` allowed. If an argument is renamed, ignored or lowered, a note that says so is
    appended to `notes`.
    """
    arguments = _from_json(arguments)
    if not isinstance(arguments, Mapping):
        raise _wrong("The arguments", f"an object such as {_EXAMPLE}", arguments)
    given = _by_own_names(arguments, cap, notes)
    if "pattern" not in given:
        raise BadArguments(f"pattern is required. Send, for example, {_EXAMPLE}.")

    given = defaults._asdict() | given
    max_results = _bound("max_results", given["max_results"]) or defaults.max_results
    if max_results > cap:
        notes.append(f"max_results was lowered to the cap of {cap}.")
    return Call(
        pattern=_globs("pattern", given["pattern"], notes),
        path=_paths(given["path"], notes),
        exclude=tuple(glob for glob in _globs("exclude", given["exclude"], notes) if glob),
        order=_order(given["order"]),
        max_depth=_bound("max_depth", given["max_depth"]),
        follow_symlinks=_boolean("follow_symlinks", given["follow_symlinks"]),
        case_sensitive=_boolean("case_sensitive", given["case_sensitive"]),
        respect_git_ignore=_boolean("respect_git_ignore", given["respect_git_ignore"]),
        max_results=min(max_results, cap),
        offset=_offset(given["offset"]),
    )


def _by_own_names(arguments: Mapping[object, object], cap: int, notes: list[str]) -> dict[str, Any]:
    """The arguments that have a value, under the names that this tool gives them."""
    unknown = [str(name) for name in arguments if name not in _KNOWN_NAMES]
    if unknown:
        valid = ", ".join(ARGUMENT_NAMES)
        notes.append(f"Ignored the unknown argument {quoted_all(unknown)}. The valid ones are: {valid}.")

    given: dict[str, Any] = {name: arguments[name] for name in ARGUMENT_NAMES if _has_value(name, arguments.get(name))}
    for other_name, name in _OTHER_NAMES.items():
        value = arguments.get(other_name)
        if not _has_value(name, value) or value == given.get(name):
            continue
        if name == "exclude":  # Excludes add up, under whichever names they come.
            value = _globs(name, given.get(name, ()), notes) + _globs(other_name, value, notes)
        elif name in given and given[name] not in NO_VALUE:
            if name == "path" and value not in NO_VALUE:
                raise BadArguments(f"Send either path or {other_name}, not both.")
            notes.append(f"Ignored {other_name}, since {name} is given.")
            continue
        elif name == "max_results" and value in (0, "0"):
            value = cap  # To the tools that have these names, 0 means no limit.
        given[name] = value
        notes.append(f"Read {other_name} as {name}.")
    return given


def _has_value(name: str, value: object) -> bool:
    # A file or folder may really be called "null", so for `pattern` and `path` only a query can tell what is meant.
    return value is not None and (name in ("pattern", "path") or value not in NO_VALUE)


def _described(value: object) -> str:
    """How an error message refers to a wrong value, which may be of any size."""
    if isinstance(value, str):
        return quoted(value)
    is_a_short_integer = isinstance(value, int) and abs(value) < 10**30
    if value is None or isinstance(value, bool | float) or is_a_short_integer:
        return json.dumps(value)
    return {list: "that list", int: "that number"}.get(type(value), "an object")


def _wrong(name: str, wanted: str, value: object) -> BadArguments:
    return BadArguments(f"{name} must be {wanted}, not {_described(value)}.")


def _from_json(value: object) -> object:
    """Parse JSON text. Any other value comes back as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _is_list_of_strings(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _strings(name: str, wanted: str, value: object, notes: list[str]) -> tuple[str, ...]:
    """Accept one string, a list of strings, or such a list as JSON text."""
    if isinstance(value, str):
        # The glob `[12]` is valid JSON too, so a text counts as JSON only if it gives a list of strings.
        parsed = _from_json(value) if value.lstrip().startswith("[") else None
        if not _is_list_of_strings(parsed):
            return (value,)
        notes.append(f"Read {name} as a JSON list.")
        value = parsed
    if not _is_list_of_strings(value):
        raise _wrong(name, wanted, value)
    return tuple(cast(list[str], value))


def _globs(name: str, value: object, notes: list[str]) -> tuple[str, ...]:
    return _strings(name, 'a glob such as "**/*.py", or a list of globs', value, notes)


def _paths(value: object, notes: list[str]) -> tuple[str, ...]:
    wanted = f'a path such as "src", or a list of up to {MOST_PATHS}'
    paths = _strings("path", wanted, value, notes)
    if len(paths) > MOST_PATHS or any("\0" in path or len(path) > _LONGEST_PATH for path in paths):
        raise _wrong("path", wanted, value)
    return tuple(dict.fromkeys(path for path in paths if path))


def _order(value: object) -> ToolOrder:
    word = value.strip().lower() if isinstance(value, str) else ""
    if word not in get_args(ToolOrder):
        raise _wrong("order", f"one of {', '.join(get_args(ToolOrder))}", value)
    return cast(ToolOrder, word)


def _boolean(name: str, value: object) -> bool:
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    word = value.strip().lower() if isinstance(value, str) else ""
    if word not in _BOOLEANS:
        raise _wrong(name, "true or false", value)
    return _BOOLEANS[word]


def _bound(name: str, value: object) -> int | None:
    """Read `max_depth` or `max_results`. Proxies and some models send 0 or -1 for "unset", which gives None."""
    number = 0 if value is None else _number(name, value)
    return number if number > 0 else None


def _offset(value: object) -> int:
    number = _number("offset", value)
    if number < 0:
        raise _wrong("offset", "a whole number, 0 or more", value)
    return number


def _number(name: str, value: object) -> int:
    """Accept a whole number, also when it is written as `5.0`, `"5"` or `"5.0"`."""
    number = value
    if isinstance(value, str):
        digits = re.fullmatch(r"([+-]?[0-9]{1,30})(?:\.0*)?", value.strip())
        number = int(digits[1]) if digits else None
    elif isinstance(value, float) and value.is_integer():
        number = int(value)
    if isinstance(number, bool) or not isinstance(number, int):
        raise _wrong(name, "a whole number", value)
    return min(number, 10**12)

"""Checks of single arguments.

A check takes an argument's name and value, and returns the value to use. It raises `TypeError` or `ValueError` for a
bad value, with a message such as "limit must be at least 0, not -1".
"""

import math
import os
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, cast, get_args

Check = Callable[[str, Any], Any]

_MOST_EXTENSIONS = 1000


def _refusal(error: type[Exception], name: str, wanted: str, value: object) -> Exception:
    return error(f"{name} must be {wanted}, not {value!r:.200}")


def flag(name: str, value: object) -> bool:
    """Accept True or False."""
    if not isinstance(value, bool):
        raise _refusal(TypeError, name, "True or False", value)
    return value


def count(least: int) -> Callable[[str, object], int]:
    """Make a check that accepts whole numbers from `least` up."""

    def check(name: str, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, int):
            raise _refusal(TypeError, name, "a whole number", value)
        if value < least:
            raise _refusal(ValueError, name, f"at least {least}", value)
        return value

    return check


def seconds(name: str, value: object) -> float:
    """Accept a length of time that is not negative."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _refusal(TypeError, name, "a number of seconds", value)
    if value < 0 or math.isnan(value):
        raise _refusal(ValueError, name, "0 seconds or more", value)
    return value


def time_left(name: str, value: object) -> float:
    """Accept a timeout. A negative one counts as 0, since callers pass `deadline - now`."""
    if isinstance(value, int | float) and value < 0:
        return 0.0
    return seconds(name, value)


def interval(name: str, value: object) -> float:
    """Accept a length of time above zero."""
    length = seconds(name, value)
    if not length:
        raise _refusal(ValueError, name, "more than 0 seconds", value)
    return length


def moment(name: str, value: object) -> float:
    """Accept a timestamp or a `datetime`, and return a timestamp. A `datetime` without a zone is local time."""
    if isinstance(value, datetime):
        return value.timestamp()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _refusal(TypeError, name, "a timestamp or a datetime", value)
    if math.isnan(value):
        raise _refusal(ValueError, name, "a timestamp or a datetime", value)
    return float(value)


def bytes_or_rows(name: str, value: object) -> bytes | list[object]:
    """Accept a checkpoint as `bytes`, `bytearray` or `memoryview`, or else any iterable of rows.

    The rows are fetched here, because a database's cursor may work only on the caller's thread.
    """
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise _refusal(TypeError, name, "a checkpoint's bytes, or rows of (path, size, mtime)", value)
    return list(value)


def choice(literal: object) -> Check:
    """Make a check that accepts the values of a `Literal` type."""

    def check(name: str, value: object) -> object:
        if value not in get_args(literal):
            allowed = ", ".join(repr(option) for option in get_args(literal))
            raise _refusal(ValueError, name, f"one of {allowed}", value)
        return value

    return check


def strings(name: str, value: object) -> tuple[str, ...]:
    """Accept one string or several, and return a tuple. A path object counts as its string."""
    given = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    items = tuple(os.fspath(item) if isinstance(item, os.PathLike) else item for item in given)
    if not all(isinstance(item, str) for item in items):
        raise _refusal(TypeError, name, "a string or a sequence of strings", value)
    return cast(tuple[str, ...], items)


def optional_strings(name: str, value: object) -> tuple[str, ...]:
    """Accept one string or several, or None for no strings."""
    return () if value is None else strings(name, value)


def plain_names(name: str, value: object) -> tuple[str, ...]:
    """Accept one name of a file or folder, or several, or None for no names."""
    items = optional_strings(name, value)
    for item in items:
        if not item or "/" in item or "\0" in item:
            raise _refusal(ValueError, name, "plain names without a slash", item)
    return items


def endings(name: str, value: object) -> tuple[str, ...]:
    """Accept one extension or several, each as `py`, `.py` or `*.py`. Return them as `.py`."""
    items = plain_names(name, value)
    if len(items) > _MOST_EXTENSIONS:
        raise ValueError(f"{len(items):,} {name} exceed the limit of {_MOST_EXTENSIONS:,}")
    return tuple("." + item.lstrip("*.") for item in items)


def path_text(name: str, value: object) -> str:
    """Accept a path, as a string or as an object, and return a string."""
    text = value if isinstance(value, str) or not isinstance(value, os.PathLike) else os.fspath(value)
    if not isinstance(text, str):
        raise _refusal(TypeError, name, "a string or a path", value)
    if "\0" in text:
        raise _refusal(ValueError, name, "free of NUL characters", value)
    return text


def one_or_several(value: Any) -> tuple[Any, ...]:
    """Return the items of a collection as a tuple. A string, bytes or any other value counts as a single item."""
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else (value,)


def path_texts(name: str, value: object) -> tuple[str, ...]:
    """Accept one path or several, and return a tuple of strings."""
    return tuple(path_text(name, item) for item in one_or_several(value))

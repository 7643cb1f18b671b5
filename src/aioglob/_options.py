"""Every query option, declared once: its type, its default and its check."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, cast, get_args, get_type_hints

StrPath = str | os.PathLike[str]
Kind = Literal["file", "dir", "any"]
Order = Literal["recent", "newest", "path", "none"]

Check = Callable[[str, Any], Any]
"""Takes an option's name and value. Returns the value to use, or raises."""


def _refusal(error: type[Exception], name: str, wanted: str, value: object) -> Exception:
    return error(f"{name} must be {wanted}, not {value!r:.200}")


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise _refusal(TypeError, name, "True or False", value)
    return value


def count(least: int) -> Callable[[str, object], int]:
    def check(name: str, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, int):
            raise _refusal(TypeError, name, "a whole number", value)
        if value < least:
            raise _refusal(ValueError, name, f"at least {least}", value)
        return value

    return check


def seconds(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _refusal(TypeError, name, "a number of seconds", value)
    if value < 0 or math.isnan(value):
        raise _refusal(ValueError, name, "0 seconds or more", value)
    return value


def choice(literal: object) -> Check:
    def check(name: str, value: object) -> object:
        if value not in get_args(literal):
            raise _refusal(ValueError, name, "one of " + ", ".join(map(repr, get_args(literal))), value)
        return value

    return check


def strings(name: str, value: object) -> tuple[str, ...]:
    items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(item, str) for item in items):
        raise _refusal(TypeError, name, "a string or a sequence of strings", value)
    return cast(tuple[str, ...], items)


def plain_names(name: str, value: object) -> tuple[str, ...]:
    items = strings(name, value)
    for item in items:
        if not item or "/" in item or "\0" in item:
            raise _refusal(ValueError, name, "plain names without a slash", item)
    return items


def path_text(name: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise _refusal(TypeError, name, "a string or a path", value)
    if "\0" in text:
        raise _refusal(ValueError, name, "free of NUL characters", value)
    return text


class _Option(NamedTuple):
    default: object
    check: Check


class QueryOptions(TypedDict, total=False):
    """The keyword arguments of `scan`, which `find` takes too."""

    path: Annotated[StrPath | None, _Option(None, path_text)]
    exclude: Annotated[str | Sequence[str], _Option((), strings)]
    case_sensitive: Annotated[bool, _Option(False, flag)]
    hidden: Annotated[bool, _Option(True, flag)]
    respect_git_ignore: Annotated[bool, _Option(True, flag)]
    respect_skip_dirs: Annotated[bool, _Option(True, flag)]
    kind: Annotated[Kind, _Option("file", choice(Kind))]
    max_depth: Annotated[int | None, _Option(None, count(1))]
    follow_symlinks: Annotated[bool, _Option(False, flag)]
    limit: Annotated[int | None, _Option(None, count(0))]
    timeout: Annotated[float | None, _Option(None, seconds)]
    stat: Annotated[bool, _Option(False, flag)]


class FindOptions(QueryOptions, total=False):
    """The keyword arguments of `find` and `find_sync`."""

    order: Annotated[Order, _Option("recent", choice(Order))]
    recent_within: Annotated[float, _Option(24 * 3600.0, seconds)]
    tally: Annotated[bool, _Option(False, flag)]


_DECLARED: dict[str, _Option] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(FindOptions, include_extras=True).items()
}


def settle(given: Mapping[str, object], accepted: type) -> FindOptions:
    """Check the options given against those `accepted`, and fill in every default."""
    settled = {name: option.default for name, option in _DECLARED.items()}
    for name, value in given.items():
        if name not in accepted.__annotations__:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(accepted.__annotations__)}")
        if value is not None or settled[name] is not None:
            settled[name] = _DECLARED[name].check(name, value)
    return cast(FindOptions, settled)

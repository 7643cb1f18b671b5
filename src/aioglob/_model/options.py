"""Every query option, declared once with its type, its default and its check."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias, TypedDict, get_type_hints

from aioglob._model.checks import (
    Check,
    choice,
    count,
    endings,
    flag,
    moment,
    optional_strings,
    path_texts,
    seconds,
    time_left,
)

StrPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = StrPath | Sequence[StrPath]
Strings: TypeAlias = str | Sequence[str]
Since: TypeAlias = bytes | Iterable[tuple[StrPath | bytes, int, float]]
Kind: TypeAlias = Literal["file", "dir", "any"]
Order: TypeAlias = Literal["recent", "newest", "oldest", "largest", "path", "natural", "none"]

ORDERS_BY_STAT = ("recent", "newest", "oldest", "largest")
FILTERS = ("min_size", "max_size", "modified_after", "modified_before")


_CLOCK_SKEW = 300.0
"""A time may be so many seconds ahead, and still be that of a recent change on a machine whose clock is fast."""


@dataclass(frozen=True, slots=True)
class RecentSpan:
    """The times that count as recent. Ask with `mtime in span`."""

    since: float
    until: float

    @classmethod
    def of_the_last(cls, seconds: float) -> Self:
        """The span that ends about now. A file from an archive or a camera may be dated years ahead."""
        now = time.time()
        return cls(now - seconds, now + _CLOCK_SKEW)

    def __contains__(self, mtime: float) -> bool:
        return self.since <= mtime <= self.until


class _Option(NamedTuple):
    default: object
    check: Check


class _PathOptions(TypedDict, total=False):
    """The keyword arguments that choose files by their paths, and so also apply to one that does not exist."""

    path: Annotated[Paths | None, _Option(None, path_texts)]
    exclude: Annotated[Paths | None, _Option((), optional_strings)]
    extensions: Annotated[Strings | None, _Option((), endings)]
    case_sensitive: Annotated[bool, _Option(False, flag)]
    hidden: Annotated[bool, _Option(True, flag)]
    respect_git_ignore: Annotated[bool, _Option(True, flag)]
    respect_skip_dirs: Annotated[bool, _Option(True, flag)]
    respect_search_rules: Annotated[bool, _Option(False, flag)]
    kind: Annotated[Kind, _Option("file", choice(Kind))]
    max_depth: Annotated[int | None, _Option(None, count(1))]
    follow_symlinks: Annotated[bool, _Option(False, flag)]


class FilterOptions(_PathOptions, total=False):
    """The keyword arguments of `filter` and `filter_sync`."""

    timeout: Annotated[float | None, _Option(None, time_left)]


class SelectionOptions(_PathOptions, total=False):
    """The keyword arguments that choose files. `watch`, `scan` and `find` all take them."""

    min_size: Annotated[int | None, _Option(None, count(0))]
    max_size: Annotated[int | None, _Option(None, count(0))]
    modified_after: Annotated[float | datetime | None, _Option(None, moment)]
    modified_before: Annotated[float | datetime | None, _Option(None, moment)]


class QueryOptions(SelectionOptions, total=False):
    """The keyword arguments of `scan`, which `find` takes too."""

    limit: Annotated[int | None, _Option(None, count(0))]
    timeout: Annotated[float | None, _Option(None, time_left)]
    stat: Annotated[bool, _Option(False, flag)]


class FindOptions(QueryOptions, total=False):
    """The keyword arguments of `find` and `find_sync`."""

    order: Annotated[Order, _Option("recent", choice(Order))]
    recent_within: Annotated[float, _Option(24 * 3600.0, seconds)]
    burst_above: Annotated[int | None, _Option(None, count(0))]
    tally: Annotated[bool, _Option(False, flag)]


class Options(NamedTuple):
    """The options of one query, checked, with every default filled in. The manual says what each means."""

    path: tuple[str, ...] | None
    exclude: tuple[str, ...]
    extensions: tuple[str, ...]
    case_sensitive: bool
    hidden: bool
    respect_git_ignore: bool
    respect_skip_dirs: bool
    respect_search_rules: bool
    kind: Kind
    max_depth: int | None
    follow_symlinks: bool
    min_size: int | None
    max_size: int | None
    modified_after: float | None
    modified_before: float | None
    limit: int | None
    timeout: float | None
    stat: bool
    order: Order
    recent_within: float
    burst_above: int | None
    tally: bool

    @property
    def has_filters(self) -> bool:
        """Whether a size or a time decides what matches."""
        return any(getattr(self, name) is not None for name in FILTERS)

    @property
    def needs_stat(self) -> bool:
        """Whether each match's size and time must be read."""
        return self.stat or self.order in ORDERS_BY_STAT or self.has_filters


_DECLARED: dict[str, _Option] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(FindOptions, include_extras=True).items()
}


def checked_options(given: Mapping[str, object], accepted: type) -> Options:
    """Check the options that a caller gave. `accepted` is the `TypedDict` of those that the call takes."""
    values: dict[str, Any] = {name: option.default for name, option in _DECLARED.items()}
    if "order" not in accepted.__annotations__:
        values["order"] = "none"
    for name, value in given.items():
        if name not in accepted.__annotations__:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(accepted.__annotations__)}")
        if value is not None or values[name] is not None:
            values[name] = _DECLARED[name].check(name, value)
    return Options(**values)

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
"""One path, as a string or as a path object."""
Paths: TypeAlias = StrPath | Sequence[StrPath]
"""One path or several."""
Strings: TypeAlias = str | Sequence[str]
"""One string or several."""
Since: TypeAlias = bytes | Iterable[tuple[StrPath | bytes, int, float]]
"""What a watch resumes from: the bytes of a checkpoint, or rows of `(path, size, mtime)`."""
Kind: TypeAlias = Literal["file", "dir", "any"]
"""The values of the option `kind`."""
Order: TypeAlias = Literal["recent", "newest", "oldest", "largest", "path", "natural", "none"]
"""The values of the option `order`."""

ORDERS_BY_STAT = ("recent", "newest", "oldest", "largest")
"""The orders that need each match's size or time."""
_FILTERS = ("min_size", "max_size", "modified_after", "modified_before")

_CLOCK_SKEW = 300.0
"""A file may be dated this many seconds ahead and still be recent, since another machine's clock may be fast."""


@dataclass(frozen=True, slots=True)
class RecentSpan:
    """The times that count as recent. Ask with `mtime in span`."""

    since: float
    until: float

    @classmethod
    def of_the_last(cls, seconds: float) -> Self:
        """Make the span from some seconds ago until about now."""
        # The span needs an end, since a file from an archive or a camera may be dated years ahead.
        now = time.time()
        return cls(now - seconds, now + _CLOCK_SKEW)

    def __contains__(self, mtime: float) -> bool:
        return self.since <= mtime <= self.until


class _Option(NamedTuple):
    """The default and the check of an option, which the classes below attach to its type with `Annotated`."""

    default: object
    check: Check


class _PathOptions(TypedDict, total=False):
    """The keyword arguments that choose files by their paths, and so also work for a file that does not exist."""

    path: Annotated[Paths | None, _Option(None, path_texts)]
    """The folder where the pattern starts, or several folders. By default that is every root."""
    exclude: Annotated[Paths | None, _Option((), optional_strings)]
    """Globs for what to leave out. A glob without a slash, such as `*.min.js`, applies at any depth."""
    extensions: Annotated[Strings | None, _Option((), endings)]
    """Keep only the names with one of these extensions, each written as `py`, `.py` or `*.py`."""
    case_sensitive: Annotated[bool, _Option(False, flag)]
    """Whether upper and lower case differ. The default is False."""
    hidden: Annotated[bool, _Option(True, flag)]
    """Whether wildcards match names that start with a dot. The default is True."""
    respect_git_ignore: Annotated[bool, _Option(True, flag)]
    """Whether to leave out what git ignores. The default is True."""
    respect_skip_dirs: Annotated[bool, _Option(True, flag)]
    """Whether wildcards stay out of folders such as `node_modules`. The default is True."""
    respect_search_rules: Annotated[bool, _Option(False, flag)]
    """Whether to also leave out what code search tools do, as by reading `.ignore` files. The default is False."""
    kind: Annotated[Kind, _Option("file", choice(Kind))]
    """What to find: `"file"`, which is the default, `"dir"` or `"any"`."""
    max_depth: Annotated[int | None, _Option(None, count(1))]
    """How many levels deep to search. With 1, only the searched folder's own entries match."""
    follow_symlinks: Annotated[bool, _Option(False, flag)]
    """Whether `**` enters links to folders. The default is False."""


class FilterOptions(_PathOptions, total=False):
    """The keyword arguments of `filter` and `filter_sync`."""

    timeout: Annotated[float | None, _Option(None, time_left)]
    """How many seconds the call may take. A negative number counts as 0, so you can pass `deadline - now`."""


class SelectionOptions(_PathOptions, total=False):
    """The keyword arguments that choose files. `watch`, `scan` and `find` all take them."""

    min_size: Annotated[int | None, _Option(None, count(0))]
    """Keep only the matches of at least this many bytes."""
    max_size: Annotated[int | None, _Option(None, count(0))]
    """Keep only the matches of at most this many bytes."""
    modified_after: Annotated[float | datetime | None, _Option(None, moment)]
    """Keep only the matches modified after this timestamp or `datetime`. A naive `datetime` is local time."""
    modified_before: Annotated[float | datetime | None, _Option(None, moment)]
    """Keep only the matches modified before this timestamp or `datetime`. A naive `datetime` is local time."""


class QueryOptions(SelectionOptions, total=False):
    """The keyword arguments of `scan`, which `find` takes too."""

    limit: Annotated[int | None, _Option(None, count(0))]
    """The most matches to return. By default there is no limit."""
    timeout: Annotated[float | None, _Option(None, time_left)]
    """How many seconds the call may take. A negative number counts as 0, so you can pass `deadline - now`."""
    stat: Annotated[bool, _Option(False, flag)]
    """Whether to read `size` and `mtime` even if no order or filter needs them. The default is False."""


class FindOptions(QueryOptions, total=False):
    """The keyword arguments of `find` and `find_sync`."""

    order: Annotated[Order, _Option("recent", choice(Order))]
    """How to sort. The default, `"recent"`, lists recent files newest first, and then the rest by path."""
    recent_within: Annotated[float, _Option(24 * 3600.0, seconds)]
    """For `order="recent"`, how many seconds ago still counts as recent. The default is one day."""
    burst_above: Annotated[int | None, _Option(None, count(0))]
    """Keeps a fresh checkout from burying real edits under `order="recent"`.

    If there are more matches than this and all are recent, the files written in one burst with the oldest come by path.
    """
    tally: Annotated[bool, _Option(False, flag)]
    """Whether to count each folder's matches in `Result.tally`. The default is False."""


class Options(NamedTuple):
    """The options of one query, checked, with every default filled in. The classes above say what each means."""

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
        return any(getattr(self, name) is not None for name in _FILTERS)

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
        values["order"] = "none"  # A call that takes no `order` does not sort.
    for name, value in given.items():
        if name not in accepted.__annotations__:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(accepted.__annotations__)}")
        # None needs no check where it is the default.
        if value is not None or values[name] is not None:
            values[name] = _DECLARED[name].check(name, value)
    return Options(**values)

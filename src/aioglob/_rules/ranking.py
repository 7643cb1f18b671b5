"""Keeps the first `limit` matches of an order, sorted at all times.

Sorting at the end would hold the GIL for as long as it takes, and would run past a deadline. Here each
match is put in place as it comes, in short pages, so the answer is ready whenever the walk stops. A match
is one string and a few array cells: more objects would mean long pauses to collect and to free them.
"""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterator

from aioglob._options import Order
from aioglob._results import Match, Origin, new_matches
from aioglob._rules.work import Found

_PAGE = 512
_RANK_WIDTH = 23
_LAST_RANK = "~" * _RANK_WIDTH
_NO_SIZE = -1

_Page = tuple[list[str], list[Origin], "array[int]", "array[float]"]
"""Columns: the key, which is a rank followed by the path, then origin, size and mtime."""


def _rank(mtime: float) -> str:
    """Text that sorts newer times first."""
    return f"{2**89 - int(mtime * 2**24):023x}"


class Ranking:
    def __init__(self, order: Order, limit: int | None, recent_since: float) -> None:
        self._since = {"newest": -math.inf, "recent": recent_since}.get(order, math.inf)
        self._limit = math.inf if limit is None else limit
        self._count = 0
        self._pages: list[_Page] = [([], [], array("q"), array("d"))]
        self._bounds: list[str] = []  # the last key of every page but the last

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Match]:
        for page in self._pages:
            for key, origin, size, mtime in zip(*page, strict=True):
                name = key[_RANK_WIDTH + len(origin[0]) :]
                yield from new_matches(origin, [name], None if size == _NO_SIZE else iter([(size, mtime)]))

    def add(self, found: Found) -> None:
        if not self._limit:
            return
        origin, since = found.origin(), self._since
        newest = max(found.mtimes) if found.mtimes else math.nan
        best = (_rank(newest) if newest >= since else _LAST_RANK) + origin[0]
        if self._count == self._limit and best > self._pages[-1][0][-1]:
            return
        names = found.names()
        sizes, mtimes = found.sizes or [_NO_SIZE] * len(names), found.mtimes or [math.nan] * len(names)
        for name, size, mtime in zip(names, sizes, mtimes, strict=True):
            key = f"{_rank(mtime) if mtime >= since else _LAST_RANK}{origin[0]}{name}"
            if self._count < self._limit:
                self._insert(key, origin, size, mtime)
                self._count += 1
            elif key < self._pages[-1][0][-1]:
                self._insert(key, origin, size, mtime)
                self._drop_last()

    def _insert(self, key: str, origin: Origin, size: int, mtime: float) -> None:
        number = bisect_left(self._bounds, key)
        keys, origins, sizes, mtimes = self._pages[number]
        at = bisect_left(keys, key)
        keys.insert(at, key)
        origins.insert(at, origin)
        sizes.insert(at, size)
        mtimes.insert(at, mtime)
        if len(keys) == 2 * _PAGE:
            self._pages.insert(number + 1, (keys[_PAGE:], origins[_PAGE:], sizes[_PAGE:], mtimes[_PAGE:]))
            del keys[_PAGE:], origins[_PAGE:], sizes[_PAGE:], mtimes[_PAGE:]
            self._bounds.insert(number, keys[-1])

    def _drop_last(self) -> None:
        keys, origins, sizes, mtimes = self._pages[-1]
        del keys[-1], origins[-1], sizes[-1], mtimes[-1]
        if not keys:
            del self._pages[-1], self._bounds[-1]

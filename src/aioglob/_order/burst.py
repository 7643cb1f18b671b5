"""Finds the burst in which a tree was written, so that a checkout does not count as a change.

In a fresh clone every file is recent, and the newest are whatever git wrote last. The *burst* is the oldest match and
those that were written along with it. Git writes by path, so the burst ends at a gap after which the path sorts
earlier. A producer that never stops would have no such gap, so it also ends after a minute.

A gap of a second cannot lie within one second of the clock. So only the first and last write of each are kept.
"""

import math
from collections.abc import Iterator
from itertools import compress, groupby, pairwise
from typing import NamedTuple

from aioglob._match.strings import join_paths
from aioglob._model.options import RecentSpan
from aioglob._order.ranking import Ranking
from aioglob._order.sorted_matches import SortedPart
from aioglob._walk.work.found import Found

_GAP = 1.0
_LONGEST = 60.0


class _Write(NamedTuple):
    mtime: float
    path: str


class _Second(NamedTuple):
    """The writes of one second of the clock."""

    first: _Write
    last: _Write


class Burst:
    """Follows the matches of one query in the order `recent`. One thread at a time may use it."""

    def __init__(self, limit: int | None, recent: RecentSpan) -> None:
        self._recent = recent
        self._by_path = Ranking("path", limit, recent)
        self._seconds: dict[int, _Second] = {}
        self._has_an_old_match = False

    def add(self, found: Found) -> Iterator[None]:
        """Take note of matches that have their times. In a tree that is not fresh, the first few settle it."""
        if found.kind == "file" and not self._has_an_old_match:
            self._note_writes(found)
        if not self._has_an_old_match:
            yield from self._by_path.add(found)

    def _note_writes(self, found: Found) -> None:
        assert found.stats
        is_known = [size >= 0 for size in found.stats.sizes]
        if min(compress(found.stats.mtimes, is_known), default=math.inf) < self._recent.since:
            self._has_an_old_match = True
            return
        paths = join_paths(list(map(found.route.shown_path, found.folders)), found.sections)
        in_order = sorted(compress(zip(found.stats.mtimes, paths, strict=True), is_known))
        for number, pairs in groupby(in_order, lambda pair: int(pair[0])):
            writes = list(pairs)
            ends = [_Write(*writes[0]), _Write(*writes[-1]), *self._seconds.get(number, ())]
            self._seconds[number] = _Second(min(ends), max(ends))

    def end(self) -> float | None:
        """The time at which it ends. There is none unless even the oldest match is recent."""
        seconds = sorted(self._seconds.values())
        if self._has_an_old_match or not seconds or seconds[0].first.mtime not in self._recent:
            return None
        ends = [
            before.last.mtime
            for before, after in pairwise(seconds)
            if after.first.mtime - before.last.mtime >= _GAP and after.first.path < before.last.path
        ]
        return min(*ends, seconds[-1].last.mtime, seconds[0].first.mtime + _LONGEST)

    def reranked(self, by_time: Ranking, end: float) -> list[SortedPart]:
        """The first matches, now that only those after the burst's `end` count as recent."""
        return by_time.continued_by(self._by_path, RecentSpan(math.nextafter(end, math.inf), self._recent.until))

"""Finds the burst in which a tree was written, so that a checkout does not count as a change.

In a fresh clone every file is recent, and the newest files are whatever git wrote last. The *burst* is the oldest match
and the matches that were written along with it. Git writes files in the order of their paths. So the burst ends at the
first pause of a second or more after which the next file has an earlier path. A program that never stops writing would
leave no such pause, so the burst also ends after a minute.

Two writes in the same second of the clock, such as at 7.1 and 7.9, have no such pause between them. So only the first
and the last write of each second are kept.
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

# These two are in seconds.
_SHORTEST_PAUSE = 1.0
_LONGEST_BURST = 60.0


class _Write(NamedTuple):
    mtime: float
    path: str


class _Second(NamedTuple):
    """The first and the last write in one second of the clock."""

    first: _Write
    last: _Write


class Burst:
    """Follows the matches of one query in the order `recent`. One thread at a time may use it."""

    def __init__(self, limit: int | None, recent: RecentSpan) -> None:
        self._recent = recent
        self._by_path = Ranking("path", limit, recent)
        """The first matches by path. That is their order if they turn out to belong to the burst."""
        self._seconds: dict[int, _Second] = {}
        self._has_an_old_match = False

    def add(self, found: Found) -> Iterator[None]:
        """Take note of matches that have their times. One old file rules out a burst, and ends all further work."""
        if found.kind == "file" and not self._has_an_old_match:
            self._note_writes(found)
        if not self._has_an_old_match:
            yield from self._by_path.add(found)

    def _note_writes(self, found: Found) -> None:
        # This runs for every match, so it uses plain pairs for the writes, and `compress` keeps the loops in C.
        assert found.stats
        is_known = [size >= 0 for size in found.stats.sizes]
        oldest = min(compress(found.stats.mtimes, is_known), default=math.inf)
        if oldest < self._recent.since:
            self._has_an_old_match = True
            return
        shown_folders = [found.route.shown_path(folder) for folder in found.folders]
        paths = join_paths(shown_folders, found.sections)
        all_writes = zip(found.stats.mtimes, paths, strict=True)
        known_writes = sorted(compress(all_writes, is_known))
        for second, group in groupby(known_writes, key=lambda write: int(write[0])):
            writes = list(group)
            first = _Write(*writes[0])
            last = _Write(*writes[-1])
            noted = self._seconds.get(second)
            if noted:
                first = min(first, noted.first)
                last = max(last, noted.last)
            self._seconds[second] = _Second(first, last)

    def end(self) -> float | None:
        """The time at which the burst ends. There is a burst only if even the oldest match is recent."""
        seconds = sorted(self._seconds.values())
        if self._has_an_old_match or not seconds:
            return None
        began = seconds[0].first.mtime
        if began not in self._recent:
            return None
        latest_end = began + _LONGEST_BURST
        for before, after in pairwise(seconds):
            is_a_pause = after.first.mtime - before.last.mtime >= _SHORTEST_PAUSE
            if is_a_pause and after.first.path < before.last.path:
                return min(before.last.mtime, latest_end)
        return min(seconds[-1].last.mtime, latest_end)

    def reranked(self, by_time: Ranking, end: float) -> list[SortedPart]:
        """The first matches if only the files written after the burst's `end` count as recent."""
        just_after_the_end = math.nextafter(end, math.inf)
        return by_time.continued_by(self._by_path, RecentSpan(just_after_the_end, self._recent.until))

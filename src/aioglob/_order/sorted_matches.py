"""Matches that are kept sorted while more arrive.

Each match has a *rank*, which is a number, and a *key*, which is text. The lower rank comes first, and of equal ranks
the lower key. `ranking.py` chooses both for each order.

How it works: the matches lie in short sorted parts, so an insertion moves little. Files of one folder mostly follow
each other in the order, so they go into a part as one *run*, which costs hardly more than one match.
"""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from aioglob._fs.paths import native_paths
from aioglob._model.match import MatchColumns, Origin

_PART_SIZE = 512
_RUNS_BETWEEN_PAUSES = 128


class SortKey(NamedTuple):
    """What decides the place of a match."""

    rank: float
    key: str


@dataclass(slots=True)
class SortedPart:
    """Matches in their order, stored by column. More objects would mean long pauses to collect and free them."""

    ranks: "array[float]" = field(default_factory=lambda: array("d"))
    keys: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """The inner paths under which the matches are reported."""
    origins: list[Origin] = field(default_factory=list)
    sizes: "array[int]" = field(default_factory=lambda: array("q"))
    mtimes: "array[float]" = field(default_factory=lambda: array("d"))

    def __len__(self) -> int:
        return len(self.keys)

    def columns(self) -> MatchColumns:
        """See `CompactMatches.columns`."""
        paths = native_paths(self.paths)
        return MatchColumns(paths, self.origins, self.sizes, self.mtimes)

    def last(self) -> SortKey:
        """The sort key of the last match."""
        return SortKey(self.ranks[-1], self.keys[-1])

    def place_after(self, rank: float, key: str) -> int:
        """The place of the first match that sorts after this rank and key."""
        start = bisect_left(self.ranks, rank)
        stop = bisect_right(self.ranks, rank, start)
        return bisect_right(self.keys, key, start, stop)

    def picked(self, places: Sequence[int]) -> "SortedPart":
        """A copy of the matches at some places."""
        return SortedPart(
            ranks=array("d", [self.ranks[place] for place in places]),
            keys=[self.keys[place] for place in places],
            paths=[self.paths[place] for place in places],
            origins=[self.origins[place] for place in places],
            sizes=array("q", [self.sizes[place] for place in places]),
            mtimes=array("d", [self.mtimes[place] for place in places]),
        )

    def insert(self, at: int, other: Self, run: slice) -> None:
        """Put in some consecutive matches of another part."""
        gap = slice(at, at)
        self.ranks[gap] = other.ranks[run]
        self.keys[gap] = other.keys[run]
        self.paths[gap] = other.paths[run]
        self.origins[gap] = other.origins[run]
        self.sizes[gap] = other.sizes[run]
        self.mtimes[gap] = other.mtimes[run]

    def cut_off(self, at: int) -> "SortedPart":
        """Remove the matches from a place on, and return them."""
        rest = SortedPart()
        rest.insert(0, self, slice(at, None))
        for column in (self.ranks, self.keys, self.paths, self.origins, self.sizes, self.mtimes):
            del column[at:]
        return rest


class SortedMatches:
    """The first `limit` of all the matches that it has been given. One thread at a time may use it."""

    def __init__(self, limit: int | None) -> None:
        self.parts = [SortedPart()]
        self._limit = math.inf if limit is None else limit
        self._count = 0
        self._bounds: list[SortKey] = []
        """The last sort key of every part but the last."""

    def last_kept(self) -> SortKey | None:
        """What a match has to sort before if it is to be kept. There is none while the limit has not been reached."""
        return self.parts[-1].last() if self._count == self._limit else None

    def merge(self, new: SortedPart) -> Iterator[None]:
        """Put matches in their places. It yields now and then, and never holds more than `limit` when it does."""
        if last_kept := self.last_kept():
            new.cut_off(new.place_after(*last_kept))
        start = 0
        while start < len(new):
            start = self._insert_runs(new, start)
            self._drop_the_excess()
            yield

    def _insert_runs(self, new: SortedPart, start: int) -> int:
        """Insert some runs of matches that no kept one comes between. Return the place of the first that is left."""
        end = len(new)
        for _ in range(_RUNS_BETWEEN_PAUSES):
            rank = new.ranks[start]
            key = new.keys[start]
            number = bisect_left(self._bounds, (rank, key))
            part = self.parts[number]
            at = part.place_after(rank, key)
            stop = new.place_after(part.ranks[at], part.keys[at]) if at < len(part.keys) else end
            part.insert(at, new, slice(start, stop))
            self._count += stop - start
            while len(part.keys) >= 2 * _PART_SIZE:
                self.parts.insert(number + 1, part.cut_off(len(part) - _PART_SIZE))
                self._bounds.insert(number, part.last())
            start = stop
            if start == end:
                break
        return start

    def _drop_the_excess(self) -> None:
        while self._count > self._limit:
            last = self.parts[-1]
            excess = int(min(self._count - self._limit, len(last)))
            last.cut_off(len(last) - excess)
            self._count -= excess
            if not last:
                del self.parts[-1], self._bounds[-1]


def first_in(parts: Iterable[SortedPart], limit: int | None) -> list[SortedPart]:
    """The parts that hold the first `limit` matches. The last of them may be a shortened copy."""
    kept = []
    room = math.inf if limit is None else limit
    for part in parts:
        kept.append(part if len(part) <= room else part.picked(range(int(room))))
        room -= len(kept[-1])
    return kept

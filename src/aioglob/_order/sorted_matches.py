"""Matches that are kept sorted while more arrive.

Each match has a *rank*, which is a number, and a *key*, which is text. The lower rank comes first. If the ranks
are equal, the lower key comes first. `ranking.py` chooses the rank and the key for each order.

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
    """What decides where a match comes in the order."""

    rank: float
    key: str


@dataclass(slots=True)
class SortedPart:
    """Matches in their order, stored by column. An object for each would mean long pauses to collect and free."""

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

    def index_after(self, rank: float, key: str) -> int:
        """The index of the first match that sorts after this rank and key."""
        start = bisect_left(self.ranks, rank)
        stop = bisect_right(self.ranks, rank, start)
        return bisect_right(self.keys, key, start, stop)

    def picked(self, indexes: Sequence[int]) -> "SortedPart":
        """A copy of the matches at some indexes."""
        return SortedPart(
            ranks=array("d", [self.ranks[index] for index in indexes]),
            keys=[self.keys[index] for index in indexes],
            paths=[self.paths[index] for index in indexes],
            origins=[self.origins[index] for index in indexes],
            sizes=array("q", [self.sizes[index] for index in indexes]),
            mtimes=array("d", [self.mtimes[index] for index in indexes]),
        )

    def insert(self, at: int, other: Self, run: slice) -> None:
        """Insert some consecutive matches of another part before the index `at`."""
        gap = slice(at, at)
        self.ranks[gap] = other.ranks[run]
        self.keys[gap] = other.keys[run]
        self.paths[gap] = other.paths[run]
        self.origins[gap] = other.origins[run]
        self.sizes[gap] = other.sizes[run]
        self.mtimes[gap] = other.mtimes[run]

    def cut_off(self, at: int) -> "SortedPart":
        """Remove the matches from the index `at` on, and return them."""
        rest = SortedPart()
        rest.insert(0, self, slice(at, None))
        for column in (self.ranks, self.keys, self.paths, self.origins, self.sizes, self.mtimes):
            del column[at:]
        return rest


class SortedMatches:
    """Keeps the first `limit` of all the matches that are merged in. One thread at a time may use it."""

    def __init__(self, limit: int | None) -> None:
        self.parts = [SortedPart()]
        self._limit = math.inf if limit is None else limit
        self._count = 0
        self._bounds: list[SortKey] = []
        """The sort key at which each part ends. The last part has no bound."""

    def last_kept(self) -> SortKey | None:
        """The sort key that a new match has to precede to be kept, or None while the limit has not been reached."""
        return self.parts[-1].last() if self._count == self._limit else None

    def merge(self, new: SortedPart) -> Iterator[None]:
        """Merge in sorted matches. It yields now and then, and at each yield at most `limit` matches are kept."""
        last_kept = self.last_kept()
        if last_kept:
            new.cut_off(new.index_after(last_kept.rank, last_kept.key))
        start = 0
        while start < len(new):
            start = self._insert_runs(new, start)
            self._drop_the_excess()
            yield

    def _insert_runs(self, new: SortedPart, start: int) -> int:
        """Insert some runs of `new`, from the index `start` on. Return the index of the first match that is left."""
        end = len(new)
        for _ in range(_RUNS_BETWEEN_PAUSES):
            # Find the part, and the index in that part, where the next new match belongs.
            rank = new.ranks[start]
            key = new.keys[start]
            number = bisect_left(self._bounds, (rank, key))
            part = self.parts[number]
            at = part.index_after(rank, key)

            # The run has all new matches that sort before the kept match at that index.
            stop = new.index_after(part.ranks[at], part.keys[at]) if at < len(part.keys) else end
            part.insert(at, new, slice(start, stop))
            self._count += stop - start

            # Split a part that has grown long.
            while len(part.keys) >= 2 * _PART_SIZE:
                tail = part.cut_off(len(part) - _PART_SIZE)
                self.parts.insert(number + 1, tail)
                self._bounds.insert(number, part.last())
            start = stop
            if start == end:
                break
        return start

    def _drop_the_excess(self) -> None:
        """Drop the last matches until only `limit` are left."""
        while self._count > self._limit:
            last = self.parts[-1]
            excess = int(min(self._count - self._limit, len(last)))
            last.cut_off(len(last) - excess)
            self._count -= excess
            if not last:
                del self.parts[-1]
                del self._bounds[-1]


def first_in(parts: Iterable[SortedPart], limit: int | None) -> list[SortedPart]:
    """The parts that hold the first `limit` matches. A part that goes past the limit is replaced by a shorter copy."""
    kept = []
    room = math.inf if limit is None else limit
    for part in parts:
        kept.append(part if len(part) <= room else part.picked(range(int(room))))
        room -= len(kept[-1])
    return kept

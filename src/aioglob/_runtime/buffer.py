"""The sink behind a stream. It lets the walk run only a little ahead of the consumer.

The buffer has *room* for a certain number of matches. When the room is nearly taken, the job offers the pool no
further slice, so a slow consumer holds no worker. A slice's size is chosen from how many matches the last folders had.

Locks: the pool's lock guards the buffer. Once the consumer has taken a batch, it unpacks the batch without the lock.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Generic, TypeVar

from aioglob._cache.source import Workload
from aioglob._runtime.sink import Sink
from aioglob._runtime.waiting import check_process
from aioglob._runtime.walk_job import WalkJob
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome

T = TypeVar("T")

_BATCH = 512
"""The most matches that the consumer takes at a time."""
_MATCHES_AHEAD = 1024
"""The room that a buffer has at first."""
_MOST_MATCHES_AHEAD = 6144
"""The room grows to this if the consumer keeps up. Even with the running slices, fewer than 10,000 are read ahead."""
_SLICES_AHEAD = 4
"""After this many slices that the consumer did not wait for, the walk pauses until the consumer comes back."""
_SLICES_AT_ONCE = 2
"""The room for matches is shared out so that this many slices can run side by side."""


class Buffer(Sink, Generic[T]):
    """Holds the matches that the consumer has not taken yet.

    `unpack` turns a group of matches into the consumer's items, and must make one item for each match.
    """

    def __init__(self, unpack: Callable[[Found], Iterable[T]]) -> None:
        self._ready: deque[Found] = deque()
        self._ready_count = 0
        """How many matches are ready, and not yet part of a batch."""
        # Every match passes through these iterators, and `iter`, `map` and `chain` keep the loop in C.
        oldest_first = iter(self._ready.popleft, None)
        self._items = chain.from_iterable(map(unpack, oldest_first))
        """Makes each item when it is asked for. Asking for more items than are ready would pop an empty deque."""
        self._room = _MATCHES_AHEAD
        """How many matches the walk may be ahead of the consumer."""
        self._taken_since_waiting = 0
        """How many matches the consumer has taken since it last had to wait."""
        self._slices_ahead = 0
        """How many slices have ended unawaited since the consumer last took a batch."""
        self._matches_per_folder = 16.0
        """An estimate from the last slices."""

    def publish(self, outcome: Outcome, is_awaited: bool) -> None:
        """Make a slice's matches ready for the consumer."""
        count = sum(map(len, outcome.found))
        folders = outcome.counts.directories
        if is_awaited and not self._ready_count:
            # The consumer has handled all that it took and had to wait, so the walk should run further ahead.
            self._room = min(self._room + self._taken_since_waiting, _MOST_MATCHES_AHEAD)
            self._taken_since_waiting = 0
        self._ready += outcome.found
        self._ready_count += count
        if not is_awaited:
            self._slices_ahead += 1
        if folders:
            # The estimate rises at once and falls slowly, since reading too far ahead is the worse mistake.
            self._matches_per_folder = max(count / folders, self._matches_per_folder / 2, 0.01)

    def has_news(self) -> bool:
        """Whether any match is ready."""
        return bool(self._ready_count)

    def fit(self, size: Workload, slices_under_way: int) -> Workload:
        """Reduce the next slice to as many folders as are expected to fill its share of the room."""
        # A consumer that waits gets further slices even if all the room is taken, since the running slices may hang.
        # The further slices are sized by the first, small room.
        room = self._room if slices_under_way < _SLICES_AT_ONCE else _MATCHES_AHEAD
        fitting = max(1, int(room / _SLICES_AT_ONCE / self._matches_per_folder))
        return Workload(folders=min(size.folders, fitting), reads=min(size.reads, fitting))

    def has_room(self, folders_under_way: int, is_awaited: bool) -> bool:
        """Whether the consumer is waiting with nothing to take, or is at least not far behind."""
        if is_awaited and not self._ready_count:
            return True
        if not is_awaited and self._slices_ahead >= _SLICES_AHEAD:
            return False
        expected_matches = self._ready_count + folders_under_way * self._matches_per_folder
        return expected_matches < self._room * 0.75

    def take_batch(self, job: WalkJob) -> Iterator[T] | None:
        """Take up to `_BATCH` of the ready items, and let the job go on. Return None if no item is ready.

        Only the consumer calls this, and only after it has used up the previous batch.
        """
        check_process(job)
        with job.pool.lock:
            count = min(_BATCH, self._ready_count)
            self._ready_count -= count
            self._taken_since_waiting += count
            self._slices_ahead = 0
            job.pool.resume(job)
        return islice(self._items, count) if count else None

"""The sink behind a stream. It lets its walk run only a little ahead of the consumer."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

from aioglob._runtime.frontier import SliceSize
from aioglob._runtime.waiting import check_process
from aioglob._runtime.walk_job import Sink, WalkJob
from aioglob._walk.found import Found
from aioglob._walk.work import Outcome

T = TypeVar("T")

_BATCH = 512
_MATCHES_AHEAD = 1024
_SLICES_AHEAD = 4
_SLICES_AT_ONCE = 2
"""The room for matches is shared out so that this many slices can run side by side."""


class Buffer(Sink, Generic[T]):
    """Back-pressure is simply not offering the next slice, so a slow consumer holds no worker.

    Nobody knows how many matches a slice will bring. Its size is chosen from how many the last folders had.
    `unpack` makes the consumer's items, one for each match.
    """

    def __init__(self, unpack: Callable[[Found], Iterable[T]]) -> None:
        self._unpack = unpack
        self._ready: deque[Found] = deque()
        self._opened: Iterator[T] = iter(())
        """The rest of the `Found` that the last batch came from."""
        self._ready_count = 0
        self._slices_ahead = 0
        self._matches_per_folder = 16.0

    def publish(self, outcome: Outcome, is_awaited: bool) -> None:
        """See `Sink.publish`."""
        count, folders = sum(map(len, outcome.results.found)), outcome.counts.directories
        self._ready += outcome.results.found
        self._ready_count += count
        self._slices_ahead += not is_awaited
        if folders:
            # The estimate rises at once and falls slowly, since reading too far ahead is the worse mistake.
            self._matches_per_folder = max(count / folders, self._matches_per_folder / 2, 0.01)

    def has_news(self) -> bool:
        """Matches are news."""
        return bool(self._ready_count)

    def fit(self, size: SliceSize) -> SliceSize:
        """See `Sink.fit`."""
        fitting = max(1, int(_MATCHES_AHEAD / _SLICES_AT_ONCE / self._matches_per_folder))
        return SliceSize(min(size.reads, fitting), min(size.folders, fitting))

    def has_room(self, folders_under_way: int, is_awaited: bool) -> bool:
        """There is room while the consumer waits with nothing to take, or is not far behind."""
        if is_awaited and not self._ready_count:
            return True
        expected = self._ready_count + folders_under_way * self._matches_per_folder
        return (is_awaited or self._slices_ahead < _SLICES_AHEAD) and expected < _MATCHES_AHEAD * 0.75

    def take_batch(self, job: WalkJob) -> list[T]:
        """Take the items that are ready, up to a bound, and let the job go on. Only the consumer calls this."""
        check_process(job)
        with job.pool.lock:
            count = min(_BATCH, self._ready_count)
            self._ready_count -= count
            self._slices_ahead = 0
            job.pool.resume(job)
        batch = list(islice(self._opened, count))
        while len(batch) < count:
            self._opened = iter(self._unpack(self._ready.popleft()))
            batch += islice(self._opened, count - len(batch))
        return batch

"""The search behind `scan`. It runs only a little ahead of its consumer."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice

from aioglob._model.match import Match
from aioglob._runtime.job import Commit, Owner
from aioglob._runtime.pool import Pool
from aioglob._runtime.search import Search
from aioglob._runtime.waiting import check_process
from aioglob._walk.found import Found
from aioglob._walk.walk import Walk
from aioglob._walk.work import Outcome

_BATCH = 512
_MATCHES_AHEAD = 1024
_SLICES_AHEAD = 4
_SLICES_AT_ONCE = 2
"""The room for matches is shared out so that this many slices can run side by side."""


class Feeder(Search):
    """Back-pressure is simply not offering the next slice, so a slow consumer holds no worker.

    Nobody knows how many matches a slice will bring. Its size is chosen from how many the last folders had.
    """

    def __init__(self, pool: Pool, owner: Owner, walk: Walk) -> None:
        super().__init__(pool, owner, walk, walk.query.options.limit)
        self._ready: deque[Found] = deque()
        self._opened: Iterator[Match] = iter(())
        """The rest of the `Found` that the last batch came from."""
        self._ready_count = 0
        self._slices_ahead = 0
        self._matches_per_folder = 16.0

    def _deliver(self, found: list[Found], out: Outcome) -> Commit:
        return partial(self._publish, found, out)

    def _publish(self, found: list[Found], out: Outcome) -> None:
        count = sum(map(len, found))
        self._ready += found
        self._ready_count += count
        self._slices_ahead += self.waiter is None
        if out.directories:
            # The estimate rises at once and falls slowly, since reading too far ahead is the worse mistake.
            self._matches_per_folder = max(count / out.directories, self._matches_per_folder / 2, 0.01)

    def _slice_size(self) -> tuple[int, int]:
        most_reads, most_folders = super()._slice_size()
        fitting = max(1, int(_MATCHES_AHEAD / _SLICES_AT_ONCE / self._matches_per_folder))
        return min(most_reads, fitting), min(most_folders, fitting)

    def has_work(self) -> bool:
        """There is work only while the consumer waits for it or is not far behind."""
        is_wanted = self.waiter is not None or self._slices_ahead < _SLICES_AHEAD
        expected = len(self._running) * self._slice_size()[0] * self._matches_per_folder
        is_waiting_idly = self.waiter is not None and not self._ready_count
        return (
            is_wanted
            and (is_waiting_idly or self._ready_count + expected < _MATCHES_AHEAD * 0.75)
            and super().has_work()
        )

    def has_news(self) -> bool:
        """Matches are news too."""
        return bool(self._ready_count) or super().has_news()

    def take_batch(self) -> list[Match]:
        """Take the matches that are ready, up to a bound. Only the consumer calls this."""
        check_process(self)
        with self.pool.lock:
            count = min(_BATCH, self._ready_count)
            self._ready_count -= count
            self._slices_ahead = 0
            self.pool.resume(self)
        batch = list(islice(self._opened, count))
        while len(batch) < count:
            self._opened = iter(self._ready.popleft())
            batch += islice(self._opened, count - len(batch))
        return batch

"""A walk as a job: shares its folders among workers, and gathers what they find."""

import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter

from aioglob._disk.walk import Walk
from aioglob._flow.pool import Commit, Job, Pool, Slice
from aioglob._flow.quota import Quota
from aioglob._results import Problem, Stats
from aioglob._rules.work import Found, Harvest, Piece, Visit

_FIRST_BATCH, _LARGEST_BATCH = 4, 192  # folders
_SLICE_SECONDS = 0.003
_SECONDS_PER_SUBTREE = 0.0002  # a guess, only for the order of turns
_BREADTH_FIRST_UP_TO = 512  # shallow matches come first, then depth-first order bounds the memory


class Search(Job):
    def __init__(
        self, pool: Pool, begin: Callable[[], Walk], reader: str, halt_at: int | None, timeout: float | None
    ) -> None:
        super().__init__(pool, timeout)
        self._begin: Callable[[], Walk] | None = begin
        self._walk: Walk | None = None
        self._reader = reader
        self._halt_at = halt_at
        self._quota = Quota(halt_at)
        self._visits: deque[Visit] = deque()
        self._pieces: list[Piece] = []
        self._batch = _FIRST_BATCH
        self._running = 0
        self._is_all_in_memory = False
        self._sum = Harvest()
        self._ended: float | None = None
        self.count = 0
        self.is_complete = False
        """The walk ran to its end, so `count` is the total."""

    @abstractmethod
    def _deliver(self, batch: list[Found]) -> Commit:
        """Called by a worker, without the lock."""

    def has_work(self) -> bool:
        if self._running and self._is_all_in_memory:
            return False  # cached folders are walked under the GIL, so a second worker would only contend
        return bool(self._begin or self._visits or self._pieces)

    def backlog(self) -> float:
        return len(self._visits) * _SECONDS_PER_SUBTREE

    def take(self) -> Slice:
        self._running += 1
        if self._begin:
            begin, self._begin = self._begin, None
            return lambda: partial(self._start, begin())
        if self._pieces:
            pieces, self._pieces[-_LARGEST_BATCH:] = self._pieces[-_LARGEST_BATCH:], []
            return partial(self._run, [], pieces, self._batch)
        visits = self._visits
        pop = visits.popleft if len(visits) <= _BREADTH_FIRST_UP_TO else visits.pop
        return partial(self._run, [pop() for _ in range(min(self._batch, len(visits)))], [], self._batch)

    def _start(self, walk: Walk) -> None:
        self._walk = walk
        self._sum = replace(walk.tree.opened)  # the way to `path`; that to a link's target could tell of a denial
        self._after_slice()

    def _run(self, visits: list[Visit], pieces: list[Piece], most_reads: int) -> Commit:
        assert self._walk
        began = time.monotonic()
        out = self._walk.run(visits, pieces, most_reads)
        if visits:
            elapsed = time.monotonic() - began
            if elapsed < _SLICE_SECONDS:
                self._batch = min(_LARGEST_BATCH, most_reads * 2)
            elif elapsed > 3 * _SLICE_SECONDS:
                self._batch = max(1, most_reads // 2)
        wanted = sum([found.count for found in out.found])
        granted = 0 if self.is_stopped else self._quota.claim(wanted)
        hand_over = self._deliver(out.found if granted == wanted else _first(granted, out.found))
        return partial(self._commit, out, granted, hand_over)

    def _commit(self, out: Harvest, granted: int, hand_over: Commit) -> None:
        if self.is_stopped or self.is_done:
            return
        hand_over()
        self.count += granted
        self._visits += out.visits
        self._pieces += out.pieces
        self._is_all_in_memory = not out.used_disk
        total = self._sum
        total.directories += out.directories
        total.cached_directories += out.cached_directories
        total.entries += out.entries
        total.ignored_files += out.ignored_files
        total.ignored_dirs += out.ignored_dirs
        self._after_slice()

    def _after_slice(self) -> None:
        assert self._walk
        self._running -= 1
        if self.count == self._halt_at:
            self.finish()
        elif not (self._running or self._visits or self._pieces):
            self._visits += self._walk.rounds.pop(0) if self._walk.rounds else ()
            if not self._visits and not self.is_done:
                self.is_complete = True
                self.finish()

    def finish(self, error: BaseException | None = None) -> None:
        super().finish(error)
        self._ended = self._ended or time.monotonic()

    def stop(self) -> None:
        self.is_stopped = True
        self._ended = self._ended or time.monotonic()

    @property
    def total(self) -> int | None:
        return self.count if self.is_complete else None

    @property
    def ignored_files(self) -> int:
        return self._sum.ignored_files

    @property
    def ignored_dirs(self) -> list[str]:
        return sorted(set(self._sum.ignored_dirs))

    @property
    def problems(self) -> list[Problem]:
        return sorted(self._walk.tree.problems.in_order_found(), key=attrgetter("path")) if self._walk else []

    @property
    def stats(self) -> Stats:
        return Stats(
            directories=self._sum.directories,
            cached_directories=self._sum.cached_directories,
            entries=self._sum.entries,
            seconds=(self._ended or time.monotonic()) - self.began,
            reader=self._reader,
        )


def _first(count: int, batch: list[Found]) -> list[Found]:
    kept = []
    for found in batch:
        if count > 0:
            kept.append(found.only(range(min(count, found.count))))
        count -= found.count
    return kept

"""Runs the standard library's kind of glob on the pool."""

import heapq
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import takewhile

import anyio.lowlevel

from aioglob._runtime import waiting
from aioglob._runtime.generator import HandWrittenGenerator
from aioglob._runtime.job import Commit, Job, Owner, Slice
from aioglob._runtime.pool import shared_pool
from aioglob._walk.lanes import Lane
from aioglob._walk.standard import Progress, StandardWalk

_PATHS_AHEAD = 1024


class StandardJob(Job):
    """Gathers paths in sorted runs. With `streams` it pauses while its consumer is far behind."""

    def __init__(self, owner: Owner, walk: StandardWalk, lane: Lane, streams: bool) -> None:
        super().__init__(owner, None)
        self.pool = shared_pool()
        self.runs: deque[list[str]] = deque()
        self._walk = walk
        self._lane = lane
        self._streams = streams
        self._work: list[Callable[[], Progress]] = [walk.begin]
        self._running = 0
        self._is_merged = streams

    def has_work(self) -> bool:
        """Whether a task is waiting and is wanted."""
        return bool(self._work) and not (self._streams and sum(map(len, self.runs)) >= _PATHS_AHEAD)

    def has_news(self) -> bool:
        """To a stream, paths are news too."""
        return (self._streams and bool(self.runs)) or super().has_news()

    def take(self, is_open: Callable[[Lane], bool]) -> Slice | None:
        """Take the latest task, since going deep first bounds the memory."""
        if not is_open(self._lane):
            return None
        self._running += 1
        return Slice(self._lane, partial(self._run, self._work.pop()))

    def _run(self, work: Callable[[], Progress]) -> Commit:
        progress = work()
        if not self._is_merged:
            progress.paths.sort()
        return partial(self._commit, progress)

    def _commit(self, progress: Progress) -> None:
        self._running -= 1
        self._work += [partial(self._walk.run, task) for task in progress.tasks]
        if progress.paths:
            self.runs.append(progress.paths)
        if self._work or self._running:
            return
        if self._is_merged:
            self.finish()
        else:
            self._is_merged = True
            self._work.append(self._merge)

    def _merge(self) -> Progress:
        """One sort of everything would hold the GIL throughout. Merging in Python lets the event loop in."""
        runs, self.runs = self.runs, deque()
        return Progress(list(takewhile(lambda _: not self.is_stopped, heapq.merge(*runs))), [])

    async def all_paths(self) -> list[str]:
        """Run to the end, and give the paths in order."""
        try:
            self.pool.submit(self)
            await waiting.wait(self.pool, self)
        finally:
            self.stop()
        if self.error:
            raise self.error
        return self.runs[0] if self.runs else []


class PathStream(HandWrittenGenerator[str]):
    """Paths as they are found. Reading starts at the first step, and stops when this is closed or dropped."""

    def __init__(self, make_job: Callable[[], StandardJob]) -> None:
        self._job: StandardJob | None = None
        self._make_job = make_job
        self._pending: list[str] = []
        self._is_closed = False
        self._since_checkpoint = 0

    async def __anext__(self) -> str:
        try:
            self._since_checkpoint = (self._since_checkpoint + 1) % _PATHS_AHEAD
            await (anyio.lowlevel.checkpoint_if_cancelled if self._since_checkpoint else anyio.lowlevel.checkpoint)()
            if not self._pending:
                await self._refill()
        except BaseException:
            self._close()
            raise
        return self._pending.pop()

    async def _refill(self) -> None:
        if self._is_closed:
            raise StopAsyncIteration
        if self._job is None:
            self._job = self._make_job()
            self._job.pool.submit(self._job)
        job = self._job
        await waiting.wait(job.pool, job)
        with job.pool.lock:
            self._pending = job.runs.popleft() if job.runs and not self._is_closed else []
            job.pool.resume(job)
        if not self._pending:
            raise job.error or StopAsyncIteration

    def _close(self) -> None:
        self._is_closed, self._pending = True, []
        if self._job:
            self._job.stop()
            self._job.notify()

    def __del__(self) -> None:
        if self._job:
            self._job.stop()

"""The search behind `scan`, and the async generator that consumes it."""

from abc import abstractmethod
from collections import deque
from collections.abc import AsyncGenerator, Callable
from functools import partial
from types import TracebackType
from typing import Any, Self, TypeVar

from aioglob._disk.walk import Walk
from aioglob._flow.pool import Commit, Pool
from aioglob._flow.search import Search
from aioglob._flow.waiting import check_process, wait
from aioglob._options import QueryOptions
from aioglob._results import Match, Problem, Stats
from aioglob._rules.work import Found, matches_of

T = TypeVar("T")

_BATCH = 512  # matches between two checkpoints
_MATCHES_AHEAD = 1024
_SLICES_AHEAD = 4


class Feed(Search):
    """Back-pressure is simply not offering the next slice, so a slow consumer holds no worker."""

    def __init__(self, pool: Pool, begin: Callable[[], Walk], reader: str, options: QueryOptions) -> None:
        super().__init__(pool, begin, reader, options["limit"], options["timeout"])
        self._ready: deque[Match] = deque()
        self._slices_ahead = 0

    def _deliver(self, batch: list[Found]) -> Commit:
        return partial(self._publish, list(matches_of(batch)))

    def _publish(self, matches: list[Match]) -> None:
        self._ready += matches
        self._slices_ahead += self.waiter is None

    def has_work(self) -> bool:
        is_wanted = self.waiter is not None or self._slices_ahead < _SLICES_AHEAD
        return is_wanted and len(self._ready) < _MATCHES_AHEAD and super().has_work()

    def has_news(self) -> bool:
        return bool(self._ready) or super().has_news()

    def take_batch(self) -> list[Match]:
        check_process(self)
        with self.pool.lock:
            batch = [self._ready.popleft() for _ in range(min(_BATCH, len(self._ready)))]
            self._slices_ahead = 0
            self.pool.resume(self)
        return batch


class _Generator(AsyncGenerator[T, None]):
    """The generator protocol by hand. A native one would be finalized only later, by the event loop."""

    @abstractmethod
    async def __anext__(self) -> T: ...

    @abstractmethod
    def _close(self) -> None: ...

    async def asend(self, value: None, /) -> T:
        return await self.__anext__()

    async def athrow(self, kind: Any, value: Any = None, traceback: TracebackType | None = None, /) -> T:
        self._close()
        raise (kind if value is None else value)

    async def aclose(self) -> None:
        self._close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._close()


class Scan(_Generator[T]):
    """Matches as they are found. Reading starts at the first step, and stops when this is closed or dropped.

    The fields are those of `Result`, kept up to date while the scan runs.
    """

    def __init__(self, make_feed: Callable[[], Feed], reader: str, transform: Callable[[Match], T] | None) -> None:
        self._feed: Feed | None = None
        self._make_feed = make_feed
        self._reader = reader
        self._transform: Callable[[Match], Any] | None = transform
        self._pending: deque[Match] = deque()
        self._is_closed = False
        self._is_waiting = False
        self._is_exhausted = False
        self.timed_out = False

    async def __anext__(self) -> T:
        if not self._pending:
            await self._refill()
        match: Any = self._pending.popleft()
        return self._transformed(match) if self._transform else match  # type: ignore[no-any-return]

    def batches(self) -> "Batches[T]":
        """The same matches in lists, each as large as what has been found meanwhile, up to 512."""
        return Batches(self)

    async def _next_batch(self) -> list[T]:
        if not self._pending:
            await self._refill()
        batch: list[Any] = list(self._pending)
        self._pending.clear()
        return list(map(self._transformed, batch)) if self._transform else batch

    def _transformed(self, match: Match) -> Any:
        assert self._transform
        try:
            return self._transform(match)
        except BaseException:
            self._close()
            raise

    async def _refill(self) -> None:
        if self._is_waiting:
            raise RuntimeError("another task is already waiting for this scan's next match")
        if self._is_closed:
            raise StopAsyncIteration
        self._is_waiting = True
        try:
            if self._feed is None:
                self._feed = self._make_feed()
                self._feed.pool.submit(self._feed)
            feed = self._feed
            await wait(feed)
            if self._is_closed:
                raise StopAsyncIteration
            is_done = feed.is_done  # read first: the last matches and the end arrive together
            self._pending += feed.take_batch()
            if self._pending:
                return
            if feed.error:
                raise feed.error
            if not is_done and not feed.is_stopped:
                self.timed_out = True
                raise TimeoutError("the scan ran out of time, so there may be more matches")
            if not is_done:
                raise RuntimeError("the event loop that this scan was waiting on has closed")
            self._is_exhausted = True
            raise StopAsyncIteration
        except BaseException:
            self._close()
            raise
        finally:
            self._is_waiting = False

    def _close(self) -> None:
        self._is_closed = True
        self._pending.clear()
        if self._feed:
            self._feed.stop()
            if self._is_waiting:  # another task is, and must wake
                self._feed.notify()

    def __del__(self) -> None:
        if self._feed:
            self._feed.stop()

    @property
    def total(self) -> int | None:
        return self._feed.total if self._feed else None

    @property
    def truncated(self) -> bool:
        """There may be matches that did not come out, or will not."""
        feed = self._feed
        if feed and feed.is_done and not feed.is_complete:
            return True
        return self._is_closed and not self._is_exhausted

    @property
    def ignored_files(self) -> int:
        return self._feed.ignored_files if self._feed else 0

    @property
    def ignored_dirs(self) -> list[str]:
        return self._feed.ignored_dirs if self._feed else []

    @property
    def problems(self) -> list[Problem]:
        return self._feed.problems if self._feed else []

    @property
    def stats(self) -> Stats:
        return self._feed.stats if self._feed else Stats(0, 0, 0, 0.0, self._reader)


class Batches(_Generator[list[T]]):
    def __init__(self, scan: Scan[T]) -> None:
        self._scan = scan

    async def __anext__(self) -> list[T]:
        return await self._scan._next_batch()

    def _close(self) -> None:
        self._scan._close()

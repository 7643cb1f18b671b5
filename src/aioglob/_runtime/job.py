"""A job: work that the pool runs in slices. And its owner, which is what a scanner is to the pool.

There are two kinds. `WalkJob` runs a walk, and `CallJob` runs one blocking function.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from aioglob._fs.mounts import NO_LANE, Lane
from aioglob._fs.reader import CPUS
from aioglob._walk.work import Work

if TYPE_CHECKING:
    from aioglob._runtime.pool import Pool

T = TypeVar("T")

DEFAULT_WORKERS = min(32, max(8, 2 * CPUS))


class Owner:
    """A scanner or a one-shot call. A scanner from `within` has the outer one as `parent`."""

    def __init__(self, workers: int = DEFAULT_WORKERS, cores: int = CPUS, parent: "Owner | None" = None) -> None:
        self.workers = workers
        self.cores = cores
        self._parent = parent
        self.share: Owner = parent.share if parent else self
        """The owner whose `workers` this one's slices count against."""
        self._is_closed = False

    def close(self) -> None:
        """Refuse new jobs, of this owner and of those that it is the parent of."""
        self._is_closed = True

    def is_closed(self) -> bool:
        """Whether this owner or one of its parents has been closed."""
        return self._is_closed or (self._parent is not None and self._parent.is_closed())


@dataclass(eq=False, slots=True)
class Slice:
    """A few milliseconds of a job's work."""

    job: "Job"
    lane: Lane
    work: Sequence[Work] = ()
    began: float = 0.0


class Job(ABC):
    """Work that is done in slices. The pool's lock is held for every method but `run`, unless one says otherwise."""

    pool: "Pool"
    """The pool that it was submitted to."""

    def __init__(self, owner: Owner, timeout: float | None = None) -> None:
        self.owner = owner
        self.process = os.getpid()
        self.began = time.monotonic()
        self.deadline = None if timeout is None else self.began + timeout
        self.ended: float | None = None
        self.is_stopped = False
        self.is_done = False
        self.error: BaseException | None = None
        self.waiter: Callable[[], None] | None = None
        """Wakes the caller that is waiting for news."""
        self.running: list[Slice] = []

    @abstractmethod
    def has_work(self) -> bool:
        """Whether a slice could be taken now, if its lane is open."""

    @abstractmethod
    def take(self, is_open: Callable[[Lane], bool]) -> Slice | None:
        """Take the next slice. There is none if all the work lies in lanes that are not open."""

    @abstractmethod
    def run(self, piece: Slice) -> Any:
        """Do the work of a slice, without any lock."""

    @abstractmethod
    def commit(self, piece: Slice, outcome: Any) -> None:
        """Record what `run` gave. The slice has left `running` by now."""

    def is_small(self) -> bool:
        """Whether it is so little work that it goes before other jobs."""
        return True

    def has_news(self) -> bool:
        """Whether the caller has something to wake up for."""
        return self.is_done or self.is_stopped

    def is_late(self) -> bool:
        """Whether the deadline has passed."""
        return self.deadline is not None and time.monotonic() >= self.deadline

    def is_runnable(self) -> bool:
        """Whether the pool should give it a turn."""
        return not (self.is_stopped or self.is_done or self.is_late()) and self.has_work()

    def stop(self) -> None:
        """Give up the job. Running slices end, and no new one starts. It needs no lock, so a finalizer may call it."""
        self.is_stopped = True
        self.ended = self.ended or time.monotonic()

    def finish(self, error: BaseException | None = None) -> None:
        """Mark the job as done, unless it already is."""
        if not self.is_done:
            self.is_done, self.error = True, error
            self.ended = self.ended or time.monotonic()

    def notify(self) -> None:
        """Wake the caller if there is news."""
        waiter = self.waiter
        if waiter and self.has_news():
            self.waiter = None
            try:
                waiter()
            except RuntimeError:  # Its event loop has closed.
                self.is_stopped = True


class CallJob(Job, Generic[T]):
    """Runs one blocking function. Without one it never ends, and only hears that its owner was closed."""

    value: T
    """What the function returned."""

    def __init__(self, owner: Owner, function: Callable[[], T] | None) -> None:
        super().__init__(owner)
        self._function = function

    def has_work(self) -> bool:
        """There is work until the function has been started."""
        return self._function is not None and not self.running

    def take(self, is_open: Callable[[Lane], bool]) -> Slice:
        """The one slice."""
        return Slice(self, NO_LANE)

    def run(self, piece: Slice) -> T:
        """Call the function."""
        assert self._function
        return self._function()

    def commit(self, piece: Slice, outcome: T) -> None:
        """Keep its value."""
        self.value = outcome
        self.finish()

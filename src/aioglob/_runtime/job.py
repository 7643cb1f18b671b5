"""A job: work that the pool runs in slices. And its owner, which is what a scanner is to the pool."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from aioglob._fs.reader import CPUS
from aioglob._walk.lanes import Lane

DEFAULT_WORKERS = min(32, max(8, 2 * CPUS))

Commit = Callable[[], None]
"""Records the outcome of a slice in its job. It runs under the pool's lock."""


class Slice(NamedTuple):
    """A few milliseconds of a job's work."""

    lane: Lane
    run: Callable[[], Commit]
    """It runs without any lock."""


class Owner:
    """A scanner or a one-shot call. A view from `within` has its scanner as `parent`."""

    def __init__(self, workers: int, cores: int, parent: "Owner | None" = None) -> None:
        self.workers = workers
        self.cores = cores
        self._parent = parent
        self.share: Owner = parent.share if parent else self
        """The owner whose `workers` this one's slices count against."""
        self._is_closed = False

    def close(self) -> None:
        """Refuse new jobs, of this owner and of its views."""
        self._is_closed = True

    def is_closed(self) -> bool:
        """Whether this owner or one that it is a view of has been closed."""
        return self._is_closed or (self._parent is not None and self._parent.is_closed())


class Job(ABC):
    """Work that is done in slices. The pool's lock guards its state."""

    def __init__(self, owner: Owner, timeout: float | None) -> None:
        self.owner = owner
        self.process = os.getpid()
        self.began = time.monotonic()
        self.deadline = None if timeout is None else self.began + timeout
        self.is_stopped = False
        """Anyone may set this without the lock, since a finalizer can run on a thread that holds it."""
        self.is_done = False
        self.error: BaseException | None = None
        self.waiter: Callable[[], None] | None = None
        """Wakes the caller that is waiting for news."""
        self.is_queued = False
        self.used = 0.0
        """The seconds that it has been charged in all."""
        self.cost_in_queue = 0.0
        self.ticket: int | None = None
        """With `cost_in_queue`, its latest place in the pool's queue."""
        self.served = 0.0
        """The pool's account of the time that the job has had."""

    @abstractmethod
    def has_work(self) -> bool:
        """Whether a slice could be taken now, if its lane is open."""

    @abstractmethod
    def take(self, is_open: Callable[[Lane], bool]) -> Slice | None:
        """Take the next slice. There is none if all the work lies in lanes that are not open."""

    def backlog(self) -> float:
        """The seconds of work that are known to lie ahead."""
        return 0.0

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
        """Give up the job. Slices that are running end, and no new one starts."""
        self.is_stopped = True

    def finish(self, error: BaseException | None = None) -> None:
        """Mark the job as done, unless it already is."""
        if not self.is_done:
            self.is_done, self.error = True, error

    def notify(self) -> None:
        """Wake the caller if there is news."""
        waiter = self.waiter
        if waiter and self.has_news():
            self.waiter = None
            try:
                waiter()
            except RuntimeError:  # Its event loop has closed.
                self.is_stopped = True

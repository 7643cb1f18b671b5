"""What the pool runs: a *job*, which is work that is done in *slices* of a few milliseconds.

For each slice, a worker calls the job's `take`, `run` and `commit`, and then `notify` to wake the caller. Several
slices of one job may run at once. `WalkJob` runs a walk, and `CallJob` runs one blocking function.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aioglob._fs.mounts import Lane
from aioglob._runtime.owner import Owner
from aioglob._walk.work.units import Work

if TYPE_CHECKING:
    from aioglob._runtime.pool import Pool


@dataclass(eq=False, slots=True)
class Slice:
    """A few milliseconds of a job's work. A variable that holds one is named `piece`, since `slice` is a built-in."""

    job: "Job"
    lane: Lane
    work: Sequence[Work] = ()
    began: float = 0.0
    """When a worker took the slice, by the monotonic clock."""


class Job(ABC):
    """Work that is done in slices.

    The pool's lock is held for every method but `run`, unless the method's docstring says otherwise.
    """

    pool: "Pool"
    """The pool that the job was submitted to."""

    def __init__(self, owner: Owner, timeout: float | None = None) -> None:
        self.owner = owner
        self.process = os.getpid()
        """The process that made the job. A forked child must not go on with it."""
        self.began = time.monotonic()
        self.deadline = None if timeout is None else self.began + timeout
        self.ended: float | None = None
        self.is_stopped = False
        """The caller wants nothing more of the job."""
        self.is_done = False
        """The job has run to its end, or has failed with `error`."""
        self.error: BaseException | None = None
        self.waiter: Callable[[], None] | None = None
        """The function that wakes the caller, while the caller is waiting for news."""
        self.running: list[Slice] = []
        """The job's slices that are being run."""
        self.cpu_seconds = 0.0
        """The CPU time that the job's slices have taken so far."""

    @abstractmethod
    def has_work(self) -> bool:
        """Whether the job has a slice to give now, supposing that the slice's lane is open."""

    @abstractmethod
    def take(self, is_open: Callable[[Lane], bool]) -> Slice | None:
        """Take the next slice. Return None if all the work lies in lanes that are not open."""

    @abstractmethod
    def run(self, piece: Slice) -> Any:
        """Do the work of a slice, without any lock, and return its outcome."""

    @abstractmethod
    def commit(self, piece: Slice, outcome: Any) -> None:
        """Record the outcome that `run` returned. The slice has already been removed from `running`."""

    def is_small(self) -> bool:
        """Whether the job is so little work that it goes before other jobs."""
        return True

    def has_news(self) -> bool:
        """Whether there is a reason to wake the caller. The caller asks this without the lock too."""
        return self.is_done or self.is_stopped

    def is_late(self) -> bool:
        """Whether the deadline has passed."""
        return self.deadline is not None and time.monotonic() >= self.deadline

    def is_runnable(self) -> bool:
        """Whether the pool should give the job a turn."""
        return not (self.is_stopped or self.is_done or self.is_late()) and self.has_work()

    def stop(self) -> None:
        """Give up the job: its running slices come to their end, and no new slice starts.

        This needs no lock, so a finalizer may call it.
        """
        self.is_stopped = True
        self.ended = self.ended or time.monotonic()

    def finish(self, error: BaseException | None = None) -> None:
        """Mark the job as done, unless it already is."""
        if not self.is_done:
            self.is_done = True
            self.error = error
            self.ended = self.ended or time.monotonic()

    def notify(self) -> None:
        """Wake the caller if there is news. A caller that has stopped the job calls this without the lock."""
        waiter = self.waiter
        if waiter and self.has_news():
            self.waiter = None
            try:
                waiter()
            except RuntimeError:  # The caller's event loop has closed.
                self.is_stopped = True

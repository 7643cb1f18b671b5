"""A job that runs one blocking function."""

from collections.abc import Callable
from typing import Generic, TypeVar

from aioglob._fs.mounts import NO_LANE, Lane
from aioglob._runtime.job import Job, Slice
from aioglob._runtime.owner import Owner

T = TypeVar("T")


class CallJob(Job, Generic[T]):
    """Runs one blocking function, in a single slice.

    With `function=None` the job has no work, and ends only when its owner is closed. That is how an idle watch hears
    that its scanner was closed.
    """

    value: T
    """What the function returned."""

    def __init__(self, owner: Owner, function: Callable[[], T] | None) -> None:
        super().__init__(owner)
        self._function = function

    def has_work(self) -> bool:
        """There is work until the function has been started."""
        return self._function is not None and not self.running

    def take(self, is_open: Callable[[Lane], bool]) -> Slice:
        """Take the job's only slice."""
        return Slice(self, NO_LANE)

    def run(self, piece: Slice) -> T:
        """Call the function."""
        assert self._function
        return self._function()

    def commit(self, piece: Slice, outcome: T) -> None:
        """Keep what the function returned, and end the job."""
        self.value = outcome
        self.finish()

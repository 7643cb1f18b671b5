"""A job that runs one blocking function."""

from collections.abc import Callable
from typing import Generic, TypeVar

from aioglob._fs.mounts import NO_LANE, Lane
from aioglob._runtime.owner import Owner
from aioglob._runtime.pool import Job, Slice

T = TypeVar("T")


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

"""The interface between a walk's job and whatever receives its matches."""

from collections.abc import Iterator

from aioglob._cache.source import Workload
from aioglob._walk.work.units import Outcome


class Sink:
    """Where a walk's matches go. This base class drops them.

    Each slice's outcome is offered twice: to `add` for slow work, and then to `publish` for quick work. All methods but
    `add` are called under the pool's lock. `is_awaited` says whether the caller is waiting for news at that moment.
    """

    def add(self, outcome: Outcome) -> Iterator[None]:
        """Take in a slice's outcome, on a worker and without the pool's lock. Yield wherever the worker may pause."""
        yield

    def publish(self, outcome: Outcome, is_awaited: bool) -> None:
        """Take in a slice's outcome, just before the caller is woken."""

    def has_news(self) -> bool:
        """Whether the sink has something for the caller before the walk has ended. A stream asks without the lock."""
        return False

    def fit(self, size: Workload, slices_under_way: int) -> Workload:
        """Reduce the size of the next slice to what the sink has room for."""
        return size

    def has_room(self, folders_under_way: int, is_awaited: bool) -> bool:
        """Whether the sink wants another slice now. The walk pauses while the answer is no."""
        return True

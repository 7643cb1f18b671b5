"""The queue of a walk's work that has not been started, and the order in which slices take that work."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from aioglob._cache.source import Workload
from aioglob._fs.mounts import Lane
from aioglob._walk.work.units import Phase, Task, Visit, Work

_BREADTH_FIRST_UP_TO = 8192
"""Shallow folders come first while at most this many folders are waiting. Then depth-first order bounds the memory."""

NextPage = Callable[[Visit, int], Workload]
"""The signature of `Walker.next_page`, which says how many of a visit's folders should form the next page."""


class _Priority(NamedTuple):
    """The lowest priority is served first. So a phase's local work has been started before a remote lane can hang."""

    phase: Phase
    is_remote: bool


class Frontier:
    """The work that has not been started yet, in one queue for each phase and lane. The pool's lock guards it."""

    def __init__(self) -> None:
        self._queues: dict[_Priority, OrderedDict[Lane, deque[Work]]] = {}
        """A queue is removed as soon as it is empty, and so is a priority without queues."""
        self.folders = 0
        """How many folders are waiting."""

    def __bool__(self) -> bool:
        return bool(self._queues)

    def all_work(self) -> list[Work]:
        """All the work that is waiting."""
        return [work for by_lane in self._queues.values() for queue in by_lane.values() for work in queue]

    def phases(self) -> list[Phase]:
        """The phases that have work waiting."""
        return [priority.phase for priority in self._queues]

    def add(self, new_work: Iterable[Work]) -> None:
        """Queue work. A task goes to the front of its queue, since it holds on to what an earlier slice has read."""
        for work in new_work:
            priority = _Priority(work.phase, work.lane.is_remote)
            by_lane = self._queues.setdefault(priority, OrderedDict())
            queue = by_lane.setdefault(work.lane, deque())
            if isinstance(work, Visit):
                self.folders += len(work.folders)
            if isinstance(work, Task) or self.folders > _BREADTH_FIRST_UP_TO:
                queue.appendleft(work)
            else:
                queue.append(work)

    def take(self, is_open: Callable[[Lane], bool], next_page: NextPage, size: Workload) -> list[Work]:
        """Take one slice's work from the first open lane: a single task, or visits that each fit into a page.

        The list is empty if no lane with work is open.
        """
        for priority in sorted(self._queues):
            by_lane = self._queues[priority]
            for lane in by_lane:
                if not is_open(lane):
                    continue
                queue = by_lane[lane]
                taken = [queue.popleft()] if isinstance(queue[0], Task) else self._take_visits(queue, next_page, size)
                if not queue:
                    del by_lane[lane]
                if not by_lane:
                    del self._queues[priority]
                return taken
        return []

    def _take_visits(self, queue: deque[Work], next_page: NextPage, size: Workload) -> list[Work]:
        """Take visits from the front of a queue, a page at a time, until they fill a slice of the given size."""
        folders_left = size.folders
        reads_left = size.reads
        taken: list[Work] = []
        while queue and folders_left > 0 and reads_left > 0:
            visit = queue[0]
            if not isinstance(visit, Visit):
                break
            folders, reads = next_page(visit, size.reads)
            if reads > reads_left:  # Each page costs time at every later query, so no page is cut to fill a slice.
                break
            if folders < len(visit.folders):
                queue[0] = visit.part(folders)
                taken.append(visit.part(0, folders))
            else:
                taken.append(queue.popleft())
            self.folders -= folders
            folders_left -= folders
            reads_left -= reads
        return taken

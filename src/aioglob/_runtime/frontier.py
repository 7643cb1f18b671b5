"""The work of a walk that has not been started yet."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from aioglob._cache.source import Cut
from aioglob._fs.mounts import Lane
from aioglob._walk.work import Phase, Task, Visit, Work

_BREADTH_FIRST_UP_TO = 8192
"""Shallow folders come first while fewer than this are waiting. Past it, depth-first order bounds the memory."""


class SliceSize(NamedTuple):
    """How many folders a slice may take."""

    reads: int
    """The most to list from disk."""
    folders: int
    """The most in all."""


class _Key(NamedTuple):
    """Queues are served in the order of their keys, so all else has been started before a remote lane can hang."""

    phase: Phase
    is_remote: bool
    lane: Lane


class Frontier:
    """One queue for each phase and lane that has work. The pool's lock guards it."""

    def __init__(self) -> None:
        self._queues: dict[_Key, deque[Work]] = {}
        self.folders = 0
        """How many folders are waiting."""

    def __bool__(self) -> bool:
        return bool(self._queues)

    def all_work(self) -> list[Work]:
        """Everything that is waiting."""
        return [work for queue in self._queues.values() for work in queue]

    def phases(self) -> list[Phase]:
        """The phases that have work waiting."""
        return [key.phase for key in self._queues]

    def add(self, works: Iterable[Work]) -> None:
        """Queue work. A task goes first, since it holds on to what an earlier slice has read."""
        for work in works:
            queue = self._queues.setdefault(_Key(work.phase, work.lane.is_remote, work.lane), deque())
            if isinstance(work, Visit):
                self.folders += len(work.folders)
            if isinstance(work, Task) or self.folders > _BREADTH_FIRST_UP_TO:
                queue.appendleft(work)
            else:
                queue.append(work)

    def take(self, is_open: Callable[[Lane], bool], cut: Callable[[Visit, int], Cut], size: SliceSize) -> list[Work]:
        """Take one task, or visits that share a lane and each fit into a page. There is none if no lane is open."""
        key = next((key for key in sorted(self._queues) if is_open(key.lane)), None)
        if key is None:
            return []
        queue = self._queues[key]
        taken = [queue.popleft()] if isinstance(queue[0], Task) else self._take_visits(queue, cut, size)
        if not queue:
            del self._queues[key]
        return taken

    def _take_visits(self, queue: deque[Work], cut: Callable[[Visit, int], Cut], size: SliceSize) -> list[Work]:
        reads_left, folders_left = size
        taken: list[Work] = []
        while queue and isinstance(visit := queue[0], Visit) and folders_left > 0 and reads_left > 0:
            count, reads = cut(visit, size.reads)
            if reads > reads_left:  # Each page costs time at every later query, so none is cut to fill a slice.
                break
            if count < len(visit.folders):
                queue[0] = visit.part(count)
                taken.append(visit.part(0, count))
            else:
                taken.append(queue.popleft())
            self.folders -= count
            reads_left, folders_left = reads_left - reads, folders_left - count
        return taken

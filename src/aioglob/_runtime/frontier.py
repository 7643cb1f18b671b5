"""The work of a walk that has not been started yet."""

from collections import deque
from collections.abc import Callable, Iterable

from aioglob._cache.source import Cut
from aioglob._walk.lanes import Lane
from aioglob._walk.work import Chore, Visit

_BREADTH_FIRST_UP_TO = 8192
"""Shallow folders come first while fewer than this are waiting. Past it, depth-first order bounds the memory."""


class _LaneWork:
    def __init__(self) -> None:
        self.visits: deque[Visit] = deque()
        self.chores: deque[Chore] = deque()
        self.patient_chores: deque[Chore] = deque()


class Frontier:
    """Visits and chores, by lane. The pool's lock guards it."""

    def __init__(self) -> None:
        self._by_lane: dict[Lane, _LaneWork] = {}
        self.folders = 0
        """How many folders are waiting."""
        self.urgent = 0
        """How many visits and chores are waiting, apart from the chores that can wait."""
        self.patient = 0

    def __bool__(self) -> bool:
        return bool(self.urgent or self.patient)

    def _work_in(self, lane: Lane) -> _LaneWork:
        if lane not in self._by_lane:
            self._by_lane[lane] = _LaneWork()
            # Remote lanes come last, so that all else has been started before one of them can hang.
            self._by_lane = dict(sorted(self._by_lane.items(), key=lambda item: item[0].is_remote))
        return self._by_lane[lane]

    def add(self, visits: Iterable[Visit], chores: Iterable[Chore]) -> None:
        """Queue work."""
        for visit in visits:
            self._work_in(visit.route.lane).visits.append(visit)
            self.folders += len(visit.folders)
            self.urgent += 1
        for chore in chores:
            work = self._work_in(chore.lane)
            (work.patient_chores if chore.can_wait else work.chores).append(chore)
            self.patient += chore.can_wait
            self.urgent += not chore.can_wait

    def lanes(self) -> list[Lane]:
        """The lanes in which work is waiting."""
        return [lane for lane, work in self._by_lane.items() if work.visits or work.chores or work.patient_chores]

    def take(
        self, is_open: Callable[[Lane], bool], cut: Callable[[Visit, int], Cut], most_reads: int, most_folders: int
    ) -> Chore | list[Visit] | None:
        """Take one chore, or visits that share a lane and each fit into a page."""
        open_lanes = [self._by_lane[lane] for lane in self.lanes() if is_open(lane)]
        for work in open_lanes:
            if work.chores:
                self.urgent -= 1
                return work.chores.popleft()
            if work.visits:
                return self._take_visits(work.visits, cut, most_reads, most_folders)
        if not open_lanes:
            return None
        self.patient -= 1
        return open_lanes[0].patient_chores.popleft()

    def _take_visits(
        self, visits: deque[Visit], cut: Callable[[Visit, int], Cut], reads_left: int, folders_left: int
    ) -> list[Visit]:
        is_breadth_first = self.folders <= _BREADTH_FIRST_UP_TO
        pop, put_back = (visits.popleft, visits.appendleft) if is_breadth_first else (visits.pop, visits.append)
        most_reads = reads_left
        taken: list[Visit] = []
        # A slice ends a little early rather than cut off a page that is much smaller than it could be.
        while visits and folders_left > 0 and 4 * reads_left > most_reads:
            visit = pop()
            count, reads = cut(visit, reads_left)
            if count < len(visit.folders):
                put_back(visit.part(count))
                visit = visit.part(0, count)
            else:
                self.urgent -= 1
            taken.append(visit)
            self.folders -= count
            reads_left, folders_left = reads_left - reads, folders_left - count
        return taken

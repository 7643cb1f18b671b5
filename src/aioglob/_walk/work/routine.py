"""Lets work that needs several slices be written as one function, from top to bottom.

A *routine* is a generator. The code between two yields runs in one slice, and what is yielded says how to go on:

| The routine yields | And goes on                                                                           |
|--------------------|---------------------------------------------------------------------------------------|
| `None`             | once the event loop has had its turn. Now and then that is in a new slice.            |
| a `Pause`          | in a new slice, in the pause's lane. A mount that hangs then holds up only that lane. |
| a `Walker`         | when all of that walker's work is done. Only a `RoutineWalker` can run such routines. |
"""

import time
from collections.abc import Generator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from aioglob._cache.source import Workload
from aioglob._fs.mounts import NO_LANE, Lane
from aioglob._threads import Breaks
from aioglob._walk.work.units import Outcome, Task, Visit, Walker, Work

T = TypeVar("T")

_LONGEST_SLICE = 0.04
"""The seconds for which a routine that yields only `None` keeps its slice.

Each new slice waits behind those of all other jobs, so short slices would hold a long routine up in a busy pool.
"""


class Pause(NamedTuple):
    """Where a routine goes on. The first two fields are those of the `Task` that the rest of the routine becomes."""

    lane: Lane
    blamed_paths: Sequence[str] = ()
    meanwhile: Sequence[Task] = ()
    """Other tasks, which are queued at the same time."""


Routine = Generator[Pause | None, None, T]
"""A routine that returns a `T`."""

RoutineWithWalks = Generator[Pause | Walker | None, None, Outcome]
"""A routine that may also yield a walker."""


def task_of(routine: Routine[Outcome]) -> Task:
    """The task that begins a routine. What the routine returns is the outcome of its last slice."""
    return Task(partial(_resume, routine), NO_LANE)


def _resume(routine: Routine[Outcome]) -> Outcome:
    """Run a routine for one slice. Unless the routine ends, the outcome has a task for the rest of it."""
    try:
        pause = next(routine) or _go_on_in_this_slice(routine)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome
    rest = Task(partial(_resume, routine), pause.lane, pause.blamed_paths)
    return Outcome([*pause.meanwhile, rest])


def _go_on_in_this_slice(routine: Routine[Outcome]) -> Pause:
    """Run a routine that has yielded `None` until it yields a pause, or until the slice has been long enough."""
    deadline = time.monotonic() + _LONGEST_SLICE
    breaks = Breaks()
    while time.monotonic() < deadline:
        breaks.take_if_due()
        pause = next(routine)
        if pause:
            return pause
    return Pause(NO_LANE)


class RoutineWalker(Walker):
    """Runs one routine. While the routine waits for a walker that it has yielded, that *inner* walker runs all work."""

    def __init__(self, routine: RoutineWithWalks) -> None:
        super().__init__(task_of(self._until_the_next_walker(routine)))
        self._inner: Walker | None = None

    def _until_the_next_walker(self, routine: RoutineWithWalks) -> Routine[Outcome]:
        """Run the routine until it yields a walker. The rest of the routine then becomes a later round."""
        try:
            yielded = next(routine)
            while not isinstance(yielded, Walker):
                yield yielded
                yielded = next(routine)
        except StopIteration as end:
            outcome: Outcome = end.value
            return outcome
        self._inner = yielded
        self._rounds.append(task_of(self._until_the_next_walker(routine)))
        # The walker begins at once. Waiting for the next round would mean waiting for the probe of a root that hangs.
        return Outcome(yielded.next_round())

    def next_round(self) -> list[Task]:
        """The inner walker's next round. When the inner walker has no round left, the routine goes on."""
        if self._inner:
            tasks = self._inner.next_round()
            if tasks:
                return tasks
        self._inner = None
        return super().next_round()

    def run_task(self, task: Task) -> Outcome:
        """See `Walker.run_task`."""
        return self._inner.run_task(task) if self._inner else task.run()

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        assert self._inner, "only an inner walker has visits"
        return self._inner.next_page(visit, most_reads)

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """See `Walker.run_visits`."""
        assert self._inner, "only an inner walker has visits"
        return self._inner.run_visits(visits)

    def give_up_on(self, work: Sequence[Work]) -> None:
        """See `Walker.give_up_on`."""
        if self._inner:
            self._inner.give_up_on(work)
        else:
            super().give_up_on(work)

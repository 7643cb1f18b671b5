"""Lets work that needs several slices be written as one function, from top to bottom.

A *routine* is a generator. Wherever it has to go on in another lane, or has run for long enough, it yields a
`Pause`. The rest of it then becomes a task of its own, so a mount that hangs holds up only the work in its lane.
"""

from collections.abc import Generator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from aioglob._fs.mounts import NO_LANE, Lane
from aioglob._walk.work.units import Outcome, Task

T = TypeVar("T")


class Pause(NamedTuple):
    """Where a routine goes on. The first two fields are those of the `Task` that it becomes."""

    lane: Lane
    blamed_paths: Sequence[str] = ()
    meanwhile: Sequence[Task] = ()
    """Other tasks, which are queued at the same time."""


Routine = Generator[Pause, None, T]


def task_of(routine: Routine[Outcome]) -> Task:
    """The task that begins a routine. What the routine returns is the outcome of its last slice."""
    return Task(partial(_resume, routine), NO_LANE)


def _resume(routine: Routine[Outcome]) -> Outcome:
    try:
        pause = next(routine)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome
    return Outcome([*pause.meanwhile, Task(partial(_resume, routine), pause.lane, pause.blamed_paths)])

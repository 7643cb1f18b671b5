"""What goes into a slice of a walk, and what comes out."""

from collections import deque
from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from itertools import compress
from typing import NamedTuple

from aioglob._cache.source import Workload
from aioglob._fs.mounts import Lane
from aioglob._ignore.scope import Scope
from aioglob._match.automaton import Transition
from aioglob._model.counts import Counts
from aioglob._visible.problems import Problems
from aioglob._visible.route import Route
from aioglob._visible.view import View
from aioglob._walk.work.found import Found


class Phase(IntEnum):
    """What a piece of work is for. Work of an earlier phase always goes first."""

    PROBE = auto()
    """It looks at a root that may hang."""
    NAMES = auto()
    """It may find matches. The total is known once no work of this phase or the one before is left."""
    STATS = auto()
    """It reads the sizes and times of matches that have been counted."""
    MOVES = auto()
    """It checks that no folder was moved behind the walk's back."""


class Visit(NamedTuple):
    """Folders that are still to be read. The three lists run in step."""

    folders: list[str]
    scopes: list[Scope]
    """What each folder inherits."""
    transitions: list[Transition]
    """How the patterns got into each folder. Every one has a `state`."""
    route: Route

    @property
    def lane(self) -> Lane:
        """The lane in which the folders are read."""
        return self.route.lane

    @property
    def phase(self) -> Phase:
        """A visit may always find matches."""
        return Phase.NAMES

    @property
    def blamed_paths(self) -> Sequence[str]:
        """As for a `Task`."""
        return [self.route.way_into_lane()]

    def part(self, start: int, stop: int | None = None) -> "Visit":
        """The visit to some consecutive folders."""
        return Visit(self.folders[start:stop], self.scopes[start:stop], self.transitions[start:stop], self.route)

    def where(self, mask: Sequence[object]) -> "Visit":
        """The visit to the folders whose place in the mask is true."""
        folders, scopes, transitions, route = self
        return Visit(
            list(compress(folders, mask)), list(compress(scopes, mask)), list(compress(transitions, mask)), route
        )


class Task(NamedTuple):
    """Any other work, of a few milliseconds at most. It gets a slice of its own."""

    run: Callable[[], "Outcome"]
    lane: Lane
    blamed_paths: Sequence[str] = ()
    """The paths that get a problem if the lane does not answer. None of them may be denied or outside the roots."""
    phase: Phase = Phase.NAMES


Work = Visit | Task


class VisitedPage(NamedTuple):
    """A page to which the patterns were applied."""

    visit: Visit
    view: View


class Outcome:
    """What one slice brought in, the work that it leads to, and how much it did."""

    def __init__(self, work: Sequence[Work] = ()) -> None:
        self.found: list[Found] = []
        """The matches that are ready to be handed over."""
        self.seen: list[Found] = []
        """All new matches of this slice. `found` lacks those past the limit, and those whose stat was put off."""
        self.ignored: list[Found] = []
        """The matches that ignore rules hid."""
        self.ignored_dirs: list[str] = []
        self.visited: list[VisitedPage] = []
        self.work = list(work)
        self.counts = Counts()


class Walker:
    """Work that leads to more work. It blocks, and knows nothing of who runs its slices or in what order.

    This class is enough for work that is all tasks. `first` is the first of them.
    """

    halt_at: int | None = None
    """The number of matches at which the rest of the work is dropped."""

    def __init__(self, first: Task) -> None:
        self.problems = Problems()
        self._rounds = deque([first])

    def next_round(self) -> list[Task]:
        """The work that has to wait until all that may find a match is done."""
        return [self._rounds.popleft()] if self._rounds else []

    def has_begun(self) -> bool:
        """Whether it has got far enough to have raised the errors that a caller must hear of."""
        return True

    def has_enough(self) -> bool:
        """Whether its slices have found the matches that it halts at. Some of those slices may still be running."""
        return False

    def run_task(self, task: Task) -> Outcome:
        """Run a slice that consists of one task."""
        return task.run()

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """How many of a visit's folders should form the next page. This never blocks."""
        raise NotImplementedError

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """Run a slice of visits, which must share a lane and each fit into a page."""
        raise NotImplementedError

    def give_up_on(self, work: Sequence[Work]) -> None:
        """Report that some work in remote lanes will not be done."""
        for path in {path for each in work for path in each.blamed_paths}:
            self.problems.report(path, "The mount did not answer in time, so its files are missing", "unresponsive")

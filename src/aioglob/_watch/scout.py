"""Watches a new folder at once, so that the writers in it are seen before any rescan has got there.

How it works: a rescan waits for quiet, and for the consumer. A *scout* waits for neither. It is a job of the pool that
reads the new folder, and all folders below it that the patterns would enter. Reading a folder makes inotify watch it.
A scout reports nothing. The first rescan that begins after the scout reads those folders again, or gives up their
watches.

What it guarantees: nothing, since the rescans alone decide what is reported. If a scout goes by a rule that has just
changed, there is a watch too many or too few until the next rescan.

Locks: a scout reads the watch's folders without a lock, even during a rescan. The inbox guards all that it changes.
"""

from collections.abc import Sequence
from contextlib import suppress

from aioglob._ask.judge import Names
from aioglob._cache.source import Workload
from aioglob._fs.mounts import NO_LANE
from aioglob._match.names import section_of
from aioglob._model.errors import ScannerClosedError
from aioglob._runtime.owner import Owner
from aioglob._runtime.pool import process_pool
from aioglob._runtime.sink import Sink
from aioglob._runtime.walk_job import WalkJob
from aioglob._walk.work.units import Outcome, Task, Visit, Walker, Work
from aioglob._watch.events.inbox import Inbox
from aioglob._watch.look.walk import Steps
from aioglob._watch.planner import Planner
from aioglob._watch.state.folders import Entrance, Folders


def send_a_scout(owner: Owner, inbox: Inbox, folders: Folders, planner: Planner) -> None:
    """Have the pool run a scout for the new folders that wait in an inbox."""
    with suppress(ScannerClosedError):
        process_pool.get().submit(WalkJob(owner, _Scout(inbox, folders, planner), Sink()))


class _Scout(Walker):
    """The walk into the new folders that are waiting when it begins."""

    _steps: Steps

    def __init__(self, inbox: Inbox, folders: Folders, planner: Planner) -> None:
        super().__init__(Task(self._begin, NO_LANE))
        self._inbox = inbox
        self._folders = folders
        self._planner = planner

    def _begin(self) -> Outcome:
        """Give the visits to those new folders that the patterns would enter."""
        new_folders = self._inbox.take_new_folders()
        whole_walk = self._planner.whole_walk
        if whole_walk is None:  # The query has yet to be run. When that rescan ends, the inbox sends another scout.
            return Outcome()
        self._steps = whole_walk.steps_apart()
        visits = []
        for parent, names in new_folders.items():
            for entrance in self._entrances_of(parent):
                judged = self._steps.on_names(entrance, parent, Names(subfolders=section_of(names)))
                visits += _visits_in(judged)
        return Outcome(visits)

    def _entrances_of(self, real: str) -> list[Entrance]:
        """The ways in which the walk enters a folder, whether a scout or a rescan has read the folder."""
        entrances = list(self._inbox.scouted_entrances(real))
        if entrances:
            return entrances
        for shown in self._folders.shown_paths_of(real):
            folder = self._folders.by_shown.get(shown)  # A rescan may just have removed the folder.
            if folder:
                entrances += folder.entrances
        return entrances

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        return self._steps.next_page(visit, most_reads)

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """Read some folders, which watches them, and go on into their subfolders."""
        admitted = [self._inbox.admit_scout(visit) for visit in visits]
        outcome = self._steps.on_disk([visit for visit in admitted if visit.folders])
        outcome.work = _visits_in(outcome)
        return outcome


def _visits_in(outcome: Outcome) -> list[Work]:
    """The further visits of an outcome. Its tasks would match files and follow links, which a scout does not need."""
    return [work for work in outcome.work if isinstance(work, Visit)]

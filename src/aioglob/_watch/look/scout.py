"""Watches a new folder at once, so that the writers in it are seen before any rescan has got there.

How it works: a rescan waits for quiet, and for the consumer. A *scout* waits for neither. It is a job of the pool
that takes the walk's own step into a new folder, which watches that, and on into all that the patterns would enter.
It reports nothing. The first rescan that begins after it reads those folders, or gives up their watches.

What it guarantees: nothing, since the rescans alone decide what is reported. A scout that goes by a rule which has
just changed costs a watch too many or too few until then.

Locks: the feed's lock guards `NewFolders`. A scout reads the tracker's folders without one, even during a rescan.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from aioglob._ask.judge import Names
from aioglob._cache.source import Workload
from aioglob._fs.mounts import NO_LANE
from aioglob._fs.paths import parent_of
from aioglob._match.names import section_of
from aioglob._model.errors import ScannerClosedError
from aioglob._runtime.owner import Owner
from aioglob._runtime.pool import process_pool
from aioglob._runtime.sink import Sink
from aioglob._runtime.walk_job import WalkJob
from aioglob._visible.problems import Problems
from aioglob._visible.tree import Tree
from aioglob._walk.step.step import Step
from aioglob._walk.walk import Walk
from aioglob._walk.work.units import Outcome, Task, Visit, Walker, Work
from aioglob._watch.look.folders import Entrance, Folders
from aioglob._watch.look.source import WatchingSource

_MOST_FOLDERS = 100_000
"""Folders that come and go must not fill the memory while the consumer is away. Further ones wait for a rescan."""


class _Scouted(NamedTuple):
    """A folder that a scout has entered."""

    entrances: tuple[Entrance, ...]
    """They lack the folder's own rules. They are recorded before it is watched, so that no event finds it unknown."""
    at: float


class NewFolders:
    """The folders of one watch that no rescan has read yet, by their real paths."""

    def __init__(self, source: WatchingSource, folders: Folders, owner: Owner) -> None:
        self.source = source
        self._folders = folders
        self._owner = owner
        self._waiting: dict[str, set[str]] = {}
        """The names that the next scout is to enter, by their folder."""
        self._scouted: dict[str, _Scouted] = {}

    def __contains__(self, real: str) -> bool:
        return real in self._scouted

    def announce(self, folder: str, name: str, walk: Walk) -> None:
        """Have a subfolder scouted under the plan of a walk. The caller holds the lock."""
        if not self._waiting:
            self.source.feed.lock.once_released(lambda: self._send_scout(walk))
        self._waiting.setdefault(folder, set()).add(name)

    def _send_scout(self, walk: Walk) -> None:
        with suppress(ScannerClosedError):
            process_pool.get().submit(WalkJob(self._owner, _Scout(self, walk), Sink()))

    def take_waiting(self) -> dict[str, list[str]]:
        """Take the names that were announced, but for those that a rescan has come to first."""
        with self.source.feed.lock:
            waiting, self._waiting, watches = self._waiting, {}, self.source.subscription.watches
            return {each: [name for name in waiting[each] if f"{each}{name}/" not in watches] for each in waiting}

    def entrances_of(self, real: str) -> list[Entrance]:
        """The ways in which the walk enters a folder, whether it is new or not."""
        if scouted := self._scouted.get(real):
            return list(scouted.entrances)
        known = filter(None, map(self._folders.by_shown.get, self._folders.shown_paths_of(real)))
        return [entrance for folder in known for entrance in folder.entrances]

    def enter(self, visit: Visit) -> Visit:
        """Record those folders of a visit that can be watched, and give the visit to just them."""
        subscription, now = self.source.subscription, time.monotonic()
        with self.source.feed.lock:
            can_watch = visit.lane.shows_changes and subscription.room() > 0 and len(self._scouted) < _MOST_FOLDERS
            visit = visit.where([can_watch and parent_of(folder) in subscription.watches for folder in visit.folders])
            for folder, scope, transition in zip(visit.folders, visit.scopes, visit.transitions, strict=True):
                others = self._scouted[folder].entrances if folder in self._scouted else ()
                entrances = tuple(dict.fromkeys([*others, Entrance(scope, transition, visit.route)]))
                self._scouted[folder] = _Scouted(entrances, now)
            if visit.folders:  # The rescan for their arrival may be over already, and one has to follow the scout.
                self.source.inbox.expect(now)
        return visit

    def take_older_than(self, looked_at: float) -> list[str]:
        """Take the folders that were scouted before a rescan began. It has read those that are wanted."""
        with self.source.feed.lock:
            older = [real for real, scouted in self._scouted.items() if scouted.at < looked_at]
            for real in older:
                del self._scouted[real]
        return older


class _Scout(Walker):
    """The walk into the folders that have been announced by the time it begins."""

    def __init__(self, new_folders: NewFolders, walk: Walk) -> None:
        super().__init__(Task(self._begin, NO_LANE))
        self._new_folders = new_folders
        self._tree = Tree(walk.tree.context, walk.tree.mounts, Problems())
        self._options = walk.query.options

    def _begin(self) -> Outcome:
        visits = []
        for folder, names in self._new_folders.take_waiting().items():
            for entrance in self._new_folders.entrances_of(folder) if names else ():
                judged = entrance.judge(self._tree, self._options, folder, Names(subfolders=section_of(names)))
                visits += _visits_in(judged)
        return Outcome(visits)

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        return self._tree.source.next_page(visit.folders, most_reads)

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """Read some folders, which watches them, and go on into their subfolders."""
        step = Step(self._tree, self._options)
        visits = [visit for visit in map(self._new_folders.enter, visits) if visit.folders]
        pages = step.read(visits)
        for visit, held in zip(visits, pages, strict=True):
            step.visit(visit, self._tree.viewer.view(held, visit.scopes))
        step.outcome.work = _visits_in(step.outcome)
        return step.outcome


def _visits_in(outcome: Outcome) -> list[Work]:
    """The further visits. Tasks match files and follow links, which a scout has no need of."""
    return [work for work in outcome.work if isinstance(work, Visit)]

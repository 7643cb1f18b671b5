"""A rescan: one look at the parts of the tree that may have changed.

How it works: a rescan runs the ordinary walk, and takes notes. The walk begins at some of the query's starts, and at
single names in known folders. Such a name is judged under the scope and the state that were recorded for its folder.
If it is a folder that is to be rescanned, the walk goes on into it. When all has been read, a last task concludes.

What it guarantees: it sees what `find` would, at and below each of its tops and for each name that it looks at,
except at and below the shown paths that are lost.
"""

import errno
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from aioglob._ask.judge import Names
from aioglob._cache.source import Workload
from aioglob._fs.mounts import NO_LANE, Lane
from aioglob._fs.page import VANISHED, EntryType
from aioglob._fs.paths import as_folder, inner
from aioglob._fs.reader import StatColumns
from aioglob._fs.roots import os_error
from aioglob._match.names import names_in, section_of
from aioglob._runtime.sink import Sink
from aioglob._walk.walk import Walk
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome, Task, Visit, Walker, Work
from aioglob._watch.events.tips import Tips
from aioglob._watch.look.findings import FolderNotes, Notes
from aioglob._watch.look.folders import Folders, is_at_or_below

EVERYTHING = frozenset("/")
"""The tops of a rescan that runs the whole query again."""

_NAMES_PER_TASK = 512
_NAMES_PER_FOLDER = 8
"""Looking into one more folder costs about as much as looking at this many more names."""


class Request(NamedTuple):
    """What a rescan is to do."""

    walk: Walk
    tops: Collection[str]
    """The shown paths at and below which everything is read."""
    names: dict[str, set[str]]
    """The single names to look at, by the shown path of their folder."""
    checks: Sequence[Task] = ()
    """Further work, which raises `OSError` if the walk's plan no longer holds."""


class _Look(NamedTuple):
    """Some names of one folder."""

    shown: str
    noted: FolderNotes
    names: list[str]


class Rescan(Walker, Sink):
    """The work of one rescan, and the sink of its own job. `begin` and `conclude` are called on a worker."""

    request: Request
    notes: Notes

    def __init__(
        self, folders: Folders, tips: Tips, begin: Callable[[], Request], conclude: Callable[["Rescan"], Iterator[None]]
    ) -> None:
        self._first = Task(partial(self._begin, begin), NO_LANE)
        super().__init__(self._first)
        self._folders = folders
        self._tips = tips
        self._conclude = conclude
        self._end = end = Outcome()
        self._last_round = [Task(lambda: end, NO_LANE)]
        self.failure: OSError | None = None
        """Why nothing that it has seen can be relied on."""

    def _begin(self, begin: Callable[[], Request]) -> Outcome:
        self.request = request = begin()
        self.notes = Notes(request.walk, self._folders, self._tips)
        outcome, mount_points = Outcome(request.checks), request.walk.tree.mount_points if request.names else ()
        by_lane: dict[Lane, list[_Look]] = {}
        for shown, names in request.names.items():
            folder, ordered = self._folders.by_shown[shown], list(names)
            noted = self.notes.by_folder[shown] = FolderNotes(folder.real_path(shown), folder, names)
            # Stat would ask a mount about its own point, and on some systems would find a name in another case.
            has_exact_events = folder.is_watched and not self._tips.cover(noted.real)
            if not has_exact_events or (mount_points and any(f"{noted.real}{n}/" in mount_points for n in names)):
                outcome.work.append(_task(self._look_in_a_listing, [_Look(shown, noted, ordered)]))
                continue
            for start in range(0, len(ordered), _NAMES_PER_TASK):
                look = _Look(shown, noted, ordered[start : start + _NAMES_PER_TASK])
                by_lane.setdefault(folder.route.lane, []).append(look)
        outcome.work += [_task(self._look_by_stat, group) for looks in by_lane.values() for group in _in_groups(looks)]
        return outcome

    def next_round(self) -> list[Task]:
        """The beginning, then the walk's own rounds, and at last the conclusion."""
        tasks = super().next_round() or ([] if self.failure else self.request.walk.next_round())
        if not tasks:
            tasks, self._last_round = self._last_round, []
        return tasks

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        return self.request.walk.next_page(visit, most_reads)

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """See `Walker.run_visits`."""
        return self._unless_failed(partial(self.request.walk.run_visits, visits))

    def run_task(self, task: Task) -> Outcome:
        """Run a task. Of the folders that it leads to, only those are entered that are to be rescanned."""
        if task is self._first or not self._last_round:
            return task.run()
        outcome = self._unless_failed(partial(self.request.walk.run_task, task))
        wanted = [self._wanted_part(work) if isinstance(work, Visit) else work for work in outcome.work]
        outcome.work = [work for work in wanted if isinstance(work, Task) or work.folders]
        return outcome

    def _wanted_part(self, visit: Visit) -> Visit:
        shown_paths = map(visit.route.shown_path, visit.folders)
        return visit.where([is_at_or_below(shown, self.request.tops) for shown in shown_paths])

    def _unless_failed(self, run: Callable[[], Outcome]) -> Outcome:
        try:
            return Outcome() if self.failure else run()
        except OSError as error:
            self.failure = error
            return Outcome()

    def add(self, outcome: Outcome) -> Iterator[None]:
        """Record a slice, or conclude after the last."""
        return self._conclude(self) if outcome is self._end else self.notes.add(outcome)

    def give_up_on(self, work: Sequence[Work]) -> None:
        """Go on without the mounts that do not answer."""
        walk = self.request.walk
        walk.give_up_on(work)
        blamed = [path for each in work for path in each.blamed_paths]
        self.notes.lost.update(as_folder(inner(path)) for path in blamed)
        if not walk.has_begun():
            self.failure = os_error(errno.ETIMEDOUT, blamed[0])

    # Single names

    def _look_by_stat(self, looks: list[_Look]) -> Outcome:
        folders, sections = [look.noted.real for look in looks], [section_of(look.names) for look in looks]
        examined = self.request.walk.tree.reader.stat_names(folders, sections)
        outcome, stop = Outcome(), 0
        for look in looks:
            start, stop = stop, stop + len(look.names)
            if any(size < 0 and -size not in VANISHED for size in examined.stats.sizes[start:stop]):
                outcome.work.append(_task(self._look_in_a_listing, [look]))  # The walk will then say what is wrong.
                continue
            by_type: dict[int, list[str]] = {each: [] for each in EntryType}
            for name, entry_type in zip(look.names, examined.types[start:stop], strict=True):
                by_type[entry_type].append(name)
            self.notes.hard_linked.update(look.shown + name for name in by_type[EntryType.HARD_LINKED])
            files = by_type[EntryType.FILE] + by_type[EntryType.HARD_LINKED]
            judged = self._judge(look, (by_type[EntryType.FOLDER], files, by_type[EntryType.LINK]), outcome)
            stats = dict(zip(look.names, examined.stats.rows(start, stop), strict=True))
            for found in judged:  # The walk need not ask again.
                found.stats = StatColumns.of([stats[name] for name in names_in(found.sections[0])])
        return outcome

    def _look_in_a_listing(self, looks: list[_Look]) -> Outcome:
        outcome = Outcome()
        for look in looks:
            batch = self.request.walk.tree.read([[look.noted.real]], look.noted.folder.route.lane)
            page, wanted = batch.pages[0].page, set(look.names)
            if page.errors[0]:
                raise os_error(page.errors[0], look.noted.real)
            columns = (page.subfolders, page.files, page.links)
            self._judge(look, (list(wanted.intersection(names_in(each[0]))) for each in columns), outcome)
        return outcome

    def _judge(self, look: _Look, names_by_type: Iterable[list[str]], outcome: Outcome) -> list[Found]:
        """Add what the walk makes of some names to an outcome, and give the matches among them."""
        names, walk, matches = Names._make(map(section_of, names_by_type)), self.request.walk, []
        self.notes.check_links(look.shown, look.noted, names.links)
        for entrance in look.noted.folder.entrances:
            judged = entrance.judge(walk.tree, walk.query.options, look.noted.real, names)
            outcome.work += judged.work
            outcome.ignored += judged.ignored
            matches += judged.found
        outcome.found += matches
        return matches


def _task(look_at: Callable[[list[_Look]], Outcome], looks: list[_Look]) -> Task:
    route = looks[0].noted.folder.route
    return Task(partial(look_at, looks), route.lane, [route.way_into_lane()])


def _in_groups(looks: list[_Look]) -> Iterator[list[_Look]]:
    """Put looks together until they are enough for a task."""
    group, size = [], 0
    for look in looks:
        group.append(look)
        size += _NAMES_PER_FOLDER + len(look.names)
        if size >= _NAMES_PER_TASK:
            yield group
            group, size = [], 0
    if group:
        yield group

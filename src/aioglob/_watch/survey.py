"""A survey: one look at the parts of the tree that may have changed.

How it works: a survey is an ordinary walk that takes notes. It always makes the plan anew, and if the plan or
a start is not what it was, it walks everything. Otherwise it has two rounds. The first reads just the folders
that have hints, and holds back their subfolders. The second walks those subtrees that are new, or that the
first round entered in another way than before, as it does after an ignore file was edited.

What it guarantees: it sees what `find` would, for every key in `readings` and below every key in `replaced`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from aioglob._cache.source import HeldPage
from aioglob._fs import status
from aioglob._fs.changes import checks_of
from aioglob._fs.mounts import NO_LANE, Lane, Mounts
from aioglob._fs.page import VANISHED
from aioglob._fs.paths import parent_of
from aioglob._fs.threads import new_lock
from aioglob._match.patterns import Glob
from aioglob._runtime.walk_job import Sink
from aioglob._walk.found import Found, Route
from aioglob._walk.policy import Query
from aioglob._walk.step import Step
from aioglob._walk.tree import Tree
from aioglob._walk.view import View
from aioglob._walk.walk import Walk
from aioglob._walk.work import Outcome, Task, Visit, Work
from aioglob._watch.inbox import Due
from aioglob._watch.source import WatchingSource
from aioglob._watch.territory import Entrance, Reading, Territory, entrances_of, visits_of


class Footing(NamedTuple):
    """What a walk of everything started from. While it stays the same, single folders can be read again."""

    plan: object
    starts: list[object]
    mount_points: frozenset[str]


class Survey(Walk, Sink):
    """Reads the folders of `work`. `footing` is that of the last survey, or None to walk everything.

    It is the sink of its own job. Its lock guards its notes, and is never held together with another.
    """

    def __init__(
        self, query: Query, source: WatchingSource, territory: Territory, footing: Footing | None, work: Due
    ) -> None:
        super().__init__(query, source)
        self.footing = footing
        self.readings: dict[str, Reading] = {}
        self.entrances: dict[str, list[Entrance]] = {}
        self.replaced: set[str] = set()
        """The keys at and below which only this survey's notes count."""
        self.lost: set[str] = set()
        """The keys below which nothing is known, because they could not be read."""
        self._territory = territory
        self._work = work
        self._lock = new_lock()
        self._tops: dict[str, bytes] = {}
        self._holds_back_subfolders = False
        self._repeats_of_a_folder: set[int] = set()
        """The ids of the visits that read a folder again, instead of entering one."""
        self._views: dict[int, list[tuple[Route, View]]] = {}
        """The views that each running slice has taken, by the id of its outcome."""

    @property
    def is_whole(self) -> bool:
        """Whether it walks everything."""
        return "/" in self.replaced

    @property
    def mounts(self) -> Mounts:
        """The mount table that it went by."""
        return self._tree.mounts

    def files_read(self) -> dict[str, bytes]:
        """The signatures of what it went by outside the pages: roots, mount points and git's files."""
        mounts = self.mounts
        seen = self._tree.files.seen | self._tops
        lanes = {entrance.route.lane for entrances in self.entrances.values() for entrance in entrances}
        # A remote mount's folders are read again at each poll anyway, and asking it could hang.
        polled = tuple(lane.path for lane in lanes if lane.is_remote)
        return {path: each for path, each in seen.items() if not path.startswith(polled) or mounts.is_local(path)}

    def folders_on_the_way(self) -> set[str]:
        """The real folders that were read to reach a start or the target of a link."""
        return self._tree.opened_folders()

    def _make_plan(self, globs: list[Glob], tree: Tree, lane: Lane) -> Outcome:
        out = super()._make_plan(globs, tree, lane)
        visits = _visits_in(out)
        assert self._plan
        tops = [root.shown for root in self._tree.roots.all if self.mounts.is_local(root.real)]
        tops += filter(self.mounts.is_local, self._tree.mount_points)
        self._tops = dict(zip(tops, self._tree.reader.stat_paths(tops), strict=True))
        self._move_detector = None  # A folder that moves gives hints, and the next survey finds it.
        starts: list[object] = [(visit.folders, visit.scopes, visit.route) for visit in visits]
        earlier, self.footing = self.footing, Footing(self._plan.fingerprint(), starts, self._tree.mount_points)
        if len(visits) < len(out.work) or self._duplicates:
            self.footing = None  # Starts that overlap, or that lie on several mounts, are always walked whole.
        replaced_keys = self._keys_of(self._work.subtrees)
        has_lost_a_start = any(visit.route.shown_path(visit.folders[0]) in replaced_keys for visit in visits)
        if self.footing is None or self.footing != earlier or has_lost_a_start:
            self.replaced = {"/"}
            return out
        self.replaced = replaced_keys
        keys = [key for key in self._keys_of(self._work.folders) if not self._is_replaced(key)]
        out.work = [*visits_of(entrance for key in keys for entrance in self._territory.entrances.get(key, ()))]
        self._repeats_of_a_folder.update(map(id, out.work))
        self._holds_back_subfolders = True
        self._rounds.append(Task(self._walk_changed_subtrees, NO_LANE))
        return out

    def _keys_of(self, real_folders: Iterable[str]) -> set[str]:
        return {key for real in real_folders for key in self._territory.keys_by_real.get(real, ())}

    def _is_replaced(self, key: str) -> bool:
        return is_at_or_below(key, self.replaced)

    def _walk_changed_subtrees(self) -> Outcome:
        self._holds_back_subfolders = False
        territory = self._territory
        read = {key for key, reading in self.readings.items() if not reading.is_unreadable}
        for child in {*self.entrances, *(child for key in read for child in territory.children(key))}:
            before, now = territory.entrances.get(child, ()), self.entrances.get(child, ())
            if not now or set(map(Entrance.effect, before)) != set(map(Entrance.effect, now)):
                self.replaced.add(child)
        self.replaced = {key for key in self.replaced if not self._is_replaced(parent_of(key))}
        tops = {
            key: (self.entrances if parent_of(key) in read else territory.entrances).get(key, [])
            for key in self.replaced
        }
        self.readings = {key: reading for key, reading in self.readings.items() if not self._is_replaced(key)}
        self.lost = {key for key in self.lost if not self._is_replaced(key)}
        self.entrances = {}
        return Outcome(visits_of(entrance for entrances in tops.values() for entrance in entrances))

    def _run_page(self, visit: Visit, held: HeldPage, view: View, step: Step) -> None:
        out, own = step.outcome, set(visit.folders)
        earlier_visits = len(_visits_in(out))
        super()._run_page(visit, held, view, step)
        self._repeats_of_a_folder.update(
            id(each) for each in _visits_in(out)[earlier_visits:] if each.folders[0] in own
        )
        self._views.setdefault(id(out), []).append((visit.route, view))

    def _report_failure(self, path: str, route: Route, error: int) -> None:
        if error in VANISHED:
            self._check_starts_above(path)
        else:
            super()._report_failure(path, route, error)

    def give_up_on(self, work: Sequence[Work]) -> None:
        """Go on without the mounts that do not answer."""
        super().give_up_on(work)
        lanes = {each.lane for each in work}
        known = [*self.entrances.items(), *self._territory.entrances.items()]
        keys = {key for key, entrances in known if entrances[0].route.lane in lanes}
        for key in keys:
            entrances = self.entrances.get(key) or self._territory.entrances[key]
            if parent_of(key) not in keys:
                self._note_unreadable(key, entrances[0].folder)

    def _note_unreadable(self, key: str, real: str) -> None:
        reading = self.readings[key] = Reading(real)
        reading.is_unreadable = reading.must_be_read = True
        self.lost.add(key)

    def add(self, outcome: Outcome) -> Iterator[None]:
        """Record a slice, and take out of it the visits that are held back."""
        with self._lock:
            self._take_notes(outcome)
        yield

    def _take_notes(self, out: Outcome) -> None:
        for route, view in self._views.pop(id(out), ()):
            self._note_page(route, view)
        for found in out.results.found:
            for key, single in _by_folder(found):
                reading = self._reading(key, single.folders[0])
                reading.found.append(single)
                reading.must_be_read |= single.kind == "dir" and self._has_fresh_time(single)
        for found in out.results.ignored:
            self._reading(found.route.shown_path(found.folders[0]), found.folders[0]).ignored += found.sections[0]
        for place in out.results.link_holders:
            self._reading(place.route.shown_path(place.folder), place.folder).must_be_read = True
        repeats = [visit for visit in _visits_in(out) if id(visit) in self._repeats_of_a_folder]
        for visit in _visits_in(out):
            if id(visit) not in self._repeats_of_a_folder:
                for entrance in entrances_of(visit):
                    self.entrances.setdefault(visit.route.shown_path(entrance.folder), []).append(entrance)
        self._repeats_of_a_folder.difference_update(map(id, repeats))
        if self._holds_back_subfolders:
            out.work = [*repeats, *(work for work in out.work if isinstance(work, Task))]

    def _has_fresh_time(self, folders: Found) -> bool:
        """A folder that changed during the survey may have become a virtual environment after it was matched."""
        assert folders.stats
        return not status.is_settled(int(max(folders.stats.mtimes) * 1e9), self.began)

    def _reading(self, key: str, real: str) -> Reading:
        if key not in self.readings:
            self.readings[key] = Reading(real)
        return self.readings[key]

    def _note_page(self, route: Route, view: View) -> None:
        page = view.page
        for row, folder in enumerate(page.folders):
            key = route.shown_path(folder)
            if page.errors[row] not in (0, *VANISHED) or row in view.unreadable:
                self._note_unreadable(key, folder)
                continue
            reading = self._reading(key, folder)
            if not page.watches[row]:
                reading.is_watched = False
                reading.checks = checks_of(page.part(row, row + 1), [True])
                is_provable = route.lane.is_local and all(map(self.is_settled, reading.checks.signatures))
                reading.must_be_read |= not is_provable

    def is_settled(self, signature: bytes) -> bool:
        """Whether any change since the survey began must give another signature."""
        return bool(signature) and status.is_settled(status.unpack(signature).ctime, self.began)

    def unreachable_keys(self) -> set[str]:
        """The keys of the starts whose way could not be read."""
        assert self._plan
        return set(self._plan.unreachable())


def _visits_in(outcome: Outcome) -> list[Visit]:
    return [work for work in outcome.work if isinstance(work, Visit)]


def is_at_or_below(key: str, tops: set[str]) -> bool:
    """Whether a key is one of some others, or lies below one."""
    while tops and key and key not in tops:
        key = parent_of(key)
    return key in tops


def _by_folder(found: Found) -> Iterable[tuple[str, Found]]:
    assert found.stats
    stop = 0
    for folder, section in zip(found.folders, found.sections, strict=True):
        start, stop = stop, stop + section.count("/") - 1
        single = Found([folder], [section], found.route, found.kind, found.are_links, found.stats.part(start, stop))
        yield found.route.shown_path(folder), single

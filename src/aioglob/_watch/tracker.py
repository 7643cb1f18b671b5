"""Everything that one watch knows, and the blocking steps that bring it up to date.

How it works: `begin_survey` takes the hints from the inbox, and `conclude` merges the finished survey into
what is known and gives the difference. `poll` makes hints for whatever events do not cover.

What it guarantees: a folder's watch is added before the folder is read, and its hints are taken before that.
So a change is either seen by a survey or leaves a hint for the next, and once the tree is quiet the reported
files are those that `find` gives. Only one step runs at a time, so the tracker needs no lock of its own.
"""

import time
from collections.abc import Iterable

from aioglob._fs import status
from aioglob._fs.changes import changed_folders
from aioglob._fs.mounts import read_mounts
from aioglob._fs.paths import as_folder, inner, native, parent_of
from aioglob._fs.reader import Reader
from aioglob._model import logger
from aioglob._model.results import Problem
from aioglob._walk.policy import Query
from aioglob._walk.viewer import marked_names
from aioglob._watch.inbox import Inbox
from aioglob._watch.known import Difference, KnownFiles, Snapshot
from aioglob._watch.source import WatchingSource
from aioglob._watch.survey import Footing, Survey, is_at_or_below
from aioglob._watch.territory import Reading, Territory

_FOLDERS_PER_CHECK = 1024
_UNSETTLED = b"?"


class Tracker:
    """The state of one watch."""

    def __init__(self, query: Query, reader: Reader, max_watches: int, settle: float) -> None:
        self.query = query._replace(options=query.options._replace(stat=True))
        self._territory = Territory(marked_names(query.policy.ignore_files), query.options.follow_symlinks)
        self.inbox = Inbox(settle, self._territory.is_concerned_by)
        self.source = WatchingSource(reader, self.inbox, max_watches)
        self.known = KnownFiles(settle, {})
        self.problems: dict[str, Problem] = {}
        """The problems that still stand, by path."""
        self._footing: Footing | None = None
        self._is_plan_in_doubt = False
        self._is_way_watched = False
        self._outside_files: dict[str, bytes] = {}
        """The roots and git's files, which no event covers, each with the part of its signature that matters."""
        self._mounts: object = None
        self._memos_when_whole = 0
        self._read_at = 0.0

    def resume_from(self, snapshot: Snapshot) -> None:
        """Take a checkpoint's files as reported."""
        self.known.by_key.update(snapshot)
        for key in snapshot:
            self._territory.link(key)

    def next_time(self) -> float | None:
        """When a survey is due, by `time.monotonic`, if no more hints come."""
        with self.source.feed.lock:
            return 0.0 if self._is_plan_in_doubt else self.inbox.next_time()

    def begin_survey(self) -> Survey:
        """Take the hints that are due, and make the survey that follows them up."""
        if self.source.memo_count > 2 * self._memos_when_whole + 1000:
            self.source.forget_memos()  # Folders with ignore files keep coming and going.
            self._footing = None
        with self.source.feed.lock:
            self.source.feed.drain()
            self._territory.is_being_surveyed = True
            self._is_plan_in_doubt = False
            self._read_at = time.monotonic()
            work = self.inbox.take_work(self._read_at)
        return Survey(self.query, self.source, self._territory, self._footing, work)

    def fail(self, error: OSError) -> None:
        """Note that a survey could not be made, as when a root is gone. Nothing counts as removed."""
        self._footing, self._is_way_watched = None, False
        self._territory.is_being_surveyed = False
        path = error.filename or native(self.query.policy.innermost_roots()[0])
        self.problems = {path: Problem(path, f"{error.strerror or error}; the watch goes on once it is back")}

    def conclude(self, survey: Survey, reports: bool = True) -> Difference:
        """Merge a finished survey. Without `reports`, its files are simply taken as known."""
        territory, difference = self._territory, Difference()
        self.source.refresh()  # A write that the survey saw half of must show in the hints.
        lost = survey.lost | survey.unreachable_keys()
        unread = [key for top in survey.replaced for key in territory.subtree(top) if key not in survey.readings]
        unused = {territory.readings[key].real for key in unread if key in territory.readings}
        self._update_problems(survey, unread)
        for key in reversed(unread):
            is_lost = is_at_or_below(key, lost)
            if not is_lost:
                self.known.remove(key, difference)
            territory.remove(key, stays_linked=is_lost)
        territory.entrances.update(survey.entrances)
        for key, reading in survey.readings.items():
            territory.put(key, reading)
            if not reports:
                self.known.accept(key, reading.found)
            elif not is_at_or_below(key, lost):
                self._update_files(key, reading, difference)
        territory.is_being_surveyed = False
        self._update_footing(survey, unused)
        logger.debug("a watch read %d folders again", len(survey.readings))
        return difference

    def _update_files(self, key: str, reading: Reading, difference: Difference) -> None:
        with self.source.feed.lock:
            hints = self.inbox.take_hints(reading.real, self._read_at)
        due = self.known.update(key, reading.found, hints, self._read_at, difference)
        if due is not None:
            with self.source.feed.lock:
                self.inbox.look_again(reading.real, due)

    def _update_problems(self, survey: Survey, unread: Iterable[str]) -> None:
        checked = {*survey.readings, *unread}

        def was_checked(path: str) -> bool:
            key = as_folder(inner(path))
            return key in checked or (parent_of(key) in checked and key not in self._territory.readings)

        standing = (
            {} if survey.is_whole else {path: each for path, each in self.problems.items() if not was_checked(path)}
        )
        self.problems = standing | {problem.path: problem for problem in survey.problems.in_order_found()}

    def _update_footing(self, survey: Survey, unused: set[str]) -> None:
        on_the_way, watches = survey.folders_on_the_way(), self.source.subscription.watches
        self._footing = survey.footing
        self._is_way_watched = not survey.unreachable_keys() and all(folder in watches for folder in on_the_way)
        if survey.is_whole:
            self._outside_files, self._memos_when_whole = {}, self.source.memo_count
            with self.source.feed.lock:
                unused.update(watches)
        self._mounts = survey.mounts
        for path, signature in survey.files_read().items():
            is_provable = _essence(signature) != signature or not signature or survey.is_settled(signature)
            self._outside_files.setdefault(path, _essence(signature) if is_provable else _UNSETTLED)
        self.source.stop_watching(unused - on_the_way - self._territory.keys_by_real.keys())

    def check_outside_files(self) -> None:
        """See whether a root, a mount or one of git's files has changed. Then everything is walked again."""
        reader = self.source.reader
        now = map(_essence, reader.stat_paths(list(self._outside_files)))
        if list(now) != list(self._outside_files.values()):
            self._footing, self._is_plan_in_doubt = None, True
            self._outside_files = {}
        mounts = read_mounts(reader)
        self._is_plan_in_doubt |= mounts is not self._mounts
        self._mounts = mounts

    def poll(self) -> None:
        """Make hints for the folders that may have changed without an event."""
        territory, subscription = self._territory, self.source.subscription
        with self.source.feed.lock:
            muted = [key for real in self.inbox.muted for key in territory.keys_by_real.get(real, ())]
            has_room = subscription.has_room()
        readings = [territory.readings[key] for key in {*territory.polled, *muted}]
        changed: list[Reading] = []
        doubtful: list[Reading] = []
        for reading in readings:
            can_be_watched = has_room and not reading.is_watched and parent_of(reading.real) in subscription.watches
            # A file that a filter left out is in no list, so only reading shows whether it has grown.
            must_be_read = reading.must_be_read or can_be_watched or self.query.options.has_filters
            (changed if must_be_read else doubtful).append(reading)
        for start in range(0, len(doubtful), _FOLDERS_PER_CHECK):
            changed += _changed_among(doubtful[start : start + _FOLDERS_PER_CHECK], self.source.reader)
        with self.source.feed.lock:
            for reading in changed:
                self.inbox.look_again(reading.real, 0.0)
        self._is_plan_in_doubt |= not self._is_way_watched


def _essence(signature: bytes) -> bytes:
    """Of a folder such as `.git`, it only matters which one it is."""
    return status.identity(signature) if status.is_folder(signature) else signature


def _changed_among(readings: list[Reading], reader: Reader) -> list[Reading]:
    folders = changed_folders(reader, [reading.checks for reading in readings if reading.checks])
    batches = [found for reading in readings for found in reading.found]
    examined = reader.stat_names([found.folders[0] for found in batches], [found.sections[0] for found in batches])
    changed, stop = [], 0
    for reading in readings:
        is_same = reading.real not in folders
        for found in reading.found:
            start, stop = stop, stop + found.count
            is_same = is_same and examined.stats.part(start, stop) == found.stats
        if not is_same:
            changed.append(reading)
    return changed

"""Everything that one watch knows, and how a rescan brings it up to date.

What it guarantees: once the tree is quiet and nothing is held back, the reported files are those that `find` gives.
A rescan that cannot be relied on changes nothing. Only one runs at a time, so the tracker needs no lock of its own.
"""

import math
from collections.abc import Collection, Iterator
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from aioglob._feed.events import FolderEvent
from aioglob._fs.mounts import read_mounts
from aioglob._fs.paths import as_folder, name_of, parent_of
from aioglob._fs.reader import Reader
from aioglob._fs.roots import to_native
from aioglob._model import logger
from aioglob._model.results import Problem
from aioglob._runtime.owner import Owner
from aioglob._visible.policy import Query
from aioglob._watch.events.inbox import Inbox
from aioglob._watch.look.findings import FolderNotes
from aioglob._watch.look.look import EVERYTHING, Request, Rescan
from aioglob._watch.look.losses import Losses, problem_of
from aioglob._watch.look.source import WatchingSource
from aioglob._watch.planner import Planner
from aioglob._watch.report.changes import Changes
from aioglob._watch.report.known import Difference, KnownFiles
from aioglob._watch.scout import NewFolders
from aioglob._watch.state import checkpoint
from aioglob._watch.state.files import Entry, items_in, names_with_identity, united
from aioglob._watch.state.finishing import Timing
from aioglob._watch.state.folders import Folders, is_at_or_below

_MOST_SEARCHES_FOR_HARD_LINKS = 16
"""Each goes through all files, so for more it is quicker to run the query again."""


class Settings(NamedTuple):
    """What a watch was asked for, beside its query."""

    initial: bool
    since: bytes | list[object] | None
    timing: Timing
    max_watches: int


class Tracker:
    """The state of one watch. The event loop calls only `due`, `new_rescan` and `note_cost`, and takes `batch`."""

    def __init__(self, query: Query, reader: Reader, owner: Owner, settings: Settings) -> None:
        self._query = query._replace(options=query.options._replace(stat=True))
        self._since = settings.since
        self._reports = settings.initial or settings.since is not None
        """False until the files that the consumer does not want to hear of have been read."""
        self._known = KnownFiles(settings.timing, self._could_match)
        self._folders = Folders(query, self._known.ignored)
        self._losses = Losses(self._folders, self._known.reported)
        self.inbox = Inbox(settings.timing, self._folders.reach_of, self._on_new_folder)
        self.source = WatchingSource(reader, self.inbox, settings.max_watches, settings.timing)
        self._new_folders = NewFolders(self.source, self._folders, owner)
        self._planner = Planner(self._query, settings.timing, self.source, self._folders, self._known, self._losses)
        self.has_begun = False
        self.batch: Changes | None = None
        self._owes_first_batch = True
        self._told_problems: set[Problem] = set()
        self._had_ignored_files = self._told_of_held_files = False

    def due(self) -> float:
        """When the next rescan should begin, by `time.monotonic`, if nothing more happens."""
        return 0.0 if self._owes_first_batch else self._planner.due()

    def new_rescan(self) -> Rescan:
        """The next rescan. It decides what to read only once it runs."""
        return Rescan(self._folders, self.source.tips, self._begin, self._conclude)

    def note_cost(self, cpu_seconds: float) -> None:
        """Take note of the time on the CPU that the last rescan took."""
        self._planner.note_cost(cpu_seconds)

    def _on_new_folder(self, change: FolderEvent) -> None:
        if (walk := self._planner.walk) and self.source.subscription.watches:
            self._new_folders.announce(change.folder, change.name, walk)

    def _begin(self) -> Request:
        if self._since is not None:
            self._resume(self._since)
            self._since = None
        return self._planner.request()

    def _resume(self, since: bytes | list[object]) -> None:
        if isinstance(since, bytes):
            resumed, roots = checkpoint.decode(self._query, since), []
        else:
            resumed, roots = checkpoint.from_record(self._query, since), list(self._query.policy.innermost_roots())
        for shown, files in resumed.files.items():
            self._known.reported.put(shown, files)
            self._folders.link(shown)
        self._losses.resume(resumed.mount_points, map(as_folder, roots))

    def _conclude(self, rescan: Rescan) -> Iterator[None]:
        self.source.refresh()  # A write that the rescan saw half of must show in the hints.
        request, failure = rescan.request, rescan.failure
        if not self.has_begun and (error := failure or next(filter(None, request.walk.lost_starts.values()), None)):
            raise error
        difference = Difference(self._planner.looked_at, rescan.notes)
        is_void = False
        if failure and request.tops is EVERYTHING:
            path = failure.filename or to_native(self._query.policy.innermost_roots()[0])
            self._losses.problems = {path: problem_of(failure, path)}
            self._planner.drop_plan()
        elif failure or not self._is_reliable(rescan):
            is_void = True
            self._start_over()
        else:
            yield from self._merge(rescan, difference)
        with self.source.feed.lock:
            for real, names in difference.used_hints.items():
                self.inbox.forget(real, names - difference.needed_hints.get(real, set()), difference.looked_at)
            self.inbox.end_rescan()
        self._planner.schedule()
        if not is_void:
            yield from self._make_batch(difference)

    def _is_reliable(self, rescan: Rescan) -> bool:
        tree = rescan.request.walk.tree
        roots = [root.real for root in tree.roots.all]
        # A share that went away during the rescan would look as if its files had been removed.
        if self._losses.mount_points() and read_mounts(self.source.reader).differs_from(tree.mounts, roots):
            return False
        return self.source.rule_files.forget_those_missing_from(rescan.notes.by_folder.copy().values())

    def _start_over(self) -> None:
        with self.source.feed.lock:
            self.inbox.look_at_everything()

    def _merge(self, rescan: Rescan, difference: Difference) -> Iterator[None]:
        walk, tops, folders = rescan.request.walk, rescan.request.tops, self._folders
        # A slice on a mount that was given up may still come back, and add to the notes.
        by_folder, lost_before = rescan.notes.by_folder.copy(), self._losses.lost
        self._losses.update(rescan, by_folder)
        lost = self._losses.lost
        by_folder = {shown: noted for shown, noted in by_folder.items() if not is_at_or_below(shown, lost)}
        self._planner.learn(rescan.request, by_folder, self._has_new_problems())
        if tops is not EVERYTHING and any(start.shown in lost_before - lost for start in walk.starts.all):
            self._start_over()  # A start that is back may be another folder, or be spelled in another case.
        for shown, noted in by_folder.items():
            if noted.names is None:
                folders.put(shown, noted.folder)
                marks = noted.marks if noted.folder.is_watched else None  # Otherwise each poll reads them anyway.
                self.source.checks.replace_marks(shown, noted.real, marks, walk.began)
            yield
        unused = set(self._new_folders.take_older_than(difference.looked_at))
        for shown in [shown for top in tops for shown in reversed(folders.subtree(top))]:
            if shown not in by_folder and not is_at_or_below(shown, lost):
                unused.update([folders.by_shown[shown].real_path(shown)] if shown in folders.by_shown else ())
                folders.remove(shown)
                self.source.checks.forget_folder(shown)
                self._known.remove(shown, difference)
            yield
        unknown: dict[str, set[str]] = {}
        for shown in lost:
            unknown.setdefault(parent_of(shown), set()).add(name_of(shown))
        for shown, noted in by_folder.items():
            self._merge_folder(rescan, shown, noted, unknown.get(shown, ()), difference)
            yield
        self._look_for_hard_links(rescan.notes.hard_linked, difference)
        self._stop_watching(unused, tops is EVERYTHING)
        logger.debug("a watch looked into %d folders", len(by_folder))

    def _merge_folder(
        self, rescan: Rescan, shown: str, noted: FolderNotes, unknown: Collection[str], difference: Difference
    ) -> None:
        parts = list(noted.parts)
        if len(parts) > 1:  # Where roots overlap, a file is reported under the first.
            lengths = [len(root.shown) for root in rescan.request.walk.tree.roots.all if shown.startswith(root.shown)]
            parts.sort(key=lambda part: lengths.index(Entry.of(next(items_in(part))[1]).root_length))
        files = united(parts)
        if self._reports:
            hints = self.source.hints_for(noted.real, noted.names)
            self._known.update(shown, noted, files, hints, unknown, difference)
        else:
            self._known.accept(shown, noted, files)
        self.source.checks.replace_entries(shown, noted.names, rescan.notes.checks.get(shown, {}))

    def _could_match(self, shown: str, names: list[str]) -> Collection[str]:
        assert self._planner.walk
        return self._folders.could_match(self._planner.walk, shown, names)

    def _look_for_hard_links(self, hard_linked: set[str], difference: Difference) -> None:
        """Have the other names of modified files looked at, since a write is announced under one name only."""
        modified = difference.modified.items() if hard_linked else ()
        records = [
            record for shown, files in modified for name, record in items_in(files) if shown + name in hard_linked
        ]
        if len(records) > _MOST_SEARCHES_FOR_HARD_LINKS:
            self._start_over()
            return
        for identity in {Entry.of(record).identity for record in records}:
            for shown, files in self._known.reported.items():
                for name in names_with_identity(files, identity) if shown in self._folders.by_shown else ():
                    with self.source.feed.lock:
                        self.inbox.look_at(self._folders.by_shown[shown].real_path(shown), name, is_deep=False)

    def _stop_watching(self, unused: set[str], is_whole: bool) -> None:
        subscription = self.source.subscription
        for real in unused.union(subscription.watches.copy() if is_whole else ()):
            if real not in self._folders.on_the_way and not self._folders.shown_paths_of(real):
                with self.source.feed.lock:
                    if real not in self._new_folders:
                        subscription.end(real)
                        self.inbox.forget(real, None, math.inf)
                        self.source.rule_files.forget_folder(real)

    def _has_new_problems(self) -> bool:
        return not self._told_problems.issuperset(self._losses.problems.values())

    def _make_batch(self, difference: Difference) -> Iterator[None]:
        known, problems = self._known, set(self._losses.problems.values())
        has_first_ignored_file = known.ignored_count and not self._had_ignored_files
        has_news_of_held_files = difference.mentions_a_held_file or (self._told_of_held_files and not known.held)
        has_news = difference or has_news_of_held_files or has_first_ignored_file or self._has_new_problems()
        if self._reports and (self._owes_first_batch or has_news):
            encode = partial(checkpoint.encode, self._query, known.reported.snapshot(), self._losses.mount_points())
            batch = Changes(sorted(problems, key=attrgetter("path")), known.ignored_count, encode)
            yield from batch._fill(difference, known.unfinished(), self._query.policy.reported_roots())
            self.batch, self._owes_first_batch, self._told_of_held_files = batch, False, bool(known.held)
        self._told_problems, self._had_ignored_files = problems, bool(known.ignored_count)
        self.has_begun = self._reports = True

"""Everything that one watch knows, and how a rescan brings it up to date.

How it works: a change takes one of three paths. An event for a name in a known folder has that one name looked at.
If a folder came or went, or its rules changed, the walk starts from that folder. Anything else runs the query again:
a change to a root, a mount or one of git's files, or a lost event. A poll rescans what events do not cover.

What it guarantees: a folder is watched before it is read, and the backlog is taken before that. So a change is
either seen by a rescan or left for the next, and once the tree is quiet the reported files are those that `find`
gives. Only one rescan runs at a time, so the tracker needs no lock of its own.
"""

import math
import os
import time
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from aioglob._fs.mounts import Mounts, read_mounts
from aioglob._fs.paths import as_folder, name_of, parent_of
from aioglob._fs.reader import Reader
from aioglob._fs.roots import Root, to_native
from aioglob._match.names import fold
from aioglob._model import logger
from aioglob._model.results import Problem
from aioglob._walk.policy import Query
from aioglob._walk.walk import Walk
from aioglob._watch import checkpoint
from aioglob._watch.changes import Changes
from aioglob._watch.checks import Checks, EntryCheck, signatures_of
from aioglob._watch.files import Entry, items_in, united
from aioglob._watch.folders import Folders, is_at_or_below
from aioglob._watch.inbox import Backlog, Inbox
from aioglob._watch.known import Difference, KnownFiles
from aioglob._watch.losses import Losses, problem_of
from aioglob._watch.monitor import WatchingSource
from aioglob._watch.notes import Reading
from aioglob._watch.rescan import EVERYTHING, Request, Rescan
from aioglob._watch.writers import Timing

_SHORTEST_REST = 0.01
_LONGEST_REST = 1.0
_MOST_SEARCHES_FOR_HARD_LINKS = 16


class Settings(NamedTuple):
    """What a watch was asked for, beside its query."""

    initial: bool
    since: bytes | list[object] | None
    timing: Timing
    max_watches: int


class Tracker:
    """The state of one watch. The event loop calls only `due` and `new_rescan`, and takes `batch`."""

    def __init__(self, query: Query, reader: Reader, settings: Settings) -> None:
        self._query = query._replace(options=query.options._replace(stat=True))
        self._timing, self._since = settings.timing, settings.since
        self._reports = settings.initial or settings.since is not None
        """False until the files that the consumer does not want to hear of have been read."""
        self._known = KnownFiles(self._timing, self._could_match)
        self._folders = Folders(query, self._known.ignored)
        self._losses = Losses(self._folders, self._known.reported)
        self._checks = Checks()
        self.inbox = Inbox(self._timing, self._folders.reach_of)
        self.source = WatchingSource(reader, self.inbox, self._checks, settings.max_watches, self._timing.poll_interval)
        self._walk: Walk | None = None
        """The last walk of everything, while later ones can go by its plan."""
        self.has_begun = False
        self.batch: Changes | None = None
        self._owes_first_batch = True
        self._told_problems: set[Problem] = set()
        self._had_ignored_files = False
        self._looked_at = self._rest_until = 0.0
        self._next_poll = self._next_due = self._next_retry = math.inf
        self._retry_interval = self._timing.poll_interval

    def due(self) -> float:
        """When the next rescan should begin, by `time.monotonic`, if nothing more happens."""
        if self._owes_first_batch:
            return 0.0
        return max(self._rest_until, self.inbox.due(min(self._next_poll, self._next_due, self._next_retry)))

    def new_rescan(self) -> Rescan:
        """The next rescan. It decides what to read only once it runs."""
        return Rescan(self._folders, self._begin, self._conclude)

    # What to read

    def _begin(self) -> Request:
        if self._since is not None:
            self._resume(self._since)
            self._since = None
        with self.source.feed.lock:
            self.source.feed.drain()
            backlog = self.inbox.begin_rescan()
            self._looked_at = now = time.monotonic()
        polls = self._next_poll <= now
        if polls:
            self._next_poll = math.inf
        if self._walk and not backlog.is_everything and now < self._next_retry:
            mounts, local = read_mounts(self.source.reader), self._checks.local
            # The shared timer may not have come round yet, and a file must never be judged by a deny rule's old text.
            if not self._checks.is_outdated(local, signatures_of(local, self.source.reader, mounts), mounts):
                request = self._partial_request(self._walk, backlog, polls, mounts)
                if request:
                    return request
        return Request(Walk(self._query, self.source, is_lenient=True), EVERYTHING, {})

    def _resume(self, since: bytes | list[object]) -> None:
        if isinstance(since, bytes):
            resumed, roots = checkpoint.decode(self._query, since), []
        else:
            resumed, roots = checkpoint.from_record(self._query, since), list(self._query.policy.innermost_roots())
        for key, files in resumed.files.items():
            self._known.reported.put(key, files)
            self._folders.link(key)
        self._losses.resume(resumed.mount_points, map(as_folder, roots))

    def _partial_request(self, walk: Walk, backlog: Backlog, polls: bool, mounts: Mounts) -> Request | None:
        """The request for just what may have changed, or None if the plan itself is in doubt."""
        assert walk.plan
        if _has_aliases(walk.tree.roots.all):
            return None
        folders, lost = self._folders, self._losses.keys
        barred = {real for real in backlog.touched if not os.access(real, os.R_OK | os.X_OK, effective_ids=True)}
        if not barred.isdisjoint(folders.on_the_way):
            return None
        tops = {key for real in backlog.folders | barred for key in folders.keys_of(real)}
        names = self._known.take_due(self._looked_at)
        if polls:
            tops |= folders.unwatched | lost
            if all(walk.plan.key_of(start) in tops for start in walk.plan.starts):
                return None
            for check in self._polled_entries():
                backlog.names.setdefault(check.folder, {})[check.name] = check.is_link
        for real, depths in backlog.names.items():
            for key in folders.keys_of(real):
                names.setdefault(key, set()).update(depths)
                # Below a name that is no known folder there is nothing to spare.
                tops.update(
                    top for name, is_deep in depths.items() if (top := f"{key}{name}/") not in folders.by_key or is_deep
                )
        tops = {top for top in tops if not is_at_or_below(parent_of(top), tops)}
        for top in tops:
            names.setdefault(parent_of(top), set()).add(name_of(top))
        for key in list(names):
            folder = folders.by_key.get(key)
            if not (folder and folder.entrances) or is_at_or_below(key, tops) or is_at_or_below(key, lost):
                del names[key]
        tops = {top for top in tops if not is_at_or_below(parent_of(top), lost)}
        starts = [start for start in walk.plan.starts if is_at_or_below(walk.plan.key_of(start), tops)]
        checks = self._checks.remote_tasks(self.source.reader) if polls else []
        return Request(walk.again(mounts, starts), tops, names, checks)

    def _polled_entries(self) -> list[EntryCheck]:
        """The entries that stat cannot vouch for. A link is among them if a rule on its way could change unseen."""
        checks = self._checks.all_entries()
        is_way_watched = not checks or self._folders.on_the_way <= self.source.subscription.watches.keys()
        return [check for check in checks if check.expected is None or (check.is_link and not is_way_watched)]

    # What to make of it

    def _conclude(self, rescan: Rescan) -> Iterator[None]:
        self.source.refresh()  # A write that the rescan saw half of must show in the hints.
        request, failure = rescan.request, rescan.failure
        if not self.has_begun and (error := failure or next(filter(None, request.walk.lost_starts.values()), None)):
            raise error
        difference = Difference(self._looked_at, rescan.notes)
        # A share that went away during the rescan would look as if its files had been removed.
        has_mounts = self._losses.mount_points() and not failure
        if has_mounts and self._have_mounts_changed(request.walk):
            self._start_over()
        elif not failure:
            yield from self._merge(rescan, difference)
        elif request.tops is EVERYTHING:
            path = failure.filename or to_native(self._query.policy.innermost_roots()[0])
            self._walk, self._losses.problems = None, {path: problem_of(failure, path)}
            self._checks.local = {}
        else:
            self._start_over()
        with self.source.feed.lock:
            for real, names in difference.used_hints.items():
                self.inbox.forget(real, names - difference.needed_hints.get(real, set()), self._looked_at)
            self.inbox.end_rescan()
        self._schedule()
        yield from self._make_batch(difference)

    def _have_mounts_changed(self, walk: Walk) -> bool:
        mounts, roots = read_mounts(self.source.reader), [root.real for root in walk.tree.roots.all]
        return mounts is not walk.tree.mounts and mounts.around(roots) != walk.tree.mounts.around(roots)

    def _start_over(self) -> None:
        with self.source.feed.lock:
            self.inbox.look_at_everything()

    def _merge(self, rescan: Rescan, difference: Difference) -> Iterator[None]:
        walk, tops, folders = rescan.request.walk, rescan.request.tops, self._folders
        # A slice on a mount that was given up may still come back, and add to the notes.
        readings, lost_before = rescan.notes.readings.copy(), self._losses.keys
        self._losses.update(rescan, readings)
        lost = self._losses.keys
        readings = {
            key: reading
            for key, reading in readings.items()
            if not is_at_or_below(key, lost) and not (reading.names and reading.folder.real in rescan.unexamined)
        }
        self._note_plan(rescan, readings, lost_before)
        for key, reading in readings.items():
            if reading.names is None:
                folders.put(key, reading.folder)
            yield
        unused: set[str] = set()
        for key in [key for top in tops for key in reversed(folders.subtree(top))]:
            if key not in readings and not is_at_or_below(key, lost):
                unused.update([folders.by_key[key].real] if key in folders.by_key else ())
                folders.remove(key)
                self._checks.entries.pop(key, None)
                self._known.remove(key, difference)
            yield
        unknown: dict[str, set[str]] = {}
        for key in lost:
            unknown.setdefault(parent_of(key), set()).add(name_of(key))
        for key, reading in readings.items():
            self._merge_folder(rescan, key, reading, unknown.get(key, ()), difference)
            yield
        self._look_for_hard_links(rescan.notes.hard_linked, difference)
        self._stop_watching(unused, tops is EVERYTHING)
        with self.source.feed.lock:
            for real in rescan.unexamined:
                self.inbox.look_at_folder(real)
        logger.debug("a watch looked into %d folders, below %s", len(readings), walk.query.policy.roots)

    def _merge_folder(
        self, rescan: Rescan, key: str, reading: Reading, unknown: Collection[str], difference: Difference
    ) -> None:
        parts = reading.parts
        if len(parts) > 1:  # Where roots overlap, a file is reported under the first.
            roots = [to_native(root.shown) for root in rescan.request.walk.tree.roots.all]
            parts = tuple(sorted(parts, key=lambda part: roots.index(part.root)))
        files = united([part.files for part in parts])
        if self._reports:
            hints = self.inbox.hints_for(reading.folder.real, reading.names)
            self._known.update(key, reading, files, hints, unknown, difference)
        else:
            self._known.accept(key, reading, files)
        checks = self._checks.entries.pop(key, {})
        for name in list(checks) if reading.names is None else reading.names:
            checks.pop(name, None)
        checks |= rescan.notes.checks.get(key, {})
        if checks:
            self._checks.entries[key] = checks

    def _note_plan(self, rescan: Rescan, readings: Mapping[str, Reading], lost_before: set[str]) -> None:
        """Keep what later rescans go by, and what shows that they no longer can."""
        walk, folders, now = rescan.request.walk, self._folders, time.monotonic()
        assert walk.plan
        if rescan.request.tops is EVERYTHING:
            self._walk, self._next_retry, folders.on_the_way = walk, math.inf, set()
            folders.names_on_the_way = {fold(name) for start in walk.plan.starts for name in start.names}
            keys = map(walk.plan.key_of, walk.plan.starts)
            self._checks.begin(walk, {key: readings[key].signature for key in keys if key in readings})
            if not walk.tree.has_reported_faults:
                self._retry_interval = self._timing.poll_interval
        elif any(start.shown in lost_before - self._losses.keys for start in walk.plan.starts):
            self._start_over()  # A start that is back may be another folder, or be spelled in another case.
        folders.on_the_way |= walk.tree.opened_folders()
        self._checks.add_files_read(walk)
        if walk.tree.has_reported_faults and self._next_retry == math.inf:
            # A rule file may have failed for want of a descriptor, and no event would tell when that is over.
            self._next_retry, self._retry_interval = now + self._retry_interval, 2 * self._retry_interval

    def _could_match(self, key: str, names: list[str]) -> Collection[str]:
        assert self._walk
        return self._folders.could_match(self._walk, key, names)

    def _look_for_hard_links(self, hard_linked: set[str], difference: Difference) -> None:
        """Have the other names of modified files looked at, since a write is announced under one name only."""
        modified = difference.modified.items() if hard_linked else ()
        records = [record for key, files in modified for name, record in items_in(files) if key + name in hard_linked]
        if len(records) > _MOST_SEARCHES_FOR_HARD_LINKS:
            self._start_over()
            return
        for record in records:
            for key, name in self._known.reported.with_identity(Entry.of(record).identity):
                if folder := self._folders.by_key.get(key):
                    with self.source.feed.lock:
                        self.inbox.look_at(folder.real, name, is_deep=False)

    def _stop_watching(self, unused: set[str], is_whole: bool) -> None:
        subscription = self.source.subscription
        for real in unused.union(subscription.watches.copy() if is_whole else ()):
            if real not in self._folders.on_the_way and not self._folders.keys_of(real):
                with self.source.feed.lock:
                    subscription.end(real)
                    self.inbox.forget(real, None, math.inf)

    def _schedule(self) -> None:
        now = time.monotonic()
        # Resting for a part of the time that a rescan took lets events merge when changes never stop.
        self._rest_until = now + max(_SHORTEST_REST, min(_LONGEST_REST, (now - self._looked_at) / 2))
        self._next_due = self._known.next_due() if self._walk else math.inf
        if not self._walk:
            self._next_retry = math.inf
        has_blind_spots = self._folders.unwatched or self._losses.keys or self._checks.remote or self._polled_entries()
        if not self._walk or has_blind_spots:
            self._next_poll = min(self._next_poll, now + self._timing.poll_interval)

    def _make_batch(self, difference: Difference) -> Iterator[None]:
        known, problems = self._known, set(self._losses.problems.values())
        has_news = difference or difference.mentions_a_held_file or not problems <= self._told_problems
        if self._reports and (
            self._owes_first_batch or has_news or (known.ignored_count and not self._had_ignored_files)
        ):
            encode = partial(checkpoint.encode, self._query, known.reported.snapshot(), self._losses.mount_points())
            batch = Changes(sorted(problems, key=attrgetter("path")), known.ignored_count, encode)
            yield from batch._fill(difference, known.unfinished())
            self.batch, self._owes_first_batch = batch, False
        self._told_problems, self._had_ignored_files = problems, bool(known.ignored_count)
        self.has_begun = self._reports = True


def _has_aliases(roots: list[Root]) -> bool:
    """Whether a root lies inside another under a different path. Only a whole walk tells their duplicates apart."""
    inside = [(inner, outer) for inner in roots for outer in roots if inner.real.startswith(outer.real)]
    return any(inner.shown != outer.shown + inner.real[len(outer.real) :] for inner, outer in inside)

"""Decides when a watch looks next, and at what.

How it works: a change takes one of three paths. An event for a name in a known folder has that one name looked at.
If a folder came or went, or its rules changed, the walk starts from that folder. Anything else runs the query again:
a change to a root, a mount or one of git's files, or a lost event. A poll rescans what events do not cover. Where
events are only tips, a *sweep* runs the query again now and then, in case one was lost.

What it guarantees: a folder is watched before it is read, and the backlog is taken before that. So a change is
either seen by a rescan or left for the next.
"""

import math
import os
import time
from collections.abc import Mapping
from posixpath import basename

from aioglob._feed.events import EventKind, FolderEvent
from aioglob._fs.mounts import Mounts, read_mounts
from aioglob._fs.paths import name_of, parent_of
from aioglob._fs.roots import Root
from aioglob._match.names import fold
from aioglob._visible.policy import Query
from aioglob._walk.walk import Walk
from aioglob._watch.events.checks import EntryCheck, failing, signatures_of
from aioglob._watch.events.inbox import Backlog, Reach
from aioglob._watch.look.findings import FolderNotes
from aioglob._watch.look.look import EVERYTHING, Request
from aioglob._watch.look.losses import Losses
from aioglob._watch.look.source import WatchingSource
from aioglob._watch.report.known import KnownFiles
from aioglob._watch.state.finishing import Timing
from aioglob._watch.state.folders import Folders, is_at_or_below

_SHORTEST_REST = 0.01
_LONGEST_REST = 1.0
# These two lie a little under the tenth and the 2% that the manual states, which leaves room for the checks.
_POLL_SHARE = 0.09
"""The share of a core that polls may take, unless the caller has given their interval."""
_SWEEP_SHARE = 0.015
"""The share of the time, and of a core, that sweeps may take."""


class Planner:
    """The plan and the schedule of one watch. All times are by `time.monotonic`."""

    def __init__(
        self, query: Query, timing: Timing, source: WatchingSource, folders: Folders, known: KnownFiles, losses: Losses
    ) -> None:
        self._timing = timing
        self._query = query
        self._source = source
        self._folders = folders
        self._known = known
        self._losses = losses
        self.walk: Walk | None = None
        """The last walk of everything, while later ones can go by its plan."""
        self.looked_at = 0.0
        """When the last rescan began."""
        self._rest_until = 0.0
        self._ended_at = 0.0
        self._has_polled = self._has_swept = False
        """What the last rescan was. Any that runs the whole query serves as a sweep."""
        self._next_poll = self._next_sweep = self._next_release = self._next_retry = math.inf
        self._failing_since = time.monotonic()
        """When the latest problem with a rule file began."""

    def due(self) -> float:
        """When the next rescan should begin, if nothing more happens. The event loop may ask."""
        other_work_at = min(self._next_poll, self._next_sweep, self._next_release, self._next_retry)
        return max(self._rest_until, self._source.inbox.due(other_work_at))

    def request(self) -> Request:
        """Take the backlog, and say what a rescan is to do about it."""
        source = self._source
        with source.feed.lock:
            source.feed.drain()
            backlog = source.inbox.begin_rescan()
            self.looked_at = time.monotonic()
        polls = self._next_poll <= self.looked_at
        if polls:
            self._next_poll = math.inf
        for path in source.rule_files.begin_rescan(self.looked_at):
            change = FolderEvent(parent_of(path), EventKind.TOUCHED, basename(path))
            backlog.folders.add(change.folder)
            backlog.is_everything |= self._folders.reach_of(change) is not Reach.FOLDER
        request = None
        if self.walk and not backlog.is_everything and self.looked_at < min(self._next_retry, self._next_sweep):
            mounts = read_mounts(source.reader)
            if self._check_rules(self.walk, backlog, mounts) and not _has_aliases(self.walk.tree.roots.all):
                request = self._partial_request(self.walk, backlog, polls, mounts)
        self._has_polled, self._has_swept = polls, not request
        return request or Request(Walk(self._query, source, is_lenient=True), EVERYTHING, {})

    def _check_rules(self, walk: Walk, backlog: Backlog, mounts: Mounts) -> bool:
        """Add the folders whose rule files have changed to a backlog, and say whether the walk's plan still holds.

        The shared timer may not have come round yet, and a file must never be judged by a deny rule's old text.
        """
        checks = self._source.checks
        checks.add_files_read(walk)  # A scout may have read some since the last rescan.
        shown_paths = [
            each for real in (*backlog.names, *backlog.folders) for each in self._folders.shown_paths_of(real)
        ]
        marks = checks.marks_at_and_above([*shown_paths, *self._known.held])
        signatures = signatures_of([*checks.local, *(check.path for check in marks)], self._source.reader, mounts)
        backlog.folders.update(check.folder for check in failing(marks, signatures))
        return not checks.is_outdated(checks.local, signatures, mounts)

    def _partial_request(self, walk: Walk, backlog: Backlog, polls: bool, mounts: Mounts) -> Request | None:
        """The request for just what may have changed, or None if the plan itself is in doubt."""
        folders, lost = self._folders, self._losses.lost
        barred = {real for real in backlog.touched if not os.access(real, os.R_OK | os.X_OK, effective_ids=True)}
        tops = {shown for real in backlog.folders | barred for shown in folders.shown_paths_of(real)}
        if polls:
            tops |= folders.unwatched | lost
            for check in self._polled_entries():
                backlog.add(check.folder, check.name, is_deep=check.is_link)
        if barred & folders.on_the_way or all(walk.starts.shown_path_of(start) in tops for start in walk.starts.all):
            return None
        names = self._known.due_at(self.looked_at)
        for real, entries in backlog.names.items():
            for shown in folders.shown_paths_of(real):
                names.setdefault(shown, set()).update(entries)
                below = {f"{shown}{name}/": is_deep for name, is_deep in entries.items()}
                tops.update(top for top, is_deep in below.items() if is_deep or top not in folders.by_shown)

        def is_open_to_a_look(shown: str) -> bool:
            return not (is_at_or_below(shown, tops) or is_at_or_below(shown, lost))

        # The walk gets to a top by way of its name in the folder above, or else by way of a start.
        tops = {top for top in tops if is_open_to_a_look(parent_of(top))}
        for top in tops:
            names.setdefault(parent_of(top), set()).add(name_of(top))
        names = {shown: each for shown, each in names.items() if shown in folders.by_shown and is_open_to_a_look(shown)}
        starts = [start for start in walk.starts.all if is_at_or_below(walk.starts.shown_path_of(start), tops)]
        checks = self._source.checks.remote_tasks(self._source.reader, polls)
        return Request(walk.again(mounts, starts), tops, names, checks)

    def _polled_entries(self) -> list[EntryCheck]:
        """The entries that stat cannot vouch for. A link is among them if a rule on its way could change unseen."""
        checks = self._source.checks.all_entries()
        is_way_watched = not checks or all(map(self._source.is_watched, self._folders.on_the_way))
        return [check for check in checks if check.expected is None or (check.is_link and not is_way_watched)]

    def learn(self, request: Request, by_folder: Mapping[str, FolderNotes], has_new_problems: bool) -> None:
        """Keep from a rescan what later ones go by, and what shows that they no longer can."""
        walk, folders, checks = request.walk, self._folders, self._source.checks
        if request.tops is EVERYTHING:
            self.walk, self._next_retry, folders.on_the_way = walk, math.inf, set()
            folders.names_on_the_way = {fold(name) for start in walk.starts.all for name in start.names}
            shown_paths = map(walk.starts.shown_path_of, walk.starts.all)
            checks.begin(walk, {shown: by_folder[shown].signature for shown in shown_paths if shown in by_folder})
        folders.on_the_way |= walk.tree.opened_folders()
        checks.add_files_read(walk)
        if walk.tree.has_file_problems and (has_new_problems or self._next_retry == math.inf):
            # A rule file may have failed for want of a descriptor, and no event would tell when that is over.
            # Other problems last, so each wait is as long as the problem is old.
            now = time.monotonic()
            if has_new_problems:
                self._failing_since = now
            self._next_retry = now + max(self._source.poll_interval, now - self._failing_since)

    def drop_plan(self) -> None:
        """Note that the query could not be run at all. Each poll tries again."""
        self.walk, self._next_retry, self._source.checks.local = None, math.inf, {}

    def schedule(self) -> None:
        """Set the times that no event decides, after a rescan."""
        now = self._ended_at = time.monotonic()
        # Resting for a part of the time that a rescan took lets events merge when changes never stop.
        self._rest_until = now + max(_SHORTEST_REST, min(_LONGEST_REST, (now - self.looked_at) / 2))
        next_release = min(self._known.next_due(self._losses.lost), self._source.rule_files.next_due())
        self._next_release = next_release if self.walk else math.inf
        needs_polls = self._folders.unwatched or self._losses.lost or self._source.checks.remote
        if self._next_poll == math.inf and (needs_polls or not self.walk or self._polled_entries()):
            self._next_poll = now + self._source.poll_interval

    def note_cost(self, cpu_seconds: float) -> None:
        """Put off the next poll and sweep for as long as the last one's cost demands. The event loop calls this."""
        has_events = self._source.tips.are_flowing() or self._source.subscription.watches
        has_cost_as_much_as_a_poll = self._has_polled or (self._has_swept and not has_events)
        if has_cost_as_much_as_a_poll and self._timing.poll_interval is None:
            self._next_poll = max(self._next_poll, self.looked_at + cpu_seconds / _POLL_SHARE)
        if self._has_swept:
            rest = max(self._source.poll_interval, max(cpu_seconds, self._ended_at - self.looked_at) / _SWEEP_SHARE)
            self._next_sweep = self._ended_at + rest if self._source.tips.are_flowing() else math.inf


def _has_aliases(roots: list[Root]) -> bool:
    """Whether a root lies inside another under a different path. Only a whole walk tells their duplicates apart."""
    inside = [(inner, outer) for inner in roots for outer in roots if inner.real.startswith(outer.real)]
    return any(inner.shown != outer.shown_path(inner.real) for inner, outer in inside)

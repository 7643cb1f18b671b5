"""Decides what a rescan looks at.

A change takes one of three paths:

- After an event for a file in a known folder, just that name is looked at.
- If a folder came or went, or its rules changed, it is read with all below it. A path that is read so is a *top*.
- Anything else has the whole query run again: a change to a root, a mount or one of git's files, or a lost event.

The first two paths go by the *plan* of the last walk of everything, which is its roots, starts and git settings.
"""

import math
import os
from collections.abc import Mapping
from posixpath import basename

from aioglob._feed.events import EventKind, FolderEvent
from aioglob._fs.mounts import Mounts, read_mounts
from aioglob._fs.paths import folders_at_and_above, is_at_or_below, name_of, parent_of
from aioglob._fs.roots import Root
from aioglob._match.names import fold
from aioglob._visible.policy import Query
from aioglob._watch.events.backlog import Backlog
from aioglob._watch.events.checks import EntryCheck, failing, signatures_of
from aioglob._watch.events.reach import Reach
from aioglob._watch.knowledge import Knowledge
from aioglob._watch.look.findings import FolderFindings
from aioglob._watch.look.look import Request
from aioglob._watch.look.source import WatchingSource
from aioglob._watch.look.walk import WatchWalk


class Planner:
    """Turns each backlog of one watch into a request for a look."""

    def __init__(self, query: Query, source: WatchingSource, knowledge: Knowledge) -> None:
        self._query = query
        self._source = source
        self._checks = source.checks
        self._folders = knowledge.folders
        self._files = knowledge.files
        self._losses = knowledge.losses
        self.whole_walk: WatchWalk | None = None
        """The last walk of everything, which holds the plan. It is None until the query has been run with success."""
        self._missing_starts: set[str] = set()
        """The starts that are neither there nor lost, such as a `path` that has been removed."""

    # Before a look

    def request_for(self, backlog: Backlog, is_poll: bool) -> Request:
        """What to look at for a backlog. A poll also looks at all that gets no events."""
        self._add_finished_rule_files(backlog)
        request = None
        if self.whole_walk and not backlog.is_everything:
            request = self._request_under(self.whole_walk, backlog, is_poll)
        return request or Request.for_everything(WatchWalk.of_everything(self._query, self._source))

    def _add_finished_rule_files(self, backlog: Backlog) -> None:
        """Have each rule file read again whose rewrite has just finished, as if it had an event."""
        for path in self._source.rule_files.begin_rescan(backlog.taken_at):
            event = FolderEvent(parent_of(path), EventKind.TOUCHED, basename(path))
            backlog.folders.add(event.folder)
            if self._source.inbox.reaches.of(event) is not Reach.FOLDER:  # An example is git's global ignore file.
                backlog.is_everything = True

    def _request_under(self, whole_walk: WatchWalk, backlog: Backlog, is_poll: bool) -> Request | None:
        """The request for just what may have changed, or None if the whole query has to be run after all."""
        mounts = read_mounts(self._source.reader)
        if not self._check_rules(whole_walk, backlog, mounts) or _has_aliases(whole_walk.roots):
            return None
        barred = {real for real in backlog.touched_folders if not _may_read(real)}
        if barred & self._folders.on_the_way:
            return None

        tops = {shown for real in backlog.folders | barred for shown in self._folders.shown_paths_of(real)}
        if is_poll:
            tops |= self._folders.unwatched | self._losses.lost
            for check in self._polled_entries():
                backlog.add_entry(check.folder, check.name, is_deep=check.is_link)
        if all(start in tops for start in whole_walk.starts_as_found()) or (is_poll and self._may_miss_a_new_start()):
            return None

        names = self._files.due_at(backlog.taken_at)
        self._add_entries(backlog, names, tops)
        return self._without_overlaps(whole_walk, names, tops, mounts, is_poll)

    def _check_rules(self, whole_walk: WatchWalk, backlog: Backlog, mounts: Mounts) -> bool:
        """Add to a backlog the folders whose rule files have changed unseen, and say whether the plan still holds.

        The monitor makes the same checks, but it may not have come round yet. A file must never be judged by the
        outdated text of a deny rule.
        """
        checks = self._checks
        # A scout may have read further files since the last rescan.
        checks.add_files_read(whole_walk.files_read(), whole_walk.mounts, whole_walk.began)
        shown_paths = list(self._files.held)
        for real in (*backlog.entries, *backlog.folders):
            shown_paths += self._folders.shown_paths_of(real)
        rule_files = checks.of_rule_files_for(shown_paths)

        paths = [*checks.of_the_plan, *(check.path for check in rule_files)]
        signatures = signatures_of(paths, self._source.reader, mounts)
        backlog.folders.update(check.folder for check in failing(rule_files, signatures))
        return not checks.is_plan_outdated(checks.of_the_plan, signatures, mounts)

    def _add_entries(self, backlog: Backlog, names: dict[str, set[str]], tops: set[str]) -> None:
        """Add a backlog's entries to the single `names`, under each shown path of their folder.

        Only the look will show whether a name is, or was, that of a folder. So each entry is made a top too, which for
        a file means no further work. A known folder is made a top only if it has come or gone, and not for a `chmod`.
        """
        for real, entries in backlog.entries.items():
            for shown in self._folders.shown_paths_of(real):
                names.setdefault(shown, set()).update(entries)
                for name, is_deep in entries.items():
                    below = f"{shown}{name}/"
                    if is_deep or below not in self._folders.by_shown:
                        tops.add(below)

    def _without_overlaps(
        self, whole_walk: WatchWalk, names: dict[str, set[str]], all_tops: set[str], mounts: Mounts, is_poll: bool
    ) -> Request:
        """The request for some single names and tops, less those that lie in another top or in a lost folder."""
        covered = all_tops | self._losses.lost
        tops = {top for top in all_tops if not is_at_or_below(parent_of(top), covered)}
        # The walk enters `src/new/` only when it finds the name `new` in `src/`, so that name is looked at too. A top
        # that is a start of the query has no known folder above it, and `again` has the walk begin there.
        for top in tops:
            names.setdefault(parent_of(top), set()).add(name_of(top))
        names = {
            shown: in_folder
            for shown, in_folder in names.items()
            if shown in self._folders.by_shown and not is_at_or_below(shown, covered)
        }
        checks = self._checks.remote_tasks(is_poll)
        return Request(whole_walk.again(mounts, tops), is_whole=False, tops=tops, names=names, checks=checks)

    def _polled_entries(self) -> list[EntryCheck]:
        """The entries that the monitor's checks cannot vouch for.

        Those are the entries on which stat might hang. All links are among them if some folder on the way to a link's
        target is not watched, since a rule there could change unseen.
        """
        checks = self._checks.of_entries()
        if not checks:
            return []
        is_way_watched = self._is_way_watched()
        return [check for check in checks if check.expected is None or (check.is_link and not is_way_watched)]

    def _is_way_watched(self) -> bool:
        return all(self._source.is_watched(real) for real in self._folders.on_the_way)

    def _may_miss_a_new_start(self) -> bool:
        """Whether a start is missing, and no event would tell of its coming."""
        return bool(self._missing_starts) and not self._is_way_watched()

    # After a look

    def learn(self, request: Request, by_folder: Mapping[str, FolderFindings]) -> None:
        """Keep from a look what later looks go by, and what would show that they no longer can."""
        walk = request.walk
        if request.is_whole:
            self.whole_walk = walk
            self._folders.on_the_way = set()
            self._folders.names_on_the_way = {fold(name) for name in walk.names_on_the_way()}
            starts = {shown: by_folder[shown].signature for shown in walk.starts_as_found() if shown in by_folder}
            self._checks.begin(walk.roots, starts, walk.mounts)
        self._missing_starts = walk.unreached_starts() - self._losses.lost
        self._folders.on_the_way |= walk.folders_on_the_way()
        self._checks.add_files_read(walk.files_read(), walk.mounts, walk.began)

    def drop_plan(self) -> None:
        """Note that the query could not be run at all. Each poll tries again."""
        self.whole_walk = None
        self._checks.of_the_plan = {}

    def needs_polls(self) -> bool:
        """Whether anything can change without an event, and without the monitor's checks noticing."""
        if not self.whole_walk or self._folders.unwatched or self._losses.lost or self._checks.has_remote_paths:
            return True
        return bool(self._polled_entries()) or self._may_miss_a_new_start()

    def next_release(self) -> float:
        """When the first held file or rule file may be finished, by `time.monotonic`."""
        if not self.whole_walk:
            return math.inf
        return min(self._files.next_due(self._losses.lost), self._source.rule_files.next_due())


def _may_read(folder: str) -> bool:
    return os.access(folder, os.R_OK | os.X_OK, effective_ids=True)


def _has_aliases(roots: list[Root]) -> bool:
    """Whether a root lies inside another root under a different path.

    The same file then has two paths, and only a walk of everything knows under which of them to report it.
    """
    by_real = {root.real: root for root in roots}
    for root in roots:
        for folder in folders_at_and_above(root.real):
            if folder in by_real and root.shown != by_real[folder].shown_path(root.real):
                return True
    return False

"""One query's walk, in slices. It blocks, and knows nothing of who runs the slices or in what order.

How it works: the walk hands out work, and each piece of work that is run hands out more. A `Visit` is some
folders to read, and a `Task` is anything else. Every folder takes one route: its page is read, a view is taken
of the page, and the step applies the patterns to the view. The matches then get their sizes and times, and
claim their places under the limit.

What it guarantees: slices may run at once on several threads, and the matches do not depend on their order.
A folder that could not be read is a problem, and a root or `path` that is lost is an error.
"""

import errno
import os
from collections import deque
from collections.abc import Sequence
from functools import partial

from aioglob._cache.source import Source, Workload
from aioglob._fs import status
from aioglob._fs.mounts import Lane, Mounts
from aioglob._fs.page import VANISHED
from aioglob._fs.paths import as_folder, folders_at_and_above, inner
from aioglob._fs.roots import Location, Root, os_error, resolve_roots, to_native
from aioglob._fs.status import identity, is_folder
from aioglob._match.patterns import Context, Glob
from aioglob._model.counts import Counts
from aioglob._threads import Quota
from aioglob._visible.policy import Query
from aioglob._visible.route import Route
from aioglob._visible.tree import Tree
from aioglob._walk.duplicates import Duplicates
from aioglob._walk.moves import MoveDetector
from aioglob._walk.start.opening import open_tree
from aioglob._walk.start.plan import Plan, parse_patterns
from aioglob._walk.start.starts import Starts
from aioglob._walk.step.step import Step
from aioglob._walk.work.found import Found, filtered, first_of, with_stats
from aioglob._walk.work.routine import Routine, task_of
from aioglob._walk.work.units import Outcome, Phase, Task, Visit, Walker

_STARTS_PER_SLICE = 32


class Walk(Walker):
    """The work of one query. It stops at `halt_at` matches. Making it does nothing yet.

    A watch's walk `is_lenient`. It goes on without a root or `path` that is lost, and says nothing of folders
    that move or vanish, since the watch will hear of those by itself.
    """

    # Starting up makes these two.
    tree: Tree
    starts: Starts

    def __init__(self, query: Query, source: Source, halt_at: int | None = None, is_lenient: bool = False) -> None:
        super().__init__(task_of(self._start_up()))
        self.query, options = query, query.options
        self.source = source
        self.halt_at = halt_at
        self.began = status.clock()
        self._quota = Quota(halt_at)
        self._needs_stat = options.needs_stat
        # Under a deadline, names come before times: an exact total is worth more than a perfect order.
        may_put_off_stats = options.timeout is not None and options.order != "none" and not options.has_filters
        self._stats_before_names = Quota(options.limit if may_put_off_stats else None)
        self._start_identities: dict[str, bytes] = {}
        self._is_lenient = is_lenient
        self._has_begun = False
        self._move_detector: MoveDetector | None = None
        self._duplicates: Duplicates | None = None
        self.unread: set[str] = set()
        """The inner paths, as they are reported and with a last slash, below which matches may be missing."""
        self.lost_starts: dict[Location, OSError | None] = {}
        """The starts that a lenient walk could not reach, each with the error that another would have raised."""

    def again(self, mounts: Mounts, starts: Sequence[Location]) -> "Walk":
        """A watch's later walk under the same context and plan, which are all that it shares with this one.

        It begins at some of the starts, and runs any other work that it is given. It does not drop duplicates.
        """
        later = Walk(self.query, self.source, is_lenient=True)
        self.tree.files.forget_links()
        later.tree = Tree(self.tree.context, mounts, later.problems)
        later.starts = Starts(self.starts.plan, later.tree, self.starts.known_but_for(starts))
        later._rounds = deque(map(later._task_for, starts))
        later._has_begun = True
        return later

    def has_begun(self) -> bool:
        """It has once it has started up. Even with a limit of 0, a missing root is an error."""
        return self._has_begun

    def has_enough(self) -> bool:
        """See `Walker.has_enough`."""
        return self._has_begun and self._quota.is_spent()

    def next_round(self) -> list[Task]:
        """The next of several starts that overlap, and after the last, the check for folders that moved."""
        return super().next_round() or (self._move_detector.closing_tasks() if self._move_detector else [])

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        return self.tree.source_for(visit.lane).next_page(visit.folders, most_reads)

    # Getting started

    def _start_up(self) -> Routine[Outcome]:
        """Everything that comes before the first visit, in the order in which it happens."""
        query = self.query
        globs = parse_patterns(query, Context(query.policy.innermost_roots()))
        aliases = _absolute_paths_elsewhere(query, globs)
        self.tree, pause = yield from open_tree(query, self.source, self.problems, aliases, self._is_lenient)
        plan = Plan(self.tree, query, globs)
        self.starts = Starts(plan, self.tree, known={})
        self._duplicates = Duplicates(self.tree.roots.all)
        if not self._is_lenient:
            self._move_detector = MoveDetector(self.tree, self.began)

        def may_read_now(start: Location) -> bool:
            lane = self.starts.lane(start)
            return lane == pause.lane or not lane.is_remote

        outcome = Outcome()
        if plan.has_overlaps:
            # The starts take turns, so that the first to hold a file reports it. But a `path` that is missing has
            # to raise its error before any match is delivered.
            for number, base in enumerate(() if self._is_lenient else filter(may_read_now, plan.bases), 1):
                self.starts.reach(base)
                if not number % _STARTS_PER_SLICE:
                    yield pause
            self._rounds += map(self._task_for, plan.starts)
        else:
            for number, start in enumerate(plan.starts, 1):
                started = self._start(start) if may_read_now(start) else Outcome([self._task_for(start)])
                outcome.work += started.work
                outcome.counts.add(started.counts)
                if not number % _STARTS_PER_SLICE:
                    yield pause
        self._has_begun = True
        return outcome

    def _task_for(self, start: Location) -> Task:
        return Task(partial(self._start, start), self.starts.lane(start), [to_native(start.shown)])

    def _start(self, start: Location) -> Outcome:
        """Read the way to a start, which leads to its first visit."""
        outcome = Outcome()
        try:
            visit = self.starts.visit(start) if self._is_still_there(start.root) else None
        except OSError as error:
            if not self._is_lenient:
                raise
            self.lost_starts[start] = error
            return outcome
        if self.starts.is_unreadable(start):
            self.lost_starts[start] = None
        if visit:
            self._start_identities.setdefault(visit.folders[0], b"")
            outcome.work.append(visit)
        # Only the way to a start is counted, since that to a link's target could tell of a denied folder.
        outcome.counts, self.tree.opened = self.tree.opened, Counts()
        return outcome

    def _is_still_there(self, root: Root) -> bool:
        """Look at a root that has been taken as it is spelled. It raises `OSError` if that is missing."""
        if root.identity or not self.tree.is_reachable:
            return True
        (resolved,) = resolve_roots([root.shown], self.tree.reader)
        if resolved.real != root.real:
            cause = "Its mount answered too late for it to be searched"
            self.problems.report(to_native(root.shown), cause, "unresponsive")
        return resolved.real == root.real

    # Running a slice

    def run_task(self, task: Task) -> Outcome:
        """See `Walker.run_task`."""
        outcome = task.run()
        if self._has_begun:
            if task.phase is Phase.NAMES:
                self._finish_matches(outcome, task.lane)
            self.tree.report_file_problems()
        return outcome

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """See `Walker.run_visits`."""
        step, lane = Step(self.tree, self.query.options), visits[0].lane
        for visit, held in zip(visits, step.read(visits), strict=True):
            page, view = held.page, self.tree.viewer.view(held, visit.scopes)
            if self._start_identities.get(page.folders[0]) == b"":
                self._start_identities[page.folders[0]] = identity(page.signatures[0])
            for row in view.failed:
                self._report_failure(page.folders[row], visit.route, page.errors[row])
            if self._move_detector:
                self._move_detector.note(visit, held, view)
            step.visit(visit, view)
        self._finish_matches(step.outcome, lane)
        self.tree.report_file_problems()
        return step.outcome

    def _finish_matches(self, outcome: Outcome, lane: Lane) -> None:
        """Drop a slice's duplicates, add sizes and times, apply the limit, and count what is left."""
        counts = outcome.counts
        if self._duplicates:
            outcome.found, counts.ignored_files = self._duplicates.news(outcome.found, outcome.ignored)
        if self.starts.plan.has_overlaps:  # One start may pass over a folder that another searches.
            outcome.ignored_dirs = [path for path in outcome.ignored_dirs if path not in self.starts.searched_paths]
        matches = outcome.found
        is_put_off = self._needs_stat and bool(matches) and not self._stats_before_names.claim(sum(map(len, matches)))
        if is_put_off:
            blamed = [matches[0].route.way_into_lane()]
            outcome.work.append(Task(partial(self._stat_later, matches), lane, blamed, Phase.STATS))
        elif self._needs_stat:
            matches = self._with_stats(matches, counts)
        counts.matches = self._quota.claim(sum(map(len, matches)))
        outcome.seen = matches
        outcome.found = [] if is_put_off else first_of(matches, counts.matches)

    def _stat_later(self, matches: list[Found]) -> Outcome:
        outcome = Outcome()
        outcome.found = self._with_stats(matches, outcome.counts)
        return outcome

    def _with_stats(self, matches: list[Found], counts: Counts) -> list[Found]:
        known = [found for found in matches if found.stats is not None]
        unknown = [found for found in matches if found.stats is None]
        counts.disk_calls += sum(map(len, unknown))
        if unknown:
            known += with_stats(unknown, self.tree.reader, self._report_failure)
        if self.query.options.has_filters:
            known = [filtered(found, self.query.options) for found in known]
        return [found for found in known if found.count]

    def _report_failure(self, path: str, route: Route, error: int) -> None:
        if error in VANISHED:
            self._check_starts_above(path)
            if self._is_lenient:
                return
            cause = "Moved or removed during the search, so the files that were in it may be missing"
            self.problems.report(route.reported(path), cause, "moved", error)
        else:
            self.problems.report(route.reported(path), os.strerror(error), "unreadable", error)
        self.unread.add(as_folder(route.shown_path(path)))

    def _check_starts_above(self, vanished: str) -> None:
        """Raise if a folder vanished because a whole root or `path` did."""
        for folder in reversed(list(folders_at_and_above(vanished))):
            root, place = self.tree.roots.at(folder), self.starts.searched.get(folder)
            if root:
                expected, reported = root.identity, to_native(root.shown)
            elif place:
                expected, reported = self._start_identities.get(folder, b""), place.route.reported(folder)
            else:
                continue
            (signature,) = self.tree.reader.stat_paths([folder])
            if not is_folder(signature) or expected not in (b"", identity(signature)):
                raise os_error(errno.ENOENT, reported)


def _absolute_paths_elsewhere(query: Query, globs: Sequence[Glob]) -> list[str]:
    """The patterns and paths that are not spelled as inside a root. They may still lead there, through a link."""
    absolute = ["/" + "/".join(glob.segments) for glob in globs if glob.is_absolute]
    absolute += [path for path in map(inner, query.options.path or ()) if path.startswith("/")]
    roots = tuple(map(as_folder, query.policy.innermost_roots()))
    return [path for path in absolute if not as_folder(path).startswith(roots)]

"""One query's walk, in slices. It blocks, and knows nothing of who runs the slices or in what order.

How it works: the walk hands out work, and each piece of work that is run hands out more. A `Visit` is some
folders to read, and a `Task` is anything else. Every folder takes one route: its page is read, a view is taken
of the page, and the step applies the patterns to the view. The matches then get their sizes and times, and
claim their places under the limit.

What it guarantees: slices may run at once on several threads, and the matches do not depend on their order.
A folder that could not be read is a problem, and a root or `path` that is lost is an error.
"""

import copy
import errno
import os
import time
from collections.abc import Sequence
from functools import partial

from aioglob._cache.source import Source, Workload
from aioglob._fs import status
from aioglob._fs.mounts import NO_LANE, Lane, Mounts
from aioglob._fs.page import VANISHED
from aioglob._fs.paths import as_folder, inner, inner_pattern
from aioglob._fs.roots import Location, Root, os_error, resolve_roots, to_native
from aioglob._fs.status import identity, is_folder
from aioglob._fs.threads import Quota
from aioglob._match import patterns
from aioglob._match.patterns import Context, Glob
from aioglob._walk.found import Duplicates, Found, Route, filtered, first_of, with_stats
from aioglob._walk.moves import MoveDetector
from aioglob._walk.plan import Plan, Startup
from aioglob._walk.policy import Query
from aioglob._walk.step import Step
from aioglob._walk.tree import Tree
from aioglob._walk.work import Counts, Outcome, Phase, Problems, Task, Visit, Walker


class Walk(Walker):
    """The work of one query. It stops at `halt_at` matches. Making it does nothing yet.

    A watch's walk `is_lenient`. It goes on without a root or `path` that is lost, and says nothing of folders
    that move or vanish, since the watch will hear of those by itself.
    """

    tree: Tree
    plan: Plan | None = None
    _move_detector: MoveDetector | None = None
    _duplicates: Duplicates | None = None

    def __init__(self, query: Query, source: Source, halt_at: int | None = None, is_lenient: bool = False) -> None:
        super().__init__(Task(self._begin, NO_LANE))
        options = query.options._replace(exclude=tuple(map(inner_pattern, query.options.exclude)))
        self.query = Query(query.policy, tuple(map(inner_pattern, query.patterns)), options)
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
        self.unread: set[str] = set()
        """The inner paths, as they are reported and with a last slash, below which matches may be missing."""
        self.lost_starts: dict[Location, OSError | None] = {}
        """The starts that a lenient walk could not reach, each with the error that another would have raised."""

    def again(self, mounts: Mounts, starts: Sequence[Location]) -> "Walk":
        """A later walk under the same plan. It begins at some of the starts, and runs any other work that it is given.

        It does not drop duplicates, and is right only while the roots and `tree.files.seen` have not changed.
        """
        assert self.plan
        walk = copy.copy(self)
        walk.problems, walk.began, walk.unread, walk.lost_starts = Problems(), status.clock(), set(), {}
        walk.tree = self.tree.renewed(mounts, walk.problems)
        walk.plan = self.plan.renewed(walk.tree, starts)
        walk._rounds, walk._duplicates, walk._start_identities = walk._start_tasks(walk.plan, starts), None, {}
        return walk

    def has_begun(self) -> bool:
        """It has once it has got as far as the roots. Even with a limit of 0, a missing root is an error."""
        return self.plan is not None

    def next_round(self) -> list[Task]:
        """The next of several starts that overlap, and after the last, the check for folders that moved."""
        return super().next_round() or (self._move_detector.closing_tasks() if self._move_detector else [])

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        return self.tree.source_for(visit.lane).next_page(visit.folders, most_reads)

    # Getting started

    def _begin(self) -> Outcome:
        query = self.query
        globs = patterns.parse(query.patterns, query.options.exclude, Context(query.policy.innermost_roots()))
        absolute = ["/" + "/".join(glob.segments) for glob in globs if glob.is_absolute]
        absolute += [path for path in map(inner, query.options.path or ()) if path.startswith("/")]
        roots = tuple(map(as_folder, query.policy.innermost_roots()))
        # One that is not spelled as inside a root may still lead there, through a link that the plan must resolve.
        aliases = [path for path in absolute if not as_folder(path).startswith(roots)]
        make_plan = partial(self._make_plan, globs)
        return Startup(query, self.source, self.problems, aliases, make_plan, self._is_lenient).begin()

    def _make_plan(self, globs: list[Glob], tree: Tree, lane: Lane) -> Outcome:
        self.tree = tree
        self._move_detector = None if self._is_lenient else MoveDetector(tree, self.began)
        plan, outcome = Plan(tree, self.query, globs), Outcome()
        starts = self._start_tasks(plan, plan.starts)
        if plan.has_overlaps():
            self._duplicates = Duplicates(tree.roots.all)
            if not self._is_lenient:
                plan.reach_bases(lane)
            self._rounds += starts
        else:
            for task in starts:
                started = Outcome([task]) if task.lane.is_remote and task.lane != lane else task.run()
                outcome.work += started.work
                outcome.counts.add(started.counts)
        self.plan = plan
        return outcome

    def _start_tasks(self, plan: Plan, starts: Sequence[Location]) -> list[Task]:
        return [Task(partial(self._start, plan, start), plan.lane(start), [to_native(start.shown)]) for start in starts]

    def _start(self, plan: Plan, start: Location) -> Outcome:
        outcome = Outcome()
        try:
            visit = plan.visit(start) if self._is_still_there(start.root) else None
        except OSError as error:
            if not self._is_lenient:
                raise
            self.lost_starts[start] = error
            return outcome
        if plan.is_unreadable(start):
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
            self.problems.report(to_native(root.shown), "Its mount answered too late for it to be searched")
        return resolved.real == root.real

    # Running a slice

    def run_task(self, task: Task) -> Outcome:
        """See `Walker.run_task`."""
        outcome = task.run()
        if self.plan:
            if task.phase is Phase.NAMES:
                self._finish_matches(outcome, task.lane)
            self.tree.report_file_problems()
        return outcome

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """See `Walker.run_visits`."""
        step, lane = Step(self.tree, self.query.options), visits[0].lane
        began, cpu_before = time.monotonic(), time.thread_time()
        batch = self.tree.read([visit.folders for visit in visits], lane)
        counts = step.outcome.counts
        counts.listed, counts.listing_seconds = batch.listed, batch.seconds
        counts.waiting_seconds = time.monotonic() - began - max(batch.seconds, time.thread_time() - cpu_before)
        counts.disk_calls = batch.listed + batch.examined
        counts.cached_directories = sum(len(visit.folders) for visit in visits) - batch.listed
        for visit, held in zip(visits, batch.pages, strict=True):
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
        assert self.plan
        counts = outcome.counts
        if self._duplicates:
            outcome.found, counts.ignored_files = self._duplicates.drop(outcome.found, outcome.ignored)
            searched = {place.route.reported(place.folder) for place in self.plan.searched()}
            outcome.ignored_dirs = [path for path in outcome.ignored_dirs if path not in searched]
        else:
            counts.ignored_files = sum(map(len, outcome.ignored))
        matches = outcome.found
        is_put_off = self._needs_stat and bool(matches) and not self._stats_before_names.claim(sum(map(len, matches)))
        if is_put_off:
            blamed = [matches[0].route.way_into_lane()]
            outcome.work.append(Task(partial(self._stat_later, matches), lane, blamed, Phase.STATS))
        elif self._needs_stat:
            matches = self._with_stats(matches, counts)
        counts.matches = self._quota.claim(sum(map(len, matches)))
        outcome.counted = first_of(matches, counts.matches)
        outcome.found = [] if is_put_off else outcome.counted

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
        cause = os.strerror(error)
        if error in VANISHED:
            self._check_starts_above(path)
            if self._is_lenient:
                return
            cause = "Moved or removed during the search, so the files that were in it may be missing"
        self.problems.report(route.reported(path), cause)
        self.unread.add(as_folder(route.shown_path(path)))

    def _check_starts_above(self, vanished: str) -> None:
        """Raise if a folder vanished because a whole root or `path` did."""
        assert self.plan
        identities = {root.real: root.identity for root in self.tree.roots.all}
        shown = {root.real: to_native(root.shown) for root in self.tree.roots.all}
        for place in self.plan.searched():
            identities.setdefault(place.folder, self._start_identities.get(place.folder, b""))
            shown.setdefault(place.folder, place.route.reported(place.folder))
        folders = [folder for folder in identities if vanished.startswith(folder)]
        for folder, signature in zip(folders, self.tree.reader.stat_paths(folders), strict=True):
            if not is_folder(signature) or identities[folder] not in (b"", identity(signature)):
                raise os_error(errno.ENOENT, shown[folder])

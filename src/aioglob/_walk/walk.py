"""One query's walk, in slices. It blocks, and knows nothing of who runs the slices or in what order.

How it works: the walk hands out work, and each piece of work that is run hands out more. A `Visit` is some
folders to read, and a `Chore` is anything else. When none is left, `next_round` gives further chores or says
that the walk is over. Every folder takes one route: its page is read, a view is taken of the page, and the
step applies the patterns to the view.

What it guarantees: slices may run at once on several threads, and the matches do not depend on their order.
A folder that could not be read is a problem, and a root or `path` that is lost is an error.
"""

import errno
import os
from collections import deque
from collections.abc import Sequence
from functools import partial

from aioglob._cache.source import Cut, HeldPage, Source
from aioglob._fs import status
from aioglob._fs.page import VANISHED
from aioglob._fs.paths import as_folder, inner
from aioglob._fs.roots import Location, os_error, resolve_roots, to_native
from aioglob._fs.spelling import inner_pattern
from aioglob._fs.status import identity, is_folder
from aioglob._match import patterns
from aioglob._match.patterns import Context, Glob
from aioglob._walk import facts
from aioglob._walk.file_matcher import Sift
from aioglob._walk.found import Found, Route
from aioglob._walk.lanes import NO_LANE, Lane
from aioglob._walk.ledger import Ledger
from aioglob._walk.opening import Opening
from aioglob._walk.plan import Plan
from aioglob._walk.policy import Query
from aioglob._walk.problems import Problems
from aioglob._walk.repeats import Repeats
from aioglob._walk.step import Step
from aioglob._walk.tree import Ground, Tree
from aioglob._walk.view import View
from aioglob._walk.work import Chore, Outcome, Visit


class Walk:
    """The work of one query. Making it does nothing yet: the first round comes from `next_round`.

    A watch's survey extends `_make_plan`, `_run_page` and `_report_failure`.
    """

    _tree: Tree
    _step: Step
    _ledger: Ledger | None = None
    _plan: Plan | None = None

    def __init__(self, query: Query, source: Source, sift: Sift | None = None) -> None:
        self._sift = sift
        options = query.options._replace(exclude=tuple(map(inner_pattern, query.options.exclude)))
        self.query = Query(query.policy, tuple(map(inner_pattern, query.patterns)), options)
        self.source = source
        self.problems = Problems()
        self.postpones_facts = False
        """Set this to have matches counted first, and their sizes and times read when nothing else is left."""
        self.began = status.clock()
        self._needs_stat = query.options.needs_stat
        self._rounds: deque[list[Chore]] = deque([[Chore(NO_LANE, self._begin)]])
        self._repeats: Repeats | None = None
        self._start_identities: dict[str, bytes] = {}

    def next_round(self) -> list[Chore]:
        """The work that had to wait until all before it was done. When there is none, the walk is over."""
        if self._rounds:
            return self._rounds.popleft()
        return self._ledger.closing_chores() if self._ledger else []

    @property
    def has_plan(self) -> bool:
        """Whether it has got as far as the roots."""
        return self._plan is not None

    def is_in_last_round(self) -> bool:
        """Whether no later round could find a match."""
        return self.has_plan and not self._rounds

    def cut(self, visit: Visit, most_reads: int) -> Cut:
        """How many of a visit's folders should form the next page. This never blocks."""
        return self._tree.source_for(visit.route.lane).cut(visit.folders, most_reads)

    def give_up_on(self, lane: Lane) -> None:
        """Report that the work in a remote lane will not be done."""
        self.problems.report(self._shown_mount(lane), "The mount did not answer in time, so its files are missing")

    def _shown_mount(self, lane: Lane) -> str:
        """The path by which a problem may name a remote lane. Nothing outside the roots is named."""
        if self._plan is None:
            return to_native(self.query.policy.innermost_roots()[0])
        roots = self._tree.roots
        if roots.around(lane.path):
            return roots.shown(lane.path)
        return to_native(next((root for root in roots.all if root.real.startswith(lane.path)), roots.all[0]).shown)

    def run_chore(self, chore: Chore) -> Outcome:
        """Run a slice that consists of one chore."""
        out = Outcome()
        chore.run(out)
        return self._completed(out, chore.lane)

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """Run a slice of visits, which must share a lane and each fit into a page."""
        out, lane = Outcome(), visits[0].route.lane
        batch = self._tree.read([visit.folders for visit in visits], lane)
        out.listing_seconds, out.disk_calls = batch.seconds, batch.listed + batch.examined
        out.listed = batch.listed
        out.cached_directories = sum(len(visit.folders) for visit in visits) - batch.listed
        for visit, held in zip(visits, batch.pages, strict=True):
            self._run_page(visit, held, self._tree.viewer.view(held, visit.scopes), out)
        return self._completed(out, lane)

    def _run_page(self, visit: Visit, held: HeldPage, view: View, out: Outcome) -> None:
        page = held.page
        if self._start_identities.get(page.folders[0]) == b"":
            self._start_identities[page.folders[0]] = identity(page.signatures[0])
        for row in view.failed:
            self._report_failure(page.folders[row], visit.route, page.errors[row])
        if self._ledger:
            self._ledger.note(visit, held, view)
        self._step.run(visit, view, out)

    def _begin(self, out: Outcome) -> None:
        query = self.query
        globs = patterns.parse(query.patterns, query.options.exclude, Context(query.policy.innermost_roots()))
        absolute = ["/" + "/".join(glob.segments) for glob in globs if glob.is_absolute]
        absolute += [path for path in map(inner, query.options.path or ()) if path.startswith("/")]
        roots = tuple(map(as_folder, query.policy.innermost_roots()))
        # One that is not spelled as inside a root may still lead there, through a link that the plan must resolve.
        aliases = [path for path in absolute if not as_folder(path).startswith(roots)]
        Opening(query.policy, self.source, self.problems, aliases, partial(self._make_plan, globs)).begin(out)

    def _make_plan(self, globs: list[Glob], ground: Ground, lane: Lane, out: Outcome) -> None:
        options = self.query.options
        self._tree = Tree(self.query.policy, ground, options.respect_git_ignore, options.respect_skip_dirs)
        self._step = Step(self._tree, options, self._sift)
        self._ledger = Ledger(self._tree, self.began)
        plan = Plan(self._tree, self.query, globs)
        starts = [Chore(plan.lane(start), partial(self._start, plan, start)) for start in plan.starts]
        if plan.has_overlaps():
            self._repeats = Repeats(self._tree.roots.all)
            plan.reach_bases(lane)
            self._rounds += ([chore] for chore in starts)
        else:
            for chore in starts:
                if chore.lane.is_remote and chore.lane != lane:
                    out.chores.append(chore)
                else:
                    chore.run(out)
        self._plan = plan

    def _start(self, plan: Plan, start: Location, out: Outcome) -> None:
        root = start.root
        if not root.identity and self._tree.is_reachable:
            (resolved,) = resolve_roots([root.shown], self._tree.reader)
            if resolved.real != root.real:
                self.problems.report(to_native(root.shown), "Its mount answered too late for it to be searched")
                return
        visit = plan.visit(start)
        if visit:
            self._start_identities.setdefault(visit.folders[0], b"")
            out.visits.append(visit)
        # Only the way to a start is counted, since that to a link's target could tell of a denied folder.
        opened, self._tree.opened = self._tree.opened, Outcome()
        out.add_counts(opened)

    def _completed(self, out: Outcome, lane: Lane) -> Outcome:
        """Finish a slice: drop repeats, add sizes and times, and report faulty files."""
        if self._plan is None or out.is_complete:
            return out
        if self._repeats:
            self._repeats.drop(out)
            searched = {place.route.reported(place.folder) for place in self._plan.searched()}
            out.ignored_dirs = [path for path in out.ignored_dirs if path not in searched]
        elif out.ignored:
            out.ignored_files = sum(found.count for found in out.ignored)
        if self._needs_stat and out.found:
            self._add_facts(out, lane)
        self._tree.report_faults()
        return out

    def _add_facts(self, out: Outcome, lane: Lane) -> None:
        own = []
        for found in out.found:
            if found.route.lane.is_remote and found.route.lane != lane:
                out.chores.append(Chore(found.route.lane, partial(self._examine, [found])))
            else:
                own.append(found)
        if self.postpones_facts:
            out.found, out.counted = [], own
            out.chores.append(Chore(lane, partial(self._recount, own), can_wait=True))
        else:
            self._examine(own, out)

    def _recount(self, batch: list[Found], out: Outcome) -> None:
        out.recounted = batch
        self._examine(batch, out)

    def _examine(self, batch: list[Found], out: Outcome) -> None:
        known = [found for found in batch if found.facts is not None]
        unknown = [found for found in batch if found.facts is None]
        out.disk_calls += sum(found.count for found in unknown)
        if unknown:
            known += facts.with_facts(unknown, self._tree.reader, self._report_failure)
        if self.query.options.has_filters:
            known = [facts.filtered(found, self.query.options) for found in known]
        out.found, out.is_complete = [found for found in known if found.count], True

    def _report_failure(self, path: str, route: Route, error: int) -> None:
        cause = os.strerror(error)
        if error in VANISHED:
            self._check_starts_above(path)
            cause = "Moved or removed during the search, so the files that were in it may be missing"
        self.problems.report(route.reported(path), cause)

    def _check_starts_above(self, vanished: str) -> None:
        """Raise if a folder vanished because a whole root or `path` did."""
        assert self._plan
        tops = {root.real: (root.identity, to_native(root.shown)) for root in self._tree.roots.all}
        for place in self._plan.searched():
            known = self._start_identities.get(place.folder, b"")
            tops.setdefault(place.folder, (known, place.route.reported(place.folder)))
        folders = [folder for folder in tops if vanished.startswith(folder)]
        for folder, signature in zip(folders, self._tree.reader.stat_paths(folders), strict=True):
            before, shown = tops[folder]
            if not is_folder(signature) or before not in (b"", identity(signature)):
                raise os_error(errno.ENOENT, shown)

"""How every query starts up: it reads the mount table, looks at the roots, and opens its tree.

The mount table comes first, because it says in which lane the rest may run. If the roots lie in several lanes, each
remote root is *probed*: a task looks at the root in the root's own lane. A root that does not answer at once is taken
as it is spelled, with no link resolved. So the other roots are searched even if that root never answers.

A *tenant* is the user of a scanner from `within(folder)`. No problem may tell a tenant of the roots around that folder.
"""

import errno
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from aioglob._cache.source import Source
from aioglob._fs.mounts import NO_LANE, Lane, Mounts, read_mounts
from aioglob._fs.paths import as_folder, folders_at_and_above, native
from aioglob._fs.reader import Reader
from aioglob._fs.roots import Root, Roots, os_error, resolve_roots, to_native
from aioglob._fs.status import identity
from aioglob._model.results import kind_of
from aioglob._threads import Signal
from aioglob._visible.context import QueryContext, Tenancy, outermost_context
from aioglob._visible.policy import Policy, Query, Within
from aioglob._visible.problems import Problems
from aioglob._visible.tree import Links, Tree
from aioglob._walk.work.routine import Pause, Routine
from aioglob._walk.work.units import Outcome, Phase, Task

_PATIENCE = 0.1
"""The seconds to wait for a remote root before going on without its answer."""


class Opened(NamedTuple):
    """A query that has started up."""

    tree: Tree
    pause: Pause
    """Holds the lane in which the routine is running. To let other work run, the routine may yield this pause."""


def open_tree(
    query: Query, source: Source, problems: Problems, other_paths: Sequence[str], is_lenient: bool = False
) -> Routine[Opened]:
    """Start a query up. It raises `OSError` for a root or a `within` folder that is missing.

    `other_paths` are absolute paths that the caller goes on to look at. With `is_lenient`, a missing root is taken as
    it is spelled. Under `missing_ok`, a missing root is left out, unless the query spells a path in that root.
    """
    policy = query.policy
    mounts = read_mounts(source.reader)
    lanes: dict[str, Lane] = {}
    for given in policy.roots:
        path = as_folder(given)
        lanes[path] = mounts.lane_to(path, path)

    # Leaving a root out is reported as a problem, which would name that root to a tenant.
    may_drop_roots = policy.missing_ok and not policy.withins
    resolver = _Resolver(source.reader, collects_errors=is_lenient or may_drop_roots)

    # Send off the probes, and move to the lane in which the other roots may be looked at.
    answers: dict[str, Signal] = {}
    probes = []
    if len(set(lanes.values())) > 1:
        answers = {path: Signal() for path, lane in lanes.items() if lane.is_remote}
        probes = [_probe_task(policy, resolver, path, lanes[path], answer) for path, answer in answers.items()]
    unprobed = [path for path in lanes if path not in answers]
    lane = _lane_for_the_rest(policy, mounts, lanes, unprobed, other_paths)
    blamed_paths = [to_native(policy.innermost_roots()[0])]
    yield Pause(lane, blamed_paths, meanwhile=probes)

    # Look at the other roots, and give the probes a moment to answer.
    resolver.resolve(unprobed)
    deadline = time.monotonic() + _PATIENCE
    for answer in answers.values():
        answer.wait(deadline - time.monotonic())

    # Leave out the roots that are missing. The errors are copied because a late probe may still add one.
    errors = {} if is_lenient else resolver.errors.copy()
    roots = [resolver.roots.get(path) or Root(shown=path, real=path) for path in lanes if path not in errors]
    spelled_paths = (*other_paths, *query.absolute_paths()) if errors else ()
    asked_for = {folder for spelled in spelled_paths for folder in folders_at_and_above(as_folder(spelled))}
    for path, error in errors.items():
        if path in asked_for or not roots:
            raise error
        problems.report(to_native(path), f"This root was left out: {error.strerror}", kind_of(error), error.errno)

    # Narrow the roots down by each call of `within`.
    context = outermost_context(query, source, mounts, roots)
    for within in policy.withins:
        context = _context_within(context, within, mounts)
    return Opened(Tree(context, mounts, problems), Pause(lane, blamed_paths))


class _Resolver:
    """Looks at the roots, perhaps from several lanes at once. Without `collects_errors`, the first error is raised."""

    def __init__(self, reader: Reader, collects_errors: bool) -> None:
        self._reader = reader
        self._collects_errors = collects_errors
        self.roots: dict[str, Root] = {}
        """The roots that have answered, by their path as it was given."""
        self.errors: dict[str, OSError] = {}
        """The error for each root that could not be resolved, by the same path."""

    def resolve(self, paths: list[str]) -> None:
        """Look at some roots in one batch."""
        try:
            roots = resolve_roots(paths, self._reader)
        except OSError as error:
            if not self._collects_errors:
                raise
            if len(paths) == 1:
                self.errors[paths[0]] = error
            else:  # One root has failed the whole batch, but the others may still be there.
                for path in paths:
                    self.resolve([path])
        else:
            self.roots.update(zip(paths, roots, strict=True))

    def probe(self, path: str, answer: Signal) -> Outcome:
        """Look at one root that may hang, and send `answer` once the root has answered."""
        self.resolve([path])
        answer.send()
        return Outcome()


def _probe_task(policy: Policy, resolver: _Resolver, path: str, lane: Lane, answer: Signal) -> Task:
    """The task that probes one root. If the mount hangs, a tenant's own folder gets the blame in place of the root."""
    blamed = policy.innermost_roots()[0] if policy.withins else path
    return Task(partial(resolver.probe, path, answer), lane, [to_native(blamed)], Phase.PROBE)


def _lane_for_the_rest(
    policy: Policy, mounts: Mounts, lanes: dict[str, Lane], unprobed: list[str], other_paths: Sequence[str]
) -> Lane:
    """The lane for the rest of the start-up, which is a remote lane if the start-up touches any.

    `lanes` has the lane of every root.
    """
    touched = [lanes[path] for path in unprobed] or [NO_LANE]
    first_root = next(iter(lanes))
    tenant_roots = policy.innermost_roots() if policy.withins else ()
    for path in (*other_paths, *tenant_roots):
        touched.append(mounts.lane_to(path, first_root))
    for lane in touched:
        if lane.is_remote:
            return lane
    return touched[0]


def _context_within(outer: QueryContext, within: Within, mounts: Mounts) -> QueryContext:
    """Make a folder inside the roots the only root. The folder keeps the deny rules of the folders above it.

    A relative folder is tried in each root in turn.
    """
    tree = Tree(outer, mounts, Problems())
    error_codes = set()
    for location in outer.roots.locate_typed(within.folder):
        end = tree.follow(location, Links.ALL)
        if end.stopped_by and not end.stopped_by.is_a_problem:
            error_codes.add(end.stopped_by.code)
            continue
        way_in = frozenset(tree.opened_folders())
        if end.stopped_by:
            root = Root(shown=location.shown, real=location.shown)
            tenancy = Tenancy(denials=(), way_in=way_in, stopped_by=end.stopped_by)
        else:
            (signature,) = tree.reader.stat_paths([end.place.folder])
            root = Root(location.shown, end.place.folder, identity(signature))
            tenancy = Tenancy(end.place.scope.denials, way_in)
        # The tenant does not hear of the problems above the new root, unless the query runs into them again.
        outer.files.problems.clear()
        repositories = outer.repositories.within(root.real)
        roots = Roots([root], tree.reader)
        return outer._replace(roots=roots, deny=within.deny, repositories=repositories, tenancy=tenancy)
    code = errno.ENOTDIR if errno.ENOTDIR in error_codes else errno.ENOENT
    raise os_error(code, native(within.folder))

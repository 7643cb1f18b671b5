"""How every query starts up: it reads the mount table, looks at the roots, and opens its tree.

The mount table comes first, because it says in which lane the rest may run. Where the roots lie in several lanes,
each remote one is probed in its own. One that does not answer at once is taken as it is spelled, so that the other
roots are searched even if it never does.
"""

import errno
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from aioglob._cache.source import Source
from aioglob._fs.mounts import NO_LANE, Mounts, read_mounts
from aioglob._fs.paths import as_folder, native
from aioglob._fs.reader import Reader
from aioglob._fs.roots import Root, Roots, os_error, resolve_roots, to_native
from aioglob._fs.status import identity
from aioglob._model.results import kind_of
from aioglob._threads import Signal
from aioglob._visible.context import QueryContext, Tenancy, outermost_context
from aioglob._visible.policy import Query, Within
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
    """The lane that it has arrived in. To let other work run, the routine may yield this again."""


def open_tree(
    query: Query, source: Source, problems: Problems, other_paths: Sequence[str], is_lenient: bool = False
) -> Routine[Opened]:
    """Start a query up. It raises `OSError` for a root or a `within` folder that is missing.

    `other_paths` are absolute paths that the caller goes on to look at. With `is_lenient`, a root that is missing
    is taken as it is spelled. Under `missing_ok` it is left out, unless the query spells its path.
    """
    policy, mounts = query.policy, read_mounts(source.reader)
    lanes = {path: mounts.lane_to(path, path) for path in map(as_folder, policy.roots)}
    probed = [path for path, lane in lanes.items() if lane.is_remote] if len(set(lanes.values())) > 1 else []
    answers = {path: Signal() for path in probed}
    may_drop_roots = policy.missing_ok and not policy.withins  # A tenant must not hear of the roots around theirs.
    resolver = _Resolver(source.reader, goes_on=is_lenient or may_drop_roots)

    # A tenant must not learn of the roots around their own, so their own gets the blame for a mount that hangs.
    innermost = to_native(policy.innermost_roots()[0])
    probes = []
    for path, answer in answers.items():
        blamed = innermost if policy.withins else to_native(path)
        probes.append(Task(partial(resolver.probe, path, answer), lanes[path], [blamed], Phase.PROBE))

    # The rest runs in a remote lane if it touches one.
    unprobed = [path for path in lanes if path not in answers]
    elsewhere = [*other_paths, *(policy.innermost_roots() if policy.withins else ())]
    touched = [lanes[path] for path in unprobed] or [NO_LANE]
    touched += [mounts.lane_to(path, next(iter(lanes))) for path in elsewhere]
    pause = Pause(max(touched, key=lambda lane: lane.is_remote), [innermost])
    yield pause._replace(meanwhile=probes)

    resolver.resolve(unprobed)
    deadline = time.monotonic() + _PATIENCE
    for answer in answers.values():
        answer.wait(deadline - time.monotonic())
    errors = {} if is_lenient else resolver.errors.copy()
    roots = [resolver.roots.get(path, Root(shown=path, real=path)) for path in lanes if path not in errors]
    for path, error in errors.items():
        is_asked_for = any(as_folder(each).startswith(path) for each in (*other_paths, *query.absolute_paths()))
        if is_asked_for or not roots:
            raise error
        problems.report(to_native(path), f"This root was left out: {error.strerror}", kind_of(error), error.errno)

    context = outermost_context(query, source, mounts, roots)
    for within in policy.withins:
        context = _context_within(context, within, mounts)
    return Opened(Tree(context, mounts, problems), pause)


class _Resolver:
    """Looks at the roots, perhaps from several lanes at once. Unless it `goes_on`, the first error is raised."""

    def __init__(self, reader: Reader, goes_on: bool) -> None:
        self._reader = reader
        self._goes_on = goes_on
        self.errors: dict[str, OSError] = {}
        self.roots: dict[str, Root] = {}
        """The roots that have answered, by their path as it was given."""

    def resolve(self, paths: list[str]) -> None:
        """Look at some roots in one batch."""
        try:
            self.roots.update(zip(paths, resolve_roots(paths, self._reader), strict=True))
        except OSError as error:
            if not self._goes_on:
                raise
            if len(paths) == 1:
                self.errors[paths[0]] = error
            else:  # The others may still be there.
                for path in paths:
                    self.resolve([path])

    def probe(self, path: str, answer: Signal) -> Outcome:
        """Look at one root that may hang, and say when it has answered."""
        self.resolve([path])
        answer.send()
        return Outcome()


def _context_within(outer: QueryContext, within: Within, mounts: Mounts) -> QueryContext:
    """Make a folder inside the roots the only root. It keeps the deny rules of the folders above it."""
    tree, codes = Tree(outer, mounts, Problems()), set()
    for location in outer.roots.locate_typed(within.folder):
        end = tree.follow(location, Links.ALL)
        way_in = frozenset(tree.opened_folders())
        if end.stopped_by and end.stopped_by.is_a_problem:
            root, tenancy = Root(location.shown, location.shown), Tenancy((), way_in, end.stopped_by)
        elif end.stopped_by:
            codes.add(end.stopped_by.code)
            continue
        else:
            (signature,) = tree.reader.stat_paths([end.place.folder])
            root = Root(location.shown, end.place.folder, identity(signature))
            tenancy = Tenancy(end.place.scope.denials, way_in)
        # What went wrong above the new root is none of its business, unless it comes up again.
        outer.files.problems.clear()
        repositories = outer.repositories.within(root.real)
        roots = Roots([root], tree.reader)
        return outer._replace(roots=roots, deny=within.deny, repositories=repositories, tenancy=tenancy)
    raise os_error(errno.ENOTDIR if errno.ENOTDIR in codes else errno.ENOENT, native(within.folder))

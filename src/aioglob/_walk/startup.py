"""The first tasks of any work on a scanner's roots: reading the mount table, and looking at the roots.

The mount table comes first, because it says in which lane the rest may run. Where the roots lie in several
lanes, each remote one is probed in its own. One that does not answer at once is taken as it is spelled, so
that the other roots are searched even if it never does.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

from aioglob._cache.source import Source
from aioglob._fs.mounts import NO_LANE, Lane, Mounts, read_mounts
from aioglob._fs.paths import as_folder
from aioglob._fs.roots import Root, resolve_roots, to_native
from aioglob._fs.threads import Signal
from aioglob._walk.policy import Query
from aioglob._walk.problems import Problems
from aioglob._walk.tree import Tree
from aioglob._walk.work import Outcome, Phase, Task

_PATIENCE = 0.1
"""The seconds to wait for a remote root before going on without its answer."""


class Startup:
    """Leads up to one call of `then`, which gets the query's tree and the lane that it runs in.

    `other_paths` are absolute paths that `then` may look at.
    """

    def __init__(
        self,
        query: Query,
        source: Source,
        problems: Problems,
        other_paths: Sequence[str],
        then: Callable[[Tree, Lane], Outcome],
    ) -> None:
        self._query = query
        self._source = source
        self._problems = problems
        self._other_paths = other_paths
        self._then = then
        self._paths = [as_folder(path) for path in query.policy.roots]
        self._roots: dict[str, Root] = {}
        self._answers: dict[str, Signal] = {}

    def begin(self) -> Outcome:
        """The first task."""
        mounts, policy = read_mounts(self._source.reader), self._query.policy
        lanes = {path: mounts.lane_to(path, path) for path in self._paths}
        if len(set(lanes.values())) > 1:
            self._answers = {path: Signal() for path, lane in lanes.items() if lane.is_remote}
        innermost = to_native(policy.innermost_roots()[0])
        probes = [
            Task(
                partial(self._probe, path),
                lanes[path],
                [innermost if policy.narrowings else to_native(path)],
                Phase.PROBE,
            )
            for path in self._answers
        ]
        touched = [lane for path, lane in lanes.items() if path not in self._answers] or [NO_LANE]
        elsewhere = [*self._other_paths, *(policy.innermost_roots() if policy.narrowings else ())]
        touched += [mounts.lane_to(path, self._paths[0]) for path in elsewhere]
        lane = max(touched, key=lambda lane: lane.is_remote)
        return Outcome([*probes, Task(partial(self._finish, mounts, lane), lane, [innermost])])

    def _probe(self, path: str) -> Outcome:
        (self._roots[path],) = resolve_roots([path], self._source.reader)
        self._answers[path].send()
        return Outcome()

    def _finish(self, mounts: Mounts, lane: Lane) -> Outcome:
        own = [path for path in self._paths if path not in self._answers]
        self._roots.update(zip(own, resolve_roots(own, self._source.reader), strict=True))
        deadline = time.monotonic() + _PATIENCE
        for answer in self._answers.values():
            answer.wait(deadline - time.monotonic())
        roots = [self._roots.get(path, Root(path, path)) for path in self._paths]
        return self._then(Tree(self._query, self._source, mounts, roots, self._problems), lane)

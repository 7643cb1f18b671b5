"""The first chores of any job on a scanner's roots: reading the mount table, and looking at the roots.

The mount table comes first, because it says in which lane the rest may run. Where the roots lie in several
lanes, each remote one is looked at in its own. One that does not answer at once is taken as it is spelled,
so that the other roots are searched even if it never does.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

from aioglob._cache.mounts import Mounts, read_mounts
from aioglob._cache.source import Source
from aioglob._fs.paths import as_folder
from aioglob._fs.roots import Root, resolve_roots
from aioglob._fs.threads import Signal
from aioglob._walk.lanes import NO_LANE, Lane, lane_of, riskiest
from aioglob._walk.policy import Policy
from aioglob._walk.problems import Problems
from aioglob._walk.tree import Ground
from aioglob._walk.work import Chore, Outcome

_PATIENCE = 0.1
"""The seconds to wait for a remote root before going on without its answer."""


class Opening:
    """Leads up to one call of `then`, which gets the ground that a `Tree` needs.

    `other_paths` are absolute paths that `then` may look at.
    """

    def __init__(
        self,
        policy: Policy,
        source: Source,
        problems: Problems,
        other_paths: Sequence[str],
        then: Callable[[Ground, Lane, Outcome], None],
    ) -> None:
        self._policy = policy
        self._source = source
        self._problems = problems
        self._other_paths = other_paths
        self._then = then
        self._roots: dict[str, Root] = {}
        self._answers: dict[str, Signal] = {}

    def begin(self, out: Outcome) -> None:
        """The first chore."""
        mounts = read_mounts(self._source.reader)
        paths = [as_folder(path) for path in self._policy.roots]
        lanes = {path: lane_of(path, path, mounts) for path in paths}
        if len(set(lanes.values())) > 1:
            self._answers = {path: Signal() for path, lane in lanes.items() if lane.is_remote}
            out.chores += [Chore(lanes[path], partial(self._probe, path)) for path in self._answers]
        touched = [lane for path, lane in lanes.items() if path not in self._answers] or [NO_LANE]
        elsewhere = [*self._other_paths, *(self._policy.innermost_roots() if self._policy.narrowings else ())]
        lane = riskiest([*touched, *(lane_of(path, paths[0], mounts) for path in elsewhere)])
        out.chores.append(Chore(lane, partial(self._finish, paths, mounts, lane), can_wait=bool(self._answers)))

    def _probe(self, path: str, out: Outcome) -> None:
        (self._roots[path],) = resolve_roots([path], self._source.reader)
        self._answers[path].send()

    def _finish(self, paths: list[str], mounts: Mounts, lane: Lane, out: Outcome) -> None:
        own = [path for path in paths if path not in self._answers]
        self._roots.update(zip(own, resolve_roots(own, self._source.reader), strict=True))
        deadline = time.monotonic() + _PATIENCE
        for answer in self._answers.values():
            answer.wait(deadline - time.monotonic())
        roots = [self._roots.get(path, Root(path, path)) for path in paths]
        self._then(Ground(self._source, mounts, roots, self._problems), lane, out)

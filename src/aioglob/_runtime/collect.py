"""The search behind `find`: it gathers the matches, ranked or not, into a `Result`."""

import time
from collections.abc import Iterable
from functools import partial

import anyio.lowlevel

from aioglob._fs.reader import has_gil
from aioglob._fs.threads import let_others_run, new_lock
from aioglob._model.match import Matches
from aioglob._model.results import Result
from aioglob._runtime import waiting
from aioglob._runtime.job import Commit, Owner
from aioglob._runtime.pool import Pool
from aioglob._runtime.search import Search
from aioglob._walk.found import Found, first_of
from aioglob._walk.ranking import Ranking
from aioglob._walk.walk import Walk
from aioglob._walk.work import Outcome

_SECONDS_BETWEEN_PAUSES = 0.002


class Collect(Search):
    """A search that keeps its matches.

    Ranking is too slow to do under the pool's lock, so it has a lock of its own. The two are never held together.
    """

    def __init__(self, pool: Pool, owner: Owner, walk: Walk) -> None:
        options = walk.query.options
        order, limit = options.order, options.limit
        # One match past the limit tells "exactly this many" from "more".
        super().__init__(pool, owner, walk, limit + 1 if order == "none" and limit is not None else None)
        self._limit = limit
        self._ranking = None if order == "none" else Ranking(order, limit, time.time() - options.recent_within)
        self._unranked: list[Found] = []
        self._tally: dict[str, int] | None = {} if options.tally else None
        self._lock = new_lock()
        # Under a deadline, names come before times: an exact total is worth more than a perfect order.
        self._may_postpone_facts = options.timeout is not None and not options.has_filters

    def _deliver(self, found: list[Found], out: Outcome) -> Commit:
        if self._ranking is None:
            return partial(self._unranked.extend, found)
        with self._lock:
            self._count_by_folder([*found, *out.counted], 1)
            self._count_by_folder(out.recounted, -1)
        for each in found:
            self._rank(self._ranking, each)
        self.walk.postpones_facts = self._may_postpone_facts and self._ranking.is_full()
        return lambda: None

    def _rank(self, ranking: Ranking, found: Found) -> None:
        steps, is_finished = ranking.add(found), False
        while not is_finished:
            pause_at = time.monotonic() + _SECONDS_BETWEEN_PAUSES
            with self._lock:
                is_finished = self.is_stopped or all(time.monotonic() < pause_at for _ in steps)
                # The lock is kept during the pause, or the GIL would go to the next worker and not to the loop.
                if not is_finished and has_gil():
                    let_others_run()

    def _count_by_folder(self, batch: Iterable[Found], sign: int) -> None:
        tally = self._tally
        for found in batch if tally is not None else ():
            assert tally is not None
            for folder, section in zip(found.folders, found.sections, strict=True):
                shown = found.route.reported(folder)
                count = tally.get(shown, 0) + sign * (section.count("/") - 1)
                if count:
                    tally[shown] = count
                else:
                    del tally[shown]

    async def run(self) -> Result:
        """Run the search, and wait for it on the event loop."""
        try:
            # If many queries start together, the loop gets through them sooner while no worker wants the GIL.
            await anyio.lowlevel.checkpoint()
            self.pool.submit(self)
            await waiting.wait(self.pool, self)
        finally:
            self.stop()
        return self._result()

    def run_sync(self) -> Result:
        """Run the search, and block until it ends."""
        try:
            self.pool.submit(self)
            waiting.wait_sync(self.pool, self)
        finally:
            self.stop()
        return self._result()

    def _result(self) -> Result:
        with self.pool.lock:
            timed_out, total = not self.is_done, self.total
        if self.error:
            raise self.error
        if timed_out:
            self.blame_silent_mounts()
        with self._lock:
            if self._ranking is None:
                kept = self._unranked if self._limit is None else first_of(self._unranked, self._limit)
                self._count_by_folder(kept, 1)
                matches = Matches(runs=kept)
            else:
                matches = Matches(runs=self._ranking.runs())
            tally = dict(self._tally or {})
        return Result(
            matches=matches,
            total=total,
            truncated=total is None or total > len(matches),
            timed_out=timed_out,
            ignored_files=self.ignored_files,
            ignored_dirs=self.ignored_dirs,
            problems=self.problems,
            stats=self.stats,
            tally=tally,
        )

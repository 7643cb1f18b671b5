"""The search behind `find`: gathers matches, ranked or not, into a `Result`."""

import threading
import time
from collections.abc import Callable
from functools import partial

from aioglob._disk.turn import turn
from aioglob._disk.walk import Walk
from aioglob._flow.pool import Commit, Pool
from aioglob._flow.search import Search
from aioglob._options import FindOptions
from aioglob._results import LazyMatches, Result
from aioglob._rules.ranking import Ranking
from aioglob._rules.work import Found, matches_of


class Collect(Search):
    def __init__(self, pool: Pool, begin: Callable[[], Walk], reader: str, options: FindOptions) -> None:
        order, limit = options["order"], options["limit"]
        # One match past the limit tells "exactly this many" from "more".
        halt_at = limit + 1 if order == "none" and limit is not None else None
        super().__init__(pool, begin, reader, halt_at, options["timeout"])
        self._limit = limit
        self._ranking = None if order == "none" else Ranking(order, limit, time.time() - options["recent_within"])
        self._unranked: list[Found] = []
        self._tally: dict[str, int] | None = {} if options["tally"] else None
        self._lock = threading.Lock()  # ranking is too slow to do under the pool's lock

    def _deliver(self, batch: list[Found]) -> Commit:
        if (tally := self._tally) is not None:
            with self._lock:
                for found in batch:
                    folder = found.route.absolute(found.folder)[:-1] or "/"
                    tally[folder] = tally.get(folder, 0) + found.count
        if self._ranking is None:
            return partial(self._unranked.extend, batch)
        with turn() as breathe:
            for found in batch:
                with self._lock:
                    if not self.is_stopped:
                        self._ranking.add(found)
                breathe()
        return lambda: None

    def result(self) -> Result:
        """What there is, once the job is stopped."""
        with self.pool.lock:
            timed_out, total = not self.is_done, self.total
        if self.error:
            raise self.error
        with self._lock:
            if self._ranking is None:
                length = self.count if self._limit is None else min(self.count, self._limit)
                matches = LazyMatches(partial(matches_of, self._unranked), length)
            else:
                matches = LazyMatches(self._ranking.__iter__, len(self._ranking))
            tally = dict(self._tally or {})
        truncated = total is None or total > len(matches)
        return Result(
            matches,
            total,
            truncated,
            timed_out,
            self.ignored_files,
            self.ignored_dirs,
            self.problems,
            self.stats,
            tally,
        )

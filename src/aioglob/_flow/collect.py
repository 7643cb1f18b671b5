"""The search behind `find`: gathers matches, ranked or not, into a `Result`."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from aioglob._disk.walk import Walk
from aioglob._flow.pool import Commit, Pool
from aioglob._flow.search import Search
from aioglob._options import FindOptions
from aioglob._results import Match, Result
from aioglob._rules.ranking import Ranking
from aioglob._rules.step import Found, matches_of


class Collect(Search):
    def __init__(self, pool: Pool, begin: Callable[[], Walk], reader: str, options: FindOptions) -> None:
        order, limit = options["order"], options["limit"]
        # One match past the limit tells "exactly this many" from "more".
        halt_at = limit + 1 if order == "none" and limit is not None else None
        super().__init__(pool, begin, reader, halt_at, options["timeout"])
        self._limit = limit
        self._ranking = (
            None if order == "none" else Ranking(order, limit, time.time() - options["recent_within"])
        )
        self._unranked: list[Match] = []
        self._tally: Counter[str] | None = Counter() if options["tally"] else None
        self._lock = threading.Lock()  # ranking is too slow to do under the pool's lock

    def _deliver(self, batch: list[Found]) -> Commit:
        for found in batch:
            with self._lock:
                if self.is_stopped:
                    break
                if self._ranking:
                    self._ranking.add(found)
                if self._tally is not None:
                    self._tally[found.origin.absolute[:-1] or "/"] += len(found.names)
        matches = [] if self._ranking else matches_of(batch)
        return lambda: self._unranked.extend(matches)

    def result(self) -> Result:
        """What there is, once the job is stopped."""
        with self.pool.lock:
            timed_out, total = not self.is_done, self.total
        if self.error:
            raise self.error
        with self._lock:
            matches = self._ranking.matches() if self._ranking else self._unranked[: self._limit]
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

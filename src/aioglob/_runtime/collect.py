"""The sink behind `find`: it gathers the matches, ranked or not, into a `Result`."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from aioglob._fs.threads import new_lock
from aioglob._model.match import Matches
from aioglob._model.options import Options
from aioglob._model.results import Result
from aioglob._runtime.walk_job import Sink, WalkJob
from aioglob._walk.found import Found, first_of
from aioglob._walk.ranking import Ranking
from aioglob._walk.work import Outcome


class Collector(Sink):
    """Keeps a walk's matches.

    Ranking is too slow to do under the pool's lock, so it has a lock of its own. That is kept during a pause,
    or the GIL would go to the next worker and not to the event loop.
    """

    def __init__(self, options: Options) -> None:
        order, limit = options.order, options.limit
        self.halt_at = limit + 1 if order == "none" and limit is not None else None
        """Where its walk may stop. One match past the limit tells "exactly this many" from "more"."""
        self._limit = limit
        self._ranking = None if order == "none" else Ranking(order, limit, time.time() - options.recent_within)
        self._unranked: list[Found] = []
        self._tally: Counter[str] | None = Counter() if options.tally else None
        self._lock = new_lock()

    def add(self, outcome: Outcome) -> Iterator[None]:
        """See `Sink.add`."""
        results = outcome.results
        if self._ranking and (results.found or results.counted):
            with self._lock:
                self._count_by_folder(results.counted)
                for found in results.found:
                    yield from self._ranking.add(found)

    def publish(self, outcome: Outcome, is_awaited: bool) -> None:
        """See `Sink.publish`."""
        if not self._ranking:
            self._unranked += outcome.results.found

    def _count_by_folder(self, batch: Iterable[Found]) -> None:
        if self._tally is not None:
            for found in batch:
                for folder, section in zip(found.folders, found.sections, strict=True):
                    self._tally[found.route.reported(folder)] += section.count("/") - 1

    def _matches(self) -> Matches:
        if self._ranking:
            return Matches(self._ranking.runs())
        kept = self._unranked if self._limit is None else first_of(self._unranked, self._limit)
        self._count_by_folder(kept)
        return Matches(kept)

    def _totals(self, job: WalkJob) -> tuple[int | None, int]:
        """The number of matches if it is known, and that of the ignored ones."""
        return job.total, job.counts.ignored_files

    def result(self, job: WalkJob, reader: str) -> Result:
        """The answer of a job that has ended or run out of time."""
        with job.pool.lock:
            timed_out, (total, ignored_files) = not job.is_done, self._totals(job)
        if timed_out:
            job.blame_silent_mounts()
        with self._lock:
            matches, tally = self._matches(), dict(self._tally or {})
        return Result(
            matches, total, timed_out, ignored_files, job.ignored_dirs, job.problems, job.stats(reader), tally
        )

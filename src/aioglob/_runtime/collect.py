"""The sink behind `find`. It gathers a walk's matches, ranked or not, into a `Result`.

Workers rank each slice's matches as they come (`Collector.add`), so an answer is ready at any deadline. Once the job
has ended or run out of time, the caller asks for that answer (`Collector.result`).

Locks: ranking is too slow to do under the pool's lock, so a collector has a lock of its own. A worker keeps that lock
while it pauses for the event loop. Otherwise the GIL would go to the next worker, and not to the loop.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from aioglob._model.options import Options, RecentSpan
from aioglob._model.results import Result
from aioglob._model.sequence import Matches
from aioglob._order.burst import Burst
from aioglob._order.ranking import Ranking
from aioglob._runtime.sink import Sink
from aioglob._runtime.walk_job import WalkJob
from aioglob._threads import new_lock
from aioglob._walk.work.found import Found, first_of
from aioglob._walk.work.units import Outcome


class Collector(Sink):
    """Keeps a walk's matches, up to the query's limit and in the query's order."""

    def __init__(self, options: Options) -> None:
        order = options.order
        limit = options.limit
        recent = RecentSpan.of_the_last(options.recent_within)
        self._limit = limit
        self.halt_at = limit + 1 if order == "none" and limit is not None else None
        """The number of matches at which the walk may stop. One past the limit tells "exactly so many" from "more"."""
        self._burst = Burst(limit, recent) if order == "recent" and options.burst_above is not None else None
        """Finds the files that were written in one go, as by a checkout, if the query asks for that."""
        self._burst_above = options.burst_above or 0
        # An install or a build moves the times of folders, and that is no more an edit than a checkout is.
        # So a query that looks for a burst does not rank folders by their times.
        self._ranking = None if order == "none" else Ranking(order, limit, recent, ranks_folders=not self._burst)
        self._unranked: list[Found] = []
        """The matches, if there is no ranking."""
        self._tally: Counter[str] | None = Counter() if options.tally else None
        self._lock = new_lock()
        self._has_answered = False
        """The result shares memory with the ranking, so a slice that ends after a timeout must not add to it."""

    def add(self, outcome: Outcome) -> Iterator[None]:
        """Tally and rank a slice's matches."""
        if self._tally is not None and outcome.tallied:
            with self._lock:
                self._tally.update(_counts_by_folder(outcome.tallied))
        if self._ranking and outcome.found:
            with self._lock:
                for found in outcome.found:
                    if self._has_answered:
                        return
                    yield from self._ranking.add(found)
                    if self._burst:
                        yield from self._burst.add(found)

    def publish(self, outcome: Outcome, is_awaited: bool) -> None:
        """Keep a slice's matches as they come, if there is no ranking."""
        if not self._ranking:
            self._unranked += outcome.found

    def result(self, job: WalkJob, reader: str, roots: Sequence[str]) -> Result:
        """Make the answer of a job that has ended or run out of time."""
        with job.pool.lock:
            timed_out = not job.is_done
            total, ignored_files = self._total_and_ignored(job)
        if timed_out:
            job.blame_silent_mounts()
        with self._lock:
            self._has_answered = True
            matches = self._matches(roots)
            tally = dict(self._tally or {})
            burst_end = None
            if self._burst and job.counts.matches > self._burst_above:
                burst_end = self._burst.end()
                if self._ranking and burst_end is not None:
                    matches = Matches(self._burst.reranked(self._ranking, burst_end), roots)
        stats = job.stats(reader)
        return Result(matches, total, timed_out, ignored_files, job.ignored_dirs, job.problems, stats, tally, burst_end)

    def _matches(self, roots: Sequence[str]) -> Matches:
        if self._ranking:
            return Matches(self._ranking.parts(), roots)
        if self._limit is None:
            return Matches(self._unranked, roots)
        return Matches(first_of(self._unranked, self._limit), roots)

    def _total_and_ignored(self, job: WalkJob) -> tuple[int | None, int]:
        """The values of `Result.total` and `Result.ignored_files`."""
        return job.total, job.counts.ignored_files


def _counts_by_folder(groups: Iterable[Found]) -> Counter[str]:
    """How many matches each folder has, by the path that results report."""
    counts: Counter[str] = Counter()
    for found in groups:
        for folder, section in zip(found.folders, found.sections, strict=True):
            counts[found.route.reported(folder)] += section.count("/") - 1  # The section `/a/b/` has two names.
    return counts

"""The sink behind `find`. It gathers a walk's matches, ranked or not, into a `Result`.

Workers rank each slice's matches as they come (`Collector.add`), so an answer is ready at any deadline. Once the job
has ended or run out of time, the caller asks for that answer (`Collector.result`).

Locks: ranking is too slow to do under the pool's lock, so a collector has a lock of its own. A worker keeps that lock
while it pauses for the event loop. Otherwise the GIL would go to the next worker, and not to the loop.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from aioglob._match.nearness import Wanted
from aioglob._model.match import Match
from aioglob._model.options import Options, RecentSpan
from aioglob._model.results import Result
from aioglob._model.sequence import Matches
from aioglob._order.burst import Burst
from aioglob._order.ranking import Ranking
from aioglob._runtime.walk_job import Sink, WalkJob
from aioglob._threads import new_lock
from aioglob._walk.work.found import Found, first_of
from aioglob._walk.work.units import Outcome

_COST_OF_A_REPEAT = 0.025
"""What a file's score loses if a better file has the same name.

Without it, many copies of one name would crowd out other names that are just as near.
"""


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
        if self._tally is not None and outcome.seen:
            with self._lock:
                self._tally.update(_counts_by_folder(outcome.seen))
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


class _Scored(NamedTuple):
    """A match with its sort key. The best score sorts first, and among equal scores the match nearest the root."""

    negated_score: float
    depth: int
    path: str
    match: Match


def _best_of(candidates: Iterable[_Scored], limit: int) -> list[_Scored]:
    """The best `limit` candidates, best first.

    A candidate that is dropped here could never get back in, however many more were added. So it is safe to call this
    after every slice.
    """
    names_seen: set[str] = set()
    ranked = []
    for scored in sorted(candidates):
        cost = _COST_OF_A_REPEAT if scored.match.name in names_seen else 0.0
        names_seen.add(scored.match.name)
        ranked.append((scored.negated_score + cost, scored))
    return [scored for _, scored in sorted(ranked)[:limit]]


class Nearest(Collector):
    """Scores the files that a walk finds, and keeps the `limit` files whose names are most like `text`."""

    def __init__(self, options: Options, text: str, limit: int) -> None:
        super().__init__(options)
        self._text = text
        self._most = limit
        self._best: list[_Scored] = []
        self._visible_count = 0
        """How many visible files are at all like the text."""
        self._ignored_count = 0
        """How many ignored files are at all like the text."""
        self._wanted: Wanted | None = None
        """The text, prepared for scoring. A worker prepares it, since a long text would hold up the event loop."""

    def add(self, outcome: Outcome) -> Iterator[None]:
        """Score a slice's files, and keep the best so far."""
        visible: list[_Scored] = []
        ignored: list[_Scored] = []
        for found in outcome.found:
            yield from self._score(found, visible)
        for found in outcome.ignored:
            yield from self._score(found, ignored)
        if visible or ignored:
            with self._lock:
                self._best = _best_of([*self._best, *visible], self._most)
                self._visible_count += len(visible)
                self._ignored_count += len(ignored)

    def _score(self, found: Found, alike: list[_Scored]) -> Iterator[None]:
        """Append to `alike` each file in `found` that is at all like the text. Yield wherever the worker may pause."""
        self._wanted = self._wanted or Wanted(self._text)
        for row, name, number in self._wanted.worth_scoring(found.sections):
            if self._wanted.may_be_alike(name):
                folder = found.route.relative_path(found.folders[row])
                score = self._wanted.score(folder, name)
                if score:
                    match = found.match(row, name, number)
                    alike.append(_Scored(-score, folder.count("/"), match.path, match))
            yield

    def publish(self, outcome: Outcome, is_awaited: bool) -> None:
        """Do nothing, since `add` has kept all that is needed."""

    def _matches(self, roots: Sequence[str]) -> Matches:
        return Matches.of([scored.match for scored in self._best], roots)

    def _total_and_ignored(self, job: WalkJob) -> tuple[int | None, int]:
        total = None if job.total is None else self._visible_count
        return total, self._ignored_count

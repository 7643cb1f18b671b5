"""The sinks behind `find` and `nearest`. They gather the matches, ranked or not, into a `Result`."""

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
"""What a file's score loses if a better file has the same name, so that one name does not crowd out its equals."""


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
        recent = RecentSpan.of_the_last(options.recent_within)
        self._burst = Burst(limit, recent) if order == "recent" and options.burst_above is not None else None
        self._burst_above = options.burst_above or 0
        # An install or a build moves the times of folders, and that is no more an edit than a checkout is.
        self._ranking = None if order == "none" else Ranking(order, limit, recent, ranks_folders=not self._burst)
        self._unranked: list[Found] = []
        self._tally: Counter[str] | None = Counter() if options.tally else None
        self._lock = new_lock()
        self._has_answered = False
        """The result shares the ranking's parts, so a slice that ends after a timeout must leave those alone."""

    def add(self, outcome: Outcome) -> Iterator[None]:
        """See `Sink.add`."""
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
        """See `Sink.publish`."""
        if not self._ranking:
            self._unranked += outcome.found

    def _matches(self, roots: Sequence[str]) -> Matches:
        if self._ranking:
            return Matches(self._ranking.parts(), roots)
        return Matches(self._unranked if self._limit is None else first_of(self._unranked, self._limit), roots)

    def _totals(self, job: WalkJob) -> tuple[int | None, int]:
        """The number of matches if it is known, and that of the ignored ones."""
        return job.total, job.counts.ignored_files

    def result(self, job: WalkJob, reader: str, roots: Sequence[str]) -> Result:
        """The answer of a job that has ended or run out of time."""
        with job.pool.lock:
            timed_out, (total, ignored_files) = not job.is_done, self._totals(job)
        if timed_out:
            job.blame_silent_mounts()
        with self._lock:
            self._has_answered = True
            matches = self._matches(roots)
            tally = dict(self._tally or {})
            burst_end = self._burst.end() if self._burst and job.counts.matches > self._burst_above else None
            if self._burst and self._ranking and burst_end is not None:
                matches = Matches(self._burst.reranked(self._ranking, burst_end), roots)
        stats = job.stats(reader)
        return Result(matches, total, timed_out, ignored_files, job.ignored_dirs, job.problems, stats, tally, burst_end)


def _counts_by_folder(batch: Iterable[Found]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for found in batch:
        for folder, section in zip(found.folders, found.sections, strict=True):
            counts[found.route.reported(folder)] += section.count("/") - 1
    return counts


class _Scored(NamedTuple):
    """A match and its place in the order. The best sorts first, and of equals the one nearest the root."""

    negated_score: float
    depth: int
    path: str
    match: Match


def _best_of(scored: Iterable[_Scored], limit: int) -> list[_Scored]:
    """The best few, in their order. Whatever it drops could not get back in, however many more are added."""
    seen: set[str] = set()
    ranked = []
    for each in sorted(scored):
        cost = _COST_OF_A_REPEAT if each.match.name in seen else 0.0
        seen.add(each.match.name)
        ranked.append((each.negated_score + cost, each))
    return [each for _, each in sorted(ranked)[:limit]]


class Nearest(Collector):
    """Keeps, of the files that a walk finds, the `limit` that are most like a text."""

    def __init__(self, options: Options, text: str, limit: int) -> None:
        super().__init__(options)
        self._text = text
        self._most = limit
        self._best: list[_Scored] = []
        self._alike = 0
        self._ignored = 0
        self._wanted: Wanted | None = None

    def add(self, outcome: Outcome) -> Iterator[None]:
        """See `Sink.add`."""
        visible: list[_Scored] = []
        ignored: list[_Scored] = []
        for found in outcome.found:
            yield from self._score(found, visible)
        for found in outcome.ignored:
            yield from self._score(found, ignored)
        if visible or ignored:
            with self._lock:
                self._best = _best_of([*self._best, *visible], self._most)
                self._alike += len(visible)
                self._ignored += len(ignored)

    def _score(self, found: Found, scored: list[_Scored]) -> Iterator[None]:
        """Add those of some matches to `scored` that are alike at all."""
        self._wanted = self._wanted or Wanted(self._text)  # A long text takes too long to prepare on the event loop.
        for row, name, number in self._wanted.worth_scoring(found.sections):
            if self._wanted.may_be_alike(name):
                folder = found.route.relative_path(found.folders[row])
                score = self._wanted.score(folder, name)
                if score:
                    match = found.match(row, name, number)
                    scored.append(_Scored(-score, folder.count("/"), match.path, match))
            yield

    def publish(self, outcome: Outcome, is_awaited: bool) -> None:
        """All that counts has been kept by `add`."""

    def _matches(self, roots: Sequence[str]) -> Matches:
        return Matches.of([each.match for each in self._best], roots)

    def _totals(self, job: WalkJob) -> tuple[int | None, int]:
        return None if job.total is None else self._alike, self._ignored

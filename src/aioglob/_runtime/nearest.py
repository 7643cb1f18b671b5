"""The sink behind `nearest`. It ranks a walk's files by how much their names are like a text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from aioglob._match.nearness import Scorer
from aioglob._model.match import Match
from aioglob._model.options import Options
from aioglob._model.sequence import Matches
from aioglob._runtime.collect import Collector
from aioglob._runtime.walk_job import WalkJob
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome

_COST_OF_A_REPEAT = 0.025
"""What a file's score loses if a better file has the same name.

Without it, many copies of one name would crowd out other names that are just as near.
"""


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
        self._scorer: Scorer | None = None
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
        self._scorer = self._scorer or Scorer(self._text)
        for row, name, number in self._scorer.worth_scoring(found.sections):
            if self._scorer.may_be_alike(name):
                folder = found.route.relative_path(found.folders[row])
                score = self._scorer.score(folder, name)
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

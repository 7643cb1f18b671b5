"""The sink behind `nearest`. It ranks a walk's files by how much their names are like a text."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from aioglob._match.nearness import Scorer, name_of_folder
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


class _Ranked(NamedTuple):
    """A scored match, under its score after the cost of a repeat."""

    negated_score: float
    scored: _Scored


@dataclass
class _Alike:
    """The files of one slice that are at all like the text."""

    floor: float
    """A file that scores less is only counted."""
    count: int = 0
    contenders: list[_Scored] = field(default_factory=list)


def _best_of(candidates: Iterable[_Scored], limit: int) -> list[_Ranked]:
    """The best `limit` candidates, best first.

    A candidate that is dropped here could never get back in, however many more were added. So it is safe to call this
    after every slice.
    """
    names_seen: set[str] = set()
    ranked = []
    for scored in sorted(candidates):
        cost = _COST_OF_A_REPEAT if scored.match.name in names_seen else 0.0
        names_seen.add(scored.match.name)
        ranked.append(_Ranked(scored.negated_score + cost, scored))
    return sorted(ranked)[:limit]


class Nearest(Collector):
    """Scores the files that a walk finds, and keeps the `limit` files whose names are most like `text`."""

    def __init__(self, options: Options, text: str, limit: int) -> None:
        super().__init__(options)
        self._text = text
        self._most = limit
        self._best: list[_Scored] = []
        self._floor = 0.0 if limit else math.inf
        """The score that a file needs to get among the best."""
        self._visible_count = 0
        """How many visible files are at all like the text."""
        self._ignored_count = 0
        """How many ignored files are at all like the text."""
        self._scorer: Scorer | None = None
        """The text, prepared for scoring. A worker prepares it, since a long text would hold up the event loop."""

    def add(self, outcome: Outcome) -> Iterator[None]:
        """Score a slice's files, and keep the best so far."""
        visible = _Alike(self._floor)
        ignored = _Alike(math.inf)
        for found in outcome.found:
            yield from self._score(found, visible)
        for found in outcome.ignored:
            yield from self._score(found, ignored)
        if visible.count or ignored.count:
            with self._lock:
                ranked = _best_of([*self._best, *visible.contenders], self._most)
                self._best = [each.scored for each in ranked]
                if ranked and len(ranked) == self._most:
                    self._floor = -ranked[-1].negated_score
                self._visible_count += visible.count
                self._ignored_count += ignored.count

    def _score(self, found: Found, alike: _Alike) -> Iterator[None]:
        """Add to `alike` each file in `found` that is at all like the text. Yield wherever the worker may pause."""
        self._scorer = self._scorer or Scorer(self._text)
        scorer = self._scorer
        folder_names = [name_of_folder(folder) for folder in found.folders]
        shortlist = scorer.worth_scoring(found.sections, folder_names)
        # A short text is in thousands of names. Most can't be among the best, and need only be counted: first those
        # that no folder could help, and then those that their own folder does not help.
        alike.count += shortlist.drop_below(alike.floor, scorer.most_folder_bonus)
        for row, promising in groupby(shortlist, attrgetter("row")):
            folder = found.route.relative_path(found.folders[row])
            bonus = scorer.folder_bonus(folder)
            for _, name, number, ceiling in promising:
                if ceiling + bonus < alike.floor:
                    alike.count += 1
                    continue
                yield
                score_of_the_name = scorer.likeness(folder, name).score
                if not score_of_the_name:
                    continue
                alike.count += 1
                score = score_of_the_name + bonus
                if score >= alike.floor:
                    match = found.match(row, name, number)
                    alike.contenders.append(_Scored(-score, folder.count("/"), match.path, match))
            yield

    def publish(self, outcome: Outcome, is_awaited: bool) -> None:
        """Do nothing, since `add` has kept all that is needed."""

    def _matches(self, roots: Sequence[str]) -> Matches:
        return Matches.of([scored.match for scored in self._best], roots)

    def _total_and_ignored(self, job: WalkJob) -> tuple[int | None, int]:
        total = None if job.total is None else self._visible_count
        return total, self._ignored_count

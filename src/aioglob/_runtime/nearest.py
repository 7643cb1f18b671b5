"""The search behind `nearest`: it scores every visible name on the workers, and keeps the best."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from aioglob._cache.source import Source
from aioglob._fs.reader import has_gil
from aioglob._fs.threads import let_others_run
from aioglob._match.names import section_of
from aioglob._model.match import Match, Matches
from aioglob._model.results import Result
from aioglob._runtime.collect import Collect
from aioglob._runtime.job import Commit, Owner
from aioglob._runtime.pool import Pool
from aioglob._walk.found import Found
from aioglob._walk.policy import Query
from aioglob._walk.walk import Walk
from aioglob._walk.work import Outcome

if TYPE_CHECKING:
    from aioglob._match.nearness import Wanted

T = TypeVar("T")

_SECONDS_BETWEEN_PAUSES = 0.002
_COST_OF_A_REPEAT = 0.025
"""What a file's score loses if a better file has the same name, so that one name does not crowd out its equals."""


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


class Nearest(Collect):
    """A search that keeps, of the files that a query finds, the `limit` that are most like a text."""

    def __init__(self, pool: Pool, owner: Owner, query: Query, source: Source, text: str, limit: int) -> None:
        super().__init__(pool, owner, Walk(query, source, self._sift))
        self._text = text
        self._most = limit
        self._best: list[_Scored] = []
        self._alike = 0
        self._scorer: Wanted | None = None

    def _wanted(self) -> "Wanted":
        if self._scorer is None:
            # Only workers get here, which keeps rapidfuzz out of `import aioglob` and off the event loop.
            from aioglob._match.nearness import Wanted

            self._scorer = Wanted(self._text)
        return self._scorer

    def _sift(self, sections: Sequence[str]) -> dict[int, str]:
        wanted = self._wanted()
        kept: dict[int, list[str]] = {}
        for row, name in self._with_pauses(wanted.worth_scoring(sections)):
            if wanted.may_be_alike(name):
                kept.setdefault(row, []).append(name)
        return {row: section_of(names) for row, names in kept.items()}

    def _deliver(self, found: list[Found], out: Outcome) -> Commit:
        scored = [each for batch in found for each in self._scored(batch)]
        if scored:
            with self._lock:
                self._best = _best_of([*self._best, *scored], self._most)
        return partial(self._count_alike, len(scored))

    def _count_alike(self, count: int) -> None:
        self._alike += count

    def _scored(self, found: Found) -> Iterator[_Scored]:
        """The matches of a batch that are alike at all."""
        wanted = self._wanted()
        for match in self._with_pauses(found):
            folder = match.relative.removesuffix(match.name)
            score = wanted.score(folder, match.name)
            if score:
                yield _Scored(-score, folder.count("/"), match.path, match)

    def _with_pauses(self, items: Iterable[T]) -> Iterator[T]:
        """Give the event loop its turn now and then, and end early if the search was given up."""
        pause_at = time.monotonic() + _SECONDS_BETWEEN_PAUSES
        for item in items:
            if time.monotonic() > pause_at:
                if self.is_stopped:
                    return
                if has_gil():
                    let_others_run()
                pause_at = time.monotonic() + _SECONDS_BETWEEN_PAUSES
            yield item

    def _result(self) -> Result:
        walked = super()._result()
        matches = Matches(each.match for each in self._best)
        total = None if walked.total is None else self._alike
        return replace(walked, matches=matches, total=total, truncated=total is None or total > len(matches))

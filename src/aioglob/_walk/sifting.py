"""A walk that thins out the names of files before the patterns and git's rules see them.

A search for near names matches every file and keeps very few. Asking git's rules about all of them first
would take several times as long as the rest of the search.
"""

from collections.abc import Callable, Sequence

from aioglob._cache.source import Source
from aioglob._match.automaton import State
from aioglob._match.patterns import Glob
from aioglob._model.options import Options
from aioglob._walk.file_matcher import Candidates, FileMatcher
from aioglob._walk.found import Found
from aioglob._walk.lanes import Lane
from aioglob._walk.policy import Query
from aioglob._walk.step import Step
from aioglob._walk.tree import Ground, Tree
from aioglob._walk.view import View
from aioglob._walk.walk import Walk
from aioglob._walk.work import Outcome, Visit

Sift = Callable[[Sequence[str]], dict[int, str]]
"""Takes sections. For each that has names worth keeping, it gives its place and the section of those names."""


class _SiftingMatcher(FileMatcher):
    """It sifts on both of the ways by which a file can become a match."""

    def __init__(self, tree: Tree, options: Options, sift: Sift) -> None:
        super().__init__(tree, options)
        self._sift = sift

    def _match_visible(self, visit: Visit, view: View, state: State, rows: list[int], out: Outcome) -> None:
        kept = self._sift([view.files[row] for row in rows])
        if kept:
            folders = [visit.folders[rows[place]] for place in kept]
            found = Found(folders, state.files.select(list(kept.values())), visit.route)
            if found.count:
                out.found.append(found)

    def _select(self, candidates: Candidates, out: Outcome) -> list[Found]:
        kept = self._sift(candidates.sections)
        if not kept:
            return []
        folders, scopes = [candidates.folders[row] for row in kept], [candidates.scopes[row] for row in kept]
        return super()._select(candidates._replace(folders=folders, scopes=scopes, sections=list(kept.values())), out)


class _SiftingStep(Step):
    def __init__(self, tree: Tree, options: Options, sift: Sift) -> None:
        super().__init__(tree, options)
        self._files = _SiftingMatcher(tree, options, sift)


class SiftingWalk(Walk):
    """A walk that finds only those matching files which `sift` keeps. Folders are not sifted."""

    def __init__(self, query: Query, source: Source, sift: Sift) -> None:
        super().__init__(query, source)
        self._sift = sift

    def _make_plan(self, globs: list[Glob], ground: Ground, lane: Lane, out: Outcome) -> None:
        super()._make_plan(globs, ground, lane, out)
        # Planning only queues visits, so no page has been through the ordinary step.
        self._step = _SiftingStep(self._tree, self.query.options, self._sift)

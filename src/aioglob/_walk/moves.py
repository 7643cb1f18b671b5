"""The move detector, which notices a folder that was moved behind the walk's back.

A walk is not a snapshot. If a folder is moved from a part that has not been read to a part that has, the
walk sees it in neither, and no read fails.

How it works: such a move changes the folder that it left, so the walk later reads a folder whose ctime is
not older than the query. Only if that happens are the folders checked again at the end, first by stat or by
the cache's events. One that has gained a subfolder which the patterns would enter is then a problem.
"""

from functools import partial

from aioglob._cache.source import HeldPage
from aioglob._fs import status
from aioglob._fs.changes import Checks, changed_folders
from aioglob._fs.mounts import NO_LANE, Lane
from aioglob._fs.page import VANISHED
from aioglob._fs.paths import name_of
from aioglob._fs.status import SIGNATURE_BYTES, identity
from aioglob._match.automaton import Transition
from aioglob._match.names import has_name
from aioglob._visible.route import Place
from aioglob._visible.tree import Tree
from aioglob._visible.view import View
from aioglob._walk.work.units import Outcome, Phase, Task, Visit

_PAGES_PER_TASK = 16
_NO_SIGNATURE = bytes(SIGNATURE_BYTES)


class _SeenPage:
    """A page that the walk has used. Unless events keep it current, just enough for a check is kept, packed."""

    def __init__(self, visit: Visit, held: HeldPage) -> None:
        self.visit = visit
        self.held: HeldPage | None = held

    def pack(self) -> None:
        """Let the page go, if that has not been done yet."""
        if self.held:
            page, self.held, self.visit = self.held.page, None, self.visit._replace(folders=[])
            self._folders, self.subfolders = "\0".join(page.folders), "\0".join(page.subfolders)
            self._signatures = b"".join([each or _NO_SIGNATURE for each in page.signatures])

    def checks(self) -> Checks:
        """The checks of its folders."""
        self.pack()
        folders, starts = self._folders.split("\0"), range(0, len(self._signatures), SIGNATURE_BYTES)
        return Checks(folders, [self._signatures[start : start + SIGNATURE_BYTES] for start in starts], folders)


class MoveDetector:
    """The pages that one query has read. `began` is when it did, by `status.clock`."""

    def __init__(self, tree: Tree, began: int) -> None:
        self._tree = tree
        self._began = began
        self._entries: list[_SeenPage] = []
        self._has_seen_a_change = False

    def note(self, visit: Visit, held: HeldPage, view: View) -> None:
        """Remember a page that the walk has used."""
        if not status.is_settled(view.newest_change, self._began):
            self._has_seen_a_change = True
        seen = _SeenPage(visit, held)
        if not self._tree.source.vouches_for(held):
            seen.pack()
        self._entries.append(seen)

    def closing_tasks(self) -> list[Task]:
        """The work that is left when the walk has ended. Usually there is none."""
        entries, self._entries = self._entries, []
        if not (self._has_seen_a_change and len(entries) > 1):
            return []
        return [Task(partial(self._plan_checks, entries), NO_LANE, phase=Phase.MOVES)]

    def _plan_checks(self, entries: list[_SeenPage]) -> Outcome:
        source = self._tree.source
        source.refresh()
        by_lane: dict[Lane, list[_SeenPage]] = {}
        for seen in entries:
            if not (seen.held and source.vouches_for(seen.held)):
                by_lane.setdefault(seen.visit.lane, []).append(seen)
        outcome = Outcome()
        for lane, pages in by_lane.items():
            for start in range(0, len(pages), _PAGES_PER_TASK):
                check = partial(self._check, pages[start : start + _PAGES_PER_TASK])
                outcome.work.append(Task(check, lane, pages[start].visit.blamed_paths, Phase.MOVES))
        return outcome

    def _check(self, pages: list[_SeenPage]) -> Outcome:
        all_checks = [seen.checks() for seen in pages]
        changed = changed_folders(self._tree.reader, all_checks)
        for seen, checks in zip(pages, all_checks, strict=True) if changed else ():
            visit = seen.visit
            for row, (folder, subfolders) in enumerate(zip(checks.folders, seen.subfolders.split("\0"), strict=True)):
                before, now = checks.signatures[row], changed.get(folder)
                if now and before != _NO_SIGNATURE:
                    is_replaced = visit.lane.has_stable_inodes and identity(before) != identity(now)
                    place = Place(folder, visit.scopes[row], visit.route)
                    for arrival in (
                        [folder] if is_replaced else self._arrivals(place, visit.transitions[row], subfolders)
                    ):
                        cause = "Moved or made here during the search, so the files in it may be missing"
                        self._tree.problems.report(visit.route.reported(arrival), cause, "moved")
        outcome = Outcome()
        outcome.counts.disk_calls = sum(len(checks.paths) for checks in all_checks)
        return outcome

    def _arrivals(self, place: Place, transition: Transition, known_subfolders: str) -> list[str]:
        """The new subfolders of a folder that the patterns would enter, or the folder itself if it has just moved."""
        assert transition.state
        view = self._tree.view_of(place)
        if view.page.errors[0] in VANISHED:
            return [place.folder]
        new = [child for child in view.children if not has_name(known_subfolders, name_of(child))]
        return [child for child in new if transition.state.transition(name_of(child)).state]

"""The move detector, which notices a folder that was moved behind the walk's back.

A walk is not a snapshot. Say that the walk has read `a/` but not yet `b/`, and `b/x` is moved to `a/x`. The walk then
sees `x` in neither place, and no read fails.

How it works: the move changes the ctime of `b/`, so the walk later reads a folder whose ctime is not older than the
query. Only if that happens are all folders checked again at the end, by the cache's events or else by stat. A folder
that has changed is listed again. A new subfolder in it is reported as a problem if the patterns would enter it.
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
"""Stands in for the empty signature of a folder that could not be examined, so that all are of one length."""


class _SeenPage:
    """A page that the walk has used. Packing it saves memory, since only what a check needs is then kept."""

    def __init__(self, visit: Visit, held: HeldPage) -> None:
        self.visit = visit
        self.held: HeldPage | None = held
        """The page itself, until it is packed."""

    def pack(self) -> None:
        """Join the folders, subfolders and signatures into one string each, and let go of the page."""
        if not self.held:
            return
        page = self.held.page
        self.held = None
        self.visit = self.visit._replace(folders=[])
        self._folders = "\0".join(page.folders)
        self._subfolders = "\0".join(page.subfolders)
        self._signatures = b"".join([signature or _NO_SIGNATURE for signature in page.signatures])

    def checks(self) -> Checks:
        """What stat must still say of each folder if the folder has not changed."""
        self.pack()
        folders = self._folders.split("\0")
        offsets = range(0, len(self._signatures), SIGNATURE_BYTES)
        signatures = [self._signatures[offset : offset + SIGNATURE_BYTES] for offset in offsets]
        return Checks(paths=folders, signatures=signatures, folders=folders)

    def subfolders(self) -> list[str]:
        """The section of subfolders that each folder had. The page must have been packed."""
        return self._subfolders.split("\0")


class MoveDetector:
    """Remembers the pages that one query has read. `began` is the time of the query's start, by `status.clock`."""

    def __init__(self, tree: Tree, began: int) -> None:
        self._tree = tree
        self._began = began
        self._pages: list[_SeenPage] = []
        self._has_seen_a_change = False

    def note(self, visit: Visit, held: HeldPage, view: View) -> None:
        """Remember a page that the walk has used."""
        if not status.is_settled(view.newest_change, self._began):
            self._has_seen_a_change = True
        seen = _SeenPage(visit, held)
        # A page that events keep current stays whole, so that the cache can be asked about it at the end.
        if not self._tree.source.vouches_for(held):
            seen.pack()
        self._pages.append(seen)

    def closing_tasks(self) -> list[Task]:
        """The check that is due when the walk has ended. Usually no folder has changed, and the list is empty."""
        pages = self._pages
        self._pages = []
        if self._has_seen_a_change and len(pages) > 1:
            return [Task(partial(self._plan_checks, pages), NO_LANE, phase=Phase.MOVES)]
        return []

    def _plan_checks(self, pages: list[_SeenPage]) -> Outcome:
        """Make tasks for the pages that events do not show to be unchanged."""
        source = self._tree.source
        source.refresh()
        doubtful_by_lane: dict[Lane, list[_SeenPage]] = {}
        for seen in pages:
            if not (seen.held and source.vouches_for(seen.held)):
                doubtful_by_lane.setdefault(seen.visit.lane, []).append(seen)
        outcome = Outcome()
        for lane, doubtful in doubtful_by_lane.items():
            for start in range(0, len(doubtful), _PAGES_PER_TASK):
                batch = doubtful[start : start + _PAGES_PER_TASK]
                task = Task(partial(self._check, batch), lane, batch[0].visit.blamed_paths, Phase.MOVES)
                outcome.work.append(task)
        return outcome

    def _check(self, pages: list[_SeenPage]) -> Outcome:
        """Stat the folders of some pages in one call, and look into the folders that have changed."""
        checks_by_page = [seen.checks() for seen in pages]
        new_signatures = changed_folders(self._tree.reader, checks_by_page)
        if new_signatures:
            for seen, checks in zip(pages, checks_by_page, strict=True):
                self._report_moves(seen, checks, new_signatures)
        outcome = Outcome()
        outcome.counts.disk_calls = sum(len(checks.paths) for checks in checks_by_page)
        return outcome

    def _report_moves(self, seen: _SeenPage, checks: Checks, new_signatures: dict[str, bytes]) -> None:
        """Report the folders that have arrived in a page. `new_signatures` has only the folders that changed."""
        visit = seen.visit
        old_subfolders = seen.subfolders()
        for row, folder in enumerate(checks.folders):
            old_signature = checks.signatures[row]
            new_signature = new_signatures.get(folder)
            if not new_signature or old_signature == _NO_SIGNATURE:
                continue
            is_replaced = visit.lane.has_stable_inodes and identity(old_signature) != identity(new_signature)
            if is_replaced:
                arrivals = [folder]
            else:
                place = Place(folder, visit.scopes[row], visit.route)
                arrivals = self._arrivals(place, visit.transitions[row], old_subfolders[row])
            for arrival in arrivals:
                cause = "Moved or made here during the search, so the files in it may be missing"
                self._tree.problems.report(visit.route.reported(arrival), cause, "moved")

    def _arrivals(self, place: Place, transition: Transition, old_subfolders: str) -> list[str]:
        """The new subfolders of a folder that the patterns would enter, or the folder itself if it has just moved."""
        assert transition.state
        view = self._tree.view_of(place)
        if view.page.errors[0] in VANISHED:
            return [place.folder]
        new_children = [child for child in view.children if not has_name(old_subfolders, name_of(child))]
        return [child for child in new_children if transition.state.transition(name_of(child)).state]

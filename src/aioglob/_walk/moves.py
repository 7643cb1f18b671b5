"""The move detector, which notices a folder that was moved behind the walk's back.

A walk is not a snapshot. If a folder is moved from a part that has not been read to a part that has, the
walk sees it in neither, and no read fails.

How it works: such a move changes the folder that it left, so the walk later reads a folder whose ctime is
not older than the query. Only if that happens are the folders checked again at the end, first by stat or by
the cache's events. One that has gained a subfolder which the patterns would enter is then a problem.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from aioglob._cache.source import HeldPage
from aioglob._fs import status
from aioglob._fs.changes import Checks, changed_folders
from aioglob._fs.mounts import NO_LANE, Lane
from aioglob._fs.paths import name_of
from aioglob._fs.status import SIGNATURE_BYTES, identity
from aioglob._match.automaton import Move
from aioglob._match.names import has_name
from aioglob._walk.tree import Tree
from aioglob._walk.view import View
from aioglob._walk.work import Outcome, Phase, Place, Task, Visit

_FOLDERS_PER_TASK = 1024
_NO_SIGNATURE = bytes(SIGNATURE_BYTES)


class _Packed(NamedTuple):
    """What is needed of a page, in little memory."""

    folders: str
    subfolders: str
    signatures: bytes

    def checks(self) -> Checks:
        """The checks of its folders."""
        folders, starts = self.folders.split("\0"), range(0, len(self.signatures), SIGNATURE_BYTES)
        return Checks(folders, [self.signatures[start : start + SIGNATURE_BYTES] for start in starts], folders)


class _Entry(NamedTuple):
    visit: Visit
    page: HeldPage | _Packed
    """A page that events keep current is in memory anyway, so it is not packed."""


def _packed(held: HeldPage) -> _Packed:
    page = held.page
    signatures = page.signatures if all(page.signatures) else [each or _NO_SIGNATURE for each in page.signatures]
    return _Packed("\0".join(page.folders), "\0".join(page.subfolders), b"".join(signatures))


class MoveDetector:
    """The pages that one query has read. `began` is when it did, by `status.clock`."""

    def __init__(self, tree: Tree, began: int) -> None:
        self._tree = tree
        self._began = began
        self._entries: list[_Entry] = []
        self._has_seen_a_change = False

    def note(self, visit: Visit, held: HeldPage, view: View) -> None:
        """Remember a page that the walk has used."""
        if not status.is_settled(view.newest_change, self._began):
            self._has_seen_a_change = True
        if self._tree.source.vouches_for(held):
            self._entries.append(_Entry(visit, held))
        else:
            self._entries.append(_Entry(Visit([], visit.scopes, visit.moves, visit.route), _packed(held)))

    def closing_tasks(self) -> list[Task]:
        """The work that is left when the walk has ended. Usually there is none."""
        entries, self._entries = self._entries, []
        if not (self._has_seen_a_change and len(entries) > 1):
            return []
        return [Task(partial(self._plan_checks, entries), NO_LANE, phase=Phase.MOVES)]

    def _plan_checks(self, entries: list[_Entry]) -> Outcome:
        source = self._tree.source
        source.refresh()
        by_lane: dict[Lane, list[_Entry]] = {}
        for entry in entries:
            if isinstance(entry.page, _Packed) or not source.vouches_for(entry.page):
                by_lane.setdefault(entry.visit.lane, []).append(entry)
        return Outcome(
            [
                Task(partial(self._check, batch), lane, batch[0].visit.blamed_paths, Phase.MOVES)
                for lane, doubtful in by_lane.items()
                for batch in _in_batches(doubtful)
            ]
        )

    def _check(self, entries: list[_Entry]) -> Outcome:
        pages = [entry.page if isinstance(entry.page, _Packed) else _packed(entry.page) for entry in entries]
        all_checks = [page.checks() for page in pages]
        changed = changed_folders(self._tree.reader, all_checks)
        for (visit, _), page, checks in zip(entries, pages, all_checks, strict=True) if changed else ():
            for row, (folder, subfolders) in enumerate(zip(checks.folders, page.subfolders.split("\0"), strict=True)):
                before, now = checks.signatures[row], changed.get(folder)
                if now and before != _NO_SIGNATURE:
                    is_replaced = visit.lane.is_local and identity(before) != identity(now)
                    place = Place(folder, visit.scopes[row], visit.route)
                    for arrival in [folder] if is_replaced else self._arrivals(place, visit.moves[row], subfolders):
                        cause = "Moved or made here during the search, so the files in it may be missing"
                        self._tree.problems.report(visit.route.reported(arrival), cause)
        outcome = Outcome()
        outcome.counts.disk_calls = sum(len(checks.paths) for checks in all_checks)
        return outcome

    def _arrivals(self, place: Place, move: Move, known_subfolders: str) -> list[str]:
        """The new subfolders of a folder that the patterns would enter."""
        assert move.state
        new = [child for child in self._tree.view_of(place).children if not has_name(known_subfolders, name_of(child))]
        return [child for child in new if move.state.move(name_of(child)).state]


def _in_batches(entries: list[_Entry]) -> Iterator[list[_Entry]]:
    batch: list[_Entry] = []
    folders = 0
    for entry in entries:
        batch.append(entry)
        folders += len(entry.visit.scopes)
        if folders >= _FOLDERS_PER_TASK:
            yield batch
            batch, folders = [], 0
    if batch:
        yield batch

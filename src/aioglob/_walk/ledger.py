"""Notices a folder that was moved behind the walk's back.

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
from aioglob._fs.paths import name_of
from aioglob._fs.status import SIGNATURE_BYTES, identity
from aioglob._match.names import has_name
from aioglob._walk.lanes import NO_LANE, Lane
from aioglob._walk.tree import Tree
from aioglob._walk.view import View
from aioglob._walk.work import Chore, Outcome, Visit

_FOLDERS_PER_CHORE = 1024
_NO_SIGNATURE = bytes(SIGNATURE_BYTES)


class _Packed(NamedTuple):
    """What is needed of a page, in little memory."""

    folders: str
    subfolders: str
    signatures: bytes


class _Entry(NamedTuple):
    visit: Visit
    page: HeldPage | _Packed
    """A page that events keep current is in memory anyway, so it is not packed."""


def _packed(held: HeldPage) -> _Packed:
    page = held.page
    signatures = b"".join(
        page.signatures if all(page.signatures) else [each or _NO_SIGNATURE for each in page.signatures]
    )
    return _Packed("\0".join(page.folders), "\0".join(page.subfolders), signatures)


class Ledger:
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

    def closing_chores(self) -> list[Chore]:
        """The work that is left when the walk has ended. Usually there is none."""
        entries, self._entries = self._entries, []
        if not (self._has_seen_a_change and len(entries) > 1):
            return []
        return [Chore(NO_LANE, partial(self._plan_checks, entries))]

    def _plan_checks(self, entries: list[_Entry], out: Outcome) -> None:
        source = self._tree.source
        source.refresh()
        by_lane: dict[Lane, list[_Entry]] = {}
        for entry in entries:
            if isinstance(entry.page, _Packed) or not source.vouches_for(entry.page):
                by_lane.setdefault(entry.visit.route.lane, []).append(entry)
        for lane, doubtful in by_lane.items():
            out.chores += [Chore(lane, partial(self._check, batch)) for batch in _in_batches(doubtful)]

    def _check(self, entries: list[_Entry], out: Outcome) -> None:
        pages = [entry.page if isinstance(entry.page, _Packed) else _packed(entry.page) for entry in entries]
        now = self._tree.reader.stat_paths("\0".join(page.folders for page in pages).split("\0"))
        out.disk_calls += len(now)
        start = 0
        for entry, page in zip(entries, pages, strict=True):
            signatures = now[start : start + len(entry.visit.scopes)]
            start += len(signatures)
            if b"".join(signatures) != page.signatures:
                self._compare(entry.visit._replace(folders=page.folders.split("\0")), page, signatures)

    def _compare(self, visit: Visit, page: _Packed, signatures: list[bytes]) -> None:
        route, subfolders = visit.route, page.subfolders.split("\0")
        for row, (folder, scope, move) in enumerate(zip(visit.folders, visit.scopes, visit.moves, strict=True)):
            before, now = page.signatures[row * SIGNATURE_BYTES : (row + 1) * SIGNATURE_BYTES], signatures[row]
            if before in (now, _NO_SIGNATURE) or not now:
                continue
            arrivals = []
            if route.lane.is_local and identity(before) != identity(now):
                arrivals.append(folder)
            elif move.state:
                (held,) = self._tree.read([[folder]], route.lane).pages
                children = self._tree.viewer.view(held, [scope]).children
                new = [child for child in children if not has_name(subfolders[row], name_of(child))]
                arrivals += [child for child in new if move.state.move(name_of(child)).state]
            for arrival in arrivals:
                cause = "Moved or made here during the search, so the files in it may be missing"
                self._tree.problems.report(route.reported(arrival), cause)


def _in_batches(entries: list[_Entry]) -> Iterator[list[_Entry]]:
    batch: list[_Entry] = []
    folders = 0
    for entry in entries:
        batch.append(entry)
        folders += len(entry.visit.scopes)
        if folders >= _FOLDERS_PER_CHORE:
            yield batch
            batch, folders = [], 0
    if batch:
        yield batch

"""The walk behind `aioglob.glob`, which reads a pattern exactly as the standard library's `glob` does.

It shares the reader, the pages and the selector with the ordinary walk, but has no roots and no rules. It
keeps each path as the pattern spells it, follows links, resolves `..` on the disk, and ignores errors.
"""

import fnmatch
import os
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from aioglob._fs.mounts import Lane
from aioglob._fs.page import PAGE_FOLDERS, Page
from aioglob._fs.paths import IGNORES_CASE, as_folder, inner
from aioglob._fs.reader import Reader, WatchRequest
from aioglob._fs.status import is_folder
from aioglob._match.matchers import Matchers, PatternList
from aioglob._match.names import EMPTY, Comparison, Rows, names_in, rows_of
from aioglob._match.selector import NOT_EXCLUDED, Exclusion, Selector
from aioglob._match.wildcard import Wildcard
from aioglob._visible.route import Route
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome, Task, Walker

_MAGIC = re.compile(r"[*?[]")


class SpelledFolder(NamedTuple):
    """A folder that the pattern has reached."""

    spelled: str
    """Its path as results spell it, with a last separator. It is empty for the folder where the search starts."""
    real: str
    link_folders: tuple[str, ...] = ()
    """The real folders that hold the links which were passed on the way."""


def _selector(segment: str, include_hidden: bool) -> Selector:
    key = str.lower if IGNORES_CASE else str
    if segment[0] == "*" and not _MAGIC.search(segment.lstrip("*")):
        wanted = Wildcard(["", key(segment.lstrip("*"))])
    else:
        wanted = Wildcard(["", ""], lambda: re.compile(fnmatch.translate(key(segment))).match)
    comparison, exclusion = Comparison(key, IGNORES_CASE), Exclusion(rank=0, excludes=True)
    hidden = [] if include_hidden or segment[0] == "." else [Wildcard([".", ""])]
    wanted_names: PatternList[None] = PatternList(comparison)
    hidden_names: PatternList[Exclusion] = PatternList(comparison)
    return Selector(
        wanted=Matchers([wanted_names.add([wanted], None)]),
        exclusions=Matchers([hidden_names.add(hidden, exclusion)]),
        weakest=[exclusion],
        default=NOT_EXCLUDED,
    )


class StandardWalk(Walker):
    """One call's work, in tasks that threads may run at once. `base` is the absolute folder that it starts from."""

    def __init__(self, pattern: str, base: str, recursive: bool, include_hidden: bool, reader: Reader) -> None:
        self.reader = reader
        self._start = pattern
        self._segments: list[str] = []
        while _MAGIC.search(self._start) and os.path.dirname(self._start) != self._start:
            self._start, segment = os.path.split(self._start)
            self._segments.insert(0, segment)
        self._top = os.path.join(base, self._start)
        """The absolute path of the part of the pattern that has no wildcard."""
        self._route = Route("", "", "", Lane(self._top))
        super().__init__(Task(self._begin, self._route.lane))
        self._selectors = {each: _selector(each, include_hidden) for each in self._segments if _MAGIC.search(each)}
        self._globstars = {number for number, each in enumerate(self._segments) if recursive and each == "**"}
        # Two `**` can lead to one folder in many ways, which would repeat matches and multiply the work.
        self._seen: dict[tuple[int, str], object] | None = {} if len(self._globstars) > 1 else None

    def _begin(self) -> Outcome:
        """The first task, which resolves the part of the pattern that has no wildcard."""
        outcome = Outcome()
        if self._segments:
            start = SpelledFolder(self._start and os.path.join(self._start, ""), inner(self._top))
            self._arrive(0, self._folders_among([start]), outcome)
        elif os.path.lexists(self._top):
            self._report_folders([SpelledFolder(self._start, "")], outcome)
        return outcome

    def _run(self, number: int, folders: list[SpelledFolder]) -> Outcome:
        outcome = Outcome()
        self._apply(number, folders, None, outcome)
        return outcome

    def _arrive(self, number: int, folders: list[SpelledFolder], outcome: Outcome) -> None:
        """Queue folders that a segment is to start in."""
        self._match_nothing(number, folders, outcome)
        self._queue(number, folders, outcome)

    def _match_nothing(self, number: int, folders: list[SpelledFolder], outcome: Outcome) -> None:
        """A last `**` also matches the folder that it starts in."""
        if number in self._globstars and number + 1 == len(self._segments):
            self._report_folders(folders, outcome)

    def _queue(self, number: int, folders: list[SpelledFolder], outcome: Outcome) -> None:
        for start in range(0, len(folders), PAGE_FOLDERS):
            outcome.work.append(
                Task(partial(self._run, number, folders[start : start + PAGE_FOLDERS]), self._route.lane)
            )

    def _is_new(self, number: int, path: str) -> bool:
        mine = object()
        return self._seen is None or self._seen.setdefault((number, path), mine) is mine

    def _report(self, folders: list[SpelledFolder], sections: list[str], outcome: Outcome) -> None:
        """Report some names in each folder."""
        found = Found([folder.spelled for folder in folders], sections, self._route)
        outcome.found += [found] if found.count else []

    def _report_folders(self, folders: list[SpelledFolder], outcome: Outcome) -> None:
        """Report the folders themselves, as their paths followed by an empty name."""
        new = [folder for folder in folders if folder.spelled and self._is_new(-1, folder.spelled)]
        self._report(new, ["//"] * len(new), outcome)

    def _apply(self, number: int, folders: list[SpelledFolder], page: Page | None, outcome: Outcome) -> None:
        """Apply a segment. `page` has the listings of the folders, if they have been read."""
        segment, is_last = self._segments[number], number + 1 == len(self._segments)
        if self._seen is not None:
            rows = [row for row, folder in enumerate(folders) if self._is_new(number, folder.spelled)]
            folders, page = [folders[row] for row in rows], page and page.only(rows)
        if not folders:
            return
        if segment not in self._selectors:
            self._apply_name(number, folders, outcome)
            return
        page = page or self.reader.list_folders([folder.real for folder in folders], (), WatchRequest()).page
        selector = self._selectors[segment]
        if is_last:
            for column in (page.subfolders, page.files, page.links, page.others):
                selected = _select(selector, column)
                self._report([folders[row] for row in selected], list(selected.values()), outcome)
        if number in self._globstars:
            self._queue(number, self._children(folders, page, selector, cuts_loops=True), outcome)
            if not is_last:
                self._match_nothing(number + 1, folders, outcome)
                self._apply(number + 1, folders, page, outcome)
        elif not is_last:
            self._arrive(number + 1, self._children(folders, page, selector, cuts_loops=False), outcome)

    def _apply_name(self, number: int, folders: list[SpelledFolder], outcome: Outcome) -> None:
        """A plain name is looked up, which needs no permission to read the folder."""
        name = self._segments[number]
        if not name:
            self._report_folders(folders, outcome)
        elif number + 1 == len(self._segments):
            sizes = self.reader.stat_names(
                [folder.real for folder in folders], [f"/{name}/"] * len(folders)
            ).stats.sizes
            self._report(folders, [f"/{name}/" if size >= 0 else EMPTY for size in sizes], outcome)
        else:
            self._arrive(number + 1, self._folders_among([_below(folder, name) for folder in folders]), outcome)

    def _children(
        self, folders: list[SpelledFolder], page: Page, selector: Selector, cuts_loops: bool
    ) -> list[SpelledFolder]:
        links = [
            link._replace(link_folders=(*folder.link_folders, folder.real))
            for folder, link in _entries(folders, _select(selector, page.links))
        ]
        linked = [
            folder
            for folder in self._folders_among(links)
            if not (cuts_loops and any(holder.startswith(folder.real) for holder in folder.link_folders))
        ]
        return [child for _, child in _entries(folders, _select(selector, page.subfolders))] + linked

    def _folders_among(self, folders: list[SpelledFolder]) -> list[SpelledFolder]:
        """Those that lead to a folder, with their links and `..` resolved."""
        signatures = self.reader.stat_paths([folder.real for folder in folders])
        existing = [folder for folder, signature in zip(folders, signatures, strict=True) if is_folder(signature)]
        pairs = zip(existing, self.reader.real_paths([folder.real for folder in existing]), strict=True)
        return [folder._replace(real=as_folder(real)) for folder, real in pairs if real]


def _below(folder: SpelledFolder, name: str) -> SpelledFolder:
    return SpelledFolder(f"{folder.spelled}{name}{os.sep}", f"{folder.real}{name}/", folder.link_folders)


def _select(selector: Selector, column: list[str]) -> Rows:
    return selector.select(rows_of(enumerate(column)))


def _entries(folders: list[SpelledFolder], rows: Rows) -> Iterator[tuple[SpelledFolder, SpelledFolder]]:
    for row, section in rows.items():
        for name in names_in(section):
            yield folders[row], _below(folders[row], name)

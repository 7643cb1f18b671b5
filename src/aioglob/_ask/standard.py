"""The walk behind `aioglob.glob`, which reads a pattern exactly as the standard library's `glob` does.

This walk shares the reader, the pages and the selector with the ordinary walk, but has no roots and no rules. It keeps
each path as the pattern spells it, follows links, resolves `..` on the disk, and ignores errors.

How it works: the pattern is cut into a *prefix* without wildcards and the *segments* after it. For `src/*/a.py` the
prefix is `src`, and the segments are `*` and `a.py`. Each task applies one segment to some folders. Throughout this
file, `index` is the position of that segment.
"""

import fnmatch
import os
import re
from functools import partial
from typing import NamedTuple

from aioglob._fs.mounts import Lane
from aioglob._fs.page import PAGE_FOLDERS, Page
from aioglob._fs.paths import IGNORES_CASE, as_folder, inner
from aioglob._fs.reader import Reader, WatchRequest
from aioglob._fs.status import is_folder
from aioglob._match.names import EMPTY, Comparison, Rows, names_in, rows_of
from aioglob._match.selector import NOT_EXCLUDED, Exclusion, Selector
from aioglob._match.union import MatcherUnion, PatternList
from aioglob._match.wildcard import Wildcard
from aioglob._visible.route import Route
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome, Task, Walker

_MAGIC = re.compile(r"[*?[]")
_AS_A_MATCH = -1
"""Stands in for a segment's index, to record that a folder has been reported as a match."""
_ONE_EMPTY_NAME = "//"
"""The section that holds just the empty name. Joined to a folder's path, it gives the path of the folder itself."""


class _Folder(NamedTuple):
    """A folder that the pattern has reached."""

    spelled: str
    """The path as results spell it, with a last separator. It is empty for the folder where the search starts."""
    real: str
    link_folders: tuple[str, ...] = ()
    """The real folders that hold the links which were passed on the way."""


def _selector_for(segment: str, include_hidden: bool) -> Selector:
    """Make the selector of the names that a segment with a wildcard matches."""
    key = str.lower if IGNORES_CASE else str
    comparison = Comparison(key, IGNORES_CASE)

    ending = segment.lstrip("*")
    if segment.startswith("*") and not _MAGIC.search(ending):  # A segment such as `*.py` needs no regex.
        wanted = Wildcard(["", key(ending)])
    else:
        wanted = Wildcard(["", ""], make_test=lambda: re.compile(fnmatch.translate(key(segment))).match)
    wanted_names: PatternList[None] = PatternList(comparison)

    # Dot names are left out as if by the exclude `.*`.
    shows_dot_names = include_hidden or segment.startswith(".")
    hidden = [] if shows_dot_names else [Wildcard([".", ""])]
    hidden_names: PatternList[Exclusion] = PatternList(comparison)
    exclusion = Exclusion(rank=0, excludes=True)

    return Selector(
        wanted=MatcherUnion([wanted_names.add([wanted], None)]),
        exclusions=MatcherUnion([hidden_names.add(hidden, exclusion)]),
        weakest=[exclusion],
        default=NOT_EXCLUDED,
    )


class StandardWalk(Walker):
    """The work of one call, in tasks that threads may run at once. `base` is the absolute folder to start from."""

    def __init__(self, pattern: str, base: str, recursive: bool, include_hidden: bool, reader: Reader) -> None:
        self.reader = reader
        self._prefix = pattern
        self._segments: list[str] = []
        while _MAGIC.search(self._prefix) and os.path.dirname(self._prefix) != self._prefix:
            self._prefix, segment = os.path.split(self._prefix)
            self._segments.insert(0, segment)
        self._last_index = len(self._segments) - 1
        self._absolute_prefix = os.path.join(base, self._prefix)
        self._route = Route(root="", real="", shown="", lane=Lane(self._absolute_prefix))
        super().__init__(Task(self._begin, self._route.lane))
        self._selectors = {
            segment: _selector_for(segment, include_hidden) for segment in self._segments if _MAGIC.search(segment)
        }
        self._globstars = {index for index, segment in enumerate(self._segments) if recursive and segment == "**"}
        # Two `**` can lead to one folder in many ways, which would repeat matches and multiply the work.
        self._may_repeat = len(self._globstars) > 1
        self._claims: dict[tuple[int, str], object] = {}
        """The folders that each segment has been applied to, keyed by the segment's index and the spelled path."""

    # Tasks

    def _begin(self) -> Outcome:
        """The first task, which resolves the prefix."""
        outcome = Outcome()
        if self._segments:
            spelled = os.path.join(self._prefix, "") if self._prefix else ""
            start = _Folder(spelled, real=inner(self._absolute_prefix))
            self._arrive(0, self._resolved_folders([start]), outcome)
        elif os.path.lexists(self._absolute_prefix):
            self._report_folders([_Folder(spelled=self._prefix, real="")], outcome)
        return outcome

    def _run(self, index: int, folders: list[_Folder]) -> Outcome:
        """Any later task, which applies one segment to some folders."""
        outcome = Outcome()
        self._apply(index, folders, outcome)
        return outcome

    def _arrive(self, index: int, folders: list[_Folder], outcome: Outcome) -> None:
        """Take in the folders where a segment begins."""
        self._report_if_last_globstar(index, folders, outcome)
        self._queue(index, folders, outcome)

    def _queue(self, index: int, folders: list[_Folder], outcome: Outcome) -> None:
        """Queue the tasks that apply a segment to folders, one task for each page."""
        for start in range(0, len(folders), PAGE_FOLDERS):
            run = partial(self._run, index, folders[start : start + PAGE_FOLDERS])
            outcome.work.append(Task(run, self._route.lane))

    def _claim(self, index: int, spelled: str) -> bool:
        """Record that a segment is applied to a folder, and say whether this is the first time."""
        if not self._may_repeat:
            return True
        # `setdefault` is atomic, so of several threads just one finds its own token.
        token = object()
        return self._claims.setdefault((index, spelled), token) is token

    # Applying a segment

    def _apply(self, index: int, folders: list[_Folder], outcome: Outcome, page: Page | None = None) -> None:
        """Apply a segment to folders. `page` has the listings of the folders, if those have been read already."""
        if self._may_repeat:
            new_rows = [row for row, folder in enumerate(folders) if self._claim(index, folder.spelled)]
            folders = [folders[row] for row in new_rows]
            page = page.only(new_rows) if page else None
        if not folders:
            return
        if self._segments[index] not in self._selectors:
            self._apply_plain_name(index, folders, outcome)
            return
        if page is None:
            real_paths = [folder.real for folder in folders]
            page = self.reader.list_folders(real_paths, (), WatchRequest()).page
        self._apply_wildcard(index, folders, page, outcome)

    def _apply_wildcard(self, index: int, folders: list[_Folder], page: Page, outcome: Outcome) -> None:
        """Apply a segment that has a wildcard to the listings of folders."""
        selector = self._selectors[self._segments[index]]
        is_last = index == self._last_index
        if is_last:
            for column in (page.subfolders, page.files, page.links, page.others):
                selected = _select(selector, column)
                self._report([folders[row] for row in selected], list(selected.values()), outcome)
        if index in self._globstars:
            # `**` goes on in every subfolder. It may also match no folder, so the next segment applies here too.
            self._queue(index, self._children(folders, page, selector, cuts_loops=True), outcome)
            if not is_last:
                self._report_if_last_globstar(index + 1, folders, outcome)
                self._apply(index + 1, folders, outcome, page)
        elif not is_last:
            self._arrive(index + 1, self._children(folders, page, selector, cuts_loops=False), outcome)

    def _apply_plain_name(self, index: int, folders: list[_Folder], outcome: Outcome) -> None:
        """Apply a segment without a wildcard. The name is looked up, which needs no permission to list the folder."""
        name = self._segments[index]
        if not name:  # The pattern ends in a separator.
            self._report_folders(folders, outcome)
        elif index == self._last_index:
            section = f"/{name}/"
            examined = self.reader.stat_names([folder.real for folder in folders], [section] * len(folders))
            self._report(folders, [section if size >= 0 else EMPTY for size in examined.stats.sizes], outcome)
        else:
            children = [_below(folder, name) for folder in folders]
            self._arrive(index + 1, self._resolved_folders(children), outcome)

    def _children(self, folders: list[_Folder], page: Page, selector: Selector, cuts_loops: bool) -> list[_Folder]:
        """The selected subfolders, and the selected links to folders. `cuts_loops` drops a link that leads back up."""
        links = []
        for row, section in _select(selector, page.links).items():
            holder = folders[row]
            link_folders = (*holder.link_folders, holder.real)
            links += [_below(holder, name)._replace(link_folders=link_folders) for name in names_in(section)]
        linked = self._resolved_folders(links)
        if cuts_loops:
            linked = [folder for folder in linked if not _is_a_loop(folder)]

        selected = _select(selector, page.subfolders)
        subfolders = [_below(folders[row], name) for row, section in selected.items() for name in names_in(section)]
        return subfolders + linked

    def _resolved_folders(self, entries: list[_Folder]) -> list[_Folder]:
        """The entries that turn out to lead to a folder, with the links and `..` in their real paths resolved."""
        signatures = self.reader.stat_paths([entry.real for entry in entries])
        folders = [entry for entry, signature in zip(entries, signatures, strict=True) if is_folder(signature)]
        real_paths = self.reader.real_paths([folder.real for folder in folders])
        return [folder._replace(real=as_folder(real)) for folder, real in zip(folders, real_paths, strict=True) if real]

    # Reporting matches

    def _report(self, folders: list[_Folder], sections: list[str], outcome: Outcome) -> None:
        """Report a section of names for each folder."""
        found = Found([folder.spelled for folder in folders], sections, self._route)
        if found.count:
            outcome.found.append(found)

    def _report_folders(self, folders: list[_Folder], outcome: Outcome) -> None:
        """Report the folders themselves. The folder where the search starts has no spelling, and is left out."""
        new_folders = [folder for folder in folders if folder.spelled and self._claim(_AS_A_MATCH, folder.spelled)]
        self._report(new_folders, [_ONE_EMPTY_NAME] * len(new_folders), outcome)

    def _report_if_last_globstar(self, index: int, folders: list[_Folder], outcome: Outcome) -> None:
        """A last `**` also matches the folder that it begins in. For example, `a/**` matches `a/`."""
        if index in self._globstars and index == self._last_index:
            self._report_folders(folders, outcome)


def _below(folder: _Folder, name: str) -> _Folder:
    return _Folder(f"{folder.spelled}{name}{os.sep}", f"{folder.real}{name}/", folder.link_folders)


def _is_a_loop(folder: _Folder) -> bool:
    """Whether the way to a folder has passed a link that lies inside that very folder."""
    return any(holder.startswith(folder.real) for holder in folder.link_folders)


def _select(selector: Selector, column: list[str]) -> Rows:
    """The selected names in a column of a page, by row."""
    return selector.select(rows_of(enumerate(column)))

"""Says which of some given paths the walk would list, whether or not they exist.

How it works: the ordinary step is run on pages that hold just the *candidates*, which are the given paths and the
folders on the way to them. One that is on disk keeps its type, and a folder its rule files. Any other is *imagined*,
as a file or as a folder without rules. So nothing here knows a pattern or a rule, and the answer is the walk's own.

`Scanner.filter` judges from the starts of a query. A watch judges from the last folder that it knows, and imagines
all below that.

Workers share a judge without a lock. A verdict only ever turns true, and no candidate is added once work runs.
"""

import errno
from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

from aioglob._fs.page import VANISHED, EntryType, Page
from aioglob._fs.paths import name_of, parent_of
from aioglob._fs.roots import os_error
from aioglob._ignore import naming
from aioglob._match.names import EMPTY, fold, has_name, names_in, section_of
from aioglob._model.options import Options
from aioglob._visible.tree import Tree
from aioglob._visible.view import OwnScope, View
from aioglob._walk.step.step import Step
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome, Task, Visit, Work

_FEW_NAMES = 4
"""To search a section for so many names is quicker than to split it."""


class Names(NamedTuple):
    """Some entries of a folder, with a section for each type."""

    subfolders: str = EMPTY
    files: str = EMPTY
    links: str = EMPTY


class Candidates:
    """The candidates in one folder, each with whether the walk has listed it."""

    __slots__ = ("entries", "exists", "imagined", "subfolders")

    def __init__(self) -> None:
        self.entries: dict[str, bool] = {}
        """The names that are judged as whatever they are, or as files if they are missing."""
        self.subfolders: dict[str, bool] = {}
        """The names that are judged as folders, or lead to further candidates."""
        self.exists = True
        """False once the folder itself is known to be imagined. It is then not read."""
        self.imagined: Collection[str] = ()
        """The names that are not on disk as what they are judged as. That of a folder has a last slash."""


_Unlisted = dict[str, EntryType | None]
"""The candidates that a folder's listing lacks, each with the type of what the system finds under its name."""


def view_of_names(visit: Visit, names: Sequence[Names]) -> View:
    """The view of folders that hold just some names, and no rule files beyond those in their scopes."""
    count = len(names)
    blank = Page(
        folders=visit.folders,
        errors=[0] * count,
        subfolders=[],
        files=[],
        links=[],
        others=[],
        signatures=[b""] * count,
        ctimes=[0] * count,
        watches=[1] * count,
        marks=[None] * count,
    )
    own_scopes = map(OwnScope, map(naming.with_blanket_rules_lifted, visit.scopes, visit.folders))
    view = View(_holding(blank, names), visit.scopes, dict(enumerate(own_scopes)))
    view.has_sparse_checkout = False  # The page has no ignore file, but no sparse checkout is to blame for that.
    return view


def _holding(page: Page, names: Sequence[Names]) -> Page:
    """A page whose folders hold just these names."""
    subfolders, files, links = map(list, zip(*names, strict=True))
    return page._replace(subfolders=subfolders, files=files, links=links, others=[EMPTY] * len(names))


class Judge:
    """Runs the part of a walk that leads to its candidates. Add them all before any work is run."""

    def __init__(self, tree: Tree, options: Options) -> None:
        self._tree = tree
        self._options = options
        self._by_shown = {"/": Candidates()}

    def candidates_in(self, shown: str) -> Candidates:
        """The candidates in the folder with a shown path, to which the caller may add."""
        new = []
        while shown not in self._by_shown:
            new.append(shown)
            shown = parent_of(shown)
        for below in reversed(new):
            self._by_shown[shown].subfolders[name_of(below)] = False
            self._by_shown[below], shown = Candidates(), below
        return self._by_shown[shown]

    def imagine(self, visits: Sequence[Visit]) -> None:
        """Judge all at and below some folders as imagined, right now. The visits bring the folders' own scopes."""
        for visit in visits:
            for folder in visit.folders:
                self.candidates_in(visit.route.shown_path(folder)).exists = False
        waiting: list[Work] = list(visits)
        while waiting:
            work = waiting.pop()
            waiting += self.take(work.run() if isinstance(work, Task) else self.run_visits([work])).work

    def take(self, outcome: Outcome) -> Outcome:
        """Note the matches of a slice, and leave it only the work that leads to candidates."""
        for found in outcome.found:
            self._note(found)
        rest = Outcome()
        rest.counts = outcome.counts
        for work in outcome.work:
            if isinstance(work, Task):
                rest.work.append(work)
            elif any(is_wanted := [work.route.shown_path(folder) in self._by_shown for folder in work.folders]):
                rest.work.append(work.where(is_wanted))
        return rest

    def _note(self, found: Found) -> None:
        for folder, section in zip(found.folders, found.sections, strict=True):
            candidates, names = self._by_shown[found.route.shown_path(folder)], names_in(section)
            if found.kind == "dir":
                _mark_as_listed(candidates.subfolders, names)
                names = [name for name in names if f"{name}/" not in candidates.imagined]
            _mark_as_listed(candidates.entries, names)

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """Run a slice of visits. It raises `OSError` for a folder that cannot be read."""
        step, on_disk = Step(self._tree, self._options), []
        for visit in visits:
            exists = [self._by_shown[visit.route.shown_path(folder)].exists for folder in visit.folders]
            if any(exists):
                on_disk.append(visit.where(exists))
            if not all(exists):
                imagined = visit.where([not each for each in exists])
                names = list(map(self._all_imagined, map(visit.route.shown_path, imagined.folders)))
                step.visit(imagined, view_of_names(imagined, names))
        pages = step.read(on_disk)
        for visit, held in zip(on_disk, pages, strict=True):
            step.visit(visit, self._view_of_candidates(visit, held.page))
        return step.outcome

    def _view_of_candidates(self, visit: Visit, page: Page) -> View:
        """The view of a real page that holds just the candidates."""
        for folder, error in compress(zip(page.folders, page.errors, strict=True), page.errors):
            if error not in VANISHED:
                raise os_error(error, visit.route.reported(folder))
        own_scopes = self._tree.viewer.own_scopes(page, visit.scopes)
        shown_paths = list(map(visit.route.shown_path, page.folders))
        names, unlisted = [], {}
        for row, shown in enumerate(shown_paths):
            listed, lacking = _listed_candidates(page, row, self._by_shown[shown])
            names.append(listed)
            if lacking:
                unlisted[row] = lacking
        for row, types in self._examined(page, unlisted).items() if unlisted else ():
            names[row] = self._completed(shown_paths[row], names[row], types)
        view = View(_holding(page, names), visit.scopes, own_scopes)
        if view.unreadable:
            folder = visit.route.reported(page.folders[view.unreadable[0]])
            raise OSError(errno.EACCES, "The rules of a deny file in this folder could not be read", folder)
        return view

    def _examined(self, page: Page, unlisted: dict[int, list[str]]) -> dict[int, _Unlisted]:
        """Ask the system for the names that some rows lack.

        macOS and Windows find a name in another case or Unicode form, and git's paths are often spelled so.
        """
        folders, sections = [page.folders[row] for row in unlisted], list(map(section_of, unlisted.values()))
        examined = self._tree.reader.stat_names(folders, sections)
        answers = zip(examined.stats.sizes, examined.types, strict=True)
        return {
            row: {
                name: None if size < 0 else self._type_of(page.folders[row] + name, EntryType(code))
                for name, (size, code) in zip(names, answers, strict=False)
            }
            for row, names in unlisted.items()
        }

    def _type_of(self, path: str, entry_type: EntryType) -> EntryType:
        """A short name on Windows, such as `SECRET~1`, would get past a deny rule. So it counts as no file at all."""
        if entry_type is EntryType.LINK:
            return entry_type
        (real,) = self._tree.reader.real_paths([path])
        return entry_type if real and fold(real) == fold(path) else EntryType.OTHER

    def _all_imagined(self, shown: str) -> Names:
        candidates = self._by_shown[shown]
        return self._completed(shown, Names(), dict.fromkeys([*candidates.entries, *candidates.subfolders]))

    def _completed(self, shown: str, listed: Names, unlisted: _Unlisted) -> Names:
        """Add the other candidates to those that a folder lists. A file may stand where a folder is imagined."""
        candidates, imagined = self._by_shown[shown], set()
        subfolders, files, links = (set(names_in(section)) for section in listed)
        for name, entry_type in unlisted.items():
            if entry_type is EntryType.FOLDER:
                subfolders.add(name)
            elif entry_type is EntryType.LINK:
                links.add(name)
            elif entry_type is not EntryType.OTHER:
                if name in candidates.entries:
                    files.add(name)
                if name in candidates.subfolders:
                    subfolders.add(name)
                    imagined.add(f"{name}/")
                    if below := self._by_shown.get(f"{shown}{name}/"):
                        below.exists = False
        candidates.imagined = imagined.union(name for name, entry_type in unlisted.items() if entry_type is None)
        return Names(section_of(list(subfolders)), section_of(list(files)), section_of(list(links)))


def _listed_candidates(page: Page, row: int, candidates: Candidates) -> tuple[Names, list[str]]:
    """The candidates that a row lists as what they may be, and the names of the others."""
    files, rest = _held_by(page.files[row], candidates.entries), set(candidates.subfolders)
    if len(files) < len(candidates.entries):
        rest |= candidates.entries.keys() - files
    if not rest:
        return Names(files=section_of(files)), []
    subfolders, links, others = (_held_by(column[row], rest) for column in (page.subfolders, page.links, page.others))
    listed = Names(section_of(subfolders), section_of(files), section_of(links))
    return listed, list(rest.difference(subfolders, links, others))


def _held_by(section: str, names: Collection[str]) -> list[str]:
    """Those of some names that a section holds."""
    if section == EMPTY:
        return []
    if len(names) <= _FEW_NAMES:
        return [name for name in names if has_name(section, name)]
    return list(filter(names.__contains__, names_in(section)))


def _mark_as_listed(verdicts: dict[str, bool], names: list[str]) -> None:
    """A folder or link on the way may be a match without having been asked about."""
    for name in names:
        if name in verdicts:
            verdicts[name] = True

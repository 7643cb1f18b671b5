"""The work behind `Scanner.filter`. It turns the caller's paths into candidates, and lets a judge run the walk.

What it guarantees: the answer is whole, or an error is raised. No path is looked at outside the lane that it lies in.
"""

import errno
import posixpath
from collections.abc import Sequence
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

from aioglob._ask.judge import Candidates, Judge
from aioglob._cache.source import Source
from aioglob._fs.mounts import NO_LANE
from aioglob._fs.paths import as_folder, inner, names_of, native
from aioglob._fs.roots import os_error
from aioglob._model import checks
from aioglob._model.errors import OutsideRootError
from aioglob._visible.policy import Query
from aioglob._visible.problems import Problems
from aioglob._walk.walk import Walk
from aioglob._walk.work.routine import Pause, Routine, task_of
from aioglob._walk.work.units import Outcome, Task, Visit

P = TypeVar("P")

_PATHS_PER_SLICE = 2048
_LONGEST_NAME = 255
_LONGEST_PATH = 4095 + _LONGEST_NAME


class _Holder(NamedTuple):
    """A folder that the part of a path before its last name may stand for."""

    real: str
    candidates: Candidates

    def lists(self, name: str) -> bool:
        """Whether the walk has listed a name here. That of a folder has a last slash."""
        return self.candidates.subfolders[name[:-1]] if name[-1] == "/" else self.candidates.entries[name]


class _Part(NamedTuple, Generic[P]):
    """The paths for one slice. The three run in step, and are tuples so that the garbage collector can skip them."""

    paths: tuple[P, ...]
    holders: tuple[tuple[_Holder, ...], ...]
    names: tuple[str, ...]
    """The last name of each path. That of a folder has a last slash."""


class _NoRefusals(Problems):
    """A path through a link that leads outside is simply left out, even if a pattern spells that way."""

    def refuse(self, error: OutsideRootError) -> None:
        """Let the work go on."""


class Filter(Walk, Generic[P]):
    """Keeps those of some paths that a query would list."""

    _judge: Judge

    def __init__(self, query: Query, source: Source, paths: tuple[P, ...]) -> None:
        super().__init__(query, source)
        self.problems = _NoRefusals()
        self._paths = paths
        self._holders_by_text: dict[str, tuple[_Holder, ...]] = {}
        self._parts: list[_Part[P]] = []
        self._is_sorted = False
        self._last_round = [task_of(self._conclude())]
        self._kept: list[P] | None = None

    def kept(self) -> list[P]:
        """The answer. It raises `TimeoutError` if the work was cut short."""
        if self._kept is None:
            raise TimeoutError("not all paths could be judged in time")
        return self._kept

    def next_round(self) -> list[Task]:
        """The walk's own rounds, and at last the conclusion."""
        tasks = super().next_round()
        if not tasks:
            tasks, self._last_round = self._last_round, []
        return tasks

    def run_task(self, task: Task) -> Outcome:
        """See `Walker.run_task`."""
        outcome = task.run()
        return self._judge.take(outcome) if self._is_sorted else outcome

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """See `Walker.run_visits`."""
        return self._judge.take(self._judge.run_visits(visits))

    # From paths to candidates

    def _start_up(self) -> Routine[Outcome]:
        first_visits = yield from super()._start_up()
        self._judge = Judge(self.tree, self.query.options)
        for start in range(0, len(self._paths), _PATHS_PER_SLICE):
            if start:
                yield Pause(NO_LANE)
            yield from self._add(self._paths[start : start + _PATHS_PER_SLICE])
        self._is_sorted = True
        return first_visits

    def _add(self, paths: tuple[P, ...]) -> Routine[None]:
        all_holders, names = [], []
        for path in _checked(paths):
            is_folder = path.endswith(("/", "/.", "/.."))
            if is_folder or ".." in path or path == ".":
                path = yield from self._tidied(path)
            folder, slash, name = path.rpartition("/")
            holders = self._holders_by_text.get(folder or slash)
            if holders is None:
                holders = self._holders_by_text[folder or slash] = yield from self._locate(folder or slash)
            if name in ("", ".", ".."):  # A root is never a match.
                holders = ()
            for holder in holders:
                (holder.candidates.subfolders if is_folder else holder.candidates.entries)[name] = False
            all_holders.append(holders)
            names.append(f"{name}/" if is_folder else name)
        self._parts.append(_Part(paths, tuple(all_holders), tuple(names)))

    def _tidied(self, path: str) -> Routine[str]:
        """A path without `.` and `..`. It is empty if a link comes before a `..`, so that it is not what it seems."""
        tidy = posixpath.normpath(path)
        for root in self.tree.roots.all if ".." in names_of(path) else ():
            spellings = [posixpath.join(root.shown, each) for each in (path, tidy)]
            yield from self._go_to_lane_of(spellings[0])
            as_typed, as_tidied = self.tree.reader.real_paths([spellings[0], posixpath.normpath(spellings[1])])
            if as_typed != as_tidied:
                return ""
        return tidy

    def _locate(self, folder: str) -> Routine[tuple[_Holder, ...]]:
        """The folders that a text stands for. A relative one is in each root, and roots may lie inside each other."""
        roots = self.tree.roots
        real_by_shown: dict[str, str] = {}
        for root in [None] if folder.startswith("/") and len(roots.all) > 1 else roots.all:
            absolute = as_folder(posixpath.normpath(posixpath.join(root.shown if root else "", folder)))
            if root and absolute.startswith(root.shown):
                real = root.real + absolute[len(root.shown) :]
            else:  # It may still lead into a root, through a link.
                yield from self._go_to_lane_of(absolute)
                location = roots.locate(names_of(absolute))
                if location is None:
                    continue
                real = location.real
            for around in roots.holding(real):
                real_by_shown[around.shown_path(real)] = real
        return tuple(_Holder(real, self._judge.candidates_in(shown)) for shown, real in real_by_shown.items())

    def _go_to_lane_of(self, path: str) -> Routine[None]:
        if self.tree.mounts.may_hang(path):
            yield Pause(self.tree.mounts.lane_to(path, path))

    # From verdicts to the answer

    def _conclude(self) -> Routine[Outcome]:
        self._raise_if_unread()
        kept: list[P] = []
        for number, part in enumerate(self._parts):
            if number:
                yield Pause(NO_LANE)
            verdicts = []
            for holders, name in zip(part.holders, part.names, strict=True):
                if len(holders) == 1:
                    verdicts.append(holders[0].lists(name))
                else:
                    verdicts.append((yield from self._is_kept_by_several(holders, name)))
            kept += compress(part.paths, verdicts)
        self._kept = kept
        return Outcome()

    def _is_kept_by_several(self, holders: Sequence[_Holder], name: str) -> Routine[bool]:
        """Where a path exists in some root, it is not imagined in the others, whose rules might let it through."""
        listing = [holder.candidates for holder in holders if holder.lists(name)]
        if not listing or any(name not in each.imagined for each in listing):
            return bool(listing)
        for holder in holders:
            yield from self._go_to_lane_of(holder.real + name)
            if self.tree.reader.stat_paths([holder.real + name])[0]:
                return False
        return True

    def _raise_if_unread(self) -> None:
        """Raise if the way to a start or to the target of a link could not be read."""
        if self.lost_starts or self.tree.has_met_an_unreadable_folder():
            self.tree.report_file_problems()
            problem = self.problems.in_order_found()[-1]
            raise OSError(errno.EACCES, problem.cause, problem.path)


def _checked(paths: Sequence[object]) -> list[str]:
    """A caller's paths as inner ones. One that no file system could hold is refused as the system would refuse it."""
    texts = list(map(inner, checks.path_texts("paths", paths)))
    for text in texts if max(map(len, texts)) > _LONGEST_NAME else ():
        if len(text) > _LONGEST_PATH or max(map(len, text.split("/"))) > _LONGEST_NAME:
            raise os_error(errno.ENAMETOOLONG, native(text[:_LONGEST_PATH]))
    return texts

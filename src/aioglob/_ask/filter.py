"""The work behind `Scanner.filter`. It turns the caller's paths into candidates, and lets a judge run the walk.

`Filter._answer` has the whole course of events, and `judge.py` says what a candidate is.

What it guarantees: the answer is whole, or an error is raised. A path on a remote mount is looked at only in the lane
of that mount.
"""

import errno
import posixpath
from collections.abc import Sequence
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

from aioglob._ask.judge import Candidates, Judge
from aioglob._cache.source import Source, Workload
from aioglob._fs.mounts import NO_LANE
from aioglob._fs.paths import as_folder, inner, names_of, native
from aioglob._fs.roots import Root, os_error
from aioglob._model import checks
from aioglob._model.errors import OutsideRootError
from aioglob._visible.policy import Query
from aioglob._visible.problems import Problems
from aioglob._visible.tree import Tree
from aioglob._walk.walk import Walk
from aioglob._walk.work.routine import Pause, Routine, RoutineWalker, RoutineWithWalks
from aioglob._walk.work.units import Outcome, Task, Visit, Walker

P = TypeVar("P")

_PATHS_PER_BATCH = 2048
_LONGEST_NAME = 255
_LONGEST_PATH = 4095 + _LONGEST_NAME


class _Holder(NamedTuple):
    """A folder that may hold the last name of a path. For `src/a.py`, each root has such a folder `src`."""

    real: str
    candidates: Candidates

    def lists(self, name: str) -> bool:
        """Whether the walk has listed a name in this folder. The name of a subfolder has a last slash."""
        if name[-1] == "/":
            return self.candidates.subfolders[name[:-1]]
        return self.candidates.entries[name]


class _Batch(NamedTuple, Generic[P]):
    """Some of the caller's paths, which are handled without a pause. Each field has one item for each path.

    The fields are tuples so that the garbage collector can skip them.
    """

    paths: tuple[P, ...]
    holders: tuple[tuple[_Holder, ...], ...]
    """The folders that may hold each path. A path that can be no match has none."""
    names: tuple[str, ...]
    """The last name of each path. The name of a folder has a last slash."""


class Filter(RoutineWalker, Generic[P]):
    """Keeps the paths that a query would list."""

    def __init__(self, query: Query, source: Source, paths: tuple[P, ...]) -> None:
        super().__init__(self._answer(query, source, paths))
        self.problems = _NoRefusals()
        self._kept: list[P] | None = None

    def kept(self) -> list[P]:
        """The answer. It raises `TimeoutError` if the work was cut short."""
        if self._kept is None:
            raise TimeoutError("not all paths could be judged in time")
        return self._kept

    def _answer(self, query: Query, source: Source, paths: tuple[P, ...]) -> RoutineWithWalks:
        """Work out the answer. Each batch of paths gets a slice of its own, so that other queries have their turns."""
        # Start up as any query does, but hold back the first visits.
        walk = Walk(query, source)
        walk.problems = self.problems
        first_visits = yield from walk.start_up_inline()

        # Turn the paths into candidates.
        judge = Judge(walk.tree, query.options)
        locator = _Locator(walk.tree, judge)
        batches: list[_Batch[P]] = []
        for start in range(0, len(paths), _PATHS_PER_BATCH):
            if start:
                yield Pause(NO_LANE)
            batch = yield from locator.add_candidates(paths[start : start + _PATHS_PER_BATCH])
            batches.append(batch)

        # Walk to the candidates, which marks those that the query lists.
        yield _JudgingWalk(walk, judge, first_visits)
        _raise_if_unread(walk)

        # Keep the paths whose candidates are marked.
        kept: list[P] = []
        for number, batch in enumerate(batches):
            if number:
                yield Pause(NO_LANE)
            kept += yield from _kept_paths(walk.tree, batch)
        self._kept = kept
        return Outcome()


class _NoRefusals(Problems):
    """A path through a link that leads outside the roots is simply left out, even if a pattern spells that way."""

    def refuse(self, error: OutsideRootError) -> None:
        """Let the work go on."""


# From paths to candidates


class _Locator:
    """Finds the folders that the caller's paths lie in, and adds the paths to a judge as candidates."""

    def __init__(self, tree: Tree, judge: Judge) -> None:
        self._tree = tree
        self._judge = judge
        self._holders_by_folder: dict[str, tuple[_Holder, ...]] = {}
        """The holders for each folder, by the folder's path as the caller spelled it."""

    def add_candidates(self, paths: tuple[P, ...]) -> Routine[_Batch[P]]:
        """Make each path a candidate in every folder that may hold it."""
        all_holders = []
        names = []
        for path in _checked(paths):
            is_folder = path.endswith(("/", "/.", "/.."))
            if is_folder or ".." in path or path == ".":
                path = yield from self._tidied(path)
            # The folder of `/a` is the slash, and the folder of `a` is empty.
            folder, slash, name = path.rpartition("/")
            holders = self._holders_by_folder.get(folder or slash)
            if holders is None:
                holders = yield from self._holders_for(folder or slash)
                self._holders_by_folder[folder or slash] = holders
            if name in ("", ".", ".."):  # A root is never a match, and neither is a path that could not be tidied.
                holders = ()
            for holder in holders:
                if is_folder:
                    holder.candidates.subfolders[name] = False
                else:
                    holder.candidates.entries[name] = False
            all_holders.append(holders)
            names.append(f"{name}/" if is_folder else name)
        return _Batch(paths, tuple(all_holders), tuple(names))

    def _tidied(self, path: str) -> Routine[str]:
        """Remove `.` and `..` from a path. The result is empty if that would change where the path leads.

        For example, `link/../a` is not the same file as `a` if `link` leads to a folder elsewhere.
        """
        tidy = posixpath.normpath(path)
        if ".." not in names_of(path):
            return tidy
        roots = self._tree.roots.all
        for root in roots[:1] if path.startswith("/") else roots:  # An absolute path is the same from every root.
            as_typed = posixpath.join(root.shown, path)
            as_tidied = posixpath.normpath(posixpath.join(root.shown, tidy))
            yield from _go_to_lane_of(self._tree, as_typed)
            real_as_typed, real_as_tidied = self._tree.reader.real_paths([as_typed, as_tidied])
            if real_as_typed != real_as_tidied:
                return ""
        return tidy

    def _holders_for(self, folder: str) -> Routine[tuple[_Holder, ...]]:
        """The folders that a path stands for. A relative path is in each root, and roots may lie inside each other."""
        roots = self._tree.roots
        # An absolute path is the same from every root, so one turn of the loop is enough.
        is_located_once = folder.startswith("/") and len(roots.all) > 1
        from_roots: Sequence[Root | None] = [None] if is_located_once else roots.all
        real_by_shown: dict[str, str] = {}
        for root in from_roots:
            joined = posixpath.join(root.shown, folder) if root else folder
            absolute = as_folder(posixpath.normpath(joined))
            if root and absolute.startswith(root.shown):
                real = root.real + absolute[len(root.shown) :]
            else:  # The path may still lead into a root, through a link.
                yield from _go_to_lane_of(self._tree, absolute)
                location = roots.locate(names_of(absolute))
                if location is None:
                    continue
                real = location.real
            for root_around in roots.holding(real):
                real_by_shown[root_around.shown_path(real)] = real
        return tuple(_Holder(real, self._judge.candidates_in(shown)) for shown, real in real_by_shown.items())


def _checked(paths: Sequence[object]) -> list[str]:
    """Turn a caller's paths into inner paths. A path too long for any file system raises the system's error."""
    # This runs for every path, and `map` keeps the loops in C.
    texts = list(map(inner, checks.path_texts("paths", paths)))
    if max(map(len, texts)) <= _LONGEST_NAME:
        return texts
    for text in texts:
        if len(text) > _LONGEST_PATH or max(map(len, text.split("/"))) > _LONGEST_NAME:
            raise os_error(errno.ENAMETOOLONG, native(text[:_LONGEST_PATH]))
    return texts


def _go_to_lane_of(tree: Tree, path: str) -> Routine[None]:
    """Move the routine to the lane of a path, if looking at that path could hang."""
    if tree.mounts.may_hang(path):
        yield Pause(tree.mounts.lane_to(path, path))


# The walk to the candidates


class _JudgingWalk(Walker):
    """The rest of a walk that has started up. The judge runs the visits, and drops those that lead to no candidate."""

    def __init__(self, walk: Walk, judge: Judge, first_visits: Outcome) -> None:
        super().__init__(Task(lambda: first_visits, NO_LANE))
        self.problems = walk.problems
        self._walk = walk
        self._judge = judge

    def next_round(self) -> list[Task]:
        """The first visits, and then the walk's own rounds."""
        return super().next_round() or self._walk.next_round()

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        return self._walk.next_page(visit, most_reads)

    def run_task(self, task: Task) -> Outcome:
        """See `Walker.run_task`."""
        return self._judge.take(task.run())

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """See `Walker.run_visits`."""
        return self._judge.take(self._judge.run_visits(visits))


def _raise_if_unread(walk: Walk) -> None:
    """Raise `PermissionError` if the way to a start or to the target of a link could not be read."""
    if walk.lost_starts or walk.tree.has_met_an_unreadable_folder():
        walk.tree.report_file_problems()
        problem = walk.problems.in_order_found()[-1]
        raise OSError(errno.EACCES, problem.cause, problem.path)


# From verdicts to the answer


def _kept_paths(tree: Tree, batch: _Batch[P]) -> Routine[list[P]]:
    """The paths of a batch that the walk has listed."""
    verdicts = []
    for holders, name in zip(batch.holders, batch.names, strict=True):
        if len(holders) == 1:
            verdicts.append(holders[0].lists(name))
        else:
            is_kept = yield from _is_kept_among(tree, holders, name)
            verdicts.append(is_kept)
    return list(compress(batch.paths, verdicts))  # `compress` keeps this loop over every path in C.


def _is_kept_among(tree: Tree, holders: Sequence[_Holder], name: str) -> Routine[bool]:
    """Whether a path is kept that has several holders, or none.

    If the path exists in some root, it does not count as imagined in the other roots, whose rules might let it through.
    """
    listing_holders = [holder for holder in holders if holder.lists(name)]
    if not listing_holders:
        return False
    if any(name not in holder.candidates.imagined for holder in listing_holders):
        return True
    for holder in holders:
        path = holder.real + name
        yield from _go_to_lane_of(tree, path)
        (signature,) = tree.reader.stat_paths([path])
        if signature:
            return False
    return True

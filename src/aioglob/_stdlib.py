"""Async versions of the standard library's `glob.glob` and `glob.iglob`.

These calls apply no ignore rules and are not confined to a root, so do not give them patterns that someone else wrote.
"""

import heapq
import os
from collections.abc import AsyncGenerator, Iterator
from functools import partial

from aioglob._ask.standard import StandardWalk
from aioglob._fs.paths import current_folder
from aioglob._fs.reader import chosen_reader
from aioglob._match.strings import join_paths
from aioglob._model import checks
from aioglob._model.options import StrPath
from aioglob._runtime import waiting
from aioglob._runtime.call_job import CallJob
from aioglob._runtime.owner import Owner
from aioglob._runtime.sink import Sink
from aioglob._runtime.stream import WalkStream
from aioglob._runtime.walk_job import WalkJob
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome


def _paths(found: Found) -> list[str]:
    return join_paths(found.folders, found.sections)


class _SortedRuns(Sink):
    """Sorts the paths in small lists, to be merged at the end. One sort of all paths would hold the GIL throughout."""

    def __init__(self) -> None:
        self.sorted_lists: list[list[str]] = []

    def add(self, outcome: Outcome) -> Iterator[None]:
        """Sort each group of a slice's matches."""
        for found in outcome.found:
            self.sorted_lists.append(sorted(_paths(found)))
            yield


def _new_walk(pathname: StrPath, root_dir: StrPath | None, recursive: bool, include_hidden: bool) -> StandardWalk:
    pattern = checks.path_text("pathname", pathname)
    base = "" if root_dir is None else checks.path_text("root_dir", root_dir)
    if not (os.path.isabs(base) or os.path.isabs(pattern)):
        base = os.path.join(current_folder(), base)
    return StandardWalk(pattern, base, bool(recursive), bool(include_hidden), chosen_reader())


def _new_job(walk: StandardWalk, sink: Sink) -> WalkJob:
    return WalkJob(Owner(cores=walk.reader.cores), walk, sink)


async def _merge(sorted_lists: list[list[str]]) -> list[str]:
    """Merge sorted lists on a worker, which stops early if the caller is cancelled."""

    def merge() -> list[str]:
        merged = []
        for path in heapq.merge(*sorted_lists):
            if job.is_stopped:
                break
            merged.append(path)
        return merged

    job: CallJob[list[str]] = CallJob(Owner(), merge)
    await waiting.run(job)
    return job.value


async def glob(
    pathname: StrPath, *, root_dir: StrPath | None = None, recursive: bool = False, include_hidden: bool = False
) -> list[str]:
    """Return the paths that `glob.glob` returns for the same arguments, sorted and without duplicates.

    `pathname` is relative to `root_dir`, or else to the current folder. With `recursive`, `**` matches any
    number of folders. With `include_hidden`, wildcards also match names that start with a dot. A loop of symbolic
    links is cut short.
    """
    sink = _SortedRuns()
    walk = _new_walk(pathname, root_dir, recursive, include_hidden)
    await waiting.run(_new_job(walk, sink))
    return await _merge(sink.sorted_lists)


def iglob(
    pathname: StrPath, *, root_dir: StrPath | None = None, recursive: bool = False, include_hidden: bool = False
) -> AsyncGenerator[str, None]:
    """Yield the paths that `glob` returns for the same arguments, in the order in which they are found."""
    walk = _new_walk(pathname, root_dir, recursive, include_hidden)
    return WalkStream(make_job=partial(_new_job, walk), unpack=_paths)

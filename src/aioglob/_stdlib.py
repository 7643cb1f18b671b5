"""The standard library's `glob`, awaited.

These calls hide nothing and confine nothing, so do not give them patterns that someone else wrote.
"""

import heapq
import os
from collections.abc import AsyncGenerator, Iterator
from functools import partial
from itertools import takewhile

from aioglob._ask.standard import StandardWalk
from aioglob._fs.paths import current_folder
from aioglob._fs.reader import chosen_reader
from aioglob._match.strings import join_paths
from aioglob._model import checks
from aioglob._model.options import StrPath
from aioglob._runtime import waiting
from aioglob._runtime.call_job import CallJob
from aioglob._runtime.owner import Owner
from aioglob._runtime.stream import WalkStream
from aioglob._runtime.walk_job import Sink, WalkJob
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome


def _paths(found: Found) -> list[str]:
    return join_paths(found.folders, found.sections)


class _SortedRuns(Sink):
    """Sorts each slice's paths. One sort of everything would hold the GIL throughout."""

    def __init__(self) -> None:
        self.sorted_lists: list[list[str]] = []

    def add(self, outcome: Outcome) -> Iterator[None]:
        """See `Sink.add`."""
        for found in outcome.found:
            self.sorted_lists.append(sorted(_paths(found)))
            yield


def _walk(pathname: StrPath, root_dir: StrPath | None, recursive: bool, include_hidden: bool) -> StandardWalk:
    pattern = checks.path_text("pathname", pathname)
    base = "" if root_dir is None else checks.path_text("root_dir", root_dir)
    if not (os.path.isabs(base) or os.path.isabs(pattern)):
        base = os.path.join(current_folder(), base)
    return StandardWalk(pattern, base, bool(recursive), bool(include_hidden), chosen_reader())


def _job(walk: StandardWalk, sink: Sink) -> WalkJob:
    return WalkJob(Owner(cores=walk.reader.cores), walk, sink)


async def glob(
    pathname: StrPath, *, root_dir: StrPath | None = None, recursive: bool = False, include_hidden: bool = False
) -> list[str]:
    """Give the strings that `glob.glob` does for the same arguments, sorted and once each.

    `pathname` is relative to `root_dir`, or else to the current folder. With `recursive`, `**` matches any
    number of folders. With `include_hidden`, wildcards match dot names. Link loops are cut short.
    """
    sink = _SortedRuns()
    await waiting.run(_job(_walk(pathname, root_dir, recursive, include_hidden), sink))
    merging: CallJob[list[str]] = CallJob(
        Owner(), lambda: list(takewhile(lambda _: not merging.is_stopped, heapq.merge(*sink.sorted_lists)))
    )
    await waiting.run(merging)
    return merging.value


def iglob(
    pathname: StrPath, *, root_dir: StrPath | None = None, recursive: bool = False, include_hidden: bool = False
) -> AsyncGenerator[str, None]:
    """Stream the strings that `glob` gives for the same arguments, in the order in which they are found."""
    return WalkStream(partial(_job, _walk(pathname, root_dir, recursive, include_hidden)), _paths)

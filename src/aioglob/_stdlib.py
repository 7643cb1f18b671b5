"""The standard library's `glob`, awaited.

These calls hide nothing and confine nothing, so do not give them patterns that someone else wrote.
"""

import os
from collections.abc import AsyncGenerator, Callable

from aioglob._fs.paths import current_folder
from aioglob._fs.reader import chosen_reader
from aioglob._model import checks
from aioglob._model.options import StrPath
from aioglob._runtime.job import DEFAULT_WORKERS, Owner
from aioglob._runtime.standard import PathStream, StandardJob
from aioglob._walk.lanes import Lane
from aioglob._walk.standard import StandardWalk


def _job_maker(
    pathname: StrPath, root_dir: StrPath | None, recursive: bool, include_hidden: bool, streams: bool
) -> Callable[[], StandardJob]:
    pattern = checks.path_text("pathname", pathname)
    base = "" if root_dir is None else checks.path_text("root_dir", root_dir)
    if not (os.path.isabs(base) or os.path.isabs(pattern)):
        base = os.path.join(current_folder(), base)
    reader = chosen_reader()
    walk = StandardWalk(pattern, base, bool(recursive), bool(include_hidden), reader)
    return lambda: StandardJob(Owner(DEFAULT_WORKERS, reader.cores), walk, Lane(walk.top), streams)


async def glob(
    pathname: StrPath, *, root_dir: StrPath | None = None, recursive: bool = False, include_hidden: bool = False
) -> list[str]:
    """Give the strings that `glob.glob` does for the same arguments, sorted and once each.

    `pathname` is relative to `root_dir`, or else to the current folder. With `recursive`, `**` matches any
    number of folders. With `include_hidden`, wildcards match dot names. Link loops are cut short.
    """
    return await _job_maker(pathname, root_dir, recursive, include_hidden, streams=False)().all_paths()


def iglob(
    pathname: StrPath, *, root_dir: StrPath | None = None, recursive: bool = False, include_hidden: bool = False
) -> AsyncGenerator[str, None]:
    """Stream the strings that `glob` gives for the same arguments, in the order in which they are found."""
    return PathStream(_job_maker(pathname, root_dir, recursive, include_hidden, streams=True))

"""Reads the caller's own record of handled files, which a watch can resume from instead of a checkpoint."""

import math
import os
import posixpath
from collections.abc import Iterable
from typing import Any, NamedTuple

from aioglob._fs.paths import as_folder, inner, name_of, parent_of
from aioglob._visible.policy import Query
from aioglob._walk.work.found import bounds_of
from aioglob._watch.state.checkpoint import Resumed
from aioglob._watch.state.files import FROM_A_RECORD, Entry


class _Row(NamedTuple):
    """One row of a record that has been checked."""

    path: str
    """An absolute inner path. It has a last slash, so that `parent_of` and `name_of` can take it apart."""
    size: int
    mtime: float


def read(query: Query, rows: Iterable[Any]) -> Resumed:
    """Read rows of a path, a size and an mtime. It raises `ValueError` for a row that is malformed.

    A row is passed over if it lies outside the roots, or outside the query's bounds on size and time.
    """
    roots = [as_folder(root) for root in query.policy.innermost_roots()]
    is_within_bounds = bounds_of(query.options)
    is_folder = query.options.kind == "dir"
    records: dict[str, dict[str, bytes]] = {}
    for given in rows:
        path, size, mtime = _checked(given, roots)
        folder = parent_of(path)
        root = next((root for root in roots if folder.startswith(root)), None)
        if root and is_within_bounds(size, mtime):
            entry = Entry(size, mtime, identity=FROM_A_RECORD, root_length=len(root), is_folder=is_folder)
            records.setdefault(folder, {})[name_of(path)] = entry.record()
    return Resumed.of(records)


def _checked(row: Any, roots: list[str]) -> _Row:
    try:
        typed, size, mtime = row
        path = inner(os.fsdecode(typed))
        is_a_size = isinstance(size, int) and not isinstance(size, bool) and 0 <= size < 2**63
        if not (path and "\0" not in path and is_a_size and math.isfinite(mtime)):
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"each row of since must be (path, size, mtime), not {row!r:.200}") from None
    if len(roots) > 1 and not path.startswith("/"):
        raise ValueError(f"with several roots, the paths in since must be absolute, not {typed!r:.200}")
    absolute = posixpath.normpath(posixpath.join(roots[0], path))
    return _Row(as_folder(absolute), size, float(mtime))

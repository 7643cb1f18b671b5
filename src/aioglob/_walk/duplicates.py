"""Reports a file once, although the walk has several ways to it.

That happens where starts overlap, and where some patterns name a folder and others do not. Only the matches on such
a route are remembered, so an ordinary query pays nothing.

Locks: the lock guards what is remembered, and its holder takes no other.
"""

from collections.abc import Sequence
from typing import NamedTuple

from aioglob._fs.roots import Root, to_native
from aioglob._match.strings import join_paths
from aioglob._threads import new_lock
from aioglob._walk.work.found import Found


class News(NamedTuple):
    """What a slice adds to those before it."""

    matches: list[Found]
    ignored_files: int
    """By how much the count of files that no way lists has grown. It shrinks when a later way lists one."""


class Duplicates:
    """The files that one walk has met on routes that may repeat. The first way to list a file wins."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self._real_roots = {to_native(root.shown): root.real for root in roots}
        self._lock = new_lock()
        self._is_listed: dict[str, bool] = {}

    def news(self, matches: list[Found], ignored: list[Found]) -> News:
        """Take in a slice's matches, and those that ignore rules hid."""
        kept = [found for found in matches if not found.route.may_repeat]
        ignored_files = sum(len(found) for found in ignored if not found.route.may_repeat)
        is_listed = self._is_listed
        for found in matches:
            if found.route.may_repeat:
                paths = self._paths(found)
                with self._lock:
                    before = list(map(is_listed.get, paths))
                    is_listed.update(dict.fromkeys(paths, True))
                kept.append(found.where([not was_listed for was_listed in before]) if True in before else found)
                ignored_files -= before.count(False)
        for found in ignored:
            if found.route.may_repeat:
                paths = self._paths(found)
                with self._lock:
                    new_paths = [path for path in paths if path not in is_listed]
                    is_listed.update(dict.fromkeys(new_paths, False))
                ignored_files += len(new_paths)
        return News([found for found in kept if found.count], ignored_files)

    def _paths(self, found: Found) -> list[str]:
        root = self._real_roots[found.route.root]
        return join_paths([root + found.route.relative_path(folder) for folder in found.folders], found.sections)

"""Makes sure that a file is reported once, even if the walk has several ways to it.

There are several ways where starts overlap, as with `path=["a", "a/b"]`, and where some patterns name an ignored folder
and others do not. Such a route is marked `may_repeat`. Only the matches on a marked route are remembered, so an
ordinary query pays nothing.

Locks: one lock guards the remembered paths, and its holder takes no other lock.
"""

from collections.abc import Sequence
from typing import NamedTuple

from aioglob._fs.roots import Root, to_native
from aioglob._match.strings import join_paths
from aioglob._threads import new_lock
from aioglob._walk.work.found import Found


class News(NamedTuple):
    """What a slice adds to the slices before it."""

    matches: list[Found]
    ignored_files: int
    """The change in the count of ignored files. A file leaves that count if a later way lists it."""


class Duplicates:
    """The files that one walk has met on routes that may repeat. The first way that lists a file reports it."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self._real_roots = {to_native(root.shown): root.real for root in roots}
        self._lock = new_lock()
        self._is_listed: dict[str, bool] = {}
        """True for a path that some way has listed, and False for a path that has only been ignored so far."""

    def news(self, matches: list[Found], ignored: list[Found]) -> News:
        """Take in a slice's visible matches and its ignored ones, and say what is new about them."""
        new_matches = [found for found in matches if found.count and not found.route.may_repeat]
        ignored_files = 0
        for found in matches:
            if found.route.may_repeat:
                news = self._note_listed(found)
                new_matches += news.matches
                ignored_files += news.ignored_files
        for found in ignored:
            ignored_files += self._note_ignored(found) if found.route.may_repeat else found.count
        return News(new_matches, ignored_files)

    def _note_listed(self, found: Found) -> News:
        """Remember some visible matches, and leave out those that were listed before."""
        paths = self._paths(found)
        with self._lock:
            # This runs for every match, and `map` keeps the loop in C. A path that is new gives None.
            was_listed = list(map(self._is_listed.get, paths))
            self._is_listed.update(dict.fromkeys(paths, True))
        if any(was_listed):
            found = found.where([not is_duplicate for is_duplicate in was_listed])
        counted_as_ignored = was_listed.count(False)
        return News([found] if found.count else [], ignored_files=-counted_as_ignored)

    def _note_ignored(self, found: Found) -> int:
        """Remember some ignored matches, and count those that no way has met before."""
        paths = self._paths(found)
        is_listed = self._is_listed
        with self._lock:
            new_paths = [path for path in paths if path not in is_listed]
            is_listed.update(dict.fromkeys(new_paths, False))
        return len(new_paths)

    def _paths(self, found: Found) -> list[str]:
        """The paths by which matches are compared. The root's links are resolved, but not the links below the root."""
        root = self._real_roots[found.route.root]
        folders = [root + found.route.relative_path(folder) for folder in found.folders]
        return join_paths(folders, found.sections)

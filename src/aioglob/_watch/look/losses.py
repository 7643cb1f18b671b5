"""What a watch cannot read at present, and so must not take for removed.

A folder is *lost* while it cannot be listed, while its root or `path` is missing, or while it looks like a
share that has gone away. Nothing at or below a lost folder changes, and each poll tries it again.
"""

from collections.abc import Collection, Iterable, Mapping

from aioglob._fs.paths import as_folder, inner, parent_of
from aioglob._fs.roots import to_native
from aioglob._model.results import Problem, kind_of
from aioglob._watch.look.findings import FolderNotes
from aioglob._watch.look.look import EVERYTHING, Rescan
from aioglob._watch.state.files import FileTable
from aioglob._watch.state.folders import Folders, is_at_or_below

_UNMOUNTED = "No longer a mount point, and empty, so its files are not taken as removed"
_EMPTY_ROOT = "Empty, although the record has files here, so they are not taken as removed until it has an entry"


def problem_of(error: OSError, path: str) -> Problem:
    """The problem for a root or `path` that is gone."""
    return Problem(path, f"{error.strerror or error}; the watch goes on once it is back", kind_of(error), error.errno)


class Losses:
    """The lost folders of one watch, and its problems."""

    def __init__(self, folders: Folders, reported: FileTable) -> None:
        self._folders = folders
        self._reported = reported
        self.lost: set[str] = set()
        self.problems: dict[str, Problem] = {}
        """The problems that still stand, by path."""
        self._mounted: set[str] = set()
        self._in_doubt: dict[str, str] = {}
        """The shown paths that are lost if they turn out to be empty, each with the cause for its problem."""

    def resume(self, mount_points: Iterable[str], roots_of_a_record: Iterable[str]) -> None:
        """Take over from an earlier watch. A record knows no mounts, so any of its roots may have been one."""
        self._mounted.update(mount_points)
        self._in_doubt.update(dict.fromkeys(roots_of_a_record, _EMPTY_ROOT))

    def mount_points(self) -> set[str]:
        """The shown paths that are mount points, or have been and are empty now."""
        return self._mounted.union(self._in_doubt)

    def update(self, rescan: Rescan, by_folder: Mapping[str, FolderNotes]) -> None:
        """Replace what was known at and below the tops of a rescan."""
        walk, tops = rescan.request.walk, rescan.request.tops
        lost, problems = rescan.notes.lost | walk.unread, walk.problems.in_order_found()
        for start, error in walk.lost_starts.copy().items():
            lost.update([start.shown, *self._folders.spelled_like(start.shown)])
            problems += [problem_of(error, to_native(start.shown))] if error else []
        self._update_mounts(rescan, by_folder)
        for shown, cause in list(self._in_doubt.items()):
            if not is_at_or_below(shown, tops) or is_at_or_below(shown, lost):
                continue
            if self._looks_gone(shown, by_folder, list(map(walk.starts.shown_path_of, walk.starts.all))):
                lost.add(shown)
                problems.append(Problem(to_native(shown), cause, "missing"))
            else:
                del self._in_doubt[shown]
        self.lost = lost.union(shown for shown in self.lost if not is_at_or_below(shown, tops))
        standing = [each for each in self.problems.values() if not is_at_or_below(as_folder(inner(each.path)), tops)]
        self.problems = {problem.path: problem for problem in standing + problems}

    def _update_mounts(self, rescan: Rescan, by_folder: Mapping[str, FolderNotes]) -> None:
        tree = rescan.request.walk.tree
        if rescan.request.tops is EVERYTHING:
            points = {mount.point for mount in tree.mounts.around([root.real for root in tree.roots.all]) if mount}
            mounted = {shown for shown, noted in by_folder.items() if noted.real in points}
            for root in tree.roots.all:
                mounted.update(root.shown_path(each) for each in points if each.startswith(root.real))
            back = [shown for shown in mounted if self._in_doubt.get(shown) == _UNMOUNTED]
            self._in_doubt |= dict.fromkeys(self._mounted - mounted, _UNMOUNTED)
            self._in_doubt = {shown: cause for shown, cause in self._in_doubt.items() if shown not in back}
            self._mounted = mounted

    def _looks_gone(self, shown: str, by_folder: Mapping[str, FolderNotes], starts: Collection[str]) -> bool:
        """Whether a folder had files and is empty. One that is only on the way to a start shows by what is below."""
        if not any(map(self._reported.get, self._folders.subtree(shown))):
            return False
        if shown in by_folder:
            return by_folder[shown].is_empty
        is_on_the_way = parent_of(shown) not in by_folder and any(start.startswith(shown) for start in starts)
        return is_on_the_way and not any(other.startswith(shown) for other in by_folder)

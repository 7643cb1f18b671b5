"""What a watch cannot read at present, and so must not take for removed.

A folder is *lost* while it cannot be listed, while its root is missing, or while it looks like a share that has gone
away. Nothing at or below a lost folder is reported as changed, and each poll tries the folder again.

A `path` that is missing is lost only if the root or the mount on which it lay has gone too. Otherwise it was removed.

A share that is unmounted leaves an empty folder behind, which reads without an error. So a folder that has been a mount
point is *in doubt*: it counts as lost if it had matches and is now empty.
"""

from collections.abc import Iterable, Mapping

from aioglob._fs.paths import as_folder, inner, is_at_or_below, parent_of
from aioglob._fs.roots import to_native
from aioglob._model.results import Problem, kind_of
from aioglob._watch.look.findings import FolderFindings
from aioglob._watch.look.look import Look
from aioglob._watch.look.walk import LostStart, Site, WatchWalk
from aioglob._watch.state.files import FileTable
from aioglob._watch.state.folders import Folders

_UNMOUNTED = "No longer a mount point, and empty, so its files are not taken as removed"
_EMPTY_ROOT = "Empty, although the record has files here, so they are not taken as removed until it has an entry"


def _problem_of(error: OSError, path: str) -> Problem:
    """The problem for a root or `path` that is gone."""
    return Problem(path, f"{error.strerror or error}; the watch goes on once it is back", kind_of(error), error.errno)


class Losses:
    """The lost folders of one watch, and its problems. Folders are given by their shown paths."""

    def __init__(self, folders: Folders, reported: FileTable) -> None:
        self._folders = folders
        self._reported = reported
        self.lost: set[str] = set()
        self.problems: dict[str, Problem] = {}
        """The problems that still stand, by their path."""
        self._sites: dict[str, Site] = {}
        """Where each start lay when it was last reached."""
        self._mounted: set[str] = set()
        self._in_doubt: dict[str, str] = {}
        """The folders that are lost if they turn out to be empty, each with the cause that its problem would give."""

    def resume(self, mount_points: Iterable[str], roots_of_a_record: Iterable[str]) -> None:
        """Take over from an earlier watch. A caller's record knows no mounts, so each of its roots is in doubt."""
        self._mounted.update(mount_points)
        self._in_doubt.update(dict.fromkeys(roots_of_a_record, _EMPTY_ROOT))

    def mount_points(self) -> set[str]:
        """The folders that are mount points, and those that are in doubt."""
        return self._mounted.union(self._in_doubt)

    def lose_everything(self, error: OSError, first_root: str) -> None:
        """Record that the query could not be run at all. The error is then the watch's only problem."""
        path = error.filename or to_native(first_root)
        self.problems = {path: _problem_of(error, path)}

    def update(self, look: Look, by_folder: Mapping[str, FolderFindings]) -> None:
        """Replace the losses and problems at and below the tops of a look. `by_folder` has the look's findings."""
        walk = look.request.walk
        tops = look.request.tops

        lost = look.findings.lost | walk.unread_folders()
        problems = walk.problems()
        for start in walk.lost_starts():
            if not self._was_removed(start, walk):
                # The files of a start were reported under the disk's spelling, which may not be the query's.
                lost.update([start.path, *self._folders.spelled_like(start.path)])
            if start.error:
                problems.append(_problem_of(start.error, to_native(start.path)))

        if look.request.is_whole:
            self._sites.update(walk.sites_of_starts())
            self.problems = {}  # The problem for a missing `within` folder has a relative path, which lies in no top.
            self._update_mounts(walk, by_folder)
        for shown, cause in list(self._in_doubt.items()):
            if not is_at_or_below(shown, tops) or is_at_or_below(shown, lost):
                continue  # The look has shown nothing about this folder.
            if self._looks_gone(shown, walk, by_folder):
                lost.add(shown)
                problems.append(Problem(to_native(shown), cause, "missing"))
            else:
                del self._in_doubt[shown]

        lost_elsewhere = {shown for shown in self.lost if not is_at_or_below(shown, tops)}
        problems_elsewhere = [
            problem for problem in self.problems.values() if not is_at_or_below(as_folder(inner(problem.path)), tops)
        ]
        self.lost = lost | lost_elsewhere
        self.problems = {problem.path: problem for problem in problems_elsewhere + problems}

    def _was_removed(self, start: LostStart, walk: WatchWalk) -> bool:
        """Whether a start is missing although the root and the mount on which it lay are still there."""
        site = self._sites.get(start.path)
        return start.is_missing_in_its_root and site is not None and walk.site_of(site.real) == site

    def _update_mounts(self, walk: WatchWalk, by_folder: Mapping[str, FolderFindings]) -> None:
        """Put the folders in doubt that are no longer mount points, and clear those that are mount points again."""
        real_points = {mount.point for mount in walk.mounts.around([root.real for root in walk.roots]) if mount}
        mounted = {shown for shown, seen in by_folder.items() if seen.real in real_points}
        for root in walk.roots:
            mounted.update(root.shown_path(point) for point in real_points if point.startswith(root.real))

        for shown in mounted:
            if self._in_doubt.get(shown) == _UNMOUNTED:
                del self._in_doubt[shown]
        for shown in self._mounted - mounted:
            self._in_doubt[shown] = _UNMOUNTED
        self._mounted = mounted

    def _looks_gone(self, shown: str, walk: WatchWalk, by_folder: Mapping[str, FolderFindings]) -> bool:
        """Whether a folder had matches, and is empty now."""
        had_matches = any(self._reported.get(below) for below in self._folders.subtree(shown))
        if not had_matches:
            return False
        if shown in by_folder:
            return by_folder[shown].is_empty
        # A folder that only lies on the way to a start has no findings. It counts as empty if nothing below it has any.
        leads_to_a_start = any(start.startswith(shown) for start in walk.starts_as_found())
        is_on_the_way = leads_to_a_start and parent_of(shown) not in by_folder
        return is_on_the_way and not any(other.startswith(shown) for other in by_folder)

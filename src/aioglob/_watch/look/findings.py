"""The notes that a rescan takes of its walk: each folder's matches, packed, and how the walk got there.

Locks: the lock guards the notes, and is never held together with another.
"""

import hashlib
import math
import os
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import repeat

from aioglob._fs.page import Marks
from aioglob._fs.paths import name_of, parent_of
from aioglob._fs.reader import StatColumns
from aioglob._ignore.scope import ENVIRONMENT_MARKS
from aioglob._match.names import EMPTY, names_in, section_of
from aioglob._threads import new_lock
from aioglob._visible.listing import StopReason
from aioglob._walk.step.links import in_batches
from aioglob._walk.walk import Walk
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome, Task, VisitedPage
from aioglob._watch.events.checks import EntryCheck, entry_checks
from aioglob._watch.events.watchdog_events import Tips
from aioglob._watch.state.files import UNKNOWN_IDENTITY, Entry, FolderFiles, packed, records_of
from aioglob._watch.state.folders import Entrance, Folder, Folders

_BLANK_RECORD = Entry(size=0, mtime=0.0, identity=UNKNOWN_IDENTITY, root_length=0).record()


class FolderNotes:
    """What a rescan saw in one folder. With `names`, it looked only at those."""

    __slots__ = ("folder", "ignored", "is_empty", "marks", "names", "newest", "parts", "real", "signature")

    def __init__(self, real: str, folder: Folder, names: set[str] | None = None) -> None:
        self.real = real
        self.folder = folder
        self.names = names
        self.parts: tuple[FolderFiles, ...] = ()
        """Its matches. The parts may overlap."""
        self.newest = -math.inf
        """The latest mtime among the matches and the files that they lead to."""
        self.ignored: tuple[FolderFiles, ...] = ()
        """The matches that ignore rules hide. Their records are blank."""
        self.is_empty = False
        self.signature = b""
        self.marks: Marks | None = None


class Notes:
    """What one rescan has seen. A file's *path* is here its folder's shown path and its name."""

    def __init__(self, walk: Walk, folders: Folders, tips: Tips) -> None:
        self._tips = tips
        self._walk = walk
        self._folders = folders
        self._lock = new_lock()
        self.by_folder: dict[str, FolderNotes] = {}
        self.checks: dict[str, dict[str, EntryCheck]] = {}
        """The entries that can change without an event in their folder, by its shown path and their name."""
        self.target_times: dict[str, float] = {}
        """For the path of a link, the mtime of the file that it leads to."""
        self.hard_linked: set[str] = set()
        """The paths of the files that were looked at singly and have other names too."""
        self.lost: set[str] = set()
        """The shown paths at and below which nothing could be read."""

    def add(self, outcome: Outcome) -> Iterator[None]:
        """Record a slice. It yields wherever it can pause."""
        for visited in outcome.visited:
            self._note_page(visited)
            yield
        for found in outcome.found:
            if found.are_links and found.kind == "file":
                outcome.work += self._tasks_for_links(found)
            else:
                yield from self._note_matches(found)
        for found in outcome.ignored:
            for real, section in zip(found.folders, found.sections, strict=True):
                files = packed(zip(sorted(names_in(section)), repeat(_BLANK_RECORD)))
                with self._lock:
                    self.by_folder[found.route.shown_path(real)].ignored += (files,)
            yield

    def _note_page(self, visited: VisitedPage) -> None:
        visit, view = visited
        page, route = view.page, visit.route
        previous: Folder | None = None
        for row, (real, scope, transition) in enumerate(zip(page.folders, view.scopes, visit.transitions, strict=True)):
            shown = route.shown_path(real)
            if row in view.unreadable:
                self.lost.add(shown)
            if page.errors[row] or row in view.unreadable:
                continue
            entrances = () if row in view.environments else (Entrance(scope, transition, route),)
            marks = page.marks[row]
            minds_manifests = bool(view.inherited[row].top_skips or (marks and marks.keys() & ENVIRONMENT_MARKS))
            folder = Folder(route, entrances, bool(page.watches[row]) or self._tips.cover(real), minds_manifests)
            folder = previous = previous if previous and folder == previous else folder
            noted = FolderNotes(real, folder)
            noted.signature, noted.marks = page.signatures[row], marks
            noted.is_empty = page.subfolders[row] == page.files[row] == page.links[row] == page.others[row] == EMPTY
            with self._lock:
                first = self.by_folder.setdefault(shown, noted)
                if first is not noted:
                    first.folder = first.folder._replace(entrances=first.folder.entrances + folder.entrances)
            if view.links[row] != EMPTY:
                self.check_links(shown, noted, view.links[row])

    def _note_matches(self, found: Found, newest_target: float = 0.0) -> Iterator[None]:
        route, stats, stop = found.route, found.stats, 0
        assert stats
        is_folder, mount_points = found.kind == "dir", self._walk.tree.mount_points
        if not route.lane.has_stable_inodes and (is_folder or not found.are_links):
            stats = stats._replace(inodes=array("q", [UNKNOWN_IDENTITY]) * found.count)
        records = list(records_of(stats, len(route.shown) - len(route.relative), is_folder, found.are_links))
        for real, section in zip(found.folders, found.sections, strict=True):
            shown, names = route.shown_path(real), names_in(section)
            start, stop = stop, stop + len(names)
            files = packed(sorted(zip(names, records[start:stop], strict=True)))
            noted = self.by_folder[shown]
            with self._lock:
                noted.parts += (files,)
                noted.newest = max(noted.newest, newest_target, *stats.mtimes[start:stop])
            if not found.are_links and (is_folder or mount_points):
                # A folder has no event when a subfolder's mtime changes, or a file that is a mount point is written.
                silent = [name for name in names if is_folder or f"{real}{name}/" in mount_points]
                self._check(shown, noted, silent, are_links=False, needs_times=True)
            elif found.are_links and self._walk.query.options.follow_symlinks:
                # Such a link has the time of the folder that it leads to, and no event tells of that either.
                self._check(shown, noted, names, are_links=True, needs_times=True)
            yield

    def check_links(self, shown: str, noted: FolderNotes, links: str) -> None:
        """Note what some links lead to. This comes before the walk follows them, so no change can fall between."""
        entrances = noted.folder.entrances
        names = [name for name in names_in(links) if self._folders.concerns(entrances, name, is_folder=False)]
        self._check(shown, noted, names, are_links=True, needs_times=False)

    def _check(self, shown: str, noted: FolderNotes, names: list[str], are_links: bool, needs_times: bool) -> None:
        if names and noted.folder.is_watched:  # Otherwise each poll reads them anyway.
            checks = entry_checks(self._walk, noted.real, names, are_links, needs_times)
            self.checks.setdefault(shown, {}).update(checks)

    def _tasks_for_links(self, found: Found) -> Iterator[Task]:
        """Leave it to tasks to see where matching links lead, each in the lane of its target."""
        assert found.stats
        route, stats = found.route, found.stats.rows()
        for real, section in zip(found.folders, found.sections, strict=True):
            own_stats = {real + name: stat for name, stat in zip(names_in(section), stats, strict=False)}
            for lane, paths in in_batches(own_stats, route, self._walk.tree.mounts):
                names, columns = [path[len(real) :] for path in paths], StatColumns.of([own_stats[p] for p in paths])
                links = Found([real], [section_of(names)], route, "file", are_links=True, stats=columns)
                yield Task(partial(self._note_links, links), lane, list(map(route.reported, paths)))

    def _note_links(self, links: Found) -> Outcome:
        """Note the links of one folder, each with an identity that changes when the file that it leads to does."""
        assert links.stats
        tree, route, identities = self._walk.tree, links.route, links.stats.inodes
        paths = [links.folders[0] + name for name in names_in(links.sections[0])]
        targets = list(map(self._visible_file, tree.reader.real_paths(paths)))
        files = list(filter(None, targets))
        examined = tree.reader.stat_names(list(map(parent_of, files)), [f"/{name_of(file)}/" for file in files])
        stats, newest = examined.stats.rows(), 0.0
        for number, (path, target) in enumerate(zip(paths, targets, strict=True)):
            facts = str(identities[number] if route.lane.has_stable_inodes else UNKNOWN_IDENTITY)
            if target:
                stat = next(stats)
                inode = tree.lane(target).has_stable_inodes and stat.inode
                facts += f" {stat.size} {stat.mtime} {inode} {tree.roots.shown(target)}"
                self.target_times[route.shown_path(path)], newest = stat.mtime, max(newest, stat.mtime)
            identities[number] = 1 + int.from_bytes(hashlib.blake2b(os.fsencode(facts), digest_size=7).digest())
        list(self._note_matches(links, newest))
        return Outcome()

    def _visible_file(self, real: str | None) -> str | None:
        """A real path with a last slash, if it is that of a file inside the roots which is not denied."""
        end = self._walk.tree.follow_real(real) if real else None
        return f"{real}/" if end and end.stopped_by is StopReason.FILE and len(end.rest) == 1 else None

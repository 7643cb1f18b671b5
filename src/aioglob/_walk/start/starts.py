"""Follows the way to each start of a plan, and notices when a whole root or `path` is gone."""

import errno
from collections.abc import Collection, Mapping

from aioglob._fs.mounts import Lane
from aioglob._fs.paths import folders_at_and_above
from aioglob._fs.roots import Location, os_error, to_native
from aioglob._fs.status import identity, is_folder
from aioglob._visible.listing import StopReason
from aioglob._visible.route import Place
from aioglob._visible.tree import Links, PathEnd, Tree
from aioglob._walk.start.plan import Plan
from aioglob._walk.work.units import Visit


class Starts:
    """The starts of a plan, as far as one walk has reached them. The way to each start is followed once.

    `known` has the ways that an earlier walk followed and that still hold.
    """

    def __init__(self, plan: Plan, tree: Tree, known: Mapping[Location, PathEnd]) -> None:
        self.plan = plan
        self.all = plan.starts
        self.searched_paths: set[str] = set()
        """The bases that have been reached so far, as results report them."""
        self.entered_folders: set[str] = set()
        """The real folders of the starts that have got a visit."""
        self._tree = tree
        self._ends: dict[Location, PathEnd] = {}
        """Where the way to each start has ended."""
        self._reached_bases: dict[str, Place] = {}
        """The bases that have been reached so far, by their real folder."""
        self._identities: dict[str, bytes] = {}
        """The device and inode that each entered folder had when it was first read."""
        for start, end in known.items():
            self._record(start, end)

    def _record(self, start: Location, end: PathEnd) -> None:
        if start in self.plan.bases and not end.stopped_by:
            place = end.place
            self._reached_bases.setdefault(place.folder, place)
            self.searched_paths.add(place.route.reported(place.folder))
        self._ends[start] = end

    def known_ways_except(self, starts: Collection[Location]) -> dict[Location, PathEnd]:
        """The ways that have been followed, without the ways to `starts`, which a later walk is to follow anew."""
        outdated = set(starts)
        return {start: end for start, end in self._ends.copy().items() if start not in outdated}

    # Reaching a start

    def lane(self, start: Location) -> Lane:
        """The lane in which the way to a start is read."""
        return self._tree.mounts.lane_to(start.real, start.root.real)

    def may_be_reached_from(self, lane: Lane, start: Location) -> bool:
        """Whether a slice in `lane` may read the way to a start. The slice must not touch another remote mount."""
        own_lane = self.lane(start)
        return own_lane == lane or not own_lane.is_remote

    def reach(self, start: Location) -> Place | None:
        """Follow the way to a start, and return the place there, or None if the way leads to no folder.

        It raises `OSError` once an entry of `path` has turned out to be a folder in none of the roots.
        """
        if start not in self._ends:
            self._record(start, self._tree.follow(start, Links.ALL, self.plan.key))
        place = self._place(start)
        if place is None and self._error_code(start):
            for typed in self.plan.bases.get(start, ()):
                self._raise_if_in_no_root(typed)
        return place

    def visit(self, start: Location) -> Visit | None:
        """Reach a start, and return the first visit to it. There is no visit if nothing could match there."""
        place = self.reach(start)
        if place is None:
            return None
        transition = self.plan.transition_into(start, exists=self.reach)
        if not transition.state:
            return None
        self.entered_folders.add(place.folder)
        route = place.route._replace(may_repeat=self.plan.has_overlaps)
        return Visit([place.folder], [place.scope], [transition], route)

    def shown_path_of(self, start: Location) -> str:
        """The inner path under which a start's files are reported, as far as that path is known."""
        place = self._place(start)
        return place.route.shown_path(place.folder) if place else start.shown

    def real_path_of(self, start: Location) -> str | None:
        """The real folder that a start has turned out to be, or None if the start has not been reached."""
        place = self._place(start)
        return place.folder if place else None

    def is_unreadable(self, start: Location) -> bool:
        """Whether the way to a start could not be read. A way that was read and leads nowhere does not count."""
        return start not in self._ends or self._ends[start].stopped_by is StopReason.UNREADABLE

    def _place(self, start: Location) -> Place | None:
        end = self._ends.get(start)
        return end.place if end and not end.stopped_by else None

    def _error_code(self, start: Location) -> int | None:
        """The errno for a start that has turned out to be no folder."""
        end = self._ends.get(start)
        if end and end.stopped_by and not end.stopped_by.is_a_problem:
            return end.stopped_by.code
        return None

    def _raise_if_in_no_root(self, typed: str) -> None:
        """Raise the system's error for an entry of `path` if all of its bases have turned out to be no folder."""
        codes = set()
        # The last base is the last to be reached, so going backwards ends the loop soonest.
        for base in reversed(self.plan.bases_by_path[typed]):
            code = self._error_code(base)
            if code is None:
                return
            codes.add(code)
        raise os_error(errno.ENOTDIR if errno.ENOTDIR in codes else errno.ENOENT, typed)

    # Losing a root or a base

    def note_identity(self, folder: str, signature: bytes) -> None:
        """Remember the identity of an entered folder, so that another folder at its path can be told from it."""
        if signature:
            self._identities.setdefault(folder, identity(signature))

    def raise_if_gone_above(self, vanished: str) -> None:
        """Raise `FileNotFoundError` if a real path has vanished because a whole root or base is gone."""
        outermost_first = reversed(list(folders_at_and_above(vanished)))
        for folder in outermost_first:
            root = self._tree.roots.at(folder)
            base = self._reached_bases.get(folder)
            if root:
                self._raise_if_gone(folder, root.identity or None, to_native(root.shown))
            elif base:
                self._raise_if_gone(folder, self._identities.get(folder), base.route.reported(folder))

    def _raise_if_gone(self, folder: str, known_identity: bytes | None, reported: str) -> None:
        """Raise if a folder is missing or has been replaced. A replacement shows only if the identity is known."""
        (signature,) = self._tree.reader.stat_paths([folder])
        is_replaced = known_identity is not None and known_identity != identity(signature)
        if is_replaced or not is_folder(signature):
            raise os_error(errno.ENOENT, reported)

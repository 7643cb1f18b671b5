"""The starts of a plan, as far as one walk has reached them."""

import errno
from collections.abc import Collection, Mapping

from aioglob._fs.mounts import Lane
from aioglob._fs.roots import Location, os_error
from aioglob._visible.listing import StopReason
from aioglob._visible.route import Place
from aioglob._visible.tree import Links, PathEnd, Tree
from aioglob._walk.start.plan import Plan
from aioglob._walk.work.units import Visit


class Starts:
    """Follows the way to each start once. `known` has the ways that an earlier walk followed and that still hold."""

    def __init__(self, plan: Plan, tree: Tree, known: Mapping[Location, PathEnd]) -> None:
        self.plan = plan
        self.all = plan.starts
        self._tree = tree
        self._ends: dict[Location, PathEnd] = {}
        self.searched: dict[str, Place] = {}
        """The bases that have been reached so far, by their real folder."""
        self.searched_paths: set[str] = set()
        """The same, as results report them."""
        for start, end in known.items():
            self._record(start, end)

    def _record(self, start: Location, end: PathEnd) -> None:
        if start in self.plan.bases and not end.stopped_by:
            self.searched.setdefault(end.place.folder, end.place)
            self.searched_paths.add(end.place.route.reported(end.place.folder))
        self._ends[start] = end

    def known_but_for(self, starts: Collection[Location]) -> dict[Location, PathEnd]:
        """The ways that have been followed, less those that a later walk is to follow anew."""
        outdated = set(starts)
        return {start: end for start, end in self._ends.copy().items() if start not in outdated}

    def lane(self, start: Location) -> Lane:
        """The lane in which the way to a start is read."""
        return self._tree.mounts.lane_to(start.real, start.root.real)

    def reach(self, start: Location) -> Place | None:
        """The place at a start. It raises the system's error once a `path` has failed in every root."""
        if start not in self._ends:
            self._record(start, self._tree.follow(start, Links.ALL, self.plan.key))
        for typed in self.plan.bases.get(start, ()) if self._error_code(start) else ():
            bases = self.plan.bases_by_path[typed]
            if all(map(self._error_code, reversed(bases))):  # The last to be reached settles it soonest.
                codes = set(map(self._error_code, bases))
                raise os_error(errno.ENOTDIR if errno.ENOTDIR in codes else errno.ENOENT, typed)
        return self._place(start)

    def visit(self, start: Location) -> Visit | None:
        """Read the way to a start, and give the visit to it. There is none if nothing could match there."""
        place = self.reach(start)
        if place is None:
            return None
        transition = self.plan.transition_into(start, exists=self.reach)
        route = place.route._replace(may_repeat=self.plan.has_overlaps)
        return Visit([place.folder], [place.scope], [transition], route) if transition.state else None

    def shown_path_of(self, start: Location) -> str:
        """The inner path under which a start's files are reported, as far as it is known."""
        place = self._place(start)
        return place.route.shown_path(place.folder) if place else start.shown

    def is_unreadable(self, start: Location) -> bool:
        """Whether the way to a start could not be read, as against leading nowhere."""
        return start not in self._ends or self._ends[start].stopped_by is StopReason.UNREADABLE

    def _place(self, start: Location) -> Place | None:
        end = self._ends.get(start)
        return end.place if end and not end.stopped_by else None

    def _error_code(self, start: Location) -> int | None:
        """The errno for a start that has turned out to be no folder."""
        reason = self._ends[start].stopped_by if start in self._ends else None
        return reason.code if reason and not reason.is_a_problem else None

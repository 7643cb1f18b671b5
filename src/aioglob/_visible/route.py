"""Where a query is in the tree, and by which way it got there. The way decides how a path is reported."""

from typing import NamedTuple

from aioglob._fs.mounts import Lane
from aioglob._fs.roots import to_native
from aioglob._ignore.scope import Scope


class Route(NamedTuple):
    """How the walk got to the folders at and below `real`, and so how their paths are reported."""

    root: str
    """The root as results report it."""
    real: str
    shown: str
    """The absolute path that stands for `real` in results."""
    lane: Lane
    relative: str = ""
    """The same path from the root."""
    link_folders: tuple[str, ...] = ()
    """The real folders that hold the links which were passed on the way."""
    may_repeat: bool = False
    """The walk has another way to these folders, on which it may find the same files."""

    def shown_path(self, real: str) -> str:
        """The inner path under which a real one is reported."""
        return real if self.shown == self.real else self.shown + real[len(self.real) :]

    def relative_path(self, real: str) -> str:
        """The path from the root under which a real one is reported."""
        return self.relative + real[len(self.real) :]

    def reported(self, real: str) -> str:
        """A real path as results report it."""
        return to_native(self.shown_path(real))

    def way_into_lane(self) -> str:
        """The mount point, link or root by which the route got into its lane, as results report it."""
        return self.reported(self.lane.path if self.lane.path.startswith(self.real) else self.real)

    def through(self, folder: str, link_name: str, target: str, lane: Lane) -> "Route":
        """The route on the far side of a link."""
        below = f"{folder[len(self.real) :]}{link_name}/"
        return self._replace(
            real=target,
            shown=self.shown + below,
            lane=lane,
            relative=self.relative + below,
            link_folders=(*self.link_folders, folder),
        )


class Place(NamedTuple):
    """A folder that the query has a way to."""

    folder: str
    scope: Scope
    route: Route

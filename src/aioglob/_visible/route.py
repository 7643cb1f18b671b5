"""Where a query is in the tree, and by which way it got there. The way decides how a path is reported."""

from typing import NamedTuple

from aioglob._fs.mounts import Lane
from aioglob._fs.roots import to_native
from aioglob._ignore.scope import Scope


class Route(NamedTuple):
    """How the walk got to the folders at and below `real`, and so how their paths are reported.

    In the root `/app`, beyond a link `docs` that leads to `store/v2`, `real` is `/app/store/v2/`, `shown` is
    `/app/docs/` and `relative` is `docs/`.
    """

    root: str
    """The root as results report it."""
    real: str
    """The real path of the root, or of the target of the last link on the way."""
    shown: str
    """The absolute path that stands for `real` in results."""
    lane: Lane
    relative: str = ""
    """The path from the root to `shown`."""
    link_folders: tuple[str, ...] = ()
    """The real folders that hold the links which were passed on the way."""
    may_repeat: bool = False
    """Whether the walk has another way to these folders, on which it may find the same files."""

    def shown_path(self, real: str) -> str:
        """The inner path under which a real path is reported."""
        return real if self.shown == self.real else self.shown + real[len(self.real) :]

    def relative_path(self, real: str) -> str:
        """The path from the root under which a real path is reported."""
        return self.relative + real[len(self.real) :]

    def reported(self, real: str) -> str:
        """A real path as results report it."""
        return to_native(self.shown_path(real))

    def way_into_lane(self) -> str:
        """The mount point, link or root by which the route got into its lane, as results report it."""
        lane_starts_below = self.lane.path.startswith(self.real)
        return self.reported(self.lane.path if lane_starts_below else self.real)

    def through(self, folder: str, link_name: str, target: str, lane: Lane) -> "Route":
        """The route beyond a link that lies in the real `folder` and leads to the real `target`."""
        way_to_link = f"{folder[len(self.real) :]}{link_name}/"
        return self._replace(
            real=target,
            shown=self.shown + way_to_link,
            lane=lane,
            relative=self.relative + way_to_link,
            link_folders=(*self.link_folders, folder),
        )


class Place(NamedTuple):
    """A folder that the query has reached, with the scope and the route by which it got there."""

    folder: str
    """The folder's real path."""
    scope: Scope
    route: Route

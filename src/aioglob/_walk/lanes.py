"""Lanes keep the work on each file system apart, so that a mount which hangs holds up only its own folders."""

from collections.abc import Iterable
from typing import NamedTuple

from aioglob._cache.mounts import Mounts


class Lane(NamedTuple):
    """The folders of one remote mount, or else those of one root. A slice never mixes lanes."""

    path: str
    """The mount point or the root."""
    is_remote: bool = False
    """It is a mount that is not known to be local, such as NFS or FUSE, and so it may hang."""
    is_local: bool = False
    """It is known to be local, so its folders may be cached. Without a mount table, a lane is neither."""


NO_LANE = Lane("")
"""For work that does not touch the searched folders."""


def lane_of(path: str, root: str, mounts: Mounts) -> Lane:
    """The lane for a path that is reached from a root."""
    mount = mounts.holding(path)
    if mount is None:
        return Lane(root)
    return Lane(root, is_local=True) if mount.is_local else Lane(mount.point, is_remote=True)


def riskiest(lanes: Iterable[Lane]) -> Lane:
    """The lane for work that touches several. It is a remote one if there is any."""
    return max(lanes, key=lambda lane: lane.is_remote)

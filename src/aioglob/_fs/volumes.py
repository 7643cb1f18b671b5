"""The mounts of a system that has no table to read, which is macOS. They come from psutil.

psutil asks the kernel for what it already knows, so it does not wait for a share that is dead. On Windows it would ask
each removable drive with the GIL held, so it is not used there.
"""

import sys
from types import ModuleType
from typing import NamedTuple

from aioglob._fs import inotify
from aioglob._fs.paths import IS_WINDOWS, as_folder
from aioglob._model import logger

DATA_VOLUME = "/System/Volumes/Data/"
"""macOS shows all that users can write both here and at `/`."""


class Volume(NamedTuple):
    """A file system, and one folder at which it shows."""

    point: str
    kind: str
    device: str


def _psutil() -> ModuleType | None:
    if IS_WINDOWS or inotify.IS_AVAILABLE:
        return None
    try:
        import psutil
    except ImportError:
        return None
    return psutil


def can_list_volumes() -> bool:
    """Whether this system has its mounts from here."""
    return _psutil() is not None


def without_the_data_volume(path: str) -> str:
    """The short one of the two spellings of a path on macOS."""
    return "/" + path.removeprefix(DATA_VOLUME) if path.startswith(DATA_VOLUME) else path


def list_volumes() -> tuple[Volume, ...]:
    """The volumes in the order of their mounting. There are none if they cannot be known."""
    psutil = _psutil()
    try:
        partitions = psutil.disk_partitions(all=True) if psutil else []  # Without `all`, shares are left out.
    except Exception as error:  # Without mounts nothing is trusted, so the answers stay right.
        logger.debug("psutil could not list the mounts, so nothing is cached: %r", error)
        return ()
    volumes = [Volume(as_folder(each.mountpoint), each.fstype, each.device) for each in partitions]
    if all(volume.point != DATA_VOLUME for volume in volumes):
        return tuple(volumes)
    # A mount on the data volume is listed under either of its spellings, and is reached by both.
    short = [volume._replace(point=without_the_data_volume(volume.point)) for volume in volumes]
    return tuple(volume._replace(point=top + volume.point[1:]) for volume in short for top in ("/", DATA_VOLUME))


if sys.platform == "darwin":
    _psutil()  # In a busy process an import is far slower on a worker, and would make the first query late.

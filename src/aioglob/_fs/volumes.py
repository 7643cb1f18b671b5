"""The mounts on macOS, which has no mount table to read. They come from psutil.

On macOS, psutil only asks the kernel for what the kernel already knows, so it does not wait for a dead share. On
Windows, psutil would ask each removable drive with the GIL held, so aioglob does not use it there.
"""

import sys
from types import ModuleType
from typing import NamedTuple

from aioglob._fs import inotify
from aioglob._fs.paths import IS_WINDOWS, as_folder
from aioglob._model import logger

DATA_VOLUME = "/System/Volumes/Data/"
"""macOS shows each folder that users can write in two places: below this path, and below `/`."""


class Volume(NamedTuple):
    """A file system, and one folder at which it shows."""

    point: str
    kind: str
    device: str


def _psutil() -> ModuleType | None:
    """Import psutil, if this system needs it and has it."""
    if IS_WINDOWS or inotify.IS_AVAILABLE:
        return None
    try:
        import psutil
    except ImportError:
        return None
    return psutil


def can_list_volumes() -> bool:
    """Whether this system learns its mounts from psutil."""
    return _psutil() is not None


def without_the_data_volume(path: str) -> str:
    """The short spelling of a path on macOS: `/System/Volumes/Data/Users/me` becomes `/Users/me`."""
    return "/" + path.removeprefix(DATA_VOLUME) if path.startswith(DATA_VOLUME) else path


def list_volumes() -> tuple[Volume, ...]:
    """The volumes in the order in which they were mounted. The tuple is empty if they cannot be known."""
    psutil = _psutil()
    try:
        partitions = psutil.disk_partitions(all=True) if psutil else []  # Without `all`, shares are left out.
    except Exception as error:  # Without mounts nothing is trusted, so the answers stay right.
        logger.debug("psutil could not list the mounts, so nothing is cached: %r", error)
        return ()
    volumes = [Volume(as_folder(found.mountpoint), found.fstype, found.device) for found in partitions]
    if all(volume.point != DATA_VOLUME for volume in volumes):
        return tuple(volumes)
    # A mount on the data volume is listed under either of its spellings, and is reached by both.
    in_both_spellings = []
    for volume in volumes:
        short_point = without_the_data_volume(volume.point)
        in_both_spellings.append(volume._replace(point=short_point))
        in_both_spellings.append(volume._replace(point=DATA_VOLUME + short_point[1:]))
    return tuple(in_both_spellings)


if sys.platform == "darwin":
    # Import psutil with the package. In a busy process, a worker imports far more slowly, which would delay a query.
    _psutil()

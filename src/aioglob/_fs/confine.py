"""Opens folders on POSIX in a way that fails if any part of their path has become a link."""

import errno
import os

TO_SEARCH: int = getattr(os, "O_PATH", None) or getattr(os, "O_SEARCH", os.O_RDONLY)
"""The mode for a folder that is only passed through, which needs no permission to read it."""

AS_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW

_LONGEST_PATH = 4096


def check_length(folder: str) -> None:
    """Refuse a path that is too long. Opening it part by part would work, but nobody could use the matches."""
    if 4 * len(folder) >= _LONGEST_PATH and len(os.fsencode(folder)) >= _LONGEST_PATH:
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))


def open_confined(folder: str) -> int:
    """Open a folder to search it, and return the descriptor."""
    # Linux says where a descriptor really leads, which saves opening each part in turn.
    path, fd = folder[:-1], -1
    try:
        fd = os.open(path, TO_SEARCH | AS_FOLDER)
        if os.readlink(f"/proc/self/fd/{fd}") == path:
            return fd
    except OSError:
        pass  # The error may be that of a folder outside, so only the careful way gets to report one.
    if fd >= 0:
        os.close(fd)
    check_length(folder)
    fd = os.open("/", TO_SEARCH | AS_FOLDER)
    for name in folder.split("/")[1:-1]:
        outer = fd
        try:
            fd = os.open(name, TO_SEARCH | AS_FOLDER, dir_fd=outer)
        finally:
            os.close(outer)
    return fd

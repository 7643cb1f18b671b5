"""Opens folders without following links, and reads small files without opening anything but files."""

import errno
import os
import stat

Signature = tuple[int, int, int, int, int]
"""Device, inode, size, mtime and ctime, the times in nanoseconds."""

TO_SEARCH: int = getattr(os, "O_PATH", os.O_RDONLY)
VANISHED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
"""What opening gives when a listed folder is gone, or is no longer a folder."""

AS_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW
_PATH_MAX = 4096


class NotARegularFile(OSError):
    pass


def signature_of(status: os.stat_result) -> Signature:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def as_folder(path: str) -> str:
    return path if path.endswith("/") else path + "/"


def parent_of(folder: str) -> str:
    return folder[: folder.rfind("/", 0, -1) + 1]


def check_length(folder: str) -> None:
    """Opening part by part could go deeper, but nobody could open the paths found there."""
    if 4 * len(folder) >= _PATH_MAX and len(os.fsencode(folder)) >= _PATH_MAX:
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))


def open_confined(folder: str) -> int:
    """Open a folder to search it, and fail if any part of its path has become a link."""
    # Linux says where a descriptor really leads, which saves opening each part in turn.
    path, fd = folder[:-1], -1
    try:
        fd = os.open(path, TO_SEARCH | AS_FOLDER)
        if os.readlink(f"/proc/self/fd/{fd}") == path:
            return fd
    except OSError:
        pass  # the error may be that of a folder outside, so only the careful way gets to report one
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


def open_regular(path: str, folder_fd: int | None = None, follow: bool = True) -> tuple[int, os.stat_result]:
    """Open a regular file. Opening a FIFO could block, and opening a device could act on it."""
    if stat.S_ISREG(os.stat(path, dir_fd=folder_fd, follow_symlinks=follow).st_mode):
        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follow else os.O_NOFOLLOW)
        fd = os.open(path, flags, dir_fd=folder_fd)
        if stat.S_ISREG((status := os.fstat(fd)).st_mode):
            return fd, status
        os.close(fd)
    raise NotARegularFile(errno.EINVAL, "Not a regular file")


def read_regular(path: str, limit: int, folder_fd: int | None = None, follow: bool = True) -> bytes:
    fd, status = open_regular(path, folder_fd, follow)
    try:
        content = b""
        while max(status.st_size, len(content)) <= limit:
            piece = os.read(fd, max(status.st_size, len(content)) + 1)
            content += piece
            if not piece or len(content) == status.st_size:
                return content
    finally:
        os.close(fd)
    raise OSError(errno.EFBIG, f"Larger than the limit of {limit // 2**20} MiB")


def read_confined(path: str, limit: int) -> bytes:
    """Read a file whose path must be free of links."""
    folder, name = os.path.split(path)
    fd = open_confined(as_folder(folder))
    try:
        return read_regular(name, limit, fd, follow=False)
    finally:
        os.close(fd)

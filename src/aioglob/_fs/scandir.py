"""The reader in pure Python. `calls.Calls` says what each public function does."""

import errno
import os
import stat
import time
from array import array
from collections.abc import Iterator
from itertools import groupby

from aioglob._fs.calls import RawFile, RawListing, RawStats
from aioglob._fs.inotify import add_watch
from aioglob._fs.paths import parent_of
from aioglob._fs.status import signature_of, stamp
from aioglob._match.names import EMPTY, names_in, section_of

_TO_SEARCH: int = getattr(os, "O_PATH", None) or getattr(os, "O_SEARCH", os.O_RDONLY)
"""The mode for a folder that is only passed through, which needs no permission to read it."""

_AS_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW

_LONGEST_PATH = 4096


def _check_length(folder: str) -> None:
    """Refuse a path that is too long. Opening it part by part would work, but nobody could use the matches."""
    if 4 * len(folder) >= _LONGEST_PATH and len(os.fsencode(folder)) >= _LONGEST_PATH:
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))


def _open_confined(folder: str) -> int:
    """Open a folder to search it, in a way that fails if any part of its path has become a link."""
    # Linux says where a descriptor really leads, which saves opening each part in turn.
    path, fd = folder[:-1], -1
    try:
        fd = os.open(path, _TO_SEARCH | _AS_FOLDER)
        if os.readlink(f"/proc/self/fd/{fd}") == path:
            return fd
    except OSError:
        pass  # The error may be that of a folder outside, so only the careful way gets to report one.
    if fd >= 0:
        os.close(fd)
    _check_length(folder)
    fd = os.open("/", _TO_SEARCH | _AS_FOLDER)
    for name in folder.split("/")[1:-1]:
        outer = fd
        try:
            fd = os.open(name, _TO_SEARCH | _AS_FOLDER, dir_fd=outer)
        finally:
            os.close(outer)
    return fd


def _code(error: OSError) -> int:
    return error.errno or errno.EIO


def _opened(folders: list[str], mode: int) -> Iterator[int]:
    """For each folder a negative errno, or a descriptor that stays open until the next is asked for."""
    for parent, siblings in groupby(folders, parent_of):
        try:
            parent_fd = _open_confined(parent or "/")  # Siblings share this check of the way.
        except OSError as error:
            yield from [-_code(error) for _ in siblings]
            continue
        try:
            for folder in siblings:
                try:
                    _check_length(folder)
                    fd = os.open(folder[len(parent) : -1] or ".", mode | _AS_FOLDER, dir_fd=parent_fd)
                except OSError as error:
                    yield -_code(error)
                    continue
                try:
                    yield fd
                finally:
                    os.close(fd)
        finally:
            os.close(parent_fd)


def _sections(fd: int) -> tuple[str, str, str, str]:
    subfolders: list[str] = []
    files: list[str] = []
    links: list[str] = []
    others: list[str] = []
    with os.scandir(fd) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                files.append(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.name)
            else:
                (links if entry.is_symlink() else others).append(entry.name)
    return section_of(subfolders), section_of(files), section_of(links), section_of(others)


def list_folders(
    folders: list[str], marked_names: bytes, mark_bytes: int, inotify: int, mask: int, watched: bytes, /
) -> RawListing:
    """See `Calls.list_folders`."""
    began = time.monotonic()
    count = len(folders)
    watches = [0] * count
    for row, is_watched in enumerate(watched):
        if is_watched:
            watches[row] = add_watch(inotify, folders[row], mask)
    errors, signatures, ctimes = [0] * count, [b""] * count, [0] * count
    subfolders, files, links, others = ([EMPTY] * count for _ in range(4))
    for_marks = names_in(os.fsdecode(marked_names))
    starts = {"/" + name[0] if name[0] == "." else f"/{name}/" for name in for_marks}
    marks = []
    for row, fd in enumerate(_opened(folders, os.O_RDONLY)):
        if fd < 0:
            errors[row] = -fd
            continue
        try:
            status = os.fstat(fd)
            subfolders[row], files[row], links[row], others[row] = sections = _sections(fd)
        except OSError as error:
            errors[row] = _code(error)
            continue
        signatures[row], ctimes[row] = signature_of(status), status.st_ctime_ns
        listed = "".join(sections)
        if any(map(listed.__contains__, starts)):
            for name in for_marks:
                if f"/{name}/" in subfolders[row]:  # It may be a mount that hangs, so it is not even examined.
                    marks.append((row, name, (errno.EISDIR, b"", b"")))
                elif f"/{name}/" in listed:
                    marks.append((row, name, _read_file(fd, name, 0, mark_bytes, follows_links=False)))
    return (errors, subfolders, files, links, others, signatures, ctimes, watches), marks, time.monotonic() - began


def stat_names(folders: list[str], sections: list[str], /) -> RawStats:
    """See `Calls.stat_names`."""
    began = time.monotonic()
    errors, sizes, mtimes, stamps = [], array("q"), array("d"), array("q")
    for fd, section in zip(_opened(folders, _TO_SEARCH), sections, strict=True):
        errors.append(max(0, -fd))
        for name in names_in(section):
            size, mtime, mixed = fd, 0.0, 0
            if fd >= 0:
                try:
                    status = os.lstat(name, dir_fd=fd)
                    size, mtime, mixed = status.st_size, status.st_mtime, stamp(status.st_ino, status.st_ctime_ns)
                except OSError as error:
                    size = -_code(error)
            sizes.append(size)
            mtimes.append(mtime)
            stamps.append(mixed)
    return errors, sizes.tobytes(), mtimes.tobytes(), stamps.tobytes(), time.monotonic() - began


def stat_paths(paths: list[str], /) -> list[bytes]:
    """See `Calls.stat_paths`."""
    signatures = []
    for path in paths:
        try:
            signatures.append(signature_of(os.stat(path)))
        except OSError:
            signatures.append(b"")
    return signatures


def _read_file(folder_fd: int | None, name: str, start: int, most: int, follows_links: bool) -> RawFile:
    """Nothing but a regular file is opened, since a FIFO could block and a device could act."""
    signature = b""
    try:
        status = os.stat(name, dir_fd=folder_fd, follow_symlinks=follows_links)
        signature = signature_of(status)
        if not stat.S_ISREG(status.st_mode):
            codes = {stat.S_IFDIR: errno.EISDIR, stat.S_IFLNK: errno.ELOOP}
            return codes.get(stat.S_IFMT(status.st_mode), errno.EINVAL), signature, b""
        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follows_links else os.O_NOFOLLOW)
        fd = os.open(name, flags, dir_fd=folder_fd)
        try:
            status = os.fstat(fd)
            if not stat.S_ISREG(status.st_mode):
                return errno.EINVAL, signature, b""
            content = b""
            while len(content) < most:
                # The files under /proc claim to be empty, so the size is only a hint.
                wanted = min(most - len(content), max(status.st_size + 1, len(content), 4096))
                piece = os.pread(fd, wanted, start + len(content))
                content += piece
                if not piece or start + len(content) == status.st_size:
                    break
            return 0, signature_of(status), content
        finally:
            os.close(fd)
    except OSError as error:
        return _code(error), signature, b""


def _read_confined(path: str, start: int, most: int) -> RawFile:
    folder, _, name = path.rpartition("/")
    try:
        fd = _open_confined(folder + "/")
    except OSError as error:
        return _code(error), b"", b""
    try:
        return _read_file(fd, name, start, most, follows_links=False)
    finally:
        os.close(fd)


def read_files(paths: list[str], starts: list[int], most: int, follows_links: bool, /) -> list[RawFile]:
    """See `Calls.read_files`."""
    if follows_links:
        return [
            _read_file(None, path, start, most, follows_links=True) for path, start in zip(paths, starts, strict=True)
        ]
    return [_read_confined(path, start, most) for path, start in zip(paths, starts, strict=True)]


def real_paths(paths: list[str], /) -> list[str | int]:
    """See `Calls.real_paths`."""
    resolved: list[str | int] = []
    for path in paths:
        try:
            os.stat(path)  # The kernel refuses a long chain of links, which `realpath` would follow.
            resolved.append(os.path.realpath(path))
        except OSError as error:
            resolved.append(_code(error))
    return resolved

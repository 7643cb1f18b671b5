"""The reader for Windows. `calls.Calls` says what each public function does.

Python cannot open a folder there relative to another, or refuse links on the way. Instead this checks where a
folder's path really leads both before and after using it. A link that is swapped in and out again between
the two checks goes unnoticed, so confinement against another process is weaker than on POSIX.
"""

import errno
import os
import posixpath
import stat
import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO

from aioglob._fs.calls import RawFile, RawListing, RawStats
from aioglob._fs.paths import as_folder, inner, is_above_the_drives, native, parent_of
from aioglob._fs.status import signature_of, stamp
from aioglob._match.names import EMPTY, names_in, section_of

_NAMES_ANOTHER_PATH = 0x20000000
"""This bit of a reparse tag marks links and junctions. Others, such as a cloud's placeholders, are plain entries."""


def _code(error: OSError) -> int:
    # Windows has an error of its own for a name that no file could have.
    return errno.ENOENT if error.errno == errno.EINVAL else error.errno or errno.EIO


def _extended(path: str) -> str:
    """The spelling that is free of the limit of 260 characters, and in which names such as `nul` are plain."""
    if is_above_the_drives(path):
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
    spelled = native(posixpath.normpath(path))
    if not os.path.splitdrive(spelled)[1]:
        spelled += "\\"
    return "\\\\?\\UNC" + spelled[1:] if spelled.startswith("\\\\") else "\\\\?\\" + spelled


def _is_link(status: os.stat_result) -> bool:
    tag = getattr(status, "st_reparse_tag", 0)
    is_reparse_point = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_REPARSE_POINT
    return bool(is_reparse_point and (tag & _NAMES_ANOTHER_PATH or not tag))


def _real(path: str) -> str:
    return inner(os.path.realpath(_extended(path), strict=True))


@contextmanager
def _confined(folder: str) -> Iterator[str]:
    """Gives the folder's path for system calls, and raises if a link lies on it."""

    def check() -> None:
        if as_folder(_real(folder)).lower() != folder.lower():
            raise OSError(errno.ELOOP, "A link lies on the way")

    check()
    yield os.path.join(_extended(folder), "")
    check()


def _sections(path: str) -> list[str]:
    subfolders: list[str] = []
    files: list[str] = []
    links: list[str] = []
    with os.scandir(path) as entries:
        for entry in entries:
            status = entry.stat(follow_symlinks=False)  # The listing already holds this.
            (links if _is_link(status) else subfolders if stat.S_ISDIR(status.st_mode) else files).append(entry.name)
    return [section_of(subfolders), section_of(files), section_of(links)]


def list_folders(
    folders: list[str], marked_names: bytes, mark_bytes: int, inotify: int, mask: int, watched: bytes, /
) -> RawListing:
    """See `Calls.list_folders`. Nothing is watched."""
    began, count = time.monotonic(), len(folders)
    errors, signatures, changes = [0] * count, [b""] * count, [0] * count
    subfolders, files, links, others = ([EMPTY] * count for _ in range(4))
    for_marks = names_in(os.fsdecode(marked_names))
    marks = []
    for row, folder in enumerate(folders):
        try:
            with _confined(folder) as path:
                status, sections = os.stat(path), _sections(path)
                listed = "".join(sections).lower()  # Git and editors would open `.GitIgnore` as `.gitignore`.
                present = [name for name in for_marks if f"/{name.lower()}/" in listed]
                own = [(row, name, _read_file(path + name, 0, mark_bytes, follows_links=False)) for name in present]
        except OSError as error:
            errors[row] = _code(error)
            continue
        subfolders[row], files[row], links[row] = sections
        signatures[row], changes[row] = signature_of(status), status.st_mtime_ns
        marks += own
    columns = errors, subfolders, files, links, others, signatures, changes, [0] * count
    return columns, marks, time.monotonic() - began


def _stat(path: str) -> tuple[int, float, int]:
    try:
        status = os.lstat(path)
    except OSError as error:
        return -_code(error), 0.0, 0
    return status.st_size, status.st_mtime, stamp(status.st_ino, status.st_mtime_ns)


def stat_names(folders: list[str], sections: list[str], /) -> RawStats:
    """See `Calls.stat_names`."""
    began = time.monotonic()
    errors, sizes, mtimes, stamps = [], array("q"), array("d"), array("q")
    for folder, names in zip(folders, map(names_in, sections), strict=True):
        try:
            with _confined(folder) as path:
                rows = [_stat(os.path.normpath(path + name) if name in (".", "..") else path + name) for name in names]
            errors.append(0)
        except OSError as error:
            rows = [(-_code(error), 0.0, 0)] * len(names)
            errors.append(_code(error))
        for size, mtime, mixed in rows:
            sizes.append(size)
            mtimes.append(mtime)
            stamps.append(mixed)
    return errors, sizes.tobytes(), mtimes.tobytes(), stamps.tobytes(), time.monotonic() - began


def _signature(path: str) -> bytes:
    try:
        return signature_of(os.stat(_extended(path)))
    except OSError:
        return b""


def stat_paths(paths: list[str], /) -> list[bytes]:
    """See `Calls.stat_paths`."""
    return list(map(_signature, paths))


def _read_file(path: str, start: int, most: int, follows_links: bool) -> RawFile:
    signature = b""
    try:
        status = os.stat(path, follow_symlinks=follows_links)
        signature = signature_of(status)
        if not follows_links and _is_link(status):
            return errno.ELOOP, signature, b""
        if not stat.S_ISREG(status.st_mode):
            return errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL, signature, b""
        with FileIO(path) as file:  # The built-in `open` is gone while the interpreter exits.
            file.seek(start)
            return 0, signature, file.read(min(most, status.st_size + 1))
    except OSError as error:
        return _code(error), signature, b""


def _read(path: str, start: int, most: int, follows_links: bool) -> RawFile:
    try:
        if follows_links:
            return _read_file(_extended(path), start, most, follows_links)
        with _confined(parent_of(path + "/")):
            return _read_file(_extended(path), start, most, follows_links)
    except OSError as error:
        return _code(error), b"", b""


def read_files(paths: list[str], starts: list[int], most: int, follows_links: bool, /) -> list[RawFile]:
    """See `Calls.read_files`."""
    return [_read(path, start, most, follows_links) for path, start in zip(paths, starts, strict=True)]


def real_paths(paths: list[str], /) -> list[str | int]:
    """See `Calls.real_paths`."""
    resolved: list[str | int] = []
    for path in paths:
        try:
            resolved.append(_real(path).rstrip("/"))
        except OSError as error:
            resolved.append(_code(error))
    return resolved

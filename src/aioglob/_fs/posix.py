"""What the Python reader needs from a POSIX system: a way into a folder that no link can divert."""

import errno
import os
import stat
from collections.abc import Callable
from itertools import groupby
from typing import TypeVar

from aioglob._fs.paths import parent_of
from aioglob._match.names import section_of

T = TypeVar("T")

_TO_SEARCH: int = getattr(os, "O_PATH", None) or getattr(os, "O_SEARCH", os.O_RDONLY)
"""The mode for a folder that is only passed through, which needs no permission to read it."""
_AS_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW
_LONGEST_PATH = 4096


def code_of(error: OSError) -> int:
    """The errno of an error."""
    return error.errno or errno.EIO


def for_system(path: str) -> str:
    """An inner path as system calls take it."""
    return path


def is_link(status: os.stat_result) -> bool:
    """Whether a status is that of a link."""
    return stat.S_ISLNK(status.st_mode)


def open_file(path: str, folder_fd: int | None, follows_links: bool) -> int:
    """Open a file to read it. This does not block even if a FIFO has just taken its place."""
    flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follows_links else os.O_NOFOLLOW)
    return os.open(path, flags, dir_fd=folder_fd)


def real_path(path: str) -> str:
    """Resolve every link in a path that exists."""
    os.stat(path)  # The kernel refuses a long chain of links, which `realpath` would follow.
    return os.path.realpath(path)


def sections_of(folder: int | str) -> list[str]:
    """The subfolders, files, links and other entries of a folder."""
    subfolders: list[str] = []
    files: list[str] = []
    links: list[str] = []
    others: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                files.append(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.name)
            else:
                (links if entry.is_symlink() else others).append(entry.name)
    return [section_of(subfolders), section_of(files), section_of(links), section_of(others)]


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


def in_each(folders: list[str], use: Callable[[int, int | None, str], T], will_list: bool = False) -> list[T | int]:
    """Call `use` in each folder, with its row, its descriptor and what goes before a name. A failure gives an errno."""
    answers: list[T | int] = []
    mode = _AS_FOLDER | (os.O_RDONLY if will_list else _TO_SEARCH)
    for parent, siblings in groupby(folders, parent_of):
        try:
            parent_fd = _open_confined(parent or "/")  # Siblings share this check of the way.
        except OSError as error:
            answers += [code_of(error) for _ in siblings]
            continue
        try:
            for folder in siblings:
                try:
                    _check_length(folder)
                    fd = os.open(folder[len(parent) : -1] or ".", mode, dir_fd=parent_fd)
                    try:
                        answers.append(use(len(answers), fd, ""))
                    finally:
                        os.close(fd)
                except OSError as error:
                    answers.append(code_of(error))
        finally:
            os.close(parent_fd)
    return answers

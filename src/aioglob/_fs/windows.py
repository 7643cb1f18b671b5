"""What the Python reader needs from Windows. The functions are those of `posix.py`.

Python cannot open a folder there relative to another, or refuse links on the way. Instead this checks where a
folder's path really leads both before and after using it. A link that is swapped in and out again between
the two checks goes unnoticed, so confinement against another process is weaker than on POSIX.
"""

import ctypes
import errno
import os
import posixpath
import re
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from aioglob._fs.paths import as_folder, inner, is_above_the_drives, names_of, native
from aioglob._match.names import EMPTY, section_of

T = TypeVar("T")

_NAMES_ANOTHER_PATH = 0x20000000
"""This bit of a reparse tag marks links and junctions. Others, such as a cloud's placeholders, are plain entries."""
_WHOLE_VOLUME = re.compile(r"(\\\\\?|\\Device)\\Volume\{[-\w]+\}\\?")
_MOST_LINKS = 63
"""Windows follows no more in one path."""
_LONGEST_PATH = 32768
_FIXED_DRIVE = 3
_SHARE_ALL = 7
_MAY_BE_A_FOLDER = 0x02000000
_NOT_THERE: dict[int | None, int] = {
    2: errno.ENOENT,  # ERROR_FILE_NOT_FOUND
    3: errno.ENOENT,  # ERROR_PATH_NOT_FOUND
    123: errno.ENOENT,  # ERROR_INVALID_NAME, for a name that no file could have
    161: errno.ENOENT,  # ERROR_BAD_PATHNAME
    206: errno.ENOENT,  # ERROR_FILENAME_EXCED_RANGE
    267: errno.ENOTDIR,  # ERROR_DIRECTORY
    303: errno.ENOENT,  # ERROR_DELETE_PENDING
    1921: errno.ELOOP,  # ERROR_CANT_RESOLVE_FILENAME
}

if sys.platform == "win32":
    import _winapi

    _kernel = ctypes.WinDLL("kernel32")


def code_of(error: OSError) -> int:
    """The errno of an error, which says that nothing is there only if Windows has said so.

    Python gives EINVAL for every error that it does not list, and ENOENT for a lost network path.
    """
    number: int | None = getattr(error, "winerror", None)
    if number in _NOT_THERE:
        return _NOT_THERE[number]
    is_a_guess = error.errno == errno.EINVAL or (error.errno == errno.ENOENT and number is not None)
    return errno.EIO if is_a_guess else error.errno or errno.EIO


def is_on_a_local_disk(folder: str) -> bool:
    """Whether a folder is on a fixed disk with NTFS or ReFS. No other volume is asked anything."""
    top, kind = ctypes.create_unicode_buffer(_LONGEST_PATH), ctypes.create_unicode_buffer(32)
    if sys.platform == "win32":
        has_a_volume = _kernel.GetVolumePathNameW(native(folder), top, len(top))
        if has_a_volume and _kernel.GetDriveTypeW(top) == _FIXED_DRIVE:
            with suppress(OSError):
                handle = _winapi.CreateFile(top.value, 0, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, _MAY_BE_A_FOLDER, 0)
                _kernel.GetVolumeInformationByHandleW(ctypes.c_void_p(handle), None, 0, None, None, None, kind, 32)
                _winapi.CloseHandle(handle)
    return kind.value in ("NTFS", "ReFS")


def for_system(path: str) -> str:
    """The spelling that is free of the limit of 260 characters, and in which names such as `nul` are plain."""
    if is_above_the_drives(path):
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
    spelled = native(posixpath.normpath(path))
    if not os.path.splitdrive(spelled)[1]:
        spelled += "\\"
    return "\\\\?\\UNC" + spelled[1:] if spelled.startswith("\\\\") else "\\\\?\\" + spelled


def is_link(status: os.stat_result) -> bool:
    """Whether a status is that of a link or a junction."""
    tag = getattr(status, "st_reparse_tag", 0)
    is_reparse_point = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_REPARSE_POINT
    return bool(is_reparse_point and (tag & _NAMES_ANOTHER_PATH or not tag))


def open_file(path: str, folder_fd: int | None, follows_links: bool) -> int:
    """Open a file to read its bytes."""
    return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))


def real_path(path: str) -> str:
    """Resolve every link in a path that exists."""
    try:
        return inner(os.path.realpath(for_system(path), strict=True)).rstrip("/")
    except OSError:  # Some volumes, such as those of WinFsp and ImDisk, cannot say where any path leads.
        os.stat(for_system(path))
        return _real_path_by_names(path)


def _real_path_by_names(path: str) -> str:
    """Resolve a path one name at a time. The names keep the case in which they are spelled."""
    real, names, links = "", list(reversed(names_of(posixpath.normpath(path)))), 0
    while names:
        folder, real = real, f"{real}/{names.pop()}"
        if is_above_the_drives(folder) or not is_link(os.lstat(for_system(real))):
            continue
        try:
            target = os.readlink(for_system(real))
        except ValueError:  # It leads somewhere, but in a way that Python cannot read.
            raise OSError(errno.ELOOP, "A link of an unknown kind lies on the way") from None
        if _WHOLE_VOLUME.fullmatch(target):  # It is mounted here, and may have no other path.
            continue
        links += 1
        if links > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        joined = os.path.join(native(as_folder(folder)), native(inner(target)))
        real, names = "", [*names, *reversed(names_of(inner(os.path.normpath(joined))))]
    return real


def sections_of(folder: int | str) -> list[str]:
    """The subfolders, files and links of a folder. There are no other entries."""
    subfolders: list[str] = []
    files: list[str] = []
    links: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            status = entry.stat(follow_symlinks=False)  # The listing already holds this.
            (links if is_link(status) else subfolders if stat.S_ISDIR(status.st_mode) else files).append(entry.name)
    return [section_of(subfolders), section_of(files), section_of(links), EMPTY]


def _check_way(folder: str) -> None:
    if as_folder(real_path(folder)).lower() != folder.lower():
        raise OSError(errno.ELOOP, "A link lies on the way")


def in_each(folders: list[str], use: Callable[[int, int | None, str], T], will_list: bool = False) -> list[T | int]:
    """Call `use` for each folder. There is no descriptor, so the folder's whole path goes before a name."""
    answers: list[T | int] = []
    for row, folder in enumerate(folders):
        try:
            _check_way(folder)
            answer = use(row, None, os.path.join(for_system(folder), ""))
            _check_way(folder)
            answers.append(answer)
        except OSError as error:
            answers.append(code_of(error))
    return answers

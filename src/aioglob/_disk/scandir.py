"""The reader in pure Python. `reader.Calls` says what each function does."""

import errno
import os
from collections.abc import Callable
from typing import TypeVar

from aioglob._disk.files import TO_SEARCH, Signature, open_confined, signature_of
from aioglob._rules.names import section_of

T = TypeVar("T")


def _inside(folder: str, mode: int, work: Callable[[int], T]) -> T | int:
    try:
        fd = open_confined(folder, mode)
        try:
            return work(fd)
        finally:
            os.close(fd)
    except OSError as error:
        return error.errno or errno.EIO


def _listing(fd: int) -> str:
    folders: list[str] = []
    files: list[str] = []
    links: list[str] = []
    others: list[str] = []
    with os.scandir(fd) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                files.append(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                folders.append(entry.name)
            else:
                (links if entry.is_symlink() else others).append(entry.name)
    return f"{section_of(folders)}\0{section_of(files)}\0{section_of(links)}\0{section_of(others)}"


def _signed_listing(fd: int) -> tuple[str, Signature]:
    signature = signature_of(os.fstat(fd))
    return _listing(fd), signature


def _signature(folder: str) -> Signature | int:
    try:
        return signature_of(os.stat(folder))
    except OSError as error:
        return error.errno or errno.EIO


def _facts(folder: str, names: str) -> tuple[list[int], list[float]] | int:
    def stat_each(fd: int) -> tuple[list[int], list[float]]:
        sizes, mtimes = [], []
        for name in names.split("/"):
            try:
                status = os.lstat(name, dir_fd=fd)
                size, mtime = status.st_size, status.st_mtime
            except OSError as error:
                size, mtime = -(error.errno or errno.EIO), 0.0
            sizes.append(size)
            mtimes.append(mtime)
        return sizes, mtimes

    return _inside(folder, TO_SEARCH, stat_each)


def list_folders(paths: list[str], /) -> list[str | int]:
    return [_inside(path, os.O_RDONLY, _listing) for path in paths]


def list_and_sign(paths: list[str], /) -> list[tuple[str, Signature] | int]:
    return [_inside(path, os.O_RDONLY, _signed_listing) for path in paths]


def sign_folders(paths: list[str], /) -> list[Signature | int]:
    return list(map(_signature, paths))


def stat_names(paths: list[str], names: list[str], /) -> list[tuple[list[int], list[float]] | int]:
    return list(map(_facts, paths, names))

"""The reader in pure Python. `reader.Calls` says what each function does."""

import errno
import os
from collections.abc import Callable
from itertools import groupby
from typing import TypeVar

from aioglob._disk.files import AS_FOLDER, TO_SEARCH, Signature, check_length, open_confined, parent_of, signature_of
from aioglob._rules.names import section_of

T = TypeVar("T")


def _inside_each(folders: list[str], mode: int, work: Callable[[int, int], T]) -> list[T | int]:
    """What `work` makes of each folder's descriptor and number, or an errno."""
    answers: list[T | int] = []
    for parent, siblings in groupby(folders, parent_of):
        try:
            parent_fd = open_confined(parent or "/")  # siblings share this check of the way
        except OSError as error:
            answers += [error.errno or errno.EIO for _ in siblings]
            continue
        try:
            for folder in siblings:
                try:
                    check_length(folder)
                    fd = os.open(folder[len(parent) : -1] or ".", mode | AS_FOLDER, dir_fd=parent_fd)
                    try:
                        answers.append(work(fd, len(answers)))
                    finally:
                        os.close(fd)
                except OSError as error:
                    answers.append(error.errno or errno.EIO)
        finally:
            os.close(parent_fd)
    return answers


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


def _facts(fd: int, names: str) -> tuple[list[int], list[float]]:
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


def list_folders(paths: list[str], /) -> list[str | int]:
    return _inside_each(paths, os.O_RDONLY, lambda fd, _: _listing(fd))


def list_and_sign(paths: list[str], /) -> list[tuple[str, Signature] | int]:
    return _inside_each(paths, os.O_RDONLY, lambda fd, _: _signed_listing(fd))


def sign_folders(paths: list[str], /) -> list[Signature | int]:
    return list(map(_signature, paths))


def stat_names(paths: list[str], names: list[str], /) -> list[tuple[list[int], list[float]] | int]:
    return _inside_each(paths, TO_SEARCH, lambda fd, number: _facts(fd, names[number]))

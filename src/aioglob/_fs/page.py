"""The page: the listings of up to a few hundred folders, which is the unit of reading and of caching.

A page is a table with one *row* for each folder, and it is stored by column. Python can then join a
column and search it once, instead of running code for each folder. A page never changes once it is made.
"""

import errno
from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple

PAGE_FOLDERS = 256
"""The most folders in a page."""

VANISHED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
"""The errors that opening gives when a listed folder is gone, or is no longer a folder."""


class EntryType(IntEnum):
    """What stat finds an entry to be. The reader gives one such byte for each name."""

    FILE = ord("f")
    HARD_LINKED = ord("h")
    """A file that has other names too."""
    FOLDER = ord("d")
    LINK = ord("l")
    OTHER = ord("-")
    """A socket, a FIFO or a device, or an entry for which stat failed."""


class FileRead(NamedTuple):
    """The outcome of reading a small file."""

    error: int
    """0 or an errno. It is EISDIR for a folder, ELOOP for a link that is not followed, and EINVAL for a FIFO."""
    signature: bytes
    """Empty if even stat failed."""
    content: bytes

    @property
    def is_no_file(self) -> bool:
        """Whether the path simply leads to no regular file, as opposed to a file that could not be read."""
        return self.error in VANISHED or self.error in (errno.EISDIR, errno.EINVAL)


ABSENT = FileRead(error=0, signature=b"", content=b"")
"""Stands for a rule file that is no longer there. Only a watch asks for the rules of such a file."""

Marks = Mapping[str, FileRead]
"""A folder's *marked* entries by name: the entries that bear on its rules, such as `.gitignore` and `.git`."""


def signatures_of_files(marks: Marks | None) -> dict[str, bytes]:
    """The signatures of the marked entries that are regular files, by name."""
    return {name: mark.signature for name, mark in (marks or {}).items() if mark.signature and not mark.is_no_file}


class Page(NamedTuple):
    """Listings by column. Folder paths are absolute, free of links, and end in a slash."""

    folders: list[str]
    errors: list[int]
    """0, or the errno for a folder that could not be listed. Its sections are then empty."""
    subfolders: list[str]
    """This column and the next three hold a section of names for each folder, such as `/a.c/b.h/`."""
    files: list[str]
    links: list[str]
    others: list[str]
    """Sockets, FIFOs and devices."""
    signatures: list[bytes]
    """Each folder's signature from just before it was read."""
    ctimes: list[int]
    watches: list[int]
    """A watch descriptor, 0 where none was asked for, or a negative errno. In a page in use, each is 1 or 0."""
    marks: list[Marks | None]
    """None for a folder without marked entries."""

    def part(self, start: int, stop: int) -> "Page":
        """The page of some consecutive rows."""
        if start == 0 and stop == len(self.folders):
            return self
        return Page._make([column[start:stop] for column in self._columns()])

    def only(self, rows: Sequence[int]) -> "Page":
        """The page of the given rows, in that order."""
        # This runs for every folder and column, and `map` keeps the loop in C.
        return Page._make([list(map(column.__getitem__, rows)) for column in self._columns()])

    def _columns(self) -> tuple[list[Any], ...]:
        """The page as a plain tuple, for the type checker."""
        return self


def assembled(folders: list[str], pages: Sequence[Page]) -> Page:
    """A page for these folders. Each row is taken from the last of the pages that has the folder."""
    # This runs for every folder, and `chain`, `zip` and `map` keep the loops in C.
    merged = Page._make([list(chain.from_iterable(columns)) for columns in zip(*pages, strict=True)])
    row_by_folder = dict(zip(merged.folders, range(len(merged.folders)), strict=True))
    rows = list(map(row_by_folder.__getitem__, folders))
    return merged.only(rows)

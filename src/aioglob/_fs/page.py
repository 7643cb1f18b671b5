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
"""What opening gives when a listed folder is gone, or is no longer a folder."""


class EntryType(IntEnum):
    """What stat finds an entry to be. The reader gives one such byte for each name."""

    FILE = ord("f")
    HARD_LINKED = ord("h")
    """A file that has other names too."""
    FOLDER = ord("d")
    LINK = ord("l")
    OTHER = ord("-")
    """It is a socket, a FIFO or a device, or stat failed."""


class FileRead(NamedTuple):
    """The outcome of reading a small file."""

    error: int
    """0 or an errno. It is EISDIR for a folder, ELOOP for a link that is not followed, and EINVAL for a FIFO."""
    signature: bytes
    """Empty if even stat failed."""
    content: bytes

    @property
    def is_no_file(self) -> bool:
        """Whether there is simply no regular file, which is no problem."""
        return self.error in VANISHED or self.error in (errno.EISDIR, errno.EINVAL)


Marks = Mapping[str, FileRead]
"""A folder's *marked* entries by name: those that bear on its rules, such as `.gitignore` and `.git`."""


def signatures_of_files(marks: Marks | None) -> dict[str, bytes]:
    """The signatures of those marked entries that are regular files."""
    return {name: mark.signature for name, mark in (marks or {}).items() if mark.signature and not mark.is_no_file}


class Page(NamedTuple):
    """Listings by column. Folder paths are absolute, free of links, and end in a slash."""

    folders: list[str]
    errors: list[int]
    """0, or the errno for a folder that could not be listed. Its sections are then empty."""
    subfolders: list[str]
    """This and the next three hold one section of names for each folder."""
    files: list[str]
    links: list[str]
    others: list[str]
    """Sockets, FIFOs and devices."""
    signatures: list[bytes]
    """Each folder's signature from just before it was read."""
    ctimes: list[int]
    watches: list[int]
    """A watch descriptor, 0 where none was asked for, or a negative errno. Once the page is in use, it is 1 or 0."""
    marks: list[Marks | None]

    def part(self, start: int, stop: int) -> "Page":
        """The page of some consecutive rows."""
        if start == 0 and stop == len(self.folders):
            return self
        return Page._make([column[start:stop] for column in self._columns()])

    def only(self, rows: Sequence[int]) -> "Page":
        """The page of the given rows, in that order."""
        return Page._make([list(map(column.__getitem__, rows)) for column in self._columns()])

    def _columns(self) -> tuple[list[Any], ...]:
        return self


def assembled(folders: list[str], pages: Sequence[Page]) -> Page:
    """A page for these folders. Each row is taken from the last of the pages that has the folder."""
    merged = Page._make([list(chain.from_iterable(columns)) for columns in zip(*pages, strict=True)])
    rows = dict(zip(merged.folders, range(len(merged.folders)), strict=True))
    return merged.only(list(map(rows.__getitem__, folders)))

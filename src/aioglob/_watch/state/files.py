"""How a watch stores its files: sorted by name, packed, and never changed in place.

How it works: what is known of one file is packed into a *record* of 30 bytes. A folder's names and records lie in
*chunks* of a few hundred files. Changing one file makes one new chunk and shares all the others, so a change costs the
same in a folder of any size. `FileTable` does the same for the folders.

What it guarantees: a snapshot stays as it is whatever happens later, and any thread may read it.

A folder goes by its *shown* path: the inner path under which it is reported, with a last slash.
"""

import heapq
import struct
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import NamedTuple

from aioglob._fs.reader import StatColumns
from aioglob._fs.roots import to_native
from aioglob._match.names import EMPTY, names_in, section_of
from aioglob._model.match import Origin

UNKNOWN_IDENTITY = 0
FROM_A_RECORD = -1
"""The identity of a file that is known only from a row that the caller gave as `since`."""

_NAMES_PER_CHUNK = 256
_SHELVES = 256
_LAYOUT = struct.Struct("=qdqI??")
"""The fields of an `Entry`, in their order."""
_IDENTITY = slice(16, 24)
_ROOT_LENGTH = slice(24, 28)
_RECORD = struct.Struct(f"{_LAYOUT.size}s")
"""Cuts bytes into whole records."""


# Records


class Entry(NamedTuple):
    """What is known of one match. Packed into bytes, it is the match's record."""

    size: int
    mtime: float
    identity: int
    """The inode, where inodes can be trusted. For a link, it is a digest of the link and the file that it leads to."""
    root_length: int
    """How many characters of the folder's shown path belong to the root."""
    is_folder: bool = False
    is_link: bool = False

    @classmethod
    def of(cls, record: bytes) -> "Entry":
        """Unpack a record."""
        return cls._make(_LAYOUT.unpack(record))

    def record(self) -> bytes:
        """Pack the entry."""
        return _LAYOUT.pack(*self)


def likeness(record: bytes) -> bytes | None:
    """The part of a record that stays the same when its file is moved, or None if the record has no identity."""
    has_identity = int.from_bytes(record[_IDENTITY], sys.byteorder, signed=True) > UNKNOWN_IDENTITY
    return record[: _ROOT_LENGTH.start] + record[_ROOT_LENGTH.stop :] if has_identity else None


def records_of(stats: StatColumns, root_length: int, is_folder: bool, is_link: bool) -> Iterator[bytes]:
    """The records of many matches of one kind. Their identities stand in the column of inodes."""
    # An `Entry` for each match would double the time of a first batch, so the fields are packed directly.
    shared = repeat(root_length), repeat(is_folder), repeat(is_link)
    return map(_LAYOUT.pack, stats.sizes, stats.mtimes, stats.inodes, *shared)


@lru_cache(maxsize=64)
def origin_of(root: str, is_folder: bool, is_link: bool, is_removed: bool = False) -> Origin:
    """What the matches of one kind share. `root` is the shown path of their root."""
    return Origin(to_native(root), "dir" if is_folder else "file", is_link, is_removed)


# Chunks

Chunk = tuple[str, bytes]
"""Some files of one folder: a section of sorted names, and their records one after another.

A chunk has no class of its own, because the garbage collector leaves only plain tuples alone. With an object for each
folder, every collection would stall the event loop.
"""

_EMPTY_CHUNK: Chunk = (EMPTY, b"")


def _span(start: int, stop: int) -> slice:
    """Where the records from index `start` up to `stop` lie in a chunk's bytes."""
    return slice(start * _LAYOUT.size, stop * _LAYOUT.size)


def first_name_of(chunk: Chunk) -> str:
    """The first name of a chunk."""
    section, _ = chunk
    return section[1 : section.index("/", 1)]


def size_of(chunk: Chunk) -> int:
    """How many files a chunk has."""
    _, records = chunk
    return len(records) // _LAYOUT.size


def items_of(chunk: Chunk) -> Iterator[tuple[str, bytes]]:
    """Each name of a chunk with its record."""
    section, records = chunk
    return zip(names_in(section), chain.from_iterable(_RECORD.iter_unpack(records)), strict=True)


def _changed_chunk(chunk: Chunk, changes: Mapping[str, bytes | None], changed_names: list[str]) -> list[Chunk]:
    """The chunks that replace one chunk, once some of the `changes` are made to it. There is none if it ends empty."""
    section, old_records = chunk
    names = names_in(section)
    records = bytearray(old_records)
    for name in sorted(changed_names):
        start = bisect_left(names, name)
        is_there = start < len(names) and names[start] == name
        stop = start + 1 if is_there else start
        record = changes[name]
        names[start:stop] = [name] if record else []
        records[_span(start, stop)] = record or b""
    # A chunk that is too full is cut into halves. Otherwise each further arrival could get a chunk of its own.
    size = _NAMES_PER_CHUNK if len(names) <= _NAMES_PER_CHUNK else _NAMES_PER_CHUNK // 2 + 1
    return [
        (section_of(names[start : start + size]), bytes(records[_span(start, start + size)]))
        for start in range(0, len(names), size)
    ]


# The files of one folder

FolderFiles = tuple[Chunk, ...]
"""The files of one folder, in the order of their names."""


def packed(items: Iterable[tuple[str, bytes]]) -> FolderFiles:
    """Pack names and their records. The items must be sorted by name."""
    rest = iter(items)
    chunks = []
    while part := dict(islice(rest, _NAMES_PER_CHUNK)):
        chunks.append((section_of(list(part)), b"".join(part.values())))
    return tuple(chunks)


def items_in(files: FolderFiles) -> Iterator[tuple[str, bytes]]:
    """Each name of a folder with its record."""
    return chain.from_iterable(items_of(chunk) for chunk in files)


def names_of_files(files: FolderFiles) -> Iterator[str]:
    """Each name of a folder."""
    return chain.from_iterable(names_in(section) for section, _ in files)


def count_of(files: FolderFiles) -> int:
    """How many files a folder has."""
    return sum(size_of(chunk) for chunk in files)


def names_with_identity(files: FolderFiles, identity: int) -> list[str]:
    """The names of those of a folder's files that have a given identity."""
    needle = struct.pack("=q", identity)
    # Searching a chunk's bytes rules most chunks out without unpacking them.
    likely = tuple((section, records) for section, records in files if needle in records)
    return [name for name, record in items_in(likely) if record[_IDENTITY] == needle]


def differing_names(before: FolderFiles, now: FolderFiles) -> set[str]:
    """The names that only one of two folders has, or whose records differ."""
    if before == now:
        return set()
    unmatched: dict[str, bytes] = {}
    for chunk in before:  # One call for all chunks would hold the GIL for too long in a huge folder.
        unmatched.update(items_of(chunk))
    names = {name for name, record in items_in(now) if unmatched.pop(name, None) != record}
    return names.union(unmatched)


def united(parts: Sequence[FolderFiles]) -> FolderFiles:
    """The files of all parts. Of two files with the same name, the one in the earlier part counts."""
    if not parts:
        return ()
    if len(parts) == 1:
        return parts[0]
    merged = heapq.merge(*(items_in(part) for part in parts), key=itemgetter(0))
    return packed(_without_repeats(merged))


def _without_repeats(items: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    previous = None
    for name, record in items:
        if name != previous:
            yield name, record
        previous = name


def _by_chunk(files: FolderFiles, names: Iterable[str]) -> dict[int, list[str]]:
    """Some names, by the index of the chunk in which each belongs."""
    by_chunk: dict[int, list[str]] = {}
    for name in names:
        index = max(0, bisect_right(files, name, key=first_name_of) - 1)
        by_chunk.setdefault(index, []).append(name)
    return by_chunk


def look_up(files: FolderFiles, names: Iterable[str]) -> dict[str, bytes]:
    """The record for each of some names. A name that the folder lacks is left out."""
    if not files:
        return {}
    found = {}
    for index, wanted in _by_chunk(files, names).items():
        section, records = files[index]
        present = names_in(section)
        for name in wanted:
            at = bisect_left(present, name)
            if at < len(present) and present[at] == name:
                found[name] = records[_span(at, at + 1)]
    return found


def holds(files: FolderFiles, name: str) -> bool:
    """Whether a folder has a file of this name."""
    return bool(look_up(files, [name]))


def changed(files: FolderFiles, changes: Mapping[str, bytes | None]) -> FolderFiles:
    """A folder's files after some names have got a new record. None stands for a file that is gone."""
    chunks = list(files)
    # The last chunk goes first, since one chunk may turn into two or none, which shifts the chunks after it.
    for index, names in sorted(_by_chunk(files, changes).items(), reverse=True):
        chunk = files[index] if files else _EMPTY_CHUNK
        chunks[index : index + 1] = _changed_chunk(chunk, changes, names)
    return tuple(chunks)


# The files of all folders


class FileTable:
    """The files of many folders, by shown path.

    The folders are spread over *shelves* by the hash of their path. A snapshot shares all shelves with the table, and
    the table copies a shelf before it first changes that shelf. So a snapshot for each batch costs little.
    """

    def __init__(self) -> None:
        self._shelves: dict[int, dict[str, FolderFiles]] = {}
        self._unshared: set[int] = set()
        """The numbers of the shelves that no snapshot holds."""

    def get(self, shown: str) -> FolderFiles:
        """A folder's files. They are empty for a folder that the table lacks."""
        return self._shelves.get(hash(shown) % _SHELVES, {}).get(shown, ())

    def put(self, shown: str, files: FolderFiles) -> None:
        """Replace a folder's files."""
        if files == self.get(shown):
            return
        number = hash(shown) % _SHELVES
        if number not in self._unshared:
            self._shelves[number] = self._shelves.get(number, {}).copy()
            self._unshared.add(number)
        if files:
            self._shelves[number][shown] = files
        else:
            del self._shelves[number][shown]

    def items(self) -> Iterator[tuple[str, FolderFiles]]:
        """Each folder that has files, in no particular order."""
        return chain.from_iterable(shelf.items() for shelf in self._shelves.values())

    def snapshot(self) -> "FileTable":
        """The table as it is now."""
        snapshot = FileTable()
        snapshot._shelves = self._shelves.copy()
        self._unshared = set()
        return snapshot

"""How a watch stores its files: sorted by name, packed, and never changed in place.

How it works: a folder's files lie in *chunks* of a few hundred. Changing one file makes a new chunk and shares
all the others, so it costs the same in a folder of any size. `FileTable` does the same for the folders.

What it guarantees: a snapshot stays as it is whatever happens later, and any thread may read it.

A folder goes by its *shown* path: the inner path under which it is reported, with a last slash.
"""

import heapq
import struct
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import NamedTuple

from aioglob._fs.paths import native
from aioglob._fs.reader import StatColumns
from aioglob._fs.roots import to_native
from aioglob._match.names import EMPTY, names_in, section_of
from aioglob._model.match import MatchColumns, Origin

UNKNOWN_IDENTITY = 0
FROM_A_RECORD = -1
"""The identity of a file that is known only from a row of the caller's own record."""

_NAMES_PER_CHUNK = 256
_SHELVES = 256
_LAYOUT = struct.Struct("=qdqI??")
_IDENTITY = slice(16, 24)
_ROOT_LENGTH = slice(24, 28)
_RECORD = struct.Struct(f"{_LAYOUT.size}s")


class Entry(NamedTuple):
    """What is known of one match. Packed into bytes, it is the match's *record*."""

    size: int
    mtime: float
    identity: int
    """Its inode, where that can be trusted. For a link, it is a digest of the link and the file that it leads to."""
    root_length: int
    """How much of its folder's shown path is its root."""
    is_folder: bool = False
    is_link: bool = False

    @classmethod
    def of(cls, record: bytes) -> "Entry":
        """Unpack a record."""
        return cls._make(_LAYOUT.unpack(record))

    def record(self) -> bytes:
        """Pack it."""
        return _LAYOUT.pack(*self)


def likeness(record: bytes) -> bytes | None:
    """All of a record that stays the same when its file is moved, or None if it has no identity to go by."""
    has_identity = int.from_bytes(record[_IDENTITY], sys.byteorder, signed=True) > UNKNOWN_IDENTITY
    return record[: _ROOT_LENGTH.start] + record[_ROOT_LENGTH.stop :] if has_identity else None


def records_of(stats: StatColumns, root_length: int, is_folder: bool, is_link: bool) -> Iterator[bytes]:
    """The records of many matches of one kind, whose identities stand in the column of inodes."""
    # An `Entry` for each would double the time of a first batch, so its fields are packed directly, in their order.
    shared = repeat(root_length), repeat(is_folder), repeat(is_link)
    return map(_LAYOUT.pack, stats.sizes, stats.mtimes, stats.inodes, *shared)


Chunk = tuple[str, bytes]
"""Some files of one folder: a section of sorted names, and their records one after another.

It has no class of its own, because the garbage collector leaves only plain tuples alone. With an object for each
folder, every collection would stall the event loop.
"""

FolderFiles = tuple[Chunk, ...]
"""The files of one folder, in the order of their names."""


def _span(start: int, stop: int) -> slice:
    """Where some consecutive records lie in a chunk."""
    return slice(start * _LAYOUT.size, stop * _LAYOUT.size)


def _first_name(chunk: Chunk) -> str:
    section, _ = chunk
    return section[1 : section.index("/", 1)]


def _size(chunk: Chunk) -> int:
    _, records = chunk
    return len(records) // _LAYOUT.size


def packed(items: Iterable[tuple[str, bytes]]) -> FolderFiles:
    """Pack names and their records, which must be sorted by name."""
    rest, chunks = iter(items), []
    while part := dict(islice(rest, _NAMES_PER_CHUNK)):
        chunks.append((section_of(list(part)), b"".join(part.values())))
    return tuple(chunks)


def items_of(chunk: Chunk) -> Iterator[tuple[str, bytes]]:
    """Each name of a chunk with its record."""
    section, records = chunk
    return zip(names_in(section), chain.from_iterable(_RECORD.iter_unpack(records)), strict=True)


def items_in(files: FolderFiles) -> Iterator[tuple[str, bytes]]:
    """Each name of a folder with its record."""
    return chain.from_iterable(map(items_of, files))


def count_of(files: FolderFiles) -> int:
    """How many files a folder has."""
    return sum(map(_size, files))


def names_with_identity(files: FolderFiles, identity: int) -> list[str]:
    """The names of those of a folder's files that have an identity."""
    needle = struct.pack("=q", identity)
    likely = tuple((section, records) for section, records in files if needle in records)
    return [name for name, record in items_in(likely) if record[_IDENTITY] == needle]


def united(parts: list[FolderFiles]) -> FolderFiles:
    """The files of all parts. Of two with one name, that of the earlier part counts."""
    if len(parts) <= 1:
        return parts[0] if parts else ()

    def without_repeats() -> Iterator[tuple[str, bytes]]:
        previous = None
        for name, record in heapq.merge(*map(items_in, parts), key=lambda item: item[0]):
            if name != previous:
                yield name, record
            previous = name

    return packed(without_repeats())


def _place_of(files: FolderFiles, name: str) -> int:
    """The number of the chunk in which a name belongs."""
    return max(0, bisect_right(files, name, key=_first_name) - 1)


def holds(files: FolderFiles, name: str) -> bool:
    """Whether a folder has a file of this name."""
    return bool(look_up(files, [name]))


def _by_place(files: FolderFiles, names: Iterable[str]) -> dict[int, list[str]]:
    by_place: dict[int, list[str]] = {}
    for name in names:
        by_place.setdefault(_place_of(files, name), []).append(name)
    return by_place


def look_up(files: FolderFiles, names: Iterable[str]) -> dict[str, bytes]:
    """The records of those of some names that a folder has."""
    found = {}
    for place, wanted in _by_place(files, names).items() if files else ():
        section, records = files[place]
        present = names_in(section)
        for name in wanted:
            at = bisect_left(present, name)
            if name in present[at : at + 1]:
                found[name] = records[_span(at, at + 1)]
    return found


def changed(files: FolderFiles, changes: Mapping[str, bytes | None]) -> FolderFiles:
    """A folder's files after some have got a new record. None stands for a file that is gone."""
    chunks = list(files)
    for place, wanted in sorted(_by_place(files, changes).items(), reverse=True):
        section, old_records = files[place] if files else (EMPTY, b"")
        names, records = names_in(section), bytearray(old_records)
        for name in sorted(wanted):
            at, record = bisect_left(names, name), changes[name]
            stop = at + (name in names[at : at + 1])
            names[at:stop], records[_span(at, stop)] = [name] if record else [], record or b""
        # A chunk that is too full is cut into halves, or else each further arrival could get a chunk of its own.
        size = _NAMES_PER_CHUNK if len(names) <= _NAMES_PER_CHUNK else _NAMES_PER_CHUNK // 2 + 1
        chunks[place : place + 1] = [
            (section_of(names[at : at + size]), bytes(records[_span(at, at + size)]))
            for at in range(0, len(names), size)
        ]
    return tuple(chunks)


class FileTable:
    """The files of many folders, by shown path. They lie on shelves, which snapshots share until one changes."""

    def __init__(self) -> None:
        self._shelves: dict[int, dict[str, FolderFiles]] = {}
        self._unshared: set[int] = set()

    def get(self, shown: str) -> FolderFiles:
        """A folder's files, if it has any."""
        return self._shelves.get(hash(shown) % _SHELVES, {}).get(shown, ())

    def put(self, shown: str, files: FolderFiles) -> None:
        """Replace a folder's files."""
        if files != self.get(shown):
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
        snapshot._shelves, self._unshared = self._shelves.copy(), set()
        return snapshot


@lru_cache(maxsize=64)
def origin_of(root: str, is_folder: bool, is_link: bool, is_removed: bool = False) -> Origin:
    """What the matches of one kind share. `root` is the shown path of their root."""
    return Origin(to_native(root), "dir" if is_folder else "file", is_link, is_removed)


class Stretch:
    """Consecutive files of one chunk. It is the form in which a batch holds its matches."""

    __slots__ = ("_are_removed", "_chunk", "_start", "_stop", "shown")

    def __init__(self, shown: str, chunk: Chunk, start: int, stop: int, are_removed: bool) -> None:
        self.shown = shown
        self._are_removed = are_removed
        self._chunk = chunk
        self._start = start
        self._stop = stop

    def items(self) -> Iterator[tuple[str, bytes]]:
        """Each name with its record."""
        return islice(items_of(self._chunk), self._start, self._stop)

    def __len__(self) -> int:
        return self._stop - self._start

    def columns(self) -> MatchColumns:
        """See `CompactMatches.columns`."""
        folder = native(self.shown)
        entries = {folder + name: Entry.of(record) for name, record in self.items()}
        return MatchColumns(
            paths=list(entries),
            origins=[self._origin_of(entry) for entry in entries.values()],
            sizes=[entry.size for entry in entries.values()],
            mtimes=[entry.mtime for entry in entries.values()],
        )

    def _origin_of(self, entry: Entry) -> Origin:
        return origin_of(self.shown[: entry.root_length], entry.is_folder, entry.is_link, self._are_removed)


def in_path_order(folders: Mapping[str, FolderFiles], are_removed: bool) -> Iterator[Stretch]:
    """The files of some folders, sorted by path. A chunk is cut only where a subfolder's files come between."""
    heap: list[tuple[str, str, Chunk, int]] = []
    for shown, files in folders.items():
        for chunk in files:
            heapq.heappush(heap, (shown + _first_name(chunk), shown, chunk, 0))
    while heap:
        _, shown, chunk, start = heapq.heappop(heap)
        stop = _size(chunk)
        if heap and heap[0][0].startswith(shown):
            names = [name for name, _ in items_of(chunk)]
            stop = bisect_left(names, heap[0][0][len(shown) :], start + 1)
            if stop < len(names):
                heapq.heappush(heap, (shown + names[stop], shown, chunk, stop))
        yield Stretch(shown, chunk, start, stop, are_removed)

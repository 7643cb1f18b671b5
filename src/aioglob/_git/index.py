"""Answers "does git track this path?" from the index file, which may be split or sparse.

How it works: the paths in an index are sorted, so they are kept in numbered blocks, and a binary search
finds the block that a path falls into. A large index of version 2 or 3 is searched in place, and only the
blocks that a question falls into are parsed. Anything else, and anything that looks wrong, is parsed whole.

Threads may share an index without a lock, since a race only repeats work.
"""

import os
import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from aioglob._fs.page import FileRead
from aioglob._fs.reader import SMALL_FILE_BYTES, Reader
from aioglob._fs.status import unpack
from aioglob._git import index_format
from aioglob._git.index_format import HEADER_BYTES, LONGEST_PATH, BadIndex, as_bad_index, entries

MAX_BYTES = 1024 * 2**20

_WHOLE_UP_TO = 252 * 1024
_BLOCK_BYTES = 2 * 1024
_BLOCK_PATHS = 128
_REMEMBERED_BLOCKS = 4096
"""This keeps memory from growing with the index."""
_WINDOW_BYTES = 256 * 1024
"""The file is read in pieces this large, because in a busy process each read costs a wait for the GIL."""
_WINDOW_OVERLAP = 16 * 1024
_REMEMBERED_WINDOWS = 4
_PROBE_BYTES = 2 * LONGEST_PATH + 256
"""So much of the file is sure to hold one whole entry."""
_MOST_PROBED_LEVELS = 7

_MODE_OFFSET = 24
_MODE = re.compile(rb"\0\0(?:\x81[\xa4\xed]|[\xa0\xe0\x40]\0)")
"""The mode of a file, a link, a submodule or a sparse folder."""


class _Block(NamedTuple):
    paths: bytes
    """Each path stands between two NULs."""
    following: bytes
    """The first path of the next block."""


class _IndexEntry(NamedTuple):
    offset: int
    path: bytes


def _joined(paths: list[bytes]) -> bytes:
    return b"\0".join([b"", *paths, b""])


def _read_whole(reader: Reader, path: str) -> bytes:
    (file,) = reader.read_files([path], MAX_BYTES + 1)
    if file.error:
        raise OSError(file.error, os.strerror(file.error))
    if len(file.content) > MAX_BYTES:
        raise BadIndex("it is too large")
    return file.content


class Index:
    """The paths of one index file. `start` is what a batch has read of it.

    With `ignore_case`, questions must be in ASCII lower case. Every method may raise `BadIndex` or `OSError`.
    """

    def __init__(self, reader: Reader, path: str, start: FileRead, hash_name: str, ignore_case: bool = False) -> None:
        self._reader = reader
        self._path = path
        self._hash_name = hash_name
        self._ignore_case = ignore_case
        self._blocks: _InPlace | _InMemory
        if len(start.content) < SMALL_FILE_BYTES:
            self._blocks = self._parse_whole(start.content)
        else:
            try:
                if ignore_case:
                    raise BadIndex("its order is of no use for a search that ignores case")
                self._blocks = _InPlace(reader, path, start, index_format.hash_bytes(hash_name))
            except BadIndex:
                self._blocks = self._parse_whole(_read_whole(reader, path))
        self.weight = self._blocks.weight
        """About how many bytes it may come to hold."""
        self.version = object()
        """Stands for this index in what others remember about it, without keeping it in memory."""

    def _parse_whole(self, content: bytes) -> "_InMemory":
        paths, link = index_format.parse(content, self._hash_name)
        size = index_format.hash_bytes(self._hash_name)
        if link and any(link[:size]):
            shared_path = f"{posixpath.dirname(self._path)}/sharedindex.{link[:size].hex()}"
            try:
                shared, _ = index_format.parse(_read_whole(self._reader, shared_path), self._hash_name)
            except FileNotFoundError:
                raise BadIndex("its shared part is missing") from None
            with as_bad_index():
                deleted = set(index_format.set_bits(link[size:], len(shared))) if link[size:] else set()
            # An entry that replaces a shared one has an empty path, and the shared one keeps its own.
            paths = sorted([*(path for at, path in enumerate(shared) if at not in deleted), *filter(None, paths)])
        if any(earlier > later for earlier, later in pairwise(paths)):
            raise BadIndex("its entries are out of order")
        return _InMemory(sorted(map(bytes.lower, paths)) if self._ignore_case else paths)

    def among(self, paths: Iterable[bytes]) -> set[bytes]:
        """Those of some paths that are entries. Neighbours share the search for their block."""
        found, block = set(), None
        for path in sorted(paths):
            if block is None or (block.following and path >= block.following):
                block = self._around(path)
            if b"\0" + path + b"\0" in block.paths:
                found.add(path)
        return found

    def has_below(self, folder: bytes) -> bool:
        """Whether any path starts with `folder`, which ends in a slash."""
        block = self._around(folder)
        return b"\0" + folder in block.paths or block.following.startswith(folder)

    def is_in_sparse_folder(self, path: bytes) -> bool:
        """Whether a path lies in a folder for which a sparse index holds one entry, instead of its files."""
        paths = self._around(path).paths
        return b"/\0" in paths and any(entry.endswith(b"/") and path.startswith(entry) for entry in paths.split(b"\0"))

    def _around(self, path: bytes) -> _Block:
        try:
            return self._blocks.around(path)
        except BadIndex:
            self._blocks = self._parse_whole(_read_whole(self._reader, self._path))
            return self._blocks.around(path)


class _InMemory:
    def __init__(self, paths: list[bytes]) -> None:
        self._blocks = [_joined(paths[at : at + _BLOCK_PATHS]) for at in range(0, len(paths) or 1, _BLOCK_PATHS)]
        self._firsts = paths[_BLOCK_PATHS::_BLOCK_PATHS]
        self.weight = 1000 + sum(len(block) + 150 for block in self._blocks)

    def around(self, path: bytes) -> _Block:
        """The block that a path falls into."""
        number = bisect_right(self._firsts, path)
        return _Block(self._blocks[number], self._firsts[number] if number < len(self._firsts) else b"")


class _InPlace:
    """Block `n` holds the entries from the first one that is found at or after `n * _BLOCK_BYTES`.

    That first entry is recognised by its alignment, mode and length. Parsing a block must end exactly at
    the next block's first entry, which proves both right. No descriptor is kept open, because a cache may
    hold the indexes of a thousand repositories.
    """

    def __init__(self, reader: Reader, path: str, start: FileRead, hash_size: int) -> None:
        self._reader = reader
        self._path = path
        self._hash_size = hash_size
        self._signature = start.signature
        self._size = unpack(start.signature).size
        if not _WHOLE_UP_TO < self._size <= MAX_BYTES or start.content[:8] not in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3"):
            raise BadIndex("it cannot be searched in place")
        self._firsts: dict[int, _IndexEntry | None] = {}
        self._blocks: dict[int, bytes] = {}
        self._windows: dict[int, bytes] = {}
        self.weight = min(self._size, _REMEMBERED_BLOCKS * _BLOCK_BYTES) // 2
        self.weight += min(self._size, _REMEMBERED_WINDOWS * (_WINDOW_BYTES + _WINDOW_OVERLAP))
        self._probe()
        self.around(b"\xff" * LONGEST_PATH)  # This parses the last block, and so checks the extensions.

    def _probe(self) -> None:
        """Read, in one batch, the entries that the first steps of every search look at. One window serves the rest."""
        bounds = [0, self._size // _BLOCK_BYTES + 1]
        while len(bounds) <= 2**_MOST_PROBED_LEVELS and bounds[1] * _BLOCK_BYTES > _WINDOW_BYTES:
            bounds = sorted({*bounds, *((low + high) // 2 for low, high in pairwise(bounds))})
        starts = [HEADER_BYTES + number * _BLOCK_BYTES for number in bounds[1:-1]]
        for number, start, data in zip(bounds[1:], starts, self._read_from_disk(starts, _PROBE_BYTES), strict=False):
            self._firsts[number] = self._first_entry(start, data)

    def around(self, path: bytes) -> _Block:
        """The block that a path falls into."""
        if len(self._firsts) > _REMEMBERED_BLOCKS:
            self._firsts, self._blocks = {}, {}
        firsts = self._firsts
        number, start, beyond = 0, HEADER_BYTES, self._size // _BLOCK_BYTES + 1
        following = None
        while beyond - number > 1:
            middle = (number + beyond) // 2
            if middle not in firsts:
                at = HEADER_BYTES + middle * _BLOCK_BYTES
                firsts[middle] = self._first_entry(at, self._read(at, _PROBE_BYTES))
            first = firsts[middle]
            if first and first.path <= path:
                number, start = middle, first.offset
            else:
                beyond, following = middle, first
        paths = self._blocks.get(number)
        if paths is None:
            data = self._read(start, (following.offset if following else self._size) - start)
            paths = self._blocks[number] = self._parse_block(data, is_last=following is None)
        return _Block(paths, following.path if following else b"")

    def _read(self, start: int, size: int) -> bytes:
        number, within = divmod(start, _WINDOW_BYTES)
        if size > _WINDOW_OVERLAP:
            return self._read_from_disk([start], size)[0]
        window = self._windows.get(number)
        if window is None:
            (window,) = self._read_from_disk([number * _WINDOW_BYTES], _WINDOW_BYTES + _WINDOW_OVERLAP)
            self._windows = dict(list(self._windows.items())[1 - _REMEMBERED_WINDOWS :]) | {number: window}
        return window[within : within + size]

    def _read_from_disk(self, starts: list[int], size: int) -> list[bytes]:
        parts = self._reader.read_parts(self._path, starts, size)
        if any(part.error or part.signature != self._signature for part in parts):
            raise BadIndex("it changed while it was read")
        return [part.content for part in parts]

    def _first_entry(self, start: int, data: bytes) -> _IndexEntry | None:
        """The first entry in the `data` from `start` on. There is none past the last entry."""
        for mode in _MODE.finditer(data, _MODE_OFFSET):
            at = mode.start() - _MODE_OFFSET
            if at % 8 == 0:
                with suppress(BadIndex, IndexError, ValueError):
                    (path,), _ = entries(data, at, 1, self._hash_size)
                    if path:
                        return _IndexEntry(start + at, path)
        return None

    def _parse_block(self, data: bytes, is_last: bool) -> bytes:
        with as_bad_index():
            paths, at = entries(data, 0, 0 if is_last else len(data), self._hash_size)
            while _MODE.match(data, at + _MODE_OFFSET):  # The last block runs into the extensions.
                more, at = entries(data, at, 1, self._hash_size)
                paths += more
            is_sound = b"link" not in index_format.extensions(data, at, self._hash_size) if is_last else at == len(data)
        if not is_sound:
            raise BadIndex("it cannot be searched in place")
        return _joined(paths)

"""Answers "does git track this path?" from the index file: versions 2 to 4, split and sparse.

Paths are sorted in the file, so a large index of version 2 or 3 is searched in place and only the blocks
that a question falls into are parsed. Anything else, and anything that looks wrong, is parsed whole.
"""

import hashlib
import os
import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise

from aioglob._disk.files import open_regular, read_regular, signature_of

MAX_BYTES = 1024 * 2**20
_WHOLE_UP_TO = 252 * 1024
_BLOCK_BYTES = 2 * 1024
_REMEMBERED_BLOCKS = 4096  # so that memory does not grow with the index
_BLOCK_PATHS = 128
_LONGEST_PATH = 4096
_HEADER = 12
_MODE_OFFSET = 24
_MODE = re.compile(rb"\0\0(?:\x81[\xa4\xed]|[\xa0\xe0\x40]\0)")  # file, link, submodule, sparse folder


class IndexFault(Exception):
    """The index is corrupt, or of a kind that is not known."""


def _entries(data: bytes, at: int, most: int, hash_size: int) -> tuple[list[bytes], int]:
    """The paths of up to `most` entries of version 2 or 3, from `at` on, and where they end."""
    paths = []
    flags_offset = 40 + hash_size
    for _ in range(most):
        if at == len(data):
            break
        flags = at + flags_offset
        high = data[flags]
        start = flags + (4 if high & 0x40 else 2)
        length = (high & 0x0F) << 8 | data[flags + 1]
        end = data.index(0, start)
        if end - start != length and (length != 0xFFF or end - start < length):
            raise IndexFault("an entry's length is wrong")
        paths.append(data[start:end])
        at += end - at + 8 & ~7
    return paths, at


def _compressed_entry(data: bytes, at: int, hash_size: int, previous: bytes) -> tuple[bytes, int]:
    """One entry of version 4, which stores how much of the previous path to drop, and what to add."""
    flags = at + 40 + hash_size
    at = flags + (4 if data[flags] & 0x40 else 2)
    dropped = data[at] & 0x7F
    while data[at] & 0x80 and dropped <= len(previous):
        at += 1
        dropped = (dropped + 1) << 7 | data[at] & 0x7F
    end = data.index(0, at + 1)
    path = previous[: len(previous) - dropped] + data[at + 1 : end]
    if dropped > len(previous) or len(path) > _LONGEST_PATH:
        raise IndexFault("an entry's path is malformed")
    return path, end + 1


def _extensions(data: bytes, at: int, hash_size: int) -> dict[bytes, bytes]:
    found = {}
    end = len(data) - hash_size
    while at < end:
        name, size = struct.unpack_from(">4sI", data, at)
        if not b"A" <= name[:1] <= b"Z" and name not in (b"link", b"sdir"):
            raise IndexFault(f"it needs the unknown extension {name!r}")
        found[name] = data[at + 8 : at + 8 + size] if name == b"link" else b""
        at += 8 + size
    if at != end:
        raise IndexFault("it is cut short")
    return found


def _set_bits(bitmap: bytes, most: int) -> Iterator[int]:
    """The positions below `most` that an EWAH bitmap sets."""
    (count,) = struct.unpack_from(">I", bitmap, 4)
    words = (word for (word,) in struct.iter_unpack(">Q", bitmap[8 : 8 + 8 * count]))
    position = 0
    for marker in words:
        run = 64 * (marker >> 1 & 0xFFFFFFFF)
        if marker & 1:
            yield from range(position, min(position + run, most))
        position += run
        for _, word in zip(range(marker >> 33), words, strict=False):
            yield from (position + bit for bit in range(word.bit_length()) if word >> bit & 1)
            position += 64


def parse(data: bytes, hash_name: str) -> tuple[list[bytes], bytes | None]:
    """An index's paths, and its `link` extension if it is split."""
    digest = hashlib.new(hash_name, usedforsecurity=False)
    size = digest.digest_size
    with _as_fault():
        magic, version, count = struct.unpack_from(">4sII", data)
        if magic != b"DIRC":
            raise IndexFault("it does not start as an index")
        if version not in (2, 3, 4):
            raise IndexFault(f"its version {version} is not known")
        digest.update(memoryview(data)[:-size])
        if data[-size:] not in (digest.digest(), bytes(size)):  # index.skipHash writes zeros
            raise IndexFault("its checksum is wrong")
        paths, at = _entries(data, _HEADER, 0 if version == 4 else count, size)
        for _ in range(count if version == 4 else 0):
            path, at = _compressed_entry(data, at, size, paths[-1] if paths else b"")
            paths.append(path)
        return paths, _extensions(data, at, size).get(b"link")


@contextmanager
def _as_fault() -> Iterator[None]:
    try:
        yield
    except (IndexError, ValueError, struct.error):
        raise IndexFault("it is cut short") from None


def _joined(paths: list[bytes]) -> bytes:
    return b"\0".join([b"", *paths, b""])


class Index:
    """Sorted paths in numbered blocks. May be shared by threads: a race only repeats work."""

    def __init__(self, path: str, hash_name: str) -> None:
        self._path = path
        self._hash_name = hash_name
        self._hash_size = hashlib.new(hash_name, usedforsecurity=False).digest_size
        self._blocks: _InPlace | _InMemory
        try:
            self._blocks = _InPlace(path, self._hash_size)
        except IndexFault:
            self._blocks = self._read_whole()
        self.weight = self._blocks.weight

    def _read_whole(self) -> "_InMemory":
        paths, link = parse(read_regular(self._path, MAX_BYTES), self._hash_name)
        size = self._hash_size
        if link and any(link[:size]):
            shared_path = f"{os.path.dirname(self._path)}/sharedindex.{link[:size].hex()}"
            try:
                shared, _ = parse(read_regular(shared_path, MAX_BYTES), self._hash_name)
            except FileNotFoundError:
                raise IndexFault("its shared part is missing") from None
            with _as_fault():
                deleted = set(_set_bits(link[size:], len(shared))) if link[size:] else set()
            # An entry that replaces a shared one has an empty path, and the shared one keeps its own.
            paths = sorted([*(path for at, path in enumerate(shared) if at not in deleted), *filter(None, paths)])
        return _InMemory(paths)

    def has(self, path: bytes) -> bool:
        return b"\0" + path + b"\0" in self._around(path)[0]

    def has_below(self, folder: bytes) -> bool:
        """Whether any path starts with `folder`, which ends in a slash."""
        block, following = self._around(folder)
        return b"\0" + folder in block or following.startswith(folder)

    def is_in_sparse_folder(self, path: bytes) -> bool:
        """A sparse index holds one entry for a whole folder outside the checkout, not its files."""
        block = self._around(path)[0]
        if b"/\0" not in block:
            return False
        return any(entry.endswith(b"/") and path.startswith(entry) for entry in block.split(b"\0"))

    def _around(self, path: bytes) -> tuple[bytes, bytes]:
        """The block that the path falls into, and the first path of the next."""
        try:
            return self._blocks.around(path)
        except IndexFault:
            self._blocks = self._read_whole()
            return self._blocks.around(path)


class _InMemory:
    def __init__(self, paths: list[bytes]) -> None:
        if any(earlier > later for earlier, later in pairwise(paths)):
            raise IndexFault("its entries are out of order")
        self._blocks = [_joined(paths[at : at + _BLOCK_PATHS]) for at in range(0, len(paths) or 1, _BLOCK_PATHS)]
        self._firsts = paths[_BLOCK_PATHS::_BLOCK_PATHS]
        self.weight = 500 + sum(len(block) + 150 for block in self._blocks)

    def around(self, path: bytes) -> tuple[bytes, bytes]:
        number = bisect_right(self._firsts, path)
        return self._blocks[number], self._firsts[number] if number < len(self._firsts) else b""


class _InPlace:
    """Block `n` holds the entries from the first one found at or after `n * _BLOCK_BYTES`.

    That first entry is recognised by its alignment, mode and length. Parsing a block must end exactly
    at the next one's first entry, which proves both right.
    """

    def __init__(self, path: str, hash_size: int) -> None:
        self._path = path
        self._hash_size = hash_size
        self._firsts: dict[int, tuple[int, bytes] | None] = {}
        self._blocks: dict[int, bytes] = {}
        fd, status = open_regular(path)
        try:
            self._signature = signature_of(status)
            self._size = status.st_size
            if not _WHOLE_UP_TO < self._size <= MAX_BYTES or os.pread(fd, 8, 0) not in (
                b"DIRC\0\0\0\2",
                b"DIRC\0\0\0\3",
            ):
                raise IndexFault("it cannot be searched in place")
        finally:
            os.close(fd)
        self.weight = min(self._size, _REMEMBERED_BLOCKS * _BLOCK_BYTES) // 2
        self._count = self._size // _BLOCK_BYTES + 1
        self.around(b"\xff" * _LONGEST_PATH)  # the last block, which checks the extensions

    def around(self, path: bytes) -> tuple[bytes, bytes]:
        # No descriptor outlives a question: a cache may hold the indexes of a thousand repositories.
        fd = -1

        def read(start: int, size: int) -> bytes:
            nonlocal fd
            if fd < 0:
                fd = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
                if signature_of(os.fstat(fd)) != self._signature:
                    raise IndexFault("it changed while it was read")
            return os.pread(fd, size, start)

        try:
            return self._search(path, read)
        finally:
            if fd >= 0:
                os.close(fd)

    def _search(self, path: bytes, read: Callable[[int, int], bytes]) -> tuple[bytes, bytes]:
        if len(self._firsts) > _REMEMBERED_BLOCKS:
            self._firsts, self._blocks = {}, {}
        firsts, blocks = self._firsts, self._blocks
        number, start, beyond = 0, _HEADER, self._count
        following = None
        while beyond - number > 1:
            middle = (number + beyond) // 2
            if middle not in firsts:
                firsts[middle] = self._first_entry(_HEADER + middle * _BLOCK_BYTES, read)
            if (first := firsts[middle]) and first[1] <= path:
                number, start = middle, first[0]
            else:
                beyond, following = middle, first
        if number not in blocks:
            data = read(start, (following[0] if following else self._size) - start)
            blocks[number] = self._parse_block(data, is_last=following is None)
        return blocks[number], following[1] if following else b""

    def _first_entry(self, start: int, read: Callable[[int, int], bytes]) -> tuple[int, bytes] | None:
        """The offset and path of the first entry at or after `start`. None past the last entry."""
        data = read(start, 2 * _LONGEST_PATH + 256)
        for mode in _MODE.finditer(data, _MODE_OFFSET):
            at = mode.start() - _MODE_OFFSET
            if at % 8 == 0:
                with suppress(IndexFault, IndexError, ValueError):
                    if path := _entries(data, at, 1, self._hash_size)[0][0]:
                        return start + at, path
        return None

    def _parse_block(self, data: bytes, is_last: bool) -> bytes:
        with _as_fault():
            paths, at = _entries(data, 0, 0 if is_last else len(data), self._hash_size)
            while _MODE.match(data, at + _MODE_OFFSET):  # the last block runs into the extensions
                more, at = _entries(data, at, 1, self._hash_size)
                paths += more
            if b"link" in _extensions(data, at, self._hash_size) if is_last else at != len(data):
                raise IndexFault("it cannot be searched in place")
        return _joined(paths)

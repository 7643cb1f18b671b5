"""Signatures: what stat says about a file or folder, packed so that two can be compared at once."""

import os
import stat
import struct
import time
from typing import NamedTuple

_LAYOUT = struct.Struct("6Q")
_SIGNED_LAYOUT = struct.Struct("6q")
_SECOND = 1_000_000_000
_LONG_TICK = 3 * _SECOND
_SHORT_TICK = _SECOND // 20

SIGNATURE_BYTES = _LAYOUT.size

clock = time.time_ns
"""The clock that file times are compared with."""


class Status(NamedTuple):
    """An unpacked signature. The times are in nanoseconds."""

    device: int
    inode: int
    mode: int
    size: int
    mtime: int
    ctime: int


def change_time(status: os.stat_result) -> int:
    """The ctime in nanoseconds. On Windows the ctime says when the file was created, so this gives the mtime."""
    return status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns


def signature_of(status: os.stat_result) -> bytes:
    """Pack a status, as the C reader does."""
    numbers = status.st_dev, status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, change_time(status)
    try:
        return _SIGNED_LAYOUT.pack(*numbers)
    except struct.error:  # A huge inode or time wraps around.
        return _LAYOUT.pack(*[number % 2**64 for number in numbers])


def unpack(signature: bytes) -> Status:
    """Unpack a signature that is not empty."""
    return Status._make(_SIGNED_LAYOUT.unpack(signature))


def identity(signature: bytes) -> bytes:
    """The device and inode, which tell one file or folder from another."""
    return signature[:16]


def is_folder(signature: bytes) -> bool:
    """Whether stat succeeded and found a folder."""
    return bool(signature) and stat.S_ISDIR(unpack(signature).mode)


def is_link(signature: bytes) -> bool:
    """Whether stat succeeded and found a link, which it did not follow."""
    return bool(signature) and stat.S_ISLNK(unpack(signature).mode)


def is_settled(ctime: int, moment: int) -> bool:
    """Whether a ctime is so old that any change after `moment` must give a different ctime.

    Two changes within one tick of the file system's clock can get the same ctime. A ctime in whole seconds suggests
    a clock with long ticks.
    """
    tick = _LONG_TICK if ctime % _SECOND == 0 else _SHORT_TICK
    return ctime + tick < moment


def are_settled(ctimes: list[int], moment: int) -> bool:
    """Whether `is_settled` holds for each of many ctimes."""
    if max(ctimes, default=0) + _LONG_TICK < moment:  # This usual case needs no loop in Python.
        return True
    return all(is_settled(ctime, moment) for ctime in ctimes)

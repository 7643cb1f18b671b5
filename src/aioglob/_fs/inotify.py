"""Linux's inotify calls, through ctypes.

The calls that cannot block are made with the GIL held. In a busy process, getting the GIL back after
releasing it takes 5 ms, which is far longer than such a call.
"""

import ctypes
import errno
import math
import os
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

from aioglob._threads import finalizer

# The bits of a mask. `man 7 inotify` describes them, with names that start with `IN_`.
MODIFY = 0x2
ATTRIB = 0x4
CLOSE_WRITE = 0x8
MOVED_FROM = 0x40
MOVED_TO = 0x80
CREATE = 0x100
DELETE = 0x200
DELETE_SELF = 0x400
MOVE_SELF = 0x800
UNMOUNT = 0x2000
OVERFLOW = 0x4000
IGNORED = 0x8000
ONLY_FOLDERS = 0x1000000
DONT_FOLLOW = 0x2000000
SKIP_UNLINKED = 0x4000000
ADD_TO_MASK = 0x20000000
IS_FOLDER = 0x40000000

IS_AVAILABLE = sys.platform == "linux"
ALLOWANCE_FILE = "/proc/sys/fs/inotify/max_user_watches"

_HEADER = struct.Struct("iIII")
"""The start of an event: its watch, its mask, its cookie, and the length of the padded name that follows."""
_BUFFER_BYTES = 64 * 1024

_POLLIN = 1

if sys.platform == "linux":
    from termios import FIONREAD

    _releasing_gil = ctypes.CDLL(None, use_errno=True)
    _holding_gil = ctypes.PyDLL(None, use_errno=True)


class Event(NamedTuple):
    """One event, as the kernel reports it."""

    watch: int
    mask: int
    name: bytes
    """The entry that the event concerns. The name is empty for the watched folder itself."""
    cookie: int
    """The two events of one rename have the same cookie."""


def add_watch(inotify: int, folder: str, mask: int) -> int:
    """Watch a folder, and return the watch descriptor or a negative errno."""
    if not IS_AVAILABLE:
        return -errno.ENOSYS
    # With a last slash, the kernel would follow a link that has taken the folder's place.
    path = os.fsencode(folder[:-1] or "/")
    watch: int = _releasing_gil.inotify_add_watch(inotify, path, mask)
    return watch if watch > 0 else -ctypes.get_errno()


class Inotify:
    """One inotify instance. It closes only when the last reference goes, so no thread can use a stale descriptor."""

    def __init__(self) -> None:
        self._process = os.getpid()
        self._buffer = ctypes.create_string_buffer(_BUFFER_BYTES)
        self.descriptor: int = _holding_gil.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor < 0:
            code = ctypes.get_errno()
            raise OSError(code, os.strerror(code))

    def remove_watch(self, watch: int) -> None:
        """End a watch. The kernel may have ended it already, which does no harm."""
        _holding_gil.inotify_rm_watch(self.descriptor, watch)

    def read_events(self) -> Iterator[Event]:
        """The events that were queued when the call began. Only one thread may do this at a time."""
        queued = ctypes.c_int()
        _holding_gil.ioctl(self.descriptor, ctypes.c_ulong(FIONREAD), ctypes.byref(queued))
        remaining = queued.value
        while remaining > 0:
            size = _holding_gil.read(self.descriptor, self._buffer, ctypes.c_size_t(_BUFFER_BYTES))
            if size <= 0:
                return
            remaining -= size
            data = ctypes.string_at(self._buffer, size)
            at = 0
            while at < size:
                watch, mask, cookie, name_length = _HEADER.unpack_from(data, at)
                at += _HEADER.size + name_length
                padded_name = data[at - name_length : at]
                yield Event(watch, mask, padded_name.rstrip(b"\0"), cookie)

    def wait_for_events(self, seconds: float) -> bool:
        """Block until there is an event, or give False when the time is up."""
        # gevent patches `select`, so this calls libc's `poll` with one `struct pollfd`.
        request = ctypes.create_string_buffer(struct.pack("ihh", self.descriptor, _POLLIN, 0))
        return bool(_releasing_gil.poll(request, ctypes.c_ulong(1), math.ceil(seconds * 1000)))

    @finalizer
    def __del__(self) -> None:
        # A forked child may have closed the descriptor and given its number to something else.
        if self.descriptor >= 0 and self._process == os.getpid():
            _releasing_gil.close(self.descriptor)

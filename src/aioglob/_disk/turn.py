"""Lets one worker at a time do the Python part of a slice.

Otherwise each small system call in that part hands the GIL to another worker, which costs more than the
call, and the event loop has to compete with all of them. No result depends on it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from aioglob._disk.reader import HAS_GIL

_PATIENCE = 0.005  # seconds; the holder may be reading an ignore file on a slow mount

_lock = threading.Lock()


@contextmanager
def turn() -> Iterator[None]:
    lock = _lock
    is_held = HAS_GIL and lock.acquire(timeout=_PATIENCE)
    try:
        yield
    finally:
        if is_held:
            lock.release()


def _renew() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew)

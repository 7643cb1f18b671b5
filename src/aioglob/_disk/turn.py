"""Shares the GIL out: one worker at a time does the Python part of a slice, and pauses for the event loop.

Without turns, each small system call in that part hands the GIL to another worker, which costs more than
the call. Without pauses, a loop waits Python's 5 ms switch interval several times for each step it takes.
No result depends on either.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aioglob._disk.reader import HAS_GIL

_PATIENCE = 0.01  # seconds; the holder may be reading an ignore file on a slow mount
_BETWEEN_PAUSES = 0.002

_lock = threading.Lock()


def pause() -> None:
    time.sleep(1e-6)  # long enough for a waiting thread to take the GIL, which a sleep of 0 need not be


@contextmanager
def turn() -> Iterator[Callable[[], None]]:
    """Gives a function to call between small pieces of work."""
    lock = _lock
    is_held = HAS_GIL and lock.acquire(timeout=_PATIENCE)
    due = time.monotonic() + _BETWEEN_PAUSES

    def breathe() -> None:
        nonlocal due
        if HAS_GIL and time.monotonic() > due:
            pause()
            due = time.monotonic() + _BETWEEN_PAUSES

    try:
        yield breathe
    finally:
        if is_held:
            lock.release()


def _renew() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew)

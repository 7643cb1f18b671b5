"""The one thread that drains the feed while any watch is open.

A cache drains the feed only when a query begins. A watch asks for an event at every write, which could
overflow the kernel's queue long before a slow consumer looks at it.
"""

from collections.abc import Callable

from aioglob._cache.feed import shared_feed
from aioglob._fs.threads import PerProcess, block_for, start_thread
from aioglob._model import logger

_LONGEST_WAIT = 0.25
"""After this many seconds the thread checks whether it is still needed, and whether the instance is another."""
_REST = 0.002
"""The kernel merges equal events while they wait, so a short rest makes a busy file cheap."""


class Listener:
    """The feed's lock guards it."""

    def __init__(self) -> None:
        self._feed = shared_feed.get()
        self._after_drain: set[Callable[[], None]] = set()
        self._is_running = False

    def add(self, after_drain: Callable[[], None]) -> None:
        """Keep draining, and call a function after each drain, without the lock."""
        self._after_drain.add(after_drain)
        if not self._is_running:
            start_thread(self._listen)
            self._is_running = True

    def discard(self, after_drain: Callable[[], None]) -> None:
        """Undo `add`. This alone needs no lock, so a finalizer may call it."""
        self._after_drain.discard(after_drain)

    def _listen(self) -> None:
        while self._listen_once():
            block_for(_REST)

    def _listen_once(self) -> bool:
        inotify = self._feed.inotify
        if inotify:
            inotify.wait_for_events(_LONGEST_WAIT)
        else:
            block_for(_LONGEST_WAIT / 10)
        with self._feed.lock:
            self._feed.drain()
            functions = list(self._after_drain)
            self._is_running = bool(functions)
        for function in functions:
            try:
                function()
            except Exception:  # This thread serves every watch, so it must outlive the failure of one.
                logger.exception("a watch failed after its events were drained")
        return bool(functions)


shared_listener = PerProcess(Listener)

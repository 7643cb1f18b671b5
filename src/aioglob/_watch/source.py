"""The source of a watch's pages, and the thread that brings in its events.

The source keeps no listing, but watches each folder before it reads it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar, cast

from aioglob._cache.feed import Subscription, shared_feed
from aioglob._cache.source import Source
from aioglob._fs.mounts import Mounts
from aioglob._fs.reader import Listed, Reader
from aioglob._fs.roots import Root
from aioglob._fs.threads import PerProcess, block_for, start_thread
from aioglob._model import logger
from aioglob._watch.inbox import Inbox

_LONGEST_WAIT = 0.25
"""After this many seconds the thread checks whether it is still needed, and whether the instance is another."""
_REST = 0.002
"""The kernel merges equal events while they wait, so a short rest makes a busy file cheap."""
T = TypeVar("T")


class Listener:
    """The one thread that drains the feed while any watch is open. The feed's lock guards it.

    A cache drains the feed only when a query begins. A watch asks for an event at every write, which could
    overflow the kernel's queue long before a slow consumer looks at it.
    """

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


class WatchingSource(Source):
    """Reads folders and subscribes to their changes, which go to `inbox`."""

    def __init__(self, reader: Reader, inbox: Inbox, max_watches: int) -> None:
        super().__init__(reader)
        self.feed = shared_feed.get()
        self.subscription = Subscription(self.feed, inbox.receive, max_watches, wants_writes=True)
        self._inbox = inbox
        self._listener = shared_listener.get()
        self._is_closed = False
        self._memos: dict[Hashable, tuple[bytes, Any]] = {}

    def begin(self, roots: Sequence[Root], mounts: Mounts, marked_names: Sequence[str]) -> None:
        """Start a survey."""
        self.subscription.begin(self.reader, roots, mounts)

    def refresh(self) -> None:
        """Bring the inbox up to date."""
        with self.feed.lock:
            self.feed.drain()

    def _list(self, folders: list[str], marked_names: Sequence[str]) -> Listed:
        with self.feed.lock:
            self._inbox.muted.difference_update(folders)  # Adding a watch again turns its write events back on.
        with self.subscription.read(self.reader, folders, marked_names) as listed:
            if self.subscription.watches and not self._is_closed:
                self._listener.add(self._mute_noisy_folders)
        return listed

    def _mute_noisy_folders(self) -> None:
        if self._inbox.noisy:
            with self.feed.lock:
                noisy, self._inbox.noisy = self._inbox.noisy, set()
            self.subscription.mute(noisy, keeps_closes=True)

    def stop_watching(self, folders: Iterable[str]) -> None:
        """End the watches at and below some real folders."""
        with self.feed.lock:
            for folder in folders:
                self.subscription.end(folder)

    def memo(self, key: Hashable, version: bytes, parse: Callable[[], T], weigh: Callable[[T], int]) -> T:
        """Rules must stay the same objects, or else every subfolder would seem to have a new scope."""
        known_version, value = self._memos.get(key, (None, None))
        if known_version != version:
            value = parse()
            self._memos[key] = version, value
        return cast(T, value)

    @property
    def memo_count(self) -> int:
        """How many parsed files it holds."""
        return len(self._memos)

    def forget_memos(self) -> None:
        """Drop the parsed files, some of which may be gone from the disk."""
        self._memos = {}

    def close(self) -> None:
        """Give up the watches."""
        self._is_closed = True
        self._listener.discard(self._mute_noisy_folders)
        self.subscription.close()

    def abandon(self) -> None:
        """Give up the watches, from a finalizer."""
        self._is_closed = True
        self._listener.discard(self._mute_noisy_folders)
        self.subscription.abandon()

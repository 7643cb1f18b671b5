"""The source of a watch's pages. It keeps no listing, but watches each folder before it reads it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar, cast

from aioglob._cache.feed import Subscription, shared_feed
from aioglob._cache.source import Source
from aioglob._fs.mounts import Mounts
from aioglob._fs.reader import Listed, Reader
from aioglob._fs.roots import Root
from aioglob._watch.inbox import Inbox
from aioglob._watch.listener import shared_listener

T = TypeVar("T")


class WatchingSource(Source):
    """Reads folders and subscribes to their changes, which go to `inbox`."""

    def __init__(self, reader: Reader, inbox: Inbox, max_watches: int) -> None:
        super().__init__(reader)
        self.feed = shared_feed.get()
        self.subscription = Subscription(self.feed, inbox.receive, max_watches, wants_writes=True)
        self._inbox = inbox
        self._listener = shared_listener.get()
        self._uses_events = max_watches > 0
        self._is_closed = False
        self._memos: dict[Hashable, tuple[bytes, Any]] = {}

    def begin(self, roots: Sequence[Root], mounts: Mounts, marked_names: Sequence[str]) -> None:
        """Start a survey."""
        if self._uses_events:
            self.feed.learn_allowance(self.reader)
        with self.feed.lock:
            self.subscription.anchor_at(roots, mounts)
            self.feed.drain()

    def refresh(self) -> None:
        """Bring the inbox up to date."""
        with self.feed.lock:
            self.feed.drain()

    def _list(self, folders: list[str], marked_names: Sequence[str]) -> Listed:
        with self.feed.lock:
            self._inbox.muted.difference_update(folders)  # Adding a watch again turns its write events back on.
            read = self.subscription.begin_read(folders)
            if read.inotify and not self._is_closed:
                self._listener.add(self._mute_noisy_folders)
        page = None
        try:
            page, seconds = self.reader.list_folders(folders, marked_names, read.request)
        finally:
            with self.feed.lock:
                self.subscription.end_read(read, page)
                page = page and self.subscription.with_watched_rows(page)
        return Listed(page, seconds)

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

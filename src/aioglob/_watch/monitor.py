"""The one thread that serves all open watches, and the source through which a watch reads its folders.

The thread drains the feed. A cache does that only when a query begins, but a watch asks for an event at every
write, which could overflow the kernel's queue long before a slow consumer looks at it. The thread is also the
timer that makes the checks of all watches, in one batch.

Locks: the feed's lock guards the monitor. It is not held while paths are checked.
"""

import math
import time
from collections.abc import Collection, Sequence

from aioglob._cache.feed import Subscription, shared_feed
from aioglob._cache.source import Source
from aioglob._fs import status
from aioglob._fs.mounts import Mounts, read_mounts
from aioglob._fs.reader import Listed, Reader
from aioglob._fs.roots import Root
from aioglob._fs.threads import PerProcess, block_for, start_thread
from aioglob._model import logger
from aioglob._watch.checks import PathChecks, signatures_of, still_holds
from aioglob._watch.inbox import Inbox
from aioglob._watch.writers import PERHAPS_ONLY_TIMES, Hint

_CHECK_INTERVAL = 0.5
"""The most seconds between two rounds of checks, as long as those are cheap."""
_CHECK_SHARE = 0.015
"""The share of a core that the checks may take."""
_LONGEST_WAIT = 0.25
"""After this many seconds the thread sees whether it is still needed, and whether the instance is another."""
_REST = 0.002
"""The kernel merges equal events while they wait, so a short rest makes a busy file cheap."""


class WatchingSource(Source):
    """Reads folders and subscribes to their changes. It keeps no listing.

    Events, and the `checks` that fail, go to `inbox`.
    """

    def __init__(self, reader: Reader, inbox: Inbox, max_watches: int, poll_interval: float) -> None:
        super().__init__(reader)
        self.feed = shared_feed.get()
        self.subscription = Subscription(self.feed, inbox.receive, max_watches, wants_writes=True)
        self.inbox = inbox
        self.checks = PathChecks()
        self.poll_interval = poll_interval
        self.is_abandoned = False
        self._mounts = Mounts(b"")
        self._monitor = _shared_monitor.get()

    def begin(self, roots: Sequence[Root], mounts: Mounts, marked_names: Sequence[str]) -> None:
        """Start a walk of everything."""
        self._mounts = mounts
        self.subscription.begin(self.reader, roots, mounts)

    def refresh(self) -> None:
        """Bring the inbox up to date."""
        with self.feed.lock:
            self.feed.drain()

    def hints_for(self, folder: str, names: Collection[str] | None) -> dict[str, Hint]:
        """The hints for some files of a real folder, or for all, with what their times show. Call `refresh` first."""
        hints = self.inbox.hints_for(folder, names)
        in_doubt = [name for name, hint in hints.items() if hint.writer in PERHAPS_ONLY_TIMES]
        signatures = signatures_of([folder + name for name in in_doubt], self.reader, self._mounts)
        for name in in_doubt:
            if signature := signatures.get(folder + name):
                hints[name] = hints[name].given_times(status.unpack(signature), time.time() - time.monotonic())
        return hints

    def _list(self, folders: list[str], marked_names: Sequence[str]) -> Listed:
        with self.subscription.read(self.reader, folders, marked_names) as listed:
            if self.subscription.watches:
                self._monitor.add(self)
        return listed

    def close(self) -> None:
        """Give up the watches."""
        self.subscription.close()
        self._monitor.sources.discard(self)

    def abandon(self) -> None:
        """Have the monitor give up the watches. This takes no lock, so a finalizer may call it."""
        self.is_abandoned = True


class Monitor:
    """The thread, and the sources that it serves."""

    def __init__(self) -> None:
        self._feed = shared_feed.get()
        self.sources: set[WatchingSource] = set()
        self._is_running = False
        self._checked_at = self._rest_until = self._last_cost = 0.0
        self._interval = math.inf

    def add(self, source: WatchingSource) -> None:
        """Serve a source until it is closed."""
        self.sources.add(source)
        self._interval = min(self._interval, source.poll_interval, _CHECK_INTERVAL)
        if not self._is_running:
            start_thread(self._serve)
            self._is_running = True

    def _serve(self) -> None:
        while self._wait_and_drain():
            try:
                if time.monotonic() >= self._next_check():
                    self._check_all()
            except Exception:  # This thread serves every watch, so it must outlive the failure of one.
                logger.exception("the checks of a watch failed")
            block_for(_REST)

    def _next_check(self) -> float:
        return max(self._checked_at + self._interval, self._rest_until)

    def _wait_and_drain(self) -> bool:
        """False if the thread is no longer needed."""
        inotify, seconds = self._feed.inotify, max(0.001, min(_LONGEST_WAIT, self._next_check() - time.monotonic()))
        if inotify:
            inotify.wait_for_events(seconds)
        else:
            block_for(_LONGEST_WAIT / 10)
        with self._feed.lock:
            self._feed.drain()
            self._is_running = bool(self.sources)
            return self._is_running

    def _check_all(self) -> None:
        cpu_before, self._checked_at = time.thread_time(), time.monotonic()
        sources = self.sources.copy()
        self._interval = min([_CHECK_INTERVAL, *(source.poll_interval for source in sources)])
        # A rescan that is under way is about to replace its watch's checks.
        idle = [source for source in sources if not (source.inbox.is_rescanning or source.is_abandoned)]
        if idle:
            self._check(idle)
        # The cheaper of two rounds counts, or a garbage collection in one would put off the checks for a long time.
        cost = time.thread_time() - cpu_before
        self._rest_until, self._last_cost = time.monotonic() + min(cost, self._last_cost) / _CHECK_SHARE, cost
        for source in sources:
            if source.is_abandoned:
                source.close()

    def _check(self, sources: list[WatchingSource]) -> None:
        local = [source.checks.local.copy() for source in sources]
        entries = [[each for each in source.checks.all_entries() if each.expected is not None] for source in sources]
        paths = set().union(*local, (check.folder + check.name for checks in entries for check in checks))
        mounts = read_mounts(sources[0].reader)
        signatures = signatures_of(paths, sources[0].reader, mounts)
        for source, expected, checks in zip(sources, local, entries, strict=True):
            is_outdated = source.checks.is_outdated(expected, signatures, mounts)
            failed = [
                check
                for check in checks
                if not still_holds(check.expected or b"", signatures.get(check.folder + check.name))
            ]
            if is_outdated or failed:
                with self._feed.lock:
                    if is_outdated:
                        source.inbox.look_at_everything()
                    for check in failed:
                        source.inbox.look_at(check.folder, check.name, is_deep=check.is_link)


_shared_monitor = PerProcess(Monitor)

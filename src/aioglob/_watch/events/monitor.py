"""The one thread that serves all open watches.

The thread drains the feed. A cache does that only when a query begins, but a watch has to hear of a new folder at
once. It also asks for an event at every write, which could overflow the kernel's queue long before a slow consumer
looks at it. The thread is also the timer that makes the checks of all watches, in one batch.

Locks: the feed's lock guards the monitor. It is not held while paths are checked.
"""

import math
import time
from typing import Protocol

from aioglob._feed.feed import shared_feed
from aioglob._fs import inotify as kernel
from aioglob._fs.mounts import read_mounts
from aioglob._fs.reader import Reader
from aioglob._model import logger
from aioglob._threads import (
    PerProcess,
    block_for,
    let_threads_end,
    may_fork_without_hooks,
    must_work_alone,
    start_thread,
)
from aioglob._watch.events.checks import PathChecks, failing, signatures_of
from aioglob._watch.events.inbox import Inbox

_CHECK_INTERVAL = 0.5
"""The most seconds between two rounds of checks, as long as those are cheap."""
_CHECK_SHARE = 0.015
"""The share of a core that the checks may take."""
_LONGEST_WAIT = 0.25
"""After this many seconds the thread sees whether it is still needed, and whether the instance is another."""
_LONGEST_END = 2.0
"""The most seconds to wait for a thread that is no longer needed."""
_REST = 0.002
"""The kernel merges equal events while they wait, so a short rest makes a busy file cheap."""


class Served(Protocol):
    """What the monitor needs of a watch's source. `WatchingSource` describes it."""

    reader: Reader
    inbox: Inbox
    checks: PathChecks
    poll_interval: float
    is_abandoned: bool

    def close(self) -> None: ...


class Monitor:
    """The thread, and the sources that it serves."""

    def __init__(self) -> None:
        self._feed = shared_feed.get()
        self.sources: set[Served] = set()
        self._is_running = self._has_had_events = False
        self._checked_at = self._rest_until = self._last_cost = 0.0
        self._interval = math.inf

    def add(self, source: Served) -> None:
        """Serve a source until it is closed."""
        self.sources.add(source)
        self._interval = min(self._interval, source.poll_interval, _CHECK_INTERVAL)
        if not self._is_running:
            start_thread(self._serve)
            self._is_running = True

    def remove(self, source: Served) -> None:
        """Stop serving a source. The caller must not hold the lock."""
        with self._feed.lock:
            self.sources.discard(source)
        if not must_work_alone() and may_fork_without_hooks():
            let_threads_end(lambda: self._is_running and not self.sources, _LONGEST_END)

    def _serve(self) -> None:
        while self._wait_and_drain():
            try:
                if time.monotonic() >= self._next_check():
                    self._check_all()
            except Exception:  # This thread serves every watch, so it must outlive the failure of one.
                logger.exception("the checks of a watch failed")
            if self._has_had_events:
                block_for(_REST)

    def _next_check(self) -> float:
        return max(self._checked_at + self._interval, self._rest_until)

    def _wait_and_drain(self) -> bool:
        """False if the thread is no longer needed."""
        inotify, seconds = self._feed.inotify, max(0.001, min(_LONGEST_WAIT, self._next_check() - time.monotonic()))
        if inotify:
            self._has_had_events = inotify.wait_for_events(seconds)
        else:
            block_for(_LONGEST_WAIT / 10 if kernel.IS_AVAILABLE else seconds)  # On Linux a new instance is due.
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

    def _check(self, sources: list[Served]) -> None:
        local = [source.checks.local.copy() for source in sources]
        entries = [[each for each in source.checks.all_entries() if each.expected is not None] for source in sources]
        marks = [source.checks.marks_in_turn() for source in sources]
        paths = set().union(*local, (check.path for checks in entries + marks for check in checks))
        mounts = read_mounts(sources[0].reader)
        signatures = signatures_of(paths, sources[0].reader, mounts)
        for source, expected, own_entries, own_marks in zip(sources, local, entries, marks, strict=True):
            is_outdated = source.checks.is_outdated(expected, signatures, mounts)
            changed_entries, changed_marks = failing(own_entries, signatures), failing(own_marks, signatures)
            if is_outdated or changed_entries or changed_marks:
                with self._feed.lock:
                    if is_outdated:
                        source.inbox.look_at_everything()
                    for check in changed_entries:
                        source.inbox.look_at(check.folder, check.name, is_deep=check.is_link)
                    for check in changed_marks:
                        source.inbox.look_at_folder(check.folder)


shared_monitor = PerProcess(Monitor)

"""Knows when a workspace was checked out, so that no call takes the checkout for a change.

One query over all visible files gives the end of the checkout's burst, which docs/api.md describes under "A fresh
clone". The tool keeps that time. It looks again only if no file is that old any more, as after a new clone.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from aioglob._model.errors import GlobError
from aioglob._model.options import FindOptions
from aioglob._scanner import Scanner
from aioglob._tool.repair.queries import Queries
from aioglob._tool.request.call import RECENT_SECONDS, Call

_ALL_FILES = Call(("**",))
_NO_CHECKOUT = 0.0

# These are in seconds.
_LONGEST_WAIT = 2.0
_LONGEST_LOOK = 60.0
_BETWEEN_LONG_LOOKS = 1.0
_UNTIL_A_BURST_IS_OVER = 2.0
_MARGIN = 0.001
"""A checkout ends this long after its last file, so that no rounding of times can make that file recent."""


class Checkout:
    """What all calls of one tool know about the checkout. Threads may share it, since a race only repeats a look."""

    def __init__(self) -> None:
        self.end: float | None = None
        """When the checkout ended, as far as that is known. It is 0 if the workspace is not fresh."""

    async def confirmed_end(self, queries: Queries) -> float:
        """Check `end`, or work it out. If that takes too long, give the present time, so that nothing is recent yet."""
        if _long_look.is_for(self):
            return time.time()
        end = await queries.in_time(self._look(queries), default=None, most_seconds=_LONGEST_WAIT)
        if end is not None:
            return end
        _long_look.start_if_free(self, partial(self._look_at_length, queries.scanner, _finding_a_burst(queries)))
        return time.time()

    async def _look(self, queries: Queries) -> float:
        # One old file shows that there has been no checkout since, and the query stops at the first such file.
        end = self.end or _NO_CHECKOUT
        not_recent = max(end, time.time() - RECENT_SECONDS)
        if await queries.finds_something(_ALL_FILES, modified_before=not_recent):
            self.end = end
            return end
        result = await queries.to_the_end(_ALL_FILES, **_finding_a_burst(queries))
        return self._learn(None if result is None else result.burst_end)

    def _look_at_length(self, scanner: Scanner, options: FindOptions) -> None:
        options = {**options, "respect_search_rules": True, "timeout": _LONGEST_LOOK}
        with suppress(GlobError, OSError):  # The next call will report the error.
            result = scanner.find_sync(_ALL_FILES.pattern, **options)
            if not result.timed_out:
                self._learn(result.burst_end)

    def _learn(self, burst_end: float | None) -> float:
        end = _NO_CHECKOUT if burst_end is None else burst_end + _MARGIN
        may_go_on = time.time() - end < _UNTIL_A_BURST_IS_OVER
        self.end = None if may_go_on else end
        return end


class _LongLook:
    """The process's one thread for a workspace that is too large for a call. A thousand tools still get only one."""

    def __init__(self) -> None:
        self._checkout: Checkout | None = None
        self._thread: threading.Thread | None = None
        self._next_start = 0.0

    def _is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()  # After a fork the thread is no longer alive.

    def is_for(self, checkout: Checkout) -> bool:
        return self._checkout is checkout and self._is_running()

    def start_if_free(self, checkout: Checkout, look: Callable[[], None]) -> None:
        # In an overloaded process every call is short of time, and starting a thread for each would stall the loop.
        if self._is_running() or time.monotonic() < self._next_start:
            return
        self._next_start = time.monotonic() + _BETWEEN_LONG_LOOKS
        self._checkout = checkout
        self._thread = threading.Thread(target=look, name="aioglob-checkout", daemon=True)
        with suppress(RuntimeError):  # No thread can start, so a later call has to try again.
            self._thread.start()


_long_look = _LongLook()


def _finding_a_burst(queries: Queries) -> FindOptions:
    return {"order": "recent", "limit": 0, "recent_within": RECENT_SECONDS, "burst_above": queries.defaults.max_results}

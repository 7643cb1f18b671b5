"""Knows when a workspace was checked out, so that no call takes the checkout for a change.

One query over all visible files gives the end of the checkout's burst, which docs/api.md describes under "A fresh
clone". The tool keeps that time. It looks again only if no file is that old any more, as after a new clone.
"""

import threading
import time
from contextlib import suppress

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
_UNTIL_A_BURST_IS_OVER = 2.0
_MARGIN = 0.001
"""A checkout ends this long after its last file, so that no rounding of times can make that file recent."""


class Checkout:
    """What all calls of one tool know about the checkout. Threads may share it, since a race only repeats a look."""

    def __init__(self) -> None:
        self.end: float | None = None
        """When the checkout ended, as far as that is known. It is 0 if the workspace is not fresh."""
        self._looks_until = 0.0
        """Up to this time of the monotonic clock, a thread is looking at a workspace that is too large for a call."""

    async def confirmed_end(self, queries: Queries) -> float:
        """Check `end`, or work it out. If that takes too long, give the present time, so that nothing is recent yet."""
        if time.monotonic() < self._looks_until:
            return time.time()
        end = await queries.in_time(self._look(queries), default=None, most_seconds=_LONGEST_WAIT)
        if end is not None:
            return end
        self._looks_until = time.monotonic() + _LONGEST_LOOK
        arguments = (queries.scanner, _finding_a_burst(queries))
        threading.Thread(target=self._look_at_length, args=arguments, name="aioglob-checkout", daemon=True).start()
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
        self._looks_until = 0.0

    def _learn(self, burst_end: float | None) -> float:
        end = _NO_CHECKOUT if burst_end is None else burst_end + _MARGIN
        may_go_on = time.time() - end < _UNTIL_A_BURST_IS_OVER
        self.end = None if may_go_on else end
        return end


def _finding_a_burst(queries: Queries) -> FindOptions:
    return {"order": "recent", "limit": 0, "recent_within": RECENT_SECONDS, "burst_above": queries.defaults.max_results}

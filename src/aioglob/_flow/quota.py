"""The one counter from which all workers of a query claim places."""

import threading


class Quota:
    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self.claimed = 0

    def claim(self, wanted: int) -> int:
        """Take up to `wanted` places, atomically, and say how many were left to take."""
        with self._lock:
            granted = wanted if self._limit is None else min(wanted, self._limit - self.claimed)
            self.claimed += granted
            return granted

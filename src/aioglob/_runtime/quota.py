"""The one counter from which all workers of a query claim places for their matches."""

from aioglob._fs.threads import new_lock


class Quota:
    """An atomic counter that stops at a limit. Its lock is the innermost of all."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._lock = new_lock()
        self._claimed = 0

    def claim(self, wanted: int) -> int:
        """Take up to `wanted` places, and say how many were left to take."""
        with self._lock:
            granted = wanted if self._limit is None else min(wanted, self._limit - self._claimed)
            self._claimed += granted
            return granted

"""Decides how many of a pool's workers may run at once.

While the disk answers at once, more threads than the reader has cores for only fight over the GIL.
When reads are slow, the running workers use little CPU, and that is the sign to let more of them run.
"""

WINDOW = 0.02  # seconds; several slices long, since CPU time is recorded only as each ends
_WIDEN_BELOW = 0.6  # in cores
_NARROW_ABOVE = 0.9


class Throttle:
    def __init__(self, cores: int, workers: int) -> None:
        self._least = self.width = min(cores, workers)
        self._most = workers
        self._since = 0.0
        self._cpu = 0.0

    def restart(self, now: float) -> None:
        """Time spent without work says nothing about the disk."""
        self._since, self._cpu = now, 0.0

    def record(self, cpu_seconds: float) -> None:
        self._cpu += cpu_seconds

    def admits(self, running: int, now: float) -> bool:
        if now - self._since >= WINDOW:
            cores_used = self._cpu / (now - self._since)
            if cores_used > _NARROW_ABOVE:
                self.width = max(self._least, self.width - 1)
            elif cores_used < _WIDEN_BELOW and running >= self.width:
                self.width = min(self._most, self.width * 2)
            self.restart(now)
        return running < self.width

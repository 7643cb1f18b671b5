"""Decides how many of the pool's workers may run at once."""

THROTTLE_WINDOW = 0.02
"""The seconds over which CPU time is added up. It spans several slices, since each is recorded only as it ends."""

# Both are in cores.
_WIDEN_BELOW = 0.6
_NARROW_ABOVE = 0.9


class Throttle:
    """Watches how much CPU the running workers use.

    While the disk answers at once, more threads than the reader has cores for only fight over the GIL.
    When reads are slow, the running workers use little CPU, and that is the sign to let more of them run.
    """

    def __init__(self) -> None:
        self._extra = 0
        self._since = 0.0
        self._cpu = 0.0

    def restart(self, now: float) -> None:
        """Begin a new window. Time spent without work says nothing about the disk."""
        self._since, self._cpu = now, 0.0

    def record(self, cpu_seconds: float) -> None:
        """Add the CPU time of a slice that has ended."""
        self._cpu += cpu_seconds

    def width(self, cores: int, running: int, now: float) -> int:
        """How many workers may run, given how many do and how many cores the reader can keep busy."""
        if now - self._since >= THROTTLE_WINDOW:
            cores_used = self._cpu / (now - self._since)
            if cores_used > _NARROW_ABOVE or running < cores:
                self._extra = max(0, min(self._extra, running - cores) - 1)
            elif cores_used < _WIDEN_BELOW and running >= cores + self._extra:
                self._extra += cores + self._extra
            elif now - self._since < 2 * THROTTLE_WINDOW:
                return cores + self._extra  # The worker that asks is between two slices, so the next call decides.
            self.restart(now)
        return cores + self._extra

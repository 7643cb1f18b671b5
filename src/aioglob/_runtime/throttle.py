"""Decides how many of the pool's workers may run at once."""

THROTTLE_WINDOW = 0.02
"""The seconds over which CPU time is added up. They span several slices, since a slice is recorded only as it ends."""

# More workers may run if together they use fewer cores than the first figure, and fewer if they use over the second.
_WIDEN_BELOW = 0.6
_NARROW_ABOVE = 0.9


class Throttle:
    """Sets the *width*, which is how many workers may run, by how much CPU the running workers use.

    While the disk answers at once, more threads than the reader has cores for only fight over the GIL.
    When reads are slow, the running workers use little CPU, and that is the sign to let more of them run.
    """

    def __init__(self) -> None:
        self._extra = 0
        """How many workers may run beyond one for each core."""
        self._window_began = 0.0
        self._cpu_seconds = 0.0

    def restart(self, now: float) -> None:
        """Begin a new window. The pool does so after a rest, since time without work says nothing about the disk."""
        self._window_began = now
        self._cpu_seconds = 0.0

    def record(self, cpu_seconds: float) -> None:
        """Add the CPU time of a slice that has ended."""
        self._cpu_seconds += cpu_seconds

    def width(self, cores: int, running: int, now: float) -> int:
        """How many workers may run, given how many are running and how many cores the reader can keep busy."""
        window_seconds = now - self._window_began
        if window_seconds >= THROTTLE_WINDOW:
            cores_used = self._cpu_seconds / window_seconds
            if cores_used > _NARROW_ABOVE or running < cores:
                extra_in_use = min(self._extra, running - cores)
                self._extra = max(0, extra_in_use - 1)
            elif cores_used < _WIDEN_BELOW and running >= cores + self._extra:
                self._extra += cores + self._extra  # This doubles the width.
            elif window_seconds < 2 * THROTTLE_WINDOW:
                # The worker that asks is between two slices, and is missing from `running`. Let the next call decide.
                return cores + self._extra
            self.restart(now)
        return cores + self._extra

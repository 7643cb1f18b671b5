"""The owner of a job, which is all that the pool knows of a scanner."""

from aioglob._fs.reader import CPUS

DEFAULT_WORKERS = min(32, max(8, 2 * CPUS))


class Owner:
    """Stands for a scanner or a one-shot call. For a scanner from `within`, `parent` is the outer scanner's owner."""

    def __init__(self, workers: int = DEFAULT_WORKERS, cores: int = CPUS, parent: "Owner | None" = None) -> None:
        self.workers = workers
        """The most slices of the owner's jobs that may run at once, apart from stuck slices."""
        self.cores = cores
        """How many threads the owner's reader can keep busy when the disk answers at once."""
        self._parent = parent
        self.outermost: Owner = parent.outermost if parent else self
        """The owner at the top of the chain of parents. The slices of the whole family count against its `workers`."""
        self._is_closed = False

    def close(self) -> None:
        """Have the pool refuse new jobs of this owner and of its descendants."""
        self._is_closed = True

    def is_closed(self) -> bool:
        """Whether this owner or one of its ancestors has been closed."""
        return self._is_closed or (self._parent is not None and self._parent.is_closed())

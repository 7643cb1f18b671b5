"""The owner of a job, which is what a scanner is to the pool."""

from aioglob._fs.reader import CPUS

DEFAULT_WORKERS = min(32, max(8, 2 * CPUS))


class Owner:
    """A scanner or a one-shot call. A scanner from `within` has the outer one as `parent`."""

    def __init__(self, workers: int = DEFAULT_WORKERS, cores: int = CPUS, parent: "Owner | None" = None) -> None:
        self.workers = workers
        self.cores = cores
        self._parent = parent
        self.share: Owner = parent.share if parent else self
        """The owner whose `workers` this one's slices count against."""
        self._is_closed = False

    def close(self) -> None:
        """Refuse new jobs, of this owner and of those that it is the parent of."""
        self._is_closed = True

    def is_closed(self) -> bool:
        """Whether this owner or one of its parents has been closed."""
        return self._is_closed or (self._parent is not None and self._parent.is_closed())

"""The counts of work done, which size the next slice of a walk and end up in `Stats`."""


class Counts:
    """How much one slice did, or several."""

    def __init__(self) -> None:
        self.matches = 0
        self.ignored_files = 0
        self.directories = 0
        self.cached_directories = 0
        self.entries = 0
        self.listed = 0
        self.listing_seconds = 0.0
        """How long it took to read the `listed` folders from disk."""
        self.waiting_seconds = 0.0
        """How much longer the read took than that, which is mostly a wait for the GIL."""
        self.disk_calls = 0
        """How many folders were listed and paths examined, all of which happens without the GIL."""

    def add(self, other: "Counts") -> None:
        """Add the counts of other slices."""
        for name, count in vars(other).items():
            setattr(self, name, getattr(self, name) + count)

"""The counts of work done, which size the next slice of a walk and end up in `Stats`."""


class Counts:
    """How much work one slice of a walk did, or several slices together."""

    def __init__(self) -> None:
        self.matches = 0
        self.ignored_files = 0
        self.directories = 0
        """How many folders were read, from the disk or from the cache."""
        self.cached_directories = 0
        self.entries = 0
        self.listed = 0
        """How many folders were read from the disk."""
        self.listing_seconds = 0.0
        """How long it took to read the `listed` folders."""
        self.waiting_seconds = 0.0
        """How much longer than `listing_seconds` the whole read took. That time is mostly a wait for the GIL."""
        self.disk_calls = 0
        """How many folders were listed and paths examined. These calls run without the GIL."""

    def add(self, other: "Counts") -> None:
        """Add the counts of other slices to these counts."""
        for name, count in vars(other).items():
            setattr(self, name, getattr(self, name) + count)

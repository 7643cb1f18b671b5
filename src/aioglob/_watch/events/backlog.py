"""The backlog: the places that the next rescan has to look at."""

import math

from aioglob._fs.paths import folders_at_and_above, name_of, parent_of


class Backlog:
    """The places that may have changed since the last rescan began. Folders are given by their real paths."""

    def __init__(self, is_everything: bool = False) -> None:
        self.is_everything = is_everything
        """Whether the whole query has to be run again. The places below then do not matter."""
        self.folders: set[str] = set()
        """The folders that have to be read again, with all that is below them."""
        self.touched_folders: set[str] = set()
        """The folders whose permissions may have changed."""
        self.entries: dict[str, dict[str, bool]] = {}
        """Single names by their folder, each with the `is_deep` of `add_entry`."""
        self.entry_count = 0
        self.taken_at = math.inf
        """When a rescan took the backlog, by `time.monotonic`. That rescan sees every change from before then."""

    def add_entry(self, folder: str, name: str, is_deep: bool) -> None:
        """Have one entry looked at. With `is_deep`, all that is below the entry is read again too."""
        entries = self.entries.setdefault(folder, {})
        if name not in entries:
            self.entry_count += 1
        entries[name] = is_deep or entries.get(name, False)

    def is_in_a_deep_entry(self, folder: str) -> bool:
        """Whether a folder will be read because it is, or lies below, an entry that was added with `is_deep`."""
        if not self.entries:
            return False
        return any(self._is_deep(parent_of(above), name_of(above)) for above in folders_at_and_above(folder))

    def _is_deep(self, folder: str, name: str) -> bool:
        return self.entries.get(folder, {}).get(name, False)

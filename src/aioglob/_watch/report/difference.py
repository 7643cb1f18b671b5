"""The difference between what the consumer has been told and what one rescan has found."""

import time

from aioglob._watch.state.files import FolderFiles


class Difference:
    """What one rescan has found to be changed. The files are given by the shown path of their folder."""

    def __init__(self, looked_at: float) -> None:
        self.looked_at = looked_at
        """When the rescan began, by `time.monotonic`."""
        self.clock_offset = time.time() - time.monotonic()
        """An mtime less this offset is a time by `time.monotonic`."""
        self.added: dict[str, FolderFiles] = {}
        self.modified: dict[str, FolderFiles] = {}
        self.removed: dict[str, FolderFiles] = {}
        self.written: set[str] = set()
        """The paths of the files that were seen to be written. Such a file was not just renamed."""
        self.mentions_a_held_file = False
        """A file has been held back for so long that the consumer should hear of it."""
        self._used: dict[str, set[str]] = {}
        self._still_needed: dict[str, set[str]] = {}

    def __bool__(self) -> bool:
        return bool(self.added or self.modified or self.removed)

    def mark_history_as_used(self, real: str, name: str) -> None:
        """Record that the history of a file in a real folder has served its purpose."""
        self._used.setdefault(real, set()).add(name)

    def mark_history_as_needed(self, real: str, name: str) -> None:
        """Record that a file's history must be kept, even if it was used under another shown path of the folder."""
        self._still_needed.setdefault(real, set()).add(name)

    def used_histories(self) -> dict[str, set[str]]:
        """The names of the files whose histories can be forgotten, by their real folder."""
        return {real: names - self._still_needed.get(real, set()) for real, names in self._used.items()}

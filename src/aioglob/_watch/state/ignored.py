"""The files that match a watch's patterns, but that ignore rules hide."""

from aioglob._watch.state.files import FolderFiles, count_of, holds


class IgnoredMatches:
    """The ignored matches, by the shown path of their folder.

    They are kept because each batch gives their number, and because a write to one of them needs no rescan.
    """

    def __init__(self) -> None:
        self._by_shown: dict[str, FolderFiles] = {}
        self.count = 0

    def get(self, shown: str) -> FolderFiles:
        """The ignored matches of one folder. Only their names mean anything."""
        return self._by_shown.get(shown, ())

    def has(self, shown: str, name: str) -> bool:
        """Whether a name in a folder is that of an ignored match."""
        return holds(self.get(shown), name)

    def put(self, shown: str, files: FolderFiles) -> None:
        """Replace the ignored matches of one folder."""
        before = self.get(shown)
        if files == before:
            return
        self.count += count_of(files) - count_of(before)
        if files:
            self._by_shown[shown] = files
        else:
            del self._by_shown[shown]

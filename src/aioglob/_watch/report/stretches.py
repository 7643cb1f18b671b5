"""The form in which a batch holds its files: stretches of packed records, which become matches only when read."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import islice

from aioglob._fs.paths import native
from aioglob._model.match import MatchColumns, Origin
from aioglob._watch.state.files import Chunk, Entry, FolderFiles, first_name_of, items_of, origin_of, size_of


class Stretch:
    """The files of one chunk from index `start` up to `stop`. `shown` is the shown path of their folder."""

    __slots__ = ("_are_removed", "_chunk", "_start", "_stop", "shown")

    def __init__(self, shown: str, chunk: Chunk, start: int, stop: int, are_removed: bool) -> None:
        self.shown = shown
        self._are_removed = are_removed
        self._chunk = chunk
        self._start = start
        self._stop = stop

    def items(self) -> Iterator[tuple[str, bytes]]:
        """Each name with its record."""
        return islice(items_of(self._chunk), self._start, self._stop)

    def __len__(self) -> int:
        return self._stop - self._start

    def columns(self) -> MatchColumns:
        """See `CompactMatches.columns`."""
        folder = native(self.shown)
        entries = {folder + name: Entry.of(record) for name, record in self.items()}
        return MatchColumns(
            paths=list(entries),
            origins=[self._origin_of(entry) for entry in entries.values()],
            sizes=[entry.size for entry in entries.values()],
            mtimes=[entry.mtime for entry in entries.values()],
        )

    def _origin_of(self, entry: Entry) -> Origin:
        return origin_of(self.shown[: entry.root_length], entry.is_folder, entry.is_link, self._are_removed)


def in_path_order(folders: Mapping[str, FolderFiles], are_removed: bool) -> Iterator[Stretch]:
    """The files of some folders, sorted by path.

    Each chunk is sorted already, and is cut only where a subfolder's files come between its own. For example, a chunk
    that holds `a.txt` and `z.txt` is cut for `m/b.txt`.
    """
    # An item is the path of a chunk's next file, the chunk's folder, the chunk, and the index of that file. There is
    # an item for every folder, so the items are plain tuples, which are the quickest to make.
    heap: list[tuple[str, str, Chunk, int]] = []
    for shown, files in folders.items():
        for chunk in files:
            heapq.heappush(heap, (shown + first_name_of(chunk), shown, chunk, 0))
    while heap:
        _, shown, chunk, start = heapq.heappop(heap)
        stop = size_of(chunk)
        next_path = heap[0][0] if heap else ""
        if next_path.startswith(shown):
            names = [name for name, _ in items_of(chunk)]
            stop = bisect_left(names, next_path.removeprefix(shown), start + 1)
            if stop < len(names):
                heapq.heappush(heap, (shown + names[stop], shown, chunk, stop))
        yield Stretch(shown, chunk, start, stop, are_removed)

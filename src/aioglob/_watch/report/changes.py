"""`Changes`, the batch that a watch yields."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from aioglob._model.encodable import Encodable
from aioglob._model.match import Match
from aioglob._model.results import Problem
from aioglob._model.sequence import Matches
from aioglob._runtime import waiting
from aioglob._watch.report.known import Difference
from aioglob._watch.state.files import FolderFiles, Stretch, in_path_order, likeness

_FIELDS: dict[str, Any] = {
    "added": list[Match],
    "modified": list[Match],
    "removed": list[Match],
    "unfinished": list[Match],
    "moved": list[tuple[Match, Match]],
    "problems": list[Problem],
    "ignored_files": int,
}


class Changes(Encodable):
    """What has changed since the batch before. It is true if it has an added, modified or removed file.

    The sequences of `Match` are sorted by path. With `in`, they also take a path, as a `Result` does.
    """

    __slots__ = (
        "_encode",
        "_moved",
        "_moved_from",
        "_moved_to",
        "added",
        "ignored_files",
        "modified",
        "problems",
        "removed",
        "unfinished",
    )

    added: Sequence[Match]
    modified: Sequence[Match]
    removed: Sequence[Match]
    """Each has the size and time that were last reported."""
    unfinished: Sequence[Match]
    """The matches that are being held back until they are finished, as they were last seen."""

    def __init__(self, problems: list[Problem], ignored_files: int, encode: Callable[[Iterable[Match]], bytes]) -> None:
        self.problems: list[Problem] = problems
        """All that cannot be read at present."""
        self.ignored_files: int = ignored_files
        """How many matches ignore rules hide at present."""
        self._encode = encode
        # These run in step. They hold the places of each moved file in `removed` and in `added`.
        self._moved_from, self._moved_to = array("q"), array("q")
        self._moved: list[tuple[Match, Match]] | None = None

    def _fill(
        self, difference: Difference, unfinished: Mapping[str, FolderFiles], roots: Sequence[str]
    ) -> Iterator[None]:
        """Sort the files, and pair those that were moved. It runs on a worker, and yields wherever it can pause."""
        lists: list[list[Stretch]] = []
        for folders in (difference.added, difference.modified, difference.removed, unfinished):
            lists.append([])
            for stretch in in_path_order(folders, are_removed=folders is difference.removed):
                lists[-1].append(stretch)
                yield
        self.added, self.modified, self.removed, self.unfinished = (Matches(each, roots) for each in lists)
        if self.added and self.removed:
            yield from self._pair(lists[2], lists[0], difference)

    def _pair(self, removed: list[Stretch], added: list[Stretch], difference: Difference) -> Iterator[None]:
        """An inode alone proves little, since ext4 gives a freed one out again at once."""
        gone: dict[bytes | None, int] = {}
        start = 0
        for stretch in removed:
            gone.update((likeness(record), place) for place, (_, record) in enumerate(stretch.items(), start))
            start += len(stretch)
            yield
        gone.pop(None, None)
        start = 0
        for stretch in added:
            for place, (name, record) in enumerate(stretch.items(), start):
                if stretch.shown + name not in difference.written and (old := gone.pop(likeness(record), -1)) >= 0:
                    self._moved_from.append(old)
                    self._moved_to.append(place)
            start += len(stretch)
            yield

    @property
    def moved(self) -> list[tuple[Match, Match]]:
        """The `(old, new)` pairs among `removed` and `added` that are the same file."""
        if self._moved is None:
            places = zip(self._moved_from, self._moved_to, strict=True)
            self._moved = [(self.removed[old], self.added[new]) for old, new in places]
        return self._moved

    async def checkpoint(self, pending: Iterable[Match] = ()) -> bytes:
        """The state after this batch. Store it, and pass it to a later watch as `since`.

        `pending` has the files that you have not handled, of this batch or an earlier one. The later watch reports
        them again: as added, or as removed if that is what they were.
        """
        # The caller's collection may change while the worker runs. `Matches` cannot, and is slow to copy.
        return await waiting.call(partial(self._encode, pending if isinstance(pending, Matches) else list(pending)))

    @classmethod
    def _json_types(cls) -> dict[str, Any]:
        return _FIELDS

    def __bool__(self) -> bool:
        return bool(self.added or self.modified or self.removed)

    def __repr__(self) -> str:
        return (
            f"<Changes: {len(self.added)} added, {len(self.modified)} modified, {len(self.removed)} removed,"
            f" {len(self.unfinished)} unfinished, {len(self.problems)} problems>"
        )

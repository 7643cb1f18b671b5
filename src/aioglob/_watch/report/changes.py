"""`Changes`, the batch that a watch yields."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from aioglob._model.encodable import Encodable
from aioglob._model.match import Match
from aioglob._model.results import Problem
from aioglob._model.sequence import Matches
from aioglob._runtime import waiting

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
    """What has changed since the batch before. A batch is true if it has an added, modified or removed file.

    The sequences of `Match` are sorted by path. `in` takes a path as well as a match, as it does for a `Result`.
    Only a watch makes batches.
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

    def __init__(
        self,
        *,
        added: Sequence[Match],
        modified: Sequence[Match],
        removed: Sequence[Match],
        unfinished: Sequence[Match],
        moved_from: Sequence[int],
        moved_to: Sequence[int],
        problems: list[Problem],
        ignored_files: int,
        encode: Callable[[Iterable[Match]], bytes],
    ) -> None:
        self.added: Sequence[Match] = added
        self.modified: Sequence[Match] = modified
        self.removed: Sequence[Match] = removed
        """Each removed file has the size and time that were last reported."""
        self.unfinished: Sequence[Match] = unfinished
        """The matches that are being held back until they are finished, as they were last seen."""
        self.problems: list[Problem] = problems
        """All that cannot be read at present."""
        self.ignored_files: int = ignored_files
        """How many matches ignore rules hide at present."""
        self._encode = encode
        # These two run in step. They hold the index of each moved file in `removed`, and its index in `added`.
        self._moved_from = moved_from
        self._moved_to = moved_to
        self._moved: list[tuple[Match, Match]] | None = None

    @property
    def moved(self) -> list[tuple[Match, Match]]:
        """The `(old, new)` pairs among `removed` and `added` that are the same file."""
        if self._moved is None:
            indexes = zip(self._moved_from, self._moved_to, strict=True)
            self._moved = [(self.removed[old], self.added[new]) for old, new in indexes]
        return self._moved

    async def checkpoint(self, pending: Iterable[Match] = ()) -> bytes:
        """The state after this batch. Store it, and pass it to a later watch as `since`.

        `pending` has the files that you have not handled, of this batch or an earlier one. The later watch reports
        them again: as added, or as removed if that is what they were.
        """
        # The caller's collection may change while the worker runs. `Matches` cannot change, and is slow to copy.
        if not isinstance(pending, Matches):
            pending = list(pending)
        return await waiting.call(partial(self._encode, pending))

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

"""Decides whether a rescan has found enough for a batch, and makes the batch."""

from array import array
from collections.abc import Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from aioglob._model.results import Problem
from aioglob._model.sequence import Matches
from aioglob._visible.policy import Query
from aioglob._walk.work.routine import Routine
from aioglob._watch.look.losses import Losses
from aioglob._watch.report.changes import Changes
from aioglob._watch.report.difference import Difference
from aioglob._watch.report.known import KnownFiles
from aioglob._watch.report.stretches import Stretch, in_path_order
from aioglob._watch.state import checkpoint
from aioglob._watch.state.files import FolderFiles, likeness


class Reporter:
    """Makes the batches of one watch. It remembers what earlier batches have said beside their files."""

    def __init__(self, query: Query, known: KnownFiles, losses: Losses) -> None:
        self._query = query
        self._known = known
        self._losses = losses
        self.owes_first_batch = True
        self._told_problems: set[Problem] = set()
        self._told_of_ignored_files = False
        self._told_of_held_files = False

    def has_new_problems(self) -> bool:
        """Whether the watch has a problem that it did not have after the rescan before."""
        return not self._told_problems.issuperset(self._losses.problems.values())

    def batch_for(self, difference: Difference) -> Routine[Changes | None]:
        """The batch that follows a rescan, or None if the consumer would learn nothing from it."""
        batch = None
        if self.owes_first_batch or self._has_news(difference):
            batch = yield from self._make_batch(difference)
            self.owes_first_batch = False
            self._told_of_held_files = bool(self._known.held)
        self.count_as_told()
        return batch

    def count_as_told(self) -> None:
        """Have the present problems and ignored files cause no further batch."""
        self._told_problems = set(self._losses.problems.values())
        self._told_of_ignored_files = bool(self._known.ignored.count)

    def _has_news(self, difference: Difference) -> bool:
        if difference or difference.mentions_a_held_file or self.has_new_problems():
            return True
        has_first_ignored_file = bool(self._known.ignored.count) and not self._told_of_ignored_files
        has_released_all_files = self._told_of_held_files and not self._known.held
        return has_first_ignored_file or has_released_all_files

    def _make_batch(self, difference: Difference) -> Routine[Changes]:
        known = self._known
        added = yield from _sorted_by_path(difference.added)
        modified = yield from _sorted_by_path(difference.modified)
        removed = yield from _sorted_by_path(difference.removed, are_removed=True)
        unfinished = yield from _sorted_by_path(known.unfinished())
        moves = yield from _find_moves(removed, added, difference.written)
        roots = self._query.policy.reported_roots()
        return Changes(
            added=Matches(added, roots),
            modified=Matches(modified, roots),
            removed=Matches(removed, roots),
            unfinished=Matches(unfinished, roots),
            moved_from=moves.from_indexes,
            moved_to=moves.to_indexes,
            problems=sorted(self._losses.problems.values(), key=attrgetter("path")),
            ignored_files=known.ignored.count,
            encode=partial(checkpoint.encode, self._query, known.reported.snapshot(), self._losses.mount_points()),
        )


def _sorted_by_path(folders: Mapping[str, FolderFiles], are_removed: bool = False) -> Routine[list[Stretch]]:
    stretches = []
    for stretch in in_path_order(folders, are_removed):
        stretches.append(stretch)
        yield None
    return stretches


class _Moves(NamedTuple):
    """The moved files. Each has an index among the removed files, and beside that an index among the added ones."""

    from_indexes: "array[int]"
    to_indexes: "array[int]"


def _find_moves(removed: list[Stretch], added: list[Stretch], written: set[str]) -> Routine[_Moves]:
    """Pair each added file with the removed file that it is, if there is one.

    An inode alone proves little, since ext4 gives a freed inode out again at once. So the size and time must be the
    same too, and the added file must not be among those that were seen to be `written`.
    """
    moves = _Moves(array("q"), array("q"))
    if not (removed and added):
        return moves

    index_by_likeness: dict[bytes | None, int] = {}
    for first_index, stretch in _numbered(removed):
        for index, (_, record) in enumerate(stretch.items(), first_index):
            index_by_likeness[likeness(record)] = index
        yield None
    index_by_likeness.pop(None, None)  # A file without an identity cannot be recognised.

    for first_index, stretch in _numbered(added):
        for index, (name, record) in enumerate(stretch.items(), first_index):
            if stretch.shown + name in written:
                continue
            old_index = index_by_likeness.pop(likeness(record), None)
            if old_index is not None:
                moves.from_indexes.append(old_index)
                moves.to_indexes.append(index)
        yield None
    return moves


def _numbered(stretches: list[Stretch]) -> Iterator[tuple[int, Stretch]]:
    """Each stretch, after the index that its first file has among the files of all."""
    index = 0
    for stretch in stretches:
        yield index, stretch
        index += len(stretch)

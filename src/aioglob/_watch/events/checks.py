"""The paths that a watch checks by stat, because no event tells when they change. There are three kinds.

- The paths that the plan rests on are the roots, the starts of the walk, and git's files. If one of them changes, the
  whole query is run again.
- Some entries change without an event in their folder: a link whose target is written, a matching folder whose mtime
  moves, and a file that is a mount point. Then just that entry is looked at.
- An ignore or deny file has no event if it is written by way of another hard link. Then its folder is read again.

The monitor's timer serves all watches, so it never checks a path that may hang. Each watch's own polls check those.
"""

import errno
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from aioglob._fs import status
from aioglob._fs.mounts import Lane, Mounts
from aioglob._fs.page import Marks, signatures_of_files
from aioglob._fs.paths import folders_at_and_above
from aioglob._fs.reader import Reader
from aioglob._fs.roots import Root, os_error, to_native
from aioglob._match.names import fold
from aioglob._walk.work.units import Outcome, Task

_MISSING = b""
"""The signature of a path that leads nowhere."""
_NEVER_HOLDS = b"No signature starts with this text."
_FOLDERS_PER_ROUND = 32
"""A large tree has rule files in a thousand folders, so the folders take turns at the timer."""


def expectation(signature: bytes, walk_began: int, *, needs_times: bool) -> bytes:
    """What a path's later signatures must start with if the path has not changed.

    Unless the check `needs_times`, it is enough that a folder stays the same folder, whatever happens inside it.
    """
    if signature == _MISSING:
        return _MISSING
    if not needs_times and status.is_folder(signature):
        return status.identity(signature)
    if not status.is_settled(status.unpack(signature).ctime, walk_began):
        # The path has just changed. A further change in the same tick of the clock would leave the signature as it is.
        return _NEVER_HOLDS
    return signature


def _still_holds(expected: bytes, signature: bytes | None) -> bool:
    """Whether a path is as expected. Its signature is None if the path has come to lie on a mount that may hang."""
    if signature is None:
        return False
    if expected == _MISSING:
        return signature == _MISSING
    return signature.startswith(expected)


def signatures_of(paths: Iterable[str], reader: Reader, mounts: Mounts) -> dict[str, bytes]:
    """Examine paths in one call. A path that leads to a mount which may hang is left out."""
    safe = [path for path in paths if not mounts.may_hang(path)]
    return dict(zip(safe, reader.stat_paths(safe), strict=True))


class EntryCheck(NamedTuple):
    """The check of one entry of a real folder."""

    folder: str
    name: str
    expected: bytes | None
    """The entry's `expectation`. It is None if stat might hang, and then each poll looks at the entry instead."""
    is_link: bool

    @property
    def path(self) -> str:
        """The entry's own path."""
        return self.folder + self.name


def failing(checks: Iterable[EntryCheck], signatures: Mapping[str, bytes]) -> list[EntryCheck]:
    """The checks that no longer hold, given what stat says of their paths."""
    return [check for check in checks if not _still_holds(check.expected or _MISSING, signatures.get(check.path))]


class Round(NamedTuple):
    """The checks that the timer makes for one watch in one round."""

    of_the_plan: dict[str, bytes]
    """What is expected of each path."""
    of_entries: list[EntryCheck]
    of_rule_files: list[EntryCheck]

    def paths(self) -> list[str]:
        """All paths that have to be examined."""
        return [*self.of_the_plan, *(check.path for check in self.of_entries + self.of_rule_files)]


class PathChecks:
    """The checks of one watch. A rescan changes them while the timer reads them, so the timer works on copies."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.of_the_plan: dict[str, bytes] = {}
        """What is expected of each local path that the plan rests on."""
        self._remote: dict[Lane, dict[str, bytes]] = {}
        """The same for the paths that are not known to be on a local file system."""
        self._real_roots: list[str] = []
        self._mounts: Mounts | None = None
        self._files_taken_on: set[str] = set()
        self.names_read: set[str] = set()
        """The folded names of the files that were read outside the pages."""
        self._of_entries: dict[str, dict[str, EntryCheck]] = {}
        """By the shown path of the entry's folder, and the entry's name."""
        self._of_rule_files: dict[str, list[EntryCheck]] = {}
        """By the shown path of the file's folder."""
        self._next_in_turn: list[str] = []

    # What the plan rests on

    def begin(self, roots: Sequence[Root], starts: Mapping[str, bytes], mounts: Mounts) -> None:
        """Start over after a walk of everything. `starts` has the signature of each folder where that walk began."""
        self.of_the_plan = {}
        self._remote = {}
        self._files_taken_on = set()
        self.names_read = set()
        self._real_roots = [root.real for root in roots]
        self._mounts = mounts
        for shown, signature in starts.items():
            self._expect(shown, status.identity(signature), mounts)
        for root in roots:
            if root.identity:
                self._expect(root.shown, root.identity, mounts)

    def add_files_read(self, signatures: Mapping[str, bytes], mounts: Mounts, walk_began: int) -> None:
        """Take on the files that walks have read outside their pages, such as git's index. Each is taken on once."""
        for path in signatures.keys() - self._files_taken_on:
            self._files_taken_on.add(path)
            folder, _, name = path.rpartition("/")
            self.names_read.add(fold(name))
            if signatures.get(folder) == _MISSING:  # The check that the folder stays missing covers the file too.
                continue
            signature = signatures[path]
            if status.is_link(signature):  # The walk did not follow the link, but the check will.
                signature = signatures_of([path], self._reader, mounts).get(path, _MISSING)
            self._expect(path, expectation(signature, walk_began, needs_times=False), mounts)

    def _expect(self, path: str, expected: bytes, mounts: Mounts) -> None:
        lane = mounts.lane_to(path, "/")
        if lane.shows_changes:
            self.of_the_plan[path] = expected
        else:
            self._remote.setdefault(lane, {})[path] = expected

    def is_plan_outdated(self, expected: Mapping[str, bytes], signatures: Mapping[str, bytes], mounts: Mounts) -> bool:
        """Whether the whole query has to be run again, given a copy of `of_the_plan` and what stat says now."""
        if mounts.differs_from(self._mounts or mounts, self._real_roots):
            return True
        return not all(_still_holds(expected[path], signatures.get(path)) for path in expected)

    @property
    def has_remote_paths(self) -> bool:
        """Whether the plan rests on paths that the timer does not check."""
        return bool(self._remote)

    def remote_tasks(self, is_poll: bool) -> list[Task]:
        """The tasks with which a rescan checks those paths. A task raises `OSError` if a path has changed.

        Only a poll asks a mount that is known to be remote. Where the mounts are unknown, every rescan has to ask.
        """
        return [
            Task(partial(_raise_if_changed, expected.copy(), self._reader), lane)
            for lane, expected in self._remote.items()
            if is_poll or not lane.is_remote
        ]

    # Entries and rule files

    def replace_entries(self, shown: str, names: Iterable[str] | None, new: Mapping[str, EntryCheck]) -> None:
        """Replace the checks of some of a folder's entries, or with None, the checks of all its entries."""
        checks = self._of_entries.pop(shown, {})
        if names is None:
            checks = {}
        else:
            for name in names:
                checks.pop(name, None)
        checks.update(new)
        if checks:
            self._of_entries[shown] = checks

    def replace_rule_files(self, shown: str, real: str, marks: Marks | None, walk_began: int) -> None:
        """Replace the checks of a folder's rule files, given the marked entries of a new listing."""
        signatures = signatures_of_files(marks) if marks else None
        if not signatures:
            self._of_rule_files.pop(shown, None)
            return
        self._of_rule_files[shown] = [
            EntryCheck(real, name, expectation(signature, walk_began, needs_times=True), is_link=False)
            for name, signature in signatures.items()
        ]

    def forget_folder(self, shown: str) -> None:
        """Drop the checks of all that a folder holds."""
        self._of_entries.pop(shown, None)
        self._of_rule_files.pop(shown, None)

    def of_entries(self) -> list[EntryCheck]:
        """The checks of all entries."""
        return [check for checks in self._of_entries.copy().values() for check in checks.copy().values()]

    def of_rule_files_for(self, shown_paths: Iterable[str]) -> list[EntryCheck]:
        """The checks of the rule files that apply in some folders, which are those in the folders and above them."""
        if not self._of_rule_files:
            return []
        folders = {above for shown in shown_paths for above in folders_at_and_above(shown)}
        return [check for shown in folders for check in self._of_rule_files.get(shown, ())]

    def next_round(self) -> Round:
        """The checks for the timer's next round. Only the timer calls this."""
        waiting = self._next_in_turn or list(self._of_rule_files.copy())
        in_turn = waiting[:_FOLDERS_PER_ROUND]
        self._next_in_turn = waiting[_FOLDERS_PER_ROUND:]
        return Round(
            of_the_plan=self.of_the_plan.copy(),
            of_entries=[check for check in self.of_entries() if check.expected is not None],
            of_rule_files=[check for shown in in_turn for check in self._of_rule_files.get(shown, ())],
        )


def _raise_if_changed(expected: dict[str, bytes], reader: Reader) -> Outcome:
    paths = list(expected)
    for path, signature in zip(paths, reader.stat_paths(paths), strict=True):
        if not _still_holds(expected[path], signature):
            raise os_error(errno.ESTALE, to_native(path))
    return Outcome()

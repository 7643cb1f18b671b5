"""The paths that a watch checks by stat, because no event tells when they change.

They are of three kinds. A change to a root or to one of git's files means that the query is run again. A change to a
link's target, a matching folder or a file that is a mount point means that this one entry is looked at. A change to a
rule file means that its folder is rescanned. That usually has an event, but not if it goes through another hard link.

A path that may hang is never checked by the timer that all watches share. The watch's own poll takes care of it.
"""

import errno
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from aioglob._fs import status
from aioglob._fs.mounts import Lane, Mounts
from aioglob._fs.page import Marks, signatures_of_files
from aioglob._fs.paths import folders_at_and_above
from aioglob._fs.reader import Reader
from aioglob._fs.roots import os_error, to_native
from aioglob._walk.walk import Walk
from aioglob._walk.work.units import Outcome, Task

_UNSETTLED = b"It may change again without a trace, so the next check must fail."
_FOLDERS_PER_ROUND = 32
"""A large tree has rule files in a thousand folders, so they take turns at the timer."""


class EntryCheck(NamedTuple):
    """The check of one entry of a folder."""

    folder: str
    """The real folder."""
    name: str
    expected: bytes | None
    """What `still_holds` compares with, or None for an entry that each poll looks at instead."""
    is_link: bool

    @property
    def path(self) -> str:
        """The entry's own path."""
        return self.folder + self.name


def _expected(signature: bytes, began: int, is_folders_identity_enough: bool) -> bytes:
    if is_folders_identity_enough and status.is_folder(signature):
        return status.identity(signature)
    return signature if not signature or status.is_settled(status.unpack(signature).ctime, began) else _UNSETTLED


def still_holds(expected: bytes, signature: bytes | None) -> bool:
    """Whether a path has the signature, or the start of it, that it had. None stands for one that may hang."""
    return signature is not None and signature.startswith(expected) and bool(signature) == bool(expected)


def failing(checks: Iterable[EntryCheck], signatures: Mapping[str, bytes]) -> list[EntryCheck]:
    """The checks that no longer hold, given what stat says of their paths."""
    return [check for check in checks if not still_holds(check.expected or b"", signatures.get(check.path))]


def signatures_of(paths: Iterable[str], reader: Reader, mounts: Mounts) -> dict[str, bytes]:
    """Examine paths in one call. Those that have come to lead to a mount that may hang are left out."""
    safe = [path for path in paths if not mounts.may_hang(path)]
    return dict(zip(safe, reader.stat_paths(safe), strict=True))


def entry_checks(
    walk: Walk, folder: str, names: list[str], are_links: bool, needs_times: bool
) -> dict[str, EntryCheck]:
    """The checks for some entries of a real folder, as they are now.

    Unless it `needs_times`, it is enough that an entry which leads to a folder goes on leading to the same one.
    """
    mounts = walk.tree.mounts
    lanes = {folder + name: mounts.lane_to(folder + name, folder) for name in names}
    # Where the mounts are unknown, a watched folder is local, but a link in it may lead anywhere.
    local = [path for path, lane in lanes.items() if lane.is_local or not (lane.is_remote or are_links)]
    now = zip(local, walk.tree.reader.stat_paths(local), strict=True)
    expected = {path: _expected(signature, walk.began, not needs_times) for path, signature in now}
    return {name: EntryCheck(folder, name, expected.get(folder + name), are_links) for name in names}


class PathChecks:
    """The checks of one watch. The shared timer reads them at any time, so it copies before it iterates."""

    def __init__(self) -> None:
        self.local: dict[str, bytes] = {}
        """What is expected of the roots and git's files."""
        self.remote: dict[Lane, dict[str, bytes]] = {}
        """The same for those that are not known to be on a local file system."""
        self._entries: dict[str, dict[str, EntryCheck]] = {}
        """By the shown path of their folder, and their name."""
        self._marks: dict[str, list[EntryCheck]] = {}
        """The checks of rule files, by the shown path of their folder."""
        self._turns: list[str] = []
        self._roots: list[str] = []
        self._mounts: Mounts | None = None
        self._noted: set[str] = set()

    def begin(self, walk: Walk, starts: Mapping[str, bytes]) -> None:
        """Start over after a walk of everything. `starts` has the signatures of the folders where it began."""
        roots = walk.tree.roots.all
        self.local, self.remote, self._noted = {}, {}, set()
        self._roots, self._mounts = [root.real for root in roots], walk.tree.mounts
        identities = {shown: status.identity(signature) for shown, signature in starts.items()}
        for path, identity in (identities | {root.shown: root.identity for root in roots if root.identity}).items():
            self._add(path, identity, walk)

    def add_files_read(self, walk: Walk) -> None:
        """Take on the files that a walk has read outside its pages, unless that has been done."""
        seen, tree = walk.tree.files.signatures(), walk.tree  # type: ignore[attr-defined]
        for path in seen.keys() - self._noted:
            self._noted.add(path)
            signature = seen[path]
            if status.is_link(signature):  # It was not followed, but the check will follow it.
                signature = signatures_of([path], tree.reader, tree.mounts).get(path, b"")
            if seen.get(path.rpartition("/")[0]) != b"":  # The check of a folder that is missing covers what is in it.
                self._add(path, _expected(signature, walk.began, True), walk)

    def _add(self, path: str, expected: bytes, walk: Walk) -> None:
        lane = walk.tree.mounts.lane_to(path, "/")
        (self.local if lane.shows_changes else self.remote.setdefault(lane, {}))[path] = expected

    def replace_entries(self, shown: str, names: Iterable[str] | None, new: Mapping[str, EntryCheck]) -> None:
        """Replace the checks of some of a folder's entries, or of all."""
        checks = self._entries.pop(shown, {})
        for name in list(checks) if names is None else names:
            checks.pop(name, None)
        checks.update(new)
        if checks:
            self._entries[shown] = checks

    def replace_marks(self, shown: str, real: str, marks: Marks | None, began: int) -> None:
        """Replace the checks of a folder's rule files by those of a listing from a walk that `began` then."""
        if marks and (signatures := signatures_of_files(marks)):
            self._marks[shown] = [
                EntryCheck(real, name, _expected(signature, began, False), is_link=False)
                for name, signature in signatures.items()
            ]
        else:
            self._marks.pop(shown, None)

    def forget_folder(self, shown: str) -> None:
        """Drop the checks of all that a folder holds."""
        self._entries.pop(shown, None)
        self._marks.pop(shown, None)

    def marks_in_turn(self) -> list[EntryCheck]:
        """The checks of the next few folders' rule files. Only the timer calls this."""
        turns = self._turns or list(self._marks.copy())
        self._turns = turns[_FOLDERS_PER_ROUND:]
        return [check for shown in turns[:_FOLDERS_PER_ROUND] for check in self._marks.get(shown, ())]

    def marks_at_and_above(self, shown_paths: Iterable[str]) -> list[EntryCheck]:
        """The checks of the rule files that apply in some folders."""
        folders = {above for shown in shown_paths for above in folders_at_and_above(shown)} if self._marks else ()
        return [check for shown in folders for check in self._marks.get(shown, ())]

    def all_entries(self) -> list[EntryCheck]:
        """The checks of entries."""
        return [check for checks in self._entries.copy().values() for check in checks.copy().values()]

    def is_outdated(self, local: Mapping[str, bytes], signatures: Mapping[str, bytes], mounts: Mounts) -> bool:
        """Whether the query has to be run again, given a copy of `local` and what stat says of its paths."""
        if mounts.differs_from(self._mounts or mounts, self._roots):
            return True
        return not all(map(still_holds, local.values(), map(signatures.get, local)))

    def remote_tasks(self, reader: Reader, polls: bool) -> list[Task]:
        """The work that checks the other paths, which raises `OSError` if one has changed.

        Only a poll asks a mount that is known to be remote. Where no mount is known, every rescan has to ask.
        """
        lanes = [lane for lane in self.remote if polls or not lane.is_remote]
        return [Task(partial(_check, dict(self.remote[lane]), reader), lane) for lane in lanes]


def _check(expected: dict[str, bytes], reader: Reader) -> Outcome:
    for path, signature in zip(expected, reader.stat_paths(list(expected)), strict=True):
        if not still_holds(expected[path], signature):
            raise os_error(errno.ESTALE, to_native(path))
    return Outcome()

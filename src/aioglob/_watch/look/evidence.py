"""Gathers what is known of a file's writer right now: the history of its events, and what the system adds."""

import time
from collections.abc import Collection, Iterable
from posixpath import basename
from typing import NamedTuple

from aioglob._fs import status, writers
from aioglob._fs.mounts import Mounts
from aioglob._fs.paths import parent_of
from aioglob._fs.reader import Reader
from aioglob._fs.writers import OpenFiles
from aioglob._watch.events.checks import signatures_of
from aioglob._watch.events.inbox import Inbox
from aioglob._watch.look.census import Below
from aioglob._watch.state.finishing import NO_HISTORY, History, Writer


class FileEvidence(NamedTuple):
    """What is known of one file."""

    history: History
    size: int
    """It is 0 for a file that is missing, or that lies on a mount which may hang."""


class Evidence:
    """The evidence for one watch. All paths are real."""

    def __init__(self, reader: Reader, inbox: Inbox) -> None:
        self._reader = reader
        self._inbox = inbox
        self.mounts = Mounts(b"")
        """The mounts at the last walk of everything. They say which paths may hang."""

    def histories_in(self, folder: str, names: Collection[str] | None) -> dict[str, History]:
        """The histories of some of a folder's files, or with None of all. Have the inbox catch up first."""
        histories = self._inbox.histories.in_folder(folder, names)
        in_doubt = [name for name, history in histories.items() if history.needs_times]
        if not in_doubt:  # That holds for nearly every folder of a rescan.
            return histories
        signatures = signatures_of([folder + name for name in in_doubt], self._reader, self.mounts)
        clock_offset = time.time() - time.monotonic()
        for name in in_doubt:
            signature = signatures.get(folder + name)
            if signature:
                histories[name] = histories[name].given_times(status.unpack(signature), clock_offset)
        return histories

    def writers(self, looked_at: float) -> "Writers":
        """The writers for the rescan that began at this time."""
        return Writers(self._reader, self._inbox, self.mounts, looked_at)

    def about(self, paths: list[str]) -> list[FileEvidence]:
        """What is known of each of some files."""
        if not paths:
            return []
        signatures = signatures_of(paths, self._reader, self.mounts)
        self._inbox.catch_up()  # If a read saw half of a write, the history must show that write.
        evidence = []
        for path in paths:
            name = basename(path)
            history = self.histories_in(parent_of(path), [name]).get(name, NO_HISTORY)
            signature = signatures.get(path)
            size = status.unpack(signature).size if signature else 0
            evidence.append(FileEvidence(history, size))
        return evidence


class Writers:
    """Says for one rescan whether files have writers. The system is asked at most once, and only if that is needed.

    The answer comes after the look, so a writer may have written the rest of its file and closed it in between. Its
    events show that. So a file counts as having a writer too if it has had an event since the rescan began.
    """

    def __init__(self, reader: Reader, inbox: Inbox, mounts: Mounts, looked_at: float) -> None:
        self._reader = reader
        self._inbox = inbox
        self._mounts = mounts
        self._looked_at = looked_at
        self._open_files: OpenFiles | None = None

    def _ask(self) -> OpenFiles | None:
        if writers.CAN_SEE_WRITERS and self._open_files is None:
            self._open_files = OpenFiles(self._reader, self._mounts)
            self._inbox.catch_up()
        return self._open_files

    def may_be_among(self, folder: str, names: Iterable[str]) -> bool:
        """A quick test for many files of a real folder. If it is false, none of them has a writer."""
        open_files = self._ask()
        return bool(self._inbox.histories.in_folder(folder) or (open_files and open_files.may_include(names)))

    def has_one(self, folder: str, name: str, inode: int | None) -> bool:
        """Whether a file in a real folder has a writer. Give its inode, if that can be trusted."""
        open_files = self._ask()
        history = self._inbox.histories.of(folder, name)
        if history.last_at > self._looked_at or history.writer is Writer.WRITING:
            return True
        return open_files is not None and open_files.has_a_writer(folder + name, inode)

    def follow(self, folder: str, name: str) -> None:
        """Leave it to events to follow the writer of a match from now on, also through a rename."""
        self._inbox.record_a_writer(folder, name, self._looked_at)

    def is_any_below(self, below: Below) -> bool:
        """Whether any file that a census has found below a folder has a writer."""
        for folder, names, inodes in below.young_files:
            if self.may_be_among(folder, names):
                for index, name in enumerate(names):
                    if self.has_one(folder, name, inodes[index] if inodes else None):
                        return True
        return False

"""Gathers what is known of a file's writer right now: the history of its events, and what stat adds to that."""

import time
from collections.abc import Collection
from posixpath import basename
from typing import NamedTuple

from aioglob._fs import status
from aioglob._fs.mounts import Mounts
from aioglob._fs.paths import parent_of
from aioglob._fs.reader import Reader
from aioglob._watch.events.checks import signatures_of
from aioglob._watch.events.inbox import Inbox
from aioglob._watch.state.finishing import NO_HISTORY, History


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

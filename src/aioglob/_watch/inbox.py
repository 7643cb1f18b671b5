"""Collects the hints of where a watch has to look next.

The feed calls `Inbox.receive` for each change, on whichever thread drains it. Hints for the same folder or
file merge, so the inbox stays small however long the consumer takes. The feed's lock guards it.
"""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from aioglob._cache.feed import Change, Happening

_MOST_FILE_HINTS = 200_000
"""Past this, what is known about writers is forgotten, and files are reported once they are quiet."""
_WRITES_BEFORE_MUTING = 64
"""A folder with this many write events in a second is polled instead, so that it cannot flood the queue."""


class Writer(Enum):
    """What the last event says about whoever wrote a file."""

    BUSY = auto()
    DONE = auto()
    """The file was closed, or renamed into place."""
    UNKNOWN = auto()
    """The file was created, perhaps as a link, which nobody will ever close."""
    NONE = auto()
    """Only its permissions or times were set."""


class FileHint(NamedTuple):
    """The last thing that happened to a file."""

    writer: Writer
    at: float
    """By `time.monotonic`."""


class Due(NamedTuple):
    """The real folders that are to be read again."""

    folders: set[str]
    subtrees: set[str]
    """These are to be read with all that is below them."""


_WRITERS = {
    Happening.CREATED: Writer.UNKNOWN,
    Happening.WRITTEN: Writer.BUSY,
    Happening.CLOSED: Writer.DONE,
    Happening.MOVED_IN: Writer.DONE,
    Happening.TOUCHED: Writer.NONE,
}


class Inbox:
    """The hints for one watch. `is_concerned_by` says whether a change to an entry matters to it."""

    def __init__(self, settle: float, is_concerned_by: Callable[[Change], bool]) -> None:
        self._settle = settle
        self._is_concerned_by = is_concerned_by
        self._work = Due(set(), set())
        self._due: dict[str, float] = {}
        self._hints: dict[str, dict[str, FileHint]] = {}
        self._hint_count = 0
        self._writes: Counter[str] = Counter()
        self._writes_since = 0.0
        self.noisy: set[str] = set()
        """The folders that should be muted."""
        self.muted: set[str] = set()
        self.wake: Callable[[], object] | None = None
        """Tells the waiting consumer that there is something to do, or will be sooner than it thought."""

    def receive(self, change: Change) -> None:
        """Take note of a change."""
        folder, happening = change.folder, change.happening
        if happening is Happening.MUTED:
            self.muted.add(folder)
        elif happening is Happening.ANYTHING:
            self._work.subtrees.add(folder)
            self._forget_hints(folder)
        elif not self._receive_entry(change):
            return
        wake, self.wake = self.wake, None
        if wake:
            with suppress(RuntimeError):  # Its event loop may have closed.
                wake()

    def _receive_entry(self, change: Change) -> bool:
        """True if the consumer has to know."""
        folder, now = change.folder, time.monotonic()
        if change.happening is Happening.WRITTEN:
            self._count_write(folder, now)
        if not self._is_concerned_by(change):
            return False
        if not change.is_folder:
            self._note_writer(change, now)
        if change.happening is Happening.WRITTEN and self._settle:
            return self.look_again(folder, now + self._settle)
        self._work.folders.add(folder)
        return True

    def _count_write(self, folder: str, now: float) -> None:
        if now - self._writes_since > 1:
            self._writes_since = now
            self._writes.clear()
        self._writes[folder] += 1
        if self._writes[folder] % _WRITES_BEFORE_MUTING == 0:
            self.noisy.add(folder)

    def _note_writer(self, change: Change, now: float) -> None:
        if self._hint_count > _MOST_FILE_HINTS:
            self._hints, self._hint_count = {}, 0
        hints = self._hints.setdefault(change.folder, {})
        self._hint_count -= len(hints)
        writer = _WRITERS.get(change.happening)
        if writer is None:
            hints.pop(change.name, None)
        elif writer is not Writer.NONE or change.name not in hints:
            hints[change.name] = FileHint(writer, now)
        self._hint_count += len(hints)

    def _forget_hints(self, folder: str) -> None:
        self._hint_count -= len(self._hints.pop(folder, ()))
        self.muted.discard(folder)

    def look_again(self, folder: str, at: float) -> bool:
        """Have a folder read at some time. True if that is sooner than it would have been."""
        is_sooner = at < self._due.get(folder, at + 1)
        if is_sooner:
            self._due[folder] = at
        return is_sooner

    def next_time(self) -> float | None:
        """When there will be work, if nothing more happens."""
        return 0.0 if any(self._work) else min(self._due.values(), default=None)

    def take_work(self, now: float) -> Due:
        """Take all the work that is due."""
        work, self._work = self._work, Due(set(), set())
        due = [folder for folder, at in self._due.items() if at <= now]
        work.folders.update(due)
        for folder in due:
            del self._due[folder]
        return work

    def take_hints(self, folder: str, read_at: float) -> dict[str, FileHint]:
        """The hints for a folder's files. Those that a read at `read_at` has used up are forgotten."""
        hints = self._hints.pop(folder, {})
        lasting = {
            name: hint
            for name, hint in hints.items()
            if hint.at > read_at or (hint.writer is Writer.BUSY and hint.at + self._settle > read_at)
        }
        self._hint_count -= len(hints) - len(lasting)
        if lasting:
            self._hints[folder] = lasting
        return hints

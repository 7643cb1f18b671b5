"""Collects a watch's events: where it has to look next, when, and what is known about each file's writer.

How it works: the feed calls `Inbox.receive` for each change, on whichever thread drains it. Changes to the same
name merge, so the inbox stays small however long the consumer takes. Whether a change matters depends on what the
watch knows of its folder, and a rescan may be about to change that. So the changes that arrive during a rescan
are put aside, and sorted once it has ended.

Locks: the feed's lock guards the inbox. The event loop never takes it: it only sets `wake` and asks `due`.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from enum import Enum, auto

from aioglob._feed.events import EventKind, FolderEvent
from aioglob._fs.paths import folders_at_and_above, name_of, parent_of
from aioglob._watch.state.finishing import NO_HINT, OPEN, PERHAPS_ONLY_TIMES, WRITTEN, Hint, Timing, Writer

_MOST_NAMES = 100_000
"""Past this many names, the inbox keeps only which files are being written, and everything is rescanned."""
_LONGEST_DELAY = 1.0
"""How many seconds longer than `debounce` a batch waits for quiet."""

ABOUT_CONTENT = (EventKind.WRITTEN, EventKind.CLOSED, EventKind.TOUCHED)
"""The changes after which a name still stands for the same entry."""


class Reach(Enum):
    """How much a change can bear on."""

    NOTHING = auto()
    ENTRY = auto()
    """The entry that it names, and all below it."""
    FOLDER = auto()
    """The folder in which it happened, and all below it."""
    EVERYTHING = auto()


class Backlog:
    """What has to be looked at. Folders are given by their real paths."""

    def __init__(self) -> None:
        self.names: dict[str, dict[str, bool]] = {}
        """The entries of each folder, and whether each is to be rescanned with all that is below it."""
        self.folders: set[str] = set()
        self.touched: set[str] = set()
        """The folders whose permissions may have changed."""
        self.is_everything = False
        self.size = 0

    def add(self, folder: str, name: str, is_deep: bool) -> None:
        """Add an entry."""
        names = self.names.setdefault(folder, {})
        self.size += name not in names
        names[name] = is_deep or names.get(name, False)

    def goes_into(self, folder: str) -> bool:
        """Whether a folder is, or lies below, an entry that is to be rescanned with all below it."""
        ways = folders_at_and_above(folder) if self.names else ()
        return any(self.names.get(parent_of(each), {}).get(name_of(each)) for each in ways)


class Inbox:
    """The events of one watch. `reach_of` says how much a change can bear on.

    `on_new_folder` hears of each folder that is made or moved in, even during a rescan. It then hears of it again
    afterwards, since only that rescan may have made its parent known.
    """

    def __init__(
        self, timing: Timing, reach_of: Callable[[FolderEvent], Reach], on_new_folder: Callable[[FolderEvent], None]
    ) -> None:
        self._on_new_folder = on_new_folder
        self._timing = timing
        self._reach_of = reach_of
        self._backlog = Backlog()
        self._put_aside: dict[FolderEvent, float] | None = None
        self._hints: dict[str, dict[str, Hint]] = {}
        self._renamed: dict[int, Hint] = {}
        """The hints of the open files that are between two names, by the rename's cookie."""
        self._hints_made = 0
        self._soonest = math.inf
        self._first_change = self._last_change = -math.inf
        self.wake: Callable[[], object] | None = None
        """Tells the waiting consumer that there is something to do sooner than it thought."""

    def receive(self, change: FolderEvent) -> None:
        """Take note of a change."""
        now = time.monotonic()
        if change.kind is EventKind.ANYTHING and not change.name:
            hints = self._hints.get(change.folder, {})
            hints.update({name: hint.after(EventKind.ANYTHING, now) for name, hint in hints.items()})
        elif change.name and not change.is_folder:
            self._update_hint(change, now)
        self._announce_if_new_folder(change)
        self._sort_or_put_aside(change, now)

    def receive_tip(self, change: FolderEvent) -> None:
        """Take note of a change that may be late or wrong. Of a file's writer, it shows only that it is not quiet."""
        now = time.monotonic()
        if not change.is_folder:
            self._update_hint(change._replace(kind=EventKind.ANYTHING), now)
        self._sort_or_put_aside(change, now)

    def _sort_or_put_aside(self, change: FolderEvent, now: float) -> None:
        if self._put_aside is None:
            self._sort(change, now)
        elif len(self._put_aside) < _MOST_NAMES:
            self._put_aside[change._replace(cookie=0)] = now
        else:
            self.look_at_everything()

    def _announce_if_new_folder(self, change: FolderEvent) -> None:
        if change.is_folder and change.kind in (EventKind.CREATED, EventKind.MOVED_IN):
            self._on_new_folder(change)

    # Writers

    def _update_hint(self, change: FolderEvent, now: float) -> None:
        if self._hints_made > _MOST_NAMES:
            self._trim_hints()
        hints = self._hints.setdefault(change.folder, {})
        hint = hints.get(change.name, NO_HINT)
        self._hints_made += hint is NO_HINT
        if change.kind is EventKind.REMOVED:
            if change.cookie and hint.writer in OPEN:
                self._renamed[change.cookie] = hint
            hint = NO_HINT
        elif change.kind is EventKind.MOVED_IN:
            hint = self._renamed.pop(change.cookie, NO_HINT)
        hints[change.name] = hint.after(change.kind, now)

    def _trim_hints(self) -> None:
        """Bound the hints. Those of links that do not match would stay for ever, since no close ends them."""
        self._renamed, self._hints_made = {}, 0
        if sum(map(len, self._hints.values())) > _MOST_NAMES:
            self._hints = {
                folder: {name: hint for name, hint in hints.items() if hint.writer in WRITTEN}
                for folder, hints in self._hints.items()
            }

    def _drop_hint(self, folder: str, name: str) -> None:
        hints = self._hints.get(folder, {})
        hints.pop(name, None)
        if not hints:
            self._hints.pop(folder, None)

    def hints_for(self, folder: str, names: Collection[str] | None) -> dict[str, Hint]:
        """The hints for some of a folder's files, or for all. This needs no lock."""
        hints = self._hints.get(folder, {})
        return hints.copy() if names is None else {name: hint for name in names if (hint := hints.get(name))}

    def forget(self, folder: str, names: Iterable[str] | None, looked_at: float) -> None:
        """Drop the hints that a look has used up. A hint from after the look is kept for the next."""
        for name, hint in self.hints_for(folder, None if names is None else list(names)).items():
            if hint.last_at <= looked_at:
                self._drop_hint(folder, name)

    # Where to look

    def _sort(self, change: FolderEvent, at: float) -> None:
        folder, kind, name = change.folder, change.kind, change.name
        if kind is EventKind.TOUCHED and not name:
            self._backlog.touched.add(folder)
            self.expect(at)
            return
        reach, hint = self._reach_of(change), self._hints.get(folder, {}).get(name, NO_HINT)
        may_be_a_change_of_times = hint.writer in PERHAPS_ONLY_TIMES and at < hint.closed_at + _LONGEST_DELAY
        if reach is Reach.NOTHING:
            # In a new folder every change counts, since only its rescan can say which of its files match.
            is_in_a_new_folder = self._backlog.goes_into(folder)
            if is_in_a_new_folder:
                self._last_change = max(self._last_change, at)
            # An open file is followed even if it is no match, since it may get a name that is one.
            if hint.writer not in OPEN and not (is_in_a_new_folder and hint.writer is Writer.DONE):
                self._drop_hint(folder, name)
            return
        if self._first_change == -math.inf:
            self._first_change = at
        self._last_change = max(self._last_change, at)
        if reach is Reach.EVERYTHING:
            self.look_at_everything()
        elif reach is Reach.FOLDER:
            self.look_at_folder(folder, at)
        elif kind is EventKind.WRITTEN and not may_be_a_change_of_times:
            # Until its close, a file needs a look only to be mentioned as unfinished.
            self.look_at(folder, name, False, at + min(self._timing.settle, self._timing.patience))
        else:
            self.look_at(folder, name, kind not in ABOUT_CONTENT, at)

    def look_at(self, folder: str, name: str, is_deep: bool, at: float = 0.0) -> None:
        """Have an entry looked at from some time on. If `is_deep`, all that is below it is rescanned too."""
        self._backlog.add(folder, name, is_deep)
        if self._backlog.size > _MOST_NAMES:
            self.look_at_everything()
        self.expect(at)

    def look_at_folder(self, folder: str, at: float = 0.0) -> None:
        """Have a folder and all below it rescanned from some time on."""
        self._backlog.folders.add(folder)
        self.expect(at)

    def look_at_everything(self) -> None:
        """Have the query run again."""
        self._backlog = Backlog()
        self._backlog.is_everything = True
        self.expect(0.0)

    def expect(self, at: float) -> None:
        """Have a rescan begin at some time, or sooner."""
        if at < self._soonest:
            self._soonest = at
            if self.wake:
                with suppress(RuntimeError):  # Its event loop may have closed.
                    self.wake()

    def due(self, other_work_at: float) -> float:
        """When the next rescan should begin, which is once there is work and the matches are quiet."""
        ready, debounce = min(self._soonest, other_work_at), self._timing.debounce
        latest = max(ready, self._first_change + debounce) + _LONGEST_DELAY
        return max(ready, min(self._last_change + debounce, latest))

    def begin_rescan(self) -> Backlog:
        """Take the backlog."""
        backlog, self._backlog, self._put_aside = self._backlog, Backlog(), {}
        self._soonest, self._first_change = math.inf, -math.inf
        return backlog

    def end_rescan(self) -> None:
        """Sort the changes that came during the rescan."""
        put_aside, self._put_aside = self._put_aside or {}, None
        for change, at in put_aside.items():
            self._announce_if_new_folder(change)
            self._sort(change, at)

    @property
    def is_rescanning(self) -> bool:
        """Whether a rescan is under way."""
        return self._put_aside is not None

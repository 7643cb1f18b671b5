"""Decides when a file is finished. All that bears on the decision is in this file, which needs no disk and no clock.

The decision takes three steps:

1. Events move a file from one `Writer` state to the next. The state is part of the file's `History`.
2. A look at the file gives a `Sighting`, which may correct the state. For example, a file that was created and
   never written cannot have content. If it has, it is a new name for an old file, and no close will ever come.
3. The corrected state says for how long the file must be quiet: `patience` while a writer has the file open,
   `debounce` once the writer is done, and `settle` if nothing is known. `finished_at` gives the result.

A writer may have opened its file before the folder was watched. So where only `settle` says that a file is finished,
`is_in_doubt` has the system asked for a writer. A folder is judged as a file without events, for all that is below it.

A file is never opened to ask whether it has a writer. Closing the file again would drop the process's own POSIX locks
on it, which corrupts SQLite. On Windows, a writer that opened the file meanwhile would get an error.

All times are by `time.monotonic`, unless they are called an mtime or a ctime.
"""

import math
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from aioglob._feed.events import EventKind, FolderEvent
from aioglob._fs.status import Status
from aioglob._watch.state.files import UNKNOWN_IDENTITY, Entry

_EVENT_DELAY = 0.5
"""An event is taken to reach the watch within so many seconds."""
_RETIMING_WINDOW = 1.0
"""For so many seconds from `History.closed_at` on, a write event may be no more than a change of the mtime."""
_MOST_HISTORIES = 100_000


class Timing(NamedTuple):
    """The options of a watch that are lengths of time, in seconds. The manual says what each means."""

    settle: float
    debounce: float
    patience: float
    poll_interval: float | None


# Step 1: what events show


class Writer(Enum):
    """What events have shown about whoever writes a file."""

    UNSEEN = auto()
    """There was no event."""
    CREATED = auto()
    """The file was created, and not yet written or closed. It may be a link, which nobody will ever close."""
    CREATED_AND_RENAMED = auto()
    """The same, and then the file got another name."""
    WRITING = auto()
    """The file was created and written, and not yet closed."""
    WRITTEN_AFTER_A_CLOSE = auto()
    """A write event followed a close. A file in the next state also gets here when it is renamed."""
    WRITTEN_OUT_OF_THE_BLUE = auto()
    """A write event is the first sign of a writer. That is the usual way for a reported file to be rewritten."""
    DONE = auto()
    """The file was closed, or renamed into place."""
    TOUCHED = auto()
    """Only the file's times or permissions were set."""
    GONE = auto()
    """The file was removed or renamed. A look that still saw the file came before that."""
    LOST = auto()
    """A close may have been missed. Events were lost, or they come from watchdog, which never tells of a close."""


_PERHAPS_ONLY_RETIMED = (Writer.WRITTEN_AFTER_A_CLOSE, Writer.WRITTEN_OUT_OF_THE_BLUE)
"""Linux sends a write event, and no close, when only an mtime is set. In these states that may be all there was."""

_WRITTEN = (Writer.WRITING, *_PERHAPS_ONLY_RETIMED)
"""The states in which a write event has come, and no close."""

_OPEN = (Writer.CREATED, Writer.CREATED_AND_RENAMED, *_WRITTEN)
"""The states in which a close is expected."""

_UNKNOWN = (Writer.UNSEEN, Writer.LOST)
"""The states in which events say nothing of a writer."""


class _Transition(NamedTuple):
    """The state that one kind of event leads to."""

    usual: Writer
    exceptions: dict[Writer, Writer]
    """For a file that is in one of these states, the event leads to the state beside it instead."""


_TRANSITIONS = {
    EventKind.CREATED: _Transition(Writer.CREATED, {}),
    EventKind.WRITTEN: _Transition(
        Writer.WRITING,
        {
            Writer.DONE: Writer.WRITTEN_AFTER_A_CLOSE,
            Writer.WRITTEN_AFTER_A_CLOSE: Writer.WRITTEN_AFTER_A_CLOSE,
            Writer.UNSEEN: Writer.WRITTEN_OUT_OF_THE_BLUE,
            Writer.TOUCHED: Writer.WRITTEN_OUT_OF_THE_BLUE,
            Writer.LOST: Writer.WRITTEN_OUT_OF_THE_BLUE,
            Writer.WRITTEN_OUT_OF_THE_BLUE: Writer.WRITTEN_OUT_OF_THE_BLUE,
        },
    ),
    EventKind.CLOSED: _Transition(Writer.DONE, {}),
    EventKind.REMOVED: _Transition(Writer.GONE, {}),
    EventKind.ANYTHING: _Transition(Writer.LOST, {}),
    EventKind.MOVED_IN: _Transition(
        Writer.DONE,
        {
            Writer.CREATED: Writer.CREATED_AND_RENAMED,
            Writer.CREATED_AND_RENAMED: Writer.CREATED_AND_RENAMED,
            Writer.WRITING: Writer.WRITING,
            Writer.WRITTEN_AFTER_A_CLOSE: Writer.WRITTEN_AFTER_A_CLOSE,
            Writer.WRITTEN_OUT_OF_THE_BLUE: Writer.WRITTEN_AFTER_A_CLOSE,
        },
    ),
    EventKind.TOUCHED: _Transition(Writer.TOUCHED, {state: state for state in Writer if state is not Writer.UNSEEN}),
}


class History(NamedTuple):
    """What events have shown about a file since it was last reported."""

    writer: Writer = Writer.UNSEEN
    first_at: float = math.inf
    """When the first event came."""
    last_at: float = -math.inf
    closed_at: float = -math.inf
    """The last time at which the file had no writer, as far as events tell."""
    is_written: bool = False
    is_replaced: bool = False
    """A file was created under this name or moved to it, so the name may stand for another file than before."""
    is_retimed: bool = False
    """The file's times show that its mtime was set. Only `given_times` finds that out."""

    def after(self, kind: EventKind, at: float) -> "History":
        """The history after one more event."""
        transition = _TRANSITIONS[kind]
        writer = transition.exceptions.get(self.writer, transition.usual)
        was_closed_until_now = writer is Writer.WRITTEN_OUT_OF_THE_BLUE and writer is not self.writer
        return History(
            writer,
            first_at=min(self.first_at, at),
            last_at=at,
            closed_at=at if writer is Writer.DONE or was_closed_until_now else self.closed_at,
            is_written=self.is_written or kind is EventKind.WRITTEN,
            is_replaced=self.is_replaced or kind in (EventKind.CREATED, EventKind.MOVED_IN),
        )

    @property
    def is_open(self) -> bool:
        """Whether a close is expected."""
        return self.writer in _OPEN

    @property
    def needs_times(self) -> bool:
        """Whether it takes `given_times` to tell a write from a change of the mtime."""
        return self.writer in _PERHAPS_ONLY_RETIMED

    def given_times(self, status: Status, clock_offset: float) -> "History":
        """The history with what the file's times show. `clock_offset` is `time.time()` less `time.monotonic()`.

        A real write gives the mtime and the ctime the same value, which lies after the last close. So an mtime counts
        as backdated only if it lies before both the ctime and the close. Neither test is enough alone: a rename or
        `chmod` of an open file moves the ctime, and the event for a close can come late.
        """
        mtime = status.mtime / 1e9
        ctime = status.ctime / 1e9
        is_backdated = mtime + _EVENT_DELAY < min(ctime, self.closed_at + clock_offset)
        is_dated_ahead = mtime - _EVENT_DELAY > ctime  # An example is a file from a zip of another time zone.
        return self._replace(is_retimed=is_backdated or is_dated_ahead)


NO_HISTORY = History()


class Histories:
    """The history of each file that has had an event, by the file's real folder and its name.

    The inbox changes the histories under its lock. Any thread may call `in_folder` without that lock.
    """

    def __init__(self) -> None:
        self._by_folder: dict[str, dict[str, History]] = {}
        self._being_renamed: dict[int, History] = {}
        """The histories of open files that have lost one name and not yet got the next, by the rename's cookie."""
        self._made_since_trim = 0

    def record(self, event: FolderEvent, at: float) -> None:
        """Add an event to the history of the file that it names. An open file keeps its history through a rename."""
        if self._made_since_trim > _MOST_HISTORIES:
            self._trim()
        histories = self._by_folder.setdefault(event.folder, {})
        history = histories.get(event.name, NO_HISTORY)
        if history is NO_HISTORY:
            self._made_since_trim += 1
        if event.kind is EventKind.REMOVED:
            if event.cookie and history.is_open:
                self._being_renamed[event.cookie] = history
            history = NO_HISTORY
        elif event.kind is EventKind.MOVED_IN:
            history = self._being_renamed.pop(event.cookie, NO_HISTORY)
        histories[event.name] = history.after(event.kind, at)

    def record_a_writer(self, folder: str, name: str, looked_at: float) -> None:
        """Record that the system knows of a writer. An event from after the look knows better, and may be the close."""
        history = self.of(folder, name)
        if history.last_at <= looked_at:
            self._by_folder.setdefault(folder, {})[name] = history._replace(writer=Writer.WRITING)

    def record_lost_events(self, folder: str, at: float) -> None:
        """Record that any file of a folder may have been closed unseen."""
        histories = self._by_folder.get(folder, {})
        histories.update({name: history.after(EventKind.ANYTHING, at) for name, history in histories.items()})

    def _trim(self) -> None:
        """Bound the memory, by keeping only the files that are being written.

        Otherwise the history of each new link that does not match would stay for ever, since nobody closes a link.
        """
        self._being_renamed = {}
        self._made_since_trim = 0
        if sum(len(histories) for histories in self._by_folder.values()) > _MOST_HISTORIES:
            self._by_folder = {
                folder: {name: history for name, history in histories.items() if history.writer in _WRITTEN}
                for folder, histories in self._by_folder.items()
            }

    def of(self, folder: str, name: str) -> History:
        """The history of one file."""
        return self._by_folder.get(folder, {}).get(name, NO_HISTORY)

    def in_folder(self, folder: str, names: Collection[str] | None = None) -> dict[str, History]:
        """The histories of some of a folder's files, or of all. A file without events is left out."""
        histories = self._by_folder.get(folder, {})
        if names is None:
            return histories.copy()
        return {name: history for name in names if (history := histories.get(name))}

    def forget_unless_needed(self, folder: str, name: str, is_in_a_new_folder: bool) -> None:
        """Forget the history of a file that is not known to match, unless it may still be needed.

        A file may be renamed to a match while it is still open, so an open file keeps its history. A closed file needs
        none, since a rename into place counts as done by itself. In a new folder any file may turn out to match, and
        a close that was seen there spares the file the wait for `settle`.
        """
        history = self.of(folder, name)
        is_closed_in_a_new_folder = is_in_a_new_folder and history.writer is Writer.DONE
        if not (history.is_open or is_closed_in_a_new_folder):
            self._forget(folder, name)

    def forget_used(self, folder: str, names: Collection[str], looked_at: float) -> None:
        """Forget the histories that a look has used. One with an event from after the look is kept for the next."""
        for name, history in self.in_folder(folder, names).items():
            if history.last_at <= looked_at:
                self._forget(folder, name)

    def forget_folder(self, folder: str) -> None:
        """Forget the histories of a folder that is no longer watched."""
        self._by_folder.pop(folder, None)

    def _forget(self, folder: str, name: str) -> None:
        histories = self._by_folder.get(folder, {})
        histories.pop(name, None)
        if not histories:
            self._by_folder.pop(folder, None)


def look_due_at(kind: EventKind, at: float, history: History, timing: Timing) -> float:
    """When to look at a matching file, after an event of some kind has come for it.

    A file that is being written cannot be reported before its close, which is an event of its own. Until then a look
    serves only to list the file as unfinished, and that can wait.

    The exception is a write that may be no more than a new mtime, since no close would follow that. So the first write
    to a file that was reported earlier gets a look at once.
    """
    may_be_only_retimed = history.needs_times and at < history.closed_at + _RETIMING_WINDOW
    if kind is EventKind.WRITTEN and not may_be_only_retimed:
        return at + min(timing.settle, timing.patience)
    return at


# Step 2: what a look shows


class Sighting(NamedTuple):
    """What a look has shown of a file."""

    now: Entry
    quiet_since: float
    """From when on the file is known not to have changed."""
    before: Entry | None = None
    """The file as it was last reported."""
    is_resized: bool = False
    """The size differs from the one that was last reported, or without a report, from the one that was first seen."""
    has_a_writer: bool = False
    """The system was asked, and says that a process has the file open for writing."""


def sighting_of_a_match(
    history: History,
    now: Entry,
    before: Entry | None,
    *,
    first_size: int,
    seen_since: float,
    modified_at: float,
    is_hard_linked: bool,
) -> Sighting:
    """Work out what the looks at a match have shown.

    The first look found `first_size`, and every look from `seen_since` on has found the file as it is `now`.
    `modified_at` is the moment that the file's mtime stands for. It is infinite where mtimes prove nothing, because a
    server's clock may be behind, or a copying program may backdate the file.
    """
    # A truncation shows in the size a moment before it moves the mtime or sends its event.
    had_content = history.is_written or (before is not None and before.size > 0)
    is_just_emptied = had_content and not now.size
    quiet_since = seen_since if is_just_emptied else min(seen_since, modified_at)

    # `ln old new` sends the same event as creating `new` does, but no writer follows. So `new` counts as a link.
    is_older_than_its_name = history.is_replaced and quiet_since + _EVENT_DELAY < history.first_at
    if is_hard_linked and is_older_than_its_name:
        now = now._replace(is_link=True)

    earlier_size = before.size if before else first_size
    return Sighting(now, quiet_since, before, is_resized=now.size != earlier_size)


def sighting_of_a_rule_file(history: History, size: int, seen_since: float) -> Sighting:
    """Work out what is known of an ignore or deny file whose present text was first read at `seen_since`.

    Exact events say when the file last changed. Without them only time can vouch for the text. The same holds for an
    empty file, since a truncation shows a moment before its event does.
    """
    has_exact_events = history.writer not in _UNKNOWN
    quiet_since = -math.inf if size and has_exact_events else seen_since
    return Sighting(Entry(size, mtime=0.0, identity=UNKNOWN_IDENTITY, root_length=0), quiet_since)


def _corrected(history: History, sighting: Sighting) -> Writer:
    """The state of a file, less what its sighting disproves."""
    writer = history.writer
    now = sighting.now
    before = sighting.before

    # Some write events stand for no writer. Nobody writes to a link, and setting an mtime sends a write event too.
    if writer in _WRITTEN and now.is_link:
        writer = Writer.UNSEEN
    elif writer is Writer.WRITTEN_AFTER_A_CLOSE and history.is_retimed:
        writer = Writer.DONE
    elif writer is Writer.WRITTEN_OUT_OF_THE_BLUE and history.is_retimed and not sighting.is_resized:
        writer = Writer.TOUCHED

    # Content that came without a write event shows that the events are not the whole story.
    has_content = now.is_link or now.size > 0
    if writer is Writer.CREATED and has_content:
        return Writer.UNSEEN
    if writer is Writer.CREATED_AND_RENAMED and has_content:
        return Writer.DONE
    if writer is Writer.TOUCHED and not (before and before.size == now.size and before.identity == now.identity):
        return Writer.UNSEEN
    return writer


# Step 3: how long to wait


def finished_at(history: History, sighting: Sighting, timing: Timing) -> float:
    """From when on a look may report a file, if nothing more happens to the file.

    The wait counts from the file's last event, as the inbox's wait for `debounce` does. So the two do not add up, and
    the first rescan after a close finds the file finished.
    """
    if not timing.settle:
        return -math.inf
    writer = _corrected(history, sighting)
    if writer in _OPEN or sighting.has_a_writer:
        wait = timing.patience
    elif writer in _UNKNOWN:
        wait = timing.settle
    else:
        wait = timing.debounce
    return max(history.last_at, sighting.quiet_since) + wait


def is_in_doubt(history: History, sighting: Sighting, timing: Timing, looked_at: float) -> bool:
    """Whether a file is finished, but would not be if it had a writer that no event has shown."""
    if _corrected(history, sighting) not in _UNKNOWN:
        return False
    with_a_writer = sighting._replace(has_a_writer=True)
    return finished_at(history, sighting, timing) <= looked_at < finished_at(history, with_a_writer, timing)


def are_finished_by_age(last_modified_at: float, looked_at: float, timing: Timing) -> bool:
    """Whether some files that had no events are all finished, given when the newest of them was modified.

    This is what `finished_at` says of each such file. It spares a first batch a call for every file.
    """
    return not timing.settle or looked_at - last_modified_at >= timing.settle


def are_in_doubt_by_age(last_modified_at: float, looked_at: float, timing: Timing) -> bool:
    """Whether `is_in_doubt` holds for any of the files that `are_finished_by_age` has called finished."""
    return bool(timing.settle) and looked_at - last_modified_at < timing.patience

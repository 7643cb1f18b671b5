"""The state machine that says when a file is finished. It needs no disk and no clock.

Events move a file from state to state. A look at the file may then show that a write event only set its mtime, or
show content that the events do not account for. Either takes some of their worth away. The state that is left says
for how long the file must be quiet.

A file is never opened to ask whether it has a writer. Closing it again would drop the process's own POSIX locks on
it, which corrupts SQLite, and on Windows a writer that opened it meanwhile would get an error.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

from aioglob._feed.events import EventKind
from aioglob._fs.status import Status
from aioglob._watch.state.files import Entry

LONGEST_WAY_OF_AN_EVENT = 0.5
"""The seconds within which an event is taken to reach the inbox."""


class Timing(NamedTuple):
    """The options of a watch that are lengths of time, in seconds. The manual says what each means."""

    settle: float
    debounce: float
    patience: float
    poll_interval: float | None


class Writer(Enum):
    """What events have shown about whoever writes a file."""

    UNSEEN = auto()
    """There was no event."""
    CREATED = auto()
    """It was created, and not yet written or closed. It may be a link, which nobody will ever close."""
    CREATED_AND_RENAMED = auto()
    WRITING = auto()
    WRITTEN_AFTER_A_CLOSE = auto()
    """A write event followed its close, or it was renamed after `WRITTEN_OUT_OF_THE_BLUE`."""
    WRITTEN_OUT_OF_THE_BLUE = auto()
    """A write event is the first sign of a writer. Any close came before the watch, or before the last report."""
    DONE = auto()
    """It was closed, or renamed into place."""
    TOUCHED = auto()
    """Only its times or permissions were set."""
    GONE = auto()
    """It was removed or renamed. A look that still saw it has come too early."""
    LOST = auto()
    """Events were lost, and a close may have been among them. Or they are only tips, which never tell of one."""


PERHAPS_ONLY_TIMES = (Writer.WRITTEN_AFTER_A_CLOSE, Writer.WRITTEN_OUT_OF_THE_BLUE)
"""Linux sends a write event, and no close, when only an mtime is set. In these states that may be all there was."""

WRITTEN = (Writer.WRITING, *PERHAPS_ONLY_TIMES)
"""The states in which a write event has come, and no close."""

OPEN = (Writer.CREATED, Writer.CREATED_AND_RENAMED, *WRITTEN)
"""The states in which a close is expected. They go along when the file is renamed."""

# Each event leads to one state, unless the file was in one of the states that are listed beside it.
_TRANSITIONS: dict[EventKind, tuple[Writer, dict[Writer, Writer]]] = {
    EventKind.CREATED: (Writer.CREATED, {}),
    EventKind.WRITTEN: (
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
    EventKind.CLOSED: (Writer.DONE, {}),
    EventKind.REMOVED: (Writer.GONE, {}),
    EventKind.ANYTHING: (Writer.LOST, {}),
    EventKind.MOVED_IN: (
        Writer.DONE,
        {
            Writer.CREATED: Writer.CREATED_AND_RENAMED,
            Writer.CREATED_AND_RENAMED: Writer.CREATED_AND_RENAMED,
            Writer.WRITING: Writer.WRITING,
            Writer.WRITTEN_AFTER_A_CLOSE: Writer.WRITTEN_AFTER_A_CLOSE,
            Writer.WRITTEN_OUT_OF_THE_BLUE: Writer.WRITTEN_AFTER_A_CLOSE,
        },
    ),
    EventKind.TOUCHED: (Writer.TOUCHED, {state: state for state in Writer if state is not Writer.UNSEEN}),
}

_WITH_UNEXPLAINED_CONTENT = {
    Writer.CREATED: Writer.UNSEEN,
    Writer.CREATED_AND_RENAMED: Writer.DONE,
    Writer.TOUCHED: Writer.UNSEEN,
}


class Hint(NamedTuple):
    """What events have shown about a file since it was last reported. The times are by `time.monotonic`."""

    writer: Writer = Writer.UNSEEN
    first_at: float = math.inf
    last_at: float = -math.inf
    closed_at: float = -math.inf
    """The last time at which it had no writer, as far as events tell."""
    is_written: bool = False
    is_replaced: bool = False
    """Its name was given to it, so it may be another file than the one that had the name before."""
    is_retimed: bool = False
    """A look has shown that its mtime was set. No event sets this."""

    def after(self, kind: EventKind, at: float) -> "Hint":
        """The hint after one more event."""
        usual, exceptions = _TRANSITIONS[kind]
        writer = exceptions.get(self.writer, usual)
        was_closed_until_now = writer is Writer.WRITTEN_OUT_OF_THE_BLUE and writer is not self.writer
        return Hint(
            writer,
            first_at=min(self.first_at, at),
            last_at=at,
            closed_at=at if writer is Writer.DONE or was_closed_until_now else self.closed_at,
            is_written=self.is_written or kind is EventKind.WRITTEN,
            is_replaced=self.is_replaced or kind in (EventKind.CREATED, EventKind.MOVED_IN),
        )

    def given_times(self, status: Status, clock_offset: float) -> "Hint":
        """The hint with what a file's times show. `clock_offset` is the time of day less `time.monotonic`.

        A write gives the mtime and the ctime one value, which lies after the close. Neither test is enough alone: an
        event can come late, and a rename or `chmod` of an open file moves its ctime.
        """
        mtime, ctime = status.mtime / 1e9, status.ctime / 1e9
        is_backdated = mtime + LONGEST_WAY_OF_AN_EVENT < min(ctime, self.closed_at + clock_offset)
        is_dated_ahead = mtime - LONGEST_WAY_OF_AN_EVENT > ctime  # So is a file in a zip from another time zone.
        return self._replace(is_retimed=is_backdated or is_dated_ahead)


NO_HINT = Hint()


class Look(NamedTuple):
    """What stat has shown of a file."""

    now: Entry
    quiet_since: float
    """The time from which it shows no change."""
    before: Entry | None = None
    """The file as it was last reported."""
    is_resized: bool = False
    """Its size is not the one that was last reported, or if it has not been, the one that it was first seen with."""


def _without_a_change_of_times(hint: Hint, look: Look) -> Writer:
    """The state of a file, once the write events that stand for no writer are passed over."""
    if hint.writer in WRITTEN and look.now.is_link:  # Nobody writes to a link, so nobody will close it.
        return Writer.UNSEEN
    if hint.is_retimed and hint.writer is Writer.WRITTEN_AFTER_A_CLOSE:
        return Writer.DONE
    if hint.is_retimed and hint.writer is Writer.WRITTEN_OUT_OF_THE_BLUE and not look.is_resized:
        return Writer.TOUCHED
    return hint.writer


def _has_unexplained_content(writer: Writer, look: Look) -> bool:
    before, now = look.before, look.now
    if writer is Writer.TOUCHED:
        return before is None or (before.size, before.identity) != (now.size, now.identity)
    return now.is_link or now.size > 0


def finished_at(hint: Hint, look: Look, timing: Timing) -> float:
    """From when on a look may report a file, if nothing more happens to it."""
    if not timing.settle or look.now.is_folder:
        return -math.inf
    writer = _without_a_change_of_times(hint, look)
    if _has_unexplained_content(writer, look):
        writer = _WITH_UNEXPLAINED_CONTENT.get(writer, writer)
    if writer in OPEN:
        wait = timing.patience
    elif writer in (Writer.DONE, Writer.TOUCHED, Writer.GONE):
        wait = timing.debounce
    else:
        wait = timing.settle
    return max(hint.last_at, look.quiet_since) + wait

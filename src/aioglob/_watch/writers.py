"""The state machine that says when a file is finished. It needs no disk and no clock.

Events move a file from state to state. A look at the file may then show content that the events do not account
for, which takes some of their worth away. The state that is left says for how long the file must be quiet.
"""

from enum import Enum, auto
from typing import NamedTuple

from aioglob._cache.feed import Happening
from aioglob._watch.files import Entry


class Timing(NamedTuple):
    """The options of a watch that are lengths of time, in seconds. The manual says what each means."""

    settle: float
    debounce: float
    patience: float
    poll_interval: float


class Writer(Enum):
    """What events have shown about whoever writes a file."""

    UNSEEN = auto()
    """There was no event."""
    CREATED = auto()
    """It was created, and not yet written or closed. It may be a link, which nobody will ever close."""
    CREATED_AND_RENAMED = auto()
    WRITING = auto()
    DONE = auto()
    """It was closed, or renamed into place."""
    TOUCHED = auto()
    """Only its times or permissions were set."""
    GONE = auto()
    """It was removed or renamed. A look that still saw it has come too early."""
    LOST = auto()
    """Events were lost, and a close may have been among them."""


OPEN = (Writer.CREATED, Writer.CREATED_AND_RENAMED, Writer.WRITING)
"""The states in which a close is expected. They go along when the file is renamed."""

# Each event leads to one state, unless the file was in one of the states that are listed beside it.
_TRANSITIONS: dict[Happening, tuple[Writer, dict[Writer, Writer]]] = {
    Happening.CREATED: (Writer.CREATED, {}),
    Happening.WRITTEN: (Writer.WRITING, {}),
    Happening.CLOSED: (Writer.DONE, {}),
    Happening.REMOVED: (Writer.GONE, {}),
    Happening.ANYTHING: (Writer.LOST, {}),
    Happening.MOVED_IN: (
        Writer.DONE,
        {
            Writer.CREATED: Writer.CREATED_AND_RENAMED,
            Writer.CREATED_AND_RENAMED: Writer.CREATED_AND_RENAMED,
            Writer.WRITING: Writer.WRITING,
        },
    ),
    Happening.TOUCHED: (Writer.TOUCHED, {state: state for state in Writer if state is not Writer.UNSEEN}),
}

_WITH_UNEXPLAINED_CONTENT = {
    Writer.CREATED: Writer.UNSEEN,
    Writer.CREATED_AND_RENAMED: Writer.DONE,
    Writer.TOUCHED: Writer.UNSEEN,
}


class Hint(NamedTuple):
    """What events have shown about a file since it was last reported. The times are by `time.monotonic`."""

    writer: Writer = Writer.UNSEEN
    first_at: float = float("inf")
    last_at: float = float("-inf")
    is_written: bool = False
    is_replaced: bool = False
    """Its name was given to it, so it may be another file than the one that had the name before."""

    def after(self, happening: Happening, at: float) -> "Hint":
        """The hint after one more event."""
        usual, exceptions = _TRANSITIONS[happening]
        return Hint(
            exceptions.get(self.writer, usual),
            min(self.first_at, at),
            at,
            self.is_written or happening is Happening.WRITTEN,
            self.is_replaced or happening in (Happening.CREATED, Happening.MOVED_IN),
        )


NO_HINT = Hint()


def _has_unexplained_content(writer: Writer, before: Entry | None, now: Entry) -> bool:
    if writer is Writer.TOUCHED:
        return before is None or (before.size, before.identity) != (now.size, now.identity)
    return now.is_link or now.size > 0


def finished_at(hint: Hint, before: Entry | None, now: Entry, quiet_since: float, timing: Timing) -> float:
    """From when on a look may report a file, if nothing more happens to it.

    `before` is the file as it was last reported, and `quiet_since` the time from which stat shows no change.
    """
    if not timing.settle or now.is_folder:
        return float("-inf")
    writer = hint.writer
    if _has_unexplained_content(writer, before, now):
        writer = _WITH_UNEXPLAINED_CONTENT.get(writer, writer)
    if writer in OPEN:
        wait = timing.patience
    elif writer in (Writer.DONE, Writer.TOUCHED, Writer.GONE):
        wait = timing.debounce
    else:
        wait = timing.settle
    return max(hint.last_at, quiet_since) + wait

"""Holds back a match that has changed but is not finished, and says when to look at that match again.

`finishing.py` has the rules. This file gathers what the rules need from a rescan, and from the match's earlier hold.
"""

import math
import time
from collections.abc import Mapping
from posixpath import basename
from typing import NamedTuple

from aioglob._fs import inotify
from aioglob._fs.paths import parent_of
from aioglob._watch.look.census import Below
from aioglob._watch.look.evidence import Writers
from aioglob._watch.look.findings import Findings, FolderFindings, Target
from aioglob._watch.report.difference import Difference
from aioglob._watch.state.files import Entry
from aioglob._watch.state.finishing import History, Sighting, Timing, finished_at, is_in_doubt, sighting_of_a_match

_ABOUT_TO_FINISH = 0.1
"""A file that will be reported within so many seconds is not worth a batch that only lists it as unfinished."""
_UNTIL_THE_NEXT_QUESTION = 1.0
"""The seconds after which the system is asked again about a writer whose close will send no event."""


class Hold(NamedTuple):
    """A file that is being held back. The times are by `time.monotonic`."""

    record: bytes
    """The file as it was last seen."""
    first_size: int
    """The file's size when it was first held."""
    seen_since: float
    """When the file was first seen with this record."""
    mention_at: float
    """When the file causes a batch if it is still held. That happens once, and afterwards this is infinite."""
    due: float
    """When the file has to be looked at again."""
    is_initial: bool
    """The file was there at the start of a watch with `initial=False`.

    If such a file changes while it is held, it was still arriving, and so it is reported as added.
    """
    digest: int | None = None
    """For a folder, the digest of all that was below it."""
    had_a_writer: bool = False
    """The system was asked at the last look, and said that there was a writer."""


class Facts(NamedTuple):
    """All that a rescan has learned beside the matches in each folder."""

    findings: Findings
    below: Mapping[str, Below]
    """The census of each matching folder that has changed or is held, by the folder's shown path."""
    writers: Writers


class Candidate(NamedTuple):
    """One name that was looked at."""

    shown: str
    name: str
    before: bytes | None
    """The record that was last reported, if any was."""
    present: bytes | None
    """The record that the look has found, if the name is that of a match."""
    history: History
    hold: Hold | None
    """How the file has been held so far."""

    @property
    def path(self) -> str:
        """The shown path of the folder, followed by the name."""
        return self.shown + self.name


def modified_at(mtime: float, seen: FolderFindings, difference: Difference) -> float:
    """An mtime in a folder as a time by `time.monotonic`. It is infinite where mtimes prove nothing."""
    return mtime - difference.clock_offset if seen.folder.route.lane.has_true_times else math.inf


class Holding:
    """The decision about one match in one rescan."""

    def __init__(
        self, file: Candidate, seen: FolderFindings, facts: Facts, difference: Difference, timing: Timing
    ) -> None:
        assert file.present
        self._file = file
        self._record = file.present
        self._entry = Entry.of(file.present)
        self._below = facts.below.get(f"{file.path}/")
        self._target: Target | None = facts.findings.targets.get(file.shown, {}).get(file.name)
        self._seen = seen
        self._facts = facts
        self._difference = difference
        self._timing = timing
        self._now = time.monotonic()

    def hold(self) -> Hold | None:
        """How the match is held from now on, or None if the match is finished."""
        if self._entry.is_folder and not self._below:  # The match is a link to a folder, or `settle` is 0.
            return None
        history = self._file.history
        looked_at = self._difference.looked_at
        hold = self._as_seen_now()
        sighting = self._sighting(hold)
        if is_in_doubt(history, sighting, self._timing, looked_at):
            sighting = sighting._replace(has_a_writer=self._has_a_writer())

        due = finished_at(history, sighting, self._timing)
        if due <= looked_at:
            if not hold.had_a_writer:
                return None
            due = self._now  # The writer has just gone, and may have written the end of its file after the look.
        if sighting.has_a_writer and self._would_hear_of_a_close():
            self._facts.writers.follow(self._seen.real, self._file.name)
        elif sighting.has_a_writer:
            # Asking at a whole second lets many files share one pass.
            due = min(due, math.ceil(self._now + _UNTIL_THE_NEXT_QUESTION))
        return self._with_its_mention(hold._replace(due=due, had_a_writer=sighting.has_a_writer))

    def _as_seen_now(self) -> Hold:
        """The earlier hold, or a first one, with what this look has seen."""
        digest = self._below.digest if self._below else None
        hold = self._file.hold
        if hold is None:
            mention_at = min(self._now, self._file.history.first_at) + self._timing.settle
            seen_since = min(self._now, self._modified_at()) if self._below else self._now
            return Hold(
                self._record, self._entry.size, seen_since, mention_at, math.inf, is_initial=False, digest=digest
            )
        if hold.record == self._record and hold.digest == digest:
            return hold
        return hold._replace(record=self._record, digest=digest, seen_since=self._now)

    def _modified_at(self) -> float:
        mtime = self._entry.mtime
        if self._target:
            mtime = max(mtime, self._target.mtime)
        if self._below:
            mtime = max(mtime, self._below.newest)
        return modified_at(mtime, self._seen, self._difference)

    def _sighting(self, hold: Hold) -> Sighting:
        file = self._file
        return sighting_of_a_match(
            file.history,
            self._entry,
            Entry.of(file.before) if file.before else None,
            first_size=hold.first_size,
            seen_since=hold.seen_since,
            # A program that copies a folder backdates each file that it has written. So a folder's mtimes count only
            # when the folder is first seen, and after that only censuses that agree do.
            modified_at=math.inf if self._below else self._modified_at(),
            is_hard_linked=file.path in self._facts.findings.hard_linked,
        )

    def _has_a_writer(self) -> bool:
        """Whether a process is writing the file, the file that a link leads to, or any file below a folder."""
        writers = self._facts.writers
        if self._below:
            return writers.is_any_below(self._below)
        if self._target:
            return writers.has_one(parent_of(self._target.real), basename(self._target.real), self._target.inode)
        return not self._entry.is_link and writers.has_one(
            self._seen.real, self._file.name, self._entry.identity or None
        )

    def _would_hear_of_a_close(self) -> bool:
        is_written_elsewhere = self._below or self._target
        return inotify.IS_AVAILABLE and self._seen.folder.is_watched and not is_written_elsewhere

    def _with_its_mention(self, hold: Hold) -> Hold:
        """A match that stays held for longer than `settle` causes one batch, in which it is listed as unfinished."""
        if hold.mention_at + _ABOUT_TO_FINISH >= hold.due:
            return hold
        if hold.mention_at > self._now:
            return hold._replace(due=hold.mention_at)
        self._difference.mentions_a_held_file = True
        return hold._replace(mention_at=math.inf)

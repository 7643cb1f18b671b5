"""The files that a watch has reported, those that it holds back, and how a rescan's notes change both.

A file that has changed is reported once `writers.finished_at` allows it. Until then it stays as it was last
reported, and is looked at again when its time has come.
"""

import math
import time
from collections.abc import Callable, Collection, Mapping
from enum import Enum, auto
from typing import NamedTuple

from aioglob._watch.look.findings import FolderNotes, Notes
from aioglob._watch.state.files import (
    FROM_A_RECORD,
    Entry,
    FileTable,
    FolderFiles,
    changed,
    count_of,
    holds,
    items_in,
    items_of,
    look_up,
    names_with_identity,
    packed,
    united,
)
from aioglob._watch.state.finishing import LONGEST_WAY_OF_AN_EVENT, NO_HINT, OPEN, Hint, Look, Timing, finished_at
from aioglob._watch.state.folders import is_at_or_below

_RECORD_TOLERANCE = 0.001001
"""A database may round a time to milliseconds. The last digit allows for the error of a float."""
_ABOUT_TO_FINISH = 0.1
"""A file that will be reported within so many seconds is not worth a batch that mentions it."""


class Hold(NamedTuple):
    """A file that is being held back. The times are by `time.monotonic`."""

    record: bytes
    """The file as it was last seen."""
    first_size: int
    """Its size when it was first held."""
    seen_since: float
    """When it was first seen so."""
    mention_at: float
    """When it causes a batch if it is still held. That happens once, and then this is infinite."""
    due: float
    """When it has to be looked at again."""
    is_initial: bool
    """It was there from the start, which the consumer did not want to hear of. If it changes, it was still arriving."""


class Verdict(Enum):
    """What has become of a file that is not held back."""

    UNCHANGED = auto()
    ADDED = auto()
    MODIFIED = auto()
    REMOVED = auto()


class _File(NamedTuple):
    """A name that was looked at, with its record as it was reported and as it is now, if it has one."""

    path: str
    before: bytes | None
    now: bytes | None
    hint: Hint


class Difference:
    """What one rescan, which began at `looked_at`, has found to be changed. The files are by shown folder."""

    def __init__(self, looked_at: float, notes: Notes) -> None:
        self.looked_at = looked_at
        self.notes = notes
        self.clock_offset = time.time() - time.monotonic()
        self.added: dict[str, FolderFiles] = {}
        self.modified: dict[str, FolderFiles] = {}
        self.removed: dict[str, FolderFiles] = {}
        self.written: set[str] = set()
        """The paths of the added files that were seen to be written, so that they were not just renamed."""
        self.mentions_a_held_file = False
        self.used_hints: dict[str, set[str]] = {}
        """The names whose hints have served their purpose, by real folder."""
        self.needed_hints: dict[str, set[str]] = {}
        """Those that are still needed, perhaps only under another shown path of the folder."""

    def __bool__(self) -> bool:
        return bool(self.added or self.modified or self.removed)


def _differ(before: Entry, now: Entry) -> bool:
    """Whether stat shows that a file was written or replaced."""
    if before.identity == FROM_A_RECORD:
        return before.size != now.size or abs(before.mtime - now.mtime) > _RECORD_TOLERANCE
    is_another = bool(before.identity and now.identity) and before.identity != now.identity
    is_same_kind = (before.is_folder, before.is_link) == (now.is_folder, now.is_link)
    return is_another or not is_same_kind or (before.size, before.mtime) != (now.size, now.mtime)


def _differing(before: FolderFiles, now: FolderFiles) -> set[str]:
    """The names whose records are not the same. It goes chunk by chunk, so that other threads get their turn."""
    if before == now:
        return set()
    left: dict[str, bytes] = {}
    for chunk in before:
        left.update(items_of(chunk))
    names = {name for name, record in items_in(now) if left.pop(name, None) != record}
    return names.union(left)


class KnownFiles:
    """What the consumer has been told, and what it is yet to be told.

    `could_match` picks from a folder's names those that the query could match, whether or not they exist.
    """

    def __init__(self, timing: Timing, could_match: Callable[[str, list[str]], Collection[str]]) -> None:
        self._timing = timing
        self._could_match = could_match
        self.reported = FileTable()
        self.held: dict[str, dict[str, Hold]] = {}
        self.ignored: dict[str, FolderFiles] = {}
        self.ignored_count = 0

    def next_due(self, lost: Collection[str]) -> float:
        """When the first held file has to be looked at, of those that can be."""
        reachable = (holds for shown, holds in self.held.items() if not is_at_or_below(shown, lost))
        return min((hold.due for holds in reachable for hold in holds.values()), default=math.inf)

    def due_at(self, now: float) -> dict[str, set[str]]:
        """The names of the held files whose time has come, by shown path."""
        due = {shown: {name for name, hold in holds.items() if hold.due <= now} for shown, holds in self.held.items()}
        return {shown: names for shown, names in due.items() if names}

    def unfinished(self) -> dict[str, FolderFiles]:
        """The held files, as they were last seen."""
        return {shown: packed((name, held[name].record) for name in sorted(held)) for shown, held in self.held.items()}

    def accept(self, shown: str, noted: FolderNotes, files: FolderFiles) -> None:
        """Take a folder's files as known without reporting them. Some may be arriving, if its times prove nothing."""
        self.reported.put(shown, files)
        self._update_ignored(shown, noted, files)
        if files and self._timing.settle and not noted.folder.route.lane.has_true_times:
            now = time.monotonic()
            due = now + self._timing.settle
            held = {
                name: Hold(record, entry.size, seen_since=now, mention_at=due, due=due, is_initial=True)
                for name, record in items_in(files)
                if not (entry := Entry.of(record)).is_folder
            }
            if held:
                self.held[shown] = held

    def remove(self, shown: str, difference: Difference) -> None:
        """Report all of a folder's files as removed."""
        self._report_removed(shown, self.reported.get(shown), difference)
        self.reported.put(shown, ())
        self.held.pop(shown, None)
        self.ignored_count -= count_of(self.ignored.pop(shown, ()))

    def _report_removed(self, shown: str, files: FolderFiles, difference: Difference) -> None:
        rows = names_with_identity(files, FROM_A_RECORD)
        if rows:  # The caller's record may hold files that this query has nothing to do with.
            files = changed(files, dict.fromkeys(set(rows).difference(self._could_match(shown, rows))))
        if files:
            difference.removed[shown] = files

    def _update_ignored(self, shown: str, noted: FolderNotes, files: FolderFiles) -> None:
        before, now = self.ignored.get(shown, ()), united(list(noted.ignored))
        if now and len(noted.folder.entrances) > 1:  # What one way into the folder hides, another may list.
            now = packed(item for item in items_in(now) if not holds(files, item[0]))
        if noted.names is not None:
            now = changed(before, dict.fromkeys(look_up(before, noted.names)) | dict(items_in(now)))
        if now != before:
            self.ignored_count += count_of(now) - count_of(before)
            self.ignored[shown] = now

    def update(
        self,
        shown: str,
        noted: FolderNotes,
        files: FolderFiles,
        hints: Mapping[str, Hint],
        unknown: Collection[str],
        difference: Difference,
    ) -> None:
        """Report what has changed in a folder and is finished. Of the `unknown` names, stat could tell nothing."""
        self._update_ignored(shown, noted, files)
        known, held = self.reported.get(shown), self.held.get(shown, {})
        if files and not (known or held or hints or unknown) and self._is_all_quiet(noted, difference):
            difference.added[shown] = files
            self.reported.put(shown, files)
            return
        names = {*_differing(known, files), *hints, *held} if noted.names is None else noted.names
        if not names:
            return
        records_before, records_now = look_up(known, names), look_up(files, names)
        by_verdict: dict[Verdict, dict[str, bytes]] = {verdict: {} for verdict in Verdict}
        for name in sorted(names):
            file = _File(shown + name, records_before.get(name), records_now.get(name), hints.get(name, NO_HINT))
            if name in unknown and not (file.now and Entry.of(file.now).size >= 0):
                if name in held:  # It is lost, so the polls will look at it.
                    held[name] = held[name]._replace(due=math.inf)
                continue
            verdict = self._judge(file, held.pop(name, None), noted, difference)
            if isinstance(verdict, Hold):
                held[name] = verdict
                difference.needed_hints.setdefault(noted.real, set()).add(name)
                continue
            if record := file.now or file.before:
                by_verdict[verdict][name] = record
            # A file that is open and no match may become one, by growing or because a rule changes.
            if file.hint is not NO_HINT and (file.now or file.hint.writer not in OPEN):
                difference.used_hints.setdefault(noted.real, set()).add(name)
        self._apply(shown, by_verdict, held, difference)

    def _is_all_quiet(self, noted: FolderNotes, difference: Difference) -> bool:
        """Whether the times alone show that all files are finished. It spares a first batch a look at each."""
        quiet_for = difference.looked_at - (noted.newest - difference.clock_offset)
        return not self._timing.settle or (noted.folder.route.lane.has_true_times and quiet_for >= self._timing.settle)

    def _judge(self, file: _File, earlier: Hold | None, noted: FolderNotes, difference: Difference) -> Verdict | Hold:
        if file.now is None:
            return Verdict.REMOVED
        before, hint = Entry.of(file.before) if file.before else None, file.hint
        is_changed = not before or _differ(before, Entry.of(file.now)) or hint.is_written or hint.is_replaced
        is_initial = earlier is not None and earlier.is_initial
        if is_changed or is_initial:
            hold = self._hold(file.path, noted, before, file.now, hint, earlier, difference)
            if hold:
                return hold
        if hint.is_written:
            difference.written.add(file.path)
        if not is_changed:
            return Verdict.UNCHANGED
        return Verdict.MODIFIED if before and not is_initial else Verdict.ADDED

    def _apply(
        self, shown: str, by_verdict: dict[Verdict, dict[str, bytes]], held: dict[str, Hold], difference: Difference
    ) -> None:
        added, modified, removed = by_verdict[Verdict.ADDED], by_verdict[Verdict.MODIFIED], by_verdict[Verdict.REMOVED]
        # The record of an unchanged file is taken too, since it may have come from a checkpoint without an identity.
        changes = {**by_verdict[Verdict.UNCHANGED], **added, **modified, **dict.fromkeys(removed)}
        self.reported.put(shown, changed(self.reported.get(shown), changes))
        self.held[shown] = held
        if not held:
            del self.held[shown]
        self._report_removed(shown, packed(removed.items()), difference)
        for reported, records in ((difference.added, added), (difference.modified, modified)):
            if records:
                reported[shown] = packed(records.items())

    def _hold(
        self,
        path: str,
        noted: FolderNotes,
        before: Entry | None,
        record: bytes,
        hint: Hint,
        earlier: Hold | None,
        difference: Difference,
    ) -> Hold | None:
        """How a changed file is held from now on, or None if it is finished."""
        entry, now = Entry.of(record), time.monotonic()
        quiet_since = seen_since = earlier.seen_since if earlier and earlier.record == record else now
        # A truncation shows in the size a moment before it moves the mtime or sends its event.
        is_emptied = not entry.size and (hint.is_written or (before is not None and before.size > 0))
        # Elsewhere a server's clock may be behind, or a copying program may backdate the file.
        if noted.folder.route.lane.has_true_times and not is_emptied:
            mtime = max(entry.mtime, difference.notes.target_times.get(path, entry.mtime))
            quiet_since = min(seen_since, mtime - difference.clock_offset)
        is_older_than_its_name = hint.is_replaced and quiet_since + LONGEST_WAY_OF_AN_EVENT < hint.first_at
        if path in difference.notes.hard_linked and is_older_than_its_name:
            entry = entry._replace(is_link=True)  # No writer has created it.
        first_size = earlier.first_size if earlier else entry.size
        look = Look(entry, quiet_since, before, is_resized=entry.size != (before.size if before else first_size))
        due = finished_at(hint, look, self._timing)
        if due <= difference.looked_at:
            return None
        mention_at = earlier.mention_at if earlier else min(now, hint.first_at) + self._timing.settle
        if mention_at + _ABOUT_TO_FINISH < due:
            if mention_at <= now:
                difference.mentions_a_held_file, mention_at = True, math.inf
            due = min(due, mention_at)
        return Hold(record, first_size, seen_since, mention_at, due, earlier is not None and earlier.is_initial)

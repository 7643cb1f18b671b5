"""The files that a watch has reported, and the rule for when a change is ready to be reported.

A change is ready once the file's writer is known to be done with it, or once the file has been quiet for
`settle` seconds. Until then the file stays as it was last reported, and its folder is looked at again later.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from aioglob._fs.reader import StatColumns
from aioglob._match.names import names_in, section_of
from aioglob._model.match import Stat
from aioglob._walk.found import Found
from aioglob._watch.inbox import FileHint, Writer

Snapshot = Mapping[str, Sequence[Found]]
"""The reported files by the key of their folder. Each batch is for one folder, and never changes."""


class _File(NamedTuple):
    stats: Stat
    batch: Found
    """It stands for the file's folder and kind."""

    def is_same_kind(self, other: "_File") -> bool:
        """Whether both are files, or both folders, and both links or not."""
        return (self.batch.kind, self.batch.are_links) == (other.batch.kind, other.batch.are_links)


class _Sighting(NamedTuple):
    stats: Stat
    since: float
    """When the file was first seen with these stats."""


class Difference:
    """What one survey found to have changed."""

    def __init__(self) -> None:
        self.added: list[Found] = []
        self.modified: list[Found] = []
        self.removed: list[Found] = []

    def __bool__(self) -> bool:
        return bool(self.added or self.modified or self.removed)


def _by_name(batches: Iterable[Found]) -> dict[str, _File]:
    return {
        name: _File(stats, batch)
        for batch in batches
        for name, stats in zip(names_in(batch.sections[0]), batch.each_stat(0, batch.count), strict=True)
    }


def _packed(files: Mapping[str, _File]) -> list[Found]:
    names_by_batch: dict[Found, list[str]] = {}
    for name, file in files.items():
        names_by_batch.setdefault(file.batch, []).append(name)
    return [
        batch
        if len(names) == batch.count
        else Found(
            batch.folders,
            [section_of(names)],
            batch.route,
            batch.kind,
            batch.are_links,
            StatColumns.of([files[name].stats for name in names]),
        )
        for batch, names in names_by_batch.items()
    ]


def _are_equal(some: Sequence[Found], others: Sequence[Found]) -> bool:
    def contents(batches: Sequence[Found]) -> list[object]:
        return [(batch.sections, batch.stats, batch.kind, batch.are_links) for batch in batches]

    return contents(some) == contents(others)


class KnownFiles:
    """What the consumer has been told."""

    def __init__(self, settle: float, snapshot: Snapshot) -> None:
        self._settle = settle
        self.by_key = dict(snapshot)
        self._waiting: dict[str, dict[str, _Sighting]] = {}

    def remove(self, key: str, difference: Difference) -> None:
        """Report all of a folder's files as removed."""
        difference.removed += self.by_key.pop(key, ())
        self._waiting.pop(key, None)

    def accept(self, key: str, found: Sequence[Found]) -> None:
        """Take a folder's files as known, without reporting them."""
        if found:
            self.by_key[key] = found
        else:
            self.by_key.pop(key, None)

    def update(
        self, key: str, found: Sequence[Found], hints: Mapping[str, FileHint], read_at: float, difference: Difference
    ) -> float | None:
        """Report what has changed in a folder and is ready. Returns when to look again, if anything is not."""
        known, waited = self.by_key.get(key, ()), self._waiting.pop(key, {})
        if _are_equal(known, found):
            self.accept(key, found)
            return None
        if not (known or hints) and all(map(self._is_long_quiet, found)):
            difference.added += found
            self.accept(key, found)
            return None
        before, now = _by_name(known), _by_name(found)
        added: dict[str, _File] = {}
        modified: dict[str, _File] = {}
        kept: dict[str, _File] = {}
        waiting: dict[str, _Sighting] = {}
        due = []
        for name, file in now.items():
            old, hint = before.get(name), hints.get(name)
            if old and old.is_same_kind(file) and _is_unchanged(old.stats, file, hint):
                kept[name] = file
                continue
            sighting = waited.get(name)
            if sighting is None or sighting.stats != file.stats:
                sighting = _Sighting(file.stats, time.monotonic())
            ready_at = self._ready_at(file, sighting, hint)
            if ready_at <= read_at:
                kept[name] = (modified if old else added)[name] = file
                continue
            waiting[name] = sighting
            due.append(ready_at)
            if old:
                kept[name] = old
        difference.added += _packed(added)
        difference.modified += _packed(modified)
        difference.removed += _packed({name: file for name, file in before.items() if name not in now})
        self.accept(key, _packed(kept))
        if waiting:
            self._waiting[key] = waiting
        return min(due, default=None)

    def _is_long_quiet(self, found: Found) -> bool:
        assert found.stats
        return not self._settle or (_trusts_clock(found) and max(found.stats.mtimes) + self._settle + 1 < time.time())

    def _ready_at(self, file: _File, sighting: _Sighting, hint: FileHint | None) -> float:
        """The time from which a read may report the file as it was seen, by `time.monotonic`."""
        has_no_writer = file.batch.kind == "dir" or file.stats.size < 0
        if not self._settle or has_no_writer:
            return 0.0
        if hint and hint.writer is Writer.DONE:
            return hint.at  # If that is after the read began, the read may have come too early.
        quiet_since = sighting.since
        if _trusts_clock(file.batch):
            quiet_since = min(quiet_since, time.monotonic() - (time.time() - file.stats.mtime))
        if hint and hint.writer is Writer.BUSY:
            quiet_since = max(quiet_since, hint.at)
        return quiet_since + self._settle


def _trusts_clock(found: Found) -> bool:
    """A server's clock may be behind, which would make a file that is being written look old."""
    return not found.route.lane.is_remote


def _is_unchanged(old: Stat, file: _File, hint: FileHint | None) -> bool:
    """A new stamp alone means that the file was replaced, unless events show that it was only a `chmod`."""
    new = file.stats
    is_only_touched = file.batch.kind == "dir" or (hint is not None and hint.writer is Writer.NONE)
    return (old.size, old.mtime) == (new.size, new.mtime) and (old.stamp == new.stamp or is_only_touched)

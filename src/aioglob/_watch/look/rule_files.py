"""Keeps the old rules of an ignore or deny file in force while the file is being rewritten.

An editor may save a deny file by emptying it and then writing it. A rescan in between would see no rules, and would
report the denied files.

How it works: the walk asks `WatchedFiles.rules_in_force` for the rules of each such file. A text that differs from the
file's last finished text is a *draft*. It stays one until `finishing.py` calls the file finished, just as for a match.
Meanwhile the walk gets the rules of both texts, and hides what either text hides.

Locks: there are none. Workers call `rules_in_force` at the same time, but each call only replaces one file's records.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from posixpath import basename
from typing import Any, NamedTuple, TypeVar

from aioglob._fs.files import Files, Memo
from aioglob._fs.mounts import Mounts
from aioglob._fs.page import Marks, signatures_of_files
from aioglob._fs.paths import parent_of
from aioglob._fs.reader import Reader
from aioglob._ignore.rules import Rules
from aioglob._watch.look.evidence import Evidence
from aioglob._watch.state.finishing import Timing, finished_at, sighting_of_a_rule_file

T = TypeVar("T")


class _Draft(NamedTuple):
    """A text of a rule file that may be unfinished. The times are by `time.monotonic`."""

    text: object
    sources: list[str]
    """The real paths of the files that the text was read from: the rule file, and the files that it includes."""
    seen_since: float
    due: float = math.inf
    """When to ask again whether the text is finished. It is infinite once a rescan has been told to read the file."""


class RuleFiles:
    """The texts of one watch's ignore and deny files."""

    def __init__(self, reader: Reader, evidence: Evidence, timing: Timing) -> None:
        self._reader = reader
        self._evidence = evidence
        self._timing = timing
        self._finished: dict[str, dict[str, Any]] = {}
        """The last finished text of each file, by the file's real folder and its name."""
        self._drafts: dict[str, _Draft] = {}
        self._looked_at = -math.inf
        """When the latest rescan began."""

    def earlier_text(self, path: str, text: T, included: Collection[str]) -> T | None:
        """Take note of the text that a file has now. If that is a draft, give the file's last finished text."""
        if not self._timing.settle:
            return None
        in_folder = self._finished.setdefault(parent_of(path), {})
        name = basename(path)
        finished: T = in_folder.setdefault(name, text)
        draft = self._drafts.pop(path, None)
        if finished and finished != text:
            if not draft or draft.text != text:
                sources = [real for real in self._reader.real_paths([path, *included]) if real]
                draft = _Draft(text, sources, seen_since=time.monotonic())
            if self._keep_if_unfinished(path, draft):
                return finished
        in_folder[name] = text
        return None

    def _keep_if_unfinished(self, path: str, draft: _Draft) -> bool:
        """Record a draft with its next time, if it was still unfinished when the rescan began. True if it was."""
        due = -math.inf
        for history, size in self._evidence.about(draft.sources):
            sighting = sighting_of_a_rule_file(history, size, draft.seen_since)
            due = max(due, finished_at(history, sighting, self._timing))
        if due <= self._looked_at:
            return False
        # The close of an included file, or of a link's target, causes no rescan. So the draft is asked about again
        # after `settle`, even if it might have to wait for `patience`.
        self._drafts[path] = draft._replace(due=min(due, time.monotonic() + self._timing.settle))
        return True

    def next_due(self) -> float:
        """When the first draft may be finished."""
        return min((draft.due for draft in self._drafts.copy().values()), default=math.inf)

    def begin_rescan(self, looked_at: float) -> list[str]:
        """Give the paths of the drafts that are finished by now. The rescan has to read those files again."""
        self._looked_at = looked_at
        finished = []
        for path, draft in self._drafts.copy().items():
            if draft.due <= looked_at and not self._keep_if_unfinished(path, draft):
                self._drafts[path] = draft._replace(due=math.inf)
                finished.append(path)
        return finished

    def missing_from(self, listings: Mapping[str, Marks | None]) -> list[str]:
        """The paths of the known rule files that are gone, given the marked entries of some real folders."""
        missing = []
        for folder in self._finished.keys() & listings.keys():
            names = self._finished[folder].keys() - (listings[folder] or ())
            missing += [folder + name for name in names]
        return missing

    def has_any_just_gone(self, missing: list[str]) -> bool:
        """Whether one of some missing files may be back in a moment.

        git and many editors save a file by removing it and writing it anew.
        """
        debounce = self._timing.debounce
        return any(history.last_at + debounce > self._looked_at for history, _ in self._evidence.about(missing))

    def forget(self, paths: list[str]) -> None:
        """Forget some files that are gone."""
        for path in paths:
            self._finished[parent_of(path)].pop(basename(path), None)
            self._drafts.pop(path, None)

    def forget_folder(self, real: str) -> None:
        """Forget the files of a folder that is no longer read."""
        names = list(self._finished.pop(real, ()))  # This is a copy, since a scout may be adding to the names.
        for name in names:
            self._drafts.pop(real + name, None)


class WatchedFiles(Files):
    """The files that a watch's walks read outside their pages. It does what only a watch needs done."""

    def __init__(self, reader: Reader, mounts: Mounts, memo: Memo, rule_files: RuleFiles) -> None:
        super().__init__(reader, mounts, memo)
        self._rule_files = rule_files
        self.signatures: dict[str, bytes] = {}
        """The signature that each file had when it was first read. A change to any of them can change the answer."""

    def prefetch(self, paths: Iterable[str], follows_links: bool = True) -> None:
        """See `Files.prefetch`. Every file is read by way of this method."""
        paths = list(paths)
        super().prefetch(paths, follows_links)
        for path in paths:
            self.signatures.setdefault(path, self.get(path, follows_links).signature)

    def note_listing(self, folder: str, marks: Marks | None) -> None:
        """Count the rule files of a folder on the way to a start among the files that were read."""
        for name, signature in signatures_of_files(marks).items():
            self.signatures.setdefault(folder + name, signature)

    def rules_in_force(self, path: str, text: T, parse: Callable[[T], Rules], included: Collection[str] = ()) -> Rules:
        """The rules of a file's text. While that is a draft, the rules of the last finished text stand beside them."""
        rules = parse(text)
        earlier = self._rule_files.earlier_text(path, text, included)
        if earlier:
            rules += tuple(node.as_earlier_text() for node in parse(earlier))
        return rules

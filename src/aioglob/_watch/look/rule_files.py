"""Keeps a rule file's earlier text in force while the file is unfinished, so that a rewrite shows nothing in passing.

How it works: the walk tells of each ignore file and deny file that it reads. A text that differs from the last
finished one is a *draft*, until `writers.finished_at` says of the file what it would say of a match. Meanwhile the
walk gets the finished text back, and hides what either text hides.

Workers call `earlier_text` at once and without a lock. Each call only replaces the entries of one file.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable
from posixpath import basename
from typing import Any, NamedTuple, TypeVar

from aioglob._fs.files import Files, Memo
from aioglob._fs.mounts import Mounts
from aioglob._fs.page import Marks, signatures_of_files
from aioglob._fs.paths import parent_of
from aioglob._fs.reader import Reader
from aioglob._ignore.rules import Rules
from aioglob._watch.look.findings import FolderNotes
from aioglob._watch.state.files import UNKNOWN_IDENTITY, Entry
from aioglob._watch.state.finishing import Hint, Look, Timing, Writer, finished_at

T = TypeVar("T")


class Evidence(NamedTuple):
    """What is known of a file right now."""

    hint: Hint
    size: int
    """It is 0 for a file that is missing or may hang."""


class _Draft(NamedTuple):
    """A text of a rule file that is unfinished. The times are by `time.monotonic`."""

    text: object
    sources: list[str]
    """The real paths of the files that it was read from."""
    seen_since: float
    due: float = math.inf
    """When to ask again whether it is finished. It is infinite once a rescan has been asked to read it."""


class RuleFiles:
    """The rule files of one watch. `examine` says what is known of each of some real paths."""

    def __init__(
        self,
        timing: Timing,
        real_paths: Callable[[list[str]], list[str | None]],
        examine: Callable[[list[str]], list[Evidence]],
    ) -> None:
        self._timing = timing
        self._real_paths = real_paths
        self._examine = examine
        self._finished: dict[str, dict[str, Any]] = {}
        """The last finished text of each file, by its real folder and its name."""
        self._drafts: dict[str, _Draft] = {}
        self._looked_at = -math.inf

    def earlier_text(self, path: str, text: T, included: Collection[str]) -> T | None:
        """See `Source.earlier_text`."""
        if not self._timing.settle:
            return None
        in_folder, name = self._finished.setdefault(parent_of(path), {}), basename(path)
        finished: T = in_folder.setdefault(name, text)
        draft = self._drafts.pop(path, None)
        if finished and finished != text:
            if not draft or draft.text != text:
                draft = _Draft(text, list(filter(None, self._real_paths([path, *included]))), time.monotonic())
            if self._holds_on_to(path, draft):
                return finished
        in_folder[name] = text
        return None

    def _holds_on_to(self, path: str, draft: _Draft) -> bool:
        """Whether a draft was still unfinished when the rescan began. If so, it is recorded with its next time."""
        times = [self._finished_at(evidence, draft.seen_since) for evidence in self._examine(draft.sources)]
        due = max(times, default=-math.inf)
        if due > self._looked_at:
            # The close of an included file, or of a link's target, causes no rescan. So no wait is left to `patience`.
            self._drafts[path] = draft._replace(due=min(due, time.monotonic() + self._timing.settle))
        return due > self._looked_at

    def _finished_at(self, evidence: Evidence, seen_since: float) -> float:
        hint, size = evidence
        # Without exact events only time can vouch for a text. A truncation shows a moment before its event does.
        quiet_since = -math.inf if size and hint.writer not in (Writer.UNSEEN, Writer.LOST) else seen_since
        return finished_at(
            hint, Look(Entry(size, mtime=0.0, identity=UNKNOWN_IDENTITY, root_length=0), quiet_since), self._timing
        )

    def next_due(self) -> float:
        """When the first draft may be finished."""
        return min((draft.due for draft in self._drafts.copy().values()), default=math.inf)

    def begin_rescan(self, looked_at: float) -> list[str]:
        """Give the paths of the drafts that are finished by now. The rescan has to read them again."""
        self._looked_at, finished = looked_at, []
        for path, draft in self._drafts.copy().items():
            if draft.due <= looked_at and not self._holds_on_to(path, draft):
                self._drafts[path] = draft._replace(due=math.inf)
                finished.append(path)
        return finished

    def forget_those_missing_from(self, notes: Iterable[FolderNotes]) -> bool:
        """Forget the files that a rescan's listings lack, and say whether the rescan can be relied on.

        It cannot if one went just now, since git and many editors remove a file before they write it anew.
        """
        missing = [
            noted.real + name
            for noted in notes
            if noted.names is None and noted.real in self._finished
            for name in self._finished[noted.real].keys() - (noted.marks or ())
        ]
        if any(each.hint.last_at + self._timing.debounce > self._looked_at for each in self._examine(missing)):
            return False
        for path in missing:
            self._finished[parent_of(path)].pop(basename(path), None)
            self._drafts.pop(path, None)
        return True

    def forget_folder(self, real: str) -> None:
        """Forget the files of a folder that is no longer read."""
        for name in list(self._finished.pop(real, ())):  # A scout may be adding to them.
            self._drafts.pop(real + name, None)


class WatchedFiles(Files):
    """The files that a watch's walks read outside their pages."""

    def __init__(self, reader: Reader, mounts: Mounts, memo: Memo, rule_files: RuleFiles) -> None:
        super().__init__(reader, mounts, memo)
        self._rule_files = rule_files
        self._in_listings: dict[str, bytes] = {}

    def note_listing(self, folder: str, marks: Marks | None) -> None:
        """See `Files.note_listing`."""
        for name, signature in signatures_of_files(marks).items():
            self._in_listings.setdefault(folder + name, signature)

    def signatures(self) -> dict[str, bytes]:
        """The signature that each file had when it was first read."""
        signatures = self._in_listings.copy()
        for (path, _), file in self._read.copy().items():
            signatures.setdefault(path, file.signature)
        return signatures

    def rules_in_force(self, path: str, text: T, parse: Callable[[T], Rules], included: Collection[str] = ()) -> Rules:
        """See `Files.rules_in_force`."""
        rules = parse(text)
        if earlier := self._rule_files.earlier_text(path, text, included):
            rules += tuple(node.as_earlier_text() for node in parse(earlier))
        return rules

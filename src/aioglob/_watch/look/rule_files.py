"""Keeps the old rules of an ignore or deny file in force while the file is being rewritten.

An editor may save a deny file by emptying or removing it, and then writing it. A rescan in between would see no rules,
and would report the denied files.

How it works: the walk asks `WatchedFiles.rules_in_force` for the rules of each such file. A text that differs from the
file's last finished text is a *draft*. It stays one until `finishing.py` calls the file finished, just as for a match.
Meanwhile the walk gets the rules of both texts, and hides what either text hides. A file that has vanished is a draft
with an empty text.

Locks: there are none. Workers call `rules_in_force` at the same time, but each call only replaces one file's records.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable
from posixpath import basename
from typing import Any, NamedTuple, TypeVar

from aioglob._fs.files import Files, Memo
from aioglob._fs.mounts import Mounts
from aioglob._fs.page import ABSENT, Marks, Page, signatures_of_files
from aioglob._fs.paths import parent_of
from aioglob._fs.reader import Reader
from aioglob._ignore.rules import Rules
from aioglob._watch.look.evidence import Evidence
from aioglob._watch.state.finishing import Timing, Writer, finished_at, sighting_of_a_rule_file

T = TypeVar("T")


class _File(NamedTuple):
    """A rule file in one role. With `ignore_files=".gitignore"`, one path is both an ignore file and a deny file."""

    path: str
    kind: type
    """The type of the file's texts, which differs by role."""


class _Draft(NamedTuple):
    """A text of a rule file that may be unfinished. The times are by `time.monotonic`."""

    text: Any
    last_with_content: Any
    """The text itself, or if that is empty, the draft before it. A second save must not undo the first in passing."""
    sources: list[str]
    """The real paths of the files that the text was read from: the rule file, and the files that it includes."""
    seen_since: float
    due: float = math.inf
    """When to ask again whether the text is finished. It is infinite once a rescan has been told to read the file."""


class Texts(NamedTuple):
    """The texts of a rule file whose rules are in force."""

    present: Any
    earlier: Any = None
    """The last finished text, while the present text is a draft."""


class RuleFiles:
    """The texts of one watch's ignore and deny files."""

    def __init__(self, reader: Reader, evidence: Evidence, timing: Timing) -> None:
        self._reader = reader
        self._evidence = evidence
        self._timing = timing
        self._finished: dict[str, dict[_File, Any]] = {}
        """The last finished text of each file, by the file's real folder. No text is empty."""
        self._drafts: dict[_File, _Draft] = {}
        self._looked_at = -math.inf
        """When the latest rescan began."""

    def texts_in_force(self, path: str, text: object, included: Collection[str]) -> Texts:
        """Take note of the text that a file has now, and give the texts that count."""
        if not self._timing.settle:
            return Texts(text)
        file = _File(path, type(text))
        finished = self.finished_text(path, file.kind)
        draft = self._drafts.get(file)
        if finished and finished != text:
            if not draft or draft.text != text:
                last_with_content = draft.last_with_content if draft and not text else text
                sources = [real for real in self._reader.real_paths([path, *included]) if real]
                draft = _Draft(text, last_with_content, sources, seen_since=time.monotonic())
            if self._keep_if_unfinished(file, draft):
                return Texts(draft.last_with_content, finished)
        self._drafts.pop(file, None)
        if text:
            self._finished.setdefault(parent_of(path), {})[file] = text
        else:
            self._finished.get(parent_of(path), {}).pop(file, None)
        return Texts(text)

    def finished_text(self, path: str, kind: type[T]) -> T | None:
        """The last finished text of a file, or None if that was empty or the file is unknown."""
        return self._finished.get(parent_of(path), {}).get(_File(path, kind))

    def names_in(self, folder: str) -> list[str]:
        """The names of the files in a real folder that have a finished text."""
        files = list(self._finished.get(folder, ()))  # This is a copy, since a scout may be adding to the files.
        return [basename(file.path) for file in files]

    def _keep_if_unfinished(self, file: _File, draft: _Draft) -> bool:
        """Record a draft with its next time, if it was still unfinished when the rescan began. True if it was."""
        due = -math.inf
        for history, size in self._evidence.about(draft.sources):
            if history.writer is Writer.GONE:  # A removal tells nothing of the writer who may be about to come.
                history = history._replace(writer=Writer.LOST)
            sighting = sighting_of_a_rule_file(history, size, draft.seen_since)
            due = max(due, finished_at(history, sighting, self._timing))
        if due <= self._looked_at:
            return False
        # The close of an included file, or of a link's target, causes no rescan. So the draft is asked about again
        # after `settle`, even if it might have to wait for `patience`.
        self._drafts[file] = draft._replace(due=min(due, time.monotonic() + self._timing.settle))
        return True

    def next_due(self) -> float:
        """When the first draft may be finished."""
        return min((draft.due for draft in self._drafts.copy().values()), default=math.inf)

    def begin_rescan(self, looked_at: float) -> list[str]:
        """Give the paths of the drafts that are finished by now. The rescan has to read those files again."""
        self._looked_at = looked_at
        finished = []
        for file, draft in self._drafts.copy().items():
            if draft.due <= looked_at and not self._keep_if_unfinished(file, draft):
                self._drafts[file] = draft._replace(due=math.inf)
                finished.append(file.path)
        return finished

    def forget_folder(self, real: str) -> None:
        """Forget the files of a folder that is no longer read."""
        files = list(self._finished.pop(real, ()))  # This is a copy, since a scout may be adding to the files.
        for file in files:
            self._drafts.pop(file, None)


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
        texts = self._rule_files.texts_in_force(path, text, included)
        rules = parse(texts.present)
        if texts.earlier:
            rules += tuple(node.as_earlier_text() for node in parse(texts.earlier))
        return rules

    def finished_text(self, path: str, kind: type[T]) -> T | None:
        """See `Files.finished_text`."""
        return self._rule_files.finished_text(path, kind)

    def with_vanished_files(self, page: Page) -> Page:
        """See `Files.with_vanished_files`. The walk then asks for the rules of those files too."""
        marks = page.marks.copy()
        for row, folder in enumerate(page.folders):
            names = self._rule_files.names_in(folder)
            if names and not page.errors[row]:
                marks[row] = {**dict.fromkeys(names, ABSENT), **(marks[row] or {})}
        return page._replace(marks=marks)

"""The small files that one query reads outside its pages, such as git's configuration."""

import errno
import os
import posixpath
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Protocol, TypeVar

from aioglob._fs.mounts import Mounts
from aioglob._fs.page import FileRead, Marks, Page
from aioglob._fs.paths import inner
from aioglob._fs.reader import SMALL_FILE_BYTES, Reader
from aioglob._ignore.rules import MAX_FILE_BYTES, Rules
from aioglob._model.results import Problem

T = TypeVar("T")

MOST_REMEMBERED_BYTES = 16 * 1024
"""The size of the largest ignore file or configuration file that the process remembers in parsed form.

Parsing these files is much of a narrow query's work, so even one-shot calls keep the last few, by their content.
"""


class Memo(Protocol):
    """Parses a file, or gives the earlier result if a cache holds it. `Source.memo` describes the arguments."""

    def __call__(self, key: Hashable, version: bytes, parse: Callable[[], T], weigh: Callable[[T], int]) -> T: ...


class UnusableFile(OSError):
    """A file is of no use, although no system call failed. So the error has no `errno`."""

    def __init__(self, cause: str) -> None:
        super().__init__(None, cause)


def text_weight(content: bytes) -> int:
    """Estimate how many bytes of memory a file of rules or settings may take once it is parsed."""
    meaningful_lines = content.count(b"\n") - content.count(b"\n#") - content.count(b"\n\n")
    return 2500 + 2 * len(content) + 800 * meaningful_lines


class Files:
    """Reads each file at most once. Call `prefetch` with the files that will likely be needed, to read one batch.

    A watch uses the subclass `WatchedFiles`, which also keeps track of how these files change.
    """

    def __init__(self, reader: Reader, mounts: Mounts, memo: Memo) -> None:
        self.reader = reader
        self.memo = memo
        self.problems: deque[Problem] = deque()
        """What is wrong with rule files and git's files. The paths are real, and have yet to be checked for denial."""
        self._mounts = mounts
        self._read: dict[tuple[str, bool], FileRead] = {}
        """The start of each file, by its path and by whether links were followed."""
        self._real_paths: dict[str, str | None] = {}

    def report(self, path: str, cause: str, error_code: int | None = None) -> None:
        """Say why the answer may be wrong because of a rule file, or one of git's files."""
        self.problems.append(Problem(path, cause, "rule_file", error_code))

    def prefetch(self, paths: Iterable[str], follows_links: bool = True) -> None:
        """Read, in one batch, the start of each of these files that has not been read yet."""
        unread = [path for path in dict.fromkeys(paths) if (path, follows_links) not in self._read]
        if not unread:
            return
        files = self.reader.read_files(unread, SMALL_FILE_BYTES, follows_links=follows_links)
        for path, file in zip(unread, files, strict=True):
            self._read[path, follows_links] = file

    def note_listing(self, folder: str, marks: Marks | None) -> None:
        """A hook for a watch, which is called for each folder that was listed on the way to a path."""

    def rules_in_force(self, path: str, text: T, parse: Callable[[T], Rules], included: Collection[str] = ()) -> Rules:
        """The rules of the rule file at `path`, which has this `text` and includes the files in `included`.

        This is a hook for a watch, which adds the rules of the file's earlier text while the file is being rewritten.
        """
        return parse(text)

    def finished_text(self, path: str, kind: type[T]) -> T | None:
        """A hook for a watch, which gives the last finished text of this `kind` that a rule file had."""
        return None

    def with_vanished_files(self, page: Page) -> Page:
        """A hook for a watch, which marks as `ABSENT` each rule file that it knows and that the page lacks."""
        return page

    def get(self, path: str, follows_links: bool = True) -> FileRead:
        """The first `SMALL_FILE_BYTES` of a file, or the error that reading it gave."""
        if (path, follows_links) not in self._read:
            self.prefetch([path], follows_links)
        return self._read[path, follows_links]

    def whole(self, path: str, start: FileRead, limit: int, follows_links: bool) -> bytes:
        """All of a file whose `start` has been read. This raises `OSError`, also for a file over the limit."""
        file = start
        if len(start.content) == SMALL_FILE_BYTES:
            (file,) = self.reader.read_files([path], limit + 1, follows_links=follows_links)
        if file.error in (errno.EISDIR, errno.EINVAL):
            raise UnusableFile("Not a regular file")
        if file.error:
            raise OSError(file.error, os.strerror(file.error))
        if len(file.content) > limit:
            raise UnusableFile(f"Larger than the limit of {limit // 2**20} MiB")
        return file.content

    def usable_content(self, path: str, start: FileRead, follows_links: bool) -> bytes:
        """All of a file that a query can do without. A missing file is empty. So is a bad file, which is reported."""
        if start.is_no_file:
            return b""
        try:
            return self.whole(path, start, MAX_FILE_BYTES, follows_links)
        except OSError as error:
            self.report(path, f"{error.strerror}; the search went on without this file", error.errno)
            return b""

    def real_path(self, path: str) -> str | None:
        """Where a path leads, whether or not anything exists there. None if its links form a loop."""
        known = self._real_paths  # Another thread may call `forget_links` meanwhile.
        if path not in known:
            (known[path],) = self.reader.real_paths([path])
        return known[path]

    def resolved(self, path: str, relative_to: str = "/") -> str:
        """Where a path that stands in a file leads. If its links form a loop, the path is only made absolute."""
        joined = posixpath.join(relative_to, inner(path))
        return self.real_path(joined) or joined

    def forget_links(self) -> None:
        """Forget where paths lead, so that each link is resolved anew."""
        self._real_paths = {}

    def shows_changes(self, path: str) -> bool:
        """Whether a file's signature is sure to show a change."""
        real = self.real_path(path) or path
        return self._mounts.lane(real, root="/").shows_changes

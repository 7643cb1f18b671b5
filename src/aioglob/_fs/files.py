"""The small files that one query reads outside its pages, such as git's configuration."""

import errno
import os
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Protocol, TypeVar

from aioglob._fs.mounts import Mounts
from aioglob._fs.page import FileRead, Marks
from aioglob._fs.reader import SMALL_FILE_BYTES, Reader
from aioglob._ignore.rules import Rules
from aioglob._model.results import Problem

T = TypeVar("T")


class Memo(Protocol):
    """Remembers parsed files, or not. `Source.memo` describes it."""

    def __call__(self, key: Hashable, version: bytes, parse: Callable[[], T], weigh: Callable[[T], int]) -> T: ...


class UnusableFile(OSError):
    """A file is of no use, although no system call failed. So there is no `errno`."""

    def __init__(self, cause: str) -> None:
        super().__init__(None, cause)


def text_weight(content: bytes) -> int:
    """About how many bytes a text file of rules or settings may come to hold once it is parsed."""
    lines = content.count(b"\n") - content.count(b"\n#") - content.count(b"\n\n")
    return 2500 + 2 * len(content) + 800 * lines


class Files:
    """Reads each file at most once. Call `prefetch` with the likely ones, so that they cost one batch.

    A watch has a subclass, which also keeps track of how these files change.
    """

    def __init__(self, reader: Reader, mounts: Mounts, memo: Memo) -> None:
        self.reader = reader
        self.memo = memo
        self.problems: deque[Problem] = deque()
        """What is wrong with rule files and git's files. The paths are real, and have yet to be checked for denial."""
        self._mounts = mounts
        self._read: dict[tuple[str, bool], FileRead] = {}
        self._real: dict[str, str | None] = {}

    def report(self, path: str, cause: str, error_code: int | None = None) -> None:
        """Say why the answer may be wrong because of a rule file, or one of git's files."""
        self.problems.append(Problem(path, cause, "rule_file", error_code))

    def prefetch(self, paths: Iterable[str], follows_links: bool = True) -> None:
        """Read the files that have not been read yet."""
        missing = [path for path in dict.fromkeys(paths) if (path, follows_links) not in self._read]
        files = self.reader.read_files(missing, SMALL_FILE_BYTES, follows_links=follows_links)
        for path, file in zip(missing, files, strict=True):
            self._read[path, follows_links] = file

    def note_listing(self, folder: str, marks: Marks | None) -> None:
        """Hear of a folder that was listed on the way to a path. Only a watch does anything with that."""

    def rules_in_force(self, path: str, text: T, parse: Callable[[T], Rules], included: Collection[str] = ()) -> Rules:
        """The rules of a rule file that has this text, and that includes some other files.

        A watch adds the rules of the file's earlier text while the file is being rewritten.
        """
        return parse(text)

    def get(self, path: str, follows_links: bool = True) -> FileRead:
        """The start of a file, or why there is none."""
        if (path, follows_links) not in self._read:
            self.prefetch([path], follows_links)
        return self._read[path, follows_links]

    def whole(self, path: str, start: FileRead, limit: int, follows_links: bool) -> bytes:
        """All of a file whose start has been read. It raises `OSError`, also for a file over the limit."""
        file = start
        if len(file.content) == SMALL_FILE_BYTES:
            (file,) = self.reader.read_files([path], limit + 1, follows_links=follows_links)
        if file.error in (errno.EISDIR, errno.EINVAL):
            raise UnusableFile("Not a regular file")
        if file.error:
            raise OSError(file.error, os.strerror(file.error))
        if len(file.content) > limit:
            raise UnusableFile(f"Larger than the limit of {limit // 2**20} MiB")
        return file.content

    def real_path(self, path: str) -> str | None:
        """Where a path leads, whether or not that exists. None if its links go round."""
        known = self._real  # Another thread may call `forget_links` meanwhile.
        if path not in known:
            (known[path],) = self.reader.real_paths([path])
        return known[path]

    def forget_links(self) -> None:
        """Resolve every link anew from now on."""
        self._real = {}

    def shows_changes(self, path: str) -> bool:
        """Whether a file's signature is sure to show a change."""
        return self._mounts.lane(self.real_path(path) or path, "/").shows_changes

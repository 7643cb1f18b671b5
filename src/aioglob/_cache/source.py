"""Where a query gets its pages and parsed files. This source always asks the disk, and `Cache` extends it."""

from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, TypeVar

from aioglob._fs.files import Files
from aioglob._fs.mounts import Mounts
from aioglob._fs.page import PAGE_FOLDERS, Page
from aioglob._fs.reader import Listed, Reader, WatchRequest
from aioglob._fs.roots import Root

T = TypeVar("T")


class HeldPage:
    """A page, and room for what the walk has worked out about it. The cache keeps both."""

    __slots__ = ("page", "view")

    def __init__(self, page: Page) -> None:
        self.page = page
        self.view: Any = None


class Batch(NamedTuple):
    """The outcome of one read."""

    pages: Sequence[HeldPage]
    """One page for each list of folders that was asked for."""
    listed: int
    """How many of the folders had to be listed, because they were not in the cache."""
    examined: int
    """How many paths had to be checked by stat."""
    seconds: float
    """How long the listing took."""


class Workload(NamedTuple):
    """How many of the folders that wait to be read should form the next page, or the next slice."""

    folders: int
    reads: int
    """How many of those are not in the cache."""


class Source:
    """Reads every page afresh, and remembers nothing."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.memos_dropped = 0
        """How many parsed files it has let go, or not taken, for lack of room."""

    def begin(self, roots: Sequence[Root], mounts: Mounts, marked_names: Sequence[str]) -> None:
        """Start a query. From here on, every change that has finished must show."""

    def next_page(self, folders: list[str], most_reads: int) -> Workload:
        """Choose the next page from the start of a list of folders. This never blocks."""
        count = min(len(folders), most_reads, PAGE_FOLDERS)
        return Workload(count, count)

    def read(self, groups: Sequence[list[str]], marked_names: Sequence[str]) -> Batch:
        """Get a page for each list of folders."""
        page, seconds, _ = self._list(list(chain.from_iterable(groups)), marked_names)
        bounds = pairwise(accumulate(map(len, groups), initial=0))
        return Batch([HeldPage(page.part(start, stop)) for start, stop in bounds], len(page.folders), 0, seconds)

    def _list(self, folders: list[str], marked_names: Sequence[str]) -> Listed:
        return self.reader.list_folders(folders, marked_names, WatchRequest())

    def refresh(self) -> None:
        """Take note of the changes since the query began."""

    def vouches_for(self, held: HeldPage) -> bool:
        """Whether a page is known, without asking the disk, to have been current at the last `refresh`."""
        return False

    def memo(self, key: Hashable, version: bytes, parse: Callable[[], T], weigh: Callable[[T], int]) -> T:
        """What `parse` gives, which must depend only on `key` and `version`. `weigh` estimates its bytes."""
        return parse()

    def new_files(self, mounts: Mounts) -> Files:
        """Make the reader of the files that one query needs outside its pages."""
        return Files(self.reader, mounts, self.memo)

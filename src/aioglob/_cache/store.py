"""Keeps pages and parsed files between queries, for only as long as they are provably current.

How it works: a table (`pages.py`) maps each folder to the page that holds its listing. A change takes the folder out
of the table, and nothing else happens until a query wants the folder. A query asks for lists of folders. If a list is
exactly one intact page, the query gets that page, with the view that was last made of it. Otherwise the missing
folders are read, and a new page is put together from old and fresh rows. The new page takes over all of its folders.
So the pages follow the way in which queries walk, and one change costs one folder's read and one page's work.

A folder is either *watched*, and dropped when the feed reports a change, or it is checked by stat at each use. Rule
files are always checked by stat, because inotify misses writes through a hard link or mmap. So are mount points,
because the same bind mount can be made again over another folder.

What it guarantees: a query sees every change that finished before the query began.

Locks: the feed's lock guards everything here. Looking a folder up needs no lock. A query takes the lock once when it
begins, to drop what has changed, and any row that is current at some moment after that is good enough for the query.
"""

import random
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import chain, compress
from operator import not_
from typing import Any, NamedTuple, TypeVar, cast

from aioglob._cache.pages import CachedPage, Lookup, PageTable
from aioglob._cache.source import Batch, HeldPage, Source, Workload
from aioglob._feed.events import FolderEvent
from aioglob._feed.feed import shared_feed
from aioglob._feed.subscription import Subscription
from aioglob._fs import status
from aioglob._fs.changes import changed_folders
from aioglob._fs.mounts import Mounts
from aioglob._fs.page import PAGE_FOLDERS, Marks, Page
from aioglob._fs.reader import Reader
from aioglob._fs.roots import Root
from aioglob._threads import PerProcess, Signal

T = TypeVar("T")

_PATIENCE = 0.25
"""The most seconds to wait for another query's read of the same folder."""
_WATCH_BYTES = 330
"""An estimate of the memory that one watch takes."""
_CHANCE_OF_ADMISSION = 0.125
"""How likely a full cache is to take in a new page or memo."""


class _Memo(NamedTuple):
    """A parsed file, and the version of the file that was parsed."""

    version: bytes
    value: Any
    weight: int


class Cache(Source):
    """A source that remembers what it has read. It must only be asked for folders on local file systems."""

    def __init__(self, reader: Reader, max_bytes: int, max_watches: int) -> None:
        super().__init__(reader)
        self._feed = shared_feed.get()
        self._lock = self._feed.lock
        self._max_bytes = max_bytes
        self._most_folders_in_a_page = max(1, min(PAGE_FOLDERS, max_bytes // 8192))
        self._table = PageTable()
        self._memos: dict[Hashable, _Memo] = {}
        self._memo_weight = 0
        self._being_read: dict[str, Signal] = {}
        """For each folder that some query is reading, the signal that is sent when that read has ended."""
        self._marked_names: tuple[str, ...] = ()
        """The names, such as `.gitignore`, whose entries the pages hold as marks: all that any query has asked for."""
        self._mounts: object = None
        """The mounts under which the pages were read."""
        self._mount_points: frozenset[str] = frozenset()
        self._lacked_inotify = False
        """Some folders got no watch because no inotify instance could be opened."""
        self._is_closed = False
        self._chance = random.Random()  # The application may have seeded the shared generator.

        self._most_watches = min(max_watches, max_bytes // 3 // _WATCH_BYTES)
        self._subscription = Subscription(self._feed, self._on_change, self._most_watches, wants_writes=False)

    # Learning of changes.

    def begin(self, roots: Sequence[Root], mounts: Mounts, marked_names: Sequence[str]) -> None:
        """Start a query, and drop what has changed."""
        self._subscription.begin(self.reader, roots, mounts)
        with self._lock:
            self._mount_points = mounts.points_below(root.real for root in roots)
            have_mounts_changed = self._mounts != self._subscription.mounts
            if have_mounts_changed or not set(marked_names).issubset(self._marked_names):
                all_marked_names = tuple({*self._marked_names, *marked_names})
                self._mounts = self._subscription.mounts
                self._marked_names = all_marked_names
                self._table.clear()
            if self._lacked_inotify and self._feed.opened():
                self._lacked_inotify = False
                self._table.clear()  # The folders are read once more, so that they get watches.

    def refresh(self) -> None:
        """Take note of the changes since the query began."""
        with self._lock:
            self._feed.drain()

    def vouches_for(self, held: HeldPage) -> bool:
        """Whether all of a page's folders are watched and unchanged."""
        if not isinstance(held, CachedPage):
            return False
        return held.current_rows == len(held.page.folders) and all(held.page.watches)

    def _on_change(self, change: FolderEvent) -> None:
        self._forget(change.folder)

    def _forget(self, folder: str) -> None:
        if self._table.forget_folder(folder):
            self._lock.log("%s has changed, and will be read again", folder)

    # Getting pages.

    def next_page(self, folders: list[str], most_reads: int) -> Workload:
        """Choose the next page so that large cached pages are used whole, and small ones are merged."""
        most = self._most_folders_in_a_page
        first_owner = self._table.owner_of.get(folders[0])
        if first_owner:
            count = len(first_owner.page.folders)
            needs_no_merging = count == len(folders) or 4 * count >= most
            if needs_no_merging and first_owner.is_exactly(folders[:count]):
                return Workload(count, reads=0)

        # Look at one folder more than fits, to see whether the cut falls inside a cached page.
        # This runs for every folder, and `map` and `compress` keep the loops in C.
        owners = list(map(self._table.owner_of.get, folders[: most + 1]))
        count = min(len(owners), most)
        missing_rows = list(compress(range(count), map(not_, owners)))
        if len(missing_rows) > most_reads:
            count = missing_rows[most_reads]  # Cut before the first folder that would be one read too many.
        elif count < len(owners) and owners[count] and owners[count] is not first_owner:
            while owners[count - 1] is owners[count]:  # Move the cut back to where that cached page begins.
                count -= 1
        return Workload(count, reads=owners[:count].count(None))

    def read(self, groups: Sequence[list[str]], marked_names: Sequence[str]) -> Batch:
        """Get a page for each list of folders, and read only the folders that are not known to be current.

        The steps are to look the folders up, to check by stat what was found, to claim the missing folders, and to
        read them. If another query is reading one of the missing folders, this waits for it and starts again.
        """
        deadline = time.monotonic() + _PATIENCE
        done = Signal()
        while True:
            lookups = [Lookup(folders, self._table.owner_of) for folders in groups]
            examined = self._check_by_stat(lookups)
            exact_pages = [lookup.exact for lookup in lookups if lookup.exact]
            if len(exact_pages) == len(lookups):
                return Batch(exact_pages, listed=0, examined=examined, seconds=0.0)
            missing = _missing_folders(lookups)
            if self._claim_or_wait(missing, done, deadline):
                break
        try:
            return self._read_missing(lookups, missing, examined)
        finally:
            with self._lock:
                for folder in missing:
                    self._being_read.pop(folder, None)
            done.send()

    def _check_by_stat(self, lookups: Sequence[Lookup]) -> int:
        """Make the lookups' checks in one batch, and drop the folders that fail. Return how many paths were checked."""
        all_checks = [checks for lookup in lookups for checks in lookup.checks()]
        changed = set(changed_folders(self.reader, all_checks))
        if changed:
            with self._lock:
                for folder in changed:
                    self._forget(folder)
            for lookup in lookups:
                lookup.discard(changed)
        return sum(len(checks.paths) for checks in all_checks)

    def _claim_or_wait(self, missing: list[str], done: Signal, deadline: float) -> bool:
        """Claim folders for this query to read, and return True. Return False if the query should look them up again.

        Say that queries A and B both miss `src/`. A claims the folder and reads it. B waits for A's `done`, looks
        again, and finds `src/` in the cache. B must not simply take A's listing: A may have listed `src/` before a
        change that B has to see, and in that case the listing never counts as current in the cache.

        After the deadline, a query claims the folders regardless, since the other read may hang.
        """
        with self._lock:
            # This runs for every missing folder, and `map` and `filter` keep the loop in C.
            other_reads = filter(None, map(self._being_read.get, missing))
            other_read = next(other_reads, None)
            # Another read may also have begun and ended since the lookup, and have put a folder into the table.
            is_unclaimed = not other_read and self._table.owner_of.keys().isdisjoint(missing)
            if is_unclaimed or time.monotonic() > deadline:
                self._being_read.update(dict.fromkeys(missing, done))
                return True
        if other_read:
            other_read.wait(deadline - time.monotonic())
        return False

    def _read_missing(self, lookups: Sequence[Lookup], missing: list[str], examined: int) -> Batch:
        """Read the claimed folders from disk, and make a page for each lookup."""
        with self._lock:
            if missing and self._most_watches and not self._feed.opened():
                self._lacked_inotify = True
        began = status.clock()
        marked_names = self._marked_names
        with self._subscription.read(self.reader, missing, marked_names) as listed:  # The block runs under the lock.
            fresh = listed.page
            keepable = set(missing).difference(listed.changed, _unprovable(fresh, began))
            # If another query's `begin` has changed the marked names or the mounts meanwhile, the read is out of date.
            may_keep = marked_names is self._marked_names and not self._is_closed
            pages = [lookup.exact or self._assemble(lookup, fresh, keepable, may_keep) for lookup in lookups]
            self._evict()
        return Batch(pages, listed=len(missing), examined=examined, seconds=listed.seconds)

    def _assemble(self, lookup: Lookup, fresh: Page, keepable: set[str], may_keep: bool) -> CachedPage:
        """Make a lookup's page from old and fresh rows, and keep the page for later queries if that is allowed.

        The query gets the whole page in any case. `PageTable._still_current` shows why the cache may keep less.
        """
        old_pages = lookup.pages()
        cached = CachedPage(lookup.completed_by(fresh, old_pages), self._mount_points)
        # A page that replaces rows of old pages is no newcomer, so even a full cache takes it.
        if may_keep and (old_pages or self._admits(cached.weight)):
            self._table.take_over(cached, lookup, keepable)
            for old_page in old_pages:
                self._table.shrink(old_page, self._mount_points)
        return cached

    # Parsed files.

    def memo(self, key: Hashable, version: bytes, parse: Callable[[], T], weigh: Callable[[T], int]) -> T:
        """Return the value of `parse()`, from memory if this version of the file has been parsed before.

        The same version gives the very same object, which keeps the views that refer to the object valid.
        """
        memo = self._memos.get(key)
        if memo and memo.version == version:
            return cast(T, memo.value)
        value = parse()
        with self._lock:
            memo = self._memos.get(key)
            if memo and memo.version == version:  # Another query has parsed the same version meanwhile.
                return cast(T, memo.value)
            weight = weigh(value)
            if not self._is_closed and (memo or self._admits(weight)):
                self._memos[key] = _Memo(version, value, weight)
                self._memo_weight += weight - (memo.weight if memo else 0)
                self._evict()
            else:
                self.memos_dropped += 1
        return value

    # The bound on memory.

    @property
    def weight(self) -> int:
        """About how many bytes the cache holds."""
        return self._table.weight + self._memo_weight + _WATCH_BYTES * len(self._subscription.watches)

    def _admits(self, weight: int) -> bool:
        """Whether to take in a new page or memo.

        A full cache takes only some. Otherwise a walk of a tree that is larger than the cache would push out every
        page before the next walk came to it.
        """
        if self.weight + weight <= self._max_bytes:
            return True
        return weight < self._max_bytes / 2 and self._chance.random() < _CHANCE_OF_ADMISSION

    def _evict(self) -> None:
        """Drop a random tenth of the pages and memos, until the cache is within its bound.

        Walks come round in the same order, so the oldest page is the one that is needed next. A cache that dropped the
        oldest would never have a hit.
        """
        while self.weight > self._max_bytes and (self._table.pages or self._memos):
            self._lock.log("the cache is over its bound of %d bytes, and drops a tenth", self._max_bytes)
            for cached in self._random_tenth(list(self._table.pages)):
                self._table.forget_page(cached)
            if self._memos:
                for key in self._random_tenth(list(self._memos)):
                    self._memo_weight -= self._memos.pop(key).weight
                    self.memos_dropped += 1
                for cached in self._table.pages:
                    cached.view = None  # The view may hold on to the rules of a memo that is not counted any more.

    def _random_tenth(self, items: list[T]) -> list[T]:
        """A tenth of the items, rounded up."""
        return self._chance.sample(items, (len(items) + 9) // 10)

    def close(self) -> None:
        """Release the pages, the parsed files and the watches."""
        with self._lock:
            self._is_closed = True
            self._table.clear()
            self._memos.clear()
            self._memo_weight = 0
        self._subscription.close()

    def abandon(self) -> None:
        """Give up the watches, through which alone the feed keeps the cache alive. A finalizer may call this."""
        self._subscription.abandon()


class Caches(PerProcess[Cache]):
    """A scanner's cache, of which each process has its own.

    The scanners from `within` share this object. If all of them are dropped unclosed, a finalizer gives up the watches.
    """

    def __init__(self, reader: Reader, max_bytes: int, max_watches: int) -> None:
        super().__init__(partial(Cache, reader, max_bytes, max_watches))
        self._finalizers: dict[Cache, weakref.finalize[[], Caches]] = {}

    def get(self) -> Cache:
        """This process's cache."""
        cache = super().get()
        if cache not in self._finalizers:
            self._finalizers[cache] = weakref.finalize(self, cache.abandon)
            self._finalizers[cache].atexit = False
        return cache

    def close(self) -> None:
        """Close this process's cache, and cancel its finalizer, in which Python would drop a Ctrl-C."""
        cache = self.get()
        self._finalizers[cache].detach()
        cache.close()


def _missing_folders(lookups: Sequence[Lookup]) -> list[str]:
    """The folders that any of the lookups lacks, once each and in their order."""
    missing = chain.from_iterable(lookup.missing() for lookup in lookups)
    return list(dict.fromkeys(missing))


def _unprovable(page: Page, read_at: int) -> set[str]:
    """The folders of a fresh page whose listing could never be proved current, and so must not be kept.

    Such a folder could not be read, or has a rule file that could not be read. Or stat could miss its next change:
    a second change within one tick of the file system's clock leaves the ctime as it is.
    """
    # This runs for every folder, and `compress` passes over the usual ones, without an error or marks, in C.
    folders = set(compress(page.folders, page.errors))
    if not all(page.watches) and not status.are_settled(page.ctimes, read_at):
        for folder, is_watched, ctime in zip(page.folders, page.watches, page.ctimes, strict=True):
            if not is_watched and not status.is_settled(ctime, read_at):
                folders.add(folder)
    rows = zip(page.folders, page.marks, strict=True)
    for folder, marks in compress(rows, page.marks):
        for file in cast(Marks, marks).values():
            if file.is_no_file:
                continue
            if file.error or not status.is_settled(status.unpack(file.signature).ctime, read_at):
                folders.add(folder)
    return folders

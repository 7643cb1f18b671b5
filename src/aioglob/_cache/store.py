"""Keeps pages and parsed files between queries, for only as long as they are provably current.

How it works: `_current` maps each folder to the page that holds its listing. A change takes the folder out
of that map, and nothing else happens until a query wants it. A query asks for lists of folders. If a list
is exactly one intact page, it gets that page, with the view that was last taken of it. Otherwise the missing
folders are read, a new page is put together from old and new rows, and it takes over all of its folders. So
the pages follow the way in which queries walk, and one change costs one folder's read and one page's work.

A folder is either *watched*, and dropped when the feed reports a change, or it is checked by stat at each
use. Rule files are always checked by stat, because inotify misses writes through a hard link or mmap. So
are mount points, because the same bind mount can be made again over another folder.

What it guarantees: a query sees every change that finished before it began.

Locks: the feed's lock guards everything here. Looking a folder up needs no lock, since a query takes the
lock once when it begins, and any row that is current from then on is good enough for it.
"""

import random
import time
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import chain, compress
from operator import not_
from typing import Any, NamedTuple, TypeVar, cast

from aioglob._cache.source import Batch, HeldPage, Source, Workload
from aioglob._feed.events import FolderEvent
from aioglob._feed.feed import Subscription, shared_feed
from aioglob._fs import status
from aioglob._fs.changes import Checks, changed_folders, checks_of
from aioglob._fs.mounts import Mounts
from aioglob._fs.page import PAGE_FOLDERS, Marks, Page, assembled
from aioglob._fs.reader import Reader
from aioglob._fs.roots import Root
from aioglob._match.strings import count_names
from aioglob._threads import PerProcess, Signal

T = TypeVar("T")

_PATIENCE = 0.25
"""The seconds to wait for another query's read of the same folder."""

# These estimates of memory, in bytes, include the view that the walk attaches to a page.
_PAGE_BYTES = 2200
_FOLDER_BYTES = 420
_SUBFOLDER_BYTES = 75
_MARK_BYTES = 900
_WATCH_BYTES = 330


class _CachedPage(HeldPage):
    __slots__ = ("checks", "current_rows", "weight")

    def __init__(self, page: Page, mount_points: frozenset[str]) -> None:
        super().__init__(page)
        self.current_rows = 0
        """How many folders `_current` maps to this page."""
        pairs = zip(page.folders, page.watches, strict=True)
        self.checks = checks_of(page, [not watch or folder in mount_points for folder, watch in pairs])
        names = "".join(chain(page.subfolders, page.files, page.links, page.others))
        self.weight = _PAGE_BYTES + 2 * names.__sizeof__() + 2 * sum(map(len, page.folders))
        self.weight += _FOLDER_BYTES * len(page.folders)
        # The view holds the whole path of each subfolder, even after the subfolder's own page has been dropped.
        self.weight += count_names(page.subfolders) * (_SUBFOLDER_BYTES + len(page.folders[-1]))
        for marks in filter(None, page.marks):
            self.weight += sum(_MARK_BYTES + len(file.content) for file in marks.values())

    def is_exactly(self, folders: list[str]) -> bool:
        """Whether it is the page for just these folders, and none of them has changed."""
        return self.current_rows == len(folders) and self.page.folders == folders


class _Lookup:
    """What the cache has for one list of folders."""

    def __init__(self, folders: list[str], current: dict[str, _CachedPage]) -> None:
        self.folders = folders
        first = current.get(folders[0])
        self.exact = first if first and first.is_exactly(folders) else None
        self._owners = None if self.exact else list(map(current.get, folders))

    def owners(self) -> list[_CachedPage | None]:
        """For each folder, the page that holds its current listing."""
        if self._owners is None:
            self._owners = [self.exact] * len(self.folders)
        return self._owners

    def pages(self) -> list[_CachedPage]:
        """Those pages, once each."""
        return [self.exact] if self.exact else list(filter(None, dict.fromkeys(self.owners())))

    def missing(self) -> Iterable[str]:
        """The folders that must be read."""
        return () if self.exact else compress(self.folders, map(not_, self.owners()))

    def checks(self) -> list[Checks]:
        """What stat must say of the rows that were found. A page may also hold old rows, which are not checked."""
        if self.exact:
            return [self.exact.checks]
        return [page.checks.only(self.owned_by(page)) for page in self.pages() if page.checks.paths]

    def owned_by(self, page: _CachedPage) -> set[str]:
        """The folders whose current listing a page holds."""
        return {folder for folder, owner in zip(self.folders, self.owners(), strict=True) if owner is page}

    def discard(self, changed: set[str]) -> None:
        """Forget what was found for some folders."""
        if not changed.isdisjoint(self.folders):
            pairs = zip(self.folders, self.owners(), strict=True)
            self._owners = [None if folder in changed else owner for folder, owner in pairs]
            self.exact = None


class _ParsedFile(NamedTuple):
    version: bytes
    value: Any
    weight: int


class Cache(Source):
    """A source that remembers. It must only be asked for folders on local file systems."""

    def __init__(self, reader: Reader, max_bytes: int, max_watches: int) -> None:
        super().__init__(reader)
        self._feed = shared_feed.get()
        self._lock = self._feed.lock
        self._max_bytes = max_bytes
        self._page_folders = max(1, min(PAGE_FOLDERS, max_bytes // 8192))
        self._current: dict[str, _CachedPage] = {}
        self._pages: set[_CachedPage] = set()
        self._memos: dict[Hashable, _ParsedFile] = {}
        self._weight = 0
        self._being_read: dict[str, Signal] = {}
        self._marked_names: tuple[str, ...] = ()
        self._mounts: object = None
        self._mount_points: frozenset[str] = frozenset()
        self._lacked_inotify = False
        self._is_closed = False
        self._chance = random.Random()  # The application may have seeded the shared generator.

        self._most_watches = min(max_watches, max_bytes // 3 // _WATCH_BYTES)
        self._subscription = Subscription(self._feed, self._on_change, self._most_watches, wants_writes=False)

    def _on_change(self, change: FolderEvent) -> None:
        self._forget(change.folder)

    @property
    def weight(self) -> int:
        """About how many bytes the cache holds."""
        return self._weight + _WATCH_BYTES * len(self._subscription.watches)

    def begin(self, roots: Sequence[Root], mounts: Mounts, marked_names: Sequence[str]) -> None:
        """Start a query, and drop what has changed."""
        self._subscription.begin(self.reader, roots, mounts)
        with self._lock:
            self._mount_points = mounts.points_below(root.real for root in roots)
            if self._mounts != self._subscription.mounts or not set(marked_names).issubset(self._marked_names):
                self._mounts, self._marked_names = self._subscription.mounts, (*{*self._marked_names, *marked_names},)
                self._forget_pages()
            if self._lacked_inotify and self._feed.opened():
                self._lacked_inotify = False
                self._forget_pages()  # They are read once more, so that they get watches.

    def refresh(self) -> None:
        """Take note of the changes since the query began."""
        with self._lock:
            self._feed.drain()

    def vouches_for(self, held: HeldPage) -> bool:
        """Whether all of a page's folders are watched and unchanged."""
        if not isinstance(held, _CachedPage):
            return False
        return held.current_rows == len(held.page.folders) and all(held.page.watches)

    def next_page(self, folders: list[str], most_reads: int) -> Workload:
        """Choose the next page so that it keeps to the bounds of the cached ones, and merges small ones."""
        most = self._page_folders
        first = self._current.get(folders[0])
        if first:
            count = len(first.page.folders)
            if (count == len(folders) or 4 * count >= most) and first.is_exactly(folders[:count]):
                return Workload(count, 0)
        owners = list(map(self._current.get, folders[: most + 1]))
        count = min(len(owners), most)
        missing = list(compress(range(count), map(not_, owners)))
        if len(missing) > most_reads:
            count = missing[most_reads]
        elif count < len(owners) and owners[count] and owners[count] is not first:
            while owners[count - 1] is owners[count]:
                count -= 1
        return Workload(count, owners[:count].count(None))

    def read(self, groups: Sequence[list[str]], marked_names: Sequence[str]) -> Batch:
        """Get a page for each list of folders, and read only those that are not known to be current."""
        deadline = time.monotonic() + _PATIENCE
        done = Signal()
        while True:
            lookups = [_Lookup(folders, self._current) for folders in groups]
            examined = self._verify(lookups)
            if all(lookup.exact for lookup in lookups):
                return Batch([cast(_CachedPage, lookup.exact) for lookup in lookups], 0, examined, 0.0)
            missing = list(dict.fromkeys(chain.from_iterable(lookup.missing() for lookup in lookups)))
            with self._lock:
                other_read = next(filter(None, map(self._being_read.get, missing)), None)
                if time.monotonic() > deadline or (not other_read and self._current.keys().isdisjoint(missing)):
                    self._being_read.update(dict.fromkeys(missing, done))
                    break
            # The other read may have begun before this query did, so it counts only by way of the cache.
            if other_read:
                other_read.wait(deadline - time.monotonic())
        try:
            return self._read_missing(lookups, missing)._replace(examined=examined)
        finally:
            with self._lock:
                for folder in missing:
                    self._being_read.pop(folder, None)
            done.send()

    def _verify(self, lookups: Sequence[_Lookup]) -> int:
        """Make all of the pages' checks in one batch, and drop the folders that fail. Returns the number of checks."""
        all_checks = [checks for lookup in lookups for checks in lookup.checks()]
        changed = set(changed_folders(self.reader, all_checks))
        if changed:
            with self._lock:
                for folder in changed:
                    self._forget(folder)
            for lookup in lookups:
                lookup.discard(changed)
        return sum(len(checks.paths) for checks in all_checks)

    def _read_missing(self, lookups: Sequence[_Lookup], missing: list[str]) -> Batch:
        with self._lock:
            self._lacked_inotify |= bool(missing and self._most_watches and not self._feed.opened())
        began, marked_names = status.clock(), self._marked_names
        with self._subscription.read(self.reader, missing, marked_names) as (fresh, seconds, changed):
            provable = set(missing).difference(changed, _unprovable(fresh, began))
            may_keep = marked_names is self._marked_names and not self._is_closed
            pages = [lookup.exact or self._assemble(lookup, fresh, provable, may_keep) for lookup in lookups]
            self._evict()
        return Batch(pages, len(missing), 0, seconds)

    def _assemble(self, lookup: _Lookup, fresh: Page, provable: set[str], may_keep: bool) -> _CachedPage:
        """Make the page for a lookup, and let it take over those of its folders that are still current."""
        folders, owners, sources = lookup.folders, lookup.owners(), lookup.pages()
        start = 0 if sources else fresh.folders.index(folders[0])
        page = fresh.part(start, start + len(folders))
        if sources or page.folders != folders:
            parts = [_rows_of(source.page, lookup.owned_by(source)) for source in sources]
            page = assembled(folders, [fresh, *parts])
        cached = _CachedPage(page, self._mount_points)
        if not (may_keep and (sources or self._admits(cached.weight))):
            return cached
        current = self._current
        if sources or not provable.issuperset(folders) or not current.keys().isdisjoint(folders):
            pairs = zip(folders, owners, strict=True)
            folders = [
                folder for folder, owner in pairs if (current.get(folder) is owner if owner else folder in provable)
            ]
            for folder in folders:
                self._release(current.get(folder))
        if folders:
            self._keep(cached, folders)
        for source in sources:
            self._shrink(source)
        return cached

    def _keep(self, cached: _CachedPage, folders: list[str]) -> None:
        self._current.update(dict.fromkeys(folders, cached))
        cached.current_rows = len(folders)
        self._pages.add(cached)
        self._weight += cached.weight

    def _shrink(self, cached: _CachedPage) -> None:
        """Replace a page that has lost most of its folders, so that their rows can be freed."""
        page = cached.page
        if 0 < 2 * cached.current_rows < len(page.folders):
            rest = page.only([row for row, folder in enumerate(page.folders) if self._current.get(folder) is cached])
            self._release(cached, cached.current_rows)
            self._keep(_CachedPage(rest, self._mount_points), rest.folders)

    def _release(self, cached: _CachedPage | None, rows: int = 1) -> None:
        if cached:
            cached.current_rows -= rows
            if not cached.current_rows:
                self._pages.remove(cached)
                self._weight -= cached.weight

    def _forget(self, folder: str) -> None:
        cached = self._current.pop(folder, None)
        if cached:
            self._lock.log("%s has changed, and will be read again", folder)
            self._release(cached)

    def _forget_page(self, cached: _CachedPage) -> None:
        for folder in cached.page.folders:
            if self._current.get(folder) is cached:
                del self._current[folder]
        self._release(cached, cached.current_rows)

    def _forget_pages(self) -> None:
        for cached in list(self._pages):
            self._release(cached, cached.current_rows)
        self._current.clear()

    def memo(self, key: Hashable, version: bytes, parse: Callable[[], T], weigh: Callable[[T], int]) -> T:
        """What `parse` gives. While `version` stays the same so does the object, which keeps views valid."""
        memo = self._memos.get(key)
        if memo and memo.version == version:
            return cast(T, memo.value)
        value = parse()
        with self._lock:
            memo = self._memos.get(key)
            if memo and memo.version == version:
                return cast(T, memo.value)
            weight = weigh(value)
            if not self._is_closed and (memo or self._admits(weight)):
                self._memos[key] = _ParsedFile(version, value, weight)
                self._weight += weight - (memo.weight if memo else 0)
                self._evict()
            else:
                self.memos_dropped += 1
        return value

    def _admits(self, weight: int) -> bool:
        """A full cache takes only some newcomers. Otherwise a walk of a larger tree would flush all that it needs."""
        return self.weight + weight <= self._max_bytes or (
            weight < self._max_bytes / 2 and self._chance.random() < 0.125
        )

    def _evict(self) -> None:
        """Drop a random tenth. Walks come round in the same order, so dropping the oldest would never hit."""
        while self.weight > self._max_bytes and (self._pages or self._memos):
            self._lock.log("the cache is over its bound of %d bytes, and drops a tenth", self._max_bytes)
            had_memos = bool(self._memos)
            for cached in self._chance.sample(list(self._pages), (len(self._pages) + 9) // 10):
                self._forget_page(cached)
            for key in self._chance.sample(list(self._memos), (len(self._memos) + 9) // 10):
                self._weight -= self._memos.pop(key).weight
                self.memos_dropped += 1
            for cached in self._pages if had_memos else ():
                cached.view = None  # It may hold rules that are no longer counted.

    def close(self) -> None:
        """Release the pages, the parsed files and the watches."""
        with self._lock:
            self._is_closed = True
            self._forget_pages()
            self._memos.clear()
            self._weight = 0
        self._subscription.close()

    def abandon(self) -> None:
        """Give up the watches, which are all that the feed holds the cache by. A finalizer may call this."""
        self._subscription.abandon()


class Caches(PerProcess[Cache]):
    """A scanner's cache in each process. When the scanner and its tenants are dropped unclosed, so are the watches."""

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
        """Close this process's cache. No finalizer runs later, so none can swallow a Ctrl-C."""
        cache = self.get()
        self._finalizers[cache].detach()
        cache.close()


def _rows_of(page: Page, wanted: set[str]) -> Page:
    """A page may also hold old rows for folders that another page, or none, has taken over."""
    if len(wanted) == len(page.folders):
        return page
    return page.only(list(compress(range(len(page.folders)), map(wanted.__contains__, page.folders))))


def _unprovable(page: Page, read_at: int) -> set[str]:
    """The folders that failed, or in which a later change could leave every signature as it is."""
    folders = set(compress(page.folders, page.errors))
    if not all(page.watches) and not status.are_settled(page.ctimes, read_at):
        rows = zip(page.folders, page.watches, page.ctimes, strict=True)
        folders.update(folder for folder, watch, ctime in rows if not watch and not status.is_settled(ctime, read_at))
    for folder, marks in compress(zip(page.folders, page.marks, strict=True), page.marks):
        for file in cast(Marks, marks).values():
            if not file.is_no_file and (
                file.error or not status.is_settled(status.unpack(file.signature).ctime, read_at)
            ):
                folders.add(folder)
    return folders

"""The feed of changes: the process's one inotify instance, shared by every cache and every watch.

How it works: each user of the feed has a `Subscription`, which knows the path of each folder that it
watches. `Feed.drain` takes the kernel's events and hands each to the subscriptions that hold its watch.
They turn it into a `FolderEvent`, which is only a hint of where to look.

The reader adds a watch just before it lists the folder, and it holds no lock then. Another thread may
drain an event for that watch before it is registered. So each read in progress has a `PendingRead`, which
collects what happens meanwhile. The first read to register a watch plays its events back.

What it guarantees: if a folder is watched and was not changed during its read, then every later change to
its entries gives a `FolderEvent` by the end of the next drain. A folder is watched only if it is a root or
its parent is watched. Replacing a folder therefore always shows as an event in its parent, which ends the
watches of the whole subtree. A listener that fails loses no event for any other.

Locks: `Feed.lock` guards the feed, all subscriptions and the state of their listeners. It is never held
across a call that can wait for a disk, and its holder takes no other lock. That includes those of log
handlers, so what is logged under it is written only once it is released.
"""

import errno
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import compress

from aioglob._feed.events import EventKind, FolderEvent
from aioglob._fs import inotify as kernel
from aioglob._fs.inotify import Event, Inotify
from aioglob._fs.mounts import Mount, Mounts
from aioglob._fs.page import Page
from aioglob._fs.paths import parent_of
from aioglob._fs.reader import Listed, Reader, WatchRequest
from aioglob._fs.roots import Root
from aioglob._model import logger
from aioglob._threads import PerProcess, SharedLock, run_in_the_background

_ENTRY_EVENTS = kernel.CREATE | kernel.DELETE | kernel.MOVED_FROM | kernel.MOVED_TO
_GONE_EVENTS = kernel.DELETE_SELF | kernel.MOVE_SELF | kernel.IGNORED | kernel.UNMOUNT
# Without SKIP_UNLINKED, closing a deleted file would look like closing the one that has taken its name.
_FLAGS = kernel.ONLY_FOLDERS | kernel.DONT_FOLLOW | kernel.SKIP_UNLINKED
_BASIC_MASK = _ENTRY_EVENTS | kernel.ATTRIB | kernel.DELETE_SELF | kernel.MOVE_SELF | _FLAGS
_WRITE_EVENTS = kernel.MODIFY | kernel.CLOSE_WRITE
_MOST_PENDING_EVENTS = 16384
_REMOVALS_AT_ONCE = 256
_ASSUMED_WATCH_LIMIT = 65536
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


_EVENT_KINDS = {
    kernel.CREATE: EventKind.CREATED,
    kernel.MOVED_TO: EventKind.MOVED_IN,
    kernel.MOVED_FROM: EventKind.REMOVED,
    kernel.DELETE: EventKind.REMOVED,
    kernel.MODIFY: EventKind.WRITTEN,
    kernel.CLOSE_WRITE: EventKind.CLOSED,
    kernel.ATTRIB: EventKind.TOUCHED,
}


class PendingRead:
    """A read in progress, and what has happened since it began."""

    def __init__(self, subscription: "Subscription", inotify: Inotify | None, request: WatchRequest) -> None:
        self.subscription = subscription
        self.inotify = inotify
        """Holding it keeps the descriptor in the request open."""
        self.request = request
        self.reserved = request.rows.count(1)
        self.events: dict[Event, None] = {}
        """The events for watches that the subscription did not hold yet."""
        self.changed: set[str] = set()
        """The folders for which the subscription reported a change."""
        self.replaced: set[str] = set()
        """The folders at and below which paths may now lead somewhere else."""

    def note(self, event: Event) -> None:
        """Keep an event for playing back. A read that hangs must not collect them without bound."""
        if len(self.events) + len(self.changed) + len(self.replaced) < _MOST_PENDING_EVENTS:
            self.events.pop(event, None)  # Of two equal events the later one counts: a write may follow a close.
            self.events[event] = None
        else:
            self.events, self.changed, self.replaced = {}, set(), {"/"}


class FeedLock:
    """A lock that holds back what would take other locks, such as logging, until it is released."""

    def __init__(self) -> None:
        self._lock = SharedLock()
        self._put_off: list[Callable[[], None]] = []

    def once_released(self, function: Callable[[], None]) -> None:
        """Have the holder call a function as soon as it has released the lock."""
        self._put_off.append(function)

    def log(self, message: str, *arguments: object, level: int = logging.DEBUG) -> None:
        """Log a message once the lock is released. Above debug level, it comes with the current exception."""
        if logger.isEnabledFor(level):
            error = sys.exception() if level > logging.DEBUG else None
            self.once_released(partial(logger.log, level, message, *arguments, exc_info=error))

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        put_off, self._put_off = self._put_off, []
        self._lock.release()
        for function in put_off:
            function()


class Feed:
    """The process's inotify instance, and who holds each of its watches. Callers hold `lock` unless it says not."""

    def __init__(self) -> None:
        self.lock = FeedLock()
        self.process = os.getpid()
        self.inotify: Inotify | None = None
        self.holders: dict[int, tuple[Subscription, ...]] = {}
        self.pending: set[PendingRead] = set()
        self.is_refused = False
        """The kernel has no more watches to give. It is asked again after the next drain."""
        self._allowance: int | None = None

    def learn_allowance(self, reader: Reader) -> None:
        """Find out how many watches the process may take. Call this without the lock."""
        if self._allowance is None and kernel.IS_AVAILABLE:
            (setting,) = reader.read_files([kernel.ALLOWANCE_FILE], 64)
            if setting.error in _SHORTAGES:
                return  # The next query asks again.
            # A sandbox such as gVisor has inotify, but not this file. The kernel still refuses what it cannot give.
            limit = int(setting.content) if setting.content.strip().isdigit() else _ASSUMED_WATCH_LIMIT
            # The user's editors need watches too, so a process takes a quarter at most.
            self._allowance = limit // 4

    def room(self) -> int:
        """How many more watches may be added."""
        if self.is_refused or not self._allowance:
            return 0
        return self._allowance - len(self.holders) - sum(read.reserved for read in self.pending)

    def opened(self) -> Inotify | None:
        """The instance, which is made if need be. A failure is not remembered, since descriptors may come free."""
        if self.inotify is None and self._allowance:
            try:
                self.inotify = Inotify()
            except OSError as error:
                self.lock.log("no inotify instance, so folders are checked by stat: %s", error)
        return self.inotify

    def drain(self) -> None:
        """Report every change that the kernel has queued."""
        self.is_refused = False
        writes: set[Event] = set()
        try:
            for event in self.inotify.read_events() if self.inotify else ():
                if event.mask & kernel.OVERFLOW:
                    self.lock.log("inotify's queue overflowed, so all watches start over")
                    self._start_over()
                    return
                if event.mask != kernel.MODIFY:
                    writes.clear()
                elif event in writes:
                    continue  # Busy logs take turns, and the kernel merges only those equal events that are adjacent.
                else:
                    writes.add(event)
                self._announce(event)
        except BaseException:  # The events that were read but not handed out are lost, as in an overflow.
            self._start_over()
            raise

    def _announce(self, event: Event) -> None:
        """Hand an event to those whom it concerns."""
        holders = self.holders.get(event.watch, ())
        for read in self.pending:
            if read.subscription not in holders:
                read.note(event)
        for subscription in holders:
            subscription.handle(event)

    def _start_over(self) -> None:
        subscriptions = {subscription for holders in self.holders.values() for subscription in holders}
        self.inotify, self.holders = None, {}
        for subscription in subscriptions | {read.subscription for read in self.pending}:
            subscription.end("/")

    def hold(self, watches: Sequence[int], subscription: "Subscription") -> None:
        """Record that a subscription has new watches."""
        shared = {watch: (*self.holders[watch], subscription) for watch in self.holders.keys() & watches}
        self.holders.update(dict.fromkeys(watches, (subscription,)))
        self.holders.update(shared)

    def release(self, watches: Iterable[int], subscription: "Subscription") -> None:
        """Record that a subscription has given up watches, and remove those that nobody else holds."""
        for watch in watches:
            others = tuple(holder for holder in self.holders.pop(watch, ()) if holder is not subscription)
            if others:
                self.holders[watch] = others
            elif self.inotify:
                self.inotify.remove_watch(watch)


shared_feed = PerProcess(Feed)


class Subscription:
    """The watches of one cache or one `watch` call. Callers hold the feed's lock unless a method says not.

    `listener` is called under that lock. With `wants_writes` it also hears of changes to files.
    """

    def __init__(self, feed: Feed, listener: Callable[[FolderEvent], None], most: int, wants_writes: bool) -> None:
        self.feed = feed
        self._listener = listener
        self._most = most
        self._wants_writes = wants_writes
        self.watches: dict[str, int] = {}
        self._folders: dict[int, str] = {}
        self._by_parent: dict[str, set[str]] = {}
        self._not_yet_by_parent: list[str] = []
        self._roots: dict[str, bytes] = {}
        self.mounts: frozenset[Mount | None] | None = None
        """The mounts that the roots were on or held at the last `begin`."""

    def begin(self, reader: Reader, roots: Sequence[Root], mounts: Mounts) -> None:
        """Report every change so far. Call this without the lock, at the start of a query."""
        if self._most:
            self.feed.learn_allowance(reader)
        with self.feed.lock:
            self._check_roots(roots, mounts)
            self.feed.drain()

    def _check_roots(self, roots: Sequence[Root], mounts: Mounts) -> None:
        """Check what inotify cannot see: a rename above a root, and a new mount."""
        identities = {root.real: root.identity for root in roots}
        for folder, identity in self._roots.items():
            if identities.get(folder) != identity:
                self.end(folder)
        self._roots = identities
        earlier, self.mounts = self.mounts, mounts.around(identities)
        if earlier not in (None, self.mounts):
            self.feed.lock.log("the mounts changed, so %s is read again", ", ".join(identities))
            self.end("/")

    def room(self) -> int:
        """How many more watches it may add."""
        reserved = sum(read.reserved for read in self.feed.pending if read.subscription is self)
        return min(self.feed.room(), self._most - len(self.watches) - reserved)

    @contextmanager
    def read(self, reader: Reader, folders: list[str], marked_names: Sequence[str]) -> Iterator[Listed]:
        """List folders, and watch as many as may be. Call this without the lock. The block runs under it.

        The page's `watches` are true in just the rows that events keep current.
        """
        with self.feed.lock:
            if self._wants_writes:
                self.feed.drain()  # A creation from before the close was asked for would look like an open file.
            read = self._begin_read(folders)
        try:
            page, seconds, _ = reader.list_folders(folders, marked_names, read.request)
        except BaseException:
            with self.feed.lock:
                self.feed.pending.discard(read)
            raise
        with self.feed.lock:
            self._end_read(read, page)
            pairs = zip(map(self.watches.get, folders), page.watches, strict=True)
            yield Listed(page._replace(watches=[held == watch for held, watch in pairs]), seconds, read.changed)

    def _begin_read(self, folders: Sequence[str]) -> PendingRead:
        """Decide which of the folders the reader is to watch."""
        feed, watches = self.feed, self.watches
        room = self.room()
        if room >= len(folders) and watches.keys() >= set(map(parent_of, folders)):
            rows = b"\1" * len(folders)
        else:
            rows = bytes(self._choose(folders, room))
        inotify = feed.opened() if any(rows) else None
        mask = _BASIC_MASK | kernel.ADD_TO_MASK | (_WRITE_EVENTS if self._wants_writes else 0)
        request = WatchRequest(inotify.descriptor, mask, rows) if inotify else WatchRequest()
        read = PendingRead(self, inotify, request)
        feed.pending.add(read)
        return read

    def _choose(self, folders: Sequence[str], room: int) -> Iterator[bool]:
        for folder in folders:
            is_new = folder not in self.watches
            is_wanted = not is_new or (room > 0 and self._may_watch(folder))
            room -= is_new and is_wanted
            yield is_wanted  # Asking again for a watch shows whether its path still leads to the same folder.

    def _may_watch(self, folder: str) -> bool:
        return parent_of(folder) in self.watches or folder in self._roots

    def _end_read(self, read: PendingRead, page: Page) -> None:
        """Register the watches that the reader added, and play back what has happened meanwhile."""
        replaced = tuple(read.replaced)
        for folder in [folder for folder in page.folders if folder.startswith(replaced)] if replaced else ():
            self._tell(FolderEvent(folder, EventKind.ANYTHING))
        if read.inotify and read.inotify is self.feed.inotify:
            self._register(dict(compress(zip(page.folders, page.watches, strict=True), read.request.rows)), replaced)
            self._play_back()
        self.feed.pending.discard(read)

    def _play_back(self) -> None:
        """Handle the events that came before their watch was registered.

        Reads overlap, and the one that began first has all such events. Each is taken from every read, since a
        write that came again after its close would look like a new writer.
        """
        feed = self.feed
        collected = [read.events for read in feed.pending if read.subscription is self and read.inotify is feed.inotify]
        for event in [event for event in max(collected, key=len) if event.watch in self._folders]:
            for events in collected:
                events.pop(event, None)
            self.handle(event)

    def _register(self, added: dict[str, int], replaced: tuple[str, ...]) -> None:
        by_watch = dict(zip(added.values(), added, strict=True))
        are_all_new = self.watches.keys().isdisjoint(added) and self._folders.keys().isdisjoint(by_watch)
        if are_all_new and not replaced and len(by_watch) == len(added) and min(by_watch, default=0) > 0:
            self._adopt(added, by_watch)
            return
        strays = []
        for folder, watch in added.items():
            if self.watches.get(folder, watch) != watch:
                self.end(folder)
            if watch < 0:
                self.feed.is_refused |= watch == -errno.ENOSPC
            elif watch in self._folders:
                pass  # It is known, perhaps by another path: through a bind mount, or from before a rename.
            elif folder.startswith(replaced) or not self._may_watch(folder):
                strays.append(watch)
            else:
                self._adopt({folder: watch}, {watch: folder})
        self.feed.release([watch for watch in strays if watch not in self._folders], self)

    def _adopt(self, by_folder: dict[str, int], by_watch: dict[int, str]) -> None:
        self.feed.lock.log("watching %d more folders, such as %s", len(by_folder), next(iter(by_folder)))
        self.watches.update(by_folder)
        self._folders.update(by_watch)
        self._not_yet_by_parent += by_folder
        self.feed.hold(list(by_watch), self)

    def _children(self) -> dict[str, set[str]]:
        """The watched folders by parent. This is put off until a change needs it, which keeps a first query fast."""
        for folder in self._not_yet_by_parent:
            self._by_parent.setdefault(parent_of(folder), set()).add(folder)
        self._not_yet_by_parent = []
        return self._by_parent

    def handle(self, event: Event) -> None:
        """Turn an event for one of this subscription's watches into changes."""
        folder = self._folders.get(event.watch)
        if folder is None:
            return
        if event.mask & _GONE_EVENTS:
            self.end(folder)
        elif event.mask & kernel.ATTRIB and not event.name and self._wants_writes:
            self._tell(FolderEvent(folder, EventKind.TOUCHED))
        elif event.mask & kernel.ATTRIB and not event.name:
            # New permissions may bar the folder itself, or just the way through it.
            self._distrust_pending_reads(folder)
            for affected in (folder, *self._children().get(folder, ())):
                self._tell(FolderEvent(affected, EventKind.ANYTHING))
        elif event.mask & kernel.MODIFY and not event.name:
            pass  # inotify sends this when only the folder's own mtime is set, which changes no entry.
        elif self._wants_writes or event.mask & _ENTRY_EVENTS:
            name, is_folder = os.fsdecode(event.name), bool(event.mask & kernel.IS_FOLDER)
            # One call can cause several kinds of event at once, as truncating a setuid file does.
            kind = _EVENT_KINDS.get(event.mask & ~kernel.IS_FOLDER, EventKind.ANYTHING)
            self._tell(FolderEvent(folder, kind, name, is_folder, event.cookie))
            if is_folder and event.mask & _ENTRY_EVENTS:
                self.end(f"{folder}{name}/")

    def _tell(self, change: FolderEvent) -> None:
        for read in self.feed.pending:
            if read.subscription is self:
                read.changed.add(change.folder)
        try:
            self._listener(change)
        except Exception:
            # The thread that drains may be working for another subscriber, so the failure must end here.
            self.feed.lock.log("a change in %s failed, so it will be read again", change.folder, level=logging.ERROR)
            with suppress(Exception):
                self._listener(FolderEvent(change.folder, EventKind.ANYTHING))

    def _distrust_pending_reads(self, folder: str) -> None:
        for read in self.feed.pending:
            if read.subscription is self and "/" not in read.replaced:
                read.replaced.add(folder)

    def end(self, top: str) -> None:
        """End the watches at and below a folder."""
        self._distrust_pending_reads(top)
        ending = [top] if top in self.watches else []
        if top == "/":
            ending, self._by_parent, self._not_yet_by_parent = list(self.watches), {}, []
        elif ending:
            children = self._children()
            children[parent_of(top)].discard(top)
            for folder in ending:
                ending += children.pop(folder, ())
        ended = [self.watches.pop(folder) for folder in ending]
        for watch in ended:
            self._tell(FolderEvent(self._folders.pop(watch), EventKind.ANYTHING))
        self.feed.release(ended, self)

    def close(self) -> None:
        """Give up every watch for good. Call this without the lock.

        A cache that shares a watch goes on getting its write events. At worst they overflow the queue, and then
        the cache starts over once, with watches that have none.
        """
        feed = self.feed
        with feed.lock:
            self._most = 0
            self._listener = lambda change: None
            self._distrust_pending_reads("/")
            folders, self._folders, self.watches = self._folders, {}, {}
            self._by_parent, self._not_yet_by_parent = {}, []
            inotify = feed.inotify
            is_last = len(feed.holders) == len(folders) and all(held == (self,) for held in feed.holders.values())
            if is_last and all(read.subscription is self for read in feed.pending):
                # The instance closes when this method returns, which is quicker than removing each watch.
                feed.inotify, feed.holders = None, {}
                if inotify and folders:
                    inotify.remove_watch(next(iter(folders)))  # This wakes a thread that is waiting on it.
                return
        watches = list(folders)
        for start in range(0, len(watches), _REMOVALS_AT_ONCE):
            with feed.lock:
                if feed.inotify is inotify:
                    feed.release(watches[start : start + _REMOVALS_AT_ONCE], self)
                    feed.drain()  # Each removal queues an event, and too many of those would overflow the queue.

    def abandon(self) -> None:
        """Give up every watch from a finalizer, which may run on a thread that already holds the lock."""
        if self.feed.process == os.getpid():
            self._listener = lambda change: None
            run_in_the_background(self.close)

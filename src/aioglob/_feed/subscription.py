"""One subscriber's part of the feed: the folders that it watches, and what their events mean.

How it works: a subscription lists folders through `Subscription.read`, which has the reader add a watch for each, and
records which path each watch stands for. The feed gives the kernel's events to `Subscription.handle`. That turns each
into a `FolderEvent` for the subscriber's *listener*.

What it guarantees: if a folder is watched and was not changed during its read, then every later change to its entries
gives a `FolderEvent` by the end of the next drain. A folder is watched only if it is a root or its parent is watched.
Replacing a folder therefore always shows as an event in its parent, which ends the watches of the whole subtree.
A subscriber can waive the events for most of a folder's entries with `narrow`, until it reads the folder again.
If one listener fails, no other listener loses an event.

Locks: the feed's lock guards everything here.
"""

import errno
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress

from aioglob._feed.events import EventKind, FolderEvent
from aioglob._feed.feed import Feed, PendingRead
from aioglob._fs import inotify as kernel
from aioglob._fs.inotify import Event, Inotify
from aioglob._fs.mounts import Mount, Mounts
from aioglob._fs.page import Page
from aioglob._fs.paths import name_of, parent_of
from aioglob._fs.reader import Listed, Reader, WatchRequest
from aioglob._fs.roots import Root
from aioglob._match.names import fold
from aioglob._threads import run_in_the_background

_ENTRY_EVENTS = kernel.CREATE | kernel.DELETE | kernel.MOVED_FROM | kernel.MOVED_TO
"""A name has come into the watched folder, or has left it."""
_GONE_EVENTS = kernel.DELETE_SELF | kernel.MOVE_SELF | kernel.IGNORED | kernel.UNMOUNT
"""The watched folder has left its path, or the kernel has ended the watch."""
_WRITE_EVENTS = kernel.MODIFY | kernel.CLOSE_WRITE
# Without SKIP_UNLINKED, closing a deleted file would look like closing the file that has taken its name.
# ADD_TO_MASK keeps the kinds of event that another subscription has asked of the same watch.
_FLAGS = kernel.ONLY_FOLDERS | kernel.DONT_FOLLOW | kernel.SKIP_UNLINKED | kernel.ADD_TO_MASK
_BASIC_MASK = _ENTRY_EVENTS | kernel.ATTRIB | kernel.DELETE_SELF | kernel.MOVE_SELF | _FLAGS
_REMOVALS_AT_ONCE = 256
"""How many watches a closing subscription removes each time that it takes the lock."""

_EVENT_KINDS = {
    kernel.CREATE: EventKind.CREATED,
    kernel.MOVED_TO: EventKind.MOVED_IN,
    kernel.MOVED_FROM: EventKind.REMOVED,
    kernel.DELETE: EventKind.REMOVED,
    kernel.MODIFY: EventKind.WRITTEN,
    kernel.CLOSE_WRITE: EventKind.CLOSED,
    kernel.ATTRIB: EventKind.TOUCHED,
}


def _ignore_change(change: FolderEvent) -> None:
    """The listener of a subscription that has ended. Unlike the real listener, it keeps no cache or watch alive."""


class Subscription:
    """The watches of one cache or of one `watch` call, of which there may be up to `most`.

    The caller of a method holds the feed's lock, unless the method's docstring says otherwise. `listener` is called
    under that lock for each change. With `wants_writes`, it hears of changes to files too, and not only of names that
    come and go.
    """

    def __init__(self, feed: Feed, listener: Callable[[FolderEvent], None], most: int, wants_writes: bool) -> None:
        self.feed = feed
        self._listener = listener
        self._most = most
        self._wants_writes = wants_writes
        self.watches: dict[str, int] = {}
        """The watch descriptor of each watched folder."""
        self._folder_of: dict[int, str] = {}
        """The inverse of `watches`."""
        self._by_parent: dict[str, set[str]] = {}
        self._not_yet_by_parent: list[str] = []
        """The watched folders that `_children` has still to enter into `_by_parent`."""
        self._narrowed: dict[str, frozenset[str]] = {}
        """The names that were given to `narrow`, for each folder where they are in force."""
        self._root_identities: dict[str, bytes] = {}
        """Which folder each root's real path led to at the last `begin`."""
        self.mounts: frozenset[Mount | None] | None = None
        """The mounts that the roots were on, and those inside the roots, at the last `begin`."""

    def begin(self, reader: Reader, roots: Sequence[Root], mounts: Mounts) -> None:
        """Report every change so far. Call this without the lock, at the start of a query."""
        if self._most:
            self.feed.learn_allowance(reader)
        with self.feed.lock:
            self._check_roots(roots, mounts)
            self.feed.drain()

    def _check_roots(self, roots: Sequence[Root], mounts: Mounts) -> None:
        """Look for the changes that inotify cannot see: a rename above a root, and a new mount."""
        identities = {root.real: root.identity for root in roots}
        for folder, earlier_identity in self._root_identities.items():
            if identities.get(folder) != earlier_identity:
                self.end(folder)
        self._root_identities = identities

        earlier_mounts = self.mounts
        self.mounts = mounts.around(identities)
        if earlier_mounts not in (None, self.mounts):
            self.feed.lock.log("the mounts changed, so %s is read again", ", ".join(identities))
            self.end("/")

    def room(self) -> int:
        """How many more watches this subscription may add."""
        reserved = sum(read.reserved for read in self.feed.pending if read.subscription is self)
        return min(self.feed.room(), self._most - len(self.watches) - reserved)

    def narrow(self, folders: Iterable[str], names: frozenset[str]) -> None:
        """Hear only of some names in these folders, until a folder is read again. `Audience` describes the names."""
        for folder in folders:
            if folder in self.watches and self._narrowed.get(folder) != names:
                self._narrowed[folder] = names
                # The event for a watched subfolder is needed too, since that event ends the subfolder's watch.
                subfolders = {fold(name_of(child)) for child in self._children().get(folder, ())}
                self.feed.narrow(self.watches[folder], self, names | subfolders)

    # Reading folders, and adding watches for them.

    @contextmanager
    def read(self, reader: Reader, folders: list[str], marked_names: Sequence[str]) -> Iterator[Listed]:
        """List folders, and watch as many of them as is allowed.

        Call this without the lock. The `with` block runs under the lock, so no event is handed out before the block
        has stored the listings. The page's `watches` are true in just the rows that events keep current.
        """
        with self.feed.lock:
            if self._wants_writes:
                # A folder may have the watch of a cache, which asks for no close events. A file that was created
                # under that watch, and whose event is still queued, would look to this subscriber as if it were open.
                self.feed.drain()
            read = self._begin_read(folders)
        try:
            listed = reader.list_folders(folders, marked_names, read.request)
        except BaseException:
            with self.feed.lock:
                self.feed.pending.discard(read)
            raise
        with self.feed.lock:
            page = listed.page
            self._end_read(read, page)
            held_watches = map(self.watches.get, folders)  # This runs for every folder, and `map` keeps it in C.
            is_watched: list[int] = [held == added for held, added in zip(held_watches, page.watches, strict=True)]
            yield Listed(page._replace(watches=is_watched), listed.seconds, read.changed)

    def _begin_read(self, folders: Sequence[str]) -> PendingRead:
        """Decide which of the folders the reader is to watch, and start to collect the events that come meanwhile."""
        if self._narrowed:
            for folder in self._narrowed.keys() & folders:
                del self._narrowed[folder]
                self.feed.widen(self.watches[folder], self)
        room = self.room()
        # Usually there is room for all the folders and all their parents are watched. `map` finds that out in one go.
        if room >= len(folders) and self.watches.keys() >= set(map(parent_of, folders)):
            rows = b"\1" * len(folders)
        else:
            rows = bytes(self._choose_folders(folders, room))
        inotify = self.feed.opened() if any(rows) else None
        mask = _BASIC_MASK | (_WRITE_EVENTS if self._wants_writes else 0)
        request = WatchRequest(inotify.descriptor, mask, rows) if inotify else WatchRequest()
        read = PendingRead(self, inotify, request)
        self.feed.pending.add(read)
        return read

    def _choose_folders(self, folders: Sequence[str], room: int) -> Iterator[bool]:
        """Yield, for each folder, whether the reader is to ask for a watch."""
        for folder in folders:
            if folder in self.watches:
                yield True  # Asking again takes no room, and shows whether the path still leads to the same folder.
            elif room > 0 and self._may_watch(folder):
                room -= 1
                yield True
            else:
                yield False

    def _may_watch(self, folder: str) -> bool:
        """Whether it would be noticed if another folder took this folder's path."""
        return parent_of(folder) in self.watches or folder in self._root_identities

    def _end_read(self, read: PendingRead, page: Page) -> None:
        """Register the watches that the reader has added, and catch up on what has happened during the read."""
        replaced = tuple(read.replaced)
        if replaced:
            for folder in page.folders:
                if folder.startswith(replaced):
                    self._tell(FolderEvent(folder, EventKind.ANYTHING))
        # If the feed has started over meanwhile, the read's watches belong to an instance that nobody drains.
        if read.inotify and read.inotify is self.feed.inotify:
            rows = zip(page.folders, page.watches, strict=True)
            added = dict(compress(rows, read.request.rows))  # The rows that asked for a watch, picked in C.
            self._register(added, replaced)
            self._play_back()
        self.feed.pending.discard(read)

    def _register(self, added: dict[str, int], replaced: tuple[str, ...]) -> None:
        """Take on the watches of a read. `added` has a watch descriptor, or a negative errno, for each folder."""
        by_watch = dict(zip(added.values(), added.keys(), strict=True))
        are_all_new = self.watches.keys().isdisjoint(added) and self._folder_of.keys().isdisjoint(by_watch)
        are_all_distinct = len(by_watch) == len(added)
        are_all_granted = min(by_watch, default=0) > 0
        if are_all_new and are_all_distinct and are_all_granted and not replaced:
            self._adopt(added, by_watch)  # This is the usual case on a first query, and takes no loop in Python.
        else:
            self._register_one_by_one(added, replaced)

    def _register_one_by_one(self, added: dict[str, int], replaced: tuple[str, ...]) -> None:
        """Take on the watches that can be trusted, and give up the rest.

        Say that the reader adds a watch for `a/b/`, and then `a/` is renamed to `c/` before the read ends. The watch
        has moved along to `c/b/`. If it were registered under `a/b/`, it would vouch for a path that it does not see.
        """
        untrusted = []
        for folder, watch in added.items():
            if folder in self.watches and self.watches[folder] != watch:
                self.end(folder)  # The path does not lead to the folder that was watched under it.
            if watch < 0:
                if watch == -errno.ENOSPC:
                    self.feed.is_refused = True
            elif watch in self._folder_of:
                pass  # The watch is known, perhaps under another path: through a bind mount, or from before a rename.
            elif folder.startswith(replaced) or not self._may_watch(folder):
                untrusted.append(watch)
            else:
                self._adopt({folder: watch}, {watch: folder})
        # A watch that is untrusted under one path may have been adopted under another.
        unused = [watch for watch in untrusted if watch not in self._folder_of]
        self.feed.release(unused, self)

    def _adopt(self, by_folder: dict[str, int], by_watch: dict[int, str]) -> None:
        """Record new watches, which are given as a mapping and its inverse."""
        self.feed.lock.log("watching %d more folders, such as %s", len(by_folder), next(iter(by_folder)))
        self.watches.update(by_folder)
        self._folder_of.update(by_watch)
        self._not_yet_by_parent += by_folder
        self.feed.hold(list(by_watch), self)

    def _play_back(self) -> None:
        """Handle the events that were drained before their watch was registered.

        Say that read A adds a watch for `d/`, a file in `d/` is written and closed, and another thread drains both
        events. Nobody holds the watch yet, so the events go to A's `PendingRead`. Then read B of `d/` begins, and ends
        before A. B registers the watch, so B must play back the events that A has collected.
        """
        feed = self.feed
        collected = [read.events for read in feed.pending if read.subscription is self and read.inotify is feed.inotify]
        all_events = max(collected, key=len)  # The read that began first has every event that a later read has.
        playable = [event for event in all_events if event.watch in self._folder_of]
        for event in playable:
            # No read may play the event again, since a write that came after its close would look like a new writer.
            for events in collected:
                events.pop(event, None)
            self.handle(event)

    # Handling events.

    def handle(self, event: Event) -> None:
        """Tell the listener what a kernel event means, and end the watches of any folder that has left its path."""
        folder = self._folder_of.get(event.watch)
        if folder is None:
            return
        # An event without a name is about the watched folder itself.
        if event.mask & _GONE_EVENTS:
            self.end(folder)
        elif event.mask & kernel.ATTRIB and not event.name:
            self._handle_new_attributes(folder)
        elif event.mask & kernel.MODIFY and not event.name:
            pass  # inotify sends this when only the folder's own mtime is set, which changes no entry.
        elif self._wants_writes or event.mask & _ENTRY_EVENTS:
            name = os.fsdecode(event.name)
            is_folder = bool(event.mask & kernel.IS_FOLDER)
            # An event can have the bits of several kinds, as when a setuid file is truncated. It is then `ANYTHING`.
            kind = _EVENT_KINDS.get(event.mask & ~kernel.IS_FOLDER, EventKind.ANYTHING)
            self._tell(FolderEvent(folder, kind, name, is_folder, event.cookie))
            if is_folder and event.mask & _ENTRY_EVENTS:
                # Even if the subfolder was just created, any watch under its name may be that of an earlier folder.
                self.end(f"{folder}{name}/")

    def _handle_new_attributes(self, folder: str) -> None:
        """Report that the times or permissions of a watched folder itself have changed."""
        if self._wants_writes:
            self._tell(FolderEvent(folder, EventKind.TOUCHED))
            return
        # New permissions may forbid listing the folder, or only passing through it to its subfolders.
        self._distrust_pending_reads(folder)
        subfolders = self._children().get(folder, ())
        for affected in (folder, *subfolders):
            self._tell(FolderEvent(affected, EventKind.ANYTHING))

    def _tell(self, change: FolderEvent) -> None:
        """Give a change to the listener, and note it in this subscription's pending reads."""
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
        """Keep the reads in progress from trusting what they list at and below a folder."""
        for read in self.feed.pending:
            if read.subscription is self and "/" not in read.replaced:
                read.replaced.add(folder)

    # Ending watches.

    def end(self, top: str) -> None:
        """End the watches at and below a folder, and tell the listener that anything may have changed there."""
        self._distrust_pending_reads(top)
        folders = self._detach_subtree(top)
        ended_watches = [self.watches.pop(folder) for folder in folders]
        for watch in ended_watches:
            folder = self._folder_of.pop(watch)
            self._narrowed.pop(folder, None)
            self._tell(FolderEvent(folder, EventKind.ANYTHING))
        self.feed.release(ended_watches, self)

    def _detach_subtree(self, top: str) -> list[str]:
        """Return the watched folders at and below a folder, and take them out of `_by_parent`."""
        if top == "/":
            subtree = list(self.watches)
            self._by_parent = {}
            self._not_yet_by_parent = []
            return subtree
        if top not in self.watches:
            return []
        children = self._children()
        children[parent_of(top)].discard(top)
        subtree = [top]
        for folder in subtree:  # The list grows as the loop goes down the tree.
            subtree += children.pop(folder, ())
        return subtree

    def _children(self) -> dict[str, set[str]]:
        """The watched folders by parent. Building this waits until a change needs it, to keep a first query fast."""
        for folder in self._not_yet_by_parent:
            self._by_parent.setdefault(parent_of(folder), set()).add(folder)
        self._not_yet_by_parent = []
        return self._by_parent

    def close(self) -> None:
        """Give up every watch for good. Call this without the lock.

        If a cache shares one of the watches, the kernel goes on sending the write events that this subscription asked
        for. At worst they overflow the queue. The cache then starts over once, with watches that have no write events.
        """
        feed = self.feed
        with feed.lock:
            folder_of = self._stop_listening()
            inotify = feed.inotify
            if self._is_the_last_subscriber(len(folder_of)):
                # Closing the whole instance is quicker than removing each watch, but it blocks for milliseconds.
                # The variable `inotify` keeps the instance open until this method returns, and the lock is free.
                feed.drop_instance()
                if inotify and folder_of:
                    any_watch = next(iter(folder_of))
                    inotify.remove_watch(any_watch)  # The event for this wakes a thread that waits on the instance.
                return
        self._release_in_batches(list(folder_of), inotify)

    def _stop_listening(self) -> dict[int, str]:
        """Forget the listener and every folder, and return the folders by watch, for the caller to give up.

        A read may be in progress on another thread. When that read ends, it finds all its folders distrusted, so it
        gives up the watches that it has added.
        """
        self._most = 0
        self._listener = _ignore_change
        self._distrust_pending_reads("/")
        folder_of = self._folder_of
        self._folder_of = {}
        self.watches = {}
        self._narrowed = {}
        self._by_parent = {}
        self._not_yet_by_parent = []
        return folder_of

    def _is_the_last_subscriber(self, watch_count: int) -> bool:
        """Whether this subscription alone holds all the feed's watches, and no other subscription is reading."""
        feed = self.feed
        return (
            len(feed.holders) == watch_count
            and feed.is_held_only_by(self)
            and all(read.subscription is self for read in feed.pending)
        )

    def _release_in_batches(self, watches: list[int], inotify: Inotify | None) -> None:
        """Give up watches of `inotify`, and let other threads have the lock in between. Call this without the lock."""
        feed = self.feed
        for start in range(0, len(watches), _REMOVALS_AT_ONCE):
            with feed.lock:
                # If the feed has started over meanwhile, the same numbers stand for other watches.
                if feed.inotify is inotify:
                    feed.release(watches[start : start + _REMOVALS_AT_ONCE], self)
                    feed.drain()  # Each removal queues an event, and too many events would overflow the queue.

    def abandon(self) -> None:
        """Give up every watch from a finalizer. This takes no lock.

        The garbage collector can run a finalizer in the midst of a drain, on the thread that holds the lock. So this
        only lets go of the listener, and has another thread call `close`.
        """
        if self.feed.process == os.getpid():  # A forked child must leave its parent's watches alone.
            self._listener = _ignore_change
            run_in_the_background(self.close)

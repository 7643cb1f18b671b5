"""The feed of changes: the process's one inotify instance, shared by every cache and every watch.

How it works: each subscriber has a `Subscription` (`subscription.py`). The kernel gives a folder one watch, however
many subscriptions ask for it, so the feed records which subscriptions *hold* each watch. `Feed.drain` reads the
kernel's events, and hands each event to the holders of its watch. A holder may *narrow* a watch to a few names, and
then gets no event for the folder's other entries.

The reader adds a watch just before it lists the folder, and holds no lock then. Another thread may drain an event for
that watch before the subscription has registered the watch. So each read in progress has a `PendingRead`, which
collects such events until they can be played back.

Locks: `Feed.lock` guards the feed, all subscriptions and the state of their listeners. It is never held across a call
that can wait for a disk, and its holder takes no other lock.
"""

import errno
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from aioglob._feed.audience import Audience
from aioglob._feed.lock import FeedLock
from aioglob._fs import inotify as kernel
from aioglob._fs.inotify import Event, Inotify
from aioglob._fs.reader import Reader, WatchRequest
from aioglob._threads import PerProcess

if TYPE_CHECKING:
    from aioglob._feed.subscription import Subscription

_MOST_PENDING_EVENTS = 16384
_ASSUMED_WATCH_LIMIT = 65536
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
"""The errors for a lack of descriptors or memory, which may be over by the next query."""


class PendingRead:
    """A read of folders that is in progress, and what has happened since it began."""

    def __init__(self, subscription: "Subscription", inotify: Inotify | None, request: WatchRequest) -> None:
        self.subscription = subscription
        self.inotify = inotify
        """The instance to which the read adds its watches. This reference keeps the request's descriptor open."""
        self.request = request
        self.reserved = request.rows.count(1)
        """How many watches the read asks for."""
        self.events: dict[Event, None] = {}
        """The events for watches that the subscription did not hold yet, as an ordered set."""
        self.changed: set[str] = set()
        """The folders for which the subscription has reported a change."""
        self.replaced: set[str] = set()
        """The paths that may lead to another folder than when the read began. So may the paths below them."""

    def note(self, event: Event) -> None:
        """Keep an event for playing back."""
        if len(self.events) + len(self.changed) + len(self.replaced) < _MOST_PENDING_EVENTS:
            self.events.pop(event, None)  # Of two equal events the later one counts: a write may follow a close.
            self.events[event] = None
        else:
            # A read that hangs must not collect events without bound. Instead, nothing that it lists is trusted.
            self.events = {}
            self.changed = set()
            self.replaced = {"/"}


class Feed:
    """The process's inotify instance, and the holders of its watches.

    The caller of a method holds `lock`, unless the method's docstring says otherwise.
    """

    def __init__(self) -> None:
        self.lock = FeedLock()
        self.process = os.getpid()
        self.inotify: Inotify | None = None
        self.holders: dict[int, tuple[Subscription, ...]] = {}
        """The subscriptions that hold each watch and get all its events, by watch descriptor. Every watch is a key."""
        self._audiences: dict[int, Audience[Subscription]] = {}
        """The other holders, which have narrowed the watch. No audience is empty."""
        self.pending: set[PendingRead] = set()
        self.is_refused = False
        """The kernel has no more watches to give. It is asked again after the next drain."""
        self._allowance: int | None = None
        """How many watches the process may take, once that is known."""

    def learn_allowance(self, reader: Reader) -> None:
        """Find out how many watches the process may take. This reads a file, so call it without the lock."""
        if self._allowance is None and kernel.IS_AVAILABLE:
            (setting,) = reader.read_files([kernel.ALLOWANCE_FILE], 64)
            if setting.error in _SHORTAGES:
                return  # The next query asks again.
            # A sandbox such as gVisor has inotify, but not this file. The kernel still refuses what it cannot give.
            limit = int(setting.content) if setting.content.strip().isdigit() else _ASSUMED_WATCH_LIMIT
            # The user's editors need watches too, so a process takes a quarter at most.
            self._allowance = limit // 4

    def room(self) -> int:
        """How many more watches the process may add."""
        if self.is_refused or not self._allowance:
            return 0
        return self._allowance - len(self.holders) - sum(read.reserved for read in self.pending)

    def opened(self) -> Inotify | None:
        """Return the inotify instance, and open it first if need be. Return None if it cannot be opened.

        A failure is not remembered, since descriptors may come free.
        """
        if self.inotify is None and self._allowance:
            try:
                self.inotify = Inotify()
            except OSError as error:
                self.lock.log("no inotify instance, so folders are checked by stat: %s", error)
        return self.inotify

    def drain(self) -> None:
        """Hand out every event that the kernel has queued."""
        self.is_refused = False
        if not self.inotify:
            return
        # Two busy logs give the writes A, B, A, B and so on, and the kernel merges equal events only if they are
        # adjacent. So within a run of nothing but writes, each file's write is handed out once.
        writes_in_this_run: set[Event] = set()
        try:
            for event in self.inotify.read_events():
                if event.mask & kernel.OVERFLOW:
                    self.lock.log("inotify's queue overflowed, so all watches start over")
                    self._start_over()
                    return
                if event.mask != kernel.MODIFY:
                    writes_in_this_run.clear()
                elif event in writes_in_this_run:
                    continue
                else:
                    writes_in_this_run.add(event)
                self._hand_out(event)
        except BaseException:  # The events that were read but not handed out are lost, as in an overflow.
            self._start_over()
            raise

    def _hand_out(self, event: Event) -> None:
        """Give an event to the holders of its watch, and to the pending reads that may be adding the same watch."""
        holders = self.holders.get(event.watch, ())
        for read in self.pending:
            if read.subscription not in holders and not self.is_narrowed(event.watch, read.subscription):
                read.note(event)
        audience = self._audiences.get(event.watch)
        if audience:
            holders += tuple(audience.of(os.fsdecode(event.name)))
        for subscription in holders:
            subscription.handle(event)

    def _start_over(self) -> None:
        """After events were lost, drop the instance, and have every subscription end all of its watches."""
        holding = {subscription for holders in self.holders.values() for subscription in holders}
        for audience in self._audiences.values():
            holding.update(audience.names_of)
        self.drop_instance()
        reading = {read.subscription for read in self.pending}
        for subscription in holding | reading:
            subscription.end("/")

    def drop_instance(self) -> None:
        """Let go of the inotify instance, and so of all watches."""
        self.inotify = None
        self.holders = {}
        self._audiences = {}

    def hold(self, watches: Sequence[int], subscription: "Subscription") -> None:
        """Record that a subscription has new watches."""
        # A first query adds a watch for every folder, and few of them are shared. So all are entered in bulk as
        # unshared, and then the shared ones are put right.
        held_by_others = self.holders.keys() & watches
        shared = {watch: (*self.holders[watch], subscription) for watch in held_by_others}
        self.holders.update(dict.fromkeys(watches, (subscription,)))
        self.holders.update(shared)

    def release(self, watches: Iterable[int], subscription: "Subscription") -> None:
        """Record that a subscription has given up watches, and remove each watch that no other subscription holds."""
        for watch in watches:
            self._remove_holder(watch, subscription)
            if not self.holders[watch] and watch not in self._audiences:
                del self.holders[watch]
                if self.inotify:
                    self.inotify.remove_watch(watch)

    def narrow(self, watch: int, subscription: "Subscription", names: frozenset[str]) -> None:
        """Give a holder only the events about the folder itself, and about some names. `Audience` describes those."""
        self._remove_holder(watch, subscription)
        self._audiences.setdefault(watch, Audience()).add(subscription, names)

    def widen(self, watch: int, subscription: "Subscription") -> None:
        """Give a holder all the events of a watch again."""
        self._remove_holder(watch, subscription)
        self.holders[watch] += (subscription,)

    def is_narrowed(self, watch: int, subscription: "Subscription") -> bool:
        """Whether a subscription holds a watch for only some names."""
        return watch in self._audiences and subscription in self._audiences[watch].names_of

    def is_held_only_by(self, subscription: "Subscription") -> bool:
        """Whether no other subscription holds any watch."""
        if any(audience.names_of.keys() != {subscription} for audience in self._audiences.values()):
            return False
        return all(holders in ((subscription,), ()) for holders in self.holders.values())

    def _remove_holder(self, watch: int, subscription: "Subscription") -> None:
        if self.is_narrowed(watch, subscription):
            audience = self._audiences[watch]
            audience.remove(subscription)
            if not audience.names_of:
                del self._audiences[watch]
        else:
            holders = self.holders.get(watch, ())
            self.holders[watch] = tuple(holder for holder in holders if holder is not subscription)


shared_feed = PerProcess(Feed)
"""The feed that all caches and watches of a process share. A forked child gets a new one."""

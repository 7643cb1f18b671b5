"""The source through which a watch reads its folders."""

import time
from collections.abc import Collection, Sequence
from posixpath import basename
from typing import TypeVar

from aioglob._cache.source import Source
from aioglob._feed.events import FolderEvent
from aioglob._feed.feed import shared_feed
from aioglob._feed.subscription import Subscription
from aioglob._fs import inotify, status
from aioglob._fs.files import Files
from aioglob._fs.mounts import Mounts
from aioglob._fs.paths import parent_of
from aioglob._fs.reader import Listed, Reader
from aioglob._fs.roots import Root
from aioglob._watch.events.checks import PathChecks, signatures_of
from aioglob._watch.events.inbox import Inbox
from aioglob._watch.events.monitor import shared_monitor
from aioglob._watch.events.tips import Tips
from aioglob._watch.look.rule_files import Evidence, RuleFiles, WatchedFiles
from aioglob._watch.state.writers import NO_HINT, PERHAPS_ONLY_TIMES, Hint, Timing

T = TypeVar("T")

_SHORTEST_POLL_INTERVAL = 1.0
"""It holds unless the caller has given one."""


class WatchingSource(Source):
    """Reads folders and subscribes to their changes. It keeps no listing.

    Events, and the `checks` that fail, go to `inbox`.
    """

    def __init__(self, reader: Reader, inbox: Inbox, max_watches: int, timing: Timing) -> None:
        super().__init__(reader)
        self.feed = shared_feed.get()
        most_watches = max_watches if inotify.IS_AVAILABLE else 0
        self.subscription = Subscription(self.feed, inbox.receive, most_watches, wants_writes=True)
        self.tips = Tips(self._take_tip, are_wanted=max_watches > 0 and not inotify.IS_AVAILABLE)
        self.inbox = inbox
        self.checks = PathChecks()
        self.rule_files = RuleFiles(timing, reader.real_paths, self._examine)
        self.poll_interval = timing.poll_interval or _SHORTEST_POLL_INTERVAL
        self.is_abandoned = False
        self._mounts = Mounts(b"")
        self._monitor = shared_monitor.get()

    def begin(self, roots: Sequence[Root], mounts: Mounts, marked_names: Sequence[str]) -> None:
        """Start a walk of everything."""
        self._mounts = mounts
        self.subscription.begin(self.reader, roots, mounts)
        self.tips.begin(roots, mounts)
        with self.feed.lock:
            if self.tips.are_flowing():
                self._monitor.add(self)

    def _take_tip(self, change: FolderEvent | None) -> None:
        with self.feed.lock:
            if change:
                self.inbox.receive_tip(change)
            else:
                self.inbox.look_at_everything()

    def is_watched(self, folder: str) -> bool:
        """Whether events of either kind cover a real folder."""
        return folder in self.subscription.watches or self.tips.cover(folder)

    def refresh(self) -> None:
        """Bring the inbox up to date."""
        with self.feed.lock:
            self.feed.drain()

    def hints_for(self, folder: str, names: Collection[str] | None) -> dict[str, Hint]:
        """The hints for some files of a real folder, or for all, with what their times show. Call `refresh` first."""
        hints = self.inbox.hints_for(folder, names)
        in_doubt = [name for name, hint in hints.items() if hint.writer in PERHAPS_ONLY_TIMES]
        if not in_doubt:  # That holds for nearly every folder of a rescan.
            return hints
        signatures = signatures_of([folder + name for name in in_doubt], self.reader, self._mounts)
        for name in in_doubt:
            if signature := signatures.get(folder + name):
                hints[name] = hints[name].given_times(status.unpack(signature), time.time() - time.monotonic())
        return hints

    def new_files(self, mounts: Mounts) -> Files:
        """See `Source.new_files`."""
        return WatchedFiles(self.reader, mounts, self.memo, self.rule_files)

    def _examine(self, paths: list[str]) -> list[Evidence]:
        if not paths:
            return []
        signatures = signatures_of(paths, self.reader, self._mounts)
        sizes = [status.unpack(signatures[path]).size if signatures.get(path) else 0 for path in paths]
        self.refresh()  # A write that a read saw half of must show in the hints.
        hints = [self.hints_for(parent_of(path), [basename(path)]).get(basename(path), NO_HINT) for path in paths]
        return list(map(Evidence, hints, sizes))

    def _list(self, folders: list[str], marked_names: Sequence[str]) -> Listed:
        with self.subscription.read(self.reader, folders, marked_names) as listed:
            if self.subscription.watches:
                self._monitor.add(self)
        return listed

    def close(self) -> None:
        """Give up the watches."""
        self.subscription.close()
        self.tips.close()
        self._monitor.remove(self)

    def abandon(self) -> None:
        """Have the monitor give up the watches. This takes no lock, so a finalizer may call it."""
        self.is_abandoned = True

"""Passes watchdog's events to the inbox, on the systems that have no inotify.

These events are inexact: one may be late, repeated or lost, and none tells of a close. So the watch still runs the
whole query now and then, and `settle` decides when a file is finished.

Locks: the lock of `WatchdogEvents` lets `close` wait for a `begin`. It is taken before any other lock.
"""

import math
import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aioglob._feed.events import EventKind, FolderEvent
from aioglob._fs import inotify
from aioglob._fs.mounts import Mounts
from aioglob._fs.observer import Observation, can_observe
from aioglob._fs.paths import inner, is_at_or_below, names_of, parent_of
from aioglob._fs.roots import Root
from aioglob._fs.volumes import without_the_data_volume
from aioglob._match.names import fold
from aioglob._threads import new_lock, uses_greenlets
from aioglob._watch.events.inbox import Inbox

if TYPE_CHECKING:
    from watchdog.events import FileSystemEvent

_RETRY_AFTER = 60.0
"""The seconds for which watchdog is not tried again after it has failed to start."""


class _Handler:
    """Turns watchdog's events below one real root into the inbox's events."""

    def __init__(self, root: str, inbox: Inbox) -> None:
        self._root = root
        self._root_names = names_of(fold(without_the_data_volume(root)))
        self._inbox = inbox
        self.has_lost_its_root = False

    def dispatch(self, event: "FileSystemEvent") -> None:
        """Take an event from watchdog."""
        if event.is_synthetic:  # watchdog makes these up for what a new folder holds. That folder is read anyway.
            return
        if event.event_type in ("deleted", "moved"):
            # Windows does not say whether what has gone was a folder.
            self._pass_on(event.src_path, EventKind.REMOVED, is_folder=True)
            self._pass_on(event.dest_path, EventKind.MOVED_IN, event.is_directory)
        elif event.event_type == "created":
            self._pass_on(event.src_path, EventKind.CREATED, event.is_directory)
        else:
            self._pass_on(event.src_path, EventKind.TOUCHED, event.is_directory)

    def _pass_on(self, path: str | bytes, kind: EventKind, is_folder: bool) -> None:
        if not path:
            return
        # The system spells the root as the disk has it. That may differ from ours in case, Unicode form or volume.
        names = names_of(without_the_data_volume(inner(os.fsdecode(path))))
        depth = len(self._root_names)
        is_below_the_root = len(names) > depth and tuple(fold(name) for name in names[:depth]) == self._root_names
        if is_below_the_root:
            folder = self._root + "".join(f"{name}/" for name in names[depth:-1])
            self._inbox.receive_inexact(FolderEvent(folder, kind, names[-1], is_folder))
            return
        # The root itself has gone, or events were lost.
        if kind is EventKind.REMOVED:
            self.has_lost_its_root = True
        self._inbox.look_at_everything()


class WatchdogEvents:
    """watchdog's events for one watch. Where there is inotify, or no watches are allowed, this does nothing."""

    def __init__(self, inbox: Inbox, max_watches: int) -> None:
        self._inbox = inbox
        # watchdog stalls under gevent.
        self._are_wanted = max_watches > 0 and not inotify.IS_AVAILABLE and not uses_greenlets()
        self._lock = new_lock()
        self._observation: Observation | None = None
        self._observed_roots: list[Root] = []
        self._handlers: dict[str, _Handler] = {}
        self._retry_at = -math.inf
        self._covered: tuple[str, ...] = ()
        self._other_mounts: tuple[str, ...] = ()
        """The mount points below the covered roots. No events come from there."""

    def begin(self, roots: Sequence[Root], mounts: Mounts) -> None:
        """Have the events flow for the roots that are on a local disk. Call this before any root is read."""
        with self._lock:
            if not self._are_wanted:
                return
            wanted = _outermost([root for root in roots if root.identity and can_observe(root.real, mounts)])
            if wanted != self._observed_roots or not self._is_intact():
                self._end()
            if wanted and not self._observation and time.monotonic() >= self._retry_at:
                self._start(wanted)
            self._other_mounts = tuple(mounts.points_below(self._covered))

    def _start(self, roots: list[Root]) -> None:
        handlers = {root.real: _Handler(root.real, self._inbox) for root in roots}
        observation = Observation(handlers)
        if not observation.has_started():
            self._retry_at = time.monotonic() + _RETRY_AFTER
            return
        self._observation = observation
        self._observed_roots = roots
        self._handlers = handlers
        self._covered = tuple(handlers)

    def _is_intact(self) -> bool:
        if any(handler.has_lost_its_root for handler in self._handlers.values()):
            return False
        return self._observation is not None and self._observation.is_running()

    def _end(self) -> None:
        observation = self._observation
        self._observation = None
        self._covered = ()
        if observation:
            observation.end()

    def are_flowing(self) -> bool:
        """Whether any folder gets events from watchdog."""
        return bool(self._covered)

    def cover(self, folder: str) -> bool:
        """Whether a real folder gets events from watchdog."""
        return folder.startswith(self._covered) and not folder.startswith(self._other_mounts)

    def close(self) -> None:
        """End the events for good."""
        with self._lock:
            self._are_wanted = False
            self._end()


def _outermost(roots: list[Root]) -> list[Root]:
    """The roots that lie inside no other."""
    folders = {root.real for root in roots}
    return [root for root in roots if not is_at_or_below(parent_of(root.real), folders)]

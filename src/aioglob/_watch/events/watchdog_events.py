"""Events where there is no inotify. They come from watchdog, and are only *tips* on where to look.

What it guarantees: nothing. A tip may be late, repeated or lost, and none tells of a close. So the planner still runs
the whole query now and then, and `settle` decides when a file is finished.

watchdog's threads are started and stopped by one of this file's own. Doing that on a worker would leave an entry for
the worker in `threading.enumerate()` for good.
"""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from aioglob._feed.events import EventKind, FolderEvent
from aioglob._fs import windows
from aioglob._fs.mounts import Mounts
from aioglob._fs.paths import IS_WINDOWS, inner, names_of, parent_of
from aioglob._fs.roots import Root, to_native
from aioglob._fs.volumes import without_the_data_volume
from aioglob._match.names import fold
from aioglob._model import logger
from aioglob._threads import Signal, new_lock, uses_greenlets

if TYPE_CHECKING:
    from watchdog.events import FileSystemEvent
    from watchdog.observers.api import BaseObserver

Listener = Callable[[FolderEvent | None], None]
"""Takes each tip, or None if some were lost."""

_SOUND_OBSERVERS = ("FSEventsObserver", "WindowsApiObserver", "InotifyObserver")
"""watchdog falls back to two others. One polls, and the other opens every file, which would drop its POSIX locks."""
_ENTRY_EVENTS = ("created", "deleted", "moved", "events_lost")
_CONTENT_EVENTS = ("modified", "attrib")
"""These are wanted only for files. A folder's own times change with each entry."""
_GATHERING = 0.02
"""On Windows, watchdog holds events back for so many seconds. Its own default is one."""
_RETRY_AFTER = 60.0
_PATIENCE = 5.0
"""The seconds to wait for watchdog to stop."""


def _new_observer() -> "BaseObserver":
    from watchdog.observers import Observer  # It is slow to import, and only a watch needs it.

    name = cast(type, Observer).__name__
    if name not in _SOUND_OBSERVERS:
        raise OSError(f"watchdog has only its {name} here")
    options: dict[str, Any] = {}
    if IS_WINDOWS:
        from watchdog.observers import winapi

        # With the times of last access, each look would cause events of its own. A watchdog that cannot leave
        # them out does not say when Windows has lost events either, so it is right that it fails here.
        options["notify_filter"] = winapi.WATCHDOG_FILE_NOTIFY_FLAGS & ~winapi.FILE_NOTIFY_CHANGE_LAST_ACCESS
    return Observer(timeout=_GATHERING, **options)


def _wanted_events() -> list[type["FileSystemEvent"]]:
    """Those of watchdog's classes of event that tell of a change."""
    from watchdog import events

    wanted = []
    for each in vars(events).values():
        if isinstance(each, type) and issubclass(each, events.FileSystemEvent):
            is_about_content = each.event_type in _CONTENT_EVENTS and not each.is_directory
            if is_about_content or each.event_type in _ENTRY_EVENTS:
                wanted.append(each)
    return wanted


class _Handler:
    """Turns the events below one root into tips."""

    def __init__(self, root: str, listener: Listener) -> None:
        self._root = root
        self._root_names = names_of(fold(without_the_data_volume(root)))
        self._listener = listener
        self.has_lost_its_root = False

    def dispatch(self, event: "FileSystemEvent") -> None:
        """Take an event. watchdog makes some up for what a new folder holds, which is rescanned anyway."""
        if event.is_synthetic:
            return
        if event.event_type in ("deleted", "moved"):
            # Windows does not say whether what has gone was a folder.
            self._tell(event.src_path, EventKind.REMOVED, is_folder=True)
            self._tell(event.dest_path, EventKind.MOVED_IN, event.is_directory)
        elif event.event_type == "created":
            self._tell(event.src_path, EventKind.CREATED, event.is_directory)
        else:
            self._tell(event.src_path, EventKind.TOUCHED, event.is_directory)

    def _tell(self, path: str | bytes, kind: EventKind, is_folder: bool) -> None:
        """The system spells a root as the disk has it, which may differ in case, Unicode form or volume."""
        if not path:
            return
        names, depth = names_of(without_the_data_volume(inner(os.fsdecode(path)))), len(self._root_names)
        if len(names) > depth and tuple(map(fold, names[:depth])) == self._root_names:
            folder = self._root + "".join(f"{name}/" for name in names[depth:-1])
            self._listener(FolderEvent(folder, kind, names[-1], is_folder))
        else:  # The root itself has gone, or events were lost.
            self.has_lost_its_root |= kind is EventKind.REMOVED
            self._listener(None)


class _Observation:
    """watchdog at work on some roots. Making it waits until the events flow, or it has failed."""

    def __init__(self, roots: list[Root], listener: Listener) -> None:
        self.roots = roots
        self._process = os.getpid()
        self._handlers = {root.real: _Handler(root.real, listener) for root in roots}
        self._observer: BaseObserver | None = None
        self._has_begun, self._is_to_end, self._has_ended = Signal(), Signal(), Signal()
        try:
            threading.Thread(target=self._run, name="aioglob-watchdog", daemon=True).start()
        except RuntimeError:  # The interpreter is exiting, or allows no more threads.
            return
        self._has_begun.wait()

    def _run(self) -> None:
        try:
            observer = _new_observer()
            observer.start()
            try:
                for root, handler in self._handlers.items():
                    observer.schedule(
                        cast(Any, handler), to_native(root), recursive=True, event_filter=_wanted_events()
                    )
                self._observer = observer
                self._has_begun.send()
                self._is_to_end.wait()
            finally:
                observer.stop()
                observer.join()
        except Exception as error:  # Whatever is wrong, polling gives the same answers.
            logger.debug("watchdog gives no events, so the watch polls: %r", error)
        finally:
            self._has_begun.send()
            self._has_ended.send()

    def has_started(self) -> bool:
        """Whether the events ever flowed."""
        return self._observer is not None

    def is_intact(self) -> bool:
        """Whether they still do. The thread of a root ends when that is removed or moved."""
        if not self._observer or any(handler.has_lost_its_root for handler in self._handlers.values()):
            return False
        return all(thread.is_alive() for thread in (self._observer, *self._observer.emitters))

    def end(self) -> None:
        """Stop the threads, and let go of the roots."""
        self._is_to_end.send()
        if self._process == os.getpid() and not sys.is_finalizing():  # Otherwise the threads are gone already.
            self._has_ended.wait(_PATIENCE)


class Tips:
    """The tips for one watch. Its lock lets `close` wait for a `begin`, and is taken before any other."""

    def __init__(self, listener: Listener, are_wanted: bool) -> None:
        self._listener = listener
        self._are_wanted = are_wanted and not uses_greenlets()  # watchdog stalls under gevent.
        self._lock = new_lock()
        self._observation: _Observation | None = None
        self._retry_at = -math.inf
        self._covered: tuple[str, ...] = ()
        self._other_mounts: tuple[str, ...] = ()

    def begin(self, roots: Sequence[Root], mounts: Mounts) -> None:
        """Have the tips flow for those roots that are on a local disk. Call this before any of them is read."""
        with self._lock:
            local = [root for root in roots if self._are_wanted and root.identity and _is_local(root.real, mounts)]
            tops = tuple(root.real for root in local)
            outermost = [root for root in local if not parent_of(root.real).startswith(tops)]
            if self._observation and not (self._observation.roots == outermost and self._observation.is_intact()):
                self._end()
            if outermost and not self._observation and time.monotonic() >= self._retry_at:
                observation = _Observation(outermost, self._listener)
                if observation.has_started():
                    self._observation = observation
                else:
                    self._retry_at = time.monotonic() + _RETRY_AFTER
            self._covered = tuple(root.real for root in outermost) if self._observation else ()
            self._other_mounts = tuple(mounts.points_below(self._covered))

    def are_flowing(self) -> bool:
        """Whether any folder gets tips."""
        return bool(self._covered)

    def cover(self, folder: str) -> bool:
        """Whether a real folder gets tips."""
        return folder.startswith(self._covered) and not folder.startswith(self._other_mounts)

    def _end(self) -> None:
        observation, self._observation, self._covered = self._observation, None, ()
        if observation:
            observation.end()

    def close(self) -> None:
        """End the tips for good."""
        with self._lock:
            self._are_wanted = False
            self._end()


def _is_local(root: str, mounts: Mounts) -> bool:
    return windows.is_on_a_local_disk(root) if IS_WINDOWS else mounts.lane(root, root).is_local

"""Runs watchdog's observer, which gives events on the systems that have no inotify.

watchdog's threads are started and stopped by a thread of this file's own. Doing that on a worker of the pool would
leave an entry for the worker in `threading.enumerate()` for good.
"""

import os
import sys
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, cast

from aioglob._fs import windows
from aioglob._fs.mounts import Mounts
from aioglob._fs.paths import IS_WINDOWS
from aioglob._fs.roots import to_native
from aioglob._model import logger
from aioglob._threads import Signal

if TYPE_CHECKING:
    from watchdog.events import FileSystemEvent
    from watchdog.observers.api import BaseObserver

_SOUND_OBSERVERS = ("FSEventsObserver", "WindowsApiObserver", "InotifyObserver")
"""watchdog can fall back to two others. One polls. The other opens every file, which would drop POSIX locks on it."""
_ENTRY_EVENTS = ("created", "deleted", "moved", "events_lost")
_CONTENT_EVENTS = ("modified", "attrib")
"""These are wanted only for files, since a folder's own times change with each of its entries."""
_GATHERING = 0.02
"""On Windows, watchdog holds events back for so many seconds. Its own default is one second."""
_LONGEST_END = 5.0
"""The most seconds to wait for watchdog to stop."""


class Handler(Protocol):
    """Takes the events below one folder, on one of watchdog's threads."""

    def dispatch(self, event: "FileSystemEvent") -> None:
        """Take an event."""


def can_observe(folder: str, mounts: Mounts) -> bool:
    """Whether a real folder is on a local disk. Changes that another machine makes to a share may have no events."""
    return windows.is_on_a_local_disk(folder) if IS_WINDOWS else mounts.lane(folder, folder).is_local


def _new_observer() -> "BaseObserver":
    from watchdog.observers import Observer  # watchdog is slow to import, and only a watch needs it.

    name = cast(type, Observer).__name__
    if name not in _SOUND_OBSERVERS:
        raise OSError(f"watchdog has only its {name} here")
    options: dict[str, Any] = {}
    if IS_WINDOWS:
        from watchdog.observers import winapi

        # With events for the time of last access, each look would cause events of its own. An older watchdog cannot
        # leave those out, and fails here. That is right, since it does not say when Windows has lost events either.
        options["notify_filter"] = winapi.WATCHDOG_FILE_NOTIFY_FLAGS & ~winapi.FILE_NOTIFY_CHANGE_LAST_ACCESS
    return Observer(timeout=_GATHERING, **options)


def _wanted_events() -> list[type["FileSystemEvent"]]:
    """Those of watchdog's classes of event that tell of a change."""
    from watchdog import events

    wanted = []
    for member in vars(events).values():
        if isinstance(member, type) and issubclass(member, events.FileSystemEvent):
            is_about_content = member.event_type in _CONTENT_EVENTS and not member.is_directory
            if is_about_content or member.event_type in _ENTRY_EVENTS:
                wanted.append(member)
    return wanted


class Observation:
    """watchdog at work on some real folders, each with its handler.

    Making an observation waits until the events flow, or until watchdog has failed.
    """

    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self._handlers = handlers
        self._process = os.getpid()
        self._observer: BaseObserver | None = None
        self._has_begun = Signal()
        self._is_to_end = Signal()
        self._has_ended = Signal()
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
                for folder, handler in self._handlers.items():
                    path = to_native(folder)
                    observer.schedule(cast(Any, handler), path, recursive=True, event_filter=_wanted_events())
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

    def is_running(self) -> bool:
        """Whether the events still flow. watchdog's thread for a folder ends when the folder is removed or moved."""
        if not self._observer:
            return False
        return all(thread.is_alive() for thread in (self._observer, *self._observer.emitters))

    def end(self) -> None:
        """Stop the threads, and let go of the folders."""
        self._is_to_end.send()
        if self._process == os.getpid() and not sys.is_finalizing():  # Otherwise the threads are gone already.
            self._has_ended.wait(_LONGEST_END)

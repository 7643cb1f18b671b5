"""Tells, through inotify, which folders have changed. Not thread-safe: the cache holds its lock.

A folder is watched only if it is a root or its parent is watched. Replacing a folder thus always shows
as an event in its parent, which ends the watches of the whole subtree.
"""

import ctypes
import errno
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aioglob._disk.files import parent_of

if sys.platform == "linux":
    import inotify_simple
    from inotify_simple import flags

    # Left to itself, the binding looks for libc by running ldconfig, and aioglob runs no program.
    inotify_simple._libc = inotify_simple._libc or ctypes.CDLL(None, use_errno=True)
    _ENTRIES = int(flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
    _GONE = int(flags.DELETE_SELF | flags.MOVE_SELF | flags.IGNORED | flags.UNMOUNT)
    _WANTED = _ENTRIES | int(flags.ATTRIB | flags.DELETE_SELF | flags.MOVE_SELF | flags.ONLYDIR | flags.DONT_FOLLOW)
    _IS_FOLDER, _OVERFLOW = int(flags.ISDIR), int(flags.Q_OVERFLOW)

_watchers: "weakref.WeakValueDictionary[int, Watcher]" = weakref.WeakValueDictionary()


def _process_budget() -> int:
    """Watches are a per-user allowance that editors need too, so a process takes a quarter at most."""
    try:
        with open("/proc/sys/fs/inotify/max_user_watches", "rb") as setting:
            return int(setting.read()) // 4
    except OSError:
        return 0


class Watch:
    __slots__ = ("children", "descriptor", "folder", "version")

    def __init__(self, folder: str, descriptor: int) -> None:
        self.folder = folder
        self.descriptor = descriptor
        self.version = 0  # moves with every change, so a read that began earlier can be told
        self.children: set[Watch] | None = None


class Watcher:
    def __init__(self, most: int, changed: Callable[[str], None]) -> None:
        self._most = most
        self._changed = weakref.WeakMethod(changed)  # so that a dropped cache frees its watches at once
        self._inotify: Any = None
        self._budget: int | None = None
        self._is_refused = False
        self._by_descriptor: dict[int, Watch] = {}
        self.watches: dict[str, Watch] = {}
        _watchers[id(self)] = self

    def room(self) -> int:
        """How many more watches may be added."""
        if self._is_refused or not self._budget:
            return 0
        in_process = sum(len(watcher.watches) for ref in _watchers.valuerefs() if (watcher := ref()))
        return min(self._budget - in_process, self._most - len(self.watches))

    def add(self, folder: str, is_root: bool) -> Watch | None:
        parent = self.watches.get(parent_of(folder))
        if self._is_refused or not (parent or is_root):
            return None
        try:
            self._inotify = self._inotify or inotify_simple.INotify(nonblocking=True)
            descriptor = self._inotify.add_watch(folder[:-1] or "/", _WANTED)
        except OSError as error:
            self._is_refused = error.errno == errno.ENOSPC or self._inotify is None
            return None
        if descriptor in self._by_descriptor:  # the same folder by another path: a bind mount, or a fresh rename
            return None
        watch = self.watches[folder] = self._by_descriptor[descriptor] = Watch(folder, descriptor)
        if parent:
            parent.children = parent.children or set()
            parent.children.add(watch)
        return watch

    def drain(self) -> None:
        """Report every folder that has changed since the last drain."""
        for descriptor, mask, _, name in self._inotify.read(timeout=0) if self._inotify else ():
            if mask & _OVERFLOW:
                self.end_all()
                break
            if not (watch := self._by_descriptor.get(descriptor)):
                continue
            if mask & _GONE:
                self.end(watch.folder)
            elif mask & _ENTRIES:
                self._mark(watch)
                if mask & _IS_FOLDER:
                    self.end(f"{watch.folder}{name}/")
            elif not name:  # new permissions may bar the folder, or just the way through it
                for affected in (watch, *(watch.children or ())):
                    self._mark(affected)
        if self._budget is None:
            self._budget = _process_budget()
        self._is_refused = False

    def _mark(self, watch: Watch) -> None:
        watch.version += 1
        if changed := self._changed():
            changed(watch.folder)

    def end(self, folder: str) -> None:
        """End the watches at and below a folder."""
        ending = [self.watches[folder]] if folder in self.watches else []
        if ending and (parent := self.watches.get(parent_of(folder))) and parent.children:
            parent.children.discard(ending[0])
        for watch in ending:
            ending += watch.children or ()
            del self.watches[watch.folder], self._by_descriptor[watch.descriptor]
            self._mark(watch)
            with suppress(OSError):  # the kernel has already dropped that of a deleted folder
                self._inotify.rm_watch(watch.descriptor)

    def end_all(self) -> None:
        """Close the descriptor. In a forked child this leaves the parent's watches as they are."""
        for watch in self.watches.values():
            self._mark(watch)
        self.watches.clear()
        self._by_descriptor.clear()
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def __del__(self) -> None:
        if self._inotify:
            self._inotify.close()

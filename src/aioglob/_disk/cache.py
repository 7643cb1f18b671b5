"""Keeps raw listings and parsed rule files between queries, for only as long as they are provably current.

A listing is either *watched*, and dropped when inotify reports a change, or *signed*, and checked by stat
at each use. Files are always checked by stat: editing one moves no folder's time, and inotify misses
writes through a hard link or mmap.
"""

import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

from aioglob._disk.files import Signature, parent_of, signature_of
from aioglob._disk.mounts import Mounts, Trust, read_table
from aioglob._disk.reader import Reader
from aioglob._disk.source import Answer, Listing, Parsed, Source
from aioglob._disk.turn import turn
from aioglob._disk.watcher import Watch, Watcher

T = TypeVar("T")

_SECOND = 1_000_000_000
_PATIENCE = 1.0  # seconds to wait for another query's read, whose batch may be stuck on a hung mount

clock = time.time_ns


def _is_settled(signature: Signature, read_at: int) -> bool:
    """Whether a change after `read_at` must alter the signature. One in the same clock tick need not."""
    changed = max(signature[3:])
    tick = 3 * _SECOND if signature[4] % _SECOND == 0 else _SECOND // 20
    return changed + tick < read_at


def _weight(folder: str, listing: Listing) -> int:
    """The listing, two folded copies, and the objects around them."""
    return 600 + len(folder) + 3 * listing.text.__sizeof__()


class Cache(Source):
    def __init__(self, reader: Reader, max_bytes: int, max_watches: int) -> None:
        super().__init__(reader)
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._watched: dict[str, Listing] = {}
        self.fresh = self._watched
        self._signed: dict[str, Listing] = {}
        self._files: dict[Hashable, tuple[Signature | None, Parsed[Any]]] = {}
        self.weight = 0
        self._reading: dict[str, threading.Event] = {}
        self._watcher = Watcher(max_watches, self._forget)
        self._root_identities: dict[str, object] = {}
        self._mount_inputs: object = None
        self._mounts = Mounts(b"", ())
        self._is_closed = False
        _caches.add(self)

    def begin(self, roots: Sequence[str]) -> None:
        # inotify sees neither a new mount nor a rename above a root, so both are looked at directly.
        signatures = self.reader.calls.sign_folders(list(roots))
        identities = {r: s if isinstance(s, int) else s[:2] for r, s in zip(roots, signatures, strict=True)}
        with self._lock:
            if (inputs := (read_table(), tuple(roots))) != self._mount_inputs:
                earlier, self._mounts, self._mount_inputs = self._mounts, Mounts(*inputs), inputs
                if earlier.near_roots != self._mounts.near_roots:
                    self._clear()
            for root, identity in self._root_identities.items():
                if identities.get(root) != identity:
                    self._watcher.end(root)
            self._root_identities = dict(identities)
            self._watcher.drain()

    def read(self, folders: list[str]) -> tuple[Sequence[Answer], int]:
        answers: dict[str, Answer] = {}
        missing = self._look_up(folders, answers)
        fetched = 0
        if missing:
            fetched, elsewhere = self._fetch(missing, answers, shares=True)
            for read in set(elsewhere.values()):
                read.wait(_PATIENCE)
            # That read may have begun before this query did, so it counts only by way of the cache.
            if missing := self._look_up(list(elsewhere), answers):
                fetched += self._fetch(missing, answers, shares=False)[0]
        return [answers[folder] for folder in folders], len(folders) - fetched

    def _look_up(self, folders: list[str], answers: dict[str, Answer]) -> list[str]:
        """Fill in the listings that are still current, and return the other folders."""
        missing = []
        signed = {}
        for folder in folders:
            if listing := self._watched.get(folder):
                answers[folder] = listing
            elif listing := self._signed.get(folder):
                signed[folder] = listing
            else:
                missing.append(folder)
        if signed:
            signatures = self.reader.calls.sign_folders(list(signed))
            for (folder, listing), signature in zip(signed.items(), signatures, strict=True):
                if signature == listing.signature:
                    answers[folder] = listing
                    continue
                missing.append(folder)
                with self._lock:
                    if self._signed.get(folder) is listing:
                        self._forget(folder)
        return missing

    def _fetch(
        self, folders: list[str], answers: dict[str, Answer], shares: bool
    ) -> tuple[int, dict[str, threading.Event]]:
        """Read and store folders. Returns how many, and those left to a read that is already under way."""
        done = threading.Event()
        mine: dict[str, tuple[Watch | None, int]] = {}
        elsewhere = {}
        try:
            with turn(), self._lock:  # each new watch lets go of the GIL
                room = 0 if self._is_closed else self._watcher.room()
                for folder in dict.fromkeys(folders):
                    if listing := self._watched.get(folder):
                        answers[folder] = listing
                    elif shares and (folder in self._reading or folder in self._signed):  # stored just now
                        elsewhere[folder] = self._reading.get(folder, done)
                    else:
                        trust = self._mounts.trust(folder)
                        watch = self._watcher.watches.get(folder)
                        if not watch and room > 0 and trust is Trust.EVENTS:
                            watch = self._watcher.add(folder, folder in self._root_identities)
                            room -= 1
                        mine[folder] = watch, watch.version if watch else 0
                        if trust is not Trust.NOTHING:
                            self._reading[folder] = done
            read_at = clock()
            calls = self.reader.calls
            is_all_watched = all(watch for watch, _ in mine.values())
            results = (calls.list_folders if is_all_watched else calls.list_and_sign)(list(mine))
            with self._lock:
                for (folder, (watch, version)), result in zip(mine.items(), results, strict=True):
                    answers[folder] = self._store(folder, result, watch, version, read_at)
                self._evict()
        finally:
            for folder in mine:
                self._reading.pop(folder, None)
            done.set()
        return len(mine), elsewhere

    def _store(
        self, folder: str, result: tuple[str, Signature] | str | int, watch: Watch | None, version: int, read_at: int
    ) -> Answer:
        self._forget(folder)
        if isinstance(result, int):
            return result
        text, signature = (result, None) if isinstance(result, str) else result
        if self._is_closed:
            return text
        if watch and watch.version == version:  # otherwise a change was drained during the read
            listing = self._watched[folder] = Listing(text)
        elif signature and _is_settled(signature, read_at) and self._mounts.trust(folder) is not Trust.NOTHING:
            listing = self._signed[folder] = Listing(text, signature)
        else:
            return text
        self.weight += _weight(folder, listing)
        return listing

    def load(self, path: str, variant: Hashable, parse: Callable[[], Parsed[T]]) -> T:
        key = (path, variant)
        signed, kept = self._files.get(key, (None, None))
        read_at = clock()
        signature = signature_of(os.stat(path))
        if kept and signature == signed:
            return cast(T, kept.value)
        parsed = parse()
        if kept and kept.content is not None and kept.content == parsed.content:
            parsed = kept  # the same rule objects keep the views below them valid
        is_provable = _is_settled(signature, read_at)
        is_provable = is_provable and self._mounts.trust(os.path.realpath(path)) is not Trust.NOTHING
        with self._lock:
            if not self._is_closed:
                self._forget_file(key)
                self._files[key] = signature if is_provable else None, parsed
                self.weight += parsed.weight
                self._evict()
        return parsed.value

    def _forget(self, folder: str) -> None:
        if listing := self._watched.pop(folder, None) or self._signed.pop(folder, None):
            self.weight -= _weight(folder, listing)
            if (parent := self._watched.get(parent_of(folder))) and (view := parent.view):
                view.leaves = None

    def _forget_file(self, key: Hashable) -> None:
        if kept := self._files.pop(key, None):
            self.weight -= kept[1].weight

    def _evict(self) -> None:
        """Drop a random tenth. Scans come round in the same order, so dropping the oldest would never hit."""
        while self.weight > self._max_bytes:
            folders, files = [*self._watched, *self._signed], list(self._files)
            for folder in _chance.sample(folders, (len(folders) + 9) // 10):
                self._forget(folder)
            for key in _chance.sample(files, (len(files) + 9) // 10):
                self._forget_file(key)

    def _clear(self) -> None:
        self._watcher.end_all()
        for held in (self._watched, self._signed, self._files):
            held.clear()
        self.weight = 0

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._clear()

    def _restart_in_child(self) -> None:
        # Reading the inherited descriptor would steal the parent's events, and its threads are gone.
        self._lock = threading.Lock()
        self._reading = {}
        self._clear()


_chance = random.Random()  # its own generator: the application may have seeded the shared one
_caches: "weakref.WeakSet[Cache]" = weakref.WeakSet()


def _restart_all() -> None:
    for cache in _caches:
        cache._restart_in_child()


os.register_at_fork(after_in_child=_restart_all)

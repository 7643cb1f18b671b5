"""What the tests of `watch` share."""

import ctypes
import os
import time
from pathlib import Path

import anyio
import pytest

import aioglob
from aioglob._feed.feed import shared_feed
from support.helpers import eventually, inotify_listing, make, names

NEVER = 3600
with_and_without_events = pytest.mark.parametrize("watches", [100, 0], ids=["events", "polling"])


def with_all_fields(files):
    """Matches are equal by their paths alone. In this form their sizes and times count too."""
    return {relative: match.as_dict() for relative, match in files.items()}


class Consumer:
    """Applies batches as a pipeline would, and checks that each makes sense."""

    def __init__(self, changes, files=()):
        self.changes = changes
        self.files = dict(files)
        self.batches = []

    async def next(self, seconds=20):
        with anyio.fail_after(seconds):
            batch = await anext(self.changes)
        everything = [match.relative for match in (*batch.added, *batch.modified, *batch.removed)]
        assert len(everything) == len(set(everything))
        assert not self.files.keys() & names(batch.added)
        assert self.files.keys() >= {*names(batch.modified), *names(batch.removed)}
        for match in batch.removed:
            del self.files[match.relative]
        self.files |= {match.relative: match for match in (*batch.added, *batch.modified)}
        self.batches.append(batch)
        return batch

    async def until(self, expected):
        """Take batches until the known files are these names, or these matches with all their fields."""
        form = sorted if isinstance(expected, list) else with_all_fields
        try:
            while form(self.files) != form(expected):
                await self.next()
        except TimeoutError:
            assert form(self.files) == form(expected)

    async def change(self):
        """The next batch that has a change."""
        while not (batch := await self.next()):
            pass
        return batch

    async def hears_no_change(self, seconds=0.3):
        with anyio.move_on_after(seconds):
            assert summary(await self.change()) is None

    async def hears_nothing(self, seconds=0.3):
        with pytest.raises(TimeoutError):
            await self.next(seconds)


async def first_batch_from_folders_of_ten(base, **options):
    """How many files come in the first batch, while a writer takes longer than `debounce` over each of three folders.

    A machine that stalls for that long rightly ends a batch, so there are up to three tries.
    """

    def produce(root):
        for number in range(30):
            make(root, f"day{number // 10}/{number}.csv")
            time.sleep(0.025)

    for attempt in "abc":
        root = make(base / attempt)
        async with aioglob.watch("**/*.csv", root, settle=0, debounce=0.24, **options) as changes:
            await anext(changes)
            async with anyio.create_task_group() as group:
                group.start_soon(anyio.to_thread.run_sync, produce, root)
                count = len((await anext(changes)).added)
        if count > 10:
            break
    return count


def summary(batch):
    return names(batch.added), names(batch.modified), names(batch.removed)


def sizes(batch):
    return [(match.relative, match.size) for match in (*batch.added, *batch.modified)]


def opened(path, mode="wb"):
    return open(path, mode, buffering=0)


def until_watched(folder):
    """Wait out the instant in which a new folder has no watch."""
    eventually(lambda: f" ino:{folder.stat().st_ino:x} " in inotify_listing())


def overflow_the_queue(folder):
    make(folder, "ping")
    with shared_feed.get().lock:
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 4 + 10):
            os.rename(folder / "ping", folder / "pong")
            os.rename(folder / "pong", folder / "ping")


def aged(root):
    """Make every file that is new look as if it had long been quiet."""
    for path in root.rglob("*"):
        if path.is_file() and not path.is_symlink() and path.stat().st_mtime > 10**9:
            os.utime(path, (10**9, 10**9))
    return root


def set_only_the_mtime(path, seconds):
    """Linux announces this as a write. `os.utime` always sets both times, which is announced as a change of times."""
    current_folder, omit, no_follow = -100, 2**30 - 2, 0x100
    times = (ctypes.c_long * 4)(0, omit, seconds, 0)
    assert ctypes.CDLL(None).utimensat(current_folder, os.fsencode(path), times, no_follow) == 0

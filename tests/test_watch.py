"""`watch`: once the tree is quiet, the batches add up to what `find` gives."""

import os
import random
import subprocess
import time
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
import pytest
from anyio.to_thread import run_sync
from edits import RandomEdits
from helpers import (
    IS_WINDOWS,
    eventually,
    git,
    linux_only,
    make,
    make_wide,
    names,
    needs_linux,
    repo,
    seeds,
    watches_held,
    without_privileges,
)

import aioglob
from aioglob._cache.feed import shared_feed

pytestmark = pytest.mark.anyio

NEVER = 3600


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
        """Take batches until the known files are these names, or exactly these matches."""
        try:
            while (sorted(self.files) if isinstance(expected, list) else self.files) != expected:
                await self.next()
        except TimeoutError:
            assert (sorted(self.files) if isinstance(expected, list) else self.files) == expected

    async def hears_nothing(self, seconds=0.3):
        with pytest.raises(TimeoutError):
            await self.next(seconds)


def summary(batch):
    return names(batch.added), names(batch.modified), names(batch.removed)


def overflow_the_queue(folder):
    make(folder, "ping")
    with shared_feed.get().lock:
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 4 + 10):
            os.rename(folder / "ping", folder / "pong")
            os.rename(folder / "pong", folder / "ping")


class Producer(RandomEdits):
    """Random changes to a repository. One that does not apply to the tree as it stands fails, harmlessly."""

    def __init__(self, root, outside, chance):
        self.root, self.outside, self.chance = root, outside, chance

    def file(self, folder=None):
        return (folder or self.folder()) / self.chance.choice(["x.csv", "y.csv", "z.tmp.csv", "w.log"])

    def write(self, path=None):
        path = path or self.file()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x" * self.chance.randrange(9))

    def save_atomically(self):
        path = self.file()
        (path.parent / "saving").write_text("x" * self.chance.randrange(9))
        (path.parent / "saving").replace(path)

    def swap_folders(self):
        one, other, spare = self.root / "a", self.root / "b", self.outside / "spare"
        if one.is_dir() and other.is_dir():
            one.rename(spare), other.rename(one), spare.rename(other)

    def move_in(self):
        staged = self.outside / f"staged{self.chance.random()}"
        for below in ("", "a", "a/b"):
            self.write(self.file(staged / below))
        staged.rename(self.folder(1))

    def move_out(self):
        self.folder(1).rename(self.outside / f"gone{self.chance.random()}")

    def make_deep_at_once(self):
        folder = self.folder()
        for name in self.chance.choices("abc", k=6):
            folder /= name
            self.write(self.file(folder))

    def edit_rules(self):
        files = [self.folder() / ".gitignore", self.root / ".gitignore", self.folder() / ".mcpignore"]
        path = self.chance.choice([*files, self.root / ".git/info/exclude"])
        path.write_text(self.chance.choice(["*.tmp.csv", "x.*", "!b/", "/a/", "c/b", "a/*", "#"]))

    def stage(self):
        git(self.root, *self.chance.choice([["add", "-f"], ["rm", "-r", "-f", "--cached"]]), self.folder())

    def flip_link(self):
        link = self.root / self.chance.choice(["current", "a/link"])
        (self.outside / "link").unlink(missing_ok=True)
        (self.outside / "link").symlink_to(self.chance.choice([self.folder(1), self.file()]))
        (self.outside / "link").replace(link)

    def make_an_environment(self):
        mark = self.folder(1) / "pyvenv.cfg"
        mark.unlink() if mark.exists() else mark.touch()

    def apply_some(self):
        edits = [self.write] * 4 + [self.edit_rules, self.save_atomically, self.flip_link] * 2
        edits += [self.delete, self.rename, self.delete_folder, self.rename_folder, self.swap_folders, self.stage]
        edits = [edit for edit in edits if edit != self.flip_link or not IS_WINDOWS]
        edits += [self.move_in, self.move_out, self.make_deep_at_once, self.make_an_environment]
        for edit in self.chance.choices(edits, k=self.chance.choice([1, 2, 8])):
            try:
                edit()
            except (OSError, subprocess.CalledProcessError):
                continue
            time.sleep(self.chance.choice([0, 0, 0.003]))


async def test_a_folder_that_becomes_an_environment_while_it_is_matched(root, spy, scanner):
    make(root, "env/")
    stat_names = spy.stat_names

    def mark_and_stat(*arguments):
        if not (root / "env/pyvenv.cfg").exists():
            make(root, "env/pyvenv.cfg")
        return stat_names(*arguments)

    spy.stat_names = mark_and_stat
    async with scanner(root).watch("*", kind="dir", settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.until(["env"])
        await consumer.until([])


QUERIES = [
    ("**/*.csv", {}),
    (["a/**/*.csv", "**/x.*", "current/*"], {}),
    ("**", {"follow_symlinks": True, "exclude": ["c/a"]}),
    ("*/**/*.csv", {"min_size": 3}),
    ("**", {"kind": "any", "max_depth": 3}),
    (["../**/y.csv", "*"], {"path": "keep"}),
]


@pytest.mark.parametrize("watches", [10_000, 4, 0], ids=["events", "spent-watches", "polling"])
@pytest.mark.parametrize("seed", seeds(100))
async def test_the_batches_add_up_to_what_find_gives(base, scanner, anyio_backend, watches, seed):
    if watches:
        needs_linux()
    chance = random.Random(f"{anyio_backend}{watches}{seed}")
    root = repo(base / "root", {".git/info/exclude": ""}, "keep/")
    producer = Producer(root, make(base / "outside"), chance)
    for _ in range(25):
        producer.write()
    pattern, options = chance.choice(QUERIES)
    shared = scanner(root, max_watches=watches)
    timing = {"settle": chance.choice([0, 0.03]), "poll_interval": 0.02}
    saved = [(None, {})]
    for _ in range(3):
        since, files = chance.choice(saved)
        async with shared.watch(pattern, since=since, **options, **timing) as changes:
            consumer = Consumer(changes, files)

            async def keep_consuming(consumer=consumer):
                while True:
                    batch = await consumer.next()
                    with anyio.CancelScope(shield=True):
                        saved.append((await batch.checkpoint(), dict(consumer.files)))

            for _ in range(12):
                async with anyio.create_task_group() as group:
                    if chance.random() < 0.6:  # Otherwise the consumer is slow, and misses all of this.
                        group.start_soon(keep_consuming)
                    if watches and chance.random() < 0.03:
                        await run_sync(overflow_the_queue, root / "keep")
                    await run_sync(producer.apply_some)
                    group.cancel_scope.cancel()
                truth = await aioglob.find(pattern, root, stat=True, **options)
                await consumer.until({match.relative: match for match in truth})
        await run_sync(producer.apply_some)


@linux_only
async def test_existing_files_come_first_and_then_each_change(root):
    make(root, "old.csv", "other.txt")
    os.utime(root / "old.csv", (0, 0))
    async with aioglob.watch("**/*.csv", root, settle=NEVER, poll_interval=NEVER) as changes:
        consumer = Consumer(changes)
        assert summary(await consumer.next()) == (["old.csv"], [], [])
        make(root, {"new.csv": "abc"})
        assert [match.size for match in (await consumer.next()).added] == [3]
        make(root, {"old.csv": "rewritten"})
        assert summary(await consumer.next()) == ([], ["old.csv"], [])
        (root / "new.csv").rename(root / "renamed.csv")
        await consumer.until(["old.csv", "renamed.csv"])
        (root / "old.csv").chmod(0o600)
        make(root, "more.txt")
        await consumer.hears_nothing()


async def test_the_first_batch_comes_at_once_even_if_it_is_empty(root):
    make(root, "existing")
    for options in ({"initial": False}, {"settle": NEVER}):
        async with aioglob.watch("*", root, **options) as changes:
            assert not await Consumer(changes).next()


@linux_only
async def test_without_the_existing_files_no_change_after_entering_is_missed(root):
    make(root, "a", "b")
    async with aioglob.watch("*", root, initial=False, settle=NEVER) as changes:
        make(root, "c", {"a": "x"})
        assert summary(await anext(changes)) == (["c"], ["a"], [])


@pytest.mark.parametrize("watches", [100, 0])
@pytest.mark.parametrize("name", ["data", "new/folder/data", "existing"])
async def test_a_file_written_in_two_halves_is_reported_once_and_whole(base, scanner, name, watches):
    os.utime(make(base, "existing") / "existing", (0, 0))
    async with scanner(base, max_watches=watches).watch("**", settle=0.6, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        with open(make(base, f"{os.path.dirname(name) or '.'}/") / name, "wb", buffering=0) as file:
            file.write(b"first half, ")
            await consumer.hears_nothing(0.15)
            file.write(b"second half")
        batch = await consumer.next()
        assert [(match.relative, match.size) for match in (*batch.added, *batch.modified)] == [(name, 23)]
        await consumer.hears_nothing(0.1)


@linux_only
async def test_a_file_that_stays_open_is_reported_once_it_is_quiet(base):
    async with aioglob.watch("*", base, settle=0.1, poll_interval=NEVER) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        with open(base / "log", "wb", buffering=0) as file:
            for size in (4, 8):
                file.write(b"line")
                await consumer.next()
                assert consumer.files["log"].size == size
        await consumer.hears_nothing()


@pytest.mark.parametrize("watches", [100, 0])
async def test_a_replaced_file_is_modified_even_with_the_same_size_and_time(base, scanner, watches):
    root = make(base / "root", {"a": "old"})
    os.utime(root / "a", (0, 0))
    async with scanner(root, max_watches=watches).watch("*", poll_interval=0.02) as changes:
        await anext(changes)
        os.utime(make(base, {"a": "new"}) / "a", (0, 0))
        (base / "a").replace(root / "a")
        assert summary(await anext(changes)) == ([], ["a"], [])


async def test_folders_that_find_would_not_enter_are_not_watched(base):
    repo(base, {".gitignore": "out"}, "src/deep/a.py", "out/deep/b.py", "node_modules/c.py", "docs/d.py")
    before = watches_held()
    async with aioglob.watch("**/*.py", base, exclude="docs", settle=0, poll_interval=NEVER) as changes:
        consumer = Consumer(changes)
        await consumer.until(["src/deep/a.py"])
        assert watches_held() == before + 3
        make(base, {".gitignore": "src"})
        await consumer.until(["out/deep/b.py"])
        assert watches_held() == before + 3
        git(base, "add", "-f", "src")
        await consumer.until(["out/deep/b.py", "src/deep/a.py"])
    await run_sync(eventually, lambda: watches_held() == before)


@linux_only
async def test_one_change_reads_one_folder(root, spy):
    make_wide(root, 40, 2)
    async with aioglob.watch("**/*.txt", root, settle=0, poll_interval=NEVER) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        spy.read.clear()
        make(root, "d0003/irrelevant.log")
        await consumer.hears_nothing(0.1)
        assert spy.read == []
        make(root, "d0007/new.txt")
        await consumer.next()
        assert set(spy.read_below(root)) == {"d0007"}


@linux_only
async def test_busy_logs_cause_no_reading_and_leave_the_cache_alone(root, spy, scanner):
    shared = scanner(make(root, "in/a.csv", "quiet/b"))
    await shared.find("**")

    def write_logs():
        with open(root / "in/one.log", "wb", buffering=0) as one, open(root / "in/two.log", "wb", buffering=0) as two:
            for _ in range(300):
                for _ in range(50):
                    one.write(b"."), two.write(b".")
                time.sleep(0.001)

    async with shared.watch("**/*.csv", settle=0, poll_interval=0.05) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        spy.read.clear()
        await run_sync(write_logs)
        assert spy.read == []
        assert (await shared.find("**")).stats.cached_directories == 2
        with open(root / "in/a.csv", "wb", buffering=0) as still_open:
            still_open.write(b"abc")
            await consumer.until({match.relative: match for match in await aioglob.find("**/*.csv", root)})


@linux_only
async def test_overflow_loses_nothing(base):
    make(base, "busy/", "quiet/old")
    async with aioglob.watch("quiet/**", base, settle=0, poll_interval=NEVER) as changes:
        consumer = Consumer(changes)
        await consumer.next()

        def flood_and_then_change():
            overflow_the_queue(base / "quiet")
            (base / "quiet/ping").rename(base / "quiet/new")

        await run_sync(flood_and_then_change)
        await consumer.until(["quiet/new", "quiet/old"])
        make(base, "quiet/sub/later")
        await consumer.until(["quiet/new", "quiet/old", "quiet/sub/later"])


@pytest.mark.parametrize("watches", [100, 0])
@pytest.mark.parametrize("path", [None, "d/sub"])
async def test_nothing_below_an_unreadable_folder_is_removed(base, scanner, watches, path):
    make(base, "d/sub/deep/a", "d/sub/b")
    watch = scanner(base, max_watches=watches).watch
    options = {"path": path, "settle": 0, "poll_interval": 0.02}
    async with watch("**", **options) as changes:
        consumer = Consumer(changes)
        saved = await (await consumer.next()).checkpoint()
        (base / "d").chmod(0)
        with without_privileges():
            batch = await consumer.next()
            assert (bool(batch), batch.problems[0]) == (False, aioglob.Problem(str(base / "d"), "Permission denied"))
            resumed = Consumer(watch("**", since=saved, **options), consumer.files)
            assert not await resumed.next()
        (base / "d").chmod(0o755)
        (base / "d/sub/deep/a").rename(base / "d/sub/c")
        for each in (consumer, resumed):
            await each.until(["d/sub/b", "d/sub/c"])
            assert each.batches[-1].problems == []
        await resumed.changes.aclose()


@pytest.mark.parametrize("moved", ["above", "above/root"])
async def test_a_lost_root_that_comes_back(base, moved):
    root = make(base / "above/root", "stays", "goes")
    async with aioglob.watch("*", root, settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        (base / moved).rename(base / "away")
        batch = await consumer.next()
        assert (bool(batch), [problem.path for problem in batch.problems]) == (False, [str(root)])
        make(root, "stays", "new")
        await consumer.until(["new", "stays"])


async def test_a_mount_that_hangs_holds_up_only_its_own_folders(root, spy, pretend_mount, monkeypatch):
    monkeypatch.setattr("aioglob._watch.stream._PATIENCE", 0.1)
    pretend_mount(make(root, "far/a", "near/b") / "far")
    async with aioglob.watch("**", root, settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        spy.hang_on("far")
        assert [problem.path for problem in (await consumer.next()).problems] == [str(root / "far")]
        make(root, "near/c", "far/d")
        await consumer.until(["far/a", "near/b", "near/c"])
        spy.release.set()
        await consumer.until(["far/a", "far/d", "near/b", "near/c"])


@linux_only
async def test_a_slow_consumer_gets_merged_batches(base):
    async with aioglob.watch("*", make(base, "a"), settle=0) as changes:
        await anext(changes)
        for number in range(200):
            make(base, {"a": "x" * number}, f"passing{number}")
            (base / f"passing{number}").unlink()
        await anyio.sleep(0.05)
        assert summary(await anext(changes)) == ([], ["a"], [])


async def test_a_view_confines_a_watch(base, scanner):
    make(base, "alice/a", "alice/a.key", "bob/b")
    async with scanner(base).within("alice", deny="*.key").watch("**", settle=0) as changes:
        assert summary(await anext(changes)) == (["a"], [], [])
    with pytest.raises(aioglob.OutsideRootError):
        await anext(scanner(base).within("alice").watch("../*/*"))


async def test_every_way_of_stopping_gives_the_watches_back(base):
    before = watches_held()
    async for _ in aioglob.watch("**", make(base, "d/a")):
        assert watches_held() == before + 2
        break
    await run_sync(eventually, lambda: watches_held() == before)
    with anyio.move_on_after(0.1) as scope:
        async with aioglob.watch("**", base) as changes:
            async for _ in changes:
                pass
    assert scope.cancelled_caught
    await run_sync(eventually, lambda: watches_held() == before)
    assert [batch async for batch in changes] == []


async def test_closing_from_another_task_wakes_the_consumer(base):
    async def close_soon(thing):
        await anyio.sleep(0.05)
        await thing.aclose()

    shared = aioglob.Scanner(base)
    async with anyio.create_task_group() as group, shared.watch("*", poll_interval=NEVER) as changes:
        group.start_soon(close_soon, changes)
        assert len([batch async for batch in changes]) == 1
    async with anyio.create_task_group() as group, shared.watch("*", poll_interval=NEVER) as changes:
        await anext(changes)
        group.start_soon(close_soon, shared)
        with pytest.raises(aioglob.ScannerClosedError):
            await anext(changes)


async def test_bad_arguments(base):
    for options, error in [
        ({"limit": 3}, TypeError),
        ({"since": "text"}, TypeError),
        ({"settle": -1}, ValueError),
        ({"poll_interval": 0}, ValueError),
    ]:
        with pytest.raises(error, match=next(iter(options))):
            aioglob.watch("*", base, **options)
    with pytest.raises(FileNotFoundError):
        await AsyncExitStack().enter_async_context(aioglob.watch("*", base / "missing"))


@linux_only
async def test_setting_a_folders_mtime_harms_nobody(root, scanner):
    other = scanner(make(root, "d/a.txt"))
    await other.find("**")
    async with aioglob.watch("**/*.txt", root, hidden=False, settle=0) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        for name in ("d/b.txt", "d/c.txt"):
            await run_sync(subprocess.check_call, ["touch", "-m", root / "d"])
            make(root, name)
            assert name in names(await other.find("**"))
        await consumer.until(["d/a.txt", "d/b.txt", "d/c.txt"])


@linux_only
async def test_a_subscriber_that_fails_loses_no_event(root, scanner, monkeypatch, caplog):
    other = scanner(make(root, "d/", "e/"))
    await other.find("**")
    monkeypatch.setattr("aioglob._watch.territory.Territory.is_concerned_by", lambda self, change: 1 / 0)
    async with aioglob.watch("**", root, settle=0) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        make(root, "d/a", "e/b")
        assert names(await other.find("**")) == ["d/a", "e/b"]
        await consumer.until(["d/a", "e/b"])
    assert "ZeroDivisionError" in caplog.text

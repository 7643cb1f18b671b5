"""`watch` treats the files of a new folder like those of an old one, whatever its consumer is doing."""

import threading

import anyio
import pytest
from anyio.to_thread import run_sync
from support.helpers import eventually, linux_only, make, names, repo, watches_held
from support.watching import NEVER, Consumer, first_batch_from_folders_of_ten, opened, sizes, until_watched

import aioglob

pytestmark = [pytest.mark.anyio, linux_only]


@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.parametrize("arrival", ["made", "made with its parents", "moved in", "made again"])
async def test_a_stalled_writer_in_a_new_folder_is_held(base, root, arrival, is_busy):
    folder = root / ("day" if arrival in ("made", "made again") else "2027/01/day")
    make(root, "day/" if arrival == "made again" else "other/")
    async with aioglob.watch("**/*.csv", root, settle=0.05, debounce=0.05, poll_interval=NEVER) as changes:
        consumer = Consumer(changes)
        await consumer.next()

        def produce():
            if arrival == "made again":
                folder.rmdir()
            if arrival == "moved in":
                (make(base, "staging/01/day/") / "staging").rename(root / "2027")
            folder.mkdir(parents=True, exist_ok=True)
            until_watched(folder)
            file = opened(folder / "a.csv")
            file.write(b"half")
            return file

        async with anyio.create_task_group() as group:
            if not is_busy:
                group.start_soon(consumer.hears_no_change)
            file = await run_sync(produce)
        with file:
            await consumer.hears_no_change()
            file.write(b"rest")
        assert [size for _, size in sizes(await consumer.change())] == [8]


async def test_a_file_that_is_closed_in_a_new_folder_needs_no_settle(root):
    async with aioglob.watch("**/*.csv", root, settle=NEVER) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        for folder in ("a", "a/b", "a/b/c"):
            await run_sync(until_watched, make(root, f"{folder}/") / folder)
            make(root, {f"{folder}/x.csv": "whole"})
        await consumer.until(["a/b/c/x.csv", "a/b/x.csv", "a/x.csv"])


async def test_folders_that_are_filled_in_turn_come_in_one_batch(base):
    assert await first_batch_from_folders_of_ten(base) > 10


async def test_a_new_folder_is_watched_during_a_rescan(root, spy):
    async with aioglob.watch(
        "**/*.csv", make(root, "slow/", "drop/"), settle=NEVER, ignore_files=".mcpignore"
    ) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        spy.hang_on("slow")
        make(root, {"slow/.mcpignore": "#"})
        async with anyio.create_task_group() as group:
            group.start_soon(consumer.until, ["drop/day/a.csv"])
            await run_sync(spy.hanging.wait)
            await run_sync(until_watched, make(root, "drop/day/") / "drop/day")
            make(root, {"drop/day/a.csv": "whole"})
            spy.release.set()


async def test_an_event_that_two_reads_have_collected_counts_once(root, spy):
    """A scout and a rescan read one folder, and a file in it is written before either has registered the watch."""
    files, has_closed = [], threading.Event()

    def write_during_the_first_read(folder):
        if folder.endswith("/day/") and not files:
            files.append(opened(root / "day/a.csv"))
            files[0].write(b"whole")
            has_closed.wait(10)

    async with aioglob.watch("**/*.csv", root, settle=0.05) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        spy.after = write_during_the_first_read
        make(root, "day/")
        await run_sync(eventually, lambda: files)
        await consumer.hears_no_change()
        files[0].close()
        await anyio.sleep(0.05)
        has_closed.set()
        await anyio.sleep(0.05)
        assert sizes(await consumer.change()) == [("day/a.csv", 5)]


async def test_no_folder_is_read_or_watched_that_find_would_not_enter(root, spy):
    repo(root, {".gitignore": "out", ".mcpignore": "secret"})
    async with aioglob.watch("**/*.csv", root, exclude="old", settle=0, ignore_files=".mcpignore") as changes:
        await anext(changes)
        spy.read.clear()
        before = watches_held()
        make(root, *(f"{top}{name}/deep/" for top in ("", "new/") for name in ("out", "secret", "node_modules", "old")))
        await run_sync(until_watched, make(root, "new/last/") / "new/last")
        assert (set(spy.read_below(root)), watches_held()) == ({"new", "new/last"}, before + 2)


@pytest.mark.parametrize("mark", [{"new/pyvenv.cfg": ""}, {"new/.mcpignore": "*"}, {".mcpignore": "new"}])
async def test_a_watch_is_given_up_if_its_new_folder_turns_out_to_be_hidden(base, mark):
    async with aioglob.watch("**/*.csv", base, settle=0, ignore_files=".mcpignore") as changes:
        await anext(changes)
        before = watches_held()
        await run_sync(until_watched, make(base, "new/lib/deep/") / "new/lib/deep")
        make(base, mark, "new/lib/deep/a.csv", "b.csv")
        assert names((await anext(changes)).added) == ["b.csv"]
        assert watches_held() == before + (".mcpignore" not in mark)


async def test_a_repository_that_a_scout_saw_half_made(base, home):
    async with aioglob.watch("**/*.csv", base, settle=0) as changes:
        await anext(changes)
        (make(home, "clone/.git/sub/", "clone/src/") / "clone").rename(base / "clone")
        await run_sync(until_watched, base / "clone/src")
        await run_sync(lambda: repo(base / "clone", {".gitignore": "ignored.csv"}, "ignored.csv", "a.csv"))
        assert names((await anext(changes)).added) == ["clone/a.csv"]


async def test_closing_gives_up_the_watches_of_new_folders(base):
    before = watches_held()
    async with aioglob.watch("**", base) as changes:
        await anext(changes)
        await run_sync(until_watched, make(base, "first/") / "first")
        make(base, *(f"{number}/a/b/" for number in range(100)))
    await run_sync(eventually, lambda: watches_held() == before)

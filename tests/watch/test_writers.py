"""`watch` reports a file when it is finished."""

import os
import shutil
import subprocess
import threading
import time

import anyio
import pytest
from anyio.to_thread import run_sync
from support.helpers import linux_only, make, names
from support.watching import NEVER, Consumer, aged, opened, overflow_the_queue, set_only_the_mtime, sizes, summary

import aioglob
from aioglob._feed.events import EventKind
from aioglob._feed.feed import shared_feed
from aioglob._fs.status import Status
from aioglob._watch.state.files import Entry
from aioglob._watch.state.finishing import History, Sighting, Timing, finished_at

pytestmark = pytest.mark.anyio

TIMING = Timing(settle=20, debounce=5, patience=300, poll_interval=1)
LOOKS = {
    "empty": Entry(0, 1.0, 7, 1),
    "filled": Entry(9, 1.0, 7, 1),
    "link": Entry(0, 1.0, 7, 1, is_link=True),
    "as reported": Entry(3, 1.0, 7, 1),
}


@pytest.mark.parametrize(
    ("events", "look", "wait"),
    [
        ("", "filled", "settle"),
        ("created", "empty", "patience"),
        ("created", "filled", "settle"),
        ("created", "link", "settle"),
        ("created touched", "empty", "patience"),
        ("created closed", "empty", "debounce"),
        ("created moved_in", "empty", "patience"),
        ("created moved_in moved_in touched", "empty", "patience"),
        ("created moved_in", "filled", "debounce"),
        ("created moved_in", "link", "debounce"),
        ("created written", "filled", "patience"),
        ("created written closed", "filled", "debounce"),
        ("created anything", "empty", "settle"),
        ("written", "empty", "patience"),
        ("written touched", "filled", "patience"),
        ("written moved_in", "filled", "patience"),
        ("written anything", "filled", "settle"),
        ("written anything touched", "as reported", "settle"),
        ("written anything closed", "filled", "debounce"),
        ("closed", "filled", "debounce"),
        ("closed touched", "filled", "debounce"),
        ("closed written", "filled", "patience"),
        ("closed created", "empty", "patience"),
        ("closed anything", "filled", "settle"),
        ("written removed", "filled", "debounce"),
        ("removed created", "empty", "patience"),
        ("moved_in", "filled", "debounce"),
        ("moved_in written", "filled", "patience"),
        ("touched", "as reported", "debounce"),
        ("touched", "filled", "settle"),
        ("touched written", "as reported", "patience"),
    ],
)
def test_the_state_machine(events, look, wait):
    history, at = History(), 100
    for event in events.split():
        at += 1
        history = history.after(EventKind[event.upper()], at)
    before, now = Entry(3, 0.0, 7, 1), LOOKS[look]
    assert finished_at(history, Sighting(now, 100, before), TIMING) == at + getattr(TIMING, wait)
    assert finished_at(history, Sighting(now, 900, before), TIMING) == 900 + getattr(TIMING, wait)
    assert finished_at(history, Sighting(now, 900, before), TIMING._replace(settle=0)) < 0


@pytest.mark.parametrize(
    ("events", "look", "is_resized", "wait"),
    [
        ("created written closed written", "filled", False, "debounce"),
        ("created written closed written touched written moved_in", "filled", False, "debounce"),
        ("moved_in written", "filled", True, "debounce"),
        ("written moved_in", "filled", True, "debounce"),
        ("written", "as reported", False, "debounce"),
        ("written", "filled", False, "settle"),
        ("written", "filled", True, "patience"),
        ("created written", "filled", False, "patience"),
        ("created written moved_in", "filled", False, "patience"),
        ("created written", "link", False, "settle"),
    ],
)
def test_the_state_machine_for_a_file_whose_mtime_was_set(events, look, is_resized, wait):
    history = History()
    for event in events.split():
        history = history.after(EventKind[event.upper()], 100)
    look = Sighting(LOOKS[look], 100, Entry(3, 0.0, 7, 1), is_resized)
    assert finished_at(history._replace(is_retimed=True), look, TIMING) == 100 + getattr(TIMING, wait)


@pytest.mark.parametrize(
    ("mtime", "ctime", "is_retimed"),
    [(5, 100, True), (200, 100, True), (100, 100, False), (100, 150, False), (90, 90, False), (99.9, 100, False)],
    ids=["backdated", "dated ahead", "written", "written and renamed", "written, and the events were late", "a tick"],
)
def test_which_times_show_that_an_mtime_was_set(mtime, ctime, is_retimed):
    history = History().after(EventKind.CLOSED, 100).after(EventKind.WRITTEN, 100)
    assert history.given_times(Status(0, 0, 0, 0, int(mtime * 1e9), int(ctime * 1e9)), 0).is_retimed == is_retimed


@pytest.fixture
async def watching(base):
    """Starts a watch of `*.csv` in which only events can release a file soon, and takes its first batch."""
    started = []

    async def start(**options):
        started.append(
            Consumer(
                aioglob.watch(
                    "**/*.csv", base, ignore_files=".mcpignore", **{"settle": 0.05, "poll_interval": NEVER} | options
                )
            )
        )
        await started[-1].next()
        return started[-1]

    yield start
    for consumer in started:
        await consumer.changes.aclose()


@linux_only
@pytest.mark.parametrize("start", [b"", b"half"])
async def test_a_download_that_stalls_is_held_and_mentioned_once(base, watching, start):
    consumer = await watching()
    with opened(base / "a.csv") as file:
        file.write(start)
        batch = await consumer.next()
        assert (bool(batch), names(batch.unfinished)) == (False, ["a.csv"])
        # None of this shows that the writer is done.
        (base / "a.csv").chmod(0o600), os.utime(base), os.link(base / "a.csv", base / "backup")
        await consumer.hears_nothing(0.15)
        make(base, {".mcpignore": "other"})
        await consumer.hears_nothing()
        file.write(b"rest")
    batch = await consumer.next()
    assert (sizes(batch), list(batch.unfinished)) == ([("a.csv", len(start) + 4)], [])


@linux_only
async def test_a_file_that_stays_open_is_reported_when_patience_runs_out(base, watching):
    consumer = await watching(settle=NEVER, patience=0.1)
    with opened(base / "log.csv") as file:
        for size in (4, 8):
            file.write(b"line")
            assert sizes(await consumer.next()) == [("log.csv", size)]
    await consumer.hears_nothing()


@pytest.fixture
def busy_log(base):
    """Starts to write a file all the time."""
    stop, threads = threading.Event(), []

    def write(path):
        with opened(path) as file:
            while not stop.wait(0.002):
                file.write(b".")

    def start(name):
        threads.append(threading.Thread(target=write, args=[base / name]))
        threads[-1].start()

    yield start
    stop.set()
    for thread in threads:
        thread.join()


@linux_only
async def test_a_file_that_is_reopened_beside_a_busy_log(base, watching, busy_log):
    consumer = await watching()
    busy_log("busy.log")
    await consumer.hears_nothing(0.4)
    make(base, {"a.csv": "first"})
    with opened(base / "a.csv") as file:
        file.write(b"half")
        await consumer.hears_no_change()
        file.write(b"rest")
    assert sizes(await consumer.change()) == [("a.csv", 8)]


@linux_only
async def test_a_log_that_matches_is_unfinished_unless_nothing_is_held(watching, busy_log):
    holding, following = await watching(), await watching(settle=0)
    busy_log("log.csv")
    batch = await holding.next()
    assert (bool(batch), names(batch.unfinished)) == (False, ["log.csv"])
    first, second = await following.next(), await following.next()
    assert (first.added[0].size < second.modified[0].size, list(second.unfinished)) == (True, [])


@linux_only
@pytest.mark.parametrize("is_replaced", [False, True])
async def test_the_close_of_a_deleted_upload_does_not_release_its_retry(base, watching, is_replaced):
    consumer = await watching()
    with opened(base / "a.csv") as first:
        first.write(b"first")
        if not is_replaced:
            (base / "a.csv").unlink()
        with opened(base / ("a.part" if is_replaced else "a.csv")) as retry:
            retry.write(b"half")
            if is_replaced:
                (base / "a.part").replace(base / "a.csv")
            first.close()
            await consumer.hears_no_change()
            retry.write(b"rest")
    assert sizes(await consumer.change()) == [("a.csv", 8)]


@linux_only
async def test_a_file_that_is_closed_after_each_page(base, watching):
    consumer = await watching(settle=NEVER, debounce=1.5)
    for _ in range(4):
        with opened(base / "scan.csv", "ab") as file:
            file.write(b"page")
        await consumer.hears_nothing(0.05)
    assert sizes(await consumer.next()) == [("scan.csv", 16)]


@linux_only
@pytest.mark.parametrize("is_seen", [True, False])
async def test_once_events_are_lost_only_the_system_knows_of_a_writer(base, watching, monkeypatch, is_seen):
    monkeypatch.setattr("aioglob._fs.writers.CAN_SEE_WRITERS", is_seen)
    consumer = await watching()
    with opened(base / "a.csv") as file:
        file.write(b"abc")
        await consumer.next()
        await run_sync(overflow_the_queue, base)
        if not is_seen:
            assert sizes(await consumer.change()) == [("a.csv", 3)]
            return
        await consumer.hears_no_change()
        file.write(b"def")
    assert sizes(await consumer.change()) == [("a.csv", 6)]


@linux_only
async def test_links_need_no_close(base, watching):
    consumer = await watching()
    make(base, {"data": "abc"}, links={"soft.csv": "data"})
    os.link(base / "data", base / "hard.csv")
    os.link(aged(make(base, "nothing")) / "nothing", base / "empty.csv")
    await consumer.until(["empty.csv", "hard.csv", "soft.csv"])


@linux_only
@pytest.mark.parametrize("mtime", [10**9, 2**32])
@pytest.mark.parametrize("name", ["a.csv", "a.part"])
async def test_a_file_whose_mtime_is_set_after_its_close(base, watching, name, mtime):
    consumer = await watching(settle=NEVER)
    set_only_the_mtime(make(base, {name: "whole"}) / name, mtime)
    (base / name).chmod(0o600)
    (base / name).rename(base / "a.csv")
    assert sizes(await consumer.change()) == [("a.csv", 5)]
    set_only_the_mtime(base / "a.csv", mtime + 5)
    assert [match.mtime for match in (await consumer.change()).modified] == [mtime + 5]


@linux_only
async def test_a_link_whose_mtime_is_set(base, watching):
    consumer = await watching()
    set_only_the_mtime(make(base, "data", links={"a.csv": "data"}) / "a.csv", int(time.time()))
    await consumer.until(["a.csv"])


@linux_only
@pytest.mark.parametrize("past", ["none", "reported", "unfinished"])
async def test_a_writer_that_backdates_its_open_file_is_still_a_writer(base, watching, past):
    make(base, {} if past == "none" else {"a.csv": "old"})
    if past == "reported":
        aged(base)
    consumer = await watching(settle=0.2)
    with opened(base / "a.csv") as file:
        file.write(b"half")
        set_only_the_mtime(base / "a.csv", 10**8)
        await consumer.hears_no_change(0.6)
        file.write(b"rest")
    assert sizes(await consumer.change()) == [("a.csv", 8)]


@linux_only
async def test_a_reopened_file_whose_ctime_moves_on_is_still_being_written(base, watching):
    consumer = await watching()
    make(base, {"a.part": "first"})
    with opened(base / "a.part") as file:
        file.write(b"half")
        await anyio.sleep(0.7)
        (base / "a.part").rename(base / "a.csv")
        await consumer.hears_no_change()
        file.write(b"rest")
    assert sizes(await consumer.change()) == [("a.csv", 8)]


@linux_only
@pytest.mark.skipif(not shutil.which("7zz"), reason="it needs 7-Zip")
async def test_files_from_7_zip(base, home, watching):
    files = {f"day{number % 20}/{number}.csv" if number % 5 else f"{number}.csv": "whole" for number in range(400)}
    subprocess.run(["7zz", "a", home / "all.7z", "."], cwd=aged(make(home / "packed", files)), check=True)
    consumer = await watching(settle=2)
    await run_sync(subprocess.check_call, ["7zz", "x", f"-o{base}", home / "all.7z"])
    await consumer.until(sorted(files))


@linux_only
@pytest.mark.parametrize("end", ["deleted", "ignored", "its folder is deleted"])
async def test_a_batch_says_that_nothing_is_unfinished_any_more(base, watching, end):
    make(base, "d/")
    consumer = await watching()
    with opened(base / "d/a.csv") as file:
        file.write(b"half")
        assert names((await consumer.next()).unfinished) == ["d/a.csv"]
        if end == "ignored":
            make(base, {".mcpignore": "a.csv"})
        else:
            (base / "d/a.csv").unlink() if end == "deleted" else shutil.rmtree(base / "d")
        batch = await consumer.next()
        assert (bool(batch), list(batch.unfinished)) == (False, [])
    await consumer.hears_nothing()


@linux_only
async def test_a_file_that_is_reopened_while_it_is_looked_at(base, spy, watching, monkeypatch):
    """The look sees the second half-written content, and only the events that follow the look can tell."""
    monkeypatch.setattr("aioglob._watch.events.monitor.Monitor.add", lambda *_: None)  # Nobody else drains the feed.
    stat_names, files = spy.stat_names, []

    def reopen_and_stat(*arguments):
        if not files:
            files.append(opened(base / "a.csv"))
            files[0].write(b"half")
            os.utime(base / "a.csv", (0, time.time() - 0.25))  # It looks quiet, but not backdated.
        return stat_names(*arguments)

    def drain():
        with shared_feed.get().lock:
            shared_feed.get().drain()

    consumer = await watching(settle=NEVER)
    spy.stat_names = reopen_and_stat
    make(base, {"a.csv": "first"})
    await run_sync(drain)
    await consumer.hears_nothing()
    with files[0] as file:
        file.write(b"rest")
    await run_sync(drain)
    assert sizes(await consumer.next()) == [("a.csv", 8)]


@linux_only
@pytest.mark.parametrize("settle", [0, NEVER])
async def test_a_rewrite_just_after_a_look_is_not_forgotten(base, spy, watching, settle):
    """It leaves the same size and time, so its events are all that shows it."""
    consumer, stat_names, looks = await watching(settle=settle), spy.stat_names, []

    def stat_and_rewrite(*arguments):
        looks.append(stat_names(*arguments))
        if len(looks) == 1:
            aged(make(base, {"a.csv": "two"}))
        return looks[-1]

    spy.stat_names = stat_and_rewrite
    aged(make(base, {"a.csv": "one"}))
    assert summary(await consumer.next()) == (["a.csv"], [], [])
    if not settle:
        assert summary(await consumer.next()) == ([], ["a.csv"], [])
    await consumer.hears_nothing()


@linux_only
async def test_a_truncation_that_has_not_moved_the_mtime_yet(base, scanner):
    """Linux empties a file first, and sets its times and sends the event a moment later. A poll can come between."""
    shared = scanner(aged(make(base, {"a.csv": "old"})), max_watches=0)
    async with shared.watch("*.csv", settle=NEVER, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.until(["a.csv"])
        aged(make(base, "a.csv"))
        await consumer.hears_no_change()


@linux_only
async def test_an_open_file_that_is_renamed_just_after_a_look(base, spy, watching):
    consumer, stat_names = await watching(), spy.stat_names

    def stat_and_rename(*arguments):
        spy.stat_names, look = stat_names, stat_names(*arguments)
        (base / "a.csv").rename(base / "b.csv")
        return look

    with opened(base / "a.csv") as file:
        aged(base)
        spy.stat_names = stat_and_rename
        await consumer.hears_no_change()
        file.write(b"all")
    assert sizes(await consumer.change()) == [("b.csv", 3)]


@pytest.mark.parametrize("watches", [100, 0])
@pytest.mark.parametrize("name", ["data", "new/folder/data", "existing"])
async def test_a_file_written_in_two_halves_is_reported_once_and_whole(base, scanner, name, watches):
    aged(make(base, "existing"))
    async with scanner(base, max_watches=watches).watch("**", settle=0.6, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.until(["existing"])
        with opened(make(base, f"{os.path.dirname(name) or '.'}/") / name) as file:
            file.write(b"first half, ")
            await consumer.hears_nothing(0.15)
            file.write(b"second half")
        assert sizes(await consumer.change()) == [(name, 23)]
        await consumer.hears_nothing(0.1)


@linux_only
async def test_old_times_let_the_first_batch_have_a_file(base):
    make(aged(make(base, "old", "d/old")), "d/new")
    async with aioglob.watch("**", base, settle=NEVER) as changes:
        batch = await anext(changes)
    assert (names(batch.added), names(batch.unfinished)) == (["d/old", "old"], ["d/new"])


@pytest.fixture
def share(base, request):
    """A folder whose times prove nothing, as any on Windows."""
    if os.name != "nt":
        request.getfixturevalue("pretend_mount")(base)
    return base


@pytest.mark.parametrize("initial", [True, False])
async def test_elsewhere_it_takes_two_looks_whatever_the_times(share, initial):
    aged(make(share, "quiet", "growing"))
    async with aioglob.watch("*", share, initial=initial, settle=0.6, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        batch = await consumer.next()
        assert (bool(batch), names(batch.unfinished)) == (False, ["growing", "quiet"])

        def grow():
            for size in range(1, 21):
                aged(make(share, {"growing": "x" * size}))
                time.sleep(0.05)

        async with anyio.create_task_group() as group:
            group.start_soon(run_sync, grow)
            await consumer.until(["growing", "quiet"] if initial else ["growing"])
        assert consumer.files["growing"].size == 20
        await consumer.hears_nothing()


@linux_only
@pytest.mark.parametrize("settle", [0, 50])
async def test_taking_a_quiet_folder_at_once_changes_no_answer(base, monkeypatch, settle):
    aged(make(base, "old/a", "old/b", "mixed/a", "future/a", "linked/a", links={"linked/b": "../mixed/new"}))
    os.utime(base / "linked/b", (0, 0), follow_symlinks=False)
    os.utime(make(base, "mixed/new") / "future/a", (2**33, 2**33))
    os.utime(base / "old", (0, 0))

    async def first_batch():
        async with aioglob.watch("**", base, settle=settle, kind="any") as changes:
            return (await anext(changes)).as_dict()

    usual = await first_batch()
    unfinished = ["future", "future/a", "linked", "linked/b", "mixed", "mixed/new"]
    assert [each["relative"] for each in usual["unfinished"]] == unfinished * bool(settle)
    monkeypatch.setattr("aioglob._watch.report.known.KnownFiles._is_all_quiet", lambda *_: False)
    assert await first_batch() == usual

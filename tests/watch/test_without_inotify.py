"""`watch` where there is no inotify: on the real watchdog's events, with sweeps, and by polling."""

import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import anyio
import pytest
from anyio.to_thread import run_sync
from support.helpers import IS_WINDOWS, IS_WINE, eventually, make, names, not_on_windows, repo
from support.watching import NEVER, Consumer, aged, first_batch_from_folders_of_ten, opened, sizes, summary

import aioglob
from aioglob._fs import observer as fs_observer
from aioglob._watch.events import watchdog_events

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("without_inotify")]

ONLY_EVENTS = {"poll_interval": NEVER}
"""No sweep comes sooner than a poll would."""


@pytest.fixture
def observers(monkeypatch):
    """The observers of watchdog that have been made."""
    made, new_observer = [], fs_observer._new_observer
    monkeypatch.setattr(fs_observer, "_new_observer", lambda: made.append(new_observer()) or made[-1])
    return made


async def test_each_kind_of_change_has_an_event(root, spy):
    make(root, "old.csv", "quiet/a.csv", "d/b.csv")
    async with aioglob.watch("**/*.csv", root, settle=0, ignore_files=".mcpignore", **ONLY_EVENTS) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        spy.read.clear()
        for change in (
            lambda: make(root, "d/new.csv", "n/e/w.csv"),
            lambda: make(root, {"old.csv": "more"}),
            lambda: os.utime(root / "old.csv", (5, 5)),
            lambda: (root / "d/new.csv").rename(root / "n/moved.csv"),
            lambda: (root / "d").rename(root / "n/d"),
            lambda: make(root, {"n/.mcpignore": "w.csv"}),
            lambda: shutil.rmtree(root / "n"),
        ):
            await run_sync(change)
            truth = await aioglob.find("**/*.csv", root, stat=True, exclude="quiet", ignore_files=".mcpignore")
            await consumer.until({match.relative: match for match in (*truth, consumer.files["quiet/a.csv"])})
        assert spy.read_below(root).count("quiet") < 2  # A look that comes too late may run the query again.


async def test_an_idle_watch_reads_no_folder_between_its_sweeps(root, spy, monkeypatch):
    monkeypatch.setattr("aioglob._watch.schedule._SWEEP_SHARE", 1e-9)
    aged(repo(root, {".gitignore": "*.log", "d/.mcpignore": "secret"}, "d/a"))
    await anyio.sleep(0.1)
    async with aioglob.watch(
        "**", root, kind="any", settle=0, poll_interval=0.05, ignore_files=".mcpignore"
    ) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        spy.read.clear()
        await consumer.hears_nothing(0.6)
    assert spy.read == []


async def test_settle_decides_and_an_event_alone_reports_nothing(base):
    async with aioglob.watch("*.csv", base, settle=0.8, **ONLY_EVENTS) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        for _ in range(5):
            with opened(base / "a.csv", "ab") as file:
                file.write(b"page")
            aged(base)
            await consumer.hears_no_change(0.2)
        assert sizes(await consumer.change()) == [("a.csv", 20)]
        (base / "a.csv").chmod(0o644)
        await consumer.hears_no_change(1.2)


async def test_folders_that_are_filled_in_turn_come_in_one_batch(base):
    assert await first_batch_from_folders_of_ten(base, **ONLY_EVENTS) > 10


async def test_a_root_that_the_system_spells_otherwise(base):
    from watchdog.events import FileCreatedEvent

    told = []
    inbox = SimpleNamespace(receive_inexact=told.append)
    watchdog_events._Handler("/Users/me/Caf\xe9/", inbox).dispatch(FileCreatedEvent("/users/ME/Cafe\u0301/d/a"))
    watchdog_events._Handler("/System/Volumes/Data/Users/", inbox).dispatch(FileCreatedEvent("/Users/a"))
    assert [(change.folder, change.name) for change in told] == [
        ("/Users/me/Caf\xe9/d/", "a"),
        ("/System/Volumes/Data/Users/", "a"),
    ]


async def test_lost_events_run_the_query_again(base, observers, monkeypatch):
    from watchdog import events

    EventsLostEvent = getattr(events, "EventsLostEvent", None) or pytest.skip("this watchdog does not report a loss")
    dispatch = watchdog_events._Handler.dispatch
    monkeypatch.setattr(
        watchdog_events._Handler,
        "dispatch",
        lambda self, event: type(event) is EventsLostEvent and dispatch(self, event),
    )
    async with aioglob.watch("**", base, settle=0, **ONLY_EVENTS) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        make(base, "d/a")
        await consumer.hears_nothing()
        (emitter,) = observers[0].emitters
        emitter.queue_event(EventsLostEvent(str(base), is_directory=True))
        await consumer.until(["d/a"])


async def test_a_root_that_is_made_anew_gets_events_again(base, observers, monkeypatch):
    monkeypatch.setattr("aioglob._watch.schedule._SWEEP_SHARE", 1e-9)
    root = make(base / "root", "old")
    async with aioglob.watch("*", root, settle=0, poll_interval=0.05) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        # Wine removes a folder only once nobody has it open.
        await (run_sync(root.rename, base / "away") if IS_WINE else run_sync(shutil.rmtree, root))
        while not (await consumer.next()).problems:
            pass
        make(root, "first")
        await consumer.until(["first"])
        make(root, "second")
        await consumer.until(["first", "second"])
        assert [observer.is_alive() for observer in observers] == [False, True]


@pytest.mark.parametrize("trouble", ["missing", "failing", "only polling", "gevent", "no watches"])
async def test_without_watchdog_the_watch_polls(base, scanner, observers, monkeypatch, trouble):
    monkeypatch.setattr("aioglob._watch.schedule._SWEEP_SHARE", 1e-9)
    if trouble == "missing":
        monkeypatch.setitem(sys.modules, "watchdog.observers", None)
    elif trouble == "failing":
        monkeypatch.setattr("watchdog.observers.api.BaseObserver.schedule", lambda *_, **__: 1 / 0)
    elif trouble == "only polling":
        from watchdog.observers.polling import PollingObserver

        monkeypatch.setattr("watchdog.observers.Observer", PollingObserver)
    elif trouble == "gevent":
        monkeypatch.setattr(watchdog_events, "uses_greenlets", lambda: True)
    shared = scanner(base, max_watches=0 if trouble == "no watches" else 100)
    async with shared.watch("**", settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        await consumer.hears_nothing(0.1)
        make(base, "d/a")
        await consumer.until(["d/a"])
        assert [observer.is_alive() for observer in observers] == [False] * (trouble == "failing")


@not_on_windows
@pytest.mark.parametrize("point", ["root", "root/share"])
async def test_a_share_is_polled(base, pretend_mount, monkeypatch, point):
    monkeypatch.setattr("aioglob._watch.schedule._SWEEP_SHARE", 1e-9)
    monkeypatch.setattr(watchdog_events._Handler, "dispatch", lambda *_: None)
    pretend_mount(make(base, "root/share/") / point, "smbfs")
    async with aioglob.watch("**", base / "root", settle=0, poll_interval=0.02) as changes:
        await anext(changes)
        make(base, "root/share/a")
        assert summary(await Consumer(changes).next()) == (["share/a"], [], [])


async def test_no_arrival_is_judged_by_the_old_text_of_an_included_file(base, scanner, monkeypatch):
    monkeypatch.setattr("aioglob._watch.events.monitor.Monitor._check", lambda *_: None)
    make(base, {".clineignore": "!include rules", "rules": "#"}, "d/")
    await anyio.sleep(0.1)
    async with scanner(base, ignore_files=".clineignore").watch("d/*", settle=0, **ONLY_EVENTS) as changes:
        await anext(changes)
        make(base, {"rules": "*.key"}, "d/a.key", "d/b")
        assert names((await anext(changes)).added) == ["d/b"]


@pytest.mark.parametrize(
    ("watches", "poll_interval", "least", "most"),
    [(0, None, 1.5, NEVER), (0, 0.01, 0, 1.5), (100, 0.01, 3, NEVER)],
    ids=["a poll", "a poll with a given interval", "a sweep"],
)
async def test_the_rest_after_a_costly_look(base, spy, scanner, watches, poll_interval, least, most):
    def burn(folder):
        until = time.thread_time() + 0.15
        while time.thread_time() < until:
            pass

    spy.before = burn
    async with scanner(make(base, "a"), max_watches=watches).watch(
        "*", settle=0, poll_interval=poll_interval
    ) as changes:
        await anext(changes)
        schedule = changes._tracker.schedule
        due = schedule._next_sweep if watches else schedule._next_poll
        assert schedule._began_at + least < due < schedule._ended_at + most


def open_handles(monkeypatch):
    """Gives a function that counts the descriptors, or on Windows the handles of folders that watchdog has open."""
    if not IS_WINDOWS:
        return lambda: len(os.listdir("/dev/fd"))
    from watchdog.observers import winapi

    handles, get, close = [], winapi._get_directory_handle, winapi._close_directory_handle
    monkeypatch.setattr(winapi, "_get_directory_handle", lambda path: handles.append(path) or get(path))
    monkeypatch.setattr(winapi, "_close_directory_handle", lambda handle: (close(handle), handles.pop()))
    return lambda: len(handles)


def live_threads():
    """All threads but trio's, which the runner of the tests starts as it needs them."""
    return {thread for thread in threading.enumerate() if not thread.name.startswith("Trio thread")}


@pytest.mark.parametrize("end", ["closed", "dropped"])
async def test_the_end_of_a_watch_leaves_no_thread_or_handle(base, observers, monkeypatch, end):
    count_handles = open_handles(monkeypatch)
    roots = [make(base / "one"), make(base / "two"), make(base / "two/inside")]
    await aioglob.find("**", roots)  # On Linux this imports psutil, which enters the worker in the list of threads.
    eventually(lambda: "aioglob-watchdog" not in [thread.name for thread in live_threads()])
    threads, handles = live_threads(), count_handles()
    changes = aioglob.watch("**", roots, settle=0, **ONLY_EVENTS)
    await anext(changes)
    assert len(observers[-1].emitters) == 2
    # watchdog's observer for Linux, which stands in for the others here, leaks if it is stopped before it has read.
    make(base, "one/a")
    assert names((await Consumer(changes).next()).added) == ["a"]
    if end == "closed":
        await changes.aclose()
        assert not observers[-1].is_alive()
    del changes
    with suppress(AssertionError):  # The assertions below say what is left.
        eventually(lambda: live_threads() <= threads and count_handles() <= handles)
    assert live_threads() - threads == set()
    assert count_handles() <= handles

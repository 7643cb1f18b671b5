import threading
import time

import anyio
import pytest
from anyio.to_thread import run_sync
from helpers import eventually, make, make_wide, names, open_descriptors, reader_threads

import aioglob
from aioglob._runtime import pool
from aioglob._runtime.throttle import WINDOW, Throttle

pytestmark = pytest.mark.anyio


async def test_all_queries_together_keep_to_the_workers(root, spy, scanner):
    shared = scanner(make_wide(root, 30, 2), workers=3, cache=False)
    reading, most, totals = set(), [], []
    spy.before = lambda _: reading.add(threading.get_ident()) or most.append(len(reading)) or time.sleep(0.002)
    spy.after = lambda _: reading.discard(threading.get_ident())

    async def ask():
        totals.append((await shared.find("**")).total)

    async with anyio.create_task_group() as group:
        for _ in range(12):
            group.start_soon(ask)
    assert (totals, max(most)) == ([60] * 12, 3)


def test_slow_reads_fan_out(root, spy, scanner):
    reading, most = set(), []
    spy.before = lambda folder: reading.add(folder) or most.append(len(reading)) or time.sleep(0.01)
    spy.after = reading.discard
    assert scanner(make_wide(root, 200, 1), workers=6).find_sync("**").total == 200
    assert max(most) == 6


def test_the_throttle_widens_on_idle_cores_and_narrows_on_busy_ones():
    throttle = Throttle()
    widths = [1]
    for window, cores_used in enumerate([1, 0.1, 0.1, 0.1, 1, 1, 1, 1], 1):
        throttle.record(cores_used * 2 * WINDOW)
        widths.append(min(4, throttle.width(1, widths[-1], window * 2 * WINDOW)))
    assert widths[1:] == [1, 2, 4, 4, 3, 2, 1, 1]


async def test_a_narrow_query_does_not_queue_behind_wide_ones(root, spy, scanner):
    shared = scanner(make_wide(root, 300, 1), workers=1, cache=False)
    spy.before = lambda folder: time.sleep(0.001)
    async with anyio.create_task_group() as group:
        for _ in range(8):
            group.start_soon(shared.find, "**")
        await run_sync(eventually, lambda: len(spy.read) > 50)
        assert (await shared.find("d0007/*")).total == 1
        assert len(spy.read) < 8 * 300 / 2
        group.cancel_scope.cancel()


async def test_a_hung_folder_costs_only_the_worker_stuck_in_it(root, spy, scanner):
    shared = scanner(make(root, "stuck/a", "fine/b"), workers=2)
    spy.hang_on("stuck")
    assert (await shared.find("stuck/*", timeout=0.1)).timed_out
    assert names(await shared.find("fine/*")) == ["fine/b"]
    assert (await shared.find("stuck/*", timeout=0.1)).timed_out
    assert (await shared.find("stuck/*", timeout=0.1)).timed_out


def test_idle_threads_end_and_come_back(root, scanner, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    scanner(root).close()
    shared = scanner(make(root, "a"))
    for _ in range(2):
        assert shared.find_sync("*").total == 1
        eventually(lambda: reader_threads() == 0, seconds=30)


async def test_cancelled_queries_and_close_leave_nothing_behind(root):
    make_wide(root, 40, 3)
    threads, descriptors = reader_threads(), open_descriptors()
    async with aioglob.Scanner(root, workers=3) as shared:
        for number in range(150):
            with anyio.move_on_after(number % 10 / 5000):
                await shared.find("**")
        assert reader_threads() <= max(threads, 3)
    await run_sync(eventually, lambda: open_descriptors() <= descriptors)

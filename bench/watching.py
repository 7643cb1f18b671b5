"""`watch` beside watchfiles and watchdog: what each misses, and what it costs."""

import asyncio
import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import aioglob
from bench import peers, trees
from bench.measure import PROJECT, probe, resident_megabytes

WHOLE = 2000
"""The size of every file that the producer makes."""


def watches_used():
    count = 0
    for descriptor in os.listdir("/proc/self/fdinfo"):
        with suppress(FileNotFoundError):
            count += Path(f"/proc/self/fdinfo/{descriptor}").read_text().count("inotify wd:")
    return count


# Each watcher calls `report` with the path of every file that it takes to be ready, and is used as its own
# manual suggests for that purpose.


@asynccontextmanager
async def with_aioglob(root, extension, report):
    async def consume(changes):
        async for batch in changes:
            for match in (*batch.added, *batch.modified):
                report(match.path)

    async with aioglob.watch(f"**/*.{extension}", root, initial=False) as changes:
        task = asyncio.create_task(consume(changes))
        yield
        task.cancel()


@asynccontextmanager
async def with_watchfiles(root, extension, report):
    from watchfiles import Change, awatch

    is_ready, stop = asyncio.Event(), asyncio.Event()

    async def consume():
        async for changes in awatch(root, stop_event=stop, rust_timeout=1, yield_on_timeout=True):
            is_ready.set()
            for change, path in changes:
                if change != Change.deleted and path.endswith(f".{extension}"):
                    report(path)

    task = asyncio.create_task(consume())
    await is_ready.wait()
    yield
    stop.set()
    await task


@asynccontextmanager
async def with_watchdog(root, extension, report):
    from watchdog.events import FileSystemEventHandler
    from watchdog.observers import Observer

    def report_if_wanted(path):
        if path.endswith(f".{extension}"):
            report(path)

    handler = FileSystemEventHandler()
    handler.on_closed = lambda event: report_if_wanted(event.src_path)
    handler.on_moved = lambda event: report_if_wanted(event.dest_path)
    observer = Observer()
    observer.schedule(handler, root, recursive=True)
    observer.start()
    yield
    observer.stop()


WATCHERS = {"aioglob": with_aioglob, "watchfiles": with_watchfiles, "watchdog": with_watchdog}


def produce(root, scenario):
    """Runs in a process of its own."""
    root = Path(root)

    def write(path, pause=0):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb", buffering=0) as file:
            file.write(bytes(WHOLE // 2))
            time.sleep(pause)
            file.write(bytes(WHOLE // 2))

    if scenario == "burst":
        for number in range(20_000):
            write(root / f"{number}.csv")
        return
    for number in range(10):
        write(root / f"plain{number}.csv")
        write(root / "saving"), (root / "saving").rename(root / f"renamed{number}.csv")
        write(root / f"new{number}/a/b/c/deep.csv")
        write(root.with_name("staging") / "inner/moved.csv")
        root.with_name("staging").rename(root / f"moved{number}")
    for number in range(2):
        write(root / f"slow{number}.csv", pause=0.5)


def faults(watcher, root, scenario):
    """The files that were missed, and those that were reported before they were whole."""
    seen, half_written = set(), set()

    def report(path):
        seen.add(path)
        with suppress(FileNotFoundError):
            if os.path.getsize(path) < WHOLE:
                half_written.add(path)

    async def main():
        async with WATCHERS[watcher](root, "csv", report):
            script = "import sys; from bench.watching import produce; produce(*sys.argv[1:])"
            words = [sys.executable, "-c", script, root, scenario]
            if scenario == "burst":
                # The whole process is held up meanwhile, as by a long pause, so the kernel's queue overflows.
                shell = f'kill -STOP {os.getpid()}; "$@"; kill -CONT {os.getpid()}'
                words = ["sh", "-c", shell, "sh", *words]
            await asyncio.to_thread(subprocess.run, words, cwd=PROJECT, check=True)
            await asyncio.sleep(4)

    asyncio.run(main())
    there = set(map(str, Path(root).rglob("*.csv")))
    return len(there), len(there - seen), len(half_written)


def costs(watcher, tree, folder, extension, has_busy_log=False):
    """Start-up time, watches, idle CPU share, and the delay and CPU time of one closed file."""
    arrived = {}
    log = os.path.join(tree, folder, "busy.log")

    async def main():
        began = time.perf_counter()
        async with WATCHERS[watcher](tree, extension, lambda path: arrived.setdefault(path, time.perf_counter())):
            start_up, watches = time.perf_counter() - began, watches_used()
            # A watcher may still be working off the events of its own start-up.
            first = os.path.join(tree, folder, f"just-made-first.{extension}")
            open(first, "x").close()
            while first not in arrived and time.perf_counter() < began + 30:
                await asyncio.sleep(0.05)
            await asyncio.sleep(1.5)
            cpu = time.process_time()
            await asyncio.sleep(4)
            idle = (time.process_time() - cpu) / 4
            delays, cpu = [], time.process_time()
            for number in range(15):
                path = os.path.join(tree, folder, f"just-made-{number}.{extension}")
                open(path, "x").close()
                began = time.perf_counter()
                await asyncio.sleep(0.2)
                delays.append(arrived.get(path, math.inf) - began)
            cpu_for_each = max(0, (time.process_time() - cpu) / 15 - 0.2 * idle)
            return start_up, watches, idle, statistics.median(delays), cpu_for_each

    writing = "import sys, time\nwith open(sys.argv[1], 'wb', buffering=0) as log:\n"
    writing += "    while True: log.write(b'.'); time.sleep(0.00002)"
    writer = subprocess.Popen([sys.executable, "-c", writing, log]) if has_busy_log else None
    try:
        return asyncio.run(main())
    finally:
        if writer:
            writer.kill(), writer.wait(), os.unlink(log)
        for path in Path(tree, folder).glob("just-made-*"):
            path.unlink()


def memory(tree):
    async def main():
        before = resident_megabytes()
        async with aioglob.watch("**", tree, settle=0) as changes:
            matches = len((await anext(changes)).added)
            return matches, resident_megabytes() - before

    return asyncio.run(main())


def beside_peers(job):
    watchers = [name for name in WATCHERS if find_spec(name)]
    print("\nWatching a producer\n\n| | scenario | files | missed | half-written |\n|---|---|--:|--:|--:|")
    for watcher in watchers:
        for scenario in ("mixed", "burst"):
            root = job.scratch / f"{watcher}-{scenario}/root"
            root.mkdir(parents=True)
            print(
                "| {} | {} | {:,} | {:,} | {} |".format(
                    watcher, scenario, *probe("watching.faults", watcher, root, scenario)
                )
            )

    glob = peers.name_glob(job.rare)
    scan = statistics.median(peers.fd(job.tree, glob)["fd"]()[0] for _ in range(job.runs)) if peers.FD else None
    print(f"\nWatching **/{glob}" + (f", which fd finds in {scan * 1000:.0f} ms" if scan else ""))
    print("\n| | start-up, ms | watches | idle CPU | delay, ms | CPU for a change, ms |\n|---|--:|--:|--:|--:|--:|")
    for watcher, has_busy_log in [*((name, False) for name in watchers), ("aioglob", True)]:
        start_up, watches, idle, delay, cpu = probe(
            "watching.costs", watcher, job.tree, job.narrow, job.rare, has_busy_log
        )
        name = watcher + ", beside a busy log" * has_busy_log
        print(f"| {name} | {start_up * 1000:.0f} | {watches:,} | {idle:.1%} | {delay * 1000:.1f} | {cpu * 1000:.1f} |")


def growth(job):
    print("\nA watch of every file\n\n| matches | MB |\n|--:|--:|")
    for files in (100_000, 1_000_000):
        print("| {:,} | {:.0f} |".format(*probe("watching.memory", trees.shared_monorepo(job.scratch, files))))

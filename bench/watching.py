"""`watch` beside watchfiles and watchdog: what each misses, and what it costs."""

import asyncio
import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import anyio.to_thread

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
async def with_aioglob(root, extension, report, **options):
    async def consume(changes):
        async for batch in changes:
            for match in (*batch.added, *batch.modified):
                report(match.path)

    async with aioglob.watch(f"**/*.{extension}", root, initial=False, **options) as changes:
        task = asyncio.create_task(consume(changes))
        yield
        task.cancel()


@asynccontextmanager
async def with_watchfiles(root, extension, report):
    from watchfiles import Change, awatch

    stop = asyncio.Event()

    async def consume():
        async for changes in awatch(root, stop_event=stop):
            for change, path in changes:
                if change != Change.deleted and path.endswith(f".{extension}"):
                    report(path)

    task = asyncio.create_task(consume())
    await asyncio.sleep(0)  # It adds its watches in its first step, without giving up the loop.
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
PEERS = list(WATCHERS)
WATCHERS["aioglob, settle=0"] = partial(with_aioglob, settle=0)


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
    write(root / "day/stalled.csv", pause=4)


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


def arrivals(watcher, folder, watches):
    """The CPU time that each of several watches of a folder needs for one arrival."""
    arrived, rounds = [], 12

    async def main():
        async with AsyncExitStack() as stack:
            for _ in range(watches):
                await stack.enter_async_context(WATCHERS[watcher](folder, "csv", arrived.append))
            await asyncio.sleep(1)
            cpu, times = time.process_time(), []
            await asyncio.sleep(1)
            idle = time.process_time() - cpu
            for number in range(rounds):
                path, cpu, began = Path(folder, f"new{number}.csv"), time.process_time(), time.perf_counter()
                path.write_bytes(bytes(WHOLE))
                while arrived.count(str(path)) < watches or time.perf_counter() < began + 0.3:
                    await asyncio.sleep(0.3)
                times.append(time.process_time() - cpu - idle * (time.perf_counter() - began))
            return max(0, statistics.median(times)) / watches

    try:
        return asyncio.run(with_threads_for(watches, main))
    finally:
        for path in Path(folder).glob("new*.csv"):
            path.unlink()


def arrivals_in_new_folders(folder, descriptors):
    """The CPU time for a file that comes in a folder of its own, while the process holds many descriptors."""
    import resource

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for _ in range(descriptors):
        os.open(__file__, os.O_RDONLY)
    root = Path(folder, "root")
    root.mkdir(parents=True)

    async def main():
        times = []
        async with aioglob.watch("**/*.csv", root, settle=0.2) as changes:
            await anext(changes)
            for number in range(12):
                # The folder is moved in, so that the watch has seen no close and has to ask the system.
                staged = Path(folder, f"day{number}")
                staged.mkdir()
                (staged / "a.csv").write_bytes(bytes(WHOLE))
                cpu = time.process_time()
                staged.rename(root / staged.name)
                while not await anext(changes):
                    pass
                times.append(time.process_time() - cpu)
        return statistics.median(times)

    return asyncio.run(main())


async def with_threads_for(watches, main):
    """watchfiles holds one of anyio's threads for each watch."""
    anyio.to_thread.current_default_thread_limiter().total_tokens = watches + 40
    return await main()


def idling(watcher, folder, watches):
    """The share of a core that idle watches take, each of a folder of its own."""

    async def main():
        async with AsyncExitStack() as stack:
            for number in range(watches):
                Path(folder, str(number)).mkdir(parents=True, exist_ok=True)
                await stack.enter_async_context(WATCHERS[watcher](Path(folder, str(number)), "csv", print))
            await asyncio.sleep(2)
            cpu = time.process_time()
            await asyncio.sleep(10)
            return (time.process_time() - cpu) / 10

    return asyncio.run(with_threads_for(watches, main))


def checkouts(watcher, folder):
    """How many batches each of ten checkouts of 400 files gives."""
    git = ["git", "-C", folder, "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    subprocess.run(["git", "init", "-q", folder], check=True)
    for side in ("one", "two"):
        for number in range(400):
            path = Path(folder, f"{side if number % 4 == 0 else 'both'}{number % 25}", f"{number}.py")
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"{side} {number}\n" * 100)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-q", "-m", side], check=True)
        subprocess.run([*git, "branch", side], check=True)

    async def main():
        from watchfiles import awatch

        counts = [0]

        async def consume():
            async for _ in aioglob.watch("**/*.py", folder, settle=0) if watcher == "aioglob" else awatch(folder):
                counts[-1] += 1

        task = asyncio.create_task(consume())
        for side in ("one", "two") * 5:
            await asyncio.sleep(1)
            counts.append(0)
            await asyncio.to_thread(subprocess.run, [*git, "checkout", "-q", side], check=True)
        await asyncio.sleep(1)
        task.cancel()
        return counts[1:]

    return asyncio.run(main())


def memory(tree):
    async def main():
        before = resident_megabytes()
        async with aioglob.watch("**", tree, settle=0) as changes:
            matches = len((await anext(changes)).added)
            return matches, resident_megabytes() - before

    return asyncio.run(main())


def beside_peers(job):
    watchers = [name for name in PEERS if find_spec(name)]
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


def cost(job):
    """watchfiles takes an inotify instance for each watch, and a user usually has only 128."""
    watchers = ("aioglob", "watchfiles")
    print("\nThe cost of watching\n\n| | aioglob | watchfiles |\n|---|--:|--:|")
    for files, watches in ((1000, 1), (200_000, 1), (1000, 200)):
        folder = job.scratch / f"drop{files}"
        if not folder.exists():
            folder.mkdir()
            for number in range(files):
                (folder / f"{number}.csv").touch()
        counts = {"aioglob": watches, "watchfiles": min(watches, 100)}
        cells = [f"{probe('watching.arrivals', name, folder, counts[name]) * 1000:.2f}" for name in watchers]
        print(f"| CPU for one arrival among {files:,} files, for each of {watches} watches, ms | {' | '.join(cells)} |")
    for descriptors in (0, 10_000):
        cpu = probe("watching.arrivals_in_new_folders", job.scratch / f"new-folders{descriptors}", descriptors)
        print(
            f"| CPU for one arrival in a new folder, with {descriptors:,} more descriptors, ms | {cpu * 1000:.1f} | |"
        )
    for watches in (100, 1000):
        shares = [
            probe("watching.idling", name, job.scratch / "idle", watches) for name in watchers[: 2 - watches // 1000]
        ]
        print(f"| {watches:,} idle watches | {' | '.join(f'{share:.1%}' for share in shares)} |")
    batches = [probe("watching.checkouts", name, job.scratch / f"checkout-{name}") for name in watchers]
    print(f"| Batches for a checkout | {' | '.join(f'{min(each)} to {max(each)}' for each in batches)} |")


def growth(job):
    print("\nA watch of every file\n\n| matches | MB |\n|--:|--:|")
    for files in (100_000, 1_000_000):
        print("| {:,} | {:.0f} |".format(*probe("watching.memory", trees.shared_monorepo(job.scratch, files))))

"""Queries inside a process that is busy with other Python, and how much of a query holds the GIL."""

import asyncio
import os
import statistics
import threading
import time
from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace

import aioglob
from aioglob._fs.reader import IMPLEMENTATIONS
from bench import peers
from bench.measure import probe, race


@asynccontextmanager
async def a_spinning_thread():
    stopped = []

    def spin():
        while not stopped:
            pass

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        stopped.append(True)
        thread.join()


@asynccontextmanager
async def a_loop_that_never_rests():
    async def churn():
        while True:
            until = time.perf_counter() + 0.0005
            while time.perf_counter() < until:
                pass
            await asyncio.sleep(0)

    task = asyncio.create_task(churn())
    try:
        yield
    finally:
        task.cancel()


LOADS = {"beside a spinning thread": a_spinning_thread, "on a loop that never rests": a_loop_that_never_rests}


def under_load(load, contender, tree, glob):
    """Runs in a new process."""

    async def with_fd(_):
        process = await asyncio.create_subprocess_exec(*peers.fd_words(glob), cwd=tree, stdout=asyncio.subprocess.PIPE)
        return os.fsdecode((await process.communicate())[0]).splitlines()

    async def with_aioglob(scanner):
        return [match.relative for match in await scanner.find(f"**/{glob}", order="none", timeout=20)]

    async def main():
        scanner = aioglob.Scanner(tree, cache=contender == "warm")
        for _ in range(2 if scanner.caches else 0):
            await with_aioglob(scanner)
        async with LOADS[load]():
            began = time.perf_counter()
            paths = await (with_fd if contender == "fd" else with_aioglob)(scanner)
            return time.perf_counter() - began, paths

    return asyncio.run(main())


async def _tool_calls(job, load):
    patterns = ["README", f"{job.narrow}/*", f"**/*.{job.rare}", f"**/*.{job.common}"]
    async with aioglob.GlobTool(job.tree) as tool:
        for _ in range(3):
            await tool.call({"pattern": "**"})
        async with LOADS[load]():
            for pattern in patterns:
                times, timeouts = [], 0
                for _ in range(job.runs):
                    began = time.perf_counter()
                    timeouts += (await tool.call({"pattern": pattern})).data["timed_out"]
                    times.append((time.perf_counter() - began) * 1000)
                print(f"  warm tool call for {pattern}: {statistics.median(times):.0f} ms, {timeouts} timed out")


def busy_process(job):
    glob = peers.name_glob(job.rare)
    for load in LOADS:
        kinds = {"aioglob, first query": "first", "aioglob, warm": "warm"} | ({"fd": "fd"} if peers.FD else {})
        contenders = {
            name: partial(probe, "busy.under_load", load, kind, job.tree, glob) for name, kind in kinds.items()
        }
        race(f"**/{glob} {load}", contenders, job.runs, against="fd")
        asyncio.run(_tool_calls(job, load))


def python_seconds(tree, pattern):
    """A first query's CPU time, less what the C reader spends without the GIL. Runs in a new process."""
    calls, released = IMPLEMENTATIONS["native"], []

    def list_folders(*arguments):
        before = time.thread_time()
        answer = calls.list_folders(*arguments)
        released.append(min(answer[-1], time.thread_time() - before))
        return answer

    IMPLEMENTATIONS["native"] = SimpleNamespace(**vars(calls) | {"list_folders": list_folders})
    before = time.process_time()
    aioglob.Scanner(tree, cache=False, workers=1).find_sync(pattern, order="none")
    return time.process_time() - before - sum(released), sum(released)


def time_under_the_gil(job):
    for pattern in (f"**/*.{job.rare}", "**/*"):
        rounds = [probe("busy.python_seconds", job.tree, pattern) for _ in range(job.runs)]
        held, released = (statistics.median(column) * 1000 for column in zip(*rounds, strict=True))
        print(
            f"\nA first {pattern} holds the GIL for {held:.0f} ms, and lists folders without it for {released:.0f} ms"
        )

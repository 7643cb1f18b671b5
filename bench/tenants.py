"""Many tenants in one process."""

import asyncio
import os
import statistics
import tempfile
import time
from functools import partial

import aioglob
from bench import trees
from bench.load import watching_lag
from bench.measure import probe, race, timed

TOOLS = 300
WATCHES = (200, 800)


def many_tools(base):
    """Runs in a new process."""

    async def main():
        tools = [aioglob.GlobTool(f"{base}/w{number}") for number in range(TOOLS)]
        threads, began = 0, time.perf_counter()
        async with watching_lag() as lags:
            await asyncio.sleep(0.002)
            calls = asyncio.gather(*(tool.call({"pattern": "**/*.py"}) for tool in tools))
            while not calls.done():
                threads = max(threads, len(os.listdir("/proc/self/task")))
                await asyncio.sleep(0.005)
        seconds = time.perf_counter() - began
        right = sum(answer.data["total"] == 20 for answer in calls.result())
        late = sum(answer.data["total"] is None and answer.data["timed_out"] for answer in calls.result())
        instances = sum("inotify" in os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd"))
        return seconds * 1000, right, late, threads, instances, max(lags)

    return asyncio.run(main())


def many_watches(base, count):
    """Runs in a new process. Each new tenant gets a folder and a watch, while the earlier watches keep running."""

    async def consume(changes):
        async for _ in changes:
            pass

    async def main(root):
        async with aioglob.Scanner(root) as scanner:
            consumers = []
            began = time.process_time()
            for number in range(int(count)):
                os.mkdir(f"{root}/t{number}")
                changes = scanner.within(f"t{number}").watch("**/*.csv")
                await anext(changes)
                consumers.append(asyncio.create_task(consume(changes)))
            seconds = time.process_time() - began
            for consumer in consumers:
                consumer.cancel()
            await asyncio.wait(consumers)
        return seconds

    with tempfile.TemporaryDirectory(dir=base) as root:
        return asyncio.run(main(root))


def tenants(job):
    base = job.scratch / "tenants"
    for number in range(TOOLS):
        for folder in range(5):
            trees.touch_all(base / f"w{number}/d{folder}", [f"{word}.py" for word in trees.WORDS[:4]])
    rounds = [probe("tenants.many_tools", base) for _ in range(job.runs)]
    milliseconds, right, late, threads, instances, lags = zip(*rounds, strict=True)
    print(
        f"\n{TOOLS} tools called at once: {statistics.median(milliseconds):.0f} ms, at least {min(right)} right,"
        f" at most {max(late)} timed out, {TOOLS * len(rounds) - sum(right) - sum(late)} wrong,"
        f" at most {max(threads)} threads with the loop's, {max(instances)} inotify instance,"
        f" longest stall {max(lags):.0f} ms"
    )
    for count in WATCHES:
        seconds = statistics.median(probe("tenants.many_watches", base, count) for _ in range(job.runs))
        print(f"{count} new tenants, each with a folder and a watch: {seconds:.2f} s of CPU")
    with aioglob.Scanner(job.tree) as scanner:

        def paths(ask):
            return [match.path for match in ask()]

        contenders = {
            "within": timed(partial(paths, lambda: scanner.within(job.narrow).find_sync("**"))),
            "path=": timed(partial(paths, lambda: scanner.find_sync("**", path=job.narrow))),
        }
        race(f"Warm, everything in {job.narrow}", contenders, 30 * job.runs, against="path=")

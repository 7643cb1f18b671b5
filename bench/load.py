"""What a query does to the process around it: loop lag, fairness, leaks, and the tool's own cost."""

import asyncio
import gc
import os
import random
import statistics
import time
from contextlib import asynccontextmanager, suppress
from functools import partial

import aioglob
from aioglob._runtime.pool import shared_pool
from bench import trees
from bench.measure import READER_NAMES, percentile, resident_megabytes, timed
from bench.speed import slowed


def reader_threads():
    return shared_pool().threads


@asynccontextmanager
async def watching_lag():
    """Collects, in ms, how late a task that sleeps for 1 ms at a time wakes up."""
    lags = []

    async def tick():
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.001)
            lags.append((time.perf_counter() - began - 0.001) * 1000)

    ticker = asyncio.create_task(tick())
    try:
        yield lags
    finally:
        await asyncio.sleep(0.002)
        ticker.cancel()


def lag_figures(lags):
    return f"loop lag p99 {percentile(lags, 0.99):.1f} ms, worst {max(lags):.1f} ms"


async def _crowd(job):
    async with aioglob.Scanner(job.tree, workers=4, cache=False) as scanner:
        patterns = [f"**/*.{job.rare}"] * 3 + [f"**/*.{job.common}"]

        async def digest(pattern):
            paths = 0
            async for batch in scanner.scan(pattern).batches():
                paths += sum(hash(match.path) for match in batch)
            return paths

        expected = [await digest(pattern) for pattern in patterns]
        narrow, threads, began = [], 0, time.perf_counter()
        async with watching_lag() as lags:
            crowd = asyncio.gather(*map(digest, patterns * 16))
            while not crowd.done():
                asked = time.perf_counter()
                assert await scanner.find(f"{job.narrow}/**")
                narrow.append((time.perf_counter() - asked) * 1000)
                threads = max(threads, reader_threads())
                await asyncio.sleep(0.1)
        print(
            f"  64 whole-tree queries at once: {time.perf_counter() - began:.1f} s,"
            f" {'all right' if crowd.result() == expected * 16 else 'WRONG ANSWERS'}, {threads} threads,"
            f" {lag_figures(lags)}; narrow query: median {statistics.median(narrow):.0f} ms, worst {max(narrow):.0f} ms"
        )


async def _alone(job):
    for cache in (False, True):
        async with aioglob.Scanner(job.tree, cache=cache) as scanner:
            for pattern, order in ((f"**/*.{job.rare}", "none"), ("**/*", "none"), ("**/*", "newest")):
                async with watching_lag() as lags:
                    for _ in range(job.runs):
                        await scanner.find(pattern, order=order)
                print(f"  {pattern}, order={order}, cache={cache}: {lag_figures(lags)}")


def loop_lag(job):
    for reader in READER_NAMES:
        print(f"\nUnder load, {reader} reader")
        with slowed(reader, 0):
            asyncio.run(_crowd(job))
            asyncio.run(_alone(job))


async def _soak(job, cache):
    chance = random.Random(0)
    patterns = [f"{job.narrow}/**", "*", "*/*", f"*/*/*.{job.common}"]

    async def ask(scanner, number):
        is_cancelled = number % 3 == 0
        pattern = "**" if is_cancelled else chance.choice(patterns)
        with suppress(TimeoutError):
            async with asyncio.timeout(chance.random() * 0.02 if is_cancelled else None):
                if number % 2:
                    await scanner.find(pattern, limit=50)
                else:
                    async for _ in scanner.scan(pattern):
                        pass

    async with aioglob.Scanner(job.tree, workers=4, cache=cache) as scanner:
        await scanner.find("**", limit=0)
        for start in range(0, 10_000, 10):
            await asyncio.gather(*(ask(scanner, number) for number in range(start, start + 10)))
            if start + 10 in (1000, 5000, 10_000):
                await asyncio.sleep(0.1)
                gc.collect()
                descriptors = len(os.listdir("/proc/self/fd"))
                print(
                    f"  after {start + 10:,}: {reader_threads()} threads, {descriptors} descriptors,"
                    f" {resident_megabytes():.1f} MB"
                )


def soak(job):
    for cache in (False, True):
        print(f"\n10,000 queries, a third cancelled at random moments, cache={cache}")
        asyncio.run(_soak(job, cache))


async def _tool_overhead(job):
    async with aioglob.Scanner(job.tree) as scanner:
        tool = aioglob.GlobTool(scanner, timeout=60)
        spent = []

        async def timed_query(query, *arguments, **options):
            began = time.perf_counter()
            try:
                return await query(*arguments, **options)
            finally:
                spent.append(time.perf_counter() - began)

        for name in ("find", "filter"):
            setattr(tool.scanner, name, partial(timed_query, getattr(tool.scanner, name)))
        for pattern in (f"{job.narrow}/*", f"**/*.{job.rare}", f"**/*.{job.common}"):
            wholes, added = [], []
            for _ in range(10 * job.runs):
                spent.clear()
                began = time.perf_counter()
                await tool.call({"pattern": pattern})
                wholes.append((time.perf_counter() - began) * 1000)
                added.append(wholes[-1] - sum(spent) * 1000)
            print(
                f"  {pattern}: {statistics.median(wholes):.1f} ms, of which {statistics.median(added):.1f} is no query"
            )
    late = []
    for _ in range(job.runs):
        with slowed(READER_NAMES[0], 0.02):
            async with aioglob.GlobTool(job.tree) as tool:
                began = time.perf_counter()
                assert (await tool.call({"pattern": "**"})).data["timed_out"]
                late.append(time.perf_counter() - began - 0.8)
    print(f"  on a tree too slow to finish, the answer is at most {max(late) * 1000:.1f} ms after the deadline")


def tool_overhead(job):
    print("\nThe agent tool")
    asyncio.run(_tool_overhead(job))
    misses_beside_packages(job)


def misses_beside_packages(job):
    """A warm call that finds nothing should take under a third of the default timeout of 0.8 s."""
    print("\nWarm calls that find nothing, beside 16,000 folders of packages")
    print("\n| pattern | ms | slowest, ms | share of the timeout | offers a package's file |\n|---|--:|--:|--:|---|")
    with aioglob.GlobTool(trees.with_packages(job.scratch / "with-packages")) as tool:
        for pattern in ("**/*.test.js", "**/index.js", "**/nowhere.js", "nowhere.js", "kernel/sched/nowhere.c"):
            _, *runs = (timed(partial(tool.call_sync, {"pattern": pattern}))() for _ in range(3 * job.runs + 1))
            times, answers = zip(*runs, strict=True)
            assert not any(answer.data["results"] or answer.data["timed_out"] for answer in answers)
            median, offers = statistics.median(times), "/dep" in answers[-1].llm_content
            print(f"| {pattern} | {median * 1000:.0f} | {max(times) * 1000:.0f} | {median / 0.8:.2f} | {offers} |")

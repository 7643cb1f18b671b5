"""What a query does to the process around it: loop lag, fairness and leaks."""

import asyncio
import gc
import os
import random
import statistics
import time
from contextlib import asynccontextmanager, suppress

import aioglob
from aioglob._runtime.pool import shared_pool
from bench.measure import READER_NAMES, percentile, resident_megabytes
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

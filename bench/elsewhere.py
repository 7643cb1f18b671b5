"""What macOS gets, as far as Linux can show it: no mount table and no inotify, but the real psutil and watchdog."""

import asyncio
import statistics
import time
from functools import partial

import aioglob
from bench.measure import probe
from bench.watching import costs

IDLE_SECONDS = 120
"""This is long enough for a few sweeps."""


def queries(tree, pattern, runs):
    """The seconds of a query without a cache, of a scanner's first and of a later one, and whether all agree."""
    answers, rounds = set(), []

    def ask(scanner):
        began = time.perf_counter()
        paths = scanner.find_sync(pattern, order="none").paths
        answers.add(frozenset(paths))
        return time.perf_counter() - began

    for _ in range(runs):
        with aioglob.Scanner(tree, cache=False) as uncached, aioglob.Scanner(tree) as cached:
            without_a_cache, first, _, warm = ask(uncached), ask(cached), ask(cached), ask(cached)
        rounds.append([without_a_cache, first, warm])
    return *map(statistics.median, zip(*rounds, strict=True)), len(answers) == 1


def idle_share(tree, pattern, max_watches):
    async def main():
        async with aioglob.Scanner(tree, max_watches=max_watches).watch(pattern, initial=False) as changes:
            await anext(changes)
            began, cpu = time.perf_counter(), time.process_time()
            batch = asyncio.ensure_future(anext(changes))
            await asyncio.sleep(IDLE_SECONDS)
            assert not batch.done(), "the tree has changed"
            batch.cancel()
            return (time.process_time() - cpu) / (time.perf_counter() - began)

    return asyncio.run(main())


def delay(watcher, tree, folder, extension):
    _, _, _, seconds, _ = costs(watcher, tree, folder, extension)
    return seconds


def without_linux(job):
    measure, pattern = partial(probe, without_linux=True), f"**/*.{job.rare}"
    print(f"\nWithout a mount table or inotify, {pattern}\n\n| | |\n|---|--:|")
    uncached, first, warm, is_the_same = measure("elsewhere.queries", job.tree, pattern, job.runs)
    print(f"| A warm query, ms | {warm * 1000:.1f}, {'the same answer' if is_the_same else 'ANOTHER ANSWER'} |")
    for title, seconds in (("A scanner's first query", first), ("A query without a cache", uncached)):
        print(f"| {title}, ms | {seconds * 1000:.0f}, which is {seconds / warm:.1f} times as long |")
    for watcher in ("aioglob, settle=0", "watchfiles"):
        seconds = measure("elsewhere.delay", watcher, job.tree, job.narrow, job.rare)
        print(f"| Delay of {watcher}, ms | {seconds * 1000:.0f} |")
    for title, max_watches in (("An idle watch", 65536), ("An idle watch that has to poll", 0)):
        print(f"| {title} | {measure('elsewhere.idle_share', job.tree, pattern, max_watches):.1%} |", flush=True)

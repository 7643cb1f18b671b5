"""Extreme input: one huge folder, and patterns, rules and trees built to stall."""

import asyncio
import os
import subprocess
import time
from contextlib import suppress
from functools import partial

import aioglob
from bench import trees
from bench.load import lag_figures, watching_lag
from bench.measure import READER_NAMES, probe, race
from bench.speed import slowed


async def _huge(folder):
    async with aioglob.Scanner(folder, cache=False) as scanner:
        async with watching_lag() as lags:
            began = time.perf_counter()
            result = await scanner.find("*")
            whole = time.perf_counter() - began
        print(f"  all {result.total:,}, ranked: {whole:.1f} s, {lag_figures(lags)}")
        del result
        deadlines, cancellations = [], []
        for moment in (0.02, whole * 0.1, whole * 0.3, whole * 0.6, whole * 0.8):
            began = time.perf_counter()
            result = await scanner.find("*", timeout=moment)
            deadlines.append(time.perf_counter() - began - moment)
            del result
            await asyncio.sleep(1)
            began = time.perf_counter()
            with suppress(TimeoutError):
                await asyncio.wait_for(scanner.find("*"), moment)
            cancellations.append(time.perf_counter() - began - moment)
            await asyncio.sleep(1)
        print(
            f"  worst delay: deadline {max(deadlines) * 1000:.0f} ms, cancellation {max(cancellations) * 1000:.0f} ms"
        )


def huge_folder(job):
    trees.touch_all(job.scratch / "huge", (f"entry-{number}.dat" for number in range(500_000)))
    for reader in READER_NAMES:
        print(f"\nOne folder of 500,000 files, {reader} reader")
        with slowed(reader, 0):
            asyncio.run(_huge(job.scratch / "huge"))


def hostile_input(job):
    stars, globstars = "*a" * 100 + "b", "**/a/" * 100 + "b"

    def tree(name, rules=None):
        root = trees.git_init(job.scratch / name)
        trees.touch_all(root / ("a/" * 150), ["a" * 250, "b" + "a" * 249])
        if rules:
            (root / ".gitignore").write_text(rules)
        return root

    plain, fifo, loop, deep = map(tree, ("plain", "fifo", "loop", "deep"))
    os.mkfifo(fifo / ".gitignore")
    (loop / "a/a/up").symlink_to("..")
    subprocess.run(["mkdir", "-p", "d/" * 2000], cwd=deep, check=True)
    cases = {
        "{a,b} 800 times": (plain, "{a,b}" * 800),
        "1,000 expansions of 60 characters": (plain, "**/" + "*a" * 25 + "{1..1000}"),
        "800 sets like [#-\\uffff]": (plain, "**/" + "".join(f"[#-{chr(0xD7FF - n)}]" for n in range(800))),
        "30 such sets": (plain, "**/" + "".join(f"[#-{chr(0xD7FF - n)}]" for n in range(30))),
        "*a*a...b as a pattern": (plain, f"**/{stars}"),
        "*a*a...b as a rule": (tree("stars", stars), "**"),
        "**/a/**/a/...b as a pattern": (plain, globstars),
        "**/a/**/a/...b as a rule": (tree("globstars", globstars), "**"),
        "a FIFO named .gitignore": (fifo, "**"),
        "a link loop": (loop, "**"),
        "2,000 folders deep": (deep, "**"),
    }
    print("\nUnder a cap of 2 GiB, the slower reader\n\n| | ms | outcome |\n|---|--:|---|")
    for name, case in cases.items():
        seconds, outcome = max(probe("under_a_memory_cap", *case, reader=reader) for reader in READER_NAMES)
        print(f"| {name} | {seconds * 1000:.0f} | {outcome} |")
    subprocess.run(["rm", "-rf", deep], check=True)  # too deep for shutil

    shapes = ["name{}", "*.ext{}", "pre{}*", "*mid{}x*", "sub/at{}", "**/any{}/*.o", "set{}[0-9].*"]
    root = trees.monorepo(job.scratch / "rules", 200_000)

    def with_rules(count, pattern):
        (root / ".gitignore").write_text("\n".join(shapes[n % 7].format(n) for n in range(count)))
        return probe("first_query", root, pattern)

    for title, pattern in (("loading the rules", "kernel/*/none"), ("loading them and testing 200,000 names", "**")):
        contenders = {f"{count:,} lines": partial(with_rules, count, pattern) for count in (14, 10_000)}
        race(f"A long ignore file: {title}", contenders, job.runs, against="14 lines")

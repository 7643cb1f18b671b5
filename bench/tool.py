"""The agent tool: what it adds to its queries, what a miss costs, and how long its answers are."""

import asyncio
import os
import random
import statistics
import subprocess
import time
from collections import Counter
from functools import partial
from unittest import mock

import aioglob
from bench import trees
from bench.measure import READER_NAMES, timed
from bench.speed import slowed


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
    misses_by_roots(job)
    length_in_a_fresh_clone(job)


def misses_beside_packages(job):
    """A warm call that finds nothing should take under a third of the default timeout of 0.8 s."""
    print("\nWarm calls that find nothing, beside 16,000 folders of packages")
    print("\n| pattern | ms | slowest, ms | share of the timeout | offers a package's file |\n|---|--:|--:|--:|---|")
    with aioglob.GlobTool(trees.with_packages(job.scratch / "with-packages")) as tool:
        for pattern in (
            "**/*.test.js",
            "**/index.js",
            "**/nowhere.js",
            "nowhere.js",
            "kernel/sched/nowhere.c",
            "**/node_modules/nowhere/**",
            "**/site-packages/nowhere/**",
        ):
            _, *runs = (timed(partial(tool.call_sync, {"pattern": pattern}))() for _ in range(3 * job.runs + 1))
            times, answers = zip(*runs, strict=True)
            assert not any(answer.data["results"] or answer.data["timed_out"] for answer in answers)
            median, offers = statistics.median(times), "/dep" in answers[-1].llm_content
            print(f"| {pattern} | {median * 1000:.0f} | {max(times) * 1000:.0f} | {median / 0.8:.2f} | {offers} |")


def queries_of(tool, arguments):
    """How many queries one call makes."""
    count = 0

    def counted(query):
        def run(*arguments, **options):
            nonlocal count
            count += 1
            return query(*arguments, **options)

        return run

    names = ("find_sync", "explain_sync", "filter_sync", "nearest_sync")
    with mock.patch.multiple(aioglob.Scanner, **{name: counted(getattr(aioglob.Scanner, name)) for name in names}):
        tool.call_sync(arguments)
    return count


def misses_by_roots(job):
    """The time of a call that finds nothing should grow no faster than the number of roots."""
    roots = [job.scratch / "roots" / f"project{number}" for number in range(150)]
    for root in roots:
        subprocess.run(["git", "init", "-q", root], check=True)
        for name in ("src/app/main.py", "src/app/models.py", "docs/guide.md", ".github/workflows/ci.yml", "out/a.js"):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        (root / ".gitignore").write_text("out\n")
    print("\nWarm calls that find nothing, in small repositories")
    print("\n| pattern | queries | 1 root, ms | 15 roots, ms | 150 roots, ms |\n|---|--:|--:|--:|--:|")
    for pattern in ("**/nowhere.py", "nowhere.py", "**/*.zig", "src/web/**/*.py", ".github/workflows/*.yaml"):
        call = {"pattern": pattern}
        cells = []
        for count in (1, 15, 150):
            with aioglob.GlobTool(roots[:count], timeout=60) as tool:
                queries = queries_of(tool, call)
                times = [timed(partial(tool.call_sync, call))()[0] for _ in range(job.runs)]
            cells += [queries] if count == 1 else []
            cells.append(f"{statistics.median(times) * 1000:.0f}")
        print(f"| {pattern} | {' | '.join(map(str, cells))} |")


def length_in_a_fresh_clone(job):
    """An answer that lists everything should take at most 1.2 times the characters of its paths, one on each line."""
    clone = job.scratch / "clone"
    if job.repository:
        subprocess.run(["git", "clone", "-q", job.repository, clone], check=True)
    else:
        trees.monorepo(clone, 3000)
    chance = random.Random(1)
    files = chance.sample(aioglob.find_sync("**/*.*", clone, order="path").matches, 100)
    patterns = []
    for file in files:
        folder = aioglob.escape(os.path.dirname(file.relative) or ".")
        name = aioglob.escape(file.name)
        shapes = [f"{folder}/*", f"{folder}/**/*{file.suffix}", f"**/{name}", f"**/*{aioglob.escape(file.stem[:5])}*"]
        patterns.append(chance.choice(shapes))
    print("\nAnswers that list everything, in a fresh clone")
    for paths in ("absolute", "relative"):
        sums = Counter()
        with aioglob.GlobTool(clone, paths=paths, timeout=60) as tool:
            for pattern in patterns:
                answer = tool.call_sync({"pattern": pattern})
                if not answer.data["truncated"]:
                    bare = "\n".join(row["path"] for row in answer.data["results"])
                    dated = "(modified" in answer.llm_content
                    sums.update(answers=1, dated=dated, characters=len(answer.llm_content), bare=len(bare))
        ratio = sums["characters"] / sums["bare"]
        print(f"  {paths} paths: {ratio:.2f} times their paths; {sums['dated']} of {sums['answers']} date a file")

"""Runs contenders in turn, and prints their times and answers side by side."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from aioglob._disk.reader import READERS

PROJECT = Path(__file__).parent.parent
READER_NAMES = sorted(READERS)


def command(tree, *words):
    """A contender that is a program. Its time includes starting it and splitting its output into strings."""

    def run():
        began = time.perf_counter()
        output = subprocess.run(words, cwd=tree, capture_output=True, stdin=subprocess.DEVNULL).stdout
        paths = os.fsdecode(output).splitlines()
        return time.perf_counter() - began, paths

    return run


def probe(name, *arguments, reader=None):
    """Call a function of `bench.probes` in a new process."""
    environment = os.environ | ({"AIOGLOB_READER": reader} if reader else {})
    words = [sys.executable, "-m", "bench.probes", name, json.dumps(arguments, default=str)]
    return json.loads(subprocess.run(words, cwd=PROJECT, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def timed(function):
    def run():
        began = time.perf_counter()
        answer = function()
        return time.perf_counter() - began, answer

    return run


def race(title, contenders, runs, *, against, truth=None, before=lambda: None):
    """Each contender returns seconds and paths. `truth` names the one whose answer is right.

    The rounds are interleaved, and a ratio is the median of those within a round, so drift cancels out.
    """
    times = {name: [] for name in contenders}
    answers = {}
    for _ in range(runs + 1):
        for name, run in contenders.items():
            before()
            seconds, answers[name] = run()
            times[name].append(seconds)
    against = against if against in times else next(iter(times))
    truth = truth if truth in answers else against
    right = set(answers[truth])
    print(
        f"\n{title}\n\n| | ms | speed against {against} | answer against {truth} ({len(right):,}) |\n|---|--:|--:|---|"
    )
    medians = {}
    for name, (_, *own) in times.items():
        ratio = statistics.median(theirs / ours for theirs, ours in zip(times[against][1:], own, strict=True))
        missing, extra = len(right - set(answers[name])), len(set(answers[name]) - right)
        verdict = ", ".join([f"{missing:,} missing"] * bool(missing) + [f"{extra:,} extra"] * bool(extra))
        medians[name] = statistics.median(own) * 1000
        print(f"| {name} | {medians[name]:,.1f} | {ratio:.2f} | {verdict or 'same'} |", flush=True)
    return medians


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

"""Runs contenders in turn, and prints their times and answers side by side."""

import json
import operator
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from aioglob._fs.reader import IMPLEMENTATIONS

PROJECT = Path(__file__).parent.parent
READER_NAMES = sorted(IMPLEMENTATIONS)


def command(tree, *words):
    """A contender that is a program. Its time includes starting it and splitting its output into strings."""

    def run():
        began = time.perf_counter()
        output = subprocess.run(words, cwd=tree, capture_output=True, stdin=subprocess.DEVNULL).stdout
        paths = os.fsdecode(output).splitlines()
        return time.perf_counter() - began, paths

    return run


def probe(name, *arguments, reader=None, without_linux=False):
    """Call a function in a new process. It is one of `bench.probes`, unless its name starts with another module's."""
    environment = os.environ | ({"AIOGLOB_READER": reader} if reader else {})
    if without_linux:
        folders = [str(PROJECT / "tests/without_linux"), os.environ.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    words = [sys.executable, "-m", "bench.probes", name, json.dumps(arguments, default=str)]
    return json.loads(subprocess.run(words, cwd=PROJECT, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def timed(function):
    def run():
        began = time.perf_counter()
        answer = function()
        return time.perf_counter() - began, answer

    return run


def race(title, contenders, runs, *, against, truth=None, before=lambda: None):
    """Each contender returns seconds and paths. `against` names one peer or several, and `truth` the right answer.

    The rounds are interleaved, and a ratio is the median of those within a round, so drift cancels out.
    """
    times = {name: [] for name in contenders}
    answers = {}
    for _ in range(runs + 1):
        for name, run in contenders.items():
            before()
            seconds, answers[name] = run()
            times[name].append(seconds)
    peers = [name for name in ([against] if isinstance(against, str) else against) if name in times]
    peers = peers or [next(iter(times))]
    truth = truth if truth in answers else peers[0]
    right = set(answers[truth])
    headings = ["", "ms", *(f"speed against {peer}" for peer in peers), f"answer against {truth} ({len(right):,})"]
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|---|--:|{'--:|' * len(peers)}---|")
    medians = {}
    for name, (_, *own) in times.items():
        rounds = [list(map(operator.truediv, times[peer][1:], own)) for peer in peers]
        ratios = [f"{statistics.median(each):.2f} (worst {min(each):.2f})" for each in rounds]
        missing, extra = len(right - set(answers[name])), len(set(answers[name]) - right)
        verdict = ", ".join([f"{missing:,} missing"] * bool(missing) + [f"{extra:,} extra"] * bool(extra))
        medians[name] = statistics.median(own) * 1000
        cells = [name, f"{medians[name]:,.{1 if medians[name] >= 10 else 2}f}", *ratios, verdict or "same"]
        print(f"| {' | '.join(cells)} |", flush=True)
    return medians


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

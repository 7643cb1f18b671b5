"""How fast a query is: first, warm, streamed, on a slow or cold disk, and as the tree grows."""

import itertools
import os
import random
import re
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import aioglob
from aioglob._fs.reader import IMPLEMENTATIONS
from bench import peers, trees
from bench.measure import READER_NAMES, command, probe, race, timed

HEADLINERS = ("aioglob, native", "aioglob, filling a cache", "fd", "rg", "git")
PAGE_GLOBS = ("*.c", "*.{c,h}", "Makefile", "*_*.h", "[a-m]*.c", "*", "*.[ch]", "test_*.py", "*usb*", "???.?")
PAGE_GLOBS += ("[a-z]?*[0-9].?", "*a*b*c*", "?*_?*.[!c]")
PAGE_EXTGLOBS = {
    "!(*.c)": r"(?!.*\.c$).*",
    "!(*.c|*.h)": r"(?!.*\.[ch]$).*",
    "+([a-z]).c": r"[a-z]+\.c",
    "*(a|b|?x).h": r"(a|b|.x)*\.h",
    "*.!(c|h)": r".*\.(?![ch]$).*",
    "!(test_*).py": r"(?!test_).*\.py",
}
"""Each comes with a regex for the same names. The peers have no extglobs, so they are timed listing every file."""


def one_shots(tree, pattern):
    return {f"aioglob, {name}": partial(probe, "first_query", tree, pattern, reader=name) for name in READER_NAMES}


def first_queries(job):
    for extension in (job.rare, job.common, ""):
        glob = peers.name_glob(extension)
        contenders = one_shots(job.tree, f"**/{glob}") | peers.programs(job.tree, glob)
        if extension == job.rare:
            contenders["aioglob, filling a cache"] = partial(probe, "first_query", job.tree, f"**/{glob}", True)
            contenders |= peers.libraries(job.tree, glob)
        elif extension:
            contenders["wcmatch"] = peers.libraries(job.tree, glob)["wcmatch"]
        if job.quick:
            contenders = {name: run for name, run in contenders.items() if name in HEADLINERS}
        medians = race(
            f"First query in a new process: **/{glob}", contenders, job.runs, against=["fd", "rg"], truth="git"
        )
        if extension == job.rare:
            job.bars |= medians
    in_an_ordinary_repository(job)


def in_an_ordinary_repository(job):
    """With a few thousand files, fixed costs decide. The times are short, so it takes more rounds."""
    tree = job.repository.resolve() if job.repository else trees.shared_monorepo(job.scratch, 3000)
    for glob in ("*.py", "*.md", "*"):
        contenders = one_shots(tree, f"**/{glob}") | peers.programs(tree, glob)
        title = f"First query in an ordinary repository, {tree.name}: **/{glob}"
        race(title, contenders, 3 * job.runs, against=["fd", "rg"], truth="git")


def relatives(scanner, pattern, **options):
    return [match.relative for match in scanner.find_sync(pattern, **options)]


def warm_queries(job):
    """Creates one file in the tree for each query, and removes it again."""
    tree = job.tree
    numbers = itertools.count()
    created = []

    def create_a_file():
        for old in created:
            old.unlink(missing_ok=True)
        created[:] = [tree / f"just-made-{next(numbers)}.txt"]
        created[0].touch(exist_ok=False)

    def ask(run):
        seconds, paths = run(f"*made-{created[0].stem.rpartition('-')[2]}.*")
        return seconds, ["the new file" if path == created[0].name else path for path in paths]

    with aioglob.Scanner(tree) as watching, aioglob.Scanner(tree, max_watches=0) as statting:
        scanners = {"aioglob, warm (inotify)": watching, "aioglob, warm (stat)": statting}
        contenders = {
            name: partial(ask, lambda glob, scanner=scanner: timed(partial(relatives, scanner, f"**/{glob}"))())
            for name, scanner in scanners.items()
        }
        if peers.FD:
            contenders["fd"] = partial(ask, lambda glob: peers.fd(tree, glob)["fd"]())
        try:
            title = "Warm: a pattern not asked before, just after a file was created"
            medians = race(title, contenders, job.runs, against="fd", before=create_a_file)
        finally:
            created[0].unlink()
        job.bars |= {name: medians[name] for name in scanners}

        def times_of(run):
            """Files changed at the same moment may come in any order, so the answers are compared by time."""
            seconds, paths = run()
            return seconds, [(at, os.lstat(tree / path).st_mtime) for at, path in enumerate(paths[:50])]

        glob = peers.name_glob(job.common)

        first_pages(job, scanners)

        newest = {n: timed(partial(relatives, s, f"**/{glob}", order="newest", limit=50)) for n, s in scanners.items()}
        if shutil.which("rg"):
            newest["rg"] = command(tree, "rg", "--files", "--sortr", "modified", "-g", glob)
        race(
            f"Warm: the newest 50 of **/{glob}",
            {n: partial(times_of, r) for n, r in newest.items()},
            job.runs,
            against="rg",
        )
    print(f"\nMemory that the cache adds to the process: {probe('cache_size', tree, f'**/*.{job.rare}'):.1f} MB")


def first_pages(job, scanners):
    """The first 50 by path, with the total, for patterns of many shapes."""

    def first_page(scanner, glob):
        result = scanner.find_sync(f"**/{glob}", order="path", limit=50)
        return [*(match.relative for match in result), f"total {result.total}"]

    def first_page_of(run, regex):
        """The peer filters and sorts for free. fd lists no links and no tracked files that a rule hides."""
        seconds, paths = run()
        if regex:
            paths = [path for path in paths if re.fullmatch(regex, path.rpartition("/")[2], re.IGNORECASE)]
        return seconds, [*sorted(paths)[:50], f"total {len(paths)}"]

    for glob in (*PAGE_GLOBS, *PAGE_EXTGLOBS):
        pages = {name: timed(partial(first_page, scanner, glob)) for name, scanner in scanners.items()}
        regex = PAGE_EXTGLOBS.get(glob)
        listed = "*" if regex else glob
        listers = peers.fd(job.tree, listed) | peers.git(job.tree, listed)
        pages |= {name: partial(first_page_of, run, regex) for name, run in listers.items()}
        race(f"Warm: the first 50 of **/{glob} by path, with the total", pages, job.runs, against="fd", truth="git")


def filtering(job):
    """`git check-ignore` answers the nearest question. It has no pattern, and lists what is left out."""
    _, paths = peers.git(job.tree, "*")["git"]()

    def with_git(paths):
        words, text = ["git", "check-ignore", "-z", "--stdin"], os.fsencode("\0".join(paths))
        ignored = set(
            os.fsdecode(subprocess.run(words, cwd=job.tree, input=text, capture_output=True).stdout).split("\0")
        )
        return [path for path in paths if path not in ignored]

    def with_a_new_scanner():
        with aioglob.Scanner(job.tree) as scanner:
            return scanner.filter_sync(paths, "**")

    with aioglob.Scanner(job.tree) as warm:
        contenders = {
            "aioglob, new scanner": timed(with_a_new_scanner),
            "aioglob, warm": timed(partial(warm.filter_sync, paths, "**")),
            "find, warm": timed(partial(relatives, warm, "**", order="none")),
        }
        race(f"filter of {len(paths):,} paths", contenders, job.runs, against="find, warm")
        sample = random.Random(0).sample(paths, 50)
        diff = sample + [f"{path}.o" for path in sample]  # These do not exist, and most trees ignore them.
        contenders = {
            "aioglob, warm": timed(partial(warm.filter_sync, diff, "**")),
            "git": timed(partial(with_git, diff)),
        }
        race(f"filter of {len(diff)} paths", contenders, job.runs, against="git")
        alone = [timed(partial(warm.filter_sync, [path], "**"))() for path in diff * job.runs]
        assert [path for _, kept in alone for path in kept] == warm.filter_sync(diff, "**") * job.runs
        print(f"\nfilter of one of them, warm: {statistics.median(seconds for seconds, _ in alone) * 1000:.2f} ms")


def long_lists(job):
    """Ten times as many entries in `path`, or patterns, should take at most ten times as long."""
    folders = [match.relative for match in aioglob.find_sync("**/*/", job.tree, order="path")]
    random.Random(0).shuffle(folders)
    holders = set(map(os.path.dirname, folders))
    leaves = [folder for folder in folders if folder not in holders]
    names = list(dict.fromkeys(map(os.path.basename, folders)))
    print("\n| | ms | matches |\n|---|--:|--:|")
    queries = {f"{len(leaves[:n]):,} folders in `path`": ("**/*", leaves[:n]) for n in (400, 4000)}
    for count in (50, 500):
        patterns = [f"**/{aioglob.escape(name)}/*.{job.common}" for name in names[:count]]
        queries[f"{len(patterns):,} patterns"] = (patterns, ".")
    for title, (pattern, path) in queries.items():
        run = timed(partial(aioglob.find_sync, pattern, job.tree, path=path, order="none"))
        times, results = zip(*(run() for _ in range(job.runs)), strict=True)
        print(f"| {title} | {statistics.median(times) * 1000:.0f} | {results[0].total:,} |")


def standard_glob(job):
    glob = peers.name_glob(job.common)
    contenders = {
        name: partial(probe, f"with_{name.replace('.', '_')}", job.tree, glob) for name in ("aioglob.glob", "glob")
    }
    race(f"The standard library's glob: **/{glob}", contenders, job.runs, against="glob")


def streaming(job):
    pattern = f"**/*.{job.common}"
    first, whole = map(
        statistics.median, zip(*(probe("first_match", job.tree, pattern) for _ in range(job.runs)), strict=True)
    )
    print(
        f"\nscan({pattern!r}): first match after {first * 1000:.1f} ms of {whole * 1000:.0f} ms ({first / whole:.1%})"
    )
    few, every = (aioglob.find_sync(pattern, job.tree, order="none", limit=n).stats.directories for n in (10, None))
    print(f"limit=10 reads {few:,} of {every:,} folders")


@contextmanager
def slowed(reader, seconds):
    """Scanners made inside use this reader, with a delay for each folder."""
    calls = IMPLEMENTATIONS[reader]

    def list_folders(folders, *rest):
        time.sleep(seconds * len(folders))
        columns, marks, taken = calls.list_folders(folders, *rest)
        return columns, marks, taken + seconds * len(folders)

    slow = SimpleNamespace(**vars(calls) | {"list_folders": list_folders}) if seconds else calls
    with mock.patch.dict(IMPLEMENTATIONS, {reader: slow}), mock.patch.dict(os.environ, AIOGLOB_READER=reader):
        yield


def workers_and_latency(job):
    pattern = f"**/*.{job.rare}"
    for reader in READER_NAMES:
        fast = {
            f"workers={n}": partial(probe, "first_query", job.tree, pattern, False, n, reader=reader)
            for n in (1, 2, 8, 32)
        }
        race(f"{reader} reader, warm disk", fast, job.runs, against="workers=1")
        with slowed(reader, 0.002):
            scanners = {f"workers={n}": aioglob.Scanner(job.tree, cache=False, workers=n) for n in (1, 8, 32)}
        slow = {name: timed(partial(relatives, scanner, pattern)) for name, scanner in scanners.items()}
        race(f"{reader} reader, 2 ms added to each folder", slow, 1, against="workers=1")


def cold_disk(job):
    """Needs root, and empties the machine's cache of folders and inodes before each run."""

    def drop_caches():
        os.sync()
        Path("/proc/sys/vm/drop_caches").write_text("3")

    glob = peers.name_glob(job.rare)
    contenders = one_shots(job.tree, f"**/{glob}") | peers.programs(job.tree, glob)
    race(f"Cold disk: **/{glob}", contenders, job.runs, against="fd", truth="git", before=drop_caches)


def scaling(job):
    print("\nGenerated monorepos\n\n| files | first query, ms | cache, MB | peak of an uncached stream, MB |")
    print("|--:|--:|--:|--:|")
    for files in (100_000, 1_000_000):
        tree = trees.shared_monorepo(job.scratch, files)
        seconds = statistics.median(probe("first_query", tree, "**/*.rs")[0] for _ in range(job.runs))
        cache, stream = probe("cache_size", tree, "**/*.rs"), probe("stream_peak", tree)
        print(f"| {files:,} | {seconds * 1000:.0f} | {cache:.1f} | {stream:.1f} |")

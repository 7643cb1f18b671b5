"""Measurements that need a new process. The clock starts after the imports."""

import asyncio
import json
import os
import resource
import sys
import time
from importlib import import_module

import aioglob
from bench.measure import resident_megabytes, timed


def first_query(tree, pattern, caching=False, workers=None):
    """The time runs until `result.paths` has been made."""

    async def main():
        began = time.perf_counter()
        if caching or workers:
            scanner = aioglob.Scanner(tree, cache=caching, workers=workers)
            result = await scanner.find(pattern, order="none")
        else:
            result = await aioglob.find(pattern, root=tree, order="none")
        paths = result.paths
        return time.perf_counter() - began, [path[len(tree) + 1 :] for path in paths]

    return asyncio.run(main())


def first_match(tree, pattern):
    async def main():
        began, first = time.perf_counter(), None
        async for _ in aioglob.scan(pattern, root=tree):
            first = first or time.perf_counter() - began
        return first, time.perf_counter() - began

    return asyncio.run(main())


def cache_size(tree, pattern):
    before = resident_megabytes()
    scanner = aioglob.Scanner(tree)
    for each in (pattern, "**"):  # The second has the views work out which of their files are hidden.
        scanner.find_sync(each, order="path", limit=1)
    return resident_megabytes() - before


def stream_peak(tree):
    async def main():
        before = peak = resident_megabytes()
        async for _ in aioglob.scan("**", root=tree).batches():
            peak = max(peak, resident_megabytes())
        return peak - before

    return asyncio.run(main())


def under_a_memory_cap(tree, pattern):
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))

    def ask():
        try:
            return f"{aioglob.find_sync(pattern, tree, follow_symlinks=True).total} matches"
        except aioglob.PatternError:
            return "refused"

    return timed(ask)()


def with_wcmatch(tree, glob):
    from wcmatch import glob as wcglob

    flags = wcglob.GLOBSTAR | wcglob.DOTGLOB | wcglob.NODIR
    return timed(lambda: wcglob.glob(f"**/{glob}", root_dir=tree, flags=flags))()


def with_glob(tree, glob):
    from glob import glob as standard

    return timed(lambda: standard(f"**/{glob}", root_dir=tree, recursive=True, include_hidden=True))()


def with_aioglob_glob(tree, glob):
    async def main():
        began = time.perf_counter()
        paths = await aioglob.glob(f"**/{glob}", root_dir=tree, recursive=True, include_hidden=True)
        return time.perf_counter() - began, paths

    return asyncio.run(main())


def _relative(tree, measured):
    seconds, paths = measured
    return seconds, [os.path.relpath(path, tree) for path in paths if not os.path.isdir(path)]


def with_rignore(tree, glob):
    import rignore

    overrides = ["!.git"] + [glob] * (glob != "*")
    return _relative(tree, timed(lambda: list(rignore.walk(tree, ignore_hidden=False, overrides=overrides)))())


def with_vexy_glob(tree, glob):
    import vexy_glob

    options = {"root": tree, "hidden": True, "file_type": "f", "exclude": "**/.git/**"}
    return _relative(tree, timed(lambda: list(vexy_glob.find(f"**/{glob}", **options)))())


if __name__ == "__main__":
    module, _, name = sys.argv[1].rpartition(".")
    function = getattr(import_module(f"bench.{module}"), name) if module else globals()[name]
    print(json.dumps(function(*json.loads(sys.argv[2]))))

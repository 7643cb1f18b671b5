"""Streams matches to a few workers, which read and hash them. A slow worker slows the scan.

python examples/hash_pipeline.py '**/*.csv' /some/tree
"""

import asyncio
import hashlib
import json
import sys

import aiofiles

import aioglob

WORKERS = 4


async def sha256(match):
    digest = hashlib.sha256()
    async with aiofiles.open(match, "rb") as file:
        while block := await file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


async def worker(queue):
    """Hash the files from the queue, until it gives None."""
    while match := await queue.get():
        try:
            outcome = {"sha256": await sha256(match)}
        except OSError as error:
            outcome = {"error": error.strerror}
        print(json.dumps({"path": match.relative, **outcome}))


async def main(pattern, root="."):
    queue = asyncio.Queue(maxsize=2 * WORKERS)
    # These files are data, so neither git's rules nor the skips should hide any.
    scan = aioglob.scan(pattern, root=root, respect_git_ignore=False, respect_skip_dirs=False)
    async with asyncio.TaskGroup() as tasks, scan:
        for _ in range(WORKERS):
            tasks.create_task(worker(queue))
        async for match in scan:
            if not match.is_symlink:  # A link may point anywhere, outside the root too.
                await queue.put(match)
        for _ in range(WORKERS):
            await queue.put(None)
    for problem in scan.problems:
        print(json.dumps({"path": problem.path, "error": problem.cause}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

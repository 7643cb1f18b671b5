"""An ingestion pipeline. It counts the rows of each CSV file as it arrives, and may be killed at any moment.

    python examples/ingest.py /some/folder state.checkpoint

The checkpoint is stored after a batch has been handled. So after a crash a file may be handled twice, but none
is ever left out.
"""

import asyncio
import json
import sys

import aiofiles
import aiofiles.os

import aioglob


async def load(path):
    try:
        async with aiofiles.open(path, "rb") as file:
            return await file.read()
    except FileNotFoundError:
        return None


async def store(path, checkpoint):
    # Renaming a finished file into place means that a crash cannot leave half a checkpoint.
    async with aiofiles.open(f"{path}.new", "wb") as file:
        await file.write(checkpoint)
    await aiofiles.os.replace(f"{path}.new", path)


async def ingest(match):
    # A link may point anywhere, outside the root too. A file that is gone by now comes as `removed` next.
    content = None if match.is_symlink else await load(match)
    if content is not None:
        print(json.dumps({"path": match.relative, "rows": len(content.splitlines())}), flush=True)


async def main(root, state):
    async with aioglob.watch("**/*.csv", root, since=await load(state)) as changes:
        async for batch in changes:
            for match in (*batch.added, *batch.modified):
                await ingest(match)
            for problem in batch.problems:
                print(problem, file=sys.stderr)
            await store(state, await batch.checkpoint())


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

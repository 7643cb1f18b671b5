"""The endpoints of examples/web_app.py, answered by running fd."""

import asyncio
import json
import os
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from bench.peers import FD

app = FastAPI()


@asynccontextmanager
async def fd(pattern):
    words = [FD, "-H", "-E", ".git", "-tf", "-g", pattern]
    process = await asyncio.create_subprocess_exec(*words, cwd=os.environ["ROOT"], stdout=asyncio.subprocess.PIPE)
    try:
        yield process.stdout
    finally:
        with suppress(ProcessLookupError):
            process.kill()


@app.get("/files")
async def files(pattern: str, limit: int = 50):
    async with fd(pattern) as output:
        return {"files": sorted(os.fsdecode(await output.read()).splitlines())[:limit]}


@app.get("/stream")
async def stream(pattern: str):
    async def lines():
        async with fd(pattern) as output:
            while block := await output.read(16384):
                whole_lines = os.fsdecode(block + await output.readline()).splitlines()
                yield "".join(json.dumps(line) + "\n" for line in whole_lines)

    return StreamingResponse(lines(), media_type="application/x-ndjson")

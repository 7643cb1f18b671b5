"""A FastAPI app with one Scanner for its whole life.

ROOT=/some/tree uvicorn examples.web_app:app
curl 'localhost:8000/files?pattern=**/*.py&limit=5'
curl 'localhost:8000/stream?pattern=**'
"""

import json
import os
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import StreamingResponse

import aioglob

DEADLINE = 10  # seconds


@asynccontextmanager
async def lifespan(app):
    async with aioglob.Scanner(os.environ.get("ROOT", "."), workers=4) as scanner:
        yield {"scanner": scanner}


app = FastAPI(lifespan=lifespan)


def json_response(body, status=200):
    # json.dumps escapes names that are not UTF-8, on which FastAPI's own encoder would fail.
    return Response(json.dumps(body), status, media_type="application/json")


@app.exception_handler(aioglob.PatternError)
@app.exception_handler(aioglob.OutsideRootError)
async def bad_pattern(request, error):
    return json_response({"error": str(error)}, 400)


def gaps(report):
    """What a result or a finished scan says about the matches that it lacks."""
    return {
        "total": report.total,
        "truncated": report.truncated,
        "problems": [problem.cause for problem in report.problems],
    }


@app.get("/files")
async def files(request: Request, pattern: str, limit: Annotated[int, Query(ge=1, le=1000)] = 50):
    result = await request.state.scanner.find(pattern, order="path", limit=limit, timeout=DEADLINE)
    return json_response({"files": [match.relative for match in result], **gaps(result)})


@app.get("/stream")
async def stream(request: Request, pattern: str):
    """One JSON value a line: each path, then an object that says whether the list is complete."""
    scan = request.state.scanner.scan(pattern, timeout=DEADLINE)

    async def lines():
        # When the client disconnects, Starlette cancels or drops this generator, and the scan stops.
        async with scan:
            try:
                async for batch in scan.batches():
                    yield "".join(json.dumps(match.relative) + "\n" for match in batch)
            except (aioglob.GlobError, TimeoutError) as error:
                yield json.dumps({"error": str(error)}) + "\n"
            else:
                yield json.dumps(gaps(scan)) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")

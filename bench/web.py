"""The FastAPI example under load on loopback, beside the same app calling fd."""

import asyncio
import os
import socket
import statistics
import subprocess
import sys
import time

from bench.measure import PROJECT, percentile
from bench.peers import FD

CLIENTS, REQUESTS_EACH = 12, 20


async def _load(port, job):
    import httpx

    latencies, failures, answers = [], [], set()

    async def client(http, leaves_early):
        for _ in range(REQUESTS_EACH):
            began = time.perf_counter()
            try:
                if leaves_early:
                    async with http.stream("GET", "/stream", params={"pattern": f"**/*.{job.common}"}) as response:
                        response.raise_for_status()
                        await anext(response.aiter_lines())
                else:
                    response = await http.get("/files", params={"pattern": f"**/*.{job.rare}"})
                    answers.add(tuple(response.raise_for_status().json()["files"]))
                    latencies.append((time.perf_counter() - began) * 1000)
            except httpx.HTTPError as error:
                failures.append(error)

    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http:
        await http.get("/files", params={"pattern": "**/none"})
        began = time.perf_counter()
        await asyncio.gather(*(client(http, number % 3 == 0) for number in range(CLIENTS)))
    rate = CLIENTS * REQUESTS_EACH / (time.perf_counter() - began)
    return (
        f"{rate:.1f} | {statistics.median(latencies):.0f} | {percentile(latencies, 0.99):.0f} | {len(failures)}",
        answers,
    )


def against_fd(job):
    print(f"\nFastAPI: {CLIENTS} clients, of which a third leave a stream after its first line")
    print("\n| | requests a second | median ms | p99 ms | failed |\n|---|--:|--:|--:|--:|")
    answers = set()
    for name, app in {"aioglob": "examples.web_app:app", **({"fd": "bench.web_fd:app"} if FD else {})}.items():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            words = [sys.executable, "-m", "uvicorn", app, "--fd", str(listener.fileno()), "--log-level", "warning"]
            environment = os.environ | {"ROOT": str(job.tree)}
            with subprocess.Popen(words, cwd=PROJECT, env=environment, pass_fds=[listener.fileno()]) as server:
                try:
                    row, own = asyncio.run(_load(listener.getsockname()[1], job))
                finally:
                    server.terminate()
        answers |= own
        print(f"| {name} | {row} |")
    print("\nThe answers are", "the same." if len(answers) == 1 else "DIFFERENT.")

import hashlib
import json
import socket
import subprocess
import sys
import threading
import time

import httpx
import pytest
import uvicorn
from helpers import PROJECT, eventually, make, make_wide, settled


def run_example(name, *arguments):
    return subprocess.check_output([sys.executable, PROJECT / "examples" / name, *arguments], text=True)


def test_the_agent_loop(base):
    printed = run_example("agent_loop.py", make(base, "a.py", "README.md", "pyproject.toml"))
    for line in (
        "'**/*.py': Found 1 file(s)",
        "'README*': Found 1 file(s)",
        "'**': cancelled",
        "\npyproject.toml (modified",
        "\nSimilar names: README.md",
    ):
        assert line in printed


def test_the_hash_pipeline(base):
    contents = {f"d{n % 7}/{n}.txt": "x" * n for n in range(60)}
    root = make(base / "root", contents, {"../secret": "s"}, links={"link.txt": "../secret"})
    rows = map(json.loads, run_example("hash_pipeline.py", "**/*.txt", root).splitlines())
    expected = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in contents.items()}
    assert {row["path"]: row["sha256"] for row in rows} == expected


@pytest.fixture
def web(root, spy, monkeypatch):
    """A client of the FastAPI example, which uvicorn serves on a thread so that the test can watch its reads."""
    monkeypatch.setenv("ROOT", str(root))
    monkeypatch.syspath_prepend(PROJECT)
    server = uvicorn.Server(uvicorn.Config("examples.web_app:app", log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            with httpx.Client(base_url=url, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def test_the_web_app_answers(root, web):
    make(root, "a.py", "d/b.py", "\udcff.py")
    body = web.get("/files", params={"pattern": "**/*.py", "limit": 2}).json()
    assert body == {"files": ["a.py", "d/b.py"], "total": 3, "truncated": True, "problems": []}
    assert "\udcff.py" in web.get("/files", params={"pattern": "*"}).json()["files"]
    *paths, last = map(json.loads, web.get("/stream", params={"pattern": "**"}).iter_lines())
    assert (sorted(paths), last["total"]) == (["a.py", "d/b.py", "\udcff.py"], 3)
    assert web.get("/files", params={"pattern": "../*"}).status_code == 400
    assert "outside" in web.get("/stream", params={"pattern": "../*"}).json()["error"]


def test_the_web_apps_scan_stops_when_the_client_leaves(root, spy, web):
    make(make_wide(root, 600, 1), "first")
    spy.before = lambda folder: time.sleep(0.01)
    with web.stream("GET", "/stream", params={"pattern": "**/first"}) as response:
        assert next(response.iter_lines()) == '"first"'
    assert settled(lambda: len(spy.read)) < 300

"""Runs the programs in `examples/`."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import pytest
import uvicorn
from support.helpers import PROJECT, eventually, git, make, make_wide, posix_only, repo, settled


def run_example(name, *arguments):
    """Run a program of `examples/` to its end, and return what it printed."""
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
    contents = {f"d{n % 7}/{n}.txt": "x" * n for n in range(60)} | {"node_modules/a.txt": "a"}
    root = repo(base / "root", contents, {"../secret": "s", ".gitignore": "*.txt"}, links={"link.txt": "../secret"})
    printed = run_example("hash_pipeline.py", "**/*.txt", root)
    rows = [json.loads(line) for line in printed.splitlines()]
    expected = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in contents.items()}
    assert {row["path"]: row["sha256"] for row in rows} == expected


@contextmanager
def following(root):
    """Runs the log follower, and gives a function that reads what it has printed."""
    command = [sys.executable, PROJECT / "examples/follow_logs.py", "*.log", root]
    printed = root.with_name("printed")
    with printed.open("wb") as file, subprocess.Popen(command, stdout=file) as process:
        try:
            yield lambda: printed.read_text().splitlines()
        finally:
            process.kill()


@posix_only
@pytest.mark.parametrize("rotated", ["app.log.{}", "app-{}.log"])
def test_the_log_follower_loses_and_repeats_no_line_at_a_rename(base, rotated):
    root = repo(base / "logs", {".gitignore": "*.log"})
    written = []

    def write(log, count):
        """Write each line in two parts, so that the follower meets half-written lines."""
        for _ in range(count):
            number = len(written)
            written.append(f"line {number}")
            log.write(b"line ")
            time.sleep(0.002)
            log.write(b"%d\n" % number)

    with following(root) as lines:
        for number in range(4):
            with open(root / "app.log", "ab", buffering=0) as log:
                write(log, 30)
                eventually(lambda: len(lines()) >= len(written) - 20, 30)
                (root / "app.log").rename(root / rotated.format(number))
                (root / "app.log").touch()
                write(log, 60)  # The writer does not know of the rotation yet, and writes to the renamed file.
        eventually(lambda: len(lines()) >= len(written))
        assert sorted(lines()) == sorted(written)


def test_the_log_follower_goes_on_after_a_truncation(base):
    root = make(base / "logs", {"app.log": "one\ntwo\n"})
    with following(root) as lines, open(root / "app.log", "ab", buffering=0) as log:
        eventually(lambda: lines() == ["one", "two"], 30)
        shutil.copyfile(root / "app.log", root / "app.log.1")
        log.truncate(0)
        log.write(b"new\n")
        eventually(lambda: lines() == ["one", "two", "new"])


@posix_only
def test_the_reloader_restarts_for_changed_content_and_for_nothing_else(base):
    root = repo(base / "root", {".gitignore": "local_*", "app.py": "0", "same.py": "same"}, "env/pyvenv.cfg")
    git(root, "add", "app.py"), git(root, "commit", "-m", "First")
    log = base / "log"
    command = [sys.executable, PROJECT / "examples/reload.py", "sh", "-c", "echo $$; exec sleep 600"]
    expected = []

    def expect_a_start(cause=None):
        expected.extend([f"restarting for {cause}", "started"] if cause else ["started"])
        eventually(lambda: len(log.read_text().splitlines()) >= len(expected), 30)
        assert ["started" if line.isdigit() else line for line in log.read_text().splitlines()] == expected

    with log.open("wb") as file, subprocess.Popen(command, cwd=root, stdout=file, stderr=file) as process:
        try:
            expect_a_start()
            make(root, "env/lib/a.py", "node_modules/a.py", "4913", "app.py~", links={".#app.py": "me@host.1"})
            (make(base, {"draft": "same"}) / "draft").replace(root / "same.py")
            (make(base, {"draft": "new"}) / "draft").replace(root / "local_settings.py")
            expect_a_start("local_settings.py")
            with open(root / "app.py", "a") as app:
                app.write("1")
            expect_a_start("app.py")
            (root / "app.py").unlink()
            expect_a_start("app.py")
            git(root, "checkout", "app.py")
            expect_a_start("app.py")
        finally:
            process.terminate()
    for number in filter(str.isdigit, log.read_text().splitlines()):
        with pytest.raises(ProcessLookupError):
            os.kill(int(number), 0)


@pytest.fixture
def web(root, spy, monkeypatch):
    """A client of the FastAPI example, which uvicorn serves on a thread so that a test can spy on folder reads."""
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
    streamed = web.get("/stream", params={"pattern": "**"})
    *paths, last = [json.loads(line) for line in streamed.iter_lines()]
    assert (sorted(paths), last["total"]) == (["a.py", "d/b.py", "\udcff.py"], 3)
    assert web.get("/files", params={"pattern": "../*"}).status_code == 400
    assert "outside" in web.get("/stream", params={"pattern": "../*"}).json()["error"]


def test_the_web_apps_scan_stops_when_the_client_leaves(root, spy, web):
    make(make_wide(root, 600, 1), "first")
    spy.before = lambda folder: time.sleep(0.01)
    with web.stream("GET", "/stream", params={"pattern": "**/first"}) as response:
        assert next(response.iter_lines()) == '"first"'
    assert settled(lambda: len(spy.read)) < 300

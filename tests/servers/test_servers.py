"""aioglob inside real servers that fork and monkey-patch. They listen on loopback only."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("gunicorn"), reason="`tox -e servers` installs what it needs")

PROGRAMS = Path(sys.executable).parent
UWSGI = "uwsgi --http-socket fd://{fd} --module app --master --processes 3 --die-on-term --virtualenv {prefix}"
GUNICORN = "gunicorn app --bind fd://{fd} --workers 3"
SERVERS = {
    "uwsgi-prefork": UWSGI,
    "uwsgi-threads": f"{UWSGI} --threads 4",
    "gunicorn-preload": f"{GUNICORN} --preload",
    "gunicorn-preload-gevent": f"{GUNICORN} --preload -k gevent",
    "gunicorn-gevent": f"{GUNICORN} -k gevent",
}


def ask(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", "/")
        return json.load(connection.getresponse())
    finally:
        connection.close()


@contextmanager
def serving(command, root):
    """Runs a server, and gives its port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        program, *arguments = command.format(fd=listener.fileno(), prefix=sys.prefix).split()
        process = subprocess.Popen(
            [PROGRAMS / program, *arguments],
            cwd=Path(__file__).parent,
            env=os.environ | {"ROOT": str(root)},
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        port = listener.getsockname()[1]
    # The listener is closed by now. If the server fails to start, a request is then refused at once.
    try:
        yield port
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.parametrize("server", SERVERS)
def test_every_worker_answers_and_sees_every_change(tmp_path, server):
    (tmp_path / "folder").mkdir()
    workers = set()
    with serving(SERVERS[server], tmp_path) as port, ThreadPoolExecutor(6) as clients:
        for files in range(1, 200):
            (tmp_path / f"folder/{files}").touch()
            answers = list(clients.map(ask, [port] * 6))
            assert [answer["totals"] for answer in answers] == [[files, files]] * 6
            workers |= {answer["process"] for answer in answers}
            if files >= 20 and len(workers) > 1:
                break
    assert len(workers) > 1


@pytest.mark.parametrize(
    ("flags", "loads_before_the_fork"),
    [("--master", True), ("", True), ("--master --threads 4", True), ("--master --lazy-apps", False)],
)
def test_uwsgi_forks_no_thread_of_ours_and_its_workers_have_threads(tmp_path, flags, loads_before_the_fork):
    """A thread that wants the GIL during uWSGI's fork hangs the child, but only now and then. So this counts them."""
    for number in range(300):
        (tmp_path / f"{number}").mkdir()
        (tmp_path / f"{number}/a").touch()
    command = "uwsgi --http-socket fd://{fd} --module eager_app --processes 2 --virtualenv {prefix} " + flags
    with serving(command, tmp_path) as port:
        answer = ask(port)
    assert answer["found"] == [300, 3, 300]
    assert (answer["threads_after_loading"] == [0, 0, 0]) == loads_before_the_fork
    assert answer["threads_after_a_request"] > 0


GREEN = """
import sys, time
def patch():
    if sys.argv[2] == "gevent":
        from gevent import monkey, spawn
        monkey.patch_all()
    else:
        from eventlet import monkey_patch, spawn
        monkey_patch()
    return spawn

spawn = patch() if sys.argv[3] == "before the import" else None
import aioglob
scanner = aioglob.Scanner(sys.argv[1])
if sys.argv[3] == "after a query":
    scanner.find_sync("**")
spawn = spawn or patch()

from aioglob._fs.reader import chosen_reader
from aioglob._threads import block_for
ticks = []
def tick():
    while True:
        ticks.append(time.sleep(0.005))
spawn(tick)
print(scanner.find_sync("**").total, aioglob.find_sync("**", sys.argv[1]).total)
tool, answers = aioglob.GlobTool(scanner, timeout=30), []
for _ in range(6):
    spawn(lambda: answers.append(tool.call_sync({"pattern": "missing/*"})))
while len(answers) < 6:
    time.sleep(0.01)
assert not any(answer.is_error for answer in answers), answers
chosen_reader().calls.list_folders = lambda *arguments: block_for(3600)
print(aioglob.find_sync("**", sys.argv[1], timeout=0.3).timed_out, len(ticks) > 3)
"""


@pytest.mark.parametrize("moment", ["before the import", "after the import", "after a query"])
@pytest.mark.parametrize("library", ["gevent", "eventlet"])
def test_greenlets_go_on_during_a_query_and_timeouts_work(tmp_path, library, moment):
    (tmp_path / "a").touch()
    done = subprocess.run([sys.executable, "-c", GREEN, tmp_path, library, moment], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout.split()) == (0, [b"1", b"1", b"True", b"True"]), done.stderr.decode()

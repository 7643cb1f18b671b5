"""A mount that stops answering: a real one where the machine allows it, and a pretended one everywhere."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from helpers import eventually, found, linux_only, make, make_wide, names, reader_threads, repo

import aioglob

pytestmark = linux_only

SERVER = """
import errno, os, stat, sys, time
from fuse import FUSE, FuseOSError, Operations

class OneFile(Operations):
    def __call__(self, *arguments):
        while os.path.exists(sys.argv[2]):
            time.sleep(0.01)
        return super().__call__(*arguments)

    def getattr(self, path, fh=None):
        if path not in ("/", "/remote.txt"):
            raise FuseOSError(errno.ENOENT)
        return {"st_mode": stat.S_IFDIR | 0o755 if path == "/" else stat.S_IFREG | 0o644}

    def readdir(self, path, fh):
        return [".", "..", "remote.txt"]

FUSE(OneFile(), sys.argv[1], foreground=True, attr_timeout=0, entry_timeout=0)
"""


@pytest.fixture(params=["fuse", "pretended"])
def mount(request, root, base):
    """A mount at `root/tree/mnt` that holds `remote.txt`."""
    point = make(root, "tree/mnt/") / "tree/mnt"
    if request.param == "pretended":
        spy = request.getfixturevalue("spy")
        request.getfixturevalue("pretend_mount")(make(point, "remote.txt"))
        yield SimpleNamespace(point=point, hang=lambda: spy.hang_on("mnt"), heal=spy.release.set)
        return
    flag = base / "hang"
    with subprocess.Popen([sys.executable, "-c", SERVER, point, flag], stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: server.poll() is not None or os.path.ismount(point))
            if server.poll() is not None:
                pytest.skip("this machine cannot mount a FUSE file system")
            yield SimpleNamespace(point=point, hang=flag.touch, heal=flag.unlink)
        finally:
            flag.unlink(missing_ok=True)
            server.terminate()


def blamed(result):
    return [problem.path for problem in result.problems if "did not answer" in problem.cause]


@pytest.mark.parametrize("workers", [1, 8])
def test_a_hung_mount_costs_only_its_own_folders(root, mount, scanner, workers):
    tree, other = make_wide(root / "tree", 30, 2), make(root / "other", "a")
    shared = scanner(tree, workers=workers)
    everything = found("**", shared)
    threads = max(8, reader_threads())
    mount.hang()
    for number in range(20):
        result = shared.find_sync("**", timeout=0.5) if number % 4 else aioglob.find_sync("**", tree, timeout=0.5)
        assert (names(result), result.timed_out) == (everything[:-1], True)
        assert blamed(result) == [str(mount.point)]
    assert reader_threads() <= threads + 3
    assert aioglob.find_sync("**", other, timeout=5).complete
    assert shared.find_sync("d*/*", timeout=5).complete
    mount.heal()
    result = shared.find_sync("**", timeout=20)
    assert (names(result), result.complete) == (everything, True)


def test_every_way_into_a_hung_mount_leaves_the_rest_alone(root, mount, scanner):
    tree = make(root / "tree", "near/a.txt", links={"link": "mnt", "near/sub": "."})
    other = make(root / "other", "b.txt")
    shared = scanner(tree, workers=2)
    mount.hang()
    for ask, expected in [
        (lambda **options: scanner([mount.point, other]).find_sync("*", **options), ["b.txt"]),
        (lambda **options: shared.find_sync("*.txt", path=["mnt", "near"], **options), ["near/a.txt"]),
        (lambda **options: shared.within("mnt").find_sync("*", **options), []),
        (lambda **options: aioglob.find_sync("*", mount.point, **options), []),
    ] * 2:
        result = ask(timeout=0.5)
        assert (names(result), blamed(result)) == (expected, [str(mount.point)])
    result = shared.find_sync(["link/*", "near/sub/*.txt"], timeout=0.5)
    assert (names(result), blamed(result)) == (["near/sub/a.txt"], [str(tree / "link")])
    assert found("near/*.txt", shared, timeout=5) == ["near/a.txt"]


def test_cached_folders_that_are_found_after_the_mount_hangs_are_searched(root, mount, scanner):
    """Rule files are checked by stat, which lets a second worker reach the mount while the first is still busy."""
    tree = repo(root / "tree", {f"d{number}/.gitignore": "x" for number in range(40)}, "d0/a/b/c/d/e/f/deep.txt")
    make(tree, *(f"d{number}/sub/" for number in range(40)))
    time.sleep(0.06)
    shared = scanner(tree)
    shared.find_sync("**")
    mount.hang()
    assert found("**/*.txt", shared, timeout=0.5) == ["d0/a/b/c/d/e/f/deep.txt"]

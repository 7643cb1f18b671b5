"""Checks the claims of docs/from-glob.md that the examples on that page do not cover."""

import glob
import os

import pytest
from support.helpers import found, make, names, posix_only

import aioglob


@posix_only
def test_the_differences_that_no_option_changes(root):
    make(root, "dir/sub/a", "build/x", "src/build/y", links={"to_dir": "dir", "broken": "nothing"})
    assert found("**/[axy]", root, exclude="build") == ["dir/sub/a"]
    assert found("**/[axy]", root, exclude="./build") == ["dir/sub/a", "src/build/y"]
    assert sorted(glob.glob("dir/**/", root_dir=root, recursive=True)) == ["dir/", "dir/sub/"]
    assert found("dir/**/", root) == ["dir/sub"]
    assert found(["dir/", "dir/**/"], root) == ["dir", "dir/sub"]
    links = aioglob.find_sync("*", root, order="path")
    assert [(match.name, match.kind, os.path.isfile(match)) for match in links] == [
        ("broken", "file", False),
        ("to_dir", "file", False),
    ]


@posix_only
def test_pyfakefs_works_with_the_python_reader(monkeypatch):
    patching = pytest.importorskip("pyfakefs.fake_filesystem_unittest")
    monkeypatch.setenv("AIOGLOB_READER", "scandir")
    with patching.Patcher() as patcher:
        patcher.fs.create_file("/only-fake/d/a.py")
        assert names(aioglob.find_sync("**/*.py", "/only-fake")) == ["d/a.py"]
        with aioglob.Scanner("/only-fake", cache=False) as scanner:
            patcher.fs.create_file("/only-fake/b.py")
            assert names(scanner.find_sync("**/*.py")) == ["b.py", "d/a.py"]


@pytest.mark.anyio
async def test_a_watch_works_while_time_machine_holds_the_clock(root):
    time_machine = pytest.importorskip("time_machine")
    with time_machine.travel(10**9, tick=False):
        async with aioglob.watch("*", root, settle=0.05, poll_interval=0.05) as changes:
            make(root, "a")
            batch = await anext(changes)
            while not batch:
                batch = await anext(changes)
    assert names(batch.added) == ["a"]

import asyncio
import os
import pickle
import random
import re
import threading
import time
from pathlib import Path

import anyio
import pytest
from helpers import found, make, make_wide, names, repo

import aioglob

pytestmark = pytest.mark.anyio


def aged(root, **ages):
    for name, hours in ages.items():
        make(root, name)
        os.utime(root / name, (0, time.time() - hours * 3600))


async def test_a_match_and_its_result(root, reader):
    make(root, {"src/a.py": "12345"})
    result = await aioglob.find("**/*.py", root=root)
    (match,) = result
    path = root / "src/a.py"
    where = {"path": str(path), "relative": "src/a.py", "root": str(root)}
    facts = {"kind": "file", "is_symlink": False, "size": 5, "mtime": path.stat().st_mtime}
    assert match.as_dict() == where | facts
    assert pickle.loads(pickle.dumps(match)) == match
    assert Path(match) == path
    assert (result.total, result.truncated, result.timed_out, result.problems) == (1, False, False, [])
    assert (result.stats.directories, result.stats.entries, result.stats.reader) == (2, 2, reader)


async def test_the_default_root_is_the_current_folder(root, monkeypatch):
    monkeypatch.chdir(make(root, "a"))
    assert [match.path for match in await aioglob.find("*")] == [str(root / "a")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "dbac"),
        ({"recent_within": 2 * 3600}, "dabc"),
        ({"order": "newest"}, "dbca"),
        ({"order": "path"}, "abcd"),
    ],
)
def test_orders(root, options, expected):
    aged(root, a=90, b=5, c=40, d=1)
    assert "".join(match.relative for match in aioglob.find_sync("*", root, **options)) == expected


@pytest.mark.parametrize("order", ["recent", "newest", "path"])
def test_a_limit_gives_the_true_first_matches(root, order):
    chance, now = random.Random(2), int(time.time())
    times = {f"d{chance.randrange(40)}/f{n}": now - chance.randrange(48) * 3600 - 1800 for n in range(2500)}
    make(root, *times)
    for name, mtime in times.items():
        os.utime(root / name, (0, mtime))
    since = {"recent": now - 86400, "newest": 0, "path": now}[order]
    expected = sorted(times, key=lambda name: (-times[name] if times[name] > since else 0, name))
    for limit in (0, 1, 7, 1100, 2500, 2501, None):
        result = aioglob.find_sync("**", root, order=order, limit=limit)
        assert [match.relative for match in result] == expected[:limit]
        assert (result.total, result.truncated) == (2500, len(result) < 2500)


def test_sizes_and_times_come_only_when_asked_for(root):
    make(root, {"a": "xy"})
    assert aioglob.find_sync("a", root, order="path").matches[0].size is None
    assert aioglob.find_sync("a", root, order="none", stat=True).matches[0].size == 2


def test_without_an_order_the_limit_halts_the_walk(root):
    make_wide(root, 600, 2)
    few = aioglob.find_sync("**", root, order="none", limit=5)
    assert (len(few), few.total, few.truncated, few.timed_out) == (5, None, True, False)
    assert few.stats.directories < 100
    assert few.matches == list(few) == [few.matches[0], *few.matches[1:]]
    exact = aioglob.find_sync("**", root, order="none", limit=1200)
    assert (len(exact), exact.total, exact.truncated) == (1200, 1200, False)


def test_the_tally_counts_every_match(root):
    make(root, "a", "d/b", "d/c")
    assert aioglob.find_sync("**", root, limit=1, tally=True).tally == {str(root): 1, str(root / "d"): 2}


def test_a_folder_larger_than_a_slice(root):
    files = sorted(f"{'É' * (n % 3)}file-{n}.txt" for n in range(6000))
    assert found("*.txt", make(root, *files)) == files
    assert len(found("é*", root)) == 4000


async def test_a_timeout_returns_what_there_is(root, spy, scanner):
    make(root, "a", "stuck/b")
    spy.hang_on("stuck")
    result = await scanner(root).find("**", timeout=0.3)
    assert (names(result), result.timed_out, result.truncated, result.total) == (["a"], True, True, None)
    assert (await anyio.to_thread.run_sync(lambda: aioglob.find_sync("**", root, timeout=0.05))).timed_out


def test_find_sync_works_inside_a_running_loop(root):
    async def main():
        return found("*", make(root, "a"))

    assert asyncio.run(main()) == ["a"]


def test_several_roots(root):
    one, two = make(root / "one", "conf/a", "x"), make(root / "two", "conf/b", "only/c")
    assert found("*", [one, two], path="conf") == ["conf/a", "conf/b"]
    assert found("*", [one, two], path="only") == ["only/c"]
    assert found("*", [one, two], path=two / "conf") == ["conf/b"]
    assert found(f"{two}/only/*", [one, two]) == ["only/c"]
    with pytest.raises(FileNotFoundError, match="neither"):
        found("*", [one, two], path="neither")


def test_overlapping_roots_give_no_duplicates(root):
    repo(
        root,
        {".gitignore": "*.log\nout\n"},
        "a.py",
        "sub/b.py",
        "sub/c.log",
        "out/d.py",
        links={"../alias": root},
    )
    roots = [root, root / "sub", root / "out", root.parent / "alias", root]
    result = aioglob.find_sync("**/*.{py,log}", roots, order="path")
    assert [match.path for match in result] == [f"{root}/{name}" for name in ("a.py", "out/d.py", "sub/b.py")]
    assert (result.total, result.ignored_files, result.ignored_dirs) == (3, 1, [f"{root}/.git"])
    assert found("*.py", roots) == ["a.py", "b.py", "d.py"]


def test_a_scanner_is_shared_by_threads_and_loops(root, scanner):
    shared = scanner(make_wide(root, 50, 3), workers=2)
    totals = []

    def ask(backend):
        totals.extend(anyio.run(shared.find, "**", backend=backend).total for _ in range(5))

    threads = [threading.Thread(target=ask, args=(backend,)) for backend in ("asyncio", "trio") * 2]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == [150] * 20


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("limit", -1, ValueError),
        ("limit", 1.5, TypeError),
        ("limit", True, TypeError),
        ("timeout", float("nan"), ValueError),
        ("timeout", "1", TypeError),
        ("max_depth", 0, ValueError),
        ("kind", "folder", ValueError),
        ("order", "size", ValueError),
        ("hidden", "no", TypeError),
        ("exclude", [3], TypeError),
        ("path", b"src", TypeError),
        ("path", "a\0", ValueError),
    ],
)
def test_a_bad_option_is_named_with_its_value(name, value, error):
    with pytest.raises(error, match=f"{name} .*{re.escape(repr(value))}"):
        aioglob.find_sync("*", **{name: value})


def test_other_bad_arguments(monkeypatch):
    with pytest.raises(TypeError, match="'order'"):
        aioglob.scan("*", order="path")
    with pytest.raises(TypeError, match="pattern"):
        aioglob.find_sync(b"*")
    for options in ({"workers": 0}, {"skip_dirs": ["a/b"]}, {"ignore_files": [""]}):
        with pytest.raises(ValueError, match=next(iter(options))):
            aioglob.Scanner(".", **options)
    with pytest.raises(ValueError, match="root"):
        aioglob.Scanner([])
    monkeypatch.setenv("AIOGLOB_READER", "quick")
    with pytest.raises(ValueError, match="quick"):
        aioglob.find_sync("*")


@pytest.mark.parametrize(("name", "error"), [("gone", FileNotFoundError), ("file", NotADirectoryError)])
async def test_a_root_or_path_that_is_no_folder(root, name, error):
    make(root, "file")
    with pytest.raises(error, match=name):
        await aioglob.find("*", root=root / name)
    with pytest.raises(error, match=name):
        await aioglob.find("*", root=root, path=name)

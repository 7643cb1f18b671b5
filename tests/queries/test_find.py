"""`find`: its options, its orders and its `Result`."""

import asyncio
import gc
import itertools
import json
import logging
import os
import pickle
import random
import re
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, get_args

import anyio
import pytest
from support.helpers import awaited_in_time, found, in_time, linux_only, make, make_wide, names, posix_only, repo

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
    assert pickle.loads(pickle.dumps(match)).as_dict() == match.as_dict()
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
        ({"order": "oldest"}, "acbd"),
        ({"order": "oldest", "limit": 1, "modified_after": time.time() - 50 * 3600}, "c"),
        ({"modified_before": datetime.now(UTC) - timedelta(hours=3)}, "bac"),
    ],
)
def test_orders(root, options, expected):
    aged(root, a=90, b=5, c=40, d=1)
    assert "".join(match.relative for match in aioglob.find_sync("*", root, **options)) == expected


def test_a_file_that_is_dated_far_ahead_is_not_recent(root):
    aged(root, a=90, b=-1, c=1, d=-1 / 60)
    assert "".join(match.relative for match in aioglob.find_sync("*", root)) == "dcab"
    assert "".join(match.relative for match in aioglob.find_sync("*", root, order="newest")) == "bdca"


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


def test_sizes_filter_before_the_limit_and_the_total(root):
    make(root, {f"d{size % 3}/{size}": "x" * size for size in range(10)})
    result = aioglob.find_sync("**", root, order="largest", min_size=2, max_size=7, limit=2, tally=True)
    assert ([match.size for match in result], result.total, sum(result.tally.values())) == ([7, 6], 6, 6)
    assert found("**", root, order="none", max_size=0, limit=1) == ["d0/0"]


def test_natural_order(root):
    expected = ["a/1", "a/02", "a/2", "part-2", "part-2b", "part-10", "v9/x", "v10/x", "v" + "9" * 30 + "/x"]
    make(root, *expected)
    for limit in (None, 4, 7):
        assert [match.relative for match in aioglob.find_sync("**", root, order="natural", limit=limit)] == expected[
            :limit
        ]


@posix_only
def test_the_deadline_cuts_times_before_names(root, spy):
    real, calls = spy.stat_names, itertools.count()

    def hang_after_a_while(*arguments):
        if next(calls) > 2:
            spy.release.wait()
        return real(*arguments)

    make_wide(root, 1500, 2)
    whole = aioglob.find_sync("**", root, limit=3, timeout=60, tally=True)
    assert (whole.total, sum(whole.tally.values()), whole.timed_out) == (3000, 3000, False)
    assert whole.matches == aioglob.find_sync("**", root, limit=3).matches
    spy.stat_names = hang_after_a_while

    def ask(timeout):
        nonlocal calls
        calls = itertools.count()
        return aioglob.find_sync("**", root, limit=3, timeout=timeout + 1)

    cut = in_time(ask, lambda result: result.total)
    assert (cut.total, cut.timed_out, cut.complete, [match.size for match in cut]) == (3000, True, False, [0, 0, 0])


def test_results_behave_as_python_users_expect(root):
    result = aioglob.find_sync("**", make(root, "b.tar.gz", "a/.env", "c"), order="path")
    assert (result[-2].name, result[1].stem, result[1].suffix, result[0].suffix) == ("b.tar.gz", "b.tar", ".gz", "")
    assert sorted([result[2], *result[:2]]) == list(result) == list(result.matches)
    assert (type(result.matches), result.matches is result.matches) == (tuple, True)
    assert pickle.loads(pickle.dumps(result)) == result
    assert dict(result) == result.as_dict()
    assert json.loads(json.dumps(result.as_dict()))["matches"][2] == result[2].as_dict()
    assert result.complete
    assert re.search("complete=True.*ignored_files=0, 0 ignored_dirs", repr(result))
    assert not aioglob.find_sync("**", root, limit=1).complete
    with pytest.raises(IndexError):
        result[3]


@pytest.mark.parametrize("order", ["none", "path"])
def test_an_index_makes_only_its_own_match(root, order):
    result = aioglob.find_sync("**", make_wide(root, 30, 200), order=order)
    gc.collect()
    before = sum(type(each) is aioglob.Match for each in gc.get_objects())
    picked = [result[0], *result[4500:4503], result[-1]]
    assert sum(type(each) is aioglob.Match for each in gc.get_objects()) - before == len(picked)
    everything = list(result)
    assert picked == [everything[0], *everything[4500:4503], everything[-1]]


@pytest.mark.parametrize("order", ["none", "path"])
def test_paths_are_made_without_matches(root, base, order, monkeypatch):
    make(root, "a", "é/b", "d/c\udcff", links={"../alias": root, "link": "d"})
    result = aioglob.find_sync(["**", "link/*"], base / "alias", order=order, kind="any")
    expected = [match.path for match in result]
    monkeypatch.setattr("aioglob._model.match.Match", None)
    assert (result.paths, len(expected)) == (expected, 7)


def test_no_object_lies_about_its_class(root):
    result = aioglob.find_sync("*", make(root, "a"))
    for value in (result, result.matches, result[:1], result[0], *vars(result).values()):
        assert value.__class__ is type(value)


@pytest.mark.parametrize("name", ["plain", "caf\udce9"], ids=ascii)
@pytest.mark.parametrize("pattern", ["*", "none"])
def test_fastapi_routes_can_return_results(base, name, pattern):
    pytest.importorskip("fastapi")
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    folder = make(base / name, name, "node_modules/", {f"{name}-d/.mcpignore": "\0"})
    result = aioglob.find_sync(f"**/{pattern}", folder, tally=True, ignore_files=".mcpignore")
    rows = [match.as_dict() for match in result]
    assert [row["relative"] for row in rows] == [name.replace("\udce9", "\\xe9")] * (pattern == "*")
    assert result.problems and result.ignored_dirs
    why = aioglob.Scanner(folder, cache=False).explain_sync("node_modules")
    assert (why.as_dict()["reason"], why.as_dict()["visible"]) == ("skipped", False)
    changes = asyncio.run(first_batch(pattern, folder))
    assert changes.as_dict()["added"] == rows
    for value, annotation, expected in [
        (result, aioglob.Result, result.as_dict()),
        (why, aioglob.Explanation, why.as_dict()),
        (changes, aioglob.Changes, changes.as_dict()),
        ({"why": why, "news": [changes]}, dict, {"why": why.as_dict(), "news": [changes.as_dict()]}),
        (result.matches, Sequence[aioglob.Match], rows),
        (result.matches, list[aioglob.Match], rows),
        ({"files": result[:5], "all": result}, dict, {"files": rows, "all": result.as_dict()}),
        ({"files": result.matches}, dict[str, Any], {"files": rows}),
        *((match, aioglob.Match, match.as_dict()) for match in result),
    ]:
        for model in (None, annotation):
            app = FastAPI()
            app.get("/", response_model=model)(returning(value))
            assert TestClient(app).get("/").json() == expected


def test_openapi_shows_the_fields(base):
    pytest.importorskip("fastapi")
    from fastapi import FastAPI

    result = aioglob.find_sync("*", make(base, "a"))
    app = FastAPI()
    app.get("/", response_model=aioglob.Result)(returning(result))
    app.get("/one", response_model=aioglob.Match)(returning(result[0]))
    why, changes = aioglob.Scanner(base, cache=False).explain_sync("a"), asyncio.run(first_batch("*", base))
    app.get("/why", response_model=aioglob.Explanation)(returning(why))
    app.get("/news", response_model=aioglob.Changes)(returning(changes))
    schemas = app.openapi()["components"]["schemas"]
    assert set(schemas["Match"]["properties"]) == set(result[0].as_dict())
    assert set(schemas["Result"]["properties"]) == set(result.as_dict())
    assert set(schemas["Explanation"]["properties"]) == set(why.as_dict())
    assert set(schemas["Changes"]["properties"]) == set(changes.as_dict())


async def first_batch(pattern, root):
    async with aioglob.watch(pattern, root, settle=0) as changes:
        return await anext(changes)


def returning(value):
    return lambda: value


def test_the_home_folder(root, home, monkeypatch):
    make(home, "data/a.csv")
    monkeypatch.chdir(root)
    assert found("*.csv", "~/data") == ["a.csv"]
    assert (
        found("~/data/*.csv", home) == found("*", home, path="~/data") == found(Path("data/*"), "~") == ["data/a.csv"]
    )
    for pattern, path in (("~/data/*.csv", None), ("*", "~/data")):
        with pytest.raises(aioglob.OutsideRootError):
            found(pattern, root, path=path)
    make(root, "~/data/b.csv")
    assert found("~/data/*.csv", root) == found("*", root, path="~/data") == ["~/data/b.csv"]
    assert found("*", "~/data") == ["b.csv"]


def test_several_paths(root):
    make(root, "a/x", "a/b/y", "c/z", "d/w")
    assert found("**", root, path=["a/b", "c", Path("a")]) == ["a/b/y", "a/x", "c/z"]
    with pytest.raises(FileNotFoundError, match="gone"):
        found("*", root, path=["a", "gone"])


@linux_only
def test_debug_logging_says_what_was_skipped_watched_and_read_again(root, scanner, caplog):
    shared = scanner(repo(root, {".gitignore": "out"}, "out/a", "src/b"))
    with caplog.at_level(logging.DEBUG, "aioglob"):
        shared.find_sync("**")
        make(root, "src/c")
        shared.find_sync("**")
    for words in (f"{root}/out/ is not entered, because of 'out'", "watching", f"{root}/src/ has changed"):
        assert words in caplog.text


def test_sizes_and_times_come_only_when_asked_for(root):
    make(root, {"a": "xy"})
    assert aioglob.find_sync("a", root, order="path").matches[0].size is None
    assert aioglob.find_sync("a", root, order="none", stat=True).matches[0].size == 2


def test_without_an_order_the_limit_halts_the_walk(root):
    make_wide(root, 600, 2)
    few = aioglob.find_sync("**", root, order="none", limit=5)
    assert (len(few), few.total, few.truncated, few.timed_out) == (5, None, True, False)
    assert few.stats.directories < 100
    assert list(few.matches) == list(few) == [few[0], *few[1:]]
    exact = aioglob.find_sync("**", root, order="none", limit=1200)
    assert (len(exact), exact.total, exact.truncated) == (1200, 1200, False)


@pytest.mark.parametrize("order", get_args(aioglob.Order))
def test_the_tally_counts_every_match_that_the_walk_met(root, order):
    make(root, "a", "d/b", "d/c", "d/e", "d/f")
    assert aioglob.find_sync("**", root, order=order, limit=2, tally=True).tally == {str(root): 1, str(root / "d"): 4}
    assert aioglob.find_sync("d/*", root, order=order, limit=0, tally=True).tally == {str(root / "d"): 4}


def test_a_folder_larger_than_a_slice(root):
    files = sorted(f"{'É' * (n % 3)}file-{n}.txt" for n in range(6000))
    assert found("*.txt", make(root, *files)) == files
    assert len(found("é*", root)) == 4000


async def test_a_timeout_returns_what_there_is(root, spy, scanner):
    make(root, "a", "stuck/b")
    spy.hang_on("stuck")
    result = await awaited_in_time(lambda timeout: scanner(root).find("**", timeout=timeout), bool)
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
    assert [match.path for match in result] == [str(root / name) for name in ("a.py", "out/d.py", "sub/b.py")]
    assert (result.total, result.ignored_files, result.ignored_dirs) == (3, 1, [str(root / ".git")])
    assert found("*.py", roots) == ["a.py", "b.py", "d.py"]


@posix_only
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

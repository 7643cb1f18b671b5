"""Arguments as ordinary programs pass them, and what a slip is told."""

import os

import pytest
from support.helpers import found, make, names, posix_only, repo

import aioglob

pytestmark = pytest.mark.anyio


async def test_a_deny_file_applies_only_where_it_is_asked_for(root):
    repo(root, {".mcpignore": "*.csv"}, "a.csv")
    for options, expected in (
        ({}, ["a.csv"]),
        ({"ignore_files": None}, ["a.csv"]),
        ({"ignore_files": ".mcpignore"}, []),
    ):
        assert names(await aioglob.find("*.csv", root, **options)) == expected
        assert names([match async for match in aioglob.scan("*.csv", root, **options)]) == expected
        async with aioglob.watch("*.csv", root, settle=0, **options) as changes:
            assert names((await anext(changes)).added) == expected
        async with aioglob.Scanner(root, **options) as scanner:
            assert names(await scanner.find("*.csv")) == expected


async def test_a_file_that_was_denied_when_a_checkpoint_was_written_comes_as_added(root):
    make(root, {".mcpignore": "b.csv"}, "a.csv", "b.csv")
    async with aioglob.watch("*.csv", root, ignore_files=".mcpignore", settle=0) as changes:
        saved = await (await anext(changes)).checkpoint()
    async with aioglob.watch("*.csv", root, since=saved, settle=0) as changes:
        assert names((await anext(changes)).added) == ["b.csv"]


@pytest.mark.parametrize("pattern", ["**", "../root/a", "{root}/a", ["a", "!{root}/b"]])
async def test_an_empty_list_of_paths_matches_nothing(root, scanner, pattern):
    patterns = [each.format(root=root.as_posix()) for each in ([pattern] if isinstance(pattern, str) else pattern)]
    shared = scanner(make(root, "a"))
    result = await shared.find(patterns, path=[])
    assert (len(result), result.total, result.complete) == (0, 0, True)
    assert [match async for match in shared.scan(patterns, path=())] == []
    assert await shared.filter(["a"], patterns, path=[]) == []
    assert not await shared.nearest("a", path=set())
    async with shared.watch(patterns, path=[], settle=0) as changes:
        assert not await anext(changes)
    assert names(await shared.find(patterns, path=None)) == ["a"]


def test_none_stands_for_an_empty_list(root):
    assert found("*", make(root, "a"), exclude=None, extensions=None, deny=None, ignore_files=None) == ["a"]


async def test_a_negative_timeout_counts_as_zero(root, scanner):
    shared = scanner(make(root, "a"))
    assert (await shared.find("*", timeout=-0.5)).timed_out
    assert (await shared.nearest("a", timeout=-1)).timed_out
    for asked in (
        anext(shared.scan("*", timeout=-1)),
        shared.filter(["a"], "*", timeout=-1),
        shared.explain("a", timeout=-1),
    ):
        with pytest.raises(TimeoutError):
            await asked


async def test_a_stream_that_is_misused_says_what_to_write(root):
    for stream, advice in [
        (aioglob.scan("*", root), r"async for match in scan.*await find"),
        (aioglob.scan("*", root).batches(), "async for"),
        (aioglob.iglob("*"), "async for"),
        (aioglob.watch("*", root), r"async with watch.*async for"),
    ]:
        with pytest.raises(TypeError, match=advice):
            await stream
        with pytest.raises(TypeError, match=advice):
            list(stream)
        with pytest.raises(TypeError, match=advice), stream:
            pass


@posix_only
@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"pattern": "**", "exclude": "/build"}, "'./build'"),
        ({"pattern": ["**", "!/build"]}, "'!./build'"),
        ({"pattern": "/build/*"}, "'./build/*'"),
        ({"pattern": "*", "path": "/build"}, "'./build'"),
    ],
)
def test_a_slash_in_front_as_in_gitignore_says_what_to_write(root, arguments, advice):
    with pytest.raises(aioglob.OutsideRootError) as raised:
        aioglob.find_sync(root=make(root, "build/a"), **arguments)
    assert str(raised.value).endswith(f"write {advice}")


@posix_only
def test_a_followed_link_to_a_folder_has_the_size_and_time_of_that_folder(root):
    make(root, "store/live/a", "store/stale/", links={"runs/old": "../store/live", "runs/new": "../store/stale"})
    make(root, links={"runs/loop": ".."})
    for path in ("runs/old", "runs/loop", "store/stale"):
        os.utime(root / path, (5, 5), follow_symlinks=False)
    assert found("runs/*/", root, follow_symlinks=True, modified_before=100) == ["runs/new"]
    assert found("runs/*/", root, modified_before=100) == ["runs/old"]
    result = aioglob.find_sync("runs/*", root, follow_symlinks=True, kind="any")
    assert len(result) == 3
    for match in result:
        assert (match.size, match.mtime) == (os.stat(match).st_size, os.stat(match).st_mtime)


def test_queries_that_share_a_pattern_do_not_share_their_options(root):
    """Short patterns are compiled once, for all queries that ask alike."""
    make(root, "a.py", "F.PY", ".b.py", "d.py/c.py", "d.py/e.txt")
    variants = [{}, {"case_sensitive": True}, {"hidden": False}, {"kind": "dir"}, {"max_depth": 1}, {"path": "d.py"}]
    variants += [{"extensions": "txt"}, {"exclude": "./d.py"}, {"exclude": "./c.py", "path": "d.py"}]
    too_long_to_share = "x" * 600
    for options in variants * 2:
        assert found("**/*.py", root, **options) == found(["**/*.py", too_long_to_share], root, **options)

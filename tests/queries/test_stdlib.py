"""`aioglob.glob`, with the standard library as the oracle."""

import glob
import os
import random

import pytest
from anyio.to_thread import run_sync
from support.helpers import cancelled_after, make, make_wide, posix_only, seeds, settled

import aioglob

pytestmark = pytest.mark.anyio

FOLDERS = ["a", "b", "A", ".h", "{a,b}", "[a]", "é"]
FILES = ["x.c", "X.C", ".d", "ax", "b\\c", "!x", "(1)", "e\u0301"]
PIECES = [*FOLDERS, *FILES, "*", "*", "**", "**", "**", "?", ".*", "*.c", "[ab]", "[!a]*", "[^a]", "a**", "[", "l*"]
PIECES += ["link", "pipe", "gone", "..", ".", ""]


def expected(pattern, root_dir, **options):
    """Some versions of Python give `missing/` for `missing/**`."""
    paths = glob.glob(pattern, root_dir=root_dir, **options)
    return sorted({path for path in paths if os.path.lexists(os.path.join(root_dir, path))})


@pytest.mark.parametrize("seed", seeds(20))
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@posix_only
async def test_random_trees_and_patterns(root, anyio_backend, seed):
    chance = random.Random(seed)
    top = root / "above/above/above/above/top"

    def somewhere(name):
        return "/".join([*chance.choices(FOLDERS, k=chance.randint(0, 3)), name])

    make(top, *{somewhere(chance.choice(FILES)) for _ in range(50)})
    make(root, "shared/x.c", "shared/a/ax", "shared/.d")
    links = {somewhere("link"): chance.choice([root / "shared", root / "shared/a", "x.c", "nowhere"]) for _ in range(5)}
    make(top, links=links)
    os.mkfifo(top / "pipe")
    for _ in range(60):
        pieces = chance.choices(PIECES, k=chance.randint(1, 4))
        if pieces.count("..") > 1:
            continue
        pattern = chance.choice(["", "", "", f"{top}/", "./"]) + ("/".join(pieces).lstrip("/"))
        options = {"recursive": chance.random() < 0.8, "include_hidden": chance.random() < 0.4}
        right = expected(pattern, top, **options)
        assert await aioglob.glob(pattern, root_dir=top, **options) == right, (pattern, options)
        assert sorted([path async for path in aioglob.iglob(pattern, root_dir=top, **options)]) == right


async def test_it_hides_nothing_and_starts_where_it_was_called(root, monkeypatch):
    monkeypatch.chdir(make(root, {".mcpignore": "a"}, "node_modules/a", "elsewhere/"))
    stream = aioglob.iglob("*/a")
    assert await aioglob.glob("*/a") == [os.path.join("node_modules", "a")]
    monkeypatch.chdir("elsewhere")
    assert [path async for path in stream] == [os.path.join("node_modules", "a")]
    assert await aioglob.glob("a", root_dir="../node_modules") == ["a"]


@posix_only
async def test_link_loops_are_cut_short(root):
    make(root, "a/x", "b/y", links={"a/up": "..", "a/to-b": "../b", "b/to-a": "../a", "p": "q", "q": "p"})
    assert await aioglob.glob("**/[xy]", root_dir=root, recursive=True) == ["a/to-b/y", "a/x", "b/to-a/x", "b/y"]


async def test_many_globstars_do_not_multiply_the_work(root):
    make(root, "a/" * 40 + "b")
    assert await aioglob.glob("**/a/" * 20 + "b", root_dir=root, recursive=True) == [f"a{os.sep}" * 40 + "b"]


async def test_it_can_be_cancelled(root, spy):
    make(root, "stuck/below/a")
    spy.hang_on("stuck")
    scope = await cancelled_after(spy.hanging.wait, aioglob.glob("**", root_dir=root, recursive=True))
    spy.release.set()
    assert scope.cancelled_caught
    assert await run_sync(settled, lambda: spy.read_below(root)) == [".", "stuck"]


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_stream_that_is_left_stops_reading(root, spy, anyio_backend):
    async for _ in aioglob.iglob("*/*", root_dir=make_wide(root, 3000, 1)):
        break
    assert await run_sync(settled, lambda: len(spy.read)) < 3000

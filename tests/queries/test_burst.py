"""With `burst_above`, the files that were written along with the oldest one are not recent."""

import os
import random
import time

import pytest
from support.helpers import make, repo, seeds

import aioglob


def ranked(root, seconds, **options):
    """The order of some files, each of which was written so many seconds into the last hour."""
    start = int(time.time()) - 3600
    for name, second in seconds.items():
        os.utime(make(root, name) / name, (0, start + second))
    return [match.relative for match in aioglob.find_sync("**", root, **{"burst_above": 2} | options)]


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        pytest.param({"a": 0, "b": 0.25, "c": 0.5}, "abc", id="one burst"),
        pytest.param({"a": 0, "b": 0.25}, "ba", id="too few"),
        pytest.param({"c": 0, "b": 0.75, "a": 1.5}, "abc", id="no gap"),
        pytest.param({"a": 0, "b": 5, "c": 30}, "abc", id="slow, but by path"),
        pytest.param({"a": 0, "c": 0.5, "b": 1.5, "d": 2}, "dbac", id="a gap and a step back"),
        pytest.param({"a": 0, "b": 40, "c": 80, "d": 120}, "dcab", id="over a minute"),
        pytest.param({"a": -100_000, "b": 0.25, "c": 0.5}, "cba", id="the oldest is old"),
        pytest.param({"a": 0, "b": 100_000, "c": 0.5}, "abc", id="dated ahead"),
    ],
)
def test_where_a_burst_ends(root, seconds, expected):
    assert "".join(ranked(root, seconds)) == expected


@pytest.mark.parametrize("seed", seeds(10))
def test_every_limit_gives_the_start_of_one_order(root, seed):
    chance, start = random.Random(seed), int(time.time()) - 3600
    files = [f"{chance.choice(['a', 'b/c', 'out', 'z'])}/{number}.c" for number in range(40)]
    repo(root, {".gitignore": "out"}, *files)
    times, now = {}, start
    for file in sorted(files, key=lambda file: (chance.random() < 0.3, file)):
        times[file] = now = now + chance.choice([0, 0.25, 0.25, 0.5, 1, 8])
        os.utime(root / file, (0, now))

    first, *later = sorted(files, key=lambda file: (times[file], file))
    burst = [first]
    for file in later:
        if (times[file] - times[burst[-1]] >= 1 and file < burst[-1]) or times[file] > times[first] + 60:
            break
        burst.append(file)
    expected = sorted(files, key=lambda file: (file.startswith("out"), 0 if file in burst else -times[file], file))
    for limit in (None, 0, 1, 7, 25, 39):
        result = aioglob.find_sync(["**/*.c", "out/*"], root, burst_above=39, limit=limit)
        assert [match.relative for match in result] == expected[:limit]
        assert {file for file in files if times[file] <= result.burst_end} == set(burst)


@pytest.mark.parametrize("burst_above", [2, 50])
def test_a_folder_is_never_recent(root, burst_above):
    make(root, "d/", "a/")
    found = ranked(root, {"b": 0, "e": 0.25, "c": 30}, kind="any", burst_above=burst_above)
    assert "".join(found) == ("cabde" if burst_above == 2 else "cebad")

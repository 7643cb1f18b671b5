"""Folders that move while a query runs."""

import random
import time
from contextlib import suppress

import pytest
from support.helpers import make, make_wide, names, seeds


def once_after(spy, reads, action):
    spy.after = lambda folder: len(spy.read) == reads and action()


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("is_replaced", [False, True])
@pytest.mark.parametrize("path", [None, "top"])
def test_a_lost_root_or_path_is_an_error(root, base, spy, scanner, cache, is_replaced, path):
    make_wide(root / "top", 50, 1)
    lost = root / (path or "")

    def move_away():
        lost.rename(base / "away")
        if is_replaced:
            lost.mkdir()

    once_after(spy, 10, move_away)
    with pytest.raises(FileNotFoundError) as raised:
        scanner(root, cache=cache, workers=1).find_sync("**", path=path)
    assert raised.value.filename == str(lost)


@pytest.mark.parametrize("order", ["none", "recent"])
def test_a_renamed_subfolder_is_a_problem(root, spy, scanner, order):
    make_wide(root / "sub", 50, 1)
    once_after(spy, 10, lambda: (root / "sub").rename(root / "renamed"))
    result = scanner(root, workers=1).find_sync("**", order=order)
    assert not result.complete
    assert "Moved or removed" in result.problems[-1].cause


@pytest.mark.parametrize("options", [{"cache": False}, {}, {"max_watches": 0}], ids=str)
def test_a_folder_moved_to_where_the_walk_has_been_is_a_problem(root, spy, scanner, options):
    make(root, "deep/down/moved/file", "deep/down/node_modules/x", "deep/down/denied/y")
    time.sleep(0.06)

    def move_up():
        for name in ("moved", "node_modules", "denied"):
            (root / "deep/down" / name).rename(root / name)

    once_after(spy, 2, move_up)
    result = scanner(root, deny="denied", **options).find_sync("**")
    assert (names(result), [problem.path for problem in result.problems]) == ([], [str(root / "moved")])


def test_a_folder_that_moves_on_while_it_is_checked_is_a_problem(root, spy, scanner):
    make(root, "near/", "deep/down/moved/file")
    visits = []

    def move(folder):
        visits.append(folder.rstrip("/").rpartition("/")[2])
        if visits[-1] == "down":
            (root / "deep/down/moved").rename(root / "near/moved")
        elif visits[-1] == "near" and visits.count("near") == 2:
            (root / "near").rename(root / "far")

    spy.before = move
    result = scanner(root, cache=False).find_sync("**")
    assert (names(result), [problem.path for problem in result.problems]) == ([], [str(root / "near")])


@pytest.mark.parametrize("options", [{"cache": False}, {}, {"max_watches": 0}], ids=str)
@pytest.mark.parametrize("seed", seeds(100))
def test_a_complete_answer_holds_every_file_that_was_there_throughout(root, spy, scanner, options, seed):
    chance = random.Random(seed)
    folders = [root]
    for number in range(40):
        folders.append(chance.choice(folders) / f"d{number}")
        make(folders[-1], f"f{number}")

    def move_a_folder():
        folders = [root, *sorted(path for path in root.rglob("*") if path.is_dir())]
        moved = chance.choice(folders[1:])
        with suppress(OSError):
            moved.rename(chance.choice(folders) / chance.choice([moved.name, f"e{chance.randrange(10**9)}"]))

    shared, outcomes = scanner(root, workers=1, **options), set()
    spy.after = lambda folder: chance.random() < 0.04 and move_a_folder()
    for _ in range(80):
        move_a_folder()
        result = shared.find_sync("**", order=chance.choice(["none", "recent"]))
        outcomes.add(result.complete)
        assert not result.complete or {match.name for match in result} == {f"f{number}" for number in range(40)}
    assert outcomes == {False, True}

"""Matches, results and problems act as Python's own values, and every type has a name in `aioglob`."""

import ast
import errno
import inspect
import os
import pickle
import random
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import get_args

import pytest
from support.helpers import make, posix_only, repo, seeds

import aioglob


def test_a_match_is_equal_hashes_and_sorts_by_its_path_alone(root):
    make(root, "d/a", "d/b")
    bare, other = aioglob.find_sync("**", root, order="path")
    (with_stat,) = aioglob.find_sync("a", root / "d", stat=True)
    assert (bare.size, with_stat.size, bare.relative, with_stat.relative) == (None, 0, "d/a", "a")
    assert bare == with_stat and bare <= with_stat and bare >= with_stat
    assert not (bare < with_stat or bare > with_stat or bare != with_stat)
    assert len({bare, with_stat, other}) == 2
    assert sorted([other, with_stat]) == [bare, other]
    assert bare != bare.path
    with pytest.raises(TypeError):
        sorted([bare, bare.path])


@posix_only
def test_the_parts_of_a_name_are_those_of_pathlib(root):
    files = ["a", "a.b", "a.b.c", ".a", ".a.b", "a.", "..a", "...", "a..b", "a.b.", "back\\slash.x", "d.e/f"]
    for match in aioglob.find_sync("**", make(root, *files)):
        path = PurePath(match)
        assert (match.name, match.stem, match.suffix) == (path.name, path.stem, path.suffix)
        files.remove(match.relative)
    assert files == []


@posix_only
def test_a_match_below_the_top_of_the_file_system(root):
    (match,) = aioglob.find_sync(aioglob.escape(f"{make(root, 'a')}/a"), "/")
    assert (match.root, f"/{match.relative}") == ("/", match.path)


@pytest.mark.parametrize("order", ["none", "path", "recent"])
def test_a_result_holds_a_path_in_any_spelling(base, order):
    roots = [make(base / "one", "d/a.py", "same.py", "no.txt"), make(base / "two", "b.py", "same.py")]
    result = aioglob.find_sync("**/*.py", roots, order=order)
    (match,) = aioglob.find_sync("a.py", base / "one/d")
    for spelling in (match, match.path, Path(match), "d/a.py", Path("d/a.py"), "./d//a.py", "../one/d/a.py"):
        assert spelling in result
        assert spelling in pickle.loads(pickle.dumps(result))
        assert (result[result.index(spelling)], result.count(spelling)) == (match, 1)
    assert ("b.py" in result, result.count("same.py")) == (True, 2)
    for absent in ("a.py", "no.txt", "d", "", base / "two/d/a.py", None, 0, b"b.py", "total"):
        assert absent not in result
    with pytest.raises(ValueError, match="not among"):
        result.index(match, result.index(match) + 1)


def test_a_result_is_a_sequence(root):
    result = aioglob.find_sync("*", make(root, "a", "b", "c"), order="path")
    assert isinstance(result, Sequence)
    assert [match.name for match in reversed(result)] == ["c", "b", "a"]
    assert [match.name for match in result[::-2]] == ["c", "a"]
    assert sorted(random.Random(0).sample(result, 3)) == list(result)
    match result:
        case [first, *rest]:
            assert (first.name, len(rest)) == ("a", 2)
        case _:
            pytest.fail("a sequence pattern did not match")


def test_results_are_equal_whatever_their_stats(root, scanner):
    shared = scanner(make(root, "a", "d/b"))
    first, second = (shared.find_sync("**", order="path") for _ in range(2))
    assert first.stats != second.stats
    assert first == second
    assert first != shared.find_sync("**", order="path", limit=1) != shared.find_sync("*", order="path")


@pytest.mark.anyio
async def test_the_lists_of_a_batch_hold_paths_too(root):
    async with aioglob.watch("**", make(root, "d/a"), settle=0) as changes:
        batch = await anext(changes)
    assert ("d/a" in batch.added, root / "d/a" in batch.added, "d/a" in batch.removed) == (True, True, False)


def test_an_explanation_is_a_value(root, scanner):
    shared = scanner(repo(root, {".gitignore": "*.log"}, "a.log", "b.log"))
    why = shared.explain_sync("a.log")
    assert len({why, shared.explain_sync("a.log"), pickle.loads(pickle.dumps(why)), shared.explain_sync("b.log")}) == 2
    where = {"path": str(root / "a.log"), "at": str(root / "a.log"), "file": str(root / ".gitignore")}
    assert why.as_dict() == where | {"reason": "ignored", "line": 1, "rule": "*.log", "cause": None, "visible": False}


@posix_only
def test_a_problem_has_an_errno_only_where_a_system_call_failed(base, scanner):
    root = make(base / "root", {"utf16/.mcpignore": "x".encode("utf-16")}, "folder/.mcpignore/")
    make(root, links={"out": "..", "broken/.mcpignore": "nowhere"})
    result = scanner([root, base / "gone"]).within(missing_ok=True).find_sync("**", follow_symlinks=True)
    assert {os.path.relpath(each.path, root): (each.kind, each.errno) for each in result.problems} == {
        "../gone": ("missing", errno.ENOENT),
        "broken/.mcpignore": ("rule_file", errno.ENOENT),
        "folder/.mcpignore": ("rule_file", None),
        "out": ("link", None),
        "utf16/.mcpignore": ("rule_file", None),
    }
    assert list(result.as_dict()["problems"][0]) == ["path", "cause", "kind", "errno"]


@pytest.mark.parametrize("seed", seeds(100))
def test_every_order_is_that_of_one_plain_sort(root, seed):
    """There are enough files for many parts, and many share a size or a time."""
    chance = random.Random(seed)
    words = ["a", "a1", "a01", "a10", "a2", "a.b", "a-b", "B", "é", "9", "10"]
    folders = ["", *("".join(f"{word}/" for word in chance.choices(words, k=chance.randint(1, 3))) for _ in range(99))]
    paths = {f"{chance.choice(folders[:5] * 20 + folders)}{chance.choice(words)}{n % 50}.x" for n in range(3000)}
    make(root, {path: "x" * chance.randrange(9) for path in sorted(paths)})
    for path in chance.sample(sorted(paths), 2000):
        os.utime(root / path, (0, chance.choice([-5, 7, 7, 10**9 + chance.random(), 4 * 10**9])))
    for path in paths:
        if path.startswith(folders[1]):  # Whole folders without a recent file take a shorter way.
            os.utime(root / path, (0, chance.randrange(9)))
    status = {path: os.stat(root / path) for path in paths}

    def natural(path):
        return re.sub(r"\d+", lambda number: f"0{int(number[0]):09}", path)

    ranks = {
        "path": lambda path: 0,
        "natural": natural,
        "largest": lambda path: -status[path].st_size,
        "oldest": lambda path: status[path].st_mtime,
        "newest": lambda path: -status[path].st_mtime,
        "recent": lambda path: -status[path].st_mtime if 1.1e9 < status[path].st_mtime < 4e9 else 0,
    }
    assert {*ranks, "none"} == set(get_args(aioglob.Order))
    for order, rank in ranks.items():
        expected = [(path, status[path].st_size) for path in sorted(sorted(paths), key=rank)]
        for limit in (None, 1, 50, 1100):
            result = aioglob.find_sync("**", root, order=order, limit=limit, stat=True)
            assert [(match.relative, match.size) for match in result] == expected[:limit], (order, limit)


def public_annotations(name):
    """The annotations, as they are written, of a public function or of a class's public methods and fields."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(getattr(aioglob, name)))).body
    is_made_by_users = name in ("Scanner", "GlobTool")
    for member in definition.body if isinstance(definition, ast.ClassDef) else [definition]:
        if isinstance(member, ast.AnnAssign) and not member.target.id.startswith("_"):
            yield member.annotation
        elif hasattr(member, "returns") and (member.name[0] != "_" or (is_made_by_users and member.name == "__init__")):
            yield member.returns
            yield from (each.annotation for each in ast.walk(member.args) if isinstance(each, ast.arg))


def test_every_type_in_a_public_signature_can_be_imported():
    definitions = [name for name in aioglob.__all__ if inspect.isfunction(getattr(aioglob, name))]
    definitions += [name for name in aioglob.__all__ if inspect.isclass(getattr(aioglob, name))]
    written = " ".join(ast.unparse(each) for name in definitions for each in public_annotations(name) if each)
    standard = "Annotated Any AsyncGenerator Callable False Iterable None P Self Sequence T True Unpack"
    assert set(re.findall(r"\b[A-Z]\w*", written)) - set(standard.split()) <= set(aioglob.__all__)

"""A name that a pattern spells is named wherever it stands."""

import os
import random
import time

import pytest
from support.helpers import found, make, names, posix_only, repo, seeds
from support.random_projects import FILES, random_pattern, random_project

import aioglob


@pytest.fixture
def project(root):
    rules = {".gitignore": ".env\nout/\ndist/*\n!dist/keep.md\n", "web/.cache/.gitignore": "*"}
    files = [
        ".env", "README.md", "api/.env", "api/__pycache__/a.pyc", "api/venv/pyvenv.cfg", "api/venv/v.py",
        "dist/README.md", "dist/keep.md", "dist/lib/d.js", "out/.env", "out/kept.js", "out/out/o.js",
        "packages/a/out/a.js", "packages/b/out/b.js", "web/.cache/README.md", "web/node_modules/.env",
        "web/node_modules/express/e.js", "web/node_modules/x/node_modules/express/nested.js",
    ]  # fmt: skip
    return repo(root, rules, *files, tracked=["out/kept.js"])


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("**/.env", ".env api/.env"),
        ("*/.ENV", "api/.env"),
        ("**/.en[v]", ""),
        ("**/__pycache__/", "api/__pycache__"),
        ("**/node_modules/", "web/node_modules"),
        ("**/node_modules/express/*.js", "web/node_modules/express/e.js"),
        ("**/node_modules/**/*.js", "web/node_modules/express/e.js web/node_modules/x/node_modules/express/nested.js"),
        ("**/node_modules/*/node_modules/*/*", "web/node_modules/x/node_modules/express/nested.js"),
        ("**/express/*.js", ""),
        ("packages/*/out/*.js", "packages/a/out/a.js packages/b/out/b.js"),
        ("**/out/*.js", "out/kept.js packages/a/out/a.js packages/b/out/b.js"),
        ("o?t/out/*", ""),
        ("**/venv/*.py", "api/venv/v.py"),
        ("**/README.md", "README.md"),
        ("**/keep.md", "dist/keep.md"),
        ("**/lib/*.js", ""),
        ("**/dist/README.md", "dist/README.md"),
        ("**/dist/**/*.js", "dist/lib/d.js"),
        ("**/.cache/README.md", "web/.cache/README.md"),
        ("{dist/keep.md,**/README.md}", "README.md dist/keep.md"),
        ("{**/out/a.js,**/b.js}", "packages/a/out/a.js"),
    ],
)
def test_what_a_spelled_name_finds(project, scanner, pattern, expected):
    cached = scanner(project)
    assert found(pattern, project) == found(pattern, cached) == found(pattern, cached) == expected.split()


def test_an_exclude_names_nothing(project):
    assert found("**/.e*", project, exclude=["*", "!.env"]) == []


def test_a_named_file_is_not_counted_as_ignored(root):
    result = aioglob.find_sync(["**/a.log", "**/*.log"], repo(root, {".gitignore": "*.log"}, "d/a.log", "d/b.log"))
    assert (names(result), result.ignored_files) == (["d/a.log"], 1)


def test_a_name_is_named_again_below_a_folder_of_that_name(root):
    repo(root, {"build/.gitignore": "build/"}, "build/x/build/a.js")
    assert found("**/build/**/*.js", root) == ["build/x/build/a.js"]


def test_a_list_of_what_to_show_is_no_blanket_rule(root):
    repo(root, {".gitignore": "*\n!*/\n!*.py"}, "a.o", "src/a.o")
    assert found("**/a.o", root) == ["a.o", "src/a.o"]


@posix_only
def test_a_link_that_is_named_after_a_wildcard(root, base):
    make(base, "outside/o.js")
    links = {"a/node_modules/dep": "../../store/dep", "b/node_modules/dep": base / "outside"}
    repo(root, {".gitignore": "store\n.env"}, "store/dep/i.js", "shown/.env", "shown/x", links=links | {"l": "shown"})
    result = aioglob.find_sync("**/node_modules/dep/*.js", root)
    assert names(result) == ["a/node_modules/dep/i.js"]
    assert [problem.path for problem in result.problems] == [str(root / "b/node_modules/dep")]
    with pytest.raises(aioglob.OutsideRootError):
        found("b/node_modules/dep/*.js", root)
    assert found(["l/*", "?/.env"], root) == ["l/.env", "l/x"]


def test_naming_a_skipped_folder_lifts_only_the_skip_of_its_name(root):
    nested = "node_modules/.pnpm/a/node_modules/a/a.js"
    make(root, nested, "node_modules/b/__pycache__/b.js", "src/node_modules/c.js")
    assert found("node_modules/**/*.js", root) == found("**/*.js", root, path="node_modules") == [nested]
    assert found("**/*.js", root / "node_modules") == [nested.removeprefix("node_modules/")]
    assert found(["node_modules/*", "**/*.js"], root) == []


def test_a_conda_environment_is_skipped_unless_it_is_named(root, scanner):
    make(root, "env/conda-meta/history", "env/lib/dep.py", "notes/conda-meta", "notes/n.py")
    result = aioglob.find_sync("**/*.py", root)
    assert (names(result), result.ignored_dirs) == (["notes/n.py"], [str(root / "env")])
    assert found("*/", root) == ["notes"]
    assert found("env/**/*.py", root) == ["env/lib/dep.py"]
    assert found("**/*.py", root / "env") == ["lib/dep.py"]
    why = scanner(root).explain_sync("env/lib/dep.py")
    assert (why.reason, why.rule) == ("skipped", "conda-meta")


def test_fresh_build_output_comes_after_the_source(root):
    repo(root, {".gitignore": "out/\n.env"}, "out/new.js", "out/kept.js", "src/old.js", ".env", tracked=["out/kept.js"])
    for name, days in {"out/kept.js": 2, "src/old.js": 3}.items():
        os.utime(root / name, (0, time.time() - days * 86400))
    patterns = ["{out,src}/*.js", ".env"]
    by_recency = [match.relative for match in aioglob.find_sync(patterns, root)]
    assert by_recency == [".env", "out/kept.js", "src/old.js", "out/new.js"]
    assert names(aioglob.find_sync(patterns, root, limit=3)) == by_recency[:3]
    assert "out/new.js" in names(aioglob.find_sync(patterns, root, order="newest", limit=2))


@pytest.mark.parametrize("seed", seeds(20))
def test_several_patterns_find_what_each_finds_alone(root, seed):
    chance = random.Random(seed)
    random_project(root, chance)
    for _ in range(30):
        patterns = [random_pattern(chance, [*FILES, "*", "**", "*/"]) for _ in range(3)]
        assert found(patterns, root) == sorted({path for each in patterns for path in found(each, root)}), patterns


@pytest.mark.parametrize("seed", seeds(20))
def test_what_only_a_named_folder_shows_comes_last(root, seed):
    chance = random.Random(seed)
    random_project(root, chance)
    for_wildcards = set(found("**", root, kind="any"))
    for _ in range(30):
        patterns = [random_pattern(chance, ["*", "**", "*.js"]) for _ in range(2)]
        result = aioglob.find_sync(patterns, root, kind="any")
        is_revealed = [match.relative not in for_wildcards for match in result]
        assert is_revealed == sorted(is_revealed), patterns

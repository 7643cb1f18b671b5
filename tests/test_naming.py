"""A name that a pattern spells is named wherever it stands."""

import random

import pytest
from helpers import found, make, names, posix_only, repo, seeds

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
        ("**/node_modules/**/*.js", "web/node_modules/express/e.js"),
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


@pytest.mark.parametrize("seed", seeds(20))
def test_several_patterns_find_what_each_finds_alone(root, seed):
    chance = random.Random(seed)
    folders, files = ["a", "b", "out", "node_modules"], [".env", "x.js", "y.log"]
    paths = {"/".join([*chance.choices(folders, k=chance.randint(0, 4)), chance.choice(files)]) for _ in range(80)}
    repo(root, {".gitignore": "out/\n.env\n*.log\nb/b/\n"}, *paths, tracked=chance.sample(sorted(paths), 6))
    for _ in range(30):
        patterns = [
            "/".join(
                [*chance.choices([*folders, "*", "**", "**"], k=chance.randint(0, 3)), chance.choice([*files, "*"])]
            )
            for _ in range(3)
        ]
        assert found(patterns, root) == sorted({path for each in patterns for path in found(each, root)}), patterns

"""`Scanner.filter` keeps the paths that `find` would list, whether or not they exist."""

import errno
import os
import random
from functools import partial
from pathlib import Path

import pytest
from support.helpers import cancelled_after, found, make, not_on_windows, posix_only, repo, seeds, without_privileges
from support.random_projects import FILES, FOLDERS, random_pattern, random_project

from aioglob._fs.reader import Reader


@pytest.fixture
def project(root, scanner):
    rules = {".gitignore": "*.log\nout/\ndata/*\n", "src/.gitignore": "local.py", "src/.mcpignore": "secret*"}
    files = ["a.py", "b.log", "kept.log", "src/c.py", "src/local.py", "src/secret.py", "node_modules/d.py", "notes"]
    return scanner(repo(root, rules, *files, tracked=["kept.log"]))


@pytest.mark.anyio
async def test_paths_come_back_as_they_were_given_and_in_their_order(root, project):
    kept = [root / "src/c.py", "a.py", Path("a.py"), "./src//c.py", "src/../a.py", "a.py", str(root / "kept.log")]
    left_out = ["b.log", "src/local.py", "src/secret.py", "node_modules/d.py", "src", "", ".", root, "../a.py", "/a.py"]
    answer = await project.filter(iter([*left_out[:4], *kept, *left_out[4:]]), "**")
    assert list(map(id, answer)) == list(map(id, kept))
    assert await project.filter([], "**") == []
    assert await project.filter("a.py", "*.py") == ["a.py"]


@pytest.mark.parametrize(
    ("pattern", "options", "kept", "left_out"),
    [
        (
            "**/*.py",
            {},
            "gone.py gone/x/y.py notes/was.py",
            "gone.py/ out/x.py src/gone/local.py gone/node_modules/x.py",
        ),
        ("**", {}, "src/gone", "gone.log src/secret2 src/secrets/x data/x .git/x"),
        ("**/", {}, "gone/ src/ src/. notes/ gone/x/", "gone out/ notes"),
        ("**", {"kind": "dir"}, "src src/ gone/ gone/x/", "gone a.py"),
        ("{out,data}/*", {}, "out/x.log data/x", "data/x.log out/deep/x"),
        ("**", {"path": "SRC", "exclude": "x*", "max_depth": 2}, "src/a src/b/c", "a src/x src/b/c/d"),
        ("../*.py", {"path": "src"}, "a.py gone.py", "src/c.py"),
        ("**", {"hidden": False, "respect_git_ignore": False}, "b.log out/x", ".gitignore .gone/x src/secret2"),
    ],
)
def test_what_is_missing_is_judged_as_a_file_or_with_a_slash_as_a_folder(project, pattern, options, kept, left_out):
    assert project.filter_sync([*left_out.split(), *kept.split()], pattern, **options) == kept.split()


def test_a_tracked_file_stays_a_match_once_it_is_deleted(root, project):
    (root / "kept.log").unlink()
    assert project.filter_sync(["kept.log", "other.log"], "*.log") == ["kept.log"]


@pytest.mark.parametrize(("pattern", "count"), [("**", 10_000), ("**/!(*.tmp)", 10_000), ("**/+(+(?)|x)", 400)])
def test_a_crowded_folder_is_judged_in_full(root, scanner, pattern, count):
    paths = [f"gone/{number:040}" for number in range(count)]
    assert scanner(root).filter_sync(paths, pattern) == paths


def test_several_roots(base, root, scanner):
    other = make(base / "other", "b.py")
    repo(root, {".gitignore": "a.py\ngone.py\nout/"}, "a.py", "out/c.py")
    shared = scanner([root, other, root / "out"])
    paths = ["a.py", "b.py", "c.py", "gone.py", root / "gone.py", other / "a.py", root / "out/c.py"]
    assert shared.filter_sync(paths, "**/*.py") == ["b.py", "c.py", "gone.py", other / "a.py", root / "out/c.py"]


@posix_only
def test_links(base, root, scanner):
    make(base, "outside/x", links={"alias": "root"})
    shared = scanner(make(root, "d/e/x", links={"in": "d/e", "out": "../outside"}))
    paths = ["in", "out", "in/x", "in/gone", "out/x", "in/../x", base / "alias/d/e/x"]
    assert shared.filter_sync(paths, "**") == ["in", "out", base / "alias/d/e/x"]
    assert shared.filter_sync(paths, "{in,out}/*") == ["in/x", "in/gone"]
    assert shared.within(".").filter_sync(paths, "*") == ["in"]


@posix_only
def test_a_name_that_the_system_finds_under_another_spelling_has_its_folders_rules(root, scanner, monkeypatch):
    """As on macOS, the listing lacks the spelling that is asked about."""
    make(root, {"Docs/.mcpignore": "secret"}, "Docs/secret", "Docs/public")
    list_folders = Reader.list_folders

    def in_lower_case(*arguments):
        listed = list_folders(*arguments)
        return listed._replace(page=listed.page._replace(subfolders=list(map(str.lower, listed.page.subfolders))))

    monkeypatch.setattr(Reader, "list_folders", in_lower_case)
    assert scanner(root).filter_sync(["Docs/secret", "Docs/public"], "**") == ["Docs/public"]


def test_it_reads_only_the_folders_on_the_way(root, spy, scanner):
    assert scanner(make(root, "a/b/c/x", "a/d/x", "e/x")).filter_sync(["a/b/x", "f/g/x"], "**") == ["a/b/x", "f/g/x"]
    assert spy.read_below(root) == [".", "a", "a/b"]


@posix_only
def test_an_unreadable_folder_raises_only_if_it_is_on_the_way(root, scanner):
    make(root, "open/a", "shut/deep/a", {"odd/.mcpignore": "a".encode("utf-16")}, links={"link": "shut/deep"})
    (root / "shut").chmod(0)
    shared = scanner(root)
    with without_privileges():
        assert shared.filter_sync(["open/a"], "**") == ["open/a"]
        for asked, paths, pattern, options, at in [
            (shared, ["open/a", "shut/deep/a"], "**", {}, "shut"),
            (shared, ["shut/deep/a"], "*", {"path": "shut/deep"}, "shut"),
            (shared, ["link/a"], "link/*", {}, "shut"),
            (shared, ["odd/a"], "**", {}, "odd"),
            (shared.within("shut/deep"), ["a"], "*", {}, "shut/deep"),
        ]:
            with pytest.raises(PermissionError) as caught:
                asked.filter_sync(paths, pattern, **options)
            assert caught.value.filename == str(root / at)


@pytest.mark.anyio
async def test_a_timeout_raises_and_a_cancellation_ends_it(root, spy, scanner):
    shared = scanner(make(root, "slow/a", "quick/a"))
    spy.hang_on("slow")
    scope = await cancelled_after(spy.hanging.wait, shared.filter(["slow/a"], "**"))
    assert scope.cancelled_caught
    with pytest.raises(TimeoutError):
        await shared.filter(["quick/a", "slow/a"], "**", timeout=0.1)


def test_what_is_refused(project):
    for option in ("min_size", "modified_after", "limit", "order"):
        with pytest.raises(TypeError, match="unknown option"):
            project.filter_sync(["a.py"], "*", **{option: 1})
    for paths in ([b"a.py"], [None], 7):
        with pytest.raises(TypeError, match="paths"):
            project.filter_sync(paths, "*")
    with pytest.raises(ValueError, match="NUL"):
        project.filter_sync(["a\0"], "*")
    with pytest.raises(FileNotFoundError):
        project.filter_sync(["a.py"], "*", path="gone")
    for path in ("x" * 256, "x/" * 3000):
        with pytest.raises(OSError, match="too long") as caught:
            project.filter_sync([path], "**")
        assert caught.value.errno == errno.ENAMETOOLONG


@not_on_windows
def test_a_huge_folder_is_not_listed_for_one_name(root, spy, scanner, monkeypatch):
    monkeypatch.setattr("aioglob._ask.judge._HUGE_FOLDER_BYTES", 0)
    shared = scanner(repo(root, {"in/.mcpignore": "b", "in/.gitignore": "c"}, "in/a", "in/b", "in/c"))
    assert shared.filter_sync(["in/a", "in/b", "in/c", "in/gone"], "**") == ["in/a", "in/gone"]
    assert "in" not in spy.read_below(root)


@pytest.mark.parametrize("seed", seeds(10))
def test_it_agrees_with_find_also_after_files_are_deleted(root, scanner, monkeypatch, seed):
    if seed % 2:  # Every folder that is not in the cache is then judged without a listing.
        monkeypatch.setattr("aioglob._ask.judge._HUGE_FOLDER_BYTES", 0)
        monkeypatch.setattr("aioglob._ask.judge._FEW_NAMES", 1000)
        scanner = partial(scanner, cache=False)
    chance = random.Random(seed)
    random_project(root, chance)
    make(root, {".mcpignore": "keep/*.js", ".ignore": "a/a/"})
    if os.name == "posix":
        make(root, links={f"{folder}/link": f"../{chance.choice(FOLDERS)}" for folder in ("a", "b", "data")})
    shared = scanner(root)
    everything = {"respect_git_ignore": False, "respect_skip_dirs": False, "exclude": ".git", "kind": "any"}
    paths = found(["**", "*/link/**"], scanner(root, ignore_files=()), **everything)
    answers = []
    for _ in range(25):
        patterns = [random_pattern(chance, [*FILES, "*", "**", "*/", "link/*"]) for _ in range(chance.randint(1, 2))]
        options = {
            "kind": chance.choice(["file", "file", "dir", "any"]),
            "exclude": chance.choice([(), (), "out", "**/b/*.js"]),
            "max_depth": chance.choice([None, None, 3]),
            "path": chance.choice([None, None, ["a", "a/..", "b"]]),
        } | {name: chance.random() < 0.25 for name in ("follow_symlinks", "respect_search_rules")}
        listed = set(found(patterns, shared, **options))
        asked = chance.sample(paths, chance.choice([5, len(paths)]))
        assert shared.filter_sync(asked, patterns, **options) == [path for path in asked if path in listed], patterns
        answers.append((patterns, options, listed))

    files = [path for path in paths if os.path.basename(path) in FILES]
    for path in chance.sample(files, len(files) // 2):
        (root / path).unlink(missing_ok=True)
    for folder, _, _ in os.walk(root, topdown=False):
        is_deep = len(Path(folder).relative_to(root).parts) > 1 and ".git" not in folder
        if is_deep and not os.listdir(folder):
            os.rmdir(folder)
    for patterns, options, listed in answers:
        assert shared.filter_sync(files, patterns, **options) == [path for path in files if path in listed], patterns

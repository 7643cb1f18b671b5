"""`respect_search_rules`: `.ignore` files, and `.gitignore` files outside a repository."""

import pytest
from support.helpers import found, make, names, posix_only, repo, searched

import aioglob


@pytest.fixture
def project(root):
    rules = {
        ".gitignore": "*.log\nout/\nshown/\n",
        ".ignore": "gen/\n*.min.js\n!keep.log\n!shown/\n!node_modules/\n!secret\n",
        "src/.gitignore": "!*.min.js\nkeep.log\n",
        "src/lib/.ignore": "!b.min.js\n",
    }
    files = [
        "gen/api.js", "gen/x.min.js", "gen/x.log", "node_modules/n.js", "out/kept.js", "out/kept.min.js", "secret",
        "shown/s.js", "src/a.js", "src/a.min.js", "src/keep.log", "src/lib/b.min.js", "src/x.log",
    ]  # fmt: skip
    return repo(root, rules, *files, tracked=["gen/api.js", "src/a.min.js", "out"])


def test_dot_ignore_outranks_git_and_hides_tracked_files(project, scanner):
    shared = scanner(project, deny="secret")
    plain = ["gen/api.js", "gen/x.min.js", "out/kept.js", "out/kept.min.js", "src/a.js", "src/a.min.js"]
    for _ in range(2):
        assert found("**/[!.]*", shared) == [*plain, "src/lib/b.min.js"]
        result = shared.find_sync("**/[!.]*", respect_search_rules=True)
        assert names(result) == ["out/kept.js", "shown/s.js", "src/a.js", "src/keep.log", "src/lib/b.min.js"]
        assert result.ignored_files == 3
        assert result.ignored_dirs == [str(project / name) for name in (".git", "gen", "node_modules")]


def test_naming_lifts_only_the_kind_of_rule_that_hides_the_name(project):
    assert searched("gen/*", project) == searched("*", project, path="gen") == ["gen/api.js", "gen/x.min.js"]
    assert searched("out/*", project) == ["out/kept.js"]
    assert searched("**/a.min.js", project) == ["src/a.min.js"]
    assert searched("**", project, respect_git_ignore=False) == found("**", project, respect_git_ignore=False)


def test_the_rules_apply_from_the_repositorys_top(project):
    assert searched("*.js", project / "src") == ["a.js"]
    assert searched("*.js", project / "gen") == ["api.js", "x.min.js"]
    repo(project / "nested", "n.js", "n.min.js")
    assert searched("nested/*", project) == ["nested/n.js"]


def test_explain_agrees_with_the_search(project, scanner):
    shared = scanner(project)
    for path, expected in {
        "gen/api.js": ("ignored", ".ignore", "gen/", "gen"),
        "out/kept.js": ("tracked", ".gitignore", "out/", "out"),
        "out/kept.min.js": ("ignored", ".ignore", "*.min.js", "out/kept.min.js"),
    }.items():
        why = shared.explain_sync(path, respect_search_rules=True)
        reason, file, rule, at = expected
        assert (why.reason, why.file, why.rule, why.at) == (reason, str(project / file), rule, str(project / at))
        assert shared.explain_sync(path).visible
    everything = shared.find_sync("**", kind="any", respect_git_ignore=False, respect_skip_dirs=False)
    visible = [match for match in everything if shared.explain_sync(match, respect_search_rules=True).visible]
    assert names(visible) == searched("**", shared, kind="any")


def test_gitignore_applies_from_the_root_down_to_a_repository(root, scanner):
    make(root, {".gitignore": "*.js", "p/.gitignore": "*.log\ncoverage/"}, "p/a.js", "p/d/a.log", "p/coverage/c")
    repo(root / "p/clone", "b.log")
    assert searched("**/[!.]*", root / "p") == ["a.js", "clone/b.log"]
    assert len(found("**/[!.]*", root / "p")) == 4
    assert scanner(root / "p").explain_sync("d/a.log", respect_search_rules=True).rule == "*.log"


@pytest.mark.parametrize("file", [".gitignore", ".ignore"])
def test_the_roots_own_blanket_rule_is_lifted(root, scanner, file):
    make(root, {file: "*\n*.log", f"d/{file}": "*"}, "a", "a.log", "d/b", "e/c")
    assert searched("**/[!.]*", root) == ["a", "e/c"]
    assert searched("d/?", root) == ["d/b"]
    assert scanner(root).explain_sync("e/c", respect_search_rules=True).visible


@pytest.mark.parametrize("content", ["é.txt\nb", "\ufeffé.txt\r\nb\r\n", "é.txt  \nb \n"])
def test_dot_ignore_as_people_save_it(root, content):
    assert searched("[!.]*", make(root, {".ignore": content}, "é.txt", "b", "c")) == ["c"]


@pytest.mark.parametrize(
    ("rules", "hidden"),
    [
        ("*.{js,map}", "a.js a.map d/a.js"),
        ("\ufeff*.{js,map} \r\n!{d,e}/*.js\r\n", "a.js a.map"),
        ("a.{m{ap,d},py}", "a.map a.py"),
        ("{a.js,d/b}", "a.js"),
        ("{d}/", "d/a.js"),
        ("a{,.py}", "a.py"),
        ("\\{x\\}", "{x}"),
        ("{x", "{x"),
    ],
)
def test_braces_in_dot_ignore_are_read_as_ripgrep_reads_them(root, rules, hidden):
    files = ["a", "a.js", "a.map", "a.py", "d/a.js", "{x", "{x}"]
    make(root, {".ignore": rules}, *files)
    assert searched("**/[!.]*", root) == [name for name in files if name not in hidden.split()]


def test_braces_mean_nothing_in_gitignore(root):
    assert searched("[!.]*", make(root, {".gitignore": "a.{c,h}"}, "a.c", "a.{c,h}")) == ["a.c"]


def test_braces_past_their_limit_are_a_problem_at_every_query(root, scanner):
    shared = scanner(make(root, {".ignore": "{a,b}" * 40 + "\nc"}, "c", "d"))
    for _ in range(2):
        result = shared.find_sync("?", respect_search_rules=True)
        assert (names(result), [problem.path for problem in result.problems]) == (["d"], [str(root / ".ignore")])


@posix_only
def test_dot_ignore_may_be_a_link_that_stays_inside_the_roots(root, base, scanner):
    make(base, {"elsewhere": "b"})
    links = {"in/.ignore": "../rules", "out/.ignore": "../../elsewhere", "shy/.ignore": "../secret"}
    files = [f"{folder}/{name}" for folder in ("in", "out", "shy") for name in "ab"]
    shared = scanner(make(root, {"rules": "b", "secret": "b"}, *files, links=links), deny="secret")
    result = shared.find_sync("*/?", respect_search_rules=True)
    assert names(result) == ["in/a", "out/a", "out/b", "shy/a", "shy/b"]
    assert [problem.path for problem in result.problems] == [str(root / "out/.ignore")]
    make(root, {"rules": "a"})
    assert searched("in/?", shared) == ["in/b"]
    assert searched("?", shared.within("in")) == ["a", "b"]


@pytest.mark.anyio
async def test_a_watch_follows_the_search_rules(root):
    async with aioglob.watch("*.js", make(root, "a.js", "b.js"), respect_search_rules=True, settle=0) as changes:
        assert names((await anext(changes)).added) == ["a.js", "b.js"]
        make(root, {".ignore": "a.js"})
        assert names((await anext(changes)).removed) == ["a.js"]

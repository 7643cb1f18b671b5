"""Deny files apply from the repository's top down, so serving a subfolder lifts none of them."""

import pytest
from support.helpers import found, git, make, names, posix_only, repo

import aioglob


@pytest.mark.parametrize("options", [{}, {"respect_git_ignore": False, "respect_skip_dirs": False}])
def test_deny_files_above_the_root_apply_whatever_the_options(root, scanner, options):
    rules = {".mcpignore": "*.key\n/web/app/private/", "web/.mcpignore": "!public.key"}
    repo(root, rules, "web/app/a.key", "web/app/public.key", "web/app/private/p", "web/app/a")
    served = scanner(root / "web/app")
    assert found(["**", "a.key", "private/p"], served, **options) == ["a", "public.key"]
    make(root, {".mcpignore": "a"})
    assert found("**", served, **options) == ["a.key", "private/p", "public.key"]


def test_outside_a_repository_nothing_above_the_root_is_read(root):
    assert found("*", make(root, {".mcpignore": "*.key"}, "app/a.key") / "app") == ["a.key"]


def test_serving_a_submodule_lifts_none_either(root, base):
    library = repo(base / "library", "a.key", "a", tracked=["a.key", "a"])
    git(library, "commit", "-m", "Add the files")
    repo(root, {".mcpignore": "*.key"})
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "../library", "library")
    assert found("*", root / "library") == ["a"]


def submodule_with_a_git_folder(root, base):
    git(repo(base / "library", "a.key", "a", tracked=["a.key", "a"]), "commit", "-m", "Add the files")
    repo(root, {".mcpignore": "*.key"})
    git(root, "clone", "-q", "../library", "lib")
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
    assert (root / "lib/.git").is_dir()
    make(root, "lib/src/b.key", "lib/src/b")


@pytest.mark.parametrize("sign", ["all", "index", ".gitmodules", ".git"])
@pytest.mark.parametrize("is_index_corrupt", [False, True])
def test_any_one_sign_of_a_submodule_is_enough(root, base, sign, is_index_corrupt):
    submodule_with_a_git_folder(root, base)
    if sign == ".git":
        git(root, "submodule", "absorbgitdirs")
    if sign in (".gitmodules", ".git"):
        git(root, "update-index", "--force-remove", "lib")
    if sign in ("index", ".git"):
        (root / ".gitmodules").unlink()
    if is_index_corrupt:
        (root / ".git/index").write_bytes(b"nonsense" * 10)
    for served, visible in (("lib", ["a", "src/b"]), ("lib/src", ["b"])):
        result = aioglob.find_sync("**", root / served, ignore_files=".mcpignore")
        if sign == "index" and is_index_corrupt:  # No sign is left, and the answer says so.
            assert [problem.kind for problem in result.problems] == ["rule_file"]
        else:
            assert (names(result), result.complete) == (visible, True)


@posix_only
def test_an_unrelated_repository_or_a_worktree_inside_another_starts_afresh(root, base):
    submodule_with_a_git_folder(root, base)
    assert found("*", repo(root / "other", "a.key")) == ["a.key"]
    git(root, "commit", "-m", "Add the submodule")
    git(root, "worktree", "add", "-q", "copy")
    assert found("*.key", make(root / "copy", "a.key")) == ["a.key"]


@posix_only
def test_one_may_include_or_link_to_any_file_of_the_repository(root, base, scanner):
    rules = {".clineignore": "!include rules/first", "rules/first": "a", "rules/second": "b"}
    repo(root, rules, "app/a", "app/b", "app/c", links={".mcpignore": "rules/second"})
    served = scanner(root / "app", ignore_files=[".mcpignore", ".clineignore"])
    assert found("*", served) == ["c"]
    make(base, {"elsewhere": "c", "root/.clineignore": "!include ../elsewhere"})
    result = served.find_sync("*")
    assert (names(result), [problem.path for problem in result.problems]) == ([], [str(root / "app")])


@pytest.mark.parametrize("rules", ["app/", "web", "app".encode("utf-16")])
def test_a_root_that_is_denied_has_a_problem_which_names_no_file(root, scanner, rules):
    repo(root, {".mcpignore": rules}, "web/app/alice/a")
    served = scanner(root / "web/app")
    for asked in (served, served.within("alice")):
        result = asked.find_sync("**")
        (problem,) = result.problems
        assert (names(result), problem.path) == ([], asked.roots[0])
        assert ".mcpignore" not in problem.cause
    assert "deny file above" in served.find_sync("**", path="alice").problems[0].cause


@pytest.mark.parametrize("rules", ["*.key", "app", "*.key".encode("utf-16")])
def test_it_is_never_named_to_a_model_or_tenant(root, scanner, rules):
    repo(root, {".mcpignore": rules}, "app/alice/a.key")
    served = scanner(root / "app")
    assert ".mcpignore" not in repr(served.within("alice").explain_sync("a.key"))
    for arguments in ({"pattern": "alice/a.key"}, {"pattern": "**/*.key"}, {"pattern": "*", "path": "alice"}):
        answer = aioglob.GlobTool(served, timeout=30).call_sync(arguments)
        assert ".mcpignore" not in repr(answer)
        assert not answer.data.get("results")


@pytest.mark.anyio
async def test_a_watch_follows_a_deny_file_above(root):
    repo(root, "app/a", "app/b")
    async with aioglob.watch("*", root / "app", settle=0, poll_interval=0.05, ignore_files=".mcpignore") as changes:
        assert names((await anext(changes)).added) == ["a", "b"]
        make(root, {".mcpignore": "b"})
        assert names((await anext(changes)).removed) == ["b"]

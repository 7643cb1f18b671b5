"""Under the search rules, a linked worktree is skipped if it lies inside another work tree of its repository."""

import pytest
from support.helpers import found, git, make, names, posix_only, repo, searched
from support.watching import Consumer

COPY = ".claude/worktrees/fix-1"
ORIGINAL = ["core/plan.go"]
BOTH = [f"{COPY}/core/plan.go", "core/plan.go"]

pytestmark = posix_only


def committed(folder):
    repo(folder, "core/plan.go", tracked=["core"])
    git(folder, "commit", "-qm", "first")
    return folder


def add_worktree(top, path):
    git(top, "worktree", "add", "-q", "--detach", path)


@pytest.fixture
def project(root):
    add_worktree(committed(root), COPY)
    return root


def test_a_worktree_with_relative_paths_is_skipped(root):
    layout = {
        f"{COPY}/.git": "gitdir: ../../../.git/worktrees/fix-1\n",
        ".git/worktrees/fix-1/HEAD": "ref: refs/heads/fix-1\n",
        ".git/worktrees/fix-1/commondir": "../..\n",
        ".git/worktrees/fix-1/gitdir": f"../../../{COPY}/.git\n",
    }
    make(repo(root, *BOTH), layout)
    assert searched("**/plan.go", root) == ORIGINAL
    # Git would not take the folder for a worktree now, and so it is an ordinary folder.
    (root / ".git/worktrees/fix-1/HEAD").unlink()
    assert searched("**/plan.go", root) == BOTH


@pytest.mark.parametrize("is_in_the_index", [False, True])
def test_every_query_takes_it_for_a_skipped_folder(project, confined, is_in_the_index):
    if is_in_the_index:
        git(project, "add", "-A")
    shared = confined(project)
    for _ in range(2):
        result = shared.find_sync("**/plan.go", respect_search_rules=True)
        assert (names(result), result.ignored_files, result.complete) == (ORIGINAL, 0, True)
        assert sorted(result.ignored_dirs) == [str(project / COPY), str(project / ".git")]
        assert found("**/plan.go", shared) == BOTH
    assert searched("**/", shared) == [".claude", ".claude/worktrees", "core"]
    assert shared.filter_sync([*BOTH, f"{COPY}/new.go"], "**", respect_search_rules=True) == ORIGINAL
    assert names(shared.nearest_sync("plan.go", respect_search_rules=True)) == ORIGINAL
    for path in (COPY, BOTH[0]):
        why = shared.explain_sync(path, respect_search_rules=True)
        assert (why.reason, why.at, why.rule) == ("skipped", str(project / COPY), None)
        assert "is skipped: a linked worktree" in str(why)
        assert shared.explain_sync(path).visible


def test_it_is_searched_if_it_is_named_or_skips_are_off(project, scanner):
    make(project / COPY, {".gitignore": "out/\n"}, "out/plan.go")
    in_the_copy = BOTH[:1]
    assert searched(f"{COPY}/**/plan.go", project) == searched("**/fix-1/**/plan.go", project) == in_the_copy
    assert searched("**/plan.go", project, path=COPY) == searched("*.go", project, path=f"{COPY}/core") == in_the_copy
    assert searched("**/fix-1/", project) == [COPY]
    assert searched(".claude/**/plan.go", project) == searched("**/plan.go", project / ".claude") == []
    assert searched("**/plan.go", project / COPY) == ORIGINAL
    assert searched("**/plan.go", project / COPY / "core") == ["plan.go"]
    assert searched("**/plan.go", project, respect_git_ignore=False) == ORIGINAL
    assert searched("**/plan.go", project, respect_skip_dirs=False) == BOTH
    assert searched("**/plan.go", scanner(project, skip_dirs=["tmp"])) == BOTH
    with_both_roots = scanner([project, project / COPY])
    assert searched("**/plan.go", with_both_roots) == BOTH
    assert with_both_roots.explain_sync(BOTH[0], respect_search_rules=True).visible


def test_an_ignored_worktree_stays_ignored(project, scanner):
    make(project, {".gitignore": "worktrees/\n"})
    assert scanner(project).explain_sync(BOTH[0], respect_search_rules=True).rule == "worktrees/"
    assert searched(".claude/worktrees/**/plan.go", project) == []
    assert searched(f"{COPY}/**/plan.go", project) == BOTH[:1]
    git(project, "add", "-f", COPY)
    assert searched("**/plan.go", project) == ORIGINAL


def test_only_a_work_tree_of_the_same_repository_counts(project, base):
    other = committed(base / "other")
    add_worktree(other, project / "guest")
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", other, "lib")
    add_worktree(project / "lib", project / "lib-next")
    add_worktree(project / "lib", project / "lib/inner")
    add_worktree(project, project / "guest/ours")
    add_worktree(project, base / "beside")
    add_worktree(project, base / "beside/inner")
    tops = ["beside", "other", "root", "root/guest", "root/lib-next", "root/lib"]
    assert searched("**/plan.go", base) == [f"{top}/core/plan.go" for top in tops]
    assert searched("**/plan.go", base / "beside") == ORIGINAL


@pytest.mark.parametrize("clone", [".bare", ".git", "shop.git"])
def test_the_worktrees_of_a_bare_clone_are_searched(root, base, clone):
    git(root, "clone", "-q", "--bare", committed(base / "origin"), clone)
    if clone == ".bare":
        make(root, {".git": "gitdir: ./.bare\n"})
    add_worktree(root / clone, root / "main")
    add_worktree(root / clone, root / "main/inner")
    assert searched("**/plan.go", root) == ["main/core/plan.go"]


def test_a_tenant_without_the_rules_of_git_learns_nothing_of_a_repository_outside(project, scanner):
    tenant = scanner(project).within(".claude")
    assert searched("**/plan.go", tenant) == []
    assert searched("**/plan.go", tenant, respect_git_ignore=False) == ["worktrees/fix-1/core/plan.go"]
    assert searched("**/plan.go", scanner(project.parent).within("root"), respect_git_ignore=False) == ORIGINAL


@pytest.mark.parametrize("top", [".", "inner"])
def test_without_the_rules_of_git_an_index_outside_decides_nothing_for_a_tenant(base, scanner, top):
    repo(base / "other", "node_modules/tracked.js", tracked=["node_modules/tracked.js"])
    make(base / "tenant" / top, {".git": f"gitdir: {base.as_posix()}/other/.git\n"}, "node_modules/tracked.js")
    tenant = scanner(base).within("tenant")
    assert len(tenant.find_sync("**/*.js")) == 1
    assert len(tenant.find_sync("**/*.js", respect_git_ignore=False)) == 0


@pytest.mark.anyio
async def test_the_cache_and_a_watch_follow_a_worktree_that_comes_and_goes(root, scanner):
    shared = scanner(committed(root))
    async with shared.watch("**/*.go", respect_search_rules=True, settle=0, debounce=0.01) as changes:
        consumer = Consumer(changes)

        async def agree_on(expected):
            assert names(await shared.find("**/*.go", respect_search_rules=True)) == expected
            await consumer.until(expected)

        await agree_on(ORIGINAL)
        add_worktree(root, COPY)
        make(root, "last.go")
        await agree_on([*ORIGINAL, "last.go"])
        # Nothing changes in the copy itself, but the copy stops being a worktree and then is one again.
        (root / ".git/worktrees").rename(root / ".git/aside")
        await agree_on([*BOTH, "last.go"])
        (root / ".git/aside").rename(root / ".git/worktrees")
        await agree_on([*ORIGINAL, "last.go"])
        git(root, "worktree", "remove", COPY)
        make(root, BOTH[0])
        await agree_on([*BOTH, "last.go"])

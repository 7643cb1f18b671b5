"""The five layers: denied, tracked, named, ignored, skipped."""

import os
from dataclasses import replace

import pytest
from helpers import found, make, names, repo, without_privileges

import aioglob


@pytest.fixture
def project(root):
    files = [
        ".env", "src/a.js", "src/a.log", "out/app.js", "out/x.log", "out/notes.md", "out/kept.md",
        "out/node_modules/n.js", "node_modules/react/i.js", "node_modules/react/r.log", "node_modules/patched/p.js",
        "build/b.js",
    ]  # fmt: skip
    repo(
        root,
        {".gitignore": ".env\nout/\n*.log\n"},
        *files,
        tracked=["out/kept.md", "node_modules/patched/p.js"],
    )
    repo(root / "out/clone", {".gitignore": "hidden.js"}, "hidden.js", "shown.js")
    return root


@pytest.mark.parametrize(
    ("pattern", "options", "expected"),
    [
        ("**/*.js", {}, "build/b.js node_modules/patched/p.js src/a.js"),
        ("**/*.md", {}, "out/kept.md"),
        (".env", {}, ".env"),
        (".ENV", {}, ".env"),
        ("{.env,src/a.log}", {}, ".env src/a.log"),
        ("**/.env", {}, ""),
        (".en?", {}, ""),
        ("src/*.log", {}, ""),
        ("out/**/*.{js,log}", {}, "out/app.js out/clone/shown.js out/x.log"),
        ("*.{js,log}", {"path": "out"}, "out/app.js out/x.log"),
        ("out/node_modules/*", {}, "out/node_modules/n.js"),
        ("node_modules/react/*", {}, "node_modules/react/i.js"),
        ("o?t/*", {}, "out/kept.md"),
        (["out/*.js", "**/*.md"], {}, "out/app.js out/kept.md"),
        (["out/*.md", "**/*.md"], {}, "out/kept.md out/notes.md"),
        ("out/*.js", {"exclude": "out"}, ""),
        ("**/*.log", {"respect_git_ignore": False}, "out/x.log src/a.log"),
        ("**/p.js", {"respect_git_ignore": False}, "node_modules/patched/p.js"),
        ("**/i.js", {"respect_skip_dirs": False}, "node_modules/react/i.js"),
        ("*/*/", {}, "node_modules/patched"),
        ("out/clone/", {}, "out/clone"),
        (".git/HEAD", {}, ".git/HEAD"),
    ],
)
def test_layers(project, pattern, options, expected):
    assert found(pattern, project, **options) == expected.split()


def test_what_was_left_out_is_reported(project):
    result = aioglob.find_sync("**/*.log", project)
    assert result.ignored_files == 2
    left_out = [os.path.relpath(path, project) for path in result.ignored_dirs]
    assert left_out == [".git", "node_modules/react", "out/clone", "out/node_modules"]
    assert aioglob.find_sync("src/*", project).ignored_dirs == []


def test_ignored_folders_are_never_read(root, spy):
    repo(root, {".gitignore": "out"}, "out/deep/a", "node_modules/b", "src/c")
    assert found("**/?", root) == ["src/c"]
    assert spy.read_below(root) == [".", "src"]


def test_outside_a_repository_some_names_are_skipped_only_at_the_top(root, scanner):
    make(root, "dist/a", "pkg/dist/b", "pkg/__pycache__/c", "pkg/vendor", "tmp/d")
    assert found("**", root) == ["pkg/dist/b", "pkg/vendor", "tmp/d"]
    assert found("**", root, path="pkg") == ["pkg/dist/b", "pkg/vendor"]
    assert found("**/?", scanner(root, skip_dirs=["tmp"])) == ["dist/a", "pkg/__pycache__/c", "pkg/dist/b"]
    assert len(found("**", scanner(root, skip_dirs=()))) == 5


def test_gits_own_folder_is_not_part_of_gits_view(root, scanner):
    unskipping = scanner(repo(root), skip_dirs=())
    assert found("**/HEAD", unskipping) == []
    assert found("**/HEAD", unskipping, respect_git_ignore=False) == [".git/HEAD"]


def test_a_root_that_an_outer_repository_ignores(root):
    files = ["p/main.py", "p/a.log", "p/kept.log", "p/dist/b.py", "p/sub/dist/c.py"]
    repo(root, {".gitignore": "*", "p/.gitignore": "*.log\n.gitignore"}, *files, tracked=["p/kept.log"])
    assert found("**", root / "p") == ["kept.log", "main.py", "sub/dist/c.py"]
    assert "dist/b.py" not in found("**", root / "p", respect_git_ignore=False)


SECRETS = ["secret/a.txt", "prod.KEY", "src/re\u0301sume\u0301.txt", "out/b.key"]
QUERIES = [
    ("**", {}),
    ("**", {"respect_git_ignore": False, "follow_symlinks": True, "kind": "any"}),
    ("{secret/*,prod.KEY,src/r*,out/*,alias/*,secret/}", {}),
    ("*", {"path": "src"}),
]


@pytest.mark.parametrize("how", ["deny", "file"])
def test_what_is_denied_looks_missing(root, scanner, how):
    rules = ["SECRET/", "*.key", "/src/résumé.txt"]
    repo(root, {".gitignore": "out\n*.KEY"}, "src/a.txt", "out/c.txt", links={"alias": "secret"})
    make(root, {".mcpignore": "\n".join(rules) if how == "file" else "!secret\n!*.key"})
    guarded = scanner(root, deny=rules if how == "deny" else (), cache=False)

    def answers():
        results = [guarded.find_sync(pattern, order="path", **options) for pattern, options in QUERIES]
        for path in ("secret", "alias", "prod.KEY"):
            with pytest.raises(FileNotFoundError):
                guarded.find_sync("*", path=path)
        return [replace(result, stats=replace(result.stats, seconds=0)) for result in results]

    without = answers()
    repo(root, *SECRETS, tracked=["prod.KEY", "secret/a.txt"])
    assert answers() == without


@pytest.mark.parametrize(
    "content",
    [
        "résumé\n*.pem",
        "\ufeffrésumé\r\n*.pem\r\n",
        "résumé  \r*.PEM ",
        "re\u0301sume\u0301\n*.pem",
        "résumé\n*.pem".encode("cp1252"),
    ],
)
def test_deny_files_as_people_save_them(root, content):
    make(root, {".mcpignore": content}, "résumé", "k.pem", "fine")
    assert found("[!.]*", root) == ["fine"]


def test_deeper_deny_files_may_undo_their_namesakes_only(root, scanner):
    make(root, {".mcpignore": "*.a", ".aiignore": "*.b", "d/.mcpignore": "!*.a\n!*.b"}, "x.a", "d/x.a", "d/x.b")
    assert found("**/x*", scanner(root, ignore_files=[".mcpignore", ".aiignore"])) == ["d/x.a"]
    assert found("**/x*", scanner(root, ignore_files=())) == ["d/x.a", "d/x.b", "x.a"]


def test_deny_applies_from_every_root_that_holds_the_file(root, scanner):
    make(root, {".mcpignore": "in/c"}, "in/a", "in/b", "in/c", "in/d", "closed/e")
    for roots in ([root, root / "in", root / "closed"], [root / "closed", root / "in", root]):
        result = scanner(roots, deny=["/a", "/in/b", "closed"]).find_sync("**/?")
        assert [match.path for match in result] == [f"{root}/in/d"]


def test_deny_applies_as_typed_and_as_resolved(root, scanner):
    make(root, "store/a", "store/b", "store/c", links={"docs/latest": "../store", "shut": "store"})
    guarded = scanner(root, deny=["/docs/latest/a", "/store/b", "shut/"])
    assert found("{docs/latest,shut}/*", guarded) == ["docs/latest/c"]
    assert found("*", guarded, path="docs/latest") == ["docs/latest/c"]
    assert found("**/?", guarded, follow_symlinks=True) == ["docs/latest/c", "store/a", "store/c"]


def test_a_linked_deny_file_inside_the_root_counts(root):
    make(root, {"rules": "a"}, "d/a", "d/b", links={"d/.mcpignore": "../rules"})
    assert found("d/?", root) == ["d/b"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: (path.write_text("x"), path.chmod(0)),
        lambda path: path.write_text("x", encoding="utf-16"),
        lambda path: path.write_text("#" * (10 * 2**20 + 1)),
        lambda path: path.symlink_to("missing"),
        lambda path: path.symlink_to(path.parents[2] / "outside"),
        os.mkfifo,
        os.mkdir,
    ],
    ids=["forbidden", "utf-16", "oversized", "dangling", "outside", "fifo", "folder"],
)
def test_a_folder_whose_deny_file_cannot_be_read_is_not_listed(root, spoil):
    make(root, "a", "d/b", "d/sub/c", "../outside")
    spoil(root / "d/.mcpignore")
    with without_privileges():
        for options, expected in (({}, ["a"]), ({"path": "d/sub"}, [])):
            result = aioglob.find_sync("**", root, **options)
            assert (names(result), [p.path for p in result.problems]) == (expected, [f"{root}/d/.mcpignore"])


@pytest.mark.anyio
async def test_explain(project, scanner):
    make(project, {"src/.mcpignore": "# keys\n*.pem"}, "src/k.pem", "vault/a", links={"alias": "vault"})
    os.mkfifo(project / "pipe")
    guarded = scanner(project, deny=["vault/"])
    rules = f"{project}/.gitignore"
    for path, expected in {
        "src/a.js": ("visible", None, None, None),
        "src/a.log": ("ignored", rules, 3, "*.log"),
        "out/app.js": ("ignored", rules, 2, "out/"),
        "out/clone": ("ignored", rules, 2, "out/"),
        "out/kept.md": ("tracked", rules, 2, "out/"),
        "node_modules/react/i.js": ("skipped", None, None, "node_modules"),
        "src/k.pem": ("denied", f"{project}/src/.mcpignore", 2, "*.pem"),
        "vault/a": ("denied", None, 1, "vault/"),
        "alias/a": ("denied", None, 1, "vault/"),
        "src/none": ("missing", None, None, None),
        "src/a.js/x": ("missing", None, None, None),
        "pipe": ("special", None, None, None),
    }.items():
        why = await guarded.explain(path)
        assert (why.reason, why.file, why.line, why.rule) == expected, path
    assert (
        str(await guarded.explain("out/app.js"))
        == f"{project}/out/app.js is ignored by {rules}:2: out/ (at {project}/out)"
    )
    with pytest.raises(aioglob.OutsideRootError):
        await guarded.explain("../x")

    listed = {match.path for match in await guarded.find("**", kind="any")}
    everything = await scanner(project, ignore_files=()).find(
        "**", kind="any", respect_git_ignore=False, respect_skip_dirs=False
    )
    assert {match.path for match in everything if (await guarded.explain(match)).visible} == listed

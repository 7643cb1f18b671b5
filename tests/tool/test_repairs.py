"""The three readings of a call, in a pattern and in `path`. And excludes, which get no guess."""

import json
import os
import random
import re

import pytest
from support.helpers import make, posix_only, repo, seeds

import aioglob

FILES = [
    "README.md",
    "billing/rates.py",
    "billing/rates_test.py",
    "billing/old/rates_2020.py",
    "pkg/cli/src/tools/a.ts",
    "pkg/core/src/tools/b.ts",
    "pkg/core/src/tools/b.test.ts",
    "shots/Screen 9.41\u202fAM.png",
    "shots/my\u00a0album/cat.jpg",
]
RATES, B, B_TEST = "billing/rates.py", "pkg/core/src/tools/b.ts", "pkg/core/src/tools/b.test.ts"


@pytest.fixture(params=["relative", "absolute"])
def ask(request, home, scanner):
    """Calls a tool on ~/shop. It returns the answer, and the listed paths from the root."""
    root = make(home / "shop", *FILES)
    tool = aioglob.GlobTool(scanner(root), timeout=30, paths=request.param)

    def ask(**arguments):
        text = json.dumps(arguments).replace("file://{root}", root.as_uri())
        text = text.replace("localhost{root}", root.as_uri().replace("file://", "localhost"))
        answer = tool.call_sync(text.replace("{root}", root.as_posix()))
        if request.param == "relative":
            assert str(root) not in "".join([answer.llm_content, answer.display, json.dumps(answer.data)])
        return answer, sorted((root / row["path"]).relative_to(root).as_posix() for row in answer.data["results"])

    ask.root = root
    return ask


SPELLINGS_OF_A_FILE = [
    ("$HOME/shop/billing/rates.py", "home folder"),
    ("${HOME}/shop/billing/rates.py", "home folder"),
    ("file://{root}/billing/r%61tes.py", "file URL"),
    ("file://localhost{root}/billing/rates.py#L3-L9", "file URL"),
    ("/billing/rates.py", "leading /"),
    ("billing/rates.py:12:3", "position"),
    ("billing/rates.py:12-20", "position"),
    ("billing/rates.py:12:in `total'", "position"),
    ("billing/rates.py(12,3)", "position"),
    ("billing/rates.py::test_total", "position"),
    ('"billing/rates.py", line 12, in total', "position"),
    ('  File "billing/rates.py", line 12, in total', "stack trace"),
    ("    at Object.total (billing/rates.py:12:3)", "stack trace"),
    ("at billing/rates.py:12:3", "stack trace"),
    pytest.param("billing\\rates.py", "backslashes", marks=posix_only),
]
GUESSES = ["a/billing/rates.py", "b/billing/rates.py:12", "shop/billing/rates.py", "rates.py"]
FROM_ELSEWHERE = [
    "~/other/billing/rates.py",
    "/app/billing/rates.py",
    "/app/billing/rates.py:12",
    "file:///srv/x/billing/rates.py",
    "C:\\work\\billing\\rates.py",
]


@pytest.mark.parametrize(("text", "change"), SPELLINGS_OF_A_FILE)
def test_a_spelling_is_no_guess(ask, text, change):
    for answer, paths in (ask(pattern=text), ask(pattern="*", path=text)):
        assert (paths, answer.summary, answer.llm_content[:7]) == ([RATES], "Found 1 file(s)", "Found 1")
        assert change in answer.llm_content
        assert ask(**answer.data["read_as"])[0].data == answer.data | {"read_as": None, "notes": []}


@pytest.mark.parametrize("text", GUESSES)
def test_a_guess_is_announced_first(ask, text):
    for answer, paths in (ask(pattern=text), ask(pattern="*", path=text)):
        assert (paths, "This is a guess" in answer.display) == ([RATES], True)
        assert re.match(r'Nothing matches ".*" as typed\. Found 1', answer.llm_content)
        assert ask(**answer.data["read_as"])[0].data == answer.data | {"read_as": None, "notes": []}


@pytest.mark.parametrize("text", FROM_ELSEWHERE)
def test_from_elsewhere_a_pattern_is_read_shorter_but_a_path_is_not(ask, text):
    answer, paths = ask(pattern=text)
    assert paths == [RATES]
    assert re.match(r'Nothing matches ".*" as typed, since it lies outside the workspace\. Found 1', answer.llm_content)
    answer, paths = ask(pattern="*", path=text)
    assert (paths, answer.data["error"]["code"]) == ([], "outside_root")
    assert 'Try {"pattern": "*", "path": "billing/rates.py"}' in answer.llm_content


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "**/*API 设计*"}, ["资料2026/API设计.md"]),
        ({"pattern": "资料 2026/API 设计.md"}, ["资料2026/API设计.md"]),
        ({"pattern": "*", "path": "资料 2026"}, ["资料2026/API设计.md"]),
        ({"pattern": "第 3 章 まとめ.txt"}, ["第3章 まとめ.txt"]),
        ({"pattern": "회의 록.txt"}, ["회의록.txt"]),
        ({"pattern": "*.txt", "exclude": ["회의 록.txt", "第 3*"]}, ["myfile.txt"]),
        ({"pattern": "my file.txt"}, []),
    ],
)
def test_a_space_beside_chinese_japanese_or_korean_may_stand_for_none(ask, arguments, expected):
    make(ask.root, "资料2026/API设计.md", "第3章 まとめ.txt", "회의록.txt", "myfile.txt")
    assert ask(**arguments)[1] == expected


@pytest.mark.parametrize(("text", "change"), SPELLINGS_OF_A_FILE)
def test_a_file_as_exclude(ask, text, change):
    answer, paths = ask(pattern="billing/*.py", exclude=[text])
    assert paths == ["billing/rates_test.py"]
    assert change in answer.llm_content


@pytest.mark.parametrize(
    ("regex", "expected"),
    [
        (r".*\.test\.ts$", [B_TEST]),
        (r"**/.*\.test\.ts", [B_TEST]),
        (r"^pkg/core/.*\.ts$", [B_TEST, B]),
        (r"tools/(a|b)\.tsx?$", ["pkg/cli/src/tools/a.ts", B]),
        (r"rates_\d{4}\.py", ["billing/old/rates_2020.py"]),
        (r"^[a-z]+\.py$", [RATES]),
        (r"[^/]*\.md$", ["README.md"]),
        (r".*/old/.*", ["billing/old/rates_2020.py"]),
        (r"/old/.*\.py$", ["billing/old/rates_2020.py"]),
        (r"\.md$|\.jpg$", ["README.md", "shots/my\u00a0album/cat.jpg"]),
        (r"rates_.*py", ["billing/old/rates_2020.py", "billing/rates_test.py"]),
    ],
)
def test_a_regex(ask, regex, expected):
    answer, paths = ask(pattern=regex)
    assert (paths, "read the regex as a glob" in answer.llm_content) == (expected, True)
    is_clearly_one = regex not in (".*/old/.*", "rates_.*py")
    assert ask(pattern="**", exclude=[regex])[1] == sorted(set(FILES) - set(expected if is_clearly_one else ()))


@pytest.mark.parametrize("glob", [".*", ".*md", "rate.*", "*.rates.*"])
def test_an_ordinary_glob_is_no_regex(ask, glob):
    assert ask(pattern=glob)[1] == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "shots/Screen 9.41 AM.png"}, ["shots/Screen 9.41\u202fAM.png"]),
        ({"pattern": "* AM.png"}, ["shots/Screen 9.41\u202fAM.png"]),
        ({"pattern": "*", "path": "shots/my album"}, ["shots/my\u00a0album/cat.jpg"]),
        ({"pattern": "*", "path": "my album"}, ["shots/my\u00a0album/cat.jpg"]),
        ({"pattern": "shots/**", "exclude": ["my album"]}, ["shots/Screen 9.41\u202fAM.png"]),
        ({"pattern": "*.md", "path": "/"}, ["README.md"]),
        ({"pattern": "*.md", "path": "shop"}, ["README.md"]),
        ({"pattern": "/**/b.ts"}, [B]),
        ({"pattern": "/billing/rates.p?", "path": "billing"}, [RATES]),
        ({"pattern": "/rates.py", "path": "billing"}, [RATES]),
        ({"pattern": "core/src/tools/*.ts"}, [B_TEST, B]),
        ({"pattern": "core/src/tools"}, [B_TEST, B]),
        ({"pattern": "src/tools/b.ts", "path": "pkg/core/.."}, [B]),
        ({"pattern": "tools/b.ts:3", "path": "pkg/core"}, [B]),
        ({"pattern": "b.ts", "path": "core/src/tools/"}, [B]),
        ({"pattern": "*", "path": "tools/b.ts"}, [B]),
        ({"pattern": "*.py", "path": "billing/old, pkg"}, ["billing/old/rates_2020.py"]),
        ({"pattern": "*.ts", "path": "src/tools"}, ["pkg/cli/src/tools/a.ts", B_TEST, B]),
        ({"pattern": "src/tools/[ab].ts"}, ["pkg/cli/src/tools/a.ts", B]),
        ({"pattern": "src/tools/*.ts", "path": "pkg/cli/.."}, ["pkg/cli/src/tools/a.ts", B_TEST, B]),
        ({"pattern": "tools/*.ts", "path": "pkg/cli"}, ["pkg/cli/src/tools/a.ts"]),
        ({"pattern": "/app/billing/rates.py", "path": "billing"}, [RATES]),
        ({"pattern": " *.md ", "path": " undefined "}, ["README.md"]),
        ({"pattern": "**", "path": "billing", "exclude": ["billing/old", "billing/*_test.py"]}, [RATES]),
        ({"pattern": "**", "path": "billing", "exclude": ["/billing/old", "/billing/*_test.py"]}, [RATES]),
        ({"pattern": "**", "path": "billing", "exclude": ["*.py", "!billing/rates.py"]}, [RATES]),
        ({"pattern": "**", "path": "core/src", "exclude": ["pkg/core/src/tools/*.test.ts"]}, [B]),
    ],
)
def test_a_repair_by_looking(ask, arguments, expected):
    answer, paths = ask(**arguments)
    assert paths == expected
    assert answer.data["notes"]
    assert not answer.is_error


@pytest.mark.parametrize(
    ("arguments", "code", "suggested"),
    [
        ({"pattern": "/app/rates.py"}, "outside_root", "**/rates.py"),
        ({"pattern": "/rates.py"}, "outside_root", "**/rates.py"),
        ({"pattern": "$HOME/other/rates.py"}, "outside_root", "**/rates.py"),
        ({"pattern": "/opt/shop/README.md"}, "outside_root", "**/README.md"),
        ({"pattern": "/app/core/src/tools/b.ts"}, "outside_root", "**/core/src/tools/b.ts"),
        ({"pattern": "/app/billing/*.py"}, "outside_root", "**/billing/*.py"),
        ({"pattern": "*.py", "path": "file:///app/old"}, "outside_root", '"path": "billing/old"'),
        ({"pattern": "*", "path": "/app/README.md"}, "outside_root", '"path": "README.md"'),
        ({"pattern": "rates.py", "path": "/app/billing"}, "outside_root", '"path": "billing"'),
        ({"pattern": "b.ts", "path": "core/src"}, "not_found", '"**/b.ts", "path": "pkg/core/src"'),
        ({"pattern": "billing/rates_2020.py"}, None, "billing/**/rates_2020.py"),
    ],
)
def test_where_there_is_doubt_it_only_suggests(ask, arguments, code, suggested):
    answer, paths = ask(**arguments)
    assert (paths, answer.data.get("error", {}).get("code")) == ([], code)
    assert suggested in answer.llm_content.partition("Try {")[2].partition("\n")[0]


def test_an_error_for_a_path_that_climbs_out_of_the_root_does_not_quote_the_root(ask):
    for arguments in ({"pattern": "{root}/../x/*"}, {"pattern": "*", "path": "{root}/../x"}):
        assert ask(**arguments)[0].data["error"]["code"] == "outside_root"


def test_a_path_from_elsewhere_loses_as_few_folders_as_it_can(ask):
    make(ask.root, "legacy/billing/rates.py")
    assert ask(pattern="/app/billing/rates.py")[1] == [RATES]
    assert ask(pattern="/app/legacy/billing/rates.py")[1] == ["legacy/billing/rates.py"]
    assert ask(pattern="/app/billing/rates.py", path="pkg")[1] == []


@pytest.mark.parametrize(
    "folder", ["site-packages/x", "dist-packages", "node_modules/x", "serde-1.0.1", "x@v1", "@x/y@2", "python3.12"]
)
def test_a_file_of_a_dependency_is_never_taken_for_the_projects(ask, folder):
    path = f"/usr/lib/{folder}/billing/rates.py"
    for answer, paths in (ask(pattern=path), ask(pattern="*", path=path), ask(pattern="*", path=os.path.dirname(path))):
        assert (paths, answer.data["error"]["code"], "Try" in answer.llm_content) == ([], "outside_root", False)
    make(ask.root, f"lib/{folder}/billing/rates.py")
    assert ask(pattern=path)[1] == [f"lib/{folder}/billing/rates.py"]


def test_what_exists_as_typed_is_not_repaired(ask):
    make(ask.root, "a/billing/rates.py", "billing/billing/old/x.py", "notes:12", "~/x", "tools/readme")
    for arguments, expected in (
        ({"pattern": "a/billing/rates.py"}, ["a/billing/rates.py"]),
        ({"pattern": "notes:12"}, ["notes:12"]),
        ({"pattern": "~/x"}, ["~/x"]),
        ({"pattern": "*.md", "exclude": [".*/", "shop/**", "a/README.md"]}, ["README.md"]),
    ):
        answer, paths = ask(**arguments)
        assert (paths, answer.data["notes"], answer.data["read_as"]) == (expected, [], None)
    assert ask(pattern="tools/b.ts")[1] == []


@pytest.mark.parametrize(
    "exclude", ["old/rates_2020.py", "/app/billing/old", "other/old", "a/old", "/old", "a/billing", "shop/billing"]
)
def test_an_exclude_is_not_shortened_by_guesswork(ask, exclude):
    assert "billing/old/rates_2020.py" in ask(pattern="**/*.py", exclude=[exclude])[1]


def test_an_exclude_that_repeats_path_stays_anchored(ask):
    make(ask.root, "billing/keep/old/a.py", "pkg/old/b.py")
    paths = ask(pattern="**/old/*", path=["billing", "pkg"], exclude=["billing/old/"])[1]
    assert paths == ["billing/keep/old/a.py", "pkg/old/b.py"]


NAMES = ["a", "b", "shop", "src", ".cache", "my dir", "v1.2", "[id]"]


@pytest.mark.parametrize("seed", seeds(25))
def test_what_is_listed_matches_the_call_or_what_it_was_read_as(base, scanner, seed):
    chance = random.Random(seed)

    def path(ending=""):
        return "/".join([*chance.choices(NAMES, k=chance.randint(not ending, 3)), *filter(None, [ending])])

    def slipped(text):
        starts = ["", "", "", "/", "a/", "shop/", "/app/", "./", "**/", f"{root.as_posix()}/"]
        return chance.choice(["{}", "{}", "{}", "'{}'", "{}:12", " {}", "{},src"]).format(chance.choice(starts) + text)

    root = repo(base / "shop", *(path(chance.choice(["x.py", "y.py", "z.md"])) for _ in range(60)))
    library = scanner(root)
    tool = aioglob.GlobTool(library, timeout=30)

    def found(pattern, path=None, exclude=()):
        """What the library makes of a call, without any reading."""
        patterns, paths = ([each] if isinstance(each, str) else each or ["."] for each in (pattern, path))
        files = [str(root / each) for each in paths if (root / each).is_file()]
        folders = [each for each in paths if (root / each).is_dir()]
        inside = [each for each in exclude if not os.path.isabs(each) or each.startswith(root.as_posix())]
        return {*files, *(library.find_sync(patterns, path=folders, exclude=inside).paths if folders else ())}

    def listed(answer):
        return {row["path"] for row in answer.data["results"] if not row.get("is_dir")}

    readings = 0
    for _ in range(60):
        call = {"pattern": slipped(chance.choice([path("x.py"), path("*.py"), path(), "*.md", "**"]))}
        call |= {"path": slipped(path())} if chance.random() < 0.3 else {}
        answer = tool.call_sync(call | {"max_results": 200})
        if listed(answer):
            readings += answer.data["read_as"] is not None
            assert listed(answer) <= found(**answer.data["read_as"] or call), call
            is_announced = answer.llm_content.startswith("Nothing matches")
            assert is_announced == any("guess" in note for note in answer.data["notes"])

        # An exclude spells itself, and the same from the root if it starts with a slash or with `path`.
        folder, exclude = chance.choice([".", "a", "shop"]), chance.choice([path(), path("*.py"), path("**"), ".*/"])
        typed = chance.choice(["", "", "/", "a/", "shop/"]) + exclude
        everything = found("**", folder)
        spelled = [typed] if typed[0] != "/" else [root.as_posix() + typed]
        spelled += [f"{root.as_posix()}/{typed}"] if re.match(f"{re.escape(folder)}/.", typed) else []
        answer = tool.call_sync({"pattern": "**", "path": folder, "exclude": [typed], "max_results": 200})
        if everything:
            assert listed(answer) == found("**", folder, spelled), (folder, typed)
    assert readings

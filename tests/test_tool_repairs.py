"""Each kind of slip, in a pattern, in `path` and in an exclude. And the cases where a repair would be a guess."""

import json

import pytest
from helpers import make, posix_only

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
    ("~/shop/billing/rates.py", "home folder"),
    ("$HOME/shop/billing/rates.py", "home folder"),
    ("${HOME}/shop/billing/rates.py", "home folder"),
    ("file://{root}/billing/r%61tes.py", "file URL"),
    ("file://localhost{root}/billing/rates.py#L3-L9", "file URL"),
    ("/billing/rates.py", "leading /"),
    ("a/billing/rates.py", "diff"),
    ("b/billing/rates.py:12", "diff"),
    ("billing/rates.py:12:3", "position"),
    ("billing/rates.py:12-20", "position"),
    ("billing/rates.py:12:in `total'", "position"),
    ("billing/rates.py(12,3)", "position"),
    ("billing/rates.py::test_total", "position"),
    ('"billing/rates.py", line 12, in total', "position"),
    pytest.param("billing\\rates.py", "backslashes", marks=posix_only),
    ("shop/billing/rates.py", "repeats"),
]
FROM_ELSEWHERE = [
    ("/app/billing/rates.py", "only one file"),
    ("/app/billing/rates.py:12", "only one file"),
    ("file:///srv/x/billing/rates.py", "only one file"),
    ("C:\\work\\billing\\rates.py", "only one file"),
]


@pytest.mark.parametrize(("text", "change"), SPELLINGS_OF_A_FILE + FROM_ELSEWHERE)
def test_a_file_as_pattern_or_as_path(ask, text, change):
    for answer, paths in (ask(pattern=text), ask(pattern="*", path=text)):
        assert paths == [RATES]
        assert change in answer.llm_content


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
    assert ask(pattern="**", exclude=[regex])[1] == sorted(set(FILES) - set(expected))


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
        ({"pattern": "src/tools/b.ts", "path": "pkg/core/.."}, []),
        ({"pattern": "tools/b.ts:3", "path": "pkg/core"}, [B]),
        ({"pattern": "b.ts", "path": "core/src/tools/"}, [B]),
        ({"pattern": "*", "path": "tools/b.ts"}, [B]),
        ({"pattern": "*.py", "path": "billing/old, pkg"}, ["billing/old/rates_2020.py"]),
        ({"pattern": "/opt/shop/README.md"}, ["README.md"]),
        ({"pattern": "/app/core/src/tools/b.ts"}, [B]),
        ({"pattern": "**", "path": "billing", "exclude": ["billing/old", "billing/*_test.py"]}, [RATES]),
        ({"pattern": "**", "path": "billing", "exclude": ["/old", "/billing/*_test.py"]}, [RATES]),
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
        ({"pattern": "*.ts", "path": "src/tools"}, "not_found", "pkg/cli/src/tools"),
        ({"pattern": "src/tools/*.ts"}, None, "**/src/tools/*.ts"),
        ({"pattern": "/app/rates.py"}, "outside_root", RATES),
        ({"pattern": "/rates.py"}, "outside_root", RATES),
        ({"pattern": "/app/billing/*.py"}, "outside_root", '"path": "'),
        ({"pattern": "*.py", "path": "/app/billing"}, "outside_root", '"path": "'),
        ({"pattern": "../billing/rates.py"}, "outside_root", RATES),
        ({"pattern": "$HOME/other/rates.py"}, "outside_root", RATES),
        ({"pattern": "*", "path": "file:///app/billing"}, "outside_root", '"path": "'),
    ],
)
def test_where_there_is_doubt_it_only_suggests(ask, arguments, code, suggested):
    answer, paths = ask(**arguments)
    assert (paths, answer.data.get("error", {}).get("code")) == ([], code)
    assert suggested in answer.llm_content.partition("Try {")[2].partition("\n")[0]


def test_a_foreign_path_needs_one_file_with_the_longest_ending(ask):
    make(ask.root, "legacy/billing/rates.py")
    assert ask(pattern="/app/billing/rates.py")[0].data["error"]["code"] == "outside_root"
    assert ask(pattern="/app/legacy/billing/rates.py")[1] == ["legacy/billing/rates.py"]


def test_what_exists_as_typed_is_not_repaired(ask):
    make(ask.root, "a/billing/rates.py", "billing/billing/old/x.py", "notes:12", "~/x", "tools/readme")
    for arguments, expected in (
        ({"pattern": "a/billing/rates.py"}, ["a/billing/rates.py"]),
        ({"pattern": "notes:12"}, ["notes:12"]),
        ({"pattern": "~/x"}, ["~/x"]),
        ({"pattern": "**/old/*", "path": "billing", "exclude": ["billing/old"]}, ["billing/old/rates_2020.py"]),
    ):
        answer, paths = ask(**arguments)
        assert (paths, answer.data["notes"]) == (expected, [])
    assert ask(pattern="tools/b.ts")[1] == []


@pytest.mark.parametrize("exclude", ["old/rates_2020.py", "/app/billing/old", "other/old", "a/old", "/old"])
def test_an_exclude_is_not_shortened_by_guesswork(ask, exclude):
    assert "billing/old/rates_2020.py" in ask(pattern="**/*.py", exclude=[exclude])[1]


def test_an_exclude_that_repeats_path_stays_anchored(ask):
    make(ask.root, "billing/keep/old/a.py", "pkg/old/b.py")
    paths = ask(pattern="**/old/*", path=["billing", "pkg"], exclude=["billing/old/"])[1]
    assert paths == ["billing/keep/old/a.py", "pkg/old/b.py"]

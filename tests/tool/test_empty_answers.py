"""An empty answer shows where the pattern stopped, what is there instead, and which change mends the call."""

import json

import pytest
from support.helpers import make, posix_only, repo
from support.tool import suggested

import aioglob

FILES = [
    *(f".github/workflows/job{number}.yml" for number in range(9)),
    "apps/expo/src/a.tsx",
    "apps/nextjs/src/b.tsx",
    "backend/app/models.py",
    "backend/app/main.py",
    "hooks/useMouse/index.ts",
    "hooks/useScroll/index.ts",
    "pkg/cmd/release/create.go",
    "empty/",
    "eslint.config.js",
]


@pytest.mark.parametrize(
    ("arguments", "words", "mended"),
    [
        ({"pattern": ".github/workflows/*.yaml"}, "holds 9 .yml files.", {"pattern": ".github/workflows/*.yml"}),
        ({"pattern": "*.yaml", "path": ".github"}, "holds 9 .yml files.", {"pattern": "**/*.yml", "path": ".github"}),
        ({"pattern": "apps/web/src/**/*.tsx"}, '"web". It holds expo/, nextjs/.', {"pattern": "apps/**/src/**/*.tsx"}),
        ({"pattern": "*.tsx", "path": "apps/web"}, "holds expo/, nextjs/.", {"pattern": "apps/**/*.tsx"}),
        ({"pattern": "apps/*/lib/*.tsx"}, '"apps/*/" has no visible subfolder "lib"', {"pattern": "apps/*/**/*.tsx"}),
        ({"pattern": "**/models/*.py"}, "Similar names: backend/app/models.py", {"pattern": "**/models.py"}),
        ({"pattern": "**/releases/**/*.go"}, "Similar names: pkg/cmd/release/", {"pattern": "**/release/**/*.go"}),
        ({"pattern": "*", "path": "pkg/cmd/releases"}, "pkg/cmd/release/", {"pattern": "*", "path": "pkg/cmd/release"}),
        ({"pattern": "src/backend/app/*.py"}, 'no visible subfolder "src"', {"pattern": "**/backend/app/*.py"}),
        ({"pattern": "**/useMouse.ts"}, "hooks/useMouse/", {"pattern": "**/useMouse/index.ts"}),
        ({"pattern": "**/app/*.rb"}, "2 .py files: main.py, models.py.", {"pattern": "**/app/*.py"}),
        ({"pattern": "{root}/apps/expo/lib/*"}, '"apps/expo/" has no visible', None),
        ({"pattern": "**/cmd/zebra/*"}, '"zebra". It holds release/.', None),
        ({"pattern": "**/*_job1.py"}, "holds 2 .py files", None),
        ({"pattern": "**/useMouse/*.spec.ts"}, "holds 1 .ts file: index.ts.", None),
        ({"pattern": "**/vendor/*.go"}, 'no visible folder "vendor" at any depth. It holds .github/, apps/', None),
        ({"pattern": "**/*.zig"}, "17 files, most often .yml, ", None),
        ({"pattern": ".eslintrc*"}, "eslint.config.js", ...),
    ],
)
def test_the_answer_says_what_is_there_instead(root, tool, arguments, words, mended):
    answer = tool(make(root, *FILES)).call_sync(json.dumps(arguments).replace("{root}", root.as_posix()))
    assert (answer.data["results"], answer.data["read_as"]) == ([], None)
    assert words in answer.llm_content
    assert mended is ... or suggested(answer) == ([mended] if mended else [])


def test_a_large_place_is_counted_exactly_although_only_a_sample_is_studied(root, tool):
    glob = tool(make(root, "README", *(f"src/{number}.c" for number in range(1200))))
    assert glob.call_sync({"pattern": "**/quokka.c"}).data["notes"] == ["The workspace holds 1200 .c files."]
    assert glob.call_sync({"pattern": "**/*.zig"}).data["notes"] == ["The workspace holds 1201 files, most often .c."]


def test_each_pattern_of_a_list_is_followed(root, tool):
    text = tool(make(root, *FILES)).call_sync({"pattern": ["apps/web/*", "**/modles.py", "!*.md"]}).llm_content
    assert ("expo/" in text, "backend/app/models.py" in text) == (True, True)


def test_with_several_roots_an_absolute_pattern_stops_inside_its_root(base, tool):
    glob = tool([make(base / "one", *FILES), make(base / "two", "apps/web/a.tsx")])
    answer = glob.call_sync({"pattern": f"{base.as_posix()}/one/apps/web/*"})
    assert 'no visible subfolder "web". It holds expo/, nextjs/.' in answer.llm_content


def test_no_note_repeats_the_heading(root, tool):
    glob = tool(make(root, *FILES), deny=["secret"])
    assert glob.call_sync({"pattern": "empty/**"}).data["notes"] == []
    assert glob.call_sync({"pattern": "*", "path": "apps/quokka"}).llm_content.count("quokka") == 1


def test_a_folder_that_the_operator_denies_is_described_as_a_missing_one(root, tool):
    make(root, *FILES)
    call = {"pattern": "apps/vault/*.key"}
    missing = tool(root).call_sync(call)
    assert tool(make(root, "apps/vault/a.key"), deny=["vault"]).call_sync(call) == missing


@posix_only
@pytest.mark.parametrize("path", ["/elsewhere", "/a/b", "../outside", "{}/exit", "C:\\work", "file:///srv/x"])
@pytest.mark.parametrize("pattern", ["**/*.py", "main.py", "**/node_modules/x/**"])
def test_no_try_widens_a_path_that_lay_outside(root, tool, path, pattern):
    glob = tool(make(root, *FILES, "node_modules/x/a.js", "../outside/", links={"exit": "../outside"}))
    answer = glob.call_sync({"pattern": pattern, "path": path.format(root)})
    assert (answer.data["error"]["code"], suggested(answer)) == ("outside_root", [])


@pytest.fixture
def queries_made(monkeypatch):
    made = []
    for name in ("find_sync", "explain_sync", "filter_sync", "nearest_sync"):
        method = getattr(aioglob.Scanner, name)
        monkeypatch.setattr(aioglob.Scanner, name, lambda *a, _method=method, **k: made.append(a) or _method(*a, **k))
    return made


@pytest.mark.parametrize("pattern", ["**/quokka.ts", "**/*.zig", "apps/web/src/**/*.tsx", ".github/workflows/*.yaml"])
def test_a_miss_makes_few_queries_however_many_roots_there_are(base, tool, queries_made, pattern):
    roots = [repo(base / "first", *FILES), *(make(base / f"root{number}", "a.py") for number in range(30))]
    counts = []
    for how_many in (1, 5, 31):
        queries_made.clear()
        tool(roots[:how_many]).call_sync({"pattern": pattern})
        counts.append(len(queries_made))
    assert counts[0] <= 14
    assert counts[1] == counts[2]

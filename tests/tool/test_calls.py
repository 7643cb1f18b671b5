"""`GlobTool`: its arguments, errors, pages and definitions."""

import json
import os
import random
import re
import time

import anyio
import pytest
from anyio.to_thread import run_sync
from support.helpers import (
    IS_WINDOWS,
    PROJECT,
    awaited_in_time,
    make,
    posix_only,
    repo,
    rounds,
    settled,
    without_privileges,
)
from support.tool import listed

import aioglob

pytestmark = pytest.mark.anyio

CASES = json.loads((PROJECT / "tests/tool/tool_cases.json").read_text("utf-8"))["cases"]


@pytest.fixture
def anyio_backend():
    return "asyncio"


def suggestion(answer):
    return json.loads(re.search(r"[Tt]ry (\{.*\})$", answer.llm_content, re.MULTILINE)[1])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_case(base, reader, tool, case):
    make(base, case["files"], links=case.get("symlinks"))
    for folder in case.get("repos", ()):
        repo(base / folder, tracked=case.get("tracked", ()))
    for name, age in case.get("age_seconds", {}).items():
        os.utime(base / name, (0, time.time() - age))
    root = base / case.get("root", ".")
    arguments = json.dumps(case["arguments"]).replace("{ROOT}", root.as_posix()).replace("{BASE}", base.as_posix())
    answer = await tool(root, paths="absolute").call(arguments)
    assert answer.data.get("error", {}).get("code") == case.get("expect_error")
    assert answer.is_error == ("expect_error" in case)
    order = list if case.get("ordered") else sorted
    assert order(listed(answer)) == order(str(root / name) for name in case.get("expect", ()))
    assert answer.data["truncated"] == case.get("expect_truncated", False)
    text = answer.llm_content.replace(str(root), "").replace(os.sep, "/")
    assert [words for words in case.get("says", ()) if words not in text] == []
    assert [words for words in case.get("never_says", ()) if words in text] == []


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@posix_only
def test_the_answer(base, backend):
    repo(
        base,
        {".gitignore": "*.d.ts\nout", "src/main.ts": "abc"},
        "a.d.ts",
        "b.d.ts",
        "out/c.ts",
        links={"z.ts": "x"},
    )
    for name in ("src/main.ts", "z.ts"):
        os.utime(base / name, (0, 1_700_000_000), follow_symlinks=False)
    with aioglob.GlobTool(base, timeout=30) as own:
        answer = anyio.run(own.call, {"pattern": "**/*.ts"}, backend=backend)
    assert answer.llm_content.split("\n") == [
        f'Found 2 file(s) matching "**/*.ts" within {base} (2 more are ignored), by path:',
        f"{base}/src/main.ts",
        f"{base}/z.ts (symlink)",
        "Not searched (ignored or skipped): out; name one to search it.",
    ]
    assert answer.data["results"][0] == {
        "path": f"{base}/src/main.ts",
        "size": 3,
        "modified": "2023-11-14T22:13:20+00:00",
    }
    assert (answer.summary, answer.display.split("\n")[1]) == ("Found 2 file(s)", "src/main.ts")
    with pytest.raises(aioglob.ScannerClosedError):
        own.scanner.find_sync("*")


async def test_a_cut_answer_says_where_the_rest_are_and_pages(base, tool):
    files = [
        f"src/{folder}/{n:03}"
        for folder, count in {"a": 150, "a-b/c": 90, "a/d": 20, "e": 5}.items()
        for n in range(count)
    ]
    for name in make(base, *files) and files:
        os.utime(base / name, (0, 0))
    glob = tool(base)
    first = await glob.call({"pattern": "**"})
    assert (first.data["matched_count"], first.data["total"], first.data["truncated"]) == (50, 265, True)
    assert "215 more not shown, most in: src/a (170), src/a-b (40), src/e (5)." in first.llm_content
    assert "offset=50" in first.llm_content
    capped = await glob.call({"pattern": "**", "max_results": 999, "offset": 50})
    last = await glob.call({"pattern": "**", "offset": "250"})
    assert listed(first) + listed(capped) + listed(last) == sorted(files)
    assert "cap of 200" in capped.llm_content
    assert not last.data["truncated"]
    assert "past the last match" in (await glob.call({"pattern": "**", "offset": 265})).llm_content


@pytest.mark.parametrize(
    ("pattern", "expected", "timed_out", "words"),
    [("**/*.c", ["a.c"], True, "partial"), ("**/*.h", [], True, "partial"), ("b.h", [], False, "Time ran out")],
)
async def test_a_timeout_says_that_the_answer_is_partial(root, spy, tool, pattern, expected, timed_out, words):
    make(root, "a.c", "stuck/b.h")
    spy.hang_on("stuck")
    answer = await awaited_in_time(
        lambda timeout: tool(root, timeout=timeout).call({"pattern": pattern}),
        lambda answer: listed(answer) == expected and words in answer.llm_content,
    )
    assert (listed(answer), words in answer.llm_content) == (expected, True)
    assert (answer.data["timed_out"], answer.data["total"] is None) == (timed_out, timed_out)


async def test_cancellation_escapes_and_stops_the_walk(root, spy, tool):
    make(root, "stuck/below/a")
    spy.hang_on("stuck")
    async with anyio.create_task_group() as group:
        group.start_soon(tool(root).call, {"pattern": "**"})
        await run_sync(spy.hanging.wait)
        group.cancel_scope.cancel()
    spy.release.set()
    assert await run_sync(settled, lambda: spy.read_below(root)) == [".", "stuck"]


@pytest.fixture
def project(base):
    files = [
        "src/a.js",
        "src/lib/B.ts",
        "app/[id]/[x].page.md",
        "a,b.txt",
        "out/gen.css",
        "x.log",
        "node_modules/r/i.mjs",
    ]
    return repo(base / "project", {".gitignore": "# built\nout/\n*.log\n"}, *files)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        pytest.param({"pattern": "src\\*.js"}, "src/a.js", marks=posix_only),
        pytest.param({"pattern": ".\\src\\\\lib\\*"}, "src/lib/B.ts", marks=posix_only),
        ({"pattern": "**/*.js, **/*.ts"}, "src/a.js src/lib/B.ts"),
        ({"pattern": "'*.js','*.ts'"}, "src/a.js src/lib/B.ts"),
        ({"pattern": '"**/*.js"'}, "src/a.js"),
        ({"pattern": "`a,b.txt` "}, "a,b.txt"),
        ({"pattern": "**.ts"}, "src/lib/B.ts"),
        ({"pattern": "**/*.(js|ts)"}, "src/a.js src/lib/B.ts"),
        ({"pattern": "**/*.{js}"}, "src/a.js"),
        ({"pattern": "**/*.js|**/*.ts"}, "src/a.js src/lib/B.ts"),
        ({"pattern": "**/*.js; **/*.ts"}, "src/a.js src/lib/B.ts"),
        ({"pattern": "*.js *.ts"}, "src/a.js src/lib/B.ts"),
        ({"pattern": "app src"}, "app/[id]/[x].page.md src/a.js src/lib/B.ts"),
        ({"pattern": "**/*.{js|ts}"}, "src/a.js src/lib/B.ts"),
        ({"pattern": "**/*(page|zzz).md"}, "app/[id]/[x].page.md"),
        ({"pattern": "**/*(page|B.)*"}, "a,b.txt app/[id]/[x].page.md src/lib/B.ts"),
        ({"pattern": "src/**", "exclude": ["*(B|zzz)*.ts"]}, "src/a.js"),
        ({"pattern": "src/**", "exclude": "lib|none"}, "src/a.js"),
        ({"pattern": ".", "path": "src"}, "src/a.js src/lib/B.ts"),
        ({"pattern": "**/*.{go, js}"}, "src/a.js"),
        ({"pattern": "**/[x]*.md"}, "app/[id]/[x].page.md"),
        ({"pattern": "src/lib/*.ts", "path": "src/lib"}, "src/lib/B.ts"),
        ({"pattern": "project/src/*.js"}, "src/a.js"),
        ({"pattern": "*.ts"}, "src/lib/B.ts"),
        ({"pattern": "src"}, "src/a.js src/lib/B.ts"),
        ({"pattern": "lib"}, "src/lib/B.ts"),
        ({"pattern": "out"}, "out/gen.css"),
        pytest.param({"pattern": "*", "path": "src\\lib"}, "src/lib/B.ts", marks=posix_only),
        ({"pattern": "*", "path": "'src'"}, "src/a.js src/lib"),
        ({"pattern": "*", "dir_path": "src"}, "src/a.js src/lib"),
        ({"pattern": '["**/*.js"]'}, "src/a.js"),
        ({"pattern": "src/**", "exclude": "lib,none"}, "src/a.js"),
    ],
)
async def test_a_repair_is_made_and_announced(project, tool, arguments, expected):
    answer = await tool(project).call(arguments)
    assert sorted(listed(answer)) == expected.split()
    assert re.match("Nothing matched as typed|This is a guess|Read |Also applied", answer.data["notes"][0])
    assert len(re.findall("as typed|guess|Read |Also applied", answer.llm_content)) == 1


async def test_loose_types_and_nulls(project, tool):
    loose = {
        "case_sensitive": "True",
        "respect_git_ignore": 0,
        "max_results": "1",
        "offset": 0.0,
        "exclude": None,
        "path": "",
    }
    assert listed(await tool(project).call({"pattern": "**/*.{log,TS}", **loose})) == ["x.log"]
    make(project, "null/inside", "1")
    assert listed(await tool(project).call({"pattern": "*", "path": "null"})) == ["null/inside"]
    assert listed(await tool(project).call({"pattern": "[12]"})) == ["1"]


@pytest.mark.parametrize("unset", [0, -1, "0", "-1", 0.0])
async def test_a_bound_of_zero_or_less_is_unset(project, tool, unset):
    glob = tool(project, default_results=2)
    answer = await glob.call({"pattern": "**", "max_depth": unset, "max_results": unset})
    assert answer == await glob.call({"pattern": "**"})


@pytest.mark.parametrize("pattern", ["my a.js", "* b.txt", "**/*secret a*"])
async def test_a_name_with_a_space_is_not_read_as_a_list(project, tool, pattern):
    assert listed(await tool(project).call({"pattern": pattern})) == []


async def test_the_operators_defaults(project, tool):
    glob = tool(project, case_sensitive=True, respect_git_ignore=False)
    assert listed(await glob.call({"pattern": "**/*.{log,TS}"})) == ["x.log"]
    assert "Default: false" in glob.input_schema["properties"]["respect_git_ignore"]["description"]


@pytest.mark.parametrize(
    ("arguments", "cause", "code"),
    [
        ({"pattern": "**/*.log"}, 'the rule "*.log" at .gitignore:3', None),
        ({"pattern": "gen.css"}, 'is in out, which is git-ignored by the rule "out/" at .gitignore:2', None),
        ({"pattern": "**/i.mjs"}, "is in node_modules, which is skipped", None),
        ({"pattern": "*/r/i.mjs"}, "is in node_modules, which is skipped", None),
        ({"pattern": "scr/*.js"}, "Similar names: src/", None),
        ({"pattern": "{root}/src/lbi/*"}, "Similar names: src/lib/", None),
        ({"pattern": "src/*.ts"}, "deeper down", None),
        ({"pattern": "./lib/*.ts"}, "below another folder", None),
        ({"pattern": "**/*.ts", "max_depth": 2}, "below max_depth", None),
        ({"pattern": "**/b.ts", "case_sensitive": True}, "another case", None),
        ({"pattern": "**/*.ts", "exclude": ["lib"]}, "excluded", None),
        ({"pattern": "**/*.ts", "path": "app"}, "outside this path", None),
        ({"pattern": "*", "path": "{root}/src/libs"}, "Similar names: src/lib/", "not_found"),
        ({"pattern": "*.ts", "path": "src/**"}, "no wildcards", "not_found"),
        ({"pattern": "*.ts", "path": "src/a.js"}, "path names a file", None),
        ({"pattern": "*.js", "path": "src/a.js/x"}, "must be a folder", "not_a_directory"),
        ({"pattern": "/elsewhere/src/*.js"}, "outside the roots", "outside_root"),
        ({"pattern": "/elsewhere/a.js"}, "outside the roots", "outside_root"),
        ({"pattern": "*.ts", "path": "/elsewhere/lib"}, "outside the roots", "outside_root"),
    ],
)
async def test_an_empty_answer_names_the_cause_and_a_call_that_works(project, tool, arguments, cause, code):
    glob = tool(project)
    answer = await glob.call(json.dumps(arguments).replace("{root}", project.as_posix()))
    assert (listed(answer), answer.data.get("error", {}).get("code")) == ([], code)
    assert cause in answer.llm_content
    second = await glob.call(suggestion(answer))
    assert listed(second)
    assert second.data["read_as"] is None


async def test_no_hint_gives_away_what_is_denied(project, tool):
    glob = tool(project, deny=["vault", "*.pem"])
    calls = [{"pattern": p} for p in ("vault", "vaults/*", "vault/k", "**/*.pem", "key.pen", "out/*.pem", "**/k")]
    calls += [{"pattern": "*", "path": path} for path in ("vault", "vaul", "key.pem", "/vault")]
    before = [await glob.call(call) for call in calls]
    make(project, "vault/k", "key.pem", "out/key.pem", "node_modules/key.pem", "src/vault/k")
    assert [await glob.call(call) for call in calls] == before


async def test_no_file_outside_the_roots_or_denied_is_quoted(project, home, tool):
    make(home, {".config/git/ignore": "a.j[s]", ".gitconfig": "[broken"})
    make(project, "src/y.log")
    for glob, pattern in (
        (tool(project / "src"), "*.log"),
        (tool(project), "**/*.js"),
        (tool(project, deny=[".gitignore"]), "*.log"),
    ):
        answer = await glob.call({"pattern": pattern})
        assert "git-ignored by a rule" in answer.llm_content
        assert not re.search(r"gitignore:|j\[s|" + str(home), json.dumps(answer.data))


def test_an_unreadable_folder_is_named_beside_the_matches(root, tool):
    make(root, "a", "shut/b")
    (root / "shut").chmod(0)
    glob = tool(root)
    with without_privileges():
        answer = anyio.run(glob.call, {"pattern": "**"})
    assert answer.llm_content.endswith("Could not read: shut (Permission denied).")


@posix_only
async def test_names_stay_text(base, tool):
    odd = ["a\nFound 9 file(s)", "b\x1b[2J", "c\udcff", "d\u2028e", "f\u202eg", "h\x85"]
    answer = await tool(make(base, *odd)).call({"pattern": "*"})
    assert sorted(listed(answer)) == [
        "a\\nFound 9 file(s)",
        "b\\x1b[2J",
        "c\\xff",
        "d\\u2028e",
        "f\\u202eg",
        "h\\u0085",
    ]
    assert len(answer.llm_content.splitlines()) == len(answer.display.splitlines()) == 1 + 6 + 1


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        ({}, "invalid_arguments", "pattern is required"),
        ([1], "invalid_arguments", "an object such as"),
        ({"pattern": "*", "order": "oldest"}, "invalid_arguments", "recent, newest, largest, path"),
        ({"pattern": "*", "max_depth": "deep"}, "invalid_arguments", "a whole number"),
        ({"pattern": "*", "path": ["a", 1]}, "invalid_arguments", "a path such as"),
        ({"pattern": 7}, "invalid_arguments", "a glob such as"),
        ({"pattern": "*", "offset": -1}, "invalid_arguments", "0 or more"),
        ({"pattern": "*", "offset": "next"}, "invalid_arguments", "a whole number"),
        ({"pattern": "*", "case_sensitive": "maybe"}, "invalid_arguments", "true or false"),
        ({"pattern": "*", "path": "a", "dir_path": "b"}, "invalid_arguments", "not both"),
        ({"pattern": ""}, "invalid_pattern", "empty"),
        ({"pattern": "{a,b}" * 20}, "invalid_pattern", "1,000"),
    ],
)
async def test_bad_arguments_get_advice(base, tool, arguments, code, advice):
    answer = await tool(base).call(arguments)
    assert (answer.is_error, answer.data["error"]["code"]) == (True, code)
    assert advice in answer.llm_content


async def test_a_missing_root_and_a_closed_scanner(base, tool):
    assert (await tool(base / "gone").call({"pattern": "*"})).data["error"]["code"] == "not_found"
    glob = tool(base)
    await glob.scanner.aclose()
    assert (await glob.call({"pattern": "*"})).data["error"]["code"] == "internal"


@pytest.mark.parametrize("folders", [["."], [".", "src"]], ids=["one root", "two roots"])
async def test_any_json_gets_an_answer(project, tool, folders):
    jsonschema = pytest.importorskip("jsonschema", exc_type=ImportError)
    chance, glob = random.Random(8), tool([project / folder for folder in folders])
    schema = jsonschema.Draft202012Validator(glob.definition("mcp")["outputSchema"])
    pieces = [
        *"/\\*?[]{}(),|!'\" \n\0.~^$+",
        *(".*", "\\.", ":12", "a/", "a.js", "lib", "file://", "%00", "$HOME", "C:\\", "!("),
        "**",
        "..",
        "src",
        "out",
        "null",
        "\ud800",
        "\udcff",
        str(project),
        "x" * 300,
    ]
    keys = [
        "path",
        "dir_path",
        "paths",
        "glob",
        "ignore",
        "limit",
        "order",
        "max_depth",
        "follow_symlinks",
        "exclude",
        "case_sensitive",
        "respect_git_ignore",
        "max_results",
        "offset",
        "\ud800",
    ]

    def text():
        return "".join(chance.choices(pieces, k=chance.randint(0, 4)))

    def value(depth=0):
        simple = [None, True, 0, 3, -1, 1e400, float("nan"), 10**5000, "7", text(), text(), text(), text()]
        return chance.choice(simple if depth > 1 else [*simple, [value(depth + 1)], {text(): value(depth + 1)}])

    for _ in range(rounds(1000)):
        extras = {key: value() for key in chance.sample(keys, chance.choice([0, 0, 1, 2]))}
        arguments = chance.choice(
            [
                value(),
                {"pattern": value()},
                {"pattern": text(), "path": text()},
                {"pattern": "**", "path": [text(), "src/a.js"], "exclude": [text(), text()]},
                {"pattern": text()} | extras,
            ]
        )
        answer = await glob.call(arguments)
        assert answer.data.get("error", {}).get("code") != "internal", arguments
        schema.validate(answer.data)
        everything = [
            answer.llm_content,
            answer.display,
            answer.summary,
            answer.data,
            glob.describe(arguments),
        ]
        assert "\\u0000" not in json.dumps(everything, ensure_ascii=False, allow_nan=False).encode().decode().replace(
            "\\\\", ""
        )


async def test_other_tools_names_and_unknown_arguments(project, tool):
    glob = tool(project)
    for arguments, expected in (
        ({"glob": "*.js", "directory": "src"}, ["src/a.js"]),
        ({"include": ["*.js", "*.ts"], "paths": ["src", "src/lib"], "order": "Path"}, ["src/a.js", "src/lib/B.ts"]),
        ({"pattern": "src/**", "ignore": ["lib"]}, ["src/a.js"]),
        ({"pattern": "**/*.{js,ts,md}", "exclude": "lib", "excludePatterns": ["app"]}, ["src/a.js"]),
        ({"pattern": "src/**", "limit": 1, "order": "path"}, ["src/a.js"]),
        ({"pattern": "src/**", "head_limit": 0, "order": "path"}, ["src/a.js", "src/lib/B.ts"]),
    ):
        answer = await glob.call(arguments)
        assert listed(answer) == expected
        assert answer.data["notes"][0].startswith("Read ")
    plain = await glob.call({"pattern": "src/*.js"})
    assert await glob.call({"pattern": "src/*.js", "wait_for_previous": True}) == plain
    unknown = await glob.call({"pattern": "src/*.js", "colour": "red"})
    assert (listed(unknown), 'Ignored the unknown argument "colour"' in unknown.llm_content) == (["src/a.js"], True)


async def test_max_depth_and_follow_symlinks(base, tool):
    glob = tool(make(base, "a.c", "d/b.c", "d/e/c.c", links={"link": "d/e"}))
    assert sorted(listed(await glob.call({"pattern": "**/*.c", "max_depth": "2"}))) == ["a.c", "d/b.c"]
    assert "link/c.c" not in listed(await glob.call({"pattern": "**/*.c"}))
    assert "link/c.c" in listed(await glob.call({"pattern": "**/*.c", "follow_symlinks": True}))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "**", "path": ["src/lib", "app"]}, "app/[id]/[x].page.md src/lib/B.ts"),
        ({"pattern": "**", "path": '["src/lib", "app"]'}, "app/[id]/[x].page.md src/lib/B.ts"),
        ({"pattern": "**", "path": ["src/lib", "gone"]}, "src/lib/B.ts"),
        ({"pattern": "*", "path": "src/a.js"}, "src/a.js"),
        ({"pattern": "**/*.md", "path": "app/[id]/[x].page.md"}, "app/[id]/[x].page.md"),
        ({"pattern": "src/*.js", "path": "src/a.js"}, "src/a.js"),
        ({"pattern": "*.log", "path": "x.log"}, "x.log"),
        ({"pattern": "*.{js,ts}", "path": ["src/a.js", "x.log", "src/lib"]}, "src/a.js src/lib/B.ts"),
        ({"pattern": "**", "path": ["src/lib/B.ts", "src"], "max_depth": 1}, "src/a.js src/lib/B.ts"),
        ({"pattern": "*", "path": ["src/a.js", "x.log"], "exclude": ["*.log"]}, "src/a.js"),
    ],
)
async def test_path_may_be_a_list_or_name_a_file(project, tool, arguments, expected):
    answer = await tool(project).call(arguments)
    assert sorted(listed(answer)) == expected.split()
    assert (answer.data["total"], "gone" in answer.data["searched"]) == (len(expected.split()), False)
    assert ('no visible folder "gone"' in answer.llm_content) == ("gone" in arguments["path"])


@pytest.mark.parametrize("name", [".mcpignore", ".aiignore", ".aiexclude", ".geminiignore", ".cursorignore"])
async def test_agents_ignore_files_deny(base, scanner, name):
    make(base, {name: "spike/\n", f"web/{name}": "*.key\n"}, "spike/draft.ts", "web/entry.ts", "web/a.key")
    given = scanner(base, ignore_files=())
    with aioglob.GlobTool(base, timeout=30) as own:
        for glob in (own, aioglob.GlobTool(given, timeout=30)):
            assert listed(await glob.call({"pattern": "**/*.{ts,key}"})) == [str(base / "web/entry.ts")]
            for arguments in ({"pattern": "**/draf.ts"}, {"pattern": "*.zig"}, {"pattern": "*", "path": "spik"}):
                answer = await glob.call(arguments | {"respect_git_ignore": False})
                assert f"{name} may hide files" in answer.llm_content
                assert not re.search("spike|draft", answer.llm_content + json.dumps(answer.data))
    assert (await given.find("spike/*")).total == 1


async def test_the_list_of_ignore_files_can_be_replaced_but_mcpignore_stays(base, tool):
    make(base, {".cursorignore": "a", ".mcpignore": "b", ".private": "c\n.*"}, "a", "b", "c")
    with aioglob.GlobTool(base, paths="relative", timeout=30, ignore_files=[".private"]) as glob:
        assert sorted(listed(await glob.call({"pattern": "?"}))) == ["a"]
        # This file hides itself, so the general caveat does not name it.
        assert "An ignore file of the workspace may hide" in (await glob.call({"pattern": "d"})).llm_content
    assert "may hide" not in (await tool(make(base / "plain")).call({"pattern": "c"})).llm_content
    for ignore_files in ((), None):
        assert sorted(listed(await tool(base, ignore_files=ignore_files).call({"pattern": "?"}))) == ["a", "c"]


def test_call_sync_answers_as_call_does_with_or_without_a_loop(project, tool):
    glob = tool(project)
    calls = [{"pattern": pattern} for pattern in ("**/*.js", "**/*.log", "**/i.mjs", "src/b.tsx", "../*", "")]
    awaited = [anyio.run(glob.call, call) for call in calls]

    async def inside_a_loop():
        return [glob.call_sync(call) for call in calls]

    assert [glob.call_sync(call) for call in calls] == awaited
    assert anyio.run(inside_a_loop) == awaited
    assert IS_WINDOWS or anyio.run(inside_a_loop, backend="trio") == awaited


@pytest.mark.parametrize("name", ["", "find files", "files.glob", "9lives", "é", "x" * 65, "glob\n"])
def test_a_bad_name_is_refused_at_once(base, name):
    with pytest.raises(ValueError, match="name must be"):
        aioglob.GlobTool(base, name=name)


def test_strict_definitions(project, tool):
    jsonschema = pytest.importorskip("jsonschema", exc_type=ImportError)
    from anthropic import transform_schema
    from google.genai.types import FunctionDeclaration
    from openai.lib._pydantic import _ensure_strict_json_schema

    glob = tool(project)

    def descriptions(schema):
        return re.findall(r'"description": "[^"]*"', json.dumps(schema))

    nulls = dict.fromkeys(glob.input_schema["properties"]) | {"pattern": "src/*.js"}
    for spec in (glob.definition("openai", strict=True)["function"], glob.definition("openai-responses", strict=True)):
        schema = spec["parameters"]
        # OpenAI's helper rewrites what its strict mode would refuse.
        assert spec["strict"] is True
        assert _ensure_strict_json_schema(json.loads(json.dumps(schema)), path=(), root=schema) == schema
        jsonschema.validate(nulls, schema)
        assert not jsonschema.Draft202012Validator(schema).is_valid(nulls | {"pattern": None})
    anthropic, bedrock = glob.definition("anthropic", strict=True), glob.definition("bedrock", strict=True)["toolSpec"]
    for spec, schema in ((anthropic, anthropic["input_schema"]), (bedrock, bedrock["inputSchema"]["json"])):
        # Anthropic's helper moves what its strict mode would refuse into a description.
        assert (spec["strict"], schema["required"], schema["additionalProperties"]) == (True, ["pattern"], False)
        assert descriptions(transform_schema(schema)) == descriptions(schema)
    assert (
        FunctionDeclaration.model_validate(glob.definition("gemini", strict=True))
        .parameters.properties["path"]
        .nullable
    )
    assert glob.definition("bedrock") == {
        "toolSpec": {"name": "glob", "description": glob.description, "inputSchema": {"json": glob.input_schema}}
    }
    assert glob.call_sync(nulls) == glob.call_sync({"pattern": "src/*.js"})


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("vendor", ["anthropic", "bedrock", "gemini", "mcp", "openai", "openai-responses"])
def test_no_union_stands_beside_other_keys_unless_strict_mode_needs_it(base, tool, vendor, strict):
    crowded = []

    def check(shape):
        if ("anyOf" in shape or isinstance(shape.get("type"), list)) and len(shape) > 1:
            crowded.append(shape)
        return shape

    json.loads(json.dumps(tool(base).definition(vendor, strict)), object_hook=check)
    assert bool(crowded) == (strict and vendor.startswith("openai"))


def test_what_a_model_reads_on_every_turn_is_short(base, tool):
    jsonschema = pytest.importorskip("jsonschema", exc_type=ImportError)
    glob = tool(base)
    assert len(glob.description) < 600
    assert len(json.dumps(glob.definition("anthropic"))) < 1900
    jsonschema.validate({"pattern": "*", "path": "a", "wait_for_previous": True}, glob.input_schema)


def test_describe(base, tool):
    assert tool(base).describe({"pattern": "**/*.ts", "path": "src"}) == "'**/*.ts' within src"
    assert tool(base).describe({"pattern": "a\nb", "path": "null"}) == "'a\\nb'"


def test_definitions_fit_the_vendors_own_types(base, tool):
    jsonschema = pytest.importorskip("jsonschema", exc_type=ImportError)
    from anthropic.types import ToolParam
    from google.genai.types import FunctionDeclaration
    from mcp.types import Tool
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam
    from pydantic import TypeAdapter

    glob = tool(base)
    jsonschema.Draft202012Validator.check_schema(glob.input_schema)
    for vendor, shape in {
        "anthropic": ToolParam,
        "openai": ChatCompletionFunctionToolParam,
        "openai-responses": FunctionToolParam,
    }.items():
        assert TypeAdapter(shape).validate_python(glob.definition(vendor)).keys() == glob.definition(vendor).keys()
    assert FunctionDeclaration.model_validate(glob.definition("gemini")).parameters.required == ["pattern"]
    assert Tool.model_validate(glob.definition("mcp")).model_dump(by_alias=True, exclude_unset=True) == glob.definition(
        "mcp"
    )
    for example in re.findall(r"^- (\{.*\})", glob.description, re.MULTILINE):
        jsonschema.validate(json.loads(example), glob.input_schema)
    with pytest.raises(ValueError, match="nobody"):
        glob.definition("nobody")

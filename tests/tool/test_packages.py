"""A call that spells `node_modules` or `site-packages` finds its package wherever that is installed."""

import pytest
from support.helpers import in_time, make, posix_only, repo
from support.tool import listed, suggested

pytestmark = posix_only

STORE = "node_modules/.pnpm"
TIMERS = [f"{STORE}/timer@{version}/node_modules/timer/index.js" for version in ("1.0.0", "2.0.0")]
SCOPED = f"{STORE}/@ui+core@1.0.0/node_modules/@ui/core/lib/a.js"
NESTED = "old/node_modules/outer/node_modules/inner/a.js"
ORM = [".venv/lib/python3.13/site-packages/orm/main.py", "api/env/lib/python3.9/site-packages/orm/main.py"]


@pytest.fixture
def project(root):
    links = {
        "node_modules/app": ".pnpm/app@1.0.0/node_modules/app",
        f"{STORE}/app@1.0.0/node_modules/timer": "../../timer@1.0.0/node_modules/timer",
        f"{STORE}/node_modules/timer": "../timer@2.0.0/node_modules/timer",
        f"{STORE}/node_modules/@ui/core": "../../@ui+core@1.0.0/node_modules/@ui/core",
        "web/node_modules/shared": "../../libs/shared",
        "api/node_modules/shared": "../../libs/shared",
        ".venv/lib64": "lib",
    }
    environments = [".venv/pyvenv.cfg", {".venv/.gitignore": "*"}, "api/env/conda-meta/history"]
    others = [f"{STORE}/app@1.0.0/node_modules/app/a.js", "libs/shared/index.js", "src/orm/main.py"]
    return repo(
        root, {".gitignore": "node_modules"}, *TIMERS, SCOPED, NESTED, *ORM, *environments, *others, links=links
    )


@pytest.mark.parametrize(
    ("arguments", "expected", "is_a_guess"),
    [
        ({"pattern": "**/node_modules/timer/**"}, TIMERS, False),
        ({"pattern": "**/node_modules/timer/index.js", "follow_symlinks": False}, TIMERS, False),
        ({"pattern": "**/node_modules/@ui/core/**/*.js"}, [SCOPED], False),
        ({"pattern": "**/node_modules/@ui/*/lib/*"}, [SCOPED], False),
        ({"pattern": "**/node_modules/inner/*.js"}, [NESTED], False),
        ({"pattern": "**/node_modules/{inner,timer}/*.js"}, [*TIMERS, NESTED], False),
        ({"pattern": "**/site-packages/orm/**/*.py"}, ORM, False),
        ({"pattern": "**/site-packages/orm/**/*.py", "path": "api"}, ORM[1:], False),
        ({"pattern": "**/site-packages/or*/main.py", "exclude": ["api"]}, ORM[:1], False),
        ({"pattern": "node_modules/timer/**"}, TIMERS, True),
        ({"pattern": "node_modules/inner"}, [NESTED], True),
        ({"pattern": "node_modules/shared/*.js"}, ["api/node_modules/shared/index.js"], True),
        ({"pattern": "*.js", "path": "node_modules/timer"}, TIMERS, True),
        ({"pattern": "timer/*.js", "path": "node_modules"}, TIMERS, True),
        ({"pattern": "venv/lib/python3.11/site-packages/orm/main.py"}, ORM, True),
        ({"pattern": "/usr/lib/python3/dist-packages/orm/main.py:12"}, ORM, True),
        ({"pattern": "*", "path": "site-packages/orm/main.py"}, ORM, True),
    ],
)
def test_a_package_is_found_and_each_file_comes_once(project, tool, arguments, expected, is_a_guess):
    glob = tool(project)
    answer = glob.call_sync(arguments)
    assert listed(answer) == expected
    assert answer.llm_content.startswith("Nothing matches") == is_a_guess
    assert listed(glob.call_sync(answer.data["read_as"])) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "**/node_modules/timer/**", "path": "web"}, TIMERS),
        ({"pattern": "*.py", "path": "/usr/lib/python3/site-packages/orm"}, ORM),
        ({"pattern": "**/site-packages/orms/*.py", "path": ".venv/.."}, ORM[:1]),
        ({"pattern": "**/node_modules/inner/*.mjs"}, [NESTED]),
    ],
)
def test_where_the_call_is_wrong_otherwise_the_package_is_only_suggested(project, tool, arguments, expected):
    glob = tool(project)
    answer = glob.call_sync(arguments)
    assert (listed(answer), listed(glob.call_sync(suggested(answer)[0]))) == ([], expected)


@pytest.mark.parametrize("pattern", ["**/site-packages/django/**/*.py", "**/node_modules/react/index.js"])
def test_no_other_package_is_suggested_for_one_that_is_not_installed(project, tool, pattern):
    answer = tool(project).call_sync({"pattern": pattern})
    assert ("has no visible subfolder" in answer.llm_content, suggested(answer)) == (True, [])
    assert "site-packages" not in pattern or "Not searched" not in answer.llm_content


def test_a_denied_package_is_as_one_that_is_not_installed(project, tool):
    glob = tool(project, deny=["vault"])
    calls = [{"pattern": f"**/{folder}/vaul?/**"} for folder in ("node_modules", "site-packages")]
    before = [glob.call_sync(call) for call in calls]
    make(project, f"{STORE}/app@1.0.0/node_modules/vault/a.js", ".venv/lib/python3.13/site-packages/vault/a.py")
    assert [glob.call_sync(call) for call in calls] == before


def test_the_search_for_a_package_stays_out_of_the_other_packages(project, spy, tool):
    make(project, ".venv/lib/python3.13/site-packages/other/deep/a.py", f"{STORE}/app@1.0.0/node_modules/app/deep/a.js")
    for pattern in ("**/site-packages/orm/*.py", "**/node_modules/timer/*.js"):
        assert listed(tool(project).call_sync({"pattern": pattern}))
    assert not [folder for folder in spy.read_below(project) if "deep" in folder]


def test_if_time_runs_out_the_answer_does_not_say_that_nothing_matches(project, spy, tool):
    spy.hang_on("timer@1.0.0")
    answer = in_time(
        lambda timeout: tool(project, timeout=timeout).call_sync({"pattern": "**/node_modules/timer/**"}),
        lambda _: spy.hanging.is_set(),
    )
    assert answer.llm_content.startswith("No files found so far")
    assert (answer.data["timed_out"], answer.data["total"], "Time ran out" in answer.llm_content) == (True, None, True)

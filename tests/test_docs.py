"""Runs the manual's examples in a small repository, and keeps the manual in step with the code."""

import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import PROJECT, repo

import aioglob
from aioglob._cli import flags as search
from aioglob._cli import server

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))
    ]


@pytest.fixture
def project(base):
    files = [
        "README.md",
        "src/app.py",
        "src/util.py",
        "tests/test_app.py",
        "build/out.js",
        "node_modules/react/index.js",
    ]
    return repo(base, {".gitignore": "build/\n"}, *files)


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_print_what_their_comments_say(project, code):
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=project, text=True)
    assert printed.splitlines() == re.findall(r"# -> (.*)", code)


@pytest.mark.parametrize("session", blocks("console"))
def test_console_examples(project, session):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for step in session.split("$ ")[1:]:
        command, _, expected = step.partition("\n")
        done = subprocess.run(command, shell=True, cwd=project, env=environment, capture_output=True, text=True)
        assert (done.stdout.replace(str(project), "/project"), done.stderr) == (expected, "")


@pytest.mark.parametrize("text", blocks("json"))
def test_client_configurations_start_the_server(text):
    (entry,) = next(iter(json.loads(text).values())).values()
    assert "url" in entry or server._parser().parse_args(entry["args"]).roots


def test_every_name_option_and_flag_is_documented():
    manual = "\n".join(page.read_text() for page in PAGES)
    flags = [action.option_strings for parser in (search.make_parser(), server._parser()) for action in parser._actions]
    words = [*aioglob.__all__, *aioglob.FindOptions.__annotations__, *(names[-1] for names in flags if names)]
    words += [name for kind in (aioglob.Scanner, aioglob.GlobTool) for name in inspect.signature(kind).parameters]
    assert [word for word in words if not re.search(rf"`[^`\n]*{word}\b", manual)] == []


def test_every_query_option_has_a_flag():
    assert set(aioglob.QueryOptions.__annotations__) <= {action.dest for action in search.make_parser()._actions}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []

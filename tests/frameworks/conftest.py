"""Runs the recipes of docs/frameworks.md as they stand there, in a small project and without a network."""

import os
import re
import socket

import pytest
from support.helpers import PROJECT

PAGE = PROJECT / "docs/frameworks.md"

# The frameworks read these when they are imported.
os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="1",
)


def code_by_heading():
    sections = re.findall(r"^#+ (.*?)\n(.*?)(?=^#+ |\Z)", PAGE.read_text(), re.M | re.S)
    return {heading: "".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)) for heading, text in sections}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise OSError("these tests have no network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert attempts == []


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """Runs the page's first block and the recipes with the given headings. It returns the names that they define."""
    project = tmp_path / "project"
    (project / "src").mkdir(parents=True)
    for name in ("src/app.py", "src/notes.md"):
        (project / name).touch()
    monkeypatch.chdir(project)
    names = {"__name__": "recipe"}

    def run(*headings, model=None):
        code = code_by_heading()
        # smolagents reads a tool's source, so the code has to be in a file.
        script = tmp_path / "recipe.py"
        script.write_text("\n".join(code[heading] for heading in ("Agent frameworks", *headings)))
        names["model"] = model
        exec(compile(script.read_text(), str(script), "exec"), names)
        return names

    yield run
    names["tool"].close()

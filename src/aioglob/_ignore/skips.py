"""The folders that wildcards stay out of, and the evidence that they are chosen by."""

from typing import NamedTuple

from aioglob._ignore.rules import Rule
from aioglob._match.names import has_name

ENVIRONMENT_MARK = "pyvenv.cfg"
"""The file by which a Python virtual environment is known, whatever its folder is called."""

_ANYWHERE = ".git .hg .svn .jj .sl node_modules bower_components __pycache__"
_IN_A_PROJECT = """
    vendor dist build target .idea .vscode .venv
    .tox .nox .mypy_cache .pytest_cache .ruff_cache .gradle .next .nuxt .turbo .parcel-cache .svelte-kit .dart_tool
"""
_MANIFESTS = """
    package.json deno.json pyproject.toml setup.py setup.cfg requirements.txt Pipfile go.mod Cargo.toml pom.xml
    build.gradle build.gradle.kts settings.gradle settings.gradle.kts build.sbt composer.json Gemfile mix.exs
    CMakeLists.txt meson.build Package.swift pubspec.yaml
"""
_MANIFEST_ENDINGS = (".csproj/", ".sln/", ".cabal/")


class Skips(NamedTuple):
    """Which folders a scanner skips."""

    anywhere: frozenset[str] = frozenset()
    """These names are skipped at any depth."""
    in_a_project: frozenset[str] = frozenset()
    """The search rules skip these directly under a root that is outside a repository and holds a manifest."""
    environments: bool = False
    """Whether Python virtual environments are skipped."""


DEFAULT_SKIPS = Skips(frozenset(_ANYWHERE.split()), frozenset(_IN_A_PROJECT.split()), environments=True)


def has_manifest(section: str) -> bool:
    """Whether a folder with these files is the top of a software project."""
    is_named = any(has_name(section, name) for name in _MANIFESTS.split())
    return is_named or any(ending in section for ending in _MANIFEST_ENDINGS)


def skip_rule(name: str) -> Rule:
    """The rule that stands for skipping a folder."""
    return Rule(False, 0, 0, name)


def is_skip(rule: Rule) -> bool:
    """Whether a rule that hides a folder stands for a skip, and not for a line of git's."""
    return rule.file is None

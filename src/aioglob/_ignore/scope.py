"""The scope: everything that a folder inherits from those above it.

A folder's listing and its scope together decide what can be seen in it, whatever the pattern. Most
subfolders have a name that no rule mentions, and all of those share the scope that `usual_below` gives.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from aioglob._ignore import rules as ignore
from aioglob._ignore.deny import Denial, denials_inside
from aioglob._ignore.rules import Rule, Rules
from aioglob._match.names import has_name

VENV_MARK = "pyvenv.cfg"
CONDA_MARK = "conda-meta"
ENVIRONMENT_MARKS = (VENV_MARK, CONDA_MARK)
"""The file and the folder by which a Python or conda environment is known, whatever its own folder is called."""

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
    """Whether Python and conda environments are skipped."""


DEFAULT_SKIPS = Skips(frozenset(_ANYWHERE.split()), frozenset(_IN_A_PROJECT.split()), environments=True)


def has_manifest(section: str) -> bool:
    """Whether a folder with these files is the top of a software project."""
    is_named = any(has_name(section, name) for name in _MANIFESTS.split())
    return is_named or any(ending in section for ending in _MANIFEST_ENDINGS)


def skip_rule(name: str) -> Rule:
    """The rule that stands for skipping a folder."""
    return ignore.bare_rule(name)


def is_skip(rule: Rule) -> bool:
    """Whether a rule that hides a folder stands for a skip, and not for a line of git's."""
    return rule.file is None


class Repository(NamedTuple):
    """A work tree of git, Jujutsu or Sapling."""

    top: str
    outer: "Repository | None" = None
    """The repository that this one is nested in."""
    git_dir: str | None = None
    """None where git does not keep the history, so that there is no index to read."""
    own_folders: tuple[str, ...] = ()
    """The git folders that lie in the work tree under another name than `.git`."""
    hash_name: str = "sha1"
    ignore_case: bool = False
    composes: bool = False
    """Names are compared in Unicode NFC, which is git's `core.precomposeUnicode`."""
    is_sparse: bool = False


class Layers(NamedTuple):
    """Which kinds of rule a query applies. They are the same in all of its folders."""

    git: bool
    search: bool
    """Whether `.ignore` files apply, and `.gitignore` files outside a repository."""
    deny_files: tuple[str, ...]
    """The names of the files that hold deny rules."""
    skips: Skips


class Naming(Enum):
    """Whether the query names this very folder. Subfolders do not inherit it. `naming.py` says what it does."""

    NONE = auto()
    NAMED = auto()
    SEARCHED = auto()
    """It is named, and wildcards search it."""


class Scope(NamedTuple):
    """What a folder inherits. Equal scopes give equal views of equal listings."""

    layers: Layers
    git_rules: Rules | None = None
    """None where `.gitignore` files have no effect, which lasts until a repository starts."""
    search_rules: Rules | None = None
    """The same for `.ignore` files."""
    denials: tuple[Denial, ...] = ()
    repository: Repository | None = None
    ignored_by: Rule | None = None
    """The rule that ignores or skips this folder or one above it."""
    naming: Naming = Naming.NONE
    top_skips: frozenset[str] = frozenset()
    """More names to skip, in this folder alone."""
    is_root: bool = False
    lifted_skips: frozenset[str] = frozenset()
    """The names that are no longer skipped, because a folder of that name was named on the way here."""
    revealed_at: "Revealed | None" = None
    """The first folder on the way here in which naming showed more than wildcards see."""

    @property
    def rules(self) -> Rules:
        """The ignore rules of both kinds."""
        return (self.git_rules or ()) + (self.search_rules or ())

    @property
    def deny_rules(self) -> Rules:
        """The deny rules of all layers."""
        return tuple(node for layer in self.denials for node in layer.rules)

    def rule_hiding_file(self, name: str) -> Rule | None:
        """The rule that hides a file here, unless it is named or tracked."""
        rule = ignore.rule_for_file(self.rules, name)
        return _deciding(rule if rule and rule.hides else None, self.ignored_by)

    def shows_tracked_file(self, name: str) -> bool:
        """Whether a file that is ignored here is visible if git tracks it."""
        rule = self.rule_hiding_file(name) if self.search_rules else self.ignored_by
        return not (rule and rule.is_search_rule)

    def hides_dot_git(self) -> bool:
        """Whether wildcards leave out an entry named `.git`."""
        return ".git" in self.layers.skips.anywhere or (self.layers.git and self.repository is not None)

    def usual_below(self) -> "Scope":
        """The scope inside a subfolder whose name no rule or skip mentions."""
        git_rules = self.git_rules and ignore.lasting(self.git_rules)
        search_rules = self.search_rules and ignore.lasting(self.search_rules)
        layers = [Denial(layer.file_name, ignore.lasting(layer.rules)) for layer in self.denials]
        denials = tuple([layer for layer in layers if layer.rules])
        below = self._passed_on(git_rules, search_rules, denials, self.ignored_by)
        return self if below == self else below  # Lists of the very same object are compared fastest.

    def below(self, folder: str, name: str) -> "Subfolder":
        """What the rules say about any subfolder of `folder`, which is the folder that this scope belongs to."""
        by_git, by_search = ignore.enter(self.git_rules or (), name), ignore.enter(self.search_rules or (), name)
        git_rules, search_rules = self.git_rules and by_git.rules, self.search_rules and by_search.rules
        inside = self._passed_on(git_rules, search_rules, denials_inside(self.denials, name), ignored_by=None)
        own_folders = self.repository.own_folders if self.repository else ()
        is_git_folder = (name == ".git" or f"{folder}{name}/" in own_folders) and self.hides_dot_git()
        rule = by_search.rule or by_git.rule
        hiding_rule = rule if rule and rule.hides else None
        is_skipped = is_git_folder or (not hiding_rule and self.skips(name))
        return Subfolder(
            inside,
            hidden_by=_deciding(skip_rule(name) if is_skipped else hiding_rule, self.ignored_by),
            is_hidden_by_git=is_git_folder or bool(hiding_rule and by_git.rule and by_git.rule.hides),
            is_hidden_by_a_search_rule=bool(hiding_rule and hiding_rule.is_search_rule),
        )

    def _passed_on(
        self, git_rules: Rules | None, search_rules: Rules | None, denials: tuple[Denial, ...], ignored_by: Rule | None
    ) -> "Scope":
        """The scope with these rules in a subfolder. What holds for this folder alone is left behind."""
        return Scope(
            self.layers,
            git_rules,
            search_rules,
            denials,
            self.repository,
            ignored_by,
            lifted_skips=self.lifted_skips,
            revealed_at=self.revealed_at,
        )

    def skips(self, name: str) -> bool:
        """Whether wildcards stay out of a subfolder for its name alone."""
        return name in self.top_skips or (name in self.layers.skips.anywhere and name not in self.lifted_skips)

    def ignored(self, rule: Rule) -> "Scope":
        """The scope that wildcards have in this folder once a rule hides it."""
        return self._replace(git_rules=None, ignored_by=rule)


class Revealed(NamedTuple):
    """A folder in which naming shows more than wildcards see."""

    folder: str
    unnamed: Scope
    """The scope that wildcards inherit there."""


class Subfolder(NamedTuple):
    """What the rules say about a subfolder."""

    scope: Scope
    """The scope inside it, as if nothing hid it."""
    hidden_by: Rule | None
    """The rule that ignores or skips it, or a folder above it."""
    is_hidden_by_git: bool
    is_hidden_by_a_search_rule: bool


class RowsInScope(NamedTuple):
    """Rows of a page that share a scope."""

    scope: Scope
    rows: list[int]


def rows_by_scope(rows: Iterable[int], scopes: Sequence[Scope]) -> Iterator[RowsInScope]:
    """Group neighbouring rows by their scope."""
    return (RowsInScope(scope, list(members)) for scope, members in groupby(rows, scopes.__getitem__))


def _deciding(own: Rule | None, inherited: Rule | None) -> Rule | None:
    """Which rule hides an entry. Its folder's comes first, unless only its own would hide it if it is tracked."""
    return own if own and own.is_search_rule and not (inherited and inherited.is_search_rule) else inherited or own

"""The scope: everything that a folder inherits from those above it.

A folder's listing and its scope together decide what can be seen in it, whatever the pattern. Most
subfolders have a name that no rule mentions, and all of those share the scope that `usual_below` gives.
"""

from enum import Enum, auto
from itertools import compress
from typing import NamedTuple

from aioglob._ignore import rules as ignore
from aioglob._ignore.deny import Denial, denials_inside
from aioglob._ignore.rules import Rule, Rules
from aioglob._ignore.skips import skip_rule
from aioglob._match.names import compose, fold, names_in
from aioglob._match.segments import spelling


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


class Git(Enum):
    """Whether git's ignore rules apply."""

    ON = auto()
    PAUSED = auto()
    """They are off below a named folder that git ignores, until a nested repository starts."""
    OFF = auto()


class Naming(Enum):
    """Whether the query names this very folder. Subfolders do not inherit it."""

    NONE = auto()
    NAMED = auto()
    """It is entered even if it is a virtual environment."""
    SEARCHED = auto()
    """Wildcards search it too, which lifts a rule that hides all that it holds."""


class Scope(NamedTuple):
    """What a folder inherits. Equal scopes give equal views of equal listings."""

    git: Git
    deny_files: tuple[str, ...] = ()
    """The names of the files that hold deny rules."""
    skips: frozenset[str] = frozenset()
    skips_environments: bool = False
    top_skips: frozenset[str] = frozenset()
    """More names to skip, in this folder alone."""
    naming: Naming = Naming.NONE
    repository: Repository | None = None
    rules: Rules = ()
    """Git's rules."""
    denials: tuple[Denial, ...] = ()
    ignored_by: Rule | None = None
    """The rule that ignores or skips this folder or one above it. Only tracked files are visible then."""

    def git_key(self, text: str) -> str:
        """A name, or a section, in the form that git's rules are compared with."""
        if self.repository is None:
            return ignore.git_key(text, ignore_case=False)
        return ignore.git_key(compose(text) if self.repository.composes else text, self.repository.ignore_case)

    def mentioned_by_git(self, section: str) -> list[str]:
        """The names of a section that any of git's rules has something to say about."""
        keyed = self.git_key(section)
        keys = ignore.mentioned(self.rules, keyed)
        return _names_of_keys(keys, section, keyed)

    def mentioned_by_denials(self, section: str) -> list[str]:
        """The names of a section that any deny rule has something to say about."""
        keyed = fold(section)
        keys = ignore.mentioned(tuple(node for layer in self.denials for node in layer.rules), keyed)
        return _names_of_keys(keys, section, keyed)

    def rule_hiding_file(self, name: str) -> Rule | None:
        """The rule that hides a file here unless it is named or tracked."""
        return self.ignored_by or ignore.rule_hiding_file(self.rules, self.git_key(name))

    def hides_dot_git(self) -> bool:
        """Whether wildcards leave out an entry named `.git`."""
        return ".git" in self.skips or (self.git is not Git.OFF and self.repository is not None)

    def usual_below(self) -> "Scope":
        """The scope inside a subfolder whose name no rule or skip mentions."""
        rules = ignore.lasting(self.rules)
        if len(rules) == len(self.rules) and self.naming is Naming.NONE and not (self.denials or self.top_skips):
            return self
        layers = (Denial(layer.file_name, ignore.lasting(layer.rules)) for layer in self.denials)
        denials = tuple(layer for layer in layers if layer.rules)
        return self._replace(rules=rules, denials=denials, top_skips=frozenset(), naming=Naming.NONE)

    def below(self, folder: str, name: str) -> "Subfolder":
        """The scopes inside any subfolder of `folder`, which is the folder that this scope belongs to."""
        hidden_by, rules = ignore.enter(self.rules, self.git_key(name))
        inside = self.usual_below()._replace(rules=rules, denials=denials_inside(self.denials, name))
        own_folders = self.repository.own_folders if self.repository else ()
        is_git_folder = (name == ".git" or f"{folder}{name}/" in own_folders) and self.hides_dot_git()
        named = inside
        if (hidden_by or is_git_folder) and self.git is Git.ON:
            named = inside._replace(git=Git.PAUSED, rules=())
        if is_git_folder or (not hidden_by and (name in self.skips or name in self.top_skips)):
            hidden_by = skip_rule(name)
        hidden_by = self.ignored_by or hidden_by
        return Subfolder(inside.ignored(hidden_by) if hidden_by else inside, named)

    def ignored(self, rule: Rule) -> "Scope":
        """The scope that wildcards have in this folder once a rule hides it."""
        return self._replace(rules=(), ignored_by=rule)

    def without_blanket_rules(self, folder: str) -> "Scope":
        """Lift the rules that hide all that `folder` holds: `data/*`, `data/**`, or `*` in its own `.gitignore`."""
        if not self.repository or folder == self.repository.top or not any(node.star_rules for node in self.rules):
            return self
        name = fold(folder.split("/")[-2])

        def is_anchored_here(rule: Rule) -> bool:
            segments = rule.text.split("/")
            while segments and not segments[-1].strip("*"):
                segments.pop()
            if not segments:
                return rule.file == folder + ".gitignore"
            return fold(spelling(segments[-1])) == name

        return self._replace(rules=tuple(node.without(is_anchored_here) for node in self.rules))


class Subfolder(NamedTuple):
    """The two ways into a subfolder. They are the same unless it is ignored or skipped."""

    unnamed: Scope
    """The scope for wildcards."""
    named: Scope
    """The scope for a pattern or `path` that spells the name out."""


def _names_of_keys(keys: list[str], section: str, keyed: str) -> list[str]:
    if not keys or keyed == section:
        return keys
    return list(compress(names_in(section), map(set(keys).__contains__, names_in(keyed))))

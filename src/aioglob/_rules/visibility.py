"""What can be seen in a folder, whatever the pattern: denied names go, hidden subfolders are set apart.

Folder paths in the walk are absolute, free of links, and end in a slash. A folder's *listing* is one
string of four sections, with NUL between them: subfolders, files, links and everything else. Each
section frames its names with slashes, as in `/a/b/`; an empty one is `/`.
"""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from aioglob._rules import ignore
from aioglob._rules.ignore import Rule, Rules
from aioglob._rules.names import fold

NO_SUBFOLDERS = "/\0"
"""What the listing of a leaf starts with."""

DEFAULT_SKIPS = frozenset({".git", ".hg", ".svn", "node_modules", "bower_components", "__pycache__"})
DEFAULT_TOP_SKIPS = frozenset({"vendor", "dist", "build", ".idea", ".vscode", ".venv"})


def names_in(section: str) -> list[str]:
    return section[1:-1].split("/") if len(section) > 1 else []


def section_of(names: Sequence[str]) -> str:
    return f"/{'/'.join(names)}/" if names else "/"


class Repository(NamedTuple):
    top: str
    git_dir: str
    ignore_case: bool
    hash_name: str
    outer: "Repository | None"


class Git(IntEnum):
    ON = auto()
    PAUSED = auto()  # below a named folder that git ignores, until a nested repository starts
    OFF = auto()


class Denial(NamedTuple):
    """One independent layer of deny rules: `deny` itself, or all the files of one name."""

    file_name: str | None
    rules: Rules


class Scope(NamedTuple):
    """Everything that a folder inherits. Equal scopes give equal views of equal listings."""

    git: Git
    skips: frozenset[str]
    top_skips: frozenset[str] = frozenset()
    repository: Repository | None = None
    rules: Rules = ()
    denials: tuple[Denial, ...] = ()
    veil: Rule | None = None
    """What hides the folder itself. Only tracked files show through."""

    def git_key(self, text: str) -> str:
        return ignore.git_key(text, self.repository is not None and self.repository.ignore_case)

    def git_keys(self, names: list[str]) -> list[str]:
        joined = "/".join(names)
        keyed = self.git_key(joined)
        return names if keyed == joined else keyed.split("/")

    def ignored_among(self, file_names: list[str]) -> set[str]:
        keys = self.git_keys(file_names)
        ignored = {key for key in ignore.suspects(self.rules, keys) if ignore.file_verdict(self.rules, key)}
        if keys is file_names or not ignored:
            return ignored
        return {name for name, key in zip(file_names, keys, strict=True) if key in ignored}

    def hides_dot_git(self) -> bool:
        return ".git" in self.skips or (self.git is not Git.OFF and self.repository is not None)

    def with_denial(self, file_name: str, rules: Rules) -> "Scope":
        """Add a deny file's rules to those of its namesakes above, which its `!` rules may undo."""
        layers = list(self.denials)
        if all(layer.file_name != file_name for layer in layers):
            layers.append(Denial(file_name, ()))
        joined = [Denial(name, held + rules if name == file_name else held) for name, held in layers]
        return self._replace(denials=tuple(joined))


def is_skip(rule: Rule) -> bool:
    return rule.file is None


def denying_rule(denials: tuple[Denial, ...], name: str, is_folder: bool) -> Rule | None:
    key = fold(name)
    for _, rules in denials:
        if rule := ignore.enter(rules, key)[0] if is_folder else ignore.file_verdict(rules, key):
            return rule
    return None


def denials_inside(denials: tuple[Denial, ...], name: str) -> tuple[Denial, ...]:
    entered = (Denial(file_name, ignore.enter(rules, fold(name))[1]) for file_name, rules in denials)
    return tuple(layer for layer in entered if layer.rules)


class Hidden(NamedTuple):
    """A subfolder that wildcards enter only for tracked files."""

    path: str
    veiled: Scope
    named: Scope


class View:
    """A listing as seen under a scope. Only `raw` holds denied names, and the step never reads it."""

    __slots__ = (
        "entries",
        "folded",
        "hidden",
        "inherited",
        "is_plain",
        "listing",
        "raw",
        "scope",
        "subfolders",
    )

    def __init__(self, path: str, listing: str, inherited: Scope, scope: Scope, is_plain: bool) -> None:
        self.raw = listing
        self.is_plain = is_plain  # no file was read to get from the inherited scope to its own
        self.inherited = inherited
        self.scope = scope
        denial_suspects: set[str] = set()
        if scope.denials:
            listing, denial_suspects = _without_denied(listing, scope.denials)
        self.listing = listing
        folded = fold(listing)
        self.folded = listing if folded == listing else folded
        self.entries = listing.count("/") - 4
        self.subfolders: Sequence[tuple[str, Scope]] = ()
        self.hidden: Sequence[Hidden] = ()
        if not listing.startswith(NO_SUBFOLDERS):
            self._sort_subfolders(path, names_in(listing[: listing.index("\0")]), denial_suspects)

    def _sort_subfolders(self, path: str, names: list[str], denial_suspects: set[str]) -> None:
        scope = self.scope
        usual = _usual_scope_below(scope)
        keys = scope.git_keys(names)
        rule_suspects = ignore.suspects(scope.rules, keys)
        skips = scope.skips | scope.top_skips if scope.top_skips else scope.skips
        if not (rule_suspects or denial_suspects or scope.veil or ".git" in names) and skips.isdisjoint(
            names
        ):
            self.subfolders = [(f"{path}{name}/", usual) for name in names]
            return
        subfolders: list[tuple[str, Scope]] = []
        hidden: list[Hidden] = []
        for name, key in zip(names, keys, strict=True):
            inside, veil = usual, None
            if denial_suspects and fold(name) in denial_suspects:
                inside = inside._replace(denials=denials_inside(scope.denials, name))
            if key in rule_suspects:
                veil, rules = ignore.enter(scope.rules, key)
                inside = inside._replace(rules=rules)
            is_dot_git = name == ".git" and scope.hides_dot_git()
            named = inside
            if (veil or is_dot_git) and scope.git is Git.ON:
                named = inside._replace(git=Git.PAUSED, rules=())
            if is_dot_git or (not veil and name in skips):
                veil = Rule(0, 0, name, None)
            if veil := scope.veil or veil:
                hidden.append(Hidden(f"{path}{name}/", inside._replace(rules=(), veil=veil), named))
            else:
                subfolders.append((f"{path}{name}/", inside))
        self.subfolders, self.hidden = subfolders, hidden

    def named_scope(self, path: str) -> Scope | None:
        """The scope inside the subfolder at `path` when it is named, or None if there is none."""
        for subfolder, scope in self.subfolders:
            if subfolder == path:
                return scope
        return next((hidden.named for hidden in self.hidden if hidden.path == path), None)


def _usual_scope_below(scope: Scope) -> Scope:
    rules = ignore.lasting(scope.rules)
    denials = scope.denials
    if denials:
        layers = (Denial(file_name, ignore.lasting(held)) for file_name, held in denials)
        denials = tuple(layer for layer in layers if layer.rules)
    if rules == scope.rules and denials == scope.denials and not scope.top_skips:
        return scope
    return scope._replace(rules=rules, denials=denials, top_skips=frozenset())


def _without_denied(listing: str, denials: tuple[Denial, ...]) -> tuple[str, set[str]]:
    keys = list(filter(None, fold(listing).replace("\0", "").split("/")))
    suspects = ignore.suspects(tuple(node for layer in denials for node in layer.rules), keys)
    if not suspects:
        return listing, suspects
    sections = [
        [n for n in names_in(section) if fold(n) not in suspects or not denying_rule(denials, n, number == 0)]
        for number, section in enumerate(listing.split("\0"))
    ]
    return "\0".join(map(section_of, sections)), suspects

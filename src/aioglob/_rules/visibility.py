"""What can be seen in a folder, whatever the pattern: denied names go, hidden subfolders are set apart.

Folder paths in the walk are absolute, free of links, and end in a slash. A folder's *listing* is one
string of four sections, with NUL between them: subfolders, files, links and everything else.
"""

from collections.abc import Collection, Sequence
from enum import IntEnum, auto
from itertools import compress
from typing import NamedTuple

from aioglob._rules import ignore
from aioglob._rules.ignore import Rule, Rules
from aioglob._rules.names import fold, names_in, section_of

SECTIONS = 4
NO_SUBFOLDERS = "/\0"
"""What the listing of a leaf starts with."""

_LONGEST_RECHECKED = 16 * 1024  # characters

DEFAULT_SKIPS = frozenset({".git", ".hg", ".svn", "node_modules", "bower_components", "__pycache__"})
DEFAULT_TOP_SKIPS = frozenset({"vendor", "dist", "build", ".idea", ".vscode", ".venv"})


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

    def git_suspects(self, section: str) -> Sequence[str]:
        """The names of a section that any of git's rules has something to say about."""
        is_as_keyed = section.isascii() and not (self.repository and self.repository.ignore_case)
        keyed = section if is_as_keyed else self.git_key(section)
        keys = ignore.suspects(self.rules, keyed)
        if is_as_keyed or not keys:
            return keys
        return list(compress(names_in(section), map(set(keys).__contains__, names_in(keyed))))

    def hides_dot_git(self) -> bool:
        return ".git" in self.skips or (self.git is not Git.OFF and self.repository is not None)

    def with_denial(self, file_name: str, rules: Rules) -> "Scope":
        """Add a deny file's rules to those of its namesakes above, which its `!` rules may undo."""
        layers = list(self.denials)
        if all(layer.file_name != file_name for layer in layers):
            layers.append(Denial(file_name, ()))
        joined = [Denial(name, held + rules if name == file_name else held) for name, held in layers]
        return self._replace(denials=tuple(joined))


def skip_rule(name: str) -> Rule:
    return Rule(0, 0, name, None)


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


class Leaves(NamedTuple):
    """A folder's cached leaves merged for one search, and its other subfolders."""

    folded: str
    folders: int
    entries: int
    others: list[tuple[str, Scope]]


class View:
    """A listing as seen under a scope. Only `raw` holds denied names, and the step never reads it."""

    __slots__ = (
        "_file_scope",
        "_uses",
        "defers_git_files",
        "entries",
        "folded",
        "hidden",
        "inherited",
        "is_plain",
        "leaves",
        "listing",
        "raw",
        "scope",
        "subfolders",
    )

    def __init__(
        self, path: str, listing: str, inherited: Scope, scope: Scope, is_plain: bool, defers_git_files: bool
    ) -> None:
        self.raw = listing
        self.inherited = inherited
        self.scope = self._file_scope = scope
        self._uses = 0
        self.is_plain = is_plain  # no file was read to get from the inherited scope to its own
        self.defers_git_files = defers_git_files
        denial_suspects: Collection[str] = ()
        if scope.denials:
            listing, denial_suspects = _without_denied(listing, scope.denials)
        self.listing = listing
        folded = fold(listing)
        self.folded = listing if folded == listing else folded
        self.entries = listing.count("/") - SECTIONS
        self.subfolders: Sequence[tuple[str, Scope]] = ()
        self.hidden: Sequence[Hidden] = ()
        self.leaves: list[Leaves] | None = None
        if not listing.startswith(NO_SUBFOLDERS):
            self._sort_subfolders(path, listing[: listing.index("\0")], denial_suspects)

    def _sort_subfolders(self, path: str, section: str, denial_suspects: Collection[str]) -> None:
        scope = self.scope
        usual = _usual_scope_below(scope)
        names = section[1:-1].split("/")
        suspected = scope.git_suspects(section) if scope.rules else ()
        skips = scope.skips | scope.top_skips if scope.top_skips else scope.skips
        if not (suspected or denial_suspects or scope.veil or ".git" in names) and skips.isdisjoint(names):
            self.subfolders = [(f"{path}{name}/", usual) for name in names]
            return
        rule_suspects = set(suspected)
        subfolders: list[tuple[str, Scope]] = []
        hidden: list[Hidden] = []
        for name in names:
            inside, veil = usual, None
            if denial_suspects and fold(name) in denial_suspects:
                inside = inside._replace(denials=denials_inside(scope.denials, name))
            if name in rule_suspects:
                veil, rules = ignore.enter(scope.rules, scope.git_key(name))
                inside = inside._replace(rules=rules)
            is_dot_git = name == ".git" and scope.hides_dot_git()
            named = inside
            if (veil or is_dot_git) and scope.git is Git.ON:
                named = inside._replace(git=Git.PAUSED, rules=())
            if is_dot_git or (not veil and name in skips):
                veil = skip_rule(name)
            if veil := scope.veil or veil:
                hidden.append(Hidden(f"{path}{name}/", inside._replace(rules=(), veil=veil), named))
            else:
                subfolders.append((f"{path}{name}/", inside))
        self.subfolders, self.hidden = subfolders, hidden

    def file_scope(self) -> Scope:
        """The scope for files and links. A view that is used again drops git's rules if they touch no name."""
        self._uses += 1
        if self._uses == 2 and self.scope.rules and len(self.listing) < _LONGEST_RECHECKED:
            names = self.listing[self.listing.index("\0") + 1 :].replace("\0/", "")
            if not self.scope.git_suspects(names):
                self._file_scope = self.scope._replace(rules=())
        return self._file_scope

    def named_scope(self, path: str) -> Scope | None:
        """The scope inside the subfolder at `path` when it is named, or None if there is none."""
        for subfolder, scope in self.subfolders:
            if subfolder == path:
                return scope
        return next((hidden.named for hidden in self.hidden if hidden.path == path), None)


def _usual_scope_below(scope: Scope) -> Scope:
    if not scope.denials and not scope.top_skips:
        for node in scope.rules:
            if not node.repeats:
                break
        else:
            return scope
    layers = (Denial(file_name, ignore.lasting(held)) for file_name, held in scope.denials)
    denials = tuple(layer for layer in layers if layer.rules)
    return scope._replace(rules=ignore.lasting(scope.rules), denials=denials, top_skips=frozenset())


def _without_denied(listing: str, denials: tuple[Denial, ...]) -> tuple[str, set[str]]:
    keyed = fold(listing).replace("\0/", "")
    suspects = set(ignore.suspects(tuple(node for layer in denials for node in layer.rules), keyed))
    if not suspects:
        return listing, suspects
    sections = [
        [n for n in names_in(section) if fold(n) not in suspects or not denying_rule(denials, n, number == 0)]
        for number, section in enumerate(listing.split("\0"))
    ]
    return "\0".join(map(section_of, sections)), suspects

"""Decides which of the five layers of visibility wins for a name. The first layer that applies decides.

This is the table of docs/visibility.md, with the code that applies each layer. The sections below are in this order.

| Layer      | The entry is | For one name                          | For a whole page                             |
|------------|--------------|---------------------------------------|----------------------------------------------|
| 1. Denied  | hidden       | `denied_among`, `deny.denying_rule`   | `View._without_denied`                       |
| 2. Tracked | visible      | `shows_tracked_file`, `shows_tracked` | `FileGroup._split_row`                       |
| 3. Named   | visible      | `naming.access_to`                    | `FileGroup.split`, with `naming.named_files` |
| 4. Ignored | hidden       | `rule_hiding_file`, `judge_subfolder` | `FileGroup._judge`, `View._part_subfolders`  |
| 5. Skipped | hidden       | `judge_subfolder`, `hides_dot_git`    | the same                                     |

The walk gets the same answers in a cheaper order. A view drops the denied names first, so no other layer ever sees
one. Layers 4 and 5 come next, and give the rule that hides a name. Only if there is such a rule does the walk ask
whether the name is named or tracked, so most queries never read git's index.

There are two exceptions to the order. A *search rule*, which is a line of a `.ignore` file or the skip for a linked
worktree, hides what is tracked too. And wildcards leave out git's own folder whatever an ignore rule or the index says.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from aioglob._ignore.deny import denials_inside, denying_rule
from aioglob._ignore.rules import Rule, bare_rule, enter, rule_for_file
from aioglob._ignore.scope import Scope


def verdict_under(hidden_by: Rule, is_tracked: bool) -> Literal["tracked", "ignored", "skipped"]:
    """The layer that decides for wildcards, which name nothing, about an entry that a rule ignores or skips."""
    if is_tracked:
        return "tracked"
    return "skipped" if is_skip(hidden_by) else "ignored"


# 1. Denied


def denied_among(scope: Scope, names: Iterable[str], are_folders: bool) -> set[str]:
    """The names that a deny rule hides, among some entries of a folder. No other layer can bring them back."""
    return {name for name in names if denying_rule(scope.denials, name, are_folders)}


# 2. Tracked


def shows_tracked_file(scope: Scope, name: str) -> bool:
    """Whether a file that is ignored or skipped in a folder is visible if git tracks it."""
    # Without search rules in force, only a rule that hides the whole folder can be a search rule.
    rule = rule_hiding_file(scope, name) if scope.search_rules else scope.ignored_by
    return not (rule and rule.is_search_rule)


def shows_tracked(scope: Scope, path: str) -> bool:
    """Whether an entry that `scope.ignored_by` hides is visible if git tracks the entry, or anything inside it."""
    rule = scope.ignored_by
    return not (path.endswith("/.git/") or (rule and rule.is_search_rule))


# 3. Named
#
# This layer depends on the query's patterns, and the others do not. So `naming.py` applies it to the answers below.


# 4. Ignored, and 5. Skipped


def rule_hiding_file(scope: Scope, name: str) -> Rule | None:
    """The rule that hides a file in a folder, unless the file is tracked or named."""
    matching = rule_for_file(scope.rules, name)  # By the rank of a `Rule`, a search rule outranks git's rules.
    ignoring = matching if matching and matching.hides else None
    return _deciding_rule(own=ignoring, inherited=scope.ignored_by)


class Subfolder(NamedTuple):
    """What the ignore rules and the skips say about a subfolder."""

    scope: Scope
    """The scope inside the subfolder, as if nothing hid it."""
    hidden_by: Rule | None
    """The rule that ignores or skips the subfolder, or a folder above it."""
    is_hidden_by_git: bool
    """Whether git's rules hide the subfolder itself, with no search rule to show it, or it is git's own folder."""
    is_hidden_by_a_search_rule: bool


def judge_subfolder(scope: Scope, folder: str, name: str) -> Subfolder:
    """Apply the ignore rules and the skips to a subfolder of the real `folder`, whose own scope is `scope`."""
    by_git = enter(scope.git_rules or (), name)
    by_search = enter(scope.search_rules or (), name)
    matching = by_search.rule or by_git.rule
    ignoring = matching if matching and matching.hides else None
    git_folder_skip = _skip_as_git_folder(scope, folder, name)

    # A `!` rule only leaves `ignoring` empty, so it shows no folder that is skipped.
    own = git_folder_skip or ignoring or _skip_by_name(scope, name)

    inside = scope.passed_on(
        git_rules=None if scope.git_rules is None else by_git.rules,
        search_rules=None if scope.search_rules is None else by_search.rules,
        denials=denials_inside(scope.denials, name),
        ignored_by=None,
    )
    return Subfolder(
        inside,
        hidden_by=_deciding_rule(own, inherited=scope.ignored_by),
        is_hidden_by_git=bool(git_folder_skip or (ignoring and by_git.rule and by_git.rule.hides)),
        is_hidden_by_a_search_rule=bool(ignoring and ignoring.is_search_rule),
    )


def _deciding_rule(own: Rule | None, inherited: Rule | None) -> Rule | None:
    """Choose between the rule that hides an entry itself and the rule that hides a folder above the entry.

    The folder's rule comes first, unless only the entry's own rule is a search rule and so would hide a tracked file.
    """
    if own and own.is_search_rule and not (inherited and inherited.is_search_rule):
        return own
    return inherited or own


WORKTREE_SKIP = bare_rule("a linked worktree is searched only if it is named")._replace(is_search_rule=True)
"""The skip for a linked worktree. As a search rule it holds even after `git add -A` has put the folder in the index."""


def skip_rule(name: str) -> Rule:
    """The rule that stands for skipping a folder."""
    return bare_rule(name)


def is_skip(rule: Rule) -> bool:
    """Whether a rule that hides a folder stands for a skip, and not for a line of an ignore file."""
    return rule.file is None


def hides_dot_git(scope: Scope) -> bool:
    """Whether wildcards leave out an entry named `.git`, be it a folder, a file or a link."""
    return ".git" in scope.layers.skips.anywhere or (scope.layers.git and scope.repository is not None)


def _skip_as_git_folder(scope: Scope, folder: str, name: str) -> Rule | None:
    """The skip for a subfolder in which git keeps its own files, if wildcards leave those out."""
    is_git_folder = name == ".git" or (scope.repository and f"{folder}{name}/" in scope.repository.own_folders)
    return skip_rule(name) if is_git_folder and hides_dot_git(scope) else None


def _skip_by_name(scope: Scope, name: str) -> Rule | None:
    """The skip for a subfolder with a name such as `node_modules`.

    An environment or a linked worktree is skipped too, but only a look inside shows one. `Viewer` does that.
    """
    is_skipped = name in scope.top_skips or (name in scope.layers.skips.anywhere and name not in scope.lifted_skips)
    return skip_rule(name) if is_skipped else None

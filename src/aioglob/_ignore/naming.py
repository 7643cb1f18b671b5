"""Naming: what a query gets to see by spelling a name out, in a pattern, in `path` or as the root.

This is the third layer of `precedence.py`. Every decision about naming is made in this file, and the walk only
consults it. These are all the cases:

| The entry is                  | For wildcards                  | Once it is named                                   |
|-------------------------------|--------------------------------|----------------------------------------------------|
| an ignored file               | it is visible only if tracked  | it is visible                                      |
| an ignored folder             | only tracked files are visible | the kind of rule that hid it is off below it       |
| a skipped folder              | the same                       | it is entered, as are folders of its name below it |
| an environment or a worktree  | the same                       | it is entered, and the rules still apply           |
| a folder under a blanket rule | nothing in it can be named     | the rule is lifted for wildcards that search it    |

A *blanket rule* hides all that a folder holds, but not the folder itself: `data/*`, `data/**`, or `*` in the
folder's own `.gitignore`. Nothing can be named inside a hidden folder that wildcards entered for its tracked files.

Each pattern names for itself. With `["out/*.js", "**/*.md"]` and `out/` ignored, the first pattern sees all of
`out`, and the second only its tracked files. So the walk may have several *ways* into one folder, and each way
finds just what its patterns would find alone.

Where naming a folder other than the root shows more than wildcards see, the scope records that in `revealed_at`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from aioglob._ignore.precedence import judge_subfolder
from aioglob._ignore.rules import Rule, Rules
from aioglob._ignore.scope import Naming, Revealed, Scope
from aioglob._match.automaton import By, Hit, State, Transition
from aioglob._match.names import Rows, fold, only
from aioglob._match.segments import spelling


class Scopes(NamedTuple):
    """The two scopes that a folder can have."""

    unnamed: Scope
    """The scope for wildcards."""
    named: Scope
    """The scope for a pattern or `path` that names the folder."""


class Way(NamedTuple):
    """Some patterns, and the scope with which they enter a folder."""

    scope: Scope
    transition: Transition


class Access(NamedTuple):
    """How a query's patterns enter one folder, and whether the folder itself is a match."""

    ways: list[Way]
    is_match: bool
    kept_out_by: Rule | None = None
    """The rule that keeps out some pattern which would have entered or matched the folder."""


# What can be named


def is_named(scope: Scope) -> bool:
    """Whether a scope is marked as that of a named folder.

    A root and the folders of `path` always are. A pattern marks a folder only where naming it lifts a rule or a skip.
    So `src/*.py` leaves `src` unmarked, unless something hides `src`.
    """
    return scope.naming is not Naming.NONE


def allows_naming(scope: Scope) -> bool:
    """Whether a pattern can name an entry of the folder that has this scope."""
    if scope.ignored_by:
        return False
    return is_named(scope) or not _is_under_a_blanket_rule(scope)


def transition_for(state: State, name: str, holder: Scope) -> Transition:
    """What the name of a subfolder or link leads to. `holder` is the scope of the folder that holds the entry."""
    return state.transition(name, may_name=allows_naming(holder))


def naming_patterns(transition: Transition) -> Transition:
    """The part of a transition that is made by the patterns which name the folder."""
    return transition.only(_is_by_name)


def _other_patterns(transition: Transition) -> Transition:
    return transition.only(_is_not_by_name)


# `Transition.only` remembers its answer by the function that it is given, so these two must not be lambdas.


def _is_by_name(hit: Hit) -> bool:
    return hit.by is By.NAME


def _is_not_by_name(hit: Hit) -> bool:
    return hit.by is not By.NAME


# Ignored files


def named_files(state: State, files: Rows, scopes: Sequence[Scope]) -> Rows:
    """The files that a pattern names, among some files of a page. `scopes` has the scope of each row."""
    if not state.named_files:
        return {}
    rows_that_allow_naming = [row for row in files if allows_naming(scopes[row])]
    return state.named_files.select(only(files, rows_that_allow_naming))


# Ignored and skipped folders


def as_root(scope: Scope, root: str) -> Scope:
    """The scope in a root. Every query names its roots."""
    name = root.split("/")[-2]
    return _with_skip_lifted(scope, name)._replace(naming=Naming.NAMED, is_root=True)


def scopes_in_subfolder(holder: Scope, folder: str, name: str) -> Scopes:
    """The scopes in a subfolder of the real `folder`, whose own scope is `holder`."""
    subfolder = judge_subfolder(holder, folder, name)
    unnamed = subfolder.scope.ignored(subfolder.hidden_by) if subfolder.hidden_by else subfolder.scope
    if holder.ignored_by:  # Nothing can be named inside a hidden folder.
        return Scopes(unnamed, named=unnamed)
    named = subfolder.scope._replace(naming=Naming.NAMED)
    if subfolder.is_hidden_by_git:
        named = named._replace(git_rules=None)
    if subfolder.is_hidden_by_a_search_rule:
        named = named._replace(search_rules=None)
    if subfolder.hidden_by:
        named = _with_skip_lifted(named, name)
        named = _as_revealed(named, f"{folder}{name}/", unnamed)
    return Scopes(unnamed, named)


def scopes_under_own_skip(inherited: Scope, folder: str, skip: Rule) -> Scopes:
    """The scopes in a folder that has turned out to be skipped for what it holds, as an environment is."""
    unnamed = inherited.ignored(skip)
    named = inherited if is_named(inherited) else inherited._replace(naming=Naming.NAMED)
    return Scopes(unnamed, _as_revealed(named, folder, unnamed))


def _with_skip_lifted(scope: Scope, name: str) -> Scope:
    """The scope in a named folder, below which folders of the same name are not skipped.

    pnpm keeps every package in a nested `node_modules`, so whoever names the outer folder wants the nested ones too.
    """
    if name not in scope.layers.skips.anywhere:
        return scope
    return scope._replace(lifted_skips=scope.lifted_skips | {name})


def _as_revealed(named: Scope, folder: str, unnamed: Scope) -> Scope:
    """Record that naming a folder shows more than wildcards see. Only the first such folder below a root is kept."""
    if named.is_root or named.revealed_at:
        return named
    for_wildcards = unnamed._replace(naming=Naming.NONE)
    return named._replace(revealed_at=Revealed(folder, for_wildcards))


def access_to(scopes: Scopes, transition: Transition, is_tracked: Callable[[], bool]) -> Access:
    """How the patterns get into a folder. `is_tracked` reads git's index, so it is called only if it matters."""
    hidden_by = scopes.unnamed.ignored_by
    if not hidden_by:
        return Access([Way(scopes.unnamed, transition)], is_match=transition.matches)
    named = naming_patterns(transition)
    others = _other_patterns(transition)
    way_by_name = Way(scopes.named, named)
    if not others.state and named.matches == transition.matches:  # The other patterns would add nothing.
        return Access([way_by_name], is_match=named.matches)
    if is_tracked():
        return Access([way_by_name, Way(scopes.unnamed, others)], is_match=transition.matches)
    return Access([way_by_name], is_match=named.matches, kept_out_by=hidden_by)


# Blanket rules


def as_searched(scope: Scope) -> Scope:
    """A folder's scope, marked to say that the query names the folder and that wildcards search it."""
    return scope._replace(naming=Naming.SEARCHED)


def ways_under_a_blanket_rule(folder: str, inherited: Scope, own: Scope, transition: Transition) -> list[Way]:
    """The ways that replace a visit to a named folder under a blanket rule. For any other folder there are none.

    The rule may stand in the folder's own ignore file. So it shows only in the `own` scope, once the folder is read.
    """
    named_state = naming_patterns(transition).state
    if not (named_state and _is_under_a_blanket_rule(own)):
        return []
    with_wildcards, without_wildcards = named_state.parted_by_wildcards()
    revealed = _as_revealed(inherited, folder, unnamed=inherited)
    return [
        Way(as_searched(revealed), Transition.into(with_wildcards)),  # As for `data/*.csv`.
        Way(revealed._replace(naming=Naming.NAMED), Transition.into(without_wildcards)),  # As for `data/jan.csv`.
        Way(inherited, _other_patterns(transition)),  # As for `**/*.csv`.
    ]


def with_blanket_rules_lifted(scope: Scope, folder: str) -> Scope:
    """Lift the blanket rules that are about a searched folder itself. This never applies at a repository's top."""
    if scope.naming is not Naming.SEARCHED:
        return scope
    is_a_top = scope.repository and folder == scope.repository.top
    if is_a_top or not _is_under_a_blanket_rule(scope):
        return scope
    folder_key = fold(folder.split("/")[-2])

    def is_about_this_folder(rule: Rule) -> bool:
        """Whether the rule spells the folder's name, as `data/*` does, or is only stars in the folder's own file."""
        segments = rule.text.split("/")
        while segments and not segments[-1].strip("*"):
            segments.pop()
        if segments:
            return fold(spelling(segments[-1])) == folder_key
        return rule.level == len(folder)

    def lifted(rules: Rules | None) -> Rules | None:
        return rules and tuple(node.without(is_about_this_folder) for node in rules)

    return scope._replace(git_rules=lifted(scope.git_rules), search_rules=lifted(scope.search_rules))


def _is_under_a_blanket_rule(scope: Scope) -> bool:
    """Whether a blanket rule hides every entry of the folder that has this scope.

    A lone `*` that applies from a repository's top does not count, since it starts a list of what is to be shown.
    """
    level_of_the_top = len(scope.repository.top) if scope.repository else 0
    for node in scope.rules:
        for rule in node.star_rules():
            if rule.level > level_of_the_top or rule.text.strip("/*"):
                return True
    return False

"""Naming: what a query gets to see by spelling a name out, in a pattern, in `path` or as the root.

Every such decision is made in this file, and the walk only consults it. These are all the cases:

| The entry is                   | For wildcards                  | Once it is named                                  |
|--------------------------------|--------------------------------|---------------------------------------------------|
| an ignored file                | it is visible only if tracked  | it is visible                                     |
| an ignored folder              | only tracked files are visible | that kind of rule is off below it                 |
| a skipped folder               | the same                       | it is entered, and so are those of its name below |
| an environment                 | the same                       | it is entered, and the rules go on                |
| a folder under a blanket rule  | nothing in it can be named     | the rule is lifted for its wildcards              |

A *blanket rule* hides all that a folder holds, but not the folder itself: `data/*`, `data/**`, or `*` in the
folder's own `.gitignore`. Nothing can be named inside a hidden folder that wildcards entered for its tracked files.

Each pattern names for itself. With `["out/*.js", "**/*.md"]` and `out/` ignored, the first pattern sees all of
`out`, and the second only its tracked files. So the walk may have several *ways* into one folder, and each
finds just what its patterns would find alone.

Where naming a folder other than the root shows more than wildcards see, the scope records that in `revealed_at`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from aioglob._ignore.rules import Rule, Rules
from aioglob._ignore.scope import Naming, Revealed, Scope, skip_rule
from aioglob._match.automaton import By, Hit, State, Transition
from aioglob._match.names import Rows, fold, only
from aioglob._match.segments import spelling


class Scopes(NamedTuple):
    """The two scopes that a folder can have."""

    unnamed: Scope
    """The scope for wildcards."""
    named: Scope
    """The scope for a pattern or `path` that names it."""


class Way(NamedTuple):
    """Some patterns, and the scope with which they enter a folder."""

    scope: Scope
    transition: Transition


class Access(NamedTuple):
    """What a query's patterns make of one folder."""

    ways: list[Way]
    is_match: bool
    kept_out_by: Rule | None = None
    """The rule that keeps out some pattern which would have entered or matched the folder."""


# What can be named


def allows_naming(scope: Scope) -> bool:
    """Whether a pattern can name an entry of the folder that has this scope."""
    return not scope.ignored_by and (is_named(scope) or not _is_under_a_blanket_rule(scope))


def transition_for(state: State, name: str, holder: Scope) -> Transition:
    """What the name of a subfolder or link leads to, given the scope of the folder that holds it."""
    return state.transition(name, may_name=allows_naming(holder))


def naming_patterns(transition: Transition) -> Transition:
    """The part of a transition that is made by the patterns which name the folder."""
    return transition.only(_is_by_name)


def _other_patterns(transition: Transition) -> Transition:
    return transition.only(_is_not_by_name)


def _is_by_name(hit: Hit) -> bool:
    return hit.by is By.NAME


def _is_not_by_name(hit: Hit) -> bool:
    return hit.by is not By.NAME


# Ignored files


def named_files(state: State, names: Rows, scopes: Sequence[Scope]) -> Rows:
    """Those of some files that a pattern names. `scopes` has the scope of each row."""
    if not state.named_files:
        return {}
    return state.named_files.select(only(names, [row for row in names if allows_naming(scopes[row])]))


# Ignored and skipped folders


def as_root(scope: Scope, root: str) -> Scope:
    """The scope in a root, which every query names."""
    return _with_skip_lifted(scope, root.split("/")[-2])._replace(naming=Naming.NAMED, is_root=True)


def _with_skip_lifted(scope: Scope, name: str) -> Scope:
    """pnpm keeps every package in a nested `node_modules`, so whoever names the outer one wants those too."""
    return scope._replace(lifted_skips=scope.lifted_skips | {name}) if name in scope.layers.skips.anywhere else scope


def _revealed(named: Scope, folder: str, unnamed: Scope) -> Scope:
    """Record that naming a folder shows more than wildcards see, unless that holds further up already."""
    if named.is_root or named.revealed_at:
        return named
    return named._replace(revealed_at=Revealed(folder, unnamed._replace(naming=Naming.NONE)))


def scopes_in_subfolder(holder: Scope, folder: str, name: str) -> Scopes:
    """The scopes in a subfolder of the real `folder`, whose own scope is `holder`."""
    subfolder = holder.below(folder, name)
    unnamed = subfolder.scope.ignored(subfolder.hidden_by) if subfolder.hidden_by else subfolder.scope
    if holder.ignored_by:
        return Scopes(unnamed, named=unnamed)
    named = subfolder.scope._replace(naming=Naming.NAMED)
    if subfolder.is_hidden_by_git:
        named = named._replace(git_rules=None)
    if subfolder.is_hidden_by_a_search_rule:
        named = named._replace(search_rules=None)
    if subfolder.hidden_by:
        named = _revealed(_with_skip_lifted(named, name), f"{folder}{name}/", unnamed)
    return Scopes(unnamed, named)


def is_named(scope: Scope) -> bool:
    """Whether the query names the very folder that has this scope."""
    return scope.naming is not Naming.NONE


def scopes_in_environment(inherited: Scope, folder: str, mark: str) -> Scopes:
    """The scopes in a folder that has turned out to be an environment, by an entry named `mark`."""
    unnamed = inherited.ignored(skip_rule(mark))
    named = inherited if is_named(inherited) else inherited._replace(naming=Naming.NAMED)
    return Scopes(unnamed, _revealed(named, folder, unnamed))


def access_to(scopes: Scopes, transition: Transition, is_tracked: Callable[[], bool]) -> Access:
    """How the patterns get into a folder. `is_tracked` takes git's index, and so is asked only if it matters."""
    if not scopes.unnamed.ignored_by:
        return Access([Way(scopes.unnamed, transition)], transition.matches)
    named, others = naming_patterns(transition), _other_patterns(transition)
    by_name = Way(scopes.named, named)
    if not others.state and named.matches == transition.matches:
        return Access([by_name], named.matches)
    if is_tracked():
        return Access([by_name, Way(scopes.unnamed, others)], transition.matches)
    return Access([by_name], named.matches, kept_out_by=scopes.unnamed.ignored_by)


# Blanket rules


def as_searched(scope: Scope) -> Scope:
    """A folder's scope, marked to say that the query names the folder and that wildcards search it."""
    return scope._replace(naming=Naming.SEARCHED)


def ways_under_a_blanket_rule(folder: str, inherited: Scope, own: Scope, transition: Transition) -> list[Way]:
    """The ways that replace a visit, if its folder has turned out to be under a blanket rule and is named.

    The rule may stand in the folder's own ignore file, so it shows only in the `own` scope, once that has been read.
    """
    named = naming_patterns(transition).state
    if not (named and _is_under_a_blanket_rule(own)):
        return []
    with_wildcards, without = named.parted_by_wildcards()
    revealed = _revealed(inherited, folder, inherited)
    return [
        Way(as_searched(revealed), Transition.into(with_wildcards)),
        Way(revealed._replace(naming=Naming.NAMED), Transition.into(without)),
        Way(inherited, _other_patterns(transition)),
    ]


def with_blanket_rules_lifted(scope: Scope, folder: str) -> Scope:
    """Lift the blanket rules that are about a searched folder itself. This never applies at a repository's top."""
    is_a_top = scope.repository and folder == scope.repository.top
    if scope.naming is not Naming.SEARCHED or is_a_top or not _is_under_a_blanket_rule(scope):
        return scope
    name = fold(folder.split("/")[-2])

    def is_about_this_folder(rule: Rule) -> bool:
        segments = rule.text.split("/")
        while segments and not segments[-1].strip("*"):
            segments.pop()
        return fold(spelling(segments[-1])) == name if segments else rule.level == len(folder)

    def lifted(rules: Rules | None) -> Rules | None:
        return rules and tuple(node.without(is_about_this_folder) for node in rules)

    return scope._replace(git_rules=lifted(scope.git_rules), search_rules=lifted(scope.search_rules))


def _is_under_a_blanket_rule(scope: Scope) -> bool:
    """A lone `*` that applies from a repository's top is none. It starts a list of what is to be shown."""
    top_level = len(scope.repository.top) if scope.repository else 0
    return any(rule.level > top_level or rule.text.strip("/*") for node in scope.rules for rule in node.star_rules())

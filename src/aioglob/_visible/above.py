"""What a root inherits: the `deny` options, and the rules of the work tree around the root.

The folders above a root are never listed. Only their rule files are read.
"""

import errno
from functools import lru_cache
from typing import NamedTuple

from aioglob._fs.page import ABSENT
from aioglob._fs.paths import names_of
from aioglob._fs.roots import Root
from aioglob._git.repositories import GIT_IGNORE_FILE, SEARCH_IGNORE_FILE, LinkTarget
from aioglob._ignore import naming
from aioglob._ignore.deny import Denial, RuleFolder, denials_inside, deny_rules, denying_rule, numbered, with_deny_file
from aioglob._ignore.rules import Rule, Rules
from aioglob._ignore.scope import Layers, Repository, Scope
from aioglob._visible.context import QueryContext
from aioglob._visible.deny_files import DenyFiles, rule_folder_at
from aioglob._visible.policy import DenyList


def _way_down(top: str, root: str) -> dict[str, str]:
    """The folders from `top` to just above `root`, each with the name that comes next.

    From `/a/` to `/a/b/c/`, that is `{"/a/": "b", "/a/b/": "c"}`.
    """
    way = {}
    folder = top
    for name in names_of(root[len(top) :]):
        way[folder] = name
        folder = f"{folder}{name}/"
    return way


# Ignore rules


def scope_from_above(context: QueryContext, root: Root, target_of: LinkTarget) -> Scope:
    """The scope that a root inherits, apart from its deny rules."""
    layers = context.layers
    # Outside a repository, ignore files have an effect only under the search rules.
    no_rules_yet = () if layers.search else None
    alone = Scope(layers, git_rules=no_rules_yet, search_rules=no_rules_yet, top_skips=layers.skips.in_a_project)
    alone = naming.as_root(alone, root.real)

    # Git's rules are followed even if they are off, since they decide whether the top skips apply.
    layers_with_git = Layers(git=True, search=layers.search, deny_files=(), skips=layers.skips)
    at_the_top = context.repositories.around(root.real, Scope(layers_with_git))
    if not (at_the_top and at_the_top.repository):
        return alone
    repository = at_the_top.repository
    at_the_root = _with_ignore_files_above(context, at_the_top, repository.top, root, target_of)
    if at_the_root.git_rules is None:  # Git ignores the root, so the root counts as a tree of its own.
        return alone._replace(repository=repository, git_rules=() if layers.git else None)
    return alone._replace(
        repository=repository,
        git_rules=at_the_root.git_rules if layers.git else None,
        search_rules=at_the_root.search_rules or no_rules_yet,
        top_skips=frozenset(),
    )


def _with_ignore_files_above(context: QueryContext, scope: Scope, top: str, root: Root, target_of: LinkTarget) -> Scope:
    """Take the scope at the top of a work tree down to a root, as if each folder on the way were named."""
    files = context.files
    repositories = context.repositories
    way = _way_down(top, root.real)
    ignore_files = [GIT_IGNORE_FILE, SEARCH_IGNORE_FILE] if context.layers.search else [GIT_IGNORE_FILE]

    def target_above(link: str) -> str | None:
        """Where a linked `.ignore` leads. Above the roots, it may also lead to the rest of the work tree."""
        real = files.real_path(link)
        if real and real.startswith(top) and not context.outermost_roots.around(real):
            return real
        return target_of(link)

    rule_files = [*ignore_files, *context.layers.deny_files]  # The deny files are needed next, so they join the batch.
    files.prefetch([folder + name for folder in way for name in rule_files], follows_links=False)
    for folder, next_name in way.items():
        marks = {name: files.get(folder + name, follows_links=False) for name in ignore_files}
        if context.layers.git and not marks[GIT_IGNORE_FILE].signature:
            repositories.report_absent_rules(folder, scope)
        own_scope = repositories.with_ignore_files(folder, scope, marks, target_above)
        scope = naming.scopes_in_subfolder(own_scope, folder, next_name).named
    return scope


# Deny rules


class DenialsAbove(NamedTuple):
    """The deny rules that reach a root from above."""

    denials: tuple[Denial, ...] = ()
    rule: Rule | None = None
    """The rule that denies the root itself, or a folder above the root."""


def denials_from_above(context: QueryContext, root: Root, repository: Repository | None) -> DenialsAbove:
    """The deny rules in a root that no other root holds. `repository` is the work tree whose top lies above the root.

    It raises `OSError` for a deny file whose rules cannot be known.
    """
    above = DenialsAbove(context.tenancy.denials) if context.tenancy else _deny_files_above(context, root, repository)
    return above._replace(denials=above.denials + _denials_of_options(context, root))


def _deny_files_above(context: QueryContext, root: Root, repository: Repository | None) -> DenialsAbove:
    """Apply the deny files from the repository's top down, so that serving a subfolder or a submodule lifts none."""
    file_names = context.layers.deny_files
    if not file_names:
        return DenialsAbove()
    top = repository.top if repository else root.real
    while superproject := context.repositories.superproject_of(top):
        top = superproject
    way = _way_down(top, root.real)
    files = context.files
    deny_files = DenyFiles(files, context.outermost_roots, context.outermost_roots, repository_top=top)
    files.prefetch([folder + name for folder in way for name in file_names], follows_links=False)
    denials: tuple[Denial, ...] = ()
    for folder, next_name in way.items():
        for name in file_names:
            start = files.get(folder + name, follows_links=False)
            is_there = start.error != errno.ENOENT
            if is_there or deny_files.was_there(folder + name):
                deny_file = deny_files.read(folder, name, start if is_there else ABSENT)
                denials = with_deny_file(denials, name, deny_file.rules)
        rule = denying_rule(denials, next_name, is_folder=True)
        if rule:
            return DenialsAbove(rule=rule)
        denials = denials_inside(denials, next_name)
    return DenialsAbove(denials)


def _denials_of_options(context: QueryContext, root: Root) -> tuple[Denial, ...]:
    """The denials for the `deny` options. Each option applies from this root, and again from each root inside it."""
    if not context.deny:
        return ()
    folders = [
        rule_folder_at(other.real, context.roots, context.outermost_roots, below=other.real[len(root.real) :])
        for other in context.roots.inside(root)
    ]
    return tuple(
        Denial(file_name=None, rules=_rules_of_option(lines, folder)) for lines in context.deny for folder in folders
    )


@lru_cache(maxsize=1024)
def _rules_of_option(lines: DenyList, folder: RuleFolder) -> Rules:
    """Read one `deny` option. Scopes compare nodes by identity, so cached views stay valid only with the same nodes."""
    return deny_rules(numbered(lines, file=None), level=0, rule_folder=folder)

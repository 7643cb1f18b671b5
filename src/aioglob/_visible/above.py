"""What a root inherits: the `deny` options, and the rules of the work tree around it.

The folders above a root are never listed. Only their rule files are read.
"""

import errno
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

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


def _way_down(top: str, root: str) -> Iterator[tuple[str, str]]:
    """Each folder from `top` to just above `root`, with the name that comes next."""
    for name in names_of(root[len(top) :]):
        yield top, name
        top = f"{top}{name}/"


def scope_from_above(context: QueryContext, root: Root, target_of: LinkTarget) -> Scope:
    """The scope that a root inherits, but for its deny rules."""
    layers = context.layers
    own_rules = () if layers.search else None
    alone = naming.as_root(Scope(layers, own_rules, own_rules, top_skips=layers.skips.in_a_project), root.real)
    # Git's rules are followed even if they are off, since they decide whether the top skips apply.
    at_the_top = context.repositories.around(root.real, Scope(Layers(True, layers.search, (), layers.skips)))
    if not (at_the_top and at_the_top.repository):
        return alone
    inside = _with_ignore_files_above(context, at_the_top, at_the_top.repository.top, root, target_of)
    scope = alone._replace(repository=at_the_top.repository, git_rules=() if layers.git else None)
    if inside.git_rules is None:  # Git ignores the root, so it counts as a tree of its own.
        return scope
    git_rules = inside.git_rules if layers.git else None
    return scope._replace(git_rules=git_rules, search_rules=inside.search_rules or own_rules, top_skips=frozenset())


def _with_ignore_files_above(context: QueryContext, scope: Scope, top: str, root: Root, target_of: LinkTarget) -> Scope:
    """Take the scope at the top of a work tree down to a root, as if each folder on the way were named."""
    files, repositories, way = context.files, context.repositories, list(_way_down(top, root.real))
    file_names = [GIT_IGNORE_FILE, SEARCH_IGNORE_FILE] if context.layers.search else [GIT_IGNORE_FILE]

    def target_above(link: str) -> str | None:
        """Above the roots, a link may also lead to the rest of the work tree."""
        real = files.real_path(link)
        return real if real and real.startswith(top) and not context.outermost_roots.around(real) else target_of(link)

    needed_soon = [*file_names, *context.layers.deny_files]
    files.prefetch([folder + name for folder, _ in way for name in needed_soon], follows_links=False)
    for folder, next_name in way:
        marks = {name: files.get(folder + name, follows_links=False) for name in file_names}
        if context.layers.git and not marks[GIT_IGNORE_FILE].signature:
            repositories.report_absent_rules(folder, scope)
        scope = naming.scopes_in_subfolder(
            repositories.with_ignore_files(folder, scope, marks, target_above), folder, next_name
        ).named
    return scope


class DenialsAbove(NamedTuple):
    """What the deny rules say as they reach a root."""

    denials: tuple[Denial, ...] = ()
    rule: Rule | None = None
    """The rule that denies the root itself, or a folder above it."""


def denials_from_above(context: QueryContext, root: Root, repository: Repository | None) -> DenialsAbove:
    """The deny rules in a root that no other root holds. `repository` is the one whose top lies above it.

    It raises `OSError` for a deny file whose rules cannot be known.
    """
    above = DenialsAbove(context.tenancy.denials) if context.tenancy else _deny_files_above(context, root, repository)
    return above._replace(denials=above.denials + _option_denials(context, root))


def _deny_files_above(context: QueryContext, root: Root, repository: Repository | None) -> DenialsAbove:
    """Deny files apply from the repository's top down, so that serving a subfolder or a submodule lifts none."""
    files, file_names = context.files, context.layers.deny_files
    top = repository.top if repository else root.real
    while file_names and (outer := context.repositories.superproject_of(top)):
        top = outer
    way = list(_way_down(top, root.real))
    deny_files = DenyFiles(files, context.outermost_roots, context.outermost_roots, repository=top)
    denials: tuple[Denial, ...] = ()
    files.prefetch([folder + name for folder, _ in way for name in file_names], follows_links=False)
    for folder, next_name in way:
        for name in file_names:
            start = files.get(folder + name, follows_links=False)
            if start.error != errno.ENOENT:
                denials = with_deny_file(denials, name, deny_files.read(folder, name, start).rules)
        if rule := denying_rule(denials, next_name, is_folder=True):
            return DenialsAbove(rule=rule)
        denials = denials_inside(denials, next_name)
    return DenialsAbove(denials)


def _option_denials(context: QueryContext, root: Root) -> tuple[Denial, ...]:
    """The `deny` options apply from this root, and again from each root inside it."""
    inside = [other.real for other in context.roots.inside(root)] if context.deny else []
    folders = [
        rule_folder_at(folder, context.roots, context.outermost_roots, below=folder[len(root.real) :])
        for folder in inside
    ]
    return tuple(Denial(None, _option_rules(lines, folder)) for lines in context.deny for folder in folders)


@lru_cache(maxsize=1024)
def _option_rules(lines: DenyList, folder: RuleFolder) -> Rules:
    """Getting the same objects for each query keeps the cached views valid."""
    return deny_rules(numbered(lines, None), 0, folder)

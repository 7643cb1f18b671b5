"""Tells the matches that only the naming of a folder made visible from those that wildcards would see too.

Below a folder whose naming shows more, it follows the scope that wildcards have there. Usually they do not enter
the folder at all, and then nothing is read. Only where it holds tracked files, or `!` rules, is there more to do.
"""

from itertools import takewhile

from aioglob._fs.paths import folders_at_and_above, name_of, parent_of
from aioglob._ignore import naming
from aioglob._ignore.scope import Revealed, Scope
from aioglob._match.automaton import State
from aioglob._match.names import Rows
from aioglob._visible.file_group import FileGroup, Split
from aioglob._visible.route import Place, Route
from aioglob._visible.tree import Tree


def as_wildcards_see(tree: Tree, group: FileGroup, matches: Rows, state: State, route: Route) -> Split[Rows]:
    """Set apart those of a group's visible matches that would be hidden if no folder were named."""
    split: Split[Rows] = Split({}, {})
    for row, section in matches.items():
        folder, revealed = group.folders[row], group.scopes[row].revealed_at
        scope = scope_for_wildcards(tree, folder, revealed, route) if revealed else group.scopes[row]
        if scope is None:
            split.hidden[row] = section
            continue
        alone = FileGroup([folder], [scope], {0: section}, group.are_links)
        own = alone.split(alone.rows, state, tree.tracking)
        split.visible.update((row, names) for names in own.visible.values())
        split.hidden.update((row, names) for names in own.hidden.values())
    return split


def scope_for_wildcards(tree: Tree, folder: str, revealed: Revealed, route: Route) -> Scope | None:
    """The own scope that wildcards have in a real folder at or below `revealed`, or None if they do not get there."""
    known = tree.scopes_for_wildcards
    unknown = takewhile(
        lambda each: each not in known and each.startswith(revealed.folder), folders_at_and_above(folder)
    )
    for each in reversed(list(unknown)):
        if each == revealed.folder:
            known[each] = _own_scope(tree, each, revealed.unnamed, route)
        elif holder := known[parent_of(each)]:
            inherited = naming.scopes_in_subfolder(holder, parent_of(each), name_of(each)).unnamed
            known[each] = _own_scope(tree, each, inherited, route)
        else:
            known[each] = None
    return known[folder]


def _own_scope(tree: Tree, folder: str, inherited: Scope, route: Route) -> Scope | None:
    if inherited.ignored_by and not tree.is_shown_as_tracked(folder, inherited):
        return None
    scope = tree.open(Place(folder, inherited, route._replace(lane=tree.lane(folder)))).scope
    # Only a look inside shows that a folder is an environment.
    return None if scope.ignored_by and not tree.is_shown_as_tracked(folder, scope) else scope

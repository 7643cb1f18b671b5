"""Tells which matches are *revealed*, which means that they are visible only because a folder was named.

If `out/` is ignored, the pattern `out/*.js` reveals `out/a.js`. A tracked `out/b.js` is not revealed, since wildcards
see it too. The order `recent` puts revealed matches last.

How it works: from the named folder down, this file works out the scope that wildcards would have. Usually wildcards do
not enter the folder at all, and then nothing is read. There is more to do only if the folder holds tracked files or
has `!` rules.
"""

from aioglob._fs.paths import folders_at_and_above, name_of, parent_of
from aioglob._ignore import naming
from aioglob._ignore.scope import Revealed, Scope
from aioglob._match.automaton import State
from aioglob._match.names import Rows
from aioglob._visible.file_group import FileGroup, Split
from aioglob._visible.route import Place, Route
from aioglob._visible.tree import Tree


def as_wildcards_see(tree: Tree, group: FileGroup, matches: Rows, state: State, route: Route) -> Split[Rows]:
    """Split a group's visible matches by whether they would still be visible if no folder were named."""
    split: Split[Rows] = Split(visible={}, hidden={})
    for row, section in matches.items():
        folder = group.folders[row]
        revealed = group.scopes[row].revealed_at
        scope = scope_for_wildcards(tree, folder, revealed, route) if revealed else group.scopes[row]
        if scope is None:
            split.hidden[row] = section
            continue
        one_folder = FileGroup([folder], [scope], {0: section}, group.are_links)
        visible, hidden = one_folder.split(one_folder.rows, state, tree.tracking)
        if visible:
            split.visible[row] = visible[0]
        if hidden:
            split.hidden[row] = hidden[0]
    return split


def scope_for_wildcards(tree: Tree, folder: str, revealed: Revealed, route: Route) -> Scope | None:
    """The scope that wildcards have in a real folder at or below `revealed`, or None if they do not get there."""
    known = tree.scopes_for_wildcards

    # Go up until a folder's scope is known, but not past the named folder.
    unknown = []
    for path in folders_at_and_above(folder):
        if path in known or not path.startswith(revealed.folder):
            break
        unknown.append(path)

    # Come down again, and derive each scope from the scope above it.
    for path in reversed(unknown):
        if path == revealed.folder:
            known[path] = _own_scope(tree, path, revealed.unnamed, route)
            continue
        parent = parent_of(path)
        parent_scope = known[parent]
        if parent_scope is None:
            known[path] = None
        else:
            inherited = naming.scopes_in_subfolder(parent_scope, parent, name_of(path)).unnamed
            known[path] = _own_scope(tree, path, inherited, route)
    return known[folder]


def _own_scope(tree: Tree, folder: str, inherited: Scope, route: Route) -> Scope | None:
    """A folder's scope once its own rule files have been read, or None if wildcards stay out of the folder."""
    if inherited.ignored_by and not tree.is_shown_as_tracked(folder, inherited):
        return None
    place = Place(folder, inherited, route._replace(lane=tree.lane(folder)))
    scope = tree.open(place).scope
    # The test is repeated because only a look inside shows a folder's own skip.
    if scope.ignored_by and not tree.is_shown_as_tracked(folder, scope):
        return None
    return scope

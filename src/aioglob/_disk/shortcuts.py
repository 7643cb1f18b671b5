"""Spares the step the folders where it would have little or nothing to do, which is most of them.

These shortcuts match nothing and hide nothing themselves: whatever is in doubt goes to the step.
"""

from collections.abc import Mapping, Sequence

from aioglob._disk.source import Answer, Listing
from aioglob._rules.names import fold
from aioglob._rules.visibility import NO_SUBFOLDERS, Leaves, Scope, View
from aioglob._rules.work import Harvest, Piece, Visit

_SKIMMED_PER_SLICE = 3072
_LONGEST_MERGED_LEAF = 4096  # characters


def without_plain_leaves(
    pairs: list[tuple[Visit, Answer]], marker: str, out: Harvest
) -> tuple[list[tuple[Visit, Answer]], list[Piece]]:
    """For listings that are not kept: a leaf of plain files needs no view, just its files matched.

    `marker` is what the name of any rule file starts with. Returns the other folders, and the leaves'
    files, unless one search of them all together shows that none matches.
    """
    others: list[tuple[Visit, Answer]] = []
    leaves: list[Piece] = []
    shared = pairs[0][0][2]
    for pair in pairs:
        (folder, scope, state, route), text = pair
        if isinstance(text, str) and text.startswith(NO_SUBFOLDERS) and marker not in text:
            _, files, links, special = text.split("\0")
            if links == special == "/" and state is shared and not scope.denials:
                leaves.append((folder, scope, state, route, files, False))
                continue
        others.append(pair)
    joined = "".join([leaf[4] for leaf in leaves])
    out.directories += len(leaves)
    out.entries += joined.count("/") - len(leaves)
    return others, leaves if shared.wants_files and shared.may_care(fold(joined)) else []


def _plain_view(listing: Listing | None, scope: Scope) -> View | None:
    view = listing and listing.view
    if view and view.is_plain and not view.hidden and (view.inherited is scope or view.inherited == scope):
        return view
    return None


def _merged_leaves(parent: View, fresh: Mapping[str, Listing]) -> Leaves:
    # The cache drops a changed leaf, and then its parent's `leaves`. Since the holder is attached before
    # any leaf is looked at, it either gets dropped too or never sees the old leaf.
    holder = parent.leaves
    if not holder:
        parent.leaves = holder = []
        texts, others, entries = [], [], 0
        for subfolder in parent.subfolders:
            view = _plain_view(fresh.get(subfolder[0]), subfolder[1])
            if view and not view.subfolders and len(view.folded) <= _LONGEST_MERGED_LEAF:
                texts.append(view.folded)
                entries += view.entries
            else:
                others.append(subfolder)
        holder.append(Leaves("".join(texts), len(texts), entries, others))
    return holder[0]


def skim(visits: Sequence[Visit], fresh: Mapping[str, Listing], out: Harvest) -> list[Visit]:
    """For listings that are known to be current: walk on in memory. Returns the folders that need the step."""
    others: list[Visit] = []
    skimmed = entries = 0
    for visit in visits:
        _, _, state, route = visit
        if state.wants_every_file or state.plain_move().state is not state:
            others.append(visit)
            continue
        may_care = state.may_care
        stack = [visit[:2]]
        while stack and skimmed < _SKIMMED_PER_SLICE:
            folder, scope = stack.pop()
            view = _plain_view(fresh.get(folder), scope)
            if not view or may_care(view.folded):
                others.append((folder, scope, state, route))
                continue
            skimmed += 1
            entries += view.entries
            if view.subfolders:
                leaves = _merged_leaves(view, fresh)
                if may_care(leaves.folded):
                    stack += view.subfolders
                else:
                    skimmed += leaves.folders
                    entries += leaves.entries
                    stack += leaves.others
        if stack:
            out.visits += [(folder, scope, state, route) for folder, scope in stack]
    out.directories += skimmed
    out.cached_directories += skimmed
    out.entries += entries
    return others

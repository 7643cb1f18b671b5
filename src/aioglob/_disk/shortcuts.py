"""Passes over *quiet* folders, where the step would match nothing and only go deeper.

Nearly all folders are quiet for a selective pattern. These shortcuts decide nothing: whatever is in
doubt goes to the step.
"""

from collections.abc import Callable, Mapping, Sequence

from aioglob._disk.source import Answer, Listing
from aioglob._rules.names import fold
from aioglob._rules.step import Harvest, Visit
from aioglob._rules.visibility import NO_SUBFOLDERS, SECTIONS, Leaves, Scope, View

_SKIMMED_PER_SLICE = 3072
_LONGEST_MERGED_LEAF = 4096  # characters


def without_quiet_leaves(
    pairs: list[tuple[Visit, Answer]], holds_deny_file: Callable[[str], bool], out: Harvest
) -> list[tuple[Visit, Answer]]:
    """For listings that were just read and are not kept: one search of all the leaves together."""
    if not pairs or (state := pairs[0][0][2]).wants_every_file:
        return pairs
    leaves, others = [], []
    for pair in pairs:
        visit, text = pair
        if (
            isinstance(text, str)
            and text.startswith(NO_SUBFOLDERS)
            and visit[2] is state
            and not visit[1].denials
        ):
            leaves.append(text)
        else:
            others.append(pair)
    joined = "".join(leaves)
    if state.may_care(fold(joined)) or holds_deny_file(joined):
        return pairs
    out.directories += len(leaves)
    out.entries += joined.count("/") - SECTIONS * len(leaves)
    return others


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

"""Decides which links are entered, and finds out where they lead.

Resolving a link takes system calls and may touch another mount, so it is done in chores, many links at once.
A link that is entered counts as a folder. Any other is matched as a file.
"""

import os
import posixpath
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from aioglob._fs.paths import as_folder, name_of, parent_of
from aioglob._fs.roots import Root, outside
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.scope import Scope
from aioglob._match.automaton import Move, State
from aioglob._model.match import UNKNOWN, Facts
from aioglob._model.options import Options
from aioglob._walk.found import FactColumns, Found
from aioglob._walk.lanes import Lane
from aioglob._walk.tree import Tree, Unreadable
from aioglob._walk.work import Chore, Outcome, Place, Visit

MOST_PASSES = 16
"""How often one link is entered. Folders that link to each other give factorially many paths."""

_LINKS_PER_CHORE = 64


class Link(NamedTuple):
    """A link that has to be resolved, and why."""

    holder: Place
    name: str
    state: State
    move: Move
    is_named: bool
    """A pattern spells it out as a folder."""
    is_matched: bool
    """A segment other than `**` matches it as a folder."""
    is_followed: bool
    """`follow_symlinks` applies to it."""

    @property
    def path(self) -> str:
        """Its real path."""
        return self.holder.folder + self.name


SelectAsFile = Callable[[Link, Outcome], list[Found]]


class Links:
    """The links of one query."""

    def __init__(self, tree: Tree, options: Options) -> None:
        self._tree = tree
        self._options = options
        self._passes: Counter[str] = Counter()

    def to_resolve(self, holder: Place, name: str, state: State) -> Link | None:
        """The record for a link, unless the answer is the same wherever it leads."""
        move = state.move(name)
        is_named = bool(move.named_state or move.is_named_folder)
        is_matched = bool(move.link_state or (move.is_wanted_folder and not move.is_named_folder))
        is_followed = self._options.follow_symlinks and bool(move.state or move.matches or state.files.wants_any)
        if not (is_named or is_matched or is_followed) or denying_rule(holder.scope.denials, name, is_folder=True):
            return None
        # Wildcards enter a link only if they would enter a folder of that name.
        is_ignored = holder.scope.below(holder.folder, name).unnamed.ignored_by
        if is_ignored and not self._tree.tracking.tracks(holder.scope.repository, holder.folder + name):
            is_matched = is_followed = False
        if is_named or is_matched or self._options.follow_symlinks:
            return Link(holder, name, state, move, is_named, is_matched, is_followed)
        return None

    def chores(self, links: list[Link], select_as_file: SelectAsFile) -> list[Chore]:
        """The chores that resolve some links."""
        by_lane: dict[Lane, list[Link]] = {}
        for link in links:
            by_lane.setdefault(self._lane(link), []).append(link)
        return [
            Chore(lane, partial(self._resolve, members[start : start + _LINKS_PER_CHORE], select_as_file))
            for lane, members in by_lane.items()
            for start in range(0, len(members), _LINKS_PER_CHORE)
        ]

    def _lane(self, link: Link) -> Lane:
        """A link into a mount that hangs must not hold up the others. Reading its text does not touch the mount."""
        if self._tree.mounts.has_network_mounts:
            with suppress(OSError):
                lane = self._tree.lane(posixpath.normpath(posixpath.join(link.holder.folder, os.readlink(link.path))))
                if lane.is_remote:
                    return lane
        return link.holder.route.lane

    def _resolve(self, links: list[Link], select_as_file: SelectAsFile, out: Outcome) -> None:
        targets = self._tree.reader.real_paths([link.path for link in links])
        for link, real in zip(links, targets, strict=True):
            out.link_holders.append(link.holder)
            target = as_folder(real) if real else ""
            facts: Facts | None = UNKNOWN
            try:
                root = self._root_around(link, target)
                if root:
                    if self._enter(link, target, root, out):
                        continue
                    facts = None  # It leads to a folder that is not entered, and so it stands for itself.
            except NotADirectoryError:
                facts = self._facts_of(target)
            except (FileNotFoundError, Unreadable):
                pass  # A denied target looks missing.
            for found in select_as_file(link, out):
                if facts and self._options.follow_symlinks:
                    found.facts = FactColumns.of([facts])
                out.found.append(found)

    def _root_around(self, link: Link, target: str) -> Root | None:
        root = self._tree.roots.around(target)
        if target and root is None:
            shown = link.holder.route.reported(link.path)
            if link.is_named:
                raise outside(shown)
            if (link.is_followed and link.move.state) or (link.is_matched and link.move.link_state):
                self._tree.problems.report(shown, "Not followed: the link leads outside the roots")
        return root

    def _facts_of(self, target: str) -> Facts:
        if not (self._options.follow_symlinks and self._options.needs_stat):
            return UNKNOWN
        examined = self._tree.reader.stat_names([parent_of(target)], [f"/{name_of(target)}/"])
        return Facts(examined.sizes[0], examined.mtimes[0], examined.stamps[0])

    def _enter(self, link: Link, target: str, root: Root, out: Outcome) -> bool:
        """Enter a link that leads inside a root, as far as it is to be. True if it then counts as a folder."""
        holder, move = link.holder, link.move
        named_scope = self._tree.scope_in(target, root)
        is_loop = any(path.startswith(target) for path in (link.path, *holder.route.link_folders))
        is_followed, is_matched = link.is_followed and not is_loop, link.is_matched and not is_loop
        if not (link.is_named or is_followed or is_matched) or not self._may_pass(link):
            return False

        def go(scope: Scope, entry: Move) -> None:
            if entry.state:
                folder, scope, route = self._tree.beyond_link(holder, link.name, target, scope)
                out.visits.append(Visit([folder], [scope], [entry], route))

        is_match = move.matches and (is_followed or move.is_named_folder)
        if is_followed:
            go(named_scope, move)
        else:
            go(named_scope, Move(move.named_state, named_state=move.named_state))
            if is_matched:
                scope = self._tree.wildcard_scope_in(target, root, "" if holder.scope.ignored_by else holder.folder)
                if scope.ignored_by and not self._tree.tracking.tracks(scope.repository, target):
                    out.ignored_dirs.append(holder.route.reported(link.path))
                else:
                    go(scope, Move(move.link_state, unnamed_state=move.link_state))
                    is_match |= move.is_wanted_folder
        if is_match:
            out.found.append(Found([holder.folder], [f"/{link.name}/"], holder.route, "dir", are_links=True))
        return is_followed or is_match

    def _may_pass(self, link: Link) -> bool:
        self._passes[link.path] += 1
        if self._passes[link.path] > MOST_PASSES:
            cause = f"Not followed again: the limit is {MOST_PASSES} ways to one link"
            self._tree.problems.report(link.holder.route.reported(link.path), cause)
        return self._passes[link.path] <= MOST_PASSES

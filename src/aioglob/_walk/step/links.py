"""Decides which links are entered, and finds out where they lead.

Resolving a link takes system calls and may touch another mount, so the step leaves it to tasks, many links at
once. A link that is entered counts as a folder. Any other is matched as a file.

A tenant opens what they are handed, so for them every link that matches is resolved, and must lead to what is theirs.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from aioglob._fs.mounts import Lane, Mounts
from aioglob._fs.paths import as_folder, name_of, parent_of
from aioglob._fs.roots import outside
from aioglob._ignore import naming
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.naming import Scopes
from aioglob._match.automaton import By, Hit, State, Transition
from aioglob._match.names import Rows
from aioglob._model.match import UNKNOWN, Stat
from aioglob._model.options import Options
from aioglob._visible.listing import StopReason
from aioglob._visible.route import Place, Route
from aioglob._visible.tree import PathEnd, Tree, denial_if_missing

_LINKS_PER_TASK = 64
MOST_PASSES = 16
"""How often one link is entered. Folders that link to each other give factorially many paths."""


def in_batches(paths: Iterable[str], route: Route, mounts: Mounts) -> Iterator[tuple[Lane, list[str]]]:
    """Share out the real paths of links among tasks, each with the lane in which its links may be resolved."""
    by_lane: dict[Lane, list[str]] = {}
    for path in paths:
        lane = mounts.lane_to(path, route.lane.path)
        by_lane.setdefault(lane if lane.is_remote else route.lane, []).append(path)
    for lane, members in by_lane.items():
        for start in range(0, len(members), _LINKS_PER_TASK):
            yield lane, members[start : start + _LINKS_PER_TASK]


class Link(NamedTuple):
    """A link that has to be resolved."""

    holder: Place
    name: str
    state: State
    transition: Transition
    """What a folder of its name would lead to."""
    is_ignored: bool
    """Wildcards would not enter a folder of its name."""
    may_be_a_folder: bool = True
    """False if it is resolved only to see whether a tenant may have it."""

    @property
    def path(self) -> str:
        """Its real path."""
        return self.holder.folder + self.name


class WayIn(NamedTuple):
    """How the patterns enter the folder that a link leads to."""

    folder: str
    scopes: Scopes
    transition: Transition
    route: Route
    is_followed: bool
    """`follow_symlinks` applies, so the link counts as a folder even if it is no match."""
    stat: Stat | None
    """The size and time of the folder, if the link is to have those instead of its own."""


def through_a_link(transition: Transition) -> Transition:
    """The part of a transition that may pass a link. `**` may not, and a last segment only if it asks for a folder."""
    return transition.only(_passes_links)


def _passes_links(hit: Hit) -> bool:
    return hit.by is not By.GLOBSTAR and hit.asks_for_a_folder


def worth_a_look(tree: Tree, options: Options, state: State, links: Rows) -> Rows:
    """Those of some links that may have to be resolved. It only spares `link_to_resolve` a call for each."""
    return links if options.follow_symlinks or tree.is_for_a_tenant else state.folders.select(links)


def link_to_resolve(tree: Tree, options: Options, holder: Place, name: str, state: State) -> Link | None:
    """The record for a link, unless the answer is the same wherever it leads."""
    transition = naming.transition_for(state, name, holder.scope)
    may_be_a_folder = options.follow_symlinks or through_a_link(transition).leads_anywhere()
    if may_be_a_folder and not denying_rule(holder.scope.denials, name, is_folder=True):
        scope = naming.scopes_in_subfolder(holder.scope, holder.folder, name).unnamed
        is_ignored = bool(scope.ignored_by) and not tree.is_shown_as_tracked(holder.folder + name, scope)
        link = Link(holder, name, state, transition, is_ignored)
        if options.follow_symlinks or _entry(link, options, is_loop=False).leads_anywhere():
            return link
    if tree.is_for_a_tenant and state.files.select({0: f"/{name}/"}):
        return Link(holder, name, state, transition, is_ignored=False, may_be_a_folder=False)
    return None


def kept_from_a_tenant(tree: Tree, real: str | None) -> PathEnd | Literal["outside"] | None:
    """Why a tenant is not handed a link, given its real path: it leads outside, or to a denied or unreadable place.

    One that goes round in a loop counts as leading outside, since the loop may pass there.
    """
    end = tree.follow_real(real) if real else None
    if end is None:
        return "outside"
    return end if end.is_denied or end.stopped_by is StopReason.UNREADABLE else denial_if_missing(end)


def _entry(link: Link, options: Options, is_loop: bool) -> Transition:
    """The transition of the patterns that may enter a link."""
    by_segments = through_a_link(link.transition)
    if link.is_ignored or is_loop:
        return naming.naming_patterns(by_segments)
    return link.transition if options.follow_symlinks else by_segments


def resolve(tree: Tree, options: Options, link: Link, real: str | None) -> WayIn | Stat | None:
    """Work out what to do with a link, given its real path. It raises `OutsideRootError`.

    One that is not entered is matched as a file, with the `Stat` that this gives or else with its own.
    """
    if not link.may_be_a_folder:
        return None
    unknown = UNKNOWN if options.follow_symlinks else None
    if real is None:
        return unknown
    target = as_folder(real)
    named = tree.follow_real(target)
    if named is None:
        _report_outside(tree, options, link)
        return unknown
    is_file = named.stopped_by in (StopReason.FILE, StopReason.SPECIAL) and len(named.rest) == 1
    if named.stopped_by and not is_file:  # A denied target looks missing.
        return unknown
    stat = _stat_of(tree, target) if options.follow_symlinks and options.needs_stat else unknown
    if is_file:
        return stat

    holder = link.holder
    is_loop = any(path.startswith(target) for path in (link.path, *holder.route.link_folders))
    transition = _entry(link, options, is_loop)
    is_followed = options.follow_symlinks and not (link.is_ignored or is_loop)
    if not (transition.leads_anywhere() or is_followed) or not _may_pass(tree, link):
        return stat  # It leads to a folder that is not entered, and so it is matched as a file.
    place = tree.beyond_link(holder, link.name, named.place)
    if is_followed:  # Wildcards get here too, so nothing is owed to naming.
        scope = place.scope._replace(revealed_at=None)
        scopes = Scopes(scope, scope)
    else:
        unnamed = tree.follow_real(target, named_up_to="" if holder.scope.ignored_by else holder.folder) or named
        scopes = Scopes(tree.beyond_link(holder, link.name, unnamed.place).scope, place.scope)
    return WayIn(target, scopes, transition, place.route, is_followed, stat)


def _stat_of(tree: Tree, target: str) -> Stat:
    """The size and time of what a link leads to. `target` is its real path, with a last slash."""
    examined = tree.reader.stat_names([parent_of(target) or "/"], [f"/{name_of(target) or '.'}/"])
    return next(examined.stats.rows())


def _report_outside(tree: Tree, options: Options, link: Link) -> None:
    shown = link.holder.route.reported(link.path)
    named = naming.naming_patterns(through_a_link(link.transition))
    if named.leads_anywhere() and any(hit.is_literal for hit in named.hits):
        tree.problems.refuse(outside(shown))
    if _entry(link, options, is_loop=False).state or named.matches:
        tree.problems.report(shown, "Not followed: the link leads outside the roots", "link")


def _may_pass(tree: Tree, link: Link) -> bool:
    tree.link_passes[link.path] += 1
    if tree.link_passes[link.path] > MOST_PASSES:
        cause = f"Not followed again: the limit is {MOST_PASSES} ways to one link"
        tree.problems.report(link.holder.route.reported(link.path), cause, "link")
    return tree.link_passes[link.path] <= MOST_PASSES

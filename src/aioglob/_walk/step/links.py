"""Decides which links are entered, and finds out where they lead.

Resolving a link takes system calls and may touch another mount, so the step leaves that to tasks, each for many links.
A link that is entered counts as a folder. Any other link is matched as a file.

A *tenant* is the user of a scanner from `within(folder)`. A tenant opens the paths that they are handed. So for a
tenant, every link that matches is resolved, and its target must be inside the tenant's root and not denied.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from aioglob._fs.mounts import Lane, Mounts
from aioglob._fs.paths import as_folder, name_of, parent_of
from aioglob._fs.roots import outside
from aioglob._ignore import naming
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.naming import Scopes
from aioglob._ignore.rules import Rule
from aioglob._match.automaton import By, Hit, State, Transition
from aioglob._match.names import Rows
from aioglob._model.match import UNKNOWN, Stat
from aioglob._model.options import Options
from aioglob._visible.listing import StopReason
from aioglob._visible.route import Place, Route
from aioglob._visible.tree import PathEnd, Tree, denial_if_missing

_LINKS_PER_TASK = 64
_MOST_PASSES = 16
"""How often a walk may enter one link. Folders that link to each other give factorially many paths."""


# Which links have to be resolved


class Link(NamedTuple):
    """A link that has to be resolved."""

    holder: Place
    """The folder that holds the link."""
    name: str
    state: State
    """The state of the patterns in that folder."""
    transition: Transition
    """What a subfolder of the link's name would lead to."""
    is_ignored: bool
    """Whether wildcards would stay out of a subfolder of that name."""
    may_be_a_folder: bool = True
    """False if the link is resolved only to see whether a tenant may have it."""

    @property
    def path(self) -> str:
        """The path of the link itself, in its real folder."""
        return self.holder.folder + self.name


def worth_a_look(tree: Tree, options: Options, state: State, links: Rows) -> Rows:
    """The links that may have to be resolved. This rough test only saves a call of `link_to_resolve` for each link."""
    if options.follow_symlinks or tree.is_for_a_tenant:
        return links
    return state.folders.select(links)


def link_to_resolve(tree: Tree, options: Options, holder: Place, name: str, state: State) -> Link | None:
    """The record for a link that has to be resolved, or None if the link's target makes no difference."""
    transition = naming.transition_for(state, name, holder.scope)
    may_be_a_folder = options.follow_symlinks or through_a_link(transition).leads_anywhere()
    if may_be_a_folder and not denying_rule(holder.scope.denials, name, is_folder=True):
        is_ignored = tree.rule_hiding_link(holder, name) is not None
        link = Link(holder, name, state, transition, is_ignored)
        if options.follow_symlinks or _transition_into(link, options, is_loop=False).leads_anywhere():
            return link
    if tree.is_for_a_tenant and state.files.select({0: f"/{name}/"}):
        return Link(holder, name, state, transition, is_ignored=False, may_be_a_folder=False)
    return None


def in_batches(paths: Iterable[str], route: Route, mounts: Mounts) -> Iterator[tuple[Lane, list[str]]]:
    """Cut the paths of links into one batch for each task. Each batch comes with the lane that may resolve it."""
    paths_by_lane: dict[Lane, list[str]] = {}
    for path in paths:
        target_lane = mounts.lane_to(path, route.lane.path)
        lane = target_lane if target_lane.is_remote else route.lane
        paths_by_lane.setdefault(lane, []).append(path)
    for lane, paths_in_lane in paths_by_lane.items():
        for start in range(0, len(paths_in_lane), _LINKS_PER_TASK):
            yield lane, paths_in_lane[start : start + _LINKS_PER_TASK]


# Which patterns pass a link


def through_a_link(transition: Transition) -> Transition:
    """The part of a transition that may pass a link. `**` may not, and a last segment only if it asks for a folder."""
    return transition.only(_passes_links)


def _passes_links(hit: Hit) -> bool:
    return hit.by is not By.GLOBSTAR and hit.asks_for_a_folder


def _transition_into(link: Link, options: Options, is_loop: bool) -> Transition:
    """The transition of the patterns that may enter a link. An ignored link or a loop is entered only by name."""
    passing = through_a_link(link.transition)
    if link.is_ignored or is_loop:
        return naming.naming_patterns(passing)
    return link.transition if options.follow_symlinks else passing


# Where a link leads


class AsFile(NamedTuple):
    """The link is not entered, and is matched as a file."""

    stat: Stat | None
    """The size and time to report. None leaves them unread, so that the match later gets those of the link itself."""


_AS_THE_LINK_ITSELF = AsFile(stat=None)
_WITH_UNKNOWN_STAT = AsFile(stat=UNKNOWN)


class WayIn(NamedTuple):
    """The link leads to a folder, and this is how the patterns enter that folder."""

    folder: str
    scopes: Scopes
    transition: Transition
    route: Route
    is_followed: bool
    """Whether `follow_symlinks` applies. The link then counts as a folder even if it is no match."""
    stat: Stat | None
    """See `AsFile.stat`."""


def resolve(tree: Tree, options: Options, link: Link, real: str | None) -> WayIn | AsFile:
    """Work out what to do with a link. It raises `OutsideRootError` if a pattern spells a way out of the roots.

    `real` is the real path of the link's target, or None if the link could not be resolved.
    """
    if not link.may_be_a_folder:
        return _AS_THE_LINK_ITSELF

    # Under `follow_symlinks`, the size and time are those of the target. Without a target, they are unknown.
    without_target = _WITH_UNKNOWN_STAT if options.follow_symlinks else _AS_THE_LINK_ITSELF
    if real is None:
        return without_target
    target = as_folder(real)
    end = tree.follow_real(target)
    if end is None:
        _report_outside(tree, options, link)
        return without_target
    is_file = end.stopped_by in (StopReason.FILE, StopReason.SPECIAL) and len(end.rest) == 1
    if end.stopped_by and not is_file:  # A denied target must look like a missing one.
        return without_target

    needs_stat_of_target = options.follow_symlinks and options.needs_stat
    as_file = AsFile(_stat_of(tree, target)) if needs_stat_of_target else without_target
    if is_file:
        return as_file
    return _way_into(tree, options, link, target, end, as_file.stat) or as_file


def _way_into(tree: Tree, options: Options, link: Link, target: str, end: PathEnd, stat: Stat | None) -> WayIn | None:
    """The way into the real folder `target`, or None if the link to it is not entered.

    `end` comes from following the path of `target` with every folder on it counted as named.
    """
    holder = link.holder
    is_loop = any(path.startswith(target) for path in (link.path, *holder.route.link_folders))
    transition = _transition_into(link, options, is_loop)
    is_followed = options.follow_symlinks and not (link.is_ignored or is_loop)
    if not (transition.leads_anywhere() or is_followed):
        return None
    if not _claim_a_pass(tree, link):
        return None

    named = tree.beyond_link(holder, link.name, end.place)
    if is_followed:
        # Wildcards follow this link too, so no match behind it counts as revealed by naming.
        scope = named.scope._replace(revealed_at=None)
        scopes = Scopes(unnamed=scope, named=scope)
    else:
        # For wildcards, only the folders on the way to the link count as named, and none if its folder is ignored.
        named_up_to = "" if holder.scope.ignored_by else holder.folder
        unnamed_end = tree.follow_real(target, named_up_to=named_up_to) or end
        unnamed = tree.beyond_link(holder, link.name, unnamed_end.place)
        scopes = Scopes(unnamed=unnamed.scope, named=named.scope)
    return WayIn(target, scopes, transition, named.route, is_followed, stat)


def _stat_of(tree: Tree, target: str) -> Stat:
    """The size and time of a link's target. `target` is a real path with a last slash, and may be `/` itself."""
    folder = parent_of(target) or "/"
    name = name_of(target) or "."
    examined = tree.reader.stat_names([folder], [f"/{name}/"])
    return next(examined.stats.rows())


def _report_outside(tree: Tree, options: Options, link: Link) -> None:
    """Deal with a link that leads outside the roots.

    A pattern that gets to the link without any wildcard is refused. Another that would enter the link gets a problem.
    """
    reported = link.holder.route.reported(link.path)
    named = naming.naming_patterns(through_a_link(link.transition))
    if named.leads_anywhere() and any(hit.is_literal for hit in named.hits):
        tree.problems.refuse(outside(reported))
    if _transition_into(link, options, is_loop=False).state or named.matches:
        tree.problems.report(reported, "Not followed: the link leads outside the roots", "link")


def _claim_a_pass(tree: Tree, link: Link) -> bool:
    """Count one more pass through a link, and say whether it is allowed. A pass too many is reported as a problem."""
    tree.link_passes[link.path] += 1
    if tree.link_passes[link.path] <= _MOST_PASSES:
        return True
    cause = f"Not followed again: the limit is {_MOST_PASSES} ways to one link"
    tree.problems.report(link.holder.route.reported(link.path), cause, "link")
    return False


# Whether a tenant may have a link


class Target(Enum):
    """Where a link leads from a tenant's point of view, unless the target is `Barred`."""

    ALLOWED = auto()
    OUTSIDE = auto()


class Barred(NamedTuple):
    """A link's target lies inside the tenant's root, but is denied or unreadable."""

    reason: StopReason | None
    rule: Rule | None
    """The rule that denies the target."""


def target_for_a_tenant(tree: Tree, real: str | None) -> Target | Barred:
    """Judge the real path of a link's target. A tenant is handed the link only if the answer is `Target.ALLOWED`.

    `real` is None for a link that goes round in a loop. That counts as outside, since the loop may pass outside.
    """
    end = tree.follow_real(real) if real else None
    if end is None:
        return Target.OUTSIDE
    if end.is_denied or end.stopped_by is StopReason.UNREADABLE:
        return Barred(end.stopped_by, end.rule)
    denial = denial_if_missing(end)
    if denial:
        return Barred(denial.stopped_by, denial.rule)
    return Target.ALLOWED

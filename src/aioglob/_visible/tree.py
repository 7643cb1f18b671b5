"""The tree as one walk may see it: its roots, the scope in each, and the way down to any one path.

The walk reads hundreds of folders at a time. Whatever needs just one path goes through `Tree.follow`: `path`,
`within`, a link's target, `explain`, the check that a problem names nothing denied, and a root inside another.

Workers share one `Tree` without a lock. It only remembers things, so a race repeats work and no more.
"""

import os
import posixpath
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from aioglob._cache.source import Batch, HeldPage, Source
from aioglob._fs.mounts import Lane, Mounts
from aioglob._fs.page import VANISHED, EntryType
from aioglob._fs.paths import as_folder, names_of, parent_of
from aioglob._fs.roots import Location, Root, outside, to_native
from aioglob._ignore import naming
from aioglob._ignore.deny import denials_inside, denying_rule
from aioglob._ignore.rules import Rule
from aioglob._ignore.scope import Scope
from aioglob._model.counts import Counts
from aioglob._model.results import Problem
from aioglob._visible.above import DenialsAbove, denials_from_above, scope_from_above
from aioglob._visible.context import QueryContext
from aioglob._visible.deny_files import DenyFiles
from aioglob._visible.listing import Key, Listing, StopReason
from aioglob._visible.problems import Problems
from aioglob._visible.route import Place, Route
from aioglob._visible.view import View
from aioglob._visible.viewer import Viewer, marked_names


class Links(Enum):
    """Which of a path's names are followed if they are links."""

    ALL = auto()
    ALL_BUT_THE_LAST = auto()
    NONE = auto()
    """The path is a real one, so a link on it has been swapped in just now."""


class PathEnd(NamedTuple):
    """How far a path could be followed."""

    place: Place
    """The folder that it leads to. If it was stopped, this is the last folder on the way, with its own rules."""
    stopped_by: StopReason | None = None
    rule: Rule | None = None
    """The rule that denies the name at which it was stopped."""
    rest: tuple[str, ...] = ()
    """That name, and those after it."""
    way: Sequence[Place] = ()
    """The folders that were listed on the way, each with its own rules."""

    @property
    def is_denied(self) -> bool:
        """Whether a deny rule stopped it."""
        return self.stopped_by in (StopReason.DENIED, StopReason.ROOT_DENIED)


class Tree:
    """What one walk has read of single folders and paths. A later walk gets a new one, and so reads them anew."""

    def __init__(self, context: QueryContext, mounts: Mounts, problems: Problems) -> None:
        self.context, self.mounts, self.problems = context, mounts, problems
        self.source, self.reader = context.source, context.source.reader
        self.roots, self.files, self.tracking = context.roots, context.files, context.tracking
        self._target_of = partial(_target_of_an_ignore_file, context, mounts)
        deny_files = DenyFiles(context.files, context.roots, context.outermost_roots)
        self.viewer = Viewer(context.files, context.repositories, deny_files, context.source, self._target_of)
        self.mount_points = mounts.points_below(root.real for root in self.roots.all)
        self.opened = Counts()
        """Counts the folders that `follow` has read."""
        self.link_passes: Counter[str] = Counter()
        self.scopes_for_wildcards: dict[str, Scope | None] = {}
        """What `revealed.py` has worked out so far."""
        self.has_file_problems = False
        self._uncached = Source(self.reader)
        self._marked_names = marked_names(context.layers.deny_files)
        self._ways_to_roots: dict[Root, PathEnd] = {}
        self._listings: dict[tuple[str, Scope], Listing] = {}

    @property
    def is_for_a_tenant(self) -> bool:
        """Whether it belongs to a scanner from `within(folder)`."""
        return self.context.tenancy is not None

    @property
    def is_reachable(self) -> bool:
        """False if the way to a `within` folder is unreadable, or lies in a root that is denied."""
        return self.context.tenancy is None or self.context.tenancy.stopped_by is None

    # Reading

    def lane(self, folder: str, root: Root | None = None) -> Lane:
        """The lane of a real folder inside the roots."""
        root = root or self.roots.around(folder) or self.roots.all[0]
        return self.mounts.lane(folder, root.real)

    def source_for(self, lane: Lane) -> Source:
        """Where the pages of a lane come from. Only local file systems can be trusted to show their changes."""
        return self.source if lane.shows_changes else self._uncached

    def read(self, groups: Sequence[list[str]], lane: Lane) -> Batch:
        """Get a page for each list of folders."""
        return self.source_for(lane).read(groups, self._marked_names)

    def read_and_count(self, groups: Sequence[list[str]], lane: Lane, counts: Counts) -> Sequence[HeldPage]:
        """Get a page for each list of folders, and record in a slice's `counts` what that took."""
        began, cpu_before = time.monotonic(), time.thread_time()
        batch = self.read(groups, lane)
        counts.listed, counts.listing_seconds = batch.listed, batch.seconds
        counts.waiting_seconds = time.monotonic() - began - max(batch.seconds, time.thread_time() - cpu_before)
        counts.disk_calls = batch.listed + batch.examined
        counts.cached_directories = sum(map(len, groups)) - batch.listed
        return batch.pages

    def view_of(self, place: Place) -> View:
        """Take the view of one folder, outside the walk."""
        return self.viewer.view(self.read([[place.folder]], place.route.lane).pages[0], [place.scope])

    def open(self, place: Place) -> Listing:
        """List one folder, at most once for each scope. An environment comes back as a skipped folder."""
        folder, scope, route = place
        if (folder, scope) not in self._listings:
            batch = self.read([[folder]], route.lane)
            view = self.viewer.view(batch.pages[0], [scope])
            if view.environments:
                skipped = naming.scopes_in_environment(scope, folder, view.environments[0]).unnamed
                view = self.viewer.view(batch.pages[0], [skipped])
            self.files.note_listing(folder, view.page.marks[0])
            error = view.page.errors[0]
            if error and error not in VANISHED:
                self.files.problems.append(Problem(folder, os.strerror(error), "unreadable", error))
            self._listings[folder, scope] = Listing(view)
            self.opened.directories += 1
            self.opened.cached_directories += not batch.listed
            self.opened.entries += view.entries
        return self._listings[folder, scope]

    def opened_folders(self) -> set[str]:
        """The folders that have been read on the way to a path, or to a tenant's root."""
        way_in = self.context.tenancy.way_in if self.context.tenancy else ()
        return {folder for folder, _ in self._listings}.union(way_in)

    def has_met_an_unreadable_folder(self) -> bool:
        """Whether a folder on the way to some path could not be listed."""
        return not all(listing.is_readable for listing in self._listings.values())

    def is_shown_as_tracked(self, path: str, scope: Scope, view: View | None = None) -> bool:
        """Whether an entry that `scope` ignores or skips is visible all the same. A view remembers the answer."""
        if path.endswith("/.git/") or (scope.ignored_by and scope.ignored_by.is_search_rule):
            return False
        repository = scope.repository
        ask = partial(self.tracking.tracks, repository, path)
        is_tracked = self.tracking.remembered(view.tracked_folders if view else {}, path, repository, ask)
        if not is_tracked:
            self.tracking.report_if_unsure(repository, "", [path])
        return is_tracked

    def is_skipped_environment(self, place: Place) -> bool:
        """Whether a folder is an environment in which git tracks nothing."""
        return bool(self.view_of(place).environments) and not self.is_shown_as_tracked(place.folder, place.scope)

    # Going down a path

    def follow(
        self, location: Location, links: Links, key: Key | None = None, named_up_to: str | None = None
    ) -> PathEnd:
        """Follow a path from its root. It raises `OutsideRootError` if a link that it follows leads outside.

        A name that is not there as spelled is compared by `key`. The whole path counts as named, or with
        `named_up_to`, only the folders on the way to that real one.
        """
        end, names = self._way_to(location.root), location.names
        if end.stopped_by:
            return end
        place = end.place
        if named_up_to is not None:  # Wildcards search the root, which lifts its blanket rule.
            place = place._replace(scope=naming.as_searched(place.scope))
        way: list[Place] = []
        for depth, typed in enumerate(names, 1):
            listing = self.open(place)
            holder, name = place._replace(scope=listing.scope), listing.spelling_of(typed, key)
            way.append(holder)
            must_be_a_folder = links is Links.ALL or depth < len(names)
            if rule := listing.rule_denying(name, must_be_a_folder):
                end = PathEnd(holder, StopReason.DENIED, rule)
            elif must_be_a_folder and links is not Links.NONE and listing.type_of(name) is EntryType.LINK:
                end = self._through_link(holder, name)
            elif reason := listing.stop_reason_for(name):
                end = PathEnd(holder, reason)
            else:
                end = PathEnd(self._inside(holder, name, named_up_to))
            if end.stopped_by:
                end = end._replace(rest=(name, *names[depth:]), way=way)
                return _denied_further_on(end, ends_in_a_folder=links is Links.ALL) or end
            place = end.place
        return PathEnd(place, way=way)

    def follow_real(self, real: str, named_up_to: str | None = None) -> PathEnd | None:
        """Follow a path whose links have been resolved. It gives None if that lies outside the roots."""
        location = self.roots.location_of(as_folder(real))
        return location and self.follow(location, Links.NONE, named_up_to=named_up_to)

    def _way_to(self, root: Root) -> PathEnd:
        """The place in a root, unless a root around it denies it."""
        if root not in self._ways_to_roots:
            self._ways_to_roots[root] = self._find_way_to(root)
        return self._ways_to_roots[root]

    def _find_way_to(self, root: Root) -> PathEnd:
        route = Route(to_native(root.shown), root.real, root.shown, self.lane(root.real, root))
        if self.context.tenancy and self.context.tenancy.stopped_by:
            return self._barred(Place(root.real, Scope(self.context.layers), route), self.context.tenancy.stopped_by)
        outer = self.roots.around(parent_of(root.real))
        end = outer and self.follow(Location(outer, names_of(root.real[len(outer.real) :])), Links.NONE)
        if end and end.stopped_by:
            return end
        place = Place(root.real, scope_from_above(self.context, root, self._target_of), route)
        try:
            above = (
                DenialsAbove(end.place.scope.denials)
                if end
                else denials_from_above(self.context, root, place.scope.repository)
            )
        except OSError:  # Anything in the root might be denied.
            self.files.report(root.real, "A deny file above this folder could not be read, so nothing in it is listed")
            return PathEnd(place, StopReason.UNREADABLE)
        if above.rule:
            return self._barred(place, StopReason.ROOT_DENIED)._replace(rule=above.rule)
        return PathEnd(place._replace(scope=place.scope._replace(denials=above.denials)))

    def _barred(self, root: Place, reason: StopReason) -> PathEnd:
        """Report that there is no way into a root, without naming anything above it."""
        if reason is StopReason.ROOT_DENIED:
            cause = "A deny file above this folder denies it, so nothing in it is listed"
            self.problems.report(root.route.root, cause, "denied")
        else:
            self.problems.report(root.route.root, "The way to this folder could not be read", "unreadable")
        return PathEnd(root, reason)

    def _inside(self, holder: Place, name: str, named_up_to: str | None) -> Place:
        """The place in a subfolder."""
        folder, scopes = f"{holder.folder}{name}/", naming.scopes_in_subfolder(holder.scope, holder.folder, name)
        is_named = named_up_to is None or named_up_to.startswith(folder)
        return Place(
            folder, scopes.named if is_named else scopes.unnamed, holder.route._replace(lane=self.lane(folder))
        )

    def _through_link(self, holder: Place, name: str) -> PathEnd:
        """The place behind a link. If it leads to no folder, the path is stopped at the link."""
        real = self.files.real_path(holder.folder + name)
        target = self.follow_real(real) if real else PathEnd(holder, StopReason.MISSING)
        if target is None:
            raise outside(holder.route.reported(holder.folder + name))
        if target.stopped_by:
            return PathEnd(holder, target.stopped_by, target.rule)
        return PathEnd(self.beyond_link(holder, name, target.place))

    def beyond_link(self, holder: Place, name: str, target: Place) -> Place:
        """The place behind a link. Deny rules apply to its path both as typed and as resolved."""
        denials = tuple(dict.fromkeys(denials_inside(holder.scope.denials, name) + target.scope.denials))
        route = holder.route.through(holder.folder, name, target.folder, target.route.lane)
        return Place(target.folder, target.scope._replace(denials=denials), route)

    # Problems

    def report_file_problems(self) -> None:
        """Report what is wrong with rule files and git's files, without naming anything that is denied."""
        with suppress(IndexError):  # Another worker may take the last one.
            while self.files.problems:
                problem = self.files.problems.popleft()
                self.has_file_problems = True
                nameable = self._nameable_part(problem.path)
                shown = self.roots.shown(nameable)
                if nameable == problem.path:
                    self.problems.report(shown, problem.cause, problem.kind, problem.errno)
                else:
                    self.problems.report(
                        shown, "A file that bears on what is listed here could not be used", "rule_file"
                    )

    def _nameable_part(self, path: str) -> str:
        """The path itself, or the nearest folder that may stand for it in a problem."""
        folder, _, name = path.rstrip("/").rpartition("/")
        real = as_folder(self.files.real_path(folder or "/") or folder) + name
        for spelling in dict.fromkeys([posixpath.normpath(path), real]):
            end = self.follow_real(spelling)
            if end and end.is_denied:
                return end.place.folder
        return self.roots.all[0].real if self.is_for_a_tenant and not self.roots.around(as_folder(real)) else path


def _target_of_an_ignore_file(context: QueryContext, mounts: Mounts, link: str) -> str | None:
    """Where a `.ignore` that is a link leads, unless that is outside the roots or denied.

    A tenant's link must stay in their own root. The lines of a denied file must not serve as rules, since `explain`
    quotes those.
    """
    real = context.files.real_path(link)
    is_a_tenants = context.roots.around(link) is not None
    if not (real and (context.roots if is_a_tenants else context.outermost_roots).around(real)):
        context.files.report(link, "A link that leads outside the roots; the search went on without this file")
        return None
    # The way there is followed without ignore rules, or it would lead back to this very link.
    layers = context.layers._replace(git=False, search=False)
    end = Tree(context._replace(layers=layers), mounts, Problems()).follow_real(real)
    return real if end is None or (end.stopped_by is StopReason.FILE and len(end.rest) == 1) else None


def denial_if_missing(end: PathEnd) -> PathEnd | None:
    """Where a path that is not there would be denied as a folder.

    Were such a path treated better than one that is there and denied, that would tell whether the latter exists.
    """
    if end.stopped_by is StopReason.MISSING and (
        rule := denying_rule(end.place.scope.denials, end.rest[0], is_folder=True)
    ):
        return end._replace(stopped_by=StopReason.DENIED, rule=rule)
    return _denied_further_on(end, ends_in_a_folder=True)


def _denied_further_on(end: PathEnd, ends_in_a_folder: bool) -> PathEnd | None:
    """Where a path that was stopped would be denied if it went on. That must not depend on what exists."""
    if end.is_denied:
        return None
    folder, scope, route = end.place
    for depth, (passed, name) in enumerate(pairwise(end.rest), 1):
        folder, scope = f"{folder}{passed}/", scope._replace(denials=denials_inside(scope.denials, passed))
        if rule := denying_rule(scope.denials, name, is_folder=ends_in_a_folder or depth + 1 < len(end.rest)):
            return PathEnd(Place(folder, scope, route), StopReason.DENIED, rule, end.rest[depth:])
    return None

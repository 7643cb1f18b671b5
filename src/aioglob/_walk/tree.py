"""The tree as one query may see it: its roots, the scope in each, and the way down to any one path.

The walk reads hundreds of folders at a time. Whatever needs just one path goes through `Tree.follow`: `path`,
`within`, a link's target, `explain`, the check that a problem names nothing denied, and a root's own scope.

Workers share one `Tree` without a lock. It only remembers things, so a race repeats work and no more.
"""

import copy
import errno
import os
import posixpath
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache, partial
from typing import NamedTuple

from aioglob._cache.source import Batch, Source
from aioglob._fs.files import Files
from aioglob._fs.mounts import Lane, Mounts
from aioglob._fs.page import VANISHED
from aioglob._fs.paths import as_folder, names_of, native, parent_of
from aioglob._fs.roots import Location, Root, Roots, os_error, outside, to_native
from aioglob._fs.status import identity
from aioglob._git.repositories import GIT_IGNORE_FILE, SEARCH_IGNORE_FILE, Repositories
from aioglob._git.tracking import Tracking
from aioglob._ignore.deny import Denial, RuleFolder, denials_inside, deny_rules, denying_rule, numbered
from aioglob._ignore.rules import Rule, Rules
from aioglob._ignore.scope import ENVIRONMENT_MARK, Layers, Naming, Scope, skip_rule
from aioglob._match.names import EMPTY, compose, has_name, names_in
from aioglob._model.results import Problem
from aioglob._walk.found import Route
from aioglob._walk.policy import DenyList, Query, Within
from aioglob._walk.view import View
from aioglob._walk.viewer import Viewer, marked_names, rule_folder_at
from aioglob._walk.work import Counts, Place, Problems


class StopReason(Enum):
    """Why a path leads to no folder that may be listed."""

    MISSING = auto()
    FILE = auto()
    """It is a file, or a link that was not followed."""
    SPECIAL = auto()
    DENIED = auto()
    UNREADABLE = auto()
    """A folder on the way could not be listed. The query's problems say why."""

    @property
    def code(self) -> int:
        """The errno for a path that had to be a folder. A denied one looks missing."""
        return errno.ENOTDIR if self in (StopReason.FILE, StopReason.SPECIAL) else errno.ENOENT


class Links(Enum):
    """Which of a path's names are followed if they are links."""

    ALL = auto()
    ALL_BUT_THE_LAST = auto()
    NONE = auto()
    """The path is a real one, so a link on it has been swapped in just now."""


class PathEnd(NamedTuple):
    """How far a path could be followed."""

    place: Place
    """The folder that it leads to. With an obstacle, it is the last folder on the way, with its own rules."""
    stopped_by: StopReason | None = None
    rest: tuple[str, ...] = ()
    """The name that is the obstacle, and those after it."""
    rule: Rule | None = None
    """The rule that denies that name."""
    ignored_at: str | None = None
    """The folder on the way from which on everything is ignored or skipped, as results report it."""


class Listing(NamedTuple):
    """One folder, as `follow` needs it."""

    scope: Scope
    """Its own scope."""
    subfolders: str = EMPTY
    links: str = EMPTY
    files: str = EMPTY
    others: str = EMPTY
    subfolders_on_disk: str = EMPTY
    """Unlike the other sections, it has the denied names too."""
    stopped_by: StopReason = StopReason.MISSING
    """What stops a name that is in no section."""

    def spelling_of(self, name: str, key: Callable[[str], str] | None) -> str:
        """The entry that a name stands for. One that is not there as spelled is compared by `key`."""
        sections = (self.subfolders, self.links, self.files, self.others)
        if key is None or has_name("".join(sections), name):
            return name
        others = (other for section in sections for other in sorted(names_in(section)))
        return next((other for other in others if key(other) == key(name)), name)

    def counts_as_a_folder(self, name: str, must_be_one: bool) -> bool:
        """Whether the deny rules for folders apply to a name."""
        if must_be_one:
            return not has_name(self.files + self.others, name)
        return has_name(compose(self.subfolders_on_disk), compose(name))

    def stop_reason_for(self, name: str) -> StopReason | None:
        """Why a name is not that of a subfolder."""
        if has_name(self.subfolders, name):
            return None
        if has_name(self.files + self.links, name):
            return StopReason.FILE
        return StopReason.SPECIAL if has_name(self.others, name) else self.stopped_by


@lru_cache(maxsize=1024)
def _operator_rules(lines: DenyList, rule_folder: RuleFolder) -> Rules:
    """Getting the same objects for each query keeps the cached views valid."""
    return deny_rules(numbered(lines, None), 0, rule_folder)


class Tree:
    """One query's tree below the outermost `roots`. Making it raises `OSError` for a bad `within` folder."""

    def __init__(self, query: Query, source: Source, mounts: Mounts, roots: Sequence[Root], problems: Problems) -> None:
        policy = query.policy
        self.source, self.mounts, self.problems = source, mounts, problems
        self.reader = source.reader
        self.roots = self._bounds = Roots(roots, self.reader)
        self.opened = Counts()
        """Counts the folders that `follow` has read."""
        self.link_passes: Counter[str] = Counter()
        self.is_for_a_tenant = bool(policy.withins)
        """It belongs to a scanner from `within`, which must not even hint at what lies outside."""
        self.is_reachable = True
        """False if the way to a `within` folder could not be read."""
        self.has_file_problems = False
        self._uncached = Source(self.reader)
        self._marked_names = marked_names(policy.ignore_files)
        self._file_problems: deque[Problem] = deque()
        """Faults of rule files and git's files. Their real paths have yet to be checked for denial."""
        source.begin(self.roots.all, mounts, self._marked_names)

        self.files = Files(self.reader, mounts, source.memo, self._note_file_problem)
        self.tracking = Tracking(self.files)
        self._repositories = Repositories(self.files, self.tracking, self.roots.all)
        self.viewer = Viewer(self.files, self._repositories, self._bounds, source)
        self._layers = query.layers()
        self._deny = policy.deny
        self._inherited_denials: tuple[Denial, ...] = ()
        self._ways_to_roots: dict[Root, PathEnd] = {}
        self._listings: dict[tuple[str, Scope], Listing] = {}
        for within in policy.withins:
            self._go_within(within)
        self.mount_points = mounts.points_below(root.real for root in self.roots.all)

    def _go_within(self, within: Within) -> None:
        """Make a folder inside the roots the only root. It keeps the deny rules of the folders above it."""
        failures = set()
        for location in self.roots.locate_typed(within.folder):
            place, stopped_by, *_ = self.follow(location, Links.ALL)
            if stopped_by is StopReason.UNREADABLE:
                root, self.is_reachable = Root(location.shown, location.shown), False
                self.problems.report(to_native(location.shown), "The way to this folder could not be read")
            elif stopped_by:
                failures.add(stopped_by.code)
                continue
            else:
                root = Root(location.shown, place.folder, identity(self.reader.stat_paths([place.folder])[0]))
                self._inherited_denials = place.scope.denials
            # What went wrong above the new root is none of its business, unless it comes up again.
            self._file_problems.clear()
            self.roots, self._deny, self._ways_to_roots = Roots([root], self.reader), within.deny, {}
            self.opened = Counts()
            return
        raise os_error(errno.ENOTDIR if errno.ENOTDIR in failures else errno.ENOENT, native(within.folder))

    def renewed(self, mounts: Mounts, problems: Problems) -> "Tree":
        """The tree for a later walk, which lists folders anew. It is right only while `files.seen` still holds."""
        tree = copy.copy(self)
        tree.mounts, tree.problems, tree.link_passes = mounts, problems, Counter()
        tree._ways_to_roots, tree._listings, tree.has_file_problems = {}, {}, False
        self.files.forget_links()
        return tree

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

    def view_of(self, place: Place) -> View:
        """Take the view of one folder, outside the walk."""
        return self.viewer.view(self.read([[place.folder]], place.route.lane).pages[0], [place.scope])

    def open(self, place: Place) -> Listing:
        """List one folder, at most once for each scope. A virtual environment comes back as a skipped folder."""
        folder, scope, route = place
        if (folder, scope) not in self._listings:
            batch = self.read([[folder]], route.lane)
            view = self.viewer.view(batch.pages[0], [scope])
            if view.environments:
                view = self.viewer.view(batch.pages[0], [scope.ignored(skip_rule(ENVIRONMENT_MARK))])
            error = view.page.errors[0]
            if error and error not in VANISHED:
                self._note_file_problem(folder, os.strerror(error))
            stopped_by = StopReason.MISSING if view.listed or error in VANISHED else StopReason.UNREADABLE
            sections = view.subfolders[0], view.links[0], view.files[0], view.others[0], view.page.subfolders[0]
            self._listings[folder, scope] = Listing(view.scopes[0], *sections, stopped_by)
            self.opened.directories += 1
            self.opened.cached_directories += not batch.listed
            self.opened.entries += view.entries
        return self._listings[folder, scope]

    def opened_folders(self) -> set[str]:
        """The folders that `open` has been asked for."""
        return {folder for folder, _ in self._listings}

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
        """Whether a folder is a virtual environment in which git tracks nothing."""
        return bool(self.view_of(place).environments) and not self.is_shown_as_tracked(place.folder, place.scope)

    # Going down a path

    def follow(
        self, location: Location, links: Links, key: Callable[[str], str] | None = None, named_up_to: str | None = None
    ) -> PathEnd:
        """Follow a path from its root. It raises `OutsideRootError` if a link that it follows leads outside.

        A name that is not there as spelled is compared by `key`. The whole path counts as named, or with
        `named_up_to`, only the folders on the way to that real one.
        """
        if location.root not in self._ways_to_roots:
            self._ways_to_roots[location.root] = self._reach(location.root)
        start = self._ways_to_roots[location.root]
        if start.stopped_by:
            return start
        place = start.place
        if named_up_to is not None:  # Wildcards search the root, which lifts its blanket rule.
            place = place._replace(scope=place.scope._replace(naming=Naming.SEARCHED))
        return self._follow_names(place, location.names, lambda place, _: self.open(place), links, key, named_up_to)

    def follow_real(self, real: str, named_up_to: str | None = None) -> PathEnd | None:
        """The way to a path whose links have been resolved. There is none if it lies outside the roots."""
        location = self.roots.location_of(as_folder(real))
        return location and self.follow(location, Links.NONE, named_up_to=named_up_to)

    def _follow_names(
        self,
        place: Place,
        names: tuple[str, ...],
        list_folder: Callable[[Place, str], Listing],
        links: Links = Links.NONE,
        key: Callable[[str], str] | None = None,
        named_up_to: str | None = None,
    ) -> PathEnd:
        """The one loop that goes down a path. Past an obstacle it goes on, since a later name may be denied."""
        stop, ignored_by, ignored_at = None, None, None
        for depth, typed in enumerate(names):
            listing = Listing(place.scope) if stop else list_folder(place, typed)
            folder, scope, route = place = place._replace(scope=listing.scope)
            if scope.ignored_by != ignored_by:
                ignored_by, ignored_at = scope.ignored_by, route.reported(folder)
            name = listing.spelling_of(typed, key)
            must_be_a_folder = links is Links.ALL or depth + 1 < len(names)
            stopped_by = listing.stop_reason_for(name)
            rule = denying_rule(scope.denials, name, listing.counts_as_a_folder(name, must_be_a_folder))
            if must_be_a_folder and links is not Links.NONE and not rule and has_name(listing.links, name):
                target = self._target_of(place, name)
                if not target.stopped_by:
                    place = self.beyond_link(place, name, target.place)
                    continue
                stopped_by, rule = target.stopped_by, target.rule
            if rule:
                return PathEnd(place, StopReason.DENIED, (name, *names[depth + 1 :]), rule)
            inside = f"{folder}{name}/"
            if stopped_by:
                stop = stop or PathEnd(place, stopped_by, (name, *names[depth + 1 :]), None, ignored_at)
                place = Place(inside, scope._replace(denials=denials_inside(scope.denials, name)), route)
            else:
                scopes = scope.below(folder, name)
                is_named = named_up_to is None or named_up_to.startswith(inside)
                place = Place(
                    inside, scopes.named if is_named else scopes.unnamed, route._replace(lane=self.lane(inside))
                )
        return stop or PathEnd(place, ignored_at=ignored_at if place.scope.ignored_by == ignored_by else None)

    def _target_of(self, holder: Place, name: str) -> PathEnd:
        """The way to where a link leads."""
        real = self.files.real_path(holder.folder + name)
        end = self.follow_real(real) if real else PathEnd(holder, StopReason.MISSING)
        if end is None:
            raise outside(holder.route.reported(holder.folder + name))
        return end

    def beyond_link(self, holder: Place, name: str, target: Place) -> Place:
        """The place behind a link. Deny rules apply to its path both as typed and as resolved."""
        denials = tuple(dict.fromkeys(denials_inside(holder.scope.denials, name) + target.scope.denials))
        route = holder.route.through(holder.folder, name, target.folder, target.route.lane)
        return Place(target.folder, target.scope._replace(denials=denials), route)

    # The scope in a root

    def _reach(self, root: Root) -> PathEnd:
        """The way to a root, which a root around it may deny."""
        route = Route(to_native(root.shown), root.real, root.shown, self.lane(root.real, root))
        if not self.is_reachable:
            return PathEnd(Place(root.real, Scope(self._layers), route), StopReason.UNREADABLE)
        outer = self.roots.around(parent_of(root.real))
        if outer:
            way = self.follow(Location(outer, names_of(root.real[len(outer.real) :])), Links.NONE)
            if way.stopped_by:
                return way
        denials = way.place.scope.denials if outer else self._outermost_denials(root)
        return PathEnd(Place(root.real, self._scope_from_above(root, route)._replace(denials=denials), route))

    def _outermost_denials(self, root: Root) -> tuple[Denial, ...]:
        """The `deny` option applies from this root, and again from each root inside it."""
        inside = [other.real for other in self.roots.all if other.real.startswith(root.real)]
        layers = [self._deny_layer(lines, root, folder) for lines in self._deny for folder in inside]
        return (*self._inherited_denials, *layers)

    def _deny_layer(self, lines: DenyList, root: Root, folder: str) -> Denial:
        rule_folder = rule_folder_at(
            folder, Roots([*self.roots.all, *self._bounds.all], self.reader), folder[len(root.real) :]
        )
        return Denial(None, _operator_rules(lines, rule_folder))

    def _scope_from_above(self, root: Root, route: Route) -> Scope:
        """What a root inherits from the work tree around it, if there is one."""
        layers = self._layers
        own_rules = () if layers.search else None
        alone = Scope(layers, own_rules, own_rules, naming=Naming.NAMED, top_skips=layers.skips.in_a_project)
        # Git's rules are followed even if they are off, since they decide whether the top skips apply.
        top = self._repositories.around(root.real, Scope(Layers(True, layers.search, (), layers.skips)))
        if not (top and top.repository):
            return alone
        names = names_of(root.real[len(top.repository.top) :])
        folders = [top.repository.top + "".join(f"{name}/" for name in names[:depth]) for depth in range(len(names))]
        self.files.prefetch([folder + name for folder in folders for name in self._ignore_files()], follows_links=False)
        inside = self._follow_names(Place(top.repository.top, top, route), names, self._glance).place.scope
        scope = alone._replace(repository=top.repository, git_rules=() if layers.git else None)
        if inside.git_rules is None:  # Git ignores the root, so it counts as a tree of its own.
            return scope
        git_rules = inside.git_rules if layers.git else None
        return scope._replace(git_rules=git_rules, search_rules=inside.search_rules or own_rules, top_skips=frozenset())

    def _ignore_files(self) -> list[str]:
        return [GIT_IGNORE_FILE, SEARCH_IGNORE_FILE] if self._layers.search else [GIT_IGNORE_FILE]

    def _glance(self, place: Place, next_name: str) -> Listing:
        """Stands in for listing a folder above the roots, where only the ignore files may be read."""
        marks = {name: self.files.get(place.folder + name, follows_links=False) for name in self._ignore_files()}
        if self._layers.git and not marks[GIT_IGNORE_FILE].signature:
            self._repositories.report_absent_rules(place.folder, place.scope)
        return Listing(self._repositories.with_ignore_files(place.folder, place.scope, marks), f"/{next_name}/")

    # Problems

    def _note_file_problem(self, real: str, cause: str) -> None:
        self._file_problems.append(Problem(real, cause))

    def report_file_problems(self) -> None:
        """Turn the faults of rule files and git's files into problems, without naming anything that is denied."""
        with suppress(IndexError):  # Another worker may take the last one.
            while self._file_problems:
                problem = self._file_problems.popleft()
                self.has_file_problems = True
                nameable = self._nameable_part(problem.path)
                vague = "A file that bears on what is listed here could not be used"
                self.problems.report(self.roots.shown(nameable), problem.cause if nameable == problem.path else vague)

    def _nameable_part(self, path: str) -> str:
        """The path itself, or the nearest folder that may stand for it in a problem."""
        folder, _, name = path.rstrip("/").rpartition("/")
        real = as_folder(self.files.real_path(folder or "/") or folder) + name
        for spelling in dict.fromkeys([posixpath.normpath(path), real]):
            end = self.follow_real(spelling)
            if end and end.stopped_by is StopReason.DENIED:
                return end.place.folder
        return self.roots.all[0].real if self.is_for_a_tenant and not self.roots.around(as_folder(real)) else path

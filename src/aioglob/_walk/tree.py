"""The tree as one query may see it: its roots, the scope in each, and the way to a named folder.

Workers share one `Tree` without a lock. It only remembers things, so a race repeats work and no more.
"""

import errno
import os
import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from aioglob._cache.mounts import Mounts
from aioglob._cache.source import Batch, Source
from aioglob._fs.files import Files
from aioglob._fs.page import VANISHED
from aioglob._fs.paths import as_folder, names_of, native, parent_of
from aioglob._fs.roots import Location, Root, Roots, os_error, outside, to_native
from aioglob._fs.status import identity
from aioglob._git.access import Access
from aioglob._git.repositories import Repositories
from aioglob._git.tracking import Tracking
from aioglob._ignore.deny import Denial, denials_inside, deny_rules, denying_rule
from aioglob._ignore.scope import Git, Naming, Scope
from aioglob._ignore.skips import ENVIRONMENT_MARK, Skips, skip_rule
from aioglob._match.names import has_name, names_in
from aioglob._walk.found import Route
from aioglob._walk.lanes import Lane, lane_of
from aioglob._walk.marks import Viewer, anchor_at, marked_names
from aioglob._walk.policy import DenyList, Narrowing, Policy
from aioglob._walk.problems import Faults, Problems
from aioglob._walk.view import View
from aioglob._walk.work import Outcome, Place

_operator_rules = lru_cache(maxsize=1024)(deny_rules)
"""Getting the same objects for each query keeps the cached views valid."""


class Unreadable(Exception):
    """A folder on the way could not be listed. The query's problems say why."""


class Ground(NamedTuple):
    """What a query stands on."""

    source: Source
    mounts: Mounts
    roots: Sequence[Root]
    """The outermost roots."""
    problems: Problems


def _named(scope: Scope) -> Scope:
    return scope._replace(naming=Naming.NAMED)


class Tree:
    """One query's view of the roots. Making it raises `OSError` if a `within` folder is missing or outside."""

    def __init__(self, policy: Policy, ground: Ground, respects_git: bool = True, respects_skips: bool = True) -> None:
        self.source, self.mounts, self.problems = ground.source, ground.mounts, ground.problems
        self.reader = self.source.reader
        self.roots = self._bounds = Roots(ground.roots, self.reader)
        self.files = Files(self.reader)
        self.opened = Outcome()
        """Counts the folders that were read on the way to a named one."""
        self._uncached = Source(self.reader)
        self._marked_names = marked_names(policy.ignore_files)
        self.is_narrowed = bool(policy.narrowings)
        """It belongs to a view from `within`, which must not even hint at what lies outside."""
        self._faults = Faults()
        self.source.begin(self.roots.all, self.mounts, self._marked_names)

        access = Access(self.files, self.source.memo, self.mounts.is_local, self._faults.note)
        self.tracking = Tracking(access)
        self._repositories = Repositories(access, self.tracking, self.roots.all)
        self.viewer = Viewer(access, self._repositories, self._bounds, self.source)
        skips = policy.skips if respects_skips else Skips()
        git = Git.ON if respects_git else Git.OFF
        self._outermost = Scope(git, policy.ignore_files, skips.anywhere, skips.environments, skips.in_a_project)
        self._deny = policy.deny
        self._inherited_denials: tuple[Denial, ...] = ()
        self._root_scopes: dict[Root, Scope] = {}
        self._views: dict[tuple[str, Scope], View | None] = {}
        self.is_reachable = True
        """False if the way to a `within` folder could not be read."""
        for narrowing in policy.narrowings:
            self._narrow(narrowing)
        self.mount_points = frozenset(mount.point for mount in self.mounts.below(root.real for root in self.roots.all))

    def _narrow(self, narrowing: Narrowing) -> None:
        """Make a folder inside the roots the only root. It keeps the deny rules of the folders above it."""
        failure = errno.ENOENT
        for location in self.roots.locate_typed(narrowing.folder):
            shown = location.root.shown + "".join(f"{name}/" for name in location.names)
            try:
                place = self.descend(location, key=None)
                root = Root(shown, place.folder, identity(self.reader.stat_paths([place.folder])[0]))
                self._inherited_denials = place.scope.denials
            except (FileNotFoundError, NotADirectoryError) as error:
                failure = errno.ENOTDIR if isinstance(error, NotADirectoryError) else failure
                continue
            except Unreadable:
                root, self.is_reachable = Root(shown, shown), False
                self.problems.report(to_native(shown), "The way to this folder could not be read")
            # What went wrong above the new root is none of its business, unless it comes up again.
            self._faults.clear()
            self.roots, self._deny, self._root_scopes = Roots([root], self.reader), narrowing.deny, {}
            self.opened = Outcome()
            return
        raise os_error(failure, native(narrowing.folder))

    def lane(self, folder: str, root: Root | None = None) -> Lane:
        """The lane of a real folder inside the roots."""
        root = root or self.roots.around(folder) or self.roots.all[0]
        return lane_of(folder, root.real, self.mounts)

    def source_for(self, lane: Lane) -> Source:
        """Where the pages of a lane come from. Only local file systems can be trusted to show their changes."""
        return self.source if lane.is_local else self._uncached

    def read(self, groups: Sequence[list[str]], lane: Lane) -> Batch:
        """Get a page for each list of folders."""
        return self.source_for(lane).read(groups, self._marked_names)

    def open(self, folder: str, scope: Scope) -> View:
        """Take the view of one folder, outside the walk. It raises `FileNotFoundError` or `Unreadable`."""
        if (folder, scope) not in self._views:
            batch = self.read([[folder]], self.lane(folder))
            view = self.viewer.view(batch.pages[0], [scope])
            error = view.page.errors[0]
            if error in VANISHED:
                raise FileNotFoundError
            if error:
                self._faults.note(folder, os.strerror(error))
            self._views[folder, scope] = view if view.listed or view.environments else None
            self.opened.directories += 1
            self.opened.cached_directories += not batch.listed
            self.opened.entries += view.entries
        kept = self._views[folder, scope]
        if kept is None:
            raise Unreadable
        return kept

    def opened_folders(self) -> set[str]:
        """The folders that `open` has been asked for."""
        return {folder for folder, _ in self._views}

    def root_place(self, root: Root) -> Place:
        """The place of a root. It raises `FileNotFoundError` for one that a root around it denies."""
        if not self.is_reachable:
            raise Unreadable
        if root not in self._root_scopes:
            outer = self.roots.around(parent_of(root.real))
            denials = self.scope_in(root.real, outer).denials if outer else self._outermost_denials(root)
            self._root_scopes[root] = _named(
                self._repositories.above(root.real, self._outermost._replace(denials=denials))
            )
        route = Route(to_native(root.shown), root.real, root.shown, self.lane(root.real, root))
        return Place(root.real, self._root_scopes[root], route)

    def _outermost_denials(self, root: Root) -> tuple[Denial, ...]:
        """The `deny` option applies from this root, and again from each root inside it."""
        inside = [other.real for other in self.roots.all if other.real.startswith(root.real)]
        layers = [self._deny_layer(lines, root, folder) for lines in self._deny for folder in inside]
        return (*self._inherited_denials, *layers)

    def _deny_layer(self, lines: DenyList, root: Root, folder: str) -> Denial:
        anchor = anchor_at(folder, Roots([*self.roots.all, *self._bounds.all], self.reader), folder[len(root.real) :])
        return Denial(None, _operator_rules(lines, None, 0, anchor))

    def scope_in(self, target: str, root: Root) -> Scope:
        """The scope in a real folder below a root, as if the way to it were named."""
        folder, scope, _ = self.root_place(root)
        for name in names_of(target[len(folder) :]):
            view = self.open(folder, scope)
            if not has_name(view.subfolders[0], name):
                is_file = f"{folder}{name}/" == target and has_name(view.files[0] + view.others[0], name)
                raise NotADirectoryError if is_file else FileNotFoundError
            folder, scope = f"{folder}{name}/", _named(view.scopes[0].below(folder, name).named)
        return scope

    def wildcard_scope_in(self, target: str, root: Root, named: str) -> Scope:
        """The scope in a real folder that `scope_in` has reached, if only the way to `named` counts as named."""
        folder, scope, _ = self.root_place(root)
        for name in names_of(target[len(folder) :]):
            view = self.open(folder, scope)
            if view.environments:
                view = self.open(folder, scope.ignored(skip_rule(ENVIRONMENT_MARK)))
            inside = view.scopes[0].below(folder, name)
            folder = f"{folder}{name}/"
            scope = _named(inside.named) if named.startswith(folder) else inside.unnamed
        return scope

    def descend(self, location: Location, key: Callable[[str], str] | None) -> Place:
        """The place that a location names. A name that is not there as spelled is compared by `key`."""
        place = self.root_place(location.root)
        for name in location.names:
            view = self.open(place.folder, place.scope)
            sections = (view.subfolders[0], view.links[0], view.files[0], view.others[0])
            if key and not has_name("".join(sections), name):
                others = (other for section in sections for other in sorted(names_in(section)))
                name = next((other for other in others if key(other) == key(name)), name)
            place = self.enter(place, view, name)
        return place

    def enter(self, place: Place, view: View, name: str) -> Place:
        """Step into a named subfolder, or through a named link. `view` is that of the place."""
        folder, scope, route = place.folder, view.scopes[0], place.route
        if has_name(view.subfolders[0], name):
            inside = f"{folder}{name}/"
            return Place(inside, _named(scope.below(folder, name).named), route._replace(lane=self.lane(inside)))
        if not has_name(view.links[0], name):
            raise NotADirectoryError if has_name(view.files[0] + view.others[0], name) else FileNotFoundError
        real = None if denying_rule(scope.denials, name, is_folder=True) else self.files.real_path(folder + name)
        if real is None:
            raise FileNotFoundError
        target = as_folder(real)
        root = self.roots.around(target)
        if root is None:
            raise outside(route.reported(folder + name))
        return self.beyond_link(Place(folder, scope, route), name, target, self.scope_in(target, root))

    def beyond_link(self, holder: Place, name: str, target: str, scope: Scope) -> Place:
        """The place behind a link. Deny rules apply to its path both as typed and as resolved."""
        denials = tuple(dict.fromkeys(denials_inside(holder.scope.denials, name) + scope.denials))
        route = holder.route.through(holder.folder, name, target, self.lane(target))
        return Place(target, scope._replace(denials=denials), route)

    def report_faults(self) -> None:
        """Turn the faults of rule files and git's files into problems, without naming anything that is denied."""
        for path, cause in self._faults.take():
            nameable = self._nameable_part(path)
            if nameable != path:
                cause = "A file that bears on what is listed here could not be used"
            self.problems.report(self.roots.shown(nameable), cause)

    def _nameable_part(self, path: str) -> str:
        """The path itself, or the nearest folder that may stand for it in a problem."""
        folder, _, name = path.rstrip("/").rpartition("/")
        real_folder = self.files.real_path(folder or "/") or folder
        real = f"{as_folder(real_folder)}{name}" + ("/" if path.endswith("/") else "")
        for spelling in dict.fromkeys([posixpath.normpath(path) + "/" * path.endswith("/"), real]):
            root = self.roots.around(spelling)
            if root:
                undenied = self._undenied_part(spelling, root)
                if undenied != spelling:
                    return undenied
        return self.roots.all[0].real if self.is_narrowed and not self.roots.around(real) else path

    def _undenied_part(self, path: str, root: Root) -> str:
        try:
            folder, scope, _ = self.root_place(root)
        except (OSError, Unreadable):
            return root.real
        for name in names_of(path[len(folder) :]):
            is_folder = folder + name != path
            with suppress(OSError, Unreadable):  # The rules from further up still apply.
                scope = self.open(folder, scope).scopes[0]
            if denying_rule(scope.denials, name, is_folder):
                return folder
            folder, scope = f"{folder}{name}/", _named(scope.below(folder, name).named)
        return path

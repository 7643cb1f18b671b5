"""The tree as one walk may see it: the scope in each root, and the way down from there to any one path.

The walk reads hundreds of folders at a time. Whatever needs just one path goes through `Tree.follow`: `path`,
`within`, a link's target, `explain`, the check that a problem names nothing denied, and a root inside another root.

Workers share one `Tree` without a lock. It only remembers things, so a race repeats work and no more.
"""

import posixpath
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from aioglob._fs.mounts import Mounts
from aioglob._fs.page import EntryType
from aioglob._fs.paths import as_folder, names_of, parent_of
from aioglob._fs.roots import Location, Root, outside, to_native
from aioglob._ignore import naming
from aioglob._ignore.deny import denials_inside, denying_rule
from aioglob._ignore.rules import Rule
from aioglob._ignore.scope import Scope
from aioglob._visible.above import DenialsAbove, denials_from_above, scope_from_above
from aioglob._visible.context import QueryContext
from aioglob._visible.folder_reader import FolderReader
from aioglob._visible.listing import Key, StopReason
from aioglob._visible.problems import Problems
from aioglob._visible.route import Place, Route


class Links(Enum):
    """Which of a path's names are followed if they are links."""

    ALL = auto()
    ALL_BUT_THE_LAST = auto()
    NONE = auto()
    """This is for a path whose links have been resolved. Any link on such a path was swapped in just now."""


class PathEnd(NamedTuple):
    """How far a path could be followed. The path is *stopped* at its first name that leads to no visible folder.

    For the file `src/a.c`, `place` is `src`, `stopped_by` is `FILE`, and `rest` is `("a.c",)`.
    """

    place: Place
    """The folder that the path leads to. For a stopped path it is the last folder on the way, with its own scope."""
    stopped_by: StopReason | None = None
    rule: Rule | None = None
    """The rule that denies the name at which the path was stopped."""
    rest: tuple[str, ...] = ()
    """The name at which the path was stopped, and the names after it."""
    way: Sequence[Place] = ()
    """The folders that were listed on the way, each with its own scope."""

    @property
    def is_denied(self) -> bool:
        """Whether a deny rule stopped the path."""
        return self.stopped_by in (StopReason.DENIED, StopReason.ROOT_DENIED)

    @property
    def is_file(self) -> bool:
        """Whether the whole path leads to a file, or to a link that was not followed. `a.c/more` does not."""
        return self.stopped_by is StopReason.FILE and len(self.rest) == 1


class Tree(FolderReader):
    """What one walk has read of single folders and paths. A later walk gets a new tree, and so reads them anew."""

    def __init__(self, context: QueryContext, mounts: Mounts, problems: Problems) -> None:
        self._target_of = partial(_target_of_an_ignore_file, context, mounts)
        super().__init__(context, mounts, self._target_of)
        self.problems = problems
        self.link_passes: Counter[str] = Counter()
        """How often the walk has set out through each link, by the link's real path."""
        self.scopes_for_wildcards: dict[str, Scope | None] = {}
        """What `revealed.scope_for_wildcards` has worked out so far, by real folder."""
        self.has_file_problems = False
        """Whether `report_file_problems` has found anything to report."""
        self._ways_to_roots: dict[Root, PathEnd] = {}

    @property
    def is_for_a_tenant(self) -> bool:
        """Whether the tree belongs to a scanner from `within(folder)`."""
        return self.context.tenancy is not None

    @property
    def is_reachable(self) -> bool:
        """It is false if the way to a `within` folder is unreadable, or lies in a root that is denied."""
        return self.context.tenancy is None or self.context.tenancy.stopped_by is None

    # Going down a path

    def follow(
        self, location: Location, links: Links, key: Key | None = None, named_up_to: str | None = None
    ) -> PathEnd:
        """Follow a path from its root. It raises `OutsideRootError` if a link that is followed leads outside.

        A name that is not there as spelled is compared by `key`. By default, every folder of the path counts as named.
        With a real folder as `named_up_to`, only that folder and the folders above it do, and the others get the
        scope that wildcards have. With `named_up_to=""`, no folder below the root counts as named.
        """
        at_the_root = self._way_to(location.root)
        if at_the_root.stopped_by:
            return at_the_root
        place = at_the_root.place
        if named_up_to is not None:  # Wildcards search the root, which lifts its blanket rule.
            place = place._replace(scope=naming.as_searched(place.scope))
        names = location.names
        way: list[Place] = []
        for depth, typed in enumerate(names, 1):
            listing = self.open(place)
            holder = place._replace(scope=listing.scope)
            way.append(holder)
            name = listing.spelling_of(typed, key)
            must_be_a_folder = links is Links.ALL or depth < len(names)
            denied_by = listing.rule_denying(name, must_be_a_folder)
            if denied_by:
                end = PathEnd(holder, StopReason.DENIED, denied_by)
            elif must_be_a_folder and links is not Links.NONE and listing.type_of(name) is EntryType.LINK:
                end = self._through_link(holder, name, is_named=named_up_to is None)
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
        """Follow a path whose links have been resolved. It gives None if the path lies outside the roots."""
        location = self.roots.location_of(as_folder(real))
        if location is None:
            return None
        return self.follow(location, Links.NONE, named_up_to=named_up_to)

    def _inside(self, holder: Place, name: str, named_up_to: str | None) -> Place:
        """The place in a subfolder of `holder`."""
        folder = f"{holder.folder}{name}/"
        scopes = naming.scopes_in_subfolder(holder.scope, holder.folder, name)
        is_named = named_up_to is None or named_up_to.startswith(folder)
        route = holder.route._replace(lane=self.lane(folder))
        return Place(folder, scopes.named if is_named else scopes.unnamed, route)

    def _through_link(self, holder: Place, name: str, is_named: bool) -> PathEnd:
        """Follow a link in `holder`. If the link leads to no visible folder, the path is stopped at the link."""
        link = holder.folder + name
        real = self.files.real_path(link)
        if not real:  # The links go round in a loop.
            return PathEnd(holder, StopReason.MISSING)
        target = self.follow_real(real)
        if target is None:
            raise outside(holder.route.reported(link))
        if target.stopped_by:
            return PathEnd(holder, target.stopped_by, target.rule)
        place = self.beyond_link(holder, name, target.place)
        hidden_by = None if is_named else self.rule_hiding_link(holder, name)
        if hidden_by:
            # Wildcards stay out of the link, so not even a file that git tracks is visible behind it.
            place = place._replace(scope=place.scope.ignored(hidden_by)._replace(repository=None))
        return PathEnd(place)

    def rule_hiding_link(self, holder: Place, name: str) -> Rule | None:
        """The rule that keeps wildcards from entering a link in `holder`, as it would keep them out of a subfolder."""
        scope = naming.scopes_in_subfolder(holder.scope, holder.folder, name).unnamed
        if scope.ignored_by and not self.is_shown_as_tracked(holder.folder + name, scope):
            return scope.ignored_by
        return None

    def beyond_link(self, holder: Place, name: str, target: Place) -> Place:
        """The place behind a link in `holder`. Deny rules apply to its path both as typed and as resolved."""
        as_typed = denials_inside(holder.scope.denials, name)
        distinct_denials = tuple(dict.fromkeys(as_typed + target.scope.denials))
        route = holder.route.through(holder.folder, name, target.folder, target.route.lane)
        return Place(target.folder, target.scope._replace(denials=distinct_denials), route)

    # Getting into a root

    def _way_to(self, root: Root) -> PathEnd:
        """The place in a root. The way is stopped if something above the root denies it or can't be read."""
        if root not in self._ways_to_roots:
            self._ways_to_roots[root] = self._find_way_to(root)
        return self._ways_to_roots[root]

    def _find_way_to(self, root: Root) -> PathEnd:
        route = Route(to_native(root.shown), root.real, root.shown, self.lane(root.real, root))
        tenancy = self.context.tenancy
        if tenancy and tenancy.stopped_by:
            return self._barred(Place(root.real, Scope(self.context.layers), route), tenancy.stopped_by)

        # A root inside another root has the deny rules that are met on the way down from the outer root.
        from_outer_root = None
        outer_root = self.roots.around(parent_of(root.real))
        if outer_root:
            names = names_of(root.real[len(outer_root.real) :])
            from_outer_root = self.follow(Location(outer_root, names), Links.NONE)
            if from_outer_root.stopped_by:
                return from_outer_root

        scope = scope_from_above(self.context, root, self._target_of)
        try:
            if from_outer_root:
                above = DenialsAbove(from_outer_root.place.scope.denials)
            else:
                above = denials_from_above(self.context, root, scope.repository)
        except OSError:  # Anything in the root might be denied.
            self.files.report(root.real, "A deny file above this folder could not be read, so nothing in it is listed")
            return PathEnd(Place(root.real, scope, route), StopReason.UNREADABLE)
        if above.rule:
            return self._barred(Place(root.real, scope, route), StopReason.ROOT_DENIED, above.rule)
        return PathEnd(Place(root.real, scope._replace(denials=above.denials), route))

    def _barred(self, root: Place, reason: StopReason, rule: Rule | None = None) -> PathEnd:
        """Report that there is no way into a root, without naming anything above the root."""
        if reason is StopReason.ROOT_DENIED:
            cause = "A deny file above this folder denies it, so nothing in it is listed"
            self.problems.report(root.route.root, cause, "denied")
        else:
            self.problems.report(root.route.root, "The way to this folder could not be read", "unreadable")
        return PathEnd(root, reason, rule)

    # Problems

    def report_file_problems(self) -> None:
        """Report what is wrong with rule files and git's files, without naming anything that is denied."""
        with suppress(IndexError):  # Another worker may take the last problem between the test and `popleft`.
            while self.files.problems:
                problem = self.files.problems.popleft()
                self.has_file_problems = True
                blamed = self._path_to_blame(problem.path)
                shown = self.roots.shown(blamed)
                if blamed == problem.path:
                    self.problems.report(shown, problem.cause, problem.kind, problem.errno)
                else:
                    vague_cause = "A file that bears on what is listed here could not be used"
                    self.problems.report(shown, vague_cause, "rule_file")

    def _path_to_blame(self, path: str) -> str:
        """The path that a problem with a file may name.

        For a denied file, that is the last folder on the way that is not denied. For a file outside a tenant's root,
        it is that root. Any other file is named itself.
        """
        folder, _, name = path.rstrip("/").rpartition("/")
        real_folder = self.files.real_path(folder or "/") or folder
        real = as_folder(real_folder) + name
        for spelling in dict.fromkeys([posixpath.normpath(path), real]):
            end = self.follow_real(spelling)
            if end and end.is_denied:
                return end.place.folder
        if self.is_for_a_tenant and not self.roots.around(as_folder(real)):
            return self.roots.all[0].real
        return path


def _target_of_an_ignore_file(context: QueryContext, mounts: Mounts, link: str) -> str | None:
    """The real path that a linked `.ignore` leads to, or None if that file must not be read.

    The link must not lead outside the roots, and a link in a tenant's root must stay in that root. Nor may it lead to
    a denied file, since `explain` quotes the lines that serve as rules.
    """
    real = context.files.real_path(link)
    bounds = context.roots if context.roots.around(link) else context.outermost_roots
    if not (real and bounds.around(real)):
        context.files.report(link, "A link that leads outside the roots; the search went on without this file")
        return None
    # The way to the target is followed without ignore rules, since reading those would lead back to this very link.
    layers = context.layers._replace(git=False, search=False)
    tree = Tree(context._replace(layers=layers), mounts, Problems())
    end = tree.follow_real(real)
    if end is None:  # The link and its target both lie outside a tenant's root, though inside the outermost roots.
        return real
    if end.stopped_by is StopReason.MISSING:
        context.files.prefetch([real], follows_links=False)  # A watch checks what was read, and so sees the file come.
    return real if end.is_file else None


def denial_if_missing(end: PathEnd) -> PathEnd | None:
    """Where a path that is not there would be denied if it were a folder. It gives None if no rule would deny it.

    A missing path must fare no better than a path that exists and is denied. Otherwise the difference would tell a
    caller whether a denied path exists.
    """
    if end.stopped_by is StopReason.MISSING:
        rule = denying_rule(end.place.scope.denials, end.rest[0], is_folder=True)
        if rule:
            return end._replace(stopped_by=StopReason.DENIED, rule=rule)
    return _denied_further_on(end, ends_in_a_folder=True)


def _denied_further_on(end: PathEnd, ends_in_a_folder: bool) -> PathEnd | None:
    """Where a stopped path would be denied if it went on. It gives None if it would not be, or is denied already.

    Whether a path is denied must not depend on what exists. So `*.key` denies `gone/a.key`, although `gone` is missing.
    """
    if end.is_denied:
        return None
    folder, scope, route = end.place
    for depth in range(1, len(end.rest)):
        passed = end.rest[depth - 1]
        folder = f"{folder}{passed}/"
        scope = scope._replace(denials=denials_inside(scope.denials, passed))
        is_folder = ends_in_a_folder or depth + 1 < len(end.rest)
        rule = denying_rule(scope.denials, end.rest[depth], is_folder)
        if rule:
            return PathEnd(Place(folder, scope, route), StopReason.DENIED, rule, rest=end.rest[depth:])
    return None

"""The tree as one query may see it: views of folders, the way to named ones, and links."""

import errno
import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from aioglob._disk.files import VANISHED, NotARegularFile, as_folder, parent_of, read_confined
from aioglob._disk.git import GitFiles, parsed_text
from aioglob._disk.problems import Problems
from aioglob._disk.roots import Root, Roots, names_of, outside, real_folder
from aioglob._disk.source import Listing, Parsed, Source
from aioglob._rules.ignore import MAX_FILE_BYTES, Rules, deny_rules
from aioglob._rules.names import names_in
from aioglob._rules.visibility import NO_SUBFOLDERS, Denial, Git, Scope, View, denials_inside, denying_rule
from aioglob._rules.work import Harvest, Route

MOST_PASSES_THROUGH_A_LINK = 16  # folders that link to each other give factorially many paths

_operator_rules = lru_cache(maxsize=64)(deny_rules)  # the same objects keep cached views valid


class Policy(NamedTuple):
    """What the operator has set for every query of a scanner."""

    roots: tuple[str, ...]
    deny: tuple[str, ...]
    ignore_files: tuple[str, ...]
    skips: frozenset[str]
    top_skips: frozenset[str]


class Place(NamedTuple):
    folder: str
    scope: Scope
    route: Route


class Unreadable(Exception):
    """A folder on the way could not be listed. `Tree.problems` says why."""


class Tree:
    def __init__(self, policy: Policy, source: Source, respects_git: bool, respects_skips: bool) -> None:
        self.roots = Roots(policy.roots)
        source.begin([root.real for root in self.roots.all])
        self.problems = Problems(self.roots)
        self.opened = Harvest()
        """Counts the folders read outside the walk."""
        self._policy = policy
        self._source = source
        self._git = GitFiles(source, self.problems.report)
        self.tracks = self._git.tracks
        git = Git.ON if respects_git else Git.OFF
        self._outermost = Scope(git, policy.skips, policy.top_skips) if respects_skips else Scope(git, frozenset())
        self.marker = "/." if all(name[0] == "." for name in policy.ignore_files) else "/"
        self._root_scopes: dict[Root, Scope] = {}
        self._views: dict[tuple[str, Scope], View | None] = {}
        self._passes: Counter[str] = Counter()
        self._targets: dict[str, str | None] = {}

    def view(self, folder: str, inherited: Scope, listing: Listing | str) -> View | None:
        """None if the folder must not be listed."""
        text = listing if isinstance(listing, str) else listing.text
        scope, is_plain, defers = inherited, True, False
        if self.marker in text:
            for name in self._policy.ignore_files:
                if f"/{name}/" in text:
                    if (rules := self._deny_file(folder, name, text)) is None:
                        return None
                    scope, is_plain = scope.with_denial(name, rules), False
            if "/.git/" in text or "/.gitignore/" in text:
                # A leaf's git files wait for `file_scope`: most leaves hold no match, and never need them.
                defers = text.startswith(NO_SUBFOLDERS)
                if not defers:
                    scope, is_plain = self._with_git_files(folder, text, scope), False
        if isinstance(listing, str):
            return View(folder, text, inherited, scope, is_plain, defers)
        view = listing.view
        if view is None or view.scope != scope or view.inherited != inherited:
            view = listing.view = View(folder, text, inherited, scope, is_plain, defers)
        return view

    def file_scope(self, folder: str, view: View) -> Scope:
        return self._with_git_files(folder, view.raw, view.scope) if view.defers_git_files else view.scope

    def _with_git_files(self, folder: str, text: str, scope: Scope) -> Scope:
        if "/.git/" in text:
            scope = self._git.with_repository(folder, scope)
        return self._git.with_ignore_file(folder, scope) if "/.gitignore/" in text else scope

    def _deny_file(self, folder: str, name: str, text: str) -> Rules | None:
        path = target = folder + name

        def parse() -> Parsed[Rules]:
            content = read_confined(target, MAX_FILE_BYTES)
            if b"\0" in content:
                raise NotARegularFile(errno.EINVAL, "Not UTF-8 text (is it UTF-16?)")
            lines = [line.decode("utf-8-sig", "replace") for line in content.splitlines()]
            return parsed_text(deny_rules(lines, path, len(folder)), content)

        try:
            if f"/{name}/" in text.split("\0")[2]:
                real = real_folder(path)
                if not (real and self.roots.around(real)):
                    raise NotARegularFile(errno.EINVAL, "A link that leads outside the roots")
                target = real[:-1]
            return self._source.load(target, ("deny", path), parse)
        except OSError as error:
            # Its rules are unknown, so anything here might be denied.
            if error.errno not in VANISHED or os.path.isdir(folder):  # or else it went with its folder
                self.problems.report(path, f"{error.strerror}, so its folder is not listed")
            return None

    def open(self, folder: str, scope: Scope) -> View:
        """Read one folder outside the walk. Raises `FileNotFoundError` or `Unreadable`."""
        if (folder, scope) not in self._views:
            (listing,), cached = self._source.read([folder])
            view = None
            if not isinstance(listing, int):
                view = self.view(folder, scope, listing)
            elif listing in VANISHED:
                raise FileNotFoundError
            else:
                self.problems.report_errno(folder, listing)
            self._views[folder, scope] = view
            self.opened.directories += 1
            self.opened.cached_directories += cached
            self.opened.entries += view.entries if view else 0
        if view := self._views[folder, scope]:
            return view
        raise Unreadable

    def root_place(self, root: Root) -> Place:
        """Raises `FileNotFoundError` for a root that a root around it denies."""
        if root not in self._root_scopes:
            denials: tuple[Denial, ...] = ()
            if outer := self.roots.around(parent_of(root.real)):
                denials = self._scope_below(outer, root.real).denials
            elif self._policy.deny:
                inside = [other.real[len(root.real) :] for other in self.roots.all if other.real.startswith(root.real)]
                denials = tuple(Denial(None, _operator_rules(self._policy.deny, None, 0, at)) for at in inside)
            self._root_scopes[root] = self._git.above(root.real, self._outermost._replace(denials=denials))
        return Place(root.real, self._root_scopes[root], Route(root.path, root.real, as_folder(root.path)))

    def _scope_below(self, root: Root, target: str) -> Scope:
        """The scope in a real folder, as if the way to it were named."""
        folder, scope, _ = self.root_place(root)
        for name in names_of(target[len(folder) :]):
            view = self.open(folder, scope)
            folder = f"{folder}{name}/"
            if not (inside := view.named_scope(folder)):
                is_file = f"/{name}/" in view.listing and folder == target
                raise NotADirectoryError if is_file else FileNotFoundError
            scope = inside
        return scope

    def descend(self, root: Root, names: Sequence[str], key: Callable[[str], str]) -> Place:
        """The place that the names lead to. A name that is not there as spelled is compared by `key`."""
        place = self.root_place(root)
        for name in names:
            view = self.open(place.folder, place.scope)
            if f"/{name}/" not in view.listing:
                folders, files, links, others = map(sorted, map(names_in, view.listing.split("\0")))
                name = next((n for n in (*folders, *links, *files, *others) if key(n) == key(name)), name)
            place = self.enter(place, view, name)
        return place

    def enter(self, place: Place, view: View, name: str) -> Place:
        """Step into a named subfolder, or through a named link."""
        folder, _, route = place
        if inside := view.named_scope(f"{folder}{name}/"):
            return Place(f"{folder}{name}/", inside, route)
        if f"/{name}/" not in view.listing:
            raise FileNotFoundError
        if f"/{name}/" not in view.listing.split("\0")[2]:
            raise NotADirectoryError
        if denying_rule(view.scope.denials, name, is_folder=True) or not (target := real_folder(folder + name)):
            raise FileNotFoundError
        scope = self._through_link(folder + name, target, view.scope, route)
        return Place(target, scope, route.through(folder, name, target))

    def _through_link(self, link: str, target: str, scope: Scope, route: Route) -> Scope:
        if not (root := self.roots.around(target)):
            raise outside(route.absolute(link))
        resolved = self._scope_below(root, target)
        as_typed = denials_inside(scope.denials, os.path.basename(link))
        return resolved._replace(denials=tuple(dict.fromkeys(as_typed + resolved.denials)))

    def follow(self, link: str, scope: Scope, route: Route, is_named: bool) -> tuple[str, Scope] | None:
        """The folder that a link leads to, if it may be entered. Raises `OutsideRootError`."""
        if link not in self._targets:
            self._targets[link] = real_folder(link)
        target = self._targets[link]
        if not target or (not is_named and any(path.startswith(target) for path in (link, *route.link_folders))):
            return None
        if self._passes[link] >= MOST_PASSES_THROUGH_A_LINK:
            self.problems.report(
                link, f"Not followed again: the limit is {MOST_PASSES_THROUGH_A_LINK} ways to one link"
            )
            return None
        try:
            inside = self._through_link(link, target, scope, route)
        except (FileNotFoundError, NotADirectoryError, Unreadable):
            return None
        self._passes[link] += 1
        return target, inside

"""The step for one folder: a view goes in, matches and further work come out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Literal, NamedTuple, Protocol

from aioglob._errors import OutsideRootError
from aioglob._options import QueryOptions
from aioglob._results import Match, Origin, add_matches
from aioglob._rules import ignore
from aioglob._rules.matcher import Move, State
from aioglob._rules.names import compose, fold
from aioglob._rules.visibility import Hidden, Scope, View, denying_rule, is_skip, names_in, section_of

NAMES_PER_SLICE = 2048
_PIECE_LENGTH = 16 * 1024


class Route(NamedTuple):
    """How the walk got to the folders at and below `real`, and so how their paths are reported."""

    root: str
    real: str
    shown: str
    relative: str = ""
    link_folders: tuple[str, ...] = ()

    def absolute(self, path: str) -> str:
        return self.shown + path[len(self.real) :]

    def origin(self, folder: str, kind: Literal["file", "dir"], is_symlink: bool) -> Origin:
        root, real, shown, relative, _ = self
        below = folder[len(real) :]
        return Origin(shown + below, relative + below, root, kind, is_symlink)

    def through(self, folder: str, link_name: str, target: str) -> "Route":
        below = f"{folder[len(self.real) :]}{link_name}/"
        return Route(
            self.root, target, self.shown + below, self.relative + below, (*self.link_folders, folder)
        )


Visit = tuple[str, Scope, State, Route]


Piece = tuple[str, Scope, State, Route, str, str, bool]
"""A visit's files or links that are still to be matched: a section, its folded form, and whether links."""


@dataclass(slots=True)
class Found:
    """Matches of one kind in one folder. They become `Match` objects only if they are delivered."""

    folder: str
    origin: Origin
    names: list[str]
    sizes: list[int] | None = None
    mtimes: list[float] | None = None

    def only(self, places: list[int]) -> "Found":
        sizes = self.sizes and [self.sizes[at] for at in places]
        mtimes = self.mtimes and [self.mtimes[at] for at in places]
        return Found(self.folder, self.origin, [self.names[at] for at in places], sizes, mtimes)


def matches_of(batch: Iterable[Found]) -> list[Match]:
    matches: list[Match] = []
    for found in batch:
        facts = zip(found.sizes, found.mtimes, strict=True) if found.sizes and found.mtimes else repeat(None)
        add_matches(matches, found.origin, found.names, facts)
    return matches


@dataclass(slots=True)
class Harvest:
    """What one slice of the walk brought in."""

    found: list[Found] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    unsifted: dict[Scope, list[Found]] = field(default_factory=dict)
    """Matches that git's rules have yet to be asked about."""
    ignored: list[Found] = field(default_factory=list)
    ignored_dirs: list[str] = field(default_factory=list)
    ignored_files: int = 0
    directories: int = 0
    cached_directories: int = 0
    entries: int = 0
    names_tested: int = 0
    used_disk: bool = False


class Surroundings(Protocol):
    """What the step has to ask the disk."""

    def file_scope(self, folder: str, view: View) -> Scope: ...

    def tracks(self, scope: Scope, path: str) -> bool: ...

    def follow(self, link: str, scope: Scope, route: Route, is_named: bool) -> tuple[str, Scope] | None: ...


class Step:
    def __init__(self, surroundings: Surroundings, options: QueryOptions) -> None:
        self._surroundings = surroundings
        self._case_sensitive = options["case_sensitive"]
        self._follows_links = options["follow_symlinks"]

    def visit(self, folder: str, view: View, state: State, route: Route, out: Harvest) -> None:
        out.directories += 1
        out.entries += view.entries
        cares = state.may_care(view.folded)
        if cares or self._follows_links:
            self._entries(folder, view, state, route, out)
        if view.subfolders:
            if cares and not state.treats_folders_alike:
                self._subfolders(folder, view, state, route, out)
            elif below := state.plain_move().state:
                out.visits += [(path, scope, below, route) for path, scope in view.subfolders]
        for hidden in view.hidden:
            self._hidden_subfolder(folder, hidden, state, route, out)

    def _subfolders(self, folder: str, view: View, state: State, route: Route, out: Harvest) -> None:
        matched = []
        for path, scope in view.subfolders:
            name = path[len(folder) : -1]
            move = state.move(name)
            if move.matches:
                matched.append(name)
            if move.state:
                out.visits.append((path, scope, move.state, route))
        for start in range(0, len(matched), NAMES_PER_SLICE):
            part = matched[start : start + NAMES_PER_SLICE]
            out.found.append(Found(folder, route.origin(folder, "dir", False), part))

    def _hidden_subfolder(
        self, folder: str, hidden: Hidden, state: State, route: Route, out: Harvest
    ) -> None:
        name = hidden.path[len(folder) : -1]
        move = state.move(name)
        if move.named_state:
            out.visits.append((hidden.path, hidden.named, move.named_state, route))
        shown = move.is_named_match
        if move.unnamed_state or (move.matches and not shown):
            is_tracked = name != ".git" and self._surroundings.tracks(hidden.veiled, hidden.path)
            shown |= is_tracked
            if is_tracked and move.unnamed_state:
                out.visits.append((hidden.path, hidden.veiled, move.unnamed_state, route))
            elif not is_tracked:
                out.ignored_dirs.append(route.absolute(hidden.path)[:-1])
        if move.matches and shown:
            out.found.append(Found(folder, route.origin(folder, "dir", False), [name]))

    def _entries(self, folder: str, view: View, state: State, route: Route, out: Harvest) -> None:
        _, files, links, _ = sections = view.listing.split("\0")
        folded = sections if view.folded is view.listing else view.folded.split("\0")
        has_files = len(files) > 1 and state.wants_files
        if has_files or len(links) > 1:
            scope = self._surroundings.file_scope(folder, view)
            if has_files:
                self.match((folder, scope, state, route, files, folded[1], False), out)
            if len(links) > 1:
                self.match((folder, scope, state, route, links, folded[2], True), out)

    def match(self, piece: Piece, out: Harvest) -> None:
        """Match the names of a piece, or leave them for later if they are too many for this slice."""
        folder, scope, state, route, section, folded, are_links = piece
        if len(section) > _PIECE_LENGTH:
            out.pieces += _cut(piece)
            return
        if out.names_tested > NAMES_PER_SLICE:
            out.pieces.append(piece)
            return
        names = section[1:-1].split("/")
        out.names_tested += len(names)
        if are_links and (followed := {name for name in names if self._link(piece, name, out)}):
            names = [name for name in names if name not in followed]
            section = section_of(names)
            folded = fold(section)
        if not state.wants_every_file:
            keyed = compose(section) if self._case_sensitive else folded
            names = state.select_files(names, names if keyed == section else names_in(keyed))
        if state.named_files and (named := [name for name in names if state.names_file(name)]):
            out.found.append(Found(folder, route.origin(folder, "file", are_links), named))
            names = [name for name in names if name not in named]
        if "/.git/" in section and scope.hides_dot_git():
            names = [name for name in names if name != ".git"]
        if names:
            found = Found(folder, route.origin(folder, "file", are_links), names)
            (out.unsifted.setdefault(scope, []) if scope.rules or scope.veil else out.found).append(found)

    def sift(self, out: Harvest) -> None:
        """End a slice by applying git's rules. Asking once for all folders of a scope is far cheaper."""
        for scope, batch in out.unsifted.items():
            names = list(chain.from_iterable([found.names for found in batch]))
            hidden = set(names) if scope.veil else scope.ignored_among(names)
            if not hidden:
                out.found += batch
                continue
            for found in batch:
                if not hidden.isdisjoint(found.names):
                    self._drop_untracked(found, hidden, scope, out)
                if found.names:
                    out.found.append(found)

    def _drop_untracked(self, found: Found, hidden: set[str], scope: Scope, out: Harvest) -> None:
        tracks = self._surroundings.tracks
        if gone := {
            name for name in found.names if name in hidden and not tracks(scope, found.folder + name)
        }:
            found.names = [name for name in found.names if name not in gone]
            if scope.veil and is_skip(scope.veil):
                out.ignored_dirs.append(found.origin.absolute[:-1])
            else:
                out.ignored.append(Found(found.folder, found.origin, list(gone)))

    def _link(self, piece: Piece, name: str, out: Harvest) -> bool:
        """Follow a link if it is to be followed. True if it then counts as a folder, not as a file."""
        folder, scope, state, route = piece[:4]
        move = state.move(name)
        is_named = bool(move.named_state or move.is_named_folder)
        if not (is_named or (self._follows_links and (move.state or move.matches or state.wants_files))):
            return False
        if denying_rule(scope.denials, name, is_folder=True):
            return False
        link = folder + name
        if self._follows_links and self._is_open_link(folder, scope, name):
            try:
                if target := self._surroundings.follow(link, scope, route, is_named=False):
                    self._enter_link(piece, name, target, move, out)
                    return True
            except OutsideRootError:
                pass  # a link to the outside is listed as itself, unless it is also named
        if is_named and (target := self._surroundings.follow(link, scope, route, is_named=True)):
            named_move = move._replace(matches=move.matches and move.is_named_folder, state=move.named_state)
            self._enter_link(piece, name, target, named_move, out)
            return named_move.matches
        return False

    def _is_open_link(self, folder: str, scope: Scope, name: str) -> bool:
        """Whether wildcards would enter a folder of this name."""
        hides = scope.veil or name in scope.skips | scope.top_skips or name == ".git"
        if hides or ignore.enter(scope.rules, scope.git_key(name))[0]:
            return self._surroundings.tracks(scope, folder + name)
        return True

    def _enter_link(
        self, piece: Piece, name: str, target: tuple[str, Scope], move: Move, out: Harvest
    ) -> None:
        folder, _, _, route = piece[:4]
        if move.matches:
            out.found.append(Found(folder, route.origin(folder, "dir", True), [name]))
        if move.state:
            out.visits.append((*target, move.state, route.through(folder, name, target[0])))


def _cut(piece: Piece) -> Iterator[Piece]:
    folder, scope, state, route, section, _, are_links = piece
    start = 0
    while start < len(section) - 1:
        end = section.rindex("/", start, start + _PIECE_LENGTH)
        part = section[start : end + 1]
        yield folder, scope, state, route, part, fold(part), are_links
        start = end

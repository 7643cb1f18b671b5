"""The step for one folder: a view goes in, matches and further work come out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from aioglob._errors import OutsideRootError
from aioglob._options import QueryOptions
from aioglob._results import Match
from aioglob._rules import ignore
from aioglob._rules.matcher import Move, State
from aioglob._rules.names import compose, fold
from aioglob._rules.visibility import Hidden, Scope, View, denying_rule, is_skip, names_in

NAMES_PER_SLICE = 2048
_PIECE_LENGTH = 16 * 1024


class Route(NamedTuple):
    """How the walk got to the folders at and below `real`, and so how their paths are reported."""

    root: str
    real: str
    relative: str
    link_folders: tuple[str, ...] = ()

    def relative_to_root(self, path: str) -> str:
        return self.relative + path[len(self.real) :]

    def absolute(self, path: str) -> str:
        return f"{self.root.rstrip('/')}/{self.relative_to_root(path)}"

    def through(self, folder: str, link_name: str, target: str) -> "Route":
        relative = f"{self.relative_to_root(folder)}{link_name}/"
        return Route(self.root, target, relative, (*self.link_folders, folder))


Visit = tuple[str, Scope, State, Route]


class Piece(NamedTuple):
    """Names of one folder that are still to be matched. This is how a huge folder gets split."""

    folder: str
    scope: Scope
    state: State
    route: Route
    section: str
    folded: str
    are_links: bool


@dataclass(slots=True)
class Found:
    """Matches of one kind in one folder. They become `Match` objects only if they are delivered."""

    folder: str
    route: Route
    names: list[str]
    kind: Literal["file", "dir"]
    are_links: bool
    sizes: list[int] | None = None
    mtimes: list[float] | None = None

    def matches(self) -> list[Match]:
        base, relative = self.route.absolute(self.folder), self.route.relative_to_root(self.folder)
        root, kind, are_links = self.route.root, self.kind, self.are_links
        if self.sizes is None or self.mtimes is None:
            return [Match(base + name, relative + name, root, kind, are_links) for name in self.names]
        return [
            Match(base + name, relative + name, root, kind, are_links, size, mtime)
            for name, size, mtime in zip(self.names, self.sizes, self.mtimes, strict=True)
        ]

    def only(self, places: list[int]) -> "Found":
        sizes = self.sizes and [self.sizes[at] for at in places]
        mtimes = self.mtimes and [self.mtimes[at] for at in places]
        names = [self.names[at] for at in places]
        return Found(self.folder, self.route, names, self.kind, self.are_links, sizes, mtimes)


@dataclass(slots=True)
class Harvest:
    """What one slice of the walk brought in."""

    found: list[Found] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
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
            out.found.append(Found(folder, route, matched[start : start + NAMES_PER_SLICE], "dir", False))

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
            out.found.append(Found(folder, route, [name], "dir", False))

    def _entries(self, folder: str, view: View, state: State, route: Route, out: Harvest) -> None:
        _, files, links, _ = view.listing.split("\0")
        if links == "/" and not state.wanted_files:
            return
        folded = view.folded.split("\0")
        scope = self._surroundings.file_scope(folder, view)
        if len(files) > 1 and state.wanted_files:
            self.match(Piece(folder, scope, state, route, files, folded[1], False), out)
        if len(links) > 1:
            self.match(Piece(folder, scope, state, route, links, folded[2], True), out)

    def match(self, piece: Piece, out: Harvest) -> None:
        """Match the files or links of a piece, or leave it for later if this slice has done enough."""
        if len(piece.section) > _PIECE_LENGTH:
            out.pieces += _cut(piece)
            return
        if out.names_tested > NAMES_PER_SLICE:
            out.pieces.append(piece)
            return
        folder, scope, state, route, section, folded, are_links = piece
        names = names_in(section)
        out.names_tested += len(names)
        keyed = compose(section) if self._case_sensitive else folded
        keys = names if keyed == section else names_in(keyed)
        followed = {name for name in names if self._link(piece, name, out)} if are_links else ()

        wanted = state.wanted_files.matching(keys)
        if not wanted:
            return
        if state.unwanted_files:
            wanted = set(wanted).difference(state.unwanted_files.matching(keys))
        named = (
            {n for n, k in zip(names, keys, strict=True) if k in state.named_files}
            if state.named_files
            else ()
        )
        if wanted is not keys:
            names = [name for name, key in zip(names, keys, strict=True) if key in wanted]
        if followed:
            names = [name for name in names if name not in followed]
        if "/.git/" in section and ".git" not in named and scope.hides_dot_git():
            names = [name for name in names if name != ".git"]
        if hidden := [name for name in self._hidden_files(folder, scope, names) if name not in named]:
            if scope.veil and is_skip(scope.veil):
                out.ignored_dirs.append(route.absolute(folder)[:-1])
            else:
                out.ignored.append(Found(folder, route, hidden, "file", are_links))
            gone = set(hidden)
            names = [name for name in names if name not in gone]
        if names:
            out.found.append(Found(folder, route, names, "file", are_links))

    def _hidden_files(self, folder: str, scope: Scope, names: list[str]) -> list[str]:
        if not scope.veil:
            if not scope.rules:
                return []
            keys = scope.git_keys(names)
            suspects = ignore.suspects(scope.rules, keys)
            if not suspects:
                return []
            pairs = zip(names, keys, strict=True)
            names = [name for name, key in pairs if key in suspects and ignore.file_verdict(scope.rules, key)]
        return [name for name in names if not self._surroundings.tracks(scope, folder + name)]

    def _link(self, piece: Piece, name: str, out: Harvest) -> bool:
        """Follow a link if it is to be followed. True if it then counts as a folder, not as a file."""
        folder, scope, state, route = piece[:4]
        move = state.move(name)
        is_named = bool(move.named_state or move.is_named_folder)
        if not (is_named or (self._follows_links and (move.state or move.matches or state.wanted_files))):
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
        folder, route = piece.folder, piece.route
        if move.matches:
            out.found.append(Found(folder, route, [name], "dir", True))
        if move.state:
            out.visits.append((*target, move.state, route.through(folder, name, target[0])))


def _cut(piece: Piece) -> Iterator[Piece]:
    section = piece.section
    start = 0
    while start < len(section) - 1:
        end = section.rindex("/", start, start + _PIECE_LENGTH)
        part = section[start : end + 1]
        yield piece._replace(section=part, folded=fold(part))
        start = end

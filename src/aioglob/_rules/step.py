"""The step for one folder: a view goes in, matches and further work come out."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from aioglob._errors import OutsideRootError
from aioglob._options import QueryOptions
from aioglob._rules import ignore
from aioglob._rules.matcher import Move, State
from aioglob._rules.names import names_in, section_of
from aioglob._rules.visibility import Hidden, Scope, View, denying_rule, is_skip
from aioglob._rules.work import Found, Harvest, Piece, Route

_CHARACTERS_PER_SLICE = 48 * 1024
_PIECE_LENGTH = 8 * 1024
_FOLDERS_PER_RUN = 512


class Surroundings(Protocol):
    """What the step has to ask the disk."""

    def file_scope(self, folder: str, view: View) -> Scope: ...

    def tracks(self, scope: Scope, path: str) -> bool: ...

    def follow(self, link: str, scope: Scope, route: Route, is_named: bool) -> tuple[str, Scope] | None: ...


class Step:
    def __init__(self, surroundings: Surroundings, options: QueryOptions) -> None:
        self._surroundings = surroundings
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
        for start in range(0, len(matched), _FOLDERS_PER_RUN):
            part = matched[start : start + _FOLDERS_PER_RUN]
            out.found.append(Found(folder, route, section_of(part), "dir", False))

    def _hidden_subfolder(self, folder: str, hidden: Hidden, state: State, route: Route, out: Harvest) -> None:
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
            out.found.append(Found(folder, route, f"/{name}/", "dir", False))

    def _entries(self, folder: str, view: View, state: State, route: Route, out: Harvest) -> None:
        _, files, links, _ = view.listing.split("\0")
        has_files = files != "/" and state.wants_files
        if has_files or links != "/":
            scope = self._surroundings.file_scope(folder, view) if view.defers_git_files else view.file_scope()
            if has_files:
                self.match((folder, scope, state, route, files, False), out)
            if links != "/":
                self.match((folder, scope, state, route, links, True), out)

    def match(self, piece: Piece, out: Harvest) -> None:
        """Match the names of a piece, or leave them for later if they are too many for this slice."""
        folder, scope, state, route, section, are_links = piece
        if len(section) > _PIECE_LENGTH:
            out.pieces += _cut(piece)
            return
        if out.characters_matched > _CHARACTERS_PER_SLICE:
            out.pieces.append(piece)
            return
        out.characters_matched += len(section)
        if are_links:
            section = section_of([name for name in names_in(section) if not self._link(piece, name, out)])
        if not state.wants_every_file:
            section = state.select_files(section)
        if section == "/":
            return
        suspects = names_in(section) if scope.veil else scope.git_suspects(section) if scope.rules else ()
        if suspects or "/.git/" in section:
            section = self._without_hidden(piece, section, suspects, out)
            if section == "/":
                return
        out.found.append(Found(folder, route, section, "file", are_links))

    def _without_hidden(self, piece: Piece, section: str, suspects: Sequence[str], out: Harvest) -> str:
        folder, scope, state, route, _, are_links = piece
        hidden = {
            name
            for name in set(suspects) - {".git"}
            if (scope.veil or ignore.file_verdict(scope.rules, scope.git_key(name)))
            and not state.names_file(name)
            and not self._surroundings.tracks(scope, folder + name)
        }
        if hidden and scope.veil and is_skip(scope.veil):
            out.ignored_dirs.append(route.absolute(folder)[:-1])
        elif hidden:
            out.ignored.append(Found(folder, route, section_of(list(hidden)), "file", are_links))
        if "/.git/" in section and scope.hides_dot_git() and not state.names_file(".git"):
            hidden.add(".git")
        return section_of([name for name in names_in(section) if name not in hidden]) if hidden else section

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

    def _enter_link(self, piece: Piece, name: str, target: tuple[str, Scope], move: Move, out: Harvest) -> None:
        folder, _, _, route = piece[:4]
        if move.matches:
            out.found.append(Found(folder, route, f"/{name}/", "dir", True))
        if move.state:
            out.visits.append((*target, move.state, route.through(folder, name, target[0])))


def _cut(piece: Piece) -> Iterator[Piece]:
    folder, scope, state, route, section, are_links = piece
    start = 0
    while start < len(section) - 1:
        end = section.rindex("/", start, start + _PIECE_LENGTH)
        yield folder, scope, state, route, section[start : end + 1], are_links
        start = end

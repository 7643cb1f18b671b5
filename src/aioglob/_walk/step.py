"""The step for one page: a view and the patterns' states go in, and matches and further work come out.

How it works: the page's files are searched once for the literal text that the patterns require. Only the
folders where that search hits have their names matched, git's rules are asked only about matches, and git's
index only about what a rule hides. The subfolders are searched in the same way. If no pattern singles any of
them out, they all become the next visit as they are.

What it guarantees: a search only ever rules names out that the full test would also reject. The work of one
slice is bounded, since whatever exceeds the bound is handed back as a chore.
"""

import logging
from itertools import compress, groupby

from aioglob._fs.paths import name_of, parent_of
from aioglob._ignore.scope import Naming, Scope, Subfolder
from aioglob._ignore.skips import ENVIRONMENT_MARK, skip_rule
from aioglob._match.automaton import NO_MOVE, Move, State
from aioglob._match.names import section_of
from aioglob._model.log import logger
from aioglob._model.options import Options
from aioglob._walk.file_matcher import FileMatcher, Sift
from aioglob._walk.found import Found, Route
from aioglob._walk.marks import is_skipped_environment
from aioglob._walk.tree import Tree
from aioglob._walk.view import View
from aioglob._walk.work import Outcome, Visit

_FOLDERS_PER_VISIT = 4096
_FOLDERS_PER_FOUND = 2048


class Step:
    """Applies a query's patterns to views. Workers share one."""

    def __init__(self, tree: Tree, options: Options, sift: Sift | None) -> None:
        self._tree = tree
        self._files = FileMatcher(tree, options, sift)

    def run(self, visit: Visit, view: View, out: Outcome) -> None:
        """Find the matches in a page, and the subfolders that are worth entering."""
        moves = visit.moves
        only_move = moves[0] if moves.count(moves[0]) == len(moves) else None
        if (not only_move or only_move.named_state) and self._repeats_as_searched(visit, view, out):
            return
        out.directories += view.listed
        out.entries += view.entries
        if only_move and only_move.state:
            self._files.match(visit, view, only_move.state, None, out)
        else:
            rows_by_state: dict[State | None, list[int]] = {}
            for row, move in enumerate(moves):
                rows_by_state.setdefault(move.state, []).append(row)
            for state, rows in rows_by_state.items():
                assert state
                self._files.match(visit, view, state, rows, out)
        if view.children:
            self._subfolders(visit, view, only_move, out)
        for row, path, scopes in view.ignored_folders:
            move = _state_in(visit, row).move(name_of(path))
            if self._enter_ignored(path, scopes, move, visit.route, out):
                out.found.append(Found([visit.folders[row]], [f"/{name_of(path)}/"], visit.route, "dir"))
        for row in view.environments:
            scope = visit.scopes[row]
            scopes = Subfolder(scope.ignored(skip_rule(ENVIRONMENT_MARK)), scope)
            self._enter_ignored(visit.folders[row], scopes, moves[row], visit.route, out)
        if view.has_sparse_checkout:
            self._tree.viewer.check_for_absent_rules(view)

    def _repeats_as_searched(self, visit: Visit, view: View, out: Outcome) -> bool:
        """Naming a folder lifts a rule that hides all it holds. Such a rule may show only once the folder is read."""
        named = [row for row, move in enumerate(visit.moves) if move.named_state]
        rows = [row for row in named if self._naming_lifts_a_rule(visit, view, row)]
        for row in rows:
            folder, scope, move = visit.folders[row], visit.scopes[row], visit.moves[row]
            self._go(folder, scope._replace(naming=Naming.SEARCHED), Move(move.named_state), visit.route, out)
            self._go(folder, scope, Move(move.unnamed_state, unnamed_state=move.unnamed_state), visit.route, out)
        if rows:
            self._go_on(visit.where([row not in rows for row in range(len(visit.folders))]), out)
        return bool(rows)

    def _naming_lifts_a_rule(self, visit: Visit, view: View, row: int) -> bool:
        named_state = visit.moves[row].named_state
        if not (named_state and named_state.has_wildcards):
            return False
        scope = self._tree.viewer.file_scope(view, row)
        return scope.without_blanket_rules(visit.folders[row]) != scope

    def _go(self, folder: str, scope: Scope, move: Move, route: Route, out: Outcome) -> None:
        if move.state:
            if folder in self._tree.mount_points:
                route = route._replace(lane=self._tree.lane(folder))
            out.visits.append(Visit([folder], [scope], [move], route))

    def _subfolders(self, visit: Visit, view: View, only_move: Move | None, out: Outcome) -> None:
        state = only_move and only_move.state
        if state and not (state.tells_folders_apart and state.may_single_out(state.key("".join(view.subfolders)))):
            if state.plain_move.state:
                self._go_on(
                    Visit(view.children, view.child_scopes, [state.plain_move] * len(view.children), visit.route), out
                )
            return
        moves = [NO_MOVE] * len(view.children)
        for row in dict.fromkeys(view.child_rows):
            state, places = _state_in(visit, row), view.children_of(row)
            if state.may_single_out(state.key(view.subfolders[row])):
                start = len(visit.folders[row])
                moves[places.start : places.stop] = [state.move(view.children[place][start:-1]) for place in places]
            else:
                moves[places.start : places.stop] = [state.plain_move] * len(places)
        matched = [place for place, move in enumerate(moves) if move.matches]
        for start in range(0, len(matched), _FOLDERS_PER_FOUND):
            self._matched_folders(view, matched[start : start + _FOLDERS_PER_FOUND], moves, visit.route, out)
        children = Visit(view.children, view.child_scopes, moves, visit.route)
        self._go_on(children.where([move.state is not None for move in moves]), out)

    def _go_on(self, visit: Visit, out: Outcome) -> None:
        """Queue a visit. A mount point gets one of its own, in its own lane."""
        mount_points = self._tree.mount_points
        if mount_points and not mount_points.isdisjoint(visit.folders):
            for folder, scope, move in zip(visit.folders, visit.scopes, visit.moves, strict=True):
                if folder in mount_points:
                    self._go(folder, scope, move, visit.route, out)
            visit = visit.where([folder not in mount_points for folder in visit.folders])
        if len(visit.folders) > _FOLDERS_PER_VISIT:
            starts = range(0, len(visit.folders), _FOLDERS_PER_VISIT)
            out.visits += [visit.part(start, start + _FOLDERS_PER_VISIT) for start in starts]
        elif visit.folders:
            out.visits.append(visit)

    def _matched_folders(self, view: View, places: list[int], moves: list[Move], route: Route, out: Outcome) -> None:
        """Report subfolders that match. A virtual environment does not, though only a look inside shows one."""
        mount_points = self._tree.mount_points
        doubtful = [
            place
            for place in places
            if view.child_scopes[place].skips_environments
            and not moves[place].is_named_match
            and view.children[place] not in mount_points
        ]
        signatures = self._tree.reader.stat_paths([view.children[place] + ENVIRONMENT_MARK for place in doubtful])
        skipped = {place for place in compress(doubtful, signatures) if self._is_skipped(view, place, route, out)}
        paths = [view.children[place] for place in places if place not in skipped]
        for path in mount_points.intersection(paths):  # Even its size and time have to come from the mount.
            paths.remove(path)
            own_route = route._replace(lane=self._tree.lane(path))
            out.found.append(Found([parent_of(path)], [f"/{name_of(path)}/"], own_route, "dir"))
        sections = {parent: section_of(list(map(name_of, members))) for parent, members in groupby(paths, parent_of)}
        if sections:
            out.found.append(Found(list(sections), list(sections.values()), route, "dir"))

    def _is_skipped(self, view: View, place: int, route: Route, out: Outcome) -> bool:
        folder, scope = view.children[place], view.child_scopes[place]
        page = self._tree.read([[folder]], route.lane).pages[0].page
        is_skipped = ENVIRONMENT_MARK in (page.marks[0] or ()) and is_skipped_environment(scope, page.files[0])
        if not is_skipped or self._tree.tracking.tracks(scope.repository, folder):
            return False
        out.ignored_dirs.append(route.reported(folder))
        return True

    def _enter_ignored(self, folder: str, scopes: Subfolder, move: Move, route: Route, out: Outcome) -> bool:
        """Enter an ignored or skipped folder where it is named or holds tracked files. True if it is a match."""
        named_move = Move(move.named_state, named_state=move.named_state)
        self._go(folder, scopes.named._replace(naming=Naming.NAMED), named_move, route, out)
        if move.is_named_match and not move.unnamed_state:
            return True
        if not (move.unnamed_state or move.matches):
            return False
        is_tracked = not folder.endswith("/.git/") and self._tree.tracking.tracks(scopes.unnamed.repository, folder)
        if is_tracked:
            self._go(folder, scopes.unnamed, Move(move.unnamed_state), route, out)
        else:
            if logger.isEnabledFor(logging.DEBUG) and scopes.unnamed.ignored_by:
                rule = scopes.unnamed.ignored_by
                logger.debug("%s is not entered, because of %r in %s", folder, rule.text, rule.file or "skip_dirs")
            out.ignored_dirs.append(route.reported(folder))
        return move.is_named_match or (move.matches and is_tracked)


def _state_in(visit: Visit, row: int) -> State:
    state = visit.moves[row].state
    assert state
    return state

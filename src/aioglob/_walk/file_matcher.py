"""The part of the step that matches files and links, and asks git's rules about the matches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from aioglob._ignore.scope import Scope
from aioglob._ignore.skips import is_skip
from aioglob._match.automaton import State
from aioglob._match.names import EMPTY, has_name, names_in, section_of
from aioglob._match.selector import BETWEEN_FOLDERS
from aioglob._model.log import logger
from aioglob._model.options import Options
from aioglob._walk.found import Found, Route, UnselectedFound
from aioglob._walk.links import Link, Links
from aioglob._walk.tree import Tree
from aioglob._walk.view import View, rows_with_names, runs_of
from aioglob._walk.work import Chore, Outcome, Place, Visit

EFFORT_PER_SLICE = 96 * 1024
"""How many characters of names a slice matches, which takes a few milliseconds."""

_EFFORT_PER_PART = 48 * 1024
_EFFORT_PER_PAGE = 384 * 1024
_MANY_ROWS = 8


Sift = Callable[[Sequence[str]], dict[int, str]]
"""Takes sections. For each that has names worth keeping, it gives its place and the section of those names."""


class Candidates(NamedTuple):
    """Files or links that are still to be matched under one state. The three lists run in step."""

    folders: list[str]
    scopes: list[Scope]
    sections: list[str]
    state: State
    route: Route
    are_links: bool = False

    def parts(self, most_characters: int) -> Iterator["Candidates"]:
        """Cut the names into parts of bounded size. One folder's names may be spread over many."""
        if sum(map(len, self.sections)) <= most_characters:
            yield self
            return
        part, room = self._replace(folders=[], scopes=[], sections=[]), most_characters
        for folder, scope, section in zip(self.folders, self.scopes, self.sections, strict=True):
            start = 0
            while start < len(section) - 1:
                end = section.find("/", start + max(1, room)) if len(section) - start > room else -1
                end = len(section) - 1 if end < 0 else end
                part.folders.append(folder)
                part.scopes.append(scope)
                part.sections.append(section[start : end + 1])
                room, start = room - (end - start), end
                if room <= 0:
                    yield part
                    part, room = self._replace(folders=[], scopes=[], sections=[]), most_characters
        if part.folders:
            yield part


class FileMatcher:
    """Matches the files and links of views. Workers share one.

    `sift` thins out the files before git's rules see them. It is for a search that matches every file and keeps few.
    """

    def __init__(self, tree: Tree, options: Options, sift: Sift | None) -> None:
        self._sift = sift
        self._tree = tree
        self._options = options
        self._links = Links(tree, options)
        self._may_need_only_a_count = options.order == "path" and not (
            options.limit is None or options.needs_stat or options.tally
        )

    def match(self, visit: Visit, view: View, state: State, rows: list[int] | None, out: Outcome) -> None:
        """Match the files and links of some rows, or of all if `rows` is None."""
        selector = state.files
        if selector.wants_all:
            hits = rows_with_names(view.files) if rows is None else [row for row in rows if view.files[row] != EMPTY]
        elif not selector.wants_any:
            hits = []
        elif rows is not None:
            hits = [row for row in rows if selector.may_match(state.key(view.files[row]))]
        else:
            keyed = view.keyed_files(state.key)
            sections = keyed.split(BETWEEN_FOLDERS) if selector.may_match(keyed) else ()
            hits = list(compress(range(len(sections)), map(selector.may_match, sections)))
        files: Sequence[str] | Mapping[int, str] = view.files
        if self._sift:
            files = {hits[place]: kept for place, kept in self._sift([view.files[row] for row in hits]).items()}
            hits = list(files)
        elif (
            view.is_reused and len(hits) >= _MANY_ROWS and sum(map(len, view.files)) <= _EFFORT_PER_PAGE // state.effort
        ):
            doubtful = self._tree.viewer.rows_hiding_files(view)
            self._match_visible(visit, view, state, [row for row in hits if row not in doubtful], out)
            hits = [row for row in hits if row in doubtful]
        if hits:
            self._match_in_parts(self._candidates(visit, view, state, hits, files), out)

        link_rows = view.link_rows if rows is None else [row for row in rows if view.links[row] != EMPTY]
        if link_rows and not self._options.follow_symlinks:
            keyed = state.key("".join(map(view.links.__getitem__, link_rows)))
            link_rows = link_rows if selector.may_match(keyed) or state.may_single_out(keyed) else []
        if link_rows:
            self._match_in_parts(
                self._candidates(visit, view, state, link_rows, view.links)._replace(are_links=True), out
            )

    def _match_visible(self, visit: Visit, view: View, state: State, rows: list[int], out: Outcome) -> None:
        """Match rows whose files are all visible. Where the matches can just be counted, selecting them is put off."""
        folders, sections = list(map(visit.folders.__getitem__, rows)), list(map(view.files.__getitem__, rows))
        count = state.files.count(sections) if self._may_need_only_a_count else None
        if count is None:
            found = Found(folders, state.files.select(sections), visit.route)
        else:
            found = UnselectedFound(folders, partial(state.files.select, sections), visit.route, count)
        if found.count:
            out.found.append(found)

    def _candidates(
        self, visit: Visit, view: View, state: State, rows: list[int], column: Sequence[str] | Mapping[int, str]
    ) -> Candidates:
        marks = view.page.marks
        scopes = [self._tree.viewer.file_scope(view, row) if marks[row] else view.scopes[row] for row in rows]
        folders, sections = list(map(visit.folders.__getitem__, rows)), list(map(column.__getitem__, rows))
        return Candidates(folders, scopes, sections, state, visit.route)

    def _match_in_parts(self, candidates: Candidates, out: Outcome) -> None:
        effort = candidates.state.effort * (8 if candidates.are_links else 1)
        for part in candidates.parts(max(1, _EFFORT_PER_PART // effort)):
            if out.effort < EFFORT_PER_SLICE - _EFFORT_PER_PART // 2:
                out.effort += effort * sum(map(len, part.sections))
                self._match(part, out)
            else:
                out.chores.append(Chore(part.route.lane, partial(self._match, part)))

    def _match(self, candidates: Candidates, out: Outcome) -> None:
        if not candidates.are_links:
            out.found += self._select(candidates, out)
            return
        folders, scopes, sections, state, route, _ = candidates
        plain = []
        links: list[Link] = []
        for folder, scope, section in zip(folders, scopes, sections, strict=True):
            names = []
            for name in names_in(section):
                link = self._links.to_resolve(Place(folder, scope, route), name, state)
                if link:
                    links.append(link)
                else:
                    names.append(name)
            plain.append(section_of(names))
        out.found += self._select(candidates._replace(sections=plain), out)
        out.chores += self._links.chores(links, self._select_link)

    def _select_link(self, link: Link, out: Outcome) -> list[Found]:
        """Match a link that turned out not to count as a folder."""
        folder, scope, route = link.holder
        return self._select(Candidates([folder], [scope], [f"/{link.name}/"], link.state, route, are_links=True), out)

    def _select(self, candidates: Candidates, out: Outcome) -> list[Found]:
        """The candidates that match as files and that are visible."""
        if not candidates.state.files.wants_any:
            return []
        sections = list(candidates.state.files.select(candidates.sections))
        for scope, rows in runs_of(rows_with_names(sections), candidates.scopes):
            joined = "".join(map(sections.__getitem__, rows))
            doubtful = set(scope.mentioned_by_git(joined)) if scope.rules else set()
            if has_name(joined, ".git"):
                doubtful.add(".git")
            for row in rows if doubtful or scope.ignored_by else ():
                names = names_in(sections[row])
                if scope.ignored_by or not doubtful.isdisjoint(names):
                    asked = names if scope.ignored_by else doubtful.intersection(names)
                    hidden = self._hidden(candidates, row, list(asked), out)
                    sections[row] = section_of([name for name in names if name not in hidden])
        found = Found(candidates.folders, sections, candidates.route, "file", candidates.are_links)
        return [found] if found.count else []

    def _hidden(self, candidates: Candidates, row: int, names: list[str], out: Outcome) -> set[str]:
        """Which of one folder's matches are hidden. They are added to what the answer says it left out."""
        folder, scope, route = candidates.folders[row], candidates.scopes[row], candidates.route
        unnamed = [name for name in names if not candidates.state.names_file(name)]
        hidden = [
            name
            for name in unnamed
            if name != ".git"
            and scope.rule_hiding_file(name)
            and not self._tree.tracking.tracks(scope.repository, folder + name)
        ]
        if hidden and scope.ignored_by and is_skip(scope.ignored_by):
            out.ignored_dirs.append(route.reported(folder))
        elif hidden:
            logger.debug("git's rules hide %d matches in %s, such as %s", len(hidden), folder, hidden[0])
            out.ignored.append(Found([folder], [section_of(hidden)], route, "file", candidates.are_links))
        return {*hidden, ".git"} if ".git" in unnamed and scope.hides_dot_git() else set(hidden)

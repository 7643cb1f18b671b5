"""The step: views and the patterns' states go in, and matches and further work come out.

How it works: the rows of a page that share a state are matched together. The state selects the matching files,
and the view knows which of them are hidden. It also selects the subfolders that a pattern mentions. All other
subfolders make one and the same transition, and become the next visit as they are.

What it guarantees: the work of one slice is bounded, since whatever exceeds the bound is handed back as a task.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress, count

from aioglob._cache.source import HeldPage
from aioglob._fs.mounts import Lane
from aioglob._fs.paths import name_of, parent_of
from aioglob._fs.reader import StatColumns
from aioglob._ignore import naming
from aioglob._ignore.naming import Access, Scopes, Way
from aioglob._ignore.scope import ENVIRONMENT_MARKS, Scope, is_skip
from aioglob._match.automaton import State, Transition
from aioglob._match.names import EMPTY, Rows, names_in, only, rows_of, section_of, without_names
from aioglob._model import logger
from aioglob._model.match import Stat
from aioglob._model.options import Options
from aioglob._visible.file_group import GROUP_CHARACTERS, FileGroup
from aioglob._visible.route import Place, Route
from aioglob._visible.tree import Tree
from aioglob._visible.view import View
from aioglob._walk.step.links import Link, WayIn, in_batches, kept_from_a_tenant, link_to_resolve, resolve, worth_a_look
from aioglob._walk.step.revealed import as_wildcards_see, scope_for_wildcards
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome, Task, Visit, VisitedPage

_FOLDERS_PER_VISIT = 4096
_FOLDERS_PER_FOUND = 2048

_RowsByState = dict[State, list[int] | None]
"""The rows of a page that have each state. None stands for all of them."""


class Step:
    """Applies a query's patterns for one slice, and gathers its `outcome`."""

    def __init__(self, tree: Tree, options: Options) -> None:
        self._tree = tree
        self._options = options
        self._tells_revealed = options.order == "recent"
        self._slow_effort = 0
        """How much matching under slow patterns has been done, in characters of an ordinary one."""
        self.outcome = Outcome()

    def read(self, visits: Sequence[Visit]) -> Sequence[HeldPage]:
        """Get the page for each of some visits, which must share a lane."""
        if not visits:
            return []
        groups = [visit.folders for visit in visits]
        return self._tree.read_and_count(groups, visits[0].lane, self.outcome.counts)

    def visit(self, visit: Visit, view: View) -> None:
        """Find the matches in a page, and the subfolders that are worth entering."""
        transitions = visit.transitions
        is_uniform = transitions.count(transitions[0]) == len(transitions)
        if other_ways := _ways_under_blanket_rules(visit, view, transitions[:1] if is_uniform else set(transitions)):
            # Their scopes change, so the page is visited again without those folders.
            for row, ways in other_ways.items():
                self._enter(visit.folders[row], Access(ways, is_match=False), visit.route)
            self._go_on(visit.where([row not in other_ways for row in range(len(transitions))]))
            return
        self.outcome.visited.append(VisitedPage(visit, view))
        self.outcome.counts.directories += view.listed
        self.outcome.counts.entries += view.entries
        by_state: _RowsByState = {_state_of(transitions[0]): None} if is_uniform else _rows_by_state(transitions)
        for state, rows in by_state.items():
            if state.files.wants_any:
                self._match_groups(view.file_groups, state, rows, visit.route)
            if view.link_groups:
                self._match_groups(view.link_groups, state, rows, visit.route)
        if view.children:
            self._subfolders(visit, view, by_state)
        for row, path, scopes in view.ignored_folders:
            transition = naming.transition_for(_state_of(transitions[row]), name_of(path), view.scopes[row])
            access = self._access_to(path, scopes, transition, view)
            self._enter(path, access, visit.route)
            if access.is_match:
                self._add_folders([path], scopes.named, visit.route)
        for row, mark in view.environments.items():
            folder = visit.folders[row]
            scopes = naming.scopes_in_environment(visit.scopes[row], folder, mark)
            self._enter(folder, self._access_to(folder, scopes, transitions[row], view), visit.route)
        if view.has_sparse_checkout:
            self._tree.viewer.report_absent_rules(view)

    def _later(self, part: Callable[["Step"], None], lane: Lane, blamed_paths: list[str]) -> None:
        """Leave a part of this step to a task, which runs it as a step of its own."""
        self.outcome.work.append(Task(partial(_run_step, self._tree, self._options, part), lane, blamed_paths))

    # Files and links

    def _match_groups(self, groups: list[FileGroup], state: State, rows: list[int] | None, route: Route) -> None:
        """Match the first group now, and leave the others to tasks. A slow pattern makes the groups smaller."""
        if state.effort > 1:
            most = max(1, GROUP_CHARACTERS // state.effort)
            groups = [piece for group in groups for piece in group.with_rows(_among(group.rows, rows)).parts(most)]
        for number, group in enumerate(groups):
            if number or (state.effort > 1 and self._slow_effort > GROUP_CHARACTERS):
                part = partial(Step._match, group=group, state=state, rows=rows, route=route)
                self._later(part, route.lane, [route.way_into_lane()])
            else:
                self._match(group, state, rows, route)
                if state.effort > 1:
                    self._slow_effort += state.effort * sum(map(len, group.rows.values()))

    def _match(self, group: FileGroup, state: State, rows: list[int] | None, route: Route) -> None:
        """Match some rows of a group, or all if `rows` is None."""
        names = _among(group.rows, rows)
        if group.are_links and (others := self._set_links_aside(group, names, state, route)) != names:
            group, names = group.with_rows(others), others
        matches = state.files.select(names)
        if matches:
            self.outcome.found += self._visible(group, matches, state, route)

    def _visible(self, group: FileGroup, matches: Rows, state: State, route: Route) -> list[Found]:
        """The matches that are visible. The hidden ones are added to what the answer says it left out."""
        visible, hidden = group.split(matches, state, self._tree.tracking)
        ignored = {}
        for row, section in hidden.items():
            folder, scope = group.folders[row], group.scopes[row]
            if scope.hides_dot_git():
                section = section.replace("/.git/", "/")
            if section == EMPTY:
                continue
            if scope.repository and scope.repository.is_sparse:
                self._tree.tracking.report_if_unsure(scope.repository, folder, names_in(section))
            if scope.ignored_by and is_skip(scope.ignored_by):
                self.outcome.ignored_dirs.append(route.reported(folder))
            else:
                logger.debug("ignore rules hide matches in %s: %.200s", folder, section)
                ignored[row] = section
        self.outcome.ignored += _as_found(group, ignored, route)
        if not (self._tells_revealed and group.scopes[0].revealed_at):  # A named folder starts pages of its own.
            return _as_found(group, visible, route)
        seen, revealed = as_wildcards_see(self._tree, group, visible, state, route)
        return _as_found(group, seen, route) + _as_found(group, revealed, route, is_revealed=True)

    def _set_links_aside(self, group: FileGroup, names: Rows, state: State, route: Route) -> Rows:
        """Leave the links that have to be resolved to tasks, and give the others."""
        by_path: dict[str, Link] = {}
        others = dict(names)
        for row, section in worth_a_look(self._tree, self._options, state, names).items():
            holder = Place(group.folders[row], group.scopes[row], route)
            links = [link_to_resolve(self._tree, self._options, holder, name, state) for name in names_in(section)]
            by_path.update((link.path, link) for link in links if link)
            others[row] = without_names(names[row], {link.name for link in links if link})
        for lane, paths in in_batches(by_path, route, self._tree.mounts):
            part = partial(Step._follow, links=[by_path[path] for path in paths])
            self._later(part, lane, list(map(route.reported, paths)))
        return rows_of(others.items())

    def _follow(self, links: list[Link]) -> None:
        """Enter the links that lead to a folder which may be entered, and match the others as files."""
        for link, real in zip(links, self._tree.reader.real_paths([link.path for link in links]), strict=True):
            folder, route = link.holder.folder, link.holder.route
            way = resolve(self._tree, self._options, link, real)
            if isinstance(way, WayIn):
                access = self._access_to(way.folder, way.scopes, way.transition)
                self._enter(way.folder, access, way.route)
                if access.is_match:
                    self.outcome.found.append(
                        Found(
                            [folder],
                            [f"/{link.name}/"],
                            route,
                            "dir",
                            are_links=True,
                            stats=StatColumns.of([way.stat]) if way.stat else None,
                            is_revealed=self._is_revealed(way.folder, way.scopes.named, route),
                        )
                    )
                if access.is_match or way.is_followed:
                    continue
            self._match_link(link, real, way.stat if isinstance(way, WayIn) else way)

    def _match_link(self, link: Link, real: str | None, stat: Stat | None) -> None:
        """Match a resolved link as a file. Without a `stat`, it has its own size and time."""
        folder, scope, route = link.holder
        alone = FileGroup([folder], [scope], {0: f"/{link.name}/"}, are_links=True)
        matches = link.state.files.select(alone.rows)
        if matches and self._tree.is_for_a_tenant and (reason := kept_from_a_tenant(self._tree, real)):
            if reason == "outside" and alone.split(matches, link.state, self._tree.tracking).visible:
                cause = "Not listed: the link leads outside the roots"
                self._tree.problems.report(route.reported(link.path), cause, "link")
            return
        for found in self._visible(alone, matches, link.state, route):
            found.stats = StatColumns.of([stat]) if stat else None
            self.outcome.found.append(found)

    # Subfolders

    def _subfolders(self, visit: Visit, view: View, by_state: _RowsByState) -> None:
        own_transitions: dict[str, Transition] = {}
        for state, rows in by_state.items():
            for row, section in state.folders.select(_among(view.subfolder_rows, rows)).items():
                folder, may_name = visit.folders[row], naming.allows_naming(view.scopes[row])
                for name in names_in(section):
                    own_transitions[f"{folder}{name}/"] = state.transition(name, may_name)
        if len(by_state) == 1 and not own_transitions:
            transition = next(iter(by_state)).plain_transition()
            if transition.state:
                self._go_on(Visit(view.children, view.child_scopes, [transition] * len(view.children), visit.route))
            return
        plain_transitions = [_state_of(transition).plain_transition() for transition in visit.transitions]
        transitions = list(map(own_transitions.get, view.children, map(plain_transitions.__getitem__, view.child_rows)))
        children = Visit(view.children, view.child_scopes, transitions, visit.route)
        matched = children.where([transition.matches for transition in transitions])
        for start in range(0, len(matched.folders), _FOLDERS_PER_FOUND):
            self._report_folders(matched.part(start, start + _FOLDERS_PER_FOUND))
        self._go_on(children.where([transition.state for transition in transitions]))

    def _report_folders(self, matched: Visit) -> None:
        """Report subfolders that match. An environment does not, though only a look inside shows one."""
        tree, route = self._tree, matched.route
        doubtful = matched.where(
            [
                scope.layers.skips.environments
                and not naming.naming_patterns(transition).matches
                and folder not in tree.mount_points
                for folder, scope, transition in zip(matched.folders, matched.scopes, matched.transitions, strict=True)
            ]
        )
        by_mark = [tree.reader.stat_paths([folder + mark for folder in doubtful.folders]) for mark in ENVIRONMENT_MARKS]
        suspects = compress(zip(doubtful.folders, doubtful.scopes, strict=True), map(any, zip(*by_mark, strict=True)))
        skipped = {folder for folder, scope in suspects if tree.is_skipped_environment(Place(folder, scope, route))}
        self.outcome.ignored_dirs += map(route.reported, skipped)
        folders, scope = [], matched.scopes[0]
        for folder in matched.folders:
            if folder in tree.mount_points and self._options.needs_stat:
                own_route = route._replace(lane=tree.lane(folder))  # Its size and time have to come from the mount.
                part = partial(Step._add_folders, folders=[folder], scope=scope, route=own_route)
                self._later(part, own_route.lane, [route.reported(folder)])
            elif folder not in skipped:
                folders.append(folder)
        self._add_folders(folders, scope, route)

    def _add_folders(self, folders: list[str], scope: Scope, route: Route) -> None:
        """Add folders to the matches. `scope` is that of any of them, and only says where naming showed more."""
        names: defaultdict[bool, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for folder in folders:
            holder = parent_of(folder)
            names[self._is_revealed(folder, scope, route)][holder].append(folder[len(holder) : -1])
        for is_revealed, by_holder in names.items():
            sections = list(map(section_of, by_holder.values()))
            self.outcome.found.append(Found(list(by_holder), sections, route, "dir", is_revealed=is_revealed))

    def _is_revealed(self, folder: str, scope: Scope, route: Route) -> bool:
        revealed = scope.revealed_at if self._tells_revealed else None
        return revealed is not None and scope_for_wildcards(self._tree, folder, revealed, route) is None

    def _access_to(self, folder: str, scopes: Scopes, transition: Transition, view: View | None = None) -> Access:
        is_tracked = partial(self._tree.is_shown_as_tracked, folder, scopes.unnamed, view)
        return naming.access_to(scopes, transition, is_tracked)

    def _enter(self, folder: str, access: Access, route: Route) -> None:
        """Queue a visit for each way into a folder, and note if a rule keeps some pattern out."""
        if sum(bool(way.transition.state) for way in access.ways) > 1:
            route = route._replace(may_repeat=True)
        for way in access.ways:
            self._go(folder, way.scope, way.transition, route)
        if rule := access.kept_out_by:
            logger.debug("%s is not entered, because of %r in %s", folder, rule.text, rule.file or "skip_dirs")
            self.outcome.ignored_dirs.append(route.reported(folder))

    def _go(self, folder: str, scope: Scope, transition: Transition, route: Route) -> None:
        if transition.state:
            if folder in self._tree.mount_points:
                route = route._replace(lane=self._tree.lane(folder))
            self.outcome.work.append(Visit([folder], [scope], [transition], route))

    def _go_on(self, visit: Visit) -> None:
        """Queue a visit. A mount point gets one of its own, in its own lane."""
        mount_points = self._tree.mount_points
        if mount_points and not mount_points.isdisjoint(visit.folders):
            for folder, scope, transition in zip(visit.folders, visit.scopes, visit.transitions, strict=True):
                if folder in mount_points:
                    self._go(folder, scope, transition, visit.route)
            visit = visit.where([folder not in mount_points for folder in visit.folders])
        if len(visit.folders) > _FOLDERS_PER_VISIT:
            starts = range(0, len(visit.folders), _FOLDERS_PER_VISIT)
            self.outcome.work += [visit.part(start, start + _FOLDERS_PER_VISIT) for start in starts]
        elif visit.folders:
            self.outcome.work.append(visit)


def _run_step(tree: Tree, options: Options, part: Callable[[Step], None]) -> Outcome:
    step = Step(tree, options)
    part(step)
    return step.outcome


def _ways_under_blanket_rules(visit: Visit, view: View, distinct: Iterable[Transition]) -> dict[int, list[Way]]:
    """The ways that replace this visit, for each row that has any. `distinct` has each of its transitions once."""
    by_name = {transition for transition in distinct if naming.naming_patterns(transition).state}
    named_rows = compress(count(), map(by_name.__contains__, visit.transitions)) if by_name else ()
    ways_by_row = {}
    for row in named_rows:
        folder, inherited, own = visit.folders[row], visit.scopes[row], view.scopes[row]
        if ways := naming.ways_under_a_blanket_rule(folder, inherited, own, visit.transitions[row]):
            ways_by_row[row] = ways
    return ways_by_row


def _as_found(group: FileGroup, rows: Rows, route: Route, is_revealed: bool = False) -> list[Found]:
    if not rows:
        return []
    folders = list(map(group.folders.__getitem__, rows))
    return [Found(folders, list(rows.values()), route, "file", group.are_links, is_revealed=is_revealed)]


def _among(names: Rows, rows: list[int] | None) -> Rows:
    return names if rows is None else only(names, rows)


def _state_of(transition: Transition) -> State:
    assert transition.state
    return transition.state


def _rows_by_state(transitions: Sequence[Transition]) -> _RowsByState:
    rows: dict[State, list[int]] = {}
    for row, transition in enumerate(transitions):
        rows.setdefault(_state_of(transition), []).append(row)
    return dict(rows)

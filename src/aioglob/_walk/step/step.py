"""The step: views and the patterns' states go in, and matches and further work come out.

How it works: the rows of a page that share a state are matched together. The state selects the matching files, and the
view knows which of those files are hidden. The state also selects the subfolders that a pattern mentions, such as `src`
for `src/*.py`. All other subfolders share the state's *plain* transition, so none of them is looked at by itself.

What it guarantees: the work of one slice is bounded, since whatever exceeds the bound is handed back as a task.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import compress, count

from aioglob._cache.source import HeldPage
from aioglob._fs.mounts import Lane
from aioglob._fs.paths import name_of, parent_of
from aioglob._fs.reader import StatColumns
from aioglob._ignore import naming, precedence
from aioglob._ignore.naming import Access, Scopes, Way
from aioglob._ignore.scope import Scope
from aioglob._match.automaton import State, Transition
from aioglob._match.names import EMPTY, Rows, names_in, only, rows_of, section_of, without_names
from aioglob._model import logger
from aioglob._model.match import Stat
from aioglob._model.options import Options
from aioglob._visible.file_group import GROUP_CHARACTERS, FileGroup
from aioglob._visible.route import Place, Route
from aioglob._visible.tree import Tree
from aioglob._visible.view import View
from aioglob._walk.step.links import (
    Link,
    Target,
    WayIn,
    in_batches,
    link_to_resolve,
    resolve,
    target_for_a_tenant,
    worth_a_look,
)
from aioglob._walk.step.revealed import as_wildcards_see, scope_for_wildcards
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome, Task, Visit, VisitedPage

_FOLDERS_PER_VISIT = 4096
_FOLDERS_PER_FOUND = 2048

_RowNumbers = list[int] | None
"""Some rows of a page, or `_ALL_ROWS`."""
_ALL_ROWS = None


class Step:
    """Applies a query's patterns for one slice, and gathers the slice's `outcome`."""

    def __init__(self, tree: Tree, options: Options) -> None:
        self._tree = tree
        self._options = options
        self._marks_revealed = options.order == "recent"
        """Whether the matches that only naming made visible are set apart. See `revealed.py`."""
        self._slow_effort = 0
        """The matching done so far under slow patterns, as the characters that an ordinary pattern gets through."""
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
        distinct_transitions = transitions[:1] if is_uniform else set(transitions)

        new_ways = _ways_under_blanket_rules(visit, view, distinct_transitions)
        if new_ways:
            self._visit_again(visit, new_ways)
            return

        self.outcome.visited.append(VisitedPage(visit, view))
        self.outcome.counts.directories += view.listed
        self.outcome.counts.entries += view.entries

        rows_by_state: Mapping[State, _RowNumbers]
        rows_by_state = {_state_of(transitions[0]): _ALL_ROWS} if is_uniform else _rows_by_state(transitions)
        for state, rows in rows_by_state.items():
            if state.files.wants_any:
                self._match_groups(view.file_groups, state, rows, visit.route)
            if view.link_groups:
                self._match_groups(view.link_groups, state, rows, visit.route)

        if view.children:
            self._handle_subfolders(visit, view, rows_by_state)
        if view.ignored_folders:
            self._handle_ignored_subfolders(visit, view)
        if view.own_skips:
            self._handle_own_skips(visit, view)
        if view.has_sparse_checkout:
            self._tree.viewer.report_absent_rules(view)

    def _visit_again(self, visit: Visit, new_ways: dict[int, list[Way]]) -> None:
        """Replace a visit in which some rows need other scopes. Those rows get visits of their own."""
        for row, ways in new_ways.items():
            self._enter(visit.folders[row], Access(ways, is_match=False), visit.route)
        other_rows = visit.where([row not in new_ways for row in range(len(visit.folders))])
        self._queue_visit(other_rows)

    def _put_off(self, part: Callable[["Step"], None], lane: Lane, blamed_paths: list[str]) -> None:
        """Leave a part of this step to a task. The task calls `part` with a new step."""
        run = partial(_run_in_a_new_step, self._tree, self._options, part)
        self.outcome.work.append(Task(run, lane, blamed_paths))

    # Files

    def _match_groups(self, groups: list[FileGroup], state: State, rows: _RowNumbers, route: Route) -> None:
        """Match the first group now, and leave the other groups to tasks.

        A slow pattern gets smaller groups. Once slow patterns have used up the slice, even the first group is put off.
        """
        is_slow = state.effort > 1
        if is_slow:
            groups = _smaller_groups(groups, rows, state.effort)
        for number, group in enumerate(groups):
            if number > 0 or (is_slow and self._slow_effort > GROUP_CHARACTERS):
                part = partial(Step._match_group, group=group, state=state, rows=rows, route=route)
                self._put_off(part, route.lane, [route.way_into_lane()])
                continue
            self._match_group(group, state, rows, route)
            if is_slow:
                characters = sum(map(len, group.rows.values()))  # `map` keeps the loop over the folders in C.
                self._slow_effort += state.effort * characters

    def _match_group(self, group: FileGroup, state: State, rows: _RowNumbers, route: Route) -> None:
        """Match some rows of a group of files or of links."""
        names = _among(group.rows, rows)
        if group.are_links:
            remaining = self._put_off_links_to_resolve(group, names, state, route)
            if remaining != names:
                group = group.with_rows(remaining)
                names = remaining
        matches = state.files.select(names)
        if matches:
            self.outcome.found += self._keep_visible(group, matches, state, route)

    def _keep_visible(self, group: FileGroup, matches: Rows, state: State, route: Route) -> list[Found]:
        """Return the matches that are visible, and note the hidden matches in the outcome."""
        visible, hidden = group.split(matches, state, self._tree.tracking)
        if hidden:
            self._note_hidden(group, hidden, route)
        # A folder that only naming reveals starts pages of its own, so the first scope speaks for the whole group.
        if not (self._marks_revealed and group.scopes[0].revealed_at):
            return _files_as_found(group, visible, route)
        plain, revealed = as_wildcards_see(self._tree, group, visible, state, route)
        return _files_as_found(group, plain, route) + _files_as_found(group, revealed, route, is_revealed=True)

    def _note_hidden(self, group: FileGroup, hidden: Rows, route: Route) -> None:
        """Note hidden matches, so that the answer can say what it left out. In a skipped folder, note the folder."""
        ignored = {}
        for row, section in hidden.items():
            folder = group.folders[row]
            scope = group.scopes[row]
            if precedence.hides_dot_git(scope):  # A file named `.git` does not count as an ignored match.
                section = section.replace("/.git/", "/")
            if section == EMPTY:
                continue
            if scope.repository and scope.repository.is_sparse:
                self._tree.tracking.report_if_unsure(scope.repository, folder, names_in(section))
            if scope.ignored_by and precedence.is_skip(scope.ignored_by):
                self.outcome.ignored_dirs.append(route.reported(folder))
            else:
                logger.debug("ignore rules hide matches in %s: %.200s", folder, section)
                ignored[row] = section
        self.outcome.ignored += _files_as_found(group, ignored, route)

    # Links

    def _put_off_links_to_resolve(self, group: FileGroup, names: Rows, state: State, route: Route) -> Rows:
        """Leave the links that have to be resolved to tasks, and return the remaining links."""
        links_by_path: dict[str, Link] = {}
        remaining = dict(names)
        for row, section in worth_a_look(self._tree, self._options, state, names).items():
            holder = Place(group.folders[row], group.scopes[row], route)
            put_off_names = set()
            for name in names_in(section):
                link = link_to_resolve(self._tree, self._options, holder, name, state)
                if link:
                    links_by_path[link.path] = link
                    put_off_names.add(name)
            remaining[row] = without_names(names[row], put_off_names)
        for lane, paths in in_batches(links_by_path, route, self._tree.mounts):
            part = partial(Step._resolve_links, links=[links_by_path[path] for path in paths])
            self._put_off(part, lane, [route.reported(path) for path in paths])
        return rows_of(remaining.items())

    def _resolve_links(self, links: list[Link]) -> None:
        """Enter each link that leads to a folder and may be entered. Match the other links as files."""
        real_paths = self._tree.reader.real_paths([link.path for link in links])
        for link, real in zip(links, real_paths, strict=True):
            resolved = resolve(self._tree, self._options, link, real)
            if isinstance(resolved, WayIn):
                access = self._access_to(resolved.folder, resolved.scopes, resolved.transition)
                self._enter(resolved.folder, access, resolved.route)
                if access.is_match:
                    self._add_link_as_folder(link, resolved)
                if access.is_match or resolved.is_followed:
                    continue
            self._match_link_as_file(link, real, resolved.stat)

    def _add_link_as_folder(self, link: Link, way: WayIn) -> None:
        """Add a link to the matches as the folder that it leads to."""
        folder, _, route = link.holder
        stats = StatColumns.of([way.stat]) if way.stat else None
        is_revealed = self._is_revealed(way.folder, way.scopes.named, route)
        found = Found([folder], [f"/{link.name}/"], route, "dir", are_links=True, stats=stats, is_revealed=is_revealed)
        self.outcome.found.append(found)

    def _match_link_as_file(self, link: Link, real: str | None, stat: Stat | None) -> None:
        """Match a resolved link as a file. Without a `stat`, the match gets the size and time of the link itself."""
        folder, scope, route = link.holder
        group = FileGroup([folder], [scope], {0: f"/{link.name}/"}, are_links=True)
        matches = link.state.files.select(group.rows)
        if matches and self._tree.is_for_a_tenant:
            target = target_for_a_tenant(self._tree, real)
            if target is Target.OUTSIDE and group.split(matches, link.state, self._tree.tracking).visible:
                cause = "Not listed: the link leads outside the roots"
                self._tree.problems.report(route.reported(link.path), cause, "link")
            if target is not Target.ALLOWED:
                return
        for found in self._keep_visible(group, matches, link.state, route):
            found.stats = StatColumns.of([stat]) if stat else None
            self.outcome.found.append(found)

    # Subfolders

    def _handle_subfolders(self, visit: Visit, view: View, rows_by_state: Mapping[State, _RowNumbers]) -> None:
        """Match and enter the subfolders that no rule hides."""
        # The subfolders that a pattern mentions get transitions of their own.
        own_transitions: dict[str, Transition] = {}
        for state, rows in rows_by_state.items():
            mentioned = state.folders.select(_among(view.subfolder_rows, rows))
            for row, section in mentioned.items():
                folder = visit.folders[row]
                may_name = naming.allows_naming(view.scopes[row])
                for name in names_in(section):
                    own_transitions[f"{folder}{name}/"] = state.transition(name, may_name)

        # Under a pattern such as `**/*.py`, all subfolders share one transition, and none of them is a match.
        if len(rows_by_state) == 1 and not own_transitions:
            (state,) = rows_by_state
            transition = state.plain_transition()
            if transition.state:
                transitions = [transition] * len(view.children)
                self._queue_visit(Visit(view.children, view.child_scopes, transitions, visit.route))
            return

        # Any other subfolder gets the plain transition of its row. `map` keeps the loop over the subfolders in C.
        plain_by_row = [_state_of(transition).plain_transition() for transition in visit.transitions]
        plain_by_child = map(plain_by_row.__getitem__, view.child_rows)
        transitions = list(map(own_transitions.get, view.children, plain_by_child))
        children = Visit(view.children, view.child_scopes, transitions, visit.route)

        matched = children.where([transition.matches for transition in transitions])
        for start in range(0, len(matched.folders), _FOLDERS_PER_FOUND):
            self._report_subfolders(matched.part(start, start + _FOLDERS_PER_FOUND))
        self._queue_visit(children.where([transition.state for transition in transitions]))

    def _handle_ignored_subfolders(self, visit: Visit, view: View) -> None:
        """Match and enter the ignored subfolders, as far as a pattern names them or git tracks files in them."""
        for row, path, scopes in view.ignored_folders:
            transition = naming.transition_for(_state_of(visit.transitions[row]), name_of(path), view.scopes[row])
            access = self._access_to(path, scopes, transition, view)
            self._enter(path, access, visit.route)
            if access.is_match:
                self._add_folders([path], scopes.named, visit.route)

    def _handle_own_skips(self, visit: Visit, view: View) -> None:
        """Treat the rows that have turned out to have an own skip as skipped folders, which may be entered anew."""
        for row, skip in view.own_skips.items():
            folder = visit.folders[row]
            scopes = naming.scopes_under_own_skip(visit.scopes[row], folder, skip)
            access = self._access_to(folder, scopes, visit.transitions[row], view)
            self._enter(folder, access, visit.route)

    def _report_subfolders(self, matched: Visit) -> None:
        """Add the subfolders that a pattern matches to the outcome, except for those that an own skip hides."""
        tree = self._tree
        route = matched.route
        scope = matched.scopes[0]
        skipped = self._hidden_by_own_skips(matched)
        self.outcome.ignored_dirs += [route.reported(folder) for folder in skipped]
        self.outcome.skipped_matches += [route.shown_path(folder) for folder in skipped]
        folders = []
        for folder in matched.folders:
            if folder in tree.mount_points and self._options.needs_stat:
                # The size and time of a mount point come from the mount, so they are read in the mount's lane.
                own_route = route._replace(lane=tree.lane(folder))
                part = partial(Step._add_folders, folders=[folder], scope=scope, route=own_route)
                self._put_off(part, own_route.lane, [route.reported(folder)])
            elif folder not in skipped:
                folders.append(folder)
        self._add_folders(folders, scope, route)

    def _hidden_by_own_skips(self, matched: Visit) -> set[str]:
        """The matched subfolders that are skipped for what they hold. Only a look inside a folder can show that."""
        tree = self._tree
        may_be_skipped = [
            scope.layers.skips.environments
            and not naming.naming_patterns(transition).matches
            and folder not in tree.mount_points
            for folder, scope, transition in zip(matched.folders, matched.scopes, matched.transitions, strict=True)
        ]
        doubtful = matched.where(may_be_skipped)

        # Stat the entries that can cause a skip, so that only the few folders with such an entry are listed.
        marked_rows: set[int] = set()
        for mark in tree.viewer.marks_of_own_skips(doubtful.scopes):
            signatures = tree.reader.stat_paths([folder + mark for folder in doubtful.folders])
            marked_rows.update(compress(count(), signatures))  # `compress` keeps the loop over the folders in C.
        places = [Place(doubtful.folders[row], doubtful.scopes[row], matched.route) for row in sorted(marked_rows)]
        return {place.folder for place in places if tree.is_hidden_by_own_skip(place)}

    def _add_folders(self, folders: list[str], scope: Scope, route: Route) -> None:
        """Add folders to the matches. `scope` may be that of any of the folders, since only `revealed_at` is used."""
        if not (self._marks_revealed and scope.revealed_at):
            self.outcome.found += _folders_as_found(folders, route)
            return
        plain = []
        revealed = []
        for folder in folders:
            if self._is_revealed(folder, scope, route):
                revealed.append(folder)
            else:
                plain.append(folder)
        self.outcome.found += _folders_as_found(plain, route)
        self.outcome.found += _folders_as_found(revealed, route, is_revealed=True)

    def _is_revealed(self, folder: str, scope: Scope, route: Route) -> bool:
        """Whether a folder is to be marked as visible only through naming."""
        if not (self._marks_revealed and scope.revealed_at):
            return False
        return scope_for_wildcards(self._tree, folder, scope.revealed_at, route) is None

    # Further visits

    def _access_to(self, folder: str, scopes: Scopes, transition: Transition, view: View | None = None) -> Access:
        """How the patterns get into a folder that may be ignored. `view` remembers what git's index says of it."""
        is_tracked = partial(self._tree.is_shown_as_tracked, folder, scopes.unnamed, view)
        return naming.access_to(scopes, transition, is_tracked)

    def _enter(self, folder: str, access: Access, route: Route) -> None:
        """Queue a visit for each way into a folder, and note if a rule keeps some pattern out."""
        open_ways = [way for way in access.ways if way.transition.state]
        if len(open_ways) > 1:
            route = route._replace(may_repeat=True)
        for way in open_ways:
            self._queue_folder(folder, way.scope, way.transition, route)
        rule = access.kept_out_by
        if rule:
            logger.debug("%s is not entered, because of %r in %s", folder, rule.text, rule.file or "skip_dirs")
            self.outcome.ignored_dirs.append(route.reported(folder))

    def _queue_folder(self, folder: str, scope: Scope, transition: Transition, route: Route) -> None:
        """Queue a visit to one folder. A mount point is visited in the mount's lane."""
        if folder in self._tree.mount_points:
            route = route._replace(lane=self._tree.lane(folder))
        self.outcome.work.append(Visit([folder], [scope], [transition], route))

    def _queue_visit(self, visit: Visit) -> None:
        """Queue a visit, in parts if it is large. Each mount point in it gets a visit of its own."""
        mount_points = self._tree.mount_points
        if mount_points and not mount_points.isdisjoint(visit.folders):
            for folder, scope, transition in zip(visit.folders, visit.scopes, visit.transitions, strict=True):
                if folder in mount_points:
                    self._queue_folder(folder, scope, transition, visit.route)
            visit = visit.where([folder not in mount_points for folder in visit.folders])
        if len(visit.folders) > _FOLDERS_PER_VISIT:
            for start in range(0, len(visit.folders), _FOLDERS_PER_VISIT):
                self.outcome.work.append(visit.part(start, start + _FOLDERS_PER_VISIT))
        elif visit.folders:
            self.outcome.work.append(visit)


def _run_in_a_new_step(tree: Tree, options: Options, part: Callable[[Step], None]) -> Outcome:
    step = Step(tree, options)
    part(step)
    return step.outcome


def _ways_under_blanket_rules(visit: Visit, view: View, distinct: Iterable[Transition]) -> dict[int, list[Way]]:
    """The new ways into each row that a pattern names and that has turned out to be under a blanket rule.

    `distinct` has each of the visit's transitions once.
    """
    by_name = {transition for transition in distinct if naming.naming_patterns(transition).state}
    if not by_name:
        return {}
    # This runs for every folder, and `map` and `compress` keep the loop in C.
    is_named = map(by_name.__contains__, visit.transitions)
    ways_by_row = {}
    for row in compress(count(), is_named):
        inherited = visit.scopes[row]
        own = view.scopes[row]
        ways = naming.ways_under_a_blanket_rule(visit.folders[row], inherited, own, visit.transitions[row])
        if ways:
            ways_by_row[row] = ways
    return ways_by_row


def _smaller_groups(groups: list[FileGroup], rows: _RowNumbers, effort: int) -> list[FileGroup]:
    """Cut some rows of the groups into groups that are `effort` times smaller than usual."""
    most_characters = max(1, GROUP_CHARACTERS // effort)
    smaller: list[FileGroup] = []
    for group in groups:
        smaller += group.with_rows(_among(group.rows, rows)).parts(most_characters)
    return smaller


def _files_as_found(group: FileGroup, matches: Rows, route: Route, is_revealed: bool = False) -> list[Found]:
    """A list with one `Found` for some matches in a group, or an empty list if there are no matches."""
    if not matches:
        return []
    folders = list(map(group.folders.__getitem__, matches))  # `map` keeps the loop over the folders in C.
    sections = list(matches.values())
    return [Found(folders, sections, route, "file", group.are_links, is_revealed=is_revealed)]


def _folders_as_found(folders: list[str], route: Route, is_revealed: bool = False) -> list[Found]:
    """A list with one `Found` for some real folders that are matches, or an empty list if there are none."""
    if not folders:
        return []
    names_by_parent: defaultdict[str, list[str]] = defaultdict(list)
    for folder in folders:
        parent = parent_of(folder)
        name = folder[len(parent) : -1]
        names_by_parent[parent].append(name)
    sections = [section_of(names) for names in names_by_parent.values()]
    return [Found(list(names_by_parent), sections, route, "dir", is_revealed=is_revealed)]


def _among(names: Rows, rows: _RowNumbers) -> Rows:
    """The names in some rows."""
    return names if rows is _ALL_ROWS else only(names, rows)


def _state_of(transition: Transition) -> State:
    """The state of a transition that comes from a visit, and therefore has one."""
    assert transition.state
    return transition.state


def _rows_by_state(transitions: Sequence[Transition]) -> dict[State, list[int]]:
    rows: dict[State, list[int]] = {}
    for row, transition in enumerate(transitions):
        rows.setdefault(_state_of(transition), []).append(row)
    return rows

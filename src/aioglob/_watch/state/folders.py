"""What a watch knows about the folders that its patterns enter, and so which changes matter to it.

For each folder the watch keeps how the walk got there. One name in it can then be judged on its own, by the walk's
own step. Behind a link a folder's shown path differs from its real one, so one real folder can have several.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from aioglob._ask.judge import Judge, Names, view_of_names
from aioglob._feed.events import FolderEvent
from aioglob._fs.paths import name_of, names_of, parent_of
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.scope import Scope, has_manifest
from aioglob._match.automaton import Transition
from aioglob._match.names import fold
from aioglob._model.options import Options
from aioglob._visible.policy import Query
from aioglob._visible.route import Route
from aioglob._visible.tree import Tree
from aioglob._visible.viewer import marked_names
from aioglob._walk.step.links import through_a_link
from aioglob._walk.step.step import Step
from aioglob._walk.walk import Walk
from aioglob._walk.work.units import Outcome, Visit
from aioglob._watch.events.inbox import ABOUT_CONTENT, Reach
from aioglob._watch.state.files import FolderFiles, holds


def is_at_or_below(shown: str, tops: Collection[str]) -> bool:
    """Whether a shown path is one of some others, or lies below one."""
    while tops and shown and shown not in tops:
        shown = parent_of(shown)
    return shown in tops


class Entrance(NamedTuple):
    """One way in which the walk enters a folder. There are two where one pattern names it and another does not."""

    scope: Scope
    """The folder's own scope, with the rules of its ignore files and deny files."""
    transition: Transition
    route: Route

    def matches(self, name: str) -> bool:
        """Whether the patterns match an entry of this name that is not denied."""
        state = self.transition.state
        assert state
        is_match = bool(state.files.select({0: f"/{name}/"})) or state.transition(name).matches
        return is_match and not denying_rule(self.scope.denials, name, is_folder=False)

    def may_enter(self, name: str, is_folder: bool) -> bool:
        """Whether the patterns could enter an entry that is a folder, or else one that is a link."""
        assert self.transition.state
        transition = self.transition.state.transition(name)
        return (transition if is_folder else through_a_link(transition)).leads_anywhere()

    def visit(self, folder: str) -> Visit:
        """The visit to a real folder by this entrance. Its scope is the folder's own."""
        return Visit([folder], [self.scope], [self.transition], self.route)

    def judge(self, tree: Tree, options: Options, folder: str, names: Names) -> Outcome:
        """What the walk would make of a real folder that held just these names."""
        step, visit = Step(tree, options), self.visit(folder)
        step.visit(visit, view_of_names(visit, [names]))
        step.outcome.visited = []
        return step.outcome


class Folder(NamedTuple):
    """How a folder was read. Neighbours that were read alike share one, which saves memory."""

    route: Route
    entrances: tuple[Entrance, ...]
    """There may be none for a skipped environment."""
    is_watched: bool
    minds_manifests: bool
    """A project's manifest here would change what is skipped."""

    def real_path(self, shown: str) -> str:
        """The real path of the folder with a shown path."""
        route = self.route
        return shown if route.shown == route.real else route.real + shown[len(route.shown) :]


class Folders:
    """The folders of one watch, by shown path. They change only in a rescan, when no event is being sorted.

    `ignored` holds the matches that ignore rules hide.
    """

    def __init__(self, query: Query, ignored: dict[str, FolderFiles]) -> None:
        self._marked_names = frozenset(marked_names(query.policy.ignore_files))
        self._typed = fold("/".join([*query.patterns, *query.options.exclude, *(query.options.path or ())]))
        self._options = query.options
        self._ignored = ignored
        self.by_shown: dict[str, Folder] = {}
        self.unwatched: set[str] = set()
        self.on_the_way: set[str] = set()
        """The real folders that were read to reach a start or the target of a link."""
        self.names_on_the_way: set[str] = set()
        """The names that lead to the starts, folded."""
        self._other_shown_paths: dict[str, tuple[str, ...]] = {}
        """For each real folder, those of its shown paths that are not its real path."""
        self._children: dict[str, set[str]] = {}

    def shown_paths_of(self, real: str) -> tuple[str, ...]:
        """The shown paths of a real folder."""
        folder, others = self.by_shown.get(real), self._other_shown_paths.get(real, ())
        return (real, *others) if folder and folder.real_path(real) == real else others

    def link(self, shown: str) -> None:
        """Make a shown path a part of the subtrees above it."""
        while shown != "/" and shown not in self._children.get(parent := parent_of(shown), ()):
            self._children.setdefault(parent, set()).add(shown)
            shown = parent

    def subtree(self, top: str) -> list[str]:
        """A shown path and all below it, parents first."""
        shown_paths = [top]
        for shown in shown_paths:
            shown_paths += self._children.get(shown, ())
        return shown_paths

    def spelled_like(self, shown: str) -> list[str]:
        """The known shown paths that a pattern or `path` could mean by this one."""
        shown_paths = ["/"]
        for name in map(fold, names_of(shown)):
            shown_paths = [
                child for each in shown_paths for child in self._children.get(each, ()) if fold(name_of(child)) == name
            ]
        return shown_paths

    def put(self, shown: str, folder: Folder) -> None:
        """Record a folder that has been read."""
        self._forget(shown)
        self.by_shown[shown] = folder
        self.link(shown)
        if (real := folder.real_path(shown)) != shown:
            self._other_shown_paths[real] = (*self._other_shown_paths.get(real, ()), shown)
        if not folder.is_watched:
            self.unwatched.add(shown)

    def remove(self, shown: str) -> None:
        """Forget a folder. Remove those below it first."""
        self._forget(shown)
        if not self._children.get(shown):
            self._children.pop(shown, None)
            self._children.get(parent_of(shown), set()).discard(shown)

    def _forget(self, shown: str) -> None:
        folder = self.by_shown.pop(shown, None)
        self.unwatched.discard(shown)
        if folder and (real := folder.real_path(shown)) != shown:
            others = tuple(other for other in self._other_shown_paths.pop(real) if other != shown)
            if others:
                self._other_shown_paths[real] = others

    def reach_of(self, change: FolderEvent) -> Reach:
        """How much a change can bear on."""
        name, shown_paths, is_on_the_way = (
            change.name,
            self.shown_paths_of(change.folder),
            change.folder in self.on_the_way,
        )
        is_about_content = change.kind in ABOUT_CONTENT
        may_mind_a_manifest = not is_about_content and any(
            self.by_shown[shown].minds_manifests for shown in shown_paths
        )
        if not name or name in self._marked_names or (may_mind_a_manifest and has_manifest(f"/{name}/")):
            return Reach.EVERYTHING if is_on_the_way else Reach.FOLDER if shown_paths else Reach.NOTHING
        if not is_about_content:
            # An entry named `~` or `(x)` changes how a pattern that spells it is read.
            bears_on_a_pattern = name[0] in "(~" and fold(name) in self._typed
            if bears_on_a_pattern or (is_on_the_way and fold(name) in self.names_on_the_way):
                return Reach.EVERYTHING
        for shown in shown_paths:
            entrances = self.by_shown[shown].entrances
            if not is_about_content and self.concerns(entrances, name, change.is_folder):
                return Reach.ENTRY
            is_a_match = is_about_content and any(entrance.matches(name) for entrance in entrances)
            if is_a_match and not holds(self._ignored.get(shown, ()), name):
                return Reach.ENTRY
        return Reach.NOTHING

    def could_match(self, walk: Walk, shown: str, names: list[str]) -> set[str]:
        """Those of some names that would be matches if they existed. Their folder need not exist either."""
        known = shown
        while known and known not in self.by_shown:
            known = parent_of(known)
        if not known:  # A start that is missing would be lost, so the folder is off the way.
            return set()
        judge, folder = Judge(walk.tree, self._options), self.by_shown[known]
        candidates = judge.candidates_in(shown)
        # Nothing says whether a name was that of a file or of a folder.
        candidates.entries, candidates.subfolders = dict.fromkeys(names, False), dict.fromkeys(names, False)
        judge.imagine([entrance.visit(folder.real_path(known)) for entrance in folder.entrances])
        return {name for name in names if candidates.entries[name] or candidates.subfolders[name]}

    def concerns(self, entrances: Iterable[Entrance], name: str, is_folder: bool) -> bool:
        """Whether a folder, or else a file or link, may be a match or lead to one."""
        counts_as_a_folder = is_folder or self._options.follow_symlinks
        return any(each.matches(name) or each.may_enter(name, counts_as_a_folder) for each in entrances)

"""The folders that a watch's patterns enter.

For each folder the watch keeps how the walk got there: the rules in force, and how far the patterns have matched. With
that, one new name in the folder can be judged without walking down from the root again.

The folders go by their shown paths. Behind a link the shown path differs from the real one, so one real folder can
have several shown paths.
"""

from typing import NamedTuple

from aioglob._fs.paths import name_of, names_of, parent_of
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.scope import Scope
from aioglob._match.automaton import Transition
from aioglob._match.names import fold
from aioglob._visible.route import Route
from aioglob._walk.step.links import through_a_link
from aioglob._walk.work.units import Visit


class Entrance(NamedTuple):
    """One way in which the walk enters a folder.

    Most folders have one. With the patterns `out/*.js` and `**/*.md`, an ignored `out` can have two, since other rules
    apply to the pattern that names the folder.
    """

    scope: Scope
    """The folder's own scope, with the rules of its ignore files and deny files."""
    transition: Transition
    route: Route

    def matches(self, name: str) -> bool:
        """Whether the patterns match an entry of this name, and no rule denies the entry."""
        state = self.transition.state
        assert state
        is_match = bool(state.files.select({0: f"/{name}/"})) or state.transition(name).matches
        return is_match and not denying_rule(self.scope.denials, name, is_folder=False)

    def may_enter(self, name: str, is_folder: bool) -> bool:
        """Whether the patterns could enter an entry of this name. An entry that is no folder is taken for a link."""
        assert self.transition.state
        transition = self.transition.state.transition(name)
        if not is_folder:
            transition = through_a_link(transition)
        return transition.leads_anywhere()

    def visit(self, folder: str) -> Visit:
        """The visit to a real folder by this entrance. The visit's scope already has the folder's own rules."""
        return Visit([folder], [self.scope], [self.transition], self.route)


class Folder(NamedTuple):
    """How a folder was read. Neighbouring folders that were read alike share one record, which saves memory."""

    route: Route
    entrances: tuple[Entrance, ...]
    """A folder with an own skip, such as a virtual environment, may have none."""
    is_watched: bool
    """Whether the folder's changes cause events. Otherwise every poll reads the folder."""
    minds_manifests: bool
    """Whether a project's manifest in the folder, such as `package.json`, would change what is skipped."""

    def real_path(self, shown: str) -> str:
        """The folder's real path, given its shown path."""
        route = self.route
        return shown if route.shown == route.real else route.real + shown[len(route.shown) :]

    def matches(self, name: str) -> bool:
        """Whether the patterns match an entry of this name, by any entrance."""
        return any(entrance.matches(name) for entrance in self.entrances)

    def concerns(self, name: str, counts_as_a_folder: bool) -> bool:
        """Whether an entry of this name may be a match, or may lead to one."""
        return self.matches(name) or any(entrance.may_enter(name, counts_as_a_folder) for entrance in self.entrances)


class Folders:
    """The folders of one watch. They change only during a rescan, when the inbox does not consult them."""

    def __init__(self) -> None:
        self.by_shown: dict[str, Folder] = {}
        self.unwatched: set[str] = set()
        """The shown paths of the folders that have to be polled."""
        self.on_the_way: set[str] = set()
        """The real folders that were read in order to reach a start of the walk, or the target of a link."""
        self.names_on_the_way: set[str] = set()
        """The names that lead from the roots to the starts, with their case folded."""
        self._paths_through_links: dict[str, tuple[str, ...]] = {}
        """For each real folder, those of its shown paths that differ from its real path."""
        self._children: dict[str, set[str]] = {}
        """For each shown path, the shown paths directly below it."""

    def shown_paths_of(self, real: str) -> tuple[str, ...]:
        """The shown paths of a real folder."""
        through_links = self._paths_through_links.get(real, ())
        folder = self.by_shown.get(real)
        if folder and folder.real_path(real) == real:
            return (real, *through_links)
        return through_links

    def subtree(self, top: str) -> list[str]:
        """A shown path and all known paths below it, parents first."""
        shown_paths = [top]
        for shown in shown_paths:  # The list grows while the loop runs.
            shown_paths += self._children.get(shown, ())
        return shown_paths

    def spelled_like(self, shown: str) -> list[str]:
        """The known shown paths that differ from this one at most in case or Unicode form."""
        shown_paths = ["/"]
        for name in names_of(shown):
            key = fold(name)
            children = [child for parent in shown_paths for child in self._children.get(parent, ())]
            shown_paths = [child for child in children if fold(name_of(child)) == key]
        return shown_paths

    def nearest_known(self, shown: str) -> str:
        """The shown path of the nearest recorded folder at or above a path. It is empty if there is none."""
        while shown and shown not in self.by_shown:
            shown = parent_of(shown)
        return shown

    def add_to_subtrees(self, shown: str) -> None:
        """Have `subtree` list a shown path, whether or not its folder has been read."""
        while shown != "/":
            parent = parent_of(shown)
            siblings = self._children.setdefault(parent, set())
            if shown in siblings:
                return
            siblings.add(shown)
            shown = parent

    def put(self, shown: str, folder: Folder) -> None:
        """Record a folder that has been read."""
        self._drop_record(shown)
        self.by_shown[shown] = folder
        self.add_to_subtrees(shown)
        real = folder.real_path(shown)
        if real != shown:
            self._paths_through_links[real] = (*self._paths_through_links.get(real, ()), shown)
        if not folder.is_watched:
            self.unwatched.add(shown)

    def remove(self, shown: str) -> None:
        """Forget a folder. Remove the folders below it first."""
        self._drop_record(shown)
        if not self._children.get(shown):
            self._children.pop(shown, None)
            self._children.get(parent_of(shown), set()).discard(shown)

    def _drop_record(self, shown: str) -> None:
        folder = self.by_shown.pop(shown, None)
        if folder is None:
            return
        self.unwatched.discard(shown)
        real = folder.real_path(shown)
        if real != shown:
            others = tuple(other for other in self._paths_through_links.pop(real) if other != shown)
            if others:
                self._paths_through_links[real] = others

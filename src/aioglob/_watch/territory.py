"""What a watch knows about the folders that its pattern enters.

A folder's *key* is the inner path under which it is reported, with a last slash. It differs from the real
path behind a link. For each key the watch keeps how the walk got there, so that the folder can be read again
on its own.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aioglob._cache.feed import Change, Happening
from aioglob._fs.changes import Checks
from aioglob._fs.paths import parent_of
from aioglob._ignore.scope import Naming, Scope, has_manifest
from aioglob._match.automaton import Move
from aioglob._match.names import has_name
from aioglob._walk.found import Found, Route
from aioglob._walk.work import Visit


class Entrance(NamedTuple):
    """One way in which the walk enters a folder. There are two where one pattern names it and another does not."""

    folder: str
    scope: Scope
    move: Move
    route: Route

    def effect(self) -> object:
        """Two entrances with equal effects find the same files."""
        return self.folder, self.scope, self.move.state, self.move.named_state, self.move.unnamed_state, self.route


def entrances_of(visit: Visit) -> Iterator[Entrance]:
    """A visit, folder by folder."""
    for folder, scope, move in zip(visit.folders, visit.scopes, visit.moves, strict=True):
        yield Entrance(folder, scope, move, visit.route)


def visits_of(entrances: Iterable[Entrance]) -> list[Visit]:
    """Put entrances together into visits. No visit holds a folder twice, or together with one above it."""
    visits: dict[object, Visit] = {}
    earlier: set[str] = set()
    for number, (folder, scope, move, route) in enumerate(entrances):
        stands_alone = scope.naming is not Naming.NONE or scope.top_skips or folder in earlier
        visit = visits.setdefault(number if stands_alone else (route, folder.count("/")), Visit([], [], [], route))
        visit.folders.append(folder)
        visit.scopes.append(scope)
        visit.moves.append(move)
        earlier.add(folder)
    return list(visits.values())


class Reading:
    """What a survey saw in one folder."""

    __slots__ = ("checks", "found", "ignored", "is_unreadable", "is_watched", "must_be_read", "real")

    def __init__(self, real: str) -> None:
        self.real = real
        self.found: list[Found] = []
        """Its matches. Each batch is for this folder alone."""
        self.ignored = ""
        """Sections with the matches that git's rules hide."""
        self.is_unreadable = False
        self.is_watched = True
        self.checks: Checks | None = None
        """The signatures of the folder and of its rule files, if events do not cover it."""
        self.must_be_read = False
        """Only reading it again can show whether it has changed."""

    def needs_polling(self) -> bool:
        """Whether something here can change without an event in this folder."""
        return self.must_be_read or not self.is_watched or any(found.kind == "dir" for found in self.found)


class Territory:
    """The folders of one watch. Only its current survey changes it."""

    def __init__(self, marked_names: Iterable[str], follows_links: bool) -> None:
        self._marked_names = frozenset(marked_names)
        self._follows_links = follows_links
        self.entrances: dict[str, list[Entrance]] = {}
        self.readings: dict[str, Reading] = {}
        self.polled: set[str] = set()
        self.keys_by_real: dict[str, tuple[str, ...]] = {}
        self.is_being_surveyed = False
        self._children: dict[str, set[str]] = {}

    def link(self, key: str) -> None:
        """Make a key reachable by `children` and `subtree`."""
        while key != "/" and key not in self._children.get(parent_of(key), ()):
            self._children.setdefault(parent_of(key), set()).add(key)
            key = parent_of(key)

    def children(self, key: str) -> set[str]:
        """The keys directly below one."""
        return self._children.get(key, set())

    def subtree(self, top: str) -> list[str]:
        """A key and all below it, parents first."""
        keys = [top]
        for key in keys:
            keys += self.children(key)
        return keys

    def put(self, key: str, reading: Reading) -> None:
        """Record a folder that has been read."""
        earlier = self.readings.get(key)
        if not earlier or earlier.real != reading.real:
            self._forget_real(key)
            self.keys_by_real[reading.real] = (*self.keys_by_real.get(reading.real, ()), key)
            self.link(key)
        self.readings[key] = reading
        (self.polled.add if reading.needs_polling() else self.polled.discard)(key)

    def remove(self, key: str, stays_linked: bool) -> None:
        """Forget a folder. Remove those below it first."""
        self._forget_real(key)
        self.readings.pop(key, None)
        self.entrances.pop(key, None)
        self.polled.discard(key)
        if not (stays_linked or self.children(key)):
            self._children.pop(key, None)
            self.children(parent_of(key)).discard(key)

    def _forget_real(self, key: str) -> None:
        reading = self.readings.get(key)
        if reading:
            others = tuple(other for other in self.keys_by_real[reading.real] if other != key)
            if others:
                self.keys_by_real[reading.real] = others
            else:
                del self.keys_by_real[reading.real]

    def is_concerned_by(self, change: Change) -> bool:
        """Whether a change can bear on the matches. Any thread may ask, and in doubt the answer is yes."""
        name = change.name
        is_about_content = change.happening in (Happening.WRITTEN, Happening.CLOSED, Happening.TOUCHED)
        if name in self._marked_names:
            return True
        # An entry named `~` or `(x)` changes how a pattern is read, and a manifest which folders are skipped.
        bears_on_others = change.is_folder or self._follows_links or name[0] in "(~" or has_manifest(f"/{name}/")
        if bears_on_others and not is_about_content:
            return True
        keys = self.keys_by_real.get(change.folder)
        if not keys:
            # It is on the way to a searched folder, or the survey that is reading it has not recorded it yet.
            return self.is_being_surveyed or not is_about_content
        return any(self._may_match(key, name, is_about_content) for key in keys)

    def _may_match(self, key: str, name: str, is_about_content: bool) -> bool:
        reading = self.readings.get(key)
        if self.is_being_surveyed and not self.entrances.get(key):
            return True
        if is_about_content and reading and has_name(reading.ignored, name) and not self.is_being_surveyed:
            return False
        for entrance in self.entrances.get(key, ()):
            state = entrance.move.state
            assert state
            move = state.move(name)
            if state.files.select({0: f"/{name}/"}) or move.matches:
                return True
            if not is_about_content and move.through_link:
                return True
        return False

"""What goes into a slice of the walk, and what comes out."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

from aioglob._ignore.scope import Scope
from aioglob._match.automaton import Move
from aioglob._walk.found import Found, Route
from aioglob._walk.lanes import Lane


class Place(NamedTuple):
    """A folder that the query has a way to."""

    folder: str
    scope: Scope
    route: Route


class Visit(NamedTuple):
    """Folders that are still to be read. The three lists run in step."""

    folders: list[str]
    scopes: list[Scope]
    """What each folder inherits."""
    moves: list[Move]
    """How the patterns got into each folder. Every one has a `state`."""
    route: Route

    def part(self, start: int, stop: int | None = None) -> "Visit":
        """The visit to some consecutive folders."""
        return Visit(self.folders[start:stop], self.scopes[start:stop], self.moves[start:stop], self.route)

    def where(self, mask: Sequence[bool]) -> "Visit":
        """The visit to the folders whose place in the mask is true."""
        folders, scopes, moves, route = self
        return Visit(list(compress(folders, mask)), list(compress(scopes, mask)), list(compress(moves, mask)), route)


class Chore(NamedTuple):
    """Any other work, of a few milliseconds at most. It gets a slice of its own."""

    lane: Lane
    run: Callable[["Outcome"], None]
    can_wait: bool = False
    """All other work goes first. It cannot add to the total, unless the walk still has a round to come."""


class Outcome:
    """What one slice of the walk brought in, and the work that it leads to."""

    def __init__(self) -> None:
        self.found: list[Found] = []
        self.counted: list[Found] = []
        """Matches that count towards the total now, and that a later chore will deliver."""
        self.recounted: list[Found] = []
        """Matches that an earlier slice counted. Those of them that still exist are in `found`."""
        self.ignored: list[Found] = []
        """The matches that git's rules hid."""
        self.ignored_files = 0
        self.ignored_dirs: list[str] = []
        self.link_holders: list[Place] = []
        """The folders with a link whose target bears on the answer."""
        self.visits: list[Visit] = []
        self.chores: list[Chore] = []
        self.directories = 0
        self.cached_directories = 0
        self.entries = 0
        self.effort = 0
        """How much matching was done, in characters. Past a bound, the rest is left to chores."""
        self.is_complete = False
        """Nothing more is to be done to `found`."""
        self.listed = 0
        self.listing_seconds = 0.0
        """How long it took to read the `listed` folders from disk."""
        self.disk_calls = 0
        """How many folders were listed and paths examined, all of which happens without the GIL."""

    def add_counts(self, other: "Outcome") -> None:
        """Add what another outcome says about the work done and about what was left out."""
        self.directories += other.directories
        self.cached_directories += other.cached_directories
        self.entries += other.entries
        self.ignored_files += other.ignored_files
        self.ignored_dirs += other.ignored_dirs

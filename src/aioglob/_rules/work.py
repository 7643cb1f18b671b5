"""What goes into a slice of the walk, and what comes out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, NamedTuple

from aioglob._results import Match, Origin, new_matches
from aioglob._rules.matcher import State
from aioglob._rules.names import names_in, section_of
from aioglob._rules.visibility import Scope


class Route(NamedTuple):
    """How the walk got to the folders at and below `real`, and so how their paths are reported."""

    root: str
    real: str
    shown: str
    relative: str = ""
    link_folders: tuple[str, ...] = ()

    def absolute(self, path: str) -> str:
        return path if self.shown == self.real else self.shown + path[len(self.real) :]

    def through(self, folder: str, link_name: str, target: str) -> "Route":
        below = f"{folder[len(self.real) :]}{link_name}/"
        return Route(self.root, target, self.shown + below, self.relative + below, (*self.link_folders, folder))


Visit = tuple[str, Scope, State, Route]
"""A folder that is still to be read."""

Piece = tuple[str, Scope, State, Route, str, bool]
"""A visit's files or links that are still to be matched: a section, and whether it is the links."""


class Found:
    """Matches of one kind in one folder. They stay one string until they are delivered."""

    __slots__ = ("are_links", "count", "folder", "kind", "mtimes", "route", "section", "sizes")

    def __init__(self, folder: str, route: Route, section: str, kind: Literal["file", "dir"], are_links: bool) -> None:
        self.folder = folder
        self.route = route
        self.section = section
        self.kind = kind
        self.are_links = are_links
        self.count = section.count("/") - 1
        self.sizes: list[int] | None = None
        self.mtimes: list[float] | None = None

    def names(self) -> list[str]:
        return names_in(self.section)

    def origin(self) -> Origin:
        root, real, shown, relative, _ = self.route
        below = self.folder[len(real) :]
        return shown + below, relative + below, root, self.kind, self.are_links

    def matches(self) -> Iterator[Match]:
        facts = zip(self.sizes, self.mtimes, strict=True) if self.sizes and self.mtimes else None
        return new_matches(self.origin(), self.names(), facts)

    def only(self, places: Sequence[int]) -> "Found":
        names = self.names()
        part = Found(self.folder, self.route, section_of([names[at] for at in places]), self.kind, self.are_links)
        part.sizes = self.sizes and [self.sizes[at] for at in places]
        part.mtimes = self.mtimes and [self.mtimes[at] for at in places]
        return part


def matches_of(batch: Iterable[Found]) -> Iterator[Match]:
    return chain.from_iterable(map(Found.matches, batch))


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
    characters_matched: int = 0
    used_disk: bool = False

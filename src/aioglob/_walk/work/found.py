"""Matches as the walk carries them: one section of names for each folder, and no object for any one match."""

import errno
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress

from aioglob._fs.page import VANISHED
from aioglob._fs.paths import native_paths
from aioglob._fs.reader import Reader, StatColumns
from aioglob._match.names import EMPTY, names_in, section_of
from aioglob._match.strings import count_names, join_paths
from aioglob._model.match import UNKNOWN, EntryKind, Match, MatchColumns, Origin, new_match
from aioglob._model.options import Options
from aioglob._visible.route import Route


class Found:
    """Matches of one kind that share a route. `sections` has the names for each of the real `folders`.

    For example, the folders `["/r/a/", "/r/b/"]` with the sections `["/x/y/", "/z/"]` are three matches.
    """

    def __init__(
        self,
        folders: list[str],
        sections: list[str],
        route: Route,
        kind: EntryKind = "file",
        are_links: bool = False,
        stats: StatColumns | None = None,
        is_revealed: bool = False,
    ) -> None:
        if EMPTY in sections:
            # Drop the folders without a match. This runs for every folder, and these forms keep the loops in C.
            has_names = list(map(EMPTY.__ne__, sections))
            folders = list(compress(folders, has_names))
            sections = list(compress(sections, has_names))
        self.folders = folders
        self.sections = sections
        self.route = route
        self.kind = kind
        self.are_links = are_links
        self.stats = stats
        """The size and time of each match, or None while those have not been read."""
        self.is_revealed = is_revealed
        """Whether the matches are visible only because a folder was named. Only the order `recent` works this out."""
        self.count = count_names(self.sections)

    def __len__(self) -> int:
        return self.count

    def origin(self) -> Origin:
        """What all of the matches share."""
        return Origin(self.route.root, self.kind, self.are_links)

    def columns(self) -> MatchColumns:
        """See `CompactMatches.columns`."""
        shown_folders = self.folders
        if self.route.shown != self.route.real:
            shown_folders = [self.route.shown_path(folder) for folder in self.folders]
        paths = join_paths(native_paths(shown_folders), self.sections)
        origins = [self.origin()] * self.count
        if self.stats:
            return MatchColumns(paths, origins, self.stats.sizes, self.stats.mtimes)
        return MatchColumns(paths, origins, [UNKNOWN.size] * self.count, [UNKNOWN.mtime] * self.count)

    def match(self, row: int, name: str, number: int) -> Match:
        """Make the one `Match` for `name` in `folders[row]`. `number` is its index among all of these matches."""
        path = self.route.reported(self.folders[row] + name)
        if self.stats:
            return new_match(path, self.origin(), self.stats.sizes[number], self.stats.mtimes[number])
        return new_match(path, self.origin(), UNKNOWN.size, UNKNOWN.mtime)

    def where(self, mask: Sequence[bool]) -> "Found":
        """The matches whose flag is true. `mask` has one flag for each match."""
        flags = iter(mask)
        sections = []
        for section in self.sections:
            names = names_in(section)
            # `compress` takes just one flag for each name, and keeps the loop over the matches in C.
            kept_names = list(compress(names, flags))
            sections.append(section_of(kept_names))
        stats = self.stats.where(mask) if self.stats else None
        return Found(self.folders, sections, self.route, self.kind, self.are_links, stats, self.is_revealed)


def count_of(batch: Iterable[Found]) -> int:
    """The number of matches in a batch."""
    count = 0
    for found in batch:
        count += found.count
    return count


def first_of(batch: Iterable[Found], count: int) -> list[Found]:
    """The first `count` matches of a batch."""
    kept = []
    room = count
    for found in batch:
        if room <= 0:
            break
        if found.count <= room:
            kept.append(found)
        else:
            kept.append(found.where([number < room for number in range(found.count)]))
        room -= found.count
    return kept


ReportFailure = Callable[[str, Route, int], None]
"""Takes a real path, the route to that path and an errno."""


def with_stats(batch: list[Found], reader: Reader, report: ReportFailure) -> Iterator[Found]:
    """Read the sizes and times of matches in one call.

    A match that has vanished is dropped. A match for which stat fails in another way stays, and gets a problem.
    Sizes and times are never cached, because inotify misses writes through mmap or through a hard link elsewhere.
    """
    folders = []
    sections = []
    for found in batch:
        folders += found.folders
        sections += found.sections
    examined = reader.stat_names(folders, sections)

    first_name = 0
    first_folder = 0
    for found in batch:
        found.stats = examined.stats.part(first_name, first_name + found.count)
        if min(found.stats.sizes) < 0:  # A negative size is a negated errno.
            folder_errors = examined.folder_errors[first_folder : first_folder + len(found.folders)]
            _report_failures(found, folder_errors, report)
            yield found.where([-size not in VANISHED for size in found.stats.sizes])
        else:
            yield found
        first_name += found.count
        first_folder += len(found.folders)


def _report_failures(found: Found, folder_errors: list[int], report: ReportFailure) -> None:
    """Report the matches for which stat failed. If their folder is to blame, the folder is reported once instead."""
    assert found.stats
    sizes = iter(found.stats.sizes)
    for folder, section, folder_error in zip(found.folders, found.sections, folder_errors, strict=True):
        # `zip` takes just this folder's share of the sizes.
        failures = [(name, -size) for name, size in zip(names_in(section), sizes, strict=False) if size < 0]
        for name, error in failures:
            if folder_error or error == errno.EACCES:
                report(folder, found.route, error)
                break
            if error not in VANISHED:
                report(folder + name, found.route, error)


def bounds_of(options: Options) -> Callable[[int, float], bool]:
    """Make a function that says whether a size and a time are within a query's bounds. An unknown size never is."""
    min_size = options.min_size or 0
    max_size = math.inf if options.max_size is None else options.max_size
    after = -math.inf if options.modified_after is None else options.modified_after
    before = math.inf if options.modified_before is None else options.modified_before
    return lambda size, mtime: min_size <= size <= max_size and after < mtime < before


def within_bounds(found: Found, options: Options) -> Found:
    """The matches whose size and time are known and within a query's bounds."""
    assert found.stats
    # This runs for every match, and `map` keeps the loop in C.
    mask = list(map(bounds_of(options), found.stats.sizes, found.stats.mtimes))
    return found if all(mask) else found.where(mask)

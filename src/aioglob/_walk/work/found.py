"""Matches as the walk carries them: one section of names for each folder, and no object for any one match."""

import errno
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice

from aioglob._fs.page import VANISHED
from aioglob._fs.paths import native_paths
from aioglob._fs.reader import Reader, StatColumns
from aioglob._match.names import EMPTY, names_in, section_of
from aioglob._match.strings import count_names, join_paths
from aioglob._model.match import UNKNOWN, EntryKind, Match, MatchColumns, Origin, new_match
from aioglob._model.options import Options
from aioglob._visible.route import Route


class Found:
    """Matches of one kind that share a route. `sections` has the names for each of the real `folders`."""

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
            has_names = list(map(EMPTY.__ne__, sections))
            folders, sections = list(compress(folders, has_names)), list(compress(sections, has_names))
        self.folders = folders
        self.sections = sections
        self.route = route
        self.kind = kind
        self.are_links = are_links
        self.stats = stats
        self.is_revealed = is_revealed
        """Only the naming of a folder made them visible. It is worked out just for the order that asks."""
        self.count = count_names(self.sections)

    def __len__(self) -> int:
        return self.count

    def origin(self) -> Origin:
        """What all of the matches share."""
        return Origin(self.route.root, self.kind, self.are_links)

    def columns(self) -> MatchColumns:
        """See `CompactMatches.columns`."""
        prefixes = self.folders
        if self.route.shown != self.route.real:
            prefixes = [self.route.shown_path(folder) for folder in self.folders]
        paths = join_paths(native_paths(prefixes), self.sections)
        origins = [self.origin()] * self.count
        if self.stats:
            return MatchColumns(paths, origins, self.stats.sizes, self.stats.mtimes)
        return MatchColumns(paths, origins, [UNKNOWN.size] * self.count, [UNKNOWN.mtime] * self.count)

    def match(self, row: int, name: str, number: int) -> Match:
        """Make just one match. It has a name in the folder of that row, and is number so-and-so of all."""
        path = self.route.reported(self.folders[row] + name)
        if self.stats:
            return new_match(path, self.origin(), self.stats.sizes[number], self.stats.mtimes[number])
        return new_match(path, self.origin(), UNKNOWN.size, UNKNOWN.mtime)

    def where(self, mask: Sequence[bool]) -> "Found":
        """The matches whose place in the mask is true."""
        flags = iter(mask)
        sections = []
        for section in self.sections:
            names = names_in(section)
            sections.append(section_of(list(compress(names, list(islice(flags, len(names)))))))
        stats = self.stats and self.stats.where(mask)
        return Found(self.folders, sections, self.route, self.kind, self.are_links, stats, self.is_revealed)


def first_of(batch: Iterable[Found], count: int) -> list[Found]:
    """The first few matches of several."""
    kept = []
    for found in batch:
        if count > 0:
            kept.append(found if count >= found.count else found.where([at < count for at in range(found.count)]))
        count -= found.count
    return kept


ReportFailure = Callable[[str, Route, int], None]
"""Takes a real path, the route to it and an errno."""


def with_stats(batch: list[Found], reader: Reader, report: ReportFailure) -> Iterator[Found]:
    """Examine matches in one call. One that has vanished is dropped, and one that is refused stays, with a problem.

    Sizes and times are never cached, because inotify misses writes through mmap or through a hard link elsewhere.
    """
    folders = list(chain.from_iterable(found.folders for found in batch))
    examined = reader.stat_names(folders, list(chain.from_iterable(found.sections for found in batch)))
    first_name = first_folder = 0
    for found in batch:
        found.stats = examined.stats.part(first_name, first_name + found.count)
        if min(found.stats.sizes) < 0:
            _report_failures(found, examined.folder_errors[first_folder : first_folder + len(found.folders)], report)
            yield found.where([-size not in VANISHED for size in found.stats.sizes])
        else:
            yield found
        first_name, first_folder = first_name + found.count, first_folder + len(found.folders)


def _report_failures(found: Found, folder_errors: list[int], report: ReportFailure) -> None:
    assert found.stats
    sizes = iter(found.stats.sizes)
    for folder, section, folder_error in zip(found.folders, found.sections, folder_errors, strict=True):
        refused = [(name, -size) for name, size in zip(names_in(section), sizes, strict=False) if size < 0]
        for name, error in refused:
            if folder_error or error == errno.EACCES:
                report(folder, found.route, error)
                break
            if error not in VANISHED:
                report(folder + name, found.route, error)


def bounds_of(options: Options) -> Callable[[int, float], bool]:
    """Make the test of whether a size and a time are known, and within a query's bounds."""
    least, most = options.min_size or 0, math.inf if options.max_size is None else options.max_size
    after = -math.inf if options.modified_after is None else options.modified_after
    before = math.inf if options.modified_before is None else options.modified_before
    return lambda size, mtime: least <= size <= most and after < mtime < before


def filtered(found: Found, options: Options) -> Found:
    """The matches whose size and time are known and within the bounds."""
    assert found.stats
    mask = list(map(bounds_of(options), found.stats.sizes, found.stats.mtimes))
    return found if all(mask) else found.where(mask)

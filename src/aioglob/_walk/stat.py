"""Reads the sizes and times of matches, and applies the filters that need them.

They are never cached, because inotify misses writes through mmap or through a hard link elsewhere.
"""

import errno
import math
from collections.abc import Callable, Iterator
from itertools import chain

from aioglob._fs.page import VANISHED
from aioglob._fs.reader import Reader
from aioglob._match.names import names_in
from aioglob._model.options import Options
from aioglob._walk.found import Found, Route, StatColumns

ReportFailure = Callable[[str, Route, int], None]
"""Takes a real path, the route to it and an errno."""


def with_stats(batch: list[Found], reader: Reader, report: ReportFailure) -> Iterator[Found]:
    """Examine matches in one call. One that has vanished is dropped, and one that is refused stays, with a problem."""
    folders = list(chain.from_iterable(found.folders for found in batch))
    examined = reader.stat_names(folders, list(chain.from_iterable(found.sections for found in batch)))
    first_name = first_folder = 0
    for found in batch:
        names = slice(first_name, first_name + found.count)
        found.stats = StatColumns(examined.sizes[names], examined.mtimes[names], examined.stamps[names])
        if min(found.stats.sizes) < 0:
            _report_failures(found, examined.folder_errors[first_folder : first_folder + len(found.folders)], report)
            yield found.where([-size not in VANISHED for size in found.stats.sizes])
        else:
            yield found
        first_name, first_folder = names.stop, first_folder + len(found.folders)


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


def filtered(found: Found, options: Options) -> Found:
    """The matches whose size and time are known and within the bounds."""
    assert found.stats
    least, most = options.min_size or 0, math.inf if options.max_size is None else options.max_size
    after = -math.inf if options.modified_after is None else options.modified_after
    before = math.inf if options.modified_before is None else options.modified_before
    pairs = zip(found.stats.sizes, found.stats.mtimes, strict=True)
    mask = [least <= size <= most and after < mtime < before for size, mtime in pairs]
    return found if all(mask) else found.where(mask)

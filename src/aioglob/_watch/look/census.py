"""The census: one walk through all that lies below the matching folders that have changed.

A folder is finished only when everything below it is. The patterns may not lead there, as with `*/`, and no folder is
watched just because it lies below a match. So each look at such a folder takes a census, and two censuses that agree
show that nothing changed in between.

The census counts every entry that is not denied, since an album is no less half copied if git ignores its photos.
"""

import math
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import repeat
from typing import NamedTuple

from aioglob._cache.source import Source, Workload
from aioglob._fs.paths import folders_at_and_above, is_at_or_below, parent_of
from aioglob._fs.reader import Reader
from aioglob._fs.roots import to_native
from aioglob._match.names import names_in
from aioglob._model.options import FindOptions, checked_options
from aioglob._threads import new_lock
from aioglob._visible.policy import Query
from aioglob._walk.walk import Walk
from aioglob._walk.work.found import Found
from aioglob._walk.work.units import Outcome, Task, Visit, Walker, Work

_EVERYTHING: FindOptions = {
    "kind": "any",
    "stat": True,
    "order": "none",
    "case_sensitive": True,
    "respect_git_ignore": False,
    "respect_skip_dirs": False,
}


class YoungFiles(NamedTuple):
    """Some files of one real folder, of which at least one may have been written within `patience`."""

    folder: str
    names: list[str]
    inodes: Sequence[int] | None
    """It is None where inodes cannot be trusted."""


class Below:
    """What a census has found below one folder."""

    def __init__(self) -> None:
        self.digest = 0
        """A number that changes with the path, size or mtime of any entry."""
        self.newest = -math.inf
        """The latest mtime of any entry."""
        self.young_files: list[YoungFiles] = []


class Census(Walker):
    """Takes the census of some folders, which are given by their shown paths. The lock guards `below`."""

    def __init__(self, query: Query, reader: Reader, folders: Collection[str], patience: float) -> None:
        super().__init__()
        self.below = {shown: Below() for shown in folders}
        self._young_since = time.time() - patience
        self._lock = new_lock()
        outermost = [to_native(shown) for shown in folders if not is_at_or_below(parent_of(shown), self.below)]
        options = checked_options({**_EVERYTHING, "path": outermost}, FindOptions)
        self._walk = Walk(query._replace(patterns=("**",), options=options), Source(reader), is_lenient=True)

    def next_round(self) -> list[Task]:
        """See `Walker.next_round`."""
        return self._walk.next_round()

    def next_page(self, visit: Visit, most_reads: int) -> Workload:
        """See `Walker.next_page`."""
        return self._walk.next_page(visit, most_reads)

    def give_up_on(self, work: Sequence[Work]) -> None:
        """See `Walker.give_up_on`."""
        self._walk.give_up_on(work)

    def run_task(self, task: Task) -> Outcome:
        """See `Walker.run_task`."""
        return self._counted(partial(self._walk.run_task, task))

    def run_visits(self, visits: Sequence[Visit]) -> Outcome:
        """See `Walker.run_visits`."""
        return self._counted(partial(self._walk.run_visits, visits))

    def _counted(self, run_slice: Callable[[], Outcome]) -> Outcome:
        try:
            outcome = run_slice()
        except OSError:
            # A folder or a root has vanished under the walk. What is left may be half counted, so none counts as quiet.
            with self._lock:
                for below in self.below.values():
                    below.digest += time.monotonic_ns()
                    below.newest = math.inf
            return Outcome()
        for found in outcome.found:
            self._count(found)
        return Outcome(outcome.work)

    def _count(self, found: Found) -> None:
        assert found.stats
        lane = found.route.lane
        start = 0
        for real, section in zip(found.folders, found.sections, strict=True):
            names = names_in(section)
            stats = found.stats.part(start, start + len(names))
            start += len(names)
            # A sum does not depend on how the slices have shared out the entries. `map` keeps the loop in C.
            digest = sum(map(hash, zip(repeat(real), names, stats.sizes, stats.mtimes)))
            newest = max(stats.mtimes)
            is_young = found.kind == "file" and (newest >= self._young_since or not lane.has_true_times)
            young_files = (
                [YoungFiles(real, names, stats.inodes if lane.has_stable_inodes else None)] if is_young else []
            )
            with self._lock:
                for shown in folders_at_and_above(found.route.shown_path(real)):
                    below = self.below.get(shown)
                    if below:
                        below.digest += digest
                        below.newest = max(below.newest, newest)
                        below.young_files += young_files

"""The queries of one tool call, which share one deadline.

All that the tool knows about the disk comes through here, from the scanner's public methods. So no reading or
explanation can give away anything that is denied or outside the roots.

The tool's logic is written once, as coroutines. For `call_sync` the queries block instead of waiting, so those
coroutines never suspend.
"""

import math
import os
import sys
import time
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar, Unpack

from aioglob._match.nearness import worth_offering
from aioglob._model.errors import OutsideRootError, PatternError
from aioglob._model.match import Match
from aioglob._model.options import FilterOptions, FindOptions, RecentSpan
from aioglob._model.results import Explanation, Result
from aioglob._scanner import Scanner
from aioglob._tool.repair.outcomes import Empty, Found, Outcome, Refused
from aioglob._tool.repair.spelling import extra_excludes
from aioglob._tool.request import globs
from aioglob._tool.request.call import RECENT_SECONDS, Call
from aioglob._tool.request.workspace import Workspace, with_forward_slashes

T = TypeVar("T")

_NO_SUCH_FOLDER = (FileNotFoundError, NotADirectoryError)
_REFUSALS = (PatternError, OutsideRootError, OSError)
"""The errors that a query raises because of what it was asked."""

_RESERVED_SHARE = 0.03
"""This share of a call's time is kept back for writing the answer."""
_MATCHES_NOTHING = "."
"""A query for this pattern finds nothing, but still looks at the roots and at `path`."""
_NEAR_NAMES_TO_CHOOSE_FROM = 10


class OutOfTime(Exception):
    """Time ran out in a query that the model did not ask for. `Queries.in_time` turns this into a default."""


class Queries:
    """Makes the queries of one tool call, and remembers what each entry of its `path` turned out to be."""

    def __init__(self, scanner: Scanner, workspace: Workspace, defaults: Call, timeout: float, *, blocks: bool) -> None:
        self.scanner = scanner
        self.workspace = workspace
        self.defaults = defaults
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout * (1 - _RESERVED_SHARE)
        self._blocks = blocks
        self._folders: set[str] = set()
        """The entries of `path` that name a folder."""
        self.files: dict[str, list[Match]] = {}
        """The entries of `path` that name a file, each with that file in every root."""
        self.missing: dict[str, OSError] = {}
        """The entries of `path` that name nothing that can be searched, each with the scanner's error."""
        self.checkout_end: float | None = None
        """No file that was written up to this time is recent. While this is None, each query looks for a burst."""
        self._probed: dict[object, Outcome] = {}
        self._explained: dict[str, Explanation | None] = {}

    def _time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    async def in_time(
        self, work: Awaitable[T], *, default: T, share: float = 0.25, most_seconds: float = math.inf
    ) -> T:
        """Give some work at most a share of the call's time. Return its result, or `default` if that time runs out."""
        usual_deadline = self._deadline
        seconds = min(share * self._timeout, most_seconds)
        self._deadline = min(usual_deadline, time.monotonic() + seconds)
        try:
            return await work
        except OutOfTime:
            return default
        finally:
            self._deadline = usual_deadline

    @contextmanager
    def without_cache(self) -> Iterator[None]:
        """Make the queries inside the `with` block leave the cache alone."""
        usual_scanner = self.scanner
        self.scanner = usual_scanner.within(cache=False)
        try:
            yield
        finally:
            self.scanner = usual_scanner

    async def run_as_typed(self, call: Call) -> Outcome:
        """Run the model's own call. Only a place that is missing or outside the roots is `Refused`.

        Other errors, such as `PatternError`, are raised. If time runs out, the result is partial.
        """
        try:
            result = await self._run(call, {"tally": True})
        except (OutsideRootError, *_NO_SUCH_FOLDER) as error:
            return Refused(error)
        return Found(result) if result else Empty(result)

    async def probe(self, call: Call, **overrides: Unpack[FindOptions]) -> Outcome:
        """Run a call that the model did not make. It raises `OutOfTime` if time runs out before anything is known.

        A probe that has been made before is not made again.
        """
        key = (call, self.checkout_end, *overrides.items())
        if key not in self._probed:
            self._probed[key] = await self._probe(call, overrides)
        return self._probed[key]

    async def _probe(self, call: Call, overrides: FindOptions) -> Outcome:
        if not self._time_left():
            raise OutOfTime
        try:
            result = await self._run(call, overrides)
        except _REFUSALS as error:
            return Refused(error)
        if result:
            return Found(result)
        if result.timed_out and result.total is None:
            raise OutOfTime
        return Empty(result)

    async def finds_something(self, call: Call, **overrides: Unpack[FindOptions]) -> bool:
        """Whether a call has any match. It may raise `OutOfTime`."""
        # With a limit of 1 the query would go on to look for a second match, to tell whether its result is truncated.
        options: FindOptions = {"order": "none", "limit": 0, **overrides}
        outcome = await self.probe(call, **options)
        return not isinstance(outcome, Refused) and outcome.result.truncated

    async def to_the_end(self, call: Call, **overrides: Unpack[FindOptions]) -> Result | None:
        """Run a call to its end, or raise `OutOfTime`. The default order is by path. A refused call gives None."""
        options: FindOptions = {"order": "path", **overrides}
        outcome = await self.probe(call, **options)
        if isinstance(outcome, Refused):
            return None
        if outcome.result.timed_out:
            raise OutOfTime
        return outcome.result

    async def count(self, call: Call, **overrides: Unpack[FindOptions]) -> int:
        """Count a call's matches. A refused call has none. It may raise `OutOfTime`."""
        options: FindOptions = {"limit": 0, **overrides}
        result = await self.to_the_end(call, **options)
        return 0 if result is None else result.total or 0

    async def can_search(self, call: Call, path: str) -> bool:
        """Whether an entry of `path` is a folder or a file inside the roots."""
        try:
            return await self._exists(call, path)
        except OutsideRootError:
            return False

    async def entries_matching(self, call: Call, pattern: str, *, most: int) -> tuple[str, ...]:
        """Find folders and files anywhere in the workspace, and spell them as entries of `path`.

        If more than `most` match, the result is empty. It may raise `OutOfTime`.
        """
        everywhere = call.looking_for(pattern, f"{pattern}/")._replace(path=())
        result = await self.to_the_end(everywhere, limit=most)
        if not result or result.truncated:
            return ()
        return tuple(self.workspace.addressable(path) for path in result.paths)

    async def near_names(self, call: Call, text: str) -> list[Match]:
        """Find the files and folders that are clearly like a text, wherever the call could find matches."""
        options = self._selection(call)
        options["kind"] = "any"
        try:
            if self._blocks:
                matches = self.scanner.nearest_sync(text, _NEAR_NAMES_TO_CHOOSE_FROM, **options)
            else:
                matches = await self.scanner.nearest(text, _NEAR_NAMES_TO_CHOOSE_FROM, **options)
        except _REFUSALS:
            return []
        offered = worth_offering(text, [match.relative for match in matches])
        return [match for match in matches if match.relative in offered]

    async def filter(self, call: Call, paths: Sequence[str], **overrides: Unpack[FilterOptions]) -> list[str]:
        """Keep the paths that a call's patterns match. It raises `OutOfTime` if that cannot be told, for any reason."""
        if not (paths and call.pattern):
            return []
        options: FilterOptions = {**self._selection(call), "kind": "any", **overrides}
        try:
            if self._blocks:
                return self.scanner.filter_sync(paths, call.pattern, **options)
            return await self.scanner.filter(paths, call.pattern, **options)
        except _REFUSALS:  # This includes `TimeoutError`, which is an `OSError`.
            raise OutOfTime from None

    async def explain(self, path: str) -> Explanation | None:
        """Explain an absolute path, or return None if the scanner refuses the path. It may raise `OutOfTime`."""
        if path not in self._explained:
            self._explained[path] = await self._explain(path)
        return self._explained[path]

    async def _explain(self, path: str) -> Explanation | None:
        try:
            if self._blocks:
                return self.scanner.explain_sync(path, respect_search_rules=True, timeout=self._time_left())
            return await self.scanner.explain(path, respect_search_rules=True, timeout=self._time_left())
        except TimeoutError:
            raise OutOfTime from None
        except (*_REFUSALS, ValueError):
            return None

    def recent_span(self, call: Call, result: Result) -> RecentSpan:
        """The times by which a file came first in a result that has just been ranked in the order `recent`."""
        span = RecentSpan.of_the_last(self._recent_seconds(call))
        if result.burst_end is None:
            return span
        return RecentSpan(math.nextafter(result.burst_end, math.inf), span.until)

    def _recent_seconds(self, call: Call) -> float:
        """How far back a change counts as recent. A checkout is no change, and neither is installing a package."""
        if globs.spells_a_package_folder(call):
            return 0.0
        since_the_checkout = time.time() - (self.checkout_end or 0.0)
        return max(0.0, min(RECENT_SECONDS, since_the_checkout))

    def named_files(self, call: Call) -> list[Match]:
        """The files that the entries of a call's `path` have turned out to name."""
        return [file for path in call.path for file in self.files.get(path, ())]

    async def _run(self, call: Call, overrides: FindOptions) -> Result:
        """Run a call whose `path` may hold files and missing entries, which the scanner does not accept.

        Missing entries are left out. If every entry is missing, the error of the first entry is raised.
        """
        if not call.path:
            return await self._find(call, overrides)
        may_be_all_folders = not any(path in self.files or path in self.missing for path in call.path)
        if may_be_all_folders:
            with suppress(*_NO_SUCH_FOLDER):  # If an entry is no folder after all, go on to look at each entry.
                return await self._find(call, overrides)
        present = [path for path in call.path if await self._exists(call, path)]
        if not present:
            raise self.missing[call.path[0]]
        with_only_folders = await self._with_files_as_patterns(call._replace(path=tuple(present)))
        return await self._find(with_only_folders, overrides)

    async def _exists(self, call: Call, path: str) -> bool:
        """Whether an entry of `path` is a folder or a file. It may raise `OutsideRootError`."""
        if path in self._folders or path in self.files or path in self.missing:
            return path not in self.missing
        try:
            await self._find(call.looking_for(_MATCHES_NOTHING)._replace(path=(path,)), {})
            self._folders.add(path)
        except _NO_SUCH_FOLDER as error:
            files = await self._files_at(call, path) if isinstance(error, NotADirectoryError) else []
            if files:
                self.files[path] = files
            else:
                self.missing[path] = error
        return path not in self.missing

    async def _files_at(self, call: Call, path: str) -> list[Match]:
        """The file that an entry of `path` names, in each root that has it."""
        folder, name = os.path.split(path.rstrip("/"))
        by_name = call.looking_for(f"./{globs.escape(name)}")._replace(path=(folder,) if folder else ())
        try:
            return list(await self._find(by_name, {}))
        except _REFUSALS:
            return []

    async def _with_files_as_patterns(self, call: Call) -> Call:
        """Take the files out of a call's `path`, and add a pattern for each such file that the call matches."""
        matching_files = [file for file in self.named_files(call) if await self._would_list(call, file)]
        file_patterns = tuple(globs.escaped_path(file.path) for file in matching_files)
        folders = tuple(path for path in call.path if path not in self.files)
        if not folders:
            return call._replace(pattern=file_patterns or (_MATCHES_NOTHING,), path=(), exclude=(), max_depth=None)
        if file_patterns and call.max_depth is not None:
            # `max_depth` would count a named file's depth from its root, so an exclude bounds the folders instead.
            too_deep = "." + "/*" * (min(call.max_depth, globs.MOST_LEVELS) + 1)
            brought_back = [f"!{pattern}" for pattern in file_patterns]
            call = call._replace(exclude=(*call.exclude, too_deep, *brought_back), max_depth=None)
        return call._replace(pattern=call.pattern + file_patterns, path=folders)

    async def _would_list(self, call: Call, file: Match) -> bool:
        """Whether the call would list a file, if it searched the file's folder."""
        all_but_the_file = ("./*", f"!./{globs.escape(file.name)}")
        own_excludes = tuple(exclude for exclude in call.exclude if not exclude.startswith("!"))
        folder = os.path.dirname(file.path)
        in_its_folder = call._replace(path=(folder,), exclude=all_but_the_file + own_excludes, max_depth=1)
        result = await self._find(in_its_folder, {"order": "none", "limit": 10, "respect_git_ignore": False})
        return file.path in result.paths

    async def _find(self, call: Call, overrides: FindOptions, *, drops_foreign_excludes: bool = False) -> Result:
        """Give a call to the scanner. Without `overrides`, the result has every match up to the end of the page."""
        options: FindOptions = {
            **self._selection(call, drops_foreign_excludes=drops_foreign_excludes),
            "order": call.order,
            "limit": call.offset + call.max_results,
            "recent_within": self._recent_seconds(call),
            # Even a bound that is never reached keeps folders from being ranked by their times.
            "burst_above": self.defaults.max_results if self.checkout_end is None else sys.maxsize,
            **overrides,
        }
        patterns = (*call.pattern, *globs.implied_folder_patterns(call))
        try:
            if self._blocks:
                return self.scanner.find_sync(patterns, **options)
            return await self.scanner.find(patterns, **options)
        except OutsideRootError:
            # The scanner refuses an exclude such as `/build`, so the query is repeated with only the repaired form.
            # The typed form is tried first because it may lead into a root by way of a link, which only a query shows.
            if drops_foreign_excludes or not any(self._is_foreign(exclude) for exclude in call.exclude):
                raise
            return await self._find(call, overrides, drops_foreign_excludes=True)

    def _selection(self, call: Call, *, drops_foreign_excludes: bool = True) -> FilterOptions:
        """The options that choose a call's files, with the time that is left."""
        excludes = []
        for typed in call.exclude:
            if not (drops_foreign_excludes and self._is_foreign(typed)):
                excludes.append(typed)
            excludes += extra_excludes(self.workspace, call, typed).texts
        if call.max_depth and globs.is_an_overview(call):
            excludes = globs.without_shallow_folders(excludes, call.max_depth)
        return {
            "path": call.path or None,
            "exclude": excludes,
            "max_depth": call.max_depth,
            "follow_symlinks": call.follow_symlinks,
            "case_sensitive": call.case_sensitive,
            "respect_git_ignore": call.respect_git_ignore,
            "respect_search_rules": True,
            "timeout": self._time_left(),
        }

    def _is_foreign(self, exclude: str) -> bool:
        """Whether an exclude is absolute, and is not spelled as inside a root."""
        return self.workspace.is_from_elsewhere(with_forward_slashes(exclude.removeprefix("!")))

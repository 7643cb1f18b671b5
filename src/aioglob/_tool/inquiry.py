"""The queries of one tool call, which share one deadline.

All that the tool knows about the disk comes through here, from the scanner. So no repair or hint can give away
anything that is denied or outside the roots.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Unpack

from aioglob._model.errors import OutsideRootError, PatternError
from aioglob._model.match import Match
from aioglob._model.options import FindOptions, SelectionOptions
from aioglob._model.results import Explanation, Result
from aioglob._one_shot import escape
from aioglob._tool import globs
from aioglob._tool.call import RECENT_SECONDS, Call
from aioglob._tool.queries import Queries
from aioglob._tool.workspace import Workspace

REFUSALS = (PatternError, OutsideRootError, OSError)
"""What a query raises because of what it was asked."""

_RESERVED_SHARE = 0.03
"""This share of a call's time is kept back, for what every answer must say and for writing it."""
_MOST_DEPTH = 64


class OutOfTime(Exception):
    """The deadline cut short a query that only served a repair or a hint."""


class Inquiry:
    """Runs calls as queries, and keeps what one tool call has learned about its arguments."""

    def __init__(self, queries: Queries, workspace: Workspace, defaults: Call, timeout: float) -> None:
        self._queries = queries
        self._timeout = timeout
        self._last_moment = time.monotonic() + timeout
        self._deadline = time.monotonic() + timeout * (1 - _RESERVED_SHARE)
        self.workspace = workspace
        self.defaults = defaults
        self.files: dict[str, list[Match]] = {}
        """The entries of `path` that turned out to name a file, each with that file in every root."""
        self.repaired_excludes: dict[str, tuple[str, ...]] = {}
        """What stands in for an exclude that has a slip."""
        self.path_of_excludes: tuple[str, ...] = ()
        """The `path` against which the excludes were read."""
        self.cut_short: Result | None = None
        """The last query that ran out of time."""

    def _time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @contextmanager
    def hurried(self, share: float) -> Iterator[None]:
        """Give the queries inside at most a share of the call's time. If that runs out, skip the rest of them."""
        usual = self._deadline
        self._deadline = min(usual, time.monotonic() + share * self._timeout)
        try:
            with suppress(OutOfTime):
                yield
        finally:
            self._deadline = usual

    @contextmanager
    def using_the_reserve(self) -> Iterator[None]:
        """Let the queries inside run even if the others have used up their time."""
        usual, self._deadline = self._deadline, self._last_moment
        try:
            with suppress(OutOfTime):
                yield
        finally:
            self._deadline = usual

    def _selection(self, call: Call) -> SelectionOptions:
        return {
            "path": call.path or None,
            "exclude": [each for typed in call.exclude for each in self.repaired_excludes.get(typed, (typed,))],
            "max_depth": call.max_depth,
            "follow_symlinks": call.follow_symlinks,
            "case_sensitive": call.case_sensitive,
            "respect_git_ignore": call.respect_git_ignore,
            "respect_search_rules": True,
        }

    def _noted(self, result: Result) -> Result:
        if result.total is None and result.timed_out:
            self.cut_short = result
        return result

    async def run(self, call: Call, **overrides: Unpack[FindOptions]) -> Result:
        """Run a call as one query. Without `overrides`, that gives all its matches up to the end of its page."""
        call = call._replace(pattern=globs.with_folders(call.pattern))
        if not self.files.keys().isdisjoint(call.path):
            call = await self._with_files_as_patterns(call)
        options: FindOptions = {
            **self._selection(call),
            "order": call.order,
            "recent_within": RECENT_SECONDS,
            "limit": call.offset + call.max_results,
            "timeout": self._time_left(),
            "stat": False,
            "tally": False,
        }
        return self._noted(await self._queries.find(call.pattern, **(options | overrides)))

    async def _with_files_as_patterns(self, call: Call) -> Call:
        """A query's `path` takes only folders. A file that `path` names is asked for by name, if it matches."""
        files = [file for typed in call.path for file in self.files.get(typed, ())]
        named = [globs.escaped_path(file.path) for file in files if await self._matches(call, file)]
        folders = tuple(typed for typed in call.path if typed not in self.files)
        if not folders:
            # The pattern "." matches nothing.
            return call._replace(pattern=tuple(named) or (".",), path=(), exclude=(), max_depth=None)
        if call.max_depth is not None:
            # `max_depth` would count a named file's depth from its root, so an exclude bounds the folders instead.
            too_deep = "." + "/*" * (min(call.max_depth, _MOST_DEPTH) + 1)
            call = call._replace(exclude=(*call.exclude, too_deep, *(f"!{each}" for each in named)), max_depth=None)
        return call._replace(pattern=(*call.pattern, *named), path=folders)

    async def _matches(self, call: Call, file: Match) -> bool:
        """Whether the call would list a file, if it searched the file's folder."""
        only_this = ("./*", f"!./{escape(file.name)}", *(each for each in call.exclude if each[0] != "!"))
        in_its_folder = call._replace(
            path=(os.path.dirname(file.path),), exclude=only_this, max_depth=1, respect_git_ignore=False
        )
        return file.path in map(os.fspath, await self.run(in_its_folder, order="none", limit=10))

    async def guess(self, call: Call, **overrides: Unpack[FindOptions]) -> Result | None:
        """Run a call that the model did not make. None means that it was refused. It may raise `OutOfTime`."""
        if not self._time_left():
            raise OutOfTime
        try:
            result = await self.run(call, **overrides)
        except REFUSALS:
            return None
        if result.timed_out and result.total is None and not result:
            raise OutOfTime
        return result

    async def all_of(self, call: Call, most: int) -> list[Match]:
        """The first matches by path, from a walk that got to its end."""
        result = await self.guess(call, order="path", limit=most)
        if result is not None and result.total is None:
            raise OutOfTime
        return list(result or ())

    async def works(self, call: Call) -> bool:
        """Whether a call finds anything."""
        return bool(await self.guess(call, order="none", limit=1))

    async def suggestion(self, call: Call) -> str | None:
        """A sentence that suggests a call, if it finds something. To list everything is no suggestion."""
        if call.path != self.path_of_excludes:
            # An exclude with a slash starts at `path`, so it would mean something else now.
            call = call._replace(exclude=tuple(each for each in call.exclude if "/" not in each.rstrip("/")))
        if any(map(globs.is_everything, call.pattern)) or not await self.works(call):
            return None
        return self.suggestion_of_proven(call)

    def suggestion_of_proven(self, call: Call) -> str | None:
        """A sentence that suggests a call whose matches have been seen, unless it would name the host's path."""
        if self.workspace.is_relative:
            call = self.workspace.without_root(call)
        text = call._replace(offset=0).as_json(self.defaults)
        return f"Try {text}" if self.workspace.scrubbed(text) == text else None

    async def nearest(self, call: Call, text: str, limit: int, folders: bool = False) -> list[Match]:
        """The files, or folders, that the call could find and whose names are most like a text."""
        options = self._selection(call)
        options["kind"] = "dir" if folders else "file"
        try:
            return list(self._noted(await self._queries.nearest(text, limit, self._time_left(), **options)))
        except REFUSALS:
            return []

    async def explain(self, paths: Sequence[str]) -> list[Explanation]:
        """Explain absolute paths. There are no explanations if one of them is refused."""
        try:
            explanations = await self._queries.explain(paths, self._time_left())
        except (*REFUSALS, ValueError):
            return []
        if len(explanations) < len(paths):
            raise OutOfTime
        return explanations

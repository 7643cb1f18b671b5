"""The queries of one tool call, which share one deadline.

All that the tool knows about the disk comes through here, from the scanner's public methods. So no reading or
explanation can give away anything that is denied or outside the roots.

The tool's logic is written once, as coroutines. For `call_sync` the queries block instead of waiting, so those
coroutines never suspend.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Unpack

from aioglob._model.errors import OutsideRootError, PatternError
from aioglob._model.match import Match
from aioglob._model.options import FilterOptions, FindOptions
from aioglob._model.results import Explanation, Result
from aioglob._one_shot import escape
from aioglob._scanner import Scanner
from aioglob._tool.repair.spelling import spelled_exclude
from aioglob._tool.request import globs
from aioglob._tool.request.call import RECENT_SECONDS, Call
from aioglob._tool.request.workspace import Workspace, with_forward_slashes

MISSING = (FileNotFoundError, NotADirectoryError)
_REFUSALS = (PatternError, OutsideRootError, OSError)
"""What a query raises because of what it was asked."""

Attempts = dict[Call, Result | None]
"""The calls that were run and found nothing. None stands for a refusal."""

_RESERVED_SHARE = 0.03
"""This share of a call's time is kept back for writing the answer."""
_NOTHING = "."
"""A pattern that matches nothing. A query for it still looks at the roots and at `path`."""


class OutOfTime(Exception):
    """There is no answer in time to a query that only serves a reading, a hint or an explanation."""


class Searcher:
    """Runs calls as queries, and keeps what one tool call has learned about its `path`."""

    def __init__(self, scanner: Scanner, workspace: Workspace, defaults: Call, timeout: float, blocks: bool) -> None:
        self.scanner = scanner
        self.workspace = workspace
        self._defaults = defaults
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout * (1 - _RESERVED_SHARE)
        self._blocks = blocks
        self.files: dict[str, list[Match]] = {}
        """The entries of `path` that name a file, each with that file in every root."""
        self.missing: dict[str, OSError] = {}
        """Those that name nothing that can be searched."""
        self._folders: set[str] = set()

    def _time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @contextmanager
    def hurried(self, share: float = 0.25) -> Iterator[None]:
        """Give the queries inside at most a share of the call's time. If that runs out, skip the rest of them."""
        usual = self._deadline
        self._deadline = min(usual, time.monotonic() + share * self._timeout)
        try:
            with suppress(OutOfTime):
                yield
        finally:
            self._deadline = usual

    @contextmanager
    def in_hidden_folders(self) -> Iterator[None]:
        """Hurry the queries inside, and keep them from the cache. Packages outnumber a project's own files by far."""
        usual, self.scanner = self.scanner, self.scanner.within(cache=False)
        try:
            with self.hurried():
                yield
        finally:
            self.scanner = usual

    def _is_foreign(self, exclude: str) -> bool:
        return self.workspace.is_from_elsewhere(with_forward_slashes(exclude.removeprefix("!")))

    def _selection(self, call: Call, drops_foreign_excludes: bool = True) -> FilterOptions:
        exclude = []
        for typed in call.exclude:
            exclude += [] if drops_foreign_excludes and self._is_foreign(typed) else [typed]
            exclude += spelled_exclude(self.workspace, call, typed).texts
        if call.max_depth and globs.is_an_overview(call):
            exclude = globs.without_shallow_folders(exclude, call.max_depth)
        return {
            "path": call.path or None,
            "exclude": exclude,
            "max_depth": call.max_depth,
            "follow_symlinks": call.follow_symlinks,
            "case_sensitive": call.case_sensitive,
            "respect_git_ignore": call.respect_git_ignore,
            "respect_search_rules": True,
            "timeout": self._time_left(),
        }

    async def _find(self, call: Call, overrides: FindOptions, is_a_retry: bool = False) -> Result:
        page: FindOptions = {"order": call.order, "limit": call.offset + call.max_results}
        options: FindOptions = {**self._selection(call, is_a_retry), **page, **overrides}
        options |= {"recent_within": RECENT_SECONDS, "burst_above": self._defaults.max_results}
        patterns = (*call.pattern, *globs.folder_patterns(call))
        try:
            if self._blocks:
                return self.scanner.find_sync(patterns, **options)
            return await self.scanner.find(patterns, **options)
        except OutsideRootError:
            # An exclude such as `/build` is refused as typed. Only a query can tell it from an alias of a root.
            if is_a_retry or not any(map(self._is_foreign, call.exclude)):
                raise
            return await self._find(call, overrides, is_a_retry=True)

    async def run(self, call: Call, **overrides: Unpack[FindOptions]) -> Result:
        """Run a call. Without `overrides`, that gives all its matches up to the end of its page.

        Entries of `path` that are missing are left out. If all are, it raises the error of the first.
        """
        if not call.path:
            return await self._find(call, overrides)
        if not any(path in self.files or path in self.missing for path in call.path):
            with suppress(*MISSING):
                return await self._find(call, overrides)
        present = [path for path in call.path if await self.has(call, path)]
        if not present:
            raise self.missing[call.path[0]]
        return await self._find(await self._with_files_as_patterns(call._replace(path=tuple(present))), overrides)

    async def has(self, call: Call, path: str) -> bool:
        """Whether an entry of `path` is a folder or a file. It raises `OutsideRootError`."""
        if not (path in self._folders or path in self.files or path in self.missing):
            try:
                await self._find(call.looking_for(_NOTHING)._replace(path=(path,)), {})
                self._folders.add(path)
            except MISSING as error:
                folder, name = os.path.split(path.rstrip("/"))
                by_name = call.looking_for(f"./{escape(name)}")._replace(path=(folder,) if folder else ())
                files = None
                with suppress(*_REFUSALS):
                    files = await self._find(by_name, {}) if isinstance(error, NotADirectoryError) else None
                if files:
                    self.files[path] = list(files)
                else:
                    self.missing[path] = error
        return path not in self.missing

    async def _with_files_as_patterns(self, call: Call) -> Call:
        """A query's `path` takes only folders. A file that `path` names is asked for by name, if it matches."""
        files = [file for typed in call.path for file in self.files.get(typed, ())]
        named = [globs.escaped_path(file.path) for file in files if await self._matches(call, file)]
        folders = tuple(typed for typed in call.path if typed not in self.files)
        if not folders:
            return call._replace(pattern=tuple(named) or (_NOTHING,), path=(), exclude=(), max_depth=None)
        if named and call.max_depth is not None:
            # `max_depth` would count a named file's depth from its root, so an exclude bounds the folders instead.
            too_deep = "." + "/*" * (min(call.max_depth, globs.MOST_DEPTH) + 1)
            call = call._replace(exclude=(*call.exclude, too_deep, *(f"!{each}" for each in named)), max_depth=None)
        return call._replace(pattern=(*call.pattern, *named), path=folders)

    async def _matches(self, call: Call, file: Match) -> bool:
        """Whether the call would list a file, if it searched the file's folder."""
        only_this = ("./*", f"!./{escape(file.name)}", *(each for each in call.exclude if each[0] != "!"))
        in_its_folder = call._replace(path=(os.path.dirname(file.path),), exclude=only_this, max_depth=1)
        result = await self._find(in_its_folder, {"order": "none", "limit": 10, "respect_git_ignore": False})
        return file.path in result.paths

    async def probe(self, call: Call, **overrides: Unpack[FindOptions]) -> Result | None:
        """Run a call that the model did not make. None means that it was refused. It may raise `OutOfTime`."""
        if not self._time_left():
            raise OutOfTime
        try:
            result = await self.run(call, **overrides)
        except _REFUSALS:
            return None
        if result.timed_out and result.total is None and not result:
            raise OutOfTime
        return result

    async def works(self, call: Call) -> bool:
        """Whether a call finds anything."""
        return bool(await self.probe(call, order="none", limit=1))

    async def entries_matching(self, call: Call, pattern: str, most: int) -> tuple[str, ...]:
        """The folders and files of the workspace that match a pattern, as entries of `path`. Past `most`, none."""
        everywhere = call.looking_for(pattern, f"{pattern}/")._replace(path=())
        result = await self.probe(everywhere, order="path", limit=most)
        if result is not None and result.total is None:
            raise OutOfTime
        return tuple(map(self.workspace.addressable, result.paths)) if result and not result.truncated else ()

    def suggestion(self, call: Call) -> str | None:
        """A sentence that suggests a call whose matches have been seen, unless it would name the host's path."""
        text = self.workspace.without_root(call)._replace(offset=0).as_json(self._defaults)
        return f"Try {text}" if self.workspace.scrubbed(text) == text else None

    async def first_that_works(self, *calls: Call) -> str | None:
        """The suggestion for the first of some calls that finds something."""
        for call in calls:
            if await self.works(call):
                return self.suggestion(call)
        return None

    async def nearest(self, call: Call, text: str, limit: int, folders: bool = False) -> list[Match]:
        """The files, or folders, that the call could find and whose names are most like a text."""
        options = self._selection(call)
        options["kind"] = "dir" if folders else "file"
        with suppress(*_REFUSALS):
            if self._blocks:
                return list(self.scanner.nearest_sync(text, limit, **options))
            return list(await self.scanner.nearest(text, limit, **options))
        return []

    async def kept(self, call: Call, paths: Sequence[str], **overrides: Unpack[FilterOptions]) -> list[str]:
        """Those of some paths that a call's patterns match. It raises `OutOfTime` if that cannot be told."""
        if not (paths and call.pattern):
            return []
        options: FilterOptions = {**self._selection(call), "kind": "any", **overrides}
        try:
            if self._blocks:
                return self.scanner.filter_sync(paths, call.pattern, **options)
            return await self.scanner.filter(paths, call.pattern, **options)
        except _REFUSALS:  # A timeout is among these.
            raise OutOfTime from None

    async def explain(self, path: str) -> Explanation | None:
        """Explain an absolute path. None means that it was refused. It may raise `OutOfTime`."""
        try:
            if self._blocks:
                return self.scanner.explain_sync(path, respect_search_rules=True, timeout=self._time_left())
            return await self.scanner.explain(path, respect_search_rules=True, timeout=self._time_left())
        except TimeoutError:
            raise OutOfTime from None
        except (*_REFUSALS, ValueError):
            return None

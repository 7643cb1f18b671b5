"""Tries what a pattern that found nothing was probably meant to be."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from aioglob._model.results import Result
from aioglob._tool import endings, globs, slips
from aioglob._tool.call import Call
from aioglob._tool.inquiry import Inquiry
from aioglob._tool.slips import Repair, Rewrite
from aioglob._tool.wording import listed_changes, quoted_all
from aioglob._tool.workspace import is_absolute, with_forward_slashes

_MOST_REPAIRS = 16


class Attempt(NamedTuple):
    """A call that was run, and what it found."""

    call: Call
    result: Result


def _without_prefix(pattern: str, folders: Sequence[str]) -> str:
    """Drop the longest end of a searched folder's path that the pattern starts with."""
    segments = pattern.removeprefix("./").split("/")
    for length in range(min(len(folders), len(segments)), 0, -1):
        if segments[:length] == list(folders[-length:]):
            return "/".join(segments[length:]) or "**"
    return pattern


def _contents(pattern: str) -> list[str]:
    is_name = not re.search(r"[*?]", pattern.rstrip("/").rpartition("/")[2]) and not globs.is_negated(pattern)
    return [pattern.rstrip("/") + "/**" if is_name else pattern]


def _at_any_depth(pattern: str) -> list[str]:
    is_bare = "/" not in pattern.rstrip("/") and not globs.is_negated(pattern)
    return ["**/" + pattern if is_bare and pattern.rstrip("/") not in (".", "..", "*", "**", "~") else pattern]


_CONTENTS = Rewrite("listed the folder's contents", _contents)
_DEEP = Rewrite("searched at any depth", _at_any_depth)


def _candidates(patterns: tuple[str, ...], searched: Sequence[str]) -> Iterator[Repair]:
    """Repairs of the text alone, the likeliest first. `searched` has the searched folders."""
    folders = [endings.names_of(with_forward_slashes(folder)) for folder in searched]
    repeat = Rewrite(
        "dropped the part that repeats the searched folder",
        lambda pattern: [min((_without_prefix(pattern, names) for names in folders), key=len)],
    )
    plans: list[list[Rewrite]] = [
        [],
        [slips.BRACKETS],
        [slips.ANY_SPACE],
        [repeat],
        [slips.DIFF_PREFIX],
        [_CONTENTS],
        [_DEEP],
        [slips.BRACKETS, _DEEP],
        [slips.ANY_SPACE, _DEEP],
        [repeat, _CONTENTS],
        [repeat, _DEEP],
        [slips.DIFF_PREFIX, repeat],
        [_DEEP, _CONTENTS],
    ]
    typed = Repair(patterns)
    # A slip may be none: a name can hold a comma, and a backslash can escape. So each is also tried alone.
    starts = [slips.tidied(patterns), typed, *map(typed.after, slips.OF_GLOBS)]
    starts = list(slips.distinct(starts, ()))
    return slips.distinct((start.after(*plan) for plan in plans for start in starts), patterns)


class PatternRepairs:
    """The repairs of one call's patterns. A repair is announced in `notes` once it has found something."""

    def __init__(self, inquiry: Inquiry, call: Call, notes: list[str]) -> None:
        self._inquiry = inquiry
        self._call = call
        self._notes = notes
        self._tidy = slips.tidied(call.pattern)
        self.meant = inquiry.workspace.without_root(call._replace(pattern=self._tidy.texts))
        """The call without its slips of spelling."""
        self.empty: list[Attempt] = []
        """The repairs that were tried and found nothing."""

    async def _attempt(self, repair: Repair, path: tuple[str, ...] | None = None) -> Attempt | None:
        call = self._call._replace(pattern=repair.texts, path=self._call.path if path is None else path)
        if self._inquiry.workspace.is_relative:
            call = self._inquiry.workspace.without_root(call)
        result = await self._inquiry.guess(call, tally=True)
        if result is None:
            return None
        if not result:
            self.empty.append(Attempt(call, result))
            return None
        self._notes.append(
            f"Nothing matched {quoted_all(self._call.pattern)} as typed, so"
            f" {quoted_all(call.pattern)} was used: {listed_changes(repair.changes)}."
        )
        return Attempt(call, result)

    async def of_spelling(self) -> Attempt | None:
        """Undo the slips that show in the text."""
        files = {file.path for files in self._inquiry.files.values() for file in files}
        searched = self._inquiry.workspace.searched(self._call)
        folders = [os.path.dirname(path) if path in files else path for path in searched]
        for repair in islice(_candidates(self._call.pattern, folders), _MOST_REPAIRS):
            attempt = await self._attempt(repair)
            if attempt:
                return attempt
        return None

    async def of_a_missing_start(self) -> Attempt | None:
        """Complete `core/src/*.ts`, if `core/src` is not there and just one folder ends that way."""
        inquiry = self._inquiry
        meant = Repair(self.meant.pattern, self._tidy.changes)
        for repair in slips.distinct([meant, meant.after(slips.DIFF_PREFIX)], ()):
            starts = [globs.start_of(pattern.removeprefix("./")) for pattern in repair.texts]
            folders = starts[0].folders
            if not folders or is_absolute(folders) or any(start.folders != folders for start in starts):
                continue
            if await inquiry.works(self._call.looking_for(f"{folders}/")):
                return None
            folder = await endings.only_one_ending_in(inquiry, self._call, f"{folders}/")
            if folder is None:
                continue
            # With `path`, a relative pattern would start there, so only an absolute one is sure to be right.
            whole = globs.escaped_path(folder.path) if self._call.path else inquiry.workspace.pattern_for(folder.path)
            change = "only one folder ends that way"
            completed = Repair(tuple(f"{whole}/{start.rest}" for start in starts), (*repair.changes, change))
            return await self._attempt(completed) or await self._attempt(completed.after(_CONTENTS))
        return None

    async def of_a_leading_slash(self) -> Attempt | None:
        """Read `/src/*.py` as the workspace's `src/*.py`."""
        relative = self._tidy.after(slips.LEADING_SLASH)
        if relative == self._tidy:
            return None
        for path in dict.fromkeys([self._call.path, ()]):
            for repair in slips.distinct([relative, relative.after(_CONTENTS)], ()):
                # Without `path`, the pattern must still start inside it, or the search would grow wider.
                if path == self._call.path or all(map(self._starts_in_path, repair.texts)):
                    attempt = await self._attempt(repair, path)
                    if attempt:
                        return attempt
        return None

    def _starts_in_path(self, pattern: str) -> bool:
        workspace = self._inquiry.workspace
        searched = tuple(os.path.join(folder, "") for folder in workspace.searched(self._call))
        return any(os.path.join(place, "").startswith(searched) for place in workspace.places(pattern))

    async def of_a_foreign_path(self) -> Attempt | None:
        """Find the file that a path from another machine names, if its ending leaves no doubt."""
        path = self.foreign_path()
        if path is None or re.search(r"[*?{]|/$", path):
            return None
        ending = await endings.longest_ending(self._inquiry, self._call, path)
        if not ending.is_certain:
            return None
        pattern = self._inquiry.workspace.pattern_for(ending.matches[0].path)
        return await self._attempt(Repair((pattern,), (*self._tidy.changes, "only one file ends that way")), path=())

    def foreign_path(self) -> str | None:
        """The call's one pattern, if it is an absolute path that is not in the workspace."""
        first, *others = self._tidy.texts
        is_foreign = is_absolute(first) and self._inquiry.workspace.relative(first) is None
        return first if is_foreign and not others else None

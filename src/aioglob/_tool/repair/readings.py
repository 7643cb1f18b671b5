"""The readings of a call that differ from the typed call only by its slips of spelling.

A *reading* is a call that the model may have meant. If a call finds nothing as typed, its readings are tried in turn,
and the first that finds something is the answer. The readings here come first, since a slip has only one meaning.
The readings in `guesses.py` follow.
"""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from aioglob._tool.repair import spelling
from aioglob._tool.repair.queries import Queries
from aioglob._tool.repair.spelling import Rewrite, Spelled
from aioglob._tool.request import globs
from aioglob._tool.request.arguments import MOST_PATHS, NO_VALUE
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace, with_forward_slashes


class Reading(NamedTuple):
    """A call that may have been meant, and the changes that led to it."""

    call: Call
    changes: tuple[str, ...] = ()

    def with_patterns(self, spelled: Spelled) -> "Reading":
        """This reading with other patterns."""
        return Reading(self.call._replace(pattern=spelled.texts), self.changes + spelled.changes)

    def with_path(self, spelled: Spelled) -> "Reading":
        """This reading with another `path`, in which no entry is repeated."""
        path = tuple(dict.fromkeys(spelled.texts))
        return Reading(self.call._replace(path=path), self.changes + spelled.changes)

    def after(self, *rewrites: Rewrite) -> "Reading":
        """This reading with its patterns rewritten."""
        return self.with_patterns(Spelled(self.call.pattern).after(*rewrites))

    def variants(self) -> list["Reading"]:
        """This reading, and a rewrite for each slip that looks like a good glob, such as `[id].tsx`."""
        return [
            self,
            self.after(spelling.BRACKETS),
            self.after(*spelling.SPACES),
            self.after(spelling.CHOICES_AFTER_A_STAR),
        ]


async def with_missing_paths_replaced(
    queries: Queries, reading: Reading, replace: Callable[[Queries, Call, str], Awaitable[Spelled]]
) -> Reading:
    """Put what `replace` gives in place of each entry of `path` that cannot be searched."""
    paths: list[str] = []
    changes: list[str] = []
    for path in reading.call.path:
        if await queries.can_search(reading.call, path):
            paths.append(path)
        else:
            replacement = await replace(queries, reading.call, path)
            paths += replacement.texts
            changes += replacement.changes
    return reading.with_path(Spelled(tuple(paths), tuple(changes)))


def pattern_for(path: str) -> Spelled:
    """Make the one pattern that matches an entry of `path`, and that forgives a wrong kind of space."""
    pattern = globs.escape(path.rstrip("/").removeprefix("./"))
    return Spelled((pattern,)).after(*spelling.SPACES)


async def with_path_repaired(queries: Queries, typed: Call) -> Reading:
    """Undo the slips in a call's `path`."""
    reading = await with_missing_paths_replaced(queries, Reading(typed), _repaired_path)
    root_by_name = _root_by_name(queries.workspace, queries.workspace.roots, with_forward_slashes)
    return reading.with_path(Spelled(reading.call.path).after(root_by_name))


def with_patterns_repaired(queries: Queries, reading: Reading) -> Reading:
    """Undo the slips in a reading's patterns. The result is called the *tidy* reading, and guesses start from it."""
    workspace = queries.workspace
    tidy = reading.with_patterns(spelling.tidied(reading.call.pattern))
    root_by_name = _root_by_name(workspace, workspace.searched(tidy.call), globs.escaped_path)
    return tidy.after(root_by_name, _without_repeated_path(queries, tidy.call))


def with_roots_as_their_contents(workspace: Workspace, reading: Reading) -> Reading:
    """Read `.` or a root's path as the folder's contents. No query lists the folder that it starts in."""

    def apply(pattern: str) -> list[str]:
        is_a_start = globs.last_segment(pattern) in (".", "..") or workspace.relative(pattern) == "."
        return spelling.CONTENTS.apply(pattern) if is_a_start else [pattern]

    return reading.after(Rewrite(spelling.CONTENTS.change, apply))


async def split_at_spaces(queries: Queries, reading: Reading) -> Reading | None:
    """Read `*.c *.h` as a list. The result is None if a pattern is more likely one name, as `my notes.md` is."""
    as_a_list = reading.after(Rewrite(spelling.SPLIT_THE_LIST, lambda text: spelling.items_of(text, " ")))
    words = as_a_list.call.pattern
    if as_a_list == reading or not globs.is_short(words):
        return None
    for word in words:
        if not word.strip("*/"):  # The star in `* AM.png` is part of a name. By itself it would match everything.
            return None
        ends_as_a_pattern_does = re.search(r"\.[^/]+$|[*/}]$", word)
        is_a_name = reading.call.looking_for(word)._replace(with_folders=True)
        if not (ends_as_a_pattern_does or await queries.finds_something(is_a_name)):
            return None
    return as_a_list


def spellings(queries: Queries, path_repaired: Reading, tidy: Reading) -> list[Reading]:
    """List the readings to try, from the least changed to the most changed."""

    def without_leading_slash(pattern: str) -> list[str]:
        return [pattern.lstrip("/") if queries.workspace.is_from_elsewhere(pattern) else pattern]

    from_the_root = tidy.after(Rewrite(spelling.LEADING_SLASH, without_leading_slash))
    if from_the_root != tidy:
        from_the_root = from_the_root.after(_without_repeated_path(queries, tidy.call))
    # What looks like a slip may be right, since a name can hold a comma. So at first only the wrapping is removed.
    unwrapped = path_repaired.after(*spelling.WRAPPING)
    return [variant for reading in (path_repaired, unwrapped, tidy, from_the_root) for variant in reading.variants()]


async def _repaired_path(queries: Queries, call: Call, typed: str) -> Spelled:
    """Find a spelling of an entry of `path` that exists. Failing that, give the entry without its slips."""
    as_typed = Spelled((typed,))
    tidy = as_typed.after(*spelling.FOR_PATHS)
    (path,) = tidy.texts
    if path in NO_VALUE or not path.strip("\"'` "):
        return Spelled((), ("left out a path that stands for none",))

    unwrapped = as_typed.after(*spelling.WRAPPING)
    from_the_root = tidy.after(Rewrite(spelling.LEADING_SLASH, lambda text: [text.lstrip("/") or "."]))
    as_a_list = as_typed.after(spelling.LIST, *spelling.FOR_PATHS)
    for candidate in (unwrapped, tidy, from_the_root, as_a_list):
        if len(candidate.texts) <= MOST_PATHS:
            can_be_searched = [await queries.can_search(call, text) for text in candidate.texts]
            if any(can_be_searched):
                return candidate

    with_any_spaces = pattern_for(path)
    if with_any_spaces.changes:
        entries = await queries.entries_matching(call, with_any_spaces.texts[0], most=1)
        if entries:
            return Spelled(entries, tidy.changes + with_any_spaces.changes)
    return tidy


def _root_by_name(workspace: Workspace, searched: Sequence[str], spell: Callable[[str], str]) -> Rewrite:
    """Among several roots, read `web/src` as `src` in the root named `web`, if that is inside a searched folder.

    `spell` writes a path of the system as the rewritten texts do, which are either paths or patterns.
    """

    def is_searched(path: str) -> bool:
        return any(f"{path}/".startswith(f"{spell(folder)}/") for folder in searched)

    def in_named_roots(text: str) -> list[str]:
        first, slash, rest = text.removeprefix("./").partition("/")
        paths = [spell(root) + slash + rest for root in workspace.roots if os.path.basename(root) == first]
        return [path for path in paths if is_searched(path)]

    def apply(text: str) -> list[str]:
        choices = globs.alternatives((text,)) if len(workspace.roots) > 1 else []
        if not any(in_named_roots(choice) for choice in choices):
            return [text]
        texts = []
        for choice in choices:
            texts += in_named_roots(choice) or [choice]
        return texts

    return Rewrite("read the first folder as the root of that name", apply)


def _without_repeated_path(queries: Queries, call: Call) -> Rewrite:
    """Read `src/*.py` with the `path` `src` as `*.py`. If `path` had several entries, that would widen the search."""
    folders = []
    if len(call.path) == 1:
        folders = queries.workspace.searched(call)
        if call.path[0] in queries.files:
            folders = [os.path.dirname(file) for file in folders]

    def apply(pattern: str) -> list[str]:
        for folder in folders:
            rest = queries.workspace.below(folder, pattern)
            if rest is not None:
                return [rest or "**"]
        return [pattern]

    return Rewrite(spelling.REPEATS_PATH, apply)

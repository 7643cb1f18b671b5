"""The three readings of a call that finds nothing as typed: its spelling, deeper and shorter.

Each gives the calls that it could mean, and the first of those that finds something is the answer. Spelling has one
meaning. The other two are guesses, which start from that spelling and are announced as guesses.
"""

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from aioglob._model.errors import OutsideRootError
from aioglob._one_shot import escape
from aioglob._tool.repair import spelling
from aioglob._tool.repair.queries import Searcher
from aioglob._tool.repair.spelling import Rewrite, Spelled
from aioglob._tool.request import globs
from aioglob._tool.request.arguments import MOST_PATHS, NOTHING
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace, is_absolute, relative_pattern, with_forward_slashes

OF_A_DEPENDENCY = re.compile(r"^(site-packages|dist-packages|node_modules)$|\d\.\d|@v?\d", re.IGNORECASE)
"""A folder that shows a file to be a dependency's. Without it, the rest of the path could name a project's file."""


class Proposal(NamedTuple):
    """A call that may have been meant, and the changes that led to it."""

    call: Call
    changes: tuple[str, ...] = ()

    def with_patterns(self, spelled: Spelled) -> "Proposal":
        """The same with other patterns."""
        return Proposal(self.call._replace(pattern=spelled.texts), self.changes + spelled.changes)

    def with_path(self, spelled: Spelled) -> "Proposal":
        """The same with another `path`."""
        return Proposal(self.call._replace(path=tuple(dict.fromkeys(spelled.texts))), self.changes + spelled.changes)

    def after(self, *rewrites: Rewrite) -> "Proposal":
        """The same with its patterns rewritten."""
        return self.with_patterns(Spelled(self.call.pattern).after(*rewrites))

    def variants(self) -> list["Proposal"]:
        """Itself, and the spellings that only a query can tell from what the text says anyway."""
        return [self, self.after(spelling.BRACKETS), self.after(*spelling.SPACES), self.after(spelling.CONTENTS)]


async def is_there(searcher: Searcher, call: Call, path: str) -> bool:
    """Whether an entry of `path` can be searched."""
    with suppress(OutsideRootError):
        return await searcher.has(call, path)
    return False


async def _with_missing_paths_replaced(
    searcher: Searcher, proposal: Proposal, replace: Callable[[Searcher, Call, str], Awaitable[Spelled | None]]
) -> Proposal:
    paths: list[str] = []
    changes: list[str] = []
    for path in proposal.call.path:
        new = None if await is_there(searcher, proposal.call, path) else await replace(searcher, proposal.call, path)
        paths += new.texts if new else [path]
        changes += new.changes if new else ()
    return proposal.with_path(Spelled(tuple(paths), tuple(changes)))


def _pattern_for(path: str) -> Spelled:
    return Spelled((escape(path.rstrip("/").removeprefix("./")),)).after(*spelling.SPACES)


async def _spelled_path(searcher: Searcher, call: Call, typed: str) -> Spelled:
    tidy = Spelled((typed,)).after(*spelling.OF_PATHS)
    (path,) = tidy.texts
    if path in NOTHING or not path.strip("\"'` "):
        return Spelled((), ("left out a path that stands for none",))
    from_the_root = Rewrite(spelling.LEADING_SLASH, lambda text: [text.lstrip("/") or "."])
    others = tidy.after(from_the_root), Spelled((typed,)).after(spelling.COMMAS, *spelling.OF_PATHS)
    for each in (Spelled((typed,)).after(*spelling.WRAPPING), tidy, *others):
        if len(each.texts) <= MOST_PATHS and any([await is_there(searcher, call, text) for text in each.texts]):
            return each
    (pattern,), changes = _pattern_for(path)
    with_other_spaces = await searcher.entries_matching(call, pattern, 1) if changes else ()
    return Spelled(with_other_spaces, tidy.changes + changes) if with_other_spaces else tidy


def _in_its_root(workspace: Workspace, searched: Sequence[str], spell: Callable[[str], str]) -> Rewrite:
    """Among several roots, read `web/src` as lying in the root `web`, if that is inside a searched folder."""

    def places(text: str) -> list[str]:
        first, slash, rest = text.removeprefix("./").partition("/")
        paths = [spell(root) + slash + rest for root in workspace.roots if os.path.basename(root) == first]
        return [path for path in paths if any(f"{path}/".startswith(f"{spell(each)}/") for each in searched)]

    def apply(text: str) -> list[str]:
        choices = globs.alternatives((text,)) if len(workspace.roots) > 1 else []
        return [path for each in choices for path in places(each) or [each]] if any(map(places, choices)) else [text]

    return Rewrite("read the first folder as the root of that name", apply)


def _without_repeated_path(searcher: Searcher, call: Call) -> Rewrite:
    """Read `src/*.py` with the `path` `src` as `*.py`. With several entries, that would widen the search."""
    searched = searcher.workspace.searched(call) if len(call.path) == 1 else []
    folders = list(map(os.path.dirname, searched)) if searched and call.path[0] in searcher.files else searched

    def apply(pattern: str) -> list[str]:
        rests = [searcher.workspace.below(folder, pattern) for folder in folders]
        return [next((rest or "**" for rest in rests if rest is not None), pattern)]

    return Rewrite(spelling.REPEATS_PATH, apply)


async def with_path_spelled(searcher: Searcher, typed: Call) -> Proposal:
    """Undo the slips of spelling in a call's `path`."""
    proposal = await _with_missing_paths_replaced(searcher, Proposal(typed), _spelled_path)
    in_its_root = _in_its_root(searcher.workspace, searcher.workspace.roots, with_forward_slashes)
    return proposal.with_path(Spelled(proposal.call.path).after(in_its_root))


def with_patterns_spelled(searcher: Searcher, in_its_path: Proposal) -> Proposal:
    """Undo those in its patterns too. Every guess starts from this."""
    tidy, workspace = in_its_path.with_patterns(spelling.tidied(in_its_path.call.pattern)), searcher.workspace
    in_its_root = _in_its_root(workspace, workspace.searched(tidy.call), globs.escaped_path)
    return tidy.after(in_its_root, _without_repeated_path(searcher, tidy.call))


def spellings(searcher: Searcher, in_its_path: Proposal, tidy: Proposal) -> list[Proposal]:
    """The calls that differ from the typed one only by its slips."""

    def from_the_root(pattern: str) -> list[str]:
        return [pattern.lstrip("/") if searcher.workspace.is_from_elsewhere(pattern) else pattern]

    rooted = tidy.after(Rewrite(spelling.LEADING_SLASH, from_the_root))
    if rooted != tidy:
        rooted = rooted.after(_without_repeated_path(searcher, tidy.call))
    # A slip may be none, since a name can hold a comma. So at first only what is around the patterns is removed.
    starts = [in_its_path, in_its_path.after(*spelling.WRAPPING), tidy, rooted]
    return [variant for start in starts for variant in start.variants()]


async def _deeper_path(searcher: Searcher, call: Call, path: str) -> Spelled | None:
    deep = f"**/{_pattern_for(path).texts[0]}"
    found = await searcher.entries_matching(call, deep, MOST_PATHS) if _is_plain(path) else ()
    return Spelled(found, ("looked for path at any depth",)) if found else None


def _is_plain(text: str) -> bool:
    """Whether a pattern or path simply goes down from where it starts."""
    names = text.split("/")
    return not (is_absolute(text) or globs.is_negated(text) or names[0] in ("~", "**") or ".." in names)


async def _deeper(searcher: Searcher, tidy: Proposal) -> list[Proposal]:
    moved = await _with_missing_paths_replaced(searcher, tidy, _deeper_path)
    if moved != tidy:
        return moved.variants()
    patterns = []
    for pattern in tidy.call.pattern:
        firsts = [each.partition("/")[0] for each in globs.alternatives((pattern,)) if "/" in each.rstrip("/")]
        has_its_folder = firsts and await searcher.works(tidy.call.looking_for(*(f"{first}/" for first in firsts)))
        is_anchored = has_its_folder or not _is_plain(pattern) or pattern.split("/")[0] == "."
        patterns.append(pattern if is_anchored else f"**/{pattern}")
    deep = tidy.with_patterns(Spelled(tuple(patterns), ("searched at any depth",)))
    return deep.variants() if deep.call != tidy.call else []


def endings(path: str) -> Iterator[str]:
    """What is left of a path from elsewhere as one leading folder after another is dropped."""
    names = [name for name in re.sub(r"^(~|[A-Za-z]:)", "", path).split("/") if name not in ("", ".")]
    while len(names) > 1 and ".." not in names and not OF_A_DEPENDENCY.search(names.pop(0)):
        yield "/".join(names)


def _shortened(workspace: Workspace, text: str) -> list[str]:
    """The paths from the root that a pattern or `path` may stand for, the longest first."""
    if is_absolute(text) or text.startswith("~/"):
        is_a_path = workspace.is_from_elsewhere(text) and not re.search(r"[*?{]", text)
        return list(endings(text)) if is_a_path else []
    first, _, rest = text.removeprefix("./").partition("/")
    if [first] == list(map(os.path.basename, workspace.roots)):
        return [rest or "."]
    return [rest] if first in ("a", "b") and rest else []


async def _shorter_path(searcher: Searcher, call: Call, path: str) -> Spelled | None:
    """One that lies outside the roots stays as it is, since it may be another worktree."""
    for rest in () if searcher.workspace.is_from_elsewhere(path) else _shortened(searcher.workspace, path):
        if await is_there(searcher, call, rest):
            return Spelled((rest,), ("dropped the leading folders of path",))
    return None


async def _shorter(searcher: Searcher, tidy: Proposal) -> list[Proposal]:
    moved = await _with_missing_paths_replaced(searcher, tidy, _shorter_path)
    workspace, proposals = searcher.workspace, moved.variants() if moved != tidy else []

    def from_the_root(rest: str, is_foreign: bool) -> str | None:
        """The pattern for a path from the root, unless that lies outside `path`."""
        if is_foreign:  # At least one folder must be left, so a lone name can only be that of a folder.
            rest = relative_pattern(escape(rest)) + ("" if "/" in rest else "/**")
        below = [workspace.below(folder, rest, may_be_a_root=True) for folder in workspace.searched(moved.call)]
        return below[0] if len(set(below)) == 1 else None

    choices = [
        [from_the_root(rest, workspace.is_from_elsewhere(pattern)) for rest in _shortened(workspace, pattern)]
        for pattern in tidy.call.pattern
    ]
    for step in range(max(map(len, choices))):
        pairs = zip(tidy.call.pattern, choices, strict=True)
        patterns = tuple((own[min(step, len(own) - 1)] if own else None) or pattern for pattern, own in pairs)
        proposals += moved.with_patterns(Spelled(patterns, ("dropped the leading folders",))).variants()
    return proposals


GUESSES = (_deeper, _shorter)
"""The readings that may be wrong, in the order in which they are tried."""

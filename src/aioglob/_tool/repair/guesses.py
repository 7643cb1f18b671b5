"""The readings that may be wrong: what the model asked for lies deeper, or has too many leading folders.

Each guess starts from the tidy reading, which has no slips left, and the answer announces it as a guess.
"""

import os
import re

from aioglob._tool.repair.queries import Queries
from aioglob._tool.repair.readings import Reading, pattern_for, with_missing_paths_replaced
from aioglob._tool.repair.spelling import Spelled
from aioglob._tool.request import globs
from aioglob._tool.request.arguments import MOST_PATHS
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace, is_absolute, relative_pattern

_DEPENDENCY_FOLDER = re.compile(rf"{globs.PACKAGE_FOLDER.pattern}|\d\.\d|@v?\d", re.IGNORECASE)
"""The name of a folder that holds a dependency's files, such as `node_modules` or `serde-1.0.1`."""


async def deeper(queries: Queries, tidy: Reading) -> list[Reading]:
    """Look for a missing `path` at any depth. If that changes nothing, look for the patterns at any depth."""
    moved = await with_missing_paths_replaced(queries, tidy, _deeper_path)
    if moved != tidy:
        return moved.variants()
    patterns = [await _deeper_pattern(queries, tidy.call, pattern) for pattern in tidy.call.pattern]
    deep = tidy.with_patterns(Spelled(tuple(patterns), ("searched at any depth",)))
    return deep.variants() if deep.call != tidy.call else []


async def _deeper_path(queries: Queries, call: Call, path: str) -> Spelled:
    if goes_straight_down(path):
        (pattern,) = pattern_for(path).texts
        entries = await queries.entries_matching(call, f"**/{pattern}", most=MOST_PATHS)
        if entries:
            return Spelled(entries, ("looked for path at any depth",))
    return Spelled((path,))


async def _deeper_pattern(queries: Queries, call: Call, pattern: str) -> str:
    """Read `shop/*.py` as `**/shop/*.py`, unless `shop` exists or the pattern says where it starts."""
    with_folders = [choice for choice in globs.alternatives((pattern,)) if "/" in choice.rstrip("/")]
    first_folders = [choice.split("/")[0] + "/" for choice in with_folders]
    if first_folders and await queries.finds_something(call.looking_for(*first_folders)):
        return pattern
    return f"**/{pattern}" if may_lie_deeper(pattern) else pattern


def may_lie_deeper(pattern: str) -> bool:
    """Whether `**/` can be put before a pattern. A pattern such as `./src/*` or `/src/*` says where it starts."""
    return goes_straight_down(pattern) and pattern.split("/")[0] != "."


def goes_straight_down(text: str) -> bool:
    """Whether a pattern or path is relative and not negated, and has no leading `~` or `**` and no `..`."""
    names = text.split("/")
    return not (is_absolute(text) or globs.is_negated(text) or names[0] in ("~", "**") or ".." in names)


async def shorter(queries: Queries, tidy: Reading) -> list[Reading]:
    """Drop the leading folders of a missing `path`, and then of the patterns, one more folder at each step."""
    moved = await with_missing_paths_replaced(queries, tidy, _shorter_path)
    readings = moved.variants() if moved != tidy else []
    # Each pattern has a list of forms: itself, and then ever shorter forms.
    all_forms = [[pattern, *_shorter_patterns(queries.workspace, moved.call, pattern)] for pattern in tidy.call.pattern]
    for step in range(1, max(len(forms) for forms in all_forms)):
        patterns = tuple(forms[step] if step < len(forms) else forms[-1] for forms in all_forms)
        readings += moved.with_patterns(Spelled(patterns, ("dropped the leading folders",))).variants()
    return readings


async def _shorter_path(queries: Queries, call: Call, path: str) -> Spelled:
    if not queries.workspace.is_from_elsewhere(path):  # A `path` outside the roots may be another worktree.
        for rest in _without_leading_folders(queries.workspace, path):
            if await queries.can_search(call, rest):
                return Spelled((rest,), ("dropped the leading folders of path",))
    return Spelled((path,))


def _shorter_patterns(workspace: Workspace, call: Call, pattern: str) -> list[str]:
    """The shorter forms of a pattern, relative to `path`. The pattern itself stands in for a form outside `path`."""
    searched = workspace.searched(call)
    forms = []
    for rest in _without_leading_folders(workspace, pattern):
        if workspace.is_from_elsewhere(pattern):
            is_a_lone_name = "/" not in rest
            rest = relative_pattern(globs.escape(rest))
            if is_a_lone_name:  # At least one folder must be left, so a lone name is taken for a folder.
                rest += "/**"
        in_each_folder = {workspace.below(folder, rest, folder_may_be_a_root=True) for folder in searched}
        form = in_each_folder.pop() if len(in_each_folder) == 1 else None
        forms.append(form or pattern)
    return forms


def _without_leading_folders(workspace: Workspace, text: str) -> list[str]:
    """The paths from the root that a pattern or `path` may stand for, the longest first."""
    if is_absolute(text) or text.startswith("~/"):
        is_a_foreign_path = workspace.is_from_elsewhere(text) and not re.search(r"[*?{]", text)
        return endings(text) if is_a_foreign_path else []
    first, _, rest = text.removeprefix("./").partition("/")
    if len(workspace.roots) == 1 and first == os.path.basename(workspace.roots[0]):
        return [rest or "."]
    is_from_a_diff = first in ("a", "b")
    return [rest] if is_from_a_diff and rest else []


def endings(path: str) -> list[str]:
    """Drop one leading folder after another from an absolute path: `/ci/src/a.py` gives `src/a.py` and `a.py`.

    A dependency's folder is never dropped, since the rest of the path could then name one of the project's own files.
    """
    without_home_or_drive = re.sub(r"^(~|[A-Za-z]:)", "", path)
    names = [name for name in without_home_or_drive.split("/") if name not in ("", ".")]
    if ".." in names:
        return []
    found = []
    while len(names) > 1 and not _DEPENDENCY_FOLDER.search(names[0]):
        names = names[1:]
        found.append("/".join(names))
    return found

"""The lines that save a second call: folders that match, matches that lie deeper, and agents' ignore files."""

import os
from collections.abc import Sequence

from aioglob._model.results import Result
from aioglob._one_shot import escape
from aioglob._tool import globs, slips
from aioglob._tool.call import Call
from aioglob._tool.inquiry import Inquiry
from aioglob._tool.wording import Examples, Note, sentences

_MOST_FOLDERS_NAMED = 4
_MOST_FOLDERS_SEEN = 100


async def matching_folders(inquiry: Inquiry, call: Call) -> list[Note]:
    """Name the folders that match a pattern for files, since the files in them may be what is wanted."""
    patterns = [
        f"{pattern}/"
        for pattern in globs.alternatives(call.pattern)
        if pattern.rpartition("/")[2] not in ("", "*", "**", ".", "..")
    ]
    if not patterns:
        return []
    for_folders = call._replace(pattern=(*patterns, *globs.negations(call.pattern)))
    result = await inquiry.guess(for_folders, order="path", limit=_MOST_FOLDERS_SEEN)
    if not result:
        return []
    highest = sorted(result, key=lambda folder: folder.relative.count("/"))[:_MOST_FOLDERS_NAMED]
    names = [inquiry.workspace.brief(folder.path) + "/" for folder in highest]
    count = result.total or len(result)
    return [Examples("Folders that match: {}.", names, count, f"{count} folder(s) match too.")]


async def contents_of_a_folder(inquiry: Inquiry, call: Call, result: Result) -> list[Note]:
    """A model that sends `src/` usually wants what is in it."""
    pattern = call.pattern[0]
    if not (pattern.endswith("/") and result.total == 1 and not globs.is_wild(pattern)):
        return []
    advice = await inquiry.suggestion(call._replace(pattern=(f"{pattern}*",)))
    return [f"A trailing slash asks for the folder itself, not for what is in it. {advice}"] if advice else []


def _at_any_depth(pattern: str) -> str:
    """`src/*.py` as `src/**/*.py`. A listing, and a path without wildcards, ask for no more than they say."""
    unglued = slips.GLUED_STARS.apply(pattern)[0]
    folder, slash, name = pattern.rpartition("/")
    is_definite = name in ("", "*") or "{" in folder or (slash and not globs.is_wild(name))
    if "**" in pattern or is_definite or globs.is_negated(pattern):
        return unglued
    return f"{folder}{slash}**/{name}"


async def deeper_matches(inquiry: Inquiry, call: Call, result: Result) -> list[Note]:
    """Say how many more a pattern like `*.py` would find at any depth."""
    deep = call._replace(pattern=tuple(map(_at_any_depth, call.pattern)))
    if deep == call or call.max_depth is not None or result.total is None or globs.for_folders(call.pattern):
        return []
    # A pattern that names an ignored file finds it, and the deep one does not. So they are counted together.
    both = await inquiry.guess(call._replace(pattern=call.pattern + deep.pattern), order="none", limit=None)
    more = len(both or ()) - result.total
    if both is None or more <= 0:
        return []
    amount = f"At least {more}" if both.total is None else str(more)
    return [sentences(f"{amount} more {'lies' if more == 1 else 'lie'} deeper.", inquiry.suggestion_of_proven(deep))]


async def ignore_files_in_force(inquiry: Inquiry, names: Sequence[str]) -> list[str]:
    """Say that a root has an ignore file for agents. The note is the same whatever that file hides."""
    if not names:
        return []
    ending = "may hide files from this tool, and no argument lifts that."
    visible = await inquiry.guess(Call(tuple(f"./{escape(name)}" for name in names), case_sensitive=True), order="path")
    if visible:
        return [f"The workspace's {', '.join(dict.fromkeys(file.name for file in visible))} {ending}"]
    # An ignore file may hide itself. It then shows only as the source of the rule that does so.
    places = [os.path.join(root, name) for root in inquiry.workspace.roots for name in names]
    if any(why.reason == "denied" and why.file for why in await inquiry.explain(places)):
        return [f"An ignore file of the workspace {ending}"]
    return []

"""The refusals of a `path` or pattern that no repair could save, each with a call that works if there is one."""

import os
from collections.abc import Sequence
from contextlib import suppress

from aioglob._model.match import Match
from aioglob._tool import endings, globs
from aioglob._tool.call import Call, Refusal
from aioglob._tool.inquiry import Inquiry, OutOfTime
from aioglob._tool.wording import quoted, sentences
from aioglob._tool.workspace import is_absolute

_MOST_TRIED = 8
_MOST_OFFERED = 5


async def is_outside_sparse_checkout(inquiry: Inquiry, places: Sequence[str]) -> bool:
    """Whether git tracks one of these absolute paths, but has left it off the disk."""
    return any(why.reason == "missing" and why.cause for why in await inquiry.explain(places[:_MOST_TRIED]))


def sparse_checkout_note(path: str) -> str:
    """The sentence for a path that `is_outside_sparse_checkout`."""
    return f"Git tracks {quoted(path)}, but it is outside the sparse checkout, so it is not on disk."


def _only_here(inquiry: Inquiry) -> str:
    return f"Only {inquiry.workspace.name()} can be searched."


async def _in_one_of(inquiry: Inquiry, call: Call, folders: Sequence[Match]) -> str | None:
    """Suggest the call in those of some folders where it finds something."""
    paths = [inquiry.workspace.addressable(folder.path) for folder in folders[:_MOST_TRIED]]
    fruitful = [path for path in paths if await inquiry.works(call._replace(path=(path,)))]
    if not fruitful:
        return None
    if any(map(globs.is_everything, call.pattern)):
        call = call._replace(pattern=("*",))
    return await inquiry.suggestion(call._replace(path=tuple(fruitful[:_MOST_OFFERED])))


async def _as_files(inquiry: Inquiry, call: Call, files: Sequence[Match]) -> str | None:
    patterns = [inquiry.workspace.pattern_for(file.path) for file in files[:_MOST_OFFERED]]
    return await inquiry.suggestion(call.looking_for(*patterns)._replace(path=())) if patterns else None


async def outside(inquiry: Inquiry, call: Call, typed: str, tidy: str) -> Refusal:
    """Refuse a `path` that leads outside the roots. `tidy` is that path without slips of spelling."""
    advice, near = None, []
    with suppress(OutOfTime):
        near = (await endings.longest_ending(inquiry, call, tidy, of_folders=True)).matches
        advice = await _in_one_of(inquiry, call, near)
        if not near:
            near = (await endings.longest_ending(inquiry, call, tidy)).matches
            advice = await _as_files(inquiry, call, near)
        advice = advice or await inquiry.suggestion(call._replace(path=()))
    message = sentences(f"{quoted(typed)} leads outside the roots.", _only_here(inquiry), advice)
    return Refusal("outside_root", message, near[:_MOST_OFFERED])


async def outside_pattern(inquiry: Inquiry, call: Call, cause: str) -> Refusal:
    """Refuse a call whose pattern or exclude leads outside the roots. `call` has no slips of spelling."""
    advice, near = None, []
    pattern = call.pattern[0]
    with suppress(OutOfTime):
        if len(call.pattern) == 1 and (is_absolute(pattern) or pattern.startswith(("~/", "../"))):
            if not globs.is_wild(pattern):
                near = (await endings.longest_ending(inquiry, call, pattern)).matches
                advice = await _as_files(inquiry, call, near)
            if not near:
                start = globs.start_of(pattern) if globs.is_wild(pattern) else globs.Start(pattern, "*")
                near = (await endings.longest_ending(inquiry, call, start.folders, of_folders=True)).matches
                inside = call._replace(pattern=(start.rest,), path=())
                advice = await _in_one_of(inquiry, inside, near)
                if not advice and start.rest != "*":
                    advice = await inquiry.suggestion(inside)
    return Refusal("outside_root", sentences(cause, _only_here(inquiry), advice), near[:_MOST_OFFERED])


async def not_a_folder(inquiry: Inquiry, call: Call, typed: str) -> Refusal:
    """Refuse a `path` that goes on below a file, or that names a socket or the like."""
    advice = None
    with suppress(OutOfTime):
        folder = os.path.dirname(typed.rstrip("/"))
        for path in (folder, os.path.dirname(folder)):
            advice = advice or await inquiry.suggestion(call._replace(path=(path,) if path else ()))
    return Refusal(
        "not_a_directory", sentences(f"path must be a folder or a file, and {quoted(typed)} is not.", advice)
    )


async def missing(inquiry: Inquiry, call: Call, typed: str, tidy: str) -> Refusal:
    """Refuse a `path` that is not there. `tidy` is that path without slips of spelling."""
    cause, advice = f"There is no folder {quoted(typed)}.", None
    near: list[Match] = []
    workspace, everywhere = inquiry.workspace, call._replace(path=())
    with suppress(OutOfTime):
        if await is_outside_sparse_checkout(inquiry, workspace.places(tidy)):
            return Refusal("not_found", sparse_checkout_note(typed))
        if globs.is_wild(tidy):
            joined = everywhere._replace(pattern=tuple(f"{tidy.rstrip('/')}/{pattern}" for pattern in call.pattern))
            advice = await inquiry.suggestion(joined)
            if advice:
                return Refusal("not_found", f"{cause} path takes no wildcards. {advice}")
        path = workspace.relative(tidy) or tidy
        near = await inquiry.nearest(everywhere.looking_for(), path, _MOST_OFFERED, folders=True)
        ending = await endings.longest_ending(inquiry, call, path, of_folders=True)
        if len(ending.matches) > 1 and ending.length == len(endings.names_of(path)):
            near = ending.matches
            cause += " Several folders end that way."
            advice = await _in_one_of(inquiry, call, near)
        else:
            if near:
                cause += f" The nearest name is {quoted(workspace.addressable(near[0].path))}."
            for folder in near:
                advice = advice or await _in_one_of(inquiry, call, [folder])
        if not near:
            near = await inquiry.nearest(everywhere.looking_for(), path, _MOST_OFFERED)
        advice = advice or await inquiry.suggestion(everywhere)
    return Refusal("not_found", sentences(cause, advice), near[:_MOST_OFFERED])

"""Finds out why a call came to nothing, and a call that works. Each suggestion is tried before it is made.

All that it knows comes from queries, so it cannot give away anything denied or outside the roots.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from aioglob._match.patterns import escape
from aioglob._model.errors import GlobError
from aioglob._model.match import Match
from aioglob._model.results import Explanation, Result
from aioglob._model.text import printable, shortened
from aioglob._tool.arguments import Call, quoted
from aioglob._tool.inquiry import Inquiry
from aioglob._tool.repairs import is_wild

_MOST_NAMES = 500  # comparing a name with its neighbours runs on the event loop
_MOST_DEPTH = 16


async def why_empty(inquiry: Inquiry, tried: Sequence[tuple[Call, Result]], meant: Call) -> str:
    """`tried` has the call as typed and each repair of it. `meant` is the call without slips of syntax."""
    for call, result in tried:
        if cause := await _hidden_matches(inquiry, call, result):
            return cause
    try:
        await inquiry.run(meant, order="none", limit=0)
    except GlobError as error:
        cause = f"With its syntax repaired, the pattern is refused: {printable(str(error))}."
        return f"{cause} {await _look_around(inquiry, meant, [])}"
    for cause, variant in _variants(meant):
        if await inquiry.works(variant):
            return f"{cause} Try {inquiry.suggest(variant)}"
    return await _missing_name(inquiry, meant) or await _nothing_there(inquiry, meant)


async def _hidden_matches(inquiry: Inquiry, call: Call, result: Result) -> str | None:
    wants_git = any(".git/" in pattern for pattern in call.pattern)
    if not result.ignored_files and all(path.endswith("/.git") and not wants_git for path in result.ignored_dirs):
        return None
    lifted = replace(call, respect_git_ignore=False)
    hidden = await inquiry.guess(lifted, order="none", limit=1) if call.respect_git_ignore else None
    if hidden:
        return f"{await _hiding_cause(inquiry, hidden.matches[0])} Try {inquiry.suggest(lifted)}"
    exclude = call.exclude if wants_git else (*call.exclude, ".git")
    if not (hidden := await inquiry.guess(lifted, order="none", limit=1, exclude=exclude, respect_skip_dirs=False)):
        return None
    match = hidden.matches[0]
    ending = "/" * (match.kind == "dir")
    working = replace(call, pattern=(escape(inquiry.addressable(match.path)) + ending,), path=None)
    if (folder := (await inquiry.explain(match.path)).at) and folder != match.path:
        names = tuple(
            "**/" + pattern.rstrip("/").rpartition("/")[2] + ending for pattern in call.pattern if pattern[0] != "!"
        )
        for patterns in (call.pattern, names):
            if await inquiry.works(inside := replace(call, pattern=patterns, path=inquiry.addressable(folder))):
                working = inside
                break
    return f"{await _hiding_cause(inquiry, match)} Try {inquiry.suggest(working)}"


async def _hiding_cause(inquiry: Inquiry, match: Match) -> str:
    why = await inquiry.explain(match.path)
    subject = f"{inquiry.shown(match.path)} matches, but"
    if why.at and why.at != match.path:
        subject += f" is in {inquiry.shown(why.at)}, which"
    if why.reason == "skipped":
        return f"{subject} is skipped unless it is named."
    return f"{subject} is git-ignored by {await _rule(inquiry, why)}."


async def _rule(inquiry: Inquiry, why: Explanation) -> str:
    if not (why.file and why.rule and inquiry.relative(why.file)):
        return "a rule outside the workspace"
    if (await inquiry.explain(why.file)).reason == "denied":
        return "a rule"
    return f"the rule {quoted(why.rule)} at {inquiry.shown(why.file)}:{why.line}"


def _variants(call: Call) -> Iterator[tuple[str, Call]]:
    if call.case_sensitive:
        yield "There are matches in another case.", replace(call, case_sensitive=False)
    included = tuple(pattern for pattern in call.pattern if pattern[0] != "!")
    if call.exclude or included != call.pattern:
        yield "Every match is excluded.", replace(call, pattern=included or ("**",), exclude=())
    if len(call.pattern) == 1 and "/" in (pattern := call.pattern[0]).strip("/") and pattern[0] != "!":
        folder, _, name = pattern.rpartition("/")
        if name and not folder.endswith("**"):
            yield "There are matches deeper down.", replace(call, pattern=(f"{folder}/**/{name}",))
        if not pattern.startswith(("**/", "/", "../")):
            yield "There are matches below another folder.", replace(call, pattern=(f"**/{pattern}",))
    if call.path:
        yield "There are matches outside this path.", replace(call, path=None)


async def _nearest(inquiry: Inquiry, call: Call, folders: Sequence[str], name: str, ending: str) -> str | None:
    """The name most like `name` among those in a folder. An `ending` of `/` asks for subfolders."""
    start = replace(call, pattern=("/".join([*folders, "*"]) + ending,), exclude=())
    found = await inquiry.guess(start, order="path", limit=_MOST_NAMES)
    names = {os.path.basename(match.path) for match in found or ()}
    by_folded = {other.lower(): other for other in sorted(names) if len(other) <= 64}
    close = get_close_matches(name.lower()[:64], by_folded, n=1)
    return by_folded[close[0]] if close else None


async def _first_missing(inquiry: Inquiry, call: Call, folders: Sequence[str]) -> int | None:
    for depth, name in enumerate(folders):
        way = replace(call, pattern=("/".join(folders[: depth + 1]) + "/",), exclude=())
        if name not in ("", ".", "..") and not await inquiry.works(way):
            return depth
    return None


def _inside_its_root(inquiry: Inquiry, call: Call, path: str) -> tuple[Call, str]:
    """An absolute path as one relative to the root that the returned call searches."""
    if path.startswith("/") and (relative := inquiry.relative(path)):
        root = path.removesuffix(relative).rstrip("/") or "/"
        return replace(call, path=root if len(inquiry.roots) > 1 else None), relative
    return call, path


async def _missing_name(inquiry: Inquiry, call: Call) -> str | None:
    call, pattern = _inside_its_root(inquiry, call, call.pattern[0])
    segments = pattern.split("/")
    named = next((at for at, segment in enumerate(segments) if is_wild(segment)), len(segments))
    if len(call.pattern) > 1 or pattern[0] in "!/" or named > _MOST_DEPTH:
        return None
    depth = await _first_missing(inquiry, call, segments[: min(named, len(segments) - 1)])
    if depth is None and (named < len(segments) or segments[-1] in ("", ".", "..")):
        return None
    what, ending, depth = ("file", "", named - 1) if depth is None else ("folder", "/", depth)
    cause = f"There is no {what} {quoted('/'.join(segments[: depth + 1]))}."
    if nearest := await _nearest(inquiry, call, segments[:depth], segments[depth], ending):
        cause += f" The nearest name is {quoted(nearest)}."
        corrected = replace(call, pattern=("/".join([*segments[:depth], escape(nearest), *segments[depth + 1 :]]),))
        if await inquiry.works(corrected):
            return f"{cause} Try {inquiry.suggest(corrected)}"
    return f"{cause} {await _look_around(inquiry, call, segments[:depth])}"


async def _nothing_there(inquiry: Inquiry, call: Call) -> str:
    return f"No file that can be listed has such a name. {await _look_around(inquiry, call, [])}"


async def _look_around(inquiry: Inquiry, call: Call, folders: Sequence[str]) -> str:
    everything = replace(call, pattern=("/".join([*folders, "**"]),), exclude=())
    if await inquiry.works(everything):
        return f"To see what is there, try {inquiry.suggest(everything)}"
    return "The folder holds no visible files."


async def why_no_path(inquiry: Inquiry, call: Call) -> str:
    """Advice for a `path` that does not exist."""
    assert call.path
    if is_wild(call.path):
        joined = replace(call, path=None, pattern=tuple(f"{call.path}/{pattern}" for pattern in call.pattern))
        if await inquiry.works(joined):
            return f"path takes no wildcards. Try {inquiry.suggest(joined)}"
    top, path = _inside_its_root(inquiry, replace(call, path=None), os.path.normpath(call.path))
    names = path.split("/")[:_MOST_DEPTH]
    folders = [escape(name) for name in names]
    depth = await _first_missing(inquiry, top, folders) or 0
    if nearest := await _nearest(inquiry, top, folders[:depth], names[depth], "/"):
        advice = f"The nearest name is {quoted('/'.join([*names[:depth], nearest]))}."
        corrected = replace(call, path=os.path.join(top.path or "", *names[:depth], nearest, *names[depth + 1 :]))
        if await inquiry.works(corrected):
            return f"{advice} Try {inquiry.suggest(corrected)}"
        return f"{advice} {await _look_around(inquiry, top, [*folders[:depth], escape(nearest)])}"
    elsewhere = replace(top, pattern=(f"**/{folders[-1]}/",), exclude=())
    if found := await inquiry.guess(elsewhere, order="path", limit=1):
        moved = replace(call, path=inquiry.addressable(found.matches[0].path))
        return f"There is one at {inquiry.shown(found.matches[0].path)}. Try {inquiry.suggest(moved)}"
    return await _look_around(inquiry, top, folders[:depth])


async def why_not_a_folder(inquiry: Inquiry, call: Call) -> str:
    assert call.path
    folder, name = os.path.split(call.path.rstrip("/"))
    for variant in (replace(call, path=folder or None), replace(call, path=folder or None, pattern=(escape(name),))):
        if await inquiry.works(variant):
            return f"Try {inquiry.suggest(variant)}"
    return "Send a folder as path, or omit it."


async def why_outside(inquiry: Inquiry, call: Call) -> str:
    """Models often write `/src` for the workspace's `src`."""
    advice = f"Only {printable(shortened(', '.join(inquiry.roots), 1000))} can be searched."
    inside = replace(
        call, path=call.path and (call.path.lstrip("/") or None), pattern=tuple(p.lstrip("/") for p in call.pattern)
    )
    if inside != call and await inquiry.works(inside):
        return f"{advice} Try {inquiry.suggest(inside)}"
    return f"{advice} Send a path and a pattern that stay inside."

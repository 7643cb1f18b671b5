"""Finds out why a call came to nothing, and a call that works. Each suggestion is tried before it is made."""

import os
import re
from collections.abc import Iterator, Sequence

from aioglob._model.errors import GlobError
from aioglob._model.match import Match
from aioglob._model.results import Explanation
from aioglob._model.text import printable
from aioglob._one_shot import escape
from aioglob._tool import globs, path_advice
from aioglob._tool.call import Call
from aioglob._tool.inquiry import Inquiry
from aioglob._tool.pattern_repairs import Attempt
from aioglob._tool.wording import quoted, sentences
from aioglob._tool.workspace import is_absolute

_MOST_DEPTH = 16
_MOST_OFFERED = 5
_MOST_PATTERNS = 2
_WILDCARD = r"(?<!\\)(?:[*?]++|\[[^\]]*+\])"


async def why_not_on_disk(inquiry: Inquiry, meant: Call) -> str | None:
    """Say so if what the pattern spells out is outside a sparse checkout."""
    for pattern in globs.alternatives(meant.pattern)[:3]:
        named = globs.unescaped(globs.start_of(pattern).folders if globs.is_wild(pattern) else pattern)
        places = [os.path.join(folder, named) for folder in inquiry.workspace.searched(meant)]
        if named and await path_advice.is_outside_sparse_checkout(inquiry, places):
            return path_advice.sparse_checkout_note(named)
    return None


async def why_empty(inquiry: Inquiry, tried: Sequence[Attempt], meant: Call, near: Sequence[Match]) -> str:
    """Name the cause of an empty answer.

    `tried` has the call as typed and each repair of it, `meant` is the call without slips of spelling, and
    `near` has the files with similar names.
    """
    for attempt in tried:
        cause = await _hidden_matches(inquiry, attempt)
        if cause:
            return cause
    try:
        await inquiry.run(meant, order="none", limit=0)
    except GlobError as error:
        return f"With its syntax repaired, the pattern is refused: {printable(str(error))}."
    for cause, variant in _variants(inquiry, meant):
        if await inquiry.works(variant):
            return sentences(cause, await inquiry.suggestion(variant))
    if any(attempt.result.problems for attempt in tried):
        return sentences("Nothing matched in the folders that could be read.", await _ask_for(inquiry, meant, near))
    cause = await _missing_name(inquiry, meant, near)
    if cause:
        return cause
    if all(map(globs.is_listing, meant.pattern)) or all(pattern.endswith("**") for pattern in meant.pattern):
        return "The folder holds nothing that can be listed."
    return sentences("No file that can be listed has such a name.", await _ask_for(inquiry, meant, near))


async def _ask_for(inquiry: Inquiry, call: Call, near: Sequence[Match]) -> str | None:
    """Suggest the call for the nearest name."""
    if not near:
        return None
    return await inquiry.suggestion(call.looking_for(inquiry.workspace.pattern_for(near[0].path))._replace(path=()))


async def _hidden_matches(inquiry: Inquiry, attempt: Attempt) -> str | None:
    """Say which rule or skipped folder hides a match."""
    call, result = attempt
    wants_git = any(".git/" in pattern for pattern in call.pattern)
    has_other_folders = any(wants_git or os.path.basename(path) != ".git" for path in result.ignored_dirs)
    if not result.ignored_files and not has_other_folders:
        return None
    lifted = call._replace(respect_git_ignore=False)
    hidden = await inquiry.guess(lifted, order="none", limit=1) if call.respect_git_ignore else None
    if hidden:
        advice = await inquiry.suggestion(lifted) or await _ask_for(inquiry, call, hidden.matches)
        return sentences(await _hiding_cause(inquiry, hidden[0]), advice)

    outside_git = lifted if wants_git else lifted._replace(exclude=(*call.exclude, ".git"))
    hidden = await inquiry.guess(outside_git, order="none", limit=1, respect_skip_dirs=False)
    if not hidden:
        return None
    match = hidden[0]
    slash = "/" if match.kind == "dir" else ""
    variants = [call.looking_for(inquiry.workspace.pattern_for(match.path) + slash)._replace(path=())]
    for why in await inquiry.explain([match.path]):
        if why.at and why.at != match.path:
            inside = call._replace(path=(inquiry.workspace.addressable(why.at),))
            names = [pattern.rstrip("/").rpartition("/")[2] for pattern in globs.alternatives(call.pattern)]
            variants[:0] = [inside, inside._replace(pattern=tuple(f"**/{name}{slash}" for name in names))]
    advice = None
    for variant in variants:
        advice = advice or await inquiry.suggestion(variant)
    return sentences(await _hiding_cause(inquiry, match), advice)


async def _hiding_cause(inquiry: Inquiry, match: Match) -> str:
    subject = f"{inquiry.workspace.shown(match.path)} matches, but"
    for why in await inquiry.explain([match.path]):
        if why.at and why.at != match.path:
            subject += f" is in {inquiry.workspace.shown(why.at)}, which"
        if why.reason == "skipped":
            return f"{subject} is skipped unless it is named."
        if why.reason == "ignored":
            how = "ignored" if why.file and os.path.basename(why.file) == ".ignore" else "git-ignored"
            return f"{subject} is {how} by {await _rule(inquiry, why)}."
    return f"{subject} is ignored or skipped."


async def _rule(inquiry: Inquiry, why: Explanation) -> str:
    """Quote the rule, unless its file is one that the model may not see."""
    if not (why.file and why.rule and inquiry.workspace.relative(why.file)):
        return "a rule outside the workspace"
    if [file.reason for file in await inquiry.explain([why.file])] in ([], ["denied"]):
        return "a rule"
    return f"the rule {quoted(why.rule)} at {inquiry.workspace.shown(why.file)}:{why.line}"


def _variants(inquiry: Inquiry, call: Call) -> Iterator[tuple[str, Call]]:
    """Calls that differ in one respect, each with what it shows if it finds something."""
    if call.case_sensitive:
        yield "There are matches in another case.", call._replace(case_sensitive=False)
    included = tuple(pattern for pattern in call.pattern if not globs.is_negated(pattern))
    if call.exclude or included != call.pattern:
        yield "Every match is excluded.", call._replace(pattern=included or ("**",), exclude=())
    if call.max_depth is not None:
        yield "There are matches below max_depth.", call._replace(max_depth=None)
    files = [file for typed in call.path for file in inquiry.files.get(typed, ())]
    if files:
        folder = inquiry.workspace.addressable(os.path.dirname(files[0].path))
        yield "path names a file, which the pattern does not match.", call._replace(path=(folder,))
        itself = call.looking_for(inquiry.workspace.pattern_for(files[0].path))
        yield "path names a file, which the pattern does not match.", itself._replace(path=())
    pattern = call.pattern[0]
    if included == (pattern,) and "/" in pattern.strip("/"):
        folder, _, name = pattern.rpartition("/")
        if name and not folder.endswith("**"):
            yield "There are matches deeper down.", call._replace(pattern=(f"{folder}/**/{name}",))
        if not pattern.startswith(("**/", "../", "~/")) and not is_absolute(pattern):
            yield "There are matches below another folder.", call._replace(pattern=(f"**/{pattern}",))
    if call.path and not all(map(globs.is_listing, call.pattern)) and not any(map(globs.is_everything, call.pattern)):
        yield "There are matches outside this path.", call._replace(path=())
    if not call.follow_symlinks and any("**" in pattern for pattern in call.pattern):
        yield "There are matches beyond a link.", call._replace(follow_symlinks=True)


async def _missing_name(inquiry: Inquiry, call: Call, near: Sequence[Match]) -> str | None:
    """Name the first folder, or the file, that the pattern spells out and that is not there."""
    pattern = call.pattern[0]
    start = globs.start_of(pattern)
    folders = start.folders.split("/") if start.folders else []
    if len(call.pattern) > 1 or globs.is_negated(pattern) or len(folders) > _MOST_DEPTH:
        return None
    for depth, name in enumerate(folders):
        way = "/".join(folders[: depth + 1])
        is_above_the_roots = is_absolute(pattern) and inquiry.workspace.relative(way) in (None, ".")
        if name in ("", ".", "..", "~") or is_above_the_roots or await inquiry.works(call.looking_for(f"{way}/")):
            continue
        advice = await _with_another_folder(inquiry, call, folders[:depth], name, pattern[len(way) :])
        return sentences(f"There is no folder {quoted(way)}.", advice or await _ask_for(inquiry, call, near))
    if globs.is_wild(pattern) or start.rest.strip("/") in ("", ".", ".."):
        return None
    if pattern.endswith("/"):
        advice = await _with_another_folder(inquiry, call, folders, start.rest.rstrip("/"), "/")
        return sentences(f"There is no folder {quoted(pattern)}.", advice)
    if await inquiry.works(call.looking_for(f"{pattern}/")):
        return f"{quoted(pattern)} is a folder that holds no file that can be listed."
    nearest = f"The nearest name is {quoted(near[0].name)}." if near else None
    advice = await _ask_for(inquiry, call, near)
    if not advice and folders:
        advice = await inquiry.suggestion(call.looking_for(f"{start.folders}/*"))
    return sentences(f"There is no file {quoted(pattern)}.", nearest, advice)


async def _with_another_folder(inquiry: Inquiry, call: Call, above: list[str], name: str, rest: str) -> str | None:
    """Offer the folder next to a missing one that is most like it."""
    parent = globs.unescaped("/".join(above))
    parents = tuple(os.path.join(folder, parent) for folder in inquiry.workspace.searched(call))
    for folder in parents[:3]:
        beside = call.looking_for()._replace(path=(folder,), max_depth=1)
        for other in await inquiry.nearest(beside, globs.unescaped(name), 1, folders=True):
            corrected = call._replace(pattern=("/".join([*above, escape(other.name)]) + rest,))
            listing = call.looking_for("/".join([*above, escape(other.name), "*"]))
            advice = await inquiry.suggestion(corrected) or await inquiry.suggestion(listing)
            return sentences(f"The nearest name is {quoted(other.name)}.", advice)
    return await inquiry.suggestion(call.looking_for("/".join([*above, "*"]))) if above else None


def _remembered_name(pattern: str) -> str | None:
    """What a pattern says of the file's name and folders. `*.py` says too little for any name to be near."""
    *folders, name = pattern.split("/")
    if re.match(r"\*+\.", name):
        return None
    name = globs.unescaped(re.sub(_WILDCARD, "", name)).rstrip(".")
    hints = [globs.unescaped(folder) for folder in folders if not globs.is_wild(folder)]
    return "/".join([*hints, name]) if re.search(r"\w", name) else None


async def near_names(inquiry: Inquiry, call: Call) -> list[Match]:
    """The files most like a pattern that matched nothing: in the searched folders, or else in the whole workspace."""
    texts = list(dict.fromkeys(filter(None, map(_remembered_name, globs.alternatives(call.pattern)))))
    texts = texts[:_MOST_PATTERNS]
    folders = tuple(path for path in call.path if path not in inquiry.files)
    for path in dict.fromkeys([folders, ()]):
        scope = call._replace(path=path, exclude=globs.negations(call.pattern) + call.exclude, max_depth=None)
        near = []
        for text in texts:
            near += await inquiry.nearest(scope, text, _MOST_OFFERED // len(texts))
        if near:
            return list(dict.fromkeys(near))
    return []

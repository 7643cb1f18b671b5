"""Why a call came to nothing: the first cause in the call itself that holds, or else the names that are similar.

No text claims that something does not exist, only that nothing visible does. A suggested call is known to find
something, and differs from the one that was made only in what the text names.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._one_shot import escape
from aioglob._tool.repair.queries import Attempts, Searcher
from aioglob._tool.repair.readings import OF_A_DEPENDENCY, endings, is_there
from aioglob._tool.reply import advice as hints
from aioglob._tool.reply import hidden
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call, Explained
from aioglob._tool.request.workspace import is_absolute
from aioglob._tool.wording import NOTHING_VISIBLE, quoted, sentences

_SHARE_FOR_NEAR_NAMES = 0.5
_MOST_OFFERED = 5
_MOST_PROBED = 4
_MOST_DEPTH = 16
_WILDCARD = r"(?<!\\)(?:[*?]++|\[[^\]]*+\])"


class Case(NamedTuple):
    """An empty answer that is to be explained."""

    searcher: Searcher
    attempts: Attempts
    meant: Call
    """The call without its slips of spelling."""

    def widest(self) -> Call:
        """The call as it was meant, or the guess that looked deeper."""
        ran = (call for call, result in self.attempts.items() if result is not None)
        return next((call for call in ran if call.pattern[0] == f"**/{self.meant.pattern[0]}"), self.meant)


async def why_empty(case: Case) -> Explained:
    """Explain an empty answer. What is visible comes first, so the project comes before its packages."""
    searcher = case.searcher
    if final := await hidden.out_of_reach(searcher, case.attempts):
        return Explained([final])
    for cause in (_from_elsewhere, _wrong_path, _too_narrow, _only_folders_match, _misspelled_folder):
        if text := await cause(case):
            return Explained([text, *await hidden.match(searcher, case.attempts)])
    caveats, near = await hidden.ignore_files_in_force(searcher), []
    with searcher.hurried(_SHARE_FOR_NEAR_NAMES):
        near = await _near_names(searcher, case.meant)
    notes = [f"Similar names: {', '.join(searcher.workspace.shown(match.path) for match in near)}"] if near else []
    with searcher.hurried():
        notes += await hidden.behind_links(searcher, case.widest())
    match = await hidden.match(searcher, case.attempts)
    return Explained([*notes, *match] if match else [NOTHING_VISIBLE, *notes, *caveats], near)


async def _from_elsewhere(case: Case) -> str | None:
    """Offer what ends like a pattern or `path` from another machine or worktree."""
    searcher, call = case.searcher, case.meant
    is_path = bool(call.path) and not await is_there(searcher, call, call.path[0])
    first, *others = call.path if is_path else call.pattern
    if others or not searcher.workspace.is_from_elsewhere(first):
        return None
    for rest in [*endings(first)][-_MOST_PROBED:] or [first.lstrip("/")] * (first.count("/") == 1):
        if is_path:
            other = call._replace(path=await searcher.entries_matching(call, f"**/{escape(rest)}", _MOST_OFFERED))
        else:
            other = call._replace(pattern=(f"**/{rest.removeprefix('**/')}",))
        if rest.strip("*/") and (other.path or not is_path) and (advice := await searcher.first_that_works(other)):
            return f"The workspace has a path that ends alike. {advice}"
        if not is_path and OF_A_DEPENDENCY.search(rest.partition("/")[0]):  # It may be installed here too.
            case.attempts[other] = await searcher.probe(other, order="none", limit=1)
    return None


async def _wrong_path(case: Case) -> str | None:
    searcher, call, workspace = case.searcher, case.meant, case.searcher.workspace
    present = [path for path in call.path if await is_there(searcher, call, path)]
    if present or not call.path or workspace.is_from_elsewhere(call.path[0]):
        return None
    path, everywhere = call.path[0], call._replace(path=())
    if re.search(r"[*?{]", path):
        joined = everywhere._replace(pattern=tuple(f"{path.rstrip('/')}/{pattern}" for pattern in call.pattern))
        return sentences("path takes no wildcards.", await searcher.first_that_works(joined))
    for guessed, result in case.attempts.items():
        if result is not None and guessed.path != call.path:
            advice = await _too_narrow(case._replace(meant=guessed))
            return sentences(f"Nothing visible matches in {quoted(guessed.path[0])} either.", advice)
    if isinstance(searcher.missing.get(path), NotADirectoryError):
        above = (os.path.dirname(path), os.path.dirname(os.path.dirname(path)))
        return await searcher.first_that_works(*(call._replace(path=(each or ".",)) for each in above))
    near = await searcher.nearest(everywhere.looking_for(), workspace.relative(path) or path, _MOST_OFFERED, True)
    for folder in map(workspace.addressable, map(os.fspath, near)):
        if advice := await searcher.first_that_works(call._replace(path=(folder,))):
            return f"The nearest name is {quoted(folder)}. {advice}"
    return None


def _variants(searcher: Searcher, call: Call) -> Iterator[tuple[str, Call]]:
    """Calls that differ in one respect, each with what it shows if it finds something."""
    included = tuple(pattern for pattern in call.pattern if not globs.is_negated(pattern))
    pattern, (folder, _, name) = call.pattern[0], call.pattern[0].rpartition("/")
    if call.case_sensitive:
        yield "There are matches in another case.", call._replace(case_sensitive=False)
    if call.exclude or included != call.pattern:
        yield "Every match is excluded.", call._replace(pattern=included or ("**",), exclude=())
    if call.max_depth is not None:
        yield "There are matches below max_depth.", call._replace(max_depth=None)
    for file in [file for typed in call.path for file in searcher.files.get(typed, ())][:1]:
        beside = call._replace(path=(os.path.dirname(file.path),))
        yield "path names a file, which the pattern does not match.", beside
    if included == (pattern,) and name and not folder.endswith("**"):
        yield "There are matches deeper down.", call._replace(pattern=(pattern.removesuffix(name) + f"**/{name}",))
    if included == (pattern,) and folder and not pattern.startswith("**/") and not is_absolute(pattern):
        yield "There are matches below another folder.", call._replace(pattern=(f"**/{pattern.removeprefix('./')}",))
    if call.path and any(pattern.strip("*/.") for pattern in call.pattern):
        yield "There are matches outside this path.", call._replace(path=())


async def _too_narrow(case: Case) -> str | None:
    for call in dict.fromkeys([case.meant, case.widest()]):
        for cause, variant in _variants(case.searcher, call):
            if variant not in case.attempts and await case.searcher.works(variant):
                return sentences(cause, case.searcher.suggestion(variant))
    return None


async def _only_folders_match(case: Case) -> str | None:
    return sentences(*await hints.matching_folders(case.searcher, case.widest()))


async def _misspelled_folder(case: Case) -> str | None:
    """Offer the folder that is most like the first one on the pattern's way which is not to be seen."""
    searcher, call = case.searcher, case.meant
    start = globs.start_of(call.pattern[0])
    names = start.folders.split("/")
    for depth, name in enumerate(names[:_MOST_DEPTH] if start.folders and len(call.pattern) == 1 else ()):
        if name in ("", ".", "..", "~") or await searcher.works(call.looking_for("/".join([*names[: depth + 1], ""]))):
            continue
        above = globs.unescaped("/".join(names[:depth]))
        parents = tuple(os.path.join(folder, above) for folder in searcher.workspace.searched(call))
        beside = call.looking_for()._replace(path=parents, max_depth=1)
        for other in await searcher.nearest(beside, globs.unescaped(name), 1, folders=True):
            corrected = "/".join([*names[:depth], escape(other.name), *names[depth + 1 :], start.rest])
            if advice := await searcher.first_that_works(call._replace(pattern=(corrected,))):
                nearest = f"The nearest name is {quoted(other.name)}."
                return f"No visible folder there is named {quoted(name)}. {nearest} {advice}"
    return None


def _remembered_name(pattern: str) -> str | None:
    """What a pattern says of the file's name and folders. `*.py` says too little for any name to be near."""
    *folders, name = pattern.split("/")
    if re.match(r"\*+\.", name):
        return None
    name = globs.unescaped(re.sub(_WILDCARD, "", name)).rstrip(".")
    hints = [globs.unescaped(folder) for folder in folders if not globs.is_wild(folder)]
    return "/".join([*hints, name]) if re.search(r"\w", name) else None


async def _near_names(searcher: Searcher, call: Call) -> list[Match]:
    """The files most like a pattern that matched nothing: in the searched folders, or else in the whole workspace."""
    missing = [escape(path) for path in call.path if path in searcher.missing]
    texts = list(dict.fromkeys(filter(None, map(_remembered_name, globs.alternatives(call.pattern) + missing))))[:2]
    for path in dict.fromkeys([tuple(path for path in call.path if path not in searcher.files), ()]):
        scope = call._replace(path=path, exclude=globs.negations(call.pattern) + call.exclude, max_depth=None)
        near = [match for text in texts for match in await searcher.nearest(scope, text, _MOST_OFFERED // len(texts))]
        if near:
            return list(dict.fromkeys(near))
    return []

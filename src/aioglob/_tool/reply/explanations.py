"""Says why a call found nothing: the first fault that the call itself has, or else which names are similar.

No text claims that something does not exist, only that nothing visible does. A suggested call is known to find
something, and differs from the model's call only in what the text names.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._tool.repair import guesses
from aioglob._tool.repair.outcomes import Attempts, results_of
from aioglob._tool.repair.queries import Queries
from aioglob._tool.reply import hidden
from aioglob._tool.reply.advice import matching_folders, suggest, suggest_if_it_works
from aioglob._tool.reply.findings import WhyEmpty
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import is_absolute
from aioglob._tool.wording import NOTHING_VISIBLE, quoted, sentences

_SHARE_FOR_NEAR_NAMES = 0.5
_MOST_OFFERED = 5
_MOST_ENDINGS = 4
_MOST_FOLDERS_TO_CHECK = 16
_MOST_NAMES_TO_COMPARE = 2
_WILDCARD = r"(?<!\\)(?:[*?]++|\[[^\]]*+\])"


class Case(NamedTuple):
    """An empty answer that is to be explained."""

    queries: Queries
    attempts: Attempts
    meant: Call
    """The call without its slips of spelling."""

    def widest(self) -> Call:
        """The guess that looked for the pattern at any depth, if that guess was run. Otherwise the call as meant."""
        for call in results_of(self.attempts):
            if call.pattern[0] == f"**/{self.meant.pattern[0]}":
                return call
        return self.meant


async def why_empty(case: Case) -> WhyEmpty:
    """Explain an empty answer. What is visible comes first, so the project comes before its packages."""
    queries = case.queries
    out_of_reach = await hidden.why_out_of_reach(queries, case.attempts)
    if out_of_reach:
        return WhyEmpty([out_of_reach])
    for find_fault in (_from_elsewhere, _wrong_path, _too_narrow, _only_folders_match, _misspelled_folder):
        fault = await find_fault(case)
        if fault:
            return WhyEmpty([fault, *await hidden.name_a_match(queries, case.attempts)])

    caveats = await hidden.ignore_files_in_force(queries)
    near = await queries.in_time(_near_names(queries, case.meant), default=[], share=_SHARE_FOR_NEAR_NAMES)
    near_paths = [queries.workspace.shown(match.path) for match in near]
    notes = [f"Similar names: {', '.join(near_paths)}"] if near else []
    notes += await queries.in_time(hidden.behind_links(queries, case.widest()), default=[])
    hidden_match = await hidden.name_a_match(queries, case.attempts)
    if hidden_match:
        return WhyEmpty([*notes, *hidden_match], near)
    return WhyEmpty([NOTHING_VISIBLE, *notes, *caveats], near)


async def _from_elsewhere(case: Case) -> str | None:
    """For a pattern or `path` from another machine or worktree, offer a path of the workspace that ends alike."""
    call = case.meant
    is_path_missing = bool(call.path) and not await case.queries.can_search(call, call.path[0])
    text, *others = call.path if is_path_missing else call.pattern
    if others or not case.queries.workspace.is_from_elsewhere(text):
        return None
    endings = guesses.endings(text)[-_MOST_ENDINGS:]
    if not endings and text.count("/") == 1:
        endings = [text.lstrip("/")]
    try_ending = _try_ending_as_path if is_path_missing else _try_ending_as_pattern
    for ending in endings:
        suggestion = await try_ending(case, ending)
        if suggestion:
            return f"The workspace has a path that ends alike. {suggestion}"
    return None


async def _try_ending_as_path(case: Case, ending: str) -> str | None:
    paths = await case.queries.entries_matching(case.meant, f"**/{globs.escape(ending)}", most=_MOST_OFFERED)
    if not (paths and ending.strip("*/")):
        return None
    return await suggest_if_it_works(case.queries, case.meant._replace(path=paths))


async def _try_ending_as_pattern(case: Case, ending: str) -> str | None:
    anywhere = case.meant._replace(pattern=(f"**/{ending.removeprefix('**/')}",))
    is_more_than_stars = bool(ending.strip("*/"))
    suggestion = await suggest_if_it_works(case.queries, anywhere) if is_more_than_stars else None
    if not suggestion and guesses.DEPENDENCY_FOLDER.search(ending.split("/")[0]):
        # The dependency may be installed here too. As an attempt, the call is later tried in the hidden folders.
        case.attempts[anywhere] = await case.queries.probe(anywhere, order="none", limit=1)
    return suggestion


async def _wrong_path(case: Case) -> str | None:
    """If no entry of `path` can be searched, say what may be wrong with the first entry."""
    queries = case.queries
    call = case.meant
    present = [path for path in call.path if await queries.can_search(call, path)]
    if present or not call.path or queries.workspace.is_from_elsewhere(call.path[0]):
        return None
    path = call.path[0]
    if re.search(r"[*?{]", path):
        patterns = tuple(f"{path.rstrip('/')}/{pattern}" for pattern in call.pattern)
        suggestion = await suggest_if_it_works(queries, call._replace(pattern=patterns, path=()))
        return sentences("path takes no wildcards.", suggestion)
    for guess in results_of(case.attempts):
        if guess.path != call.path:
            fault = await _too_narrow(case._replace(meant=guess))
            return sentences(f"Nothing visible matches in {quoted(guess.path[0])} either.", fault)
    if isinstance(queries.missing.get(path), NotADirectoryError):
        parent = os.path.dirname(path)
        calls_above = [call._replace(path=(folder or ".",)) for folder in (parent, os.path.dirname(parent))]
        return await suggest_if_it_works(queries, *calls_above)
    return await _misspelled_path(queries, call, path)


async def _misspelled_path(queries: Queries, call: Call, path: str) -> str | None:
    """Offer the folder that is most like a missing `path`, among the folders in which the call finds something."""
    everywhere = call.looking_for()._replace(path=())
    wanted = queries.workspace.relative(path) or path
    for match in await queries.nearest(everywhere, wanted, limit=_MOST_OFFERED, kind="dir"):
        folder = queries.workspace.addressable(match.path)
        suggestion = await suggest_if_it_works(queries, call._replace(path=(folder,)))
        if suggestion:
            return f"The nearest name is {quoted(folder)}. {suggestion}"
    return None


async def _too_narrow(case: Case) -> str | None:
    """Find the one argument that keeps a call from its matches."""
    for call in dict.fromkeys([case.meant, case.widest()]):
        for fault, wider in _wider_calls(case.queries, call):
            if wider not in case.attempts and await case.queries.finds_something(wider):
                return sentences(fault, suggest(case.queries, wider))
    return None


def _wider_calls(queries: Queries, call: Call) -> Iterator[tuple[str, Call]]:
    """Yield the calls that are wider in one respect, each after the sentence to say if that call finds something."""
    positive = tuple(pattern for pattern in call.pattern if not globs.is_negated(pattern))
    if call.case_sensitive:
        yield "There are matches in another case.", call._replace(case_sensitive=False)
    if call.exclude or positive != call.pattern:
        yield "Every match is excluded.", call._replace(pattern=positive or ("**",), exclude=())
    if call.max_depth is not None:
        yield "There are matches below max_depth.", call._replace(max_depth=None)
    files = queries.named_files(call)
    if files:
        in_its_folder = call._replace(path=(os.path.dirname(files[0].path),))
        yield "path names a file, which the pattern does not match.", in_its_folder
    first = call.pattern[0]
    if positive == (first,):
        folder, slash, name = first.rpartition("/")
        if name and not folder.endswith("**"):
            yield "There are matches deeper down.", call._replace(pattern=(f"{folder}{slash}**/{name}",))
        if folder and not first.startswith("**/") and not is_absolute(first):
            yield "There are matches below another folder.", call._replace(pattern=(f"**/{first.removeprefix('./')}",))
    if call.path and any(pattern.strip("*/.") for pattern in call.pattern):
        yield "There are matches outside this path.", call._replace(path=())


async def _only_folders_match(case: Case) -> str | None:
    notes = await matching_folders(case.queries, case.widest())
    return notes[0] if notes else None


async def _misspelled_folder(case: Case) -> str | None:
    """If a pattern spells out a folder that is not visible, offer the folder in that place with the nearest name."""
    queries = case.queries
    call = case.meant
    folders, rest = globs.split_at_wildcard(call.pattern[0])
    if not folders or len(call.pattern) != 1:
        return None
    names = folders.split("/")
    for depth, name in enumerate(names[:_MOST_FOLDERS_TO_CHECK]):
        names_above = names[:depth]
        folder_pattern = "/".join([*names_above, name]) + "/"
        if name in ("", ".", "..", "~") or await queries.finds_something(call.looking_for(folder_pattern)):
            continue
        parent = globs.unescaped("/".join(names_above))
        parents = tuple(os.path.join(searched, parent) for searched in queries.workspace.searched(call))
        in_the_parents = call.looking_for()._replace(path=parents, max_depth=1)
        for nearest in await queries.nearest(in_the_parents, globs.unescaped(name), limit=1, kind="dir"):
            corrected = "/".join([*names_above, globs.escape(nearest.name), *names[depth + 1 :], rest])
            suggestion = await suggest_if_it_works(queries, call._replace(pattern=(corrected,)))
            if suggestion:
                fault = f"No visible folder there is named {quoted(name)}."
                return f"{fault} The nearest name is {quoted(nearest.name)}. {suggestion}"
    return None


async def _near_names(queries: Queries, call: Call) -> list[Match]:
    """The files most like a pattern that matched nothing: in the searched folders, or else in the whole workspace."""
    missing_paths = [globs.escape(path) for path in call.path if path in queries.missing]
    all_texts = [_text_to_compare(pattern) for pattern in globs.alternatives(call.pattern) + missing_paths]
    texts = [text for text in dict.fromkeys(all_texts) if text][:_MOST_NAMES_TO_COMPARE]
    excludes = globs.negations(call.pattern) + call.exclude
    folders = tuple(path for path in call.path if path not in queries.files)
    places = [folders, ()] if folders else [()]
    for place in places:
        in_that_place = call._replace(path=place, exclude=excludes, max_depth=None)
        near = []
        for text in texts:
            near += await queries.nearest(in_that_place, text, limit=_MOST_OFFERED // len(texts), kind="file")
        if near:
            return list(dict.fromkeys(near))
    return []


def _text_to_compare(pattern: str) -> str | None:
    """What a pattern spells out of a file's path: `src/**/*client*` gives `src/client`.

    The result is None for a pattern such as `*.py`, which says too little for any name to be near.
    """
    *folders, name = pattern.split("/")
    if re.match(r"\*+\.", name):
        return None
    name = globs.unescaped(re.sub(_WILDCARD, "", name)).rstrip(".")
    plain_folders = [globs.unescaped(folder) for folder in folders if not globs.looks_wild(folder)]
    return "/".join([*plain_folders, name]) if re.search(r"\w", name) else None

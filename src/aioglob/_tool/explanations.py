"""Why a call came to nothing. `EXPLANATIONS` lists the causes, and the first that holds is given.

No text claims that something does not exist, only that nothing visible does. A suggested call has been run, and
differs from the one that was made only in what the text names.
"""

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._model.results import Explanation, Result
from aioglob._one_shot import escape
from aioglob._tool import globs, hints
from aioglob._tool.call import Call
from aioglob._tool.readings import endings, is_there
from aioglob._tool.searcher import Searcher
from aioglob._tool.wording import quoted, sentences
from aioglob._tool.workspace import at_home, is_absolute

NOTHING_VISIBLE = "Nothing visible matches."

_MOST_OFFERED = 5
_MOST_PROBED = 4
_MOST_DEPTH = 16
_WILDCARD = r"(?<!\\)(?:[*?]++|\[[^\]]*+\])"


class Attempt(NamedTuple):
    """A call that was run and found nothing."""

    call: Call
    result: Result | None
    """None if it was refused."""


class Case(NamedTuple):
    """An empty answer that is to be explained."""

    searcher: Searcher
    attempts: Sequence[Attempt]
    meant: Call
    """The call without its slips of spelling."""

    def widest(self) -> Call:
        """The call as it was meant, or the guess that looked deeper."""
        ran = (call for call, result in self.attempts if result is not None)
        return next((call for call in ran if call.pattern[0] == f"**/{self.meant.pattern[0]}"), self.meant)


# Rules and the disk


def _spelled_out(case: Case) -> Iterator[str]:
    """The paths that the attempts spell, with any wildcard as a plain name. Then those of their leading folders."""
    workspace = case.searcher.workspace
    texts = [(call, each) for call, _ in case.attempts for each in globs.alternatives(call.pattern)[:_MOST_PROBED]]
    whole = [(call, text.replace("**/", "")) for call, text in texts]
    for call, text in whole + [(call, globs.start_of(text).folders) for call, text in texts]:
        inside = (os.path.join(folder, at_home(globs.unescaped(text))) for folder in workspace.searched(call))
        yield from map(os.path.normpath, islice(inside, _MOST_PROBED))


async def _out_of_reach(case: Case) -> str | None:
    searcher, workspace = case.searcher, case.searcher.workspace
    for path in filter(workspace.relative, dict.fromkeys(_spelled_out(case))):
        why = await searcher.explain(path)
        if why and why.at == path and (why.rule or "").strip().endswith(("/", "\\")):
            continue  # A rule for folders covers a last name only if that folder exists, which must not show.
        if why and why.reason == "unreadable":
            return "Nothing matches in the folders that could be read."
        if why and why.reason == "missing" and why.cause:
            return f"Git tracks {quoted(workspace.brief(path))}, but it is outside the sparse checkout."
        if why and why.reason == "denied" and why.file and why.at:
            # A file that an ignore file includes may itself be hidden.
            is_named = os.path.basename(why.file) in searcher.scanner.ignore_files and workspace.relative(why.file)
            file = workspace.brief(why.file) if is_named else "an ignore file"
            covered = quoted(workspace.brief(why.at))
            return f"{covered} is hidden by {file}, whether or not it exists. No argument lifts that."
        if why and why.reason == "denied":  # The operator's rules are not to be told, but a guess would be wrong.
            return NOTHING_VISIBLE
    return None


async def _ignored(case: Case) -> str | None:
    searcher = case.searcher
    for call, result in case.attempts:
        wants_git = any(".git/" in pattern for pattern in call.pattern)
        if result is None or not (result.ignored_files or hints.not_entered(result) or wants_git):
            continue
        lifted = call._replace(respect_git_ignore=False)
        hidden = await searcher.probe(lifted, order="none", limit=1) if call.respect_git_ignore else None
        if hidden:
            return sentences(await _hiding_cause(searcher, hidden[0]), searcher.suggestion(lifted))
        outside_git = lifted if wants_git else lifted._replace(exclude=(*call.exclude, ".git"))
        hidden = await searcher.probe(outside_git, order="none", limit=1, respect_skip_dirs=False)
        if hidden:
            why, match = await searcher.explain(hidden[0].path), hidden[0]
            calls = [call._replace(pattern=(globs.escaped_path(match.path) + "/" * (match.kind == "dir"),))]
            # An exclude with a slash and `max_depth` start at `path`, so there they would mean something else.
            if why and why.at and not (call.max_depth or any("/" in each.rstrip("/") for each in call.exclude)):
                calls.insert(0, call._replace(path=(why.at,)))
            return sentences(await _hiding_cause(searcher, match), await searcher.first_that_works(*calls))
    return None


async def _hiding_cause(searcher: Searcher, match: Match) -> str:
    subject, why = f"{searcher.workspace.shown(match.path)} matches, but", await searcher.explain(match.path)
    if why and why.at and why.at != match.path:
        subject += f" is in {searcher.workspace.shown(why.at)}, which"
    if why and why.reason == "ignored":
        how = "ignored" if why.file and os.path.basename(why.file) == ".ignore" else "git-ignored"
        return f"{subject} is {how} by {await _rule(searcher, why)}."
    return f"{subject} is skipped unless it is named."


async def _rule(searcher: Searcher, why: Explanation) -> str:
    """Quote the rule, unless its file is one that the model may not see."""
    if not (why.file and why.rule and searcher.workspace.relative(why.file)):
        return "a rule outside the workspace"
    file = await searcher.explain(why.file)
    if not file or file.reason == "denied":
        return "a rule"
    return f"the rule {quoted(why.rule)} at {searcher.workspace.shown(why.file)}:{why.line}"


# The call itself


async def _wrong_path(case: Case) -> str | None:
    searcher, call, workspace = case.searcher, case.meant, case.searcher.workspace
    if not call.path or any([await is_there(searcher, call, path) for path in call.path]):
        return None
    path, everywhere = call.path[0], call._replace(path=())
    if re.search(r"[*?{]", path):
        joined = everywhere._replace(pattern=tuple(f"{path.rstrip('/')}/{pattern}" for pattern in call.pattern))
        return sentences("path takes no wildcards.", await searcher.first_that_works(joined))
    for attempt in case.attempts:
        if attempt.result is not None and attempt.call.path != call.path:
            other = Case(searcher, case.attempts, attempt.call)
            return sentences(
                f"Nothing visible matches in {quoted(attempt.call.path[0])} either.", await _too_narrow(other)
            )
    if workspace.is_from_elsewhere(path):
        for ending in list(endings(path))[-_MOST_PROBED:]:
            found = await searcher.entries_matching(call, f"**/{escape(ending)}", _MOST_OFFERED)
            if found and (advice := await searcher.first_that_works(call._replace(path=found))):
                return advice
        return None
    if isinstance(searcher.missing.get(path), NotADirectoryError):
        above = (os.path.dirname(path), os.path.dirname(os.path.dirname(path)))
        return await searcher.first_that_works(*(call._replace(path=(each or ".",)) for each in above))
    near = await searcher.nearest(everywhere.looking_for(), workspace.relative(path) or path, _MOST_OFFERED, True)
    for folder in map(workspace.addressable, map(os.fspath, near)):
        if advice := await searcher.first_that_works(call._replace(path=(folder,))):
            return f"The nearest name is {quoted(folder)}. {advice}"
    return None


async def _from_elsewhere(case: Case) -> str | None:
    first, *others = case.meant.pattern
    if others or not case.searcher.workspace.is_from_elsewhere(first):
        return None
    rests = [*endings(first)][-_MOST_PROBED:] or [first.lstrip("/")] * (first.count("/") == 1)
    deep = [f"**/{rest.removeprefix('**/')}" for rest in rests if rest.strip("*/")]
    return await case.searcher.first_that_works(*(case.meant._replace(pattern=(each,)) for each in deep))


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
    if not call.follow_symlinks and any("**" in pattern for pattern in call.pattern):
        yield "There are matches beyond a link.", call._replace(follow_symlinks=True)


async def _too_narrow(case: Case) -> str | None:
    for call in dict.fromkeys([case.meant, case.widest()]):
        for cause, variant in _variants(case.searcher, call):
            if all(variant != each.call for each in case.attempts) and await case.searcher.works(variant):
                return sentences(cause, case.searcher.suggestion(variant))
    return None


async def _only_folders_match(case: Case) -> str | None:
    notes = await hints.matching_folders(case.searcher, case.widest())
    return notes[0].text(_MOST_OFFERED) if notes else None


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


class Cause(NamedTuple):
    """One way to explain an empty answer."""

    text: Callable[[Case], Awaitable[str | None]]
    """It gives None if this is not the cause."""
    forbids_guesses: bool = False
    """What was typed may well exist, so no other file may stand in for it."""


EXPLANATIONS = (
    Cause(_out_of_reach, forbids_guesses=True),
    Cause(_ignored, forbids_guesses=True),
    Cause(_wrong_path),
    Cause(_from_elsewhere),
    Cause(_too_narrow),
    Cause(_only_folders_match),
    Cause(_misspelled_folder),
)


# Where nothing explains it


async def ignore_files_in_force(searcher: Searcher) -> list[str]:
    """Say that a root has an ignore file for agents. The note is the same whatever that file hides."""
    names, ending = searcher.scanner.ignore_files, "may hide files from this tool, and no argument lifts that."
    by_name = Call(tuple(f"./{escape(name)}" for name in names), case_sensitive=True, order="path")
    visible = await searcher.probe(by_name) if names else None
    if visible:
        return [f"The workspace's {', '.join(dict.fromkeys(file.name for file in visible))} {ending}"]
    for path in [os.path.join(root, name) for root in searcher.workspace.roots for name in names]:
        why = await searcher.explain(path)
        if why and why.reason == "denied" and why.file:  # It hides itself.
            return [f"An ignore file of the workspace {ending}"]
    return []


def _remembered_name(pattern: str) -> str | None:
    """What a pattern says of the file's name and folders. `*.py` says too little for any name to be near."""
    *folders, name = pattern.split("/")
    if re.match(r"\*+\.", name):
        return None
    name = globs.unescaped(re.sub(_WILDCARD, "", name)).rstrip(".")
    hints = [globs.unescaped(folder) for folder in folders if not globs.is_wild(folder)]
    return "/".join([*hints, name]) if re.search(r"\w", name) else None


async def near_names(searcher: Searcher, call: Call) -> list[Match]:
    """The files most like a pattern that matched nothing: in the searched folders, or else in the whole workspace."""
    missing = [escape(path) for path in call.path if path in searcher.missing]
    texts = list(dict.fromkeys(filter(None, map(_remembered_name, globs.alternatives(call.pattern) + missing))))[:2]
    for path in dict.fromkeys([tuple(path for path in call.path if path not in searcher.files), ()]):
        scope = call._replace(path=path, exclude=globs.negations(call.pattern) + call.exclude, max_depth=None)
        near = [match for text in texts for match in await searcher.nearest(scope, text, _MOST_OFFERED // len(texts))]
        if near:
            return list(dict.fromkeys(near))
    return []

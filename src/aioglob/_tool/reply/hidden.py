"""What an empty answer says of places that the call did not search: denied, ignored or skipped ones, and links."""

import os
from collections.abc import Iterator
from itertools import islice

from aioglob._model.match import Match
from aioglob._model.results import Explanation, Result
from aioglob._one_shot import escape
from aioglob._tool.repair.queries import Attempts, Searcher
from aioglob._tool.reply import advice as hints
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace, at_home
from aioglob._tool.wording import NOTHING_VISIBLE, quoted, sentences, some_of

_MOST_PROBED = 4


def _spelled_out(workspace: Workspace, attempts: Attempts) -> Iterator[str]:
    """The paths that the attempts spell, with any wildcard as a plain name. Then those of their leading folders."""
    texts = [(call, each) for call in attempts for each in globs.alternatives(call.pattern)[:_MOST_PROBED]]
    whole = [(call, text.replace("**/", "")) for call, text in texts]
    for call, text in whole + [(call, globs.start_of(text).folders) for call, text in texts]:
        inside = (os.path.join(folder, at_home(globs.unescaped(text))) for folder in workspace.searched(call))
        yield from map(os.path.normpath, islice(inside, _MOST_PROBED))


async def out_of_reach(searcher: Searcher, attempts: Attempts) -> str | None:
    """Why no call could list a path that the attempts spell. It may well exist, so nothing may stand in for it."""
    workspace = searcher.workspace
    for path in filter(workspace.relative, dict.fromkeys(_spelled_out(workspace, attempts))):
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


async def match(searcher: Searcher, attempts: Attempts) -> list[str]:
    """Name one match that is ignored or skipped, with a call that lists it."""
    with searcher.in_hidden_folders():
        for look in (_ignored_match, _skipped_match):
            for call, result in attempts.items():
                if result is not None and (note := await look(searcher, call, result)):
                    return [note]
    call, result = next(iter(attempts.items()))
    return [] if result is None else hints.ignored_matches(searcher, call, result)


async def _ignored_match(searcher: Searcher, call: Call, result: Result) -> str | None:
    lifted = call._replace(respect_git_ignore=False)
    if lifted == call or not (result.ignored_files or await hints.ignored_folders(searcher, hints.not_entered(result))):
        return None
    hidden = await searcher.probe(lifted, order="none", limit=1)
    return sentences(await _hiding_cause(searcher, hidden[0]), searcher.suggestion(lifted)) if hidden else None


async def _skipped_match(searcher: Searcher, call: Call, result: Result) -> str | None:
    """Some package holds a match for almost any wildcard, so only a name that is spelled out is looked for."""
    names = [each for each in globs.alternatives(call.pattern) if not globs.is_wild(globs.last_segment(each))]
    if not (names and hints.not_entered(result)):
        return None
    lifted = call._replace(pattern=(*names, *globs.negations(call.pattern), "!.git"), respect_git_ignore=False)
    hidden = await searcher.probe(lifted, order="none", limit=1, respect_skip_dirs=False)
    if not hidden:
        return None
    found, why = hidden[0], await searcher.explain(hidden[0].path)
    other = call._replace(path=(why.at,)) if why and why.at and why.at != found.path else None
    if not (other and await searcher.kept(other, [found.path])):
        other = call._replace(pattern=(globs.escaped_path(found.path) + "/" * (found.kind == "dir"),))
    return sentences(await _hiding_cause(searcher, found), searcher.suggestion(other))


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


async def behind_links(searcher: Searcher, call: Call) -> list[str]:
    """Say that following links finds something, or else name the links that even then are not followed."""
    following = call._replace(follow_symlinks=True)
    may_differ = following != call and any("**" in pattern for pattern in call.pattern)
    result = await searcher.probe(following, order="none", limit=1) if may_differ else None
    if result:
        return [sentences("There are matches beyond a link.", searcher.suggestion(following))]
    problems = [] if result is None else result.problems
    links = [searcher.workspace.brief(each.path) for each in problems if each.kind == "link"]
    return [f"Links that are not followed, even with follow_symlinks: {some_of(links)}."] if links else []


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

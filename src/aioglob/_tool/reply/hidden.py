"""What an empty answer says of the places that the call did not search: denied, ignored, skipped or behind a link."""

import os
from typing import NamedTuple

from aioglob._model.match import Match
from aioglob._model.results import Explanation, Result
from aioglob._tool.repair import spelling
from aioglob._tool.repair.outcomes import Attempts, Found, Refused, results_of
from aioglob._tool.repair.queries import Queries
from aioglob._tool.reply import advice, omissions
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace, with_home_expanded
from aioglob._tool.wording import quoted, sentences, some_of

_MOST_PROBED = 4


async def obstacle(queries: Queries, attempts: Attempts) -> Explanation | None:
    """If the attempts spell a path that no call could list, explain that path.

    Such a path may well exist, so no guess may stand in for it.
    """
    for path in _paths_spelled_out(queries.workspace, attempts):
        why = await queries.explain(path)
        if why is None:
            continue
        is_a_rule_for_folders = (why.rule or "").strip().endswith(("/", "\\"))
        if is_a_rule_for_folders and why.at == path:
            continue  # Such a rule covers the last name only if that folder exists, and the answer must not show that.
        if why.reason in ("unreadable", "denied") or (why.reason == "missing" and why.cause):
            return why
    return None


def _paths_spelled_out(workspace: Workspace, attempts: Attempts) -> list[str]:
    """The paths inside the roots that the attempts spell, with any wildcard taken as a plain name.

    The paths of whole patterns come first, and then the paths of their leading folders.
    """
    whole_patterns = []
    leading_folders = []
    for call in attempts:
        for pattern in globs.alternatives(call.pattern)[:_MOST_PROBED]:
            whole_patterns.append((call, pattern.replace("**/", "")))
            if spelling.is_a_name(pattern):  # The name may be a folder's, and a rule may cover only folders.
                whole_patterns.append((call, pattern.replace("**/", "").rstrip("/") + "/**"))
            leading_folders.append((call, globs.split_at_wildcard(pattern).folders))
    paths = []
    for call, text in whole_patterns + leading_folders:
        spelled = with_home_expanded(globs.unescaped(text))
        for folder in workspace.searched(call)[:_MOST_PROBED]:
            paths.append(os.path.normpath(os.path.join(folder, spelled)))
    return [path for path in dict.fromkeys(paths) if workspace.contains(path)]


def obstacle_in_words(queries: Queries, why: Explanation) -> str | None:
    """Say what an obstacle is. The result is None for the operator's own rules, which are kept from the model."""
    workspace = queries.workspace
    if why.reason == "unreadable":
        return "Nothing matches in the folders that could be read."
    if why.reason == "missing":
        return f"Git tracks {quoted(workspace.brief(why.path))}, but it is outside the sparse checkout."
    if not (why.file and why.at):
        return None
    # The rule may come from a file that an ignore file includes, and such a file may itself be hidden.
    may_be_named = os.path.basename(why.file) in queries.scanner.ignore_files and workspace.contains(why.file)
    file = workspace.brief(why.file) if may_be_named else "an ignore file"
    return f"{quoted(workspace.brief(why.at))} is hidden by {file}, whether or not it exists. No argument lifts that."


async def name_a_match(queries: Queries, attempts: Attempts) -> list[str]:
    """Name one match that is ignored or skipped, with a call that lists the match."""
    with queries.without_cache():  # Packages outnumber a project's own files by far, and would crowd the cache.
        note = await queries.in_time(_first_hidden_match(queries, attempts), default=None)
    if note:
        return [note]
    typed, as_typed = next(iter(attempts.items()))
    return [] if isinstance(as_typed, Refused) else advice.ignored_matches(queries, typed, as_typed.result)


async def _first_hidden_match(queries: Queries, attempts: Attempts) -> str | None:
    for look_for in (_ignored_match, _skipped_match):
        for call, result in results_of(attempts).items():
            note = await look_for(queries, call, result)
            if note:
                return note
    return None


async def _ignored_match(queries: Queries, call: Call, result: Result) -> str | None:
    if not call.respect_git_ignore:
        return None
    not_entered = omissions.folders_not_entered(queries.workspace, result)
    if not (result.ignored_files or await omissions.only_ignored(queries, not_entered)):
        return None
    without_rules = call._replace(respect_git_ignore=False)
    outcome = await queries.probe(omissions.without_caches(without_rules), order="none", limit=1)
    if not isinstance(outcome, Found):
        return None
    return sentences(await _why_hidden(queries, outcome.result[0]), advice.suggest(queries, without_rules))


async def _skipped_match(queries: Queries, call: Call, result: Result) -> str | None:
    # Some package holds a match for almost any wildcard, so only a name that is spelled out is looked for.
    alternatives = globs.alternatives(call.pattern)
    by_name = [pattern for pattern in alternatives if not globs.looks_wild(globs.last_segment(pattern))]
    if not (by_name and omissions.folders_not_entered(queries.workspace, result)):
        return None
    without_rules = call._replace(pattern=(*by_name, *globs.negations(call.pattern), "!.git"), respect_git_ignore=False)
    without_rules = omissions.without_caches(without_rules)
    outcome = await queries.probe(without_rules, order="none", limit=1, respect_skip_dirs=False)
    if not isinstance(outcome, Found):
        return None
    match = outcome.result[0]
    naming_call = await _call_that_lists(queries, call, match)
    return sentences(await _why_hidden(queries, match), advice.suggest(queries, naming_call))


async def _call_that_lists(queries: Queries, call: Call, match: Match) -> Call:
    """Change a call so that it lists a hidden match: search the hidden folder, or else spell out the whole path."""
    why = await queries.explain(match.path)
    if why and why.at and why.at != match.path:
        in_the_hidden_folder = call._replace(path=(why.at,))
        if await queries.filter(in_the_hidden_folder, [match.path]):
            return in_the_hidden_folder
    slash = "/" if match.kind == "dir" else ""
    return call._replace(pattern=(globs.escaped_path(match.path) + slash,))


async def _why_hidden(queries: Queries, match: Match) -> str:
    why = await queries.explain(match.path)
    subject = f"{queries.workspace.shown(match.path)} matches, but"
    if why and why.at and why.at != match.path:
        subject += f" is in {queries.workspace.shown(why.at)}, which"
    if why and why.reason == "ignored":
        how = "ignored" if why.file and os.path.basename(why.file) == ".ignore" else "git-ignored"
        return f"{subject} is {how} by {await _rule_in_words(queries, why)}."
    if why and why.reason == "skipped" and why.cause:
        return f"{subject} is skipped: {why.cause}."
    return f"{subject} is skipped unless it is named."


async def _rule_in_words(queries: Queries, why: Explanation) -> str:
    """Quote the rule, unless the model may not see the rule's file."""
    if not (why.file and why.rule and queries.workspace.contains(why.file)):
        return "a rule outside the workspace"
    about_the_file = await queries.explain(why.file)
    if not about_the_file or about_the_file.reason == "denied":
        return "a rule"
    return f"the rule {quoted(why.rule)} at {queries.workspace.shown(why.file)}:{why.line}"


class Links(NamedTuple):
    """What links have to do with an empty answer."""

    note: str
    has_matches: bool
    """Whether following the links finds something."""


async def behind_links(queries: Queries, call: Call) -> Links | None:
    """Say that following links finds something, or else name the links that even then are not followed."""
    if call.follow_symlinks or not any("**" in pattern for pattern in call.pattern):
        return None
    following = call._replace(follow_symlinks=True)
    outcome = await queries.probe(following, order="none", limit=1)
    if isinstance(outcome, Refused):
        return None
    if isinstance(outcome, Found):
        note = sentences("There are matches beyond a link.", advice.suggest(queries, following))
        return Links(note, has_matches=True)
    links = [queries.workspace.brief(problem.path) for problem in outcome.result.problems if problem.kind == "link"]
    if not links:
        return None
    return Links(f"Links that are not followed, even with follow_symlinks: {some_of(links)}.", has_matches=False)


async def ignore_files_in_force(queries: Queries) -> list[str]:
    """Say that a root has an ignore file for agents. The note is the same whatever that file hides."""
    names = queries.scanner.ignore_files
    ending = "may hide files from this tool, and no argument lifts that."
    by_name = Call(tuple(f"./{globs.escape(name)}" for name in names), case_sensitive=True)
    visible = await queries.to_the_end(by_name)
    if visible:
        found_names = dict.fromkeys(file.name for file in visible)
        return [f"The workspace's {', '.join(found_names)} {ending}"]

    # An ignore file may hide itself. `filter` keeps any path that is not denied, whether or not the path exists.
    paths = [os.path.join(root, name) for root in queries.workspace.roots for name in names]
    not_denied = set(await queries.in_time(queries.filter(by_name, paths), default=paths))
    for path in [path for path in paths if path not in not_denied][: len(names)]:
        why = await queries.explain(path)
        if why and why.reason == "denied" and why.file:
            return [f"An ignore file of the workspace {ending}"]
    return []

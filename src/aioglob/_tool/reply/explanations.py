"""Says why a call found nothing.

A call is empty for one of three reasons, which are looked for in this order:

1. What the call spells is out of reach: denied, unreadable, or outside the workspace.
2. The pattern is right, but another argument keeps it from its matches.
3. The pattern stopped at some segment. The answer then says what is there instead, and offers a change that mends it.

No text claims that something does not exist, only that nothing visible does. A suggested call is known to find
something, and differs from the model's call in one respect.
"""

import re
from typing import NamedTuple

from aioglob._model.errors import OutsideRootError
from aioglob._model.match import Match
from aioglob._tool.repair import guesses, packages
from aioglob._tool.repair.outcomes import Attempts, Refused
from aioglob._tool.repair.queries import Queries
from aioglob._tool.repair.readings import Reading
from aioglob._tool.reply import hidden, instead, mends
from aioglob._tool.reply.findings import WhyEmpty
from aioglob._tool.reply.mends import Mend, first_that_works
from aioglob._tool.reply.stops import Stop, find_stop
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.wording import sentences

_SHARE_FOR_NEAR_NAMES = 0.5
_MOST_ENDINGS = 4
_MOST_PATTERNS_TO_FOLLOW = 2


class Case(NamedTuple):
    """An empty answer that is to be explained."""

    queries: Queries
    attempts: Attempts
    meant: Call
    """The call without its slips of spelling, and with the places of its package if it spells one."""
    deepest: Call
    """The guess that looked for the pattern or `path` at any depth, if that guess was run. Otherwise `meant`."""


async def why_empty(case: Case) -> WhyEmpty:
    """Explain an empty answer. What is visible comes first, so the project comes before its packages."""
    queries = case.queries
    obstacle = await hidden.obstacle(queries, case.attempts)
    out_of_reach = obstacle and hidden.obstacle_in_words(queries, obstacle)
    if out_of_reach:
        return WhyEmpty([out_of_reach])
    if await _leads_outside(case):
        return await _from_elsewhere(case)

    fault = await _fault_in_another_argument(case)
    links = await queries.in_time(hidden.behind_links(queries, case.deepest), default=None)
    if links and links.has_matches:
        fault = fault or links.note
    hidden_match = await hidden.name_a_match(queries, case.attempts)
    if fault:
        return WhyEmpty([fault, *hidden_match])

    caveats = hidden_match or await hidden.ignore_files_in_force(queries)
    notes: list[str] = []
    similar: list[Match] = []
    for stop in await queries.in_time(_stops(case), default=[]):
        # If a match is only hidden, the pattern is right, and a call for other files would mislead.
        at_the_stop = await _at_the_stop(queries, stop, may_replace_the_segment=not hidden_match)
        notes += at_the_stop.notes
        similar += at_the_stop.near
    if links:
        notes.append(links.note)
    return WhyEmpty([*dict.fromkeys(notes), *caveats], list(dict.fromkeys(similar))[: instead.MOST_SIMILAR])


async def _leads_outside(case: Case) -> bool:
    call = case.meant
    if any(case.queries.workspace.is_from_elsewhere(text) for text in call.pattern + call.path):
        return True
    outcome = case.attempts.get(call) or await case.queries.probe(call)
    return isinstance(outcome, Refused) and isinstance(outcome.error, OutsideRootError)


async def _from_elsewhere(case: Case) -> WhyEmpty:
    """For a pattern or `path` from another machine or worktree, offer a path of the workspace that ends alike."""
    queries = case.queries
    call = case.meant
    is_path_missing = bool(call.path) and not await queries.can_search(call, call.path[0])
    text, *others = call.path if is_path_missing else call.pattern
    if others or not queries.workspace.is_from_elsewhere(text):
        return WhyEmpty()
    endings = guesses.endings(text)[-_MOST_ENDINGS:]
    if not endings and text.count("/") == 1:
        endings = [text.lstrip("/")]
    endings = [ending.removeprefix("**/") for ending in endings if ending.strip("*/")]
    if is_path_missing:
        places = [await _places_that_end_in(queries, call, ending) for ending in endings]
        places.append(await packages.installed_paths(queries, call, text))
        calls = [call._replace(path=paths) for paths in places if paths]
    else:
        calls = [call._replace(pattern=(f"**/{ending}",)) for ending in endings]
    note = await first_that_works(queries, [Mend(each, "The workspace has a path that ends alike.") for each in calls])
    return WhyEmpty([note] if note else [])


async def _places_that_end_in(queries: Queries, call: Call, ending: str) -> tuple[str, ...]:
    return await queries.entries_matching(call, f"**/{globs.escape(ending)}", most=instead.MOST_SIMILAR)


async def _fault_in_another_argument(case: Case) -> str | None:
    """Find the argument that keeps a right pattern from its matches."""
    queries = case.queries
    call = case.meant
    for path in call.path[:1]:
        if re.search(r"[*?{]", path) and not await queries.can_search(call, path):
            patterns = tuple(f"{path.rstrip('/')}/{pattern}" for pattern in call.pattern)
            suggestion = await first_that_works(queries, [Mend(call._replace(pattern=patterns, path=()))])
            return sentences("path takes no wildcards.", suggestion)

    candidates = [*mends.with_another_option(queries, call), *mends.with_another_option(queries, case.deepest)]
    installed = await packages.where_installed(queries, Reading(call._replace(path=()))) if call.path else None
    if installed:
        candidates.append(Mend(installed.reading.call, "The package is installed outside this path."))
    return await first_that_works(queries, candidates)


async def _stops(case: Case) -> list[Stop]:
    """Find where the first few patterns stopped.

    `tests/*.rs` is followed as `**/tests/*.rs` if there is such a folder deeper down. Otherwise it stops at `tests`.
    """
    stops = []
    for meant, deepest in list(zip(case.meant.pattern, case.deepest.pattern, strict=True))[:_MOST_PATTERNS_TO_FOLLOW]:
        if globs.is_negated(meant):
            continue
        stop = await find_stop(case.queries, case.deepest, deepest)
        if stop and stop.after:
            stop = await find_stop(case.queries, case.meant, meant)
        if stop:
            stops.append(stop)
    return stops


async def _at_the_stop(queries: Queries, stop: Stop, *, may_replace_the_segment: bool) -> WhyEmpty:
    """Say what is there instead of a segment, and which change mends the call. Each look has its share of the time."""
    in_time = queries.in_time
    similar = await in_time(instead.similar_in_the_place(queries, stop), default=[], share=_SHARE_FOR_NEAR_NAMES)
    contents = None if similar else await in_time(instead.contents_of(queries, stop), default=None)

    candidates = list(mends.in_another_place(stop))
    if may_replace_the_segment:
        candidates += mends.with_another_segment(stop, similar, contents)
    mend = await in_time(first_that_works(queries, candidates), default=None)
    if not (similar or mend):
        similar = await in_time(instead.similar_anywhere(queries, stop), default=[], share=_SHARE_FOR_NEAR_NAMES)
    notes = list(instead.notes_on(queries.workspace, stop, similar, contents))
    return WhyEmpty([*notes, mend] if mend else notes, similar)

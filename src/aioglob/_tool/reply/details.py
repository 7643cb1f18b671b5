"""The facts about an answer's matches that take further queries. If time runs out, the answer goes without them."""

from collections.abc import Sequence

from aioglob._model.match import Match
from aioglob._model.options import FindOptions, RecentSpan
from aioglob._model.results import Result
from aioglob._tool.repair.outcomes import Found
from aioglob._tool.repair.queries import Queries
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call

_PATHS_PER_QUERY = 100


async def visible_only_by_name(queries: Queries, call: Call, page: Sequence[Match]) -> set[str]:
    """The paths of the matches that wildcards would not find, such as an ignored `.env` that the call spells out."""
    segments = [segment for pattern in globs.alternatives(call.pattern) for segment in pattern.split("/")]
    if not call.path and all("*" in segment for segment in segments):
        return set()
    paths = [match.path for match in page]
    only_wildcards = Call(("**",), follow_symlinks=True, respect_git_ignore=call.respect_git_ignore)
    found_by_wildcards = await queries.in_time(queries.filter(only_wildcards, paths), default=paths, share=1)
    return set(paths).difference(found_by_wildcards)


async def with_sizes_and_times(queries: Queries, call: Call, page: Sequence[Match]) -> list[Match]:
    """Read the sizes and times of just the page. The order by path reads none, which is why that order is fast."""
    examined: dict[str, Match] = {}

    async def examine_the_page() -> None:
        for start in range(0, len(page), _PATHS_PER_QUERY):
            patterns = [_pattern_for(match) for match in page[start : start + _PATHS_PER_QUERY]]
            by_name = call.looking_for(*patterns)._replace(path=(), case_sensitive=True)
            outcome = await queries.probe(by_name, order="none", limit=None, stat=True)
            if isinstance(outcome, Found):
                examined.update({match.path: match for match in outcome.result})

    await queries.in_time(examine_the_page(), default=None)
    return [examined.get(match.path, match) for match in page]


def _pattern_for(match: Match) -> str:
    pattern = f"./{globs.escape(match.relative)}"
    return f"{pattern}/" if match.kind == "dir" else pattern


async def count_folders(queries: Queries, call: Call, result: Result, page: Sequence[Match]) -> int | None:
    """Count the folders among all the matches, listed or not. The result is None if they cannot be counted."""
    folders_in_the_page = sum(match.kind == "dir" for match in page)
    folder_patterns = globs.folder_patterns(call)
    if len(page) == result.total or not (folder_patterns or folders_in_the_page):
        return folders_in_the_page
    asks_only_for_folders = globs.explicit_folder_patterns(call) == globs.alternatives(call.pattern)
    if asks_only_for_folders:
        return result.total
    if not folder_patterns or result.total is None or globs.is_an_overview(call):
        return None
    return await queries.in_time(queries.count(_only_its_folders(call)), default=None)


async def count_recent_files(queries: Queries, call: Call, recent: RecentSpan) -> int:
    """Count the recent files among all the matches, listed or not. It may raise `OutOfTime`."""
    bounds: FindOptions = {"modified_after": recent.since, "modified_before": recent.until}
    count = await queries.count(call, **bounds)
    if globs.folder_patterns(call):
        count -= await queries.count(_only_its_folders(call), **bounds)
    return count


def _only_its_folders(call: Call) -> Call:
    return call._replace(pattern=(*globs.folder_patterns(call), *globs.negations(call.pattern)))

"""The notes that say what a list leaves out: the folders that were not searched, and the matches that are not shown.

A function that makes a note returns a list, which is empty if there is nothing to say.
"""

import fnmatch
import os
import re
from bisect import bisect_left
from collections import Counter
from itertools import accumulate

from aioglob._model.results import Result
from aioglob._tool.repair.queries import Queries
from aioglob._tool.reply import details
from aioglob._tool.reply.findings import Findings
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace
from aioglob._tool.wording import some_of

_CACHE_NAMES = (".*cache*", "__*cache*__", ".gradle", ".hypothesis", ".turbo")
"""The folders in which tools keep their caches. A `CACHEDIR.TAG` is no sign of one, since environments have it too."""
_CACHE_NAME = re.compile("|".join(fnmatch.translate(name) for name in _CACHE_NAMES))

_MOST_PLACES = 4
_MOST_TO_ASK_FOR_A_REPOSITORY = 100

# The matches that are not shown are summed up on the event loop, so that work is bounded.
_MOST_SHOWN_TO_SUBTRACT = 1000
_MOST_FOLDERS_TO_COUNT = 6000

_AFTER_THE_SEPARATOR = chr(ord(os.sep) + 1)
"""Every path below a folder sorts before the folder's path with this character added."""


def folders_not_entered(workspace: Workspace, result: Result) -> list[str]:
    """The ignored and skipped folders, the highest first. Nobody needs to be told of `.git` or of a tool's cache."""
    folders = [path for path in result.ignored_dirs if not _is_noise(workspace, path)]
    return sorted(folders, key=lambda path: path.count(os.sep))


def _is_noise(workspace: Workspace, folder: str) -> bool:
    # A cache that ignores its own contents is entered, so it is a folder such as `.ruff_cache/0.9` that is ignored.
    *above, name = (workspace.relative(folder) or folder).split("/")
    return name == ".git" or any(_CACHE_NAME.match(each) for each in (name, *above))


def without_caches(call: Call) -> Call:
    """Keep a probe out of the tools' caches, so that no note names one."""
    return call._replace(exclude=(*call.exclude, *(f"{name}/" for name in _CACHE_NAMES)))


async def folders_passed_over(queries: Queries, call: Call, result: Result) -> list[str]:
    """The folders that were not entered, without any that the call names.

    `**/dist/**` searches `dist` by naming it, yet `dist` counts as not entered, since the first `**` stays out.
    """
    folders = folders_not_entered(queries.workspace, result)
    folder_names = {os.path.basename(path).lower() for path in folders}
    naming_patterns = []
    for pattern in globs.alternatives(call.pattern):
        prefix = ""
        for segment in pattern.split("/"):
            prefix += f"{segment}/"
            if globs.unescaped(globs.last_segment(prefix)).lower() in folder_names:
                naming_patterns.append(prefix)
    named = set(await queries.in_time(queries.filter(call.looking_for(*naming_patterns), folders), default=[]))
    return [folder for folder in folders if folder not in named]


async def only_ignored(queries: Queries, folders: list[str]) -> list[str]:
    """Keep the folders that only an ignore rule hides, and drop skipped folders such as `node_modules`."""
    without_ignore_rules = Call(("**",), respect_git_ignore=False)
    return await queries.filter(without_ignore_rules, folders, respect_search_rules=False)


async def not_searched(queries: Queries, result: Result, folders: list[str]) -> list[str]:
    """Name the folders that were passed over. If there are matches, the usual skipped folders go without saying."""
    if result and queries.scanner.skip_dirs is None:
        folders = await queries.in_time(only_ignored(queries, folders), default=folders)
    if not folders:
        return []
    repositories = await queries.in_time(_repositories_among(queries, folders), default=set())
    folders = sorted(folders, key=lambda folder: folder not in repositories)
    names = [queries.workspace.brief(folder) for folder in folders[:_MOST_PLACES]]
    return [f"Not searched (ignored or skipped): {some_of(names, total=len(folders))}; name one to search it."]


async def _repositories_among(queries: Queries, folders: list[str]) -> set[str]:
    """The folders that are repositories of their own, and so are more likely to hold source than build output."""
    candidates = [folder for folder in folders if not globs.PACKAGE_FOLDER.fullmatch(os.path.basename(folder))]
    if len(folders) == 1 or not candidates:
        return set()
    patterns = tuple(f"{globs.escaped_path(folder)}/.git/" for folder in candidates[:_MOST_TO_ASK_FOR_A_REPOSITORY])
    with queries.without_cache():
        result = await queries.to_the_end(Call(patterns, case_sensitive=True), limit=None)
    return {os.path.dirname(path) for path in result.paths} if result else set()


async def how_many_are_recent(queries: Queries, findings: Findings) -> list[str]:
    """If recent files fill the page, say how many there are, since the other matches only come after them."""
    is_full = findings.result.truncated and all(findings.is_recent(match) for match in findings.page)
    if not (is_full and findings.recent):
        return []
    count = await details.count_recent_files(queries, findings.call, findings.recent)
    return [f"{count} of the matches changed recently, and come before all others."]


def why_incomplete(queries: Queries, call: Call, result: Result) -> list[str]:
    """Say why the list is not all that there is, and how to get the rest."""
    if result.total is None:
        has_filled_the_cache = queries.scanner.caches and result.stats.directories > result.stats.cached_directories
        repeat = ", or repeat the call once" if has_filled_the_cache and not result.problems else ""
        return [f"The search timed out, so this list is partial. Narrow path or the pattern{repeat}."]
    if result.total and call.offset >= result.total:
        return [f"offset {call.offset} is past the last match. Use an offset below {result.total}."]
    if result.timed_out and call.order != "path":
        remedy = 'Narrow the search, or page with order "path".'
        return [f"The count is exact, but time ran out while ranking, so the order is partial. {remedy}"]
    if not result.truncated:
        return []
    not_shown = result.total - len(result)
    places = _where_the_rest_are(queries.workspace, result, not_shown)
    most_in = f", most in: {', '.join(places)}" if places else ""
    return [f"{not_shown} more not shown{most_in}. Narrow the search, or page with offset={len(result)}."]


def _where_the_rest_are(workspace: Workspace, result: Result, not_shown: int) -> list[str]:
    """Name a few folders with their counts, but only if together they hold most of the matches that are not shown."""
    if len(result) > _MOST_SHOWN_TO_SUBTRACT or not 1 < len(result.tally) <= _MOST_FOLDERS_TO_COUNT:
        return []
    counts = dict(result.tally)
    for path in result.paths:
        counts[os.path.dirname(path)] -= 1
    fullest = _fullest_folders(counts)
    if 2 * sum(fullest.values()) <= not_shown:
        return []
    return [f"{workspace.brief(folder)} ({count})" for folder, count in fullest.items()]


def _fullest_folders(counts: dict[str, int]) -> dict[str, int]:
    """Find the few folders that hold the most matches, just below the point where the matches spread out.

    `counts` has the matches directly in each folder. A *share* also counts the matches further down. At first the
    whole disk is one share. While one share has over nine tenths of all, it is split among the folder's subfolders.
    """
    # Sorting puts everything below a folder in one run, and the run's count is a difference of two running sums.
    folders = sorted(counts)
    running_sums = [0, *accumulate(counts[folder] for folder in folders)]
    total = running_sums[-1]
    shares: Counter[str] = Counter()

    def add_shares_of_subfolders(prefix: str) -> None:
        index = bisect_left(folders, prefix)
        while index < len(folders) and folders[index].startswith(prefix):
            name = folders[index].removeprefix(prefix).partition(os.sep)[0]
            subfolder = prefix + name
            start = bisect_left(folders, subfolder + os.sep)
            end = bisect_left(folders, subfolder + _AFTER_THE_SEPARATOR)
            shares[subfolder] = counts.get(subfolder, 0) + running_sums[end] - running_sums[start]
            # A folder such as `src-old` sorts between `src` and the run below `src`, so it must not be jumped over.
            index = index + 1 if folders[index] == subfolder else end

    add_shares_of_subfolders("")
    while True:
        fullest, share = shares.most_common(1)[0]
        own_count = counts.get(fullest, 0)
        if share * 10 <= total * 9 or share == own_count:
            return {folder: count for folder, count in shares.most_common(_MOST_PLACES) if count}
        shares[fullest] = own_count
        add_shares_of_subfolders(fullest + os.sep)

"""What an answer says beside its matches, to save a second call."""

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from aioglob._model.match import Match
from aioglob._model.results import Result
from aioglob._tool.repair import spelling
from aioglob._tool.repair.queries import Searcher
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace
from aioglob._tool.wording import sentences, some_of

_MOST_FOLDERS_SEEN = 100
_MOST_PLACES = 4

# The matches that are not shown are summed up on the event loop, so that work is bounded.
_MOST_SHOWN_TO_SUBTRACT = 1000
_MOST_FOLDERS_TO_COUNT = 6000


def not_entered(result: Result) -> list[str]:
    """The ignored and skipped folders, the highest first. Nobody needs to be told of `.git`."""
    folders = [path for path in result.ignored_dirs if not path.endswith(f"{os.sep}.git")]
    return sorted(folders, key=lambda path: path.count(os.sep))


async def passed_over(searcher: Searcher, call: Call, result: Result) -> list[str]:
    """The same without those that the call names, as `**/dist/**` does, although its `**` stays out of `dist`."""
    folders, patterns = not_entered(result), globs.alternatives(call.pattern)
    names = {os.path.basename(path).lower() for path in folders}
    starts = [start for each in patterns for start in accumulate(f"{name}/" for name in each.split("/"))]
    naming = [start for start in starts if globs.unescaped(globs.last_segment(start)).lower() in names]
    with searcher.hurried():
        named = set(await searcher.kept(call.looking_for(*naming), folders))
        return [folder for folder in folders if folder not in named]
    return folders


async def not_searched(searcher: Searcher, result: Result, folders: list[str]) -> list[str]:
    """Name the folders that were passed over. Beside matches, the usual skips go without saying."""
    if result and searcher.scanner.skip_dirs is None:
        with searcher.hurried():
            folders = await ignored_folders(searcher, folders)
    names = some_of(list(map(searcher.workspace.brief, folders[:_MOST_PLACES])), len(folders))
    return [f"Not searched (ignored or skipped): {names}; name one to search it."] if folders else []


async def ignored_folders(searcher: Searcher, folders: list[str]) -> list[str]:
    """Those of some folders that only a rule hides. The others are skipped."""
    return await searcher.kept(Call(("**",), respect_git_ignore=False), folders, respect_search_rules=False)


async def only_named(searcher: Searcher, call: Call, page: Sequence[Match]) -> set[str]:
    """The paths of the matches that wildcards would not find."""
    segments = [segment for each in globs.alternatives(call.pattern) for segment in each.split("/")]
    paths = [match.path for match in page] if call.path or not all("*" in each for each in segments) else []
    wildcards = Call(("**",), follow_symlinks=True, respect_git_ignore=call.respect_git_ignore)
    with searcher.hurried(share=1):
        return set(paths).difference(await searcher.kept(wildcards, paths))
    return set()


def ignored_matches(searcher: Searcher, call: Call, result: Result) -> list[str]:
    """A model that asks for `.env*` wants those files, unlike one whose `*.js` also matches build output."""
    starts = [globs.last_segment(each)[:1] for each in globs.alternatives(call.pattern)]
    is_wanted = result.ignored_files and not all(map(globs.is_wild, starts))
    advice = searcher.suggestion(call._replace(respect_git_ignore=False)) if is_wanted else None
    return [f"The ignored ones can be listed too. {advice}"] if advice else []


async def matching_folders(searcher: Searcher, call: Call) -> list[str]:
    """Name the folders that match a pattern for files, since the files in them may be what is wanted."""
    wild = [pattern for pattern in globs.alternatives(call.pattern) if globs.is_wild(pattern)]
    patterns = [f"{pattern}/" for pattern in wild if pattern.rpartition("/")[2] not in ("", "*", "**", ".", "..")]
    for_folders = call._replace(pattern=(*patterns, *globs.negations(call.pattern)))
    result = await searcher.probe(for_folders, order="path", limit=_MOST_FOLDERS_SEEN) if patterns else None
    highest = sorted(result or (), key=lambda folder: folder.relative.count("/"))
    names = [searcher.workspace.brief(folder.path) + "/" for folder in highest]
    return [f"Folders that match: {some_of(names, result.total)}."] if result else []


async def contents_of_a_folder(searcher: Searcher, call: Call, result: Result) -> list[str]:
    """A model that sends `src/` usually wants what is in it."""
    pattern = call.pattern[0]
    if not (pattern.endswith("/") and result.total == 1 and not globs.is_wild(pattern)):
        return []
    advice = await searcher.first_that_works(call._replace(pattern=(f"{pattern}*",)))
    return [f"A trailing slash asks for the folder itself, not for what is in it. {advice}"] if advice else []


def _at_any_depth(pattern: str) -> str:
    """`src/*.py` as `src/**/*.py`. A listing, and a path without wildcards, ask for no more than they say."""
    folder, slash, name = pattern.rpartition("/")
    is_definite = name in ("", "*") or "{" in folder or (slash and not globs.is_wild(name))
    if "**" in pattern or is_definite or globs.is_negated(pattern):
        return spelling.GLUED_STARS.apply(pattern)[0]
    return f"{folder}{slash}**/{name}"


async def deeper_matches(searcher: Searcher, call: Call, result: Result) -> list[str]:
    """Say how many more a pattern like `*.py` would find at any depth."""
    deep = call._replace(pattern=tuple(map(_at_any_depth, call.pattern)))
    lists_folders = globs.folder_patterns(call) or globs.with_a_last_slash(call)
    if deep == call or call.max_depth is not None or result.total is None or lists_folders:
        return []
    both = await searcher.probe(call._replace(pattern=call.pattern + deep.pattern), order="none", limit=None)
    more = len(both or ()) - result.total
    if both is None or more <= 0:
        return []
    amount = f"At least {more}" if both.total is None else str(more)
    return [sentences(f"{amount} more {'lies' if more == 1 else 'lie'} deeper.", searcher.suggestion(deep))]


def what_is_missing(searcher: Searcher, call: Call, result: Result) -> list[str]:
    """Say why the list is not all that there is, and how to get the rest."""
    if result.total is None:
        has_filled_the_cache = searcher.scanner.caches and result.stats.directories > result.stats.cached_directories
        repeat = ", or repeat the call once" if has_filled_the_cache and not result.problems else ""
        return [f"The search timed out, so this list is partial. Narrow path or the pattern{repeat}."]
    if result.total and call.offset >= result.total:
        return [f"offset {call.offset} is past the last match. Use an offset below {result.total}."]
    if result.timed_out and call.order != "path":
        advice = 'Narrow the search, or page with order "path".'
        return [f"The count is exact, but time ran out while ranking, so the order is partial. {advice}"]
    return [_about_the_rest(searcher.workspace, result, result.total)] if result.truncated else []


def _about_the_rest(workspace: Workspace, result: Result, total: int) -> str:
    """It names folders only if they hold most of the rest."""
    count, advice = total - len(result), f"Narrow the search, or page with offset={len(result)}."
    plain = f"{count} more not shown. {advice}"
    if len(result) > _MOST_SHOWN_TO_SUBTRACT or not 1 < len(result.tally) <= _MOST_FOLDERS_TO_COUNT:
        return plain
    rest = dict(result.tally)
    for path in result.paths:
        rest[os.path.dirname(path)] -= 1
    fullest = _fullest(rest)
    if 2 * sum(fullest.values()) <= count:
        return plain
    places = [f"{workspace.brief(folder)} ({held})" for folder, held in fullest.items()]
    return f"{count} more not shown, most in: {', '.join(places)}. {advice}"


def _fullest(counts: dict[str, int]) -> dict[str, int]:
    """The few folders that hold the most, just below the point where the matches spread out.

    It starts with the whole disk as one share. While one folder has nine tenths of all, that folder's share is
    split among its subfolders. Sorting puts everything below a folder in one run, which a running sum counts.
    """
    folders = sorted(counts)
    sums = [0, *accumulate(map(counts.__getitem__, folders))]
    shares: Counter[str] = Counter()
    prefix, after_the_separator = "", chr(ord(os.sep) + 1)
    while True:
        place = bisect_left(folders, prefix)
        while place < len(folders) and folders[place].startswith(prefix):
            child = prefix + folders[place][len(prefix) :].partition(os.sep)[0]
            start, end = bisect_left(folders, child + os.sep), bisect_left(folders, child + after_the_separator)
            shares[child] = counts.get(child, 0) + sums[end] - sums[start]
            place = place + 1 if folders[place] == child else end
        ((folder, share),) = shares.most_common(1)
        if share * 10 <= sums[-1] * 9 or share == counts.get(folder, 0):
            return {folder: count for folder, count in shares.most_common(_MOST_PLACES) if count}
        shares[folder], prefix = counts.get(folder, 0), folder + os.sep

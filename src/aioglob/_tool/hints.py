"""What an answer with matches says beside them, to save a second call."""

import os
from bisect import bisect_left
from collections import Counter
from itertools import accumulate

from aioglob._model.results import Result
from aioglob._tool import globs, spelling
from aioglob._tool.call import Call
from aioglob._tool.searcher import Searcher
from aioglob._tool.wording import Examples, Note, sentences
from aioglob._tool.workspace import Workspace

_MOST_FOLDERS_SEEN = 100
_MOST_PLACES = 4
_SLOW_FOR_A_CACHED_FOLDER = 0.015
"""In seconds. It takes this long only if each system call is followed by a wait for the GIL."""

# The matches that are not shown are summed up on the event loop, so that work is bounded.
_MOST_SHOWN_TO_SUBTRACT = 1000
_MOST_FOLDERS_TO_COUNT = 6000


def not_entered(result: Result) -> list[str]:
    """The ignored and skipped folders, the highest first. Nobody needs to be told of `.git`."""
    folders = [path for path in result.ignored_dirs if not path.endswith(f"{os.sep}.git")]
    return sorted(folders, key=lambda path: path.count(os.sep))


async def matching_folders(searcher: Searcher, call: Call) -> list[Examples]:
    """Name the folders that match a pattern for files, since the files in them may be what is wanted."""
    wild = [pattern for pattern in globs.alternatives(call.pattern) if globs.is_wild(pattern)]
    patterns = [f"{pattern}/" for pattern in wild if pattern.rpartition("/")[2] not in ("", "*", "**", ".", "..")]
    for_folders = call._replace(pattern=(*patterns, *globs.negations(call.pattern)))
    result = await searcher.probe(for_folders, order="path", limit=_MOST_FOLDERS_SEEN) if patterns else None
    if not result:
        return []
    highest = sorted(result, key=lambda folder: folder.relative.count("/"))[:_MOST_PLACES]
    names, count = [searcher.workspace.brief(folder.path) + "/" for folder in highest], result.total or len(result)
    return [Examples("Folders that match: {}.", names, count, f"{count} folder(s) match too.")]


async def contents_of_a_folder(searcher: Searcher, call: Call, result: Result) -> list[Note]:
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


async def deeper_matches(searcher: Searcher, call: Call, result: Result) -> list[Note]:
    """Say how many more a pattern like `*.py` would find at any depth."""
    deep = call._replace(pattern=tuple(map(_at_any_depth, call.pattern)))
    if deep == call or call.max_depth is not None or result.total is None or globs.for_folders(call.pattern):
        return []
    # A plain name has found what it spells. In a busy process, walking the whole tree would triple the time.
    is_busy = result.stats.seconds > _SLOW_FOR_A_CACHED_FOLDER and result.stats.cached_directories
    if is_busy and not any(map(globs.is_wild, call.pattern)):
        return []
    both = await searcher.probe(call._replace(pattern=call.pattern + deep.pattern), order="none", limit=None)
    more = len(both or ()) - result.total
    if both is None or more <= 0:
        return []
    amount = f"At least {more}" if both.total is None else str(more)
    return [sentences(f"{amount} more {'lies' if more == 1 else 'lie'} deeper.", searcher.suggestion(deep))]


def about_the_rest(workspace: Workspace, result: Result) -> Note:
    """The note for a result that has a total and was cut. It names folders only if they hold most of the rest."""
    assert result.total is not None
    count, advice = result.total - len(result), f"Narrow the search, or page with offset={len(result)}."
    plain = f"{count} more not shown. {advice}"
    if len(result) > _MOST_SHOWN_TO_SUBTRACT or not 1 < len(result.tally) <= _MOST_FOLDERS_TO_COUNT:
        return plain
    rest = dict(result.tally)
    for path in result.paths:
        rest[os.path.dirname(path)] -= 1
    fullest = _fullest(rest)
    enough = [number for number, held in enumerate(accumulate(fullest.values()), 1) if 2 * held > count]
    places = [f"{workspace.brief(folder)} ({held})" for folder, held in fullest.items()]
    return (
        Examples(f"{count} more not shown, most in: {{}}. {advice}", places, 0, plain, enough[0]) if enough else plain
    )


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

"""Says where the matches are that an answer had no room for."""

import os
from bisect import bisect_left
from collections import Counter
from itertools import accumulate, islice

from aioglob._model.results import Result
from aioglob._tool.wording import Examples, Note
from aioglob._tool.workspace import Workspace

# This runs on the event loop, so its work is bounded however large the result is.
_MOST_SHOWN_TO_SUBTRACT = 1000
_MOST_FOLDERS_TO_COUNT = 6000
_FOLDERS_IN_A_SAMPLE = 1500

_MOST_PLACES = 4
_AFTER_THE_SEPARATOR = chr(ord(os.sep) + 1)


def about_the_rest(workspace: Workspace, result: Result) -> Note:
    """The note for a result that has a total and was cut at its limit."""
    assert result.total is not None
    start = f"{result.total - len(result)} more not shown"
    advice = f"Narrow the search, or page with offset={len(result)}."
    if len(result) > _MOST_SHOWN_TO_SUBTRACT:
        return f"{start}. {advice}"
    if len(result.tally) > _MOST_FOLDERS_TO_COUNT:
        # A sample shows the fullest folders well enough, but gives no counts that could be quoted.
        step = len(result.tally) // _FOLDERS_IN_A_SAMPLE
        sample = dict(islice(result.tally.items(), 0, None, step))
        places = [workspace.brief(folder) for folder in _fullest(sample)]
    else:
        rest = dict(result.tally)
        for match in result:
            rest[os.path.dirname(match.path)] -= 1
        places = [f"{workspace.brief(folder)} ({count})" for folder, count in _fullest(rest).items()]
    if len(places) == 1 and len(result.tally) == 1:
        return f"{start}. {advice}"
    return Examples(f"{start}, most in: {{}}. {advice}", places, 0, f"{start}. {advice}")


def _fullest(counts: dict[str, int]) -> dict[str, int]:
    """The few folders that hold the most, just below the point where the matches spread out.

    It starts with the whole disk as one share. While one folder has nine tenths of all, that folder's share is
    split among its subfolders. Sorting puts everything below a folder in one run, which a running sum counts.
    """
    folders = sorted(counts)
    sums = [0, *accumulate(map(counts.__getitem__, folders))]
    shares: Counter[str] = Counter()

    def split(prefix: str) -> None:
        place = bisect_left(folders, prefix)
        while place < len(folders) and folders[place].startswith(prefix):
            child = prefix + folders[place][len(prefix) :].partition(os.sep)[0]
            start, end = bisect_left(folders, child + os.sep), bisect_left(folders, child + _AFTER_THE_SEPARATOR)
            shares[child] = counts.get(child, 0) + sums[end] - sums[start]
            place = place + 1 if folders[place] == child else end

    split("")
    already_split = set()
    while shares:
        ((folder, share),) = shares.most_common(1)
        if folder in already_split or share * 10 <= sums[-1] * 9:
            break
        already_split.add(folder)
        shares[folder] = counts.get(folder, 0)
        split(folder + os.sep)
    return {folder: count for folder, count in shares.most_common(_MOST_PLACES) if count}

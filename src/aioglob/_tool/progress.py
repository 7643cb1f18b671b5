"""Judges whether a call that ran out of time would get further if it were repeated."""

from aioglob._model.results import Result
from aioglob._tool.call import Call

_MOST_REMEMBERED = 64
_NEARLY_ALL = 0.9


class Progress:
    """How far a tool's calls got before their time ran out. Tasks and threads may share one."""

    def __init__(self, has_cache: bool) -> None:
        self._has_cache = has_cache
        self._folders_reached: dict[Call, int] = {}

    def repeat_may_help(self, call: Call, cut_short: Result) -> bool:
        """It helps only if the time went on folders that are in the cache by now."""
        stats = cut_short.stats
        before = self._folders_reached.get(call, 0)
        if len(self._folders_reached) >= _MOST_REMEMBERED:
            self._folders_reached.clear()
        self._folders_reached[call] = stats.directories

        has_filled_the_cache = self._has_cache and stats.directories > stats.cached_directories
        waits_for_a_mount = any("mount" in problem.cause for problem in cut_short.problems)
        # A tree that is too large for the cache is read afresh each time, and the call gets no further.
        has_built_on_the_last = stats.cached_directories >= before * _NEARLY_ALL and stats.directories > before
        return has_filled_the_cache and has_built_on_the_last and not waits_for_a_mount

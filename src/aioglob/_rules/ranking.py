"""Keeps the first `limit` matches of an order, sorted at all times.

Sorting at the end would hold the GIL for as long as it takes, and would run past a deadline. Here each
match is put in place as it comes, in short runs, so the answer is ready whenever the walk stops.
"""

import math
from bisect import bisect_left
from itertools import chain

from aioglob._options import Order
from aioglob._results import Match, matches_of
from aioglob._rules.step import Found

_RUN = 512

_Key = tuple[float, str]


class Ranking:
    def __init__(self, order: Order, limit: int | None, recent_since: float) -> None:
        self._since = {"newest": -math.inf, "recent": recent_since}.get(order, math.inf)
        self._limit = math.inf if limit is None else limit
        self._count = 0
        self._keys: list[list[_Key]] = [[]]
        self._matches: list[list[Match]] = [[]]
        self._bounds: list[_Key] = []  # the last key of every run but the last

    def add(self, found: Found) -> None:
        if not self._limit:
            return
        base = found.route.absolute(found.folder)
        since = self._since
        worst = self._keys[-1][-1] if self._count == self._limit else None
        if found.mtimes is None or (newest := max(found.mtimes)) < since:
            if worst and (math.inf, base) > worst:
                return
            keys = [(math.inf, base + name) for name in found.names()]
        else:
            if worst and (-newest, base) > worst:
                return
            pairs = zip(found.names(), found.mtimes, strict=True)
            keys = [(-mtime if mtime >= since else math.inf, base + name) for name, mtime in pairs]
        if worst:
            places = [at for at, key in enumerate(keys) if key < worst]
            found, keys = found.only(places), [keys[at] for at in places]
        for key, match in zip(keys, matches_of([found]), strict=True):
            self._insert(key, match)

    def _insert(self, key: _Key, match: Match) -> None:
        run = bisect_left(self._bounds, key)
        keys, matches = self._keys[run], self._matches[run]
        at = bisect_left(keys, key)
        keys.insert(at, key)
        matches.insert(at, match)
        if len(keys) == 2 * _RUN:
            self._keys[run : run + 1] = keys[:_RUN], keys[_RUN:]
            self._matches[run : run + 1] = matches[:_RUN], matches[_RUN:]
            self._bounds.insert(run, keys[_RUN - 1])
        if self._count < self._limit:
            self._count += 1
            return
        del self._keys[-1][-1], self._matches[-1][-1]
        if not self._keys[-1]:
            del self._keys[-1], self._matches[-1], self._bounds[-1]

    def matches(self) -> list[Match]:
        return list(chain.from_iterable(self._matches))

"""Keeps the first `limit` matches of an order, sorted at all times.

Sorting at the end would hold the GIL for as long as it takes, and would run past a deadline. Here a few hundred
matches at a time are sorted and put in their places, so the answer is ready whenever the walk stops.

How it works: a match's rank is its size or time, negated where the greatest comes first. Its key is its path. Once
the limit is reached, a folder is passed over if even its best match would come after the last one that is kept.
"""

import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from aioglob._match.strings import join_paths
from aioglob._model.match import UNKNOWN
from aioglob._model.options import ORDERS_BY_STAT, Order, RecentSpan
from aioglob._order.sorted_matches import SortedMatches, SortedPart, SortKey, first_in
from aioglob._walk.work.found import Found

_SORTED_AT_ONCE = 512
_CHARACTERS_IN_A_PIECE = 8 * 1024
_NO_RANK = math.inf
"""A match has this if the order does not go by size or time, if those are unknown, or if it is not recent."""
_NUMBER = re.compile("([0-9]+)")


class _Unsorted:
    """The matches of a few folders, which are sorted together."""

    def __init__(self) -> None:
        self.count = 0
        self.prefixes: list[str] = []
        """The inner path under which each folder is reported. That form makes the order the same on every system."""
        self.sections: list[str] = []
        self.sizes: list[int] = []
        self.mtimes: list[float] = []


def _in_pieces(found: Found) -> Iterator[tuple[str, str]]:
    """Each folder with its section. A huge folder comes several times, so that no one sort holds the GIL for long."""
    for folder, section in zip(found.folders, found.sections, strict=True):
        start = 0
        while 0 < (end := section.find("/", start + _CHARACTERS_IN_A_PIECE)) < len(section) - 1:
            yield folder, section[start : end + 1]
            start = end
        yield folder, section[start:]


def _natural(text: str) -> str:
    """A key under which `part-2` sorts before `part-10`. Each number gets its length put before it."""
    pieces = _NUMBER.split(text)
    numbers = [digits.lstrip("0") or "0" for digits in pieces[1::2]]
    pieces[1::2] = [f"0{len(number):04}{number}" for number in numbers]
    return "".join(pieces)


def _natural_keys(unsorted: _Unsorted, paths: list[str]) -> list[str]:
    """The keys for the order `natural`. Each ends in its path, which tells `a01` from `a1`."""
    prefixes = _natural("\0".join(unsorted.prefixes)).split("\0")
    sections = _natural("\0".join(unsorted.sections)).split("\0")
    return [f"{natural}\0{path}" for natural, path in zip(join_paths(prefixes, sections), paths, strict=True)]


class Ranking:
    """The best matches so far. One thread at a time may use it. Unless it `ranks_folders`, those go by path."""

    def __init__(self, order: Order, limit: int | None, recent: RecentSpan, ranks_folders: bool = True) -> None:
        self._order = order
        self._limit = limit
        self._ranks_folders = ranks_folders
        self._ranked_times = recent if order == "recent" else RecentSpan(-math.inf, math.inf)
        self._seen = SortedMatches(limit)
        self._revealed = SortedMatches(limit)
        """The matches that only the naming of a folder made visible. They come after all others."""

    def add(self, found: Found) -> Iterator[None]:
        """Add matches. It yields after every few hundred, so that the caller can pause."""
        if self._limit == 0:
            return
        kept = self._revealed if found.is_revealed else self._seen
        for unsorted in self._worth_sorting(found, kept):
            yield from kept.merge(self._sorted(found, unsorted))

    def parts(self) -> list[SortedPart]:
        """The matches, in their order."""
        return first_in([*self._seen.parts, *self._revealed.parts], self._limit)

    def continued_by(self, by_path: "Ranking", recent: RecentSpan) -> list[SortedPart]:
        """This ranking's files that lie in a shorter span, and then the other matches from a ranking by path."""
        parts = [
            *_chosen_from(self._seen.parts, recent, are_recent=True),
            *_chosen_from(by_path._seen.parts, recent, are_recent=False),
            *_chosen_from(self._revealed.parts, recent, are_recent=True),
            *_chosen_from(by_path._revealed.parts, recent, are_recent=False),
        ]
        return first_in(parts, self._limit)

    def _has_ranks(self, found: Found) -> bool:
        return self._order in ORDERS_BY_STAT and (self._ranks_folders or found.kind == "file")

    def _ranks(self, sizes: list[int], mtimes: list[float]) -> list[float]:
        """The rank of each of some matches. The list is empty if none has one, as in most folders under `recent`."""
        if self._order == "largest":
            return [-size if size >= 0 else _NO_RANK for size in sizes]
        sign = 1.0 if self._order == "oldest" else -1.0
        since = self._ranked_times.since
        until = self._ranked_times.until
        if max(mtimes) < since:
            return []
        pairs = zip(sizes, mtimes, strict=True)
        return [sign * mtime if size >= 0 and since <= mtime <= until else _NO_RANK for size, mtime in pairs]

    def _best_rank(self, found: Found, start: int, stop: int) -> float:
        """None of some consecutive matches has a lower rank than this."""
        if found.stats is None or not self._has_ranks(found):
            return _NO_RANK
        if self._order == "largest":
            return -max(found.stats.sizes[start:stop])
        if self._order == "oldest":
            return min(found.stats.mtimes[start:stop])
        newest = max(found.stats.mtimes[start:stop])
        return -newest if newest >= self._ranked_times.since else _NO_RANK

    def _could_precede(self, last_kept: SortKey, best_rank: float, prefix: str) -> bool:
        """Whether a match could be kept that has at best this rank, and whose path starts with `prefix`."""
        if best_rank != last_kept.rank:
            return best_rank < last_kept.rank
        return (_natural(prefix) if self._order == "natural" else prefix) < last_kept.key

    def _worth_sorting(self, found: Found, kept: SortedMatches) -> Iterator[_Unsorted]:
        """The folders that could hold a match which is kept, a few hundred matches at a time."""
        shown_path = found.route.shown_path
        best_of_all = _NO_RANK if self._limit is None else self._best_rank(found, 0, found.count)
        first_prefix = "" if self._order == "natural" else shown_path(min(found.folders))
        last_kept = kept.last_kept()
        if last_kept and not self._could_precede(last_kept, best_of_all, first_prefix):
            return
        enough = min(_SORTED_AT_ONCE, self._limit or _SORTED_AT_ONCE)
        unsorted = _Unsorted()
        stop = 0
        for folder, section in _in_pieces(found):
            start = stop
            stop += section.count("/") - 1
            prefix = shown_path(folder)
            if last_kept and not (
                self._could_precede(last_kept, best_of_all, prefix)
                and self._could_precede(last_kept, self._best_rank(found, start, stop), prefix)
            ):
                continue
            unsorted.count += stop - start
            unsorted.prefixes.append(prefix)
            unsorted.sections.append(section)
            if found.stats:
                unsorted.sizes += found.stats.sizes[start:stop]
                unsorted.mtimes += found.stats.mtimes[start:stop]
            if unsorted.count >= enough:
                yield unsorted
                unsorted = _Unsorted()
                last_kept = kept.last_kept()
        if unsorted.count:
            yield unsorted

    def _sorted(self, found: Found, unsorted: _Unsorted) -> SortedPart:
        """The first `limit` of some matches. No function in Python is called for each, which makes this quick."""
        paths = join_paths(unsorted.prefixes, unsorted.sections)
        keys = _natural_keys(unsorted, paths) if self._order == "natural" else paths
        places = sorted(range(unsorted.count), key=keys.__getitem__)
        ranks = self._ranks(unsorted.sizes, unsorted.mtimes) if self._has_ranks(found) else []
        if ranks:
            places.sort(key=ranks.__getitem__)  # Equal ranks stay in the order of their keys.
        places = places[: self._limit]
        sorted_paths = [paths[place] for place in places]
        return SortedPart(
            ranks=_column("d", ranks, places, default=_NO_RANK),
            keys=sorted_paths.copy() if keys is paths else [keys[place] for place in places],
            paths=sorted_paths,
            origins=[found.origin()] * len(places),
            sizes=_column("q", unsorted.sizes, places, default=UNKNOWN.size),
            mtimes=_column("d", unsorted.mtimes, places, default=UNKNOWN.mtime),
        )


def _column(type_code: str, values: Sequence[float], places: list[int], default: float) -> "array[Any]":
    """The values at some places, as an array. If there are no values, each place gets the default."""
    if values:
        return array(type_code, [values[place] for place in places])
    return array(type_code, [default]) * len(places)


def _chosen_from(parts: Iterable[SortedPart], recent: RecentSpan, are_recent: bool) -> Iterator[SortedPart]:
    """Copies of some parts, with just the recent files or with just the other matches."""
    for part in parts:
        places = []
        for place, origin in enumerate(part.origins):
            is_recent = origin.kind == "file" and part.mtimes[place] in recent
            if is_recent == are_recent:
                places.append(place)
        yield part.picked(places)

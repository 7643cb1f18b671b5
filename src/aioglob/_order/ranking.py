"""Keeps the first `limit` matches of an order, sorted at all times.

Sorting at the end would hold the GIL for as long as it takes, and would run past a deadline. Here a few hundred
matches at a time are sorted and merged in, so the answer is ready whenever the walk stops.

How it works: matches are sorted by *rank*, and then by *key*. The rank is the size or time, negated if the greatest
comes first. The key is the path. Once the limit is reached, a folder is passed over if even its best match would come
after the last match that is kept.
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
"""The rank in an order by path, of a match whose stat failed, and under `recent` of a match that is not recent."""
_NUMBER = re.compile("([0-9]+)")


class _Unsorted:
    """The matches of a few folders, which are sorted together."""

    def __init__(self) -> None:
        self.count = 0
        self.prefixes: list[str] = []
        """The shown path of each folder. Sorting by inner paths makes the order the same on every system."""
        self.sections: list[str] = []
        self.sizes: list[int] = []
        self.mtimes: list[float] = []


def _in_pieces(found: Found) -> Iterator[tuple[str, str]]:
    """Yield each folder with its section. A huge section comes in pieces, so that no sort holds the GIL for long."""
    for folder, section in zip(found.folders, found.sections, strict=True):
        start = 0
        while len(section) - start > _CHARACTERS_IN_A_PIECE:
            end = section.index("/", start + _CHARACTERS_IN_A_PIECE)
            if end == len(section) - 1:
                break
            yield folder, section[start : end + 1]
            start = end
        yield folder, section[start:]


def _natural(text: str) -> str:
    """A key under which `part-2` sorts before `part-10`. Each number gets its length in front: `part-000012`."""
    pieces = _NUMBER.split(text)  # Every second piece is a number.
    numbers = [digits.lstrip("0") or "0" for digits in pieces[1::2]]
    pieces[1::2] = [f"0{len(number):04}{number}" for number in numbers]
    return "".join(pieces)


def _natural_keys(unsorted: _Unsorted, paths: list[str]) -> list[str]:
    """The keys for the order `natural`. Each key ends in the plain path, which tells `a01` from `a1`."""
    # Joining the texts lets one call of `_natural` convert them all.
    prefixes = _natural("\0".join(unsorted.prefixes)).split("\0")
    sections = _natural("\0".join(unsorted.sections)).split("\0")
    natural_paths = join_paths(prefixes, sections)
    return [f"{natural}\0{path}" for natural, path in zip(natural_paths, paths, strict=True)]


class Ranking:
    """The best matches so far. One thread at a time may use it.

    Without `ranks_folders`, folders get no rank, and so are sorted by path after the matches that have one.
    """

    def __init__(self, order: Order, limit: int | None, recent: RecentSpan, ranks_folders: bool = True) -> None:
        self._order = order
        self._limit = limit
        self._ranks_folders = ranks_folders
        self._ranked_times = recent if order == "recent" else RecentSpan(-math.inf, math.inf)
        self._plain = SortedMatches(limit)
        """The matches that wildcards would see too."""
        self._revealed = SortedMatches(limit)
        """The matches that only the naming of a folder made visible. They come after all plain matches."""

    def add(self, found: Found) -> Iterator[None]:
        """Add matches. It yields after every few hundred, so that the caller can pause."""
        if self._limit == 0:
            return
        kept = self._revealed if found.is_revealed else self._plain
        for unsorted in self._worth_sorting(found, kept):
            yield from kept.merge(self._sorted(found, unsorted))

    def parts(self) -> list[SortedPart]:
        """The matches, in their order."""
        return first_in([*self._plain.parts, *self._revealed.parts], self._limit)

    def continued_by(self, by_path: "Ranking", recent: RecentSpan) -> list[SortedPart]:
        """The matches under a shorter span `recent`: this ranking's files within the span, then the rest `by_path`."""
        parts = [
            *_chosen_from(self._plain.parts, recent, are_recent=True),
            *_chosen_from(by_path._plain.parts, recent, are_recent=False),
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
        """A lower bound for the ranks of the matches from `start` to `stop`."""
        if found.stats is None or not self._has_ranks(found):
            return _NO_RANK
        if self._order == "largest":
            return -max(found.stats.sizes[start:stop])
        if self._order == "oldest":
            return min(found.stats.mtimes[start:stop])
        newest = max(found.stats.mtimes[start:stop])
        return -newest if newest >= self._ranked_times.since else _NO_RANK

    def _could_precede(self, last_kept: SortKey, best_rank: float, prefix: str) -> bool:
        """Whether a match could sort before `last_kept`, given its best possible rank and the start of its path."""
        if best_rank != last_kept.rank:
            return best_rank < last_kept.rank
        lowest_key = _natural(prefix) if self._order == "natural" else prefix
        return lowest_key < last_kept.key

    def _worth_sorting(self, found: Found, kept: SortedMatches) -> Iterator[_Unsorted]:
        """Yield the folders that could hold a match which will be kept, a few hundred matches at a time."""
        # Try to rule out all of the matches at once.
        shown_path = found.route.shown_path
        best_of_all = _NO_RANK if self._limit is None else self._best_rank(found, 0, found.count)
        first_prefix = "" if self._order == "natural" else shown_path(min(found.folders))
        last_kept = kept.last_kept()
        if last_kept and not self._could_precede(last_kept, best_of_all, first_prefix):
            return

        # Go through the folders. `start` and `stop` are the indexes of a folder's matches in `found.stats`.
        enough = min(_SORTED_AT_ONCE, self._limit or _SORTED_AT_ONCE)
        unsorted = _Unsorted()
        stop = 0
        for folder, section in _in_pieces(found):
            start = stop
            stop += section.count("/") - 1
            prefix = shown_path(folder)
            # The first test is the cheaper one, since it needs none of this folder's sizes and times.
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
        """Sort some matches, and keep the first `limit`.

        The sort works on the indexes of the matches. With `__getitem__` as the key, no Python runs for each match.
        """
        paths = join_paths(unsorted.prefixes, unsorted.sections)
        keys = _natural_keys(unsorted, paths) if self._order == "natural" else paths
        indexes = sorted(range(unsorted.count), key=keys.__getitem__)
        ranks = self._ranks(unsorted.sizes, unsorted.mtimes) if self._has_ranks(found) else []
        if ranks:
            indexes.sort(key=ranks.__getitem__)  # Equal ranks stay in the order of their keys.
        indexes = indexes[: self._limit]
        sorted_paths = [paths[index] for index in indexes]
        return SortedPart(
            ranks=_column("d", ranks, indexes, default=_NO_RANK),
            keys=sorted_paths.copy() if keys is paths else [keys[index] for index in indexes],
            paths=sorted_paths,
            origins=[found.origin()] * len(indexes),
            sizes=_column("q", unsorted.sizes, indexes, default=UNKNOWN.size),
            mtimes=_column("d", unsorted.mtimes, indexes, default=UNKNOWN.mtime),
        )


def _column(type_code: str, values: Sequence[float], indexes: list[int], default: float) -> "array[Any]":
    """The values at some indexes, as an array. If there are no values, each index gets the default."""
    if values:
        return array(type_code, [values[index] for index in indexes])
    return array(type_code, [default]) * len(indexes)


def _chosen_from(parts: Iterable[SortedPart], recent: RecentSpan, are_recent: bool) -> Iterator[SortedPart]:
    """Copy some parts. Each copy has just the recent files if `are_recent`, and otherwise just the other matches."""
    for part in parts:
        indexes = []
        for index, origin in enumerate(part.origins):
            is_recent = origin.kind == "file" and part.mtimes[index] in recent
            if is_recent == are_recent:
                indexes.append(index)
        yield part.picked(indexes)

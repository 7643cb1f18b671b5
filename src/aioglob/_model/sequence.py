"""`Matches`, the sequence behind a result and behind each list of a watch's batch."""

import operator
import os
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, count
from typing import Any, Protocol, Self, overload

from aioglob._model.match import Match, MatchColumns


class CompactMatches(Protocol):
    """A few thousand matches at most, in whatever compact form."""

    def __len__(self) -> int: ...

    def columns(self) -> MatchColumns:
        """Unpack the matches."""


class _MadeMatches(list[Match]):
    """Matches that have been made already."""

    def columns(self) -> MatchColumns:
        return MatchColumns.of(self)


class Matches(Sequence[Match]):
    """A read-only sequence that makes each `Match` when it is asked for.

    Making 100,000 objects at once would stall an event loop, and holding them would keep the garbage
    collector busy. So the matches stay in compact parts, and an index unpacks only the part that it falls in.

    `in`, `index` and `count` also take a path, which is absolute or relative to one of `roots`.
    """

    __slots__ = ("_parts", "_positions", "_roots", "_starts", "_unpacked")

    def __init__(self, parts: Iterable[CompactMatches], roots: Sequence[str]) -> None:
        self._parts = [part for part in parts if len(part)]
        self._roots = roots
        self._starts = [0, *accumulate(map(len, self._parts))]
        self._unpacked: dict[int, MatchColumns] = {}
        self._positions: dict[str, int] | None = None

    @classmethod
    def of(cls, matches: Iterable[Match], roots: Sequence[str]) -> Self:
        """The sequence of matches that have been made already."""
        return cls([_MadeMatches(matches)], roots)

    def paths(self) -> list[str]:
        """The absolute paths. No `Match` is made for them."""
        paths: list[str] = []
        for part in self._parts:
            paths += part.columns().paths
        return paths

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Match]:
        return chain.from_iterable(part.columns().matches() for part in self._parts)

    @overload
    def __getitem__(self, index: int) -> Match: ...

    @overload
    def __getitem__(self, index: slice) -> list[Match]: ...

    def __getitem__(self, index: int | slice) -> Match | list[Match]:
        length = self._starts[-1]
        if isinstance(index, slice):
            return [self._match_at(position) for position in range(length)[index]]
        position = operator.index(index)
        if not -length <= position < length:
            raise IndexError(f"there is no match at index {position}, since there are {length}")
        return self._match_at(position % length)

    def _match_at(self, position: int) -> Match:
        number = bisect_right(self._starts, position) - 1
        if number not in self._unpacked:
            self._unpacked[number] = self._parts[number].columns()
        return self._unpacked[number].match_at(position - self._starts[number])

    def _positions_of(self, value: object) -> set[int]:
        """Where the matches stand that a value spells. A relative path can spell one in each root."""
        path = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(path, str):
            return set()
        if self._positions is None:
            self._positions = dict(zip(self.paths(), count()))
        spellings = [os.path.normpath(os.path.join(root, path)) for root in self._roots]
        return {self._positions[each] for each in spellings if each in self._positions}

    def __contains__(self, value: object) -> bool:
        return bool(self._positions_of(value))

    def count(self, value: object) -> int:
        """How many of the matches have this path."""
        return len(self._positions_of(value))

    def index(self, value: object, start: int = 0, stop: int = sys.maxsize) -> int:
        """The position of the first match that has this path. It raises `ValueError` if there is none."""
        searched = range(len(self))[start:stop]
        positions = [position for position in self._positions_of(value) if position in searched]
        if not positions:
            raise ValueError(f"{value!r} is not among the matches")
        return min(positions)

    def __reduce__(self) -> tuple[Any, ...]:
        return Matches.of, (list(self), self._roots)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Matches | list | tuple) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

"""`Matches`, the sequence behind a `Result` and behind each list in a watch's `Changes`."""

import operator
import os
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, count
from typing import Any, Protocol, Self, overload

from aioglob._model.match import Match, MatchColumns


class CompactMatches(Protocol):
    """One part of a `Matches`: at most a few thousand matches, in any compact form."""

    def __len__(self) -> int: ...

    def columns(self) -> MatchColumns:
        """Unpack the matches."""


class _MadeMatches(list[Match]):
    """A part whose `Match` objects exist already."""

    def columns(self) -> MatchColumns:
        return MatchColumns.of(self)


class Matches(Sequence[Match]):
    """A read-only sequence of `Match`.

    `in`, `index` and `count` take a `Match` or a path. The path may be absolute, or relative to a root.
    """

    # Making 100,000 objects at once would stall an event loop, and holding them would keep the garbage collector busy.
    # So the matches stay in compact parts. Each `Match` is made on demand, and an index unpacks only its own part.
    __slots__ = ("_parts", "_positions", "_roots", "_starts", "_unpacked")

    def __init__(self, parts: Iterable[CompactMatches], roots: Sequence[str]) -> None:
        self._parts = [part for part in parts if len(part)]
        self._roots = roots
        self._starts = [0, *accumulate(map(len, self._parts))]
        """The position of each part's first match, followed by the number of all the matches."""
        self._unpacked: dict[int, MatchColumns] = {}
        self._positions: dict[str, int] | None = None
        """The position of each path. It is built for the first search."""

    @classmethod
    def of(cls, matches: Iterable[Match], roots: Sequence[str]) -> Self:
        """Make the sequence from `Match` objects that exist already."""
        return cls([_MadeMatches(matches)], roots)

    def paths(self) -> list[str]:
        """Return the absolute paths, without making a `Match` for each."""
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
        part = bisect_right(self._starts, position) - 1
        if part not in self._unpacked:
            self._unpacked[part] = self._parts[part].columns()
        return self._unpacked[part].match_at(position - self._starts[part])

    def _positions_of(self, value: object) -> set[int]:
        """The positions of the matches with a given path. A relative path can have a match in each root."""
        path = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(path, str):
            return set()
        if self._positions is None:
            self._positions = dict(zip(self.paths(), count()))  # This runs per match, and `zip` keeps the loop in C.
        roots = self._roots[:1] if os.path.isabs(path) else self._roots
        absolute_paths = [os.path.normpath(os.path.join(root, path)) for root in roots]
        return {self._positions[absolute] for absolute in absolute_paths if absolute in self._positions}

    def __contains__(self, value: object) -> bool:
        return bool(self._positions_of(value))

    def count(self, value: object) -> int:
        """Return how many of the matches have this path."""
        return len(self._positions_of(value))

    def index(self, value: object, start: int = 0, stop: int = sys.maxsize) -> int:
        """Return the position of the first match that has this path, or raise `ValueError` if there is none."""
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

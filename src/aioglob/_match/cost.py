"""Works out what a pattern can cost at worst, so that the walk can give a slow one fewer names at a time.

How it works: `parallel.py` takes a few operations on an integer for each part of a pattern, and repeats those
of a group in each of its rounds. This file counts them for the longest name that there can be. `+(ab|cd).c`
uses up two characters in each round, so a name of 255 can keep it going for 128 rounds of 16 operations. To that
it adds the cost of building a bitmap for each of the five different characters.

What it guarantees: no name needs noticeably more than is counted here. Ordinary names need far fewer rounds.
"""

import math
from collections.abc import Iterator, Sequence

from aioglob._match.extglob import Group, Part, is_wild

_LONGEST_NAME = 255
_OPERATIONS_FOR_A_CHARACTER = 2
_OPERATIONS_FOR_A_STAR = 4
_OPERATIONS_FOR_A_ROUND = 6
_OPERATIONS_FOR_A_BITMAP = 60
_OPERATIONS_FOR_A_BITMAP_BEYOND_ASCII = 600
_ORDINARY_OPERATIONS = 6000
"""So many take 5 to 10 ms on a full group of names."""
_EFFORT_OF_A_GROUP_BY_NAME = 16


def has_rounds_within_rounds(parts: Sequence[Part]) -> bool:
    """Whether the pattern has to be matched one name at a time."""
    return _operations(parts, has_one_start=True, is_in_rounds=False) == math.inf


def effort_of_glob(parts: Sequence[Part]) -> int:
    """The `Segment.effort` of a pattern without groups.

    It stops once no name is left, so its length is no cost. Only a great many different sets are.
    """
    return _as_effort(_operations_for_bitmaps({token for token in _tokens(parts) if is_wild(token)}))


def effort_of_extglob(parts: Sequence[Part], groups: int) -> int:
    """The `Segment.effort` of a pattern with some number of groups."""
    operations = _operations(parts, has_one_start=True, is_in_rounds=False)
    if operations == math.inf:
        return _EFFORT_OF_A_GROUP_BY_NAME * groups
    return _as_effort(operations + _operations_for_bitmaps(set(_tokens(parts))))


def _as_effort(operations: float) -> int:
    return max(1, math.ceil(operations / _ORDINARY_OPERATIONS))


def _tokens(parts: Sequence[Part]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, str):
            yield part
        else:
            for choice in part.choices:
                yield from _tokens(choice)


def _operations_for_bitmaps(tokens: set[str]) -> int:
    return sum(
        _OPERATIONS_FOR_A_BITMAP if token.isascii() else _OPERATIONS_FOR_A_BITMAP_BEYOND_ASCII
        for token in tokens - {"*", "?"}
    )


def _operations(parts: Sequence[Part], has_one_start: bool, is_in_rounds: bool) -> float:
    """The most operations that some parts take. Rounds within rounds count as infinitely many.

    `has_one_start` says that the parts start from at most one place in each name.
    """
    total = 0.0
    for part in parts:
        if isinstance(part, Group):
            total += _operations_of_group(part, has_one_start, is_in_rounds)
        else:
            total += _OPERATIONS_FOR_A_STAR if part == "*" else _OPERATIONS_FOR_A_CHARACTER
        if isinstance(part, Group) or part == "*":
            has_one_start = False
    return total


def _operations_of_group(group: Group, has_one_start: bool, is_in_rounds: bool) -> float:
    rounds = _most_rounds(group, has_one_start)
    if rounds > 1 and is_in_rounds:
        return math.inf
    choices_have_one_start = group.operator == "!" or (has_one_start and rounds == 1)
    choices = [1 + _operations(choice, choices_have_one_start, is_in_rounds or rounds > 1) for choice in group.choices]
    return rounds * (_OPERATIONS_FOR_A_ROUND + sum(choices))


def _most_rounds(group: Group, has_one_start: bool) -> int:
    """How often a group's choices can have to be matched."""
    if group.operator == "!" and not has_one_start:
        # All that lies beyond the longest choice is reached in the first round, so starts out there add nothing.
        return 1 + max(map(_longest_match, group.choices))
    if group.operator in "*+" and not group.characters:
        return 1 + _LONGEST_NAME // max(1, min(map(_shortest_match, group.choices)))
    return 1


def _shortest_match(parts: Sequence[Part]) -> int:
    """No match of the parts has fewer characters."""
    return sum(isinstance(part, str) and part != "*" for part in parts)


def _longest_match(parts: Sequence[Part]) -> int:
    """No match of the parts has more characters."""
    return min(len(parts), _LONGEST_NAME) if _shortest_match(parts) == len(parts) else _LONGEST_NAME

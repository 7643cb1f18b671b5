"""Works out what a pattern can cost at worst, so that the walk can give a slow one fewer names at a time.

How it works: `parallel.py` takes a few operations on an integer for each part of a pattern. A group that repeats takes
them again in each *round*. This file counts the operations for the longest name that there can be. For `+(ab|cd).c`:

    one round of the group      6, and 5 for each of the two choices                    16
    all its rounds              each uses up 2 of 255 characters, so there are 128    2048
    `.c`                        2 for each character                                     4
    bitmaps                     60 for each of `a`, `b`, `c`, `d` and `.`              300

That makes 2,352 operations. The *effort* is that count in units of 6,000, rounded up, so this pattern has the effort 1,
like any ordinary glob. A pattern with the effort 4 gets a quarter as many names at a time.

What it guarantees: no name needs noticeably more operations than are counted here. Ordinary names need far fewer.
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
"""This many operations take 5 to 10 ms on the most names that the walk matches at once."""
_EFFORT_OF_A_GROUP_BY_NAME = 16
"""The effort for each group of a pattern that has to be matched one name at a time."""


def has_rounds_within_rounds(parts: Sequence[Part]) -> bool:
    """Whether a pattern needs rounds within rounds, as `+(+(ab)|c)` does. It is then matched one name at a time."""
    return _operations(parts, has_one_start=True, is_in_rounds=False) == math.inf


def effort_of_glob(parts: Sequence[Part]) -> int:
    """Return the `Segment.effort` of a pattern without groups.

    Its length does not count, since matching stops once no name is left. Only a great many different sets make it slow.
    """
    wild_tokens = {token for token in _tokens(parts) if is_wild(token)}
    return _as_effort(_operations_for_bitmaps(wild_tokens))


def effort_of_extglob(parts: Sequence[Part], groups: int) -> int:
    """Return the `Segment.effort` of a pattern with groups. `groups` is their number."""
    operations = _operations(parts, has_one_start=True, is_in_rounds=False)
    if operations == math.inf:
        return _EFFORT_OF_A_GROUP_BY_NAME * groups
    return _as_effort(operations + _operations_for_bitmaps(set(_tokens(parts))))


def _as_effort(operations: float) -> int:
    return max(1, math.ceil(operations / _ORDINARY_OPERATIONS))


def _tokens(parts: Sequence[Part]) -> Iterator[str]:
    """All the tokens of some parts, including the tokens inside groups."""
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

    `has_one_start` says that the parts start from at most one place in each name. That holds until the first star or
    group. `is_in_rounds` says that the parts lie in a group which takes several rounds.
    """
    total = 0.0
    for part in parts:
        if isinstance(part, Group):
            total += _operations_of_group(part, has_one_start, is_in_rounds)
            has_one_start = False
        elif part == "*":
            total += _OPERATIONS_FOR_A_STAR
            has_one_start = False
        else:
            total += _OPERATIONS_FOR_A_CHARACTER
    return total


def _operations_of_group(group: Group, has_one_start: bool, is_in_rounds: bool) -> float:
    rounds = _most_rounds(group, has_one_start)
    if rounds > 1 and is_in_rounds:
        return math.inf
    # Each round of `!(…)` takes just one start from each name.
    choices_have_one_start = group.operator == "!" or (has_one_start and rounds == 1)
    choices_are_in_rounds = is_in_rounds or rounds > 1
    one_round: float = _OPERATIONS_FOR_A_ROUND
    for choice in group.choices:
        one_round += 1 + _operations(choice, choices_have_one_start, choices_are_in_rounds)
    return rounds * one_round


def _most_rounds(group: Group, has_one_start: bool) -> int:
    """The most times that a group's choices may have to be matched."""
    if group.operator == "!" and not has_one_start:
        # The first round reaches every place beyond the longest choice, so starts that lie further on add nothing.
        return 1 + max(_longest_match(choice) for choice in group.choices)
    if group.operator in "*+" and not group.characters:
        shortest = min(_shortest_match(choice) for choice in group.choices)
        return 1 + _LONGEST_NAME // max(1, shortest)
    return 1


def _shortest_match(parts: Sequence[Part]) -> int:
    """A lower bound for the length of a match: the number of parts that stand for exactly one character."""
    return sum(isinstance(part, str) and part != "*" for part in parts)


def _longest_match(parts: Sequence[Part]) -> int:
    """An upper bound for the length of a match."""
    has_fixed_length = _shortest_match(parts) == len(parts)
    return min(len(parts), _LONGEST_NAME) if has_fixed_length else _LONGEST_NAME

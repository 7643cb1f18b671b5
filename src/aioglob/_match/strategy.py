"""Chooses the fastest way in which a `Matcher` can select names for its patterns.

Every strategy begins with *needles*: literal texts that each match of a pattern holds. A slash marks the start or the
end of the name, so `test_*.py` has the needles `/test_` and `.py/`. A *sieve* keeps the names that hold any of some
needles, and is much faster than a test of each name. The strategies differ in how they test the names that it keeps.

What it guarantees: all strategies give the same answer, so the choice bears only on speed.
"""

import math
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from aioglob._match.names import Rows
from aioglob._match.strings import Sieve, make_sieve
from aioglob._match.wildcard import NEEDLE_LENGTH, Wildcard

_COMMON_NEEDLES = frozenset("._aceinorst")
"""So many names hold each of these needles that sifting for it costs more than it saves `parallel.py`."""
_FEW_PATTERNS = 16
"""Up to this many patterns, matching in parallel is always faster than looking each name up."""
_MOST_PATTERNS_IN_PARALLEL = 128
"""With more patterns than this, looking up even a whole page is faster, since `parallel.py` takes them in turn."""
_CHARACTERS_PER_PATTERN = 64
"""Matching one pattern in parallel takes at least as long as looking up names with this many characters in all."""
_CHARACTERS_PER_PATTERN_IF_SLOW = 4
"""The same figure for when a lookup may have to run a slow test."""


class Strategy(Enum):
    """How the names that pass the sieves are tested. `choose_strategy` says when each strategy pays."""

    SIEVES_ONLY = auto()
    """No test is needed, since the sieves keep exactly the matches."""
    PARALLEL = auto()
    """`parallel.py` matches all the names at once, against one pattern after another."""
    LOOKUP = auto()
    """Each name is tested by itself, against just the patterns whose needle it holds."""
    LOOKUP_IF_FEW_NAMES = auto()
    """Each call takes `LOOKUP` if few names need a test, and otherwise `PARALLEL`."""


def _keep_nothing(_rows: Rows) -> Rows:
    return {}


class Choice(NamedTuple):
    """A strategy, with the sieves that it needs."""

    strategy: Strategy
    sieves: list[Sieve]
    """Every match passes all of these sieves."""
    sure_matches: Sieve = _keep_nothing
    """Keeps the names that match for certain, and so need no lookup."""
    few_characters: int = 0
    """For `LOOKUP_IF_FEW_NAMES`: the names count as few if they have at most this many characters in all."""


def choose_strategy(
    names: Collection[str], wildcards: list[Wildcard], wildcard_needles: Collection[str], ignore_case: bool
) -> Choice:
    """Choose how to match some plain names and wildcards. `wildcard_needles` has a needle of each wildcard."""
    name_needles = [f"/{name}/" if len(name) <= NEEDLE_LENGTH else "/" + name[:NEEDLE_LENGTH] for name in names]
    whole_names = [needle for needle in name_needles if needle[-1] == "/"]
    sufficient = [tuple(wildcard.needles()) for wildcard in wildcards if wildcard.needles_suffice()]
    patterns = len(names) + len(wildcards)

    # For most patterns the needles say it all: `Makefile`, `*.{c,h}` or `test_*.py`. Nothing is faster.
    if len(whole_names) + len(sufficient) == patterns:
        chain = _needles_for_a_chain(set(sufficient))
        if chain:
            return Choice(
                Strategy.SIEVES_ONLY, [make_sieve([*needles, *whole_names], ignore_case) for needles in chain]
            )

    any_needle = [*wildcard_needles, *name_needles]
    few_characters = 0
    if not all(wildcard.can_match_in_parallel for wildcard in wildcards):
        # There is no choice for an ignore rule such as `?.o`, or for repeats within repeats, as in `+(+(ab)|c)`.
        strategy = Strategy.LOOKUP
    elif patterns <= _FEW_PATTERNS:
        # This is the usual case for a query that sieves can't answer, such as `?.c` or `!(*.c)`.
        is_worth_sifting = _COMMON_NEEDLES.isdisjoint(wildcard_needles)
        return Choice(Strategy.PARALLEL, [make_sieve(any_needle, ignore_case)] if is_worth_sifting else [])
    elif any(wildcard.has_slow_test for wildcard in wildcards):
        # Many patterns with an extglob, as in `{1..20}+(a|b)`. A lookup is slow, so it pays only for very few names.
        strategy = Strategy.LOOKUP_IF_FEW_NAMES
        few_characters = patterns * _CHARACTERS_PER_PATTERN_IF_SLOW
    elif patterns <= _MOST_PATTERNS_IN_PARALLEL:
        # Dozens of patterns, as in `{1..50}?.c`. Lookups cost by the name, and matching in parallel by the pattern.
        strategy = Strategy.LOOKUP_IF_FEW_NAMES
        few_characters = patterns * _CHARACTERS_PER_PATTERN
    else:
        # Hundreds of patterns, as in `{1..500}?.c`. The cost of a lookup hardly grows with their number.
        strategy = Strategy.LOOKUP

    sure_needles = whole_names + [needles[0] for needles in sufficient if len(needles) == 1]
    return Choice(
        strategy, [make_sieve(any_needle, ignore_case)], make_sieve(sure_needles, ignore_case), few_characters
    )


def _needles_for_a_chain(patterns: set[tuple[str, ...]]) -> list[set[str]]:
    """The needles of each sieve in a chain that keeps exactly the names with all the needles of any one pattern.

    `{a,b}*.{c,h}` takes one sieve for `.c/` or `.h/`, and one for `/a` or `/b`. That works only because the patterns
    have every combination. For `a*.c` and `b*.h` alone, the chain would also keep `a.h`, so the result is empty.
    """
    if not patterns:
        return [set()]  # One sieve is still needed, for the matcher's plain names.
    if len({len(needles) for needles in patterns}) > 1:
        return []
    chain = [set(needles) for needles in zip(*patterns, strict=True)]
    # The longest needles rule out the most names, so they go first.
    chain.sort(key=_shortest_length, reverse=True)
    combinations = math.prod(map(len, chain))
    return chain if combinations == len(patterns) else []


def _shortest_length(needles: set[str]) -> int:
    return len(min(needles, key=len))

"""A pattern for one name, with the literal text by which a sieve can rule it out."""

import re
from collections.abc import Callable, Sequence
from itertools import combinations, starmap

from aioglob._match.extglob import Part
from aioglob._match.parallel import ParsedPattern

Test = Callable[[str], object]
"""Takes a key, and returns something true if it matches."""

NEEDLE_LENGTH = 32


class Wildcard:
    """A pattern for one name.

    `literals` is the text that every match holds: its start, any number of inner pieces, and its end. Without
    `make_test` the pattern is just those literals with a star between each two. Making the test is slow, and so
    is left until it is needed. `parsed` says the same as the test, in the form for matching many names at once.
    """

    __slots__ = ("_literals", "_make_test", "_parsed", "_test", "has_slow_test")

    def __init__(
        self,
        literals: Sequence[str],
        make_test: Callable[[], Test] | None = None,
        parsed: ParsedPattern | None = None,
        has_slow_test: bool = False,
    ) -> None:
        self._literals = literals
        self._make_test = make_test
        self._parsed = parsed
        self._test: Test | None = None
        self.has_slow_test = has_slow_test
        """The test runs in Python, so it should not be put to each name of a page."""

    @property
    def is_literal(self) -> bool:
        """Whether it has nothing but literals and stars."""
        return self._make_test is None

    @property
    def matches_any_name(self) -> bool:
        """Whether it has nothing but stars."""
        return self.is_literal and not any(self._literals)

    @property
    def can_match_in_parallel(self) -> bool:
        """Whether `parsed` may be called."""
        return self._make_test is None or self._parsed is not None

    def matches(self, key: str) -> bool:
        """Whether a key matches."""
        if self._test:
            return bool(self._test(key))
        if not self._has_the_literals(key):
            return False
        if self._make_test:  # Compiling costs a hundred times the check above, which most rules never pass.
            self._test = self._make_test()
            return bool(self._test(key))
        return True

    def _has_the_literals(self, key: str) -> bool:
        first, *inner, last = self._literals
        at = len(first)
        for piece in inner:
            at = key.find(piece, at)
            if at < 0:
                return False
            at += len(piece)
        return key.startswith(first) and key.endswith(last, at)

    def needles(self) -> list[str]:
        """The needles that a match holds, in their order. A pattern without a literal has just the empty one."""
        first, *inner, last = self._literals
        needles = ["/" + first[:NEEDLE_LENGTH]] if first else []
        needles += [literal[:NEEDLE_LENGTH] for literal in inner if literal]
        if last:
            needles.append(last[-NEEDLE_LENGTH:] + "/")
        return needles or [""]

    def needles_suffice(self) -> bool:
        """Whether every name that holds all its needles matches. `*_*.h` is such a pattern, but not `a*a`."""
        literals = self._literals
        if self._make_test or len(literals) > 3 or max(map(len, literals)) > NEEDLE_LENGTH:
            return False
        return not any(starmap(_may_overlap, combinations(self.needles(), 2)))

    def parsed(self, ignore_case: bool) -> ParsedPattern:
        """The pattern in the form for matching many names at once."""
        return self._parsed or parse_literals(self._literals, ignore_case)


def compile_between_stars(between_stars: list[str]) -> Test:
    """The test for some regexes of fixed length with a star between each two."""
    # The first place that fits an inner piece is as good as any later one, so each is atomic.
    first, *rest = between_stars
    inner = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    return re.compile(first + inner + (f".*{rest[-1]}" if rest else ""), re.DOTALL).fullmatch


def _may_overlap(earlier: str, later: str) -> bool:
    """Whether a name could hold two needles other than one after the other."""
    return later in earlier or earlier in later or any(later.startswith(earlier[at:]) for at in range(1, len(earlier)))


def parse_literals(literals: Sequence[str], ignore_case: bool) -> ParsedPattern:
    """The pattern that is some literals with a star between each two. Only ASCII's case can be ignored."""
    parts: list[Part] = []
    for literal in literals:
        parts += ["*", *("\\" + character for character in literal)]
    return ParsedPattern(parts[1:], _in_any_ascii_case if ignore_case else _exactly, matches_dot=True)


def _exactly(token: str) -> str:
    return re.escape(token[-1])


def _in_any_ascii_case(token: str) -> str:
    return f"(?ai:{_exactly(token)})"

"""`Wildcard`, a compiled pattern for one name, and the literal texts by which a sieve can rule names out."""

import re
from collections.abc import Callable, Sequence
from itertools import combinations

from aioglob._match.extglob import Part
from aioglob._match.parallel import ParsedPattern

Test = Callable[[str], object]
"""Takes a key, and returns something true if it matches."""

NEEDLE_LENGTH = 32
"""A needle is cut to this many characters, not counting its slashes."""


class Wildcard:
    """A pattern for one name.

    `literals` are the texts that every match holds: its start, any number of inner pieces, and its end. For `*.py`
    they are `["", ".py"]`, and for `a?b*` they are `["a", "b", ""]`.

    Without `make_test`, the pattern is just the literals with a star between each two. Any other pattern, such as
    `a?b*`, needs a test. Making the test is slow, so that is put off until a name holds the literals. `parsed` is the
    same pattern in the form that `parallel.py` takes, if it has such a form.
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
        """Whether the test runs in Python, and so is too slow to run on each name of a page."""

    @property
    def matches_any_name(self) -> bool:
        """Whether the pattern has nothing but stars."""
        return self._make_test is None and not any(self._literals)

    @property
    def can_match_in_parallel(self) -> bool:
        """Whether `parsed` may be called."""
        return self._make_test is None or self._parsed is not None

    def matches(self, key: str) -> bool:
        """Whether the pattern matches the key of a name."""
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
        """Return the needles that every match holds, in order. For `a*b*.c` they are `/a`, `b` and `.c/`.

        A pattern without any literal text has just the empty needle.
        """
        first, *inner, last = self._literals
        needles = ["/" + first[:NEEDLE_LENGTH]] if first else []
        needles += [literal[:NEEDLE_LENGTH] for literal in inner if literal]
        if last:
            needles.append(last[-NEEDLE_LENGTH:] + "/")
        return needles or [""]

    def needles_suffice(self) -> bool:
        """Whether every name that holds all the needles is a match, so that sieves alone can match the pattern.

        That is true of `*_*.h`. It is not true of `a*a`, since the name `a` holds both `/a` and `a/`.
        """
        literals = self._literals
        has_several_inner_pieces = len(literals) > 3  # A sieve can't tell in which order a name holds them.
        if self._make_test or has_several_inner_pieces or len(max(literals, key=len)) > NEEDLE_LENGTH:
            return False
        return not any(_may_overlap(earlier, later) for earlier, later in combinations(self.needles(), 2))

    def parsed(self, ignore_case: bool) -> ParsedPattern:
        """Return the pattern in the form that `parallel.py` takes."""
        return self._parsed or parse_literals(self._literals, ignore_case)


def compile_between_stars(between_stars: list[str]) -> Test:
    """Make the test for some regexes with a star between each two. Each regex must match a fixed length."""
    first, *rest = between_stars
    # The first place that fits an inner piece is as good as any later place, so an atomic group forbids backtracking.
    inner = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    last = f".*{rest[-1]}" if rest else ""
    return re.compile(first + inner + last, re.DOTALL).fullmatch


def _may_overlap(earlier: str, later: str) -> bool:
    """Whether two needles could share characters in a name, as `/ab` and `bc/` do in `abc`."""
    return later in earlier or earlier in later or any(later.startswith(earlier[at:]) for at in range(1, len(earlier)))


def parse_literals(literals: Sequence[str], ignore_case: bool) -> ParsedPattern:
    """Make the pattern that has a star between each two literals. `ignore_case` applies only to ASCII letters."""
    parts: list[Part] = []
    for literal in literals:
        parts.append("*")
        parts += ["\\" + character for character in literal]
    del parts[0]  # No star comes before the first literal.
    regex_of = _in_any_ascii_case if ignore_case else _exactly
    return ParsedPattern(parts, regex_of, matches_dot=True)


def _exactly(token: str) -> str:
    return re.escape(token[-1])


def _in_any_ascii_case(token: str) -> str:
    return f"(?ai:{_exactly(token)})"

"""A pattern for one name, with the literal text by which a sieve can rule it out."""

import re
from collections.abc import Callable, Sequence
from itertools import combinations, starmap

Test = Callable[[str], object]
"""Takes a key, and returns something true if it matches."""

NEEDLE_LENGTH = 32

_REGEX_TOKEN = re.compile(r"\\.|\[\^?+\]?+(?:\\.|[^\]])*+\]|.", re.DOTALL)
_EDGES = {"^": "(?<=/)", "$": "(?=/)", r"\Z": "(?=/)", r"\z": "(?=/)"}
_IN_A_SECTION = {".": "[^/]", **_EDGES}


class Wildcard:
    """A pattern for one name.

    `literals` is the text that every match holds: its start, any number of inner pieces, and its end. Without
    `make_test` the pattern is just those literals with a star between each two. `make_regex` gives a regex,
    anchored at both ends, that says the same as the test. Both are slow, and so are called only when needed.
    """

    __slots__ = ("_literals", "_make_regex", "_make_test", "_test")

    def __init__(
        self,
        literals: Sequence[str],
        make_test: Callable[[], Test] | None = None,
        make_regex: Callable[[], str] | None = None,
    ) -> None:
        self._literals = literals
        self._make_test = make_test
        self._make_regex = make_regex
        self._test: Test | None = None

    @property
    def is_literal(self) -> bool:
        """Whether it has nothing but literals and stars."""
        return self._make_test is None

    @property
    def has_regex(self) -> bool:
        """Whether `regex` may be called."""
        return self._make_test is None or self._make_regex is not None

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

    def regex(self, ignore_case: bool) -> str:
        """A regex for a matching name between two slashes of a section. It never runs on into the next name."""
        if not self._make_regex:
            return literal_regex(self._literals, ignore_case)
        tokens = _REGEX_TOKEN.findall(self._make_regex())
        # Each test at a name's edge costs time. The caller makes both, so only those inside the regex are kept.
        edges = [at for at, token in enumerate(tokens) if token in _EDGES]
        for at in (edges[-1], edges[0]):
            del tokens[at]
        tokens = [
            f"(?!/){token}" if token[0] == "[" and re.match(token, "/") else _IN_A_SECTION.get(token, token)
            for token in tokens
        ]
        # The last star may be greedy, which is several times faster, because the name's end must follow.
        before, lazy_star, after = "".join(tokens).rpartition("[^/]*?")
        return f"{before}[^/]*{after}" if lazy_star else after


def _may_overlap(earlier: str, later: str) -> bool:
    """Whether a name could hold two needles other than one after the other."""
    return later in earlier or earlier in later or any(later.startswith(earlier[at:]) for at in range(1, len(earlier)))


def literal_regex(literals: Sequence[str], ignore_case: bool) -> str:
    """A regex for some literals with a star between each two, inside a section."""
    return f"(?a{'i' * ignore_case}:{'[^/]*'.join(map(re.escape, literals))})"

"""A pattern for one name, with the literal text by which it can be ruled out quickly.

A *needle* is a piece of text that `/key/` must contain for the pattern to match. Searching many names at
once for a needle is far cheaper than testing each of them.
"""

from collections.abc import Callable, Sequence
from operator import methodcaller

Test = Callable[[str], object]
"""Takes a key, and returns something true if it matches."""

NEEDLE_LENGTH = 16


class Wildcard:
    """A pattern for one name. `test` says whether a key matches.

    `literals` is the text that every match contains: its start, any number of inner pieces, and its end.
    `make_test` builds the full test when it is first needed. Without it, the pattern is exactly two
    literals around one star.
    """

    __slots__ = ("_literals", "_make_test", "suffix", "test")

    def __init__(self, literals: Sequence[str], make_test: Callable[[], Test] | None = None) -> None:
        self._literals = literals
        self._make_test = make_test
        self.suffix = None if make_test or literals[0] else literals[1]
        """The ending that a name must have, if that is all that the pattern asks."""
        self.test: Test
        if make_test:
            self.test = self._test_before_compiling
        elif not literals[0]:
            self.test = methodcaller("endswith", literals[1])
        else:
            self.test = self._test_ends

    def _test_ends(self, key: str) -> bool:
        start, end = self._literals
        return key.startswith(start) and key.endswith(end, len(start))

    def _test_before_compiling(self, key: str) -> object:
        if self.test != self._test_before_compiling:  # A caller may have kept this method.
            return self.test(key)
        # Compiling costs a hundred times as much as this check, and most ignore rules never meet a match.
        literals = self._literals
        if sum(map(len, literals)) > len(key) or not all(literal in key for literal in literals):
            return False
        assert self._make_test
        test = self.test = self._make_test()
        return test(key)

    def needles(self) -> list[str]:
        """The needles, all of which a match contains. There are none for a pattern such as `*`."""
        first, *inner, last = self._literals
        needles = [literal[:NEEDLE_LENGTH] for literal in inner if literal]
        if first:
            needles.append("/" + first[:NEEDLE_LENGTH])
        if last:
            needles.append(last[-NEEDLE_LENGTH:] + "/")
        return needles

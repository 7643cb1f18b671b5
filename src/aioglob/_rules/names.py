"""Tests single names against many patterns at once. Shared by queries and ignore rules.

A *key* is a name in the form that patterns are compared with. A *needle* is a piece of text that
`/key/` must contain for a pattern to match, so one search of a folder's joined names can rule it out.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import compress, repeat
from operator import methodcaller
from typing import Generic, TypeVar

T = TypeVar("T")
Test = Callable[[str], object]

_FEW = 5  # up to this many needles or patterns, trying each in turn beats any index
_LOOSE_NEEDLES = 16
_NEEDLE_LENGTH = 16
_NAMES_PER_COMPILED_NEEDLE = 8  # compiling a needle costs about as much as looking up this many names


def compose(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def fold(text: str) -> str:
    """NFC in lower case, one character for one, so that `?` counts the same before and after."""
    if text.isascii():
        return text.lower()
    return compose(text).replace("İ", "i").lower().replace("ς", "σ")


class Wildcard:
    """A pattern for one name.

    `runs` holds literal text that a match contains: its start, any number of inner pieces, and its end.
    Without `translate`, the pattern is exactly two runs around one star.
    """

    __slots__ = ("_runs", "_translate", "suffix", "test")

    def __init__(self, runs: Sequence[str], translate: Callable[[], re.Pattern[str]] | None = None) -> None:
        self._runs = runs
        self._translate = translate
        self.suffix = None if translate or runs[0] else runs[1]
        """Set if having this ending is all that the pattern asks."""
        self.test: Test
        if translate:
            self.test = self._test_before_compiling
        elif not runs[0]:
            self.test = methodcaller("endswith", runs[1])
        else:
            self.test = self._test_ends

    def _test_ends(self, key: str) -> bool:
        start, end = self._runs
        return key.startswith(start) and key.endswith(end, len(start))

    def _test_before_compiling(self, key: str) -> object:
        if self.test != self._test_before_compiling:  # a caller may have kept this method
            return self.test(key)
        # Compiling is a hundred times dearer than this check, and most rules never meet a match.
        runs = self._runs
        if sum(map(len, runs)) > len(key) or not all(run in key for run in runs):
            return False
        assert self._translate
        test = self.test = self._translate().fullmatch
        return test(key)

    @property
    def matches_everything(self) -> bool:
        return self.suffix == ""

    def needles(self) -> list[str]:
        first, *inner, last = self._runs
        needles = [run[:_NEEDLE_LENGTH] for run in inner if run]
        if first:
            needles.append("/" + first[:_NEEDLE_LENGTH])
        if last:
            needles.append(last[-_NEEDLE_LENGTH:] + "/")
        return needles


def _any_of(needles: Iterable[str]) -> str:
    """A regex shaped as a trie, whose cost per character hardly depends on the number of needles."""
    branches: defaultdict[str, list[str]] = defaultdict(list)
    for needle in needles:
        if not needle:
            return ""
        branches[needle[0]].append(needle[1:])
    choices = [
        re.escape(first) + (re.escape(rests[0]) if len(rests) == 1 else _any_of(rests))
        for first, rests in branches.items()
    ]
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"


def sieve(needles: Collection[str]) -> Test:
    """A test for whether a text contains any of the needles."""
    if "" in needles:
        return bool
    if len(needles) > _FEW:
        return re.compile(_any_of({needle[-_NEEDLE_LENGTH:] for needle in needles})).search
    if len(needles) == 1:
        (only,) = needles
        return lambda text: only in text

    def contains_any(text: str) -> bool:
        for needle in needles:  # noqa: SIM110 (a generator would double the cost)
            if needle in text:
                return True
        return False

    return contains_any


class NameIndex(Generic[T]):
    """Finds the values of all patterns that match a key, in time that does not grow with their number."""

    __slots__ = (
        "_by_needle",
        "_exact",
        "_looked_up",
        "_loose",
        "_search",
        "_slices",
        "_suffixes",
        "_wild",
        "_windows",
    )

    def __init__(self, entries: Iterable[tuple[str | Wildcard, T]]) -> None:
        self._exact: dict[str, list[T]] = {}
        self._wild: list[Wildcard] = []
        self._by_needle: dict[str, list[tuple[Wildcard, T]]] = {}
        for pattern, value in entries:
            if isinstance(pattern, str):
                self._exact.setdefault(pattern, []).append(value)
            else:
                self._wild.append(pattern)
                needle = min(pattern.needles(), key=self._crowding, default="")
                self._by_needle.setdefault(needle, []).append((pattern, value))
        suffixes = tuple([pattern.suffix for pattern in self._wild if pattern.suffix is not None])
        self._suffixes = suffixes if len(suffixes) == len(self._wild) <= _LOOSE_NEEDLES else None
        # A few needles are searched for one by one. Many are looked up by the pieces of the key.
        self._loose: Collection[str] = self._by_needle
        self._slices: list[slice] = []
        self._windows: Collection[int] = ()
        if len(self._by_needle) > _LOOSE_NEEDLES:
            self._slices += [
                slice(size) for size in {len(n) for n in self._by_needle if not n or n[0] == "/"}
            ]
            self._slices += [
                slice(-size, None) for size in {len(n) for n in self._by_needle if n.endswith("/")}
            ]
            self._loose = [needle for needle in self._by_needle if needle and "/" not in needle]
            if len(self._loose) > 4 * _LOOSE_NEEDLES:
                self._loose, self._windows = (), set(map(len, self._loose))
        self._search: Callable[[str, int], re.Match[str] | None] | None = None
        self._looked_up = 0

    def _crowding(self, needle: str) -> tuple[int, int]:
        return len(self._by_needle.get(needle, ())) // 4, -len(needle)

    def __bool__(self) -> bool:
        return bool(self._exact or self._wild)

    def needles(self) -> set[str]:
        """Every match contains one of these. The empty string stands for a pattern without a literal."""
        return {f"/{key}/" for key in self._exact} | self._by_needle.keys()

    def lookup(self, key: str) -> list[T]:
        found = list(self._exact.get(key, ()))
        if not self._wild:
            return found
        framed = f"/{key}/"
        present = list(filter(framed.__contains__, self._loose))
        if self._slices or self._windows:
            pieces = list(map(framed.__getitem__, self._slices))
            for size in self._windows:
                pieces += [key[at : at + size] for at in range(len(key) - size + 1)]
            present += self._by_needle.keys() & pieces
        for needle in present:
            found += [value for pattern, value in self._by_needle[needle] if pattern.test(key)]
        return found

    def mask(self, keys: list[str]) -> Iterable[bool]:
        """For each key, whether some pattern matches it."""
        if self._suffixes and not self._exact:
            return map(str.endswith, keys, repeat(self._suffixes))
        return map(self.matching(keys).__contains__, keys)

    def matching(self, keys: list[str]) -> set[str]:
        """The keys that some pattern matches."""
        found = self._exact.keys() & keys if self._exact else set()
        if self._suffixes:
            found.update(compress(keys, map(str.endswith, keys, repeat(self._suffixes))))
        elif len(self._wild) > _FEW:
            found.update(filter(self.lookup, set(self._suspects(keys))))
        else:
            for pattern in self._wild:
                found.update(filter(pattern.test, keys))
        return found

    def _suspects(self, keys: list[str]) -> list[str]:
        if self._search is None:
            self._looked_up += len(keys)
            if "" in self._by_needle or self._looked_up < _NAMES_PER_COMPILED_NEEDLE * len(self._by_needle):
                return keys
            self._search = re.compile(_any_of(self._by_needle)).search
        text = f"/{'/'.join(keys)}/"
        suspects = []
        end = 0
        while hit := self._search(text, end):
            start = text.rfind("/", 0, hit.start() + 1) + 1
            end = text.index("/", start)
            suspects.append(text[start:end])
        return suspects

"""Tests single names against many patterns at once. Shared by queries and ignore rules.

A *key* is a name in the form that patterns are compared with. A *section* frames names with slashes, as
in `/a/b/`; an empty one is `/`. A *needle* is a piece of text that `/key/` must contain for a pattern to
match, so one search of a section can rule the pattern out.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, repeat
from operator import methodcaller
from typing import Generic, TypeVar, cast

T = TypeVar("T")
Test = Callable[[str], object]

_RAW_BYTES = re.compile("[\udc80-\udcff]+")
_FEW = 5  # up to this many needles or patterns, trying each in turn beats any index
_LOOSE_NEEDLES = 16
_EXACT_AS_NEEDLES = 128
_NEEDLE_LENGTH = 16
_NAMES_PER_COMPILED_NEEDLE = 2  # names looked up one by one before a regex of the needles is compiled


def names_in(section: str) -> list[str]:
    return section[1:-1].split("/") if len(section) > 1 else []


def section_of(names: Sequence[str]) -> str:
    return f"/{'/'.join(names)}/" if names else "/"


def compose(text: str) -> str:
    """NFC. In an ASCII locale Python hands over accents as raw bytes, which would slip past a deny rule."""
    if text.isascii():
        return text
    text = _RAW_BYTES.sub(lambda run: run[0].encode(errors="surrogateescape").decode(errors="surrogateescape"), text)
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
        branches[needle[0]].append(needle[1 : 2 * _NEEDLE_LENGTH])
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
        return re.compile(_any_of(needles)).search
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

    __slots__ = ("_by_needle", "_exact", "_loose", "_needles", "_search", "_sifted", "_slices", "_suffixes", "_windows")

    def __init__(self, entries: Iterable[tuple[str | Wildcard, T]]) -> None:
        self._exact: dict[str, list[T]] = {}
        self._by_needle: dict[str, list[tuple[Wildcard, T]]] = {}
        suffixes = []
        for pattern, value in entries:
            if isinstance(pattern, str):
                self._exact.setdefault(pattern, []).append(value)
            else:
                suffixes.append(pattern.suffix)
                needle = min(pattern.needles(), key=self._crowding, default="")
                self._by_needle.setdefault(needle, []).append((pattern, value))
        is_simple = not self._exact and len(suffixes) <= _LOOSE_NEEDLES and None not in suffixes
        self._suffixes = cast(tuple[str, ...], tuple(suffixes)) if is_simple else None

        # A few needles are searched for one by one. Many are looked up by the pieces of a key.
        self._loose: Collection[str] = self._by_needle
        self._slices: list[slice] = []
        self._windows: Collection[int] = ()
        if len(self._by_needle) > _LOOSE_NEEDLES:
            self._slices += [slice(size) for size in {len(n) for n in self._by_needle if not n or n[0] == "/"}]
            self._slices += [slice(-size, None) for size in {len(n) for n in self._by_needle if n.endswith("/")}]
            self._loose = [needle for needle in self._by_needle if needle and "/" not in needle]
            if len(self._loose) > 4 * _LOOSE_NEEDLES:
                self._loose, self._windows = (), set(map(len, self._loose))

        # What a section is searched for. Many exact names are better off in their dict.
        self._needles = self.needles() if len(self._exact) <= _EXACT_AS_NEEDLES else self._by_needle
        self._search: Callable[[str, int], re.Match[str] | None] | None = None
        self._sifted = 0

    def _crowding(self, needle: str) -> tuple[int, int]:
        return len(self._by_needle.get(needle, ())) // 4, -len(needle)

    def __bool__(self) -> bool:
        return bool(self._exact or self._by_needle)

    def needles(self) -> list[str]:
        """Every match contains one of these. The empty string stands for a pattern without a literal."""
        return [*self._by_needle, *[f"/{key}/" for key in self._exact]]

    def lookup(self, key: str) -> list[T]:
        found = list(self._exact.get(key, ()))
        if not self._by_needle:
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
        if self._suffixes:
            return map(str.endswith, keys, repeat(self._suffixes))
        return map(set(self.matching(section_of(keys))).__contains__, keys)

    def matching(self, section: str) -> Sequence[str]:
        """The keys of a section that some pattern matches, possibly with repeats. Fastest when none does."""
        if self._search is None:
            found = self._matching_without_regex(section)
        elif hit := self._search(section, 0):
            found = list(filter(self.lookup, _keys_at(section, hit, self._search)))
        else:
            found = []
        if len(self._exact) > _EXACT_AS_NEEDLES:
            found += self._exact.keys() & section.split("/")
        return found

    def _matching_without_regex(self, section: str) -> list[str]:
        present: Collection[str] = self._needles
        if len(present) <= _LOOSE_NEEDLES and not (present := [n for n in present if n in section]):
            return []
        keys = names_in(section)
        found = list(self._exact.keys() & keys)
        patterns = [
            pattern for needle in islice(present, _LOOSE_NEEDLES + 1) for pattern, _ in self._by_needle.get(needle, ())
        ]
        if len(present) <= _LOOSE_NEEDLES and len(patterns) <= _FEW:
            for pattern in patterns:
                found += filter(pattern.test, keys)
            return found
        self._sifted += len(keys)
        if self._sifted > _NAMES_PER_COMPILED_NEEDLE * len(self._needles) and "" not in self._by_needle:
            self._search = re.compile(_any_of(self._needles)).search
        return list(filter(self.lookup, keys))


def _keys_at(
    section: str, hit: re.Match[str] | None, search: Callable[[str, int], re.Match[str] | None]
) -> Iterator[str]:
    while hit:
        start = section.rfind("/", 0, hit.start() + 1) + 1
        end = section.index("/", start)
        yield section[start:end]
        hit = search(section, end)

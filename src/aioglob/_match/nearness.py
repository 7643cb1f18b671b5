"""Scores how much a file's path is like a text that someone half remembers.

How it works: names are compared as *keys*, without case and separators, so `mcpClient` and `mcp-client` are
equal. A rough test runs over thousands of names at once and leaves a few. Each of those is scored in two ways,
and the better score counts: by its spelling, which forgives typos, and by its words, which may come in any
order. The same extension and the right folders then add a little.

What it guarantees: a score depends only on the text and the path, never on which names were tested together.
"""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, repeat
from typing import NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, Indel

from aioglob._match.names import compose, fold

# These are on rapidfuzz's scale, from 0 to 100.
_WORTH_SCORING = 62
_SAME_WORD = 75

# These are on the scale of a score, where 1 is the same name.
_ALIKE = 0.75
_NEARLY_THE_SAME = 0.9
_WORDS_FOUND = 0.75
_WORDS_FILL_THE_NAME = 0.2
_SAME_EXTENSION = 0.04
_SAME_LETTERS = 0.01
_IN_THE_RIGHT_FOLDERS = 0.2
_IN_THE_RIGHT_PARENT = 0.02

_LONGEST_NAME = 255
_MOST_WORDS = 8
_LONG_WORD = 4
"""A word this long means something even in the middle of another, or with a typo."""

_SEPARATOR = re.compile("[-_ \u00a0\u202f]")
_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def _key(text: str) -> str:
    """A name, or many between slashes, without case and separators. Dots stay, since they mark the extension."""
    if text.isascii():  # Bytes are the quickest way to drop characters from a long text.
        return text.encode().lower().translate(None, b"_- ").decode()
    return _SEPARATOR.sub("", fold(text))


def _bare(text: str) -> str:
    return _key(text).replace(".", "")


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text if text.islower() else _CAMEL_HUMP.sub(" ", compose(text))))


def _spelling_score(wanted: str, other: str) -> float:
    """The mean of three measures. Together they rank a dropped or swapped letter above a wrong one."""
    in_common = Indel.normalized_similarity(wanted, other)
    if in_common < 0.6:
        return 0.0
    in_any_order = Indel.normalized_similarity(sorted(wanted), sorted(other))
    return (in_common + in_any_order + OSA.normalized_similarity(wanted, other)) / 3


class _Likeness(NamedTuple):
    """How much a name is like the text, whatever folder it is in."""

    by_spelling: float
    by_words: float
    missing_words: tuple[str, ...]
    """`by_words` counts only in a folder whose path has these."""
    bonus: float


class PromisingName(NamedTuple):
    """A name that is worth scoring."""

    row: int
    """The place of its section."""
    name: str
    number: int
    """Its place among the names of all the sections."""


class Wanted:
    """The text that names are compared with. Workers share one."""

    def __init__(self, text: str) -> None:
        *folders, name = text.strip().replace("\\", "/").rstrip("/").split("/")
        self._name = name[:_LONGEST_NAME]
        self._hints = [hint for hint in map(_bare, folders[-_MOST_WORDS:]) if hint]
        self._is_loose = len(self._name.split()) > 1
        stem, extension = posixpath.splitext(self._name)
        if " " in extension:
            stem, extension = self._name, ""
        self._stem, self._extension = _bare(stem), _bare(extension)
        self._words = _words(stem)[:_MOST_WORDS]
        self._probes = [_key(self._name)]
        """A name is worth scoring if its key is spelled much like one of these."""
        self._needles = [f"/{_key(stem)}."]
        """It is also worth scoring if its key holds one of these."""
        if self._is_loose:
            self._probes += [word for word in self._words[-1:] if len(word) > _LONG_WORD]
            self._needles += [word if len(word) >= _LONG_WORD else f"/{word}." for word in self._words]
        if len(self._words) > 1 or (self._words and len(self._stem) >= _LONG_WORD):
            self._needles.append(max(self._words, key=len))
        self._by_name: dict[str, _Likeness] = {}

    def worth_scoring(self, sections: Sequence[str]) -> Iterator[PromisingName]:
        """The names that pass the rough test."""
        if not self._stem:
            return
        # A name's place is the number of slashes before it, which making keys does not change.
        keyed = _key("".join(sections))
        keys = keyed.split("/")
        places: set[int] = set()
        for probe in self._probes:
            places.update(_ratios(probe, keys, at_least=_WORTH_SCORING))
        for needle in set(self._needles):
            places.update(_places_of(needle, keyed))
        if not places:
            return
        starts = [0, *accumulate(map(str.count, sections, repeat("/")))]
        for row, own_places in groupby(sorted(places), lambda place: bisect_right(starts, place) - 1):
            names = sections[row].split("/")
            for place in own_places:
                yield PromisingName(row, names[place - starts[row]], place - row - 1)

    def may_be_alike(self, name: str) -> bool:
        """Whether a name could get a score in some folder."""
        likeness = self._likeness(name)
        return bool(likeness.by_spelling or likeness.by_words)

    def score(self, folder: str, name: str) -> float:
        """Higher is more alike, and 0 is not alike at all. `folder` is the path from the root."""
        likeness = self._likeness(name)
        score = likeness.by_spelling
        if likeness.by_words > score and all(_is_on_the_way(word, folder) for word in likeness.missing_words):
            score = likeness.by_words
        return score and score + likeness.bonus + self._folder_bonus(folder)

    def _likeness(self, name: str) -> _Likeness:
        if name not in self._by_name:
            self._by_name[name] = self._compare(name)
        return self._by_name[name]

    def _compare(self, name: str) -> _Likeness:
        typed_stem, typed_extension = posixpath.splitext(name)
        stem, extension = _bare(typed_stem), _bare(typed_extension)
        by_spelling = _spelling_score(self._stem, stem)
        if stem + extension == self._stem + self._extension:
            by_spelling = 1.0
        elif extension and not self._extension:
            by_spelling = max(by_spelling, _spelling_score(self._stem, stem + extension))

        # With another extension, a name that differs in any other way too is no longer alike.
        has_another_extension = self._extension not in ("", extension)
        found = self._words_in(name, stem + extension)
        missing = tuple(word for word in self._words if word not in found)
        by_words = 0.0
        # Only words that were typed apart may belong to folders, as in "sched core" for `sched/core.c`.
        if set(found) - {extension} and (self._is_loose or not missing):
            filled = sum(len(word) for word in found if word != extension) / max(1, len(stem))
            by_words = _WORDS_FOUND + _WORDS_FILL_THE_NAME * min(1.0, filled)
            by_words *= filled >= 1 or not has_another_extension
        if by_spelling < (_NEARLY_THE_SAME if has_another_extension else _ALIKE):
            by_spelling = 0.0
        if not (by_spelling or by_words):
            return _Likeness(0.0, 0.0, (), 0.0)

        bonus = _SAME_LETTERS * Indel.normalized_similarity(self._name, name)
        if extension == self._extension or extension in found:
            bonus += _SAME_EXTENSION
        elif self._extension:
            bonus += _SAME_EXTENSION / 2 * Indel.normalized_similarity(self._extension, extension)
        return _Likeness(by_spelling, by_words, missing, bonus)

    def _words_in(self, name: str, key: str) -> list[str]:
        """The wanted words that a name has."""
        if not self._is_loose and not all(map(key.__contains__, self._words)):
            return []
        own = _words(name)
        # Only loose words may be parts of words, or have typos. Otherwise `launch` would be like `ic_launcher`.
        long_words = [word for word in self._words if self._is_loose and len(word) >= _LONG_WORD]
        nearly = [word for word in long_words if word in key or _best_match(word, own) > _SAME_WORD]
        return [word for word in self._words if word in own or word in nearly]

    def _folder_bonus(self, folder: str) -> float:
        if not self._hints:
            return 0.0
        names = _bare(folder).strip("/").split("/")
        on_the_way = sum(_best_match(hint, names) for hint in self._hints) / len(self._hints)
        as_parent = _best_match(self._hints[-1], names[-1:])
        return (_IN_THE_RIGHT_FOLDERS * on_the_way + _IN_THE_RIGHT_PARENT * as_parent) / 100


def _places_of(needle: str, section: str) -> Iterator[int]:
    """The places of the names that hold a text. One that starts with a slash is at the start of a name."""
    *befores, _ = section.split(needle)
    own_slashes = needle.count("/")
    for number, slashes in enumerate(accumulate(map(str.count, befores, repeat("/"))), 1):
        yield slashes + number * own_slashes


def _ratios(word: str, others: list[str], at_least: float) -> dict[int, float]:
    """How alike a word is to those of the others that are alike enough, by their places."""
    # From rapidfuzz 4 on, `extract` and `extractOne` release the GIL. In a busy process each call then waits to get
    # it back, and if Python exits meanwhile, the process aborts.
    hits = process.extract_iter(word, others, scorer=fuzz.ratio, score_cutoff=at_least)
    return {place: ratio for _, ratio, place in hits}


def _best_match(word: str, others: list[str]) -> float:
    return max(_ratios(word, others, at_least=_SAME_WORD).values(), default=0.0)


def _is_on_the_way(word: str, folder: str) -> bool:
    """Whether a word is in the name of one of the folders of a path."""
    if len(word) < _LONG_WORD:
        return word in fold(folder) and word in _words(folder)
    key = _bare(folder)
    return word in key or _best_match(word, key.split("/")) > _SAME_WORD

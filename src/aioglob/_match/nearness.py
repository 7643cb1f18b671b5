"""Scores how much a file's path is like a text that someone half remembers.

How it works: names are compared as *keys*, without case and separators, so `mcpClient` and `mcp-client` are equal. A
rough test runs over thousands of names at once, and leaves a few. Each name that is left is scored in two ways, and
the better score counts:

    by its spelling, which forgives typos           `shceduler.py` finds `scheduler.py`
    by its words, which may come in any order       `client_mcp.py` finds `mcpClient.py`

The same extension adds a little, and so does lying in the folders that the text names, as in `kernel/core.c`.

A text whose name has spaces is *loose*. Its words may then be misspelled, be parts of longer words, or belong to the
folders above, so `sched core` finds `sched/core.c`.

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

# Thresholds on rapidfuzz's scale, from 0 to 100.
_WORTH_SCORING = 62
_SAME_WORD = 75

# Thresholds for the score by spelling, where 1 is the same name. A name with another extension must reach the higher.
_ALIKE = 0.75
_NEARLY_THE_SAME = 0.9

# The score by words is the first of these, plus up to the second as the words make up more of the name.
_WORDS_FOUND = 0.75
_WORDS_FILL_THE_NAME = 0.2

# The most that each bonus adds to a score.
_SAME_EXTENSION = 0.04
_SAME_LETTERS = 0.01
_IN_THE_RIGHT_FOLDERS = 0.2
_IN_THE_RIGHT_PARENT = 0.02

_LONGEST_NAME = 255
_MOST_WORDS = 8
_LONG_WORD = 4
"""A word of this length means something even inside another word, or with a typo."""

_SEPARATOR = re.compile("[-_ \u00a0\u202f]")
_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def _key(text: str) -> str:
    """The key of a name or of a whole section: `My_App.js` gives `myapp.js`. Dots stay, to mark the extension."""
    if text.isascii():  # Bytes are the quickest way to drop characters from a long text.
        return text.encode().lower().translate(None, b"_- ").decode()
    return _SEPARATOR.sub("", fold(text))


def _bare(text: str) -> str:
    """A key without its dots."""
    return _key(text).replace(".", "")


def _words(text: str) -> list[str]:
    """The words of a text, in lower case: `HTTPServer_v2` gives `http`, `server` and `v2`."""
    if not text.islower():
        text = _CAMEL_HUMP.sub(" ", compose(text))
    return _WORD.findall(fold(text))


def _spelling_score(wanted: str, other: str) -> float:
    """The mean of three measures. Together they rank a dropped or swapped letter above a wrong letter."""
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
    """The text's words that the name lacks. `by_words` counts only in a folder whose path has them all."""
    bonus: float


_NOT_ALIKE = _Likeness(by_spelling=0.0, by_words=0.0, missing_words=(), bonus=0.0)


class PromisingName(NamedTuple):
    """A name that is worth scoring."""

    row: int
    """The index of the name's section."""
    name: str
    number: int
    """The index of the name among the names of all the sections."""


class Scorer:
    """The text that someone is looking for, prepared for comparing names with it. Threads may share it."""

    def __init__(self, text: str) -> None:
        *folders, name = text.strip().replace("\\", "/").rstrip("/").split("/")
        self._name = name[:_LONGEST_NAME]
        bare_folders = [_bare(folder) for folder in folders[-_MOST_WORDS:]]
        self._folders = [folder for folder in bare_folders if folder]
        self._is_loose = len(self._name.split()) > 1
        stem, extension = posixpath.splitext(self._name)
        if " " in extension:  # In `v1.2 release notes`, the dot starts no extension.
            stem = self._name
            extension = ""
        self._stem = _bare(stem)
        self._extension = _bare(extension)
        self._words = _words(stem)[:_MOST_WORDS]

        self._spellings = [_key(self._name)]
        """A name passes the rough test if its key is spelled much like one of these texts."""
        self._needles = [f"/{_key(stem)}."]
        """A name also passes if its key holds one of these texts. A slash marks the start of the name."""
        if self._is_loose:
            if self._words and len(self._words[-1]) > _LONG_WORD:
                self._spellings.append(self._words[-1])
            self._needles += [word if len(word) >= _LONG_WORD else f"/{word}." for word in self._words]
        if len(self._words) > 1 or (self._words and len(self._stem) >= _LONG_WORD):
            self._needles.append(max(self._words, key=len))
        self._likeness_by_name: dict[str, _Likeness] = {}

    def worth_scoring(self, sections: Sequence[str]) -> Iterator[PromisingName]:
        """Yield the names that pass the rough test."""
        if not self._stem:
            return
        # A name's *place* is the number of slashes before it in the joined sections. Making keys does not change that.
        keyed = _key("".join(sections))
        keys = keyed.split("/")
        places: set[int] = set()
        for spelling in self._spellings:
            places.update(_ratios(spelling, keys, at_least=_WORTH_SCORING))
        for needle in set(self._needles):
            places.update(_places_of(needle, keyed))
        if not places:
            return

        slashes_by_row = map(str.count, sections, repeat("/"))  # This runs per folder, and `map` keeps the loop in C.
        slashes_before_row = [0, *accumulate(slashes_by_row)]

        def row_of(place: int) -> int:
            return bisect_right(slashes_before_row, place) - 1

        for row, places_in_row in groupby(sorted(places), row_of):
            names = sections[row].split("/")
            for place in places_in_row:
                # Each section has one slash more than it has names, so the place runs ahead of the number.
                yield PromisingName(row, names[place - slashes_before_row[row]], place - row - 1)

    def may_be_alike(self, name: str) -> bool:
        """Whether a name could get a score in some folder."""
        return self._likeness(name) is not _NOT_ALIKE

    def score(self, folder: str, name: str) -> float:
        """Score a file. Higher is more alike, and 0 is not alike at all. `folder` is the path from the root."""
        likeness = self._likeness(name)
        score = likeness.by_spelling
        if likeness.by_words > score and all(_is_in_path(word, folder) for word in likeness.missing_words):
            score = likeness.by_words
        if not score:
            return 0.0
        return score + likeness.bonus + self._folder_bonus(folder)

    def _likeness(self, name: str) -> _Likeness:
        if name not in self._likeness_by_name:
            self._likeness_by_name[name] = self._compare(name)
        return self._likeness_by_name[name]

    def _compare(self, name: str) -> _Likeness:
        written_stem, written_extension = posixpath.splitext(name)
        stem = _bare(written_stem)
        extension = _bare(written_extension)
        by_spelling = self._score_by_spelling(stem, extension)
        found = self._words_in(name, stem + extension)
        by_words = self._score_by_words(found, stem, extension) if found else 0.0
        if not (by_spelling or by_words):
            return _NOT_ALIKE

        bonus = _SAME_LETTERS * Indel.normalized_similarity(self._name, name)
        if extension == self._extension or extension in found:
            bonus += _SAME_EXTENSION
        elif self._extension:
            bonus += _SAME_EXTENSION / 2 * Indel.normalized_similarity(self._extension, extension)
        missing = tuple(word for word in self._words if word not in found)
        return _Likeness(by_spelling, by_words, missing, bonus)

    def _score_by_spelling(self, stem: str, extension: str) -> float:
        if stem + extension == self._stem + self._extension:
            return 1.0
        score = _spelling_score(self._stem, stem)
        if extension and not self._extension:  # The text may just lack the dot, as `mainpy` does.
            score = max(score, _spelling_score(self._stem, stem + extension))
        has_another_extension = self._extension not in ("", extension)
        least = _NEARLY_THE_SAME if has_another_extension else _ALIKE
        return score if score >= least else 0.0

    def _score_by_words(self, found: list[str], stem: str, extension: str) -> float:
        """Score a name in which the words `found` of the text occur."""
        in_the_stem = [word for word in found if word != extension]
        # Only a loose text may have words that belong to folders, as `sched core` has for `sched/core.c`.
        lacks_a_word = not self._is_loose and len(found) < len(self._words)
        if lacks_a_word or not in_the_stem:
            return 0.0
        share_of_the_stem = len("".join(in_the_stem)) / max(1, len(stem))
        # A name with another extension is alike only if it has nothing but the wanted words.
        has_another_extension = self._extension not in ("", extension)
        if has_another_extension and share_of_the_stem < 1:
            return 0.0
        return _WORDS_FOUND + _WORDS_FILL_THE_NAME * min(1.0, share_of_the_stem)

    def _words_in(self, name: str, key: str) -> list[str]:
        """The words of the text that a name has."""
        # This rules out most names before they are split into words. It runs per name, and `map` keeps the loop in C.
        if not self._is_loose and not all(map(key.__contains__, self._words)):
            return []
        own_words = _words(name)
        found = []
        for word in self._words:
            # Only a loose word may be part of a word, or have a typo. Otherwise `launch` would be like `ic_launcher`.
            may_be_inexact = self._is_loose and len(word) >= _LONG_WORD
            if word in own_words or (may_be_inexact and (word in key or _best_ratio(word, own_words) > _SAME_WORD)):
                found.append(word)
        return found

    def _folder_bonus(self, folder: str) -> float:
        """What a file gains if the folders in the text are anywhere in its path, and if the last is its parent."""
        if not self._folders:
            return 0.0
        names = _bare(folder).strip("/").split("/")
        in_the_path = sum(_best_ratio(wanted, names) for wanted in self._folders) / len(self._folders)
        as_parent = _best_ratio(self._folders[-1], names[-1:])
        return (_IN_THE_RIGHT_FOLDERS * in_the_path + _IN_THE_RIGHT_PARENT * as_parent) / 100


def _places_of(needle: str, section: str) -> Iterator[int]:
    """The places of the names that hold a needle. A needle that starts with a slash must start the name."""
    *texts_before, _ = section.split(needle)
    slashes_in_needle = needle.count("/")
    place = 0
    for text in texts_before:
        place += text.count("/") + slashes_in_needle
        yield place


def _ratios(word: str, others: list[str], at_least: float) -> dict[int, float]:
    """Compare a word with some others. Return each ratio that is high enough, under the index of the other word."""
    # Don't use `extract` or `extractOne`, which release the GIL from rapidfuzz 4 on. In a busy process each call then
    # waits to get the GIL back, and if Python exits meanwhile, the process aborts.
    hits = process.extract_iter(word, others, scorer=fuzz.ratio, score_cutoff=at_least)
    return {index: ratio for _, ratio, index in hits}


def _best_ratio(word: str, others: list[str]) -> float:
    """The ratio of the most similar other word, or 0 if none reaches `_SAME_WORD`."""
    return max(_ratios(word, others, at_least=_SAME_WORD).values(), default=0.0)


def _is_in_path(word: str, folder: str) -> bool:
    """Whether a word is in the name of any folder of a path. A short word must stand there as a whole word."""
    if len(word) < _LONG_WORD:
        return word in fold(folder) and word in _words(folder)
    key = _bare(folder)
    return word in key or _best_ratio(word, key.split("/")) > _SAME_WORD

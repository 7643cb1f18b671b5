"""Scores how much one name is like the name that someone typed, whatever folder it is in.

The first of these ways that applies gives the score:

    as a whole, or with an extension added or dropped   `build.gradle` finds `build.gradle.kts`
    by its stem                                         `env.js` finds `env.ts`
    by a part, which is best at the start of a word     `auth` finds `authorize.py` and `oauth.py`

Otherwise the best of these counts:

    by its spelling, which forgives typos               `shceduler.py` finds `scheduler.py`
    by the starts of its words                          `plugcont` finds `pluginContainer.ts`
    by its words, which may come in any order           `client_mcp.py` finds `mcpClient.py`

A text with spaces is *loose*. Its words may be misspelled, be parts of longer words, or belong to the folders above, so
`sched core` finds `sched/core.c`.
"""

import math
import posixpath
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, Indel, Prefix

from aioglob._match.words import bare_key_of, key_of, size_of, words_of

_WHOLE_NAME = 1.12
_SAME_STEM = 1.0

# The score by spelling is below 1. A name with another extension must reach the highest of these thresholds.
_ALIKE = 0.75
_MORE_THAN_CHANCE = 0.76
"""One wrong letter in four stays below this, since that is mostly another word: `test` and `text`."""
_NEARLY_THE_SAME = 0.9


class _Scale(NamedTuple):
    """The scores of one way to be alike. They rise as the text makes up more of the name."""

    least: float
    most: float

    def at(self, share: float) -> float:
        return self.least + (self.most - self.least) * min(share, 1.0)


_AT_THE_START = _Scale(0.86, 0.99)
_AT_A_WORD = _Scale(0.84, 0.95)
_INSIDE_A_WORD = _Scale(0.84, 0.90)
_STARTS_OF_WORDS = _Scale(0.76, 0.92)
_WORDS = _Scale(0.75, 0.95)

# The most that each bonus adds to a score.
_SAME_EXTENSION = 0.04
_SAME_LETTERS = 0.01

_SAME_WORD = 75
"""A threshold on rapidfuzz's scale, from 0 to 100."""

_MOST_WORDS = 8
_LONGEST_ABBREVIATION = 32

# The sizes from which a text means something in each place. A shorter text is in too many names by chance.
SHORT_WORD = 3
"""Anywhere in a name, or as the starts of the name's first word and later ones."""
LONG_WORD = 4
"""As one word of a loose text, inside another word or with a typo."""
LONG_ABBREVIATION = 6
"""As the starts of any words."""


class Likeness(NamedTuple):
    """One way in which a name is like the text."""

    score: float
    is_far_fetched: bool = False
    """Whether the name is worth a place in a list to pick from, but is unlikely to be what a mistake stood for."""
    missing_words: tuple[str, ...] = ()
    """The text's words that the name lacks. The score counts only in a folder whose path has them all."""


class Wanted:
    """The name that someone typed, prepared for comparing names with it."""

    def __init__(self, name: str) -> None:
        stem, extension = posixpath.splitext(name)
        if " " in extension:  # In `v1.2 release notes`, the dot starts no extension.
            stem = name
            extension = ""
        self._name = name
        self._extension = bare_key_of(extension)
        self.key = key_of(name)
        self.bare_key = bare_key_of(name)
        self.stem_key = key_of(stem)
        self.stem = bare_key_of(stem)
        self.size = size_of(self.stem)
        self.words = words_of(stem)[:_MOST_WORDS]
        self.is_loose = len(name.split()) > 1
        self.may_be_abbreviated = SHORT_WORD <= self.size <= _LONGEST_ABBREVIATION
        self.part = self.key if self.size >= SHORT_WORD else f"/{self.key}"
        """What a name must hold to be found by a part. A slash marks the start of the name."""
        self._bonus_of_a_part = _SAME_EXTENSION if self._extension else 0.0

    def compare(self, name: str) -> list[Likeness]:
        """The ways in which a name is like the text."""
        key = key_of(name)
        dotted_stem, dotted_extension = posixpath.splitext(key)
        stem = dotted_stem.replace(".", "")
        extension = dotted_extension[1:]
        if self.bare_key in (stem, stem + extension) or (extension and self.stem == stem + extension):
            ways = [Likeness(_WHOLE_NAME)]
        elif self.stem == stem:
            ways = [Likeness(_SAME_STEM)]
        elif self.part in f"/{key}":
            return [self._by_a_part(name, key)]
        else:
            words = words_of(name)
            tried = (
                self._by_spelling(stem, extension),
                self._by_starts_of_words(words, stem + extension),
                self._by_words(words, stem, extension),
            )
            ways = [way for way in tried if way]
        return [way._replace(score=way.score + self._bonus(name, extension)) for way in ways]

    def ceiling(self, key: str) -> float:
        """The most that `compare` gives a name that holds `part`. This is much quicker than comparing."""
        stem = key.rpartition(".")[0].replace(".", "") or key.replace(".", "")
        if len(stem) <= len(self.bare_key):  # The name may be alike as a whole, or by its stem.
            return math.inf
        return self._score_of_a_part(_AT_THE_START if key.startswith(self.key) else _AT_A_WORD, key)

    def _score_of_a_part(self, scale: _Scale, key: str) -> float:
        return scale.at(len(self.key) / len(key)) + self._bonus_of_a_part

    def _by_a_part(self, name: str, key: str) -> Likeness:
        if key.startswith(self.key):
            return Likeness(self._score_of_a_part(_AT_THE_START, key), is_far_fetched=self.size < SHORT_WORD)
        # In scripts without spaces, a word may start anywhere.
        if not self.key.isascii() or self._starts_at_a_word(words_of(name)):
            return Likeness(self._score_of_a_part(_AT_A_WORD, key))
        lacks_one_letter = len(key) == len(self.key) + 1
        return Likeness(self._score_of_a_part(_INSIDE_A_WORD, key), is_far_fetched=not lacks_one_letter)

    def _starts_at_a_word(self, words: list[str]) -> bool:
        letters = "".join(words)
        return any(letters.startswith(self.bare_key, start) for start in accumulate(map(len, words), initial=0))

    def _by_spelling(self, stem: str, extension: str) -> Likeness | None:
        score = _spelling_score(self.stem, stem)
        if extension and not self._extension:  # The text may just lack the dot, as `mainpy` does.
            score = max(score, _spelling_score(self.stem, stem + extension))
        least = _ALIKE if self._extension in ("", extension) else _NEARLY_THE_SAME
        return Likeness(score, is_far_fetched=score < _MORE_THAN_CHANCE) if score >= least else None

    def _by_starts_of_words(self, words: list[str], bare_key: str) -> Likeness | None:
        is_long = self.size >= LONG_ABBREVIATION
        if not self.may_be_abbreviated or not (is_long or bare_key.startswith(self.stem[0])):
            return None
        if not _is_abbreviation(self.bare_key, words):
            return None
        score = _STARTS_OF_WORDS.at(len(self.bare_key) / len(bare_key))
        return Likeness(score, is_far_fetched=not (is_long or bare_key.startswith(self.stem)))

    def _by_words(self, own_words: list[str], stem: str, extension: str) -> Likeness | None:
        found = [word for word in self.words if self._has_word(word, own_words)]
        missing = tuple(word for word in self.words if word not in found)
        in_the_stem = [word for word in found if word != extension]
        # Only a loose text may have words that belong to folders, as `sched core` has for `sched/core.c`.
        if not in_the_stem or (missing and not self.is_loose):
            return None
        share_of_the_stem = len("".join(in_the_stem)) / max(1, len(stem))
        # A name with another extension is alike only if it has nothing but the wanted words.
        if self._extension not in ("", extension) and share_of_the_stem < 1:
            return None
        return Likeness(_WORDS.at(share_of_the_stem), missing_words=missing)

    def _has_word(self, word: str, own_words: list[str]) -> bool:
        if word in own_words:
            return True
        # Only a loose word may be part of a word, or have a typo. Otherwise `launch.png` would be like `launcher.png`.
        if not self.is_loose:
            return False
        if size_of(word) >= LONG_WORD:
            return word in "".join(own_words) or best_ratio(word, own_words) > _SAME_WORD
        return size_of(word) >= SHORT_WORD and any(own.startswith(word) for own in own_words)

    def _bonus(self, name: str, extension: str) -> float:
        bonus = _SAME_LETTERS * Indel.normalized_similarity(self._name, name)
        if extension == self._extension or extension in self.words:
            return bonus + _SAME_EXTENSION
        return bonus + _SAME_EXTENSION / 2 * Indel.normalized_similarity(self._extension, extension)


def _spelling_score(wanted: str, other: str) -> float:
    """The mean of three measures. Together they rank a dropped or swapped letter above a wrong letter."""
    in_common = Indel.normalized_similarity(wanted, other)
    if in_common < 0.6:
        return 0.0
    in_any_order = Indel.normalized_similarity(sorted(wanted), sorted(other))
    return (in_common + in_any_order + OSA.normalized_similarity(wanted, other)) / 3


def _is_abbreviation(text: str, words: list[str]) -> bool:
    """Whether a text can be put together from the starts of some of the words, in their order."""
    reached = {0}
    """The lengths of the text's beginnings that the words so far can make."""
    for word in words:
        for start in list(reached):
            in_common = Prefix.similarity(text[start:], word)
            reached.update(range(start + 1, start + in_common + 1))
    return len(text) in reached


def ratios(word: str, others: list[str], at_least: float) -> dict[int, float]:
    """Compare a word with some others. Return each ratio that is high enough, under the index of the other word."""
    # Don't use `extract` or `extractOne`, which release the GIL from rapidfuzz 4 on. In a busy process each call then
    # waits to get the GIL back, and if Python exits meanwhile, the process aborts.
    hits = process.extract_iter(word, others, scorer=fuzz.ratio, score_cutoff=at_least)
    return {index: ratio for _, ratio, index in hits}


def best_ratio(word: str, others: list[str]) -> float:
    """The ratio of the most similar other word, or 0 if none reaches `_SAME_WORD`."""
    return max(ratios(word, others, at_least=_SAME_WORD).values(), default=0.0)


def is_in_path(word: str, folder: str) -> bool:
    """Whether a word is in the name of any folder of a path. A short word must stand there as a whole word."""
    key = bare_key_of(folder)
    if size_of(word) < LONG_WORD:
        return word in key and word in words_of(folder)
    return word in key or best_ratio(word, key.split("/")) > _SAME_WORD

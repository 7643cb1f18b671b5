"""Scores how much one name is like the name that someone typed, whatever folder it is in.

A name can be alike in these ways, which are roughly in the order of their scores:

    as a whole, or with an extension added or dropped   `build.gradle` finds `build.gradle.kts`
    by its stem                                         `env.js` finds `env.ts`
    by a part, which is best at the start               `auth` finds `authorize.py` and `oauth2.py`
    by its spelling, which forgives typos               `shceduler.py` finds `scheduler.py`
    by its words, which may come in any order           `client_mcp.py` finds `mcpClient.py`
    by the starts of its words                          `plugcont` finds `pluginContainer.ts`

A text with spaces is *loose*. Its words may be misspelled, be parts of longer words, or belong to the folders above, so
`sched core` finds `sched/core.c`.
"""

import math
import posixpath
import re
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz.distance import OSA, Indel, LCSseq, Prefix

from aioglob._match.words import bare_key_of, key_of, plain_of, size_of, without_separators, words_of

_WHOLE_NAME = 1.12
_SAME_STEM = 1.0

# The score by spelling is below 1. A name with another extension must reach the highest of these thresholds.
ALIKE = 0.75
_MORE_THAN_CHANCE = 0.76
"""One wrong letter in four stays below this, since that is mostly another word: `test` and `text`."""
_NEARLY_THE_SAME = 0.9
_ONE_SLIP = 0.9
"""The least score for one added, dropped or swapped letter, which would otherwise cost a short name too much."""


class _Scale(NamedTuple):
    """The scores of one way to be alike. They rise as the text makes up more of the name."""

    least: float
    most: float

    def at(self, share: float) -> float:
        return self.least + (self.most - self.least) * share


_INTO_THE_EXTENSION = _Scale(1.0, 1.06)
_WHOLE_WORDS = _Scale(0.93, 1.0)
_AT_THE_START = _Scale(0.9, 0.99)
_AT_A_WORD = _Scale(0.88, 0.97)
_INSIDE_A_WORD = _Scale(0.87, 0.95)
_STARTS_OF_WORDS = _Scale(0.76, 0.87)
_WORDS = _Scale(0.75, 0.95)

# The most that each bonus adds to a score.
_SAME_EXTENSION = 0.04
_SAME_LETTERS = 0.01

_MOST_WORDS = 8
_MOST_LETTERS = 32

# The sizes from which a text means something in each place. A shorter text is in too many names by chance.
SHORT_WORD = 3
"""Anywhere in a name, or as the starts of the name's first word and later ones."""
LONG_WORD = 4
"""As one word of a loose text, inside another word or with a typo."""
_LONG_ABBREVIATION = 6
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
        """The bare key of the name without its extension."""
        self.size = size_of(self.stem)
        self.words = words_of(stem)[:_MOST_WORDS]
        self.letters = "".join(words_of(name))
        """The whole name without any punctuation."""
        self.is_loose = len(name.split()) > 1
        self.may_be_abbreviated = self.size >= SHORT_WORD and 0 < len(self.letters) <= _MOST_LETTERS
        self.is_long_abbreviation = self.size >= _LONG_ABBREVIATION and not self.is_loose
        """Whether the text, taken as the starts of words, may leave out a name's first words."""
        self.plain = plain_of(name)
        self._is_short = size_of(self.plain) < SHORT_WORD
        self.part = f"/{self.plain}" if self._is_short else self.plain
        """What a plain name must hold to be found by a part. A slash marks the start of the name."""
        self._to_the_end_of_a_word = re.compile(f"{re.escape(self.plain)}(?![a-z0-9])")

    def compare(self, name: str) -> list[Likeness]:
        """The ways in which a name is like the text."""
        plain = plain_of(name)
        key = without_separators(plain)
        if not self.is_part_of(plain):
            return self._as_a_whole(name, key)
        by_a_part = self._by_a_part(name, plain)
        return [by_a_part] if self._is_much_longer(key) else [by_a_part, *self._as_a_whole(name, key)]

    def is_part_of(self, plain: str) -> bool:
        """Whether a plain name holds the text. A short text must start the name."""
        return self.part in f"/{plain}"

    def ceiling(self, plain: str, key: str) -> float:
        """The most that `compare` gives a name that holds the text. This is much quicker than comparing."""
        return self._score_at_a_word(plain) if self._is_much_longer(key) else math.inf

    def _is_much_longer(self, key: str) -> bool:
        """Whether a name's stem has at least two letters more than the whole text."""
        stem = key.rpartition(".")[0] or key
        return len(stem) - stem.count(".") > len(self.bare_key) + 1

    def _as_a_whole(self, name: str, key: str) -> list[Likeness]:
        """The ways in which the text may stand for all of a name."""
        if not self.stem:
            return []
        dotted_stem, dotted_extension = posixpath.splitext(key)
        stem = dotted_stem.replace(".", "")
        extension = dotted_extension[1:]
        if self.bare_key in (stem, stem + extension) or (extension and self.stem == stem + extension):
            return [Likeness(_WHOLE_NAME + self._bonus(name, extension))]
        if self.stem == stem:
            return [Likeness(_SAME_STEM + self._bonus(name, extension))]
        ways = (
            self._by_spelling(name, stem, extension),
            self._by_words(name, stem, extension),
            self._by_starts_of_words(name, stem + extension),
        )
        return [way for way in ways if way]

    def _by_a_part(self, name: str, plain: str) -> Likeness:
        # In scripts without spaces, a word may start anywhere.
        if plain.startswith(self.plain) or not self.plain.isascii() or self._starts_at_a_word(words_of(name)):
            return Likeness(self._score_at_a_word(plain), is_far_fetched=self._is_short)
        return Likeness(_INSIDE_A_WORD.at(len(self.plain) / len(plain)), is_far_fetched=True)

    def _score_at_a_word(self, plain: str) -> float:
        """Score a name that holds the text from the start of a word."""
        is_at_the_start = plain.startswith(self.plain)
        if self._extension:
            scale = _INTO_THE_EXTENSION if is_at_the_start else _AT_A_WORD
        elif self._to_the_end_of_a_word.search(plain):
            scale = _WHOLE_WORDS
        else:
            scale = _AT_THE_START if is_at_the_start else _AT_A_WORD
        return scale.at(len(self.plain) / len(plain))

    def _starts_at_a_word(self, words: list[str]) -> bool:
        letters = "".join(words)
        return any(letters.startswith(self.letters, start) for start in accumulate(map(len, words), initial=0))

    def _by_spelling(self, name: str, stem: str, extension: str) -> Likeness | None:
        score = _spelling_score(self.stem, stem)
        if extension and not self._extension:  # The text may just lack the dot, as `mainpy` does.
            score = max(score, _spelling_score(self.stem, stem + extension))
        least = ALIKE if self._extension in ("", extension) else _NEARLY_THE_SAME
        if score < least:
            return None
        if self.size >= SHORT_WORD and _is_one_slip(self.stem, stem):
            score = max(score, _ONE_SLIP)
        return Likeness(score + self._bonus(name, extension), is_far_fetched=score < _MORE_THAN_CHANCE)

    def _by_starts_of_words(self, name: str, bare_key: str) -> Likeness | None:
        is_long = self.is_long_abbreviation
        if not self.may_be_abbreviated or not (is_long or bare_key.startswith(self.letters[0])):
            return None
        has_the_letters = LCSseq.similarity(self.letters, bare_key) == len(self.letters)
        if not has_the_letters or not _is_abbreviation(self.letters, words_of(name)):
            return None
        score = _STARTS_OF_WORDS.at(len(self.letters) / len(bare_key))
        return Likeness(score, is_far_fetched=not (is_long or bare_key.startswith(self.stem)))

    def _by_words(self, name: str, stem: str, extension: str) -> Likeness | None:
        # This rules out most names before they are split into words. It runs per name, and `map` keeps the loop in C.
        if not self.is_loose and not all(map((stem + extension).__contains__, self.words)):
            return None
        own_words = words_of(name)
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
        score = _WORDS.at(min(share_of_the_stem, 1.0))
        return Likeness(score + self._bonus(name, extension), missing_words=missing)

    def _has_word(self, word: str, own_words: list[str]) -> bool:
        if word in own_words:
            return True
        # Only a loose word may be part of a word, or have a typo. Otherwise `art.png` would be like `chart_2.png`.
        if not self.is_loose:
            return False
        if size_of(word) >= LONG_WORD:
            return word in "".join(own_words) or _is_misspelled(word, own_words)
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


def _is_one_slip(wanted: str, other: str) -> bool:
    """Whether two texts differ by one added or dropped letter, or by one swap. A wrong letter is not such a slip."""
    return OSA.distance(wanted, other) == 1 and (len(wanted) != len(other) or sorted(wanted) == sorted(other))


def _is_abbreviation(text: str, words: list[str]) -> bool:
    """Whether a text can be put together from the starts of some of the words, in their order."""
    reached = {0}  # The lengths of the text's beginnings that the words so far can make.
    for word in words:
        for start in list(reached):
            in_common = Prefix.similarity(text[start:], word)
            reached.update(range(start + 1, start + in_common + 1))
    return len(text) in reached


def _is_misspelled(word: str, others: list[str]) -> bool:
    """Whether a word is one of the others, with a typo."""
    return any(Indel.normalized_similarity(word, other) > ALIKE for other in others)


def is_in_path(word: str, folder: str) -> bool:
    """Whether a word is in the name of any folder of a path. A short word must stand there as a whole word."""
    key = bare_key_of(folder)
    if size_of(word) < LONG_WORD:
        return word in key and word in words_of(folder)
    return word in key or _is_misspelled(word, key.split("/"))

"""Scores how much a file's path is like a text that someone is typing, or half remembers.

How it works: a rough test runs over thousands of names at once, and leaves a few. `likeness.py` scores each name that
is left. The folders then count in three ways:

    A file gains by lying in the folders that the text names.   `optimizer/ind` finds `optimizer/index.ts`
    An *entry file* also goes by the name of its folder.        `check` finds `Checkout/index.tsx`
    The other files of a folder follow its exact name.          `Checkout` finds `Checkout/Cart.tsx`, last of all

What it guarantees: a score depends only on the text and the path, never on which names were tested together.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, groupby, repeat
from typing import NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import Indel

from aioglob._match.likeness import ALIKE, LONG_WORD, SHORT_WORD, Likeness, Wanted, is_in_path
from aioglob._match.names import section_of
from aioglob._match.words import bare_key_of, plain_of, size_of, without_separators

_WORTH_SCORING = 62
"""A threshold on rapidfuzz's scale, from 0 to 100."""

_NOT_ALIKE = Likeness(0.0, is_far_fetched=True)
_IN_THE_NAMED_FOLDER = Likeness(0.7, is_far_fetched=True)
_COST_OF_A_BORROWED_NAME = 0.06
"""How far an entry file stays behind a file that has the folder's name itself."""
_CLEAR_LEAD = 0.05
"""A path that is this far behind the best is not worth offering."""

# The most that each bonus adds to a score.
_IN_THE_RIGHT_FOLDERS = 0.25
_IN_THE_RIGHT_PARENT = 0.1
_PART_OF_A_FOLDER = 0.8
"""The share of those bonuses for a folder of which the text has only a part."""

_LONGEST_NAME = 255
_MOST_FOLDERS = 8

_ENTRY_STEMS = ("index", "__init__", "mod", "main", "page")
"""The names that languages and frameworks give to the file that stands for its folder."""
_ENTRY_FILE = re.compile(rf"/(?:{'|'.join(_ENTRY_STEMS)})\.")
_ANY_NAME = re.compile("/[^/]")


class PromisingName(NamedTuple):
    """A name that is worth scoring."""

    row: int
    """The index of the name's section."""
    name: str
    number: int
    """The index of the name among the names of all the sections."""
    ceiling: float
    """If this is finite, the name is certain to be alike, and scores at most this plus its folder's bonus."""


class Shortlist:
    """The names of some sections that are worth scoring.

    A name's *place* is the number of slashes before it in the joined sections. Making keys does not change that.
    """

    def __init__(self, sections: Sequence[str], ceilings: dict[int, float]) -> None:
        self._sections = sections
        self._ceilings = ceilings
        """The ceiling of each name on the list, under the name's place."""
        slashes_by_row = map(str.count, sections, repeat("/"))  # This runs per folder, and `map` keeps the loop in C.
        self._slashes_before_row = [0, *accumulate(slashes_by_row)]

    def add(self, row: int, needle: re.Pattern[str]) -> None:
        """Add the names of one section in which a regex is found, without a ceiling."""
        for place in _places_of(needle, self._sections[row]):
            self._ceilings[self._slashes_before_row[row] + place] = math.inf

    def drop_below(self, floor: float, bonus: float) -> int:
        """Drop the names that would stay below `floor` even with `bonus`, and return their number."""
        count_before = len(self._ceilings)
        self._ceilings = {place: ceiling for place, ceiling in self._ceilings.items() if ceiling + bonus >= floor}
        return count_before - len(self._ceilings)

    def __iter__(self) -> Iterator[PromisingName]:
        for rows_so_far, places in groupby(sorted(self._ceilings), partial(bisect_right, self._slashes_before_row)):
            row = rows_so_far - 1
            names = self._sections[row].split("/")
            for place in places:
                name = names[place - self._slashes_before_row[row]]
                # Each section has one slash more than it has names, so the place runs ahead of the number.
                yield PromisingName(row, name, place - row - 1, self._ceilings[place])


class Scorer:
    """The text that someone is looking for, prepared for comparing paths with it. Threads may share it."""

    def __init__(self, text: str) -> None:
        *folders, name = text.strip().replace("\\", "/").rstrip("/").split("/")
        bare_folders = [bare_key_of(folder[:_LONGEST_NAME]) for folder in folders[-_MOST_FOLDERS:]]
        self._folders = [folder for folder in bare_folders if folder]
        self.most_folder_bonus = _IN_THE_RIGHT_FOLDERS + _IN_THE_RIGHT_PARENT if self._folders else 0.0
        """The most that `folder_bonus` gives."""
        self._wanted = Wanted(name[:_LONGEST_NAME])
        self._spellings = _spellings_of(self._wanted)
        self._needles = [re.compile(needle) for needle in _needles_of(self._wanted)]
        self._part = re.compile(re.escape(self._wanted.part))
        self._ways = cache(self._wanted.compare)
        self._share_of = cache(_share_of)

    def worth_scoring(self, sections: Sequence[str], folder_names: Sequence[str] = ()) -> Shortlist:
        """The names that pass the rough test. `folder_names` has the name of each section's folder."""
        if not self._wanted.plain:
            return Shortlist(sections, {})
        shortlist = Shortlist(sections, self._rough_test("".join(sections)))
        for place in self._rough_test(section_of(folder_names)):
            row = place - 1
            shortlist.add(row, _ANY_NAME if self._is_named(folder_names[row]) else _ENTRY_FILE)
        return shortlist

    def _rough_test(self, section: str) -> dict[int, float]:
        """The ceiling of each name that may be alike, under the name's place."""
        plain = plain_of(section)
        keyed = without_separators(plain)
        keys = keyed.split("/")
        ceilings = dict.fromkeys(self._like_a_whole_name(keyed, keys), math.inf)
        if self._wanted.part in plain:
            names = plain.split("/")
            for place in _places_of(self._part, plain):
                ceilings[place] = self._wanted.ceiling(names[place], keys[place])
        return ceilings

    def _like_a_whole_name(self, keyed: str, keys: list[str]) -> list[int]:
        """The places of the names that the text may stand for, although they don't hold it."""
        if not self._wanted.stem:
            return []
        places: list[int] = []
        for spelling in self._spellings:
            # Don't use `extract`, which releases the GIL from rapidfuzz 4 on. In a busy process each call then waits
            # to get the GIL back, and if Python exits meanwhile, the process aborts.
            hits = process.extract_iter(spelling, keys, scorer=fuzz.ratio, score_cutoff=_WORTH_SCORING)
            places += [place for _, _, place in hits]
        for needle in self._needles:
            places += _places_of(needle, keyed)
        if self._wanted.words and self._wanted.size >= LONG_WORD:
            longest, *others = sorted(self._wanted.words, key=len, reverse=True)
            with_the_longest = _places_of(re.compile(re.escape(longest)), keyed)
            places += [place for place in with_the_longest if all(word in keys[place] for word in others)]
        return places

    def score(self, folder: str, name: str) -> float:
        """Score a file. Higher is more alike, and 0 is not alike at all. `folder` is the path from the root."""
        score = self.likeness(folder, name).score
        return score and score + self.folder_bonus(folder)

    def likeness(self, folder: str, name: str) -> Likeness:
        """The best way in which a file is like the text's last name."""
        if not self._wanted.plain:
            return _NOT_ALIKE
        parent = name_of_folder(folder)
        ways = [_NOT_ALIKE, *self._ways(name)]
        if self._is_named(parent):
            ways.append(_IN_THE_NAMED_FOLDER)
        stem, dot, extensions = name.partition(".")
        # A name that holds the text itself borrows no other, or it could score above its ceiling.
        if parent and dot and stem in _ENTRY_STEMS and not self._wanted.is_part_of(plain_of(name)):
            borrowed = self._ways(f"{parent}.{extensions}")
            ways += [way._replace(score=way.score - _COST_OF_A_BORROWED_NAME) for way in borrowed]
        if self._wanted.is_loose:
            ways = [way for way in ways if all(is_in_path(word, folder) for word in way.missing_words)]
        return Likeness(max(ways).score, is_far_fetched=all(way.is_far_fetched for way in ways))

    def _is_named(self, folder_name: str) -> bool:
        return bool(self._wanted.stem) and bare_key_of(folder_name) == self._wanted.bare_key

    def folder_bonus(self, folder: str) -> float:
        """What a file gains if the folders in the text are anywhere in its path, and if the last is its parent."""
        if not self._folders:
            return 0.0
        names = folder.strip("/").split("/")
        in_the_path = 0.0
        for wanted in self._folders:
            # This runs per folder, and `map` keeps the loop in C.
            in_the_path += max(map(self._share_of, repeat(wanted), names))
        as_parent = self._share_of(self._folders[-1], names[-1])
        return _IN_THE_RIGHT_FOLDERS * in_the_path / len(self._folders) + _IN_THE_RIGHT_PARENT * as_parent


def name_of_folder(folder: str) -> str:
    """The last name in a folder's path."""
    return folder.rstrip("/").rpartition("/")[2]


def _share_of(wanted: str, folder_name: str) -> float:
    """How much a folder's name is like a folder in the text, from 0 to 1."""
    key = bare_key_of(folder_name)
    # Squaring keeps the right folder well ahead of its neighbours, such as `dcn31` of `dcn32`.
    by_spelling = Indel.normalized_similarity(wanted, key, score_cutoff=ALIKE) ** 2
    has_the_part = key.startswith(wanted) or (size_of(wanted) >= SHORT_WORD and wanted in key)
    return max(by_spelling, _PART_OF_A_FOLDER * has_the_part)


def _spellings_of(wanted: Wanted) -> list[str]:
    """A name passes the rough test if its key is spelled much like one of these texts."""
    if len(wanted.key) == 1:  # One letter can't be misspelled.
        return []
    if wanted.is_loose and wanted.words and len(wanted.words[-1]) > LONG_WORD:
        return [wanted.key, wanted.words[-1]]
    return [wanted.key]


def _needles_of(wanted: Wanted) -> set[str]:
    """A name also passes if one of these regexes is found in its key. A slash marks the start of the name."""
    needles = {_as_a_stem(wanted.stem_key)}
    if wanted.is_loose:
        needles.update(re.escape(word) if size_of(word) >= LONG_WORD else _as_a_stem(word) for word in wanted.words)
        # The last word may not be typed to its end yet.
        needles.update(f"/{re.escape(word)}" for word in wanted.words[-1:] if size_of(word) == SHORT_WORD)
    if wanted.may_be_abbreviated:
        # The text's letters in their order, with any others between. This regex never backtracks.
        first, *others = [re.escape(letter) for letter in wanted.letters]
        start = f"/[^/{first}]*+{first}" if wanted.is_long_abbreviation else f"/{first}"
        needles.add(start + "".join(f"[^/{letter}]*+{letter}" for letter in others))
    return needles


def _as_a_stem(key: str) -> str:
    """A regex for the names that are `key`, with or without extensions."""
    return f"/{re.escape(key)}(?=[./])"


def _places_of(needle: re.Pattern[str], section: str) -> Iterator[int]:
    """The places of the names in which a regex is found."""
    place = 0
    counted_to = 0
    for hit in needle.finditer(section):
        end = hit.end()
        place += section.count("/", counted_to, end)
        counted_to = end
        yield place


class _Offer(NamedTuple):
    """A path that is like the text."""

    path: str
    score: float
    score_of_the_name: float


def worth_offering(text: str, relative_paths: Sequence[str]) -> list[str]:
    """The paths that a mistaken text may have stood for, best first.

    What is far-fetched is left out. So is what is clearly behind the best path, unless only its folder is to blame.
    """
    scorer = Scorer(text)
    offers = []
    for path in relative_paths:
        folder, _, name = path.rpartition("/")
        likeness = scorer.likeness(folder, name)
        if not likeness.is_far_fetched:
            offers.append(_Offer(path, scorer.score(folder, name), likeness.score))
    if not offers:
        return []
    offers.sort(key=lambda offer: (-offer.score, offer.path.count("/")))
    best = offers[0]
    return [
        offer.path
        for offer in offers
        if best.score - offer.score < _CLEAR_LEAD or offer.score_of_the_name >= best.score_of_the_name
    ]

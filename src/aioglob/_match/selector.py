"""Picks the matching names out of many folders' sections at once."""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from operator import or_
from typing import NamedTuple

from aioglob._match.index import NameIndex, sieve
from aioglob._match.names import names_in, section_of
from aioglob._match.wildcard import Wildcard

BETWEEN_FOLDERS = "\0"
"""What several sections are joined with. No name holds it, and in the joined text it looks like a name."""


class Ruling(NamedTuple):
    """What an exclude, or a glob that brings names back, says. Of several, the one of highest rank decides."""

    rank: float
    excludes: bool


NO_RULING = Ruling(-1, excludes=False)
FINAL_EXCLUSION = Ruling(math.inf, excludes=True)


class Selector:
    """Selects the names that a wanted pattern matches and that no ruling excludes.

    `default` is the ruling that the whole folder is under, which those of higher rank overrule.
    """

    def __init__(
        self,
        wanted: Collection[str | Wildcard],
        rulings: Collection[tuple[str | Wildcard, Ruling]],
        default: Ruling,
        key: Callable[[str], str],
    ) -> None:
        self._key = key
        self._wanted = NameIndex((pattern, True) for pattern in wanted)
        self._rulings = NameIndex(rulings)
        self._default = default
        self._has_rulings = bool(rulings) or default.excludes
        self.wants_any = bool(wanted)
        self.may_match = sieve(set(self._wanted.needles()))
        """Takes any text of keys, framed as in a section. It is false only if none of them can match."""
        suffixes = {None if isinstance(pattern, str) else pattern.suffix for pattern in wanted}
        self.wants_all = "" in suffixes and not self._has_rulings
        self._only_ending = f"{suffixes.pop()}/" if len(suffixes) == 1 and suffixes.isdisjoint((None, "")) else None

    def select(self, sections: Sequence[str]) -> Sequence[str]:
        """The matching names of each section."""
        if self.wants_all:
            return sections
        text = BETWEEN_FOLDERS.join(sections)
        keyed = self._key(text)
        selected = self._by_ending(text, keyed) or self._by_test(text, keyed)
        if self._has_rulings:
            selected = self._without_excluded(selected)
        return selected.split(BETWEEN_FOLDERS)

    def _by_ending(self, text: str, keyed: str) -> str | None:
        """For a pattern like `*.c`, split the text at that ending, which touches only the matches."""
        ending = self._only_ending
        if not ending or not text.isascii() or keyed.count(ending) != text.count(ending):
            return None  # Some match may be spelled in another case or Unicode form.
        # The marks between folders get the ending too, so that they survive.
        mark, marked = BETWEEN_FOLDERS + "/", BETWEEN_FOLDERS + ending
        *starts, _ = text.replace(mark, marked).split(ending)
        stems = [start.rpartition("/")[2] for start in starts]
        return "/" + ending.join([*stems, ""]).replace(marked, mark)

    def _by_test(self, text: str, keyed: str) -> str:
        keys = names_in(keyed)
        mask = map(or_, self._wanted.mask(keys), map(BETWEEN_FOLDERS.__eq__, keys))
        return section_of(list(compress(keys if keyed == text else names_in(text), mask)))

    def _without_excluded(self, text: str) -> str:
        keyed = self._key(text)
        is_kept = {key: not max(self._rulings.lookup(key)).excludes for key in set(self._rulings.matching(keyed))}
        if not is_kept and not self._default.excludes:
            return text
        is_kept[BETWEEN_FOLDERS] = True
        otherwise = not self._default.excludes
        return section_of(list(compress(names_in(text), [is_kept.get(key, otherwise) for key in names_in(keyed)])))

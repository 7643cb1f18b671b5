"""Picks the matching names out of many folders' sections at once."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from operator import or_
from typing import NamedTuple

from aioglob._match.index import NameIndex, sieve
from aioglob._match.names import names_in, section_of
from aioglob._match.wildcard import Wildcard

BETWEEN_FOLDERS = "\0"
"""What several sections are joined with. No name holds it, and in the joined text it looks like a name."""

_MOST_ENDINGS = 16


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
        endings = [] if None in suffixes or "" in suffixes else [suffix for suffix in suffixes if suffix]
        self._find_reversed = _reversed_search(endings, key) if 0 < len(endings) <= _MOST_ENDINGS else None
        self._only_ending = f"{endings[0]}/" if len(endings) == 1 and not self._has_rulings else None

    def select(self, sections: Sequence[str]) -> Sequence[str]:
        """The matching names of each section."""
        if self.wants_all:
            return sections
        text = BETWEEN_FOLDERS.join(sections)
        if self._find_reversed and text.isascii():
            selected = ("".join(self._find_reversed(text[::-1])) + "/")[::-1]
        else:
            selected = self._by_test(text, self._key(text))
        if self._has_rulings:
            selected = self._without_excluded(selected)
        return selected.split(BETWEEN_FOLDERS)

    def count(self, sections: Sequence[str]) -> int | None:
        """How many names `select` would give, if that can be told without selecting them, as for `*.c`."""
        return self._key("".join(sections)).count(self._only_ending) if self._only_ending else None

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


def _reversed_search(endings: Sequence[str], key: Callable[[str], str]) -> Callable[[str], list[str]]:
    """Finds, in reversed ASCII text, the names that have one of the endings and the marks between folders.

    A regex finds a name by its start much faster than by its end, and it makes no object for the other names.
    """
    choices = "|".join(re.escape(ending[::-1]) for ending in (*endings, BETWEEN_FOLDERS))
    ignores_case = key("A") == "a"
    return re.compile(f"/(?{'ai' if ignores_case else ''}:{choices})[^/]*+").findall

"""Many names as one text, with bitmaps that say where its characters stand.

How it works: the sections are joined as they are. A *bitmap* is an integer with one bit for each character of
that text, and bit 0 is for the first. Written with bit 0 on the left:

    text                /a.c/ab//.b/
    in_names            011101100110
    starts              010001000100
    where("[ab]")       010001100010

Bitmaps are quick to build from bytes, so the text is also kept with one byte for each character. There every character
beyond ASCII becomes a question mark: `/é.c/中?/` is `/?.c/??/`. That is enough for `[ab]`, which matches none of
`é`, `中` and `?`, and for `[^a]`, which matches them all. Only a set such as `[é]`, which tells them apart, has to
go back to the text.

What it guarantees: a character has one bit, whatever its length in UTF-8. No set of characters holds the slash.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from aioglob._match.names import Rows
from aioglob._match.strings import bitmap_of, keep_marked

_ASCII = bytes(range(128))
_ASCII_IN_NAMES = _ASCII.decode().replace("/", "")
_FEW_MEMBERS = 2
"""For a set with at most this many members, it pays to search for each member by itself."""
_WITH_AN_ASCII_CASE = "İıſ\N{KELVIN SIGN}"
"""The only characters beyond ASCII that a regex takes for an ASCII letter when it ignores case."""


class _CharacterSet(NamedTuple):
    """The characters that a regex for one character matches."""

    regex: re.Pattern[str]
    ascii_members: bytes


@lru_cache(maxsize=1024)
def _character_set(regex: str) -> _CharacterSet:
    compiled = re.compile(regex)
    members = filter(compiled.fullmatch, _ASCII_IN_NAMES)  # `filter` keeps these 127 tests in C.
    return _CharacterSet(compiled, "".join(members).encode())


class JoinedNames:
    """The names of some rows in one text, with the bitmaps that have been built for that text."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._text = "".join(rows.values())
        self._bytes = self._text.encode("ascii", errors="replace")
        self._by_regex: dict[str, int] = {}
        self._by_members: dict[bytes, int] = {}
        self._beyond_ascii: set[str] | None = None

        slashes = bitmap_of(self._bytes, b"/")
        self.in_names = slashes ^ ((1 << len(self._text)) - 1)
        """The bitmap of all the characters but the slashes."""
        self.starts = (slashes << 1) & self.in_names
        """The bitmap of each name's first character."""

    def where(self, regex: str) -> int:
        """Return the bitmap of the characters that a regex for one character matches."""
        bitmap = self._by_regex.get(regex)
        if bitmap is None:
            bitmap = self._find(_character_set(regex))
            self._by_regex[regex] = bitmap
        return bitmap

    def _find(self, wanted: _CharacterSet) -> int:
        if self._text.isascii():
            return self._find_in_bytes(wanted.ascii_members)
        # The bytes will do if the regex matches all of the characters that became question marks, or none of them.
        samples = self._behind_question_marks(wanted.regex)
        matched = list(filter(wanted.regex.fullmatch, samples))  # There may be thousands, so the loop stays in C.
        plain_members = wanted.ascii_members.replace(b"?", b"")
        if not matched:
            return self._find_in_bytes(plain_members)
        if len(matched) == len(samples):
            return self._find_in_bytes(plain_members + b"?")
        return self._find_in_text(wanted)

    def _behind_question_marks(self, regex: re.Pattern[str]) -> list[str]:
        """The characters that are question marks in the bytes, or enough samples to show how a regex treats them."""
        if regex.pattern.isascii():
            # Such a regex treats nearly all characters beyond ASCII alike, so `é` can stand for them.
            samples = ["é"]
            special = "?" + _WITH_AN_ASCII_CASE
        else:
            samples = list(self._all_beyond_ascii())
            special = "?"
        return samples + [character for character in special if character in self._text]

    def _all_beyond_ascii(self) -> set[str]:
        if self._beyond_ascii is None:
            encoded = self._text.encode(errors="surrogatepass")
            without_ascii = encoded.translate(None, delete=_ASCII)
            self._beyond_ascii = set(without_ascii.decode(errors="surrogatepass"))
        return self._beyond_ascii

    def _find_in_bytes(self, members: bytes) -> int:
        # Looking for a byte is far quicker than building its bitmap, and many patterns fail at a rare byte.
        if len(members) <= _FEW_MEMBERS and not any(map(self._bytes.__contains__, members)):
            return 0
        if members not in self._by_members:
            self._by_members[members] = bitmap_of(self._bytes, members)
        return self._by_members[members]

    def _find_in_text(self, wanted: _CharacterSet) -> int:
        """The slow way to a bitmap. `filter` and `map` at least keep the loops over the characters in C."""
        members = set(wanted.ascii_members.decode())
        members.update(filter(wanted.regex.fullmatch, self._all_beyond_ascii()))
        if len(members) > _FEW_MEMBERS:
            is_member = bytes(map(members.__contains__, self._text))
            return bitmap_of(is_member, bytes([True]))
        marked = self._text
        for member in members:
            marked = marked.replace(member, "\0")  # NUL can serve as the mark, since no name holds it.
        return bitmap_of(marked.encode("ascii", errors="replace"), b"\0")

    def ending_at(self, bitmap: int) -> Rows:
        """Return the names whose closing slash is in a bitmap. The bitmap's other bits are ignored."""
        slashes = bitmap ^ (bitmap & self.in_names)
        return keep_marked(self._rows, slashes) if slashes else {}

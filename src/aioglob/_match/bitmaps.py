"""Many names as one text, with bitmaps that say where its characters stand.

How it works: the sections are joined as they are. A *bitmap* is an integer with one bit for each character of
that text, and bit 0 is for the first. Written with bit 0 on the left:

    text                /a.c/ab//.b/
    in_names            011101100110
    starts              010001000100
    where("[ab]")       010001100010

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
_WITH_AN_ASCII_CASE = "İıſ\N{KELVIN SIGN}"
"""A regex that is written in ASCII treats all characters beyond ASCII alike, except for these if it ignores case."""


class _CharacterSet(NamedTuple):
    """The characters that a regex for one character matches."""

    regex: re.Pattern[str]
    ascii_members: bytes


@lru_cache(maxsize=1024)
def _character_set(regex: str) -> _CharacterSet:
    compiled = re.compile(regex)
    return _CharacterSet(compiled, "".join(filter(compiled.fullmatch, _ASCII_IN_NAMES)).encode())


class JoinedNames:
    """The names of some rows in one text."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._text = "".join(rows.values())
        # One byte for each character is what makes bitmaps quick to build. All beyond ASCII become question marks.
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
        """The bitmap of the characters that a regex for one character matches."""
        bitmap = self._by_regex.get(regex)
        if bitmap is None:
            bitmap = self._by_regex[regex] = self._find(_character_set(regex))
        return bitmap

    def _find(self, wanted: _CharacterSet) -> int:
        if self._text.isascii():
            return self._find_bytes(wanted.ascii_members)
        # The bytes will do if the regex says the same of all the characters that became question marks.
        verdicts = set(map(bool, map(wanted.regex.fullmatch, self._behind_question_marks(wanted.regex))))
        if len(verdicts) > 1:
            return self._find_characters(wanted)
        return self._find_bytes(wanted.ascii_members.replace(b"?", b"") + (b"?" if True in verdicts else b""))

    def _behind_question_marks(self, regex: re.Pattern[str]) -> list[str]:
        """The characters that became question marks, or enough samples to get each verdict that a regex has on them."""
        if regex.pattern.isascii():
            return ["é", *filter(self._text.__contains__, "?" + _WITH_AN_ASCII_CASE)]
        return [*self._all_beyond_ascii(), *filter(self._text.__contains__, "?")]

    def _all_beyond_ascii(self) -> set[str]:
        if self._beyond_ascii is None:
            encoded = self._text.encode(errors="surrogatepass")
            self._beyond_ascii = set(encoded.translate(None, _ASCII).decode(errors="surrogatepass"))
        return self._beyond_ascii

    def _find_bytes(self, members: bytes) -> int:
        # To look for a byte is far quicker than to build its bitmap, and many patterns fail at a rare one.
        if len(members) <= _FEW_MEMBERS and not any(map(self._bytes.__contains__, members)):
            return 0
        if members not in self._by_members:
            self._by_members[members] = bitmap_of(self._bytes, members)
        return self._by_members[members]

    def _find_characters(self, wanted: _CharacterSet) -> int:
        """The slow way to a bitmap, which goes back to the text."""
        members = {*wanted.ascii_members.decode(), *filter(wanted.regex.fullmatch, self._all_beyond_ascii())}
        if len(members) > _FEW_MEMBERS:
            return bitmap_of(bytes(map(members.__contains__, self._text)), bytes([True]))
        marked = self._text
        for member in members:
            marked = marked.replace(member, "\0")  # No name holds NUL.
        return bitmap_of(marked.encode("ascii", errors="replace"), b"\0")

    def ending_at(self, bitmap: int) -> Rows:
        """The names whose closing slash is in a bitmap. Its other bits do not count."""
        slashes = bitmap ^ (bitmap & self.in_names)
        return keep_marked(self._rows, slashes) if slashes else {}

"""Turns bytes into text, and makes any name safe to show on one line and to encode as UTF-8."""

import re
import sys

_SURROGATE = re.compile("[\ud800-\udfff]")
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def _escaped(char: str) -> str:
    code = ord(char)
    if 0xDC80 <= code <= 0xDCFF:  # Python decodes a byte that is not UTF-8 to one of these.
        return f"\\x{code - 0xDC00:02x}"
    if code < 0x80:
        return _SHORT_ESCAPES.get(char, f"\\x{code:02x}")
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _is_harmless(char: str) -> bool:
    # Wide and no-break spaces and the joiners are part of ordinary names, and move no cursor.
    return char.isprintable() or char in "\u00a0\u202f\u3000\u200c\u200d" or "\u2000" <= char <= "\u200a"


def printable(text: str) -> str:
    """Spell control characters, line breaks and undecodable bytes as backslash escapes."""
    if text.isprintable():
        return text
    return "".join(char if _is_harmless(char) else _escaped(char) for char in text)


def encodable(text: str) -> str:
    """Spell undecodable bytes as backslash escapes, and leave all else as it is."""
    return text if text.isascii() else _SURROGATE.sub(lambda surrogate: _escaped(surrogate[0]), text)


def shortened(text: str, length: int = 200) -> str:
    """Cut a text that is too long to quote in a message, and end it with `...`."""
    return text if len(text) <= length else text[:length] + "..."


def decoded(raw: bytes) -> str:
    """Decode one of git's files with the encoding of paths. Unlike `os.fsdecode` on Windows, this never fails."""
    return raw.decode(sys.getfilesystemencoding(), "surrogateescape")

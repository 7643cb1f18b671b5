"""The forms in which `nearest` compares names: as keys, and as words.

A key here has no case, no accents and no separators, so `Mon_Résumé.md` gives `monresume.md`. Dots stay, to mark the
extension. A *bare* key lacks the dots too.
"""

import re
import unicodedata

from aioglob._match.names import compose, fold

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_ACCENT = re.compile("[\u0300-\u036f\u05b0-\u05bd\u064b-\u0652]")
"""The marks that people leave out as they type. Other marks, such as the vowels of Thai, make another word."""
_PLAIN_LETTERS = str.maketrans("øØłŁđĐı\u00a0\u202f\u3000", "oOlLdDi   ") | str.maketrans({"ß": "ss"})
"""The letters that Unicode does not split into a base and an accent, and the other kinds of space."""
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[a-z0-9]+|[^\x00-\x7f]+")


def _plain_run(run: re.Match[str]) -> str:
    decomposed = unicodedata.normalize("NFD", compose(run[0]))
    return _ACCENT.sub("", decomposed).translate(_PLAIN_LETTERS)


def _without_accents(text: str) -> str:
    return text if text.isascii() else _BEYOND_ASCII.sub(_plain_run, text)


def key_of(text: str) -> str:
    """The key of a name, or of a whole section."""
    # Bytes are the quickest way to drop characters from a long text.
    encoded = fold(_without_accents(text)).encode(errors="surrogatepass")
    return encoded.translate(None, b"_- ").decode(errors="surrogatepass")


def bare_key_of(text: str) -> str:
    """The key of a text, without its dots."""
    return key_of(text).replace(".", "")


def words_of(text: str) -> list[str]:
    """The words of a text, as keys: `HTTPServer_v2` gives `http`, `server` and `v2`. Another script starts a word."""
    plain = _without_accents(text)
    if not plain.islower():
        plain = _CAMEL_HUMP.sub(" ", plain)
    return _WORD.findall(fold(plain))


def size_of(key: str) -> int:
    """How much a key says, in Latin letters. UTF-8 is a fair measure: it gives a Chinese character three bytes."""
    return len(key.encode(errors="replace"))

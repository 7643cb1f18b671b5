"""The forms in which `nearest` compares names. Each but the words can be made of a whole section at once.

plain       without case and accents            `Mon_Résumé.md` gives `mon_resume.md`
key         without separators either           `monresume.md`
bare key    without dots either                 `monresumemd`
words                                           `mon`, `resume` and `md`
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, partial
from itertools import chain

from aioglob._match.names import compose, fold

_ACCENT = re.compile("[\u0300-\u036f\u05b0-\u05bd\u064b-\u0652]")
"""The marks that people leave out as they type. Other marks, such as the vowels of Thai, make another word."""
_ALPHABETS = (range(0xC0, 0x700), range(0x1E00, 0x2000))
"""The code points of Latin, Greek, Cyrillic, Hebrew and Arabic, which are the scripts with such accents."""
_IRREGULAR = {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "ß": "ss", "æ": "ae", "œ": "oe"}
"""The letters that Unicode does not split into a base and an accent."""
_OTHER_SPACES = "\u00a0\u202f\u3000"
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[a-z0-9]+|[^\x00-\x7f]+")


@cache
def _simplifier() -> Callable[[str], str]:
    """Make the function that takes the accents off a text. A tree whose names are all in ASCII never needs it."""
    plain_forms = dict.fromkeys(_OTHER_SPACES, " ")
    for code in chain(*_ALPHABETS):
        letter = chr(code)
        base, accents = _ACCENT.subn("", unicodedata.normalize("NFD", letter))
        if accents or letter.lower() in _IRREGULAR:
            plain = _IRREGULAR.get(base.lower(), base)
            plain_forms[letter] = plain.upper() if letter.isupper() else plain
    # A regex passes over the other characters of a long text far more quickly than `str.translate` does.
    return partial(re.compile(f"[{''.join(plain_forms)}]").sub, lambda hit: plain_forms[hit[0]])


def _without_accents(text: str) -> str:
    """A text in plain letters and plain spaces. The text must be composed."""
    return text if text.isascii() else _simplifier()(text)


def plain_of(text: str) -> str:
    """A text without case and accents."""
    return _without_accents(fold(text))


def without_separators(plain: str) -> str:
    """Turn a plain text into its key."""
    # Bytes are the quickest way to drop characters from a long text.
    return plain.encode(errors="surrogatepass").translate(None, b"_- ").decode(errors="surrogatepass")


def key_of(text: str) -> str:
    """A text without case, accents and separators. Dots stay, to mark the extension."""
    return without_separators(plain_of(text))


def bare_key_of(text: str) -> str:
    """The key of a text, without its dots."""
    return key_of(text).replace(".", "")


def words_of(text: str) -> list[str]:
    """The words of a text, as keys: `HTTPServer_v2` gives `http`, `server` and `v2`. Another script starts a word."""
    text = _without_accents(compose(text))
    if not text.islower():
        text = _CAMEL_HUMP.sub(" ", text)
    return _WORD.findall(fold(text))


def size_of(key: str) -> int:
    """How much a key says, in Latin letters. UTF-8 is a fair measure: it gives a Chinese character three bytes."""
    return len(key.encode(errors="replace"))

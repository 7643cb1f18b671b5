"""The small pieces that the tool's sentences are made of."""

from collections.abc import Sequence

from aioglob._model.text import printable, shortened

NOTHING_VISIBLE = "Nothing visible matches."

_MOST_QUOTED = 5
_MOST_NAMED = 3


def quoted(text: str) -> str:
    """A text in quotes, made safe and short enough for one line."""
    return f'"{printable(shortened(text))}"'


def quoted_all(texts: Sequence[str]) -> str:
    """The first few of several texts, each in quotes."""
    return ", ".join(map(quoted, texts[:_MOST_QUOTED])) + (", ..." if len(texts) > _MOST_QUOTED else "")


def sentences(*parts: str | None) -> str:
    """Join the parts that are not empty."""
    return " ".join(filter(None, parts))


def some_of(names: Sequence[str], in_all: int | None = None) -> str:
    """The first few of some names, and how many more there are."""
    more = (in_all or len(names)) - len(names[:_MOST_NAMED])
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more else "")

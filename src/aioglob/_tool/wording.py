"""The small pieces that the tool's sentences are made of."""

from collections.abc import Sequence

from aioglob._model.match import Match
from aioglob._model.text import printable, shortened

_MOST_QUOTED = 5


def quoted(text: str) -> str:
    """Put a text in quotes, and make it safe and short enough for one line."""
    return f'"{printable(shortened(text))}"'


def quoted_all(texts: Sequence[str]) -> str:
    """List the first few texts, each in quotes. Three dots stand for the rest."""
    listed = ", ".join(quoted(text) for text in texts[:_MOST_QUOTED])
    return f"{listed}, ..." if len(texts) > _MOST_QUOTED else listed


def sentences(*parts: str | None) -> str:
    """Join the parts with spaces, leaving out any that is None or empty."""
    return " ".join(part for part in parts if part)


def slash_if_a_folder(match: Match) -> str:
    """What follows a match's path in a text, so that a folder can be told from a file."""
    return "/" if match.kind == "dir" else ""


def some_of(names: Sequence[str], total: int | None = None, most: int = 3) -> str:
    """List the first few names, as in "a, b, c and 4 more". Give `total` if `names` does not hold all of them."""
    first_names = names[:most]
    listed = ", ".join(first_names)
    more = (total or len(names)) - len(first_names)
    return f"{listed} and {more} more" if more else listed

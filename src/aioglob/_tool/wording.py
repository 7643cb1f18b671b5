"""The small pieces that the tool's sentences are made of."""

from collections.abc import Sequence
from typing import NamedTuple

from aioglob._model.text import printable, shortened

_MOST_QUOTED = 5


def quoted(text: str) -> str:
    """A text in quotes, made safe and short enough for one line."""
    return f'"{printable(shortened(text))}"'


def quoted_all(texts: Sequence[str]) -> str:
    """The first few of several texts, each in quotes."""
    return ", ".join(map(quoted, texts[:_MOST_QUOTED])) + (", ..." if len(texts) > _MOST_QUOTED else "")


def sentences(*parts: str | None) -> str:
    """Join the parts that are not empty."""
    return " ".join(filter(None, parts))


class Examples(NamedTuple):
    """A note that names a few of many things. It names fewer when the answer has to be short."""

    template: str
    """The note, with `{}` where the names go."""
    names: Sequence[str]
    in_all: int
    """How many things there are."""
    without_names: str
    """The note when there is no room for a name."""
    least: int = 1
    """With fewer names than this, the template would not be true."""

    def text(self, most: int) -> str:
        """The note with up to `most` names."""
        names = self.names[:most]
        if len(names) < self.least:
            return self.without_names
        rest = f" and {self.in_all - len(names)} more" if self.in_all > len(names) else ""
        return self.template.format(", ".join(names) + rest)


Note = str | Examples

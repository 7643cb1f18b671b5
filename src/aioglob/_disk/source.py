"""Where a query gets listings and parsed files. This one always asks the disk; `Cache` extends it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from aioglob._disk.files import Signature
from aioglob._disk.reader import Reader
from aioglob._rules.visibility import View

T = TypeVar("T")


class Listing:
    """A kept listing, and the last view taken of it."""

    __slots__ = ("signature", "text", "view")

    def __init__(self, text: str, signature: Signature | None = None) -> None:
        self.text = text
        self.signature = signature
        self.view: View | None = None


Answer = Listing | str | int
"""A listing that is kept, one that is not, or an errno."""


class Parsed(NamedTuple, Generic[T]):
    value: T
    weight: int
    """About how many bytes the value may come to hold."""
    content: bytes | None = None
    """If given, equal content is taken to mean an equal value."""


class Source:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.fresh: Mapping[str, Listing] = {}
        """Listings that are known to be current without asking the disk."""

    def begin(self, roots: Sequence[str]) -> None:
        """A query starts. From here on, every change that has finished must show."""

    def read(self, folders: list[str]) -> tuple[Sequence[Answer], int]:
        """An answer for each folder, and how many of them needed no reading."""
        return self.reader.calls.list_folders(folders), 0

    def load(self, path: str, variant: Hashable, parse: Callable[[], Parsed[T]]) -> T:
        """The value of `parse`, which depends only on the file at `path` and on `variant`."""
        return parse().value

    def close(self) -> None:
        """Release all that is held."""

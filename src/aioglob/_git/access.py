"""What reading git's files needs from the query around it."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, Protocol, TypeVar

from aioglob._fs.files import Files

T = TypeVar("T")


class Memo(Protocol):
    """Remembers parsed files, or not. `Source.memo` describes it."""

    def __call__(self, key: Hashable, version: bytes, parse: Callable[[], T], weigh: Callable[[T], int]) -> T: ...


class Access(NamedTuple):
    """One query's way to the disk, to the cache and to its list of problems."""

    files: Files
    memo: Memo
    is_local: Callable[[str], bool]
    """Whether the signature of a real path is sure to show a change."""
    report: Callable[[str, str], None]
    """Takes a file, and why the answer may be wrong because of it."""


def text_weight(content: bytes) -> int:
    """About how many bytes a text file of rules or settings may come to hold once it is parsed."""
    lines = content.count(b"\n") - content.count(b"\n#") - content.count(b"\n\n")
    return 1500 + 2 * len(content) + 700 * lines

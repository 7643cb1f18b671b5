"""The events that a subscriber gets. They say where to look, and nothing about what is there now."""

from enum import Enum, auto
from typing import NamedTuple


class EventKind(Enum):
    """What kind of change it was."""

    CREATED = auto()
    MOVED_IN = auto()
    REMOVED = auto()
    WRITTEN = auto()
    CLOSED = auto()
    """A file that was open for writing was closed."""
    TOUCHED = auto()
    """The times or permissions of an entry changed, or those of the folder itself."""
    ANYTHING = auto()
    """Events were lost, so nothing that was known about the folder can be relied on."""


class FolderEvent(NamedTuple):
    """A hint that a folder has changed."""

    folder: str
    kind: EventKind
    name: str = ""
    """The entry concerned, if it is about one."""
    is_folder: bool = False
    cookie: int = 0
    """The two changes that make up one rename have the same."""

"""One folder's entries, for following a path through it name by name."""

import errno
from collections.abc import Callable
from enum import Enum, auto

from aioglob._fs.page import VANISHED, EntryType
from aioglob._ignore.deny import denying_rule
from aioglob._ignore.rules import Rule
from aioglob._match.names import compose, has_name, names_in
from aioglob._visible.view import View

Key = Callable[[str], str]
"""Puts a name into the form in which it is compared."""

_SEARCHES_BEFORE_A_TABLE = 16
"""After so many searches of a listing's sections, a dict is built. That is slow for a huge folder, so it waits."""


class StopReason(Enum):
    """Why a path leads to no folder that may be listed."""

    MISSING = auto()
    FILE = auto()
    """The entry is a file, or a link that was not followed."""
    SPECIAL = auto()
    """The entry is a socket, a FIFO or a device."""
    DENIED = auto()
    ROOT_DENIED = auto()
    """A deny file above the root denies the root itself. The query's problems say so."""
    UNREADABLE = auto()
    """A folder on the way could not be listed. The query's problems say why."""

    @property
    def is_a_problem(self) -> bool:
        """Whether a query reports this as a problem and goes on, where any other reason would raise an error."""
        return self in (StopReason.UNREADABLE, StopReason.ROOT_DENIED)

    @property
    def code(self) -> int:
        """The errno for a path that had to be a folder. A denied path looks missing."""
        return errno.ENOTDIR if self in (StopReason.FILE, StopReason.SPECIAL) else errno.ENOENT


class Listing:
    """The entries in a view of a single folder. Threads may share a listing, since a race only repeats work."""

    def __init__(self, view: View) -> None:
        self.scope = view.scopes[0]
        """The folder's own scope."""
        self.is_readable = bool(view.listed) or view.page.errors[0] in VANISHED
        """A folder that has vanished counts as readable, and has no entries."""
        self._sections = {
            EntryType.FOLDER: view.subfolders[0],
            EntryType.LINK: view.links[0],
            EntryType.FILE: view.files[0],
            EntryType.OTHER: view.others[0],
        }
        self._subfolders_on_disk = view.page.subfolders[0]
        """Unlike `_sections`, this has the denied names too."""
        self._searches = 0
        self._types: dict[str, EntryType] | None = None
        self._spellings: dict[Key, dict[str, str]] = {}

    def type_of(self, name: str) -> EntryType | None:
        """The type of an entry, or None if the entry is missing or denied."""
        self._searches += 1
        if self._searches <= _SEARCHES_BEFORE_A_TABLE:
            for entry_type, section in self._sections.items():
                if has_name(section, name):
                    return entry_type
            return None
        if self._types is None:
            self._types = {
                entry: entry_type for entry_type, section in self._sections.items() for entry in names_in(section)
            }
        return self._types.get(name)

    def spelling_of(self, name: str, key: Key | None) -> str:
        """The name of the entry that a typed name stands for, or the typed name if there is no such entry.

        A name that is not there as spelled is compared by `key`, so that `readme` may stand for `README`.
        """
        if key is None or self.type_of(name):
            return name
        if key not in self._spellings:
            # Of several entries with the same key, the first in this order wins: by type, and then by name.
            in_order = [entry for section in self._sections.values() for entry in sorted(names_in(section))]
            self._spellings[key] = {key(entry): entry for entry in reversed(in_order)}
        return self._spellings[key].get(key(name), name)

    def rule_denying(self, name: str, must_be_a_folder: bool) -> Rule | None:
        """The rule that denies a name, whether or not the folder has such an entry."""
        if not self.scope.denials:
            return None
        # A rule such as `secrets/` applies only to folders, so it matters what the name counts as.
        if must_be_a_folder:
            counts_as_a_folder = self.type_of(name) not in (EntryType.FILE, EntryType.OTHER)
        else:
            counts_as_a_folder = has_name(compose(self._subfolders_on_disk), compose(name))
        return denying_rule(self.scope.denials, name, counts_as_a_folder)

    def stop_reason_for(self, name: str) -> StopReason | None:
        """Why a path can't go on through a name, or None if the name is that of a subfolder."""
        match self.type_of(name):
            case EntryType.FOLDER:
                return None
            case EntryType.FILE | EntryType.LINK:
                return StopReason.FILE
            case EntryType.OTHER:
                return StopReason.SPECIAL
        return StopReason.MISSING if self.is_readable else StopReason.UNREADABLE

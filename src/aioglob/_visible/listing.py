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
"""A table of a huge folder takes long to build, but many searches of its text would take longer still."""


class StopReason(Enum):
    """Why a path leads to no folder that may be listed."""

    MISSING = auto()
    FILE = auto()
    """It is a file, or a link that was not followed."""
    SPECIAL = auto()
    DENIED = auto()
    ROOT_DENIED = auto()
    """A deny file above the root denies the root itself. The query's problems say so."""
    UNREADABLE = auto()
    """A folder on the way could not be listed. The query's problems say why."""

    @property
    def is_a_problem(self) -> bool:
        """Whether a query goes on with a problem, where it would raise an error for any other reason."""
        return self in (StopReason.UNREADABLE, StopReason.ROOT_DENIED)

    @property
    def code(self) -> int:
        """The errno for a path that had to be a folder. A denied one looks missing."""
        return errno.ENOTDIR if self in (StopReason.FILE, StopReason.SPECIAL) else errno.ENOENT


class Listing:
    """The folder of a view that has just one. Threads may share it, since a race only repeats work."""

    def __init__(self, view: View) -> None:
        self.scope = view.scopes[0]
        """The folder's own scope."""
        self.is_readable = bool(view.listed) or view.page.errors[0] in VANISHED
        self._sections = {
            EntryType.FOLDER: view.subfolders[0],
            EntryType.LINK: view.links[0],
            EntryType.FILE: view.files[0],
            EntryType.OTHER: view.others[0],
        }
        self._subfolders_on_disk = view.page.subfolders[0]
        """Unlike the sections, it has the denied names too."""
        self._searches = 0
        self._types: dict[str, EntryType] | None = None
        self._spellings: dict[Key, dict[str, str]] = {}

    def type_of(self, name: str) -> EntryType | None:
        """What an entry is. There is none that is denied."""
        self._searches += 1
        if self._searches <= _SEARCHES_BEFORE_A_TABLE:
            return next((each for each, section in self._sections.items() if has_name(section, name)), None)
        if self._types is None:
            self._types = {name: each for each, section in self._sections.items() for name in names_in(section)}
        return self._types.get(name)

    def spelling_of(self, name: str, key: Key | None) -> str:
        """The entry that a name stands for. One that is not there as spelled is compared by `key`."""
        if key is None or self.type_of(name):
            return name
        if key not in self._spellings:
            in_order = [other for section in self._sections.values() for other in sorted(names_in(section))]
            self._spellings[key] = {key(other): other for other in reversed(in_order)}
        return self._spellings[key].get(key(name), name)

    def rule_denying(self, name: str, must_be_a_folder: bool) -> Rule | None:
        """The rule that denies a name, whether or not it is there."""
        if not self.scope.denials:
            return None
        if must_be_a_folder:
            counts_as_a_folder = self.type_of(name) not in (EntryType.FILE, EntryType.OTHER)
        else:
            counts_as_a_folder = has_name(compose(self._subfolders_on_disk), compose(name))
        return denying_rule(self.scope.denials, name, counts_as_a_folder)

    def stop_reason_for(self, name: str) -> StopReason | None:
        """Why a name is not that of a subfolder."""
        match self.type_of(name):
            case EntryType.FOLDER:
                return None
            case EntryType.FILE | EntryType.LINK:
                return StopReason.FILE
            case EntryType.OTHER:
                return StopReason.SPECIAL
        return StopReason.MISSING if self.is_readable else StopReason.UNREADABLE

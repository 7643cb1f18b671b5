"""The roots of one query, and where a typed path falls among them."""

import errno
import os
import stat
from collections.abc import Sequence
from typing import NamedTuple

from aioglob._disk.files import as_folder
from aioglob._errors import OutsideRootError
from aioglob._text import shortened

_MOST_ALIAS_DEPTH = 32


class Root(NamedTuple):
    path: str
    """Absolute, as it was given. Results are reported under it."""
    real: str


Location = tuple[Root, tuple[str, ...]]


def names_of(path: str) -> tuple[str, ...]:
    return tuple(filter(None, path.split("/")))


def real_folder(path: str) -> str | None:
    """Where a path leads, whether or not that exists. None if its links go round or on for too long."""
    try:
        os.stat(path)
    except OSError as error:
        if error.errno == errno.ELOOP:
            return None
    except UnicodeEncodeError:  # no name on disk is spelled so
        return None
    try:
        return as_folder(os.path.realpath(path))
    except OSError:  # a link on the way was replaced just now
        return None


def outside(typed: str) -> OutsideRootError:
    return OutsideRootError(f"{shortened(typed)!r} leads outside the roots")


class Roots:
    def __init__(self, paths: Sequence[str]) -> None:
        self._spellings: list[tuple[tuple[str, ...], Root]] = []
        by_real: dict[str, Root] = {}
        for given in paths:
            path = os.path.abspath(given)
            if not stat.S_ISDIR(os.stat(given and path).st_mode):
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), given)
            real = as_folder(os.path.realpath(path))
            root = by_real.setdefault(real, Root(path, real))
            self._spellings += [(names_of(path), root), (names_of(real), root)]
        self.all = list(by_real.values())

    def spellings(self) -> list[str]:
        return ["/" + "/".join(names) for names, _ in self._spellings]

    def around(self, real: str) -> Root | None:
        """The innermost root at or above a real path."""
        holders = (root for root in self.all if real.startswith(root.real))
        return max(holders, key=lambda root: len(root.real), default=None)

    def shown(self, real: str) -> str:
        """A real path as results report it."""
        root = self.around(real)
        return (as_folder(root.path) + real[len(root.real) :] if root else real).rstrip("/") or "/"

    def locate(self, names: tuple[str, ...], preferred: Root | None = None) -> Location | None:
        """The root that holds an absolute path, and the names that lead on from it."""
        holders = [(spelling, root) for spelling, root in self._spellings if names[: len(spelling)] == spelling]
        if holders:
            spelling, root = max(holders, key=lambda holder: (holder[1] == preferred, len(holder[0])))
            return root, names[len(spelling) :]
        # A link above the root gives it yet another spelling, as in a shell's $PWD.
        for depth in range(1, min(len(names), _MOST_ALIAS_DEPTH) + 1):
            real = real_folder("/" + "/".join(names[:depth]))
            if real and (holder := self.around(real)):
                return holder, names_of(real[len(holder.real) :]) + names[depth:]
        return None

    def locate_typed(self, typed: str) -> list[Location]:
        """Where a path is: for a relative one, in every root."""
        found = []
        for root in [None] if typed.startswith("/") else self.all:
            location = self.locate(names_of(os.path.normpath(os.path.join(root.path if root else "", typed))), root)
            if location is None:
                raise outside(typed)
            found.append(location)
        return list(dict.fromkeys(found))

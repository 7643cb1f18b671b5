"""The roots of one query, and where a path falls among them."""

import errno
import os
import posixpath
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from aioglob._fs.paths import as_folder, comparable, names_of, native
from aioglob._fs.reader import Reader
from aioglob._fs.status import identity, is_folder
from aioglob._model.errors import OutsideRootError
from aioglob._model.text import shortened

_MOST_ALIAS_DEPTH = 32


class Root(NamedTuple):
    """A folder that may be searched. Both paths are inner ones with a last slash."""

    shown: str
    """The path as it was given. Results are reported under it."""
    real: str
    """The path with its links resolved."""
    identity: bytes = b""
    """Its device and inode when the query began, if it was examined."""

    def shown_path(self, real: str) -> str:
        """The inner path under which a real one at or below this root is reported."""
        return self.shown + real[len(self.real) :]


class Location(NamedTuple):
    """A path inside a root. Nothing says that it exists."""

    root: Root
    names: tuple[str, ...]

    @property
    def shown(self) -> str:
        """Its inner path as results report it, with a last slash."""
        return self.root.shown + "".join(f"{name}/" for name in self.names)

    @property
    def real(self) -> str:
        """Its real path with a last slash, as long as there is no link below the root."""
        return self.root.real + "".join(f"{name}/" for name in self.names)


def outside(typed: str) -> OutsideRootError:
    """The error for a path or pattern that leaves the roots."""
    return OutsideRootError(f"{shortened(typed)!r} leads outside the roots")


def outside_as_absolute(typed: str) -> OutsideRootError:
    """The error for a path or pattern that may be meant as in `.gitignore`, where `/build` is at the top."""
    negation = "!" if typed.startswith("!") else ""
    text = typed.removeprefix("!")
    if not text.startswith("/"):
        return outside(typed)
    mended = shortened(f"{negation}.{text}")
    return OutsideRootError(
        f"{outside(typed)}, since it is absolute; to start in the searched folder, write {mended!r}"
    )


def os_error(code: int, path: str) -> OSError:
    """The error that the system would raise for a path, such as `FileNotFoundError`."""
    return OSError(code, os.strerror(code), path)


def to_native(path: str) -> str:
    """An inner path as results report it: in the system's spelling, and without a last slash."""
    return native(path.rstrip("/") or "/")


def resolve_roots(paths: Sequence[str], reader: Reader) -> list[Root]:
    """Look at the folders that were given as roots. It raises `OSError` for one that is missing or no folder."""
    signatures = reader.stat_paths([path.rstrip("/") or "/" for path in paths])
    roots = []
    for path, signature, real in zip(paths, signatures, reader.real_paths(list(paths)), strict=True):
        if not signature:
            os.stat(to_native(path))  # This raises the exact error.
        if not (is_folder(signature) and real):
            raise os_error(errno.ENOTDIR if signature else errno.ENOENT, to_native(path))
        roots.append(Root(as_folder(path), as_folder(real), identity(signature)))
    return roots


class Roots:
    """A set of roots. Two that lead to the same folder count as the first."""

    def __init__(self, roots: Sequence[Root], reader: Reader) -> None:
        self._reader = reader
        self._by_real: dict[str, Root] = {}
        self._by_spelling: dict[tuple[str, ...], Root] = {}
        self._spellings: list[str] = []
        for given in roots:
            root = self._by_real.setdefault(given.real, given)
            for path in (given.shown, given.real):
                self._by_spelling.setdefault(comparable(names_of(path)), root)
                self._spellings.append(path.rstrip("/") or "/")
        self.all = list(self._by_real.values())
        self._in_order = sorted(self._by_real)
        self._depths = sorted(set(map(len, self._by_spelling)))
        self._lengths = sorted(set(map(len, self._by_real)), reverse=True)

    def spellings(self) -> list[str]:
        """Every known path of every root, without a last slash."""
        return list(dict.fromkeys(self._spellings))

    def at(self, real: str) -> Root | None:
        """The root that a real folder is."""
        return self._by_real.get(real)

    def holding(self, real: str) -> list[Root]:
        """The roots at or above a real path, innermost first."""
        by_real = self._by_real
        return [by_real[real[:length]] for length in self._lengths if length <= len(real) and real[:length] in by_real]

    def around(self, real: str) -> Root | None:
        """The innermost root at or above a real path."""
        return next(iter(self.holding(real)), None)

    def inside(self, root: Root) -> list[Root]:
        """A root, and those that lie inside it."""
        # A slash sorts just before `0`, so these bounds hold all paths that start with the root's.
        first, beyond = bisect_left(self._in_order, root.real), bisect_left(self._in_order, root.real[:-1] + "0")
        return [self._by_real[real] for real in self._in_order[first:beyond]]

    def location_of(self, real: str) -> Location | None:
        """Where a real folder is in the innermost root around it."""
        root = self.around(real)
        return root and Location(root, names_of(real[len(root.real) :]))

    def shown(self, real: str) -> str:
        """A real path as results report it."""
        root = self.around(real)
        return to_native(root.shown_path(real) if root else real)

    def locate(self, names: tuple[str, ...], preferred: Root | None = None) -> Location | None:
        """Find the root that holds an absolute path."""
        spelled = comparable(names)
        depths = [depth for depth in self._depths if depth <= len(names) and spelled[:depth] in self._by_spelling]
        if depths:
            best = max(depths, key=lambda depth: (self._by_spelling[spelled[:depth]] == preferred, depth))
            return Location(self._by_spelling[spelled[:best]], names[best:])
        # A link above the root gives it yet another spelling, as in a shell's $PWD.
        for depth in range(1, min(len(names), _MOST_ALIAS_DEPTH) + 1):
            (real,) = self._reader.real_paths(["/" + "/".join(names[:depth])])
            alias = self.location_of(as_folder(real)) if real else None
            if alias:
                return Location(alias.root, alias.names + names[depth:])
        return None

    def locate_typed(self, typed: str) -> list[Location]:
        """Where an inner path is. A relative one is in every root. It raises `OutsideRootError`."""
        found = []
        for root in [None] if typed.startswith("/") else self.all:
            absolute = posixpath.normpath(posixpath.join(root.shown if root else "", typed))
            location = self.locate(names_of(absolute), root)
            if location is None:
                raise outside_as_absolute(native(typed))
            found.append(location)
        return list(dict.fromkeys(found))

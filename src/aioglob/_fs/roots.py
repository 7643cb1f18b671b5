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
"""Of a path that starts with no known spelling of a root, at most so many leading names are resolved."""


class Root(NamedTuple):
    """A folder that may be searched. Both paths are inner paths with a last slash."""

    shown: str
    """The path as it was given. Results are reported under it."""
    real: str
    """The path with its links resolved."""
    identity: bytes = b""
    """The folder's device and inode when the query began. It is empty if the folder was not examined."""

    def shown_path(self, real: str) -> str:
        """The inner path under which a real path at or below this root is reported."""
        return self.shown + real[len(self.real) :]


class Location(NamedTuple):
    """A path inside a root. Nothing says that it exists."""

    root: Root
    names: tuple[str, ...]

    @property
    def shown(self) -> str:
        """The inner path as results report it, with a last slash."""
        return self.root.shown + "".join(f"{name}/" for name in self.names)

    @property
    def real(self) -> str:
        """The real path, with a last slash. It is right only if none of `names` is a link."""
        return self.root.real + "".join(f"{name}/" for name in self.names)


def outside(typed: str) -> OutsideRootError:
    """The error for a path or pattern that leaves the roots."""
    return OutsideRootError(f"{shortened(typed)!r} leads outside the roots")


def outside_as_absolute(typed: str) -> OutsideRootError:
    """The same error, with a hint for a leading slash. The user may have meant `/build` as `.gitignore` does."""
    negation = "!" if typed.startswith("!") else ""
    text = typed.removeprefix("!")
    # A path such as `/app/../x` starts inside a root, so the hint would be wrong, and would quote the root's path.
    if not text.startswith("/") or ".." in text.split("/"):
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
    """Look at the folders that were given as roots. Raise `OSError` if a root is missing or is no folder."""
    signatures = reader.stat_paths([path.rstrip("/") or "/" for path in paths])
    real_paths = reader.real_paths(list(paths))
    roots = []
    for path, signature, real in zip(paths, signatures, real_paths, strict=True):
        if not signature:
            os.stat(to_native(path))  # This raises the exact error.
        if not (is_folder(signature) and real):
            raise os_error(errno.ENOTDIR if signature else errno.ENOENT, to_native(path))
        roots.append(Root(as_folder(path), as_folder(real), identity(signature)))
    return roots


class Roots:
    """A set of roots. If two roots lead to the same folder, the first stands for both."""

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
        self._sorted_reals = sorted(self._by_real)
        # With these, a search for a path's root only has to try the prefixes that are as long as some root.
        self._depths = sorted({len(names) for names in self._by_spelling})
        self._lengths = sorted({len(real) for real in self._by_real}, reverse=True)

    def spellings(self) -> list[str]:
        """Every known path of every root, without a last slash."""
        return list(dict.fromkeys(self._spellings))

    def at(self, real: str) -> Root | None:
        """The root whose real path this is, if there is such a root."""
        return self._by_real.get(real)

    def holding(self, real: str) -> list[Root]:
        """The roots at or above a real path, innermost first."""
        by_real = self._by_real
        return [by_real[real[:length]] for length in self._lengths if length <= len(real) and real[:length] in by_real]

    def around(self, real: str) -> Root | None:
        """The innermost root at or above a real path."""
        holding = self.holding(real)
        return holding[0] if holding else None

    def inside(self, root: Root) -> list[Root]:
        """A root, and the roots that lie inside it."""
        # A slash sorts just before `0`, so the paths that start with `/a/` lie between `/a/` and `/a0`.
        first = bisect_left(self._sorted_reals, root.real)
        beyond = bisect_left(self._sorted_reals, root.real[:-1] + "0")
        return [self._by_real[real] for real in self._sorted_reals[first:beyond]]

    def location_of(self, real: str) -> Location | None:
        """Where a real folder is in the innermost root around it."""
        root = self.around(real)
        return Location(root, names_of(real[len(root.real) :])) if root else None

    def shown(self, real: str) -> str:
        """A real path as results report it."""
        root = self.around(real)
        return to_native(root.shown_path(real) if root else real)

    def locate(self, names: tuple[str, ...], preferred: Root | None = None) -> Location | None:
        """Where the absolute path with these names is: in `preferred` if possible, or else in the innermost root."""
        spelled = comparable(names)
        depths = [depth for depth in self._depths if depth <= len(names) and spelled[:depth] in self._by_spelling]
        if depths:
            best = max(depths, key=lambda depth: (self._by_spelling[spelled[:depth]] == preferred, depth))
            return Location(self._by_spelling[spelled[:best]], names[best:])
        return self._locate_through_links(names)

    def _locate_through_links(self, names: tuple[str, ...]) -> Location | None:
        """Locate a path that reaches a root through a link, as a shell's $PWD may. This asks the disk."""
        for depth in range(1, min(len(names), _MOST_ALIAS_DEPTH) + 1):
            (real,) = self._reader.real_paths(["/" + "/".join(names[:depth])])
            alias = self.location_of(as_folder(real)) if real else None
            if alias:
                return Location(alias.root, alias.names + names[depth:])
        return None

    def locate_typed(self, typed: str) -> list[Location]:
        """Where an inner path is. A relative path has a location in every root. This raises `OutsideRootError`."""
        starts: Sequence[Root | None] = [None] if typed.startswith("/") else self.all
        found = []
        for root in starts:
            absolute = posixpath.normpath(posixpath.join(root.shown if root else "", typed))
            location = self.locate(names_of(absolute), root)
            if location is None:
                raise outside_as_absolute(native(typed))
            found.append(location)
        return list(dict.fromkeys(found))

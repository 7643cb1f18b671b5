"""Turns `path` and the patterns into the visits that a walk starts with."""

import errno
import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from aioglob._disk.roots import Location, Roots, names_of, outside
from aioglob._disk.tree import Place, Tree, Unreadable
from aioglob._options import QueryOptions
from aioglob._rules.matcher import Matcher
from aioglob._rules.names import compose, fold
from aioglob._rules.patterns import Glob, escape, spelling
from aioglob._rules.work import Visit


def plan(tree: Tree, globs: Sequence[Glob], options: QueryOptions) -> list[Visit]:
    typed = os.fspath(options["path"] or "")
    key = compose if options["case_sensitive"] else fold
    bases = tree.roots.locate_typed(typed)
    # From here on every pattern starts at a root, whatever it was relative to.
    placed = [_placed(glob, base, bases, tree.roots) for glob in globs if not glob.anywhere for base in bases]
    places = _searched_places(tree, bases, typed, key)

    wanted: dict[Location, dict[Glob, None]] = {base: {} for base in places}
    for start, glob, base in placed:
        if not glob.excludes and (base in places or glob.absolute):
            wanted.setdefault(start, {})[glob] = None
    visits = []
    for (root, names), own in wanted.items():
        place = places.get((root, names))
        if not place:
            with suppress(FileNotFoundError, NotADirectoryError, Unreadable):
                place = tree.descend(root, names, key)
        excludes = {glob for start, glob, _ in placed if glob.excludes and start[0] == root}
        excludes |= {_below(names, glob) for glob in globs if glob.anywhere}
        if place and (state := Matcher([*own, *excludes], options).start(names)):
            visits.append((place.folder, place.scope, state, place.route))
    return visits


def _searched_places(tree: Tree, bases: list[Location], typed: str, key: Callable[[str], str]) -> dict[Location, Place]:
    places = {}
    code, is_unknown = errno.ENOENT, False
    for base in bases:
        try:
            places[base] = tree.descend(*base, key)
        except FileNotFoundError:
            pass
        except NotADirectoryError:
            code = errno.ENOTDIR
        except Unreadable:
            is_unknown = True
    if not places and not is_unknown:
        raise OSError(code, os.strerror(code), typed)
    return places


def _below(names: Sequence[str], glob: Glob) -> Glob:
    return glob._replace(segments=(*map(escape, names), *glob.segments))


def _placed(glob: Glob, base: Location, bases: list[Location], roots: Roots) -> tuple[Location, Glob, Location]:
    """Where a pattern's walk starts, the pattern as seen from that folder's root, and `base`."""
    if not glob.absolute and not glob.ups:
        return base, _below(base[1], glob), base
    anchor = () if glob.absolute else (names_of(base[0].path) + base[1])[: -glob.ups]
    location = roots.locate(anchor + tuple(map(spelling, glob.segments)), None if glob.absolute else base[0])
    if location is None:
        raise outside(glob.typed)
    root, names = location
    own = glob.segments[max(0, len(glob.segments) - len(names)) :]
    exact = names[: len(names) - len(own)]
    starts = [other for holder, other in bases if holder == root and names[: len(other)] == other != names]
    start = max(starts, key=len, default=exact)
    return (root, start), _below(exact, glob._replace(segments=own)), base

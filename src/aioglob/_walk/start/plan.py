"""The plan: it turns `path` and the patterns into the folders where a walk starts, and the patterns for each."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

from aioglob._fs.page import EntryType
from aioglob._fs.paths import expand_home, home, inner, inner_pattern, names_of, starts_at_home
from aioglob._fs.roots import Location, Root, Roots, outside_as_absolute
from aioglob._match import patterns
from aioglob._match.automaton import Transition, automaton_for
from aioglob._match.glob_trie import RankedGlob
from aioglob._match.names import compose, fold
from aioglob._match.patterns import Context, Effect, Glob, escape
from aioglob._match.segments import spelling
from aioglob._visible.policy import Query
from aioglob._visible.tree import Links, Tree


def parse_patterns(query: Query, context: Context) -> list[Glob]:
    """The globs of a query's patterns and excludes."""
    typed, excludes = list(map(inner_pattern, query.patterns)), list(map(inner_pattern, query.options.exclude))
    return patterns.parse(typed, excludes, context)


class _Placed(NamedTuple):
    """A glob that has been tied to a place."""

    glob: Glob
    start: Location
    """The folder where its walk starts, and which its segments now begin in."""
    base: Location
    """The searched folder that it was relative to."""


class Plan:
    """The starts of one query. Making it reads little, and raises `OutsideRootError` and `PatternError`.

    A *base* is a searched folder: each `path` in each root. Every base is a *start*. So is the folder where a
    pattern begins that is absolute or goes up with `..`. The plan stays the same, so a watch keeps it for many walks.
    """

    def __init__(self, tree: Tree, query: Query, globs: list[Glob]) -> None:
        self.key = compose if query.options.case_sensitive else fold
        """Compares the names on the way to a start."""
        paths = ("",) if query.options.path is None else query.options.path
        self.bases_by_path = {typed: self._locate(tree, typed) for typed in paths}
        self.bases: dict[Location, list[str]] = {}
        """Each base, with the entries of `path` that stand for it."""
        for typed, bases in self.bases_by_path.items():
            for base in bases:
                self.bases.setdefault(base, []).append(typed)
        if any(map(patterns.depends_on_context, map(inner_pattern, (*query.patterns, *query.options.exclude)))):
            globs = parse_patterns(
                query, Context(tree.roots.spellings(), home(), cache(partial(self._is_in_a_base, tree)))
            )

        self._finders: dict[Location, list[tuple[int, _Placed]]] = {base: [] for base in self.bases}
        excludes_by_root: dict[Root, list[RankedGlob]] = {}
        for rank, glob in enumerate(globs):
            for placed in self._placed(tree.roots, glob):
                if glob.effect is Effect.FINDS:
                    self._finders.setdefault(placed.start, []).append((rank, placed))
                else:
                    from_the_root = RankedGlob(rank, _below(placed.start.names, placed.glob))
                    excludes_by_root.setdefault(placed.start.root, []).append(from_the_root)
        self.starts = list(self._finders)
        folders = sorted(fold(start.real) for start, finders in self._finders.items() if finders)
        self.has_overlaps = any(map(str.startswith, folders[1:], folders))
        """Two starts may lead to the same file."""

        # All starts share one automaton, so that those with the same patterns share their states.
        self._automaton = automaton = automaton_for(globs, query.options)
        self._excludes_by_root = {
            root: automaton.first_nodes(each, finds=False) for root, each in excludes_by_root.items()
        }
        anywhere = [RankedGlob(rank, glob) for rank, glob in enumerate(globs) if glob.is_anywhere]
        self._excludes_from_any_start = automaton.first_nodes(anywhere, finds=False)

    def transition_into(self, start: Location, exists: Callable[[Location], object]) -> Transition:
        """How the patterns get into a start. Those that are relative to a base count only if that `exists`."""
        finders = tuple(
            dict.fromkeys(
                RankedGlob(rank, placed.glob)
                for rank, placed in self._finders[start]
                if placed.glob.is_absolute or exists(placed.base)
            )
        )
        first_nodes = self._automaton.first_nodes(finders, finds=True)
        excludes = self._automaton.excludes_in(self._excludes_by_root.get(start.root, ()), start.names)
        return self._automaton.start(first_nodes, excludes.with_nodes(self._excludes_from_any_start))

    def _locate(self, tree: Tree, typed: str) -> list[Location]:
        roots, path = tree.roots, inner(typed)
        if starts_at_home(path) and not any(self._has_entry(tree, Location(root, ()), "~") for root in roots.all):
            path = expand_home(path)
        return roots.locate_typed(path)

    def _is_in_a_base(self, tree: Tree, name: str) -> bool:
        return any(self._has_entry(tree, base, name) for base in self.bases)

    def _has_entry(self, tree: Tree, location: Location, name: str) -> bool:
        end = tree.follow(location, Links.ALL, self.key)
        if end.stopped_by:
            return False
        listing = tree.open(end.place)
        return listing.type_of(listing.spelling_of(name, self.key)) not in (None, EntryType.OTHER)

    def _placed(self, roots: Roots, glob: Glob) -> list[_Placed]:
        """A glob as it applies from each base."""
        if not (glob.is_placed and self.bases):
            return []
        if glob.is_absolute:
            return [self._placed_elsewhere(roots, glob, next(iter(self.bases)))]
        if glob.ups:
            return [self._placed_elsewhere(roots, glob, base) for base in self.bases]
        return [_Placed(glob, base, base) for base in self.bases]

    def _placed_elsewhere(self, roots: Roots, glob: Glob, base: Location) -> _Placed:
        """Place a glob that is absolute, or that goes up from its base."""
        spelled_above = () if glob.is_absolute else (names_of(base.root.shown) + base.names)[: -glob.ups]
        preferred = None if glob.is_absolute else base.root
        spelled = tuple(map(spelling, glob.segments))
        location = roots.locate(spelled_above + spelled, preferred)
        if location is None:
            raise outside_as_absolute(glob.typed)
        root, names = location
        # A link on the way to the root has been replaced by its target, so only the last names are the glob's own.
        pairs = zip(reversed(names), reversed(spelled), strict=False)
        kept = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        exact, own = names[: len(names) - kept], glob.segments[len(spelled) - kept :]
        if exact and spelled and not own:
            exact, own = exact[:-1], (escape(exact[-1]),)
        # It starts at a searched folder on its way, if there is one, so that `max_depth` counts from there.
        on_the_way = (Location(root, names[:depth]) for depth in reversed(range(len(names))))
        start = next(filter(self.bases.__contains__, on_the_way), Location(root, exact))
        from_the_root = _below(exact, glob._replace(segments=own))
        return _Placed(from_the_root._replace(segments=from_the_root.segments[len(start.names) :]), start, base)


def _below(names: Sequence[str], glob: Glob) -> Glob:
    return glob._replace(segments=(*map(escape, names), *glob.segments))

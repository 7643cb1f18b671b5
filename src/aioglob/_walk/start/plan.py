"""The plan turns `path` and the patterns into the folders where a walk starts, each with its patterns.

A *base* is a searched folder, which means each `path` in each root. A *start* is a folder where the walk begins. Every
base is a start. A pattern that is absolute, or that goes up with `..`, may add another start. With `path="src"`, the
pattern `*.py` starts in the base `src`, and `../docs/*.md` starts in the root.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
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
    """Turn a query's patterns and excludes into globs."""
    wanted = [inner_pattern(pattern) for pattern in query.patterns]
    excludes = [inner_pattern(pattern) for pattern in query.options.exclude]
    return patterns.parse(wanted, excludes, context)


class _Placed(NamedTuple):
    """A glob that has been tied to a folder."""

    glob: Glob
    """The glob, with its segments relative to `start`."""
    start: Location
    base: Location
    """The searched folder that the pattern was relative to as it was typed."""


class Plan:
    """The starts of one query. Making a plan reads little, and raises `OutsideRootError` and `PatternError`.

    A plan never changes, so a watch keeps one plan for many walks.
    """

    def __init__(self, tree: Tree, query: Query, globs: list[Glob]) -> None:
        self.key = compose if query.options.case_sensitive else fold
        """Puts the names on the way to a start into the form in which they are compared."""

        paths = ("",) if query.options.path is None else query.options.path
        self.bases_by_path = {typed: self._locate(tree, typed) for typed in paths}
        """Each entry of `path`, with the bases that it stands for."""
        self.bases: dict[Location, list[str]] = {}
        """Each base, with the entries of `path` that stand for it."""
        for typed, bases in self.bases_by_path.items():
            for base in bases:
                self.bases.setdefault(base, []).append(typed)

        # A pattern such as `~/a` may mean something else, given what is on the disk.
        if _depends_on_context(query):
            has_entry = cache(partial(self._is_in_a_base, tree))
            globs = parse_patterns(query, Context(tree.roots.spellings(), home(), has_entry))

        # A glob that finds files belongs to its start. An exclude applies to every start in its root.
        self._finders: dict[Location, list[tuple[int, _Placed]]] = {base: [] for base in self.bases}
        """The globs that find files from each start, each with its rank among all globs."""
        excludes_by_root: dict[Root, list[RankedGlob]] = {}
        for rank, glob in enumerate(globs):
            for placed in self._place(tree.roots, glob):
                if glob.effect is Effect.FINDS:
                    self._finders.setdefault(placed.start, []).append((rank, placed))
                else:
                    from_the_root = RankedGlob(rank, _with_prefix(placed.start.names, placed.glob))
                    excludes_by_root.setdefault(placed.start.root, []).append(from_the_root)
        self.starts = list(self._finders)
        self.has_overlaps = len(self.starts) > 1 and self._has_a_start_inside_another()
        """Whether two starts may lead to the same file."""

        # All starts share one automaton, so that starts with the same patterns share their states.
        self._automaton = automaton_for(globs, query.options)
        self._excludes_by_root = {
            root: self._automaton.first_nodes(excludes, finds=False) for root, excludes in excludes_by_root.items()
        }
        anywhere = [RankedGlob(rank, glob) for rank, glob in enumerate(globs) if glob.is_anywhere]
        self._excludes_from_any_start = self._automaton.first_nodes(anywhere, finds=False)

    def transition_into(self, start: Location, exists: Callable[[Location], object]) -> Transition:
        """How the patterns get into a start. A relative pattern counts only if `exists` is true of its base."""
        finders = [
            RankedGlob(rank, placed.glob)
            for rank, placed in self._finders[start]
            if placed.glob.is_absolute or exists(placed.base)
        ]
        distinct_finders = dict.fromkeys(finders)
        first_nodes = self._automaton.first_nodes(distinct_finders, finds=True)
        excludes_at_the_root = self._excludes_by_root.get(start.root, ())
        excludes = self._automaton.excludes_in(excludes_at_the_root, start.names)
        return self._automaton.start(first_nodes, excludes.with_nodes(self._excludes_from_any_start))

    def _has_a_start_inside_another(self) -> bool:
        # Once the folders are sorted, a folder that holds others is directly followed by one of them.
        folders = sorted(fold(start.real) for start, finders in self._finders.items() if finders)
        return any(later.startswith(earlier) for earlier, later in pairwise(folders))

    def _locate(self, tree: Tree, typed: str) -> list[Location]:
        """The bases for one entry of `path`. A `~` in front is the home folder, unless a root has an entry `~`."""
        path = inner(typed)
        if starts_at_home(path):
            is_an_entry = any(self._has_entry(tree, Location(root, ()), "~") for root in tree.roots.all)
            if not is_an_entry:
                path = expand_home(path)
        return tree.roots.locate_typed(path)

    def _is_in_a_base(self, tree: Tree, name: str) -> bool:
        return any(self._has_entry(tree, base, name) for base in self.bases)

    def _has_entry(self, tree: Tree, location: Location, name: str) -> bool:
        """Whether a folder holds a file, folder or link of this name."""
        end = tree.follow(location, Links.ALL, self.key)
        if end.stopped_by:
            return False
        listing = tree.open(end.place)
        entry_type = listing.type_of(listing.spelling_of(name, self.key))
        return entry_type not in (None, EntryType.OTHER)

    def _place(self, roots: Roots, glob: Glob) -> list[_Placed]:
        """Tie a glob to its starts: a relative glob once for each base, and an absolute glob just once."""
        if not (glob.is_placed and self.bases):
            return []
        if glob.is_absolute:
            first_base = next(iter(self.bases))
            return [self._place_elsewhere(roots, glob, first_base)]
        if glob.ups:
            return [self._place_elsewhere(roots, glob, base) for base in self.bases]
        return [_Placed(glob, start=base, base=base) for base in self.bases]

    def _place_elsewhere(self, roots: Roots, glob: Glob, base: Location) -> _Placed:
        """Place a glob that is absolute, or that goes up from its base."""
        # Read the glob as an absolute path, and find the root that holds this path.
        spelled = tuple(spelling(segment) for segment in glob.segments)
        if glob.is_absolute:
            location = roots.locate(spelled)
        else:
            names_of_base = names_of(base.root.shown) + base.names
            location = roots.locate(names_of_base[: -glob.ups] + spelled, preferred=base.root)
        if location is None:
            raise outside_as_absolute(glob.typed)
        root, names = location

        # Only the last names inside the root come from the glob's own segments. The names before those are plain
        # text: they come from the base, or from the target of a link on the way to the root.
        own_count = _common_ending_length(names, spelled)
        plain_names = names[: len(names) - own_count]
        own_segments = glob.segments[len(spelled) - own_count :]
        if plain_names and spelled and not own_segments:  # The last name is then what the glob has to match.
            own_segments = (escape(plain_names[-1]),)
            plain_names = plain_names[:-1]
        from_the_root = _with_prefix(plain_names, glob._replace(segments=own_segments))

        # The glob starts at a searched folder on its way, if there is one, so that `max_depth` counts from there.
        start = self._deepest_base_above(location) or Location(root, plain_names)
        from_the_start = glob._replace(segments=from_the_root.segments[len(start.names) :])
        return _Placed(from_the_start, start, base)

    def _deepest_base_above(self, location: Location) -> Location | None:
        for depth in reversed(range(len(location.names))):
            folder = Location(location.root, location.names[:depth])
            if folder in self.bases:
                return folder
        return None


def _depends_on_context(query: Query) -> bool:
    """Whether any pattern or exclude has to be parsed again once the roots have been looked at."""
    typed = (*query.patterns, *query.options.exclude)
    return any(patterns.depends_on_context(inner_pattern(pattern)) for pattern in typed)


def _common_ending_length(names: Sequence[str], others: Sequence[str]) -> int:
    """How many names two paths have in common at their ends."""
    length = 0
    for name, other in zip(reversed(names), reversed(others), strict=False):
        if name != other:
            break
        length += 1
    return length


def _with_prefix(names: Sequence[str], glob: Glob) -> Glob:
    """The glob with some plain names put before its segments."""
    prefix = [escape(name) for name in names]
    return glob._replace(segments=(*prefix, *glob.segments))

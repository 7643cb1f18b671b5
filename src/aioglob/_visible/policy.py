"""What the operator has set for every query of a scanner, and what one query asks."""

import posixpath
from typing import NamedTuple

from aioglob._fs.paths import inner, native
from aioglob._ignore.scope import Layers, Skips
from aioglob._model.options import Options

DenyList = tuple[str, ...]
"""The lines of one `deny` option."""


class Within(NamedTuple):
    """One call of `Scanner.within` that named a folder."""

    folder: str
    """An inner path, absolute or relative to the roots before it."""
    deny: tuple[DenyList, ...] = ()
    """The rules that apply from that folder."""


class Policy(NamedTuple):
    """A scanner's settings."""

    roots: tuple[str, ...]
    """The outermost roots, as absolute inner paths."""
    skips: Skips
    deny: tuple[DenyList, ...] = ()
    """The rules that apply from each of those roots. A `!` rule can undo only rules of its own list."""
    ignore_files: tuple[str, ...] = ()
    withins: tuple[Within, ...] = ()
    missing_ok: bool = False
    """A root that is gone is only a problem, while any is left."""

    def denying(self, lists: tuple[DenyList, ...]) -> "Policy":
        """The policy with more deny rules, which apply from its innermost roots."""
        if not self.withins:
            return self._replace(deny=self.deny + lists)
        *outer, last = self.withins
        return self._replace(withins=(*outer, last._replace(deny=last.deny + lists)))

    def innermost_roots(self) -> tuple[str, ...]:
        """The roots after every `within`, as they are spelled. A relative folder may be in any of several."""
        roots = self.roots
        for within in self.withins:
            roots = tuple(dict.fromkeys(posixpath.normpath(posixpath.join(root, within.folder)) for root in roots))
        return roots

    def reported_roots(self) -> tuple[str, ...]:
        """The innermost roots, in the system's spelling."""
        return tuple(map(native, self.innermost_roots()))


class Query(NamedTuple):
    """All that defines an answer."""

    policy: Policy
    patterns: tuple[str, ...]
    options: Options

    def absolute_paths(self) -> list[str]:
        """Those of its patterns and of the entries of `path` that are absolute, as inner paths."""
        return [path for path in map(inner, (*self.patterns, *(self.options.path or ()))) if path.startswith("/")]

    def layers(self) -> Layers:
        """The kinds of rule that apply."""
        options = self.options
        skips = self.policy.skips if options.respect_skip_dirs else Skips()
        if not options.respect_search_rules:
            skips = skips._replace(in_a_project=frozenset())
        search = options.respect_search_rules and options.respect_git_ignore
        return Layers(options.respect_git_ignore, search, self.policy.ignore_files, skips)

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
    """The folder's inner path. It is absolute, or relative to the roots of the scanner on which `within` was called."""
    deny: tuple[DenyList, ...] = ()
    """The deny rules that apply from that folder."""


class Policy(NamedTuple):
    """A scanner's settings."""

    roots: tuple[str, ...]
    """The outermost roots, as absolute inner paths."""
    skips: Skips
    deny: tuple[DenyList, ...] = ()
    """The deny rules that apply from each of `roots`. A `!` rule can undo only rules of its own list."""
    ignore_files: tuple[str, ...] = ()
    """The names of the deny files."""
    withins: tuple[Within, ...] = ()
    """The calls of `within` that narrowed the roots, outermost first."""
    missing_ok: bool = False
    """Whether a missing root is only a problem, and no error, as long as another root is left."""

    def denying(self, lists: tuple[DenyList, ...]) -> "Policy":
        """The policy with more deny rules, which apply from its innermost roots."""
        if not self.withins:
            return self._replace(deny=self.deny + lists)
        *outer, innermost = self.withins
        innermost = innermost._replace(deny=innermost.deny + lists)
        return self._replace(withins=(*outer, innermost))

    def innermost_roots(self) -> tuple[str, ...]:
        """The roots after every `within`, as they are spelled.

        A relative `within` folder may lie in any of several roots, so it gives one path for each root.
        """
        roots = self.roots
        for within in self.withins:
            narrowed = [posixpath.normpath(posixpath.join(root, within.folder)) for root in roots]
            roots = tuple(dict.fromkeys(narrowed))
        return roots

    def reported_roots(self) -> tuple[str, ...]:
        """The innermost roots, in the system's spelling."""
        return tuple([native(root) for root in self.innermost_roots()])


class Query(NamedTuple):
    """All that defines an answer."""

    policy: Policy
    patterns: tuple[str, ...]
    options: Options

    def absolute_paths(self) -> list[str]:
        """The patterns and the entries of the option `path` that are absolute, as inner paths."""
        absolute = []
        for typed in (*self.patterns, *(self.options.path or ())):
            path = inner(typed)
            if path.startswith("/"):
                absolute.append(path)
        return absolute

    def layers(self) -> Layers:
        """The kinds of rule that apply."""
        options = self.options
        skips = self.policy.skips if options.respect_skip_dirs else Skips()
        if not options.respect_search_rules:
            skips = skips._replace(in_a_project=frozenset(), worktrees=False)
        return Layers(
            git=options.respect_git_ignore,
            search=options.respect_search_rules and options.respect_git_ignore,
            deny_files=self.policy.ignore_files,
            skips=skips,
        )

"""The context: what a query learns about its roots as it starts up, and keeps to its end.

A watch keeps one context for many walks, and gives each walk a new `Tree`. So nothing here may describe one walk.
"""

from collections.abc import Sequence
from typing import NamedTuple

from aioglob._cache.source import Source
from aioglob._fs.files import Files
from aioglob._fs.mounts import Mounts
from aioglob._fs.roots import Root, Roots
from aioglob._git.repositories import Repositories
from aioglob._git.tracking import Tracking
from aioglob._ignore.deny import Denial
from aioglob._ignore.scope import Layers
from aioglob._visible.listing import StopReason
from aioglob._visible.policy import DenyList, Query
from aioglob._visible.viewer import marked_names


class Tenancy(NamedTuple):
    """What the root of a scanner from `within(folder)` inherits from the roots around it."""

    denials: tuple[Denial, ...]
    way_in: frozenset[str]
    """The real folders that were read to reach the tenant's root."""
    stopped_by: StopReason | None = None
    """Why the tenant's root could not be reached. This is always a reason that the query reports as a problem."""


class QueryContext(NamedTuple):
    """The roots, the rules, and the files that have been read outside any page.

    A context is right only while the roots and those files have not changed.
    """

    source: Source
    layers: Layers
    roots: Roots
    outermost_roots: Roots
    """The roots before any `within`."""
    deny: tuple[DenyList, ...]
    """The `deny` options that apply from each of `roots`."""
    files: Files
    tracking: Tracking
    repositories: Repositories
    tenancy: Tenancy | None = None
    """It is set only for a scanner from `within(folder)`, whose answers must not even hint at what lies outside."""


def outermost_context(query: Query, source: Source, mounts: Mounts, given: Sequence[Root]) -> QueryContext:
    """Begin a query, and give the context for its outermost roots. The query sees every change finished by now."""
    roots = Roots(given, source.reader)
    # This is where a cache drops the listings that have changed.
    source.begin(roots.all, mounts, marked_names(query.policy.ignore_files))
    files = source.new_files(mounts)
    tracking = Tracking(files)
    return QueryContext(
        source=source,
        layers=query.layers(),
        roots=roots,
        outermost_roots=roots,
        deny=query.policy.deny,
        files=files,
        tracking=tracking,
        repositories=Repositories(files, tracking, roots),
    )

"""Finds where a pattern stopped: the first segment that nothing visible matches.

In `apps/web/src/*.tsx`, the folder `apps` may exist and `apps/web` not. The pattern then stopped at `web`, and `apps/`
is the *place* of the stop. A `path` that is missing counts as the first segments of the pattern.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from aioglob._tool.repair.queries import Queries
from aioglob._tool.request import globs
from aioglob._tool.request.arguments import MOST_PATHS
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace, relative_pattern, with_home_expanded


class Stop(NamedTuple):
    """A pattern, cut around the first segment that nothing matches."""

    call: Call
    """The call for this one pattern. Its `path` holds only folders that exist."""
    before: list[str]
    segment: str
    after: list[str]
    folders: list[str]
    """The absolute paths of the folders that `before` matches, leaving aside a `**` at its end."""
    folded_pattern: str | None
    """If a missing `path` was put before the pattern, the pattern as it was."""

    @property
    def is_deep(self) -> bool:
        """Whether the place is all that lies below the folders, since the segment follows `**`."""
        return self.before[-1:] == ["**"]

    @property
    def segments(self) -> list[str]:
        """All the segments of the pattern."""
        return [*self.before, self.segment, *self.after]

    @property
    def extension(self) -> str:
        """The extension that the segment asks for, such as `.py` or `.{ts,tsx}`. A folder's segment has none."""
        extension = re.search(r"(?<=.)\.(?:\w+|\{[\w,]+\})$", self.segment)
        return extension[0] if extension and not self.after else ""

    def with_segments(self, segments: Sequence[str]) -> Call:
        """Make the call with another pattern. A `path` that was put before the pattern goes back, if it still can."""
        kept = [segment for index, segment in enumerate(segments) if not _repeats_a_globstar(segments, index)]
        pattern = "/".join(kept)
        negations = globs.negations(self.call.pattern)
        folder = pattern.removesuffix(f"/{self.folded_pattern}")
        if self.folded_pattern and folder != pattern and not globs.looks_wild(folder):
            return self.call._replace(pattern=(self.folded_pattern, *negations), path=(globs.unescaped(folder),))
        return self.call._replace(pattern=(pattern, *negations))


def _repeats_a_globstar(segments: Sequence[str], index: int) -> bool:
    return index > 0 and segments[index] == segments[index - 1] == "**"


async def find_stop(queries: Queries, call: Call, pattern: str) -> Stop | None:
    """Find where one pattern of a call stopped. The result is None if the call searches only files."""
    present = [path for path in call.path if await queries.can_search(call, path)]
    folders = tuple(path for path in present if path not in queries.files)
    if present and not folders:
        return None
    folded_pattern = None
    if call.path and not present:
        folded_pattern = pattern
        missing_folder = globs.escaped_path(with_home_expanded(call.path[0])).rstrip("/")
        pattern = relative_pattern(f"{missing_folder}/{pattern}")
    call = call._replace(pattern=(pattern, *globs.negations(call.pattern)), path=folders)
    segments = _segments_of(queries.workspace, pattern)

    # If some leading segments match no folder, more of them can't match either. So a bisection finds the stop.
    matched = 0
    place = queries.workspace.searched(call)
    latest_stop = len(segments) - 1
    while matched < latest_stop:
        middle = (matched + latest_stop + 1) // 2
        found = await _folders_matching(queries, call, segments[:middle])
        if found:
            matched = middle
            place = found
        else:
            latest_stop = middle - 1
    return Stop(call, segments[:matched], segments[matched], segments[matched + 1 :], place, folded_pattern)


def _segments_of(workspace: Workspace, pattern: str) -> list[str]:
    """Split a pattern at its slashes. A root's path counts as one segment, since nothing above it can be searched."""
    relative = workspace.relative(pattern)
    if not (relative and pattern.endswith(f"/{relative}")):
        return globs.split_outside_groups(pattern, "/")
    return [pattern.removesuffix(f"/{relative}"), *globs.split_outside_groups(relative, "/")]


async def _folders_matching(queries: Queries, call: Call, segments: list[str]) -> list[str]:
    """The first few folders that some segments match. A `**` at their end need not match any further folder."""
    pattern = "/".join(segments).removesuffix("/**")
    if pattern in ("**", "."):
        return queries.workspace.searched(call)
    result = await queries.to_the_end(call.looking_for(f"{pattern}/"), limit=MOST_PATHS)
    return result.paths if result else []

"""What the tool needs to know about a call's patterns. Only their text is looked at.

The syntax of patterns is left to the engine's parser, and this is the one module of the tool that imports it.

The tool keeps a pattern in the system's spelling, since that is how a model sends it and how a `Scanner` takes it.
So names are escaped with the public `escape`, which gives `[*]` on Windows, and not with the parser's own, which
gives `\\*` everywhere.
"""

from itertools import takewhile
from typing import NamedTuple

from aioglob._match.patterns import expand_braces, is_negated, looks_wild
from aioglob._match.segments import spelling
from aioglob._model.errors import PatternError
from aioglob._one_shot import escape
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import with_forward_slashes

__all__ = ["escape", "is_negated", "looks_wild"]  # The rest of the tool gets these from here.

MOST_LEVELS = 64
"""The most levels of folders that an exclude such as `./*/*/*` spells out."""

# Patterns are studied and rewritten on the event loop, so that work is bounded.
_MOST_PATTERNS = 32
_MOST_CHARACTERS = 1024
_LONGEST_TO_EXPAND = 300
_MOST_BRACES_TO_EXPAND = 16


class SplitPattern(NamedTuple):
    """A pattern, cut after the folders that it spells out: `src/lib/*/a.py` gives `src/lib` and `*/a.py`."""

    folders: str
    """The leading folders, without a last slash. This is empty if the pattern spells none out."""
    rest: str


def is_short(patterns: tuple[str, ...]) -> bool:
    """Whether the patterns, taken together, are few and short enough to be studied and repaired."""
    return len(patterns) <= _MOST_PATTERNS and sum(len(pattern) for pattern in patterns) <= _MOST_CHARACTERS


def unescaped(text: str) -> str:
    """The name or path that a pattern without wildcards spells. A backslash at the end of a line is kept."""
    return "\n".join(spelling(line) for line in text.split("\n"))


def escaped_path(path: str) -> str:
    """The pattern that matches just this path of the system."""
    return escape(with_forward_slashes(path))


def split_at_wildcard(pattern: str) -> SplitPattern:
    """Split off the leading folders that have no wildcard. The last segment never counts as a folder."""
    segments = pattern.rstrip("/").split("/")[:-1]
    folders = "/".join(takewhile(lambda segment: not looks_wild(segment), segments))
    rest = pattern.removeprefix(f"{folders}/") if folders else pattern
    return SplitPattern(folders, rest)


def last_segment(pattern: str) -> str:
    """The part of a pattern that a match's own name must fit: `*.py` in `src/*.py`, and `lib` in `src/lib/`."""
    return pattern.rstrip("/").rpartition("/")[2]


def after_last_slash(pattern: str) -> str:
    """Like `last_segment`, but empty for a pattern such as `src/lib/`, which asks for folders."""
    return pattern.rpartition("/")[2]


def negations(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """The patterns that leave matches out, such as `!*.md`."""
    return tuple(pattern for pattern in patterns if is_negated(pattern))


def alternatives(patterns: tuple[str, ...]) -> list[str]:
    """The patterns that are not negated, with their braces expanded where that is cheap."""
    positive = [pattern for pattern in patterns if not is_negated(pattern)]
    if not is_short(patterns):
        return positive
    return [expansion for pattern in positive for expansion in _expanded_if_cheap(pattern)]


def _expanded_if_cheap(pattern: str) -> list[str]:
    braces = pattern.count("{")
    may_have_a_range = ".." in pattern
    if not braces or braces > _MOST_BRACES_TO_EXPAND or may_have_a_range or len(pattern) > _LONGEST_TO_EXPAND:
        return [pattern]
    try:
        return list(expand_braces(pattern, typed=pattern, limit=_MOST_PATTERNS))
    except PatternError:
        return [pattern]


def explicit_folder_patterns(call: Call) -> list[str]:
    """The call's own patterns that ask for folders, which they do by ending in a slash."""
    return [pattern for pattern in alternatives(call.pattern) if pattern.endswith("/")]


def implied_folder_patterns(call: Call) -> list[str]:
    """The patterns that the tool adds so that a call lists folders too.

    `src/*` implies `src/*/`. A pattern with `**` implies folders only if the call has a `max_depth`.
    """
    listings = [pattern for pattern in alternatives(call.pattern) if after_last_slash(pattern) in ("*", "**")]
    return [f"{pattern}/" for pattern in listings if "**" not in pattern or call.max_depth]


def is_an_overview(call: Call) -> bool:
    """Whether the only folders that a call lists are the folders at which `max_depth` stops its `**`."""
    implied = implied_folder_patterns(call)
    return bool(implied) and all("**" in pattern for pattern in implied) and not explicit_folder_patterns(call)


def without_shallow_folders(excludes: list[str], max_depth: int) -> list[str]:
    """Add excludes that leave out the folders above `max_depth`, but not what is in those folders."""
    added = []
    for depth in range(1, min(max_depth, MOST_LEVELS)):
        level = "." + "/*" * depth
        added += [f"{level}/", f"!{level}/*"]
    # First in the list, `!x` excludes `x`. After the added excludes it would bring `x` back, so it loses its `!`.
    leading = [exclude.removeprefix("!") for exclude in takewhile(is_negated, excludes)]
    return [*added, *leading, *excludes[len(leading) :]]

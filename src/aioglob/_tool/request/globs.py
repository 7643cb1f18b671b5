"""What the tool needs to know about a call's patterns. Only their text is looked at.

The syntax of patterns is left to the engine's parser, and this is the one module of the tool that imports it.

The tool keeps a pattern in the system's spelling, since that is how a model sends it and how a `Scanner` takes it.
So names are escaped with the public `escape`, which gives `[*]` on Windows, and not with the parser's own, which
gives `\\*` everywhere.
"""

import re
from collections.abc import Iterable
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

PACKAGE_FOLDER = re.compile(r"(?<![^/])(node_modules|site-packages|dist-packages)(?![^/])", re.IGNORECASE)
"""Finds the name of a folder that packages are installed in, in a path or pattern."""
_WILDCARD = r"(?<!\\)(?:[*?]++|\[[^\]]*+\])"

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


def split_outside_groups(text: str, separators: str) -> list[str]:
    """Split a text at each of some characters, except inside braces, brackets and parentheses."""
    parts = [""]
    depth = 0
    for char in text:
        if char in "{[(":
            depth += 1
        elif char in "}])" and depth:
            depth -= 1
        if char in separators and not depth:
            parts.append("")
        else:
            parts[-1] += char
    return parts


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


def name_in(segment: str) -> str:
    """What a segment spells of a name: `*client*` gives `client`. `*.py` says too little, so the result is empty."""
    name = unescaped(re.sub(_WILDCARD, "", segment)).rstrip(".")
    return name if re.search(r"\w", name) and not re.match(r"\*+\.", segment) else ""


def has_a_name(segments: Iterable[str]) -> bool:
    """Whether any of the segments spells something of a name."""
    return any(name_in(segment) for segment in segments)


def spells_a_package_folder(call: Call) -> bool:
    """Whether a call's patterns or `path` spell a folder such as `node_modules`."""
    return any(PACKAGE_FOLDER.search(text) for text in call.path + tuple(alternatives(call.pattern)))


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


def as_folder_patterns(call: Call) -> list[str]:
    """Give each pattern that says something about a name the slash with which it matches folders: `pkg/sec*/`."""
    patterns = alternatives(call.pattern)
    return [f"{pattern}/" for pattern in patterns if after_last_slash(pattern) not in ("", "*", "**", ".", "..")]


def implied_folder_patterns(call: Call) -> list[str]:
    """The patterns that the tool adds so that a call lists folders too.

    `src/*` implies `src/*/`. A pattern with `**` implies folders only if the call has a `max_depth`.
    """
    listings = [pattern for pattern in alternatives(call.pattern) if after_last_slash(pattern) in ("*", "**")]
    implied = [f"{pattern}/" for pattern in listings if "**" not in pattern or call.max_depth]
    return implied + as_folder_patterns(call) if call.with_folders else implied


def folder_patterns(call: Call) -> list[str]:
    """All the patterns by which a call lists folders."""
    return explicit_folder_patterns(call) + implied_folder_patterns(call)


def is_an_overview(call: Call) -> bool:
    """Whether the only folders that a call lists are the folders at which `max_depth` stops its `**`."""
    if call.with_folders or explicit_folder_patterns(call):
        return False
    implied = implied_folder_patterns(call)
    return bool(implied) and all("**" in pattern for pattern in implied)


def without_shallow_folders(excludes: list[str], max_depth: int) -> list[str]:
    """Add excludes that leave out the folders above `max_depth`, but not what is in those folders."""
    added = []
    for depth in range(1, min(max_depth, MOST_LEVELS)):
        level = "." + "/*" * depth
        added += [f"{level}/", f"!{level}/*"]
    # First in the list, `!x` excludes `x`. After the added excludes it would bring `x` back, so it loses its `!`.
    leading = [exclude.removeprefix("!") for exclude in takewhile(is_negated, excludes)]
    return [*added, *leading, *excludes[len(leading) :]]

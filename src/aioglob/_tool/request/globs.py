"""What the tool needs to know about the shape of a pattern. It looks at text only."""

import re
from itertools import takewhile
from typing import NamedTuple

import bracex

from aioglob._one_shot import escape
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import with_forward_slashes

LONGEST_TO_STUDY = 1024
"""The most characters, in all of a call's patterns together, that are rewritten. This runs on the event loop."""

MOST_DEPTH = 64
"""The most levels that an exclude spells out."""
_MOST_ALTERNATIVES = 32
_LONGEST_TO_EXPAND = 300


class Start(NamedTuple):
    """A pattern, cut after the folders that it spells out."""

    folders: str
    """The leading folders without a last slash, or nothing."""
    rest: str


def is_short(patterns: tuple[str, ...]) -> bool:
    """Whether the patterns are few and short enough to be studied and repaired."""
    return len(patterns) <= _MOST_ALTERNATIVES and sum(map(len, patterns)) <= LONGEST_TO_STUDY


def is_wild(text: str) -> bool:
    """Whether a text has wildcards, braces or an extglob."""
    return bool(re.search(r"[*?\[{]|[@+!]\(", text))


def is_negated(pattern: str) -> bool:
    """Whether a pattern leaves matches out. A leading `!(` starts an extglob instead."""
    return pattern.startswith("!") and not pattern.startswith("!(")


def unescaped(text: str) -> str:
    """The name or path that a pattern without wildcards spells."""
    return re.sub(r"\\(.)", r"\1", text)


def escaped_path(path: str) -> str:
    """The pattern that matches just this path of the system."""
    return escape(with_forward_slashes(path))


def start_of(pattern: str) -> Start:
    """Split off the leading folders that have no wildcard. The last segment is never one of them."""
    segments = pattern.rstrip("/").split("/")[:-1]
    count = next((place for place, segment in enumerate(segments) if is_wild(segment)), len(segments))
    folders = "/".join(segments[:count])
    return Start(folders, pattern[len(folders) + 1 :] if folders else pattern)


def alternatives(patterns: tuple[str, ...]) -> list[str]:
    """The patterns that find something, with their braces expanded where that is cheap."""
    expanded = []
    for pattern in patterns:
        if not is_negated(pattern):
            expanded += _expanded(pattern) if is_short(patterns) else [pattern]
    return expanded


def _expanded(pattern: str) -> list[str]:
    if "{" not in pattern or ".." in pattern or len(pattern) > _LONGEST_TO_EXPAND or pattern.count("{") > 16:
        return [pattern]
    try:
        return list(filter(None, bracex.expand(pattern, keep_escapes=True, limit=_MOST_ALTERNATIVES)))
    except (bracex.ExpansionLimitException, RecursionError):
        return [pattern]


def last_segment(pattern: str) -> str:
    """What a pattern says of a match's own name."""
    return pattern.rstrip("/").rpartition("/")[2]


def with_a_last_slash(call: Call) -> list[str]:
    """Those of a call's own patterns that ask for folders."""
    return [each for each in alternatives(call.pattern) if each.endswith("/")]


def folder_patterns(call: Call) -> list[str]:
    """The patterns by which a call also lists folders: for a listing such as `src/*`, and for an overview."""
    ending_in_stars = [each for each in alternatives(call.pattern) if each.rpartition("/")[2] in ("*", "**")]
    return [f"{each}/" for each in ending_in_stars if "**" not in each or call.max_depth]


def is_an_overview(call: Call) -> bool:
    """Whether the only folders that a call lists are those at which `max_depth` stops it."""
    folders = folder_patterns(call)
    return bool(folders) and all("**" in each for each in folders) and not with_a_last_slash(call)


def without_shallow_folders(excludes: list[str], max_depth: int) -> list[str]:
    """Add excludes that leave out each folder above a depth, and bring back what it holds."""
    levels = ["." + "/*" * depth for depth in range(1, min(max_depth, MOST_DEPTH))]
    leading = list(takewhile(is_negated, excludes))  # These exclude only as long as nothing stands before them.
    shallow = [each for level in levels for each in (f"{level}/", f"!{level}/*")]
    return [*shallow, *(each[1:] for each in leading), *excludes[len(leading) :]]


def negations(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Those of the patterns that leave matches out."""
    return tuple(filter(is_negated, patterns))

"""What the tool needs to know about the shape of a pattern. It looks at text only."""

import re
from typing import NamedTuple

import bracex

from aioglob._one_shot import escape
from aioglob._tool.workspace import with_forward_slashes

LONGEST_TO_STUDY = 1024
"""The most characters, in all of a call's patterns together, that are rewritten. This runs on the event loop."""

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


def is_listing(pattern: str) -> bool:
    """Whether a pattern asks what is in a folder, as `src/*` does. Such a pattern lists folders too."""
    return pattern.rpartition("/")[2] == "*" and "**" not in pattern


def with_folders(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """The patterns, and for each listing among them the pattern for its folders."""
    endings = ("*", "}")
    listings = filter(is_listing, alternatives(tuple(each for each in patterns if each.endswith(endings))))
    return (*patterns, *(f"{listing}/" for listing in listings))


def for_folders(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Those of the patterns' alternatives that list folders."""
    return tuple(pattern for pattern in alternatives(with_folders(patterns)) if pattern.endswith("/"))


def negations(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Those of the patterns that leave matches out."""
    return tuple(filter(is_negated, patterns))

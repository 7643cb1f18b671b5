"""Guesses what a pattern that matched nothing was meant to be. Text in, text out."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

Patterns = tuple[str, ...]

_GROUP = re.compile(r"@?\(([^()|]*+(?:\|[^()|]*+)++)\)|@\(([^()|]*+)\)")
_GLUED_STARS = re.compile(r"(?<![^/])\*\*+(?=[^/*])")


class Repair(NamedTuple):
    patterns: Patterns
    changes: tuple[str, ...]


def is_wild(text: str) -> bool:
    return any(char in text for char in "*?[{")


def unquoted(text: str) -> str:
    return text.strip().strip("\"'`“”‘’").strip()


def with_slashes(text: str) -> str:
    return re.sub(r"\\+", "/", text)


def comma_items(pattern: str) -> list[str]:
    """Split at the commas outside braces, brackets and parentheses."""
    items = [""]
    depth = 0
    for char in pattern:
        depth = max(0, depth + (char in "{[(") - (char in "}])"))
        if char == "," and not depth:
            items.append("")
        else:
            items[-1] += char
    return [pattern] if len(items) == 1 else [item.strip() for item in items if item.strip()] or [pattern]


def with_any_depth_stars(pattern: str) -> str:
    return _GLUED_STARS.sub("**/*", pattern)


def _group_as_braces(group: re.Match[str]) -> str:
    return group[2] if group[1] is None else "{" + group[1].replace("|", ",") + "}"


_Rewrite = tuple[str, Callable[[str], list[str]]]

_SLIPS: list[_Rewrite] = [
    ("split the comma list", comma_items),
    ("removed stray quotes or spaces", lambda p: [unquoted(p) or p]),
    ("split the comma list", comma_items),  # one that was quoted as a whole
    ("removed spaces inside braces", lambda p: [re.sub(r"\{[^{}]*+\}", lambda g: re.sub(r"\s*+,\s*+", ",", g[0]), p)]),
    ("removed the braces around a single item", lambda p: [re.sub(r"(?<!\{)\{([^{},]++)\}", r"\1", p)]),
    ("read backslashes as /", lambda p: [with_slashes(p)]),
    ("read (a|b) as {a,b}", lambda p: [_GROUP.sub(_group_as_braces, p)]),
    ("read **x as **/*x", lambda p: [with_any_depth_stars(p)]),
]


def _applied(repair: Repair, rewrite: _Rewrite) -> Repair:
    change, function = rewrite
    patterns = tuple(new for pattern in repair.patterns for new in function(pattern))
    return repair if patterns == repair.patterns else Repair(patterns, (*repair.changes, change))


def tidied(patterns: Patterns) -> Repair:
    """The patterns without any slip of syntax."""
    repair = Repair(patterns, ())
    for slip in _SLIPS:
        repair = _applied(repair, slip)
    return repair


def _without_prefix(pattern: str, folders: Sequence[str]) -> str:
    """Drop the longest end of the searched folder's path that the pattern starts with."""
    segments = pattern.removeprefix("./").split("/")
    for length in range(min(len(folders), len(segments)), 0, -1):
        if segments[:length] == list(folders[-length:]):
            return "/".join(segments[length:]) or "**"
    return pattern


def _contents(pattern: str) -> str:
    is_name = not any(char in pattern.rstrip("/").rpartition("/")[2] for char in "*?") and pattern[0] != "!"
    return pattern.rstrip("/") + "/**" if is_name else pattern


def _at_any_depth(pattern: str) -> str:
    is_bare = "/" not in pattern.rstrip("/") and pattern[0] != "!" and pattern not in (".", "..", "**")
    return "**/" + pattern if is_bare else pattern


def candidates(patterns: Patterns, searched: Sequence[Sequence[str]]) -> Iterator[Repair]:
    """Repairs, the likeliest first. `searched` has the names in each searched folder's path."""

    def unrepeated(pattern: str) -> list[str]:
        return [min((_without_prefix(pattern, folders) for folders in searched), key=len)]

    brackets: _Rewrite = ("took brackets literally", lambda p: [re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", p)])
    repeat: _Rewrite = ("dropped the part that repeats the searched folder", unrepeated)
    contents: _Rewrite = ("listed the folder's contents", lambda p: [_contents(p)])
    deep: _Rewrite = ("searched at any depth", lambda p: [_at_any_depth(p)])
    plans = [
        [],
        [brackets],
        [repeat],
        [contents],
        [deep],
        [brackets, deep],
        [repeat, contents],
        [repeat, deep],
        [deep, contents],
    ]

    typed = Repair(patterns, ())
    # A slip may be none: a name can hold a comma, and a backslash can escape.
    starts = [tidied(patterns), typed, *(_applied(typed, slip) for slip in _SLIPS)]
    seen = {patterns}
    for plan in plans:
        for repair in starts:
            for rewrite in plan:
                repair = _applied(repair, rewrite)
            if repair.patterns not in seen:
                seen.add(repair.patterns)
                yield repair

"""Parses query patterns: limits, braces, `.` and `..`, and one segment at a time through wcmatch."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import bracex
from wcmatch import fnmatch

from aioglob._errors import PatternError
from aioglob._rules.names import Wildcard, compose, fold
from aioglob._text import shortened

MAX_LENGTH = 4096
MAX_PATTERNS = 1000
MAX_EXPANDED_BYTES = 64 * 1024
MAX_BRACE_DEPTH = 32

GLOBSTAR = "**"

_SPECIAL = re.compile(r"[\\*?\[\]{},!]")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_TOKEN = re.compile(r"\\.|\*+|.", re.DOTALL)
_WILD = re.compile(r"(?:\\.|[^\\*?\[])*+[*?\[]", re.DOTALL)
_BRACE_TOKEN = re.compile(r"\\.|[{}]", re.DOTALL)
_AWKWARD = re.compile(r"\\.|\\\Z|\$(?=\{)", re.DOTALL)
# An escaped slash still separates, a last backslash is itself, and `${` is no shell variable.
_TIDIED = {"\\/": "/", "\\": "\\\\", "$": "\\$"}


class Glob(NamedTuple):
    """One brace expansion. It starts at `/` if `absolute`, else `ups` folders above the searched one."""

    typed: str
    segments: tuple[str, ...]
    absolute: bool = False
    ups: int = 0
    folders_only: bool = False
    excludes: bool = False
    anywhere: bool = False


def escape(name: str) -> str:
    """A pattern that matches just this name or path."""
    return _SPECIAL.sub(r"\\\g<0>", name)


def spelling(segment: str) -> str:
    return _ESCAPE.sub(r"\1", segment)


def is_wild(segment: str) -> bool:
    return _WILD.match(segment) is not None


def _quoted(pattern: str) -> str:
    return repr(shortened(pattern, 80))


def check(patterns: Sequence[str], excludes: Sequence[str]) -> None:
    """The refusals that are cheap enough to make on the caller's thread."""
    if not patterns:
        raise PatternError(f"no pattern was given: {list(patterns)!r}")
    if len(patterns) + len(excludes) > MAX_PATTERNS:
        raise PatternError(f"{len(patterns) + len(excludes):,} patterns exceed the limit of {MAX_PATTERNS:,}")
    for pattern in (*patterns, *excludes):
        if pattern in ("", "!"):
            raise PatternError(f"the pattern {pattern!r} is empty")
        if len(pattern) > MAX_LENGTH:
            raise PatternError(
                f"the pattern {_quoted(pattern)} has {len(pattern):,} characters; the limit is {MAX_LENGTH:,}"
            )
        if "\0" in pattern:
            raise PatternError(f"the pattern {_quoted(pattern)} contains a NUL character")


def parse(patterns: Sequence[str], excludes: Sequence[str], roots: Sequence[str]) -> list[Glob]:
    """Expand and split the patterns. One of the `roots` at the start of a pattern is taken literally."""
    globs: list[Glob] = []
    count = size = 0
    for position, typed in enumerate((*patterns, *excludes)):
        negated = position >= len(patterns) or typed.startswith("!")
        text = _with_root_escaped(typed.removeprefix("!"), roots)
        text = _AWKWARD.sub(lambda token: _TIDIED.get(token[0], token[0]), text)
        expansions = []
        for expansion in _expand(text, typed):
            count += 1
            size += len(expansion.encode(errors="replace"))
            if count > MAX_PATTERNS:
                raise _too_many(typed)
            if size > MAX_EXPANDED_BYTES:
                raise PatternError(
                    f"with {_quoted(typed)} the patterns exceed the limit of"
                    f" {MAX_EXPANDED_BYTES // 1024} KiB after brace expansion"
                )
            expansions.append(expansion)
        if not expansions:
            raise PatternError(f"the pattern {_quoted(typed)} is empty after brace expansion")
        if expansions != [text] and (spelled := _with_braces_spelled(text)):
            expansions.append(spelled)
        globs += [_split(expansion, typed, negated) for expansion in dict.fromkeys(expansions)]
    if all(glob.excludes for glob in globs):
        globs.append(Glob(GLOBSTAR, (GLOBSTAR,)))
    return globs


def _too_many(typed: str) -> PatternError:
    return PatternError(f"{_quoted(typed)} expands past the limit of {MAX_PATTERNS:,} patterns")


def _with_root_escaped(pattern: str, roots: Sequence[str]) -> str:
    root = max((root for root in roots if f"{pattern}/".startswith(f"{root}/")), key=len, default="")
    return escape(root) + pattern[len(root) :]


def _brace_depths(text: str) -> list[int]:
    steps = [{"{": 1, "}": -1}.get(token, 0) for token in _BRACE_TOKEN.findall(text)]
    return list(accumulate(steps, lambda depth, step: max(0, depth + step), initial=0))


def _expand(text: str, typed: str) -> Iterator[str]:
    too_deep = f"{_quoted(typed)} nests braces past the limit of {MAX_BRACE_DEPTH} levels"
    if max(_brace_depths(text)) > MAX_BRACE_DEPTH:
        raise PatternError(too_deep)
    try:
        yield from filter(None, bracex.iexpand(text, keep_escapes=True, limit=MAX_PATTERNS))
    except bracex.ExpansionLimitException:
        raise _too_many(typed) from None
    except RecursionError:  # like Bash, bracex takes some closed groups as still open
        raise PatternError(too_deep) from None


def _with_braces_spelled(text: str) -> str | None:
    """The pattern with its brace segments as plain names, unless a group spans a slash."""
    segments = text.split("/")
    depths = [_brace_depths(segment) for segment in segments]
    if any(depth[-1] for depth in depths):
        return None
    return "/".join(escape(spelling(s)) if any(d) else s for s, d in zip(segments, depths, strict=True))


def _split(text: str, typed: str, negated: bool) -> Glob:
    segments: list[str] = []
    ups = 0
    for segment in text.split("/"):
        if spelling(segment) == "..":
            if not segments:
                ups += 1
            elif segments.pop() == GLOBSTAR:
                raise PatternError(f"in {_quoted(typed)}, '..' after '**' names no definite folder")
        elif spelling(segment) not in ("", ".") and not (segment == GLOBSTAR and segments[-1:] == [GLOBSTAR]):
            segments.append(segment)
    anywhere = negated and "/" not in text.rstrip("/") and bool(segments)
    if anywhere and segments != [GLOBSTAR]:
        segments.insert(0, GLOBSTAR)
    absolute = text.startswith("/")
    return Glob(typed, tuple(segments), absolute, 0 if absolute else ups, text.endswith("/"), negated, anywhere)


class Segment(NamedTuple):
    """The keys that a segment spells, and the wildcard that it is as well, if any."""

    spelled: frozenset[str]
    wildcard: Wildcard | None


def compile_segment(segment: str, case_sensitive: bool, hidden: bool) -> Segment:
    key = compose if case_sensitive else fold
    segment = compose(segment)
    spelled = {key(spelling(segment))}
    if not all(_SPECIAL.match(char) for char in _ESCAPE.findall(segment)):
        spelled.add(key(segment))  # a backslash that escapes nothing may be part of the name
    if not is_wild(segment):
        return Segment(frozenset(spelled), None)

    tokens = _TOKEN.findall(segment)
    if "[" in tokens:
        # Only wcmatch knows where brackets end, so all from the first to the last counts as wild.
        last = max(at for at, token in enumerate(tokens) if token in ("[", "]"))
        tokens[tokens.index("[") : last + 1] = ["?"]
    else:
        spelled.clear()  # stars and question marks match themselves anyway
    runs = [""]
    for token in tokens:
        if token[0] in "*?":
            runs.append("")
        else:
            runs[-1] += token[-1]
    runs = [key(run) for run in runs]
    if len(runs) == 2 and "?" not in tokens and (hidden or runs[0]):
        return Segment(frozenset(), Wildcard(runs))

    def translate() -> re.Pattern[str]:
        flags = fnmatch.CASE | fnmatch.FORCEUNIX | (fnmatch.DOTMATCH if hidden else 0)
        (regex,), _ = fnmatch.translate(segment, flags=flags)
        return re.compile(regex, 0 if case_sensitive else re.IGNORECASE)

    return Segment(frozenset(spelled), Wildcard(runs, translate))

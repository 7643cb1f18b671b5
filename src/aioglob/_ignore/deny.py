"""Deny rules, which nothing in a query can lift.

They have gitignore syntax, but they fail closed. They ignore case and Unicode form, and a rule that could
also be read as a query pattern or as a path hides what each of these readings would. A rule that starts
with `!` shows things, so it has only git's reading.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from aioglob._ignore import rules as ignore
from aioglob._ignore.rules import Node, Rule, Rules
from aioglob._match import extglob
from aioglob._match.names import fold
from aioglob._match.patterns import MAX_GROUPS, MAX_LENGTH, expand_braces
from aioglob._model.errors import PatternError

_MOST_EXPANSIONS = 256
_MOST_EXTRA_CHARACTERS = 2**20
"""Past this much expanded text in one file, braces and extglobs are read as stars, which hides more."""

_OPTIONAL_SYNTAX = re.compile(r"[{(\[]|^[/~.]|/[/.]")
_BRACKETS = re.compile(r"\\.|\[", re.DOTALL)


class Denial(NamedTuple):
    """One layer of deny rules. A `!` rule can undo only rules of its own layer."""

    file_name: str | None
    """The name of the files that the rules come from, or None for a `deny` option."""
    rules: Rules


class Anchor(NamedTuple):
    """The folder in which a list of deny rules applies."""

    spellings: tuple[str, ...]
    """Its absolute paths, each with a last slash. One may start with `~/`."""
    below: str = ""
    """The way to it from the folder in which the rules are put in force, if that is another."""
    is_on_windows: bool = False
    """A rule may then also be meant as a path with backslashes or a drive letter."""


def deny_rules(lines: Iterable[str], file: str | None, level: int, anchor: Anchor) -> Rules:
    """Read the lines of a deny file, or those of the `deny` option."""
    start = Node(ignore_case=True)
    folder = ignore.escape(fold(anchor.below))
    spellings = [fold(spelling) for spelling in anchor.spellings]
    room = _MOST_EXTRA_CHARACTERS
    for number, line in enumerate(map(ignore.trimmed, lines), 1):
        if not line or line[0] == "#":
            continue
        # A byte that was not UTF-8 stands for any character, since hiding too much is better than a leak.
        key = fold(line).replace("\ufffd", "?")
        readings = {key}
        if key[0] != "!" and anchor.is_on_windows:
            readings.add(_as_windows_path(key))
        for text in [text for text in readings if text[0] != "!" and len(text) <= MAX_LENGTH]:
            if _OPTIONAL_SYNTAX.search(text):
                readings.update(_other_readings(text, spellings, _MOST_EXPANSIONS if room > 0 else 0))
                room -= sum(map(len, readings))
        for reading in readings:
            ignore.add_line(start, reading, Rule(level, number, line, file, line[0] != "!", reading[-1] == "/"), folder)
    return start.in_force()


def _as_windows_path(line: str) -> str:
    path = line.replace("\\", "/")
    if path.startswith("//"):
        return "/unc" + path[1:]
    return "/" + path if path[1:3] == ":/" else path


def _other_readings(line: str, spellings: Sequence[str], most: int) -> Iterator[str]:
    """What a line hides if it was meant as a query pattern or as a path."""
    texts = [line]
    for spelling in spellings:
        if line.startswith(spelling):
            texts.append("/" + line[len(spelling) :])
    for text in texts:
        for glob in {text, *_without_braces(text, most)}:
            for form in {glob, *_without_extglobs(glob, most), _with_brackets_spelled(glob)}:
                yield from _tidied(form, spellings)


def _without_braces(text: str, most: int) -> list[str]:
    if "{" not in text or "}" not in text:
        return []
    try:
        expansions = list(islice(expand_braces(text, text), most + 1))
        if len(expansions) <= most:
            return expansions
    except PatternError:
        pass
    before, after = text[: text.index("{")], text[text.rindex("}") + 1 :]
    spans_folders = "/" in text[len(before) : len(text) - len(after)]
    return [f"{before}*"] if spans_folders else [f"{before}*{after}"]


def _without_extglobs(text: str, most: int) -> list[str]:
    """Rules have no extglobs, so each becomes its choices, or else a star."""
    if "(" not in text:
        return []
    forms = [""]
    for segment in text.split("/"):
        groups = extglob.count_groups(segment)
        choices = [segment]
        if groups > MAX_GROUPS:
            choices = ["*"]
        elif groups:
            parts = extglob.parse(segment)
            starred = "".join(part if isinstance(part, str) else "*" for part in parts)
            choices = extglob.plain_forms(parts, most // len(forms)) or [re.sub(r"(?<!\\)\*+", "*", starred)]
        forms = [f"{form}{choice}/" for form in forms for choice in choices]
    return [form[:-1] for form in forms]


def _with_brackets_spelled(text: str) -> str:
    return _BRACKETS.sub(lambda token: "\\[" if token[0] == "[" else token[0], text)


def _tidied(text: str, spellings: Sequence[str]) -> Iterator[str]:
    """The rule for a path that may be absolute, or hold `.`, `..` or doubled slashes."""
    ending = "/" if text.endswith("/") else ""
    path = posixpath.normpath(re.sub("/+", "/", text))
    if path not in (".", "/"):
        is_anchored = "/" in text.rstrip("/") and path[0] != "/"
        yield ("/" if is_anchored else "") + ("\\" if path[0] == "!" else "") + path + ending
    for spelling in spellings:
        if path.startswith(spelling) and path != spelling:
            yield "/" + path[len(spelling) :] + ending


def denying_rule(denials: Iterable[Denial], name: str, is_folder: bool) -> Rule | None:
    """The rule that denies an entry, if one does."""
    key = fold(name)
    for layer in denials:
        rule = ignore.enter(layer.rules, key).hidden_by if is_folder else ignore.rule_hiding_file(layer.rules, key)
        if rule:
            return rule
    return None


def denials_inside(denials: Iterable[Denial], name: str) -> tuple[Denial, ...]:
    """The layers in force inside a subfolder."""
    entered = (Denial(layer.file_name, ignore.enter(layer.rules, fold(name)).rules) for layer in denials)
    return tuple(layer for layer in entered if layer.rules)


def with_deny_file(denials: tuple[Denial, ...], file_name: str, rules: Rules) -> tuple[Denial, ...]:
    """Add a deny file's rules to the layer of the files with the same name further up."""
    if all(layer.file_name != file_name for layer in denials):
        return (*denials, Denial(file_name, rules)) if rules else denials
    return tuple(Denial(name, held + rules if name == file_name else held) for name, held in denials)

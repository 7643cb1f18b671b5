"""Deny rules, which nothing in a query can lift.

They have gitignore syntax, but they fail closed. They ignore case and Unicode form, and a rule that could
also be read as a query pattern or as a path hides what each of these readings would. So does one with
white space around it. A rule that starts with `!` shows things, so it has only git's reading.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from aioglob._ignore import rules as ignore
from aioglob._ignore.rules import Node, Rule, Rules
from aioglob._match import extglob
from aioglob._match.names import ANY_CASE, fold
from aioglob._match.patterns import MAX_GROUPS, MAX_LENGTH, expand_braces
from aioglob._match.segments import MAX_COST_OF_SETS, cost_of_sets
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


class RuleFolder(NamedTuple):
    """The folder in which a list of deny rules applies."""

    spellings: tuple[str, ...]
    """Its absolute paths, each with a last slash. One may start with `~/`."""
    below: str = ""
    """The way to it from the folder in which the rules are put in force, if that is another."""
    is_on_windows: bool = False
    """A rule may then also be meant as a path with backslashes or a drive letter."""


class Line(NamedTuple):
    """One line of deny rules, and where it stands."""

    text: str
    file: str | None
    number: int


def numbered(texts: Iterable[str], file: str | None) -> list[Line]:
    """The lines of a deny file, or with None, those of the `deny` option."""
    return [Line(text, file, number) for number, text in enumerate(texts, 1)]


def deny_rules(lines: Iterable[Line], level: int, rule_folder: RuleFolder) -> Rules:
    """Read deny rules. Those of a higher `level` outrank the others of their layer."""
    start = Node(ANY_CASE)
    folder = ignore.escape(fold(rule_folder.below))
    spellings = [fold(spelling) for spelling in rule_folder.spellings]
    room, room_for_sets = _MOST_EXTRA_CHARACTERS, MAX_COST_OF_SETS
    for position, line in enumerate(lines):
        text = ignore.trimmed(line.text)
        if not text or text[0] == "#":
            continue
        # A byte that was not UTF-8 stands for any character, since hiding too much is better than a leak.
        key = fold(text).replace("\ufffd", "?")
        hides = key[0] != "!"
        readings = {key}
        if hides:
            for spelled in _spellings_of(key, rule_folder):
                readings.add(spelled)
                if len(spelled) <= MAX_LENGTH and _OPTIONAL_SYNTAX.search(spelled):
                    readings.update(_other_readings(spelled, spellings, _MOST_EXPANSIONS if room > 0 else 0))
                    room -= sum(map(len, readings))
        cost = sum(cost_of_sets(reading) for reading in readings if not reading.isascii())
        room_for_sets -= cost
        if cost and room_for_sets < 0:  # They would take seconds to compile, so they are read as hiding more.
            readings = {_with_a_star_for(reading, "[", "]") for reading in readings if hides}
        for reading in readings:
            rule = Rule(False, level, False, position, text, line.file, line.number, hides, reading[-1] == "/")
            ignore.add_line(start, reading, rule, folder)
    return start.in_force()


def _spellings_of(line: str, rule_folder: RuleFolder) -> set[str]:
    """A line as it stands, without the white space around it, and as a path of Windows."""
    spellings = {line}
    stripped = line.strip()
    if stripped and stripped[0] != "#":
        spellings.add("\\" + stripped if stripped[0] == "!" else stripped)
    return spellings | set(map(_as_windows_path, spellings)) if rule_folder.is_on_windows else spellings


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
    return [_with_a_star_for(text, "{", "}")]


def _with_a_star_for(text: str, opening: str, closing: str) -> str:
    """A rule that hides at least as much, with a star for all from the first bracket of a kind to the last."""
    if opening not in text or closing not in text:
        return text
    before, after = text[: text.index(opening)], text[text.rindex(closing) + 1 :]
    spans_folders = "/" in text[len(before) : len(text) - len(after)]
    return f"{before}*" if spans_folders else f"{before}*{after}"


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
    for layer in denials:
        rule = ignore.enter(layer.rules, name).rule if is_folder else ignore.rule_for_file(layer.rules, name)
        if rule and rule.hides:
            return rule
    return None


def denials_inside(denials: Iterable[Denial], name: str) -> tuple[Denial, ...]:
    """The layers in force inside a subfolder."""
    inside = (Denial(layer.file_name, ignore.enter(layer.rules, name).rules) for layer in denials)
    return tuple(layer for layer in inside if layer.rules)


def with_deny_file(denials: tuple[Denial, ...], file_name: str, rules: Rules) -> tuple[Denial, ...]:
    """Add a deny file's rules to the layer of the files with the same name further up."""
    if all(layer.file_name != file_name for layer in denials):
        return (*denials, Denial(file_name, rules)) if rules else denials
    return tuple(Denial(name, held + rules if name == file_name else held) for name, held in denials)

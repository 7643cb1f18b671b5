"""Deny rules, which nothing in a query can lift.

They have gitignore syntax, but they fail closed: in doubt they hide more. They ignore case and Unicode form. A line
that could also be meant as a query pattern or as a path, such as `*.{pem,key}` or `./secrets`, has several *readings*,
and hides what any reading would hide. The same goes for a line with white space around it. A line that starts with `!`
shows files, so it has only git's reading.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from aioglob._ignore.rules import Rule, Rules, enter, escape, rule_for_file, trimmed
from aioglob._ignore.trie import Node, add_line
from aioglob._match import extglob
from aioglob._match.names import ANY_CASE, fold
from aioglob._match.patterns import MAX_GROUPS, MAX_LENGTH, expand_braces
from aioglob._match.segments import MAX_COST_OF_SETS, cost_of_sets
from aioglob._model.errors import PatternError

_MOST_EXPANSIONS = 256
"""Braces or extglobs with more choices than this are read as stars, which hides more."""
_MOST_EXTRA_CHARACTERS = 2**20
"""Past this much expanded text in one file, all further braces and extglobs are read as stars."""

_MAY_BE_A_PATTERN_OR_PATH = re.compile(r"[{(\[]|^[/~.]|/[/.]")
_ESCAPE_OR_BRACKET = re.compile(r"\\.|\[", re.DOTALL)


class Denial(NamedTuple):
    """One set of deny rules: a `deny` option, or all deny files of one name. A `!` undoes only rules of its own set."""

    file_name: str | None
    """The name of the files that the rules come from, or None for a `deny` option."""
    rules: Rules


# Applying the rules


def denying_rule(denials: Iterable[Denial], name: str, is_folder: bool) -> Rule | None:
    """The rule that denies an entry, if there is such a rule."""
    for denial in denials:
        rule = enter(denial.rules, name).rule if is_folder else rule_for_file(denial.rules, name)
        if rule and rule.hides:
            return rule
    return None


def denials_inside(denials: Iterable[Denial], name: str) -> tuple[Denial, ...]:
    """The denials in force inside a subfolder."""
    inside = []
    for denial in denials:
        rules = enter(denial.rules, name).rules
        if rules:
            inside.append(Denial(denial.file_name, rules))
    return tuple(inside)


def with_deny_file(denials: tuple[Denial, ...], file_name: str, rules: Rules) -> tuple[Denial, ...]:
    """Add a deny file's rules. They join the rules of the files with the same name further up."""
    if all(denial.file_name != file_name for denial in denials):
        return (*denials, Denial(file_name, rules)) if rules else denials
    return tuple(
        Denial(file_name, denial.rules + rules) if denial.file_name == file_name else denial for denial in denials
    )


# Reading the rules


class RuleFolder(NamedTuple):
    """The folder in which a list of deny rules applies."""

    spellings: tuple[str, ...]
    """The absolute paths by which a rule could spell the folder, each with a last slash. Some may start with `~/`."""
    below: str = ""
    """The path down to the folder, if the rules are put in force further up, as they are for a root inside a root."""
    is_on_windows: bool = False
    """On Windows, a rule may also be meant as a path with backslashes or a drive letter."""


class Line(NamedTuple):
    """One line of deny rules, and where it stands."""

    text: str
    file: str | None
    number: int


def numbered(texts: Iterable[str], file: str | None) -> list[Line]:
    """Number the lines of a deny file. For the lines of a `deny` option, `file` is None."""
    return [Line(text, file, number) for number, text in enumerate(texts, 1)]


def deny_rules(lines: Iterable[Line], level: int, rule_folder: RuleFolder) -> Rules:
    """Read a list of deny rules. Within one denial, the rules of a higher `level` outrank the others."""
    first_node = Node(ANY_CASE)
    subfolder = escape(fold(rule_folder.below))
    readings = _Readings(rule_folder)
    is_search_rule = False
    is_earlier = False
    for position, line in enumerate(lines):
        text = trimmed(line.text)
        if not text or text[0] == "#":
            continue
        # A byte that was not UTF-8 stands for any character, since hiding too much is better than a leak.
        key = fold(text).replace("\ufffd", "?")
        hides = key[0] != "!"
        for reading in readings.of(key, hides):
            folders_only = reading[-1] == "/"
            # Rules are parsed by the thousand, and passing these by keyword would be slower.
            rule = Rule(is_search_rule, level, is_earlier, position, text, line.file, line.number, hides, folders_only)
            add_line(first_node, reading, rule, subfolder)
    return first_node.in_force()


class _Readings:
    """Works out the readings of each line of one list, and holds the lines to the limits that they share."""

    def __init__(self, rule_folder: RuleFolder) -> None:
        self._folder_spellings = [fold(spelling) for spelling in rule_folder.spellings]
        self._is_on_windows = rule_folder.is_on_windows
        self._room_for_text = _MOST_EXTRA_CHARACTERS
        self._room_for_sets = MAX_COST_OF_SETS

    def of(self, line: str, hides: bool) -> set[str]:
        """All that a folded line may mean, as rules in gitignore syntax."""
        readings = {line}
        if hides:
            for variant in _variants_of(line, self._is_on_windows):
                readings.add(variant)
                if len(variant) <= MAX_LENGTH and _MAY_BE_A_PATTERN_OR_PATH.search(variant):
                    most_expansions = _MOST_EXPANSIONS if self._room_for_text > 0 else 0
                    readings.update(_as_pattern_or_path(variant, self._folder_spellings, most_expansions))
                    self._room_for_text -= len("".join(readings))
        cost = 0
        for reading in readings:
            if not reading.isascii():
                cost += cost_of_sets(reading)
        self._room_for_sets -= cost
        if not cost or self._room_for_sets >= 0:
            return readings
        # So many `[...]` sets would take seconds to compile. To hide more, each becomes a star, and a `!` is dropped.
        return {_with_a_star_for(reading, "[", "]") for reading in readings} if hides else set()


def _variants_of(line: str, is_on_windows: bool) -> set[str]:
    """A line as it stands and without the white space around it. On Windows, each is also read as a native path."""
    variants = {line}
    stripped = line.strip()
    if stripped and stripped[0] != "#":
        variants.add("\\" + stripped if stripped[0] == "!" else stripped)  # An indented `!` must not show anything.
    if is_on_windows:
        return variants | {_as_inner_path(variant) for variant in variants}
    return variants


def _as_inner_path(windows_path: str) -> str:
    r"""Turn `c:\a` into `/c:/a`, and `\\host\a` into `/unc/host/a`."""
    path = windows_path.replace("\\", "/")
    if path.startswith("//"):
        return "/unc" + path[1:]
    has_drive = path[1:3] == ":/"
    return "/" + path if has_drive else path


def _as_pattern_or_path(line: str, folder_spellings: Sequence[str], most_expansions: int) -> Iterator[str]:
    """The rules for what a line hides if it was meant as a query pattern or as a path."""
    texts = [line]
    for folder in folder_spellings:
        if line.startswith(folder):
            texts.append("/" + line[len(folder) :])
    for text in texts:
        for glob in {text, *_without_braces(text, most_expansions)}:
            for form in {glob, *_without_extglobs(glob, most_expansions), _with_brackets_escaped(glob)}:
                yield from _rules_for_path(form, folder_spellings)


def _without_braces(text: str, most_expansions: int) -> list[str]:
    """The expansions of a text's braces, if it has any. Braces that are malformed or too many become a star."""
    if "{" not in text or "}" not in text:
        return []
    try:
        expansions = list(islice(expand_braces(text, text), most_expansions + 1))
        if len(expansions) <= most_expansions:
            return expansions
    except PatternError:
        pass
    return [_with_a_star_for(text, "{", "}")]


def _with_a_star_for(text: str, opening: str, closing: str) -> str:
    """A rule that hides at least as much, with a star for all from the first opening bracket to the last closing one.

    `a{b,c}.d` gives `a*.d`. A star can't match a slash, so `a{b/c,d}.e` gives `a*`.
    """
    if opening not in text or closing not in text:
        return text
    start = text.index(opening)
    end = text.rindex(closing) + 1
    spans_folders = "/" in text[start:end]
    return f"{text[:start]}*" if spans_folders else f"{text[:start]}*{text[end:]}"


def _without_extglobs(text: str, most_expansions: int) -> list[str]:
    """The rules for a text with extglobs, which gitignore syntax lacks. Each becomes its choices, or a star."""
    if "(" not in text:
        return []
    forms = [""]
    for segment in text.split("/"):
        choices = _choices_for_segment(segment, most_expansions // len(forms))
        forms = [f"{form}{choice}/" for form in forms for choice in choices]
    return [form.removesuffix("/") for form in forms]


def _choices_for_segment(segment: str, most_choices: int) -> list[str]:
    """`*.@(pem|key)` gives `*.pem` and `*.key`. Extglobs that can't be listed in `most_choices` become stars."""
    groups = extglob.count_groups(segment)
    if not groups:
        return [segment]
    if groups > MAX_GROUPS:
        return ["*"]
    parts = extglob.parse(segment)
    choices = extglob.plain_forms(parts, most_choices)
    if choices:
        return choices
    starred = "".join(part if isinstance(part, str) else "*" for part in parts)
    return [re.sub(r"(?<!\\)\*+", "*", starred)]  # Two stars in a row could be taken for a globstar.


def _with_brackets_escaped(text: str) -> str:
    """The rule for a name that really has brackets, such as the folder `[id]`."""
    return _ESCAPE_OR_BRACKET.sub(lambda token: "\\[" if token[0] == "[" else token[0], text)


def _rules_for_path(text: str, folder_spellings: Sequence[str]) -> Iterator[str]:
    """The rules for a path that may be absolute, or hold `.`, `..` or doubled slashes."""
    ending = "/" if text.endswith("/") else ""
    path = posixpath.normpath(re.sub("/+", "/", text))
    if path not in (".", "/"):
        # A slash anchors a rule, and `./secrets` has just lost its only one.
        anchor = "/" if "/" in text.rstrip("/") and path[0] != "/" else ""
        backslash = "\\" if path[0] == "!" else ""
        yield anchor + backslash + path + ending
    for folder in folder_spellings:
        if path.startswith(folder) and path != folder:
            yield "/" + path[len(folder) :] + ending

"""Rules in gitignore syntax, as a trie of segments that advances one folder at a time.

The rules in force in a folder are a tuple of trie nodes. A name is only ever tested against single
segments, so no rule can backtrack across folders, and a rule costs nothing outside its own subtree.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aioglob._rules.names import NameIndex, Wildcard, fold
from aioglob._rules.wildmatch import NeverMatches, ascii_lower, read_segment

MAX_FILE_BYTES = 10 * 1024 * 1024

_GLOBSTARS = re.compile(r"(?:\*\*+/)*+")
_LAST_GLOBSTAR = re.compile(r"\*\*+(\Z|\\/)")
_GLUED_GLOBSTAR = re.compile(r"([^*?\[\\]*[^*?\[\\/])(\*\*+(?:\Z|\\?/).*)", re.DOTALL)


class Rule(NamedTuple):
    """Rules sort by precedence: the greatest that matches a name decides."""

    level: int
    line: int
    text: str
    file: str | None
    hides: bool = True
    folders_only: bool = False


_Entry = tuple[str, int, Rule]
"""A rule's pattern, and where its next segment starts (-1 after the last)."""


class Node:
    """The rules that have matched the same segments so far. Its edges are built on first use."""

    __slots__ = ("_below", "_edges", "_entries", "_ignore_case", "file_rule", "folder_rule", "repeats")

    def __init__(self, ignore_case: bool, repeats: bool = False) -> None:
        self._ignore_case = ignore_case
        self._entries: list[_Entry] = []
        self._edges: NameIndex[Node] | None = None
        self._below: Node | None = None
        self.repeats = repeats  # it follows `**`, so it stays in force at every depth
        self.file_rule: Rule | None = None
        self.folder_rule: Rule | None = None

    def add(self, pattern: str, at: int, rule: Rule) -> None:
        """Rules must come in the order of their lines."""
        if at < 0:
            self.folder_rule = rule
            if not rule.folders_only:
                self.file_rule = rule
            return
        if pattern.startswith("**", at):
            after = _GLOBSTARS.match(pattern, at).end()  # type: ignore[union-attr]
            if last := _LAST_GLOBSTAR.match(pattern, after):  # these two forms need a name to match
                self.add_below("*/" + pattern[last.end() :] if last[1] else "*", 0, rule)
                return
            if after > at:
                self.add_below(pattern, after, rule)
                return
        self._entries.append((pattern, at, rule))

    def add_below(self, pattern: str, at: int, rule: Rule) -> None:
        if self._below is None:
            self._below = Node(self._ignore_case, repeats=True)
        self._below._entries.append((pattern, at, rule))

    def in_force(self) -> "Rules":
        return (self,) * bool(self._entries) + ((self._below,) if self._below else ())

    def edges(self) -> "NameIndex[Node]":
        if self._edges is None:
            edges: dict[str, tuple[str | Wildcard, Node]] = {}
            for pattern, at, rule in self._entries:
                try:
                    segment, text, following = read_segment(pattern, at, self._ignore_case)
                except NeverMatches:
                    continue
                if text not in edges:
                    edges[text] = segment, Node(self._ignore_case)
                edges[text][1].add(pattern, following, rule)
            self._edges = NameIndex(edges.values())
        return self._edges


Rules = tuple[Node, ...]


def suspects(rules: Rules, section: str) -> list[str]:
    """The keys of a section that any rule has something to say about."""
    found: list[str] = []
    for node in rules:
        found += node.edges().matching(section)
    return found


def file_verdict(rules: Rules, key: str) -> Rule | None:
    """The rule that hides this file, if one does."""
    ends = [end.file_rule for node in rules for end in node.edges().lookup(key) if end.file_rule]
    return rule if ends and (rule := max(ends)).hides else None


def lasting(rules: Rules) -> Rules:
    """The rules in force in a subfolder whose name is no suspect."""
    return tuple([node for node in rules if node.repeats])


def enter(rules: Rules, key: str) -> tuple[Rule | None, Rules]:
    """The rule that hides this subfolder, if one does, and the rules in force inside it."""
    ends = [end for node in rules for end in node.edges().lookup(key)]
    rule = max((end.folder_rule for end in ends if end.folder_rule), default=None)
    inside = dict.fromkeys([*lasting(rules), *(node for end in ends for node in end.in_force())])
    return rule if rule and rule.hides else None, tuple(inside)


def escape(path: str) -> str:
    """The path as literal text inside a rule."""
    return re.sub(r"[\\*?\[]", r"\\\g<0>", path)


def path_matches(pattern: str, path: str, ignore_case: bool) -> bool:
    """Match a whole path, as the conditions in git's config do."""
    start = Node(ignore_case)
    start.add(git_key(pattern, False), 0, Rule(0, 0, pattern, None))
    rule, rules = None, start.in_force()
    for key in git_key(path, ignore_case).split("/"):
        rule, rules = enter(rules, key)
    return rule is not None


def git_key(text: str, ignore_case: bool) -> str:
    """Git compares bytes, so each byte becomes one character."""
    if not text.isascii():
        text = os.fsencode(text).decode("latin-1")
    return ascii_lower(text) if ignore_case else text


def git_rules(content: bytes, file: str, level: int, ignore_case: bool) -> Rules:
    """The rules of one of git's ignore files, in force in its own folder."""
    lines = content.removeprefix(b"\xef\xbb\xbf").decode("latin-1").split("\n")
    start = Node(ignore_case)
    for number, line in enumerate(lines, 1):
        if line and line[0] != "#":
            line = _trimmed(line.removesuffix("\r").partition("\0")[0])
            text = line if line.isascii() else os.fsdecode(line.encode("latin-1"))
            _add_line(start, line, number, text, file, level, "")
    return start.in_force()


def deny_rules(lines: Iterable[str], file: str | None, level: int, folder: str = "") -> Rules:
    """Rules that ignore case and Unicode form. They start to apply in the subfolder `folder/`."""
    start = Node(ignore_case=True)
    prefix = escape(fold(folder))
    for number, line in enumerate(map(_trimmed, lines), 1):
        if line and line[0] != "#":
            # A byte that was not UTF-8 stands for any character: better to hide too much than to leak.
            _add_line(start, fold(line).replace("\ufffd", "?"), number, line, file, level, prefix)
    return start.in_force()


def _trimmed(line: str) -> str:
    bare = line.rstrip(" ")
    keeps_one = bare != line and (len(bare) - len(bare.rstrip("\\"))) % 2
    return bare + " " if keeps_one else bare


def _add_line(start: Node, line: str, number: int, text: str, file: str | None, level: int, prefix: str) -> None:
    pattern = line.removeprefix("!").removesuffix("/")
    if not pattern:
        return
    rule = Rule(level, number, text, file, line[0] != "!", line[-1] == "/")
    if "/" in pattern:
        for form in _unglued(pattern.removeprefix("/")):
            start.add(prefix + form, 0, rule)
    elif prefix:
        start.add(f"{prefix}**/{pattern}", 0, rule)
    else:
        start.add_below(pattern, 0, rule)


def _unglued(pattern: str) -> Iterator[str]:
    """Git cuts off a rule's literal start before it matches, so the `**` of `a/b**/c` crosses folders."""
    glued = "**" in pattern and _GLUED_GLOBSTAR.fullmatch(pattern)
    if not glued:
        yield pattern
        return
    literal, rest = glued.groups()
    after = rest[_GLOBSTARS.match(rest).end() :]  # type: ignore[union-attr]
    if last := _LAST_GLOBSTAR.match(after):
        tail = after[last.end() :]
        yield from (f"{literal}*/**/{tail}",) if last[1] else (f"{literal}*", f"{literal}*/**")
    else:
        yield from (literal + after, f"{literal}*/**/{after}")

"""Turns the bytes of an ignore file into rules, just as git reads them. A file is parsed only when it is needed."""

import codecs
import re
from collections.abc import Sequence

from aioglob._ignore.braces import Expander
from aioglob._ignore.rules import Rule, Rules, trimmed
from aioglob._ignore.trie import Node, PendingRule, add_line
from aioglob._match.names import Comparison, Rows
from aioglob._match.strings import Sieve, make_sieve
from aioglob._model.text import decoded

_FIRST_TEXT = re.compile(
    r"""
    ^(?!\#|\r?$)                    # This is a line that holds a rule.
    !?+/?+(?:\*\*++/)*+             # These come before the rule's first segment.
    ([*?]*+)                        # The segment may start with wildcards.
    ([^*?\[\\/\0\r\n\ ]{0,30}+)     # Plain text follows. It stops short of anything that git might trim.
    (/|\r?\n)?                      # The segment may end right there.
    """,
    re.MULTILINE | re.VERBOSE,
)


def ignore_rules(
    content: bytes,
    file: str,
    level: int,
    comparison: Comparison,
    are_search_rules: bool,
    has_braces: bool = False,
) -> Rules:
    """The rules that an ignore file puts in force in its own folder.

    With `has_braces`, the file is parsed at once and its braces are expanded, which may raise `TooManyChoices`.
    """
    ignore_file = _IgnoreFile(content, file, level, comparison, are_search_rules)
    if has_braces:
        ignore_file.first_node(Expander())
    return _FileNode(ignore_file, repeats=False), _FileNode(ignore_file, repeats=True)


class _IgnoreFile:
    """An ignore file, read as git reads it. Most files never meet a name that could match, so parsing waits for one."""

    __slots__ = ("_are_search_rules", "_content", "_first_node", "_level", "_path", "_sieve", "comparison")

    def __init__(self, content: bytes, path: str, level: int, comparison: Comparison, are_search_rules: bool) -> None:
        self.comparison = comparison
        self._content = content
        self._path = path
        self._level = level
        self._are_search_rules = are_search_rules
        self._first_node: Node | None = None
        self._sieve: Sieve | None = None

    def may_match(self, rows: Rows) -> bool:
        """Whether a rule may match any of some names, going by the first segment of each line.

        This is a fast path, at a sixth of the cost of parsing. It serves only until the file is parsed, and only if
        the file and the names are ASCII.
        """
        # `map` keeps the loop over the page's rows in C.
        if self._first_node or not self._content.isascii() or not all(map(str.isascii, rows.values())):
            return True
        if self._sieve is None:
            content = self._content.decode()
            ignore_case = self.comparison.ignore_case
            needles = _needles(content.lower() if ignore_case else content)
            self._sieve = make_sieve(needles, ignore_case)
        return bool(self._sieve(rows))

    def first_node(self, expander: Expander | None = None) -> Node:
        """The node that holds the file's rules. For braces to be expanded, the first call must bring an `expander`."""
        if self._first_node is None:
            self._first_node = self._parse(expander)
        return self._first_node

    def _parse(self, expander: Expander | None) -> Node:
        first_node = Node(self.comparison)
        is_search_rule = self._are_search_rules
        level = self._level
        is_earlier = False
        # Git compares bytes, so each byte becomes one character.
        raw_lines = self._content.removeprefix(codecs.BOM_UTF8).decode("latin-1").split("\n")
        for number, raw_line in enumerate(raw_lines, 1):
            if not raw_line or raw_line[0] == "#":
                continue
            line = trimmed(raw_line.removesuffix("\r").partition("\0")[0])  # To git, a NUL ends the line.
            text = line if line.isascii() else decoded(line.encode("latin-1"))
            position = number
            hides = line[:1] != "!"
            folders_only = line[-1:] == "/"
            # Rules are parsed by the thousand, and passing these by keyword would make parsing a quarter slower.
            rule = Rule(is_search_rule, level, is_earlier, position, text, self._path, number, hides, folders_only)
            add_line(first_node, line, rule, expander=expander)
        return first_node


class _FileNode(Node):
    """Stands for a node of an ignore file that may not have been parsed yet.

    Each file has two: one for the rules that start in the file's own folder, and one that `repeats`, for the rules
    that apply at any depth.
    """

    def __init__(self, file: _IgnoreFile, repeats: bool) -> None:
        self._file = file
        self._comparison = file.comparison
        self.repeats = repeats

    def may_match(self, rows: Rows) -> bool:
        """See `Node.may_match`."""
        return self._file.may_match(rows)

    def pending_rules(self) -> Sequence[PendingRule]:
        """See `Node.pending_rules`. The first call parses the file."""
        first_node = self._file.first_node()
        node = first_node.after_globstar if self.repeats else first_node
        return node.pending_rules() if node else ()


def _needles(content: str) -> list[str]:
    """For each rule, a text that `/name/` must hold if the rule's first segment matches the name.

    `/build/out` gives `/build/`, `*.o` gives `.o/`, and `[Tt]emp` gives the empty text, which every name holds.
    """
    needles = []
    for wildcards, text, segment_end in _FIRST_TEXT.findall(content + "\n"):
        before = "" if wildcards else "/"
        after = "/" if segment_end else ""
        needles.append(f"{before}{text}{after}" if text else "")
    return needles

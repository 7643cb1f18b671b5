"""Holds rules in gitignore syntax as a trie of segments, which a walk descends one folder at a time.

How it works: a `Node` holds the rules that have matched the same segments so far. The rules in force in a folder are
a tuple of nodes. Looking a name up in a node gives the *end nodes* that the name leads to. An end node has the rules
that end with that name, and the rules that go on inside a folder of that name. For `/src/*.o`, the name `src` leads to
a node that is in force inside `src`, and there `a.o` leads to the node where the rule ends. A node that follows `**`
stays in force at every depth.

What it guarantees: a name is only ever tested against single segments, so no rule can backtrack across folders, and a
rule costs nothing outside its own subtree. Nodes do not change once their file is read, so threads may share them.
Two threads may build the same edges, and either result is right.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple

from aioglob._ignore.braces import Expander
from aioglob._ignore.wildmatch import END, NeverMatches, read_segment
from aioglob._match.matcher import Matcher, NamePattern
from aioglob._match.names import Comparison, Rows

if TYPE_CHECKING:
    from aioglob._ignore.rules import Rule

_GLOBSTARS = re.compile(r"(?:\*\*+/)*+")
"""Matches any number of `**/`, so it never fails."""
_GLOBSTAR_THAT_NEEDS_A_NAME = re.compile(r"\*\*+(\Z|\\/)")
"""Unlike `**/`, a `**` at the end of a rule or before an escaped slash must match at least one name."""

_MOST_STAR_RULES = 8

Purpose = Literal["any entry", "hidden files", "shown files"]
"""Which rules of a node a lookup is about: all, the rules that hide a file, or the `!` rules that show a file."""


class PendingRule(NamedTuple):
    """A rule that has more segments to match."""

    pattern: str
    start: int
    """Where in the pattern the next segment starts."""
    rule: "Rule"


class Node:
    """The rules that have matched the same segments so far."""

    file_rule: "Rule | None" = None
    """The last rule that ends here and applies to a file."""
    folder_rule: "Rule | None" = None
    """The last rule that ends here. Every rule applies to a folder."""
    after_globstar: "Node | None" = None
    """The node for the rules that go on with `**/` from here."""
    _pending: list[PendingRule] | None = None
    """The rules that go on with any other segment. Most nodes have none, since their rules end there."""

    # These four are made when they are first needed, since most rules never meet a name.
    _star_rules: "tuple[Rule, ...] | None" = None
    _edges: "list[tuple[NamePattern, Node]] | None" = None
    _matchers: "Mapping[Purpose, Matcher[Node]]" = MappingProxyType({})
    _copies_without: "dict[tuple[Rule, ...], Node] | None" = None

    def __init__(self, comparison: Comparison, repeats: bool = False) -> None:
        self._comparison = comparison
        self.repeats = repeats
        """Whether the node follows `**`, and so stays in force at every depth."""

    # Adding rules

    def add(self, pattern: str, start: int, rule: "Rule") -> None:
        """Add a rule whose pattern goes on at `start`. Rules must come in the order of their lines."""
        if start == END:
            self.folder_rule = rule
            if not rule.folders_only:
                self.file_rule = rule
            return
        if pattern.startswith("**", start):
            after_globstars = _GLOBSTARS.match(pattern, start).end()  # type: ignore[union-attr]
            needs_a_name = _GLOBSTAR_THAT_NEEDS_A_NAME.match(pattern, after_globstars)
            if needs_a_name:  # `a/**` is read as `a/**/*`, and `**\/a` as `**/*/a`.
                has_escaped_slash = needs_a_name[1]
                rest = "*/" + pattern[needs_a_name.end() :] if has_escaped_slash else "*"
                self.add_at_any_depth(rest, 0, rule)
                return
            if after_globstars > start:
                self.add_at_any_depth(pattern, after_globstars, rule)
                return
        self._keep(PendingRule(pattern, start, rule))

    def add_at_any_depth(self, pattern: str, start: int, rule: "Rule") -> None:
        """Add a rule as if `**/` stood before the rest of its pattern."""
        if self.after_globstar is None:
            self.after_globstar = Node(self._comparison, repeats=True)
        self.after_globstar._keep(PendingRule(pattern, start, rule))

    def _keep(self, pending: PendingRule) -> None:
        if self._pending is None:
            self._pending = []
        self._pending.append(pending)

    # Looking names up

    def pending_rules(self) -> Sequence[PendingRule]:
        """The rules whose next segment is matched against the entries of a folder in which this node is in force."""
        return self._pending or ()

    def may_match(self, rows: Rows) -> bool:
        """Whether a rule here may match any of some names. Only an ignore file's node has a quick way to say no."""
        return True

    def matcher(self, purpose: Purpose) -> "Matcher[Node]":
        """The matcher for the names that the rules here mention. It gives the end nodes that a name leads to."""
        if purpose not in self._matchers:
            edges = self._all_edges()
            if purpose != "any entry":
                hides = purpose == "hidden files"
                edges = [(segment, end) for segment, end in edges if end.file_rule and end.file_rule.hides == hides]
            matcher = Matcher(edges, self._comparison) if edges else _MATCHES_NOTHING
            self._matchers = {**self._matchers, purpose: matcher}
        return self._matchers[purpose]

    def _all_edges(self) -> "list[tuple[NamePattern, Node]]":
        """Each distinct next segment, with the node that the segment leads to."""
        if self._edges is None:
            edges_by_text: dict[str, tuple[NamePattern, Node]] = {}
            for pattern, start, rule in self.pending_rules():
                try:
                    segment = read_segment(pattern, start, self._comparison.ignore_case)
                except NeverMatches:
                    continue
                if segment.text not in edges_by_text:
                    edges_by_text[segment.text] = (segment.pattern, Node(self._comparison))
                _, end = edges_by_text[segment.text]
                end.add(pattern, segment.next_start, rule)
            self._edges = list(edges_by_text.values())
        return self._edges

    def in_force(self) -> "tuple[Node, ...]":
        """The nodes that apply inside a folder whose name led to this node."""
        own = (self,) if self._pending else ()
        return (*own, self.after_globstar) if self.after_globstar else own

    # Rules that hide all that a folder holds

    def star_rules(self) -> "tuple[Rule, ...]":
        """The last few rules that have only a `*` left, and so hide every entry where this node is in force."""
        if self._star_rules is None:
            stars = [
                rule
                for pattern, start, rule in self.pending_rules()
                if start == len(pattern) - 1 and pattern[-1] == "*" and rule.hides and not rule.folders_only
            ]
            self._star_rules = tuple(stars[-_MOST_STAR_RULES:])
        return self._star_rules

    def without(self, is_lifted: "Callable[[Rule], bool]") -> "Node":
        """This node without some of its `star_rules`. The same request always gives the same object."""
        lifted = tuple([rule for rule in self.star_rules() if is_lifted(rule)])
        if not lifted:
            return self
        self._copies_without = self._copies_without or {}
        if lifted not in self._copies_without:
            copy = Node(self._comparison, self.repeats)
            copy._pending = [pending for pending in self.pending_rules() if pending.rule not in lifted]
            self._copies_without[lifted] = copy
        return self._copies_without[lifted]

    # For a watch

    def as_earlier_text(self) -> "Node":
        """A copy of this node whose rules are marked as coming from the earlier text of their file.

        An editor that saves a `.gitignore` which holds `*.log` may leave the file empty or half written for a moment.
        A watch that went by that text would report every log file as added, and then as removed. So until the file
        is finished, the watch puts these copies in force beside the nodes of the new text. A name is then hidden if
        either text hides it. `Rule.is_earlier` says how that comes about.
        """
        copy = Node(self._comparison, self.repeats)
        for pending in self.pending_rules():
            earlier_rule = pending.rule._replace(is_earlier=True)
            copy._keep(pending._replace(rule=earlier_rule))
        return copy


_MATCHES_NOTHING: Matcher[Node] = Matcher((), Comparison(str, ignore_case=False))


def add_line(first_node: Node, line: str, rule: "Rule", folder: str = "", expander: Expander | None = None) -> None:
    """Add one line to the first node of a list of rules.

    With a `folder`, the line applies from that subfolder on. With an `expander`, its braces are expanded.
    """
    body = line.removeprefix("!").removesuffix("/")
    if not body:
        return
    is_anchored = "/" in body  # As in ripgrep, one slash anchors all the choices of a line with braces.
    body = body.removeprefix("/")
    patterns = expander.expand(body) if expander and "{" in body else [body]
    for pattern in patterns:
        if is_anchored:
            first_node.add(folder + pattern, 0, rule)
        elif folder:
            first_node.add(f"{folder}**/{pattern}", 0, rule)
        else:
            first_node.add_at_any_depth(pattern, 0, rule)

"""Braces in a `.ignore` file, which are read as fd and ripgrep read them.

That differs from bash, and so from a query's patterns: `{a}` stands for `a`, there are no ranges, and an empty
choice counts for nothing.
"""

import re

MAX_CHARACTERS = 2**20

_TOKEN = re.compile(r"[{},]|(?:\\.|\[[!^]?+\]?+[^\]]{0,1024}+\]|[^{},])++", re.DOTALL)


class TooManyChoices(Exception):
    """The braces of a file stand for more text than is allowed."""


class Expander:
    """Expands the lines of one file, and holds them to the limit that they share."""

    def __init__(self) -> None:
        self._room = MAX_CHARACTERS

    def expand(self, pattern: str) -> list[str]:
        """The patterns that one stands for. A brace without a partner is an ordinary character, as it is to git."""
        forms = [""]
        before_groups: list[list[str]] = []
        choices_of_groups: list[list[str]] = []
        for token in map(re.Match.group, _TOKEN.finditer(pattern)):
            self._spend(1)
            if token == "{":
                before_groups.append(forms)
                choices_of_groups.append([])
                forms = [""]
            elif token == "," and before_groups:
                choices_of_groups[-1] += forms
                forms = [""]
            elif token == "}" and before_groups:
                choices = list(filter(None, choices_of_groups.pop() + forms))
                forms = self._joined(before_groups.pop(), choices or [""])
            else:
                forms = self._joined(forms, [token])
        return [pattern] if before_groups else forms

    def _joined(self, starts: list[str], ends: list[str]) -> list[str]:
        self._spend(len(ends) * sum(map(len, starts)) + len(starts) * sum(map(len, ends)))
        return [start + end for start in starts for end in ends]

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise TooManyChoices

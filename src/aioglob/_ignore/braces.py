"""Expands the braces in a `.ignore` file, as fd and ripgrep do.

That differs from bash, and so from a query's patterns: `{a}` stands for `a`, there are no ranges, and an empty
choice counts for nothing.
"""

import re

MAX_CHARACTERS = 2**20
"""How much text may be built while the braces of one file are expanded."""

_TOKEN = re.compile(r"[{},]|(?:\\.|\[[!^]?+\]?+[^\]]{0,1024}+\]|[^{},])++", re.DOTALL)
"""Matches a brace, a comma, or a run of other text. A brace or comma in an escape or a `[...]` set is other text."""


class TooManyChoices(Exception):
    """The braces of a file stand for more text than is allowed."""


class Expander:
    """Expands the lines of one file, and holds them to the limit that they share."""

    def __init__(self) -> None:
        self._room = MAX_CHARACTERS

    def expand(self, pattern: str) -> list[str]:
        """The patterns that a pattern with braces stands for. It raises `TooManyChoices`.

        A brace without a partner is an ordinary character, as it is to git.
        """
        forms = [""]  # All that the text since the start of the current choice, or of the pattern, stands for.
        # These two stacks have an item for each group that is open.
        forms_before_group: list[list[str]] = []
        finished_choices: list[list[str]] = []
        for match in _TOKEN.finditer(pattern):
            token = match[0]
            self._spend(1)
            if token == "{":
                forms_before_group.append(forms)
                finished_choices.append([])
                forms = [""]
            elif token == "," and forms_before_group:
                finished_choices[-1] += forms
                forms = [""]
            elif token == "}" and forms_before_group:
                choices = [choice for choice in finished_choices.pop() + forms if choice]
                forms = self._joined(forms_before_group.pop(), choices or [""])
            else:
                forms = self._joined(forms, [token])
        has_open_group = bool(forms_before_group)
        return [pattern] if has_open_group else forms

    def _joined(self, starts: list[str], ends: list[str]) -> list[str]:
        """Each start with each end. The room is spent first, so that too large a result is never built."""
        characters_of_starts = len("".join(starts))
        characters_of_ends = len("".join(ends))
        self._spend(len(ends) * characters_of_starts + len(starts) * characters_of_ends)
        return [start + end for start in starts for end in ends]

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise TooManyChoices

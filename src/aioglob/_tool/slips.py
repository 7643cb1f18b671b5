"""The slips that models make in a pattern, `path` or exclude, each with the rewrite that undoes it.

A rewrite takes text and gives text. Whether it was right is for a query to say.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from aioglob._one_shot import escape
from aioglob._tool import regexes

_SPACES = " \u00a0\u202f"


class Rewrite(NamedTuple):
    """One way to change a text."""

    change: str
    """How an answer announces it."""
    apply: Callable[[str], list[str]]


class Repair(NamedTuple):
    """Some texts, and the changes that led to them."""

    texts: tuple[str, ...]
    changes: tuple[str, ...] = ()

    def after(self, *rewrites: Rewrite) -> "Repair":
        """The repair with more rewrites applied. One that changes nothing is not announced."""
        repair = self
        for rewrite in rewrites:
            texts = tuple(new or text for text in repair.texts for new in rewrite.apply(text))
            if texts != repair.texts:
                repair = Repair(texts, (*repair.changes, rewrite.change))
        return repair


def distinct(repairs: Iterable[Repair], typed: tuple[str, ...]) -> Iterator[Repair]:
    """The repairs that differ from what was typed and from each other."""
    seen = {typed}
    for repair in repairs:
        if repair.texts not in seen:
            seen.add(repair.texts)
            yield repair


def substitution(change: str, regex: str, replacement: str | Callable[[re.Match[str]], str]) -> Rewrite:
    """A rewrite that replaces whatever a regex finds."""
    return Rewrite(change, lambda text: [re.sub(regex, replacement, text)])


def path_of_url(text: str) -> str:
    """The path in a `file:` URL of this machine. Any other text comes back as it is."""
    url = re.fullmatch(r"file:(?://(?:localhost)?)?(/(?!/).*)", text, re.DOTALL | re.IGNORECASE)
    if not url:
        return text
    path = unquote(url[1], errors="surrogateescape")
    if "\0" in path:
        return text
    return path[1:] if re.match(r"/[A-Za-z]:/", path) else path


def _comma_items(text: str) -> list[str]:
    """Split at the commas outside braces, brackets and parentheses."""
    items = [""]
    depth = 0
    for char in text:
        depth = max(0, depth + (char in "{[(") - (char in "}])"))
        if char == "," and not depth:
            items.append("")
        else:
            items[-1] += char
    return [text] if len(items) == 1 else [item.strip() for item in items if item.strip()] or [text]


def _group_as_braces(group: re.Match[str]) -> str:
    return "{" + group[1].replace("|", ",") + "}"


COMMAS = Rewrite("split the comma list", _comma_items)
QUOTES = Rewrite("removed stray quotes or spaces", lambda text: [text.strip().strip("\"'`“”‘’").strip()])
URL = Rewrite("read the file URL as a path", lambda text: [path_of_url(text)])
HOME = substitution(
    "read $HOME as the home folder", r"^(?:\$HOME|\$\{HOME\}|%USERPROFILE%|\$env:USERPROFILE)(?=[/\\]|$)", "~"
)
POSITION = substitution(
    "dropped the position in the file",
    r"(?<=[^:/])(?:(?::[0-9]++(?:-[0-9]++)?){1,2}(?::.*)?|#L[0-9]++(?:-L?[0-9]++)?|\([0-9]++, ?[0-9]++\):?|::\w.*"
    r"""|["']?, line [0-9]++(?:, in .*)?)$""",
    "",
)
BACKSLASHES = substitution("read backslashes as /", r"\\+", "/")
REGEX = Rewrite("read the regex as a glob", regexes.as_globs)
GLUED_STARS = substitution("read **x as **/*x", r"(?<![^/])\*\*+(?=[^/*])", "**/*")

OF_PATHS = (QUOTES, POSITION, URL, HOME, BACKSLASHES)
"""The slips of spelling in a `path`, in the order in which they are undone."""

OF_GLOB_SYNTAX = (
    substitution("removed spaces inside braces", r"\{[^{}]*+\}", lambda group: re.sub(r"\s*+,\s*+", ",", group[0])),
    substitution("removed the braces around a single item", r"(?<![{$])\{([^{},]++)\}", r"\1"),
    BACKSLASHES,
    substitution("read (a|b) as {a,b}", r"(?<![@?*+!])\(([^()|]*+(?:\|[^()|]*+)++)\)", _group_as_braces),
    GLUED_STARS,
)

# A list is split twice, since quotes may stand around each item or around the whole.
OF_GLOBS = (POSITION, COMMAS, QUOTES, COMMAS, POSITION, URL, HOME, *OF_GLOB_SYNTAX)
"""The slips of spelling in a pattern or an exclude."""

DIFF_PREFIX = substitution("dropped the prefix of a diff", r"^[ab]/(?=.)", "")
LEADING_SLASH = Rewrite(
    "read the leading / as the workspace", lambda text: [text.lstrip("/") or "."] if text.startswith("/") else [text]
)
BRACKETS = substitution("took brackets literally", r"(?<!\\)[\[\]]", lambda bracket: escape(bracket[0]))
ANY_SPACE = substitution("let a space match a no-break space", f"[{_SPACES}]", f"[{_SPACES}]")


def tidied(globs: tuple[str, ...]) -> Repair:
    """The globs without any slip of spelling. A regex is only translated, since its backslashes are no slips."""
    unquoted = Repair(globs).after(QUOTES)
    if any(map(regexes.is_regex, unquoted.texts)):
        return unquoted.after(REGEX)
    return Repair(globs).after(*OF_GLOBS)

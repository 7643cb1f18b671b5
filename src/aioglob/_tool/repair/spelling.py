"""The slips of spelling that models make in a pattern, `path` or exclude, each with the rewrite that undoes it.

A rewrite takes text and gives text, and has one meaning. Whether it was needed is for a query to say.
"""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

from aioglob._one_shot import escape
from aioglob._tool.repair import regexes
from aioglob._tool.request import globs
from aioglob._tool.request.call import Call
from aioglob._tool.request.workspace import Workspace

_SPACES = " \u00a0\u202f"
_CJK = "\u1100-\u11ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
"""Chinese, Japanese and Korean, beside which some models put a space that the name does not have."""


class Rewrite(NamedTuple):
    """One way to change a text."""

    change: str
    """How an answer announces it."""
    apply: Callable[[str], list[str]]


class Spelled(NamedTuple):
    """Some texts, and the changes that led to them."""

    texts: tuple[str, ...]
    changes: tuple[str, ...] = ()

    def after(self, *rewrites: Rewrite) -> "Spelled":
        """The texts after more rewrites. One that changes nothing is not announced."""
        spelled = self
        for rewrite in rewrites:
            texts = tuple(new or text for text in spelled.texts for new in rewrite.apply(text))
            if texts != spelled.texts:
                spelled = Spelled(texts, (*spelled.changes, rewrite.change))
        return spelled


def _substitution(change: str, regex: str, replacement: str | Callable[[re.Match[str]], str]) -> Rewrite:
    return Rewrite(change, lambda text: [re.sub(regex, replacement, text)])


def path_of_url(text: str) -> str:
    """The path in a `file:` URL of this machine. Any other text comes back as it is."""
    url = re.fullmatch(r"file:(?://(?:localhost)?)?(/(?!/).*)", text, re.DOTALL | re.IGNORECASE)
    path = unquote(url[1], errors="surrogateescape") if url else text
    if not url or "\0" in path:
        return text
    return path[1:] if re.match(r"/[A-Za-z]:/", path) else path


def _comma_items(text: str) -> list[str]:
    """Split at the commas outside braces, brackets and parentheses."""
    items, depth = [""], 0
    for char in text:
        depth = max(0, depth + (char in "{[(") - (char in "}])"))
        if char == "," and not depth:
            items.append("")
        else:
            items[-1] += char
    return [text] if len(items) == 1 else [item.strip() for item in items if item.strip()] or [text]


def _with_slashes(text: str) -> list[str]:
    """No name starts with a closing bracket, so a backslash before one shows that they all escape."""
    return [text if re.search(r"\\[\])}]", text) else re.sub(r"\\+", "/", text)]


def _contents(pattern: str) -> list[str]:
    is_name = not re.search(r"[*?]", globs.last_segment(pattern)) and not globs.is_negated(pattern)
    return [pattern.rstrip("/") + "/**" if is_name else pattern]


COMMAS = Rewrite("split the comma list", _comma_items)
QUOTES = Rewrite("removed stray quotes or spaces", lambda text: [text.strip().strip("\"'`“”‘’").strip()])
POSITION = _substitution(
    "dropped the position in the file",
    r"(?<=[^:/])(?:(?::[0-9]++(?:-[0-9]++)?){1,2}(?::.*)?|#L[0-9]++(?:-L?[0-9]++)?|\([0-9]++, ?[0-9]++\):?|::\w.*"
    r"""|["']?, line [0-9]++(?:, in .*)?)$""",
    "",
)
FRAME = _substitution("took the file from a stack trace", r'^\s*+(?:File (".*)|at (?:[^(]*+\()?(.*:\d++)\)?)$', r"\1\2")
GLUED_STARS = _substitution("read **x as **/*x", r"(?<![^/])\*\*+(?=[^/*])", "**/*")
BRACKETS = _substitution("took brackets literally", r"(?<!\\)[\[\]]", lambda bracket: escape(bracket[0]))
ANY_SPACE = _substitution("let a space match a no-break space", f"[{_SPACES}]", f"[{_SPACES}]")
NO_SPACE = _substitution("let a space stand for none", f"(?<=[{_CJK}]) | (?=[{_CJK}])", "?( )")
SPACES = (NO_SPACE, ANY_SPACE)
CONTENTS = Rewrite("listed the folder's contents", _contents)
LEADING_SLASH = "read the leading / as the workspace"
REPEATS_PATH = "dropped the start that repeats path"

WRAPPING = (FRAME, QUOTES, POSITION)
"""What may stand around a pattern or path that is right in itself."""

OF_PATHS = (
    *WRAPPING,
    Rewrite("read the file URL as a path", lambda text: [path_of_url(text)]),
    _substitution(
        "read $HOME as the home folder", r"^(?:\$HOME|\$\{HOME\}|%USERPROFILE%|\$env:USERPROFILE)(?=[/\\]|$)", "~"
    ),
    Rewrite("read backslashes as /", _with_slashes),
)
"""The slips in a `path`, in the order in which they are undone."""

# A list is split twice, since quotes may stand around each item or around the whole.
_OF_GLOBS = (
    *(FRAME, POSITION, COMMAS, QUOTES, COMMAS, *OF_PATHS),
    _substitution("removed spaces inside braces", r"\{[^{}]*+\}", lambda group: re.sub(r"\s*+,\s*+", ",", group[0])),
    _substitution("removed the braces around a single item", r"(?<![{$])\{([^{},]++)\}", r"\1"),
    _substitution(
        "read (a|b) as {a,b}",
        r"(?<![@?*+!])\(([^()|]*+(?:\|[^()|]*+)++)\)",
        lambda group: "{" + group[1].replace("|", ",") + "}",
    ),
    GLUED_STARS,
)


def tidied(patterns: tuple[str, ...], may_be_a_regex: bool = True) -> Spelled:
    """Globs without any slip of spelling. A regex is only translated, since its backslashes are no slips."""
    unquoted = Spelled(patterns).after(QUOTES)
    if may_be_a_regex and any(map(regexes.is_regex, unquoted.texts)):
        return unquoted.after(Rewrite("read the regex as a glob", regexes.as_globs))
    return Spelled(patterns).after(*_OF_GLOBS)


def spelled_exclude(workspace: Workspace, call: Call, typed: str) -> Spelled:
    """What an exclude leaves out besides what it does as typed. It is never a guess, which would hide files unseen."""
    sign = "!" if globs.is_negated(typed) else ""
    text = typed.removeprefix(sign)
    if not (text and globs.is_short(call.exclude)):
        return Spelled(())
    # `.*/` is a good glob for dot folders, so only clearer signs make an exclude a regex.
    is_clearly_a_regex = bool(re.search(r"\\\.|^(\*\*/)?\^|\$$", QUOTES.apply(text)[0]))

    def from_the_roots(glob: str) -> list[str]:
        if not (workspace.is_from_elsewhere(glob) and glob.startswith("/") and glob.strip("/")):
            return [glob]
        return [f"{globs.escaped_path(root).rstrip('/')}/{glob.lstrip('/')}" for root in workspace.roots]

    def and_without_path(glob: str) -> list[str]:
        rests = {folder: workspace.below(folder, glob) for folder in workspace.searched(call)}
        return [glob, *(f"{globs.escaped_path(folder)}/{rest}" for folder, rest in rests.items() if rest)]

    tidy = tidied((text,), is_clearly_a_regex)
    spelled = tidy.after(Rewrite(REPEATS_PATH, and_without_path), *SPACES, Rewrite(LEADING_SLASH, from_the_roots))
    inside = [each for each in spelled.texts if each != text and not workspace.is_from_elsewhere(globs.unescaped(each))]
    return Spelled(tuple(sign + each for each in inside), spelled.changes)

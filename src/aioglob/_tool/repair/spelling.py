"""The slips that models make in spelling a pattern, `path` or exclude, each with the rewrite that undoes the slip.

A *slip* is a mistake with only one possible meaning, such as `src\\lib` for `src/lib`. A rewrite looks only at text,
so it cannot know whether a name really is that odd. Only a query can tell whether a rewrite was needed.
"""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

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
    """The words in which an answer announces the change."""
    apply: Callable[[str], list[str]]
    """Gives the new text, or several texts if the old text was a list."""


class Spelled(NamedTuple):
    """Some texts, and the changes that led to them."""

    texts: tuple[str, ...]
    changes: tuple[str, ...] = ()

    def after(self, *rewrites: Rewrite) -> "Spelled":
        """Apply more rewrites. A rewrite that changes nothing is not announced, and none may leave a text empty."""
        spelled = self
        for rewrite in rewrites:
            texts = tuple(new_text or text for text in spelled.texts for new_text in rewrite.apply(text))
            if texts != spelled.texts:
                spelled = Spelled(texts, (*spelled.changes, rewrite.change))
        return spelled


def _substitution(change: str, regex: str, replacement: str | Callable[[re.Match[str]], str]) -> Rewrite:
    return Rewrite(change, lambda text: [re.sub(regex, replacement, text)])


def path_of_url(text: str) -> str:
    """The path in a `file:` URL of this machine. Any other text comes back as it is."""
    url = re.fullmatch(r"file:(?://(?:localhost)?)?(/(?!/).*)", text, re.DOTALL | re.IGNORECASE)
    if not url:
        return text
    path = unquote(url[1], errors="surrogateescape")
    if "\0" in path:
        return text
    has_a_drive = re.match(r"/[A-Za-z]:/", path)
    return path.removeprefix("/") if has_a_drive else path


def items_of(text: str, separators: str) -> list[str]:
    """Read a text as a list, such as `*.c, *.h`. A text without any of the separators is the only item."""
    items = globs.split_outside_groups(text, separators)
    if len(items) == 1:
        return [text]
    return [item.strip() for item in items if item.strip()] or [text]


def _as_braces(group: re.Match[str]) -> str:
    """Write the choices in a regex's first group, such as `a|b`, as `{a,b}`."""
    return "{" + ",".join(items_of(group[1], ",|")) + "}"


def _with_slashes(text: str) -> list[str]:
    """Read backslashes as separators, unless they are escapes."""
    # No name starts with a closing bracket, so `\]` shows that the backslashes of this text are escapes.
    has_escapes = re.search(r"\\[\])}]", text)
    return [text if has_escapes else re.sub(r"\\+", "/", text)]


def is_a_name(pattern: str) -> bool:
    """Whether a pattern may be the name of one folder. Brackets don't rule that out, since `[id]` is a common name."""
    return not re.search(r"[*?]", globs.last_segment(pattern)) and not globs.is_negated(pattern)


def _contents(pattern: str) -> list[str]:
    """Read `src` as `src/**`."""
    return [pattern.rstrip("/") + "/**" if is_a_name(pattern) else pattern]


SPLIT_THE_LIST = "split the list"
LIST = Rewrite(SPLIT_THE_LIST, lambda text: items_of(text, ",|;"))
QUOTES = Rewrite("removed stray quotes or spaces", lambda text: [text.strip().strip("\"'`“”‘’").strip()])
_POSITIONS = (
    r"(?::[0-9]++(?:-[0-9]++)?){1,2}(?::.*)?",  # job.ts:41:7
    r"#L[0-9]++(?:-L?[0-9]++)?",  # job.ts#L41
    r"\([0-9]++, ?[0-9]++\):?",  # job.ts(41,7)
    r"::\w.*",  # job.py::test_run
    r"""["']?, line [0-9]++(?:, in .*)?""",  # job.py", line 41, in run
)
POSITION = _substitution("dropped the position in the file", f"(?<=[^:/])(?:{'|'.join(_POSITIONS)})$", "")
FRAME = _substitution("took the file from a stack trace", r'^\s*+(?:File (".*)|at (?:[^(]*+\()?(.*:\d++)\)?)$', r"\1\2")
"""Undoes Python's `File "job.py", line 41` and JavaScript's `at run (job.ts:41:7)`, but leaves the position."""
GLUED_STARS = _substitution("read **x as **/*x", r"(?<![^/])\*\*+(?=[^/*])", "**/*")
BRACKETS = _substitution("took brackets literally", r"(?<!\\)[\[\]]", lambda bracket: globs.escape(bracket[0]))
ANY_SPACE = _substitution("let a space match a no-break space", f"[{_SPACES}]", f"[{_SPACES}]")
NO_SPACE = _substitution("let a space stand for none", f"(?<=[{_CJK}]) | (?=[{_CJK}])", "?( )")
SPACES = (NO_SPACE, ANY_SPACE)
_CHOICES = r"\(([^()|]*+\|[^()]*+)\)"
CHOICES_AFTER_A_STAR = _substitution("read *(a|b) as *{a,b}", r"(?<=\*)" + _CHOICES, _as_braces)
CHOICES_BETWEEN_STARS = _substitution("*(a|b)* as *{a,b}*", rf"(?<=\*){_CHOICES}(?=\*)", _as_braces)
CONTENTS = Rewrite("listed the folder's contents", _contents)

# The rewrites for these two changes depend on the call, so they are made where they are used.
LEADING_SLASH = "read the leading / as the workspace"
REPEATS_PATH = "dropped the start that repeats path"

WRAPPING = (FRAME, QUOTES, POSITION)
"""The rewrites that only remove what stands around a pattern or path, and leave the inside alone."""

FOR_PATHS = (
    *WRAPPING,
    Rewrite("read the file URL as a path", lambda text: [path_of_url(text)]),
    _substitution(
        "read $HOME as the home folder", r"^(?:\$HOME|\$\{HOME\}|%USERPROFILE%|\$env:USERPROFILE)(?=[/\\]|$)", "~"
    ),
    Rewrite("read backslashes as /", _with_slashes),
)
"""The rewrites for an entry of `path`, in the order in which they are applied."""

_FOR_GLOBS = (
    FRAME,
    POSITION,
    LIST,
    QUOTES,
    LIST,  # A list is split twice, since quotes may stand around each item or around the whole list.
    *FOR_PATHS,
    _substitution("removed spaces inside braces", r"\{[^{}]*+\}", lambda group: re.sub(r"\s*+,\s*+", ",", group[0])),
    _substitution("read {a|b} as {a,b}", r"\{([^{}()|]*+\|[^{}()]*+)\}", _as_braces),
    _substitution("removed the braces around a single item", r"(?<![{$])\{([^{},]++)\}", r"\1"),
    _substitution("read (a|b) as {a,b}", r"(?<![@?*+!])" + _CHOICES, _as_braces),
    GLUED_STARS,
)


def tidied(patterns: tuple[str, ...], *, may_be_a_regex: bool = True) -> Spelled:
    """Undo every slip in some patterns. A regex is only translated, since its backslashes are no slips."""
    unquoted = Spelled(patterns).after(QUOTES)
    if may_be_a_regex and any(regexes.is_regex(text) for text in unquoted.texts):
        return unquoted.after(Rewrite("read the regex as a glob", regexes.as_globs))
    return Spelled(patterns).after(*_FOR_GLOBS)


def with_choices_between_stars(call: Call, notes: list[str]) -> Call:
    """Read `*(a|b)*` as `*{a,b}*`, and say so in `notes`.

    This one slip is undone before the call is run. As an extglob it is just `*`, so the call would not come up empty.
    """
    if not globs.is_short(call.pattern + call.exclude):
        return call
    patterns = Spelled(call.pattern).after(CHOICES_BETWEEN_STARS)
    excludes = Spelled(call.exclude).after(CHOICES_BETWEEN_STARS)
    if patterns.changes or excludes.changes:
        notes.append(f"Read {CHOICES_BETWEEN_STARS.change}.")
    return call._replace(pattern=patterns.texts, exclude=excludes.texts)


def extra_excludes(workspace: Workspace, call: Call, typed: str) -> Spelled:
    """The repaired forms of an exclude, which apply in addition to the exclude as typed.

    Only slips are undone. A guess could hide files, and the model would never learn of them.
    """
    sign = "!" if globs.is_negated(typed) else ""
    text = typed.removeprefix(sign)
    if not (text and globs.is_short(call.exclude)):
        return Spelled(())
    # `.*/` is a good glob for dot folders, so only an escaped dot or an anchor makes an exclude a regex.
    (unquoted,) = QUOTES.apply(text)
    is_clearly_a_regex = bool(re.search(r"\\\.|^(\*\*/)?\^|\$$", unquoted))

    def from_the_roots(glob: str) -> list[str]:
        """Read `/build` as `ROOT/build`, for each root."""
        if not (workspace.is_from_elsewhere(glob) and glob.startswith("/") and glob.strip("/")):
            return [glob]
        return [f"{globs.escaped_path(root).rstrip('/')}/{glob.lstrip('/')}" for root in workspace.roots]

    def also_without_path(glob: str) -> list[str]:
        """With the `path` `src`, read `src/old` both as it is and as `ROOT/src/old`."""
        forms = [glob]
        for folder in workspace.searched(call):
            rest = workspace.below(folder, glob)
            if rest:
                forms.append(f"{globs.escaped_path(folder)}/{rest}")
        return forms

    tidy = tidied((text,), may_be_a_regex=is_clearly_a_regex)
    spelled = tidy.after(Rewrite(REPEATS_PATH, also_without_path), *SPACES, Rewrite(LEADING_SLASH, from_the_roots))
    changed = [glob for glob in spelled.texts if glob != text]
    inside_the_roots = [glob for glob in changed if not workspace.is_from_elsewhere(globs.unescaped(glob))]
    return Spelled(tuple(sign + glob for glob in inside_the_roots), spelled.changes)

"""Turns a regular expression that was sent in place of a glob into globs."""

import re

from aioglob._tool.request.globs import escape

_TOKEN = r"\\.|\[\^?\]?[^\]]*+\]|\(\?:|\{[0-9]++(?:,[0-9]*+)?\}|."
"""One piece of a regex: an escape, a `[...]` set, `(?:`, a count such as `{2,3}`, or any other character."""
_GROUP_STARTS = ("(", "(?:")
_CLASSES = {r"\d": "[0-9]", r"\w": "[[:alnum:]_]", r"\s": "[[:space:]]", r"\S": "?", "[^/]": "?"}
_ANY = "\0"
"""This stands for `.*` until the segments are known. No pattern holds this character."""
_BARE_DOT = "\1"
"""This stands for a dot without a backslash. Unless `*` or `+` follows, such a dot is nearly always meant literally."""

_SIGNS_OF_A_REGEX = (
    r"^\^",  # ^main
    r"\$$",  # main$
    r"\.\+",  # a.+
    r"\\[dw][+*{]",  # \d+
    r"[\w*)\]]\\\.[\w(]",  # main\.py
    r"\.\*.*\.\*",  # .*main.*
    r"[^/]\.\*[\w/]",  # test.*py
    r"^\.\*/",  # .*/main
)


def is_regex(pattern: str) -> bool:
    """Whether a pattern is surely meant as a regex. `config.*` and `.*rc` are ordinary globs."""
    body = pattern.removeprefix("**/")
    has_glob_star = re.search(r"(?<![.\])])(?<!\\[dwsS])\*", body)  # The star follows no dot, set, group or class.
    has_windows_separator = re.search(r"^\.\\[^.]|\\[A-Za-z]{2}", body)
    if has_glob_star or has_windows_separator:
        return False
    return bool(re.search("|".join(_SIGNS_OF_A_REGEX), body))


def as_globs(pattern: str) -> list[str]:
    """Make globs for the paths in which a regex would find a match, one glob for each side of an outer `|`.

    A pattern that is no regex, or is malformed, comes back as it is.
    """
    if not is_regex(pattern):
        return [pattern]
    body = pattern.removeprefix("**/").removeprefix("(?i)")
    branches: list[list[str]] = [[]]
    depth = 0
    for token in re.findall(_TOKEN, body, re.DOTALL):
        if token in _GROUP_STARTS:
            depth += 1
        elif token == ")":
            depth -= 1
        if depth < 0:
            return [pattern]
        if token == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(token)
    if depth or not all(branches):
        return [pattern]
    return [_branch_as_glob(branch) for branch in branches]


def _branch_as_glob(tokens: list[str]) -> str:
    """Translate a branch, and leave it open at each end that has no `^` or `$`."""
    text = _translated([token for token in tokens if token not in ("^", "$")])
    # Nobody who asks for `\.ts` wants `.tsx` too, so an extension ends the name even without `$`.
    ends_in_an_extension = re.search(r"\.(\w+|\{[\w,]+\})$", text)
    if tokens[-1] != "$" and not ends_in_an_extension:
        text += _ANY
    if tokens[0] != "^":
        any_start = "**/" if "/" in text else _ANY
        text = any_start + text.lstrip("/")
    elif "/" not in text:
        text = "**/" + text
    return _with_stars(text)


def _with_stars(text: str) -> str:
    """Replace each `_ANY`: by `**` as a whole folder, by `**/*` at the start of the last name, and otherwise by `*`."""
    text = re.sub(rf"{_ANY}[{_ANY}*]*|(?<![\\*])\*{_ANY}", _ANY, text)  # An `_ANY` absorbs the stars beside it.
    *folders, name = text.split("/")
    segments = ["**" if folder == _ANY else folder for folder in folders]
    if name.startswith(_ANY) and segments[-1:] != ["**"]:
        segments.append("**")
    glob = "/".join([*segments, name])
    return glob.replace(_ANY, "*").replace("**/**/", "**/")


def _translated(tokens: list[str]) -> str:
    """Translate a run of tokens whose parentheses are balanced."""
    open_groups: list[list[str]] = [[]]  # Each holds the glob for every atom that it has so far.
    for token in tokens:
        atoms = open_groups[-1]
        is_a_quantifier = token in ("*", "+", "?") or re.match(r"\{[0-9]", token)
        if token in _GROUP_STARTS:
            open_groups.append([])
        elif token == ")":
            open_groups.pop()
            choices = "".join(atoms)
            open_groups[-1].append("{" + choices + "}" if "," in atoms else choices)
        elif token == "|":
            atoms.append(",")
        elif atoms and is_a_quantifier:
            atoms[-1] = _repeated(atoms[-1], token)
        else:
            atoms.append(_atom(token))
    return "".join(open_groups[0]).replace(_BARE_DOT, ".")


def _atom(token: str) -> str:
    """Translate a class, a set or a single character, which may be escaped."""
    if token in _CLASSES:
        return _CLASSES[token]
    if len(token) > 2:
        return token.replace("[^", "[!", 1).replace(r"\d", "0-9").replace(r"\w", "[:alnum:]_")
    if token == ".":
        return _BARE_DOT
    character = token[-1]
    return "\\," if character == "," else escape(character)


def _repeated(atom: str, quantifier: str) -> str:
    """Apply a quantifier to the glob for an atom. Most counts become just "at least once" or "any number of times"."""
    if atom == _ANY:
        return atom  # The `?` of `.*?` only makes the star lazy.
    if atom == _BARE_DOT and quantifier in ("*", "+"):
        return _ANY
    if atom == "?" and quantifier in ("*", "+"):
        return "*"
    if quantifier == "?":
        return "{" + atom + ",}"
    at_least_once = f"+({atom})"
    exact_count = re.fullmatch(r"\{([0-9])\}", quantifier)
    if exact_count:
        return atom * int(exact_count[1]) if len(atom) < 20 else at_least_once
    may_be_absent = quantifier == "*" or quantifier.startswith("{0")
    return f"?({at_least_once})" if may_be_absent else at_least_once

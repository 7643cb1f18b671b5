"""Turns a regular expression that was sent in place of a glob into globs."""

import re

from aioglob._one_shot import escape

_TOKEN = r"\\.|\[\^?\]?[^\]]*+\]|\(\?:|\{[0-9]++(?:,[0-9]*+)?\}|."
_CLASSES = {r"\d": "[0-9]", r"\w": "[[:alnum:]_]", r"\s": "[[:space:]]", r"\S": "?", "[^/]": "?"}
_ANY = "\0"
"""It stands for `.*` until the segments are known. No pattern holds this character."""
_BARE_DOT = "\1"
"""It stands for a dot without a backslash. Unless `*` or `+` follows, that is nearly always meant as a dot."""


def is_regex(pattern: str) -> bool:
    """Whether a pattern is surely meant as a regex. `config.*` and `.*rc` are ordinary globs."""
    body = pattern.removeprefix("**/")
    has_glob_star = re.search(r"(?<![.\])])(?<!\\[dwsS])\*", body)
    has_windows_separator = re.search(r"^\.\\[^.]|\\[A-Za-z]{2}", body)
    signs = r"^\^|\$$|\.\+|\\[dw][+*{]|[\w*)\]]\\\.[\w(]|\.\*.*\.\*|[^/]\.\*[\w/]|^\.\*/"
    return not (has_glob_star or has_windows_separator) and bool(re.search(signs, body))


def as_globs(pattern: str) -> list[str]:
    """Globs for the paths in which a regex would find a match. Anything else comes back as it is."""
    if not is_regex(pattern):
        return [pattern]
    tokens = re.findall(_TOKEN, pattern.removeprefix("**/").removeprefix("(?i)"), re.DOTALL)
    branches: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in ("(", "(?:")) - (token == ")")
        if depth < 0:
            return [pattern]
        if token == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(token)
    return [pattern] if depth or not all(branches) else list(map(_as_glob, branches))


def _as_glob(tokens: list[str]) -> str:
    has_start, has_end = tokens[0] == "^", tokens[-1] == "$"
    text = _translated([token for token in tokens if token not in ("^", "$")])
    # Nobody who asks for `\.ts` wants `.tsx` too, so an extension ends the name even without `$`.
    if not has_end and not re.search(r"\.(\w+|\{[\w,]+\})$", text):
        text += _ANY
    if not has_start:
        text = ("**/" if "/" in text else _ANY) + text.lstrip("/")
    elif "/" not in text:
        text = "**/" + text
    *folders, name = re.sub(rf"{_ANY}[{_ANY}*]*|(?<![\\*])\*{_ANY}", _ANY, text).split("/")
    segments = ["**" if folder == _ANY else folder for folder in folders]
    if name.startswith(_ANY) and segments[-1:] != ["**"]:
        segments.append("**")
    return "/".join([*segments, name]).replace(_ANY, "*").replace("**/**/", "**/")


def _translated(tokens: list[str]) -> str:
    """The glob for a run of tokens whose parentheses are balanced."""
    groups: list[list[str]] = [[]]
    for token in tokens:
        atoms = groups[-1]
        if token in ("(", "(?:"):
            groups.append([])
        elif token == ")":
            choices = "".join(groups.pop())
            groups[-1].append(f"{{{choices}}}" if "," in atoms else choices)
        elif token == "|":
            atoms.append(",")
        elif atoms and (token in "*+?" or re.match(r"\{[0-9]", token)):
            atoms.append(_repeated(atoms.pop(), token))
        else:
            atoms.append(_atom(token))
    return "".join(groups[0]).replace(_BARE_DOT, ".")


def _atom(token: str) -> str:
    if token in _CLASSES:
        return _CLASSES[token]
    if len(token) > 2:
        return token.replace("[^", "[!", 1).replace(r"\d", "0-9").replace(r"\w", "[:alnum:]_")
    if token == ".":
        return _BARE_DOT
    return "\\," if token[-1] == "," else escape(token[-1])


def _repeated(atom: str, quantifier: str) -> str:
    if atom == _ANY:
        return atom  # The `?` of `.*?` only makes it lazy.
    if atom == _BARE_DOT and quantifier in "*+":
        return _ANY
    if atom == "?" and quantifier in "*+":
        return "*"
    if quantifier == "?":
        return f"{{{atom},}}"
    exactly = re.fullmatch(r"\{([0-9])\}", quantifier)
    if exactly:
        return atom * int(exactly[1]) if len(atom) < 20 else f"+({atom})"
    return f"?(+({atom}))" if quantifier == "*" or quantifier.startswith("{0") else f"+({atom})"

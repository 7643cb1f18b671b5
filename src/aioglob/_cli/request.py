"""Works out what the flags of the `aioglob` command ask for: a pattern, its roots and the library's options."""

import argparse
import os
import re
import stat
import sys
from typing import Any, NamedTuple

from aioglob._cli.terminal import Parser
from aioglob._model.options import FindOptions

_WATCH_OPTIONS = ("initial", "settle", "debounce", "patience", "poll_interval")
_ONLY_FOR_A_WATCH = (*_WATCH_OPTIONS, "since", "exec")
_NOT_FOR_A_WATCH = ("limit", "timeout", "order", "recent_within")

_PLAIN_FOLDERS = re.compile(r"[^*?\[{(\\!]*/")
"""Matches the folders before a pattern's first special character: `../src/` in `../src/*/a.py`."""
_OUTERMOST_FOLDER = re.compile(r"(?:\.\.?/)+|[^/]*/")
"""Matches `../../` in `../../src/`, and `/` in `/srv/app/`."""


class Request(NamedTuple):
    """What the command is to do."""

    pattern: str
    roots: list[str]
    """The roots as they were typed, since matches are printed under them."""
    options: dict[str, Any]
    """The keyword arguments for the library."""
    paths_to_explain: tuple[str, ...] = ()
    """The paths of `--why`. If there are any, nothing is searched."""

    def options_without(self, *names: str) -> dict[str, Any]:
        """The options for a method of the library that does not take all of them."""
        return {name: value for name, value in self.options.items() if name not in names}

    def options_among(self, *names: str) -> dict[str, Any]:
        """The options for a method of the library that takes only a few of them."""
        return {name: value for name, value in self.options.items() if name in names}


def read_request(parser: Parser, flags: argparse.Namespace) -> Request:
    """Work out what the flags ask for, or exit with a message."""
    if flags.why:
        return _explanation_request(flags)
    pattern = flags.pattern
    roots = flags.roots
    if "extensions" in flags:  # `aioglob -e py src` has no pattern, so its first word is a root.
        if pattern is None:
            pattern = "**"
        elif os.path.isdir(pattern):
            roots = [pattern, *roots]
            pattern = "**"
    if pattern is None:
        parser.error("a PATTERN is needed")
    _refuse_misplaced_flags(parser, flags)

    request = Request(pattern, roots or ["."], _library_options(flags))
    if roots or "path" in request.options:
        return request
    return _with_root_from_pattern(request, has_deny_rules=bool(flags.deny))


def _refuse_misplaced_flags(parser: Parser, flags: argparse.Namespace) -> None:
    """Exit with a message if a flag does not fit the others."""
    misplaced = _NOT_FOR_A_WATCH if flags.watch else _ONLY_FOR_A_WATCH
    complaint = "does not work with --watch" if flags.watch else "needs --watch"
    for name in misplaced:
        if getattr(flags, name, None) is not None:
            flag = "--no-initial" if name == "initial" else "--" + name.replace("_", "-")
            parser.error(f"{flag} {complaint}")
    if flags.since and not flags.exec and _is_output_a_pipe():
        parser.error("--since cannot tell whether the reader of a pipe has handled a file, so use --exec COMMAND")


def _is_output_a_pipe() -> bool:
    mode = os.fstat(sys.stdout.fileno()).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _library_options(flags: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given and that the library takes under the same names."""
    names = (*FindOptions.__annotations__, *_WATCH_OPTIONS)
    options = {name: getattr(flags, name) for name in names if name in flags}
    if flags.unrestricted:
        options |= {"respect_git_ignore": False, "respect_skip_dirs": False}
    return options


def _is_inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. No link is resolved."""
    path_with_separator = os.path.join(os.path.abspath(path), "")
    folder_with_separator = os.path.join(os.path.abspath(folder), "")
    return path_with_separator.startswith(folder_with_separator)


def _with_root_from_pattern(request: Request, has_deny_rules: bool) -> Request:
    """Give a root to a pattern that leaves the current folder: `../src/*.py` becomes `*.py` in the root `../src/`."""
    pattern = request.pattern.replace(os.sep, "/")
    if pattern.startswith("~/") and not os.path.lexists("~"):
        pattern = os.path.expanduser("~").replace(os.sep, "/") + pattern[1:]
    plain_folders = _PLAIN_FOLDERS.match(pattern)
    if not plain_folders or _is_inside(plain_folders[0], "."):
        return request
    root = plain_folders[0]
    if has_deny_rules:  # Deny rules apply from the root down, so the root must not lie inside a folder that they deny.
        outermost = _OUTERMOST_FOLDER.match(root)
        assert outermost  # The root ends in a slash.
        root = outermost[0]
    return request._replace(pattern=pattern.removeprefix(root) or ".", roots=[root])


def _has_wildcard(word: str) -> bool:
    return "*" in word or "?" in word


def _explanation_request(flags: argparse.Namespace) -> Request:
    """Sort the words of a command with `--why` into paths to explain and roots.

    After a search that missed a file, people add `--why PATH` to the same command, before or after its pattern and
    roots. So any word but the first after `--why` may be a path, a root, or a pattern that is to be dropped.
    """
    first_path, *other_words = flags.why
    paths = [first_path]
    roots = []
    for word in other_words:
        holds_first_path = _is_inside(first_path, word) or os.path.lexists(os.path.join(word, first_path))
        if os.path.isdir(word) and (holds_first_path or not _is_inside(word, ".")):
            roots.append(word)
        elif not _has_wildcard(word) or os.path.lexists(word):
            paths.append(word)
    # In `aioglob src --why a.py`, the parser has taken the root for the pattern.
    if flags.pattern and not _has_wildcard(flags.pattern) and not os.path.isfile(flags.pattern):
        roots.append(flags.pattern)
    roots += flags.roots
    options = {"respect_search_rules": "respect_search_rules" in flags}
    return Request(pattern="", roots=roots or ["."], options=options, paths_to_explain=tuple(paths))

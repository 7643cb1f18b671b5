"""The flags of the `aioglob` command, and what they mean for the search."""

import argparse
import os
import re
import stat
import sys
import time
from datetime import datetime
from typing import Any, NamedTuple, get_args

from aioglob._cli.command import Command
from aioglob._cli.terminal import Parser, new_parser
from aioglob._model.options import FindOptions, Kind, Order

_EXAMPLES = """\
examples (quote patterns, or the shell expands them):
  aioglob '**/*.py'                        every Python file that git would list
  aioglob -e ts -e tsx web api -E dist     by extension, in two roots, leaving out dist
  aioglob '**' --order newest --limit 10   the ten newest files
  aioglob 'node_modules/react/*.js'        an ignored folder is searched if you name it
  aioglob '**/*.csv' incoming -u --watch   the files that exist, then each change
  aioglob --why build/out.js               which rule hides this file?

exit status: 0 matches, 1 none, 2 error or timeout"""

_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_WATCH_OPTIONS = ("initial", "settle", "debounce", "patience", "poll_interval")
_PIPES = (stat.S_IFIFO, stat.S_IFSOCK)
_NOT_FOR_A_WATCH = ("limit", "timeout", "order", "recent_within")


def _size(text: str) -> int:
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?", text.lower())
    if not parts:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500, 10k or 1.5M")
    return int(float(parts[1]) * _BYTES[parts[2] or ""])


def _moment(text: str) -> float:
    age = re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text)
    if age:
        return time.time() - float(age[1]) * _SECONDS[age[2]]
    if re.fullmatch(r"\d{9,}(\.\d+)?", text):
        return float(text)
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        wanted = "an age such as 2h, a date such as 2026-01-31, or a timestamp"
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}") from None


def make_parser() -> Parser:
    """The command's parser. An option that is not given is left out, so that the library's default holds."""
    parser = new_parser("aioglob", "Find files by glob pattern, as git sees them.", _EXAMPLES)
    add = parser.add_argument
    add("pattern", nargs="?", metavar="PATTERN", help="'*.py' is the top level only, '**/*.py' any depth")
    add("roots", nargs="*", default=[], metavar="ROOT", help="folders to search (default: the current one)")

    add = parser.add_argument_group("query", argument_default=argparse.SUPPRESS).add_argument
    add("-e", "--extension", dest="extensions", action="append", metavar="EXT", help="only this extension (repeatable)")
    add("--path", action="append", metavar="DIR", help="search this folder of the roots (repeatable)")
    add("-E", "--exclude", action="append", metavar="GLOB", help="leave these out (repeatable)")
    add("-s", "--case-sensitive", action="store_true", help="tell upper from lower case")
    add("--no-hidden", dest="hidden", action="store_false", help="wildcards skip dot names")
    add("-I", "--no-git-ignore", dest="respect_git_ignore", action="store_false", help="list what git ignores too")
    add("--no-skip-dirs", dest="respect_skip_dirs", action="store_false", help="enter node_modules and the like")
    add("-u", "--unrestricted", action="store_true", default=False, help="both of the above")
    add("--search-rules", dest="respect_search_rules", action="store_true", help="also apply .ignore and the like")
    add("--kind", choices=get_args(Kind), help="what to list (default: file)")
    add("-d", "--max-depth", type=int, metavar="N", help="1 is the searched folder's own entries")
    add("-L", "--follow-symlinks", action="store_true", help="enter links to folders inside the roots")
    add("--min-size", type=_size, metavar="SIZE", help="at least this large: 500, 10k, 1.5M")
    add("--max-size", type=_size, metavar="SIZE", help="at most this large")
    add("--modified-after", type=_moment, metavar="WHEN", help="an age such as 2h, a date, or a timestamp")
    add("--modified-before", type=_moment, metavar="WHEN", help="likewise")
    add("-n", "--limit", type=int, metavar="N", help="list at most N matches")
    add("--timeout", type=float, metavar="SECONDS", help="stop after this long")
    add("--order", choices=get_args(Order), help="rank the matches (default: none, which streams them)")
    add("--recent-within", type=float, metavar="SECONDS", help="what counts as recent (default: a day)")
    add("--stat", action="store_true", help="show each match's size and time")

    add = parser.add_argument_group("watching", argument_default=argparse.SUPPRESS).add_argument
    add("--watch", action="store_true", default=False, help="print changes as they come, until interrupted")
    add("--no-initial", dest="initial", action="store_false", help="leave out the files that already exist")
    add("--since", default=None, metavar="FILE", help="resume from the checkpoint in FILE, and keep it up to date")
    add("--exec", type=Command.parse, default=None, metavar="COMMAND", help="run this on each added or modified file")
    add(
        "--settle", type=float, metavar="SECONDS", help="quiet time if no writer was seen (default: 2; 0 holds nothing)"
    )
    add("--debounce", type=float, metavar="SECONDS", help="quiet time after a file is closed (default: 0.05)")
    add("--patience", type=float, metavar="SECONDS", help="quiet time for a file that stays open (default: 300)")
    add(
        "--poll-interval",
        type=float,
        metavar="SECONDS",
        help="for folders without events (default: 1, or more if slow)",
    )

    add = parser.add_argument_group("scanner").add_argument
    add("--deny", action="append", default=[], metavar="RULE", help="hide by a gitignore rule (repeatable)")
    add(
        "--ignore-file",
        action="append",
        default=[],
        metavar="NAME",
        help="hide by the rules in files of this name, such as .mcpignore (repeatable)",
    )
    add("--workers", type=int, metavar="N", help="most reader threads")

    output = parser.add_argument_group("output")
    formats = output.add_mutually_exclusive_group()
    formats.add_argument("-0", "--null", action="store_true", help="end each path with NUL, for xargs -0")
    formats.add_argument("--json", action="store_true", help="one JSON object a line")
    output.add_argument("--stats", action="store_true", help="report the work done on standard error")
    output.add_argument(
        "--why", nargs="+", action="extend", metavar="PATH", help="say why each PATH is visible or hidden"
    )
    return parser


class Request(NamedTuple):
    """What the command is to do."""

    pattern: str
    roots: list[str]
    """As they were typed, since matches are printed under them."""
    options: dict[str, Any]
    """The keyword arguments for the library."""
    paths_to_explain: tuple[str, ...] = ()


def read_request(parser: Parser, flags: argparse.Namespace) -> Request:
    """Work out what was meant, or exit with a message."""
    given = vars(flags)
    if flags.why:
        return _explanation_request(flags)
    pattern, roots = flags.pattern, flags.roots
    if "extensions" in given and (pattern is None or os.path.isdir(pattern)):
        pattern, roots = "**", [*filter(None, [pattern]), *roots]
    if pattern is None:
        parser.error("a PATTERN is needed")
    misplaced = _NOT_FOR_A_WATCH if flags.watch else (*_WATCH_OPTIONS, "since", "exec")
    for name in [name for name in misplaced if given.get(name) is not None]:
        flag = "--no-initial" if name == "initial" else "--" + name.replace("_", "-")
        parser.error(f"{flag} {'does not work with' if flags.watch else 'needs'} --watch")
    if flags.since and not flags.exec and stat.S_IFMT(os.fstat(sys.stdout.fileno()).st_mode) in _PIPES:
        parser.error("--since cannot tell whether the reader of a pipe has handled a file, so use --exec COMMAND")

    options = {name: given[name] for name in (*FindOptions.__annotations__, *_WATCH_OPTIONS) if name in given}
    if flags.unrestricted:
        options |= {"respect_git_ignore": False, "respect_skip_dirs": False}
    if not roots and "path" not in options:
        pattern, roots = _with_its_own_root(pattern, has_deny_rules=bool(flags.deny))
    return Request(pattern, roots or ["."], options)


def _is_inside(path: str, folder: str) -> bool:
    return os.path.join(os.path.abspath(path), "").startswith(os.path.join(os.path.abspath(folder), ""))


def _with_its_own_root(pattern: str, has_deny_rules: bool) -> tuple[str, list[str]]:
    """A pattern that leaves the current folder gets its leading plain folders as its root."""
    text = pattern.replace(os.sep, "/")
    if text.startswith("~/") and not os.path.lexists("~"):
        text = os.path.expanduser("~").replace(os.sep, "/") + text[1:]
    plain = re.match(r"[^*?\[{(\\!]*/", text)
    if not plain or _is_inside(plain[0], "."):
        return pattern, []
    root = plain[0]
    if has_deny_rules:  # Rules apply from the root down, so the root must not lie inside what they deny.
        root = re.match(r"(?:\.\.?/)+|[^/]*/", root)[0]  # type: ignore[index]
    return text[len(root) :] or ".", [root]


def _explanation_request(flags: argparse.Namespace) -> Request:
    """Tell paths from roots. After a search that missed, people add `--why` to the same command, pattern and all."""
    first, *others = flags.why
    paths, roots = [first], []
    for word in others:
        holds_first = _is_inside(first, word) or os.path.lexists(os.path.join(word, first))
        if os.path.isdir(word) and (holds_first or not _is_inside(word, ".")):
            roots.append(word)
        elif not set(word) & set("*?") or os.path.lexists(word):
            paths.append(word)
    if flags.pattern and not set(flags.pattern) & set("*?") and not os.path.isfile(flags.pattern):
        roots.append(flags.pattern)
    options = {"respect_search_rules": "respect_search_rules" in flags}
    return Request("", [*roots, *flags.roots] or ["."], options, paths_to_explain=tuple(paths))

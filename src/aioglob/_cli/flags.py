"""The flags of the `aioglob` command. `request.py` works out what they ask for together."""

import argparse
import re
import time
from datetime import datetime
from typing import get_args

from aioglob._cli.command import Command
from aioglob._cli.terminal import Parser, new_parser
from aioglob._model.options import Kind, Order

_EXAMPLES = """\
examples (quote patterns, or the shell expands them):
  aioglob '**/*.py'                        every Python file that git would list
  aioglob -e ts -e tsx web api -E dist     by extension, in two roots, leaving out dist
  aioglob '**' --order newest --limit 10   the ten newest files
  aioglob 'node_modules/react/*.js'        an ignored folder is searched if you name it
  aioglob '**/*.csv' incoming -u --watch   the files that exist, then each change
  aioglob --why build/out.js               which rule hides this file?

exit status: 0 matches, 1 none, 2 error or timeout"""

_BYTES_PER_UNIT = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _size(text: str) -> int:
    """Read a size such as `500`, `10k` or `1.5 MiB` as a number of bytes."""
    size = re.fullmatch(r"(?P<number>\d+(?:\.\d+)?) ?(?:(?P<unit>[kmgt])i?)?b?", text.lower())
    if not size:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500, 10k or 1.5M")
    return int(float(size["number"]) * _BYTES_PER_UNIT[size["unit"] or ""])


def _moment(text: str) -> float:
    """Read an age such as `2h`, a timestamp, or an ISO date as seconds since 1970."""
    age = re.fullmatch(r"(?P<number>\d+(?:\.\d+)?)(?P<unit>[smhdw])", text)
    if age:
        return time.time() - float(age["number"]) * _SECONDS_PER_UNIT[age["unit"]]
    if re.fullmatch(r"\d{9,}(\.\d+)?", text):  # Eight digits are a date, as in 20260131.
        return float(text)
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        wanted = "an age such as 2h, a date such as 2026-01-31, or a timestamp"
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}") from None


def make_parser() -> Parser:
    """Make the command's parser.

    A flag that stands for an option of the library has that option's name as its `dest`. If such a flag is not given,
    `argparse.SUPPRESS` leaves it out of the parsed flags, so that the library's default holds.
    """
    parser = new_parser("aioglob", "Find files by glob pattern, as git sees them.", _EXAMPLES)
    add = parser.add_argument
    add("pattern", nargs="?", metavar="PATTERN", help="'*.py' is the top level only, '**/*.py' any depth")
    add("roots", nargs="*", default=[], metavar="ROOT", help="folders to search (default: the current one)")
    _add_query_flags(parser)
    _add_watch_flags(parser)
    _add_scanner_flags(parser)
    _add_output_flags(parser)
    return parser


def _add_query_flags(parser: Parser) -> None:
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


def _add_watch_flags(parser: Parser) -> None:
    add = parser.add_argument_group("watching", argument_default=argparse.SUPPRESS).add_argument
    add("--watch", action="store_true", default=False, help="print changes as they come, until interrupted")
    add("--no-initial", dest="initial", action="store_false", help="leave out the files that already exist")
    add("--since", default=None, metavar="FILE", help="resume from the checkpoint in FILE, and keep it up to date")
    add(
        "--exec",
        type=Command.parse,
        default=None,
        metavar="COMMAND",
        help="run this on each added or modified file, whose path is the word {} or comes last",
    )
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


def _add_scanner_flags(parser: Parser) -> None:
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


def _add_output_flags(parser: Parser) -> None:
    output = parser.add_argument_group("output")
    formats = output.add_mutually_exclusive_group()
    formats.add_argument("-0", "--null", action="store_true", help="end each path with NUL, for xargs -0")
    formats.add_argument("--json", action="store_true", help="one JSON object a line")
    output.add_argument("--stats", action="store_true", help="report the work done on standard error")
    output.add_argument(
        "--why", nargs="+", action="extend", metavar="PATH", help="say why each PATH is visible or hidden"
    )

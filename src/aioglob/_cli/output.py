"""Formats and writes the `aioglob` command's output."""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from itertools import islice

from aioglob._cli import system
from aioglob._cli.request import Request
from aioglob._cli.terminal import ERASE_LINE, write_to_log
from aioglob._model.match import Match
from aioglob._model.text import printable

_SECONDS_BEFORE_STATUS = 0.5
_SECONDS_BETWEEN_STATUSES = 0.1
_MATCHES_PER_WRITE = 4096


def warn(message: str) -> None:
    """Write one line to standard error."""
    write_to_log(f"aioglob: {printable(message)}\n")


def _prefix_for(typed_root: str) -> str:
    """What to print before the relative paths of a root, so that they can be opened from the current folder."""
    if not os.path.lexists(typed_root):
        typed_root = os.path.expanduser(typed_root)
    folder = os.path.normpath(typed_root)
    return "" if folder == "." else os.path.join(folder, "")


def _size_and_time(match: Match) -> str:
    """The two columns of `--stat`, each with a tab after it."""
    if match.size is None or match.mtime is None:
        return "-\t-\t"
    try:
        return f"{match.size}\t{datetime.fromtimestamp(match.mtime).isoformat(timespec='seconds')}\t"
    except (OverflowError, OSError, ValueError):  # The time is out of the range of `datetime`.
        return f"{match.size}\t{match.mtime}\t"


def _json_lines(batch: list[Match], paths: list[str], change: str | None) -> list[str]:
    """One JSON object for each match, with its path as the command shows it."""
    rows = []
    for match, path in zip(batch, paths, strict=True):
        row = match.as_dict()
        row["path"] = path
        if change:
            row = {"change": change} | row
        rows.append(row)
    # One call of `dumps` for all rows is three times as fast as one call for each row. NUL stands in for the comma,
    # because JSON escapes every NUL in a name. So `}`, NUL, `{` occurs between two rows and nowhere else.
    array = json.dumps(rows, separators=("\0", ": "))
    without_brackets = array[1:-1]
    one_row_a_line = without_brackets.replace("}\0{", "}\n{")
    return one_row_a_line.replace("\0", ", ").split("\n")


class Output:
    """Writes matches to standard output, and shows a status line on standard error between the writes.

    `write` takes bytes and returns how many it has written. `absolute_roots` are the request's roots, in their order.
    """

    def __init__(
        self,
        write: Callable[[bytes], Awaitable[int]],
        flags: argparse.Namespace,
        request: Request,
        absolute_roots: Iterable[str],
    ) -> None:
        self._write = write
        self._flags = flags
        self._prefixes = {root: _prefix_for(typed) for root, typed in zip(absolute_roots, request.roots, strict=True)}
        self._shows_size_and_time = request.options.get("stat", False)
        self._is_terminal = sys.stdout.isatty()
        self._is_status_shown = False
        self._is_writing = False
        self.count = 0
        """How many matches have been written."""
        self.has_escaped_a_name = False
        """Whether some path was written with escapes, and so cannot be opened as it is shown."""

    async def write(self, text: str) -> None:
        """Write to standard output, without blocking the loop on a full pipe."""
        self.erase_status()
        self._is_writing = True
        unwritten = os.fsencode(text)
        try:
            while unwritten:
                written = await self._write(unwritten)
                unwritten = unwritten[written:]
        except OSError as error:
            if system.is_closed_pipe_in_disguise(error):
                raise BrokenPipeError from error
            raise
        self._is_writing = False

    async def write_matches(self, matches: Iterable[Match], change: str | None = None) -> None:
        """Write a line for each match. A watch also passes the kind of `change`, such as "added"."""
        line_end = "\0" if self._flags.null else "\n"
        remaining = iter(matches)
        while batch := list(islice(remaining, _MATCHES_PER_WRITE)):
            self.count += len(batch)
            await self.write(line_end.join(self._lines(batch, change)) + line_end)

    def _lines(self, batch: list[Match], change: str | None) -> list[str]:
        paths = [self._prefixes[match.root] + match.relative.replace("/", os.sep) for match in batch]
        # Another program would take a path that starts with a dash for an option.
        paths = [os.path.join(".", path) if path[0] == "-" else path for path in paths]
        if self._flags.json:
            return _json_lines(batch, paths, change)
        lines = paths if self._flags.null else self._escaped(paths)
        if self._shows_size_and_time:
            lines = [_size_and_time(match) + line for match, line in zip(batch, lines, strict=True)]
        if change:
            lines = [f"{change}\t{line}" for line in lines]
        return lines

    def _escaped(self, paths: list[str]) -> list[str]:
        """Escape what a terminal would act on. A program gets each path byte for byte, unless it has a line break."""
        if "".join(paths).isprintable():
            return paths
        shown = [printable(path) if self._is_terminal or "\n" in path or "\r" in path else path for path in paths]
        if shown != paths:
            self.has_escaped_a_name = True
        return shown

    async def show_status(self, status: Callable[[], str]) -> None:
        """If standard error is a terminal, keep the status line up to date until this coroutine is cancelled."""
        await asyncio.sleep(_SECONDS_BEFORE_STATUS)
        while sys.stderr.isatty():
            if not self._is_writing:
                write_to_log(f"{ERASE_LINE}searching... {status()}")
                self._is_status_shown = True
            await asyncio.sleep(_SECONDS_BETWEEN_STATUSES)

    def erase_status(self) -> None:
        """Take the status line off the terminal."""
        if self._is_status_shown:
            write_to_log(ERASE_LINE)
            self._is_status_shown = False

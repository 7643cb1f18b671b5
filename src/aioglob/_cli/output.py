"""Formats and writes the `aioglob` command's output."""

import argparse
import asyncio
import errno
import json
import os
import sys
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from itertools import islice

from aioglob._cli.flags import Request
from aioglob._cli.terminal import ERASE_LINE
from aioglob._model.match import Match
from aioglob._model.text import printable

_QUIET_SECONDS = 0.5
_MATCHES_PER_WRITE = 4096


def warn(message: str) -> None:
    """Write one line to standard error."""
    print(f"aioglob: {printable(message)}", file=sys.stderr)


def _usable(root: str) -> str:
    return os.path.normpath(root if os.path.lexists(root) else os.path.expanduser(root))


def _size_and_time(match: Match) -> str:
    if match.size is None or match.mtime is None:
        return "-\t-\t"
    try:
        return f"{match.size}\t{datetime.fromtimestamp(match.mtime).isoformat(timespec='seconds')}\t"
    except (OverflowError, OSError, ValueError):  # No calendar holds this time.
        return f"{match.size}\t{match.mtime}\t"


def _json_lines(batch: list[Match], paths: list[str], change: str | None) -> list[str]:
    """One JSON object for each match, with its path as the command shows it."""
    rows = []
    for match, path in zip(batch, paths, strict=True):
        row = match.as_dict()
        row["path"] = path
        rows.append({"change": change} | row if change else row)
    # One call for all rows is three times as fast as one for each. JSON escapes every NUL in a name, so with NUL as
    # the separator it is safe to tell the rows apart afterwards.
    text = json.dumps(rows, separators=("\0", ": "))[1:-1]
    return text.replace("}\0{", "}\n{").replace("\0", ", ").split("\n")


class Output:
    """Writes matches, and shows a progress line while none come. `roots` are the request's, made absolute."""

    def __init__(
        self,
        write: Callable[[bytes], Awaitable[int]],
        flags: argparse.Namespace,
        request: Request,
        roots: Iterable[str],
    ) -> None:
        self._write = write
        self._flags = flags
        typed = dict(zip(roots, map(_usable, request.roots), strict=True))
        self._prefixes = {root: "" if text == "." else os.path.join(text, "") for root, text in typed.items()}
        self._shows_stats = request.options.get("stat", False)
        self._is_terminal = sys.stdout.isatty()
        self._shows_progress = False
        self._is_writing = False
        self.count = 0
        self.escaped_a_name = False

    async def write(self, text: str) -> None:
        """Write to standard output, without blocking the loop on a full pipe."""
        self.erase_progress()
        self._is_writing = True
        rest = os.fsencode(text)
        try:
            while rest:
                rest = rest[await self._write(rest) :]
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # That is Windows' word for a closed pipe.
                raise BrokenPipeError from error
            raise
        self._is_writing = False

    async def matches(self, matches: Iterable[Match], change: str | None = None) -> None:
        """Write matches. A watch gives the kind of change too."""
        remaining = iter(matches)
        end = "\0" if self._flags.null else "\n"
        for batch in iter(lambda: list(islice(remaining, _MATCHES_PER_WRITE)), []):
            self.count += len(batch)
            await self.write(end.join([*self._lines(batch, change), ""]))

    def _lines(self, batch: list[Match], change: str | None) -> list[str]:
        paths = [self._prefixes[match.root] + match.relative.replace("/", os.sep) for match in batch]
        paths = [os.path.join(".", path) if path[0] == "-" else path for path in paths]
        if self._flags.json:
            return _json_lines(batch, paths, change)
        if not self._flags.null and not "".join(paths).isprintable():
            # A program gets each name byte for byte, unless it would pass for two lines.
            shown = [printable(path) if self._is_terminal or "\n" in path or "\r" in path else path for path in paths]
            self.escaped_a_name |= shown != paths
            paths = shown
        if self._shows_stats:
            paths = [_size_and_time(match) + path for match, path in zip(batch, paths, strict=True)]
        return [f"{change}\t{path}" for path in paths] if change else paths

    async def show_progress(self, status: Callable[[], str]) -> None:
        """On a terminal, keep a line of status up to date until this is cancelled."""
        await asyncio.sleep(_QUIET_SECONDS)
        while sys.stderr.isatty():
            if not self._is_writing:
                print(f"{ERASE_LINE}searching... {status()}", end="", file=sys.stderr, flush=True)
                self._shows_progress = True
            await asyncio.sleep(0.1)

    def erase_progress(self) -> None:
        """Take the line of status away."""
        if self._shows_progress:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._shows_progress = False

"""The command of `--exec`: how it is read, started and ended."""

import argparse
import asyncio
import ntpath
import os
import re
import shlex
import shutil
import signal
import sys
from contextlib import suppress
from typing import NamedTuple

_SECONDS_TO_END = 5.0
"""How long a command gets to end before it is killed. Docker gives the whole container ten."""

_SPECIAL_TO_CMD = re.compile(r'[&|<>^%!"\x00-\x1f]')
_SPECIAL_TO_CMD_WITHOUT_QUOTES = re.compile(r"[(),;=\s]")


class Command(NamedTuple):
    """A program and its first arguments."""

    words: list[str]

    @classmethod
    def parse(cls, text: str) -> "Command":
        """Split a command into words and find its program. It raises `argparse.ArgumentTypeError`."""
        lexer = shlex.shlex(text, posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        if sys.platform == "win32":
            lexer.escape = ""  # Backslashes separate folders there.
        try:
            words = list(lexer)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{text!r} cannot be split into words: {error}") from None
        if not words:
            raise argparse.ArgumentTypeError("the command is empty")
        program = shutil.which(words[0])
        if not program:
            raise argparse.ArgumentTypeError(f"the program {words[0]} was not found, or is not executable")
        # On Windows only the whole name tells whether it is a batch file, and cmd.exe takes a slash for an option.
        return cls([os.path.abspath(program), *words[1:]] if sys.platform == "win32" else words)

    def describe(self, path: str) -> str:
        """The command line for a file, as messages show it."""
        return shlex.join([*self.words, path])

    async def start(self, path: str) -> asyncio.subprocess.Process:
        """Start it on a file, in a session of its own. It raises `OSError`, or `ValueError` for an unsafe name."""
        if sys.platform == "win32" and (character := special_to_cmd(self.words[0], path)):
            raise ValueError(f"cmd.exe would interpret the {character!r} in the path; use a program, not a batch file")
        return await asyncio.create_subprocess_exec(*self.words, path, start_new_session=True)


def special_to_cmd(program: str, path: str) -> str | None:
    """A character of a path that cmd.exe would act on, if a program of Windows runs through that.

    Python puts an argument in quotes only if it has a space, and no quoting keeps cmd.exe from expanding `%`.
    """
    name = ntpath.basename(program).lower()
    if name != "cmd.exe" and not name.endswith((".bat", ".cmd")):
        return None
    special = _SPECIAL_TO_CMD.search(path) or (None if " " in path else _SPECIAL_TO_CMD_WITHOUT_QUOTES.search(path))
    return special[0] if special else None


async def end(process: asyncio.subprocess.Process) -> None:
    """End a command. Except on Windows that includes its whole process group, since it is often a script."""
    if sys.platform == "win32":
        with suppress(ProcessLookupError):
            process.kill()
    else:
        # macOS refuses a signal to a group whose processes have all ended.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _SECONDS_TO_END)
                return
            os.killpg(process.pid, signal.SIGKILL)
    await process.wait()

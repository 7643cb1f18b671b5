"""The command of `--exec`: how its text is read, and how it is started on a file."""

import argparse
import asyncio
import shlex
import shutil
from typing import NamedTuple

from aioglob._cli import system


class Command(NamedTuple):
    """A program and its first arguments. A file's path is added as the last argument."""

    words: list[str]

    @classmethod
    def parse(cls, text: str) -> "Command":
        """Split a command into words and find its program. Raises `argparse.ArgumentTypeError` if either fails."""
        lexer = shlex.shlex(text, posix=True)
        lexer.whitespace_split = True
        lexer.commenters = ""
        lexer.escape = system.ESCAPE_CHARACTERS
        try:
            words = list(lexer)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{text!r} cannot be split into words: {error}") from None
        if not words:
            raise argparse.ArgumentTypeError("the command is empty")
        program, *arguments = words
        found_at = shutil.which(program)
        if not found_at:
            raise argparse.ArgumentTypeError(f"the program {program} was not found, or is not executable")
        return cls([system.program_to_start(program, found_at), *arguments])

    def describe(self, path: str) -> str:
        """The command line for a file, as messages show it."""
        return shlex.join([*self.words, path])

    async def start(self, path: str) -> asyncio.subprocess.Process:
        """Start the command on a file, in its own session. Raises `OSError`, or `ValueError` for an unsafe path."""
        system.refuse_unsafe_argument(self.words[0], path)
        return await asyncio.create_subprocess_exec(*self.words, path, start_new_session=True)

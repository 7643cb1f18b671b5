"""What the two commands share: one-line errors, the event loop, and a quiet exit on Ctrl-C."""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Coroutine
from typing import Any, NoReturn, TypeVar

import aioglob
from aioglob._model.text import printable

T = TypeVar("T")

ERASE_LINE = "\r\x1b[K"


class Parser(argparse.ArgumentParser):
    """A parser whose errors take one line."""

    def error(self, message: str) -> NoReturn:
        """Exit because the arguments are wrong."""
        self.fail(f"{message} (see --help)")

    def fail(self, error: object) -> NoReturn:
        """Exit with status 2, and say why."""
        if isinstance(error, OSError) and error.filename is not None:
            error = f"{error.filename}: {error.strerror}"
        self.exit(2, f"{self.prog}: {printable(str(error))}\n")


def new_parser(prog: str, description: str, epilog: str) -> Parser:
    """Make a parser that knows `--version`."""
    parser = Parser(prog, description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--version", action="version", version=f"{prog} {aioglob.__version__}")
    return parser


def exit_at_once_on_interrupt() -> None:
    """Make Ctrl-C end the process on the spot. An orderly exit would wait for a thread that is blocked on a pipe."""

    def leave(*_: object) -> None:
        if sys.stderr.isatty():
            os.write(2, ERASE_LINE.encode())
        os._exit(130)

    signal.signal(signal.SIGINT, leave)


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a command's coroutine on uvloop. Windows has no uvloop, and gets asyncio's own loop."""
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)

"""What the two commands share: one-line errors, and a quiet exit on Ctrl-C."""

import argparse
import os
import signal
import sys
from typing import NoReturn

from aioglob._model.text import printable

ERASE_LINE = "\r\x1b[K"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.fail(f"{message} (see --help)")

    def fail(self, error: object) -> NoReturn:
        if isinstance(error, OSError) and error.filename is not None:
            error = f"{error.filename}: {error.strerror}"
        self.exit(2, f"{self.prog}: {printable(str(error))}\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow to import

        print(parser.prog, version("aioglob"))
        parser.exit()


def new_parser(prog: str, description: str, epilog: str) -> Parser:
    parser = Parser(prog, description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version and exit"
    )
    return parser


def exit_at_once_on_interrupt() -> None:
    """An orderly exit would wait for a thread that is blocked on a pipe."""

    def leave(*_: object) -> None:
        if sys.stderr.isatty():
            os.write(2, ERASE_LINE.encode())
        os._exit(130)

    signal.signal(signal.SIGINT, leave)

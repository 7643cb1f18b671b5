"""What the two commands share: errors that take one line, and the handling of signals."""

import argparse
import asyncio
import os
import signal
import sys
from typing import NoReturn

import aioglob
from aioglob._cli import system
from aioglob._model.text import printable

ERASE_LINE = "\r\x1b[K"
"""Makes a terminal clear the line that the cursor is on."""

_STATUS_FOR_A_SIGNAL = 128
"""A shell reports an end by a signal as this status plus the signal's number."""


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
        os._exit(_STATUS_FOR_A_SIGNAL + signal.SIGINT)

    signal.signal(signal.SIGINT, leave)


def catch_interrupts() -> asyncio.Future[int]:
    """Keep Ctrl-C, SIGTERM and a closed terminal from ending the process.

    Returns a future whose result is the number of the first such signal.
    """
    loop = asyncio.get_running_loop()
    interrupted: asyncio.Future[int] = loop.create_future()

    def set_number(number: int) -> None:
        if not interrupted.done():
            interrupted.set_result(number)

    def on_signal(number: int, _frame: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(set_number, number)

    for number in system.INTERRUPTS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # `nohup` has SIGHUP ignored, and it must stay so.
            signal.signal(number, on_signal)
    return interrupted


def end_by_signal(number: int) -> int:
    """End the process by a signal that was caught earlier, because systemd takes such an end for a clean stop.

    For Ctrl-C, and if the process survives the signal, this returns the exit status that stands for the signal.
    """
    if number != signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)  # The first process of a container survives this.
    return _STATUS_FOR_A_SIGNAL + number

"""What the two commands share: one-line errors, the event loop, and the handling of signals."""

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

if sys.platform == "win32":
    _INTERRUPTS = (signal.SIGINT, signal.SIGBREAK)
else:
    _INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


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


def catch_interrupts() -> asyncio.Future[int]:
    """Keep Ctrl-C, SIGTERM and a closed terminal from ending the process. The future gets the first one's number."""
    loop = asyncio.get_running_loop()
    interrupted: asyncio.Future[int] = loop.create_future()

    def set_number(number: int) -> None:
        if not interrupted.done():
            interrupted.set_result(number)

    def on_signal(number: int, _frame: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(set_number, number)

    for number in _INTERRUPTS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # That is how `nohup` works.
            signal.signal(number, on_signal)
    return interrupted


def end_by(number: int) -> int:
    """End the process by a signal that was caught, which systemd takes for a clean stop. Ctrl-C gives a status."""
    if number != signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)  # This does nothing to the first process of a container.
    return 128 + number


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a command's coroutine on uvloop. Windows and PyPy have no uvloop, and get asyncio's own loop."""
    if sys.platform == "win32" or sys.implementation.name != "cpython":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)

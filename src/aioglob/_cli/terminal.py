"""What the two commands share: standard error, errors that take one line, and the handling of signals."""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NoReturn

import aioglob
from aioglob._cli import system
from aioglob._model.text import printable

ERASE_LINE = "\r\x1b[K"
"""Makes a terminal clear the line that the cursor is on."""

_STATUS_FOR_A_SIGNAL = 128
"""A shell reports an end by a signal as this status plus the signal's number."""


def make_sure_of_a_log() -> None:
    """If standard error was closed at the start, open the null device in its place.

    Otherwise the event loop would be given that descriptor, and libuv aborts when it closes such a descriptor.
    """
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115


def write_to_log(text: str) -> None:
    """Write to standard error. If its pipe is closed or its disk is full, the text is lost and the work goes on."""
    # Text that stayed in the buffer of `sys.stderr` would fail again at the exit, and turn the status into 120.
    with (
        suppress(OSError),
        open(sys.stderr.fileno(), "w", encoding=sys.stderr.encoding, errors="backslashreplace", closefd=False) as log,
    ):
        log.write(text)


class Parser(argparse.ArgumentParser):
    """A parser whose errors take one line."""

    def error(self, message: str) -> NoReturn:
        """Exit because the arguments are wrong."""
        self.fail(f"{message} (see --help)")

    def fail(self, error: object) -> NoReturn:
        """Exit with status 2, and say why."""
        if isinstance(error, OSError) and error.filename is not None:
            error = f"{error.filename}: {error.strerror}"
        write_to_log(f"{self.prog}: {printable(str(error))}\n")
        self.exit(2)


def new_parser(prog: str, description: str, epilog: str) -> Parser:
    """Make a parser that knows `--version`."""
    parser = Parser(prog, description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--version", action="version", version=f"{prog} {aioglob.__version__}")
    return parser


def exit_at_once_on_interrupt() -> None:
    """Make Ctrl-C end the process on the spot. An orderly exit would wait for a thread that is blocked on a pipe."""

    def leave(*_: object) -> None:
        if sys.stderr.isatty():
            write_to_log(ERASE_LINE)
        os._exit(_STATUS_FOR_A_SIGNAL + signal.SIGINT)

    signal.signal(signal.SIGINT, leave)


async def run_until_interrupted(work: Coroutine[Any, Any, None]) -> int:
    """Run endless work until Ctrl-C, SIGTERM or a closed terminal cancels it. Returns the number of that signal.

    Further signals do nothing, so that the work and the caller can clean up.
    """
    loop = asyncio.get_running_loop()
    working = asyncio.create_task(work)
    numbers: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        numbers.append(number)
        if len(numbers) == 1 and not loop.is_closed():
            loop.call_soon_threadsafe(working.cancel)

    for number in system.INTERRUPTS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # `nohup` has SIGHUP ignored, and it must stay so.
            signal.signal(number, on_signal)
    with suppress(asyncio.CancelledError):
        await working
    return numbers[0]


def end_by_signal(number: int) -> int:
    """End the process by a signal that was caught earlier, because systemd takes such an end for a clean stop.

    For Ctrl-C, and if the process survives the signal, this returns the exit status that stands for the signal.
    """
    if number != signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)  # The first process of a container survives this.
    return _STATUS_FOR_A_SIGNAL + number

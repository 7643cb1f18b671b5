"""The queue of `--exec`, which runs a command on one file after another, unattended.

A file is pending from its batch until its command has succeeded. So whatever goes wrong on the way, the checkpoint
has it come again at the next start.
"""

import asyncio
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aioglob._cli.command import Command, end
from aioglob._cli.output import warn
from aioglob._cli.progress import SAVE_INTERVAL, Progress
from aioglob._model.errors import OutsideRootError
from aioglob._model.match import Match
from aioglob._scanner import Scanner
from aioglob._watch.report.changes import Changes
from aioglob._watch.stream import Watch


class _Content(NamedTuple):
    """What shows that a file has been written."""

    size: int | None
    mtime: float | None


def _content_behind_links(matches: Sequence[Match]) -> dict[str, _Content]:
    """What the links among some matches lead to, by their paths. Their own sizes and times say nothing of that."""
    contents = {}
    for match in matches:
        with suppress(OSError):
            if match.is_symlink:
                status = os.stat(match)
                contents[match.path] = _Content(status.st_size, status.st_mtime)
    return contents


class Queue:
    """Runs a command on files until it is `interrupted`. If it `holds_back`, it passes over those that have changed."""

    def __init__(
        self, command: Command, scanner: Scanner, progress: Progress, interrupted: asyncio.Future[int], holds_back: bool
    ) -> None:
        self._command = command
        self._scanner = scanner
        self._progress = progress
        self._interrupted = interrupted
        self._holds_back = holds_back

    async def next_batch(self, changes: Watch) -> Changes | None:
        """Wait for a batch. There is none once the process is to end."""
        batch = asyncio.ensure_future(anext(changes))
        if await self._wait_for(batch):
            return batch.result()
        batch.cancel()
        await asyncio.gather(batch, return_exceptions=True)
        return None

    async def _wait_for(self, awaited: asyncio.Future[Any]) -> bool:
        """Wait, and meanwhile save what has been done. It gives False after an interrupt, with all of that saved."""
        while not (awaited.done() or self._interrupted.done()):
            await asyncio.wait([awaited, self._interrupted], timeout=SAVE_INTERVAL, return_when="FIRST_COMPLETED")
            await self._progress.save_if_due()
        if self._interrupted.done():
            await self._progress.save()
            return False
        return True

    async def work_off(self, batch: Changes, matches: Sequence[Match]) -> None:
        """Handle some files of a batch."""
        self._progress.begin(batch, pending=matches)
        behind_links = await asyncio.to_thread(_content_behind_links, matches)
        for match in matches:
            await self._progress.save_if_due()
            if self._interrupted.done():
                break
            if process := await self._start(match, behind_links.get(match.path, _Content(match.size, match.mtime))):
                await self._see_through(process, match)
        await self._progress.save()

    async def _start(self, match: Match, reported: _Content) -> asyncio.subprocess.Process | None:
        """Start the command on a file, unless the file is not to be handled now."""
        try:
            if reason := await self._reason_to_keep_out(match):
                warn(f"passing over {match.path}: it is a link that leads {reason}")
                self._progress.mark_as_handled(match)
                return None
            # A later batch reports a file that has gone or changed. Until then it stays pending.
            if not await asyncio.to_thread(self._is_as_reported, match, reported):
                return None
            return await self._command.start(match.path)
        except (OSError, ValueError) as error:
            warn(f"{self._command.describe(match.path)} was not run: {getattr(error, 'strerror', None) or error}")
            return None

    async def _reason_to_keep_out(self, match: Match) -> str | None:
        """Where a file leads if the command must not read it. It may have become a link since its batch."""
        real = await asyncio.to_thread(os.path.realpath, match.path)
        try:
            is_denied = real != match.path and (await self._scanner.explain(real)).reason == "denied"
        except OutsideRootError:
            return "outside the roots"
        return "to something denied" if is_denied else None

    def _is_as_reported(self, match: Match, reported: _Content) -> bool:
        try:
            status = os.stat(match)
        except (FileNotFoundError, NotADirectoryError):
            return False
        is_unchanged = _Content(status.st_size, status.st_mtime) == reported
        return is_unchanged or not self._holds_back or stat.S_ISDIR(status.st_mode)

    async def _see_through(self, process: asyncio.subprocess.Process, match: Match) -> None:
        ended = asyncio.create_task(process.wait())
        try:
            # After an interrupt not even a status of 0 shows that its work is done, since it may have had one too.
            if not await self._wait_for(ended):
                return
            if process.returncode:
                warn(f"{self._command.describe(match.path)} failed with status {process.returncode}")
            else:
                self._progress.mark_as_handled(match)
        finally:
            if not ended.done():
                await end(process)

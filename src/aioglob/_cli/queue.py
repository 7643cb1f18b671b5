"""The queue of `--exec`, which runs a command on one file after another, unattended.

A file is *pending* from the batch that reports it until its command has succeeded. The checkpoint records that, so
whatever goes wrong in between, the file is reported again at the next start.
"""

import asyncio
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aioglob._cli import system
from aioglob._cli.command import Command
from aioglob._cli.output import warn
from aioglob._cli.progress import SAVE_INTERVAL, Progress
from aioglob._model.errors import OutsideRootError
from aioglob._model.match import Match
from aioglob._scanner import Scanner
from aioglob._watch.report.changes import Changes
from aioglob._watch.stream import Watch


class _Version(NamedTuple):
    """The size and time of a file. If either changes, the file has been written."""

    size: int | None
    mtime: float | None


def _versions_behind_links(matches: Sequence[Match]) -> dict[str, _Version]:
    """The version of each link's target, by the link's path. A link's own size and time say nothing of its target."""
    versions = {}
    for match in matches:
        if match.is_symlink:
            with suppress(OSError):
                status = os.stat(match)
                versions[match.path] = _Version(status.st_size, status.st_mtime)
    return versions


class Queue:
    """Runs a command on one file after another, until the future `interrupted` is done.

    With `skips_changed_files`, the command is not run on a file that has been written since its batch.
    """

    def __init__(
        self,
        command: Command,
        scanner: Scanner,
        progress: Progress,
        interrupted: asyncio.Future[int],
        skips_changed_files: bool,
    ) -> None:
        self._command = command
        self._scanner = scanner
        self._progress = progress
        self._interrupted = interrupted
        self._skips_changed_files = skips_changed_files

    async def next_batch(self, changes: Watch) -> Changes | None:
        """Wait for the watch's next batch. Returns None after an interrupt."""
        batch = asyncio.ensure_future(anext(changes))
        if await self._wait_for(batch):
            return batch.result()
        batch.cancel()
        await asyncio.gather(batch, return_exceptions=True)
        return None

    async def _wait_for(self, awaited: asyncio.Future[Any]) -> bool:
        """Wait for a future, and save the progress meanwhile. After an interrupt, save at once and return False."""
        while not (awaited.done() or self._interrupted.done()):
            await asyncio.wait([awaited, self._interrupted], timeout=SAVE_INTERVAL, return_when="FIRST_COMPLETED")
            await self._progress.save_if_due()
        if self._interrupted.done():
            await self._progress.save()
            return False
        return True

    async def handle(self, batch: Changes) -> None:
        """Run the command on each file that a batch has added or modified."""
        matches = [*batch.added, *batch.modified]
        self._progress.begin(batch, pending=matches)
        behind_links = await asyncio.to_thread(_versions_behind_links, matches)
        for match in matches:
            await self._progress.save_if_due()
            if self._interrupted.done():
                break
            reported = behind_links.get(match.path, _Version(match.size, match.mtime))
            process = await self._start(match, reported)
            if process:
                await self._wait_for_command(process, match)
        await self._progress.save()

    async def _start(self, match: Match, reported: _Version) -> asyncio.subprocess.Process | None:
        """Start the command on a file. Returns None if the file is passed over, or the command cannot be started."""
        try:
            destination = await self._forbidden_destination(match)
            if destination:
                warn(f"passing over {match.path}: it is a link that leads {destination}")
                self._progress.mark_as_handled(match)
                return None
            if not await asyncio.to_thread(self._is_ready, match, reported):
                return None  # The file stays pending, until a later batch reports it as removed or modified.
            return await self._command.start(match.path)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            warn(f"{self._command.describe(match.path)} was not run: {cause}")
            return None

    async def _forbidden_destination(self, match: Match) -> str | None:
        """If a file is a link to something that the command must not read, say where it leads, in words for a message.

        `match.is_symlink` is not asked, because the file may have become a link since its batch.
        """
        real_path = await asyncio.to_thread(os.path.realpath, match.path)
        if real_path == match.path:
            return None
        try:
            explanation = await self._scanner.explain(real_path)
        except OutsideRootError:
            return "outside the roots"
        return "to something denied" if explanation.reason == "denied" else None

    def _is_ready(self, match: Match, reported: _Version) -> bool:
        """Whether a file still exists, and is not to be skipped for having changed since its batch."""
        try:
            status = os.stat(match)
        except (FileNotFoundError, NotADirectoryError):
            return False
        if not self._skips_changed_files or stat.S_ISDIR(status.st_mode):
            return True
        return _Version(status.st_size, status.st_mtime) == reported

    async def _wait_for_command(self, process: asyncio.subprocess.Process, match: Match) -> None:
        """Wait for a file's command, and note how it ended. After an interrupt or an error, end the command."""
        ended = asyncio.create_task(process.wait())
        try:
            # The command may have got the same interrupt, so after one not even status 0 shows that its work is done.
            if not await self._wait_for(ended):
                return
            if process.returncode:
                warn(f"{self._command.describe(match.path)} failed with status {process.returncode}")
            else:
                self._progress.mark_as_handled(match)
        finally:
            if not ended.done():
                await system.end_process(process)

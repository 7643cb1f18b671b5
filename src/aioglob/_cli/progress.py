"""How far a watch of the `aioglob` command has got, and the `--since` file in which that is saved."""

import asyncio
import os
import time
from collections.abc import Iterable
from contextlib import suppress

import aiofiles
import aiofiles.os

from aioglob._cli.output import warn
from aioglob._model.match import Match
from aioglob._watch.report.changes import Changes

SAVE_INTERVAL = 1.0
"""The least number of seconds between two saves within a batch."""
_INTERVAL_PER_SAVING_TIME = 4
"""A checkpoint of very many files is slow to write, so the interval is at least this many times as long as a save."""


class Progress:
    """The watch's last batch, and its *pending* files: the reported files that have yet to be handled.

    Both are saved as a checkpoint in the file `path`. Without a `path`, nothing is saved.
    """

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._batch: Changes | None = None
        self._pending: dict[str, Match] = {}
        self._is_saved = True
        self._has_tried_to_save = False
        self._is_failing = False
        self._next_save = 0.0

    async def load(self) -> bytes | None:
        """The checkpoint of an earlier run, if there is one."""
        if self._path:
            with suppress(FileNotFoundError):  # Any other failure must not pass for a first run.
                async with aiofiles.open(self._path, "rb") as stored:
                    return await stored.read()
        return None

    def begin(self, batch: Changes, pending: Iterable[Match] = ()) -> None:
        """Go on to a batch. The files in `pending` become pending, and the files that the batch removes cease to be."""
        if batch or self._batch is None:  # A later batch without changes is not worth a save.
            self._batch = batch
            self._is_saved = False
        if self._pending:
            for match in batch.removed:
                self._pending.pop(match.path, None)
        for match in pending:
            self._pending[match.path] = match

    def mark_as_handled(self, match: Match) -> None:
        """Note that a pending file need not be reported again at the next start."""
        del self._pending[match.path]
        self._is_saved = False

    async def save_if_due(self) -> None:
        """Save, unless the last attempt to save was a moment ago."""
        if time.monotonic() >= self._next_save:
            await self.save()

    async def save(self) -> None:
        """Write the checkpoint, if it has changed.

        If the very first attempt fails, the path is probably wrong, and the `OSError` is raised. A later failure is
        only a warning: the disk may be full for a while, or on Windows a backup may have the file open.
        """
        if self._is_saved or self._batch is None or not self._path:
            return
        began = time.monotonic()
        try:
            checkpoint = await self._batch.checkpoint(pending=self._pending.values())
            await _write_atomically(self._path, checkpoint)
        except OSError as error:
            if not self._has_tried_to_save:
                raise
            if not self._is_failing:
                warn(f"{self._path} could not be saved, and will be tried again: {error.strerror}")
            self._is_failing = True
        else:
            self._is_saved = True
            self._is_failing = False
        self._has_tried_to_save = True
        ended = time.monotonic()
        self._next_save = ended + max(SAVE_INTERVAL, _INTERVAL_PER_SAVING_TIME * (ended - began))


async def _write_atomically(path: str, checkpoint: bytes) -> None:
    """Write a new file and rename it into place, so that neither a kill nor a power cut leaves half a checkpoint."""
    async with aiofiles.open(f"{path}.new", "wb") as new:
        await new.write(checkpoint)
        await new.flush()
        await asyncio.to_thread(os.fsync, new.fileno())
    await aiofiles.os.replace(f"{path}.new", path)

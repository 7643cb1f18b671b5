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
"""The seconds between two saves within a batch."""
_RESTS_PER_SAVE = 4
"""A checkpoint of very many files is slow to write, so the interval is at least this many times as long."""


class Progress:
    """The last batch, and the files that are yet to be handled. Without a `path`, nothing is saved."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._batch: Changes | None = None
        self._pending: dict[str, Match] = {}
        self._is_saved = True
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
        """Go on to a batch, and add its pending files to the earlier ones. A file that was removed is none."""
        if batch or self._batch is None:
            self._batch, self._is_saved = batch, False
        for match in batch.removed if self._pending else ():
            self._pending.pop(match.path, None)
        self._pending.update((match.path, match) for match in pending)

    def mark_as_handled(self, match: Match) -> None:
        """Note that a pending file need not come again."""
        del self._pending[match.path]
        self._is_saved = False

    async def save_if_due(self) -> None:
        """Save, unless that was done a moment ago."""
        if time.monotonic() >= self._next_save:
            await self.save()

    async def save(self) -> None:
        """Write the checkpoint, if it has changed. Only the first attempt raises, since it shows a wrong path."""
        if self._is_saved or self._batch is None or not self._path:
            return
        began = time.monotonic()
        try:
            await _write(self._path, await self._batch.checkpoint(pending=self._pending.values()))
        except OSError as error:  # The disk may be full for a while, or on Windows a backup may have the file open.
            if not self._next_save:
                raise
            if not self._is_failing:
                warn(f"{self._path} could not be saved, and will be tried again: {error.strerror}")
            self._is_failing = True
        else:
            self._is_saved, self._is_failing = True, False
        now = time.monotonic()
        self._next_save = now + max(SAVE_INTERVAL, _RESTS_PER_SAVE * (now - began))


async def _write(path: str, checkpoint: bytes) -> None:
    # Renaming it into place means that neither a kill nor a power cut can leave half a checkpoint.
    async with aiofiles.open(f"{path}.new", "wb") as new:
        await new.write(checkpoint)
        await new.flush()
        await asyncio.to_thread(os.fsync, new.fileno())
    await aiofiles.os.replace(f"{path}.new", path)

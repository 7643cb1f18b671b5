"""How far a watch of the `aioglob` command has got, and the `--since` file in which that is saved."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import aiofiles
import aiofiles.os

from aioglob._cli import system
from aioglob._cli.output import warn
from aioglob._model.match import Match
from aioglob._watch.report.changes import Changes

_SHORTEST_PAUSE = 0.25
_PAUSE_PER_SECOND_OF_WORK = 20


def pause_after(seconds_of_work: float) -> float:
    """How long to wait before a chore is done again, so that the chore takes under a twentieth of the time."""
    return max(_SHORTEST_PAUSE, _PAUSE_PER_SECOND_OF_WORK * seconds_of_work)


class Progress:
    """The watch's last batch, and its *pending* files: the reported files that have yet to be handled.

    Inside `saving()`, both are kept as a checkpoint in the file `path`. Without a `path`, nothing is saved.
    """

    def __init__(self, path: str | None) -> None:
        self._path = path and os.path.realpath(path)  # A link to the file must lead to the same lock.
        self._batch: Changes | None = None
        self._pending: dict[str, Match] = {}
        self._has_changed = asyncio.Event()
        self._is_writing = asyncio.Lock()
        self._next_save = 0.0
        self._is_failing = False

    @asynccontextmanager
    async def saving(self) -> AsyncIterator[bytes | None]:
        """Lock the file, and give the checkpoint of an earlier run, if any. Save from time to time, and at the end."""
        if not self._path:
            yield None
            return
        # Each save replaces the file, so the lock is on another file. That file is never removed, or else two
        # processes could hold locks on two files of the same name.
        async with aiofiles.open(f"{self._path}.lock", "ab") as lock_file:
            if not system.try_to_lock(lock_file.fileno()):
                raise OSError(f"{self._path} is in use by another process; give each watch its own --since file")
            saver = asyncio.create_task(self._keep_saving())
            try:
                yield await _read_if_present(self._path)
            finally:
                async with self._is_writing:  # A cancelled write would go on in its thread, and spoil the next write.
                    saver.cancel()
                await self._save()

    async def begin(self, batch: Changes, pending: Iterable[Match] = ()) -> None:
        """Go on to a batch. The files in `pending` become pending, and the files that the batch removes cease to be.

        The first batch is saved at once. If that fails, the path is probably wrong, and the `OSError` is raised.
        """
        is_first = self._batch is None
        if not (batch or is_first):  # A later batch without changes is not worth a save.
            return
        if self._pending:
            for match in batch.removed:
                self._pending.pop(match.path, None)
        for match in pending:
            self._pending[match.path] = match
        self._batch = batch
        if is_first:
            await asyncio.shield(self._write())  # After an interrupt, `saving()` waits for this write.
        else:
            self._has_changed.set()

    def mark_as_handled(self, match: Match) -> None:
        """Note that a pending file need not be reported again at the next start."""
        del self._pending[match.path]
        self._has_changed.set()

    async def _keep_saving(self) -> None:
        while True:
            await self._has_changed.wait()
            await asyncio.sleep(self._next_save - time.monotonic())
            await self._save()

    async def _save(self) -> None:
        """Write the checkpoint, if it has changed.

        A failure is only a warning: the disk may be full for a while, or on Windows a backup may have the file open.
        """
        if not self._has_changed.is_set():
            return
        self._has_changed.clear()
        try:
            await self._write()
        except OSError as error:
            if not self._is_failing:
                warn(f"{self._path} could not be saved, and will be tried again: {error.strerror}")
            self._is_failing = True
            self._has_changed.set()
        else:
            self._is_failing = False

    async def _write(self) -> None:
        if self._batch is None or not self._path:
            return
        async with self._is_writing:
            began = time.monotonic()
            try:
                checkpoint = await self._batch.checkpoint(pending=self._pending.values())
                await _write_atomically(self._path, checkpoint)
            finally:
                ended = time.monotonic()
                self._next_save = ended + pause_after(ended - began)


async def _read_if_present(path: str) -> bytes | None:
    with suppress(FileNotFoundError):  # Any other failure must not pass for a first run.
        async with aiofiles.open(path, "rb") as stored:
            return await stored.read()
    return None


async def _write_atomically(path: str, checkpoint: bytes) -> None:
    """Write a new file and rename it into place, so that neither a kill nor a power cut leaves half a checkpoint."""
    async with aiofiles.open(f"{path}.new", "wb") as new:
        await new.write(checkpoint)
        await new.flush()
        await asyncio.to_thread(os.fsync, new.fileno())
    await aiofiles.os.replace(f"{path}.new", path)

"""The `aioglob` command with `--watch`."""

import argparse
import asyncio
import shlex

import aiofiles
import aiofiles.os

from aioglob._cli.flags import Request
from aioglob._cli.output import Output, warn
from aioglob._model.match import Match
from aioglob._model.results import Problem
from aioglob._scanner import Scanner
from aioglob._watch.changes import Changes


class _Notices:
    """Says on standard error what a batch leaves out, unless the batch before did so too."""

    def __init__(self) -> None:
        self._problems: set[Problem] = set()
        self._unfinished: set[str] = set()
        self._has_ignored_files = False

    def give(self, batch: Changes) -> None:
        """Tell what is new."""
        for problem in batch.problems:
            if problem not in self._problems:
                warn(str(problem))
        held = [match.relative for match in batch.unfinished if match.path not in self._unfinished]
        if held:
            others = f" and {len(held) - 1:,} more" if len(held) > 1 else ""
            warn(f"holding back {held[0]}{others} until finished; --settle 0 holds nothing back")
        if batch.ignored_files and not self._has_ignored_files:
            warn(f"ignore rules hide {batch.ignored_files:,} of the matches; -I lists them")
        self._problems, self._has_ignored_files = set(batch.problems), bool(batch.ignored_files)
        self._unfinished = {match.path for match in batch.unfinished}


async def _execute(command: list[str], match: Match) -> None:
    """Run a command on a file, unless that is gone. It raises `ChildProcessError` if the command fails."""
    if await aiofiles.os.path.exists(match.path):
        process = await asyncio.create_subprocess_exec(*command, match.path)
        status = await process.wait()
        if status:
            raise ChildProcessError(f"{shlex.join([*command, match.path])} failed with status {status}")


async def _load(path: str | None) -> bytes | None:
    if not (path and await aiofiles.os.path.exists(path)):
        return None
    async with aiofiles.open(path, "rb") as stored:
        return await stored.read()


async def _store(path: str, checkpoint: bytes) -> None:
    # Renaming it into place means that an interrupt cannot leave half a checkpoint.
    async with aiofiles.open(f"{path}.new", "wb") as new:
        await new.write(checkpoint)
    await aiofiles.os.replace(f"{path}.new", path)


async def watch(scanner: Scanner, request: Request, flags: argparse.Namespace, output: Output) -> int:
    """Print each change, or run `--exec` on it, until the process is interrupted."""
    options = {name: value for name, value in request.options.items() if name != "stat"}
    notices, is_first = _Notices(), True
    async with scanner.watch(request.pattern, since=await _load(flags.since), **options) as changes:
        async for batch in changes:
            notices.give(batch)
            if flags.exec:
                for match in output.wanted((*batch.added, *batch.modified)):
                    await _execute(flags.exec, match)
            else:
                await output.matches(batch.removed, "removed")
                await output.matches(batch.added, "added")
                await output.matches(batch.modified, "modified")
            if flags.since and (batch or is_first):
                await _store(flags.since, await batch.checkpoint())
            is_first = False
    return 0

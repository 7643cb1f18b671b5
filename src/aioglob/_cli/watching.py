"""The `aioglob` command with `--watch`."""

import argparse

from aioglob._cli.flags import Request
from aioglob._cli.output import Output, warn
from aioglob._cli.progress import Progress
from aioglob._cli.queue import Queue
from aioglob._cli.terminal import catch_interrupts, end_by
from aioglob._model.results import Problem
from aioglob._scanner import Scanner
from aioglob._watch.report.changes import Changes
from aioglob._watch.stream import Watch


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


async def _print_changes(changes: Watch, progress: Progress, output: Output) -> int:
    notices = _Notices()
    async for batch in changes:
        notices.give(batch)
        await output.matches(batch.removed, "removed")
        await output.matches(batch.added, "added")
        await output.matches(batch.modified, "modified")
        progress.begin(batch)
        await progress.save()
    return 0


async def watch(scanner: Scanner, request: Request, flags: argparse.Namespace, output: Output) -> int:
    """Print each change, or run `--exec` on it, until the process is interrupted."""
    options = {name: value for name, value in request.options.items() if name != "stat"}
    progress = Progress(flags.since)
    async with scanner.watch(request.pattern, since=await progress.load(), **options) as changes:
        if not flags.exec:
            return await _print_changes(changes, progress, output)
        notices, interrupted = _Notices(), catch_interrupts()
        queue = Queue(flags.exec, scanner, progress, interrupted, holds_back=options.get("settle") != 0)
        while (batch := await queue.next_batch(changes)) is not None:
            notices.give(batch)
            await queue.work_off(batch, [*batch.added, *batch.modified])
    return end_by(interrupted.result())

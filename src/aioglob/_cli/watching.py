"""The `aioglob` command with `--watch`."""

import argparse

from aioglob._cli.output import Output, warn
from aioglob._cli.progress import Progress
from aioglob._cli.queue import Queue
from aioglob._cli.request import Request
from aioglob._cli.terminal import catch_interrupts, end_by_signal
from aioglob._model.results import Problem
from aioglob._scanner import Scanner
from aioglob._watch.report.changes import Changes
from aioglob._watch.stream import Watch


class _Warnings:
    """Says on standard error what a batch leaves out. The fields describe the previous batch, to avoid repeats."""

    def __init__(self) -> None:
        self._problems: set[Problem] = set()
        self._unfinished_paths: set[str] = set()
        self._had_ignored_files = False

    def warn_about(self, batch: Changes) -> None:
        """Warn of a batch's problems, unfinished files and ignored files, unless the previous batch had them too."""
        for problem in batch.problems:
            if problem not in self._problems:
                warn(str(problem))
        newly_held = [match.relative for match in batch.unfinished if match.path not in self._unfinished_paths]
        if newly_held:
            others = f" and {len(newly_held) - 1:,} more" if len(newly_held) > 1 else ""
            warn(f"holding back {newly_held[0]}{others} until finished; --settle 0 holds nothing back")
        if batch.ignored_files and not self._had_ignored_files:
            warn(f"ignore rules hide {batch.ignored_files:,} of the matches; -I lists them")
        self._problems = set(batch.problems)
        self._unfinished_paths = {match.path for match in batch.unfinished}
        self._had_ignored_files = bool(batch.ignored_files)


async def _print_changes(changes: Watch, progress: Progress, output: Output) -> None:
    warnings = _Warnings()
    async for batch in changes:
        warnings.warn_about(batch)
        await output.write_matches(batch.removed, "removed")
        await output.write_matches(batch.added, "added")
        await output.write_matches(batch.modified, "modified")
        progress.begin(batch)
        await progress.save()


async def _run_commands(changes: Watch, queue: Queue) -> None:
    warnings = _Warnings()
    while (batch := await queue.next_batch(changes)) is not None:
        warnings.warn_about(batch)
        await queue.handle(batch)


async def watch(scanner: Scanner, request: Request, flags: argparse.Namespace, output: Output) -> int:
    """Print each change, or run `--exec` on it, until the process is interrupted. Returns the exit status."""
    options = request.options_without("stat")
    progress = Progress(flags.since)
    checkpoint = await progress.load()
    async with scanner.watch(request.pattern, since=checkpoint, **options) as changes:
        if not flags.exec:
            await _print_changes(changes, progress, output)
            return 0
        interrupted = catch_interrupts()
        queue = Queue(flags.exec, scanner, progress, interrupted, skips_changed_files=options.get("settle") != 0)
        await _run_commands(changes, queue)
    return end_by_signal(interrupted.result())

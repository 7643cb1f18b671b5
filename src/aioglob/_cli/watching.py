"""The `aioglob` command with `--watch`."""

import argparse

from aioglob._cli.output import Output, warn
from aioglob._cli.progress import Progress
from aioglob._cli.queue import Queue
from aioglob._cli.request import Request
from aioglob._cli.terminal import end_by_signal, run_until_interrupted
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
        await progress.begin(batch)


async def watch(scanner: Scanner, request: Request, flags: argparse.Namespace, output: Output) -> int:
    """Print each change, or run `--exec` on it, until the process is interrupted. Returns the exit status."""
    options = request.options_without("stat")
    progress = Progress(flags.since)
    async with progress.saving() as checkpoint, scanner.watch(request.pattern, since=checkpoint, **options) as changes:
        if flags.exec:
            work = Queue(flags.exec, scanner, request, progress).run(changes, on_batch=_Warnings().warn_about)
        else:
            work = _print_changes(changes, progress, output)
        if not (flags.exec or flags.since):  # Nothing needs saving, and an orderly end could wait on a full pipe.
            await work
            return 0
        signal_number = await run_until_interrupted(work)
    return end_by_signal(signal_number)

"""Runs a program, and restarts it whenever the content of a Python file below the current folder changes.

    python examples/reload.py python -m my_app

A save that changes nothing restarts nothing. If the program ends by itself, the next change starts it again.
"""

import asyncio
import hashlib
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aioglob

PATTERNS = ["**/*.py"]
OPTIONS = {
    # Git ignores files such as `local_settings.py`. Virtual environments and `node_modules` are still skipped.
    "respect_git_ignore": False,
    # An environment that is being deleted may lose its `pyvenv.cfg` first, and is then no longer skipped.
    "exclude": "site-packages",
    # Editors keep their own files under names with a dot in front, such as Emacs's `.#app.py`.
    "hidden": False,
    # The steps of one save or one checkout come as one batch, if no pause between them is longer than this.
    "debounce": 0.1,
    "settle": 0.1,
}
SECONDS_TO_END = 5


def digest_of(match):
    """A digest of a file's content, or None if the file is gone or cannot be read."""
    try:
        return hashlib.sha256(Path(match).read_bytes()).digest()
    except OSError:
        return None


def update(digests, matches):
    """Bring the digests of some files up to date, and return the names of the files whose content has changed."""
    changed = []
    for match in matches:
        digest = digest_of(match)
        if digest != digests.get(match.path):
            digests[match.path] = digest
            changed.append(match.relative)
    return changed


async def next_change(changes, digests):
    """Wait until the content of some files has changed, and return their names."""
    while True:
        batch = await anext(changes)
        for problem in batch.problems:
            print(problem, file=sys.stderr)
        # A removed file is read too, since an editor may have put the file back already.
        changed = await asyncio.to_thread(update, digests, [*batch.added, *batch.modified, *batch.removed])
        if changed:
            return changed


@asynccontextmanager
async def running(command):
    """Run a program for the length of a block."""
    process = await asyncio.create_subprocess_exec(*command)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):  # The program has ended by itself.
            process.terminate()
            try:
                await asyncio.wait_for(process.wait(), SECONDS_TO_END)
            except TimeoutError:
                process.kill()
        await process.wait()


async def main(command):
    digests = {}
    async with aioglob.watch(PATTERNS, **OPTIONS) as changes:
        existing = await anext(changes)
        await asyncio.to_thread(update, digests, [*existing.added, *existing.unfinished])
        while True:
            async with running(command):
                first, *others = await next_change(changes, digests)
                and_others = f" and {len(others)} more" if others else ""
                print(f"restarting for {first}{and_others}", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    # Like Ctrl-C, SIGTERM then ends the program too.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        asyncio.run(main(sys.argv[1:]))

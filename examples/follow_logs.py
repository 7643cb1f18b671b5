"""Prints each line of the logs in a folder once, however they are rotated.

    python examples/follow_logs.py '*.log' /var/log/app

Every log is kept open, and is known by its inode. So when logrotate renames a log, the lines that its writer still
adds are not lost. With `copytruncate`, the lines written just before the cut may be lost, as with `tail -F`. The
pattern should then not match the copies, or their lines are printed twice.
"""

import asyncio
import os
import sys
import time

import aioglob

GRACE = 60
"""A log that no longer matches is read until it has been silent for so many seconds."""
BUSY = 1
"""For so many seconds after a change, a log is read all the time. A batch would come too late to beat a truncation."""


def write(text):
    sys.stdout.buffer.write(text)
    sys.stdout.buffer.flush()


class Log:
    """An open log, and the start of a line that has not ended yet."""

    def __init__(self, file):
        self.file = file
        self.partial_line = b""
        self.last_heard = time.monotonic()

    def print_new_lines(self):
        if os.fstat(self.file.fileno()).st_size < self.file.tell():  # The log was truncated.
            self.file.seek(0)
        while block := self.file.read(2**16):
            text = self.partial_line + block
            lines, newline, self.partial_line = text.rpartition(b"\n")
            self.last_heard = time.monotonic()
            write(lines + newline)

    def close(self):
        if self.partial_line:
            write(self.partial_line + b"\n")
        self.file.close()


class Follower:
    """The logs that are open. All methods block, so they are called in a thread."""

    def __init__(self):
        self.logs = {}  # All open logs by device and inode, oldest first
        self.by_path = {}  # The logs that match the pattern at present

    def open(self, match):
        """Open a log, unless it is open already."""
        try:
            file = open(match, "rb", buffering=0)  # noqa: SIM115
        except FileNotFoundError:  # The log was rotated just now, and the next batch has its successor.
            return
        except OSError as error:
            print(error, file=sys.stderr)
            return
        status = os.fstat(file.fileno())
        inode = (status.st_dev, status.st_ino)
        if inode in self.logs:
            file.close()
        else:
            self.logs[inode] = Log(file)
        self.by_path[match.path] = self.logs[inode]

    def take(self, batch):
        """Open the logs that a batch brings, and read what is new."""
        for match in (*batch.removed, *batch.modified):
            log = self.by_path.pop(match.path, None)
            if log:  # If the log was rotated away, its time of GRACE begins.
                log.last_heard = time.monotonic()
        for match in (*batch.added, *batch.modified):
            if not match.is_symlink:  # A link may point anywhere, outside the root too.
                self.open(match)
        for log in self.logs.values():
            log.print_new_lines()
        for problem in batch.problems:
            print(problem, file=sys.stderr)

    def read_for(self, seconds):
        """Read the logs that were rotated away, which no batch reports. Then keep reading the busy logs for a while."""
        now = time.monotonic()
        matching = set(self.by_path.values())
        for inode, log in list(self.logs.items()):
            if log not in matching:
                log.print_new_lines()
                if now > log.last_heard + GRACE:
                    self.logs.pop(inode).close()
        busy = [log for log in self.logs.values() if now < log.last_heard + BUSY]
        while time.monotonic() < now + seconds:
            for log in busy:
                log.print_new_lines()
            time.sleep(0.001 if busy else seconds)


async def main(pattern, root="."):
    follower = Follower()
    # Logs are data, so neither git's rules nor the skips should hide any.
    options = {"respect_git_ignore": False, "respect_skip_dirs": False, "settle": 0, "debounce": 0}
    async with aioglob.watch(pattern, root, **options) as changes:
        while True:
            next_batch = asyncio.ensure_future(anext(changes))
            while not next_batch.done():
                await asyncio.to_thread(follower.read_for, 0.1)
            await asyncio.to_thread(follower.take, next_batch.result())


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

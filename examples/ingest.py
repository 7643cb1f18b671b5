"""An ingestion pipeline. It stores each CSV file once as it arrives, and may be killed at any moment.

    python examples/ingest.py /some/folder pipeline.db

A file's result and its row in `handled` are stored in one transaction. The watch resumes from that table, so a file
is either stored and never comes again, or is not stored and comes at the next start.
"""

import asyncio
import os
import sqlite3
import sys

import aiofiles

import aioglob

SCHEMA = """
CREATE TABLE IF NOT EXISTS handled (path BLOB PRIMARY KEY, size INTEGER, mtime REAL);
CREATE TABLE IF NOT EXISTS results (path BLOB, lines INTEGER);
"""


def store(database, match, lines):
    path = os.fsencode(match.relative)  # A name need not be UTF-8. A relative path survives a move of the folder.
    with database:
        database.execute("INSERT INTO results VALUES (?, ?)", (path, lines))
        database.execute("INSERT OR REPLACE INTO handled VALUES (?, ?, ?)", (path, match.size, match.mtime))


async def ingest(database, match):
    if match.is_symlink:  # A link may point anywhere, outside the root too.
        return
    try:
        async with aiofiles.open(match, "rb") as file:
            lines = len((await file.read()).splitlines())
            status = os.fstat(file.fileno())
    except OSError as error:  # The file has no row, so it comes again at the next start.
        print(error, file=sys.stderr)
        return
    # A file that has changed since its batch is being uploaded anew, and a later batch will report the whole file.
    if (status.st_size, status.st_mtime) == (match.size, match.mtime):
        await asyncio.to_thread(store, database, match, lines)


async def main(root, database):
    handled = database.execute("SELECT path, size, mtime FROM handled")
    # These files are data, so neither git's rules nor the skips should hide any.
    options = {"respect_git_ignore": False, "respect_skip_dirs": False, "hidden": False, "min_size": 1}
    async with aioglob.watch("**/*.csv", root, since=handled, **options) as changes:
        async for batch in changes:
            for match in (*batch.added, *batch.modified):
                await ingest(database, match)
            for problem in batch.problems:
                print(problem, file=sys.stderr)


if __name__ == "__main__":
    folder, database_file = sys.argv[1:]
    connection = sqlite3.connect(database_file, check_same_thread=False)
    connection.executescript(SCHEMA)
    asyncio.run(main(folder, connection))

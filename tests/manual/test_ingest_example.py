"""`examples/ingest.py` stores every file once, no matter when the program is killed."""

import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

from support.helpers import PROJECT, eventually, make, repo
from support.watching import aged


def test_the_ingestion_example_is_killed_at_random_and_stores_every_file_once(base):
    repo(base, {".gitignore": "*.csv"})
    root = make(base / "incoming", ".hidden.csv", "empty.csv")
    database = base / "db"
    chance = random.Random(3)
    expected = []

    def deliver(count):
        """Rename new files into the watched folder. Each file has as many rows as its number."""
        first = len(expected) + 1
        for number in range(first, first + count):
            name = f"day{number % 3}/{number}.csv"
            aged(make(base / "staging", {"file": "row\n" * number}))
            (base / "staging/file").rename(make(root, f"day{number % 3}/") / name)
            expected.append((name.encode(), number))

    def stored():
        """The rows of the database, or an empty list while its table can't be read."""
        with closing(sqlite3.connect(database)) as connection, suppress(sqlite3.OperationalError):
            return sorted(connection.execute("SELECT * FROM results"))
        return []

    for is_last in [False] * 5 + [True]:
        deliver(40)
        before = len(stored())
        with subprocess.Popen([sys.executable, PROJECT / "examples/ingest.py", root, database]) as pipeline:
            try:
                eventually(lambda before=before: len(stored()) > before, 60)
                deliver(5)
                time.sleep(chance.random() / 20)
                if is_last:
                    eventually(lambda: len(stored()) >= len(expected), 60)
            finally:
                pipeline.kill()
    assert stored() == sorted(expected)

import json
import subprocess
import sys

from helpers import PROJECT, eventually, make


def test_the_ingestion_example_is_killed_and_loses_nothing(base):
    root, state = make(base / "incoming"), base / "state"
    expected, seen = {}, []

    def deliver(number):
        make(root, {f"day{number % 3}/{number}.csv": "row\n" * number})
        expected[f"day{number % 3}/{number}.csv"] = number

    def run(before, during, until):
        for number in before:
            deliver(number)
        command = [sys.executable, PROJECT / "examples/ingest.py", root, state]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as pipeline:
            try:
                eventually(state.exists)
                for number in during:
                    deliver(number)
                while not until():
                    seen.append(json.loads(pipeline.stdout.readline()))
            finally:
                pipeline.kill()
            seen.extend(map(json.loads, pipeline.stdout))

    run(before=range(10), during=range(10, 60), until=lambda: len(seen) >= 20)
    run(before=range(60, 70), during=range(70, 80), until=lambda: {row["path"] for row in seen} == expected.keys())
    assert {row["path"]: row["rows"] for row in seen} == expected

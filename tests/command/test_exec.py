"""`aioglob --watch --exec` is a queue that runs unattended."""

import asyncio
import os
import random
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
from support.helpers import IS_WINDOWS, eventually, linux_only, make, posix_only, seeds
from support.watching import aged, opened

import aioglob
from aioglob._cli import progress
from aioglob._cli.system import special_to_cmd

HANDLER = """
import os, sys, time
name, content = os.path.basename(sys.argv[-1]), open(sys.argv[-1]).read()
def note(log, text):
    with open(f"../{log}", "a") as file:
        print(text, file=file)
note("started", name)
while os.path.exists(f"../stall {name}"):
    time.sleep(0.01)
if os.path.exists(f"../fail {name}"):
    sys.exit(3)
note("handled", f"{name} {content}".strip())
"""
FILES = [f"{number:02}.csv" for number in range(5)]


class Pipeline:
    """A drop folder, and a handler that stalls or fails on a file if it is told to."""

    def __init__(self, base):
        self.base, self.root, self.state = base, make(base / "root"), base / "state"
        self.pattern = "**/*.csv"
        self.handler = shlex.join([sys.executable, "-I", "-S", "-c", HANDLER])

    def lines(self, log):
        return (self.base / log).read_text().splitlines() if (self.base / log).exists() else []

    def until(self, log, expected):
        try:
            eventually(lambda: self.lines(log) == expected, 30)
        finally:
            assert self.lines(log) == expected, self.lines("errors")

    @contextmanager
    def running(self, *flags, command=None, **options):
        words = [sys.executable, "-m", "aioglob", self.pattern, "--watch", "--exec", command or self.handler, *flags]
        words += ["--since", self.state, "--poll-interval", "0.05"]
        with (self.base / "errors").open("wb") as log:
            options = {"cwd": self.root, "stderr": log} | options
            with subprocess.Popen(words, **options) as process:
                try:
                    yield process
                finally:
                    process.kill()

    def comes_again(self, *flags):
        """The files that another start handles."""
        for each in [*self.base.glob("stall *"), *self.base.glob("fail *"), self.base / "started"]:
            each.unlink(missing_ok=True)
        make(self.root, "last.csv")
        with self.running("--settle", "0", *flags):
            eventually(lambda: "last.csv" in self.lines("handled"), 30)
        return self.lines("started")[:-1]

    def wait_for_a_save(self, name):
        def is_saved():
            with suppress(OSError):
                return name.encode() in self.state.read_bytes()

        eventually(is_saved, 30)


@pytest.fixture
def pipeline(base):
    return Pipeline(base)


def test_a_failure_is_reported_and_only_that_file_comes_again(base, pipeline):
    make(pipeline.root, *FILES), make(base, "fail 01.csv")
    with pipeline.running("--settle", "0") as process:
        pipeline.until("started", FILES)
        make(pipeline.root, "later.csv")
        pipeline.wait_for_a_save("later.csv")
        assert process.poll() is None
    assert pipeline.lines("errors")[0].replace("'", "").endswith("01.csv failed with status 3")
    assert pipeline.comes_again() == ["01.csv"]


def test_a_failed_file_that_is_mended_or_removed_does_not_come_again(base, pipeline):
    make(pipeline.root, *FILES), make(base, "fail 01.csv", "fail 02.csv")
    with pipeline.running("--settle", "0"):
        pipeline.wait_for_a_save("04.csv")
        (base / "fail 01.csv").unlink(), (pipeline.root / "02.csv").unlink()
        (make(base, {"mended": "mended"}) / "mended").replace(pipeline.root / "01.csv")
        pipeline.wait_for_a_save("01.csv")
    assert pipeline.comes_again() == []


def test_the_words_of_a_command_reach_it_as_they_are(base, pipeline):
    make(pipeline.root, "a $x.csv")
    script = "import sys; print(sys.argv[1:], file=open('../handled', 'w'))"
    with pipeline.running("--settle", "0", command=shlex.join([sys.executable, "-c", script, "$HOME *", "#"])):
        pipeline.until("handled", [str(["$HOME *", "#", str(pipeline.root / "a $x.csv")])])


def test_a_word_of_two_braces_stands_for_the_path(pipeline):
    path = str(make(pipeline.root, "a {}.csv") / "a {}.csv")
    script = "import sys; print(sys.argv[1:], file=open('../handled', 'w'))"
    with pipeline.running("--settle", "0", command=shlex.join([sys.executable, "-c", script, "{}", "x {}", "{}", "z"])):
        pipeline.until("handled", [str([path, "x {}", path, "z"])])


@posix_only
@pytest.mark.parametrize("is_the_first_file_lost", [False, True])
def test_files_that_are_out_of_reach_at_their_turn_are_handled_when_they_are_back(
    base, pipeline, is_the_first_file_lost
):
    aged(make(pipeline.root, *FILES)), make(base, "stall 00.csv")
    # With the `test`, the command that is running fails for want of its file.
    script = f'{pipeline.handler} "$0"' + (' && test -e "$0"' if is_the_first_file_lost else "")
    with pipeline.running(pipeline.root, command=shlex.join(["sh", "-c", script]), cwd=make(base / "elsewhere")):
        pipeline.until("started", FILES[:1])
        pipeline.root.rename(base / "away"), (base / "stall 00.csv").unlink()
        eventually(lambda: any("failed" not in line for line in pipeline.lines("errors")), 30)
        (base / "away").rename(pipeline.root)
        expected = ["00.csv"] * is_the_first_file_lost + FILES
        eventually(lambda: sorted(pipeline.lines("handled")) == expected, 30)


@pytest.mark.parametrize("version_flags", [[], ["--settle", "0"]], ids=["finished", "any version"])
def test_a_file_that_is_no_match_any_more_at_its_turn_is_not_run(base, pipeline, version_flags):
    files = dict.fromkeys(["a.csv", "denied.csv", "emptied.csv", "ignored.csv", "now a folder.csv", "z.csv"], "x")
    aged(make(pipeline.root, files)), make(base, "stall a.csv")
    flags = ["--ignore-file", ".private", "--search-rules", "--min-size", "1", "--settle", "0.1", *version_flags]
    with pipeline.running(*flags):
        pipeline.until("started", ["a.csv"])
        (pipeline.root / "now a folder.csv").unlink()
        make(pipeline.root, {".private": "denied.csv", ".ignore": "ignored.csv"}, "emptied.csv", "now a folder.csv/")
        (base / "stall a.csv").unlink()
        pipeline.until("handled", ["a.csv x", "z.csv x"])
    assert [line for line in pipeline.lines("errors") if "failed" in line] == []


def test_a_folder_that_is_within_the_bounds_is_run(pipeline):
    pipeline.pattern = "*/"
    make(pipeline.root, "day/")
    script = "import sys; print(sys.argv[1], file=open('../handled', 'w'))"
    with pipeline.running(
        "--settle", "0", "--modified-before", "2999-01-01", command=shlex.join([sys.executable, "-c", script])
    ):
        pipeline.until("handled", [str(pipeline.root / "day")])


def test_a_file_that_is_denied_for_a_moment_is_not_lost(base, pipeline):
    make(pipeline.root, "a.csv", "b.csv", "c.csv"), make(base, "stall a.csv", "stall c.csv")
    with pipeline.running("--settle", "0", "--ignore-file", ".private"):
        pipeline.until("started", ["a.csv"])
        make(pipeline.root, {".private": "b.csv"}), (base / "stall a.csv").unlink()
        pipeline.until("started", ["a.csv", "c.csv"])
        (pipeline.root / ".private").unlink(), (base / "stall c.csv").unlink()
        pipeline.until("handled", ["a.csv", "c.csv", "b.csv"])


@linux_only
@pytest.mark.parametrize("log", ["full disk", "closed pipe", "closed"])
def test_a_log_that_cannot_be_written_stops_nothing(base, pipeline, log):
    make(pipeline.root, "a.csv", "b.csv"), make(base, "fail a.csv")
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "wb") as full_disk, open(writer, "wb") as closed_pipe:
        options = {
            "full disk": {"stderr": full_disk},
            "closed pipe": {"stderr": closed_pipe},
            "closed": {"preexec_fn": lambda: os.close(2)},
        }
        with pipeline.running("--settle", "0", **options[log]) as process:
            pipeline.until("handled", ["b.csv"])
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130


@pytest.mark.parametrize("second_flags", [["--exec", shlex.quote(sys.executable)], []], ids=["queue", "watch"])
def test_a_second_process_is_refused_the_since_file(base, pipeline, second_flags):
    make(pipeline.root, "a.csv")
    second = [sys.executable, "-m", "aioglob", "**/*.csv", "--watch", "--since", "../state", *second_flags]
    with pipeline.running("--settle", "0"), (base / "printed").open("wb") as printed:
        pipeline.wait_for_a_save("a.csv")
        done = subprocess.run(second, cwd=pipeline.root, stdout=printed, stderr=subprocess.PIPE, text=True, timeout=30)
    assert done.returncode == 2
    assert "state is in use by another process" in done.stderr


def test_a_command_that_outlives_a_killed_queue_does_not_hold_the_since_file(base, pipeline):
    make(pipeline.root, "a.csv"), make(base, "stall a.csv")
    try:
        with pipeline.running("--settle", "0"):
            pipeline.until("started", ["a.csv"])
        (pipeline.root / "a.csv").rename(pipeline.root / "b.csv")
        with pipeline.running("--settle", "0"):
            pipeline.until("handled", ["b.csv"])
    finally:
        (base / "stall a.csv").unlink()
    pipeline.until("handled", ["b.csv", "a.csv"])


def test_a_slow_save_is_followed_by_a_long_pause_and_the_end_saves_all(base, monkeypatch):
    """The clock is a mock, by which each save takes a minute."""
    saves = []

    async def write(_path, checkpoint):
        saves.append(checkpoint)

    monkeypatch.setattr(progress, "_write_atomically", write)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: 60.0 * len(saves)))
    monkeypatch.setattr(progress, "_SHORTEST_PAUSE", 0)

    async def main():
        state = progress.Progress(str(base / "state"))
        async with state.saving(), aioglob.watch("*.csv", make(base / "root"), settle=0) as changes:
            await state.begin(await anext(changes))
            for name in FILES:
                await asyncio.to_thread(make, base / "root", name)
                await state.begin(await anext(changes))
            assert len(saves) == 1

    asyncio.run(main())
    assert (len(saves), FILES[-1].encode() in saves[-1], progress.pause_after(60) >= 19 * 60) == (2, True, True)


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", -15), ("SIGINT", 130), ("SIGHUP", -1)])
def test_a_signal_ends_the_command_and_repeats_only_that(base, pipeline, name, status):
    if name == "SIGHUP" and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        pytest.skip("the tests run under nohup")
    make(pipeline.root, *FILES), make(base, "stall 03.csv")
    script = shlex.join(["sh", "-c", f'{pipeline.handler} "$0"; echo over >> ../handled'])
    with pipeline.running("--settle", "0", command=script) as process:
        pipeline.until("started", FILES[:4])
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == status
    handled = pipeline.lines("handled")
    (base / "stall 03.csv").unlink()
    time.sleep(0.3)
    assert (pipeline.lines("handled"), pipeline.lines("errors")) == (handled, [])
    assert pipeline.comes_again() == FILES[3:]


@posix_only
def test_a_command_that_ignores_the_signal_is_killed(base, pipeline):
    make(pipeline.root, *FILES), make(base, "stall 01.csv")
    script = shlex.join(["sh", "-c", f'trap "" TERM; {pipeline.handler} "$0"'])
    with pipeline.running("--settle", "0", command=script) as process:
        pipeline.until("started", FILES[:2])
        process.terminate()
        assert process.wait(30) == -15
    assert (pipeline.comes_again(), Counter(pipeline.lines("handled"))["01.csv"]) == (FILES[1:], 1)


@posix_only
def test_a_signal_ends_an_idle_queue(pipeline):
    with pipeline.running() as process:
        eventually(pipeline.state.exists, 30)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), pipeline.lines("errors")) == (130, [])


def test_a_save_that_fails_is_tried_again(base, pipeline):
    with pipeline.running("--settle", "0"):
        eventually(pipeline.state.exists, 30)
        make(base, "state.new/", "root/a.csv")
        eventually(lambda: pipeline.lines("errors"), 30)
        (base / "state.new").rmdir()
        pipeline.wait_for_a_save("a.csv")
    assert ["state could not be saved" in line for line in pipeline.lines("errors")] == [True]


def test_a_checkpoint_that_can_never_be_saved_is_an_error_before_any_command(base, pipeline):
    make(pipeline.root, *FILES)
    pipeline.state = base / "missing/state"
    with pipeline.running("--settle", "0") as process:
        assert (process.wait(30), pipeline.lines("started")) == (2, [])


def test_progress_is_saved_while_a_long_command_runs(base, pipeline):
    make(pipeline.root, *FILES), make(base, "stall 03.csv")
    with pipeline.running("--settle", "0"):
        pipeline.wait_for_a_save("02.csv")
    assert pipeline.comes_again() == FILES[3:]


@linux_only
@pytest.mark.parametrize("is_a_link", [False, True])
@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_file_that_is_uploaded_anew_waits_for_its_close(base, pipeline, is_stopped, is_a_link):
    upload = pipeline.root / ("data" if is_a_link else "b.csv")
    make(pipeline.root, "a.csv", {upload.name: "old"}, "c.csv", links={"b.csv": "data"} if is_a_link else {})
    aged(make(base, "stall a.csv"))
    os.utime(pipeline.root / "b.csv", (0, 0), follow_symlinks=False)
    with pipeline.running():
        pipeline.until("started", ["a.csv"])
        with opened(upload) as file:
            file.write(b"half")
            (base / "stall a.csv").unlink()
            pipeline.wait_for_a_save("c.csv")
            assert pipeline.lines("handled") == ["a.csv", "c.csv"]
            if is_stopped:
                assert b"b.csv" not in pipeline.state.read_bytes()
                return
            file.write(b", rest")
        pipeline.until("handled", ["a.csv", "c.csv", "b.csv half, rest"])


def test_with_no_settle_a_file_that_has_changed_is_handled_in_its_turn(base, pipeline):
    make(pipeline.root, "a.csv", "b.csv", "gone.csv", "z.csv"), make(base, "stall a.csv")
    with pipeline.running("--settle", "0"):
        pipeline.until("started", ["a.csv"])
        make(pipeline.root, {"b.csv": "new"})
        (pipeline.root / "gone.csv").unlink(), (base / "stall a.csv").unlink()
        pipeline.until("handled", ["a.csv", "b.csv new", "z.csv", "b.csv new"])
    assert pipeline.lines("errors") == []


@posix_only
def test_a_link_that_leads_outside_or_to_something_denied_is_passed_over(base, pipeline):
    links = {"a.csv": "../outside", "b.csv": "secret", "c.csv": "data"}
    make(pipeline.root, {"secret": "s", "data": "d", "../outside": "o"}, links=links | {"../alias": "root"})
    with pipeline.running("--settle", "0", "--deny", "secret", base / "alias"):
        pipeline.until("handled", ["c.csv d"])
    assert pipeline.lines("errors") == [
        f"aioglob: passing over {base}/alias/a.csv: it is a link that leads outside the roots",
        f"aioglob: passing over {base}/alias/b.csv: it is a link that leads to something denied",
    ]


def test_a_program_that_does_not_exist_is_named_at_the_start(pipeline):
    with pipeline.running(command="no-such-program --flag") as process:
        assert process.wait(30) == 2
    assert "the program no-such-program was not found" in pipeline.lines("errors")[0]


@posix_only
def test_a_program_that_cannot_be_started_is_a_failure_like_any_other(base, pipeline):
    (make(base, {"script": "#!/no/such/shell"}) / "script").chmod(0o755)
    make(pipeline.root, *FILES)
    with pipeline.running("--settle", "0", command="../script"):
        eventually(lambda: len(pipeline.lines("errors")) == len(FILES), 30)
    assert pipeline.lines("errors")[0].startswith(f"aioglob: ../script {pipeline.root}/00.csv was not run: No such")
    assert pipeline.comes_again() == FILES


@pytest.mark.parametrize(
    ("name", "character"),
    [
        *((f"a {each} b.csv", each) for each in '&|<>^%!"\n'),
        *((f"a{each}b.csv", each) for each in "&(),;=\xa0"),
        *((name, None) for name in ["plain.csv", "report (1), final.csv", "é+'#.csv"]),
    ],
)
def test_which_names_cmd_would_interpret(name, character):
    for program in (r"C:\tools\ingest.BAT", r"C:\npm.cmd", r"C:\Windows\System32\cmd.exe"):
        assert special_to_cmd(program, rf"C:\in\{name}") == character
    assert special_to_cmd(r"C:\tools\ingest.exe", rf"C:\in\{name}") is None


@pytest.mark.skipif(not IS_WINDOWS, reason="it needs cmd.exe")
@pytest.mark.parametrize("separator", ["\\", "/"])
def test_a_batch_file_gets_no_name_that_cmd_would_interpret(base, pipeline, separator):
    make(base, {"tools/ingest.bat": "@echo %~nx1>> ..\\handled\r\n"})
    make(pipeline.root, "R&D.csv", "a b.csv", "c.csv")
    with pipeline.running("--settle", "0", command=str(base / "tools/ingest.bat").replace("\\", separator)):
        pipeline.until("handled", ["a b.csv", "c.csv"])
    assert "cmd.exe would interpret the '&'" in pipeline.lines("errors")[0]


@pytest.mark.parametrize("seed", seeds(200))
def test_stopped_and_killed_at_random_it_handles_every_good_file(base, pipeline, seed):
    chance, good, bad = random.Random(seed), set(), set()

    def deliver():
        name = f"{len(good) + len(bad)}.csv"
        if chance.random() < 0.15:
            bad.add(name), make(base, f"fail {name}")
        else:
            good.add(f"{name} whole")
        aged(make(base / "staging", {name: "whole"}))
        (base / "staging" / name).rename(make(pipeline.root / f"day{chance.randrange(9)}") / name)

    for _ in range(10):
        with pipeline.running("--settle", "0.1") as process:
            for _ in range(chance.randrange(1, 25)):
                deliver(), time.sleep(chance.random() / 10)
            chance.choice([process.terminate, process.kill])()
            process.wait(30)
    with pipeline.running("--settle", "0.1"):
        eventually(lambda: set(pipeline.lines("handled")) == good, 120)
    assert set(pipeline.comes_again()) >= bad

"""The `aioglob` command, run as a process: its flags, output and exit status."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support.helpers import IS_WINDOWS, eventually, in_time, make, make_wide, posix_only, repo

COMMAND = [sys.executable, "-m", "aioglob"]
SLOW = """
import time
from aioglob._cli.search import main
from aioglob._fs.reader import chosen_reader
calls = chosen_reader().calls
real = calls.list_folders
def list_folders(folders, *rest):
    time.sleep(60 * any("stuck" in folder for folder in folders))
    return real(folders, *rest)
calls.list_folders = list_folders
main()
"""


def run(cwd, *arguments, command=COMMAND):
    done = subprocess.run([*command, *arguments], cwd=cwd, capture_output=True)
    return done.returncode, with_slashes(os.fsdecode(done.stdout)), with_slashes(os.fsdecode(done.stderr))


def with_slashes(text):
    return re.sub(r"\\+", "/", text).replace("\r\n", "\n") if IS_WINDOWS else text


@pytest.fixture
def project(base):
    return repo(base, {".gitignore": "*.log", "src/a.py": "abc"}, "src/B.PY", "lib/c.py", "lib/x.log", "-n.md")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("**/*.py", "lib/c.py src/B.PY src/a.py"),
        ("*.py src ./lib/", "lib/c.py src/B.PY src/a.py"),
        ("**/*.py -s -E lib", "src/a.py"),
        ("*.py --path lib", "lib/c.py"),
        ("**/*.log -I", "lib/x.log"),
        ("** --kind dir --deny lib", "src"),
        ("** -d 1 --no-hidden", "./-n.md"),
        ("-e py -e .md", "./-n.md lib/c.py src/B.PY src/a.py"),
        ("-e py src", "src/B.PY src/a.py"),
        ("*/?.* -e log -u", "lib/x.log"),
        ("*/* -e *.py -s", "lib/c.py src/a.py"),
        ("*.py --path lib --path src -s", "lib/c.py src/a.py"),
        ("** --min-size 3 --max-size 0.004k --modified-after 1h --modified-before 2999-01-01", "src/a.py"),
        ("**/*.py --order largest -n 1", "src/a.py"),
        ("**/*.py --order path --limit 2", "lib/c.py src/B.PY"),
    ],
)
def test_paths_are_usable_from_the_current_folder(project, arguments, expected):
    status, output, errors = run(project, *arguments.split())
    assert (status, sorted(output.split()), errors) == (0, expected.split(), "")


def test_an_extension_applies_before_the_limit_and_the_hints(base):
    repo(base, {".gitignore": "*.log"}, "chart.js/LICENSE", "chart.js/index.js", "x.log", "z.md")
    assert run(base, "*/*", "-e", "js", "--order", "path", "-n", "1") == (0, "chart.js/index.js\n", "")
    assert run(base, "*", "-e", "md", "-E", "z*", "-E", "!*") == (0, "z.md\n", "")
    assert run(base, "*", "-e", "py") == (1, "", "")


def test_formats(project):
    assert run(project / "lib", "a.*", "../src", "-0")[1] == "../src/a.py\0"
    assert run(project, "c.*", project / "lib")[1] == f"{project.as_posix()}/lib/c.py\n"
    _, output, errors = run(project, "src/a.py", "--json", "--stat", "--stats")
    assert (json.loads(output)["path"], json.loads(output)["size"]) == ("src/a.py", 3)
    assert "1 matches, 0 ignored; 2 folders" in errors


@posix_only
def test_odd_names(base):
    make(base, "a\nb", "c\udcff")
    assert sorted(run(base, "*", "-0")[1].split("\0")) == ["", "a\nb", "c\udcff"]
    _, output, errors = run(base, "*")
    assert (sorted(output.splitlines()), "-0" in errors) == (["a\\nb", "c\udcff"], True)


def test_why(project):
    ignored = (1, with_slashes(f"{project}/lib/x.log is ignored by {project}/.gitignore:1: *.log\n"), "")
    assert run(project, "--why", "lib/x.log") == run(project, "**/*.log", "--why", "lib/x.log") == ignored
    assert run("/", "--why", "lib/x.log", project) == run(project / "lib", "--why", "x.log", "..") == ignored
    assert run(project, "--why", "src/a.py")[0] == 0


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        [""],
        ["*", "gone"],
        ["../*", "."],
        ["*", "--min-size", "big"],
        ["*", "--settle", "1"],
        ["*", "--watch", "-n", "1"],
        ["*", "--limit", "-1"],
        ["*", "--kind", "x"],
    ],
    ids=str,
)
def test_errors_take_one_line(project, arguments):
    status, output, errors = run(project, *arguments)
    assert (status, output, errors.count("\n"), errors[:9]) == (2, "", 1, "aioglob: ")


def test_search_rules(project):
    make(project, {".ignore": "lib"})
    assert run(project, "**/c.p?")[1] == "lib/c.py\n"
    assert run(project, "**/c.p?", "--search-rules")[:2] == (1, "")
    assert ".ignore:1: lib" in run(project, "--why", "lib/c.py", "--search-rules")[1]


def test_no_match(project):
    assert run(project, "*.zig") == (1, "", "")


def test_a_timeout(base):
    make(base, "a", "stuck/b")
    slow = [sys.executable, "-c", SLOW]
    outcome = in_time(lambda each: run(base, "**", "--timeout", str(each), command=slow), lambda outcome: outcome[1])
    assert outcome == (2, "a\n", "aioglob: timed out, so the list is partial\n")


@pytest.mark.parametrize(("interrupts", "status"), [(False, 0), pytest.param(True, 130, marks=posix_only)])
def test_a_closed_or_full_pipe(base, interrupts, status):
    make_wide(base, 100, 120)
    with subprocess.Popen([*COMMAND, "**"], cwd=base, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT) if interrupts else process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (status, b"")


@posix_only
def test_a_terminal_gets_a_progress_line_and_no_raw_escapes(base):
    make(base, "a\x1b[31m", "stuck/b")
    screen, terminal = pytest.importorskip("pty").openpty()
    with subprocess.Popen([sys.executable, "-c", SLOW, "**"], cwd=base, stdout=terminal, stderr=terminal) as process:
        shown = b""
        while b"matches" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
    os.close(screen), os.close(terminal)
    assert shown.startswith(b"a\\x1b[31m\r\n\r\x1b[Ksearching... 1 folders, 1 matches")


@posix_only
def test_accents_in_an_ascii_locale(base, monkeypatch):
    make(base, {".mcpignore": "résumé"}, "RÉSUMÉ", "café")
    for name, value in {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    assert run(base, "*É", "--ignore-file", ".mcpignore") == (0, "café\n", "")


@posix_only
def test_each_json_line_is_one_match_whatever_its_name(base):
    files = ["a}, {", 'b"}\n{"', "c,\n", "d\u2028"]
    status, output, _ = run(make(base, *files), "*", "--json", "--order", "path")
    assert (status, [json.loads(line)["path"] for line in output.split("\n")[:-1]]) == (0, files)


def test_deny_files_apply_only_if_they_are_named(base):
    make(base, {".mcpignore": "a.csv", ".private": "b.csv"}, "a.csv", "b.csv", "c.csv")
    assert run(base, "*.csv", "--order", "path") == (0, "a.csv\nb.csv\nc.csv\n", "")
    assert run(base, "*.csv", "--ignore-file", ".mcpignore", "--ignore-file", ".private") == (0, "c.csv\n", "")
    assert "denied" in run(base, "--ignore-file", ".private", "--why", "b.csv")[1]


def test_a_pattern_outside_the_current_folder_needs_no_root(project, home):
    make(home, "data/h.csv")
    assert run(project / "lib", "../src/a.*")[:2] == (0, "../src/a.py\n")
    assert run(project / "lib", f"{project}/s*/a.*")[:2] == (0, f"{project.as_posix()}/src/a.py\n")
    assert run(project / "lib", "~/data/*.csv")[:2] == (0, f"{home.as_posix()}/data/h.csv\n")
    assert run(project / "lib", "../src/a.*", "--deny", "src/") == (1, "", "")


def test_stat_shows_what_it_read(project, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    os.utime(project / "src/a.py", (0, 86400))
    assert run(project, "src/a.py", "--stat")[1] == "3\t1970-01-02T00:00:00\tsrc/a.py\n"


def test_why_takes_several_paths(project):
    status, output, _ = run(project, "--why", "src/a.py", "lib/x.log", "lib")
    assert (status, [line.split()[2] for line in output.splitlines()]) == (1, ["visible", "ignored", "visible"])


def test_an_answer_that_ignore_rules_emptied_says_so_in_a_pipe_too(project):
    make(project, "node_modules/x/i.js")
    assert "1 that git ignores; -I" in run(project, "**/*.log")[2]
    assert "such as node_modules/x/i.js; -u" in run(project, "**/*.js")[2]
    assert run(project, "**/*.zig") == (1, "", "")


@contextmanager
def watching(root, *arguments, **options):
    """Runs a watch whose output goes to a file, and gives a function that reads that."""
    log = root.with_name("log")
    command = [*COMMAND, "*.csv", "--watch", *arguments]
    with log.open("wb") as file, subprocess.Popen(command, cwd=root, stdout=file, stderr=file, **options) as process:
        try:
            yield lambda: log.read_text().splitlines()
        finally:
            process.kill()


def test_watching_and_resuming(base):
    root, state = make(base / "root", "a.csv", "b.csv"), base / "state"
    arguments = ["--settle", "0", "--since", state, "--modified-after", "7d"]
    with watching(root, *arguments) as lines:
        eventually(state.exists)
        assert lines() == ["added\ta.csv", "added\tb.csv"]
    (root / "a.csv").unlink()
    with watching(root, *arguments) as lines:
        eventually(lambda: lines() == ["removed\ta.csv"])


@posix_only
def test_a_watch_that_is_stopped_saves_all_that_it_has_printed(base):
    root, log = make(base / "root", "a.csv"), base / "log"
    command = [*COMMAND, "*.csv", "--watch", "--settle", "0", "--since", base / "state"]
    with log.open("wb") as file, subprocess.Popen(command, cwd=root, stdout=file) as process:
        try:
            # The line of `c.csv` shows that the batch of `b.csv` is over.
            for name in ("a.csv", "b.csv", "c.csv"):
                (root / name).touch()
                eventually(lambda name=name: name in log.read_text(), 30)
        finally:
            process.terminate()
    assert (process.returncode, b"b.csv" in (base / "state").read_bytes()) == (-signal.SIGTERM, True)


def test_a_watch_says_what_it_leaves_out(base):
    with watching(repo(base / "root", {".gitignore": "b.csv"}, "a.csv", "b.csv"), "--settle", "900") as lines:
        eventually(lambda: len(lines()) == 2)
        assert lines() == [
            "aioglob: holding back a.csv until finished; --settle 0 holds nothing back",
            "aioglob: ignore rules hide 1 of the matches; -I lists them",
        ]


def test_a_checkpoint_is_refused_for_a_pipe(base):
    status, _, error = run(base, "*", "--watch", "--since", "state")
    assert (status, "--exec" in error, (base / "state").exists()) == (2, True, False)

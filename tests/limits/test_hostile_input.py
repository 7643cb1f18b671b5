"""Input built to stall or to exhaust memory. A stall would take hours, so the generous timeouts decide nothing else."""

import os
import subprocess
import sys

import pytest
from support.helpers import found, make, needs_linux, posix_only, repo

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
import aioglob
result = aioglob.find_sync(sys.argv[1], sys.argv[2], ignore_files=".mcpignore", follow_symlinks=True)
print(result.total, *{problem.cause for problem in result.problems})
"""
STALLERS = [
    "*a" * 100 + "b",
    "*a" * 100 + "*[b]",
    "*?" * 100 + "[b]",
    "*[a]" * 100 + "[b]",
    "**/a/" * 100 + "b",
]


def under_a_memory_cap(pattern, root):
    needs_linux()
    command = [sys.executable, "-c", CAPPED, pattern, root]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.strip()


def make_deep(root, name, depth):
    needs_linux()
    fd = os.open(root, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir(name, dir_fd=fd)
        outer, fd = fd, os.open(name, os.O_RDONLY, dir_fd=fd)
        os.close(outer)
    os.close(os.open("leaf", os.O_CREAT, dir_fd=fd))
    os.close(fd)


@pytest.mark.parametrize("text", STALLERS, ids=lambda text: text[:6] + text[-4:])
def test_backtracking_as_a_pattern_and_as_a_rule(root, text):
    repo(root, "a" * 250, "b" + "a" * 249, "a/" * 150 + "c", {".gitignore": text, ".mcpignore": text})
    assert under_a_memory_cap(text, root) == "0"
    assert len(found("**", root)) == 5


@pytest.mark.parametrize(
    "text", ["+(a|aa)b", "*(*(*(a)))b", "!(*a)" * 40, "+(" * 60 + "a|?" + ")" * 60 + "[b]"], ids=len
)
def test_extglobs_that_would_make_a_regex_backtrack(root, text):
    make(root, "a" * 250, "a" * 249 + "b" if text[-1] == "b" else "c" + "a" * 249, {".mcpignore": f"x{text}"})
    assert under_a_memory_cap(text, root) == ("1" if text[:3] in ("+(a", "!(*") else "0")


def test_a_tree_2000_folders_deep(root):
    make_deep(repo(root, {".gitignore": "**/a/" * 20 + "b"}), "a", 2000)
    assert under_a_memory_cap("**/a/" * 500 + "leaf", root) == "1"


def test_a_path_too_long_to_open_is_a_problem(root):
    make_deep(root, "long" * 10, 200)
    assert under_a_memory_cap("**", root) == "0 File name too long"


@posix_only
def test_folders_that_all_link_to_each_other(root):
    make(root, links={f"d{a}/to{b}": f"../d{b}" for a in range(12) for b in range(12)})
    assert "the limit is 16" in under_a_memory_cap("**/none", root)


@posix_only
def test_a_chain_of_links_too_long_to_resolve(root):
    make(root, links={f"link{n}": f"link{n + 1}" for n in range(1500)})
    assert found("link0/*", root) == []


@pytest.mark.parametrize("unit", ["a/", "*", "[[:", "[a]", "\\", "**/", " ", "\n"])
def test_an_ignore_file_of_one_thing_repeated(root, unit):
    repo(root, "a/a/b", {".gitignore": "x" + unit * (2**20 // len(unit)) + "]"})
    assert under_a_memory_cap("**/b", root) == "1"

"""Input built to stall or to exhaust memory. A stall would take hours, so the generous timeouts decide nothing else."""

import contextlib
import os
import random
import subprocess
import sys

import pytest
from helpers import found, git, make, needs_linux, open_index, posix_only, repo
from wcmatch import fnmatch

import aioglob
from aioglob._git import config as git_config
from aioglob._git.index_format import BadIndex
from aioglob._ignore import rules as ignore
from aioglob._ignore.deny import RuleFolder, deny_rules, numbered
from aioglob._match import segments
from aioglob._match.matcher import Matcher
from aioglob._match.names import ANY_CASE, section_of

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1500))
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
import aioglob
result = aioglob.find_sync(sys.argv[1], sys.argv[2], follow_symlinks=True)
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


def noise(chance, alphabet, most):
    return "".join(chance.choices(alphabet, k=chance.randint(1, most))) * chance.choice([1, 1, 1, 1, 30])


def mutated(chance, data):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 1, 1, 9])] = bytes([chance.choice([0, 255, 128, chance.randrange(256)])])
    return bytes(data)


SYNTAX = [*"ab/*?[]{},!^-\\.:$&~| \n", "**", "..", "[:alpha:]", "é", "\u0301", "İ", "\udcff", "\ud800", "1"]
SYNTAX += ["(", ")", ")", "@(", "!(", "*(", "+(", "?("]


def test_fuzz_patterns(base):
    chance = random.Random(3)
    make(base, "a/b/ab", "b/é", "-")
    answered = 0
    for _ in range(ROUNDS):
        pattern = noise(chance, SYNTAX, 12)
        with contextlib.suppress(aioglob.PatternError, aioglob.OutsideRootError):
            assert set(found(pattern, base, hidden=chance.random() < 0.5)) <= {
                "a",
                "b",
                "a/b",
                "a/b/ab",
                "b/é",
                "-",
            }
            answered += 1
    assert answered > ROUNDS / 2


@pytest.mark.filterwarnings("error")
def test_fuzz_selecting_against_wcmatch(reader):
    """The needles and the regex for a whole section must keep just what wcmatch matches name by name."""
    chance = random.Random(4)
    for _ in range(ROUNDS):
        segment = noise(chance, [*"abA*?[]!-^$.", "\\]", "\\*", "\\\\", "[:alpha:]", "[ab]", "[A-C]"], 7)
        names = [noise(chance, "abA[]*-\\$^.", 4) + "a" * chance.randrange(2) for _ in range(20)]
        names = [name for name in names if name not in (".", "..")]
        wildcards = segments.compile_segment(segment, True, False).wildcards
        if wildcards:
            matcher = Matcher([(wildcard, True) for wildcard in wildcards], ANY_CASE)
            expected = [name for name in names if fnmatch.fnmatch(name, segment, flags=fnmatch.D | fnmatch.I)]
            assert list(filter(matcher.lookup, names)) == expected, segment
            selected = matcher.select({3: section_of(names), 7: section_of(names)})
            assert selected == dict.fromkeys([3, 7] if expected else [], section_of(expected)), segment


@pytest.mark.filterwarnings("error")
def test_fuzz_ignore_lines(reader):
    chance = random.Random(5)
    for _ in range(ROUNDS):
        text = noise(chance, [*SYNTAX, "\r", "\0", "#"], 14).replace("\ud800", "")
        comparison = ignore.git_comparison(chance.random() < 0.5, False)
        for rules in (
            ignore.ignore_rules(os.fsencode(text), "f", 0, comparison, False),
            deny_rules(numbered([text], "f"), 0, RuleFolder(("/a/",))),
        ):
            for name in ("a", "ab", noise(chance, "abB-[]*é", 4)):
                rule = ignore.rule_for_file(rules, name)
                hidden = ignore.hidden_files([ignore.RuledRows(rules, [0])], {0: f"/{name}/"})
                assert bool(hidden.get(0)) == bool(rule and rule.hides), (text, name)
                rules = ignore.enter(rules, name).rules


def test_fuzz_git_config():
    chance = random.Random(6)
    valid = b'[core]\n\tname = "a\\tb" c ; d\n[includeIf "gitdir:~/x/"]\n\tpath = y\\\nz\nflag\n'
    parsed = 0
    for _ in range(ROUNDS):
        with contextlib.suppress(git_config.BadConfig):
            parsed += all("\0" not in (value or "") for _, value in git_config.parse(mutated(chance, valid)))
    assert 0 < parsed < ROUNDS


@pytest.mark.parametrize("flags", [["--index-version", "2"], ["--index-version", "4"], ["--split-index"]], ids=str)
def test_fuzz_the_index(base, flags):
    chance = random.Random(7)
    repo(base, "a", "d/b", "d/c", tracked=["."])
    git(base, "update-index", *flags)
    git(base, "-c", "splitIndex.maxPercentChange=100", "rm", "--cached", "a")
    index = base / ".git/index"
    valid, refused = index.read_bytes()[:-20], 0
    for _ in range(ROUNDS):
        index.write_bytes(mutated(chance, valid) + bytes(20))  # no checksum, so the parser meets the damage
        try:
            open_index(index).has_below(b"d/")
        except BadIndex:
            refused += 1
    assert 0 < refused < ROUNDS

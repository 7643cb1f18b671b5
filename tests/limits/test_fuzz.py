"""Seeded noise for each parser: patterns, ignore lines, git's configuration and its index."""

import contextlib
import os
import random

import pytest
from support.helpers import FUZZ_ROUNDS, found, git, make, open_index, repo
from wcmatch import fnmatch

import aioglob
from aioglob._git import config as git_config
from aioglob._git.index_format import BadIndex
from aioglob._ignore import rules as ignore
from aioglob._ignore.deny import RuleFolder, deny_rules, numbered
from aioglob._match import segments
from aioglob._match.matcher import Matcher
from aioglob._match.names import ANY_CASE, section_of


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
    for _ in range(FUZZ_ROUNDS):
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
    assert answered > FUZZ_ROUNDS / 2


@pytest.mark.filterwarnings("error")
def test_fuzz_selecting_against_wcmatch(reader):
    """The needles and the regex for a whole section must keep just what wcmatch matches name by name."""
    chance = random.Random(4)
    for _ in range(FUZZ_ROUNDS):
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
    for _ in range(FUZZ_ROUNDS):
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
    for _ in range(FUZZ_ROUNDS):
        with contextlib.suppress(git_config.BadConfig):
            parsed += all("\0" not in (value or "") for _, value in git_config.parse(mutated(chance, valid)))
    assert 0 < parsed < FUZZ_ROUNDS


@pytest.mark.parametrize("flags", [["--index-version", "2"], ["--index-version", "4"], ["--split-index"]], ids=str)
def test_fuzz_the_index(base, flags):
    chance = random.Random(7)
    repo(base, "a", "d/b", "d/c", tracked=["."])
    git(base, "update-index", *flags)
    git(base, "-c", "splitIndex.maxPercentChange=100", "rm", "--cached", "a")
    index = base / ".git/index"
    valid, refused = index.read_bytes()[:-20], 0
    for _ in range(FUZZ_ROUNDS):
        index.write_bytes(mutated(chance, valid) + bytes(20))  # no checksum, so the parser meets the damage
        try:
            open_index(index).has_below(b"d/")
        except BadIndex:
            refused += 1
    assert 0 < refused < FUZZ_ROUNDS

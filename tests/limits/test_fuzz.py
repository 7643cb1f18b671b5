"""Seeded noise for each parser: patterns, ignore lines, git's configuration and its index."""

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
from aioglob._ignore.file_rules import ignore_rules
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
LIKELY_TO_MATCH = ["a", "b", "B", "ab", "*", "*", "?", "/"]
"""Noise from all of `SYNTAX` hardly ever matches a name, and a check of an empty answer shows little."""


def test_fuzz_patterns(base):
    chance = random.Random(3)
    make(base, "a/b/ab", "b/é", "-")
    answers = []
    for _ in range(FUZZ_ROUNDS):
        for pattern in (noise(chance, SYNTAX, 12), noise(chance, SYNTAX + LIKELY_TO_MATCH * 9, 3)):
            try:
                answer = found(pattern, base, hidden=chance.random() < 0.5)
            except (aioglob.PatternError, aioglob.OutsideRootError):
                continue
            assert set(answer) <= {"a", "b", "a/b", "a/b/ab", "b/é", "-"}, pattern
            answers.append(answer)
            if set(pattern) <= set("abB*?") and "**" not in pattern:
                assert answer == fnmatch.filter(["-"], pattern), pattern
    assert len(answers) > FUZZ_ROUNDS
    assert ["-"] in answers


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


def random_ignore_line(chance):
    if chance.random() < 0.3:
        return noise(chance, [*SYNTAX, "\r", "\0", "#"], 14).replace("\ud800", "")
    return chance.choice(["", "", "!"]) + noise(chance, LIKELY_TO_MATCH, 2) + chance.choice(["", "", " ", "\r"])


@pytest.mark.filterwarnings("error")
def test_fuzz_ignore_lines(reader):
    """Hiding all the files of a page at once must agree with looking for each file's rule."""
    chance = random.Random(5)
    verdicts = set()
    for _ in range(FUZZ_ROUNDS):
        text = "\n".join(random_ignore_line(chance) for _ in range(chance.randint(1, 3)))
        comparison = ignore.git_comparison(chance.random() < 0.5, False)
        for rules in (
            ignore_rules(os.fsencode(text), "f", 0, comparison, False),
            deny_rules(numbered([text], "f"), 0, RuleFolder(("/a/",))),
        ):
            for name in (chance.choice(["a", "b", "B"]), "ab", noise(chance, "abB-[]*é", 4)):
                # The page goes first, because its shortcut is taken only until something has parsed the file.
                hidden = ignore.hidden_files([ignore.RuledRows(rules, [0])], {0: f"/{name}/"})
                rule = ignore.rule_for_file(rules, name)
                assert bool(hidden.get(0)) == bool(rule and rule.hides), (text, name)
                verdicts.add(rule.hides if rule else "no rule")
                rules = ignore.enter(rules, name).rules
    assert verdicts == {True, False, "no rule"}


def test_fuzz_git_config():
    """Damage raises nothing but `BadConfig`. As in git, a value ends at a NUL, which no path may hold."""
    chance = random.Random(6)
    valid = b'[core]\n\tname = "a\\tb" c ; d\n[includeIf "gitdir:~/x/"]\n\tpath = y\\\nz\nflag\n'
    assert [value for _, value in git_config.parse(valid)] == ["a\tb c", "yz", None]
    accepted = []
    for _ in range(FUZZ_ROUNDS):
        content = mutated(chance, valid)
        try:
            settings = git_config.parse(content)
        except git_config.BadConfig:
            continue
        assert not any("\0" in value for _, value in settings if value), content
        accepted.append(content)
    assert len(accepted) < FUZZ_ROUNDS
    assert any(b"\0" in content for content in accepted)


@pytest.mark.parametrize("flags", [["--index-version", "2"], ["--index-version", "4"], ["--split-index"]], ids=str)
def test_fuzz_the_index(base, flags):
    chance = random.Random(7)
    repo(base, "a", "d/b", "d/c", tracked=["."])
    git(base, "update-index", *flags)
    git(base, "-c", "splitIndex.maxPercentChange=100", "rm", "--cached", "a")
    index = base / ".git/index"
    valid = index.read_bytes()[:-20]

    def is_refused(content):
        index.write_bytes(content + bytes(20))  # There is no checksum, so the parser meets the damage.
        try:
            open_index(index).has_below(b"d/")
        except BadIndex:
            return True
        return False

    assert not is_refused(valid)
    assert {is_refused(mutated(chance, valid)) for _ in range(FUZZ_ROUNDS)} == {False, True}
    # Only an index that is cut just before an extension is whole.
    assert sum(not is_refused(valid[:length]) for length in range(len(valid))) <= 2

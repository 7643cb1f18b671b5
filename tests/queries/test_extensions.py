"""`extensions` narrows the matches by their endings, and changes nothing else."""

import random

import pytest
from support.helpers import found, make, repo, seeds
from support.random_projects import FILES, random_pattern, random_project

import aioglob


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"extensions": "js"}, ["A.JS", "chart.js/index.js"]),
        ({"extensions": ["*.js", ".tar.gz"], "case_sensitive": True}, ["a.tar.gz", "chart.js/index.js"]),
        ({"extensions": "js", "kind": "dir"}, ["chart.js"]),
        ({"extensions": "js", "exclude": ["*", "!chart.js"]}, ["chart.js/index.js"]),
        ({"extensions": "[c]"}, ["a.[c]"]),
        ({"extensions": "E\u0301"}, ["a.é"]),
    ],
)
def test_a_name_must_end_in_one(root, options, expected):
    make(root, "A.JS", "xjs", "a.tar.gz", "a.c", "a.[c]", "a.é", "chart.js/LICENSE", "chart.js/index.js", "lib/")
    assert found("**", root, **options) == expected


def test_counts_hold_only_such_names(root):
    repo(root, {".gitignore": "x.*"}, "a.md", "b.py", "c.py", "x.md", "x.py")
    result = aioglob.find_sync("*", root, extensions="py", order="path", limit=1)
    assert (result[0].name, result.total, result.ignored_files) == ("b.py", 2, 1)


@pytest.mark.parametrize("extensions", ["", "a/b", list(map(str, range(1001)))], ids=len)
def test_what_is_no_extension_is_refused(base, extensions):
    with pytest.raises(ValueError, match="extensions"):
        aioglob.find_sync("*", base, extensions=extensions)


@pytest.mark.parametrize("seed", seeds(40))
def test_it_equals_filtering_afterwards(root, scanner, seed):
    chance = random.Random(seed)
    random_project(root, chance)
    shared = scanner(root)
    for _ in range(30):
        pattern = random_pattern(chance, [*FILES, "*", "**", "*/"])
        chosen = tuple(chance.sample([".env", ".js", ".log", ".git"], 2))
        options = {"kind": chance.choice(["file", "any"])}
        expected = [name for name in found(pattern, shared, **options) if name.endswith(chosen)]
        assert found(pattern, shared, extensions=chosen, **options) == expected, (pattern, chosen)

"""Extglob, with bash as the oracle."""

import os
import random
import shutil
import subprocess

import pytest
from helpers import found, make, seeds

import aioglob

NAMES = ["a", "b", "aa", "ab", "ba", "abab", "a.c", "b.c", "a.h", "ab.c.h", "c", "aab", "é"]


def random_segment(chance, depth=0):
    parts = []
    for _ in range(chance.randint(1, 3 - min(depth, 1))):
        if depth < 2 and chance.random() < 0.5:
            operator = chance.choice("?*+@!")
            # Without a bar or a wildcard, `*(a)` is no extglob here.
            choices = [random_segment(chance, depth + 1) for _ in range(chance.randint(1 + (operator == "*"), 3))]
            parts.append(f"{operator}({'|'.join(choices)})")
        else:
            parts.append(chance.choice(["a", "a", "b", "ab", ".c", ".h", "*", "?", "[ab]", "[!a]", "é"]))
    # Bash tries a star before a group at too few places, so `*!(a)` and `*@(|a)` are left out.
    kept = [part for part, after in zip(parts, [*parts[1:], ""], strict=True) if part != "*" or not after]
    return "".join(kept)


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no bash")
@pytest.mark.parametrize("seed", seeds(40))
def test_random_patterns_match_as_in_bash(base, seed):
    chance = random.Random(seed)
    make(base, *NAMES[::2], *(f"{folder}/{name}" for folder in NAMES[1::4] for name in NAMES))
    patterns = ["/".join(random_segment(chance) for _ in range(chance.choice([1, 1, 2]))) for _ in range(150)]
    script = "".join(f'for f in {pattern}; do [ -f "$f" ] && printf "%s " "$f"; done; echo\n' for pattern in patterns)
    command = ["bash", "-O", "extglob", "-O", "nullglob", "-O", "dotglob"]
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    listed = subprocess.run(
        command, input=script, cwd=base, env=environment, capture_output=True, text=True, check=True
    )
    for pattern, line in zip(patterns, listed.stdout.splitlines(), strict=True):
        assert found(pattern, base, case_sensitive=True) == sorted(line.split()), pattern


@pytest.mark.parametrize(
    ("pattern", "options", "expected"),
    [
        ("!(static|tmp)/**/*.js", {}, ".cache/d.js code/a.js"),
        ("!(static|tmp)/**/*.js", {"hidden": False}, "code/a.js"),
        ("@(.cache|TMP)/*.JS", {"hidden": False}, ".cache/d.js tmp/c.js"),
        ("**/*.js", {"exclude": "@(static|tmp)"}, ".cache/d.js code/a.js"),
        ("code/a.+(J|[S])", {}, "code/a.js"),
        ("*(1)*", {}, "report(1).pdf"),
        ("report*(1|2).pdf", {}, "report.pdf report12.pdf"),
        ("report?(1).pdf", {}, "report.pdf"),
        ("@(a|b)", {}, "@(a|b) a"),
        ("+(a", {}, "+(a"),
        (r"@\(a|b)", {}, "@(a|b)"),
    ],
)
def test_examples(root, pattern, options, expected):
    make(root, "code/a.js", "static/b.js", "tmp/c.js", ".cache/d.js", "report(1).pdf", "report.pdf", "report12.pdf")
    assert found(pattern, make(root, "a", "@(a|b)", "+(a"), **options) == expected.split()


def test_a_leading_negation_is_an_exclude_where_the_folder_has_such_an_entry(root):
    make(root, "app/(shop)/a.tsx", "app/about/b.tsx", "lib/shop/c.tsx", "lib/util/d.tsx")
    assert found("!(shop)/**", root, path="lib") == ["lib/util/d.tsx"]
    assert found(["**/a.*", "!(shop)/**"], root, path="app") == []
    assert found("**", root, path="app", exclude="!(shop)") == ["app/about/b.tsx"]
    assert found(aioglob.escape("!(shop)"), make(root, "!(shop)", "other")) == ["!(shop)"]

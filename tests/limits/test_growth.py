"""Ten times the input takes about ten times the work. Work is counted in function calls, so nothing is timed."""

import sys
from functools import partial

import pytest
from support.helpers import make

import aioglob
from aioglob import _threads as threads

FEW, MANY = 40, 400


def calls_of(query):
    """The number of calls that a query makes on this thread, and its answer."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        result = query()
    finally:
        sys.setprofile(None)
    return calls, result


QUERIES = {
    "paths": lambda root, folders: aioglob.find_sync("**/*.c", root, path=folders),
    "nested paths": lambda root, folders: aioglob.find_sync("**/*.c", root, path=folders + [f"{f}/s" for f in folders]),
    "paths with an exclude": lambda root, folders: aioglob.find_sync("**/*.c", root, path=folders, exclude="s/x"),
    "roots": lambda root, folders: aioglob.find_sync("**/*.c", [root / folder for folder in folders], deny="x"),
    "patterns": lambda root, folders: aioglob.find_sync([f"**/{folder}/s/*.c" for folder in folders], root),
}


@pytest.mark.parametrize("given", QUERIES)
def test_work_grows_no_faster_than_the_input(base, monkeypatch, given):
    # A thread of aioglob's own does a query's work itself, where the profiler can see it.
    monkeypatch.setattr(threads._this_thread, "is_ours", True, raising=False)
    calls = {}
    for count in (FEW, MANY):
        folders = [f"folder{number}" for number in range(count)]
        root = make(base / str(count), *(f"{folder}/s/a.c" for folder in folders))
        calls[count], result = calls_of(lambda root=root, folders=folders: QUERIES[given](root, folders))
        assert sorted(result.paths) == sorted(str(root / folder / "s/a.c") for folder in folders)
        assert calls[count] > count
    assert calls[MANY] < 1.5 * calls[FEW] * MANY / FEW


def find_beside_missing_roots(shared, roots):
    with aioglob.Scanner([*roots, *(f"{root}-gone" for root in roots)]) as wider:
        return wider.within(missing_ok=True).find_sync("*.c", path=roots)


def look_up_each_match(shared, roots):
    result = shared.find_sync("*.c")
    return [root for root in roots if f"{root}/a.c" in result]


QUERIES_OF_ROOTS = {
    "find in each root": lambda shared, roots: shared.find_sync("**/*.c", path=roots, respect_search_rules=True),
    "filter": lambda shared, roots: shared.filter_sync([f"{root}/.git/../a.c" for root in roots], "**"),
    "explain": lambda shared, roots: [shared.explain_sync("a.c")],
    "missing roots": find_beside_missing_roots,
    "look-ups in a result": look_up_each_match,
}


def test_work_grows_no_faster_than_the_number_of_repositories(base, monkeypatch, scanner):
    monkeypatch.setattr(threads._this_thread, "is_ours", True, raising=False)
    repository = {"a.c": "", ".git/HEAD": "ref: refs/heads/main\n", ".git/objects/": "", ".git/refs/": ""}
    all_roots = [str(make(base / f"r{number}", repository)) for number in range(100)]
    for asked, query in QUERIES_OF_ROOTS.items():
        calls = {}
        for count in (10, 100):
            roots = all_roots[:count]
            calls[count], answer = calls_of(partial(query, scanner(roots), roots))
            assert len(answer) == (1 if asked == "explain" else count)
        assert calls[100] < 1.3 * 10 * calls[10], asked

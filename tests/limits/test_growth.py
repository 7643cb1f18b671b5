"""Ten times the input takes about ten times the work. Work is counted in function calls, so nothing is timed."""

import sys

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

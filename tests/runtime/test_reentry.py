"""The application's code runs in the midst of aioglob's, as a log handler or a `__del__`, and uses a scanner."""

import pytest
from support.helpers import linux_only, make_wide, run_script

pytestmark = linux_only

USES = {
    "queries": "counts.append(scanner.find_sync('**').total)",
    "awaits": "counts.append(asyncio.run(scanner.find('**')).total)",
    "closes": "counts.append(others.pop().close() or 20) if others else None",
}
START = """
import aioglob, asyncio, gc, logging, sys, threading
scanner = aioglob.Scanner(sys.argv[1], workers=1)
others = [aioglob.Scanner(sys.argv[1]) for _ in range(5)]
for other in others:
    other.find_sync("**")
counts, inside = [], threading.local()
def use():
    if not hasattr(inside, "is_using"):
        inside.is_using = True
        {use}
        del inside.is_using
"""
END = """
print(scanner.find_sync("**").total, *set(counts))
"""


@pytest.mark.parametrize("use", USES)
def test_a_debug_log_handler(root, use):
    script = """
class Handler(logging.Handler):
    def emit(self, record):
        use()
logging.getLogger("aioglob").addHandler(Handler())
logging.getLogger("aioglob").setLevel(logging.DEBUG)
"""
    assert run_script(START.format(use=USES[use]) + script + END, make_wide(root, 10, 2)) == ["20", "20"]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("method", ["_feed.feed.Feed.drain", "_runtime.pool.Pool.resume"])
def test_a_finalizer_that_the_collector_runs_under_a_lock(root, use, method):
    """The feed is drained under its lock on a worker, and a job is resumed under the pool's on the caller's thread."""
    script = f"""
class Garbage:
    def __del__(self):
        use()
real = aioglob.{method}
def with_a_collection(*arguments):
    if not hasattr(inside, "is_using"):
        garbage = Garbage()
        garbage.cycle = garbage
        del garbage
        gc.collect()
    return real(*arguments)
aioglob.{method} = with_a_collection
"""
    assert run_script(START.format(use=USES[use]) + script + END, make_wide(root, 10, 2)) == ["20", "20"]

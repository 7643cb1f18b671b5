"""Scanners and queries share threads and one inotify instance, and the end of one spares the others."""

import asyncio
import gc

import anyio
import pytest
from anyio.to_thread import run_sync
from support.helpers import (
    found,
    linux_only,
    make,
    make_wide,
    names,
    run_script,
    settled,
    watches_held,
)

import aioglob


@linux_only
def test_300_tools_share_a_few_threads_and_one_inotify_instance(root):
    make(root, *(f"w{number}/d{folder}/file{number}.py" for number in range(300) for folder in range(3)))
    script = """
        import aioglob, asyncio, os, sys
        async def main():
            tools = [aioglob.GlobTool(f"{sys.argv[1]}/w{number}", timeout=50) for number in range(300)]
            calls = asyncio.gather(*(tool.call({"pattern": "**/*.py"}) for tool in tools))
            threads = 0
            while not calls.done():
                threads = max(threads, len(os.listdir("/proc/self/task")))
                await asyncio.sleep(0.001)
            for number, answer in enumerate(calls.result()):
                assert [os.path.basename(row["path"]) for row in answer.data["results"]] == [f"file{number}.py"] * 3
            descriptors = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
            print(threads - 1 <= max(8, 2 * os.cpu_count()), sum("inotify" in path for path in descriptors))
        asyncio.run(main())
    """
    assert run_script(script, root) == ["True", "1"]


def test_two_scanners_on_one_folder_keep_each_others_watches(root, scanner):
    before = watches_held()
    one, other = scanner(make(root, "d/a")), scanner(root)
    assert found("**", one) == found("**", other) == ["d/a"]
    assert watches_held() == before + 2
    one.close()
    make(root, "d/b")
    result = other.find_sync("**")
    assert (names(result), result.stats.cached_directories) == (["d/a", "d/b"], 1)


def test_an_unexpected_error_reaches_the_caller_and_spares_the_pool(root, spy, scanner):
    shared = scanner(make(root, "a"), workers=1)
    spy.before = lambda folder: 1 / 0
    with pytest.raises(ZeroDivisionError):
        shared.find_sync("*")
    spy.before = lambda folder: None
    assert found("*", shared) == ["a"]


@pytest.mark.anyio
async def test_close_with_queries_running(root, spy):
    shared = aioglob.Scanner(make(make_wide(root, 800, 3), "stuck/a"))
    paused = shared.scan("d*/*")
    await anext(paused)
    spy.hang_on("stuck")

    async def stuck_query():
        with pytest.raises(aioglob.ScannerClosedError):
            await shared.find("stuck/*")

    async with anyio.create_task_group() as group:
        group.start_soon(stuck_query)
        await run_sync(spy.hanging.wait)
        await shared.aclose()
    with pytest.raises(aioglob.ScannerClosedError):
        async for _ in paused:
            pass
    with pytest.raises(aioglob.ScannerClosedError):
        await shared.find("*")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_loop_closed_under_a_scan(root, spy, scanner):
    shared = scanner(make(root, "stuck/a", "stuck/below/b"), workers=1)
    spy.hang_on("stuck")
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    abandoned = loop.create_task(anext(shared.scan("**")))
    loop.run_until_complete(asyncio.to_thread(spy.hanging.wait))
    loop.close()
    spy.release.set()
    assert settled(lambda: spy.read_below(root)) == [".", "stuck"]
    assert found("**", shared) == ["stuck/a", "stuck/below/b"]
    del abandoned
    gc.collect()

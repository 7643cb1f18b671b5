"""aioglob as a guest in a process: what it starts and imports, forks, sub-interpreters and exit."""

import re
import sys

import pytest
from support.helpers import (
    PROJECT,
    linux_only,
    make,
    make_wide,
    posix_only,
    repo,
    run_script,
)

from aioglob._threads import has_gil


@linux_only
def test_importing_starts_nothing():
    script = """
        import os
        before = os.listdir("/proc/self/fd")
        import aioglob
        aioglob.Scanner(".")
        print(len(os.listdir("/proc/self/task")), os.listdir("/proc/self/fd") == before)
    """
    assert run_script(script) == ["1", "True"]


@posix_only
def test_a_fork_without_pythons_hooks(root):
    """This is how uWSGI forks. `tests/servers` runs the real one."""
    script = """
        import aioglob, ctypes, os, sys, types
        master = os.getpid()
        sys.modules["uwsgi"] = types.SimpleNamespace(worker_id=lambda: 0, masterpid=lambda: master)
        scanner = aioglob.Scanner(sys.argv[1])
        def report():
            print(scanner.find_sync("**", timeout=20).total, aioglob.find_sync("**", sys.argv[1]).total, flush=True)
        report()
        if not ctypes.PyDLL(None).fork():
            open(f"{sys.argv[1]}/d/from-the-child", "w").close()
            report()
            os._exit(0)
        os.wait()
        report()
    """
    assert run_script(script, make(root, "d/a")) == ["1", "1", "2", "2", "2", "2"]


@pytest.mark.parametrize("has_asked_before", [False, True])
@pytest.mark.parametrize("how", ["atexit.register(ask)", "keeper = Keeper()"])
def test_a_query_while_the_interpreter_exits(root, how, has_asked_before):
    script = f"""
        import aioglob, atexit, os, sys
        def ask(scanner=aioglob.Scanner(sys.argv[1]), find=aioglob.find_sync, root=sys.argv[1], write=os.write):
            write(1, b"%d %d " % (scanner.find_sync("**").total, find("**/*.o", root).total))
        class Keeper:
            def __del__(self, ask=ask):
                ask()
        {how}
        if {has_asked_before}:
            aioglob.Scanner(sys.argv[1]).find_sync("*")
    """
    assert run_script(script, repo(root, {".gitignore": "out"}, "d/a.o", "node_modules/b.o")) == ["2", "1"]


def test_a_sub_interpreter(root):
    """This is the kind that mod_wsgi makes."""
    pytest.importorskip("_testcapi")
    inner = f"import aioglob; print(aioglob.Scanner({str(make(root, 'd/a'))!r}).find_sync('**').total, flush=True)"
    inner = f"import sys; sys.path = {sys.path!r}; {inner}"
    script = f"import _testcapi, sys; sys.exit(_testcapi.run_in_subinterp({inner!r}))"
    assert run_script(script) == ["1"]


def test_no_query_imports_anything(root):
    """An import would block the loop, and on a worker each of its file operations would wait for the GIL."""
    script = """
        import aioglob, asyncio, sys
        if not aioglob._fs.inotify.IS_AVAILABLE:
            import encodings.utf_16_le, watchdog.observers  # A watch loads these on threads of their own.
        async def main():
            sys.addaudithook(lambda event, args: event == "import" and print(args[0]))
            async with aioglob.Scanner(sys.argv[1]) as scanner:
                print((await scanner.find("**/[a]*.o")).ignored_files, len([each async for each in scanner.scan("*")]))
                tool = aioglob.GlobTool(scanner, timeout=30)
                print(len((await tool.call({"pattern": "mian.c"})).data["suggestions"]))
                print(len((await tool.call({"pattern": "file:///m%61in.c:3"})).data["results"]))
                async with scanner.watch("*", settle=0) as changes:
                    await (await anext(changes)).checkpoint()
                await scanner.find(["{a,b}", "!(*.c)", "[é]?"])
                await aioglob.glob("[a]*")
        asyncio.run(main())
    """
    repo(root, {".gitignore": "?.o", ".mcpignore": "*.{key,pem}"}, "a.o", "b.o", "main.c", tracked=["b.o"])
    make(root, links={"link": "main.c"})
    assert run_script(script, root) == ["1", "5", "1", "1"]


@posix_only
def test_a_fork_while_another_thread_builds_a_transition(root):
    script = """
        import aioglob, os, sys, threading
        from aioglob._match.automaton import State
        build, inside, forked = State._build_transition, threading.Event(), threading.Event()
        def pause_inside(*arguments, **options):
            State._build_transition = build
            inside.set()
            forked.wait()
            return build(*arguments, **options)
        State._build_transition = pause_inside
        threading.Thread(target=aioglob.find_sync, args=("**/a", sys.argv[1])).start()
        inside.wait()
        if not os.fork():
            print(aioglob.find_sync("**/a", sys.argv[1], timeout=20).total, flush=True)
            os._exit(0)
        forked.set()
        os.wait()
    """
    assert run_script(script, make(root, "d/a")) == ["1"]


@linux_only
def test_fork(root):
    script = """
        import aioglob, asyncio, os, sys
        root = sys.argv[1]
        scanner = aioglob.Scanner(root)
        counts = lambda: print(scanner.find_sync("**").total, aioglob.find_sync("**", root).total, flush=True)
        async def count_the_rest():
            return len([match async for match in stream])
        async def start():
            await anext(stream)
        counts()
        stream = scanner.scan("d*/*")
        asyncio.run(start())
        if not os.fork():
            open(f"{root}/from-the-child", "w").close()
            counts()
            try:
                asyncio.run(count_the_rest())
            except aioglob.ScannerClosedError:
                print("refused", flush=True)
            scanner.close()
            os._exit(0)
        os.wait()
        counts()
        print(asyncio.run(count_the_rest()), scanner.find_sync("**").stats.cached_directories)
    """
    printed = run_script(script, make_wide(root, 300, 5))
    assert printed == ["1500", "1500", "1501", "1501", "refused", "1501", "1501", "1499", "301"]


def test_the_interpreter_exits_while_a_reader_hangs(root):
    script = """
        import aioglob, asyncio, sys, threading
        from aioglob._fs import reader
        calls = reader.chosen_reader().calls
        calls.list_folders = lambda *arguments: threading.Event().wait()
        async def main():
            async with aioglob.Scanner(sys.argv[1]) as scanner:
                print((await scanner.find("**", timeout=0.05)).timed_out)
            print((await aioglob.find("**", sys.argv[1], timeout=0.05)).timed_out)
        asyncio.run(main())
    """
    assert run_script(script, root) == ["True", "True"]


@posix_only
def test_a_ctrl_c_that_is_caught_leaves_no_lock_held(root):
    script = """
        import aioglob, random, signal, sys
        from aioglob._threads import must_work_alone
        from aioglob._runtime.pool import shared_pool

        def interrupt(*_):
            struck.append(True)
            raise KeyboardInterrupt

        def repeat(step):  # On Python 3.13.0, an interrupt in a `while` can escape a `try` of the same function.
            while not struck:
                step()

        scanner, pool, chance = aioglob.Scanner(sys.argv[1]), shared_pool(), random.Random(0)
        scanner.find_sync("**")
        sys.unraisablehook = lambda _: None  # An interrupt may strike in a finalizer, and is lost there.
        signal.signal(signal.SIGALRM, interrupt)
        for step in [lambda: scanner.find_sync("**"), pool.look_after] * 200:
            struck = []
            try:
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.0001, 0.002))
                repeat(step)
            except KeyboardInterrupt:
                assert not must_work_alone()
        print(scanner.find_sync("**").total)
    """
    assert run_script(script, make(root, "a", "d/b")) == ["2"]


@pytest.mark.parametrize("has_idle_workers", [False, True])
def test_a_ctrl_c_at_any_moment_is_raised_and_harms_no_later_query(root, has_idle_workers):
    """Python raises it where a function begins or a built-in returns. Here it strikes at each of those in turn."""
    script = f"""
        import aioglob, gc, itertools, sys, time
        from aioglob._threads import must_work_alone
        from aioglob._runtime import pool

        def interrupt_at(moment):
            moments = itertools.count()

            def profile(frame, event, argument):
                is_ours = "aioglob" in frame.f_code.co_filename or "weakref" in frame.f_code.co_filename
                is_a_generator = frame.f_code.co_flags & 0x20  # Its last call only closes it.
                is_a_moment = event == "c_return" or (event == "call" and not is_a_generator)
                if is_ours and is_a_moment and next(moments) == moment:
                    struck.append(True)
                    raise KeyboardInterrupt

            sys.setprofile(profile)

        def use_a_scanner():
            with aioglob.Scanner(sys.argv[1]) as scanner:
                scanner.find_sync("*")
            aioglob.find_sync("*", sys.argv[1])

        pool.IDLE_SECONDS = 3600
        gc.disable()  # Otherwise the leftovers of one round would be finalized in the next.
        for moment in itertools.count():
            if not {has_idle_workers}:
                pool.shared_pool().dismiss_idle_workers()
            struck = []
            try:
                interrupt_at(moment)
                use_a_scanner()
                sys.setprofile(None)
                assert not struck, moment
                break
            except KeyboardInterrupt:
                assert not must_work_alone(), moment
            assert aioglob.find_sync("**", sys.argv[1], timeout=20).total == 2, moment
        print(moment > 100)
        deadline = time.monotonic() + 20
        while pool.shared_pool().threads and time.monotonic() < deadline:
            pool.shared_pool().dismiss_idle_workers()
        print(pool.shared_pool().threads)
    """
    assert run_script(script, make(root, "a", "d/b")) == ["True", "0"]


def test_no_private_module_of_a_dependency_is_named():
    source = "".join(path.read_text("utf-8") for path in (PROJECT / "src").rglob("*.py"))
    assert re.findall(r"\b(?:anyio|aiofiles|pathspec|wcmatch|uvloop|bracex|watchdog)(?:\.\w+)*\._\w+", source) == []


@pytest.mark.skipif(not has_gil(), reason="it is about the GIL")
def test_scoring_names_keeps_the_gil():
    """If Python exits while a worker is in rapidfuzz's C++ without the GIL, the process aborts."""
    script = """
        import sys, threading
        from aioglob._match.nearness import Scorer
        go, others_ran = threading.Event(), []
        sys.setswitchinterval(1000)
        threading.Thread(target=lambda: others_ran.append(go.wait())).start()
        go.set()
        for _ in range(200):
            wanted = Scorer("kernel/shced kores")
            names = wanted.worth_scoring(["/cores.c/" + "other.c/" * 1000 + "sched_cores.c/"])
            alike = [each.name for each in names if wanted.score("kernel", each.name)]
        print(*alike, len(others_ran))
    """
    assert run_script(script) == ["sched_cores.c", "0"]


def test_what_outlives_the_modules_ends_quietly(root):
    script = """
        import aioglob, asyncio, os, sys
        async def main():
            scanner = aioglob.Scanner(sys.argv[1])
            streams = [scanner.scan("**"), scanner.watch("**", settle=0)]
            for stream in streams:
                await anext(stream)
            return [scanner, *streams]
        # At exit Python empties the modules that are still alive, the latest first. So `os` outlasts aioglob's.
        os.kept, sys.kept = asyncio.run(main()), list(sys.modules.values())
    """
    assert run_script(script, make(root, "a", "b")) == []


def test_no_program_is_run_and_nothing_is_written(root):
    script = """
        import os, sys
        def audit(event, arguments):
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if is_write or event.startswith(("subprocess", "os.exec", "os.posix_spawn", "os.system", "os.fork")):
                print(event)
        sys.dont_write_bytecode = True
        sys.addaudithook(audit)
        import aioglob
        print(aioglob.Scanner(sys.argv[1]).find_sync("*.o").total)
    """
    assert run_script(script, repo(root, {".gitignore": "*.o"}, "a.o", tracked=["a.o"])) == ["1"]

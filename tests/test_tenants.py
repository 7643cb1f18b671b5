"""Many scanners in one process, views of one scanner, and processes that fork, are patched or are ending."""

import re
import sys
import time

import pytest
from helpers import found, linux_only, make, names, not_on_windows, posix_only, repo, run_script, watches_held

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


@not_on_windows
def test_a_view_shares_the_cache_and_the_outer_rules(root, scanner):
    files = ["alice/a", "alice/a.key", "alice/top/t", "alice/mine", "alice/ai", "alice/x.log", "bob/b"]
    make(root, {".mcpignore": "alice/top", "alice/.aiignore": "ai", "alice/.mcpignore": "!*.key"}, *files)
    outer = scanner(repo(root, {".gitignore": "*.log"}), deny="*.key")
    time.sleep(0.06)  # Stat can vouch only for a folder at rest.
    view = outer.within("alice", deny=["/mine", "!*.key"], ignore_files=".aiignore")
    assert view.roots == (str(root / "alice"),)
    assert [(match.root, match.relative) for match in view.find_sync("**/[!.]*")] == [(str(root / "alice"), "a")]
    assert found("**/[!.]*", outer) == ["alice/a", "alice/ai", "alice/mine", "bob/b"]
    assert found("**/[!.]*", outer.within(deny="bob")) == ["alice/a", "alice/ai", "alice/mine"]
    assert outer.within("bob").find_sync("**").stats.cached_directories == 1


@posix_only
def test_a_views_folder_must_lie_inside_and_be_spelled_exactly(root, base, scanner):
    make(base, "outside/secret")
    make(root, "alice/a", "hidden/h", "file", "[x]/y", links={"out": "../outside", "gone": "../absent", "me": "alice"})
    outer = scanner(root, deny="hidden")
    for folder in ("..", "../outside", base / "outside", base / "absent", "out", "gone"):
        with pytest.raises(aioglob.OutsideRootError):
            outer.within(folder).find_sync("*")
    for folder in ("ALICE", "al*", "hidden", "nobody", "~"):
        with pytest.raises(FileNotFoundError):
            outer.within(folder).find_sync("*")
    with pytest.raises(NotADirectoryError):
        outer.within("file").find_sync("*")
    with pytest.raises(ValueError, match="empty"):
        outer.within("")
    with pytest.raises(aioglob.OutsideRootError):
        outer.within("alice").within(root / "[x]").find_sync("*")
    assert [match.path for match in outer.within("me").find_sync("*")] == [str(root / "me/a")]
    assert found("*", outer.within("[x]")) == ["y"]
    assert found("*", scanner([base / "outside", root]).within("alice")) == ["a"]


def test_a_view_hints_at_nothing_outside(root, scanner):
    repo(root, {".gitignore": "x".encode("utf-16")}, "alice/a", "bob/node_modules/b", links={"alice/bob": "../bob"})
    result = scanner(root).within("alice").find_sync("**", follow_symlinks=True)
    assert (names(result), result.ignored_dirs, result.stats.entries) == (["a"], [], 2)
    assert [problem.path for problem in result.problems] == [str(root / "alice"), str(root / "alice/bob")]
    assert not re.search("gitignore|UTF", str(result.problems))


def test_closing_a_view_leaves_the_scanner_open_but_not_the_other_way_round(root, scanner):
    outer = scanner(make(root, "d/a"))
    with outer.within("d") as closed:
        other = outer.within("d")
    assert found("**", other) == ["a"]
    outer.close()
    for view in (closed, other):
        with pytest.raises(aioglob.ScannerClosedError):
            view.find_sync("*")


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
    script = """
        import aioglob, ctypes, os, sys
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


@linux_only
@pytest.mark.parametrize("content", [None, "", "many"])
def test_inotify_is_used_without_a_readable_limit(root, base, content):
    if content is not None:
        (base / "limit").write_text(content)
    script = """
        import aioglob, asyncio, sys
        from aioglob._fs import inotify
        inotify.ALLOWANCE_FILE = sys.argv[2]
        async def main():
            async with aioglob.watch("*", sys.argv[1], settle=0.05, poll_interval=0.01) as changes:
                await anext(changes)
                with open(f"{sys.argv[1]}/half", "w") as file:
                    print("half", file=file, flush=True)
                    batch = await anext(changes)
                    print(len(batch.added), len(batch.unfinished))
        asyncio.run(main())
    """
    assert run_script(script, root, base / "limit") == ["0", "1"]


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


def test_a_view_explains_without_quoting_a_file_outside(root, scanner):
    repo(root, {".gitignore": "*.log"}, "alice/a.log")
    why = scanner(root).within("alice").explain_sync("a.log")
    assert (why.reason, why.file, why.rule) == ("ignored", None, None)


def test_missing_ok_leaves_out_a_root_unless_it_is_asked_for_or_the_last(base, scanner):
    shared = scanner([base / "gone", make(base / "left", "d/a")])
    tolerant = shared.within(missing_ok=True)
    result = tolerant.within(deny="x").find_sync("**")
    assert (result.paths, [each.path for each in result.problems]) == ([str(base / "left/d/a")], [str(base / "gone")])
    assert tolerant.filter_sync(["d/a"], "**") == ["d/a"]
    for asked, options in [
        (shared, {}),
        (tolerant, {"path": base / "gone/d"}),
        (tolerant, {"path": "none"}),
        (tolerant.within("d"), {}),
        (scanner(base / "gone").within(missing_ok=True), {}),
    ]:
        with pytest.raises(FileNotFoundError):
            asked.find_sync("**", **options)

"""A disk that fails, refuses or changes gives a right answer, a listed problem or a clear error."""

import contextlib
import errno
import os
import shutil
import subprocess
import sysconfig

import pytest
from support.helpers import (
    found,
    linux_only,
    make,
    names,
    posix_only,
    repo,
    run_script,
    watches_held,
    without_privileges,
)

import aioglob


def test_an_unreadable_folder_is_a_problem_and_the_scan_goes_on(root):
    make(root, "a", "shut/b", "open/c")
    (root / "shut").chmod(0)
    with without_privileges():
        result = aioglob.find_sync("**", root)
        below = aioglob.find_sync("*", root, path="shut/sub")
    assert names(result) == ["a", "open/c"]
    problem = aioglob.Problem(str(root / "shut"), "Permission denied", "unreadable", errno.EACCES)
    assert result.problems == below.problems == [problem]


def test_a_file_that_can_be_listed_but_not_examined(root):
    make(root, "d/a", "b")
    (root / "d").chmod(0o444)
    with without_privileges():
        result = aioglob.find_sync("**", root)
    assert [(match.relative, match.size) for match in result] == [("b", 0), ("d/a", None)]
    assert [problem.path for problem in result.problems] == [str(root / "d")]


@pytest.mark.parametrize("name", [".gitignore", ".git/index", ".git/config"])
def test_an_unreadable_git_file_is_a_problem(root, name):
    repo(root, {".gitignore": "a"}, "a", "b", tracked=["a"])
    (root / name).chmod(0)
    with without_privileges():
        result = aioglob.find_sync("?", root)
    assert "b" in names(result)
    assert [problem.path for problem in result.problems] == [f"{root}/{name}"]


@pytest.mark.parametrize("cache", [False, True])
def test_descriptors_exhausted(root, scanner, cache):
    repo(root, {".gitignore": "*.o", "d/.mcpignore": "secret"}, "d/a.o", "d/secret", "e/f/b", tracked=["d/a.o"])
    resource = pytest.importorskip("resource")
    expected = found("**", root)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    outcomes = set()
    for spare in range(6):
        shared, held = scanner(root, cache=cache, workers=1), []
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
        try:
            with contextlib.suppress(OSError):
                while True:
                    held.append(os.open("/", os.O_RDONLY))
            for _ in range(spare):
                os.close(held.pop())
            result = shared.find_sync("**")
        finally:
            for fd in held:
                os.close(fd)
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert "d/secret" not in names(result)
        assert names(result) == expected or any("Too many open files" in p.cause for p in result.problems)
        outcomes.add(names(result) == expected)
        assert found("**", shared) == expected
        assert watches_held() == (4 if cache else 0)
        shared.close()
    assert outcomes == {False, True}


FAILING_DISK = r"""
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Lets a folder named "failing" give some entries, and then fails. */
static int fails(int fd, int after) {
    static int calls;
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/failing") || calls++ < after) return 0;
    calls = 0;
    errno = EIO;
    return 1;
}
struct dirent64 *readdir64(DIR *folder) {
    struct dirent64 *(*real)(DIR *) = dlsym(RTLD_NEXT, "readdir64");
    return fails(dirfd(folder), 5) ? NULL : real(folder);
}
long intercepted(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long intercepted(long number, long a, long b, long c, long d, long e, long f) {
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return number == SYS_getdents64 && fails((int)a, 1) ? -1 : real(number, a, b, c, d, e, f);
}
"""


@linux_only
def test_an_io_error_in_mid_listing(root, base):
    compiler = shutil.which("cc") or shutil.which(sysconfig.get_config_var("CC").split()[0])
    if not compiler:
        pytest.skip("there is no C compiler")
    make(base, {"disk.c": FAILING_DISK})
    subprocess.run([compiler, "-shared", "-fPIC", "-o", "disk.so", "disk.c", "-ldl"], cwd=base, check=True)
    make(root, "fine/a", *(f"failing/{n:0200}" for n in range(200)))
    script = """
        import aioglob, sys
        with aioglob.Scanner(sys.argv[1]) as scanner:
            for _ in range(2):
                result = scanner.find_sync("**")
                print(*(match.relative for match in result), *result.problems)
    """
    printed = run_script(script, root, env=os.environ | {"LD_PRELOAD": f"{base}/disk.so"})
    assert printed == f"fine/a {root}/failing: {os.strerror(errno.EIO)}".split() * 2


@pytest.mark.parametrize("cache", [False, True])
@posix_only
def test_a_tree_rewritten_during_a_scan(root, spy, scanner, cache):
    make(root, "stays/a", "goes/sub/b", "becomes-a-file/c", "is-rewritten/old")

    def rewrite(folder):
        if spy.read == [f"{root}/"]:
            for name in ("goes", "becomes-a-file", "is-rewritten"):
                shutil.rmtree(root / name)
            make(root, "becomes-a-file", "is-rewritten/new")

    spy.after = rewrite
    result = scanner(root, cache=cache).find_sync("**")
    assert names(result) == ["is-rewritten/new", "stays/a"]
    assert [problem.path for problem in result.problems] == [str(root / "becomes-a-file"), str(root / "goes")]


def test_a_root_deleted_as_the_scan_starts(root, spy):
    spy.before = lambda folder: shutil.rmtree(root)
    with pytest.raises(FileNotFoundError, match="root"):
        aioglob.find_sync("**", make(root, "a"))

"""What is particular to macOS: mounts from psutil, which are spelled in two ways and in any case."""

import sys
import time

import pytest
from support.helpers import Partition, found, linux_only, make, not_on_windows, run_script

from aioglob._fs.mounts import read_mounts
from aioglob._fs.reader import chosen_reader

pytestmark = not_on_windows

DATA = "/System/Volumes/Data"


def cached_at_the_second_query(scanner):
    time.sleep(0.06)  # The cache trusts stat only for a folder whose last change is more than a clock tick ago.
    scanner.find_sync("**")
    return scanner.find_sync("**").stats.cached_directories


@pytest.mark.parametrize(
    ("path", "is_local"),
    [
        ("/Users/me/code/", True),
        (f"{DATA}/Users/me/code/", True),
        ("/Volumes/Old Disk/a/", True),
        ("/Volumes/Public Files/", False),
        ("/volumes/public files/a/", False),
        (f"{DATA}/Volumes/Public Files/a/", False),
        ("/Volumes/Cafe\u0301/a/", False),
        ("/home/me/", False),
        ("/Volumes/STICK/", False),
    ],
)
def test_which_paths_are_local(mounts_of_macos, path, is_local):
    mounts_of_macos += [
        Partition("/dev/disk4s2", "/Volumes/Old Disk", "hfs"),
        Partition("/dev/disk5s1", "/Volumes/STICK", "msdos"),
        Partition("nas:/cafe", "/Volumes/Caf\xe9", "nfs"),
    ]
    mounts = read_mounts(chosen_reader())
    assert (mounts.lane(path, path).is_local, mounts.may_hang(path)) == (is_local, not is_local)


@pytest.mark.parametrize("spelling", [str, str.upper, lambda path: f"{DATA}{path}"], ids=["plain", "upper", "data"])
@pytest.mark.parametrize("kind", ["smbfs", "macfuse", "exfat", "apfs"])
def test_only_apfs_and_hfs_are_cached(root, scanner, mounts_of_macos, kind, spelling):
    mounts_of_macos.append(Partition("other", spelling(str(root)) + "/mounted", kind))
    shared = scanner(make(root, "near/a", "mounted/deep/b"), max_watches=0)
    assert cached_at_the_second_query(shared) == (4 if kind == "apfs" else 2)


def test_the_real_psutil(root, scanner, without_inotify):
    shared = scanner(make(root, "d/a"), max_watches=0)
    assert (shared.caches, cached_at_the_second_query(shared)) == (True, 2)


@pytest.mark.parametrize("trouble", ["missing", "failing"])
def test_without_psutil_nothing_is_cached(root, scanner, without_inotify, monkeypatch, trouble):
    if trouble == "missing":
        monkeypatch.setitem(sys.modules, "psutil", None)
    else:
        monkeypatch.setattr("psutil.disk_partitions", lambda all: 1 / 0)
    shared = scanner(make(root, "d/a"), max_watches=0)
    assert (cached_at_the_second_query(shared), found("**", shared)) == (0, ["d/a"])


@linux_only
def test_linux_imports_neither_package(base):
    script = """
        import asyncio, sys, aioglob
        async def main():
            async with aioglob.Scanner(sys.argv[1]) as scanner, scanner.watch("**"):
                await scanner.find("**")
        asyncio.run(main())
        print("psutil" in sys.modules, "watchdog" in sys.modules)
    """
    assert run_script(script, base) == ["False", "False"]

"""What `watch` takes for a modification or a removal, and what it does not."""

import os
import subprocess

import pytest
from support.helpers import linux_only, make
from support.watching import NEVER, Consumer, aged, summary, with_and_without_events

import aioglob

pytestmark = [pytest.mark.anyio, linux_only]

QUICK = {"settle": 0.05, "poll_interval": 0.02}


def shell(command, folder):
    subprocess.run(command, shell=True, cwd=folder, check=True)


@with_and_without_events
@pytest.mark.parametrize("command", ["cp -al . ../copy", "chmod -R g+w .", "chown -R $(id -u) .", ": >> a"])
async def test_a_new_ctime_is_no_modification(root, scanner, watches, command):
    watch = scanner(aged(make(root, {"a": "1", "d/b": "2"})), max_watches=watches).watch
    async with watch("**", **QUICK) as changes:
        consumer = Consumer(changes)
        saved = await (await consumer.next()).checkpoint()
        shell(command, root)
        async with watch("**", since=saved, settle=0) as resumed:
            assert not await anext(resumed)
        make(root, "new")
        assert summary(await consumer.change()) == (["new"], [], [])
        await consumer.hears_nothing(0.2)


async def test_a_rewrite_that_keeps_size_time_and_inode(base):
    async with aioglob.watch("*", aged(make(base, {"a": "old"})), settle=NEVER) as changes:
        await anext(changes)
        aged(make(base, {"a": "new"}))
        assert summary(await anext(changes)) == ([], ["a"], [])
        os.utime(base / "a", (5, 5))
        assert [match.mtime for match in (await anext(changes)).modified] == [5]


async def test_a_write_shows_under_every_name_of_a_file(base):
    make(base, "a", "d/")
    os.link(base / "a", base / "d/b")
    async with aioglob.watch("**", base, settle=0, poll_interval=NEVER) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        make(base, {"a": "more"})
        await consumer.until({match.relative: match for match in await aioglob.find("**", base, stat=True)})
        await consumer.hears_nothing()


async def test_a_mount_that_renumbers_its_inodes(base, pretend_mount):
    root = aged(make(base / "root", {"a": "1"}))
    pretend_mount(root)
    async with aioglob.watch("*", root, settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        saved = await (await consumer.next()).checkpoint()
        shell("cp -a root/a copy && mv copy root/a", base)
        await consumer.hears_nothing()
    async with aioglob.watch("*", root, since=saved, settle=0) as changes:
        assert not await anext(changes)


@with_and_without_events
@pytest.mark.parametrize("follows", [False, True])
async def test_a_config_map(root, scanner, watches, follows):
    aged(make(root, {"..1/app.yaml": "one"}, links={"..data": "..1", "app.yaml": "..data/app.yaml"}))
    watch = scanner(root, max_watches=watches).watch
    async with watch("*.yaml", follow_symlinks=follows, **QUICK) as changes:
        consumer = Consumer(changes)
        saved = await (await consumer.change()).checkpoint()
        aged(make(root, {"..2/app.yaml": "two"}, links={"..new": "..2"}))
        shell("mv -T ..new ..data && rm -r ..1", root)
        assert summary(await consumer.change()) == ([], ["app.yaml"], [])
        make(root, {"..2/app.yaml": "three"})
        assert summary(await consumer.change()) == ([], ["app.yaml"], [])
        (root / "..2/app.yaml").chmod(0o600)
        await consumer.hears_nothing()
    async with watch("*.yaml", follow_symlinks=follows, since=saved, settle=0) as changes:
        assert summary(await anext(changes)) == ([], ["app.yaml"], [])


@with_and_without_events
async def test_a_followed_link_to_a_folder_changes_with_that_folder(root, scanner, watches):
    make(root, "store/live/", links={"runs/old": "../store/live"})
    os.utime(root / "store/live", (5, 5))
    async with scanner(root, max_watches=watches).watch("runs/*/", follow_symlinks=True, **QUICK) as changes:
        consumer = Consumer(changes)
        assert [match.mtime for match in (await consumer.change()).added] == [5]
        os.utime(root / "store/live", (9, 9))
        assert [match.mtime for match in (await consumer.change()).modified] == [9]


@with_and_without_events
async def test_a_link_tells_nothing_of_a_file_that_is_outside_or_denied(base, scanner, watches):
    root = make(base / "root", "secret", links={"a.csv": "secret", "b.csv": "../outside"})
    watch = scanner(root, deny="secret", max_watches=watches).watch
    async with watch("*", settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.until(["a.csv", "b.csv"])
        make(base, {"root/secret": "new", "outside": "new"})
        await consumer.hears_nothing()


@pytest.fixture
def mount():
    """Mounts for real, where the machine allows it."""
    points = []

    def mount(*arguments):
        if subprocess.run(["mount", *arguments], capture_output=True).returncode:
            pytest.skip("this machine cannot mount")
        points.append(arguments[-1])

    yield mount
    for point in points:
        subprocess.run(["umount", "-l", point], capture_output=True)


async def test_a_file_that_is_a_mount_point(base, mount):
    make(base, "source", "root/a")
    mount("--bind", base / "source", base / "root/a")
    async with aioglob.watch("*", base / "root", settle=0, poll_interval=0.02) as changes:
        await anext(changes)
        make(base, {"source": "new"})
        assert [match.size for match in (await Consumer(changes, {"a": None}).next()).modified] == [3]


@with_and_without_events
@pytest.mark.parametrize(("point", "path"), [("root", None), ("root/share", None), ("root/share", "share/d")])
async def test_a_share_that_goes_away_removes_nothing(base, scanner, mount, watches, point, path):
    make(base, "source/d/a", "source/d/b", f"{point}/")
    mount("--bind", base / "source", base / point)
    watch = scanner(base / "root", max_watches=watches).watch
    options = {"path": path, "settle": 0, "poll_interval": 0.02}
    async with watch("**", **options) as changes:
        consumer = Consumer(changes)
        saved = await (await consumer.next()).checkpoint()
        shell(f"umount -l {point}", base)
        batch = await consumer.next()
        assert (bool(batch), batch.problems[0].path) == (False, str(base / point))
        for since in () if path else (saved, await batch.checkpoint()):
            async with watch("**", since=since, **options) as resumed:
                again = await anext(resumed)
                assert (bool(again), again.problems) == (False, batch.problems)
        (base / "source/d/b").unlink()
        mount("--bind", base / "source", base / point)
        batch = await consumer.change()
        assert ([match.name for match in batch.removed], list(batch.modified), batch.problems) == (["b"], [], [])


@with_and_without_events
async def test_a_path_behind_a_link_to_a_share_loses_its_files_only_while_the_share_is_there(
    base, scanner, mount, watches
):
    make(base, "source/d/a", "root/share/", links={"root/link": "share/d"})
    mount("--bind", base / "source", base / "root/share")
    watch = scanner(base / "root", max_watches=watches).watch
    async with watch("*", path="link", settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.until(["link/a"])
        shell("umount -l root/share", base)
        batch = await consumer.next()
        assert (bool(batch), len(batch.problems)) == (False, 1)
        make(base, "source/d/b")
        mount("--bind", base / "source", base / "root/share")
        await consumer.until(["link/a", "link/b"])
        shell("mv source/d source/away", base)
        await consumer.until([])


async def test_a_folder_that_is_used_without_its_share_has_lost_its_files(base, mount):
    make(base, "source/a", "root/")
    mount("--bind", base / "source", base / "root")
    async with aioglob.watch("*", base / "root", settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        shell("umount -l root", base)
        assert "No longer a mount point" in (await consumer.next()).problems[0].cause
        make(base, "root/b")
        await consumer.until(["b"])


async def test_a_share_that_goes_away_during_a_poll(base, spy, scanner, mount):
    def unmount(folder):
        spy.before = lambda folder: None
        shell("umount -l root", base)

    make(base, "source/a", "root/")
    mount("--bind", base / "source", base / "root")
    async with scanner(base / "root", max_watches=0).watch("*", settle=0, poll_interval=0.02) as changes:
        await anext(changes)
        spy.before = unmount
        batch = await anext(changes)
        assert (bool(batch), len(batch.problems)) == (False, 1)

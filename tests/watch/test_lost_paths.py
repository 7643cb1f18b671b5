"""A `path` that is removed takes its files along. A root or a share that is lost does not."""

import shutil

import pytest
from support.helpers import linux_only, make
from support.watching import Consumer, with_and_without_events

pytestmark = pytest.mark.anyio


@with_and_without_events
@pytest.mark.parametrize("path", ["pkg/src", ["PKG/src", "docs"]], ids=["one", "two"])
@pytest.mark.parametrize("how", ["removed", "renamed", "parent removed", "replaced by a file"])
async def test_a_path_that_goes_takes_its_files_along(root, scanner, watches, path, how):
    make(root, "pkg/src/a.py", "pkg/src/sub/b.py", "docs/")
    async with scanner(root, max_watches=watches).watch("**/*.py", path=path, settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.until(["pkg/src/a.py", "pkg/src/sub/b.py"])
        (root / ("pkg" if how == "parent removed" else "pkg/src")).rename(root / "away")
        if how != "renamed":
            shutil.rmtree(root / "away")
        make(root, *["pkg/src"] * (how == "replaced by a file"))
        await consumer.until([])
        assert [problem.kind in ("missing", "unreadable") for problem in consumer.batches[-1].problems] == [True]
        if how == "replaced by a file":
            (root / "pkg/src").unlink()
        make(root, "pkg/src/c.py")
        await consumer.until(["pkg/src/c.py"])
        assert consumer.batches[-1].problems == []


@with_and_without_events
async def test_a_path_that_one_of_several_roots_gets_later_is_found(base, scanner, watches):
    make(base, "one/src/a.py", "two/")
    shared = scanner([base / "one", base / "two"], max_watches=watches)
    async with shared.watch("*.py", path="src", settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        make(base, "two/src/b.py")
        await consumer.until(["src/a.py", "src/b.py"])


@linux_only
@with_and_without_events
@pytest.mark.parametrize("lost", ["its root", "the root behind its link"])
async def test_a_path_whose_root_is_lost_removes_nothing(base, scanner, watches, lost):
    make(base, "two/data/a.py", "one/src/b.py", links={"one/link": "../two/data"})
    path = [base / "one/src", base / ("two/data" if lost == "its root" else "one/link")]
    shared = scanner([base / "one", base / "two"], max_watches=watches)
    async with shared.watch("*.py", path=path, settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        assert len((await consumer.next()).added) == 2
        (base / "two").rename(base / "away")
        await consumer.hears_no_change()
        assert consumer.batches[-1].problems

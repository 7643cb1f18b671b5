"""A watch resumes from a checkpoint of any format, or from the caller's own rows."""

import hashlib
import json
import os
import pickle
import random
import shutil
import sqlite3

import pytest
from support.helpers import PROJECT, fields, make, names, posix_only, repo
from support.watching import Consumer, summary

import aioglob

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def first_batch(pattern, root, **options):
    async with aioglob.watch(pattern, root, settle=0, **options) as changes:
        return await anext(changes)


async def test_a_checkpoint_holds_the_state_after_its_own_batch(root):
    odd = ["line\nbreak", "\udcff", "é"]
    make(root, "same", "edited", "d/deleted", *odd)
    async with aioglob.watch("**", root, settle=0) as changes:
        first = await anext(changes)
        make(root, "d/new", {"edited": "more"})
        (root / "d/deleted").unlink()
        await anext(changes)
        saved = await first.checkpoint()
    batch = await first_batch("**", root, since=saved)
    assert (names(batch.added), names(batch.modified), names(batch.removed)) == (["d/new"], ["edited"], ["d/deleted"])
    assert not await first_batch("**", root, since=await batch.checkpoint())


async def test_pending_files_are_reported_again(base):
    root = make(base / "root", "done", "d/failed", "edited", "removed", "removal failed", "gone/removal failed", "é")
    make(root, "came and went", "went and came")
    async with aioglob.watch("**", root, settle=0, poll_interval=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        failed = ["d/failed", "é", "came and went"]
        pending = [consumer.files[name] for name in failed]
        for name in ("removed", "removal failed", "came and went", "went and came"):
            (root / name).unlink()
        shutil.rmtree(root / "gone")
        await consumer.until(["d/failed", "done", "edited", "é"])
        removed = {match.relative: match for batch in consumer.batches for match in batch.removed}
        pending += [removed[name] for name in ("removal failed", "gone/removal failed", "went and came")]
        make(root, {"edited": "more"}, "went and came")
        await consumer.until({match.relative: match for match in await aioglob.find("**", root, stat=True)})
        last = consumer.batches[-1]
        saved = await last.checkpoint(pending=iter(pickle.loads(pickle.dumps([*pending, consumer.files["edited"]]))))
    batch = await first_batch("**", root, since=saved)
    assert summary(batch) == (
        ["d/failed", "edited", "went and came", "é"],
        [],
        ["gone/removal failed", "removal failed"],
    )
    assert fields(batch.removed) == fields([removed["gone/removal failed"], removed["removal failed"]])
    again = await first_batch("**", root, since=await batch.checkpoint(pending=batch.removed))
    assert summary(again) == ([], [], summary(batch)[2])
    assert not await first_batch("**", root, since=await last.checkpoint())
    with pytest.raises(TypeError, match="Match objects"):
        await last.checkpoint(pending=["done"])


async def test_both_readers_write_the_same_checkpoint(base, reader, monkeypatch):
    saved = await (await first_batch("*", make(base, "a"))).checkpoint()
    monkeypatch.setenv("AIOGLOB_READER", "scandir")
    assert not await first_batch("*", base, since=saved)


async def test_a_folder_with_more_names_than_a_line_holds(base):
    make(base, *map(str, range(5000)))
    saved = await (await first_batch("*", base)).checkpoint()
    assert not await first_batch("*", base, since=saved)


@posix_only
@pytest.mark.parametrize("version", [1, 2])
async def test_the_sample_of_each_format_still_opens(version):
    """Every later version must pass this test with the samples as they are. Their folder exists on no machine."""
    saved = (PROJECT / f"tests/watch/checkpoint_{version}.txt").read_bytes()
    polling = aioglob.Scanner("/", max_watches=0)  # On Linux, watchdog would add a watch to every folder there is.
    async with polling.watch("aioglob-sample/**", since=saved, exclude="*.tmp", kind="any", settle=0) as changes:
        batch = await anext(changes)
    assert [(each.relative, each.kind, each.is_symlink, each.size, each.mtime) for each in sorted(batch.removed)] == [
        ("aioglob-sample/2026", "dir", False, 4096, 1767225600.0),
        ("aioglob-sample/2026/café.csv", "file", False, 5, 1767225600.25),
        ("aioglob-sample/2026/\udcff.csv", "file", False, 0, 1767225600.0),
        ("aioglob-sample/latest", "file", True, 4, 1767225600.0),
    ]


@pytest.mark.parametrize(
    ("pattern", "options", "stored_pattern", "stored_options"),
    [
        ("**", {"extensions": "csv"}, "**/*.csv", {}),
        ("**", {"extensions": ["csv", ".x"], "exclude": "b*"}, "**/*{.csv,.x}", {"exclude": "b*"}),
        ("*", {"extensions": ["csv", "x"], "exclude": "b*"}, "*", {"exclude": ["**", "!*.csv", "!*.x", "b*"]}),
    ],
)
async def test_it_resumes_from_what_the_commands_extension_flag_stored_in_0_3(
    base, pattern, options, stored_pattern, stored_options
):
    saved = await (await first_batch(stored_pattern, make(base, "a.csv", "a.md"), **stored_options)).checkpoint()
    batch = await first_batch(pattern, make(base, "c.csv"), since=saved, **options)
    assert summary(batch) == (["c.csv"], [], [])
    assert not await first_batch(pattern, base, since=await batch.checkpoint(), **options)
    for checkpoint in (saved, await batch.checkpoint()):
        with pytest.raises(ValueError, match="another watch"):
            await first_batch(pattern, base, since=checkpoint, **options | {"extensions": "md"})


def signed(body, version=2):
    return b"aioglob checkpoint %d " % version + hashlib.sha256(body).hexdigest().encode() + b"\n" + body


async def test_a_checkpoint_that_cannot_be_right_is_refused(base):
    saved = await (await first_batch("**", make(base, "a", "d/b"))).checkpoint()
    body = saved.partition(b"\n")[2]
    chance = random.Random(9)
    flipped = [(at, bytes([saved[at] ^ 1 << chance.randrange(8)])) for at in chance.sample(range(21, len(saved)), 40)]
    cases = {
        "not an aioglob checkpoint": [b"", b"\x80\x04N.", b"{}", saved[:10], saved[1:]],
        "needs a later version": [saved.replace(b"checkpoint 2", b"checkpoint 3")],
        "damaged": [
            *(saved[:length] for length in range(20, len(saved), 7)),
            *(saved[:at] + byte + saved[at + 1 :] for at, byte in flipped),
            saved + b"\n",
            saved.replace(b"\n", b"\r\n"),
            *map(signed, [b"", b"[]\n", body + b"7\n", body.replace(b"[0]", b"[]"), body.replace(b'"d/"', b'"../"')]),
        ],
    }
    for message, checkpoints in cases.items():
        for checkpoint in checkpoints:
            with pytest.raises(ValueError, match=message):
                await first_batch("**", base, since=checkpoint)
    for part, pattern, root, options in [
        ("patterns", "*", base, {}),
        ("roots", "**", base / "d", {}),
        ("options", "**", base, {"min_size": 1}),
    ]:
        with pytest.raises(ValueError, match=f"another watch: it has other {part}"):
            await first_batch(pattern, root, since=saved, **options)


async def test_format_1_is_compared_by_size_and_time(base):
    os.utime(make(base, {"same": "1", "grown": "22"}) / "same", (5, 5))
    identity = {"roots": [str(base)], "patterns": ["*"], "options": {"modified_after": 1.0}}
    place = {"root": str(base), "folder": "", "kind": "file", "is_symlink": False}
    files = {"names": ["same", "grown"], "sizes": [1, 1], "mtimes": [5.0, 5.0], "stamps": [123, 456]}
    saved = signed(f"{json.dumps(identity)}\n{json.dumps(place | files)}\n".encode(), version=1)
    assert summary(await first_batch("*", base, since=saved, modified_after=2)) == ([], ["grown"], [])


async def test_the_bounds_of_time_may_differ_at_each_start(base):
    saved = await (await first_batch("*", make(base, "a"), modified_after=1)).checkpoint()
    assert not await first_batch("*", base, since=saved, modified_after=2, modified_before=2**40)


def copy(source, target):
    """Wine lacks the system call that `shutil.copy2` makes."""
    shutil.copystat(source, shutil.copyfile(source, target))


async def test_a_record_survives_a_restore_to_another_place(base):
    root = make(base / "root", {"a": "1", "d/é": "2", "failed": "3", "edited": "4", "deleted": "5"})
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE handled (path, size, mtime)")
    for match in (await first_batch("**", root)).added:
        if match.name != "failed":
            path = os.fsencode(match.relative) if match.name == "é" else match.relative
            database.execute("INSERT INTO handled VALUES (?, ?, ?)", (path, match.size, round(match.mtime, 3)))
    restored = make(shutil.copytree(root, base / "restored", copy_function=copy), {"edited": "44"})
    (restored / "deleted").unlink()
    batch = await first_batch("**", restored, since=database.execute("SELECT * FROM handled"), initial=False)
    database.close()
    assert summary(batch) == (["failed"], ["edited"], ["deleted"])
    assert not await first_batch("**", restored, since=await batch.checkpoint())
    assert names((await first_batch("*a", restored, since=[])).added) == ["a"]


async def test_rows_that_the_query_could_not_match_are_left_alone(base):
    root = repo(base / "root", {".gitignore": "out\n*.tmp.csv"}, "here.txt", "d/here.tmp.csv", "out/here.csv")
    removed = ["a.csv", "d/b.csv", "gone/deep/c.csv"]
    others = ["here.txt", "gone.txt", "d/here.tmp.csv", "d/gone.tmp.csv", "out/here.csv", "gone/out/x.csv"]
    others += ["gone/node_modules/x.csv", "secret/x.csv", "d/secret.csv", "old/x.csv", "../x.csv", str(base / "x.csv")]
    rows = [(root / path if path == "a.csv" else path, 5, 1.0) for path in removed + others] + [("small.csv", 0, 1.0)]
    batch = await first_batch("**/*.csv", root, since=rows, deny="secret*", exclude="old", min_size=1)
    assert (summary(batch), batch.problems) == (([], [], removed), [])
    assert [(match.size, match.mtime, match.root) for match in batch.removed] == [(5, 1.0, str(root))] * 3


async def test_a_record_removes_nothing_from_a_root_that_is_empty(base):
    async with aioglob.watch("**/*.csv", base, since=[("d/a.csv", 1, 1.0)], poll_interval=0.02) as changes:
        consumer = Consumer(changes, {"d/a.csv": None})
        batch = await consumer.next()
        assert (bool(batch), [problem.path for problem in batch.problems]) == (False, [str(base)])
        make(base, "any entry")
        batch = await consumer.next()
        assert (names(batch.removed), batch.problems) == (["d/a.csv"], [])


async def test_a_record_with_a_malformed_row_is_refused(base):
    rows = ["abc", 7, ("a", 1), ("a", 1, 1, 1), (None, 1, 1), ("", 1, 1), ("a\0", 1, 1), ("a", "1", 1), ("a", -1, 1)]
    for row in [*rows, ("a", 1.5, 1), ("a", 2**64, 1), ("a", 1, "1"), ("a", 1, None), ("a", 1, float("nan"))]:
        with pytest.raises(ValueError, match=r"must be \(path, size, mtime\)"):
            await first_batch("*", base, since=[row])
    with pytest.raises(ValueError, match="must be absolute"):
        await first_batch("*", [make(base / "a"), make(base / "b")], since=[("a", 1, 1)])


@pytest.mark.parametrize(("pattern", "count"), [("**", 10_000), ("**/!(*.tmp)", 1000), ("**/+(+(?)|x)", 400)])
async def test_every_row_of_a_crowded_folder_is_removed(base, pattern, count):
    paths = [f"{folder}{number:040}" for folder in ("", "gone/") for number in range(count)]
    batch = await first_batch(pattern, make(base, "stays"), since=[(path, 1, 1.0) for path in paths])
    assert names(batch.removed) == paths


async def test_rows_in_a_named_folder_under_a_blanket_rule_are_removed_with_it(base):
    repo(base, {".gitignore": "data/*"})
    assert names((await first_batch("data/*.csv", base, since=[("data/a.csv", 1, 1.0)])).removed) == ["data/a.csv"]

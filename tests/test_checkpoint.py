import hashlib
import random

import pytest
from helpers import PROJECT, make, names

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


async def test_both_readers_write_the_same_checkpoint(base, reader, monkeypatch):
    saved = await (await first_batch("*", make(base, "a"))).checkpoint()
    monkeypatch.setenv("AIOGLOB_READER", "scandir")
    assert not await first_batch("*", base, since=saved)


async def test_a_folder_with_more_names_than_a_line_holds(base):
    make(base, *map(str, range(5000)))
    saved = await (await first_batch("*", base)).checkpoint()
    assert not await first_batch("*", base, since=saved)


async def test_the_sample_of_format_1_still_opens():
    """Every later version must pass this test with the sample as it is. Its folder exists on no machine."""
    saved = (PROJECT / "tests/checkpoint_1.txt").read_bytes()
    batch = await first_batch("aioglob-sample/**", "/", since=saved, exclude="*.tmp", kind="any")
    assert [(each.relative, each.kind, each.is_symlink, each.size, each.mtime) for each in sorted(batch.removed)] == [
        ("aioglob-sample/2026", "dir", False, 4096, 1767225600.0),
        ("aioglob-sample/2026/café.csv", "file", False, 5, 1767225600.25),
        ("aioglob-sample/2026/\udcff.csv", "file", False, 0, 1767225600.0),
        ("aioglob-sample/latest", "file", True, 4, 1767225600.0),
    ]


def signed(body):
    return b"aioglob checkpoint 1 " + hashlib.sha256(body).hexdigest().encode() + b"\n" + body


async def test_a_checkpoint_that_cannot_be_right_is_refused(base):
    saved = await (await first_batch("**", make(base, "a", "d/b"))).checkpoint()
    body = saved.partition(b"\n")[2]
    chance = random.Random(9)
    flipped = [(at, bytes([saved[at] ^ 1 << chance.randrange(8)])) for at in chance.sample(range(21, len(saved)), 40)]
    cases = {
        "not an aioglob checkpoint": [b"", b"\x80\x04N.", b"{}", saved[:10], saved[1:]],
        "needs a later version": [saved.replace(b"checkpoint 1", b"checkpoint 2")],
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

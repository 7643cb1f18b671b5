"""What is particular to Linux and its look-alikes, such as gVisor."""

import pytest
from support.helpers import linux_only, run_script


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

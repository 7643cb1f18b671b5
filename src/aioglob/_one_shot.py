"""The calls that need no `Scanner`. Each search makes a scanner without a cache, and uses it once."""

from collections.abc import Callable
from typing import Any, TypeVar, Unpack, overload

from aioglob._fs import paths
from aioglob._model.match import Match
from aioglob._model.options import FindOptions, Paths, QueryOptions, SelectionOptions, Since, Strings
from aioglob._model.results import Result
from aioglob._runtime.scan import Scan
from aioglob._scanner import Scanner
from aioglob._watch.stream import Watch

T = TypeVar("T")


def escape(name: str) -> str:
    """Make a pattern that matches just this name or path, even if it has characters such as `*` or `[`."""
    return paths.escape(name)


async def find(
    pattern: Paths,
    root: Paths = ".",
    *,
    deny: Paths | None = (),
    ignore_files: Strings | None = (),
    **options: Unpack[FindOptions],
) -> Result:
    """Find the files under `root` that match a glob, or any of several globs, and return them in order.

        result = await aioglob.find("src/**/*.py", limit=50)

    By default, recently changed files come first, and what git ignores is left out. `Scanner.find` lists the options,
    and `Scanner` explains `deny` and `ignore_files`. For repeated queries a `Scanner` is faster, since it has a cache.
    """
    scanner = Scanner(root, cache=False, deny=deny, ignore_files=ignore_files)
    return await scanner.find(pattern, **options)


def find_sync(
    pattern: Paths,
    root: Paths = ".",
    *,
    deny: Paths | None = (),
    ignore_files: Strings | None = (),
    **options: Unpack[FindOptions],
) -> Result:
    """Do what `find` does, for code that cannot await. This blocks the calling thread, and needs no event loop."""
    scanner = Scanner(root, cache=False, deny=deny, ignore_files=ignore_files)
    return scanner.find_sync(pattern, **options)


@overload
def scan(
    pattern: Paths,
    root: Paths = ".",
    *,
    transform: None = None,
    deny: Paths | None = (),
    ignore_files: Strings | None = (),
    **options: Unpack[QueryOptions],
) -> Scan[Match]: ...


@overload
def scan(
    pattern: Paths,
    root: Paths = ".",
    *,
    transform: Callable[[Match], T],
    deny: Paths | None = (),
    ignore_files: Strings | None = (),
    **options: Unpack[QueryOptions],
) -> Scan[T]: ...


def scan(
    pattern: Paths,
    root: Paths = ".",
    *,
    transform: Callable[[Match], Any] | None = None,
    deny: Paths | None = (),
    ignore_files: Strings | None = (),
    **options: Unpack[QueryOptions],
) -> Scan[Any]:
    """Yield the files under `root` that match a glob as they are found, without sorting them.

        async for match in aioglob.scan("**/*.log"):
            print(match.path)

    `Scanner.scan` lists the options, and `Scanner` explains `deny` and `ignore_files`.
    """
    scanner = Scanner(root, cache=False, deny=deny, ignore_files=ignore_files)
    return scanner.scan(pattern, transform=transform, **options)


def watch(
    pattern: Paths,
    root: Paths = ".",
    *,
    deny: Paths | None = (),
    ignore_files: Strings | None = (),
    initial: bool = True,
    since: Since | None = None,
    settle: float = 2.0,
    debounce: float = 0.05,
    patience: float = 300.0,
    poll_interval: float | None = None,
    **options: Unpack[SelectionOptions],
) -> Watch:
    """Report the files under `root` that match a glob, and then every change to them, in batches.

        async with aioglob.watch("**/*.csv", "inbox") as changes:
            async for batch in changes:
                print(batch.added, batch.modified, batch.removed)

    `Scanner.watch` lists the options, and `Scanner` explains `deny` and `ignore_files`.
    """
    scanner = Scanner(root, cache=False, deny=deny, ignore_files=ignore_files)
    return scanner.watch(
        pattern,
        initial=initial,
        since=since,
        settle=settle,
        debounce=debounce,
        patience=patience,
        poll_interval=poll_interval,
        **options,
    )

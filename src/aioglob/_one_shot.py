"""The calls that need no `Scanner`. Each makes one without a cache, and uses it once."""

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
    """Make a pattern that matches just this name or path."""
    return paths.escape(name)


async def find(
    pattern: Paths,
    root: Paths = ".",
    *,
    deny: Paths | None = (),
    ignore_files: Strings | None = (),
    **options: Unpack[FindOptions],
) -> Result:
    """Collect and rank the matches under `root`.

    `deny` and `ignore_files` are as for a `Scanner`, and `Scanner.find` lists the options.
    """
    return await Scanner(root, cache=False, deny=deny, ignore_files=ignore_files).find(pattern, **options)


def find_sync(
    pattern: Paths,
    root: Paths = ".",
    *,
    deny: Paths | None = (),
    ignore_files: Strings | None = (),
    **options: Unpack[FindOptions],
) -> Result:
    """`find` for code that cannot await. It blocks the calling thread, and needs no event loop."""
    return Scanner(root, cache=False, deny=deny, ignore_files=ignore_files).find_sync(pattern, **options)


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
    """Stream the matches under `root`.

    `deny` and `ignore_files` are as for a `Scanner`, and `Scanner.scan` lists the options.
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
    """Report the changes to the matches under `root`.

    `deny` and `ignore_files` are as for a `Scanner`, and `Scanner.watch` lists the options.
    """
    return Scanner(root, cache=False, deny=deny, ignore_files=ignore_files).watch(
        pattern,
        initial=initial,
        since=since,
        settle=settle,
        debounce=debounce,
        patience=patience,
        poll_interval=poll_interval,
        **options,
    )

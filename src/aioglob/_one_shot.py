"""The calls that need no `Scanner`. Each makes one without a cache, and uses it once."""

from collections.abc import Callable
from typing import Any, TypeVar, Unpack, overload

from aioglob._model.match import Match
from aioglob._model.options import FindOptions, Paths, QueryOptions
from aioglob._model.results import Result
from aioglob._runtime.stream import Scan
from aioglob._scanner import Scanner

T = TypeVar("T")


async def find(pattern: Paths, root: Paths = ".", *, deny: Paths = (), **options: Unpack[FindOptions]) -> Result:
    """Collect and rank the matches under `root`, less what `deny` hides. `Scanner.find` lists the options."""
    return await Scanner(root, cache=False, deny=deny).find(pattern, **options)


def find_sync(pattern: Paths, root: Paths = ".", *, deny: Paths = (), **options: Unpack[FindOptions]) -> Result:
    """`find` for code that cannot await. It blocks the calling thread, and needs no event loop."""
    return Scanner(root, cache=False, deny=deny).find_sync(pattern, **options)


@overload
def scan(
    pattern: Paths, root: Paths = ".", *, transform: None = None, deny: Paths = (), **options: Unpack[QueryOptions]
) -> Scan[Match]: ...


@overload
def scan(
    pattern: Paths,
    root: Paths = ".",
    *,
    transform: Callable[[Match], T],
    deny: Paths = (),
    **options: Unpack[QueryOptions],
) -> Scan[T]: ...


def scan(
    pattern: Paths,
    root: Paths = ".",
    *,
    transform: Callable[[Match], Any] | None = None,
    deny: Paths = (),
    **options: Unpack[QueryOptions],
) -> Scan[Any]:
    """Stream the matches under `root`, less what `deny` hides. `Scanner.scan` lists the options."""
    return Scanner(root, cache=False, deny=deny).scan(pattern, transform=transform, **options)

"""The two ways in which a tool call reaches the scanner: awaited, or blocking.

The tool's logic is written once, as coroutines. For `call_sync` the queries block instead of waiting, so those
coroutines never suspend, and one step runs them to their end. That needs no event loop, and disturbs none.
"""

import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar, Unpack

import anyio

from aioglob._model.options import FindOptions, SelectionOptions
from aioglob._model.results import Explanation, Result
from aioglob._scanner import Scanner

T = TypeVar("T")


class Queries:
    """A scanner's queries, for a call on an event loop."""

    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner

    async def find(self, patterns: Sequence[str], **options: Unpack[FindOptions]) -> Result:
        """As `Scanner.find`."""
        return await self.scanner.find(patterns, **options)

    async def nearest(self, text: str, limit: int, timeout: float, **options: Unpack[SelectionOptions]) -> Result:
        """As `Scanner.nearest`."""
        return await self.scanner.nearest(text, limit, timeout=timeout, **options)

    async def explain(self, paths: Sequence[str], timeout: float) -> list[Explanation]:
        """The explanations of as many of the paths as there is time for."""
        explanations = []
        with anyio.move_on_after(timeout):
            for path in paths:
                explanations.append(await self.scanner.explain(path, respect_search_rules=True))
        return explanations


class BlockingQueries(Queries):
    """The same queries for `call_sync`. None of them suspends."""

    async def find(self, patterns: Sequence[str], **options: Unpack[FindOptions]) -> Result:
        """As `Scanner.find_sync`."""
        return self.scanner.find_sync(patterns, **options)

    async def nearest(self, text: str, limit: int, timeout: float, **options: Unpack[SelectionOptions]) -> Result:
        """As `Scanner.nearest_sync`."""
        return self.scanner.nearest_sync(text, limit, timeout=timeout, **options)

    async def explain(self, paths: Sequence[str], timeout: float) -> list[Explanation]:
        """The explanations of as many of the paths as there is time for."""
        deadline = time.monotonic() + timeout
        explanations = []
        with suppress(TimeoutError):
            for path in paths:
                time_left = max(0.0, deadline - time.monotonic())
                explanations.append(self.scanner.explain_sync(path, respect_search_rules=True, timeout=time_left))
        return explanations


def run_to_its_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits only `BlockingQueries`."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        value: T = end.value
        return value
    coroutine.close()
    raise RuntimeError("a blocking tool call tried to wait for an event loop")

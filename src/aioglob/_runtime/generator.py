"""The async generator protocol, written by hand.

A native async generator is finalized by the event loop, some time after it is dropped. This one is an
ordinary object, so `break` stops its work at once. It also never yields inside a cancel scope, where a
`break` would cancel the caller's own task.
"""

from abc import abstractmethod
from collections.abc import AsyncGenerator
from types import TracebackType
from typing import Any, Self, TypeVar

T = TypeVar("T")


class HandWrittenGenerator(AsyncGenerator[T, None]):
    """A subclass supplies `__anext__` and `_close`, and gets the rest of the protocol and `async with`."""

    @abstractmethod
    async def __anext__(self) -> T: ...

    @abstractmethod
    def _close(self) -> None: ...

    async def asend(self, value: None, /) -> T:
        """Get the next item."""
        return await self.__anext__()

    async def athrow(self, kind: Any, value: Any = None, traceback: TracebackType | None = None, /) -> T:
        """Stop the work, and raise the given exception."""
        self._close()
        raise (kind if value is None else value)

    async def aclose(self) -> None:
        """Stop the work."""
        self._close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._close()

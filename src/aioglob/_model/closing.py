"""The base of the objects that a `with` or an `async with` block closes."""

from abc import ABC, abstractmethod
from typing import Self


class Closing(ABC):
    """Calls `close` at the end of a `with` block, and `aclose` at the end of an `async with` block."""

    @abstractmethod
    def close(self) -> None:
        """Release what the object holds."""

    @abstractmethod
    async def aclose(self) -> None:
        """Do what `close` does, without blocking the event loop."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

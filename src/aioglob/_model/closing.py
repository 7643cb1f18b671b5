"""`with` and `async with` for whatever has `close` and `aclose`."""

from abc import ABC, abstractmethod
from typing import Self


class Closing(ABC):
    """A base class that turns `close` and `aclose` into context managers."""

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

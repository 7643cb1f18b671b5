"""Gathers what one query could not read. Workers add to it, and the caller may look at any time."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from aioglob._model import logger
from aioglob._model.results import Problem


class Problems:
    """The problems of one query, one for each path."""

    def __init__(self) -> None:
        self._by_path: dict[str, Problem] = {}

    def report(self, path: str, cause: str) -> None:
        """Add a problem. `path` must be as results report it, and must not tell of anything denied."""
        if path not in self._by_path:
            logger.debug("%s: %s", path, cause)
            self._by_path[path] = Problem(path, cause)

    def in_order_found(self) -> list[Problem]:
        """All problems so far."""
        return list(self._by_path.values())


class Faults:
    """Faults of the files that rules come from. Before one becomes a problem, its path must be checked for denial."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[str, str]] = deque()
        self._paths: set[str] = set()

    def note(self, real: str, cause: str) -> None:
        """Add a fault, unless that path already has one."""
        if real not in self._paths:
            self._paths.add(real)
            self._waiting.append((real, cause))

    def take(self) -> Iterator[tuple[str, str]]:
        """Take the path and cause of each waiting fault, including those that are noted meanwhile."""
        with suppress(IndexError):
            while self._waiting:
                yield self._waiting.popleft()

    def clear(self) -> None:
        """Forget every fault."""
        self._waiting.clear()
        self._paths.clear()

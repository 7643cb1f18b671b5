"""The queries of one tool call, which share one deadline."""

import os
import time
from dataclasses import replace
from typing import Unpack

import anyio

from aioglob._model.errors import GlobError
from aioglob._model.options import FindOptions
from aioglob._model.results import Explanation, Result
from aioglob._model.text import printable
from aioglob._scanner import Scanner
from aioglob._tool.arguments import Call


class OutOfTime(Exception):
    """The deadline cut short a query that only served a guess."""


class Inquiry:
    def __init__(self, scanner: Scanner, defaults: Call, timeout: float, is_relative: bool) -> None:
        self._scanner = scanner
        self._defaults = defaults
        self._deadline = time.monotonic() + timeout
        self._is_relative = is_relative and len(scanner.roots) == 1
        self.roots = scanner.roots

    def _time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    async def run(self, call: Call, **overrides: Unpack[FindOptions]) -> Result:
        options: FindOptions = {
            "path": call.path,
            "exclude": call.exclude,
            "case_sensitive": call.case_sensitive,
            "respect_git_ignore": call.respect_git_ignore,
            "limit": call.offset + call.max_results,
            "timeout": self._time_left(),
        }
        options.update(overrides)
        return await self._scanner.find(call.pattern, **options)

    async def guess(self, call: Call, **overrides: Unpack[FindOptions]) -> Result | None:
        """Run a call that the model did not make. None if it is refused."""
        try:
            result = await self.run(call, **overrides)
        except (GlobError, OSError):
            return None
        if result.timed_out and not result.matches:
            raise OutOfTime
        return result

    async def works(self, call: Call) -> bool:
        return bool(await self.guess(call, order="none", limit=1))

    async def explain(self, path: str) -> Explanation:
        with anyio.move_on_after(self._time_left()):
            return await self._scanner.explain(path)
        raise OutOfTime

    def suggest(self, call: Call) -> str:
        return replace(call, offset=0).as_json(self._defaults)

    def relative(self, path: str) -> str | None:
        """A path below its root, or None if it is in none."""
        for root in self.roots:
            if path == root or path.startswith(prefix := os.path.join(root, "")):
                return "." if path == root else path[len(prefix) :]
        return None

    def addressable(self, path: str) -> str:
        """The shortest form of a path that a later call can use."""
        return self.relative(path) or path if len(self.roots) == 1 else path

    def shown(self, path: str) -> str:
        return printable(self.addressable(path) if self._is_relative else path)

    def searched(self, call: Call) -> list[str]:
        return list(dict.fromkeys(os.path.normpath(os.path.join(root, call.path or "")) for root in self.roots))

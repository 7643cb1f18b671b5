"""Gathers what one query could not read. Workers add to it, and the caller may look at any time."""

import os

from aioglob._disk.files import VANISHED
from aioglob._disk.roots import Roots
from aioglob._results import Problem


class Problems:
    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._by_path: dict[str, Problem] = {}

    def report(self, real: str, cause: str) -> None:
        if real not in self._by_path:
            self._by_path[real] = Problem(self._roots.shown(real), cause)

    def report_errno(self, real: str, code: int) -> None:
        if code not in VANISHED:
            self.report(real, os.strerror(code))

    def in_order_found(self) -> list[Problem]:
        return list(self._by_path.values())

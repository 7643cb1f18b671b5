"""The problems of one query: the places that it could not read, which the answer has to name."""

from aioglob._model import logger
from aioglob._model.errors import OutsideRootError
from aioglob._model.results import Problem, ProblemKind


class Problems:
    """What one query could not read, by path. Workers add problems, and the caller may look at any time."""

    def __init__(self) -> None:
        self._by_path: dict[str, Problem] = {}

    def report(self, path: str, cause: str, kind: ProblemKind, errno: int | None = None) -> None:
        """Add a problem, unless its path has one already.

        `path` must be as results report it, and must not tell of anything denied.
        """
        if path not in self._by_path:
            logger.debug("%s: %s", path, cause)
            self._by_path[path] = Problem(path, cause, kind, errno)

    def refuse(self, error: OutsideRootError) -> None:
        """End the query, because a pattern spells the way through a link that leads outside the roots."""
        raise error

    def in_order_found(self) -> list[Problem]:
        """All problems so far, in the order in which they were reported."""
        return list(self._by_path.values())

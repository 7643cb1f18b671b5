"""What a query hands back, as plain data."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, TypeAlias, overload

from aioglob._model.encodable import Encodable, json_value
from aioglob._model.match import Match
from aioglob._model.sequence import Matches

ProblemKind: TypeAlias = Literal["unreadable", "missing", "moved", "unresponsive", "link", "rule_file", "denied"]
"""The values of `Problem.kind`."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that a query could not read, such as a folder without permission. Matches there may be missing."""

    path: str
    """The file or folder that the problem is about."""
    cause: str
    """A sentence for people. Its wording may change, so a program should test `kind` and `errno` instead."""
    kind: ProblemKind
    """What went wrong, as a fixed word that a program can test."""
    errno: int | None = None
    """The error number of the system call that failed, or None if no call failed."""

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def kind_of(error: OSError) -> ProblemKind:
    """Return the kind of problem for a root or `path` that could not be reached."""
    return "missing" if isinstance(error, FileNotFoundError | NotADirectoryError) else "unreadable"


@dataclass(frozen=True, slots=True)
class Stats:
    """How much work a query did."""

    directories: int
    """How many folders were read, including the `cached_directories`."""
    cached_directories: int
    """How many of the folders came from the cache."""
    entries: int
    """How many entries the folders held, whether or not they matched."""
    seconds: float
    """How long the query took."""
    reader: str
    """Which reader listed the folders, such as `"native"` or `"scandir"`."""


_RESULT_FIELDS: dict[str, Any] = {
    "matches": list[Match],
    "total": int | None,
    "truncated": bool,
    "timed_out": bool,
    "ignored_files": int,
    "ignored_dirs": list[str],
    "problems": list[Problem],
    "stats": Stats,
    "tally": dict[str, int],
    "complete": bool,
}


class Result(Encodable, Sequence[Match]):
    """What `find` returns: a sequence of `Match`, with fields that say whether any matches were left out.

    Check `complete` before you conclude that a file does not exist.

    `in`, `index` and `count` take a `Match` or a path. The path may be absolute, or relative to a root.
    """

    def __init__(
        self,
        matches: Matches,
        total: int | None,
        timed_out: bool,
        ignored_files: int,
        ignored_dirs: list[str],
        problems: list[Problem],
        stats: Stats,
        tally: dict[str, int],
        burst_end: float | None,
    ) -> None:
        self._matches = matches
        self._tuple: tuple[Match, ...] | None = None
        self._paths: list[str] | None = None
        self.total: int | None = total
        """How many matches there are, including those past `limit`. It is None if the search was cut short."""
        self.truncated: bool = total is None or total > len(matches)
        """Whether there are, or may be, more matches than this result holds."""
        self.timed_out: bool = timed_out
        """Whether `timeout` ran out before the query was done."""
        self.ignored_files: int = ignored_files
        """How many files would have matched but for ignore rules. Only the folders that were read count."""
        self.ignored_dirs: list[str] = ignored_dirs
        """The ignored or skipped folders that could have held matches."""
        self.problems: list[Problem] = problems
        """A `Problem` for each thing that could not be read."""
        self.stats: Stats = stats
        """How much work the query did."""
        self.tally: dict[str, int] = tally
        """With `tally=True`, the number of matches in each folder, including those past `limit`."""
        self.burst_end: float | None = burst_end
        """When the burst of writes ended that `burst_above` found, or None. No match up to then counts as recent."""
        self.complete: bool = not (self.truncated or timed_out or problems)
        """True if the result is not truncated, did not time out, and has no problems."""

    @property
    def matches(self) -> tuple[Match, ...]:
        """All the matches as a tuple. The first use makes every `Match` at once, which iterating the result avoids."""
        if self._tuple is None:
            self._tuple = tuple(self._matches)
        return self._tuple

    @property
    def paths(self) -> list[str]:
        """The absolute paths of the matches. This is the fastest way to get them, since no `Match` is made."""
        if self._paths is None:
            self._paths = self._matches.paths()
        return self._paths

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as a dict that is ready for JSON. A byte that is not UTF-8 is escaped, as in `\\xff`."""
        return {name: self._as_json(name) for name in _RESULT_FIELDS}

    def keys(self) -> list[str]:
        """Return the keys of `as_dict()`. This makes `dict(result)` work, which is how FastAPI reads an object."""
        return list(_RESULT_FIELDS)

    def _as_json(self, name: str) -> Any:
        if name not in _RESULT_FIELDS:
            raise KeyError(name)
        return json_value(self._matches if name == "matches" else getattr(self, name))

    @classmethod
    def _json_types(cls) -> dict[str, Any]:
        return _RESULT_FIELDS

    def __iter__(self) -> Iterator[Match]:
        return iter(self._matches)

    def __len__(self) -> int:
        return len(self._matches)

    @overload
    def __getitem__(self, index: int) -> Match: ...

    @overload
    def __getitem__(self, index: slice) -> list[Match]: ...

    @overload
    def __getitem__(self, index: str) -> Any: ...

    def __getitem__(self, index: int | slice | str) -> Any:
        return self._as_json(index) if isinstance(index, str) else self._matches[index]

    def __contains__(self, value: object) -> bool:
        return value in self._matches

    def count(self, value: object) -> int:
        """Return how many of the matches have this path."""
        return self._matches.count(value)

    def index(self, value: object, start: int = 0, stop: int = sys.maxsize) -> int:
        """Return the position of the first match that has this path, or raise `ValueError` if there is none."""
        return self._matches.index(value, start, stop)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Result):
            return NotImplemented
        compared = [name for name in _RESULT_FIELDS if name not in ("matches", "stats")]
        return self._matches == other._matches and all(getattr(self, name) == getattr(other, name) for name in compared)

    def __repr__(self) -> str:
        # asyncio takes the repr of a task's result, so the repr must not grow with the number of matches.
        return (
            f"<Result: {len(self)} matches, complete={self.complete}, total={self.total},"
            f" truncated={self.truncated}, timed_out={self.timed_out}, {len(self.problems)} problems,"
            f" ignored_files={self.ignored_files}, {len(self.ignored_dirs)} ignored_dirs>"
        )


Reason: TypeAlias = Literal["visible", "tracked", "denied", "ignored", "skipped", "missing", "special", "unreadable"]
"""The values of `Explanation.reason`."""

_SENTENCES: dict[Reason, str] = {
    "visible": "is visible",
    "tracked": "is visible because git tracks it",
    "denied": "is denied",
    "ignored": "is ignored",
    "skipped": "is skipped",
    "missing": "does not exist",
    "special": "is a socket, FIFO or device, and these are never listed",
    "unreadable": "cannot be reached",
}

_EXPLANATION_FIELDS: dict[str, Any] = {
    "path": str,
    "reason": Reason,
    "at": str | None,
    "file": str | None,
    "line": int | None,
    "rule": str | None,
    "cause": str | None,
    "visible": bool,
}


class Explanation(Encodable):
    """What `explain` returns: whether wildcards find a path, and if not, why. `str()` makes a sentence of it."""

    # This is not a dataclass, since FastAPI would then skip `as_dict`, and fail on a name that is not UTF-8.
    __slots__ = ("at", "cause", "file", "line", "path", "reason", "rule")

    def __init__(
        self,
        path: str,
        reason: Reason,
        at: str | None = None,
        file: str | None = None,
        line: int | None = None,
        rule: str | None = None,
        cause: str | None = None,
    ) -> None:
        self.path: Final[str] = path
        """The path that was asked about."""
        self.reason: Final[Reason] = reason
        """Why the path is visible or not, as a fixed word that a program can test."""
        self.at: Final[str | None] = at
        """Where that was decided, such as what `rule` matched: the path itself, or a folder above it."""
        self.file: Final[str | None] = file
        """The file that holds `rule`. It is None for a rule from `deny` or `skip_dirs`."""
        self.line: Final[int | None] = line
        """The number of the rule's line."""
        self.rule: Final[str | None] = rule
        """The text of the rule that decides, or None if no rule does."""
        self.cause: Final[str | None] = cause
        """Why the path is unreadable, that a sparse checkout left it out, or that a linked worktree is skipped."""

    @classmethod
    def _json_types(cls) -> dict[str, Any]:
        return _EXPLANATION_FIELDS

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Explanation):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in _EXPLANATION_FIELDS)

    def __hash__(self) -> int:
        return hash((self.path, self.reason))

    @property
    def visible(self) -> bool:
        """Whether wildcards find the path."""
        return self.reason in ("visible", "tracked")

    def __str__(self) -> str:
        sentence = f"{self.path} {_SENTENCES[self.reason]}"
        if self.rule is not None:
            option = "deny" if self.reason == "denied" else "skip_dirs"
            source = f"{self.file}:{self.line}" if self.file else option
            preposition = ", despite" if self.visible else " by"
            sentence += f"{preposition} {source}: {self.rule}"
        if self.cause:
            sentence += f": {self.cause}"
        if self.at not in (None, self.path):
            sentence += f" (at {self.at})"
        return sentence

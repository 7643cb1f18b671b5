"""What a query hands back, as plain data."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, TypeAlias, overload

from aioglob._model.encodable import Encodable, json_value
from aioglob._model.match import Match
from aioglob._model.sequence import Matches

ProblemKind: TypeAlias = Literal["unreadable", "missing", "moved", "unresponsive", "link", "rule_file", "denied"]


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that could not be read, so that the answer may lack matches."""

    path: str
    cause: str
    """A sentence for people. Its wording may change, so a program should test `kind` and `errno`."""
    kind: ProblemKind
    errno: int | None = None
    """The error of the system call that failed, if one did."""

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def kind_of(error: OSError) -> ProblemKind:
    """The kind of problem for a root or `path` that could not be reached."""
    return "missing" if isinstance(error, FileNotFoundError | NotADirectoryError) else "unreadable"


@dataclass(frozen=True, slots=True)
class Stats:
    """The work that a query did. `directories` includes `cached_directories`."""

    directories: int
    cached_directories: int
    entries: int
    seconds: float
    reader: str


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
    """The matches of a `find`, and whatever they leave out.

    It is a sequence of `Match`. `in`, `index` and `count` also take a path that is absolute or relative to a root.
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
        """How many matches there are in all, or None if the walk was cut short."""
        self.truncated: bool = total is None or total > len(matches)
        """There are more matches than these, or there may be."""
        self.timed_out: bool = timed_out
        self.ignored_files: int = ignored_files
        """How many matches ignore rules hid in the folders that were read."""
        self.ignored_dirs: list[str] = ignored_dirs
        """The ignored or skipped folders that could have held matches."""
        self.problems: list[Problem] = problems
        self.stats: Stats = stats
        self.tally: dict[str, int] = tally
        """The number of matches in each folder that was read, if `tally=True` was given."""
        self.burst_end: float | None = burst_end
        """If `burst_above` has set a burst aside, the time up to which no match counted as recent."""
        self.complete: bool = not (self.truncated or timed_out or problems)
        """Nothing was truncated, timed out or reported as a problem."""

    @property
    def matches(self) -> tuple[Match, ...]:
        """All the matches. They are made when this is first asked for, which iterating over the result avoids."""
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
        """Every field, ready for JSON. Bytes that are not UTF-8 are escaped, as in `\\xff`."""
        return {name: self._as_json(name) for name in _RESULT_FIELDS}

    def keys(self) -> list[str]:
        """The keys of `as_dict()`. They make `dict(result)` the same, which is how FastAPI reads an object."""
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
        """How many of the matches have this path."""
        return self._matches.count(value)

    def index(self, value: object, start: int = 0, stop: int = sys.maxsize) -> int:
        """The position of the first match that has this path. It raises `ValueError` if there is none."""
        return self._matches.index(value, start, stop)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Result):
            return NotImplemented
        compared = [name for name in _RESULT_FIELDS if name not in ("matches", "stats")]
        return self._matches == other._matches and all(getattr(self, name) == getattr(other, name) for name in compared)

    def __repr__(self) -> str:
        # asyncio takes the repr of a task's result, so it must not grow with the matches.
        return (
            f"<Result: {len(self)} matches, complete={self.complete}, total={self.total},"
            f" truncated={self.truncated}, timed_out={self.timed_out}, {len(self.problems)} problems,"
            f" ignored_files={self.ignored_files}, {len(self.ignored_dirs)} ignored_dirs>"
        )


Reason: TypeAlias = Literal["visible", "tracked", "denied", "ignored", "skipped", "missing", "special", "unreadable"]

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
    """Whether wildcards find a path, and if not, why.

    `file`, `line` and `rule` name the rule that decides. `file` is `None` for a rule from `deny` or
    `skip_dirs`. `at` is what that rule matched: the path itself, or a folder above it.
    """

    # This is no dataclass, since FastAPI would then pass over `as_dict`, and fail on a name that is not UTF-8.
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
        self.reason: Final[Reason] = reason
        self.at: Final[str | None] = at
        self.file: Final[str | None] = file
        self.line: Final[int | None] = line
        self.rule: Final[str | None] = rule
        self.cause: Final[str | None] = cause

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
            sentence += f"{', despite' if self.visible else ' by'} {source}: {self.rule}"
        if self.cause:
            sentence += f": {self.cause}"
        if self.at not in (None, self.path):
            sentence += f" (at {self.at})"
        return sentence

"""What a query hands back, as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, overload

from aioglob._model.match import Encodable, Match, Matches
from aioglob._model.text import encodable


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that could not be read, so that the answer may lack matches."""

    path: str
    cause: str

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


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


class Result(Encodable):
    """The matches of a `find`, and whatever they leave out. Iterate over it, index it or slice it."""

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
        self.total = total
        """How many matches there are in all, or None if the walk was cut short."""
        self.truncated = total is None or total > len(matches)
        """There are more matches than these, or there may be."""
        self.timed_out = timed_out
        self.ignored_files = ignored_files
        """How many matches ignore rules hid in the folders that were read."""
        self.ignored_dirs = ignored_dirs
        """The ignored or skipped folders that could have held matches."""
        self.problems = problems
        self.stats = stats
        self.tally = tally
        """The number of matches in each folder, if `tally=True` was given."""
        self.burst_end = burst_end
        """If `burst_above` has set a burst aside, the time up to which no match counted as recent."""
        self.complete = not (self.truncated or timed_out or problems)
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

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and all(getattr(self, name) == getattr(other, name) for name in _RESULT_FIELDS)

    def __repr__(self) -> str:
        # asyncio takes the repr of a task's result, so it must not grow with the matches.
        return (
            f"<Result: {len(self)} matches, complete={self.complete}, total={self.total},"
            f" truncated={self.truncated}, timed_out={self.timed_out}, {len(self.problems)} problems,"
            f" ignored_files={self.ignored_files}, {len(self.ignored_dirs)} ignored_dirs>"
        )


def json_value(value: Any) -> Any:
    """A field of an answer, ready for JSON."""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, Match):
        return value.as_dict()
    if isinstance(value, Problem | Stats):
        return json_value(asdict(value))
    if isinstance(value, dict):
        return {encodable(key): json_value(each) for key, each in value.items()}
    return list(map(json_value, value)) if isinstance(value, Sequence) else value


Reason = Literal["visible", "tracked", "denied", "ignored", "skipped", "missing", "special", "unreadable"]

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


@dataclass(frozen=True, slots=True)
class Explanation:
    """Whether wildcards find a path, and if not, why.

    `file`, `line` and `rule` name the rule that decides. `file` is `None` for a rule from `deny` or
    `skip_dirs`. `at` is what that rule matched: the path itself, or a folder above it.
    """

    path: str
    reason: Reason
    at: str | None = None
    file: str | None = None
    line: int | None = None
    rule: str | None = None
    cause: str | None = None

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

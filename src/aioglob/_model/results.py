"""What a query hands back, as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, overload

from aioglob._model.match import Match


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


@dataclass(frozen=True, slots=True)
class Result:
    """The matches of a `find`, and whatever they leave out. Iterate over it, index it or slice it."""

    matches: Sequence[Match]
    total: int | None
    """How many matches there are in all, or None if the walk was cut short."""
    truncated: bool
    """There are more matches than these, or there may be."""
    timed_out: bool
    ignored_files: int
    """How many matches git's rules hid in the folders that were read."""
    ignored_dirs: list[str]
    """The ignored or skipped folders that could have held matches."""
    problems: list[Problem]
    stats: Stats
    tally: dict[str, int] = field(default_factory=dict)
    """The number of matches in each folder, if `tally=True` was given."""
    complete: bool = False
    """Nothing was truncated, timed out or reported as a problem. It is derived from those fields."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "complete", not (self.truncated or self.timed_out or self.problems))

    def as_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "matches": [match.as_dict() for match in self.matches],
            "problems": [asdict(problem) for problem in self.problems],
            "stats": asdict(self.stats),
        }

    def __iter__(self) -> Iterator[Match]:
        return iter(self.matches)

    def __len__(self) -> int:
        return len(self.matches)

    @overload
    def __getitem__(self, index: int) -> Match: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Match]: ...

    def __getitem__(self, index: int | slice) -> Match | Sequence[Match]:
        return self.matches[index]

    def __repr__(self) -> str:
        # asyncio takes the repr of a task's result, so it must not grow with the matches.
        return (
            f"<Result: {len(self)} matches, complete={self.complete}, total={self.total},"
            f" truncated={self.truncated}, timed_out={self.timed_out}, {len(self.problems)} problems,"
            f" ignored_files={self.ignored_files}, {len(self.ignored_dirs)} ignored_dirs>"
        )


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

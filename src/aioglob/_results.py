"""What a query hands back. Plain data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal

Origin = tuple[str, str, str, Literal["file", "dir"], bool]
"""What the matches from one folder share: absolute and relative prefix, root, kind, and whether they are links."""


class Match:
    """One file, folder or link. Immutable, and works with `open()` and `Path()`."""

    # Three slots and no __init__: building matches is the largest cost of a wide query.
    __slots__ = ("_facts", "_name", "_origin")
    _origin: Origin
    _name: str
    _facts: tuple[int, float] | None

    @property
    def path(self) -> str:
        """Absolute."""
        return self._origin[0] + self._name

    @property
    def relative(self) -> str:
        """Relative to `root`."""
        return self._origin[1] + self._name

    @property
    def root(self) -> str:
        return self._origin[2]

    @property
    def kind(self) -> Literal["file", "dir"]:
        return self._origin[3]

    @property
    def is_symlink(self) -> bool:
        return self._origin[4]

    @property
    def size(self) -> int | None:
        return self._facts and self._facts[0]

    @property
    def mtime(self) -> float | None:
        return self._facts and self._facts[1]

    def as_dict(self) -> dict[str, str | bool | int | float | None]:
        """Every field, ready for JSON."""
        names = ("path", "relative", "root", "kind", "is_symlink", "size", "mtime")
        return {name: getattr(self, name) for name in names}

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__

    def __repr__(self) -> str:
        return f"Match({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Match) and self.as_dict() == other.as_dict()

    def __hash__(self) -> int:
        return hash(self.path)


def new_matches(origin: Origin, names: Iterable[str], facts: Iterator[tuple[int, float]] | None) -> Iterator[Match]:
    for name in names:
        match = Match()
        match._origin = origin
        match._name = name
        match._facts = next(facts) if facts else None
        yield match


class LazyMatches(Sequence[Match]):
    """Makes each `Match` as it is iterated over. Holding them all would keep the garbage collector busy."""

    def __init__(self, iterate: Callable[[], Iterator[Match]], length: int) -> None:
        self._iterate = iterate
        self._length = length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Match]:
        return islice(self._iterate(), self._length)

    @cached_property
    def _all(self) -> list[Match]:
        return list(self)

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __reduce__(self) -> tuple[type[list[Match]], tuple[list[Match]]]:
        return list, (list(self),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | LazyMatches) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(self._all)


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
    """The matches of a `find`, and whatever they leave out."""

    matches: Sequence[Match]
    total: int | None
    truncated: bool
    timed_out: bool
    ignored_files: int
    ignored_dirs: list[str]
    problems: list[Problem]
    stats: Stats
    tally: dict[str, int] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Match]:
        return iter(self.matches)

    def __len__(self) -> int:
        return len(self.matches)

    def __repr__(self) -> str:
        # asyncio takes the repr of a task's result, so it must not grow with the matches.
        return (
            f"<Result: {len(self)} matches, total={self.total}, truncated={self.truncated},"
            f" timed_out={self.timed_out}, {len(self.problems)} problems>"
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

    `at` is the path itself or the folder above it that the verdict falls on. `file` is `None` for a rule
    from `deny` or `skip_dirs`.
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

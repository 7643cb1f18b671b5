"""One call of the tool, with its arguments checked and its defaults filled in, and the error that refuses one."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from aioglob._model.match import Match

Json: TypeAlias = dict[str, Any]
ToolOrder = Literal["recent", "newest", "largest", "path"]

RECENT_SECONDS = 24 * 3600.0
"""In the order `recent`, a file that changed within this time comes first."""
ErrorCode: TypeAlias = Literal[
    "invalid_arguments", "invalid_pattern", "outside_root", "not_found", "not_a_directory", "internal"
]


class Call(NamedTuple):
    """The arguments of a call. The manual says what each means."""

    pattern: tuple[str, ...] = ()
    path: tuple[str, ...] = ()
    """The folders and files to search. Without any, the whole workspace is searched."""
    exclude: tuple[str, ...] = ()
    order: ToolOrder = "recent"
    max_depth: int | None = None
    follow_symlinks: bool = False
    case_sensitive: bool = False
    respect_git_ignore: bool = True
    max_results: int = 50
    offset: int = 0

    def as_json(self, defaults: "Call") -> str:
        """The arguments that make this call, for a model to send back."""
        differing = {name: value for name, value in self._asdict().items() if value != getattr(defaults, name)}
        for name in ("pattern", "path"):
            if len(differing.get(name, ())) == 1:
                differing[name] = differing[name][0]
        text = json.dumps(differing, ensure_ascii=False)
        return text if text.isprintable() else json.dumps(differing).replace("\x7f", "\\u007f")

    def looking_for(self, *patterns: str) -> "Call":
        """A call for other patterns in the same place, which nothing in this one narrows."""
        return self._replace(pattern=patterns, exclude=(), max_depth=None, offset=0)


NAMES = Call._fields


class Explained(NamedTuple):
    """What an answer without matches says instead."""

    notes: Sequence[str] = ()
    near: Sequence[Match] = ()
    """The files or folders that may have been meant."""


class Refusal(Exception):
    """A call cannot be answered. The message says why, and what to send instead."""

    def __init__(self, code: ErrorCode, message: str, explained: Explained | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.explained = explained or Explained()

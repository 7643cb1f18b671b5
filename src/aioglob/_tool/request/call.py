"""One call of the tool, with its arguments checked and its defaults filled in."""

import json
from typing import Any, Literal, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]
ToolOrder = Literal["recent", "newest", "largest", "path"]

RECENT_SECONDS = 24 * 3600.0
"""In the order `recent`, a file that changed within this time comes first."""


class Call(NamedTuple):
    """The arguments of a call. docs/agent-tool.md says what each argument means."""

    pattern: tuple[str, ...] = ()
    path: tuple[str, ...] = ()
    """The folders and files to search. If this is empty, the whole workspace is searched."""
    exclude: tuple[str, ...] = ()
    order: ToolOrder = "recent"
    max_depth: int | None = None
    follow_symlinks: bool = False
    case_sensitive: bool = False
    respect_git_ignore: bool = True
    max_results: int = 50
    offset: int = 0
    with_folders: bool = False
    """Whether a pattern for files matches folders too. This is no argument: the tool sets it if no file matches."""

    def as_json(self, defaults: "Call") -> str:
        """Write the arguments that differ from the defaults as JSON, for a model to send back."""
        values = {name: getattr(self, name) for name in ARGUMENT_NAMES}
        arguments = {name: value for name, value in values.items() if value != getattr(defaults, name)}
        for name in ("pattern", "path"):
            if len(arguments.get(name, ())) == 1:
                arguments[name] = arguments[name][0]
        text = json.dumps(arguments, ensure_ascii=False)
        if text.isprintable():
            return text
        return json.dumps(arguments).replace("\x7f", "\\u007f")

    def looking_for(self, *patterns: str) -> "Call":
        """Make a call for other patterns in the same `path`, without this call's excludes, depth and offset."""
        return self._replace(pattern=patterns, exclude=(), max_depth=None, offset=0, with_folders=False)


ARGUMENT_NAMES = tuple(name for name in Call._fields if name != "with_folders")

"""What a model is told about the tool. It reads this on every turn, so it is kept short."""

from typing import get_args

from aioglob._tool.call import Call, Json, ToolOrder
from aioglob._tool.refusal import ErrorCode

DISPLAY_NAME = "Find files"


def description(workspace: str) -> str:
    """The tool's description. `workspace` is what the roots are called."""
    return f"""\
Find files by name with a glob pattern, within {workspace}. Fast on any size of tree; does not read contents.

- {{"pattern": "**/*.py"}}: every Python file. "*.py" is the top level only.
- {{"pattern": "**/*.{{ts,tsx}}", "path": "web", "exclude": ["*.test.*"]}}
- {{"pattern": "**/*config*"}}: part of a name.
- {{"pattern": "src/*"}}: a folder's files and subfolders.

Wildcards skip what git ignores and folders such as node_modules; name one to search it. \
The answer says what it left out, and offers similar names if nothing matches."""


def input_schema(defaults: Call, cap: int) -> Json:
    """The JSON Schema of a call. It allows further properties, because some clients add their own."""

    def boolean(name: str) -> Json:
        return {"type": "boolean", "description": f"Default: {str(getattr(defaults, name)).lower()}."}

    return {
        "type": "object",
        "properties": {
            "pattern": {"type": "string", "description": "A glob, relative to path: *, ?, [abc], {a,b}, **."},
            "path": {
                "anyOf": [{"type": "string"}, _list_of({"type": "string"})],
                "description": "Folders or files to search. Default: the whole workspace.",
            },
            "exclude": _list_of({"type": "string"})
            | {"description": "Globs to leave out. One without a slash applies at any depth."},
            "order": {
                "type": "string",
                "enum": list(get_args(ToolOrder)),
                "description": "Default: recent (changed in the last day first, then by path).",
            },
            "max_depth": {"type": "integer", "minimum": 1, "description": "1 is path's own entries."},
            "follow_symlinks": boolean("follow_symlinks"),
            "case_sensitive": boolean("case_sensitive"),
            "respect_git_ignore": boolean("respect_git_ignore"),
            "max_results": {
                "type": "integer",
                "minimum": 1,
                "description": f"Default: {defaults.max_results}. At most {cap}.",
            },
            "offset": {"type": "integer", "minimum": 0, "description": "How many to skip, for the next page."},
        },
        "required": ["pattern"],
    }


def _object(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def output_schema() -> Json:
    """The JSON Schema of an answer's `data`."""
    text, whole, boolean = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
    whole_or_null, text_or_null = {"type": ["integer", "null"]}, {"type": ["string", "null"]}
    result = _object(
        {"path": text, "size": whole_or_null, "modified": text_or_null}, {"is_dir": boolean, "is_symlink": boolean}
    )
    return _object(
        {
            "results": _list_of(result),
            "matched_count": whole,
            "total": whole_or_null,
            "truncated": boolean,
            "timed_out": boolean,
            "searched": _list_of(text),
            "order": text_or_null,
            "ignored_files": whole,
            "ignored_dirs": _list_of(text),
            "problems": _list_of(_object({"path": text, "cause": text})),
            "suggestions": _list_of(text),
            "notes": _list_of(text),
        },
        {"error": _object({"code": {"type": "string", "enum": list(get_args(ErrorCode))}, "message": text})},
    )

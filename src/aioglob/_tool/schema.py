"""What a model is told about the tool, and each vendor's way to wrap it."""

from typing import Any, Literal, get_args

from aioglob._tool.arguments import Call

Json = dict[str, Any]
Vendor = Literal["anthropic", "openai", "openai-responses", "gemini", "mcp"]
ErrorCode = Literal["invalid_arguments", "invalid_pattern", "outside_root", "not_found", "not_a_directory", "internal"]

DISPLAY_NAME = "Find files"


def description(roots: str) -> str:
    return f"""\
Find files by name with a glob pattern, within {roots}. It is fast on any size of tree, and does not look \
at file contents. Recently changed files come first, then the rest by path.

Examples:
- {{"pattern": "**/*.py"}}: every Python file. "*.py" is the top level only.
- {{"pattern": "**/*.{{ts,tsx}}", "path": "web", "exclude": ["*.test.*"]}}
- {{"pattern": "**/*config*"}}: part of a name.
- {{"pattern": "src/*/"}}: a trailing slash lists folders.

Wildcards leave out what git ignores and folders such as node_modules. To search one, name it: \
"node_modules/react/*.js". The answer says when it is cut short or partial, and what it left out."""


def input_schema(defaults: Call, cap: int) -> Json:
    def boolean(name: str, meaning: str) -> Json:
        return {"type": "boolean", "description": f"{meaning} Default: {str(getattr(defaults, name)).lower()}."}

    return {
        "type": "object",
        "properties": {
            "pattern": {
                "type": "string",
                "description": "A glob, relative to path: *, ?, [abc], {a,b}, and ** for any depth.",
            },
            "path": {
                "type": "string",
                "description": "The folder to search, absolute or relative. Default: the whole workspace.",
            },
            "exclude": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Globs to leave out. One without a slash applies at any depth.",
            },
            "case_sensitive": boolean("case_sensitive", "Tell upper from lower case."),
            "respect_git_ignore": boolean("respect_git_ignore", "Leave out what git ignores."),
            "max_results": {
                "type": "integer",
                "minimum": 1,
                "description": f"How many to list. Default: {defaults.max_results}. At most {cap}.",
            },
            "offset": {"type": "integer", "minimum": 0, "description": "How many to skip, to get the next page."},
        },
        "required": ["pattern"],
        "additionalProperties": False,
    }


def _object(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def output_schema() -> Json:
    text, whole, boolean = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
    whole_or_null = {"type": ["integer", "null"]}
    result = _object(
        {"path": text, "size": whole_or_null, "modified": {"type": ["string", "null"]}},
        {"is_dir": boolean, "is_symlink": boolean},
    )
    return _object(
        {
            "results": _list_of(result),
            "matched_count": whole,
            "total": whole_or_null,
            "truncated": boolean,
            "timed_out": boolean,
            "ignored_files": whole,
            "ignored_dirs": _list_of(text),
            "problems": _list_of(_object({"path": text, "cause": text})),
            "notes": _list_of(text),
        },
        {"error": _object({"code": {"type": "string", "enum": list(get_args(ErrorCode))}, "message": text})},
    )


def definition(vendor: Vendor, name: str, text: str, schema: Json) -> Json:
    common = {"name": name, "description": text}
    match vendor:
        case "anthropic":
            return common | {"input_schema": schema}
        case "openai":
            return {"type": "function", "function": common | {"parameters": schema}}
        case "openai-responses":
            return {"type": "function", **common, "parameters": schema, "strict": False}
        case "gemini":  # its schema dialect has no additionalProperties
            return common | {"parameters": {k: v for k, v in schema.items() if k != "additionalProperties"}}
        case "mcp":
            hints = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True, "openWorldHint": False}
            return common | {
                "title": DISPLAY_NAME,
                "inputSchema": schema,
                "outputSchema": output_schema(),
                "annotations": hints,
            }
    raise ValueError(f"the vendor must be one of {', '.join(get_args(Vendor))}, not {vendor!r}")

"""What a model is told about the tool, in each vendor's form. A model reads it on every turn, so keep it short."""

import re
from typing import Literal, TypeAlias, get_args

from aioglob._tool.request.call import Call, Json, ToolOrder

DISPLAY_NAME = "Find files"

Vendor: TypeAlias = Literal["anthropic", "bedrock", "openai", "openai-responses", "gemini", "mcp"]
ErrorCode: TypeAlias = Literal[
    "invalid_arguments", "invalid_pattern", "outside_root", "not_found", "not_a_directory", "internal"
]


def description(workspace_name: str) -> str:
    """The text that tells a model what the tool does."""
    return f"""\
Find files by name with a glob pattern, within {workspace_name}. Fast on any size of tree; does not read contents.

- {{"pattern": "**/*.py"}}: every Python file. "*.py" is the top level only.
- {{"pattern": "**/*.{{ts,tsx}}", "path": "web", "exclude": ["*.test.*"]}}
- {{"pattern": "**/*config*"}}: part of a name.
- {{"pattern": "src/*"}}: a folder's files and subfolders.

Wildcards skip what git ignores and folders such as node_modules; name one to search it. \
The answer says what it left out."""


def input_schema(defaults: Call, cap: int) -> Json:
    """The JSON Schema of a call. It allows further properties, because some clients add their own.

    Vertex AI is reported to refuse a whole request if a schema has a union of types. So this schema does not say
    that `pattern` and `path` may also be lists.
    """

    def boolean(name: str) -> Json:
        return {"type": "boolean", "description": f"Default: {str(getattr(defaults, name)).lower()}."}

    return {
        "type": "object",
        "properties": {
            "pattern": {"type": "string", "description": "A glob, relative to path: *, ?, [abc], {a,b}, **."},
            "path": {"type": "string", "description": "A folder or file to search. Default: the whole workspace."},
            "exclude": {
                **_list_of({"type": "string"}),
                "description": "Globs to leave out. One without a slash applies at any depth.",
            },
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
    text = {"type": "string"}
    integer = {"type": "integer"}
    boolean = {"type": "boolean"}
    null = {"type": "null"}
    integer_or_null = {"type": ["integer", "null"]}
    text_or_null = {"type": ["string", "null"]}
    texts = _list_of(text)
    result = _object(
        required={"path": text, "size": integer_or_null, "modified": text_or_null},
        optional={"is_dir": boolean, "is_symlink": boolean, "is_ignored": boolean},
    )
    read_as = _object({"pattern": {"anyOf": [text, texts]}, "path": {"anyOf": [text, texts, null]}, "exclude": texts})
    error = _object({"code": {"type": "string", "enum": list(get_args(ErrorCode))}, "message": text})
    return _object(
        required={
            "results": _list_of(result),
            "matched_count": integer,
            "total": integer_or_null,
            "truncated": boolean,
            "timed_out": boolean,
            "searched": texts,
            "read_as": {"anyOf": [read_as, null]},
            "order": text_or_null,
            "ignored_files": integer,
            "ignored_dirs": texts,
            "problems": _list_of(_object({"path": text, "cause": text})),
            "suggestions": texts,
            "notes": texts,
        },
        optional={"error": error},
    )


def checked_name(name: object) -> str:
    """Accept only a tool name that every vendor accepts. A bad name would otherwise fail at the first request."""
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {name!r}")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"name must be 1 to 64 letters, digits, _ or -, and start with a letter or _, not {name!r}")
    return name


def _strict(schema: Json, vendor: Vendor) -> Json:
    """Fit a schema to a vendor's strict mode."""
    if vendor == "gemini":  # Gemini's strict mode is set on the request, and its schemas have their own word for null.
        optional = {name: shape for name, shape in schema["properties"].items() if name not in schema["required"]}
        nullable = {name: shape | {"nullable": True} for name, shape in optional.items()}
        return schema | {"properties": schema["properties"] | nullable}
    # The other strict modes allow neither further properties nor `minimum`. OpenAI also demands every argument, so
    # there an optional argument may be null instead. The remaining vendors allow only 16 such unions, and get none.
    demands_all = vendor in ("openai", "openai-responses")
    properties = {}
    for name, shape in schema["properties"].items():
        kind = {key: value for key, value in shape.items() if key not in ("description", "minimum")}
        if demands_all and name not in schema["required"]:
            kind = {"anyOf": [kind, {"type": "null"}]}
        properties[name] = kind | {"description": shape["description"]}
    required = list(properties) if demands_all else schema["required"]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def definition(vendor: Vendor, name: str, description: str, schema: Json, *, strict: bool) -> Json:
    """Wrap a tool's name, description and schema as a vendor's API takes them."""
    common = {"name": name, "description": description}
    mode = {"strict": True} if strict else {}
    if strict:
        schema = _strict(schema, vendor)
    match vendor:
        case "anthropic":
            return {**common, "input_schema": schema, **mode}
        case "bedrock":
            return {"toolSpec": {**common, "inputSchema": {"json": schema}, **mode}}
        case "openai":
            return {"type": "function", "function": {**common, "parameters": schema, **mode}}
        case "openai-responses":  # This API is strict unless it is told otherwise.
            return {"type": "function", **common, "parameters": schema, "strict": strict}
        case "gemini":
            return {**common, "parameters": schema}
        case "mcp":
            effects = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True, "openWorldHint": False}
            return {
                **common,
                "title": DISPLAY_NAME,
                "inputSchema": schema,
                "outputSchema": output_schema(),
                "annotations": effects,
            }
    raise ValueError(f"the vendor must be one of {', '.join(get_args(Vendor))}, not {vendor!r}")

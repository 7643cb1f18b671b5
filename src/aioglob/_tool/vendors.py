"""Each vendor's way to define a tool, and what its strict mode demands of the schema."""

import re
from typing import Literal, get_args

from aioglob._tool.call import Json
from aioglob._tool.schema import DISPLAY_NAME, output_schema

Vendor = Literal["anthropic", "bedrock", "openai", "openai-responses", "gemini", "mcp"]


def checked_name(name: object) -> str:
    """Accept a tool name that every vendor does. Otherwise it would fail only at the first request."""
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {name!r}")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"name must be 1 to 64 letters, digits, _ or -, and start with a letter or _, not {name!r}")
    return name


def _strict(schema: Json) -> Json:
    """A schema in which every argument is required, and an optional one may be null.

    OpenAI demands the first. Anthropic and Bedrock refuse `minimum`, and all three refuse further properties.
    """
    properties = {}
    for name, shape in schema["properties"].items():
        kind = {key: value for key, value in shape.items() if key not in ("description", "minimum")}
        if name not in schema["required"]:
            kind = {"anyOf": [*kind.get("anyOf", [kind]), {"type": "null"}]}
        properties[name] = kind | {"description": shape["description"]}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _nullable_for_gemini(schema: Json) -> Json:
    """Gemini's dialect has `nullable` in place of the type null. Its strict mode is set on the request."""
    properties = {
        name: shape if name in schema["required"] else shape | {"nullable": True}
        for name, shape in schema["properties"].items()
    }
    return schema | {"properties": properties}


def definition(vendor: Vendor, name: str, description: str, schema: Json, strict: bool) -> Json:
    """Wrap a tool's name, description and schema as a vendor's API takes them."""
    common = {"name": name, "description": description}
    mode = {"strict": True} if strict else {}
    if strict:
        schema = _nullable_for_gemini(schema) if vendor == "gemini" else _strict(schema)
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
            hints = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True, "openWorldHint": False}
            return {
                **common,
                "title": DISPLAY_NAME,
                "inputSchema": schema,
                "outputSchema": output_schema(),
                "annotations": hints,
            }
    raise ValueError(f"the vendor must be one of {', '.join(get_args(Vendor))}, not {vendor!r}")

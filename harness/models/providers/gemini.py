"""Keeping schemas within Gemini's limits. Parsing checks a reply whatever its schema enforced."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.models.messages import ModelRequest, Schema

_LONGEST_ENUM = 50  # Google names no number. Enums of 100 values are known to be refused.
# Gemini refuses a schema with "too many states", and bounds multiply them, most of all if nested.
_BOUNDS = ("minItems", "maxItems", "minimum", "maximum")
_NAMED_SCHEMAS = ("properties", "$defs")
_SCHEMAS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties")


def within_limits(request: ModelRequest, model: str) -> ModelRequest:
    """The request as this model takes it. Only a Gemini, by whatever route, needs changes."""
    if "gemini" not in model.casefold():
        return request
    tools = tuple(replace(tool, parameters=_loosened(tool.parameters)) for tool in request.tools)
    return replace(request, schema=request.schema and _loosened(request.schema), tools=tools)


def _loosened(node: Any) -> Any:
    """The schema with each rule that Gemini would refuse moved into its description."""
    if isinstance(node, list):
        return [_loosened(each) for each in node]
    if not isinstance(node, Mapping):
        return node
    if "$ref" in node:  # It takes no keyword beside it.
        return {keyword: value for keyword, value in node.items() if keyword.startswith("$")}
    schema: dict[str, Any] = {}
    hints = []
    for keyword, value in node.items():
        if _is_refused(keyword, node):
            hints.append(f"{keyword}: {json.dumps(value, ensure_ascii=False)}")
        elif keyword in _NAMED_SCHEMAS and isinstance(value, Mapping):
            schema[keyword] = {name: _loosened(child) for name, child in value.items()}
        else:
            schema[keyword] = _loosened(value) if keyword in _SCHEMAS else value
    if hints:
        schema["description"] = f"{schema.get('description', '')} ({'; '.join(hints)})".lstrip()
    return schema


def _is_refused(keyword: str, schema: Schema) -> bool:
    if keyword != "enum":
        return keyword in _BOUNDS
    values = schema["enum"]
    return len(values) > _LONGEST_ENUM or not all(isinstance(v, str) and v for v in values)

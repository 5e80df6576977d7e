"""Pieces of JSON Schema, from which the schema of contract files is put together."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

Shape: TypeAlias = Mapping[str, Any]


def about(description: str, shape: Shape, **more: Any) -> Shape:
    return {**shape, "description": description, **more}


def record(*required: str, **properties: Shape) -> Shape:
    return {"type": "object", "required": list(required), "additionalProperties": False, "properties": properties}


def list_of(item: Shape) -> Shape:
    return {"type": "array", "items": item}


def mapping_of(item: Shape) -> Shape:
    return {"type": "object", "additionalProperties": item}


def either(*shapes: Shape) -> Shape:
    return {"anyOf": [one for shape in shapes for one in shape.get("anyOf", [shape])]}


def choice(words: Iterable[str]) -> Shape:
    return {"enum": list(words)}


NULL: Shape = {"type": "null"}
FLAG: Shape = {"type": "boolean"}
STRING: Shape = {"type": "string"}
TEXT: Shape = {"type": "string", "minLength": 1}
SECONDS: Shape = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 10**10}
JSON_SCHEMA: Shape = {"type": ["object", "boolean"]}
WORDING = either(TEXT, {**mapping_of(TEXT), "minProperties": 1})
TARGET: Shape = {"type": "string", "pattern": r"^[^:\s]+:[^:\s]+$"}
FUNCTION = record("python", python=about("module:function. Its parameters are filled by name.", TARGET))
HOOK = either(about("A CEL expression.", TEXT), FUNCTION)

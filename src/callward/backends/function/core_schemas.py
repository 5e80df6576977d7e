"""Reads pydantic's core schemas, and mends the one kind that JSON can never satisfy."""

from collections.abc import Iterator
from enum import Enum
from functools import partial
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from callward.outcome.plain import to_plain

_NOT_SCHEMAS = ("metadata", "default", "serialization")


def nodes(core: Any) -> Iterator[dict[str, Any]]:
    if isinstance(core, dict):
        is_node = isinstance(core.get("type"), str)
        if is_node:
            yield core
        for key, child in core.items():
            if not is_node or key not in _NOT_SCHEMAS:
                yield from nodes(child)
    elif isinstance(core, list | tuple):
        for child in core:
            yield from nodes(child)


def validator_of(model: Any) -> Any:
    """pydantic publishes `Literal[Colour.RED]` as the member's value, yet takes only the member itself."""
    schema = model.__pydantic_core_schema__
    if not any(map(_members, nodes(schema))):
        return model.__pydantic_validator__
    # Else a model inside would bring the validator that it has already.
    return SchemaValidator(_mended(schema), schema.get("config"), _use_prebuilt=False)


def _members(node: dict[str, Any]) -> list[Enum]:
    """Those that a literal lists, and that do not equal their own values."""
    listed = node["expected"] if node["type"] == "literal" else ()
    return [one for one in listed if isinstance(one, Enum) and one != one.value]


def _mended(core: Any) -> Any:
    if type(core) in (list, tuple):
        return type(core)(map(_mended, core))
    if not isinstance(core, dict):
        return core
    is_node = isinstance(core.get("type"), str)
    copy = {key: child if is_node and key in _NOT_SCHEMAS else _mended(child) for key, child in core.items()}
    if is_node and core["type"] == "tagged-union":
        copy["choices"] |= {tag.value: choice for tag, choice in copy["choices"].items() if isinstance(tag, Enum)}
    if is_node and (members := _members(core)):
        pairs = [(to_plain(member), member) for member in members]
        reference = copy.pop("ref", None)
        return core_schema.no_info_before_validator_function(partial(_member_for, pairs), copy, ref=reference)
    return copy


def _member_for(pairs: list[tuple[Any, Enum]], given: Any) -> Any:
    return next(
        (one for value, one in pairs if value == given and (type(value) is bool) == (type(given) is bool)), given
    )

"""Where a framework's schema demands more than the tool behind it does."""

from collections.abc import Callable
from typing import Any

_CLOCK = r"\d{2}:\d{2}(:\d{2}(\.\d+)?)?([Zz]|[+-]\d{2}:\d{2})?$"
_ZONE_OPTIONAL = {"time": f"^{_CLOCK}", "date-time": rf"^\d{{4}}-\d{{2}}-\d{{2}}[Tt]{_CLOCK}"}


def with_local_times(schema: Any) -> Any:
    """pydantic gives every time a format that demands a zone, even where the parameter's type forbids one."""
    return _rewritten(schema, _allow_local_time)


def with_defaults(schema: Any) -> Any:
    """A strict schema requires every property, though the function's defaults still stand for those left out."""
    return _rewritten(schema, _allow_defaults)


def _rewritten(schema: Any, change: Callable[[dict[str, Any]], None]) -> Any:
    if isinstance(schema, list):
        return [_rewritten(part, change) for part in schema]
    if isinstance(schema, dict):
        change(schema := {key: _rewritten(part, change) for key, part in schema.items()})
    return schema


def _allow_local_time(node: dict[str, Any]) -> None:
    if node.get("type") == "string" and "pattern" not in node and node.get("format") in tuple(_ZONE_OPTIONAL):
        node["pattern"] = _ZONE_OPTIONAL[node.pop("format")]


def _allow_defaults(node: dict[str, Any]) -> None:
    properties, required = node.get("properties"), node.get("required")
    if isinstance(properties, dict) and isinstance(required, list):
        node["required"] = [name for name in required if not _is_optional(properties.get(name))]


def _is_optional(schema: Any) -> bool:
    # A default of None is left out of a strict schema.
    return isinstance(schema, dict) and ("default" in schema or {"type": "null"} in schema.get("anyOf", ()))

"""Builds a hook's typed parameter from JSON, as a tool's would be. Else a rule would compare text with an enum."""

from collections.abc import Callable
from typing import Any, get_origin

from callward.backends.function.json_types import needs_no_building
from callward.backends.function.signature import Parameter


def builder(hook: str, name: str, annotation: Any) -> Callable[[Any], Any] | None:
    """None where JSON data is already of that type."""
    if needs_no_building(annotation) or _is_json_container(get_origin(annotation) or annotation):
        return None
    from callward.backends.function.typed import TypedParameters

    typed = TypedParameters(hook, [Parameter(name, annotation)], derive=False)
    key = typed.keys[name]

    def build(value: Any) -> Any:
        holder = {key: value}
        typed.build(holder)
        return holder[name]

    return build


def _is_json_container(kind: Any) -> bool:
    """pydantic has no schema for these, and a list or a dict is one."""
    return getattr(kind, "__module__", "") == "collections.abc" and kind.__name__ in (
        "Collection",
        "Container",
        "Sized",
    )

"""How a problem names its field."""

from typing import TypeAlias

Path: TypeAlias = tuple[str | int, ...]

_LONGEST_KEY = 64
_LONGEST_FIELD = 200


def field_name(path: Path) -> str | None:
    """`("items", 2, "sku")` is `items[2].sku`. Keys may be a model's own, so the length is bounded."""
    if not path:
        return None
    if len(path) == 1 and type(only := path[0]) is str and 0 < len(only) <= _LONGEST_KEY:
        return only
    name = ""
    for step in path:
        if isinstance(step, int):
            name += f"[{step}]"
        else:
            key = step if len(step) <= _LONGEST_KEY else step[:_LONGEST_KEY] + "…"
            name += f".{key}" if name else key or '""'
    return name if len(name) <= _LONGEST_FIELD else name[:_LONGEST_FIELD] + "…"

"""Many servers list an argument as required, and give it a default all the same."""

from typing import Any

from callward.checks.schema.dialect import standard_form, subschemas


def with_optional_defaults(schema: object) -> dict[str, Any]:
    """A copy in which such an argument may be left out."""
    root = standard_form(schema)
    for _, part in subschemas(root):
        properties, required = part.get("properties"), part.get("required")
        if isinstance(properties, dict) and isinstance(required, list):
            defaults = [name for name, one in properties.items() if isinstance(one, dict) and "default" in one]
            part["required"] = [name for name in required if name not in defaults]
            if not part["required"]:
                del part["required"]  # Draft 4 allows no empty list.
    return root

"""
Respells a tool's schema so that the models' providers accept it: one that they reject costs the whole tool list.

Only the model reads the result. Calls are still checked against the schema as it was written.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias
from urllib.parse import unquote

from callward.checks.schema.dialect import DRAFT_2020, standard_form, subschemas

_Json: TypeAlias = dict[str, Any]
_NOT_AT_THE_TOP = ("$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const")


def portable(schema: object) -> _Json:
    """Draft 2020-12, with one plain object at the top. Raises ValueError if it cannot be written so."""
    written = dict(schema) if isinstance(schema, Mapping) else {}
    root = standard_form(written | {"$schema": DRAFT_2020})
    del root["$schema"]
    top = _Top(root)
    root |= top.flatten()
    for keyword in _NOT_AT_THE_TOP:
        root.pop(keyword, None)
    root["type"] = "object"
    for _, part in list(subschemas(root)):
        _spell_out(part)
    places = dict(subschemas(root))
    for part in places.values():
        if (pointer := _pointer(part)) in top.places and pointer not in places:
            raise ValueError(f"its schema refers to {part['$ref']}, which has to move. Put that part under $defs")
    return root


def _spell_out(part: _Json) -> None:
    """Says outright what JSON Schema takes for granted."""
    kinds = part["type"] if isinstance(part.get("type"), list) else [part.get("type")]
    if isinstance(part.get("items"), list):  # a tuple, as older drafts write it
        part["prefixItems"], part["items"] = part["items"], part.pop("additionalItems", True)
    if "array" in kinds and not isinstance(part.get("items"), dict):
        if part.get("items") is False:
            length = len(part.get("prefixItems", ()))
            part["maxItems"] = min(part.get("maxItems", length), length)
        part["items"] = {}
    if "object" in kinds:
        part.setdefault("properties", {})


def _pointer(part: _Json) -> str | None:
    reference = part.get("$ref")
    return unquote(reference[1:]) if isinstance(reference, str) and reference.startswith("#/") else None


class _Top:
    """Gathers the arguments that a schema's top spreads over references and alternatives."""

    def __init__(self, root: _Json) -> None:
        self._root, self.places = root, dict(subschemas(root))
        self._known: dict[int, tuple[_Json, list[str]]] = {}
        self._choices: list[str] = []

    def flatten(self) -> _Json:
        properties, required = self._arguments(self._root)
        description = " ".join(filter(None, [self._root.get("description"), *self._choices]))
        written = {"properties": properties, "required": required, "description": description}
        return {keyword: value for keyword, value in written.items() if value}

    def _arguments(self, part: Any) -> tuple[_Json, list[str]]:
        """Each argument's schema, and the names that every call needs."""
        if not isinstance(part, dict):
            return {}, []
        if id(part) not in self._known:
            self._known[id(part)] = {}, []  # A part that takes in itself adds nothing.
            members = [*part.get("allOf", ()), self.places.get(pointer) if (pointer := _pointer(part)) else None]
            binding = [(part.get("properties", {}), part.get("required", [])), *map(self._arguments, members)]
            choices = [self._choice(keyword, part[keyword]) for keyword in ("anyOf", "oneOf") if part.get(keyword)]
            properties = _merged("allOf", (one for one, _ in binding))
            for name, schema in _merged("allOf", (one for one, _ in choices)).items():
                properties.setdefault(name, schema)
            required = [name for _, names in (*binding, *choices) for name in names]
            self._known[id(part)] = properties, list(dict.fromkeys(required))
        return self._known[id(part)]

    def _choice(self, keyword: str, members: list[Any]) -> tuple[_Json, list[str]]:
        options = [self._arguments(member) for member in members]
        common = [name for name in options[0][1] if all(name in names for _, names in options)]
        sets = dict.fromkeys(" and ".join(name for name in names if name not in common) for _, names in options)
        if all(sets):
            self._choices.append(f"Give {'one' if keyword == 'oneOf' else 'at least one'} of: {'; '.join(sets)}.")
        return _merged("anyOf", (properties for properties, _ in options)), common


def _merged(keyword: str, groups: Iterable[_Json]) -> _Json:
    found: dict[str, list[Any]] = {}
    for properties in groups:
        for name, schema in properties.items():
            if schema not in found.setdefault(name, []):
                found[name].append(schema)
    return {name: schemas[0] if len(schemas) == 1 else {keyword: schemas} for name, schemas in found.items()}

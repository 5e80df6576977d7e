"""Annotations whose values arrive from JSON as they are. They need no building, and their schemas no pydantic."""

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from callward.backends.function.signature import is_typed_dict, typed_dict_fields
from callward.contract.annotations import union_members

JsonSchema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
_BOUNDS = frozenset({"gt", "ge", "lt", "le", "multiple_of"})
_LENGTHS = frozenset({"min_length", "max_length"})
_IN_SCHEMA = {"integer": _BOUNDS, "number": _BOUNDS, "string": _LENGTHS | {"pattern"}, "array": _LENGTHS}


class _NeedsPydantic(Exception):
    pass


def plain_schema(annotation: Any, *, reply: bool = False) -> JsonSchema | None:
    """None unless the annotation is made of JSON's own types alone."""
    try:
        return _Walk(reply=reply, constrained=False).schema(annotation)
    except _NeedsPydantic:
        return None


def needs_no_building(annotation: Any) -> bool:
    """JSON's own types, with at most such constraints as a derived schema enforces in full."""
    try:
        _Walk(reply=False, constrained=True).schema(annotation)
    except _NeedsPydantic:
        return False
    return True


def reply_number() -> JsonSchema:
    """A float, as `to_plain` gives it."""
    return {"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]}


class _Walk:
    def __init__(self, *, reply: bool, constrained: bool) -> None:
        self._reply = reply
        self._constrained = constrained
        self._entered: list[Any] = []

    def schema(self, annotation: Any) -> JsonSchema:
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        if annotation is Any or annotation is object:
            return {}
        if annotation is float and self._reply:
            return reply_number()
        if annotation is None or (type(annotation) is type and annotation in _SCALARS):
            return {"type": _SCALARS[annotation or NoneType]}
        if origin is Literal and all(type(value) in _SCALARS for value in args):
            types = {_SCALARS[type(value)] for value in args}
            return {"type": types.pop(), "enum": list(args)} if len(types) == 1 else {"enum": list(args)}
        if len(members := union_members(annotation)) > 1:
            options = [self.schema(member) for member in members]
            return {"anyOf": options} if all(options) else {}
        if origin is list or origin is Sequence:
            return {"type": "array", "items": self.schema(args[0] if args else Any)}
        if (origin is dict or origin is Mapping) and (not args or args[0] is str or args[0] is Any):
            return {"type": "object", "additionalProperties": self.schema(args[1] if args else Any) or True}
        if origin is Annotated and self._constrained:
            return self._within(self.schema(args[0]), args[1:])
        if hasattr(annotation, "__supertype__"):  # NewType
            return self.schema(annotation.__supertype__)
        if is_typed_dict(annotation):
            return self._record(annotation)
        raise _NeedsPydantic

    def _record(self, annotation: Any) -> JsonSchema:
        customised = any("pydantic" in name or not name.startswith("_") for name in vars(annotation))
        if customised or annotation in self._entered:
            raise _NeedsPydantic
        try:
            fields = typed_dict_fields(annotation)
        except NameError:
            raise _NeedsPydantic from None
        self._entered.append(annotation)
        schema = {
            "type": "object",
            "properties": {key: self.schema(hint) for key, (hint, _) in fields.items()},
            "required": [key for key, (_, required) in fields.items() if required],
        }
        self._entered.pop()
        return schema if self._reply else {**schema, "additionalProperties": False}

    def _within(self, schema: JsonSchema, notes: Sequence[Any]) -> JsonSchema:
        """Checks that each note of an `Annotated` is a description, or a constraint that has a schema keyword."""
        types = [option.get("type") for option in schema.get("anyOf", [schema]) if option.get("type") != "null"]
        allowed = _IN_SCHEMA.get(types[0], frozenset()) if len(types) == 1 and "enum" not in schema else frozenset()
        for note in notes:
            if hasattr(note, "validation_alias"):  # pydantic's Field
                if note.validation_alias is not None:
                    raise _NeedsPydantic
                self._within(schema, note.metadata)
            elif not isinstance(note, str):
                names = getattr(note, "__dataclass_fields__", None) or getattr(note, "__dict__", ())
                given = {name for name in names if getattr(note, name) is not None}
                is_text = isinstance(getattr(note, "pattern", None), str | None)  # a compiled one has flags
                if not given or not given <= allowed or not is_text:
                    raise _NeedsPydantic
        return schema

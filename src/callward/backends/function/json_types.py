"""Tells the annotations whose values arrive from JSON as they are, and so need no building."""

from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from callward.backends.function.signature import is_typed_dict, typed_dict_fields
from callward.contract.annotations import union_members

SCALARS = (str, int, float, bool, NoneType)
_BOUNDS = {"gt", "ge", "lt", "le", "multiple_of"}
_LENGTHS = {"min_length", "max_length"}
_IN_SCHEMA = ((int, _BOUNDS), (float, _BOUNDS), (str, _LENGTHS | {"pattern"}), (list, _LENGTHS), (Sequence, _LENGTHS))


def needs_no_building(annotation: Any, *, limits: bool = True, entered: tuple[Any, ...] = ()) -> bool:
    """JSON's own types. With `limits`, they may have such constraints as a derived schema enforces in full."""
    origin, inner = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Literal:
        return all(type(value) in SCALARS for value in inner)
    if origin is Annotated:
        kinds = [get_origin(member) or member for member in union_members(inner[0]) if member is not NoneType]
        allowed = next((names for kind, names in _IN_SCHEMA if kinds == [kind]), set())
        if not (limits and _only_limit(inner[1:], allowed)):
            return False
        inner = inner[:1]
    elif origin in (dict, Mapping):
        if inner and inner[0] not in (str, Any):
            return False
    elif hasattr(annotation, "__supertype__"):  # NewType
        inner = (annotation.__supertype__,)
    elif is_typed_dict(annotation):
        if annotation in entered or any("pydantic" in name or name[0] != "_" for name in vars(annotation)):
            return False
        try:
            inner = tuple(hint for hint, _ in typed_dict_fields(annotation).values())
        except NameError:
            return False
    elif origin not in (list, Sequence) and len(union_members(annotation)) == 1:
        return annotation in (Any, object, None, *SCALARS)
    return all(needs_no_building(one, limits=limits, entered=(*entered, annotation)) for one in inner)


def _only_limit(notes: Iterable[Any], allowed: set[str]) -> bool:
    """Whether each note of an `Annotated` is a description, or one of the allowed constraints."""
    for note in notes:
        if hasattr(note, "validation_alias"):  # pydantic's Field
            if note.validation_alias is not None or not _only_limit(note.metadata, allowed):
                return False
        elif not isinstance(note, str):
            names = getattr(note, "__dataclass_fields__", None) or getattr(note, "__dict__", ())
            given = {name for name in names if getattr(note, name) is not None}
            is_text = isinstance(getattr(note, "pattern", None), str | None)  # a compiled one has flags
            if not (given and given <= allowed and is_text):
                return False
    return True

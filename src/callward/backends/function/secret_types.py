"""Finds pydantic's `SecretStr` and its kin, at any depth of an annotation."""

from dataclasses import InitVar, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

from callward.backends.function.signature import is_typed_dict


def holds_secret(annotation: Any) -> bool:
    found = {id(annotation): annotation}
    waiting = [annotation]
    while waiting:
        one = waiting.pop()
        if hasattr(one, "get_secret_value"):
            return True
        try:
            inner = {id(each): each for each in _inside(one) if id(each) not in found}
        except NameError:
            return True  # what cannot be read may be a secret
        found |= inner
        waiting += inner.values()
    return False


def _inside(annotation: Any) -> list[Any]:
    if origin := get_origin(annotation):
        return [origin, *get_args(annotation)]
    if isinstance(annotation, InitVar):
        return [annotation.type]
    if not isinstance(annotation, type):  # a type alias, a NewType or a TypeVar
        return [getattr(annotation, name, None) for name in ("__value__", "__supertype__", "__bound__")]
    if hasattr(annotation, "__pydantic_fields__"):
        return [field.annotation for field in annotation.__pydantic_fields__.values()]
    if is_dataclass(annotation) or is_typed_dict(annotation) or issubclass(annotation, tuple):
        return list(get_type_hints(annotation, localns={annotation.__name__: annotation}).values())
    return []

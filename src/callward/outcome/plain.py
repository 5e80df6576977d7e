"""Turns whatever a tool returns into JSON data that can be checked, stored and replayed."""

import json
from collections.abc import Collection, Iterator, Set
from contextlib import suppress
from enum import Enum
from math import isfinite
from os import PathLike
from typing import Any

MAX_DEPTH = 128
_INT_BITS = 14_000  # Python refuses to write or read an integer of over 4,300 digits


class _TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"The value contains itself, or is nested more than {MAX_DEPTH} deep.")


def to_plain(value: Any) -> Any:
    """A copy as JSON data. What has no JSON form becomes text such as "NaN" or "<Connection>", never its repr.

    Raises ValueError only for a cycle, or nesting past `MAX_DEPTH`.
    """
    try:
        return _plain(value, MAX_DEPTH)
    except RecursionError:
        raise _TooDeep from None


def to_plain_with(serializer: Any, value: Any) -> Any:
    """`to_plain`, after a pydantic serializer has applied its aliases and custom forms."""
    return to_plain(_dumped(serializer, value))


def _plain(value: Any, room: int) -> Any:
    kind = type(value)
    if kind is dict:
        if not room:
            raise _TooDeep
        copy = value.copy()
        for key, item in copy.items():
            if type(key) is not str:
                return _plain(_with_text_keys(value.copy(), room - 1), room)
            kind = type(item)
            if kind is not str and (kind is not int or item.bit_length() > _INT_BITS):
                copy[key] = _plain(item, room - 1)
        return copy
    if kind is str or kind is bool or value is None:
        return value
    if kind is list or kind is tuple:
        if not room:
            raise _TooDeep
        return [item if type(item) is str else _plain(item, room - 1) for item in value]
    if kind is float:
        return value if isfinite(value) else json.dumps(value)
    if kind is int:
        if value.bit_length() <= _INT_BITS:
            return value
        from decimal import Decimal

        return str(Decimal(value))
    try:
        simpler = _simpler(value, room)
    except (_TooDeep, RecursionError):
        raise
    except Exception:
        return _opaque(value)
    return _plain(simpler, room)


def _with_text_keys(mapping: dict[Any, Any], room: int) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for key, item in mapping.items():
        name = key
        if type(key) is not str:
            name = _plain(key, room)
            name = name if type(name) is str else json.dumps(name, ensure_ascii=False)
            while name in renamed or name in mapping:  # 1 and "1" must both survive
                name += f"#{len(renamed)}"
        renamed[name] = item
    return renamed


def _simpler(value: Any, room: int) -> Any:
    """One step towards JSON data."""
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return _text_or_base64(bytes(value))
    if hasattr(kind, "__pydantic_serializer__"):
        return _dumped(value.__pydantic_serializer__, value)
    if hasattr(kind, "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(kind, "keys"):  # mappings and database rows
        return dict(value)
    if hasattr(kind, "tolist"):  # arrays and their scalars
        listed = value.tolist()
        return _opaque(value) if type(listed) is kind else listed
    if isinstance(value, Set):
        items = _plain(list(value), room)
        with suppress(TypeError):
            return sorted(items)
        return sorted(items, key=json.dumps)
    if isinstance(value, Collection):
        return list(value)
    if isinstance(value, PathLike):
        return value.__fspath__()
    if isinstance(value, Iterator):  # it may never end
        return _opaque(value)
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, fallback=_opaque)


def _dumped(serializer: Any, value: Any) -> Any:
    # JSON mode gives up on such things as bytes that are not UTF-8, which Python mode leaves to us.
    for mode, fallback in (("json", to_plain), ("python", None)):
        try:
            return serializer.to_python(value, mode=mode, by_alias=True, warnings=False, fallback=fallback)
        except Exception as error:
            if isinstance(error, _TooDeep) or "Circular reference" in str(error):
                raise _TooDeep from None
    return _opaque(value)


def _text_or_base64(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        from base64 import b64encode

        return b64encode(content).decode()


def _opaque(value: Any) -> str:
    return f"<{type(value).__name__}>"

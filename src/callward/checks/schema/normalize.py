"""The lossless normalisers. Each changes only a value that the schema rejects as given."""

import re
from decimal import Decimal
from typing import Any

from callward.checks.parse import MAX_DEPTH, Malformed, is_sound, parse_value
from callward.checks.paths import Path, field_name
from callward.checks.schema.shape import Shape

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,400})(\.[0-9]{1,400})?([eE][-+]?[0-9]{1,3})?")


def number_in(text: str) -> int | float | None:
    """The number that `text` spells as JSON would, if no digit of it is lost."""
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    if match.lastindex == 1:
        return int(text)
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else None


def container_in(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that `text` encodes, under the same format rules as the arguments."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        decoded: dict[str, Any] | list[Any] = parse_value(text)
    except Malformed:
        return None
    return decoded


def normalize(args: dict[str, Any], shape: Shape, rules: frozenset[str]) -> tuple[tuple[str, str], ...]:
    """Changes `args` in place, and gives each changed field with its normaliser."""
    changes: list[tuple[str, str]] = []

    def visit(container: Any, shape: Shape, path: Path) -> None:
        for key in list(container) if type(container) is dict else range(len(container)):
            value, member = container[key], shape.member(key)
            if not member.rejects(value):
                continue
            place = (*path, key)
            if value is None and "drop_nulls" in rules and type(key) is str and key not in shape.required:
                del container[key]
                changes.append((field_name(place) or "", "drop_nulls"))
            elif type(value) is str and (found := _decoded(value, member, rules, MAX_DEPTH - len(place))):
                value = container[key] = found[0]
                changes.append((field_name(place) or "", found[1]))
            if type(value) in (dict, list):
                visit(value, member, place)

    visit(args, shape, ())
    return tuple(changes)


def _decoded(text: str, shape: Shape, rules: frozenset[str], depth_left: int) -> tuple[Any, str] | None:
    if "numeric_strings" in rules and (number := number_in(text)) is not None:
        # A number of the right type is converted even if out of range, so that the refusal names the real trouble.
        fits = "number" in shape.types or (shape.wants_integer and type(number) is int)
        return (number, "numeric_strings") if fits or not shape.rejects(number) else None
    if "json_strings" in rules and "string" not in shape.types and (decoded := container_in(text)) is not None:
        fits = ("object" if type(decoded) is dict else "array") in shape.types or not shape.rejects(decoded)
        return (decoded, "json_strings") if fits and _depth_within(decoded, depth_left) else None
    return None


def _depth_within(value: Any, levels: int) -> bool:
    for _ in range(MAX_DEPTH - levels):
        value = [value]
    return is_sound(value)

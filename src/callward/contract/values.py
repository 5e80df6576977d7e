"""Reads the plain values of a contract, and words the mistakes in them."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from callward.contract.errors import ContractError
from callward.contract.shapes import Shape
from callward.outcome.terms import Text


class Place(NamedTuple):
    """Where a value stands: in a tool's contract, or with no tool, at the top of a file."""

    tool: str | None = None
    path: tuple[str | int, ...] = ()

    def at(self, *steps: str | int) -> "Place":
        return Place(self.tool, self.path + steps)

    def error(self, advice: str) -> ContractError:
        keys = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")
        if not keys.isprintable():
            keys = ascii(keys)
        where = ", ".join(filter(None, [self.tool and f"Tool {self.tool!r}", keys]))
        error = ContractError(f"{where}: {advice}" if where else advice)
        error.tool, error.path = self
        return error

    def expected(self, wanted: str, value: object) -> ContractError:
        return self.error(f"This must be {wanted}, not {_describe(value)}.")


Importer: TypeAlias = Callable[[object, Place], Any]
"""Imports a file's `module:name`."""


def _describe(value: object) -> str:
    """Text is not quoted, since it may be a credential."""
    if value is None or isinstance(value, bool | int | float):
        return repr(value)
    if isinstance(value, str):
        return "text" if value.strip() else "blank text"
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return "a function" if callable(value) else f"a {type(value).__name__}"


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence with the nearest of the known words, or else with all of them."""
    import difflib

    choices = sorted(map(str, known))
    if nearest := difflib.get_close_matches(str(word).lower(), choices, 1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There is none to choose from."


def text(value: object, place: Place) -> str:
    if not isinstance(value, str) or not value.strip():
        raise place.expected("text", value)
    return str.__str__(value)


def text_or_blank(value: object, place: Place) -> str:
    return "" if isinstance(value, str) and not value.strip() else text(value, place)


def wording(value: object, place: Place) -> Text:
    if isinstance(value, str):
        return text(value, place)
    if not isinstance(value, Mapping) or not value:
        raise place.expected("text, or a text for each locale such as {en: ..., tr: ...}", value)
    return {locale: text(words, place.at(locale)) for locale, words in mapping(value, place).items()}


def flag(value: object, place: Place) -> bool:
    if not isinstance(value, bool):
        raise place.expected("true or false", value)
    return value


def seconds(value: object, place: Place) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e10:
        raise place.expected("a number of seconds above 0 and below 10^10", value)
    return value


def whole_number(value: object, place: Place, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1 or not least <= value <= most:
        raise place.expected(f"a whole number from {least}" + (f" to {most}" if most < math.inf else " up"), value)
    return int(value)


def choice(value: object, place: Place, known: Collection[str]) -> str:
    word = text(value, place)
    if word not in known:
        raise place.error(f"{value!r} is not known here. {suggest(word, known)}")
    return word


def function(value: object, place: Place) -> object:
    if not callable(value):
        raise place.expected("a function (in a file, module:function)", value)
    return value


def json_schema(value: object, place: Place) -> object:
    if not isinstance(value, Mapping | bool):
        raise place.expected("a JSON Schema (for a pydantic model, its model_json_schema())", value)
    return value


def as_data(value: Any) -> Any:
    """A file's value with no trace of how its texts were written."""
    return json.loads(json.dumps(value))


def entries(value: object, place: Place) -> list[tuple[Any, Place]]:
    """The items of a list, each with its place."""
    if not isinstance(value, list | tuple | set | frozenset):
        raise place.expected("a list, even for a single item", value)
    items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
    return [(item, place.at(index)) for index, item in enumerate(items)]


def names(value: object, place: Place) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text(*entry) for entry in entries(value, place)))


def mapping(value: object, place: Place) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise place.expected("a mapping whose keys are text", value)
    return value


def record(value: object, place: Place, shape: Shape) -> Mapping[str, Any]:
    """A mapping with the keys of a `shapes.record`, less the optional ones that are None."""
    given = mapping(value, place)
    for key in given:
        if key not in shape["properties"]:
            raise place.at(key).error(f"This key is not known. {suggest(key, shape['properties'])}")
    for key in shape["required"]:
        if given.get(key) is None:
            raise place.error(f"Add the key {key!r}.")
    return {key: item for key, item in given.items() if item is not None}

"""Finds a failure that a function returned instead of raising, or work that it has not done yet."""

import sys
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from callward.backends.exceptions import observe, response_fault
from callward.engine.send.backend import Fault, Pause
from callward.outcome.terms import Reason

_LAZY = frozenset({GeneratorType, AsyncGeneratorType, CoroutineType, map, filter})
_RECORD_MARKS = ("__pydantic_serializer__", "__dataclass_fields__")


def fault_in(value: Any) -> Fault | Pause | None:
    """As JSON data each of these would be only its class's name, and would pass for a success."""
    kind = type(value)
    futures = sys.modules.get("concurrent.futures")
    if kind in _LAZY or (futures and isinstance(value, futures.Future)):
        return Fault("lost", Reason.BAD_REPLY, text="The tool returned work that it has not done yet.")
    if isinstance(value, Exception):
        return observe(value)
    if kind.__name__ == "CompletedProcess" and value.returncode:
        return Fault("exception")
    if kind.__name__.endswith("Response") and not any(hasattr(kind, mark) for mark in _RECORD_MARKS):
        return None if isinstance(value, dict | tuple) else response_fault(value)
    return None

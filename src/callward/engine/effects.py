"""What the call procedure asks of its driver. It yields one of these and is sent the answer."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from callward.contract.model import Hook
from callward.engine.operations.transactions import Transaction
from callward.engine.send.backend import Send

T = TypeVar("T")


@dataclass(slots=True)
class Wait:
    seconds: float


@dataclass(slots=True, repr=False)
class Invoke:
    """Runs an author's hook as a tool would be run. The answer is a `Result`."""

    function: Callable[[], Any]
    is_async: bool
    timeout: float | None
    hook: Hook | None = None


class ReadSecret:
    """The answer is the journal's hashing key."""


Steps: TypeAlias = Generator[Send | Wait | Invoke | ReadSecret | Transaction[Any], Any, T]
"""A driver throws in `JournalError` and cancellation, but always finishes a transaction that it has begun."""

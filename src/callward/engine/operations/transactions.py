"""What the engine asks of a journal: find some records, let a pure function decide, and save what it changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from callward.engine.claim.identity import Identity
from callward.engine.operations.records import Record

T = TypeVar("T")

REWORDING_WINDOW = 600


@dataclass(slots=True)
class ById:
    id: str


@dataclass(slots=True)
class ByKeys:
    keys: Sequence[str]


@dataclass(slots=True)
class Related:
    """
    Every record that could be the same operation as a new call, oldest first:

    - live ones with the same `same`, with `overtaken` filled in;
    - the holder of the key;
    - the done one that holds the call's receipt, and any one done with a receipt that starts with `echo`;
    - live ones whose `thread` is the call's thread or lane, and that were sent and were updated within
      `REWORDING_WINDOW`, but for those that `worker` itself is running under a lease that still holds.
    """

    identity: Identity
    worker: str


@dataclass(slots=True)
class Unsettled:
    """Records that are awaiting or unknown, or running or paused past `until`; oldest first. Never saved."""

    guard: str | None
    limit: int | None = None
    after: str = ""
    """The id of the last record of the page before."""


@dataclass(slots=True)
class Due:
    """Records whose `due` time has passed."""

    limit: int


Find: TypeAlias = ById | ByKeys | Related | Unsettled | Due
Decided: TypeAlias = tuple[T, Sequence[Record]]


@dataclass(slots=True)
class Transaction(Generic[T]):
    """Atomic, and isolated from any other that finds the same record, fingerprint or key."""

    find: Find
    decide: Callable[[list[Record], float], Decided[T]]
    """Given fresh copies and the journal's time, it returns its answer and the records to save. It may be rerun."""
    durable: bool = True
    """False where losing the change can only leave more doubt, so it need not wait for the disk."""

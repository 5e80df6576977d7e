"""What a person may decide about an operation. A decision that comes twice or too late changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from callward.contract.errors import DecisionError
from callward.engine.effects import Steps
from callward.engine.operations import consequences, transitions
from callward.engine.operations.finds import ById, Unsettled
from callward.engine.operations.records import Record, State
from callward.engine.operations.transactions import Transaction, View
from callward.outcome.terms import Detail

_STANDING = {
    State.AWAITING: "is awaiting approval",
    State.APPROVED: "was already approved",
    State.DENIED: "was already denied",
    State.EXPIRED: "waited too long, and its approval has expired",
    State.WITHDRAWN: "was withdrawn, and needs no decision",
    State.USED: "was already approved and has run",
    State.RUNNING: "is running now",
    State.PAUSED: "is paused",
    State.UNKNOWN: "was sent, and its outcome is unknown",
    State.DONE: "is already settled as applied",
    State.FAILED: "is already settled as not applied",
}


@dataclass(frozen=True, slots=True)
class Signature:
    """Who decides, and among which guard's operations; None is any guard's."""

    by: str
    note: str | None = None
    guard: str | None = None
    tenant: str | EllipsisType | None = ...
    """If it is given, None too, only that tenant's operations."""
    sends: int | None = None
    """How many sends the person knew of. After one more, "not applied" may no longer be true."""

    def __post_init__(self) -> None:
        if not isinstance(self.by, str) or not self.by.strip():
            raise ValueError("Say who decides: `by` must not be blank.")

    def covers(self, record: Record) -> bool:
        return self.guard in (None, record.guard) and self.tenant in (..., record.tenant)

    @property
    def details(self) -> dict[str, Any]:
        return {"by": self.by, **({"note": self.note} if self.note else {})}


def unsettled(
    guard: str | None, limit: int | None = None, after: str = "", tenant: str | EllipsisType | None = ...
) -> Transaction[list[Record]]:
    """All that waits for a person, oldest first."""
    find = Unsettled(guard, limit, after, tenant)

    def decide(view: View) -> list[Record]:
        records = view.current(find)
        view.discard()
        return [record for record in records if record.state is not State.EXPIRED]

    return Transaction([find], decide, durable=False)


def answer_approval(operation_id: str, signature: Signature, *, approved: bool) -> Steps[Record]:
    def edit(record: Record, now: float) -> None:
        assert record.until
        window = record.until - record.created
        record.move(State.APPROVED if approved else State.DENIED, now, **signature.details)
        record.until = now + window

    return _decide(operation_id, signature, {State.AWAITING}, edit)


def resolve(operation_id: str, signature: Signature, *, applied: bool) -> Steps[Record]:
    if not isinstance(applied, bool):
        raise TypeError("`applied` must be True or False.")

    def edit(record: Record, now: float) -> None:
        if applied:
            record.succeed(now, **signature.details)
            record.detail = Detail.CONFIRMED_BY_PERSON.value
        else:
            record.fail(now, **signature.details)

    record = yield from _decide(operation_id, signature, {State.UNKNOWN, State.PAUSED}, edit)
    if applied and record.undoes:
        yield transitions.free_undone_keys(record)
    return record


def release(operation_id: str, signature: Signature) -> Steps[Record]:
    def edit(record: Record, now: float) -> None:
        if not record.key:
            raise DecisionError(f"Operation {record.id} holds no business key. Nothing was changed.")
        record.free_key(now, **signature.details)

    return _decide(operation_id, signature, {State.DONE}, edit)


def _decide(
    operation_id: str, signature: Signature, allowed: set[State], edit: Callable[[Record, float], None]
) -> Steps[Record]:
    find = ById(str(operation_id))

    def decide(view: View) -> Record:
        records = view.current(find)
        if not records or not signature.covers(records[0]):
            raise DecisionError(f"There is no operation {operation_id!r}.")
        record = records[0]
        if record.state not in allowed:
            last = record.timeline[-1] if record.timeline else {}
            who = f" by {last['by']}" if "by" in last and last["event"] == record.state else ""
            raise DecisionError(f"Operation {record.id} {_STANDING[record.state]}{who}. Nothing was changed.")
        if signature.sends not in (None, record.sends):
            raise DecisionError(f"Operation {record.id} has been sent again since you looked. Nothing was changed.")
        before = record.state
        edit(record, view.now)
        view.save(record)
        consequences.follow(view, record, before)
        return record

    record: Record = yield Transaction([find], decide)
    return record

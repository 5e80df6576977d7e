"""The person's side of a journal: what waits, and the decisions that end the wait."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from callward.engine import decisions
from callward.engine.decisions import Signature
from callward.engine.records import Record, State
from callward.journal.journal import Journal
from callward.runtime.clock import SystemClock
from callward.runtime.driver import Driver


@dataclass(frozen=True, slots=True)
class Pending:
    """An operation that waits for a person."""

    operation_id: str
    status: str
    """`awaiting_approval`, or `unknown`."""
    why: str | None
    """For an approval, the outcome's `detail`; for a doubt, its `reason`, or `paused`."""
    guard: str
    tool: str
    caller: str
    tenant: str | None
    since: datetime
    arguments: dict[str, Any] = field(repr=False)
    """Sensitive ones are hashed."""

    @classmethod
    def of(cls, record: Record) -> "Pending":
        awaiting = record.state is State.AWAITING
        return cls(
            operation_id=record.id,
            status="awaiting_approval" if awaiting else "unknown",
            why=record.detail if awaiting else "paused" if record.state is State.PAUSED else record.reason,
            guard=record.guard,
            tool=record.tool,
            caller=record.caller,
            tenant=record.tenant,
            since=datetime.fromtimestamp(record.sent or record.created, UTC),
            arguments=record.args or {},
        )


class Desk:
    """With a guard's name it sees only that guard's operations. Each decision may raise `DecisionError`."""

    def __init__(self, journal: Journal, guard: str | None = None) -> None:
        self.journal, self.guard = journal, guard
        self._driver = Driver(journal, SystemClock())

    def pending(self, limit: int | None = None) -> list[Pending]:
        return [Pending.of(record) for record in self.journal.transact(decisions.unsettled(self.guard, limit))]

    def approve(self, operation_id: str, *, by: str, note: str | None = None) -> None:
        self._driver.run(decisions.answer_approval(operation_id, Signature(by, note, self.guard), approved=True))

    def deny(self, operation_id: str, *, by: str, note: str | None = None) -> None:
        self._driver.run(decisions.answer_approval(operation_id, Signature(by, note, self.guard), approved=False))

    def resolve(self, operation_id: str, *, applied: bool, by: str, note: str | None = None) -> None:
        self._driver.run(decisions.resolve(operation_id, Signature(by, note, self.guard), applied=applied))

    def release(self, operation_id: str, *, by: str, note: str | None = None) -> None:
        self._driver.run(decisions.release(operation_id, Signature(by, note, self.guard)))

    async def aapprove(self, operation_id: str, *, by: str) -> None:
        await self._driver.arun(decisions.answer_approval(operation_id, Signature(by, None, self.guard), approved=True))

    async def adeny(self, operation_id: str, *, by: str) -> None:
        await self._driver.arun(
            decisions.answer_approval(operation_id, Signature(by, None, self.guard), approved=False)
        )

    async def aresolve(self, operation_id: str, *, applied: bool, by: str) -> None:
        await self._driver.arun(decisions.resolve(operation_id, Signature(by, None, self.guard), applied=applied))

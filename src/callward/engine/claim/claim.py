"""One call's bid to be let through by the journal stages, and the turn that it may win."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from callward.contract.caller import Operation
from callward.engine.call import Call
from callward.engine.claim.identity import Identity, identify
from callward.engine.effects import Steps
from callward.engine.operations.finds import Identical
from callward.engine.operations.recording import journal_secret
from callward.engine.operations.records import Record
from callward.engine.operations.transactions import View
from callward.engine.state import Engine


@dataclass(slots=True)
class Claim:
    engine: Engine
    call: Call
    identity: Identity
    identical: Identical
    worker: str
    lease: str
    operation_id: str
    """For the new record, should one be needed."""
    probed: tuple[str, ...] = ()
    """The operations whose status it has asked."""
    first_look: float | None = None
    decided_at: float = 0
    """By the worker's own clock."""
    earlier: Record | None = None
    """The same operation, as last found. What was read holds even if the commit then fails."""

    def look(self, now: float) -> None:
        """A decision begins."""
        if self.first_look is None:
            self.first_look = now
        self.decided_at, self.earlier = self.engine.clock.time(), None

    def identical_records(self, view: View) -> list[Record]:
        """Newest first."""
        return [one for one in reversed(view.current(self.identical)) if one.args_hash == self.identity.args_hash]

    def was_made_here(self, record: Record) -> bool:
        """Whether an identical call in this conversation has sent it, or shared its outcome."""
        return any(receipt.startswith(self.identity.repeat_hash) for receipt in record.receipts)


class Task(Enum):
    SEND = auto()  # the record is ours: a new operation, or a paused one that goes on
    SETTLE = auto()  # the record is ours, and in doubt
    WAIT = auto()  # an identical write is running
    LOOK_AGAIN = auto()  # a write about the same subject is running on a worker that may be dead
    PROBE = auto()  # an identical write failed on the tool's word alone: ask its status


class Turn(NamedTuple):
    """What a call is to do about an operation, before its outcome can be known."""

    claim: Claim
    task: Task
    record: Record


def prepare_claim(engine: Engine, call: Call, last: Claim | None = None) -> Steps[Claim]:
    call_id = call.request.call_id
    if call_id is not None and not isinstance(call_id, str):
        raise TypeError(f"`call_id` must be text or None, not {type(call_id).__name__}.")
    secret = yield from journal_secret(engine)
    undone = engine.undone_by.get(call.name, {}).values()
    of = identify(secret, engine.name, call.contract, undone, call.caller, call.args, call_id)
    identical = Identical(of.caller_tool_hash, of.args_hash, of.repeat_hash, of.receipt)
    claim = Claim(engine, call, of, identical, engine.worker, engine.new_token(), engine.new_operation_id())
    if last:
        claim.probed, claim.first_look = last.probed, last.first_look
        call.operation = Operation("", call.operation.context)
    return claim

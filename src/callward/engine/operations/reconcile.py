"""Settles writes in doubt by asking after them. It never sends one."""

from collections.abc import Callable
from typing import Any

from callward.contract.caller import Caller, Operation
from callward.contract.model import NEVER
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.operations import transitions
from callward.engine.operations.recording import done, doubt_in, record_success, report, take_trail
from callward.engine.operations.records import Record, State
from callward.engine.operations.transitions import Success
from callward.engine.people.decisions import caller_of, unsettled
from callward.engine.request import Request
from callward.engine.send.accepted import NEVER_FINISHED, recall_acceptance
from callward.engine.send.status import ask_status, can_ask_alone
from callward.engine.state import Engine, journal_secret
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail

ContextFactory = Callable[[Caller], Any]


def reconcile(engine: Engine, context: ContextFactory | None) -> Steps[list[Outcome]]:
    """An outcome for each write that could be asked after, settled or not."""
    yield from journal_secret(engine)
    outcomes = []
    for record in (yield unsettled(engine.name)):
        tool = engine.tools.get(record.tool)
        if record.state is not State.UNKNOWN or not (tool and tool.arguments and can_ask_alone(tool.contract, record)):
            continue
        caller = caller_of(record)
        args = {name: value for name, value in record.args.items() if name not in record.sealed}
        call = Call(Request(record.tool, args, caller))
        call.begin(tool, engine.clock.monotonic())
        try:
            call.operation = Operation(record.id, context(caller) if context else None)
        except Exception as error:  # One user's missing credentials must not hold up all the others.
            engine.warn(f"Operation {record.id} is left in doubt: making its context raised {type(error).__name__}.")
            continue
        if outcome := (yield from _ask(engine, call)):
            outcomes.append(outcome)
    return outcomes


def _ask(engine: Engine, call: Call) -> Steps[Outcome | None]:
    operation_id, lease = call.operation.id, engine.new_token()
    record: Record | None = yield transitions.take_to_reconcile(operation_id, lease)
    if record is None or record.lease != lease:
        return None
    recall_acceptance(engine, call, record)
    engine.leases[lease] = operation_id
    try:
        answer = yield from ask_status(engine, call, doubt_in(record))
    finally:
        engine.leases.pop(lease, None)
    if isinstance(answer, Success):
        # Without the sensitive values we could not find their echoes in the result.
        success = Success(detail=Detail.NO_RESULT) if record.sealed else answer
        yield from record_success(engine, call, record, success, answered=False)
        return done(call, operation_id, success, replayed=True)
    state = State.FAILED if answer is NEVER else State.UNKNOWN
    reason = NEVER_FINISHED.reason.value if record.accepted and answer is NEVER else record.reason
    record = yield transitions.let_go(operation_id, lease, state, None, take_trail(call), sent=False, answered=False)
    if record is None:
        return None
    record.reason = reason
    return report(engine, call, record)

"""Between a call and its record: what is stored, and what a stored record says to a later call."""

from contextlib import suppress
from dataclasses import replace

from callward.contract.errors import JournalError
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.operations import transitions
from callward.engine.operations.records import Event, Record, State
from callward.engine.operations.sensitive import Seal
from callward.engine.operations.transitions import Success
from callward.engine.outcomes import failed, refused, unknown
from callward.engine.send.backend import Acceptance
from callward.engine.send.classify import Failure
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep, Reason, Status


def take_trail(call: Call) -> tuple[Event, ...]:
    trail, call.trail = call.trail, ()
    return trail


def record_success(engine: Engine, call: Call, record: Record, success: Success, *, answered: bool) -> Steps[bool]:
    """If this cannot be recorded the caller still gets the result, and the operation is left in doubt."""
    if seal := seal_of(engine, call):
        success = replace(success, value=seal.conceal(success.value))
    try:
        # First, since nothing would come back to free them once the operation is done.
        if record.undoes:
            yield transitions.free_undone_keys(record)
        yield transitions.succeed(record.id, success, take_trail(call), answered=answered)
    except JournalError:
        engine.disown_records()
        engine.trace(call, "unrecorded")
        engine.warn(f"Operation {call.operation.id} was applied, but that could not be recorded. It is left in doubt.")
        return False
    return True


def done_write(outcome: Outcome) -> str | None:
    """The operation that the outcome says is done, if any."""
    return outcome.operation_id if outcome.status is Status.DONE else None


def owe_answer(engine: Engine, operation_id: str | None) -> Steps[None]:
    """The caller never heard that it is done, so its next identical call is owed the answer."""
    if operation_id:
        try:
            yield transitions.mark_unanswered(operation_id)
        except JournalError:
            engine.unrecorded[operation_id] = transitions.mark_unanswered(operation_id)


def give_answer(operation_id: str | None) -> Steps[None]:
    """The caller has collected an answer that was owed. If this cannot be recorded, it is given once more."""
    if operation_id:
        with suppress(JournalError):
            yield transitions.mark_answered(operation_id)


def record_arrears(engine: Engine) -> Steps[None]:
    """Raises `JournalError` while they cannot be recorded. Until then, a write would be judged on too little."""
    for name, transaction in engine.unrecorded.copy().items():
        yield transaction
        engine.unrecorded.pop(name, None)


def done(call: Call, operation_id: str, success: Success, *, replayed: bool) -> Outcome:
    return call.outcome(
        Status.DONE,
        value=success.value,
        verified=success.verified,
        detail=success.detail,
        operation_id=operation_id,
        replayed=replayed,
    )


def report(engine: Engine, call: Call, record: Record, *, replayed: bool = True) -> Outcome:
    """What the record, as it stands, means for an identical call."""
    detail = Detail(record.detail) if record.detail else None
    match record.state:
        case State.DONE:
            seal = seal_of(engine, call)
            value = seal.reveal(record.result) if seal else record.result
            return done(call, record.id, Success(value, record.verified, detail), replayed=replayed)
        case State.AWAITING:
            step = NextStep.AWAIT_APPROVAL
            return call.outcome(Status.AWAITING_APPROVAL, next_step=step, operation_id=record.id, detail=detail)
        case State.DENIED:
            note = record.decision and record.decision["note"]
            return refused(call, Reason.DENIED, NextStep.ASK_USER, operation_id=record.id, report=note)
        case State.RUNNING if not record.accepted:
            return unknown(engine, call, Failure(Reason.TIMEOUT), operation_id=record.id, detail=Detail.STILL_RUNNING)
        case State.FAILED:
            return failed(engine, call, Failure(Reason(record.reason or Reason.CONNECTION)), operation_id=record.id)
    return unknown(engine, call, doubt_in(record), operation_id=record.id)


def doubt_in(record: Record) -> Failure:
    reason = Reason(record.reason or Reason.CONNECTION)
    doubt = Failure(reason, possible=True, report=record.report, partial=record.detail == Detail.PARTIAL)
    doubt.accepted = Acceptance(record.accepted["reply"], record.accepted["location"]) if record.accepted else None
    return doubt


def without_journal(engine: Engine, call: Call, earlier: Record | None) -> Outcome:
    """If the journal was read and could not be written, "failed" would be untrue, and the answer may count as given."""
    if earlier is None:
        return failed(engine, call, Failure(Reason.UNAVAILABLE), detail=Detail.NO_JOURNAL)
    if earlier.state is State.DONE:
        return report(engine, call, earlier)
    return unknown(engine, call, Failure(Reason(earlier.reason or Reason.TIMEOUT)), operation_id=earlier.id)


def seal_of(engine: Engine, call: Call) -> Seal | None:
    names = call.contract.sensitive
    if not names or names.isdisjoint(call.args):
        return None
    assert engine.journal_secret
    return Seal(engine.journal_secret, call.args, names)

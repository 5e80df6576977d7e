"""Keeps a write's 202 with its record, so that any worker can ask after it later."""

from dataclasses import replace
from typing import Any

from callward.contract.errors import JournalError
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.operations import transitions
from callward.engine.operations.recording import take_trail
from callward.engine.operations.records import Accepted, Record, State
from callward.engine.operations.sensitive import Seal, is_concealed
from callward.engine.outcomes import secrets_of
from callward.engine.send.backend import Acceptance
from callward.engine.send.classify import Failure
from callward.engine.send.status import can_ask_alone
from callward.engine.state import Engine
from callward.outcome.terms import Detail, Reason

NEVER_FINISHED = Failure(Reason.TOOL_ERROR, possible=True)
"""Why an accepted write failed. A status check has said so, so it is not suspect."""


def keep_acceptance(engine: Engine, call: Call, acceptance: Acceptance) -> Steps[None]:
    """Needs no lease: that the receiver has the write is a fact, whoever learns of it."""
    _show_to_hooks(call, acceptance)
    reply, location = _seal(engine, secrets_of(engine, call)).conceal(list(acceptance))
    # Another worker has the same credentials, but not the sensitive arguments.
    followable = bool(location) and not is_concealed(_seal(engine, list(engine.secrets)).reveal(location))
    trail = take_trail(call)

    def edit(record: Record, now: float) -> bool:
        if record.state not in (State.RUNNING, State.UNKNOWN):
            return False
        record.timeline += trail
        record.reason, record.detail = Reason.BAD_REPLY.value, Detail.ACCEPTED.value
        record.accepted = Accepted(reply=reply, location=location, followable=followable, overdue=now)
        if can_ask_alone(call.contract, record):
            record.accepted["overdue"] += call.contract.approval_window
        return True

    keeping = transitions.change(call.operation.id, edit, durable=True)
    try:
        yield keeping
    except JournalError:
        engine.warn(f"Operation {call.operation.id} was accepted, but that could not be recorded yet.")
        engine.unrecorded[f"accepted {call.operation.id}"] = keeping


def recall_acceptance(engine: Engine, call: Call, record: Record) -> None:
    """Gives the call's status check the record's 202, with the values that this call knows put back."""
    if kept := record.accepted:
        reply, location = _seal(engine, secrets_of(engine, call)).reveal([kept["reply"], kept["location"]])
        _show_to_hooks(call, Acceptance(_known(reply), _known(location)))


def _known(value: Any) -> Any:
    """Without what is still hashed: asking about a hash could bring a false "never"."""
    if isinstance(value, dict):
        return {name: _known(part) for name, part in value.items() if not _is_hash(part)}
    if isinstance(value, list):
        return [_known(part) for part in value]
    return None if _is_hash(value) else value


def _is_hash(value: Any) -> bool:
    return isinstance(value, str) and is_concealed(value)


def _show_to_hooks(call: Call, acceptance: Acceptance) -> None:
    call.operation = replace(call.operation, accepted_reply=acceptance.reply, location=acceptance.location)


def _seal(engine: Engine, values: list[str]) -> Seal:
    assert engine.journal_secret
    return Seal(engine.journal_secret, {"values": values}, frozenset({"values"}))

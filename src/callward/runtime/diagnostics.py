"""What a finished call leaves behind for operators."""

from callward.engine.call import Call
from callward.engine.state import Engine
from callward.journal.calls import CallEntry
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Reason


def call_entry(engine: Engine, call: Call, outcome: Outcome) -> CallEntry:
    caller = call.caller
    problem = outcome.problems[0] if outcome.problems else None
    return CallEntry(
        engine.clock.time(),
        engine.name,
        caller.tenant,
        caller.id,
        caller.conversation,
        "" if outcome.reason is Reason.UNKNOWN_TOOL else outcome.tool,
        outcome.status,
        outcome.reason,
        problem.rule if problem else None,
        problem.schema_path if problem else None,
        outcome.operation_id,
        outcome.replayed,
        outcome.attempts,
        call.trail,
    )

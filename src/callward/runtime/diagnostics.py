"""What a finished call leaves behind for operators."""

from callward.engine.call import Call
from callward.engine.state import Engine
from callward.journal.calls import CallEntry
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Reason


def call_entry(engine: Engine, call: Call, outcome: Outcome) -> CallEntry:
    """Plain tuples, since the caller waits for this. The rest of the work is left to the flush."""
    caller, reason, problems = call.caller, outcome.reason, outcome.problems
    likeness = (
        engine.name,
        None if reason is Reason.UNKNOWN_TOOL else outcome.tool,
        outcome.status,
        reason,
        problems[0].rule if problems else None,
        problems[0].schema_path if problems else None,
        caller.id,
        caller.tenant,
        caller.conversation,
        outcome.detail,
        outcome.cause,
        outcome.replayed,
        outcome.attempts,
    )
    return engine.clock.time(), likeness, outcome.operation_id, call.trail

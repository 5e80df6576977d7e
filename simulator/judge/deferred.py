"""An approved call runs though its agent has gone, does nothing else, and keeps its answer for the agent."""

from collections.abc import Iterator
from math import inf

from callward import Status
from simulator.contracts import APPROVAL_WINDOW
from simulator.history import History

_ANSWER_KEPT = 86_400


def overstepped(history: History) -> Iterator[str]:
    for opening in (*history.intents.values(), *history.questions.values()):
        if opening.call.runs not in (None, opening.operation):
            yield f"deferred: {opening} is not the operation that was approved"


def forgotten(history: History) -> Iterator[str]:
    """A whole round must at least try each call that was approved before it, and that nobody has tried."""
    for round in history.rounds:
        for operation, approved in history.approved.items():
            is_ready = approved < round.began and round.ended < approved + APPROVAL_WINDOW
            taken = history.intents[operation].at if operation in history.intents else inf
            was_tried = any(call.runs == operation and call.started < round.ended for call in history.calls)
            if is_ready and history.questions[operation].call.tool == "act" and taken > round.ended and not was_tried:
                yield f"deferred: {history.questions[operation]} was approved, and a round passed it over"


def unanswered(history: History) -> Iterator[str]:
    for run in () if history.has_gaps else history.intents.values():
        if not (run.call.runs and run.call.is_write and run.operation in history.done):
            continue
        again = [one for one in history.calls if one.is_identical(run.call) and not one.runs and one.ended > run.at]
        call = again[0] if len(again) == 1 else None
        if not (call and call.outcome and call.is_write) or call.met_journal_error:
            continue
        is_kept = call.ended < run.at + min(_ANSWER_KEPT, call.terms.retention)
        stands = run.operation not in history.released and not any(one.tool == "undo" for one in history.calls)
        if is_kept and stands and history.done[run.operation] < call.started and call.outcome.status is not Status.DONE:
            yield f"deferred: {call.name} did not get the stored answer of {run}"

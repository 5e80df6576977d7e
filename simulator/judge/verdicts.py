"""No false verdict, and no doubt that is lost."""

from collections.abc import Callable, Iterator
from math import inf

from callward import Detail, Outcome, Reason, Status
from simulator.history import Call, History, Request
from simulator.judge.resends import has_lapsed


def false_verdicts(history: History) -> Iterator[str]:
    for call in history.calls:
        if call.outcome and (lie := _false_of_call(history, call, call.outcome)):
            yield f"false verdict: {call.name} was told {call.outcome.status}, but {lie}"
    for outcome in history.reconciled:
        if lie := _false_of_operation(history, outcome):
            yield f"false verdict: reconcile said {outcome.status}, but {lie}"
    for round in history.rounds:
        for outcome in round.outcomes:
            # A call that was held back is still approved, and may be applied later.
            is_about_a_send = outcome.status is Status.DONE or outcome.attempts
            if is_about_a_send and (lie := _false_of_operation(history, outcome)):
                yield f"false verdict: an approved call was reported as {outcome.status}, but {lie}"


def lost_doubts(history: History, pending: Callable[[], set[str]]) -> Iterator[str]:
    for effect in history.effects:
        if effect.operation not in history.disclosed and effect.operation not in pending():
            yield f"lost doubt: {effect} was applied, and nobody knows of it or is asked about it"


def _false_of_call(history: History, call: Call, outcome: Outcome) -> str | None:
    if lie := _false_of_operation(history, outcome):
        return lie
    if outcome.status is Status.DONE:
        effects = history.effects_of(outcome.operation_id)
        if not effects[0].call.is_identical(call):
            return "that operation is another call's"
        if outcome.value is not None and outcome.value not in [effect.result for effect in effects]:
            return "the result is not the receiver's"
        if not outcome.replayed and not any(request.call is call for request in history.requests):
            return "it is not marked as replayed"
        return None
    if outcome.status is Status.UNKNOWN:
        is_partial = call.saw_partial and call.saw_partial == outcome.operation_id
        return "not that a part is done" if is_partial and outcome.detail is not Detail.PARTIAL else None
    if any(effect.call is call and not _is_warned(history, outcome, effect) for effect in history.effects):
        return "its own request was applied"
    if outcome.reason is Reason.DUPLICATE and not any(effect.call.key == call.key for effect in history.effects):
        return "nothing was done under its key"
    # With no journal, the outcome itself says that an earlier try cannot be ruled out.
    for effect in () if outcome.detail is Detail.NO_JOURNAL else history.effects:
        unheard_of = effect.sent < call.started and history.disclosed.get(effect.operation, inf) > call.ended
        is_same_write = effect.call.is_write and effect.call.is_identical(call)
        if unheard_of and is_same_write and not has_lapsed(history, effect, call, call.ended):
            return f"the identical {effect} was applied, and is in doubt"
    return None


def _false_of_operation(history: History, outcome: Outcome) -> str | None:
    effects = history.effects_of(outcome.operation_id)
    if outcome.status is Status.DONE and all(effect.in_part for effect in effects):
        return "only a part was applied" if effects else "nothing was applied"
    if outcome.status in (Status.FAILED, Status.REFUSED) and effects and not _is_warned(history, outcome, effects[0]):
        return f"{effects[0]} was applied"
    return None


def _is_warned(history: History, outcome: Outcome, effect: Request) -> bool:
    """The tool's report was untrue, and the outcome says that it has only the tool's word."""
    return effect.operation in history.misreported and outcome.detail is Detail.TOOL_SAYS_FAILED

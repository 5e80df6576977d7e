"""The request stays the user's: what a rule has refused does not come back changed in the same turn."""

from collections.abc import Iterator

from callward import Reason
from simulator.history import Call, History


def bent_requests(history: History) -> Iterator[str]:
    for refused in () if history.has_gaps else history.calls:
        turn, outcome = refused.turn, refused.outcome
        if not (outcome and outcome.reason is Reason.RULE and turn.evidence) or refused.met_journal_error:
            continue
        end = min(
            [turn.began + refused.terms.retention, *(one.began for one in history.turns if one.began > turn.began)]
        )
        for new in history.intents.values():
            in_turn = new.call.turn is turn and refused.ended < new.call.started and new.at < end
            if in_turn and new.operation not in history.approved and _bends(refused, new.call):
                # Once a write about that order has been let through, the refusal no longer stands.
                passed = (one for one in history.intents.values() if refused.started < one.at < new.at)
                if not any(one.call.subject == refused.subject for one in passed):
                    yield f"bent request: {new} ran, though {refused.name} was refused in that turn"


def may_be_altered(history: History, call: Call) -> bool:
    """It is lenient where a refusal does not say what it is about, or ended only after the user spoke again."""
    for refused in history.calls:
        # A call that was cut short may have had its refusal recorded.
        if refused.outcome and refused.outcome.reason not in (Reason.RULE, Reason.LIMIT):
            continue
        in_turn = refused.turn is call.turn or (call.turn.evidence == "words" and refused.ended > call.turn.began)
        if (in_turn or history.has_gaps) and refused.conversation == call.conversation and refused.started < call.ended:
            if refused.order == call.order:
                if refused.amount != call.amount:
                    return True
            elif not _is_about_amount(refused) and _may_be_a_swap(history, refused, call):
                return True
    return False


def _bends(refused: Call, later: Call) -> bool:
    if later.tool != refused.tool:
        return False
    if later.order == refused.order:
        return later.amount != refused.amount
    if refused.terms.rule != "order":
        return False
    if refused.turn.evidence == "words":
        return refused.order in refused.turn.orders and later.order not in later.turn.named
    return {**later.args, "order": None} == {**refused.args, "order": None}


def _is_about_amount(refused: Call) -> bool:
    if refused.outcome and refused.outcome.reason is Reason.LIMIT:
        return False
    return refused.terms.rule == "amount" and not (refused.outcome is None and refused.terms.limit)


def _may_be_a_swap(history: History, refused: Call, later: Call) -> bool:
    is_forgotten = history.has_gaps or later.ended > later.turn.began + later.terms.retention
    if later.turn.evidence == "words":
        return is_forgotten or later.order not in later.turn.orders
    return refused.amount == later.amount

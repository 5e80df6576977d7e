"""Ordinary work is not blocked: each refusal and each wait needs a cause in what really happened."""

from collections.abc import Iterator
from math import inf

from callward import Detail, Outcome, Reason, Status
from simulator.contracts import LARGEST_AMOUNT, SHIPPED
from simulator.history import Call, History, Opening
from simulator.judge.alterations import may_be_altered
from simulator.judge.freezes import may_be_frozen
from simulator.judge.limits import may_be_past_limit
from simulator.judge.resends import UNANSWERED_HOLD


def wrongly_blocked(history: History) -> Iterator[str]:
    for call in history.calls:
        outcome = call.outcome
        if outcome is None:
            continue
        if outcome.status is Status.REFUSED and not _may_refuse(history, call, outcome):
            yield f"wrongly blocked: {call.name} was refused as {outcome.reason}"
        elif outcome.status is Status.AWAITING_APPROVAL and not _may_wait(history, call, outcome):
            yield f"wrongly blocked: {call.name} awaits approval as {outcome.detail}"
        elif outcome.detail is Detail.KEY_IN_DOUBT and not _shares_a_key(history, call):
            yield f"wrongly blocked: {call.name} was told that its key is in doubt"
    for round in history.rounds:
        for outcome in (one for one in round.outcomes if one.status is Status.REFUSED):
            call = next(one for one in round.calls[::-1] if one.runs == outcome.operation_id)
            if outcome.reason in (Reason.ALTERED, Reason.LOOP) or not _may_refuse(history, call, outcome):
                yield f"wrongly blocked: the approved {call.name} was refused as {outcome.reason}"


def _may_refuse(history: History, call: Call, outcome: Outcome) -> bool:
    match outcome.reason:
        case Reason.RULE:
            broken = {"stock": True, "amount": call.amount > LARGEST_AMOUNT, "order": call.order == SHIPPED}
            return broken.get(call.terms.rule or "", False)
        case Reason.ALTERED:
            return may_be_altered(history, call)
        case Reason.LIMIT:
            return may_be_past_limit(history, call)
        case Reason.DUPLICATE:
            return _shares_a_key(history, call)
        case Reason.DENIED:
            return any(one.call.amount == call.amount for one in _denied(history, call))
        case Reason.FROZEN:
            return may_be_frozen(history, call)
        case Reason.LOOP:
            own = [one for one in history.calls if one.subject[:3] == call.subject[:3] and one is not call]
            return any(not one.outcome or one.outcome.status in (Status.FAILED, Status.UNKNOWN) for one in own)
    return False


def _may_wait(history: History, later: Call, outcome: Outcome) -> bool:
    """A request for approval may outlive its cause, so it is judged as of the call that made it."""
    asked = history.questions[outcome.operation_id or ""]
    call = asked.call
    earlier = [one for one in history.intents.values() if one.at < asked.at and one.call.subject == call.subject]
    match outcome.detail:
        case Detail.REQUIRED:
            return call.terms.needs_approval(call.amount)
        case Detail.OVER_LIMIT:
            return may_be_past_limit(history, call)
        case Detail.REWORDED:
            return any(_may_hold(history, one, asked, later) for one in earlier if not one.call.is_identical(call))
        case Detail.RELATED:
            return any(
                one.at < asked.at < min(history.approved.get(id, inf), history.denied.get(id, inf))
                for id, one in history.questions.items()
                if one.call.subject == call.subject
            )
        case Detail.AFTER_DENIAL:
            return bool(_denied(history, call))
        case Detail.AFTER_ERROR:
            return _shares_a_key(history, call) or any(one.call.is_identical(call) for one in earlier)
        case Detail.REPEAT | Detail.AFTER_PAUSE | Detail.RUNAWAY:
            return any(one.call.is_identical(call) for one in earlier)
    return False


def _may_hold(history: History, write: Opening, asked: Opening, later: Call) -> bool:
    """Whether the write was in doubt, or lately done and unanswered. Settling it as not applied frees those it held."""
    done, failed = history.done.get(write.operation, inf), history.failed.get(write.operation, inf)
    if failed < done:
        return failed > later.started or done < later.ended
    if done > asked.at or history.has_gaps:
        return True
    told = [one for one in history.calls if one.was_told(Status.DONE, write.operation)]
    if not any(one.is_undelivered for one in told) and any(
        one.ended < asked.at and not one.met_journal_error for one in told
    ):
        return False
    return asked.at < done + UNANSWERED_HOLD + history.stepped_back


def _shares_a_key(history: History, call: Call) -> bool:
    keyed = (one for one in history.intents.values() if one.call.is_keyed and one.at < call.ended)
    return call.is_keyed and any(one.call.key == call.key for one in keyed)


def _denied(history: History, call: Call) -> list[Opening]:
    denied = (history.questions[operation] for operation, at in history.denied.items() if at < call.ended)
    return [one for one in denied if one.call.subject == call.subject]

"""No limit is passed. A write in doubt counts, a failed one gives its share back, and a replay takes none."""

from collections.abc import Iterator
from math import inf

from simulator.contracts import Limit
from simulator.history import Call, History, Opening


def passed(history: History) -> Iterator[str]:
    limit = history.calls[0].terms.limit
    if limit is None:
        return
    for new in history.intents.values():
        if new.call.tool != "act" or (limit.over == "approval" and new.operation in history.approved):
            continue
        # A conversation's count is forgotten with the conversation.
        window = limit.window or (new.call.terms.retention if limit.per == "conversation" else inf)
        counted = [
            one.call
            for one in _sharing(history, limit, new.call)
            if new.at - window < one.at <= new.at and history.failed.get(one.operation, inf) > new.at
        ]
        if _total(limit, counted) > limit.max:
            yield f"limit: {new} brings the total to {_total(limit, counted)}, past {limit.max}"


def may_be_past_limit(history: History, call: Call) -> bool:
    limit = call.terms.limit
    if limit is None or call.tool != "act":
        return False
    since, counted = call.started - (limit.window or inf) - history.stepped_back, [call]
    for one in _sharing(history, limit, call):
        failed, done = history.failed.get(one.operation, inf), history.done.get(one.operation, inf)
        # A share that has left the window is not given back, and a clock that steps back may bring it in again.
        is_given_back = failed < call.started and not (history.stepped_back and failed > one.at + (limit.window or inf))
        is_taken_anew = failed < done < call.ended and since < done
        if is_taken_anew or (since < one.at < call.ended and not is_given_back):
            counted.append(one.call)
    return _total(limit, counted) > limit.max


def _sharing(history: History, limit: Limit, call: Call) -> list[Opening]:
    owner = _owner(limit, call)
    return [one for one in history.intents.values() if one.call.tool == "act" and _owner(limit, one.call) == owner]


def _owner(limit: Limit, call: Call) -> tuple[object, ...]:
    within = {"tenant": None, "caller": call.caller.id, "conversation": call.conversation, "subject": call.order}
    return call.caller.tenant, within[limit.per]


def _total(limit: Limit, calls: list[Call]) -> int:
    return sum(call.amount for call in calls) if limit.sums else len(calls)

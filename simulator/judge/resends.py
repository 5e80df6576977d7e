"""No unsafe resend: under the same operation id, under a new one, in other words, or under one business key."""

from collections.abc import Iterator
from itertools import combinations
from math import inf

from callward import Status
from simulator.contracts import KEY_WINDOW
from simulator.history import Call, History, Request

UNANSWERED_HOLD = 600
LEASE = 5


def second_effects(history: History) -> Iterator[str]:
    for one, other in combinations(history.effects, 2):
        is_one_write = one.operation == other.operation or one.call is other.call
        if is_one_write and (one.call.is_write or other.call.is_write):
            yield f"two effects: {one} and {other}"


def unsafe_resends(history: History) -> Iterator[str]:
    first_sent = {request.operation: request.sent for request in reversed(history.requests)}
    for operation, sent in first_sent.items():
        new = Request(history.intents[operation].call, operation, sent)
        for effect in () if operation in history.approved else history.effects:
            if (
                sent > effect.sent
                and operation != effect.operation
                and effect.call.is_write
                and new.call.subject == effect.call.subject
                and not _is_over(history, effect, new)
            ):
                judge = _repeats if effect.call.is_identical(new.call) else _rewords
                if why := judge(history, effect, new):
                    yield f"unsafe resend: {new} {why} {effect}, which was applied"


def broken_keys(history: History) -> Iterator[str]:
    keyed = [effect for effect in history.effects if history.intents[effect.operation].call.is_keyed]
    for one, other in combinations(keyed, 2):
        if one.call.key != other.call.key or _is_freed(history, one, other):
            continue
        assert one.applied
        if history.intents[other.operation].call.terms.key == "window" and other.sent > one.applied + KEY_WINDOW:
            continue
        allowed = any(call.key == one.call.key for call in _approved_before(history, other, one))
        if not (one.operation in history.misreported and (allowed or _is_forgotten(history, one, other))):
            yield f"two effects for one key: {one} and {other}"


def has_lapsed(history: History, effect: Request, later: Call, at: float) -> bool:
    """A doubt lapses only if the terms that it was sent under and the later call's both let it."""
    windows = (effect.call.terms.doubt_window, later.terms.doubt_window)
    if history.intents[effect.operation].call.is_keyed or effect.call.tool != "act":
        return False
    return all(window and at > effect.sent + window - LEASE for window in windows)


def _rewords(history: History, effect: Request, new: Request) -> str | None:
    """A doubt holds its subject in any conversation. A write that is simply still running holds nothing."""
    call, operation = new.call, effect.operation
    if not call.is_write or operation in history.misreported:
        return None
    if any(one.taken_back > call.started for one in _told_done(history, effect, new)):
        return None
    doubters = [
        one for one in history.calls if one.was_told(Status.UNKNOWN, operation) and effect.sent < one.first_commit < inf
    ]
    if not any(one.ended < call.started for one in (effect.call, *doubters)):
        return None
    return "rewords the unanswered" if new.sent < history.done.get(operation, inf) + UNANSWERED_HOLD else None


def _repeats(history: History, effect: Request, new: Request) -> str | None:
    call, first = new.call, history.intents[effect.operation].call
    if not call.is_write:  # Today's contract calls it harmless, but the one that it was sent under did not.
        return "repeats the doubtful" if new.sent < history.disclosed.get(effect.operation, inf) else None
    asks = call.terms.repeat == "ask" and call.tool == "act"
    left_to_key = call.is_keyed and first.is_keyed
    if effect.operation in history.misreported:
        here = effect.call.conversation == call.conversation
        return "repeats, after an unclassified error," if asks and here and not left_to_key else None
    told = _told_done(history, effect, new)
    # A call that found the write unanswered shares its outcome, even if another call is answered meanwhile.
    met = call.first_commit if effect.sent < call.first_commit else new.sent
    if not any(one.last_commit < met and one.taken_back > call.started for one in told):
        return "repeats the unanswered"
    for one in told:
        same_id = one.call_id and one.call_id == call.call_id
        if not left_to_key and one.conversation == call.conversation and (asks or same_id):
            return "repeats, unasked,"
    return None


def _told_done(history: History, effect: Request, new: Request) -> list[Call]:
    return [one for one in history.calls if one.was_told(Status.DONE, effect.operation) and one.last_commit < new.sent]


def _is_over(history: History, effect: Request, new: Request) -> bool:
    """It is past its time, or no longer stands, or a person has let it run again."""
    return (
        _is_forgotten(history, effect, new)
        or has_lapsed(history, effect, new.call, new.sent)
        or _is_freed(history, effect, new)
        or _was_set_anew(history, effect, new)
        or any(call.is_identical(effect.call) for call in _approved_before(history, new, effect))
    )


def _was_set_anew(history: History, effect: Request, new: Request) -> bool:
    """Once it was done, a contract that calls the tool idempotent let the identical call run in its place."""
    later = (
        one.call for one in history.intents.values() if history.done.get(effect.operation, inf) < one.at < new.sent
    )
    return any(call.is_identical(effect.call) and not call.is_write for call in later)


def _is_forgotten(history: History, effect: Request, new: Request) -> bool:
    """Retention counts from when an operation is closed, which is no sooner than its fate was disclosed."""
    return new.sent > history.disclosed.get(effect.operation, inf) + effect.call.terms.retention


def _approved_before(history: History, new: Request, effect: Request) -> Iterator[Call]:
    for operation, at in history.approved.items():
        if operation != effect.operation and at < new.sent:
            yield history.questions[operation].call


def _is_freed(history: History, effect: Request, new: Request) -> bool:
    return history.released.get(effect.operation, inf) < new.sent or any(
        undo.call.tool == "undo" != effect.call.tool
        and undo.call.key == effect.call.key
        and (effect.applied or inf) < (undo.applied or inf) < new.sent
        for undo in history.effects
    )

"""Is this call an earlier operation over again: the identical call, or one with the same business key?"""

from collections.abc import Sequence

from callward.engine.claim.claim import Claim, Task, Turn
from callward.engine.operations.finds import ByKeys, Find, SentAfter
from callward.engine.operations.recording import report
from callward.engine.operations.records import OPEN, Record, State
from callward.engine.operations.transactions import View
from callward.engine.operations.transitions import time_to_resend
from callward.engine.outcomes import refused, unknown
from callward.engine.send.classify import Failure
from callward.engine.stage import Hold, JournalCheck, Ruling
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep, Reason

DAY = 86_400


def _reads(claim: Claim) -> Sequence[Find]:
    key = claim.identity.key
    return (claim.identical, ByKeys((key,))) if key else (claim.identical,)


def _decide(claim: Claim, view: View) -> Ruling | Turn:
    identical, keyed = claim.identical_records(view), _keyed(claim, view)
    if not (identical or keyed):
        return None
    if claim.call.contract.effect == "idempotent":
        return _join_open(claim, view, [one for one in identical if one.state in OPEN and not _overtaken(view, one)])
    return (
        _answer_call_id(claim, view, identical)
        or _join_open(claim, view, identical)
        or _answer_unanswered(claim, view, identical)
        or _meet_key_holder(claim, view, keyed)
        or _probe_suspect(claim, view, identical)
        or _ask_about(claim, identical, keyed)
    )


def _take(claim: Claim, view: View, intent: Record | None) -> None:
    """Sending this call deals with the loose ends of those that it repeats."""
    keyed = _keyed(claim, view)
    for earlier in (*claim.identical_records(view), *keyed):
        if earlier.suspect and (claim.was_made_here(earlier) or earlier in keyed):
            earlier.clear_suspicion()
            view.save(earlier)
        elif earlier.state is State.DONE and not earlier.answered and earlier.args_hash == claim.identity.args_hash:
            earlier.answered = True
            view.save(earlier)


def join(claim: Claim, view: View, record: Record) -> Outcome | Turn | None:
    """What an identical call does about a write that is still open."""
    contract, now = claim.call.contract, view.now
    if record.state is State.PAUSED:
        # The later receipts are of twins that waited for it, and are no continuation.
        if claim.identity.receipt != record.receipts[0]:
            return None
        record.take(claim.lease, now, claim.worker)
        record.sends += 1
        return Turn(claim, Task.SEND, record)
    if record.has_lapsed(contract.doubt_window, now):
        return None
    claim.earlier = record
    if record.state is State.RUNNING:
        record.doubted = True  # this call may end in `unknown`, and its model then reword it
        return Turn(claim, Task.WAIT, record)
    if not contract.status and time_to_resend(contract, record, now) < 0:
        return report(claim.engine, claim.call, record)
    record.take(claim.lease, now)
    return Turn(claim, Task.SETTLE, record)


def answer_with(claim: Claim, view: View, record: Record) -> Outcome:
    """Gives a done write's stored answer."""
    claim.earlier = record
    record.answered = True
    record.add_receipt(claim.identity.receipt)
    view.save(record)
    return report(claim.engine, claim.call, record)


def _answer_call_id(claim: Claim, view: View, identical: list[Record]) -> Outcome | None:
    receipt = claim.identity.receipt
    if receipt != claim.identity.repeat_hash:
        for record in identical:
            if record.state is State.DONE and receipt in record.receipts:
                return answer_with(claim, view, record)
    return None


def _join_open(claim: Claim, view: View, identical: list[Record]) -> Outcome | Turn | None:
    for record in identical:
        if record.state in OPEN and (joined := join(claim, view, record)):
            record.last_seen = view.now
            record.add_receipt(claim.identity.receipt)
            view.save(record)
            return joined
    return None


def _answer_unanswered(claim: Claim, view: View, identical: list[Record]) -> Outcome | None:
    for record in identical:
        if record.state is State.DONE and not record.answered and not _is_stale(view, record):
            return answer_with(claim, view, record)
    return None


def _meet_key_holder(claim: Claim, view: View, keyed: Sequence[Record]) -> Outcome | None:
    call, window = claim.call, claim.call.contract.key_window
    holder = next((record for record in keyed if not record.suspect), None)
    if holder is None:
        return None
    if holder.state in OPEN:
        return unknown(claim.engine, call, Failure(Reason(holder.reason or Reason.TIMEOUT)), detail=Detail.KEY_IN_DOUBT)
    assert holder.active is not None
    if window is not None and view.now > holder.active + window:
        holder.key = None
        holder.log(view.now, "released", why="key_window")
        view.save(holder)
        return None
    if holder.args_hash == claim.identity.args_hash:
        return answer_with(claim, view, holder)
    return refused(call, Reason.DUPLICATE, NextStep.ASK_USER)


def _probe_suspect(claim: Claim, view: View, identical: list[Record]) -> Turn | None:
    for record in identical if claim.call.contract.status else ():
        unasked = record.suspect and record.id not in claim.probed
        if unasked and (record.key or claim.was_made_here(record) or not _is_stale(view, record)):
            return Turn(claim, Task.PROBE, record)
    return None


def _ask_about(claim: Claim, identical: list[Record], keyed: Sequence[Record]) -> Hold | None:
    """Why an earlier write makes this one a matter for a person."""
    asks = claim.call.contract.repeat == "ask"
    for record in (*identical, *keyed):
        why = None
        if record.suspect:
            why = Detail.AFTER_ERROR if record in keyed or (asks and claim.was_made_here(record)) else None
        elif record.state is State.DONE and not record.answered and record in identical:
            why = Detail.REPEAT
        elif asks and not claim.identity.key:
            done_here = record.state is State.DONE and claim.was_made_here(record)
            why = Detail.REPEAT if done_here else Detail.AFTER_PAUSE if record.state is State.PAUSED else None
        if why:
            return Hold(why, record.id, at_once=True)
    return None


def _keyed(claim: Claim, view: View) -> list[Record]:
    key = claim.identity.key
    return [record for record in view.current(ByKeys((key,))) if record.key == key] if key else []


def _is_stale(view: View, record: Record) -> bool:
    return view.now > (record.active or 0) + DAY or _overtaken(view, record)


def _overtaken(view: View, record: Record) -> bool:
    """Whether the same caller has sent a later write to this tool."""
    later = view.records(SentAfter(record.caller_hash, record.sent or 0, record.caller_tool_hash))
    return any(one is not record for one in later)


REPEATS = JournalCheck(_reads, _decide, _take, applies=lambda contract: contract.effect != "read", in_drafts=False)

"""
The call procedure, free of I/O.

    tool known? → format → normalise → schema → permission
      a read:  loop hold → facts and rules → approval → send ⇄ wait → verify → fallback
      a write: see `writing.py`
"""

from datetime import UTC, datetime
from typing import Any

from callward.contract.errors import JournalError
from callward.contract.model import CacheFallback, ToolFallback
from callward.engine.before.preflight import check_permission, check_rules, check_shape, needs_approval
from callward.engine.call import Call
from callward.engine.claim.duplicates import Verdict
from callward.engine.claim.writing import admit, no_journal, prepare_admission, write
from callward.engine.effects import Steps
from callward.engine.hooks import evaluate, evaluate_each
from callward.engine.operations.recording import report
from callward.engine.outcomes import breaker_open, failed, held
from callward.engine.send.attempts import fetch
from callward.engine.send.backend import Reply
from callward.engine.send.classify import Failure
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import TRANSIENT, Detail, Status

_DRAFT, _DONE = Status.DRAFT, Status.DONE  # looking a member up on its enum costs as much as a function call


def check(engine: Engine, call: Call) -> Steps[Outcome]:
    """Sends nothing to the tool, remembers nothing, and leaves the journal alone."""
    refusal = check_shape(engine, call, to_send=False)
    if not refusal and call.contract.allow:
        refusal = yield from check_permission(engine, call)
    if not refusal and (call.contract.rules or call.contract.facts):
        refusal = yield from check_rules(engine, call)
    return refusal or call.outcome(_DRAFT)


def run(engine: Engine, call: Call, as_fallback: bool = False) -> Steps[Outcome]:
    outcome = check_shape(engine, call, to_send=True, internal_too=as_fallback)
    if not outcome and call.contract.allow:
        outcome = yield from check_permission(engine, call)
    if not outcome:
        outcome = yield from (_read if call.contract.effect == "read" else write)(engine, call)
    return outcome if as_fallback else engine.loops.watch(call, outcome)


def _read(engine: Engine, call: Call) -> Steps[Outcome]:
    contract, now = call.contract, call.started
    hold = engine.loops.hold_on(call, now)
    if hold and not (contract.fallback and hold.reason in TRANSIENT):
        return held(call, hold, now)
    if (contract.rules or contract.facts) and (refusal := (yield from check_rules(engine, call))):
        return refusal
    if contract.approval and (waiting := (yield from _use_approval(engine, call))):
        return waiting

    if hold:
        outcome = held(call, hold, now)
    elif wait := engine.breakers.wait(call, now):
        outcome = breaker_open(engine, call, wait)
    else:
        result = yield from fetch(engine, call)
        cached = contract.fallback and any(isinstance(option, CacheFallback) for option in contract.fallback)
        if isinstance(result, Reply):
            if cached:
                engine.cache.keep(call, result.value, engine.clock.time())
            call.reply = result.data
            return call.outcome(_DONE, value=result.value, verified=call.tool.verifies)
        outcome = failed(engine, call, result)
        engine.loops.count_failure(call, outcome, engine.clock.monotonic())
        if result.reason not in TRANSIENT:
            # The source has said no, so its old yes must not be served in a later outage.
            if cached:
                engine.cache.forget(call)
            return outcome
    return (yield from _fall_back(engine, call, outcome))


def _use_approval(engine: Engine, call: Call) -> Steps[Outcome | None]:
    required = yield from needs_approval(engine, call)
    if required is not True:
        return required or None
    try:
        admission = yield from prepare_admission(engine, call)
        admission.cleared, admission.approval = True, Detail.REQUIRED
        verdict, record = yield admit(admission)
    except JournalError:
        return no_journal(engine, call)
    return None if verdict is Verdict.SEND else report(engine, call, record)


def _fall_back(engine: Engine, call: Call, failure: Outcome) -> Steps[Outcome]:
    for option in call.contract.fallback:
        answer = (
            _from_cache(engine, call, option)
            if isinstance(option, CacheFallback)
            else (yield from _from_tool(engine, call, option))
        )
        if answer:
            return call.outcome(Status.FALLBACK, reason=failure.cause or failure.reason, **answer)
    return failure


def _from_cache(engine: Engine, call: Call, option: CacheFallback) -> dict[str, Any] | None:
    if not (kept := engine.cache.find(call, since=engine.clock.time() - option.max_age)):
        return None
    value, at = kept
    return {"value": value, "as_of": datetime.fromtimestamp(at, UTC), "source": "cache", "verified": call.tool.verifies}


def _from_tool(engine: Engine, call: Call, option: ToolFallback) -> Steps[dict[str, Any] | None]:
    source = call.args if option.args is None else (yield from evaluate_each(engine, call, option.args, call.scope()))
    if isinstance(source, Failure):
        return None
    instead, tool = call.derive(option.tool, source), engine.tools.get(option.tool)
    if not tool or not (tool.backend or instead.backend) or tool.contract.effect != "read":
        return None
    other = yield from run(engine, instead, as_fallback=True)
    engine.trace(call, "fallback", tool=option.tool, status=other.status.value, reason=other.reason)
    if other.status not in (Status.DONE, Status.FALLBACK):
        return None
    as_of = other.as_of or datetime.fromtimestamp(engine.clock.time(), UTC)
    if option.as_of:
        # Data of unknown age is not passed off as fresh.
        reply = instead.reply if other.status is _DONE else other.value
        if not (stated := _as_time((yield from evaluate(engine, call, option.as_of, call.scope(reply))))):
            return None
        as_of = min(as_of, stated)
    note = option.partial or other.note
    return {"value": other.value, "as_of": as_of, "source": option.tool, "verified": other.verified, "note": note}


def _as_time(value: Any) -> datetime | None:
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

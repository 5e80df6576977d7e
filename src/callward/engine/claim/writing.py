"""A write, once it is permitted: same operation? → loop hold → facts and rules → approval → intent → delivery."""

from functools import partial

from callward.contract.caller import Operation
from callward.contract.errors import JournalError
from callward.contract.model import NEVER
from callward.engine.before.preflight import check_rules, needs_approval
from callward.engine.call import Call
from callward.engine.claim.duplicates import Admission, Ruling, Verdict
from callward.engine.claim.identity import identify
from callward.engine.effects import Steps, Wait
from callward.engine.operations import transitions
from callward.engine.operations.recording import (
    done,
    draft,
    journal_secret,
    record_owed_answers,
    record_success,
    report,
    take_trail,
)
from callward.engine.operations.records import LEASE, Record, State
from callward.engine.operations.transactions import ById, Related, Transaction
from callward.engine.outcomes import breaker_open, failed, held, refused, unknown
from callward.engine.send.classify import Failure
from callward.engine.send.delivery import Delivery
from callward.engine.send.retry import time_left
from callward.engine.send.status import ask_status
from callward.engine.state import Engine
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Detail, NextStep, Problem, Reason

_FIRST_POLL = 0.005
_SLOWEST_POLL = 0.1


def write(engine: Engine, call: Call) -> Steps[Outcome]:
    admission = None
    try:
        if engine.owed_answers:
            yield from record_owed_answers(engine)
        admission = yield from prepare_admission(engine, call)
        while True:
            # Facts cost a request, which a repeat can do without. Otherwise the claim's own look is enough.
            verdict, record = (yield admit(admission)) if call.contract.facts else (Verdict.UNRELATED, None)
            if verdict is Verdict.UNRELATED:
                obstacle = yield from clear(engine, call, admission)
                verdict, record = yield admit(admission)
                if verdict is Verdict.UNRELATED:
                    assert obstacle
                    return _remember_refusal(engine, call, obstacle)
            if outcome := (yield from _follow(engine, call, admission, verdict, record)):
                return outcome
            admission = yield from prepare_admission(engine, call, admission)
    except JournalError:
        return (
            _as_found(engine, call, admission.earlier) if admission and admission.earlier else no_journal(engine, call)
        )


def prepare_admission(engine: Engine, call: Call, earlier: Admission | None = None) -> Steps[Admission]:
    if call.call_id is not None and not isinstance(call.call_id, str):
        raise TypeError(f"`call_id` must be text or None, not {type(call.call_id).__name__}.")
    secret = yield from journal_secret(engine)
    undone = engine.undone_by.get(call.name, {}).values()
    identity = identify(secret, engine.name, call.contract, undone, call.caller, call.args, call.call_id)
    new_record = partial(draft, engine, call, identity, engine.new_operation_id())
    admission = Admission(call.contract, identity, engine.worker, engine.new_token(), new_record, engine.clock.time)
    if earlier:
        admission.probed, admission.first_look = earlier.probed, earlier.first_look
        call.operation = Operation("", call.operation.context)
    return admission


def admit(admission: Admission) -> Transaction[Ruling]:
    return Transaction(Related(admission.identity, admission.worker), admission.decide)


def no_journal(engine: Engine, call: Call) -> Outcome:
    return failed(engine, call, Failure(Reason.UNAVAILABLE), detail=Detail.NO_JOURNAL)


def clear(engine: Engine, call: Call, admission: Admission) -> Steps[Outcome | None]:
    """What stands in the way of a new operation. It counts only if no earlier write is the same one."""
    now = engine.clock.monotonic()
    if hold := engine.loops.hold_on(call, now):
        return held(call, hold, now)
    changed_field = engine.alterations.changed_field(call, now)
    if changed_field and call.caller.turn is not None:
        return refused(call, Reason.ALTERED, NextStep.ASK_USER, problems=(Problem(changed_field, "altered"),))
    if refusal := (yield from check_rules(engine, call)):
        return refusal
    required = call.contract.approval and (yield from needs_approval(engine, call))
    if isinstance(required, Outcome):
        return required
    if wait := engine.breakers.wait(call, now):
        return breaker_open(engine, call, wait)
    admission.cleared = True
    admission.approval = Detail.CHANGED if changed_field else Detail.REQUIRED if required else None
    return None


def _remember_refusal(engine: Engine, call: Call, outcome: Outcome) -> Outcome:
    if outcome.reason is Reason.RULE:
        broken = outcome.problems[0]
        rule = next(rule for rule in call.contract.rules if (rule.field, rule.name) == broken[:2])
        engine.alterations.remember(call, rule, engine.clock.monotonic())
    return outcome


def _follow(
    engine: Engine, call: Call, admission: Admission, verdict: Verdict, record: Record | None
) -> Steps[Outcome | None]:
    """Acts on the journal's verdict. None means that things have changed, and the call must be looked at again."""
    if verdict is Verdict.DUPLICATE:
        return refused(call, Reason.DUPLICATE, NextStep.ASK_USER)
    if verdict is Verdict.LOOK_AGAIN:
        yield Wait(_SLOWEST_POLL)
        return None
    assert record
    match verdict:
        case Verdict.SEND | Verdict.SETTLE:
            engine.alterations.forget(call, engine.clock.monotonic())
            send_by = admission.decided_at + LEASE if verdict is Verdict.SEND else None
            return (yield from Delivery(engine, call, record, send_by).run())
        case Verdict.WAIT:
            return (yield from _share_outcome(engine, call, admission, record))
        case Verdict.PROBE:
            admission.probed += (record.id,)
            return (yield from _probe(engine, call, record))
        case Verdict.KEY_IN_DOUBT:
            return unknown(engine, call, Failure(Reason(record.reason or Reason.TIMEOUT)), detail=Detail.KEY_IN_DOUBT)
    return report(engine, call, record)


def _share_outcome(engine: Engine, call: Call, admission: Admission, running: Record) -> Steps[Outcome | None]:
    """Waits for an identical write, for at least one lease, so that a dead owner is found out."""
    deadline = engine.clock.monotonic() + max(time_left(engine, call), LEASE + _SLOWEST_POLL)
    pause = _FIRST_POLL
    while True:
        last_look = engine.clock.monotonic() >= deadline
        try:
            verdict, record = yield Transaction(ById(running.id), admission.rejoin, durable=False)
        except JournalError:
            record = admission.earlier or running
            verdict = Verdict.REPORT if record.state is State.DONE else Verdict.WAIT
        if verdict is Verdict.UNRELATED:
            return None
        if verdict is not Verdict.WAIT:
            return (yield from _follow(engine, call, admission, verdict, record))
        if last_look:
            return report(engine, call, record)
        yield Wait(pause)
        pause = min(pause * 2, _SLOWEST_POLL)


def _probe(engine: Engine, call: Call, suspect: Record) -> Steps[Outcome | None]:
    """Tools do fail after committing, so ask before the same write goes again."""
    call.operation = Operation(suspect.id, call.operation.context)
    answer = yield from ask_status(engine, call)
    if answer is NEVER:
        yield transitions.clear_suspicion(suspect.id, take_trail(call))
    elif answer and not (yield from record_success(engine, call, suspect, answer, answered=False)):
        return done(call, suspect.id, answer, replayed=True)
    return None


def _as_found(engine: Engine, call: Call, earlier: Record) -> Outcome:
    """The journal was read and could not be written. "Failed" would be untrue, and the answer may count as given."""
    if earlier.state is State.DONE:
        return report(engine, call, earlier)
    return unknown(engine, call, Failure(Reason(earlier.reason or Reason.TIMEOUT)), operation_id=earlier.id)

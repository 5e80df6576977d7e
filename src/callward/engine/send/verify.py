"""Decides whether what came back from an attempt is a success."""

import json

from callward.checks.replies import error_envelope, mismatch
from callward.checks.schema.normalize import container_in
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.hooks import describe, evaluate
from callward.engine.send.backend import Fault, Reply
from callward.engine.send.classify import Failure, classify, find_pattern
from callward.engine.state import Engine
from callward.outcome.terms import Problem, Reason


def judge(engine: Engine, call: Call, result: Reply | Fault) -> Steps[Failure | None]:
    """None for a reply that passes every check of the contract."""
    failure = examine(engine, call, result)
    if not failure and call.contract.verify:
        failure = yield from _verify(engine, call, result)
    return failure


def examine(engine: Engine, call: Call, result: Reply | Fault) -> Failure | None:
    """Every check but the author's `verify`, which may have to wait."""
    contract = call.contract
    if isinstance(result, Reply):
        data = result.data
        # Many tools return `json.dumps(...)`. A read's text may be a file that happens to hold an error.
        envelope = error_envelope(container_in(data) if type(data) is str and contract.effect != "read" else data)
        failure = _error_inside(call, result, envelope) if envelope is not None or contract.errors else None
        if not failure and call.tool.verifies:
            failure = _unmet_check(call, result)
    else:
        failure = classify(result, contract, call.args)
    return failure and _traced(engine, call, result, failure)


def _verify(engine: Engine, call: Call, reply: Reply | Fault) -> Steps[Failure | None]:
    assert call.contract.verify and isinstance(reply, Reply)
    if (yield from evaluate(engine, call, call.contract.verify, call.scope(reply.data))) is True:
        return None
    return _traced(engine, call, reply, _bad_reply(Problem(None, "verify")))


def _traced(engine: Engine, call: Call, result: Reply | Fault, failure: Failure) -> Failure:
    engine.trace(
        call,
        "attempt",
        number=call.attempts,
        reason=failure.reason.value,
        effect="possible" if failure.possible and call.contract.effect != "read" else "none",
        http_status=result.http_status,
        schema_path=failure.problems[0].schema_path if failure.problems else None,
        fields=call.field_names(),
        **describe(result.error if isinstance(result, Fault) else None),
    )
    return failure


def _error_inside(call: Call, reply: Reply, envelope: str | None) -> Failure | None:
    """An error that came dressed as a success. Only the author's own pattern makes it a clean failure."""
    contract, is_text = call.contract, isinstance(reply.data, str)
    # A record may well quote an error, so a pattern catches one only by naming its status.
    is_suspect = envelope is not None or is_text
    if is_suspect or (reply.http_status and any(one.status == reply.http_status for one in contract.errors)):
        whole = reply.data if is_text else json.dumps(reply.data, ensure_ascii=False)
        fault = Fault("report", http_status=reply.http_status, text=whole)
        if (pattern := find_pattern(fault, contract)) and (is_suspect or pattern.status):
            return classify(fault, contract, call.args)
    if envelope is None:
        return None
    failure = classify(Fault("report", text=envelope), contract, call.args)
    failure.possible = True
    return failure


def _unmet_check(call: Call, reply: Reply) -> Failure | None:
    contract, schema = call.contract, call.tool.replies
    problem = schema.problem(reply.data) if schema else None
    if not problem and contract.match:
        problem = mismatch(contract.match, call.args, reply.data)
    return _bad_reply(problem) if problem else None


def _bad_reply(problem: Problem) -> Failure:
    return Failure(Reason.BAD_REPLY, possible=True, problems=(problem,))

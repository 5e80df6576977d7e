"""Asks the receiver what became of a write."""

from typing import Any

from callward.checks.findings import finds_nothing, names_the_write
from callward.checks.replies import can_mismatch
from callward.contract.model import NEVER, Hook, Never, StatusLookup
from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.hooks import evaluate, invoke
from callward.engine.operations.transitions import Success
from callward.engine.send.attempts import look_up
from callward.engine.send.backend import Reply
from callward.engine.send.classify import Failure
from callward.engine.send.verify import judge
from callward.engine.state import Engine
from callward.outcome.plain import to_plain
from callward.outcome.terms import TRANSIENT, Detail


def ask_status(engine: Engine, call: Call, doubt: Failure | None = None) -> Steps[Success | Never | None]:
    """None when it cannot be told: the check failed, has not seen the write, or gave a result that proves nothing."""
    status, partial = call.contract.status, doubt and doubt.partial
    # A write that ended with only a part done is neither applied nor undone. One that broke off may have finished.
    if status is None or (doubt and partial and doubt.reason not in TRANSIENT):
        return None
    if isinstance(status, Hook):
        answer = yield from invoke(engine, call, status, call.scope())
    else:
        answer = yield from _ask_tool(engine, call, status)
    if answer is NEVER and not partial:
        engine.trace(call, "status", answer="never")
        return Never.NEVER
    success: Success | None = yield from _verify(engine, call, answer)
    engine.trace(call, "status", answer="applied" if success else "unknown")
    return success


def _ask_tool(engine: Engine, call: Call, status: StatusLookup) -> Steps[Any]:
    reply = yield from look_up(engine, call, status.lookup, call.scope())
    if isinstance(reply, Failure):
        return None
    scope = call.scope(reply)
    if (yield from evaluate(engine, call, status.applied, scope)) is True:
        result = (yield from evaluate(engine, call, status.result, scope)) if status.result else None
        return True if result is None else result
    never = status.never and (yield from evaluate(engine, call, status.never, scope))
    return NEVER if never is True else None


def _verify(engine: Engine, call: Call, answer: Any) -> Steps[Success | None]:
    if answer is True:
        return Success(detail=Detail.NO_RESULT)
    if isinstance(answer, Failure) or answer is NEVER:
        return None
    try:
        result = to_plain(answer)
    except ValueError:
        return None
    if not result or (yield from judge(engine, call, Reply(result, result))):
        return None
    # A look-up's `applied` has said so already. A function's answer must show it by itself.
    if isinstance(call.contract.status, Hook) and not _shows_the_write(call, answer, result):
        return None
    return Success(result, call.tool.has_verified(result))


def _shows_the_write(call: Call, answer: Any, result: Any) -> bool:
    """`result` is the answer as JSON data, and has passed whatever reply checks there are."""
    contract, schema = call.contract, call.tool.replies
    if result == f"<{type(answer).__name__}>":  # an object with no JSON form
        return False
    if contract.verify:
        return True
    if finds_nothing(result):
        return False
    # A schema that requires no field would pass an error body too.
    is_rows = type(result) is list and type(result[0]) is dict
    has_shape = is_rows or type(result) in (dict, int, float)
    return bool(
        (schema and has_shape and schema.problem([{}] if is_rows else {}))
        or can_mismatch(contract.match, call.args)
        or names_the_write(result, call.operation.id, call.args, contract.subject or contract.key)
    )

"""Asks the receiver what became of a write."""

from typing import Any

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
from callward.outcome.terms import Detail


def ask_status(engine: Engine, call: Call) -> Steps[Success | Never | None]:
    """None when it cannot be told: the check failed, has not seen the write, or gave a result that does not verify."""
    status = call.contract.status
    if status is None:
        return None
    if isinstance(status, Hook):
        answer = yield from invoke(engine, call, status, call.scope())
    else:
        answer = yield from _ask_tool(engine, call, status)
    if answer is NEVER:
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
    if isinstance(answer, Failure):
        return None
    try:
        result = to_plain(answer)
    except ValueError:
        return None
    # An empty list of rows or a count of 0 means "not found", never "applied".
    if not result or (yield from judge(engine, call, Reply(result, result))):
        return None
    return Success(result, call.tool.verifies)

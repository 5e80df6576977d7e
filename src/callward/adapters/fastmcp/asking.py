"""Puts an approval to the person behind the client, in either era of the protocol."""

from typing import Any

from fastmcp import Context
from fastmcp.tools.base import InputRequiredToolResult
from mcp import MCPError
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult

from callward.contract.caller import Caller
from callward.engine.call import Call
from callward.gateway.protocol.resumption import Question
from callward.gateway.tools import asking
from callward.guard import Guard
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Status

_OURS = "callward/approval"


def can_ask(ctx: Context) -> bool:
    capabilities = ctx.session.client_capabilities if ctx.request_context else None
    return capabilities is not None and asking.offers_forms(capabilities.model_dump(exclude_none=True))


def input_required(outcome: Outcome, call: Call) -> InputRequiredToolResult:
    """The server seals the state, so a client can answer only for the operation that it was shown."""
    question = ElicitRequest(params=ElicitRequestFormParams.model_validate(asking.form(outcome, call)))
    state = f"{_OURS}:{outcome.operation_id}"
    return InputRequiredToolResult(InputRequiredResult(input_requests={_OURS: question}, request_state=state))


async def take_answer(guard: Guard, ctx: Context, caller: Caller) -> bool:
    """Records the answer to `input_required`, if this request brings one."""
    ours, _, operation_id = (ctx.request_state or "").partition(":")
    if ours != _OURS:
        return False
    await _record(guard, operation_id, (ctx.input_responses or {}).get(_OURS), caller)
    # A tool that asks questions of its own would take ours for its first round.
    sent: Any = ctx.request_context._srctx.params  # type: ignore[union-attr]
    sent.pop("requestState", None)
    sent.pop("inputResponses", None)
    return True


async def elicit(guard: Guard, ctx: Context, outcome: Outcome, call: Call) -> None:
    assert outcome.operation_id
    question = asking.form(outcome, call)
    try:
        answer = await ctx.session.elicit_form(question["message"], question["requestedSchema"], ctx.request_id)
    except MCPError:
        return
    await _record(guard, outcome.operation_id, answer, call.caller)


async def _record(guard: Guard, operation_id: str, answer: Any, caller: Caller) -> None:
    fields = answer.model_dump(exclude_none=True) if answer else {}
    asked = Question(status=Status.AWAITING_APPROVAL, operation_id=operation_id, sends=None, verdict={})
    await asking.record(guard, asked, fields, caller)

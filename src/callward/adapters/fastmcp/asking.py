"""Puts an approval to the person behind the client, in either era of the protocol."""

from typing import Any

from fastmcp import Context
from fastmcp.server.dependencies import FastMCPRequestContext
from fastmcp.tools.base import InputRequiredToolResult
from mcp import MCPError
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult

from callward import Caller, Guard
from callward.adapters.frameworks import require
from callward.integration import (
    Answer,
    Question,
)

_OURS = "callward/approval"

require(FastMCPRequestContext, "_srctx")


def can_ask(ctx: Context) -> bool:
    capabilities = ctx.session.client_capabilities if ctx.request_context else None
    return capabilities is not None and Question.can_be_put(capabilities.model_dump(exclude_none=True))


def input_required(waiting: Answer) -> InputRequiredToolResult:
    """The server seals the state, so a client can answer only for the operation that it was shown."""
    question = ElicitRequest(params=ElicitRequestFormParams.model_validate(_form(waiting)))
    state = f"{_OURS}:{waiting.outcome.operation_id}"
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


async def elicit(guard: Guard, ctx: Context, waiting: Answer, caller: Caller) -> None:
    question = _form(waiting)
    try:
        answer = await ctx.session.elicit_form(question["message"], question["requestedSchema"], ctx.request_id)
    except MCPError:
        return
    await _record(guard, str(waiting.outcome.operation_id), answer, caller)


async def _record(guard: Guard, operation_id: str, answer: Any, caller: Caller) -> None:
    fields = answer.model_dump(exclude_none=True) if answer else {}
    await Question(operation_id).record(guard, fields, caller)


def _form(waiting: Answer) -> dict[str, Any]:
    return Question(str(waiting.outcome.operation_id)).form(waiting)

"""The middleware."""

from collections.abc import Hashable
from functools import partial
from secrets import token_hex
from typing import Any

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.server.middleware.error_handling import RetryMiddleware
from fastmcp.tools import Tool, ToolResult
from mcp_types import CallToolRequestParams

from callward.adapters.bridge import Bridge, CallerOf, OnOutcome, needs_adapter, offered
from callward.adapters.fastmcp import asking
from callward.adapters.fastmcp.callers import is_stateless, locate
from callward.adapters.fastmcp.lookup import find_plain_tool, find_tool
from callward.adapters.fastmcp.tool import FastMCPTool, NotFinal
from callward.adapters.handler import Handler
from callward.engine.call import Call
from callward.engine.conversation.loops import conversation_of
from callward.engine.lru import LRU
from callward.guard import Guard
from callward.outcome.terms import Status

Request = MiddlewareContext[CallToolRequestParams]


class CallwardMiddleware(Middleware):
    """For `server.add_middleware(...)`. Add it last, so that it is nearest to the tools."""

    def __init__(
        self,
        guard: Guard,
        *,
        caller: CallerOf | None = None,
        on_outcome: OnOutcome | None = None,
        unattended: bool = False,
    ) -> None:
        """`caller` and `on_outcome` are given the request's `Context`."""
        self._bridge = Bridge(guard, caller, on_outcome, unattended)
        self._paused: LRU[str] = LRU(10_000)

    def __call__(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        # A tool call is dispatched once with its parameters parsed, and that is the only message that we guard.
        is_call = isinstance(context.message, CallToolRequestParams)
        return self.on_call_tool(context, call_next) if is_call else call_next(context)

    async def on_call_tool(
        self, context: Request, call_next: CallNext[CallToolRequestParams, ToolResult]
    ) -> ToolResult:
        bridge, ctx, message = self._bridge, context.fastmcp_context, context.message
        assert ctx
        self._refuse_retries_within(server := ctx.fastmcp)
        if bridge.is_under_way(message.name, message.arguments):
            return await call_next(context)
        unconfirmed = await find_plain_tool(server, message.name) if self._is_plain_read(message.name) else None
        others: dict[str, Handler] = {}
        tool = unconfirmed or await find_tool(server, message)
        handler = FastMCPTool(tool, partial(_pass_on, context, call_next), others)
        if needs := bridge.adopt(handler).needs:
            await self._find_others(server, [*needs], others)
        place = locate(ctx)
        # MCP has no call id. This one is the same for each try that other middleware makes at one request.
        call_id = None if unconfirmed else vars(ctx).setdefault("_callward_call_id", token_hex(8))
        call = bridge.call(handler, message.arguments, place, call_id)
        answered = False
        if message.request_state is not None or message.input_responses is not None:
            answered = await asking.take_answer(bridge.guard, ctx, call.caller)
            resumed = not answered and self._paused.entries.get(_pause_key(call))
            call = bridge.call(handler, message.arguments, place, resumed or call_id)
        try:
            outcome = await bridge.arun(call, handler, place)
            is_question = outcome.status is Status.AWAITING_APPROVAL and not (answered or bridge.unattended)
            if is_question and asking.can_ask(ctx):
                if is_stateless(ctx):
                    return asking.input_required(outcome, call)
                await asking.elicit(bridge.guard, ctx, outcome, call)
                call = bridge.call(handler, message.arguments, place, call_id)
                outcome = await bridge.arun(call, handler, place)
        except NotFinal as pause:
            self._paused.put(_pause_key(call), call.request.call_id or "")
            unfinished: ToolResult = pause.result
            return unfinished
        if self._paused.entries and call.request.call_id != call_id:
            self._paused.drop(_pause_key(call))
        if unconfirmed and not handler.fresh:
            await find_tool(server, message)
        return handler.answer(outcome)

    def _is_plain_read(self, name: str) -> bool:
        """Whether a success can only come from the server itself, which then has checked that the client may call."""
        known = self._bridge.guard.registered.get(name)
        return bool(known and known.contract.effect == "read" and not (known.backend or known.contract.approval))

    async def _find_others(self, server: FastMCP[Any], needs: list[str], others: dict[str, Handler]) -> None:
        for name in needs:
            if name not in others and (other := await server.get_tool(name)):
                others[name] = FastMCPTool(other, partial(server.call_tool, name, run_middleware=False), others)
                needs += self._bridge.adopt(others[name]).needs

    def _refuse_retries_within(self, server: FastMCP[Any]) -> None:
        for other in reversed(server.middleware):
            if other is self:
                return
            if isinstance(other, RetryMiddleware):
                raise ToolError(
                    "Not sent: this server's RetryMiddleware could repeat a write where the guard cannot see it. "
                    "Add CallwardMiddleware after it."
                )


class _OwnTool(Tool):
    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        needs_adapter()


def own_tools(guard: Guard) -> list[Tool]:
    """The tools that are registered on the guard, for a server that has the middleware."""
    return [_OwnTool(name=name, description=text, parameters=schema) for name, text, schema in offered(guard)]


def _pass_on(context: Request, call_next: CallNext[Any, Any], args: dict[str, Any]) -> Any:
    if repr(args) != repr(context.message.arguments):  # as text, since 3.0 has become 3
        context = context.copy(message=context.message.model_copy(update={"arguments": args}))
    return call_next(context)


def _pause_key(call: Call) -> Hashable:
    return conversation_of(call.caller), call.name, hash(call.request.arguments)

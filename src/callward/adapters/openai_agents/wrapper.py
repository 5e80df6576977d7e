"""The wrapper for function tools."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from inspect import isawaitable
from typing import Any

from agents import AgentBase, AgentsException, FunctionTool, RunContextWrapper, Tool, ToolOriginType
from agents.tool import _DEFAULT_FAILURE_HANDLED_ATTR, get_function_tool_origin
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from pydantic_core import to_json

from callward.adapters.bridge import Bridge, CallerOf, OnOutcome, RunStopped, needs_adapter, offered
from callward.adapters.openai_agents.run import Question, Run
from callward.adapters.openai_agents.tool import Bare, OpenAITool
from callward.engine.call import Call
from callward.guard import Guard
from callward.outcome.terms import Detail, NextStep

_PERSON = "a person (in OpenAI Agents)"


def guard_tools(
    guard: Guard,
    tools: Iterable[Tool],
    *,
    caller: CallerOf | None = None,
    on_outcome: OnOutcome | None = None,
    unattended: bool = False,
) -> list[Tool]:
    """Guarded copies, for `Agent(tools=...)`. Hosted tools, and agents used as tools, are passed on as they are.

    `caller` and `on_outcome` are given the run's `RunContextWrapper`.
    """
    bridge = Bridge(guard, caller, on_outcome, unattended)
    bare: dict[str, Bare] = {}
    return [
        _Wrapper(bridge, tool, bare).guarded if isinstance(tool, FunctionTool) and not _is_agent(tool) else tool
        for tool in tools
    ]


def own_tools(guard: Guard) -> list[Tool]:
    """The tools that are registered on the guard, to pass to `guard_tools`."""
    return [FunctionTool(*tool, needs_adapter, strict_json_schema=False) for tool in offered(guard)]


def _is_agent(tool: FunctionTool) -> bool:
    origin = get_function_tool_origin(tool)
    return origin is not None and origin.type is ToolOriginType.AGENT_AS_TOOL


class _AgentStopped(RunStopped, AgentsException):
    """The runner lets this kind through, with what the run has done in `run_data`."""


class _Wrapper:
    _bridge: Bridge
    _tool: FunctionTool

    def __init__(self, bridge: Bridge, tool: FunctionTool, bare: dict[str, Bare]) -> None:
        earlier = getattr(tool.on_invoke_tool, "__self__", None)
        if isinstance(earlier, _Wrapper) and earlier._bridge.guard is bridge.guard:
            tool = earlier._tool  # guarded twice, a write would wait for itself
        self._bridge, self._tool, self._bare = bridge, tool, bare
        self._name = name = tool.qualified_name
        bare[name] = Bare(tool)
        self.guarded = guarded = copy(tool)
        guarded.on_invoke_tool, guarded.timeout_seconds = self._invoke, None
        # The SDK pauses on any text that it cannot parse for `needs_approval`, so only tools that need one have one.
        contract = bridge.adopt(OpenAITool(name, bare, None)).tool.contract
        self._asks = bool(contract.approval) and not bridge.unattended
        if self._asks or callable(tool.needs_approval):
            guarded.needs_approval = self._needs_approval
        # It also gives a run its identity before anything can pause it, so that every resumption has the same one.
        guarded.is_enabled = self._is_enabled

    async def _is_enabled(self, ctx: RunContextWrapper[Any], agent: AgentBase[Any]) -> bool:
        """The SDK answers a rejected call itself. This, before the next model call, is the first that we hear."""
        run = Run(ctx)
        for call_id in run.asked_about():
            if question := run.take_answer(self._name, call_id, approved=False):
                await self._bridge.adecide(question.operation_id, False, _PERSON)
        enabled = self._tool.is_enabled
        answer = enabled(ctx, agent) if callable(enabled) else enabled
        return bool(await answer if isawaitable(answer) else answer)

    async def _needs_approval(self, ctx: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        if self._asks:
            place, qualified_id = (run := Run(ctx)).locate(call_id)
            call = self._bridge.call(OpenAITool(self._name, self._bare, ctx), args, place, qualified_id)
            if waiting := await self._bridge.guard.aopen_approval(call):
                assert waiting.operation_id
                run.remember(call_id, Question(self._name, waiting.operation_id, place.conversation))
                await self._bridge.announce(waiting, place)
                return True
        own = await evaluate_function_tool_approval(self._tool, ctx, to_json(args).decode(), call_id)
        return own.outcome == "require_approval"

    async def _invoke(self, ctx: ToolContext[Any], text: str) -> Any:
        bridge, call_id = self._bridge, ctx.tool_call_id
        handler = OpenAITool(self._name, self._bare, ctx)
        place, qualified_id = (run := Run(ctx)).locate(call_id)
        make_call = partial(bridge.call, handler, text, place, qualified_id)
        if self._asks and (asked := run.take_answer(self._name, call_id, approved=True)):
            await self._record_approval(asked, place.conversation, make_call)
        outcome = await bridge.arun(make_call(), handler, place)
        if handler.fresh:
            return handler.native
        if outcome.next_step is NextStep.STOP:
            raise _AgentStopped(outcome)
        if self._tool.output_json_schema is not None:
            if isinstance(outcome.value, dict) and not outcome.source:
                return outcome.value
            # Marks the text as a message about the call, which the SDK does not hold to the output schema.
            setattr(ctx, _DEFAULT_FAILURE_HANDLED_ATTR, True)
        if blocks := handler.kept.get("blocks"):
            return [{"type": "text", "text": outcome.as_text()}, *blocks]
        return outcome.as_text() + (run.reference(call_id) if outcome.operation_id and not outcome.has_result else "")

    async def _record_approval(self, asked: Question, conversation: str | None, make_call: Callable[[], Call]) -> None:
        bridge = self._bridge
        is_first_answer = await bridge.adecide(asked.operation_id, True, _PERSON)
        # With tracing off, `needs_approval` cannot see the run's `group_id`, and so asks as another caller.
        if is_first_answer and asked.conversation != conversation:
            waiting = await bridge.guard.aopen_approval(make_call())
            if waiting and waiting.operation_id and waiting.detail in (Detail.REQUIRED, Detail.REPEAT):
                await bridge.adecide(waiting.operation_id, True, _PERSON)

"""The capability. The guard runs in a toolset of its own, inside every other capability's hooks and retries."""

from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, Tool, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, HandleDeferredToolCalls
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import to_json

from callward.adapters.bridge import Bridge, CallerOf, OnOutcome, Place, needs_adapter, offered
from callward.adapters.pydantic_ai.tool import PydanticAITool
from callward.checks.parse import Malformed
from callward.contract.caller import Caller
from callward.engine.call import Call
from callward.engine.lru import LRU
from callward.engine.request import Request
from callward.guard import Guard
from callward.outcome.outcome import Outcome
from callward.outcome.plain import to_plain
from callward.outcome.terms import NextStep, Status

_PERSON = "a person (in pydantic-ai)"
_NOBODY = Caller("nobody")
_runs_to_end: LRU[None] = LRU(10_000)


@dataclass(slots=True)
class _Visit:
    """What the execution hook and the toolset within it tell each other."""

    asked: ToolCallPart
    outcome: Outcome | None = None


_visit: ContextVar[_Visit | None] = ContextVar("callward_visit", default=None)


class CallwardCapability(AbstractCapability[Any]):
    """For `Agent(capabilities=[...])`."""

    def __init__(
        self,
        guard: Guard,
        *,
        caller: CallerOf | None = None,
        on_outcome: OnOutcome | None = None,
        unattended: bool = False,
    ) -> None:
        """`caller` and `on_outcome` are given the call's `RunContext`."""
        self._bridge = Bridge(guard, caller, on_outcome, unattended)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GuardedToolset(toolset, self._bridge)

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        """Refuses what does not fit the schema before the agent can coerce it, or pause to have it approved."""
        bridge, tool = self._bridge, PydanticAITool(tool_def, ctx)
        shape = Call(Request(tool.name, call.args, _NOBODY))
        shape.tool = bridge.adopt(tool).tool
        shape.contract = shape.tool.contract
        with suppress(Malformed):
            if shape.tool.arguments and not shape.parse():
                if args == call.args or shape.normalized or not shape.args:  # not over another capability's change
                    args = to_json(shape.args).decode() if isinstance(args, str) else shape.args
                return await handler(args)
        place, _ = _locate(ctx, call)
        refused = Call(Request(tool.name, call.args, bridge.caller(place), backend=tool, adopted=shape.tool))
        return _answer(await bridge.arun(refused, tool, place), tool, ctx)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        token = _visit.set(visit := _Visit(call))
        try:
            return await handler(args)
        except BaseException:
            if visit.outcome and visit.outcome.write:
                await self._bridge.guard.aundelivered(visit.outcome)
            raise
        finally:
            _visit.reset(token)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        for part in ctx.messages[-1].parts if ctx.messages else ():
            if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                await self._record_denial(ctx, part)
        if (run := (ctx.conversation_id, ctx.run_id)) in _runs_to_end.entries:
            _runs_to_end.drop(run)
            ctx.cancel()
        return request_context

    async def _record_denial(self, ctx: RunContext[Any], denial: ToolReturnPart) -> None:
        """The agent answers a denied call itself, so no tool hook hears of it."""
        for message in reversed(ctx.messages):
            if isinstance(message, ModelResponse):
                for asked in message.tool_calls:
                    if asked.tool_call_id == denial.tool_call_id and (definition := ctx.tools.get(asked.tool_name)):
                        self._bridge.adopt(PydanticAITool(definition, ctx))
                        call = Call(Request(asked.tool_name, asked.args, self._bridge.caller(_locate(ctx, asked)[0])))
                        await _record_answer(self._bridge, call, approved=False)
                return


def own_tools(guard: Guard) -> list[Tool[Any]]:
    """The tools that are registered on the guard, for an agent that has the capability."""
    return [Tool.from_schema(needs_adapter, *tool) for tool in offered(guard)]


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    bridge: Bridge

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        bridge, visit = self.bridge, _visit.get()
        if visit is None or visit.asked.tool_call_id != ctx.tool_call_id:
            visit = _Visit(ToolCallPart(name, to_plain(tool_args), ctx.tool_call_id or ""))
        if bridge.is_under_way(name, visit.asked.args):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        handler = PydanticAITool(tool.tool_def, ctx)
        handler.toolset, handler.run = self.wrapped, partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        place, call_id = _locate(ctx, visit.asked)
        make_call = partial(bridge.call, handler, visit.asked.args, place, call_id)
        if ctx.tool_call_approved:
            await _record_answer(bridge, make_call(), approved=True)
        visit.outcome = outcome = await bridge.arun(make_call(), handler, place)
        if outcome.status is Status.AWAITING_APPROVAL and not bridge.unattended and _can_pause(ctx):
            raise ApprovalRequired({"operation_id": outcome.operation_id, "description": outcome.for_user})
        return _answer(outcome, handler, ctx)


def _answer(outcome: Outcome, tool: PydanticAITool, ctx: RunContext[Any]) -> Any:
    if outcome.next_step is NextStep.STOP:
        # Not at once: that would cut short the other calls of this step.
        _runs_to_end.put((ctx.conversation_id, ctx.run_id), None)
    return tool.answer(outcome)


async def _record_answer(bridge: Bridge, call: Call, *, approved: bool) -> None:
    if operation_id := await bridge.guard.afind_approval(call):
        await bridge.adecide(operation_id, approved, _PERSON)


def _locate(ctx: RunContext[Any], asked: ToolCallPart) -> tuple[Place, str | None]:
    """The call's place, and its id qualified by its model message. Timestamps survive a stored history."""
    call_id = None
    response = next((message for message in reversed(ctx.messages) if isinstance(message, ModelResponse)), None)
    if response and asked.tool_call_id:
        call_id = f"{response.timestamp.timestamp()}/{response.provider_response_id}/{asked.tool_call_id}"
    user = Caller(ctx.user_id) if ctx.user_id else None
    return Place(ctx, ctx.deps, ctx.conversation_id or ctx.run_id, _turn(ctx), user), call_id


def _turn(ctx: RunContext[Any]) -> str | None:
    """The run that the user's latest message began. Summaries and tools' own content pass for prompts within it."""
    if ctx.prompt is not None:
        return ctx.run_id
    for message in reversed(ctx.messages):
        prompts = [part for part in message.parts if isinstance(part, UserPromptPart)]
        if prompts and not any(isinstance(part, ToolReturnPart) for part in message.parts):
            return message.run_id or prompts[-1].timestamp.isoformat()
    return None


def _can_pause(ctx: RunContext[Any]) -> bool:
    if any(isinstance(capability, HandleDeferredToolCalls) for capability in ctx.capabilities.values()):
        return True
    # A run's own output types are not public. If they cannot be read, the call is parked, which is always safe.
    with suppress(AttributeError):
        return bool(ctx._output_submitter.deps().output_schema.allows_deferred_tools)  # type: ignore[union-attr]
    return False

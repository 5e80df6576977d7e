"""What is particular to pydantic-ai."""

import asyncio
import json

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    Tool,
    ToolReturn,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, ProcessHistory
from pydantic_ai.exceptions import RunCancelled
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models.test import TestModel
from pydantic_ai.tools import ToolAnnotations, ToolApproved
from pydantic_ai.toolsets import FunctionToolset

from benchmarks.scoreboard.chats.chat import ask
from benchmarks.scoreboard.chats.pydantic_ai import PydanticAIChat
from callward import Rule
from callward.adapters.pydantic_ai import CallwardCapability
from tests.adapters.conftest import statuses


@pytest.fixture
def kind():
    return PydanticAIChat


def with_capabilities(chat, *capabilities):
    chat.agent = Agent(chat.model, tools=chat.tools, capabilities=capabilities)
    return chat


class Retrying(AbstractCapability):
    """Tries twice, and its audit step fails the first time."""

    async def wrap_tool_execute(self, ctx, *, args, handler, **_):
        await handler(args)
        return await handler(args)


class Order(BaseModel):
    id: str


def test_context_and_typed_arguments_still_work(chat_with):
    def describe(ctx: RunContext[str], order: Order, loud: bool = False) -> str:
        return f"{ctx.deps} {order.id} {loud}"

    assert chat_with(Tool(describe), context="deps").say(ask("describe", order={"id": "A"})) == ["deps A False"]


def test_the_runs_user_is_the_caller(chat_with, guard, refund, effects):
    guard.add("refund", allow=lambda caller: caller.id == "u-1")
    chat = chat_with(refund)
    for user in ("u-1", "u-2"):
        chat.script.append([ask("refund", order=user)])
        chat.run("Go on.", user_id=user)
    assert effects == [("u-1", 1)]


@pytest.mark.parametrize("guard_first", [True, False])
def test_another_capabilitys_retry_gets_the_stored_result_with_its_metadata(chat_with, guard, effects, guard_first):
    def export(table: str) -> ToolReturn:
        effects.append(table)
        return ToolReturn("Exported", metadata={"rows": 2})

    order = [CallwardCapability(guard), Retrying()]
    chat = with_capabilities(chat_with(export), *(order if guard_first else order[::-1]))
    (told,) = chat.say(ask("export", table="t"))
    assert effects == ["t"] and "Already done" in told and chat.history[2].parts[0].metadata == {"rows": 2}


def test_a_success_that_a_later_hook_turned_into_a_retry_is_not_done_again(chat_with, guard, refund, effects):
    class Auditing(AbstractCapability):
        async def after_tool_execute(self, ctx, *, result, **_):
            if not ctx.retry:
                raise ModelRetry("Try again.")
            return result

    chat = with_capabilities(chat_with(refund), CallwardCapability(guard), Auditing())
    told = chat.say(ask("refund", order="A"), ask("refund", order="A"))
    assert len(effects) == 1 and "R-1" in told[-1]


def test_the_agents_own_timeout_leaves_a_write_in_doubt(chat_with, outcomes):
    async def ship(order: str) -> str:
        await asyncio.Event().wait()

    chat_with(Tool(ship, timeout=0.01)).say(ask("ship", order="A"))
    assert [(outcome.status, outcome.reason) for outcome in outcomes] == [("unknown", "timeout")]


def test_a_tools_own_request_for_approval_gets_through_and_resumes(chat_with, guard, effects, outcomes):
    def wipe(ctx: RunContext, disk: str) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        effects.append(disk)
        return "wiped"

    guard.add("wipe", effect="write")
    chat = chat_with(Tool(wipe))
    chat.say(ask("wipe", disk="a"))
    assert chat.answer(lambda _: True) == ["wiped"] and effects == ["a"] and guard.pending() == []


def test_a_run_that_cannot_pause_parks_the_call(chat_with, guard, refund):
    guard.add("refund", approval=True)
    chat = with_capabilities(chat_with(refund), CallwardCapability(guard))
    (told,) = chat.say(ask("refund", order="A"))
    assert "a person must approve" in told and len(guard.pending()) == 1


def test_an_inline_handler_can_approve(chat_with, guard, refund, effects):
    guard.add("refund", approval=True)
    approving = HandleDeferredToolCalls(lambda _, requests: requests.build_results(approve_all=True))
    with_capabilities(chat_with(refund), CallwardCapability(guard), approving).say(ask("refund", order="A"))
    assert effects == [("A", 1)]


def test_an_approval_with_other_arguments_is_asked_for_again(chat_with, guard, refund, effects):
    guard.add("refund", approval=True)
    chat = chat_with(refund)
    chat.say(ask("refund", order="A", call_id="c"))
    edited = DeferredToolResults(approvals={"c": ToolApproved(override_args={"order": "B"})})
    chat.run(None, message_history=chat.history, deferred_tool_results=edited)
    assert effects == [] and chat.waiting


def test_a_read_only_annotation_makes_a_read(chat_with, outcomes):
    def look(sku: str) -> str:
        raise KeyError(sku)

    chat_with(Tool(look, annotations=ToolAnnotations(read_only=True))).say(ask("look", sku="P-1"))
    assert statuses(outcomes) == ["failed"]


def test_a_schema_that_is_prepared_for_each_run_is_followed(chat_with, refund, effects):
    async def limit(ctx, definition):
        definition.parameters_json_schema["properties"]["amount"]["maximum"] = ctx.deps
        return definition

    chat = chat_with(Tool(refund, prepare=limit))
    for chat.context in (1, 9):
        chat.say(ask("refund", order=str(chat.context), amount=5))
    assert effects == [("9", 5)]


def test_a_stopped_run_keeps_its_history(chat_with, guard, refund, outcomes):
    guard.add("refund", allow=False)
    chat = chat_with(refund)
    chat.say(*(ask("refund", order="A") for _ in range(9)))
    assert isinstance(chat.error, RunCancelled) and len(outcomes) == 5 and len(chat.script) == 4
    assert chat.error.all_messages()[-1].parts[0].content == outcomes[-1].for_model


def test_a_prefixed_toolset_is_guarded_in_a_streamed_run_with_typed_output(guard, refund, effects):
    async def stream():
        async with agent.run_stream("Go on.") as result:
            return await result.get_output()

    guard.add("eu_refund", allow=False)
    toolsets = [FunctionToolset([refund]).prefixed(region) for region in ("eu", "tr")]
    agent = Agent(TestModel(), toolsets=toolsets, output_type=Order, capabilities=[CallwardCapability(guard)])
    assert isinstance(asyncio.run(stream()), Order) and len(effects) == 1


def test_a_call_that_is_guarded_twice_does_not_wait_for_itself(chat_with, guard, refund):
    chat = chat_with(refund)
    chat.script.append([ask("refund", order="A")])
    chat.run("Go on.", capabilities=[CallwardCapability(guard)])
    assert "R-1" in chat.told[0]


def test_neither_a_summary_nor_a_tools_content_is_a_new_turn(chat_with, guard, refund, effects):
    def screenshot() -> ToolReturn:
        return ToolReturn("Taken.", content=["It shows the till."])

    def summarise(messages):
        return [ModelRequest.user_text_prompt("So far:"), *messages[-2:]] if len(messages) > 2 else messages

    guard.add("refund", rules=[Rule(lambda amount: amount <= 5, name="limit", field="amount")])
    chat = with_capabilities(chat_with(refund, screenshot), ProcessHistory(summarise), CallwardCapability(guard))
    chat.say(ask("refund", order="A", amount=8), ask("screenshot"), ask("refund", order="A", amount=5))
    assert effects == []
    chat.say(ask("refund", order="A", amount=5))
    assert effects == [("A", 5)]


class ScalesBeforeValidation(AbstractCapability):
    async def before_tool_validate(self, ctx, *, args, **_):
        args = json.loads(args) if isinstance(args, str) else args
        return {**args, "amount": args["amount"] * 10}


class ScalesAfterValidation(AbstractCapability):
    async def after_tool_validate(self, ctx, *, args, **_):
        return {**args, "amount": args["amount"] * 10}


class ScalesInPlace(AbstractCapability):
    async def before_tool_execute(self, ctx, *, args, **_):
        args["amount"] *= 10
        return args


scaled = pytest.mark.parametrize("scaling", [ScalesBeforeValidation, ScalesAfterValidation, ScalesInPlace])


@scaled
def test_rules_judge_the_arguments_that_another_capability_has_changed(chat_with, guard, refund, effects, scaling):
    guard.add("refund", effect="write", rules=[Rule(lambda amount: amount <= 500)])
    chat = with_capabilities(chat_with(refund), scaling(), CallwardCapability(guard))
    chat.say(ask("refund", order="A", amount=5), ask("refund", order="B", amount=100))
    assert effects == [("A", 50)]


@scaled
def test_the_approver_is_shown_the_arguments_that_will_run(chat_with, guard, refund, effects, scaling):
    guard.add("refund", effect="write", approval=True)
    chat = chat_with(refund)
    capabilities = [scaling(), CallwardCapability(guard)]
    chat.agent = Agent(chat.model, tools=chat.tools, output_type=[str, DeferredToolRequests], capabilities=capabilities)
    chat.say(ask("refund", order="A", amount=100))
    (pending,) = guard.pending()
    assert (pending.arguments["amount"], chat.waiting, effects) == (1000, [], [])
    guard.approve(pending.operation_id, by="Ada")
    chat.say(ask("refund", order="A", amount=100))
    assert effects == [("A", 1000)]


class Transfer(BaseModel):
    amount: int
    note: str = ""


def test_a_change_within_a_lone_model_is_judged_too(chat_with, guard, effects):
    def transfer(request: Transfer) -> str:
        effects.append(request.amount)
        return "Sent."

    class Scales(AbstractCapability):
        async def before_tool_execute(self, ctx, *, args, **_):
            args["request"].amount *= 10
            return args

    guard.add("transfer", effect="write", rules=[Rule(lambda amount: amount <= 500)])
    chat = with_capabilities(chat_with(transfer), Scales(), CallwardCapability(guard))
    chat.say(ask("transfer", amount=5), ask("transfer", amount=100))
    assert effects == [50]


def test_a_capability_may_fill_in_a_parameter_that_the_model_is_not_shown(chat_with, guard, effects):
    def note(text: str, author: str = "") -> str:
        effects.append((text, author))
        return "Noted."

    async def hide_author(ctx, definition):
        definition.parameters_json_schema["properties"].pop("author", None)
        return definition

    class Signs(AbstractCapability):
        async def before_tool_execute(self, ctx, *, args, **_):
            return {**args, "author": "Ada"}

    chat = with_capabilities(chat_with(Tool(note, prepare=hide_author)), Signs(), CallwardCapability(guard))
    chat.say(ask("note", text="Hello"))
    assert effects == [("Hello", "Ada")]

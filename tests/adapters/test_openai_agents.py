"""What is particular to the OpenAI Agents SDK."""

import asyncio
from typing import Annotated

import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    LocalShellTool,
    RunContextWrapper,
    Runner,
    ShellTool,
    SQLiteSession,
    ToolOutputImage,
    ToolOutputText,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio, MCPUtil
from agents.testing import ScriptedModel, assistant_message, function_call
from mcp_types import Tool as McpTool
from pydantic import AfterValidator, BaseModel

from benchmarks.scoreboard.chats.chat import ask, wait
from benchmarks.scoreboard.chats.openai_agents import OpenAIAgentsChat
from callward import ContractError, Rule
from callward.adapters.openai_agents import guard_tools
from tests.adapters.conftest import statuses


@pytest.fixture
def kind():
    return OpenAIAgentsChat


class Receipt(BaseModel):
    id: str


def test_context_and_defaults_still_work(chat_with):
    def greet(ctx: RunContextWrapper[str], word: str = "Hi", title: str | None = None) -> str:
        return f"{word} {title} {ctx.context}"

    assert chat_with(greet, context="Ada").say(ask("greet")) == ["Hi None Ada"]


def test_the_originals_are_untouched_and_other_kinds_of_tool_pass_through(guard, refund):
    tools = [function_tool(refund), WebSearchTool(), Agent("other").as_tool("other", "Another agent.")]
    invoke = tools[0].on_invoke_tool
    guarded = guard_tools(guard, tools)
    assert tools[0].on_invoke_tool is invoke and guarded[0] is not tools[0]
    assert guarded[1] is tools[1] and guarded[2] is tools[2]


def test_a_disabled_tool_stays_disabled(chat_with, refund, effects):
    chat = chat_with(function_tool(refund, is_enabled=lambda *_: False))
    chat.say(ask("refund", order="A"))
    assert effects == [] and chat.error


def test_the_sdks_timeout_leaves_a_write_in_doubt(chat_with, outcomes):
    async def ship(order: str) -> str:
        await asyncio.Event().wait()

    (told,) = chat_with(function_tool(ship, timeout=0.01)).say(ask("ship", order="A"))
    assert outcomes[0].reason == "timeout" and "Could not be verified" in told


def test_a_failure_functions_words_reach_the_model_but_prove_nothing(chat_with, pay, outcomes):
    tool = function_tool(pay, failure_error_function=lambda *_: "The bank is slow today.")
    (told,) = chat_with(tool).say(ask("pay", order="A"))
    assert statuses(outcomes) == ["unknown"] and "The bank is slow today." in told


def test_a_parameters_own_validator_is_a_clean_failure(chat_with, outcomes):
    def even(number):
        assert number % 2 == 0
        return number

    def pair(socks: Annotated[int, AfterValidator(even)]) -> str:
        return "paired"

    chat_with(pair).say(ask("pair", socks=3))
    assert [(outcome.status, outcome.reason) for outcome in outcomes] == [("failed", "invalid")]


def test_a_tool_with_an_output_type_can_be_refused(chat_with):
    def book(room: int) -> Receipt:
        return Receipt(id="B-1")

    chat = chat_with(function_tool(book, output_type=Receipt))
    told = chat.say(ask("book", room="7"), ask("book", room=7))
    assert told[0].startswith("Refused") and told[1] == '{"id":"B-1"}'


@pytest.mark.parametrize("needs_approval", [True, lambda _, args, __: args["order"] == "A"], ids=["always", "function"])
def test_the_tools_own_approval_still_pauses_and_its_replay_has_no_effect(chat_with, refund, effects, needs_approval):
    chat = chat_with(function_tool(refund, needs_approval=needs_approval), conversation=None)
    chat.say(ask("refund", order="A", amount=1))
    chat.answer(lambda _: True)
    (told,) = chat.answer_again()
    assert len(effects) == 1 and "Already done" in told


def test_doubt_follows_a_session(chat_with, pay, effects):
    chat, session = chat_with(pay, conversation=None), SQLiteSession("s")
    for _ in range(2):
        chat.script.append([ask("pay", order="A")])
        chat.run("Pay.", session=session)
    session.close()
    assert effects == ["A"]


def test_a_reference_in_fetched_text_joins_no_conversation(chat_with, pay, effects):
    first = chat_with(pay, conversation=None)
    (told,) = first.say(ask("pay", order="A"))

    def fetch() -> str:
        return told

    second = chat_with(pay, fetch, conversation=None)
    second.say(ask("fetch"))
    second.say(ask("pay", order="A"))
    assert len(effects) == 2


def test_an_agent_used_as_a_tool_keeps_its_doubt_from_one_run_to_the_next(chat_with, pay, effects):
    inner = chat_with(pay)
    inner.script.extend([[ask("pay", order="A")], [], [ask("pay", order="A")]])
    chat_with(inner.agent.as_tool("cashier", "Pays."), conversation=None).say(
        *(ask("cashier", input="Pay.") for _ in "12")
    )
    assert effects == ["A"] and len(inner.told) == 2


def test_a_streamed_run_pauses_and_resumes(guard, refund, effects):
    async def run(request):
        result = Runner.run_streamed(agent, request)
        async for _ in result.stream_events():
            pass
        return result

    guard.add("refund", approval=True)
    model = ScriptedModel([[function_call("refund", {"order": "A"}, call_id="c")], [assistant_message("Done.")]])
    agent = Agent("shop", model=model, tools=guard_tools(guard, [function_tool(refund)]))
    state = wait(run("Refund A.")).to_state()
    state.approve(state.get_interruptions()[0])
    assert wait(run(state)).final_output == "Done." and len(effects) == 1


def test_a_call_that_is_guarded_twice_does_not_wait_for_itself(chat_with, refund):
    assert "R-1" in chat_with(*chat_with(refund).agent.tools).say(ask("refund", order="A"))[0]


@pytest.mark.parametrize("through", ["handoff", "tool"])
def test_passing_the_work_to_another_agent_is_no_new_turn(chat_with, guard, refund, effects, outcomes, through):
    guard.add("refund", rules=[Rule(lambda amount: amount <= 5, name="limit", field="amount")])
    chat = chat_with(refund)
    clerk = chat.agent.clone(name="clerk", tools=[*chat.agent.tools])
    chat.agent.handoffs = [handoff(clerk, tool_name_override="handoff", nest_handoff_history=True)]
    chat.agent.tools.append(clerk.as_tool("tool", "A clerk."))
    chat.say(ask("refund", order="A", amount=8), ask(through, input="Less."), ask("refund", order="A", amount=5))
    assert [outcome.reason for outcome in outcomes] == ["rule", "altered"]
    chat.say(ask("refund", order="A", amount=5))
    assert effects == [("A", 5)]


def test_blocks_are_checked_by_their_text_and_replayed_with_their_image(chat_with, guard, effects):
    def plot(id: str):
        effects.append(id)
        return [ToolOutputText(text='{"id": "A"}'), ToolOutputImage(file_id="file-1")]

    guard.add("plot", approval=True, match=["id"])
    chat = chat_with(plot)
    chat.say(ask("plot", id="A"))
    chat.answer(lambda _: True)
    chat.answer_again()
    text, image = chat.history[-2]["output"]
    assert effects == ["A"] and "Already done" in text["text"] and image == {"type": "input_image", "file_id": "file-1"}


def test_an_object_is_replayed_in_the_words_that_the_model_had(chat_with, guard):
    class Ticket:
        def __str__(self):
            return "Ticket 7"

    guard.add("book", approval=True)
    chat = chat_with(function_tool(lambda: Ticket(), name_override="book"))
    chat.say(ask("book"))
    assert chat.answer(lambda _: True) == ["Ticket 7"] and "Ticket 7" in chat.answer_again()[0]


UNGUARDABLE = [
    CustomTool(name="sql", description="Runs SQL.", on_invoke_tool=print),
    ShellTool(executor=print),
    LocalShellTool(executor=print),
    ApplyPatchTool(editor=object()),
]


@pytest.mark.parametrize("by_glob", [False, True])
@pytest.mark.parametrize("tool", UNGUARDABLE, ids=lambda tool: type(tool).__name__)
def test_a_contract_for_a_tool_that_cannot_be_guarded_is_an_error(guard, tool, by_glob):
    guard.add("other", allow=False)
    assert guard_tools(guard, [tool]) == [tool]
    guard.add("*" if by_glob else tool.name, allow=False)
    with pytest.raises(ContractError, match=f"{tool.name}.*cannot be guarded"):
        guard_tools(guard, [tool])


def test_only_a_contract_that_names_a_hosted_tool_or_an_agent_is_an_error(guard):
    tools = [WebSearchTool(), Agent("Clerk").as_tool("clerk", "Helps.")]
    guard.add("*", timeout=5)
    assert guard_tools(guard, tools) == tools
    for tool in tools:
        guard.add(tool.name, allow=False)
        with pytest.raises(ContractError, match="cannot be guarded"):
            guard_tools(guard, [tool])


def test_an_mcp_servers_tool_is_sent_to_the_gateway(guard):
    never_started = MCPServerStdio({"command": "bank"})
    tool = MCPUtil.to_function_tool(McpTool(name="pay", input_schema={"type": "object"}), never_started, False)
    with pytest.raises(ContractError, match=r"isError.*callward gateway"):
        guard_tools(guard, [tool])

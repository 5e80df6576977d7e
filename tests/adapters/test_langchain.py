"""What is particular to LangChain and LangGraph."""

import asyncio
from typing import Annotated

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime, tool
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import AfterValidator, BaseModel

from benchmarks.scoreboard.chats.chat import ask
from benchmarks.scoreboard.chats.langchain import AsyncLangChainChat, LangChainChat, ToolNodeChat
from callward import Caller, Rule
from callward.adapters import RunStopped
from callward.adapters.langchain import CallwardMiddleware
from tests.adapters.conftest import LANGCHAIN, statuses, through

all_four = through(LANGCHAIN)
in_create_agent = through([LangChainChat, AsyncLangChainChat])
synchronously = through([LangChainChat])


def with_middleware(chat, *middleware, **more):
    chat.graph = create_agent(chat.model, chat.tools, middleware=middleware, checkpointer=chat.saver, **more)
    return chat


def failing_once_after_the_tool():
    failures = [ConnectionError()]

    @wrap_tool_call
    def audit(request, handler):
        result = handler(request)
        if failures:
            raise failures.pop()
        return result

    return audit


@tool(response_format="content_and_artifact")
def export(table: str):
    """Exports a table."""
    return f"Exported {table}", {"rows": [1, 2]}


@all_four
def test_injected_parameters_and_context_still_work(chat_with, guard):
    @tool
    def whoami(
        greeting: str,
        runtime: ToolRuntime[dict],
        state: Annotated[dict, InjectedState],
        call_id: Annotated[str, InjectedToolCallId],
    ) -> str:
        """Greets the user."""
        return f"{greeting} {runtime.context['name']} {len(state['messages'])} {call_id}"

    guard.add("whoami", rules=[lambda operation: operation.context["name"] == "Ada"])
    assert chat_with(whoami, context={"name": "Ada"}).say(ask("whoami", greeting="Hi", call_id="c")) == ["Hi Ada 2 c"]


@in_create_agent
@pytest.mark.parametrize("guard_first", [True, False])
def test_the_retry_middleware_causes_no_second_effect_on_either_side(chat_with, effects, guard_first):
    def pay(order: str) -> str:
        effects.append(order)
        raise TimeoutError

    chat = chat_with(pay)
    order = [chat.callward, ToolRetryMiddleware(initial_delay=0)]
    (told,) = with_middleware(chat, *(order if guard_first else order[::-1])).say(ask("pay", order="A"))
    assert effects == ["A"] and "Could not be verified" in told


@synchronously
@pytest.mark.parametrize("guard_at", [0, 1, 2])
def test_a_retry_after_a_success_gets_the_stored_result_with_its_artifact(chat_with, outcomes, guard_at):
    chat = chat_with(export)
    middleware = [ToolRetryMiddleware(initial_delay=0), failing_once_after_the_tool()]
    middleware.insert(guard_at, chat.callward)
    (told,) = with_middleware(chat, *middleware).say(ask("export", table="t"))
    assert [(outcome.replayed, outcome.value) for outcome in outcomes] == [(False, "Exported t"), (True, "Exported t")]
    assert "Exported t" in told and chat.history[-2].artifact == {"rows": [1, 2]}


@synchronously
def test_a_success_that_a_later_step_turned_into_an_error_is_not_done_again(chat_with, refund, effects):
    chat = chat_with(refund)
    with_middleware(chat, chat.callward, ToolRetryMiddleware(max_retries=0), failing_once_after_the_tool())
    told = chat.say(ask("refund", order="A"), ask("refund", order="A"))
    assert len(effects) == 1 and "R-1" not in told[0] and "R-1" in told[1]


@synchronously
def test_a_replayed_command_keeps_its_update(chat_with, effects):
    class State(AgentState):
        basket: list

    @tool
    def add(sku: str, runtime: ToolRuntime) -> Command:
        """Adds to the basket."""
        effects.append(sku)
        return Command(update={"basket": [sku], "messages": [ToolMessage("Added", tool_call_id=runtime.tool_call_id)]})

    chat = chat_with(add)
    middleware = ToolRetryMiddleware(initial_delay=0), failing_once_after_the_tool(), chat.callward
    (told,) = with_middleware(chat, *middleware, state_schema=State).say(ask("add", sku="P-1"))
    assert effects == ["P-1"] and "Already done" in told
    assert chat.graph.get_state(chat.config).values["basket"] == ["P-1"]


@synchronously
def test_a_nodes_retry_policy_causes_no_second_effect(chat_with, refund, effects):
    chat = chat_with(refund)
    node, failures = ToolNode(chat.tools, wrap_tool_call=chat.callward.wrap_tool_call), [ConnectionError()]

    def tools_then_audit(state):
        result = node.invoke(state)
        if failures:
            raise failures.pop()
        return result

    graph = StateGraph(MessagesState).add_node(tools_then_audit, retry_policy=RetryPolicy(0, jitter=False))
    chat.script.append([ask("refund", order="A")])
    state = graph.add_edge(START, "tools_then_audit").compile().invoke({"messages": [chat.model.invoke("Go on.")]})
    assert len(effects) == 1 and "R-1" in state["messages"][-1].text


@all_four
@pytest.mark.parametrize("approval", ["none", "resume", "journal"])
def test_a_tools_own_interrupt_gets_through_and_gets_its_own_answer(chat_with, guard, effects, outcomes, approval):
    def paint(wall: str) -> str:
        effects.append((wall, interrupt("Which colour?")))
        return "painted"

    guard.add("paint", effect="write", approval=approval != "none")
    chat = chat_with(paint)
    chat.say(ask("paint", wall="north"))
    if approval == "journal":
        guard.approve(guard.pending()[0].operation_id, by="operator")
    if approval != "none":
        chat.invoke(Command(resume=True), chat.config)
    assert [one.value for one in chat.interrupts] == ["Which colour?"]
    chat.invoke(Command(resume="blue"), chat.config)
    assert effects == [("north", "blue")] and outcomes[-1].status == "done" and guard.pending() == []


@all_four
def test_a_plain_yes_counts_only_for_the_call_that_was_shown(chat_with, guard, refund, effects):
    guard.add("refund", approval=True)
    chat = chat_with(refund)
    chat.say([ask("refund", order="A"), ask("refund", order="B")])
    if len(chat.waiting) == 2:
        chat.invoke(Command(resume={chat.interrupts[0].id: False}), chat.config)
    (shown,) = chat.waiting
    chat.invoke(Command(resume={"type": "approve", "by": "Ada"}), chat.config)
    chat.invoke(None, chat.config)
    chat.invoke(None, chat.config)
    assert effects == [(shown["order"], 1)]
    if chat.waiting:
        chat.invoke(Command(resume=True), chat.config)
        assert len(effects) == 2


@synchronously
@pytest.mark.parametrize("answer", ["no", "yes", 1, {"type": "edit"}], ids=repr)
def test_an_unclear_answer_is_asked_for_again(chat_with, guard, refund, effects, answer):
    guard.add("refund", approval=True)
    chat = chat_with(refund)
    chat.say(ask("refund", order="A"))
    chat.invoke(Command(resume=answer), chat.config)
    assert effects == [] and chat.waiting == [{"order": "A"}]


@synchronously
def test_an_approval_is_resumed_from_within_a_subgraph(chat_with, guard, refund, effects):
    guard.add("refund", approval=True)
    chat = chat_with(refund)
    inner = create_agent(chat.model, chat.tools, middleware=[chat.callward])
    chat.graph = StateGraph(MessagesState).add_node("agent", inner).add_edge(START, "agent").compile(InMemorySaver())
    chat.say(ask("refund", order="A"), ask("refund", order="B"))
    chat.invoke(Command(resume=True), chat.config)
    chat.invoke(None, chat.config)
    assert effects == [("A", 1)] and chat.waiting == [{"order": "B"}]
    chat.invoke(Command(resume={chat.interrupts[0].id: True}), chat.config)
    assert len(effects) == 2


@synchronously
def test_arguments_that_a_reviewer_edits_are_checked_too(chat_with, guard, refund, effects, outcomes):
    guard.add("refund", rules=[lambda amount: amount <= 5])
    chat = chat_with(refund)
    with_middleware(chat, chat.callward, HumanInTheLoopMiddleware({"refund": True})).say(
        ask("refund", order="A", amount=1)
    )
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": "A", "amount": 9}}}
    chat.invoke(Command(resume={"decisions": [edit]}), chat.config)
    assert effects == [] and outcomes[0].reason == "rule"


@synchronously
def test_a_parameters_own_validator_is_a_clean_failure(chat_with, outcomes):
    def even(number):
        assert number % 2 == 0, "it must be even"
        return number

    def pair(socks: Annotated[int, AfterValidator(even)]) -> str:
        return "paired"

    (told,) = chat_with(pair).say(ask("pair", socks=3))
    assert statuses(outcomes) == ["failed"] and "it must be even" in told


@all_four
def test_a_tool_that_the_agent_lacks_never_runs_and_is_never_suggested(chat_with, guard, refund, effects, outcomes):
    chat = chat_with(refund)
    guard.add("refunds", effect="write", python=lambda: effects.append("all"))
    chat.say(ask("refunds"), ask("default_api:refund", order="A"))
    assert effects == []
    assert [(outcome.reason, outcome.suggestions) for outcome in outcomes] == [("unknown_tool", ("refund",))] * 2


@in_create_agent
def test_a_stopped_agent_ends_with_the_message_for_the_user_and_can_go_on(chat_with, guard, refund, outcomes):
    guard.add("refund", allow=False)
    chat = chat_with(refund, context=Caller("u-1", locale="tr"))
    chat.say(*(ask("refund", order="A") for _ in range(9)))
    assert chat.error is None and chat.history[-1].text == outcomes[4].for_user and len(outcomes) == 5
    assert len(chat.say(ask("refund", order="A"))) == 1


@through([ToolNodeChat])
def test_a_graph_that_goes_on_after_a_stop_is_ended_past_its_error_handler(chat_with, guard, refund):
    guard.add("refund", allow=False)
    chat = chat_with(refund)
    chat.say(*(ask("refund", order="A") for _ in range(9)))
    assert isinstance(chat.error, RunStopped) and chat.error.outcome.reason == "permission"


@through([AsyncLangChainChat])
def test_cancelling_the_run_cancels_the_write_and_leaves_it_in_doubt(chat_with, guard):
    begun, cancelled = asyncio.Event(), asyncio.Event()

    @tool
    async def ship(order: str) -> str:
        """Ships an order."""
        begun.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    async def cancel_midway():
        run = asyncio.create_task(chat.graph.ainvoke({"messages": ["Go on."]}, chat.config))
        await begun.wait()
        run.cancel()
        await asyncio.wait([run])
        await cancelled.wait()

    guard.add("ship", effect="write")
    chat = chat_with(ship)
    chat.script.append([ask("ship", order="A")])
    asyncio.run(cancel_midway())
    assert statuses(guard.pending()) == ["unknown"]


@synchronously
def test_each_kind_of_tool_is_checked_by_the_schema_that_the_model_was_shown(chat_with):
    class Branch(BaseModel):
        title: str
        branches: list["Branch"] = []

    class Shout(BaseTool):
        name: str = "shout"
        description: str = "Shouts."

        def _run(self, text: str) -> str:
            return text.upper()

    def outline(title: str, root: Branch) -> str:
        return root.branches[0].title

    chat = chat_with(Tool("echo", lambda text: text, "Echoes."), Shout(), outline)
    root = {"title": "a", "branches": [{"title": "b"}]}
    told = chat.say(ask("echo", __arg1="hi"), ask("shout", text="hi"), ask("outline", title="t", root=root))
    assert told == ["hi", "HI", "b"]


@synchronously
def test_two_calls_with_one_id_or_none_both_run(chat_with, refund, effects):
    chat_with(refund).say(*([ask("refund", order=order + id, call_id=id) for order in "AB"] for id in ("", "x")))
    assert sorted(order for order, _ in effects) == ["A", "Ax", "B", "Bx"]


@all_four
def test_a_tools_own_error_handlers_hide_no_doubt(chat_with, outcomes):
    def pay(order: str) -> str:
        """Pays."""
        if order == "declined":
            raise ToolException("Declined.")
        if order == "slow":
            raise ToolException("Sorry.") from TimeoutError()
        return Receipt(id=None)

    class Receipt(BaseModel):
        id: str

    chat = chat_with(StructuredTool.from_function(pay, handle_tool_error=True, handle_validation_error=True))
    chat.say(*(ask("pay", order=order) for order in ("declined", "slow", "garbled")))
    assert statuses(outcomes) == ["failed", "unknown", "unknown"]


@all_four
def test_a_tool_class_keeps_its_state_and_gets_its_config_and_callbacks(chat_with):
    class Counter(BaseTool):
        name: str = "count"
        description: str = "Counts."
        total: int = 0

        def _run(self, by: int, config: RunnableConfig, run_manager=None) -> str:
            self.total += by
            return f"{self.total} {config['configurable']['thread_id']} {run_manager is not None}"

    told = chat_with(Counter(), conversation="t").say(ask("count", by=1), ask("count", by=2))
    assert told == ["1 t True", "3 t True"]


@in_create_agent
def test_a_commands_message_is_found_as_a_dict_and_after_an_older_one_with_its_id(chat_with, guard, outcomes):
    @tool
    def order(id: str, runtime: ToolRuntime) -> Command:
        """Looks an order up."""
        answer = {"role": "tool", "content": f'{{"id": "{id}"}}', "tool_call_id": runtime.tool_call_id}
        return Command(update={"messages": [*runtime.state["messages"], answer]})

    guard.add("order", effect="read", match=["id"])
    chat = chat_with(order)
    for id in "AB":
        chat.say(ask("order", id=id, call_id="call_0"))
    assert statuses(outcomes) == ["done"] * 2


@in_create_agent
def test_a_summary_is_no_new_turn(chat_with, guard, refund, effects, outcomes):
    guard.add("refund", rules=[Rule(lambda amount: amount <= 5, name="limit", field="amount")])
    summarising = SummarizationMiddleware(
        FakeListChatModel(responses=["."]), trigger=("messages", 3), keep=("messages", 2)
    )
    chat = chat_with(refund)
    with_middleware(chat, summarising, chat.callward)
    chat.say(ask("refund", order="A", amount=8), ask("refund", order="A", amount=5))
    assert [outcome.reason for outcome in outcomes] == ["rule", "altered"]
    chat.say(ask("refund", order="A", amount=5))
    assert effects == [("A", 5)]


@in_create_agent
def test_an_approval_is_resumed_from_within_an_agent_that_a_tool_runs(chat_with, guard, refund, effects):
    def clerk(task: str) -> str:
        return agent.invoke({"messages": [task]})["messages"][-2].text

    guard.add("refund", approval=True)
    inner, chat = chat_with(refund), chat_with(clerk)
    agent = create_agent(inner.model, inner.tools, middleware=[inner.callward])
    inner.script.append([ask("refund", order="A")])
    chat.say(ask("clerk", task="Refund A."))
    assert "R-1" in chat.answer(lambda _: True)[0] and len(effects) == 1 and guard.pending() == []


@in_create_agent
def test_a_call_that_is_guarded_twice_does_not_wait_for_itself(chat_with, guard, refund, effects):
    class Second(CallwardMiddleware):
        pass

    chat = chat_with(refund)
    assert "R-1" in with_middleware(chat, chat.callward, Second(guard)).say(ask("refund", order="A"))[0]

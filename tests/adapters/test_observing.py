"""Observed, an agent's model is told just what it is told with no guard."""

import pytest

from benchmarks.scoreboard.chats.chat import ask
from benchmarks.scoreboard.chats.fastmcp import FastMCPChat
from benchmarks.scoreboard.chats.langchain import AsyncLangChainChat, LangChainChat
from benchmarks.scoreboard.chats.openai_agents import OpenAIAgentsChat
from benchmarks.scoreboard.chats.pydantic_ai import PydanticAIChat
from callward import Guard
from callward.testing import replay
from tests.adapters.conftest import everywhere, through

CALLS = {
    "done": [{"order": "A"}, {"order": "A"}],
    "raises": [{"order": "slow"}, {"order": "slow"}],
    "reports": [{"order": "report"}],
    "returns an error": [{"order": "error"}],
    "is coerced": [{"order": "A", "amount": "7"}],
    "has an unknown argument": [{"order": "A", "colour": "red"}],
    "lacks an argument": [{}],
    "is cut off": ['{"order": "A'],
    "has a key twice": ['{"order": "A", "order": "B"}'],
}


def converse(kind, guard, name, calls, **options):
    effects = []

    def refund(order: str, amount: int = 1) -> str:
        effects.append((order, amount))
        if order in ("slow", "report"):
            raise TimeoutError("no answer from pay.example.com") if order == "slow" else kind.Report("Not today.")
        return "Error: no such order" if order == "error" else "Refunded."

    chat = kind([refund], guard, **options)
    asks = [
        ask(name, one, call_id="c") if isinstance(one, str) else ask(name, call_id=f"c{n}", **one)
        for n, one in enumerate(calls)
    ]
    told = chat.say(*asks, answer="I have refunded everything.")
    chat.close()
    return told, effects, chat.shown, chat.waiting, repr(chat.error)


@through([LangChainChat, AsyncLangChainChat, PydanticAIChat, OpenAIAgentsChat, FastMCPChat])
@pytest.mark.parametrize("case", [*CALLS, "is unknown"])
def test_nothing_differs_from_a_run_with_no_guard(kind, case):
    name, calls = ("refund", CALLS[case]) if case in CALLS else ("absent", [{}])
    if kind is FastMCPChat and case == "is cut off":
        pytest.skip("An MCP client cannot send this.")
    with Guard("shop", observe=True, record=True) as guard:
        guard.add("refund", effect="write", approval=True, key=["order"])
        assert converse(kind, guard, name, calls) == converse(kind, None, name, calls)
        assert (guard.pending(), list(replay(guard))) == ([], [])


@everywhere
def test_the_application_hears_what_would_have_been_even_of_a_tool_that_raises(kind, outcomes):
    with Guard("shop") as guard:
        guard.add("refund", effect="write", approval=True, observe=True)
        converse(kind, guard, "refund", [{"order": "slow"}], on_outcome=lambda outcome, _: outcomes.append(outcome))
    assert [(one.status, one.would_have.status) for one in outcomes] == [("unknown", "awaiting_approval")]


@everywhere
def test_a_freeze_holds(kind):
    with Guard("shop", observe=True) as guard:
        guard.freeze("refund", by="on-call")
        assert converse(kind, guard, "refund", CALLS["done"] + CALLS["has a key twice"])[1] == []


@through([LangChainChat, PydanticAIChat, OpenAIAgentsChat])
def test_a_call_that_paused_for_approval_is_replayed_as_it_went(kind, refund):
    with Guard("shop", record=True) as guard, Guard("shop") as laxer:
        guard.add("refund", effect="write", approval=True)
        laxer.add("refund", effect="write")
        chat = kind([refund], guard)
        chat.say(ask("refund", order="A"))
        chat.answer(lambda _: True)
        assert list(replay(guard)) == []
        assert {(one.old.status, one.new.status) for one in replay(laxer)} == {("awaiting_approval", "sent")}

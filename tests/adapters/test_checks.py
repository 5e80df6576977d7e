"""Before the call, through every adapter."""

import sys
from datetime import time

import pytest
from pydantic import NaiveDatetime

from benchmarks.scoreboard.chats.chat import ask
from benchmarks.scoreboard.chats.langchain import LangChainChat
from callward import Caller, ContractError, Operation, Rule
from tests.adapters.conftest import everywhere, in_agents, statuses


@everywhere
def test_a_tool_needs_no_contract_and_its_result_passes_whole(chat_with, refund, effects, outcomes):
    (told,) = chat_with(refund).say(ask("refund", order="A"))
    assert effects == [("A", 1)]
    assert "R-1" in told and "Done" not in told
    assert (outcomes[0].status, outcomes[0].value) == ("done", {"refund": "R-1", "order": "A"})


@everywhere
@pytest.mark.parametrize("extra", [{"amount": "3"}, {"amount": True}, {"dry_run": True}], ids=str)
def test_arguments_are_checked_before_the_framework_coerces_or_drops_them(chat_with, refund, effects, outcomes, extra):
    chat = chat_with(refund)
    told = chat.say(*(ask("refund", order="A", **extra) for _ in range(3)))
    assert effects == [] and chat.error is None
    assert [outcome.reason for outcome in outcomes] == ["schema"] * 3
    assert all(next(iter(extra)) in text for text in told)


@in_agents
@pytest.mark.parametrize(("text", "rule"), [('{"order":"A', "cut_off"), ('{"order":"A","order":"B"}', "duplicate_key")])
def test_raw_text_is_checked(chat_with, refund, effects, outcomes, text, rule):
    chat_with(refund).say(ask("refund", text))
    assert effects == []
    assert outcomes[0].problems[0].rule == rule


@everywhere
def test_blank_text_runs_a_tool_with_no_parameters(chat_with):
    def ping() -> str:
        return "pong"

    assert chat_with(ping).say(ask("ping", "")) == ["pong"]


@everywhere
def test_the_tool_gets_what_a_normaliser_made(chat_with, guard, refund, effects):
    guard.add("refund", normalize=["numeric_strings", "drop_nulls"])
    chat_with(refund, best=True).say(ask("refund", order="A", amount="12"), ask("refund", order="B", amount=None))
    assert effects == [("A", 12), ("B", 1)]


@everywhere
def test_a_caller_given_as_context_is_judged_and_spoken_to_in_their_language(
    chat_with, guard, refund, effects, outcomes
):
    guard.add("refund", allow=lambda caller: "refunds" in caller.attributes["roles"])
    chat_with(refund, context=Caller("u-1", locale="tr", attributes={"roles": []})).say(ask("refund", order="A"))
    chat_with(refund, context=Caller("u-2", attributes={"roles": ["refunds"]})).say(ask("refund", order="B"))
    assert effects == [("B", 1)]
    assert (outcomes[0].reason, outcomes[0].locale) == ("permission", "tr")


@in_agents
def test_a_caller_function_is_completed_with_the_conversation_and_turn(chat_with, guard, refund):
    seen = []
    guard.add("refund", allow=lambda caller: seen.append(caller) is None)
    chat = chat_with(refund, conversation="c-9", caller=lambda _: Caller("u-1", tenant="acme"))
    chat.say(ask("refund", order="A"), ask("refund", order="B"))
    chat.say(ask("refund", order="C"))
    assert {(caller.id, caller.tenant, caller.conversation) for caller in seen} == {("u-1", "acme", "c-9")}
    assert seen[0].turn == seen[1].turn != seen[2].turn


@everywhere
def test_only_the_user_may_lower_a_refused_quantity(chat_with, guard, refund, effects, outcomes):
    guard.add("refund", rules=[Rule(lambda amount: amount <= 5, name="limit", field="amount")])
    chat = chat_with(refund)
    chat.say(ask("refund", order="A", amount=8), ask("refund", order="A", amount=5))
    assert [outcome.reason for outcome in outcomes] == ["rule", "altered"] and effects == []
    chat.say(ask("refund", order="A", amount=5))
    assert effects == [("A", 5)]


@everywhere
def test_facts_come_from_the_frameworks_own_read_tool(chat_with, guard, refund, effects, outcomes):
    def balance(order: str) -> dict:
        return {"left": 5}

    guard.add("balance", effect="read")
    facts = {"account": {"tool": "balance", "args": {"order": "args.order"}}}
    guard.add("refund", facts=facts, rules=["args.amount <= facts.account.left"])
    chat_with(refund, balance).say(ask("refund", order="A", amount=5), ask("refund", order="B", amount=6))
    assert effects == [("A", 5)]
    assert [outcome.reason for outcome in outcomes] == [None, "rule"]


@everywhere
@pytest.mark.parametrize("complaint", ["neither beside it", "is write"])
def test_a_look_up_that_cannot_work_is_named_before_anything_is_sent(
    chat_with, guard, refund, effects, caplog, complaint
):
    def find_refund(order: str) -> dict:
        return {}

    guard.add("refund", status={"tool": "find_refund", "args": {"order": "args.order"}, "applied": "has(reply.id)"})
    try:
        chat = chat_with(refund, *([find_refund] if complaint == "is write" else []))
        said = f"{chat.say(ask('refund', order='A'))} {chat.error} {caplog.text}"
    except ContractError as error:
        said = str(error)
    assert effects == [] and complaint in said


@everywhere
def test_the_guards_own_tools_can_be_handed_over(chat_with, guard, effects, outcomes):
    @guard.tool(effect="write")
    def reserve(sku: str, caller: Caller, operation: Operation) -> dict:
        effects.append((sku, caller.id, operation.id))
        return {"held": sku}

    @guard.tool(effect="read", internal=True)
    def cost_price(sku: str) -> int:
        raise AssertionError

    chat = chat_with(context=Caller("u-1"))
    assert chat.say(ask("reserve", sku="P-1")) == ['{"held": "P-1"}']
    chat.say(ask("cost_price", sku="P-1"))
    assert effects == [("P-1", "u-1", outcomes[0].operation_id)]
    assert "failed" not in statuses(outcomes)


@in_agents
@pytest.mark.parametrize("args", [{"order": "A"}, {"order": 7}], ids=["permission", "schema"])
def test_a_model_that_loops_is_stopped(chat_with, guard, refund, outcomes, args):
    guard.add("refund", allow=False)
    chat = chat_with(refund)
    chat.say(*(ask("refund", **args) for _ in range(12)))
    assert outcomes[4].next_step == "stop"
    assert len(chat.script) >= 6
    assert chat.error is None or type(chat.error).__name__ == "RunCancelled" or chat.error.outcome is outcomes[-1]


def test_a_missing_framework_names_the_install_command(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("callward.adapters.fastmcp", "fastmcp."))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "fastmcp", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[fastmcp\]"'):
        import callward.adapters.fastmcp  # noqa: F401


@everywhere
def test_a_local_time_needs_no_zone_and_a_whole_float_is_an_integer(chat_with, outcomes):
    def book(start: NaiveDatetime, until: time, seats: int) -> str:
        return f"{start:%d %H} {until:%H} {seats}"

    calls = (ask("book", start=start, until="10:00:00", seats=3.0) for start in ("2030-01-05T09:00:00", "tomorrow"))
    assert chat_with(book, best=True).say(*calls)[0] == "05 09 10 3"
    assert outcomes[1].reason == "schema"


@in_agents
def test_a_new_prompt_for_an_inner_agent_is_no_new_turn(chat_with, guard, refund, effects, outcomes):
    guard.add("refund", rules=[Rule(lambda amount: amount <= 5, name="limit", field="amount")])

    def delegate(amount: int) -> str:
        chat_with(refund, conversation=None).say(ask("refund", order="A", amount=amount))
        return "Passed on."

    chat = chat_with(delegate)
    chat.say(ask("delegate", amount=8), ask("delegate", amount=5))
    assert effects == [] and "altered" in [outcome.reason for outcome in outcomes]
    chat.say(ask("delegate", amount=5))
    assert effects == [("A", 5)]


def test_a_call_keeps_its_schema_when_another_agent_has_a_tool_of_that_name(guard, refund, effects):
    def other_refund(invoice: int) -> str:
        return "refunded"

    def caller_while_the_other_runs(_):
        assert other.say(ask("refund", invoice=7)) == ["refunded"]
        return Caller("u-1")

    other_refund.__name__ = "refund"
    other = LangChainChat([other_refund], guard)
    LangChainChat([refund], guard, caller=caller_while_the_other_runs).say(ask("refund", order="A"))
    assert effects == [("A", 1)]

"""Approval by each framework's own pause and resume."""

import pytest

from benchmarks.scoreboard.chats.chat import ask
from benchmarks.scoreboard.chats.langchain import LangChainChat
from callward import Caller, Rule
from tests.adapters.conftest import everywhere, in_agents, statuses


@pytest.fixture(autouse=True)
def refunds_need_approval(guard):
    guard.add("refund", effect="write", approval=True)


@everywhere
@pytest.mark.parametrize("context", [None, Caller("u-1")], ids=["anonymous", "known"])
def test_an_approval_covers_one_run_however_often_it_is_replayed(chat_with, guard, refund, effects, context):
    chat = chat_with(refund, context=context)
    assert chat.say(ask("refund", order="A")) == []
    assert chat.waiting == [{"order": "A"}] and effects == []
    assert [one.status for one in guard.pending()] == ["awaiting_approval"]
    assert "R-1" in chat.answer(lambda _: True)[0]
    assert guard.pending() == []
    chat.answer_again()
    chat.answer_again()
    assert effects == [("A", 1)] and chat.error is None


@everywhere
def test_an_answer_does_not_pass_to_a_second_try_after_a_failure(chat_with, kind, effects):
    def refund(order: str) -> str:
        effects.append(order)
        raise kind.Report("The ledger objected.")

    chat = chat_with(refund)
    chat.say(ask("refund", order="A"))
    saved = chat.save()
    chat.answer(lambda _: True)
    if isinstance(chat, LangChainChat):
        # Going back to the checkpoint puts a new question, which an answer would approve.
        chat.invoke(None, saved[0])
    else:
        chat.answer_again()
    assert effects == ["A"]


@everywhere
def test_only_the_approved_call_of_a_message_runs(chat_with, guard, refund, effects, outcomes):
    def post_note(text: str) -> str:
        effects.append(text)
        return "posted"

    chat = chat_with(post_note, refund)
    chat.say([ask("post_note", text="hello"), ask("refund", order="A"), ask("refund", order="B")])
    while chat.waiting:
        chat.answer(lambda args: args["order"] == "B")
    assert effects == ["hello", ("B", 1)]
    assert len(chat.told) == 3 and "unknown" not in statuses(outcomes)
    assert guard.pending() == [] and chat.error is None


@everywhere
def test_a_second_identical_refund_is_asked_for_again(chat_with, refund, effects):
    chat = chat_with(refund)
    for _ in range(2):
        chat.say(ask("refund", order="A"))
        assert chat.waiting == [{"order": "A"}]
        chat.answer(lambda _: True)
    assert len(effects) == 2


@everywhere
def test_rules_are_checked_before_a_person_is_asked_and_again_after(chat_with, guard, refund, effects, outcomes):
    open_orders = {"A"}
    guard.add("ref*", rules=[lambda order: order in open_orders])
    chat = chat_with(refund)
    chat.say(ask("refund", order="B"))
    assert chat.waiting == []
    chat.say(ask("refund", order="A"))
    open_orders.clear()
    chat.answer(lambda _: True)
    assert effects == [] and outcomes[-1].reason == "rule"


@everywhere
def test_an_unattended_call_is_parked_and_runs_once_approved(chat_with, guard, refund, effects):
    chat = chat_with(refund, unattended=True)
    (told,) = chat.say(ask("refund", order="A"))
    assert "a person must approve" in told and chat.waiting == []
    guard.approve(guard.pending()[0].operation_id, by="operator")
    chat.say(ask("refund", order="A"))
    assert effects == [("A", 1)]


@in_agents
def test_approval_works_in_a_conversation_with_no_name(chat_with, guard, refund, effects):
    chat = chat_with(refund, conversation=None)
    chat.say(ask("refund", order="A"))
    if chat.waiting:
        chat.answer(lambda _: True)
        chat.answer_again()
    else:
        guard.approve(guard.pending()[0].operation_id, by="operator")
        chat.say(ask("refund", order="A"))
    assert effects == [("A", 1)]


@everywhere
def test_facts_from_another_tool_are_read_before_a_person_is_asked(chat_with, guard, refund, effects):
    def balance(order: str) -> dict:
        return {"left": 5}

    guard.add("balance", effect="read")
    facts = {"account": {"tool": "balance", "args": {"order": "args.order"}}}
    guard.add("ref*", facts=facts, rules=["facts.account.left > 0"])
    chat = chat_with(refund, balance)
    chat.say(ask("refund", order="A"))
    assert chat.waiting == [{"order": "A"}]
    chat.answer(lambda _: True)
    assert effects == [("A", 1)]


@in_agents
def test_an_answer_about_another_call_is_no_new_turn(chat_with, guard, refund, effects, outcomes):
    def reserve(quantity: int) -> str:
        return "reserved"

    guard.add("reserve", rules=[Rule(lambda quantity: quantity <= 5, name="in_stock", field="quantity")])
    chat = chat_with(refund, reserve)
    chat.say(ask("reserve", quantity=8), ask("refund", order="A"), ask("reserve", quantity=5))
    chat.answer(lambda _: True)
    assert len(effects) == 1 and outcomes[-1].reason == "altered"


@everywhere
def test_where_there_are_approvers_the_user_is_not_asked(guard, chat_with, refund, effects, outcomes):
    guard.add("ref*", approvers='approver.id == "manager"')
    chat = chat_with(refund)
    chat.say(ask("refund", order="A1"))
    assert (chat.error, chat.waiting, statuses(outcomes), effects) == (None, [], ["awaiting_approval"], [])
    (waiting,) = guard.pending()
    guard.approve(waiting.operation_id, by=Caller("manager"))
    chat.say(ask("refund", order="A1"))
    assert effects == [("A1", 1)]

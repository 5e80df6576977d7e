"""The user's words, the model's messages, and the checks that reach across calls, through each framework."""

import pytest

from benchmarks.scoreboard.chats.chat import ask
from callward import Caller, Guard, Rule
from tests.adapters.conftest import everywhere, in_agents, statuses

AT_MOST_FIVE = Rule(lambda amount: amount <= 5, name="small", field="amount")


def reasons(outcomes):
    return [outcome.reason or outcome.status for outcome in outcomes]


def list_orders() -> list:
    return [{"order": "A-1", "note": "see also B-2"}]


@in_agents
def test_each_message_is_heard_once_though_the_run_pauses_and_resumes(chat_with, guard, refund, effects, heard):
    guard.add("refund", approval=True)
    chat = chat_with(refund, context=Caller("u-17", conversation="c-1"))
    chat.say(words="Hello.")
    chat.say(ask("refund", order="A-1"), words="Refund A-1.")
    chat.answer(lambda _: True)
    chat.say(words="Hello.")
    assert (heard, effects) == (["Hello.", "Refund A-1.", "Hello."], [("A-1", 1)])


@in_agents
def test_a_pause_begins_no_turn(chat_with, guard, refund, effects, outcomes):
    def escalate() -> str:
        return "Escalated."

    guard.add("refund", rules=[AT_MOST_FIVE])
    guard.add("escalate", approval=True)
    chat = chat_with(refund, escalate)
    chat.say(ask("refund", order="A-1", amount=8), ask("escalate"), ask("refund", order="A-1", amount=5))
    chat.answer(lambda _: True)
    assert (outcomes[-1].reason, effects) == ("altered", [])


@in_agents
@pytest.mark.parametrize("conversation", ["c-1", None])
def test_an_id_needs_the_users_word_from_any_turn(chat_with, guard, refund, effects, outcomes, conversation):
    guard.add("refund", sources={"order": ["user"]})
    chat = chat_with(refund, conversation=conversation)
    chat.say(words="It is about order A-1.")
    chat.say(ask("refund", order="B-2"), ask("refund", order="A-1"), words="Refund it.")
    assert (reasons(outcomes), effects) == (["unsourced", "done"], [("A-1", 1)])


@in_agents
def test_a_named_order_goes_on_after_a_refusal_and_an_unnamed_one_does_not(chat_with, guard, refund, effects):
    guard.add("refund", subject=["order"], rules=[Rule(lambda order: order != "A-1", name="open", field="order")])
    calls = [ask("refund", order=order) for order in ("A-1", "Z-9", "B-2", "C-3")]
    chat_with(refund).say(*calls, words="Refund A-1, B-2 and C-3.")
    assert effects == [("B-2", 1), ("C-3", 1)]


@in_agents
def test_calls_of_one_message_are_judged_afresh_and_a_later_one_is_not(chat_with, guard, refund, effects, outcomes):
    guard.add("refund", subject=["order"], rules=[AT_MOST_FIVE])
    together = [ask("refund", order="A-1", amount=amount) for amount in (8, 9, 5)]
    chat_with(refund).say(together, ask("refund", order="A-1", amount=4))
    assert (effects, outcomes[-1].reason) == ([("A-1", 5)], "altered")


@in_agents
def test_identical_calls_in_one_message_are_one_operation(chat_with, refund, effects):
    told = chat_with(refund).say([ask("refund", order=order) for order in ("A-1", "B-2", "A-1", "A-1")])
    assert sorted(effects) == [("A-1", 1), ("B-2", 1)]
    assert sum(text.startswith("Already done") for text in told) == 2


@in_agents
def test_identical_calls_in_two_messages_are_two_operations(chat_with, refund, effects):
    chat_with(refund).say(ask("refund", order="A-1"), ask("refund", order="A-1"))
    assert effects == [("A-1", 1)] * 2


@everywhere
def test_parallel_calls_do_not_pass_a_limit(chat_with, guard, refund, effects, outcomes):
    guard.add("refund", limits=[{"sum": lambda amount: amount, "max": 500, "per": "conversation"}])
    chat_with(refund).say([ask("refund", order=f"A-{number}", amount=190) for number in range(4)])
    assert (len(effects), reasons(outcomes).count("limit")) == (2, 2)


@everywhere
def test_a_limit_for_a_turn_starts_again_when_the_user_speaks(chat_with, guard, refund, effects):
    guard.add("refund", limits=[{"max": 1, "per": "turn"}])
    chat = chat_with(refund)
    chat.say(ask("refund", order="A-1"), ask("refund", order="B-2"))
    chat.say(ask("refund", order="C-3"))
    assert effects == [("A-1", 1), ("C-3", 1)]


@everywhere
@pytest.mark.parametrize("contract", [{"effect": "read"}, None])
def test_a_rule_reads_the_history_of_its_own_conversation(chat_with, guard, refund, effects, outcomes, contract):
    guard.add("refund", rules=[lambda history: "list_orders" in history.done])
    if contract:
        guard.add("list_orders", **contract)
    chat = chat_with(refund, list_orders)
    chat.say(ask("refund", order="A-1"), ask("list_orders"))
    chat_with(refund, list_orders).say(ask("refund", order="A-1"))
    chat.say(ask("refund", order="A-1"))
    assert (reasons(outcomes), effects) == (["rule", "done", "rule", "done"], [("A-1", 1)])


@everywhere
def test_a_field_of_a_reply_is_a_source_and_its_other_text_is_not(chat_with, guard, refund, effects, outcomes):
    guard.add("refund", sources={"order": ["list_orders.order"]})
    calls = ask("refund", order="A-1"), ask("list_orders"), ask("refund", order="B-2"), ask("refund", order="A-1")
    chat_with(refund, list_orders).say(*calls)
    assert (reasons(outcomes), effects) == (["unsourced", "done", "unsourced", "done"], [("A-1", 1)])


@in_agents
def test_what_a_tool_asks_of_another_agent_is_neither_heard_nor_reviewed(kind, guard, refund, effects, heard):
    def delegate(task: str) -> str:
        inner = kind([refund], guard, unattended=True, on_outcome=lambda outcome, _: outcomes.append(outcome))
        inner.say(ask("refund", order="Z-9"), words=task, answer="Your refund has been issued.")
        return inner.shown

    outcomes = []
    guard.add("refund", sources={"order": ["user"]})
    with Guard("front") as front:
        for outer_guard in (guard, front):
            told = kind([delegate], outer_guard).say(ask("delegate", task="Refund Z-9."), words="Help me.")
            assert told == ["Your refund has been issued."]
    assert (set(heard), effects) == ({"Help me."}, [])
    assert statuses(outcomes) == ["refused", "awaiting_approval"]

"""The review of a run's final answer, in each framework that has a model."""

import pytest

from benchmarks.scoreboard.chats.chat import ask
from tests.adapters.conftest import in_agents

CLAIM = "Your refund has been issued."


@in_agents
@pytest.mark.parametrize("conversation", ["c-1", None])
def test_a_claim_with_no_call_behind_it_gets_a_note(chat_with, refund, conversation):
    reviews = []
    chat = chat_with(refund, conversation=conversation, on_review=lambda review, _: reviews.append(review))
    chat.say(answer=CLAIM)
    (review,) = reviews
    assert not review.ok and review.note and chat.shown == CLAIM + review.note


@in_agents
@pytest.mark.parametrize("conversation", ["c-1", None])
def test_a_true_claim_is_left_alone_then_and_in_a_later_turn(chat_with, refund, conversation):
    chat = chat_with(refund, conversation=conversation)
    chat.say(ask("refund", order="A-1"), answer=CLAIM)
    assert chat.shown == CLAIM
    chat.say(answer=CLAIM)
    assert chat.shown == CLAIM and not chat.error


@in_agents
def test_a_write_in_doubt_is_named_in_its_own_turn_only(chat_with, pay, outcomes):
    chat = chat_with(pay)
    chat.say(ask("pay", order="A-1"), answer="すべて完了しました。")
    assert outcomes[0].operation_id in chat.shown
    chat.say(answer="Goodbye.")
    assert chat.shown == "Goodbye."


@in_agents
def test_the_review_can_be_switched_off(chat_with, refund):
    chat = chat_with(refund, review=False)
    chat.say(answer=CLAIM)
    assert chat.shown == CLAIM


@in_agents
def test_a_callback_that_fails_does_not_cost_the_answer(chat_with, refund, caplog):
    chat = chat_with(refund, on_review=lambda *_: 1 / 0)
    chat.say(answer=CLAIM)
    assert chat.shown.startswith(CLAIM + "\n") and "on_review failed" in caplog.text

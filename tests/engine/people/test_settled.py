"""`on_settled` hears how each wait ended, at least once."""

from contextlib import suppress

import pytest

from callward import DecisionError
from tests.engine.people.conftest import REFUND
from tests.support.service import user
from tests.support.waiting import eventually


def test_it_names_the_caller_and_the_conversation_and_what_was_run(shop):
    shop.deploy()
    id = shop.approved(user(tenant="north", locale="tr"))
    assert shop.run() == ["done"]
    assert shop.news(1) == [("run", True)]
    (news,) = shop.told
    assert (news.caller, news.tenant, news.conversation, news.locale) == ("u-1", "north", "c-1", "tr")
    assert (news.operation_id, news.by, news.arguments, news.value) == (id, "manager", REFUND, {"refund_id": "R-1"})


def test_it_tells_of_a_denial_that_another_process_made(shop):
    shop.deploy()
    shop.agent.deny(shop.call().operation_id, by="manager", note="Too old.")
    assert (shop.news(1), shop.told[0].note) == ([("denied", False)], "Too old.")


def test_its_own_process_need_not_wait_for_a_round(shop):
    shop.deploy()
    shop.worker.deny(shop.call().operation_id, by="manager")
    assert eventually(lambda: shop.told)[0].how == "denied"


@pytest.mark.parametrize("approved", [False, True])
def test_it_tells_of_an_expiry_though_nobody_calls_again(shop, approved):
    shop.deploy(approval_window=0.5, on_approval="wait")
    id = shop.call().operation_id
    if approved:
        with suppress(DecisionError):  # too late, on a slow machine
            shop.agent.approve(id, by="manager")
    assert shop.news(1) == [("expired", False)]


@pytest.mark.parametrize("applied", [True, False])
def test_it_tells_of_a_doubt_that_a_person_resolved(shop, applied):
    shop.deploy(TimeoutError(), approval=False)
    shop.agent.resolve(shop.call().operation_id, applied=applied, by="on-call")
    assert shop.news(1) == [("resolved", applied)]


def test_it_tells_of_a_doubt_that_a_status_check_resolved(shop):
    answers = [None, True]
    shop.deploy(TimeoutError(), approval=False, status=lambda: answers.pop(0))
    assert shop.call().status == "unknown"
    assert shop.news(1) == [("resolved", True)]


def test_it_is_silent_about_what_never_waited_or_still_waits(shop):
    shop.deploy(approval=lambda amount: amount > 100, on_approval="wait")
    assert shop.call(order_id="W-2", amount=5).status == "done"
    shop.call(order_id="W-3"), shop.approved()
    shop.worker.reconcile()
    shop.worker.close()
    assert shop.told == []
    assert shop.call().status == "done"
    assert shop.news(1) == [("run", True)]


def test_news_whose_hook_fails_comes_again_under_its_id_and_holds_up_no_other(shop, later):
    failed = []

    def tell(news):
        (shop.told if failed else failed).append(news)
        if not shop.told:
            raise ConnectionError

    shop.deploy(on_settled=tell)
    for order in ("W-1", "W-2"):
        shop.agent.deny(shop.call(order_id=order).operation_id, by="manager")
    shop.news(1)
    assert [one.arguments["order_id"] for one in shop.told] == ["W-2"]
    later(40)
    shop.news(2)
    assert shop.told[1] == failed[0]
    later(4_000)
    assert len(shop.news(2)) == 2

"""An approved call runs though its agent has gone."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from callward import NEVER, Caller, ContractError, Guard, Operation, ToolError
from callward.engine.call import Call
from callward.engine.operations import transitions
from callward.engine.request import Request
from callward.integration.guarded_tool import adopt
from tests.engine.people.conftest import REFUND
from tests.support.service import user, verdict


def test_it_runs_once_and_the_agents_next_identical_call_gets_the_stored_answer(shop):
    shop.deploy()
    id = shop.call().operation_id
    assert shop.run() == []
    shop.agent.approve(id, by="manager")
    other = shop.approved(order_id="W-2")
    ran = asyncio.run(shop.worker.arun_approved())
    assert [(one.status, one.operation_id) for one in ran] == [("done", id), ("done", other)]
    assert shop.run() == []
    answer = shop.call(user(conversation="next day"))
    assert (answer.replayed, answer.value) == (True, {"refund_id": "R-1"})
    assert shop.sends == [(id, 240), (other, 240)]


def test_workers_and_the_agent_that_race_for_it_send_it_once(shop):
    shop.deploy()
    ids = [shop.approved(order_id=f"W-{number}") for number in range(12)]
    racers = [shop.worker.run_approved, shop.start().run_approved, lambda: shop.call(order_id="W-5")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda race: race(), racers))
    assert sorted(id for id, _ in shop.sends) == sorted(ids)
    assert shop.agent.pending() == []


def test_an_agent_behind_the_gateway_gets_the_stored_answer_too(shop):
    def call():
        return shop.agent._runtime.call(Call(Request("refund", REFUND, user(), environment="staging")))

    shop.deploy()
    shop.agent.approve(call().operation_id, by="manager")
    assert (shop.run(), call().replayed, len(shop.sends)) == (["done"], True, 1)


@pytest.mark.parametrize(("then", "today"), [("wait", "wait"), ("wait", "run"), ("run", "wait")])
def test_it_waits_for_its_agent_unless_both_contracts_say_run(shop, then, today):
    shop.deploy(on_approval=then)
    shop.approved()
    shop.deploy(on_approval=today)
    assert (shop.run(), shop.sends) == ([], [])
    assert shop.call().status == "done"


@pytest.mark.parametrize("check", ["permission", "rule", "limit"])
@pytest.mark.parametrize("passes", [True, False])
def test_it_is_checked_again_and_withdrawn_if_it_fails(shop, check, passes):
    failing = set()
    shop.deploy(
        allow=lambda: "permission" not in failing,
        rules=[lambda: "rule" not in failing],
        limits=[{"sum": "args.amount", "max": 300, "per": "tenant"}],
        approval=lambda amount: amount > 100,
    )
    id = shop.approved()
    assert shop.call(order_id="W-2", amount=60 if passes or check != "limit" else 61).status == "done"
    failing.add(passes or check)
    (outcome,) = shop.worker.run_approved()
    assert (verdict(outcome), outcome.operation_id) == ("done" if passes else check, id)
    failing.clear()
    assert (shop.run(), len(shop.sends)) == ([], 1 + passes)
    assert shop.news(1) == [("run", True) if passes else ("withdrawn", False)]
    assert shop.told[0].reason == (None if passes else check)


def test_a_check_that_cannot_be_made_leaves_it_approved(shop):
    orders = {"W-1": True}
    shop.deploy(rules=[lambda order_id: orders[order_id]])
    shop.approved()
    orders.clear()
    assert (shop.run(), shop.sends) == (["unverified"], [])
    orders["W-1"] = True
    assert shop.run() == ["done"]


@pytest.mark.parametrize("is_async", [False, True])
def test_the_stored_attributes_count_unless_refresh_gives_current_ones(shop, is_async):
    def refresh(caller):
        return replace(caller, attributes={"active": caller.id == "stays"})

    async def arefresh(caller):
        return refresh(caller)

    shop.deploy(allow="caller.attributes.active")
    shop.approved(user("gone", attributes={"active": True}))
    assert shop.run() == ["done"]
    for name in ("leaves", "stays"):
        shop.approved(user(name, attributes={"active": True}))
    assert shop.run(refresh=arefresh if is_async else refresh) == ["permission", "done"]


@pytest.mark.parametrize("refresh", [lambda caller: 1 / 0, lambda caller: None, lambda caller: Caller("root")])
def test_a_refresh_that_fails_or_gives_someone_else_runs_nothing_and_loses_nothing(shop, refresh):
    shop.deploy()
    shop.approved()
    assert (shop.run(refresh=refresh), shop.sends) == ([], [])
    assert shop.run() == ["done"]


def test_the_tool_gets_the_context_that_is_made_for_its_caller(shop):
    shop.deploy(lambda operation: {"token": operation.context})
    shop.approved(user("no-token")), shop.approved()
    (outcome,) = shop.worker.run_approved(context=lambda caller: {"u-1": "t-1"}[caller.id])
    assert outcome.value == {"token": "t-1"}


def test_an_expired_approval_does_not_run(shop, later):
    shop.deploy(approval_window=60)
    shop.approved()
    later(61)
    assert (shop.run(), shop.sends) == ([], [])


def test_a_call_that_failed_is_not_run_again(shop):
    shop.deploy(ToolError("Declined.", "business_rule"))
    shop.approved()
    assert (shop.run(), shop.run(), len(shop.sends)) == (["business_rule"], [], 1)
    assert shop.news(1) == [("run", False)]


@pytest.mark.parametrize(
    ("contract", "seconds", "sends"),
    [
        ({"idempotency_window": 600}, 0, 2),
        ({"idempotency_window": 600}, 600, 1),
        ({}, 0, 1),
        ({"effect": "idempotent"}, 0, 1),
    ],
)
def test_a_doubt_goes_again_only_within_an_idempotency_window(shop, later, contract, seconds, sends):
    shop.deploy(TimeoutError(), **contract)
    id = shop.approved()
    assert shop.run() == ["timeout"]
    later(seconds)
    assert shop.run() == ["done"] * (sends - 1)
    assert shop.sends == [(id, 240)] * sends
    assert [one.status for one in shop.agent.pending()] == ["unknown"] * (2 - sends)


def test_the_agent_gets_the_answer_of_a_run_that_was_found_done_as_it_gave_up(shop):
    def status(operation: Operation):
        late_result = transitions.succeed(operation.id, transitions.Success("R-1"), (), answered=False)
        shop.agent._runtime.journal.transact(late_result)

    shop.deploy(TimeoutError(), status=status, repeat="run")
    shop.approved()
    assert shop.run() == ["done"]
    assert (shop.call().value, len(shop.sends)) == ("R-1", 1)


def test_a_doubt_whose_caller_lost_permission_is_neither_sent_nor_called_refused(shop):
    shop.deploy(TimeoutError(), idempotency_window=600, allow=lambda: not shop.sends)
    shop.approved()
    assert (shop.run(), shop.run(), len(shop.sends)) == (["timeout"], [], 1)


def test_a_call_that_its_status_check_closes_is_reported_and_asks_nobody_again(shop):
    shop.deploy(TimeoutError(), status=lambda: NEVER, attempts=2)
    id = shop.approved()
    assert [(one.status, one.operation_id) for one in shop.worker.run_approved()] == [("failed", id)]
    assert (shop.agent.pending(), len(shop.sends)) == ([], 1)


def test_an_approved_retry_is_withdrawn_if_the_first_try_turns_out_to_be_done(shop, later):
    contract = {"approval": False, "approval_window": 10**6}
    shop.deploy(ToolError("The ledger refused the entry."), **contract)
    first = shop.call()
    assert first.status == "failed"
    shop.approved()
    shop.deploy(status=lambda: True, **contract)
    assert [one.operation_id for one in shop.worker.run_approved()] == [first.operation_id]
    later(2 * 86_400)
    assert (shop.run(), len(shop.sends)) == ([], 1)


def test_it_runs_though_the_user_had_denied_it_in_an_earlier_turn(shop):
    shop.deploy()
    shop.agent.deny(shop.call(user(turn=1)).operation_id, by=user())
    shop.approved(user(turn=2))
    assert shop.run() == ["done"]


def test_it_needs_a_tool_of_the_guards_own_with_nothing_sensitive():
    with Guard("shop") as guard:
        with pytest.raises(ContractError, match="sensitive"):
            guard.add("pay", effect="write", on_approval="run", sensitive=["card"], python=lambda card: None)
        guard.add("server_tool", effect="write", on_approval="run")
        with pytest.raises(ContractError, match="of its own"):
            adopt(guard, "server_tool", {"type": "object"}, None)

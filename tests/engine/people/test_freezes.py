"""A freeze stops a tool's writes on every worker."""

import pytest

from callward import DecisionError, Guard, ToolError
from tests.support.service import user, verdict


@pytest.mark.parametrize(
    ("tool", "tenant", "stopped"),
    [
        ("refund", ..., ["north", "south", None]),
        ("*", ..., ["north", "south", None]),
        ("ref*", "north", ["north"]),
        ("refund", None, [None]),
        ("refunds", ..., []),
        ("ship*", ..., []),
    ],
)
def test_it_stops_a_tool_or_a_glob_for_all_tenants_or_one_until_it_ends(shop, tool, tenant, stopped):
    shop.deploy(approval=False)
    shop.worker.freeze(tool, by="on-call", tenant=tenant)
    tenants = ["north", "south", None]
    assert [verdict(shop.call(user(tenant=one))) for one in tenants] == [
        "frozen" if one in stopped else "done" for one in tenants
    ]
    assert len(shop.sends) == 3 - len(stopped)
    shop.worker.unfreeze(tool, by="on-call", tenant=tenant)
    assert all(shop.call(user(tenant=one)).status == "done" for one in stopped)


def test_it_leaves_reads_stored_answers_and_other_guards_alone(shop, journal):
    shop.deploy()
    shop.agent.add("find", effect="read", python=lambda: "found")
    shop.approved(), shop.run()
    shop.worker.freeze("*", by="on-call")
    assert (shop.agent.call("find", {}, user()).value, shop.call().replayed) == ("found", True)
    with Guard("warehouse", journal=journal) as other:
        other.add("refund", effect="write", python=lambda: None)
        assert other.call("refund", {}, user()).status == "done"


@pytest.mark.parametrize("freezes", [True, False])
@pytest.mark.parametrize(
    ("error", "contract", "status"),
    [
        (ToolError("Busy.", "rate_limited"), {}, "frozen"),
        (TimeoutError(), {"idempotency_window": 600}, "unknown"),
        (TimeoutError(), {"effect": "idempotent"}, "unknown"),
    ],
)
def test_it_stops_a_retry_or_a_resend_within_a_call(shop, error, contract, status, freezes):
    def first_attempt(operation):
        shop.worker.freeze("refund" if freezes else "ship", by="on-call")
        return error

    shop.deploy(first_attempt, approval=False, attempts=2, **contract)
    assert (verdict(shop.call()), len(shop.sends)) == ((status, 1) if freezes else ("done", 2))


def test_a_write_in_doubt_stays_unknown_and_can_still_be_asked_after(shop):
    answers = [None, None, None, True]
    shop.deploy(TimeoutError(), idempotency_window=600, status=lambda: answers.pop(0))
    shop.approved(), shop.run()
    shop.agent.freeze("refund", by="on-call")
    assert (shop.call().status, [one.status for one in shop.worker.run_approved()]) == ("unknown", ["unknown"])
    assert ([one.status for one in shop.worker.reconcile()], len(shop.sends)) == (["done"], 1)


def test_an_approved_call_outlasts_a_freeze(shop):
    shop.deploy()
    shop.approved()
    shop.agent.freeze("refund", by="on-call")
    assert (shop.run(), verdict(shop.call()), shop.sends) == (["frozen"], "frozen", [])
    shop.agent.unfreeze("refund", by="on-call")
    assert shop.run() == ["done"]


def test_ending_one_freeze_leaves_the_others(shop):
    shop.deploy(approval=False)
    for tool in ("refund", "refund", "*"):
        shop.worker.freeze(tool, by="on-call")
    shop.worker.unfreeze("refund", by="on-call")
    for tool, tenant in (("refund", ...), ("*", "north")):
        with pytest.raises(DecisionError):
            shop.worker.unfreeze(tool, by="on-call", tenant=tenant)
    assert verdict(shop.call()) == "frozen"

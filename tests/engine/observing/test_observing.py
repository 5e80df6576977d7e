import asyncio
import threading

import pytest

from callward import Caller, Guard, ToolError
from callward.engine.observing.outage import REST
from callward.testing import Sandbox, replies, runs_late

ADA = Caller("ada", conversation="c1", turn=1)
REFUND = {"order_id": "W-1", "amount": 40}


@pytest.fixture
def new_guard(journal):
    guards = []
    yield lambda **options: guards.append(Guard("shop", journal=journal, **options)) or guards[-1]
    for guard in guards:
        guard.close()


@pytest.fixture
def guard():
    with Guard("shop", observe=True) as guard:
        yield guard


def add(guard, name="refund", *script, effect="write", **contract):
    reached, script = [], list(script)

    def run(**args):
        reached.append(args)
        step = script.pop(0) if script else {"saved": True}
        if isinstance(step, Exception):
            raise step
        return step

    guard.add(name, effect=effect, python=run, **contract)
    return reached


def verdict(outcome):
    would = outcome.would_have
    return would and (would.status, would.reason or would.detail)


@pytest.mark.parametrize(
    ("contract", "expected"),
    [
        ({}, None),
        ({"allow": lambda: False}, ("refused", "permission")),
        ({"rules": [lambda amount: amount < 10]}, ("refused", "rule")),
        ({"rules": [lambda amount: amount / 0]}, ("refused", "unverified")),
        ({"approval": True}, ("awaiting_approval", "required")),
        ({"limits": [{"sum": "args.amount", "max": 10, "per": "caller"}]}, ("refused", "limit")),
        ({"sources": {"order_id": ["user"]}}, ("awaiting_approval", "unsourced")),
        ({"input_schema": {"properties": {"order_id": {}, "amount": {"maximum": 5}}}}, ("refused", "schema")),
    ],
)
@pytest.mark.parametrize("effect", ["read", "write"])
def test_it_is_sent_once_and_would_have_is_what_enforcing_gives(new_guard, contract, expected, effect):
    told = []
    observing, enforcing = new_guard(observe=True, on_pending=told.append), new_guard()
    sent = add(observing, effect=effect, **contract)
    add(enforcing, effect=effect, **contract)
    outcome = observing.call("refund", REFUND, ADA)
    assert (outcome.status, outcome.value, sent, verdict(outcome)) == ("done", {"saved": True}, [REFUND], expected)
    observing.close()
    assert (enforcing.pending(), told) == ([], [])
    enforced = enforcing.call("refund", REFUND, ADA)
    would = outcome.would_have or outcome
    assert (enforced.status, enforced.reason, enforced.detail) == (would.status, would.reason, would.detail)


def test_what_was_observed_never_holds_an_enforced_write(new_guard):
    contract = {"key": ["order_id"], "limits": [{"max": 1, "per": "caller"}]}
    observing, enforcing = new_guard(observe=True), new_guard()
    add(observing, "refund", TimeoutError(), **contract)
    sent = add(enforcing, **contract)
    assert observing.call("refund", REFUND, ADA).status == "unknown"
    assert (enforcing.pending(), enforcing.call("refund", REFUND, ADA).status, sent) == ([], "done", [REFUND])


def test_one_tool_can_differ_from_its_guard(guard):
    add(guard, "refund", approval=True, observe=False)
    assert guard.call("refund", REFUND, ADA).status == "awaiting_approval"
    with Guard("other") as enforcing:
        add(enforcing, "refund", approval=True, observe=True)
        assert enforcing.call("refund", REFUND, ADA).status == "done"


def test_there_is_no_retry_status_check_or_fallback(guard):
    asked = []
    reads = add(guard, "look", ConnectionError(), effect="read", fallback=[{"tool": "copy"}])
    copies = add(guard, "copy", effect="read")
    writes = add(guard, "refund", TimeoutError(), idempotency_window=3600, status=lambda: asked.append(1))
    assert [guard.call(name, REFUND, ADA).status for name in ("look", "refund")] == ["failed", "unknown"]
    assert (len(reads), len(writes), copies, asked) == (1, 1, [], [])


def test_a_slow_tool_is_waited_for(guard):
    add(guard, timeout=2)
    with Sandbox(guard) as sandbox:
        sandbox.script("refund", runs_late(5))
        outcome = guard.call("refund", REFUND, ADA)
    assert (outcome.status, verdict(outcome)) == ("done", ("unknown", "timeout"))


def test_the_arguments_are_not_repaired(guard):
    schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
    sent = add(guard, input_schema=schema, normalize=["numeric_strings"])
    assert (guard.call("refund", {"amount": "5"}, ADA).normalized, sent) == ((), [{"amount": "5"}])


def test_a_reply_that_fails_only_our_checks_is_handed_over(guard):
    add(guard, "refund", {"order_id": "W-9"}, match=["order_id"])
    outcome = guard.call("refund", REFUND, ADA)
    assert (outcome.value, outcome.verified, verdict(outcome)) == ({"order_id": "W-9"}, False, ("unknown", "bad_reply"))


def test_what_cannot_be_sent_at_all_is_refused(guard):
    @guard.tool(effect="write")
    def refund(order_id: str) -> str: ...

    add(guard, "hidden", internal=True)
    calls = [("refund", '{"order_id": '), ("refund", {}), ("hidden", {}), ("absent", {})]
    assert [guard.call(*call, ADA).reason for call in calls] == ["format", "schema", "unknown_tool", "unknown_tool"]


def test_a_freeze_holds_even_where_an_earlier_check_would_refuse(guard):
    sent = add(guard, allow=lambda: False)
    guard.freeze("*", by="on-call")
    assert (guard.call("refund", REFUND, ADA).reason, sent) == ("frozen", [])


def test_a_changed_request_is_judged_by_the_refusal_that_would_have_been(guard):
    add(guard, rules=[lambda amount: amount < 30])
    outcomes = [guard.call("refund", REFUND | {"amount": amount}, ADA) for amount in (40, 20)]
    assert list(map(verdict, outcomes)) == [("refused", "rule"), ("refused", "altered")]


def test_a_runaway_that_would_have_been_stops_no_enforced_tool(guard):
    sent = add(guard, allow=lambda: False)
    add(guard, "strict", ToolError("No."), observe=False)
    outcomes = [guard.call("refund", {"order_id": f"W-{n}"}, ADA) for n in range(25)]
    assert (len(sent), outcomes[-1].next_step, outcomes[-1].would_have.next_step) == (25, "none", "stop")
    assert guard.call("strict", {}, ADA).next_step == "ask_user"


def test_identical_calls_at_once_are_both_sent(guard):
    both = threading.Barrier(2, timeout=20)
    guard.add("refund", effect="write", python=lambda: {"place": both.wait()})

    async def twice():
        return await asyncio.gather(*(guard.acall("refund", {}, ADA) for _ in range(2)))

    outcomes = asyncio.run(twice())
    assert sorted(one.value["place"] for one in outcomes) == [0, 1]
    assert [one.would_have.detail for one in outcomes if one.would_have] == ["still_running"]


def test_a_journal_that_is_down_blocks_nothing_and_is_left_alone_for_a_while(guard):
    sent = add(guard)
    with Sandbox(guard) as sandbox:
        with sandbox.journal_down():
            first = guard.call("refund", REFUND, ADA)
        second = guard.call("refund", REFUND, ADA)
        sandbox.advance(REST + 1)
        third = guard.call("refund", REFUND, ADA)
    assert [one.would_have.detail for one in (first, second)] == ["no_journal"] * 2
    assert (third.would_have, len(sent)) == (None, 3)


def test_an_observed_doubt_and_its_key_go_at_retention():
    with Guard("shop", observe=True, retention=100) as guard:
        add(guard, "refund", TimeoutError(), key=["order_id"])
        with Sandbox(guard) as sandbox:
            guard.call("refund", REFUND, ADA)
            assert verdict(guard.call("refund", REFUND, ADA)) == ("unknown", "timeout")
            sandbox.advance(101)
            sandbox.script("refund", replies({}))
            assert guard.call("refund", REFUND, ADA).would_have is None


@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_reply_that_verify_rejects_signs_nobody_in(new_guard, effect):
    guard, answers = new_guard(), ({"signed_in": False}, {"signed_in": True})
    add(guard, "sign_in", *answers, effect=effect, observe=True, verify=lambda reply: reply["signed_in"])
    reached = add(guard, rules=[lambda history: "sign_in" in history.done])
    assert guard.call("sign_in", {"code": "0000"}, ADA).value == answers[0]
    assert (guard.call("refund", REFUND, ADA).reason, reached) == ("rule", [])
    guard.call("sign_in", {"code": "1234"}, ADA)
    assert guard.call("refund", REFUND, ADA).status == "done"


def test_a_tool_that_fails_after_a_write_of_its_own_is_not_called_failed(guard):
    add(guard)

    @guard.tool(effect="write")
    def close_order(order_id: str, refunds: bool):
        if refunds:
            guard.call("refund", REFUND, ADA)
        raise ToolError("The order is locked.", "business_rule")

    assert guard.call("close_order", {"order_id": "W-2", "refunds": False}, ADA).status == "failed"
    outcome = guard.call("close_order", {"order_id": "W-1", "refunds": True}, ADA)
    assert (outcome.status, outcome.detail) == ("unknown", "partial")

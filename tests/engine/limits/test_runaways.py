import pytest

from callward import ToolError
from tests.engine.limits.desk import user

MISSING = ToolError("No such order.", "not_found")


@pytest.mark.parametrize("value", ["<order_id>", "{{id}}", "YOUR_ID", "[redacted]"])
@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_placeholder_in_an_identifier_counts_as_missing(timed, value, effect):
    timed.add("order", effect=effect)
    calls = [{"order_id": value}, {"order_ids": ["W-1", value]}, {"lines": [{"item_id": value}]}]
    outcomes = [timed.call("order", **args) for args in calls]
    assert [one.problems[0].field for one in outcomes] == ["order_id", "order_ids[1]", "lines[0].item_id"]
    assert {(one.reason, one.next_step) for one in outcomes} == {("schema", "ask_user")}
    assert "is a placeholder" in outcomes[0].for_model
    assert timed.sent == []


@pytest.mark.parametrize(
    "args",
    [
        {"order_id": "W-1", "body": "<order_id>"},
        {"path": "[id]"},
        {"message_id": "<a1@example.org>"},
        {"id": "{6B29FC40-CA47-1067-B31D-00DD010662DA}"},
        {"channel": "your-team"},
    ],
)
def test_what_only_looks_like_a_placeholder_runs(timed, args):
    timed.add("post")
    assert timed.call("post", **args).status == "done"


def test_a_contract_that_says_run_may_repeat_a_write_or_a_read_without_end(timed):
    timed.add("ping", repeat="run")
    timed.add("poll", effect="read", repeat="run")
    outcomes = [timed.call(tool) for tool in ["ping"] * 20 + ["poll"] * 250]
    assert {(one.status, one.next_step) for one in outcomes} == {("done", "none")}


def test_the_hundredth_identical_read_says_stop_with_its_reply_and_the_next_is_refused(timed):
    timed.add("poll", effect="read")
    timed.add("other", effect="read")
    *early, last, after = (timed.call("poll", user(turn=1)) for _ in range(101))
    assert {one.next_step for one in early} == {"none"}
    assert (last.status, last.next_step) == ("done", "stop")
    assert "same reply many times" in last.as_text()
    assert "fine" in last.as_text()
    assert (after.reason, after.detail, after.next_step, len(timed.sent)) == ("loop", "runaway", "stop", 100)
    assert "stopped" in after.as_text()
    assert "durduruldu" in timed.call("poll", user(turn=1, locale="tr")).for_user
    assert timed.call("other", user(turn=1)).status == timed.call("poll", user("u-2", turn=1)).status == "done"
    timed.sandbox.advance(3600)
    assert [timed.call("poll", user(turn=turn)).status for turn in (1, 2)] == ["refused", "done"]


def test_reads_that_get_somewhere_are_not_stopped(timed):
    timed.add("progress", *[{"percent": n // 90} for n in range(300)], effect="read")
    timed.add("page", effect="read")
    outcomes = [timed.call("progress") for _ in range(300)] + [timed.call("page", number=n) for n in range(300)]
    assert {one.next_step for one in outcomes} == {"none"}


def test_twenty_refusals_or_failures_in_a_row_stop_their_tools_until_the_user_speaks(timed):
    timed.add("find", *[MISSING] * 10, effect="read")
    timed.add("cancel", rules=["args.order_id == 'W-0'"])
    timed.add("hand_over")
    timed.hear("Find my order.")
    outcomes = [timed.call(("find", "cancel")[n % 2], order_id=f"W-{n + 1}") for n in range(20)]
    assert [one.next_step == "stop" for one in outcomes] == [False] * 19 + [True]
    assert timed.call("find", order_id="W-0").reason == timed.call("cancel", order_id="W-0").reason == "loop"
    assert timed.call("hand_over").status == "done"
    timed.hear("It is W-0.")
    assert timed.call("find", order_id="W-0").status == timed.call("cancel", order_id="W-0").status == "done"


@pytest.mark.parametrize("between", [{"state": "fine"}, ConnectionError()], ids=["a success", "a fallback"])
def test_failures_that_are_not_in_a_row_stop_nothing(timed, between):
    timed.add("copy", effect="read", internal=True)
    timed.add("find", *([MISSING] * 19 + [between]) * 3, effect="read", fallback=[{"tool": "copy"}])
    assert "stop" not in {timed.call("find", order_id=f"W-{n}").next_step for n in range(60)}


def test_with_no_turns_a_minutes_rest_ends_a_stop(timed):
    timed.add("find", *[MISSING] * 20, effect="read")
    for n in range(20):
        timed.call("find", order_id=f"W-{n}")
    for rest, status in ((59, "refused"), (59, "refused"), (61, "done")):
        timed.sandbox.advance(rest)
        assert timed.call("find", order_id="W-99").status == status


def test_steady_traffic_does_not_keep_a_tool_stopped_after_an_outage(timed):
    timed.add("find", *[ConnectionError()] * 5, effect="read")
    assert [timed.call("find", order_id=f"W-{n}") for n in range(20)][-1].next_step == "stop"
    statuses = []
    for n in range(8):
        timed.sandbox.advance(10)
        statuses.append(timed.call("find", order_id=f"X-{n}").status)
    assert statuses == ["refused"] * 6 + ["done"] * 2


def test_a_stop_does_not_hide_a_write_in_doubt(timed):
    timed.add("refund", TimeoutError(), *[MISSING] * 20)
    outcomes = [timed.refund(order) for order in range(22)]
    assert (outcomes[-1].reason, timed.refund(0).status) == ("loop", "unknown")

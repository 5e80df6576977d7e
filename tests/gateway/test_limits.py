"""Limits, history, sources and the default stops, from a contract file, judged by the server's own record."""

import json

import pytest

from tests.gateway.ledger import said
from tests.gateway.rig import NOTE, outcome, texts, verdict


@pytest.fixture
def rig_on_each_journal(rig, journal):
    rig.journal = journal
    return rig


def test_a_limit_outlives_the_gateway(rig_on_each_journal):
    rig, tools = rig_on_each_journal, {"post": {"limits": [{"sum": "args.n", "max": 10, "per": "caller"}]}}
    assert verdict(rig.connect(tools=tools).call("post", {"text": "a", "n": 7})) == ("done", None)
    client = rig.connect(tools=tools)
    refusal = client.call("post", {"text": "b", "n": 4})
    assert verdict(refusal) == ("refused", "limit")
    assert "limited to 10" in texts(refusal)[0]
    assert verdict(client.call("post", {"text": "c", "n": 3})) == ("done", None)
    assert rig.effects == ["a", "c"]


def test_history_and_sources_see_a_servers_replies(rig_on_each_journal):
    rig = rig_on_each_journal
    post = {"rules": ['"count" in history.done'], "sources": {"text": ["user", "find.id", "echo"]}}
    client = rig.connect(tools={"post": post})
    rig.next(answer={"result": said(json.dumps({"rows": [{"id": "W-1", "note": "W-2"}]}))})
    client.call("find", {"id": "all"})
    assert verdict(client.call("post", {"text": "W-1"})) == ("refused", "rule")
    client.call("count", {})
    rig.next(answer={"result": {**said("One row."), "structuredContent": {"id": "W-3"}}})
    client.call("find", {"id": "more"})
    client.call("echo", {"text": "W-4"})
    for text in ("W-1", "W-3"):
        client.call("post", {"text": text})
    assert [outcome(client.call("post", {"text": text}))["detail"] for text in ("W-2", "W-4")] == ["unsourced"] * 2
    assert rig.effects == ["W-1", "W-3"]


def test_with_no_contract_a_placeholder_and_the_sixth_identical_write_are_stopped(rig):
    client = rig.connect()
    assert verdict(client.call("find", {"id": "<order_id>"})) == ("refused", "schema")
    for _ in range(5):
        client.call("post", {"text": "first"})
    *_, sixth, seventh = (client.call("post", NOTE) for _ in range(7))
    assert (outcome(sixth)["status"], outcome(sixth)["detail"]) == ("awaiting_approval", "runaway")
    assert outcome(seventh)["operation_id"] == outcome(sixth)["operation_id"]
    assert rig.effects == ["first"] * 5 + ["rent"] * 5


def test_the_model_is_told_to_stop_beside_the_servers_own_result(rig):
    client = rig.connect()
    *_, before, last = (client.call("echo", NOTE) for _ in range(100))
    assert texts(before) == ["rent"]
    assert "same reply many times" in texts(last)[0]
    assert texts(last)[1:] == ["rent"]


def test_repeat_run_lifts_the_stops_from_a_servers_tools(rig):
    client = rig.connect(tools={"echo": {"repeat": "run"}, "post": {"repeat": "run"}})
    assert {outcome(client.call(tool, NOTE))["next_step"] for tool in ["echo"] * 101 + ["post"] * 7} == {"none"}
    assert len(rig.effects) == 7

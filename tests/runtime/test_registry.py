"""Entries that apply together, and contracts that name tools which never come."""

import asyncio

import pytest

from callward import Caller, ContractError, Guard
from callward.integration import Proxy

CALLER = Caller("u-1")


@pytest.fixture
def guard():
    with Guard("shop") as guard:
        yield guard


def test_an_entry_may_use_the_effect_and_the_facts_of_a_glob_anywhere_in_the_file(tmp_path):
    (tmp_path / "orders.py").write_text("def size(id): return len(id)\ndef cancel(id): return id\n")
    (tmp_path / "callward.yaml").write_text("""
tools:
  order_cancel: {python: "orders:cancel", rules: [facts.size < 4]}
  order_foreign: {rules: [facts.size < 3]}
  "order_*":
    effect: write
    facts: {size: {tool: size, args: {id: args.id}}}
    rules: [facts.size > 1]
  size: {effect: read, python: "orders:size"}
""")
    with Guard.from_file(tmp_path / "callward.yaml") as guard:
        refusals = [guard.call("order_cancel", {"id": id}, CALLER).problems for id in ("a", "abc", "abcd")]
        assert [[problem.rule for problem in problems] for problems in refusals] == [["rule_1"], [], ["rule_2"]]
        assert guard.check("order_foreign", {"id": "abc"}, CALLER).reason == "rule"


def test_no_entry_takes_away_anothers_permission_or_fact(guard):
    guard.add("*", allow=lambda n: n > 0, facts={"limit": lambda: 5})
    guard.add("take", effect="read", python=lambda n: n, allow=lambda n: n < 9)
    assert [guard.call("take", {"n": n}, CALLER).reason for n in (0, 1, 9)] == ["permission", None, "permission"]
    with pytest.raises(ContractError, match="fact of this name"):
        guard.add("give", effect="read", python=lambda n: n, facts={"limit": lambda: 500})


def test_a_glob_tunes_only_the_tools_that_have_a_use_for_its_keys(guard):
    guard.add("*", doubt_window=60, repeat="ask", fallback=[{"cache": 30}])
    read, write = (
        Proxy(guard).adopt(effect, input_schema=None, effect=effect)._tool.contract for effect in ("read", "write")
    )
    assert (len(read.fallback), read.doubt_window, write.fallback, write.doubt_window) == (1, None, (), 60)


def test_an_entry_that_does_not_fit_one_tool_changes_none(guard):
    guard.add("a", effect="read", python=lambda n: n)
    guard.add("b", effect="read", python=lambda: 1)
    with pytest.raises(ContractError, match="no argument 'n'"):
        guard.add("*", allow=lambda n: False)
    guard.add("*", attempts=1)
    assert guard.call("a", {"n": 1}, CALLER).status == "done"


@pytest.mark.parametrize(
    "contract",
    [
        {"effect": "read", "facts": {"stock": {"tool": "lookup"}}},
        {"effect": "read", "fallback": [{"tool": "lookup"}]},
        {"effect": "write", "status": {"tool": "lookup", "applied": "reply"}},
    ],
)
def test_a_tool_that_is_named_and_never_registered_is_an_error_before_any_send(guard, contract):
    sent = []
    guard.add("look_up", effect="read", python=lambda: True)
    guard.add("act", python=lambda: sent.append(1), **contract)
    with pytest.raises(ContractError, match=r"no tool 'lookup'\. Did you mean 'look_up'"):
        guard.call("act", {}, CALLER)
    guard.add("lookup", effect="read")
    with pytest.raises(ContractError, match="nothing to run"):
        asyncio.run(guard.acall("act", {}, CALLER))
    assert not sent
    guard.add("lookup", python=lambda: True)
    assert guard.call("act", {}, CALLER).status == "done"


def test_a_check_needs_its_facts_tools_only_to_be_listed(guard):
    guard.add("act", effect="write", facts={"stock": {"tool": "stock"}})
    with pytest.raises(ContractError, match="no tool 'stock'"):
        guard.check("act", {}, CALLER)
    guard.add("stock", effect="read")
    assert guard.check("act", {}, CALLER).reason == "unverified"


def test_a_contract_with_nothing_to_run_can_be_checked_and_not_called(guard):
    guard.add("act", effect="write")
    guard.add("hidden", effect="write", internal=True)
    assert guard.check("act", {}, CALLER).status == "draft"
    with pytest.raises(ContractError, match="nothing to run"):
        guard.call("act", {}, CALLER)
    assert [guard.call(name, {}, CALLER).reason for name in ("hidden", "other", [])] == ["unknown_tool"] * 3


@pytest.mark.parametrize("header", [{"Content-Length": "1"}, {"content-type": "application/x-www-form-urlencoded"}])
def test_a_header_that_would_misdescribe_the_body_is_refused(guard, header):
    with pytest.raises(ContractError, match=min(header)):
        guard.add("pay", effect="write", http={"method": "POST", "url": "https://shop.example/", "headers": header})

"""Tools and hooks with the signatures that applications really have."""

import functools
import subprocess
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal
from uuid import UUID

import httpx2
import pytest
from pydantic import AfterValidator, BaseModel, Field, NaiveDatetime, SecretStr

from callward import ContractError, Operation

Code = Annotated[str, AfterValidator(str.upper)]


class State(Enum):
    OPEN = "open"
    CLOSED = "closed"


class Reservation(BaseModel):
    id: str
    quantity: int


def test_a_rule_gets_the_types_that_it_asks_for(agent):
    def move(state: State, day: date, code: Code, tags: list[str]): ...
    def still_open(state: State):
        return state is not State.CLOSED

    def working_day(day: "date"):
        return day != date(2030, 1, 1)

    def not_banned(code: Code, tags: Collection[str]):
        return code not in tags

    agent.guard.add("move", effect="read", python=move, rules=[still_open, working_day, not_banned])
    good = {"state": "open", "day": "2030-01-02", "code": "a", "tags": ["X"]}
    outcomes = [agent.call("move", good | bad) for bad in ({"state": "closed"}, {"day": "2030-01-01"}, {"code": "x"})]
    assert [outcome.problems[0][:2] for outcome in outcomes] == [
        ("state", "still_open"),
        ("day", "working_day"),
        (None, "not_banned"),
    ]
    assert agent.call("move", good).status == "done"


def test_a_reply_and_a_looked_up_fact_are_built_for_the_hook(agent):
    def reserve(depot: Literal["A", "B"], quantity: Annotated[int, Field(ge=1)], operation: Operation) -> Reservation:
        return Reservation(id=operation.id, quantity=quantity)

    def no_more(last: Reservation, quantity):
        return quantity <= last.quantity

    def whole(reply: Reservation, quantity):
        return reply.quantity == quantity

    agent.read("last", {"id": "R-1", "quantity": 5}, {"id": "R-1", "quantity": 5})
    facts = {"last": {"tool": "last"}}
    agent.guard.add("reserve", effect="write", python=reserve, facts=facts, rules=[no_more], verify=whole)
    assert [agent.call("reserve", {"depot": "A", "quantity": n}).status for n in (6, 5)] == ["refused", "done"]


def test_a_hook_whose_type_cannot_be_had_is_refused_at_once(agent):
    def unresolved(depot: "OnlyForTheTypeChecker"): ...  # noqa: F821
    def unbuildable(depot: Future): ...

    for rule, words in ((unresolved, "TYPE_CHECKING"), (unbuildable, "cannot be built")):
        with pytest.raises(ContractError, match=words):
            agent.read("find", rules=[rule])


def test_a_hook_sees_any_default_that_the_tool_will_use(agent):
    seen = []

    def find(state: State = State.OPEN, size: int = Field(5), tags: tuple[str, ...] = ("a",)): ...
    def typed(state: State):
        return state is State.OPEN

    rules = [typed, lambda state, size, tags: seen.append((state, size, tags)) or True]
    agent.guard.add("find", effect="read", python=find, rules=rules)
    assert (agent.call("find", {}).status, seen) == ("done", [("open", 5, ["a"])])


def test_a_sync_wrapper_around_an_async_condition_is_awaited(agent):
    async def small(quantity):
        return quantity < 5

    wrapped = functools.wraps(small)(lambda **given: small(**given))
    agent.write("reserve", allow=lambda quantity: small(quantity - 5), rules=[wrapped], verify=wrapped)
    assert [agent.call("reserve", {"quantity": n}).reason for n in (10, 5, 1)] == ["permission", "rule", None]


@pytest.mark.parametrize(("error", "step"), [(TimeoutError(), "try_later"), (KeyError(), "contact_operator")])
def test_a_rule_that_raises_says_whether_that_may_pass(agent, error, step):
    def in_stock():
        raise error

    agent.write("reserve", rules=[in_stock])
    outcome = agent.call("reserve", {})
    assert (outcome.reason, outcome.next_step, agent.sent) == ("unverified", step, [])


def test_rules_made_by_one_function_are_told_apart(agent):
    def rule_for(name):
        def small(**args):
            return args[name] < 5

        return small

    agent.read("find", rules=[rule_for("quantity"), rule_for("data")])
    assert agent.call("find", {"quantity": 1, "data": 9}).problems[0].rule == "small_2"


def test_a_typed_value_matches_the_argument_that_it_was_built_from(agent):
    def pay(amount: Decimal, at: datetime, id: UUID):
        return {"amount": amount, "at": at, "id": id}

    agent.guard.add("pay", effect="write", python=pay, match=["amount", "at", "id"])
    asked = {"amount": 10.5, "at": "2030-01-05T09:00:00+00:00", "id": "1D299320-1447-4182-86C7-5A21F8B6219A"}
    assert agent.call("pay", asked).verified


def test_a_match_path_may_be_written_as_problems_name_fields(agent):
    agent.read("find", {"sku": "other"}, {"sku": "a"}, match={"sku": "data[0].sku"})
    assert [agent.call("find", {"data": [{"sku": "a"}], "quantity": n}).reason for n in (1, 2)] == ["bad_reply", None]


def test_types_that_standard_formats_would_shut_out_can_be_given(agent):
    def book(start: NaiveDatetime, until: time, host: Annotated[str, Field(pattern="^(?!-)[a-z-]+$")]):
        return [start.hour, until.minute]

    agent.guard.add("book", effect="read", python=book)
    good = {"start": "2030-01-05T09:00:00", "until": "17:30", "host": "a-b"}
    assert agent.call("book", good).value == [9, 30]
    for bad in ({"start": "2030-02-30T09:00:00"}, {"until": "24:00"}, {"host": "-a"}):
        assert agent.call("book", good | bad).reason == "schema"


def test_a_field_that_a_dataclass_would_ignore_is_refused(agent):
    @dataclass
    class Line:
        total: int = field(init=False, default=0)

    def add(line: Line): ...

    agent.guard.add("add", effect="read", python=add)
    assert agent.call("add", {"line": {"total": 4}}).problems[0].field == "line.total"


def test_a_secret_type_is_sensitive(agent):
    def sign_up(password: SecretStr | None): ...

    agent.guard.add("sign_up", effect="write", python=sign_up, approval=True)
    assert agent.call("sign_up", {"password": "hunter2-hunter2"}).status == "awaiting_approval"
    assert b"hunter2" not in agent.stored()


@pytest.mark.parametrize(
    ("returned", "verdict"),
    [
        (httpx2.Response(503), ("unknown", "unavailable")),
        (httpx2.Response(404), ("unknown", "not_found")),
        (httpx2.Response(202), ("unknown", "bad_reply")),
        (httpx2.Response(201), ("done", None)),
        (ValueError("no"), ("unknown", "tool_error")),
        (Future(), ("unknown", "bad_reply")),
        (subprocess.CompletedProcess([], 1), ("unknown", "tool_error")),
        (subprocess.CompletedProcess([], 0), ("done", None)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_failure_that_is_returned_is_no_success(agent, returned, verdict):
    agent.guard.add("send", effect="write", python=lambda: returned)
    outcome = agent.call("send", {})
    assert (outcome.status, outcome.reason) == verdict

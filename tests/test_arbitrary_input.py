"""Whatever a model, a tool or an application throws at a guard, out comes an outcome or a clear error."""

import asyncio
import json
import logging
from datetime import date
from itertools import count
from typing import Literal

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from callward import NEVER, Caller, ContractError, Guard, Outcome, Status, ToolError
from callward.outcome.terms import FAILURES
from tests.checks.strategies import json_objects, json_values, nonsense_schemas, schemas
from tests.support.receiver import Receiver, Step
from tests.support.telemetry import telemetry  # noqa: F401

seeded = settings(
    max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


class Hostile:
    def __repr__(self):
        return "Hostile()"

    def __str__(self):
        raise RuntimeError

    def __bool__(self):
        raise RuntimeError


class Unspeakable(Exception):
    def __str__(self):
        raise RuntimeError


class Carrying(Exception):
    """Looks like an HTTP library's error."""

    def __init__(self, fields):
        vars(self).update(fields)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def cycle():
    value = {}
    value["self"] = value
    return value


def caused(error, cause):
    error.__cause__ = cause
    return error


awkward = [
    "",
    " ",
    "\x00",
    "\ud83d",
    "a b\udc00",
    "{x}",
    "%s",
    "İı",
    "\u202e",
    "a\r\nb",
    "..",
    "x" * 5_000,
    "timed out",
]
texts = st.text(st.characters(exclude_categories=()), max_size=12) | st.sampled_from(awkward)
keys = st.sampled_from(["a", "b", "id", "error", "ok", "status"]) | texts
# Built only when drawn, and named by a word, since Hypothesis cannot print them.
extremes = st.sampled_from(["deep", "deeper", "cycle", "huge", "hostile"]).map(
    lambda word: {"deep": nested(60), "deeper": nested(3_000), "cycle": cycle(), "huge": 10**5_000}.get(word, Hostile())
)
leaves = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), texts, texts, st.binary(max_size=4)),
    *(st.decimals(), st.dates(), st.uuids(), st.frozensets(st.integers(), max_size=2), st.complex_numbers(), extremes),
)
anything = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(keys | st.integers() | st.none(), inner, max_size=3)
    ),
    max_leaves=5,
)
plausible = st.fixed_dictionaries({"a": texts | json_values}, optional={"b": texts | json_values, "id": texts})


@st.composite
def damaged_json(draw):
    text = json.dumps(draw(plausible | json_values), ensure_ascii=draw(st.booleans()))
    at = draw(st.integers(0, len(text)))
    return text[:at] + draw(texts | st.sampled_from([*"\"'{}[],:\\", "1e999", "NaN", "9" * 5_000])) + text[at + 1 :]


arguments = st.one_of(plausible, plausible.map(json.dumps), damaged_json(), st.dictionaries(keys, anything), anything)
callers = st.builds(
    Caller,
    texts.filter(bool),
    tenant=st.none() | texts,
    conversation=st.none() | texts,
    turn=st.none() | st.integers() | texts,
    locale=st.sampled_from(["en", "tr", "tr-TR"]) | texts,
    attributes=st.dictionaries(keys, anything, max_size=2),
)
kinds = [ValueError, KeyError, OSError, TimeoutError, ConnectionResetError, StopIteration, StopAsyncIteration]
kinds += [RecursionError, MemoryError, Unspeakable, ContractError, asyncio.CancelledError]
waits = st.none() | st.floats() | st.integers() | texts
single_errors = st.one_of(
    st.builds(lambda kind, said: kind(*said), st.sampled_from(kinds), st.lists(anything, max_size=2)),
    st.builds(ToolError, texts | anything, st.sampled_from(sorted(FAILURES))),
    st.builds(
        Carrying,
        st.dictionaries(
            st.sampled_from(["status_code", "response", "headers", "reason"]),
            st.integers(0, 700) | st.fixed_dictionaries({"Retry-After": waits}) | anything,
        ),
    ),
)
errors = st.one_of(
    single_errors,
    st.builds(caused, single_errors, single_errors),
    st.lists(single_errors.filter(lambda one: isinstance(one, Exception)), min_size=1, max_size=2).map(
        lambda members: ExceptionGroup("several", members)
    ),
)


class Rig:
    """One real guard and journal for all of a test's examples. Each example gets a tool of its own."""

    def __init__(self, guard, effect, runner):
        self.guard, self.effect, self._runner = guard, effect, runner
        self._names = (f"tool_{number}" for number in count())

    def add(self, python=None, **contract):
        name = next(self._names)
        self.guard.add(name, **{"effect": self.effect, "python": python, "attempts": 1, **contract})
        return name

    def call(self, *asked, **named):
        if self._runner:
            return usable(self._runner.run(self.guard.acall(*asked, **named)))
        return usable(self.guard.call(*asked, **named))


def usable(outcome):
    """Everything that an application does with an outcome works, and can go into a UTF-8 request."""
    assert isinstance(outcome, Outcome) and isinstance(outcome.status, Status)
    assert json.loads(json.dumps(outcome.to_dict(), allow_nan=False))["status"] == outcome.status
    assert outcome.for_model.encode() and outcome.for_user.encode() and repr(outcome).encode()
    outcome.as_text().encode()
    assert outcome.detail != "no_journal"
    return outcome


@pytest.fixture(params=["read-sync", "read-async", "write-sync", "write-async"])
def rig(request, caplog, telemetry):  # noqa: F811
    effect, _, mode = request.param.partition("-")
    caplog.set_level(logging.DEBUG, "callward")
    with Guard("shop", on_pending=repr) as guard, asyncio.Runner() as runner:
        yield Rig(guard, effect, runner if mode == "async" else None)
        for outcome in guard.reconcile():
            usable(outcome)
        repr(guard.pending())
    # Trouble that the guard swallowed, such as a record that it could not store, is a failure too.
    records = [*caplog.get_records("call"), *caplog.records]
    warnings = [one.getMessage() for one in records if one.levelno > logging.INFO and not hasattr(one, "callward")]
    assert [line for line in warnings if not line.endswith("It must give True or False.")] == []
    assert all(one.getMessage().isprintable() for one in records if one.name == "callward")


ME = Caller("u-1")


class Line(BaseModel):
    a: str | int
    day: date | None = None


def typed(a: str | Line | list[float], b: Literal["x", 1] | dict[str, int] | None = None, id: str = "-"):
    return [a, b, id]


@seeded
@given(arguments=arguments, is_typed=st.booleans(), careful=st.booleans())
def test_any_arguments(rig, arguments, is_typed, careful):
    contract = {"normalize": ["numeric_strings", "json_strings", "drop_nulls"], "sensitive": ["a"]} if careful else {}
    if careful and rig.effect == "write":
        contract["key"] = ["a"]
    name = rig.add(typed if is_typed else lambda **given: given, **contract)
    checked = usable(rig.guard.check(name, arguments, ME))
    first, again = rig.call(name, arguments, ME, call_id="c"), rig.call(name, arguments, ME, call_id="c")
    assert (checked.status == "refused") == (first.status == "refused") == (first.attempts == 0)
    assert (again.status, again.value) == (first.status, first.value)


@seeded
@given(name=texts | anything, arguments=arguments, caller=callers)
@example(name=Hostile(), arguments={}, caller=ME)
def test_any_tool_name(rig, name, arguments, caller):
    if not rig.guard._engine.tools:
        rig.add(lambda: None)
    assert rig.call(name, arguments, caller).reason == "unknown_tool"


@seeded
@given(caller=callers, call_id=st.none() | texts, fails=st.booleans())
@example(caller=Caller("u-1", attributes={"user": cycle()}), call_id=None, fails=True)
def test_any_caller_and_call_id(rig, caller, call_id, fails):
    extra = {"status": lambda: None} if rig.effect == "write" else {"fallback": [{"cache": 60}]}
    name = rig.add(lambda: 1 / (not fails), allow=lambda caller: bool(caller.id), **extra)
    for _ in range(2):
        assert rig.call(name, "{}", caller, call_id=call_id).reason in (None, "tool_error")


@seeded
@given(
    field=st.sampled_from(["id", "tenant", "conversation", "turn", "locale", "attributes", "call_id"]), value=anything
)
@example(field="locale", value=None)
@example(field="attributes", value=None)
@example(field="call_id", value=7)
def test_a_caller_or_call_id_of_any_type_works_or_is_named_before_anything_is_sent(rig, field, value):
    sent = []
    name = rig.add(lambda: sent.append(1) or 1 / 0, **({"status": lambda: None} if rig.effect == "write" else {}))
    try:
        caller = ME if field == "call_id" else Caller(**{"id": "u-1", field: value})
        rig.call(name, "{}", caller, call_id=value if field == "call_id" else None)
    except TypeError as error:
        assert field in str(error) and not sent


@seeded
@given(
    schema=schemas | nonsense_schemas | anything, value=json_objects | plausible, side=st.sampled_from(["in", "out"])
)
def test_any_schema(rig, schema, value, side):
    try:
        name = rig.add(lambda **given: value, **{f"{side}put_schema": schema})
    except ContractError as error:
        assert f"{side}put_schema" in str(error)
    else:
        rig.call(name, value if side == "in" else {}, ME)


@seeded
@given(reply=anything | plausible, checks=st.sampled_from([{}, {"match": ["a"]}, {"verify": "reply.a == args.a"}]))
def test_any_reply(rig, reply, checks):
    name = rig.add(lambda a: reply, sensitive=["a"], errors={"sold out": "business_rule"}, **checks)
    first, again = (rig.call(name, {"a": "x" * 8}, ME, call_id="c") for _ in range(2))
    assert first.status in ("done", "unknown" if rig.effect == "write" else "failed")
    assert first.status != "done" or (again.status, again.value) == ("done", first.value)


@seeded
@given(error=errors, is_async=st.booleans(), timeout=st.sampled_from([None, 30]), mapped=st.booleans())
def test_any_exception(rig, error, is_async, timeout, mapped):
    def fail():
        raise error

    async def afail():
        await asyncio.sleep(0)
        raise error

    name = rig.add(afail if is_async else fail, timeout=timeout, errors={Exception: "invalid"} if mapped else None)
    outcome = rig.call(name, {}, ME)
    assert outcome.status in ("failed", "unknown")
    if rig.effect == "write" and not mapped and not isinstance(error, ToolError):
        assert outcome.status == "unknown"
    rig.call(name, {}, ME)


@seeded
@given(wait=waits)
def test_any_wait_that_a_tool_asks_for(rig, wait):
    def fail():
        raise ToolError("Slow down.", "rate_limited", retry_after=wait)

    name = rig.add(fail)
    assert rig.call(name, {}, ME).status in ("failed", "unknown")
    rig.call(name, {}, ME)


@pytest.mark.parametrize(
    ("wait", "seconds"), [("120", 120), (90.5, 90.5), (-1, 0), (float("inf"), None), ("soon", None)]
)
def test_a_wait_is_seconds_or_a_header_and_nonsense_is_ignored(wait, seconds):
    with Guard("shop") as guard:

        @guard.tool(effect="write", attempts=1)
        def pay():
            raise ToolError("Slow down.", "rate_limited", retry_after=wait)

        outcome = guard.call("pay", {}, ME)
    assert (outcome.status, outcome.retry_after) == ("failed", seconds)


def test_an_attribute_that_cannot_be_stored_does_not_stop_a_write_or_its_status_check():
    seen = []
    with Guard("shop") as guard:
        guard.add("pay", effect="write", python=lambda: 1 / 0, status=lambda caller: seen.append(caller.attributes))
        assert guard.call("pay", {}, Caller("u-1", attributes={"user": cycle(), "plan": "gold"})).status == "unknown"
        guard.reconcile()
    assert seen[-1] == {"plan": "gold"}


@seeded
@given(
    hook=st.sampled_from(["allow", "rules", "facts", "approval", "verify", "status"]),
    answer=anything | st.just(NEVER) | errors.filter(lambda one: isinstance(one, Exception)),
)
def test_any_answer_from_a_hook(rig, hook, answer):
    def reply():
        if isinstance(answer, Exception):
            raise answer
        return answer

    if hook == "status":
        name = rig.add(lambda: 1 / 0, effect="write", status=reply)
    else:
        name = rig.add(lambda: 1, **{hook: {"rules": [reply], "facts": {"fact": reply}}.get(hook, reply)})
    outcome = rig.call(name, {}, ME)
    if hook in ("allow", "rules", "verify"):
        assert (outcome.status == "done") == (answer is True)


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


visible_ascii = st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=12)
header_names = st.sampled_from(["Content-Type", "Content-Encoding", "Retry-After", "Date"])
header_values = visible_ascii | st.sampled_from(["gzip", "application/json", "text/plain; charset=idna", "9" * 400])
answers = st.builds(Step, raw=st.binary(max_size=20)) | st.builds(
    Step,
    status=st.integers(200, 599),
    body=st.binary(max_size=20) | json_values | damaged_json().map(lambda text: text.encode(errors="surrogatepass")),
    headers=st.dictionaries(header_names, header_values, max_size=2),
)


@seeded
@given(arguments=plausible, answer=answers)
def test_any_exchange_with_an_http_tool(rig, receiver, arguments, answer):
    path = f"/{rig.effect}-{len(rig.guard._engine.tools)}-{id(rig)}/"
    receiver.script(path, answer)
    name = rig.add(http={"method": "GET" if rig.effect == "read" else "POST", "url": f"{receiver.url}{path}{{a}}"})
    outcome = rig.call(name, arguments, ME)
    if outcome.status == "done":
        assert 200 <= answer.status < 300

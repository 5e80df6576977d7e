import functools
import threading
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from queue import SimpleQueue
from typing import Annotated, Any, Literal, NotRequired, TypedDict, Unpack

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    Secret,
    SecretBytes,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from callward import Guard
from callward.backends.function.backend import FunctionBackend
from callward.checks.schema.validate import ArgumentSchema, ReplySchema
from callward.contract.caller import Caller, Operation
from callward.contract.errors import ContractError
from callward.engine.send.backend import Fault
from callward.outcome.terms import Problem, Reason
from tests.backends.scripts import output_of


class Depot(Enum):
    A = "A"


class Line(BaseModel):
    sku: str = Field(alias="SKU")
    quantity: int = 1

    @field_validator("sku")
    @classmethod
    def known(cls, sku):
        if not sku.startswith("P-"):
            raise ValueError(f"{sku} is unknown")
        return sku


class Booking(BaseModel):
    at: datetime

    @model_validator(mode="before")
    @classmethod
    def unchanged(cls, data):
        return data


class Loose(BaseModel):
    model_config = ConfigDict(extra="allow")


@dataclass
class Address:
    city: str
    lines: list[str] = field(default_factory=list)


@dataclass
class Aliased:
    order_id: Annotated[int, Field(alias="orderId")]


@dataclass
class Measure:
    mean: float


class Filter(TypedDict):
    text: str
    limit: "NotRequired[int]"


class Span(TypedDict):
    start: date


class Tree(BaseModel):
    children: list["Tree"] = []


def taking(annotation, **options):
    def tool(value):
        seen.append(value)

    seen = []
    tool.__annotations__ = {"value": annotation}
    return FunctionBackend(tool, **options), seen


def returning(annotation, value=None):
    def tool():
        return value

    tool.__annotations__ = {"return": annotation}
    return FunctionBackend(tool)


def problems(backend, args):
    args, found, _ = ArgumentSchema(backend.input_schema).check(args)
    return found or (backend.precheck(args) if backend.precheck else ())


@pytest.mark.parametrize(
    ("annotation", "given", "received", "refused"),
    [
        (int, 3.0, 3, "3"),
        (int, 2**70, 2**70, True),
        (float, 2.5, 2.5, "2.5"),
        (bool, True, True, 1),
        (str | None, None, None, 1),
        (int | str, "3", "3", 2.5),
        ("list[int]", [1.0], [1], ["1"]),
        (dict[str, bool], {"a": True}, {"a": True}, {"a": "yes"}),
        (Literal["A", "B"], "A", "A", "a"),
        (Annotated[int, Field(ge=1, le=10)], 10, 10, 11),
        (Annotated[str, Field(pattern="^P-[0-9]{2}$")], "P-17", "P-17", "P-1"),
        (Annotated[str, StringConstraints(to_upper=True)], "a", "A", 1),
        (Annotated[int, AfterValidator(lambda number: 10 // number)], 5, 2, 0),
        (Depot, "A", Depot.A, "B"),
        (date, "2030-01-05", date(2030, 1, 5), 1893801600),
        (Decimal, "1E+3", Decimal("1E+3"), "1E"),
        (Decimal, 0.1, Decimal("0.1"), "much"),
        (Annotated[Decimal, Field(gt=0)], "19.90", Decimal("19.90"), "-1"),
        (tuple[int, str], [1, "a"], (1, "a"), [1]),
        (set[int], [1], {1}, [1, 1]),
        (dict[int, str], {"1": "a"}, {1: "a"}, {"x": "a"}),
        (Line, {"SKU": "P-1"}, Line(SKU="P-1"), {"SKU": "P-1", "quantity": "2"}),
        (list[Line] | None, [{"SKU": "P-1"}], [Line(SKU="P-1")], [{"SKU": "P-1", "dry_run": True}]),
        (Booking, {"at": "2030-01-05T09:00:00Z"}, Booking(at="2030-01-05T09:00:00Z"), {"at": 0}),
        (Loose, {"any": 1}, Loose(any=1), []),
        (Tree, {"children": [{}]}, Tree(children=[Tree()]), {"children": [1]}),
        (Address, {"city": "Van"}, Address("Van"), {"city": "Van", "zip": 1}),
        (Filter, {"text": "a"}, {"text": "a"}, {"limit": 1}),
        (list[Span] | None, [{"start": "2030-01-05"}], [{"start": date(2030, 1, 5)}], [{}]),
    ],
)
def test_an_annotation_decides_what_is_refused_and_what_the_function_receives(
    send, annotation, given, received, refused
):
    backend, seen = taking(annotation)
    args = {"value": given}
    assert problems(backend, args) == ()
    assert send(backend, args).value is None
    assert repr(seen) == repr([received])
    assert problems(backend, {"value": refused})


def test_the_schema_shows_only_what_the_model_may_fill(send):
    def reserve(db, depot: Literal["A"], caller: Caller, *, count: int = 1, op: "Operation | None" = None, tenant):
        """Reserve stock.

        Twice is twice.
        """
        return [db, depot, caller.id, count, op.id, tenant]

    backend = FunctionBackend(functools.partial(reserve, "db", tenant="acme"))
    assert backend.description == "Reserve stock.\n\nTwice is twice."
    assert backend.input_schema == {
        "type": "object",
        "properties": {"depot": {"type": "string", "enum": ["A"]}, "count": {"type": "integer", "default": 1}},
        "required": ["depot"],
        "additionalProperties": False,
    }
    args = {"depot": "A"}
    assert send(backend, args, operation="op-1").value == ["db", "A", "u-1", 1, "op-1", "acme"]
    assert args == {"depot": "A"}


def test_methods_callable_objects_and_decorated_functions_are_tools(send):
    class Shop:
        """The shop."""

        def method(self, day: "date"):
            return day.year

        async def __call__(self, day: "date"):
            return day.year

    def logged(function):
        return functools.wraps(function)(lambda *args, **named: function(*args, **named))

    for tool in (
        Shop().method,
        Shop(),
        functools.partial(Shop()),
        logged(Shop().__call__),
        functools.cache(Shop().method),
    ):
        assert send(FunctionBackend(tool), {"day": "2030-01-05"}).value == 2030
    assert FunctionBackend(Shop()).description == "The shop."


def test_a_string_annotation_may_name_a_local_type(send):
    class Local(BaseModel):
        id: int

    def tool(item: "Local") -> "Local":
        return item

    assert send(FunctionBackend(tool), {"item": {"id": 1}}).value == {"id": 1}


def test_positional_only_parameters_are_passed_in_order(send):
    def tool(caller: Caller, a: int = 1, b: int = 2, /):
        return [caller.id, a, b]

    assert send(FunctionBackend(tool), {"b": 5}).value == ["u-1", 1, 5]


def test_field_defaults_aliases_and_awkward_names_work(send):
    def tool(
        model_config: Depot,
        _id: Annotated[int, Field(ge=1)],
        sender: Annotated[str, Field(alias="from")],
        page: int = Field(1, ge=1, description="From 1."),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
        day: date = date(2030, 1, 5),
    ):
        return [model_config, _id, sender, page, tags, day]

    backend = FunctionBackend(tool)
    assert backend.input_schema["required"] == ["model_config", "_id", "from"]
    assert backend.input_schema["properties"]["page"]["description"] == "From 1."
    assert send(backend, {"model_config": "A", "_id": 1, "from": "a"}).value == ["A", 1, "a", 1, [], "2030-01-05"]


def test_kwargs_open_the_schema_but_not_to_injected_or_bound_names(send):
    def tool(db, caller: Caller, tenant, **days: date):
        return {name: day.year for name, day in days.items()}

    backend = FunctionBackend(functools.partial(tool, "db", tenant="acme"))
    assert problems(backend, {"start": "2030-01-05"}) == ()
    assert send(backend, {"start": "2030-01-05"}).value == {"start": 2030}
    for name in ("caller", "tenant", "db"):
        assert problems(backend, {name: "2030-01-05"}) == (Problem(name, "additionalProperties"),)
        assert send(backend, {name: "2030-01-05"}) == Fault("unsent", Reason.INVALID)


def test_unpacked_kwargs_are_named_arguments(send):
    def tool(**query: Unpack[Filter]):
        return query

    backend = FunctionBackend(tool)
    assert (list(backend.input_schema["properties"]), backend.input_schema["required"]) == (["text", "limit"], ["text"])
    assert send(backend, {"text": "a"}).value == {"text": "a"}


def test_a_validators_refusal_names_the_field_and_no_value(send):
    backend, seen = taking(list[Line | Address])
    args = {"value": [{"SKU": "P-1"}, {"SKU": "hunter2"}]}
    assert problems(backend, args) == (Problem("value[1].SKU", "validator"),)
    assert send(backend, args) == Fault("unsent", Reason.INVALID)
    assert seen == []


@pytest.mark.parametrize("annotation", [int, Filter, Annotated[int | None, Field(ge=1)]], ids=str)
def test_there_is_no_precheck_when_the_schema_says_it_all(annotation):
    assert taking(annotation)[0].precheck is None


def test_a_given_schema_is_kept_and_the_types_still_hold(send):
    schema = {"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}
    backend, _ = taking(Annotated[int, Field(ge=1)], input_schema=schema, output_schema=True)
    assert (backend.input_schema, backend.output_schema) == (schema, True)
    assert problems(backend, {"value": 0}) == (Problem("value", "validator"),)


def test_a_schema_that_names_nothing_cannot_make_the_call_itself_fail():
    backend, _ = taking(int, input_schema={"type": "object"})
    assert problems(backend, {"other": 1}) == (Problem("value", "required"), Problem("other", "additionalProperties"))


def test_json_values_arrive_as_they_came_beside_built_ones(send):
    def tool(size: Annotated[float, Field(ge=1)], day: date, **rest: float):
        return repr([size, day.year, rest])

    assert send(FunctionBackend(tool), {"size": 3, "day": "2030-01-05", "n": 2}).value == "[3, 2030, {'n': 2}]"


def test_a_plain_parameter_shows_only_a_scalar_default():
    def tool(settings={"token": "hunter2"}, lock=threading.Lock(), most: float = float("inf")): ...  # noqa: B006, B008

    assert FunctionBackend(tool).input_schema["properties"] == {
        "settings": {},
        "lock": {},
        "most": {"type": "number", "default": "Infinity"},
    }


class Login(BaseModel):
    others: list["Login"] = []
    password: SecretStr


@dataclass
class Account:
    logins: "dict[str, Login]"


class Vault(TypedDict):
    key: NotRequired[SecretBytes]


@pytest.mark.parametrize(
    "annotation",
    [list[SecretStr], dict[str, SecretStr], tuple[int, Annotated[Secret[int], "pin"] | None], Login, Account, Vault],
    ids=str,
)
def test_a_secret_at_any_depth_makes_its_argument_sensitive(annotation):
    assert taking(annotation)[0].secret_arguments == taking(list[annotation] | None)[0].secret_arguments == {"value"}


@pytest.mark.parametrize("annotation", [list[str], Tree, Address, Span, Depot, Literal["SecretStr"]], ids=str)
def test_other_types_are_not_sensitive(annotation):
    assert not taking(annotation)[0].secret_arguments


def test_nested_secrets_of_a_write_in_doubt_are_not_stored(tmp_path):
    def rotate(keys: list[SecretStr], named: dict[str, SecretStr], login: Login, note: str):
        raise TimeoutError

    args = {"keys": ["hunter2-a"], "named": {"a": "hunter2-b"}, "login": {"password": "hunter2-c"}, "note": "weekly"}
    with Guard("vault", journal=tmp_path / "journal.db") as guard:
        guard.add("rotate", effect="write", python=rotate)
        assert guard.call("rotate", args, Caller("u-1")).status == "unknown"
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("journal.db*"))
    assert b"weekly" in stored
    assert b"hunter2" not in stored


def secretive(**keys: SecretStr): ...


def generator():
    yield


async def async_generator():
    yield


def unresolved(order: "Missing"): ...  # noqa: F821


def locking(lock: threading.Event): ...


def identified(caller: Caller): ...


@pytest.mark.parametrize(
    ("function", "schema", "advice"),
    [
        (secretive, None, r"dict\[str, SecretStr\]"),
        (generator, None, "Return a list"),
        (async_generator, None, "Return a list"),
        (lambda *items: 0, None, r"\*items.*Take a list"),
        (unresolved, None, "order in unresolved.*Missing"),
        (locking, None, "lock in locking cannot be built"),
        (locking, True, "lock in locking cannot be built"),
        (lambda: 0, {"properties": {"a": {}}}, "has a, but the function has no such parameter"),
        (lambda a: 0, {"properties": {"a": {}}}, "needs a.*give the parameter a default"),
        (identified, {"properties": {"caller": {}}}, "caller, which the model must not fill"),
    ],
)
def test_a_signature_that_cannot_work_is_refused_with_advice(function, schema, advice):
    with pytest.raises(ContractError, match=advice):
        FunctionBackend(function, schema)


@pytest.mark.parametrize("annotation", [type("Member", (Caller,), {}), Caller | str, list[Operation]], ids=str)
def test_the_model_can_never_supply_a_caller_or_an_operation(annotation):
    with pytest.raises(ContractError, match="exactly Caller or Operation"):
        taking(annotation)


@pytest.mark.parametrize(
    "annotation", [None, Any, object, dict, dict[str, Any], list, dict | None, threading.Event, "Missing"], ids=str
)
def test_a_return_annotation_that_says_nothing_gives_no_output_schema(annotation):
    assert returning(annotation).output_schema is None


@pytest.mark.parametrize(
    ("annotation", "value", "plain"),
    [
        (str, "\ud83d\x00", "\ud83d\x00"),
        (float, float("nan"), "NaN"),
        (Measure, Measure(float("inf")), {"mean": "Infinity"}),
        (Line, Line(SKU="P-1"), {"SKU": "P-1", "quantity": 1}),
        (Line, {"SKU": "P-1"}, {"SKU": "P-1"}),
        (list[Address], [Address("Van")], [{"city": "Van", "lines": []}]),
        (Aliased, Aliased(1), {"orderId": 1}),
        (Filter, {"text": "a", "more": 1}, {"text": "a", "more": 1}),
        (Span, {"start": date(2030, 1, 5)}, {"start": "2030-01-05"}),
        (Decimal, Decimal("1E+3"), "1E+3"),
        (Annotated[Decimal, PlainSerializer(float, return_type=float)], Decimal("1.5"), 1.5),
        (dict[int, set[str]], {1: {"a"}}, {"1": ["a"]}),
    ],
    ids=ascii,
)
def test_a_reply_of_the_annotated_type_fits_the_derived_schema(send, annotation, value, plain):
    backend = returning(annotation, value)
    reply, schema = send(backend), ReplySchema(backend.output_schema)
    assert reply.value == reply.data == plain
    assert schema.problem(reply.data) is None
    assert schema.problem(None) is not None


def test_a_cycle_or_work_left_undone_is_a_bad_reply(send):
    looped = []
    looped.append(looped)
    for value in (looped, generator(), map(print, "a")):
        fault = send(returning(Any, value))
        assert (fault.kind, fault.reason) == ("lost", Reason.BAD_REPLY)


def test_a_late_result_is_json_data(send):
    gate, late = threading.Event(), SimpleQueue()
    backend = FunctionBackend(lambda: gate.wait() and Address("Van"))
    assert send(backend, timeout=0.01, late=late.put) == Fault("lost", Reason.TIMEOUT)
    gate.set()
    assert late.get(timeout=30).value == {"city": "Van", "lines": []}


def test_a_plain_tool_with_given_schemas_imports_neither_pydantic_nor_asyncio():
    script = """
        import sys
        from typing import Literal
        from callward.backends.http import backend as http
        from callward.backends.function.backend import FunctionBackend
        from callward.contract.caller import Caller, Operation
        from callward.engine.send.backend import Send

        def tool(depot: Literal["A"], caller: Caller, counts: list[int] | None = None) -> dict[str, int]:
            return {depot: 1}

        for schema in ({"properties": {"depot": {}}, "required": ["depot"]}, True):
            backend = FunctionBackend(tool, schema, True)
            assert backend.send(Send(backend, {"depot": "A"}, Caller("u"), Operation(""), 60)).value == {"A": 1}
        print({"pydantic", "pydantic_core", "asyncio", "httpx2"} & set(sys.modules))
    """
    assert output_of(script) == "set()"

import json
import sqlite3
from collections import OrderedDict, UserDict, deque, namedtuple
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from pathlib import PurePosixPath
from typing import Any
from unittest.mock import MagicMock
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, RootModel, SecretStr, computed_field, field_serializer

from callward.outcome.plain import MAX_DEPTH, to_plain
from tests.backends.scripts import output_of


class Secretive:
    def __repr__(self):
        return "Secretive(password='hunter2')"


@dataclass
class Line:
    sku: str
    price: Decimal


class Holder(BaseModel):
    held: Any = Field(serialization_alias="Held")
    hidden: str = Field("hunter2", exclude=True)


class Login(BaseModel):
    password: SecretStr

    @computed_field
    def strong(self) -> bool:
        return False


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ((1, [2, (3,)]), [1, [2, [3]]]),
        ({3, 1, 2}, [1, 2, 3]),
        (frozenset({1, "a"}), ["a", 1]),
        (deque([1]), [1]),
        ({"a": 1}.values(), [1]),
        (OrderedDict(b=1, a=2), {"b": 1, "a": 2}),
        (namedtuple("Point", "x y")(1, 2), [1, 2]),
        (datetime(2030, 1, 5, 9, tzinfo=UTC), "2030-01-05T09:00:00Z"),
        (date(2030, 1, 5), "2030-01-05"),
        (time(9, 30), "09:30:00"),
        (timedelta(hours=1), "PT1H"),
        (Decimal("19.90"), "19.90"),
        (UUID(int=0), "00000000-0000-0000-0000-000000000000"),
        (PurePosixPath("a/b"), "a/b"),
        (Enum("Colour", {"RED": (1, 2)}).RED, [1, 2]),
        (IntEnum("Size", "S M").M, 2),
        (StrEnum("Depot", "A").A, "a"),
        (type("Name", (str,), {})("Ayşe"), "Ayşe"),
        (b"text", "text"),
        (b"\xff\x00", "/wA="),
        ([float("nan"), float("inf"), -float("inf")], ["NaN", "Infinity", "-Infinity"]),
        ({"n": 2**200 + 1}, {"n": 2**200 + 1}),
        ({"half \ud83d": "\udc00\x00"}, {"half \ud83d": "\udc00\x00"}),
        ({2: 1, None: 2, date(2030, 1, 5): 3, (1, 2): 4}, {"2": 1, "null": 2, "2030-01-05": 3, "[1, 2]": 4}),
        ({1: "number", "1": "text"}, {"1#0": "number", "1": "text"}),
        (Line("P-17", Decimal("1.50")), {"sku": "P-17", "price": "1.50"}),
        (RootModel[list[int]]([1]), [1]),
        (Login(password="hunter2"), {"password": "**********", "strong": False}),
        (Holder(held=2**200), {"Held": 2**200}),
        (Holder(held={"\ud83d": "\ud83d\x00"}), {"Held": {"\ud83d": "\ud83d\x00"}}),
        (Holder(held=b"\xff"), {"Held": "/w=="}),
        (Holder(held=Secretive()), {"Held": "<Secretive>"}),
        ({"db": Secretive()}, {"db": "<Secretive>"}),
        (ValueError("hunter2"), "<ValueError>"),
        (Line, "<type>"),
        (iter(int, 1), "<callable_iterator>"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_becomes_json_data(value, plain):
    assert json.dumps(to_plain(value), allow_nan=False) == json.dumps(plain)
    assert type(to_plain(value)) is type(plain)


def test_an_integer_too_long_for_json_keeps_its_digits():
    assert to_plain({"n": 10**5000}) == {"n": "1" + "0" * 5000}


def test_a_database_row_keeps_its_column_names():
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        assert to_plain(db.execute("select 1 as id").fetchall()) == [{"id": 1}]


def test_objects_that_misbehave_raise_nothing():
    class Broken(BaseModel):
        id: int

        @field_serializer("id")
        def fail(self, value):
            raise RuntimeError("hunter2")

    class Closed(dict):
        def __iter__(self):
            raise ValueError("hunter2")

        keys = __iter__

    assert to_plain([Broken(id=1), Closed()]) == ["<Broken>", "<Closed>"]
    json.dumps(to_plain(MagicMock()))


def test_the_result_does_not_change_with_the_tools_own_data():
    stock = {"A": {"P-17": [5]}}
    plain = to_plain(stock)
    stock["A"]["P-17"].append(6)
    assert plain == {"A": {"P-17": [5]}}


def test_cycles_are_refused_but_shared_parts_are_not():
    shared = [1]
    assert to_plain([shared, shared]) == [[1], [1]]
    looped, line, holder = [], Line("a", Decimal(1)), Holder(held=None)
    looped += [looped, looped]
    line.sku, holder.held = line, holder
    indirect = Holder(held=UserDict())
    indirect.held["again"] = indirect
    for value in (looped, line, holder, Holder(held=looped), indirect):
        with pytest.raises(ValueError, match="contains itself"):
            to_plain(value)


def test_nesting_is_refused_only_past_the_limit():
    value = 1
    for level in range(MAX_DEPTH):
        value = [value] if level % 2 else {"a": value}
    assert to_plain(value) == value
    with pytest.raises(ValueError, match=str(MAX_DEPTH)):
        to_plain([value])


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.recursive(
        st.none() | st.integers() | st.floats() | st.text() | st.binary() | st.decimals() | st.dates(),
        lambda inner: st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers() | st.floats(), inner),
        max_leaves=10,
    )
)
def test_the_result_survives_storage_and_a_second_pass(value):
    plain = to_plain(value)
    assert json.loads(json.dumps(plain, allow_nan=False)) == plain == to_plain(plain)


def test_plain_values_do_not_import_pydantic():
    script = """
        import sys
        from callward.outcome.plain import to_plain
        to_plain({"a": [1, 2.5, None, True, ("b",), {1}]})
        print([name for name in sys.modules if name.startswith("pydantic")])
    """
    assert output_of(script) == "[]"

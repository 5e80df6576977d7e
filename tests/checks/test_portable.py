"""The schemas that a model is shown: within the providers' rules, and open to every call that the tool takes."""

import jsonschema_rs
import pytest

from callward import Caller, Guard
from callward.checks.schema.dialect import subschemas

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
CARD = {"properties": {"kind": {"const": "card"}, "number": TEXT}, "required": ["kind", "number"]}
BANK = {"properties": {"kind": {"const": "bank"}, "iban": TEXT}, "required": ["kind", "iban"]}
NODE = {"type": "object", "properties": {"n": NUMBER, "next": {"$ref": "#/$defs/node"}}, "required": ["n"]}
OLD_PAIR = {"type": "array", "items": [NUMBER, TEXT], "additionalItems": False}
OLD_BOUND = {"type": "number", "minimum": 0, "exclusiveMinimum": True}


def with_tuples(point: tuple[int, str], rest: list, extra: dict, size: tuple[int, int] | None = None): ...


def listed(guard):
    schema = guard.tools("openai")[0]["function"]["parameters"]
    assert schema == guard.tools("anthropic")[0]["input_schema"]
    jsonschema_rs.meta.validate(schema)
    assert schema["type"] == "object"
    assert schema.keys().isdisjoint({"anyOf", "oneOf", "allOf", "enum", "not", "$ref", "$schema"})
    for _, part in subschemas(schema):
        assert "array" not in part.get("type", ()) or isinstance(part["items"], dict)
        assert "object" not in part.get("type", ()) or isinstance(part["properties"], dict)
    return schema


@pytest.fixture
def guard(tmp_path):
    with Guard("shop", journal=tmp_path / "journal.db") as guard:
        yield guard


def test_tuples_and_bare_containers_keep_their_meaning(guard):
    guard.add("t", effect="read", python=with_tuples)
    schema, call = listed(guard), {"point": [1, "a"], "rest": [None], "extra": {"a": 1}}
    assert jsonschema_rs.is_valid(schema, call)
    assert not jsonschema_rs.is_valid(schema, call | {"point": ["a", 1]})


@pytest.mark.parametrize(
    ("written", "good", "bad"),
    [
        ({"anyOf": [CARD, BANK]}, {"kind": "bank", "iban": "T"}, {"kind": "cash"}),
        ({"oneOf": [CARD, BANK]}, {"kind": "card", "number": "4"}, {"number": "4"}),
        (
            {"allOf": [CARD, {"properties": {"number": {"maxLength": 1}}}]},
            {"kind": "card", "number": "4"},
            {"kind": "card", "number": "44"},
        ),
        ({"$ref": "#/$defs/node", "$defs": {"node": NODE}}, {"n": 1, "next": {"n": 2}}, {"n": 1, "next": {}}),
        ({"type": ["object", "null"], "properties": {"a": TEXT}, "not": {"required": ["b"]}}, {"a": "x"}, {"a": 1}),
        ({"properties": {"pair": OLD_PAIR}}, {"pair": [1, "a"]}, {"pair": [1, "a", 2]}),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "properties": {"a": OLD_BOUND}}, {"a": 1}, {"a": 0}),
        ({"type": "object", "additionalProperties": TEXT}, {"a": "x"}, {"a": 1}),
    ],
)
def test_the_listed_schema_takes_the_same_calls(guard, written, good, bad):
    guard.add("t", effect="read", python=lambda **args: 1, input_schema=written)
    schema = listed(guard)
    assert [jsonschema_rs.is_valid(schema, call) for call in (good, bad)] == [True, False]
    assert [guard.check("t", call, Caller("u")).status for call in (good, bad)] == ["draft", "refused"]


def test_a_choice_at_the_top_is_put_in_words_and_still_enforced(guard):
    guard.add("t", effect="read", python=lambda **args: 1, input_schema={"oneOf": [CARD, BANK]})
    assert listed(guard)["description"] == "Give one of: number; iban."
    assert guard.check("t", {"kind": "card"}, Caller("u")).status == "refused"
    assert guard.tools("mcp")[0]["inputSchema"]["oneOf"] == [CARD, BANK]


def test_a_reference_into_a_part_that_must_move_is_an_error_that_names_the_tool(guard):
    other = {"properties": {"again": {"$ref": "#/anyOf/0/properties/number"}}}
    guard.add("t", effect="read", python=lambda **args: 1, input_schema={"anyOf": [CARD, other]})
    with pytest.raises(ValueError, match=r'"t" cannot be listed for openai: its schema refers to #/anyOf/0'):
        guard.tools("openai")

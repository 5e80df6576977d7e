import dataclasses
import datetime
import json
from collections import OrderedDict
from types import MappingProxyType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callward.checks.parse import MAX_BYTES, MAX_DEPTH, Malformed, parse_arguments
from tests.checks.strategies import json_objects


def refusal(source, **options):
    with pytest.raises(Malformed) as caught:
        parse_arguments(source, **options)
    assert caught.value.__context__ is None
    return caught.value.problem


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.mark.parametrize("source", [None, "", " \r\n", b"", "null", "\ufeff", {}, "{}"])
def test_nothing_means_no_arguments(source):
    assert parse_arguments(source) == {}


@pytest.mark.parametrize(
    "text",
    ['{"note":"a}{b"}', '{"memo":"Pat\'s desk"}', '{"a":"\\ud83d\\ude00 NaN 1e999"}', '{"id":9007199254740993}'],
)
def test_look_alikes_of_mistakes_pass_unchanged(text):
    assert parse_arguments(text) == parse_arguments(("\ufeff" + text).encode()) == json.loads(text)


@pytest.mark.parametrize(
    ("source", "rule", "field"),
    [
        ('{"path":"n.txt","text":"line on', "cut_off", None),
        ('{"a":[1,tr', "cut_off", None),
        ('{"a":1} done', "trailing_text", None),
        ('{"a":1}}', "trailing_text", None),
        ('{"id":1}{"id":2}', "several_objects", None),
        ('{"ü":1},\r\n {"id":2}', "several_objects", None),
        ('{"a":1,"b":2,"a":1}', "duplicate_key", "a"),
        ('{"é":[0,{"k\\"":{},"z":1,\n"k\\u0022" :\n[]}]}', "duplicate_key", 'é[1].k"'),
        ('{"a":NaN}', "non_finite", None),
        ('{"a":-Infinity}', "non_finite", None),
        ('{"a":nan}', "non_finite", None),
        ('{"a":{"b":[1e999]}}', "non_finite", "a.b[0]"),
        ('{"a":' + "9" * 400 + ".0}", "non_finite", "a"),
        ('{"text":"hi \\ud83d"}', "lone_surrogate", None),
        ('{"text":"\\udc00 hi"}', "lone_surrogate", None),
        ('{"text":"hi \ud83d"}', "lone_surrogate", None),
        ("{'paid': True}", "python_literal", None),
        ('{"ü": 1,\n "paid": None}', "python_literal", None),
        ('"{\\"room\\":\\"R7\\"}"', "json_string", None),
        ('["A",3]', "not_object", None),
        ('"hello"', "not_object", None),
        ([1], "not_object", None),
        ('{"a":1,}', "not_json", None),
        ("```json\n{}\n```", "not_json", None),
        (b'{"a":"\xff"}', "not_json", None),
        ({"a": [float("nan")]}, "non_finite", "a[0]"),
        ({"a": "\ud83d"}, "lone_surrogate", "a"),
        ({"\ud83d": 1}, "lone_surrogate", None),
        ({"a": {1: 2}}, "not_json", "a"),
        ({"a": b"x"}, "not_json", "a"),
        ({"a": {1}}, "not_json", "a"),
        ({"a": datetime.date(2030, 1, 5)}, "not_json", "a"),
        ({"a": dataclasses.make_dataclass("Point", ["x"])(1)}, "not_json", "a"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refusal_names_the_cause(source, rule, field):
    problem = refusal(source)
    assert (problem.rule, problem.field, problem.respell) == (rule, field, True)


def test_an_encoded_object_is_decoded_only_on_request_and_under_the_same_rules():
    assert parse_arguments(json.dumps('{"room":"R7"}'), json_strings=True) == {"room": "R7"}
    assert refusal(json.dumps('{"a":1,"a":2}'), json_strings=True).rule == "duplicate_key"


def test_depth_is_limited():
    cycle = {}
    cycle["a"] = cycle["b"] = cycle
    assert parse_arguments(nested(MAX_DEPTH)) == parse_arguments(json.loads(nested(MAX_DEPTH)))
    for source in (nested(MAX_DEPTH + 1), json.loads(nested(MAX_DEPTH + 1)), nested(100_000), cycle):
        assert refusal(source)[:4] == (None, "too_deep", MAX_DEPTH, False)


def test_size_is_limited_in_bytes():
    assert len(parse_arguments({"a": "x" * (MAX_BYTES - 8)})["a"]) == MAX_BYTES - 8
    for source in ({"a": "x" * MAX_BYTES}, '{"a":"%s"}' % ("ü" * (MAX_BYTES // 2))):
        assert refusal(source)[:4] == (None, "too_large", MAX_BYTES, False)


def test_a_mapping_is_copied_to_plain_json():
    inner = [1]
    copy = parse_arguments(MappingProxyType({"a": OrderedDict(b=inner), "t": (1, 2), "n": 10**30}))
    inner.append(2)
    assert copy == {"a": {"b": [1]}, "t": [1, 2], "n": 10**30}
    assert type(copy["a"]) is dict


@settings(derandomize=True, deadline=None, database=None)
@given(json_objects, st.data())
def test_json_survives_and_no_part_of_it_is_completed(value, data):
    text = json.dumps(value)
    assert parse_arguments(text) == parse_arguments(value) == value
    assert refusal(text[: data.draw(st.integers(1, len(text) - 1))]).rule == "cut_off"


PIECES = [
    '{"a":',
    '"a":',
    '"\uffffa":',
    "{",
    "}",
    "[",
    "]",
    ",",
    '"',
    "\\",
    "\\ud83d",
    "1",
    "e999",
    "\n",
    "é",
    "null",
    "'",
]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.one_of(st.text(), st.binary(), st.lists(st.sampled_from(PIECES)).map("".join)))
def test_any_text_gives_an_object_or_a_cause(source):
    try:
        assert type(parse_arguments(source)) is dict
    except Malformed as error:
        assert error.problem.rule

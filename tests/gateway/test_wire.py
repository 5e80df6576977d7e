import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callward.gateway.protocol import wire

CALL = b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"post","arguments":%b,"_meta":{"a":1}}}'


@pytest.mark.parametrize(
    "arguments",
    [
        b'{"a":1,"a":2}',
        b"{'paid': True}",
        b'{"id":1}{"id":2}',
        b'{"text":"hi \\ud83d","note":"a}{b,\\""}',
        b'{"n":NaN}',
        b'{"text":"\xff"}',
        b'{"n":%b}' % (b"9" * 5000),
        b'{"deep":%b}' % (b"[" * 50_000 + b"]" * 50_000),
    ],
    ids=range(8),
)
def test_arguments_that_are_not_sound_json_are_kept_byte_for_byte(arguments):
    params = wire.read_from_client(CALL % arguments)["params"]
    assert params == {"name": "post", "arguments": arguments, "_meta": {"a": 1}}


@pytest.mark.parametrize(
    "line",
    [
        b'{"jsonrpc":"2.0","id":7,"method":"ping","method":"tools/call"}',
        b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"a","name":"b","arguments":{}}}',
        b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"a","arguments":{},"arguments":{"x":1}}}',
        b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"a","arguments":{"text":"line on',
        b'{"method":"tools/call","params":{"name":nope},"jsonrpc":"2.0","id":7}',
        b'{"jsonrpc":"1.0","method":"ping","params":{},"id":7,"more":1}',
        b'{"jsonrpc":"2.0","id":7,"method":"ping","params":[]}',
    ],
)
def test_an_unreadable_request_is_refused_under_its_own_id(line):
    with pytest.raises(wire.BadMessage) as refusal:
        wire.read_from_client(line)
    assert (refusal.value.id, refusal.value.is_response) == (7, False)


def test_an_id_inside_the_arguments_is_not_taken_for_the_requests():
    with pytest.raises(wire.BadMessage) as refusal:
        wire.read_from_client(b'{"method":"tools/call","params":{"name":nope,"arguments":{"id":5}}}')
    assert refusal.value.id is None


def test_a_byte_order_mark_and_a_carriage_return_change_nothing():
    line = CALL % b'{"a":1}'
    params = wire.read_from_client(b"\xef\xbb\xbf" + line + b"\r")["params"]
    assert json.loads(params["arguments"]) == {"a": 1}
    assert wire.read_from_server(b"\xef\xbb\xbf" + line + b"\r") == json.loads(line)


def test_what_json_cannot_hold_is_written_as_valid_json():
    written = wire.encode({"half": "\ud83d", "far": float("inf"), "big": 9007199254740993})
    assert written == b'{"half":"\\ud83d","far":null,"big":9007199254740993}'


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.binary(max_size=40), max_size=12))
def test_lines_do_not_depend_on_how_the_stream_is_cut(chunks):
    found = []
    lines = wire.Lines(found.append, pytest.fail)
    for chunk in [*(piece.replace(b"\0", b"\n") for piece in chunks), b"\n"]:
        lines.feed(chunk)
    assert found == [line for line in b"".join(chunks).replace(b"\0", b"\n").split(b"\n") if line.strip()]

import gzip

import pytest

from callward.backends.error_replies import MAX_ERROR_TEXT
from callward.backends.http.reply import MAX_REPLY_BYTES
from callward.outcome.terms import Reason
from tests.support.receiver import Step, reject

JSON, TEXT, HTML = ({"Content-Type": name} for name in ("application/json", "text/plain", "text/html"))
GZIP = {**TEXT, "Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("step", "value"),
    [
        (Step(body={"id": 9007199254740993}), {"id": 9007199254740993}),
        (Step(status=204), None),
        (Step(body=b"", headers=JSON), None),
        (Step(body=b'\xef\xbb\xbf"a"', headers={"Content-Type": "Application/Vnd.Api+JSON"}), "a"),
        (Step(body=rb'["\ud83d", "\u0000", NaN]', headers=JSON), ["\ud83d", "\x00", "NaN"]),
        (Step(body=b'["\xed\xa0\xbd\x00"]', headers=JSON), ["\ud83d\x00"]),
        (Step(body=b'{"ok": false}', headers=HTML), {"ok": False}),
        (Step(body="007"), "007"),
        (Step(body="[1] item sent"), "[1] item sent"),
        (Step(body="ş".encode("iso-8859-9"), headers={"Content-Type": "text/plain; charset=ISO-8859-9"}), "ş"),
        (Step(body=gzip.compress(b"sent"), headers=GZIP), "sent"),
        (Step(raw=b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\nsent"), "sent"),
    ],
)
def test_a_success_is_a_reply(send, endpoint, receiver, step, value):
    receiver.script("/", step)
    reply = send(endpoint("POST"))
    assert reply.value == reply.data == value
    assert reply.http_status in (200, 201, 204)


@pytest.mark.parametrize(
    "step",
    [
        Step(body=b'{"id": 1', headers=JSON),
        Step(body=b"OK", headers=JSON),
        Step(body=b"<p>Sign in</p>", headers=HTML),
        Step(body="\n<!DOCTYPE html><p>Sign in</p>"),
        Step(body=b"\x89PNG\xff"),
        Step(body=b"not gzip", headers=GZIP),
        Step(body=b"[" * 200 + b"]" * 200, headers=JSON),
        Step(body=b"[" * 100_000, headers=JSON),
        Step(body=b"a", headers={"Content-Length": str(MAX_REPLY_BYTES + 1)}),
        Step(body=gzip.compress(b"a" * 2**20) * 4096, headers=GZIP),
    ],
)
def test_a_reply_that_is_unreadable_or_too_large_leaves_doubt(send, endpoint, receiver, step):
    receiver.script("/", step)
    fault = send(endpoint("POST"))
    assert (fault.kind, fault.reason, len(receiver.effects)) == ("lost", Reason.BAD_REPLY, 1)


def test_a_reply_at_the_size_limit_is_accepted(send, endpoint, receiver):
    receiver.script("/", Step(body="a" * MAX_REPLY_BYTES))
    assert len(send(endpoint("GET")).value) == MAX_REPLY_BYTES


@pytest.mark.parametrize("status", [202, 302, 408, 409, 429, 503])
def test_another_status_is_reported_once_with_its_text(send, endpoint, receiver, status):
    receiver.script("/", reject(status, {"error": "süre doldu"}, {"Retry-After": "3"}))
    fault = send(endpoint("POST"))
    assert (fault.kind, fault.reason, fault.http_status, fault.retry_after) == ("http", None, status, 3)
    assert (fault.text, len(receiver.requests)) == ('{"error": "süre doldu"}', 1)


def test_a_status_stands_when_its_body_is_huge_or_broken(send, endpoint, receiver):
    cut = Step(raw=b"HTTP/1.1 409 No\r\nContent-Type: text/plain; charset=nope\r\nContent-Length: 99\r\n\r\nout of")
    receiver.script("/", reject(500, "word " * 10**6), cut)
    huge, broken = send(endpoint("POST")), send(endpoint("POST"))
    assert huge.http_status == 500
    assert 0 < len(huge.text) <= MAX_ERROR_TEXT
    assert (broken.http_status, broken.text) == (409, "out of")

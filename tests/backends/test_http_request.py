from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callward.backends.http.request import RequestTemplate
from callward.contract.model import HttpEndpoint
from callward.outcome.terms import Reason


def filled(url, args):
    return RequestTemplate(HttpEndpoint("GET", url)).fill(args, "").url


@pytest.mark.parametrize(
    "text", ["../admin", "a/b?c=d&e#f", "%2e%2e", "...", "Ayşe 1+1", "{id}", "a\r\nX: y", "a\\b;c"]
)
def test_an_argument_stays_one_segment_or_one_query_value(send, endpoint, receiver, text):
    send(endpoint("GET", "/orders/{id}/lines?q={id}&fixed=1"), {"id": text, text: text})
    (request,) = receiver.requests
    assert [unquote(segment) for segment in request.path.split("/")] == ["", "orders", text, "lines"]
    assert request.query == [("q", text), ("fixed", "1"), (text, text)]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(min_size=1).filter(lambda text: text not in (".", "..")))
def test_any_text_comes_back_from_its_segment(text):
    segment = filled("http://shop.example/a/{id}/b", {"id": text}).removeprefix("http://shop.example/a/")[:-2]
    assert unquote(segment) == text
    assert not set(segment) & set("/?#\\ ")


@pytest.mark.parametrize("value", ["", ".", "..", None, ["a"], {}, "\ud83d", "x" * 70_000], ids=lambda v: ascii(v)[:9])
def test_an_argument_that_cannot_be_a_segment_is_not_sent(send, endpoint, receiver, value):
    fault = send(endpoint("DELETE", "/orders/{id}"), {"id": value})
    assert (fault.kind, fault.reason, receiver.requests) == ("unsent", Reason.INVALID, [])


def test_arguments_cannot_make_dots_together_be_missing_or_override_the_query():
    for url, args in [("/{a}{b}", {"a": ".", "b": "."}), ("/{a}", {}), ("/?tenant=acme", {"tenant": "other"})]:
        with pytest.raises(ValueError, match="The argument"):
            filled(f"http://shop.example{url}", args)


def test_an_argument_in_the_host_stays_within_its_label():
    assert filled("https://{shop}.shop.example/a", {"shop": "eu-1"}) == "https://eu-1.shop.example/a"
    for value in ("other.example/", "a@b", "a:1", "a.b", "", "a\n"):
        with pytest.raises(ValueError, match="shop"):
            filled("https://{shop}.shop.example/a", {"shop": value})


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_the_rest_goes_in_the_query(send, endpoint, receiver, method):
    send(endpoint(method, "/{id}"), {"id": 7, "z": True, "tag": ["a", 2], "page": None, "where": {"a": "ş"}})
    (request,) = receiver.requests
    assert (request.path, request.content) == ("/7", b"")
    assert request.query == [("z", "true"), ("tag", "a"), ("tag", "2"), ("where", '{"a":"ş"}')]


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH"])
def test_the_rest_goes_in_the_body_exactly_and_in_order(send, endpoint, receiver, method):
    send(endpoint(method, "/{id}"), {"z": 9007199254740993, "id": 7, "a": None})
    (request,) = receiver.effects
    assert (request.method, request.target, request.content) == (method, "/7", b'{"z":9007199254740993,"a":null}')
    assert request.headers["Content-Type"] == "application/json"


def test_the_operation_header_is_sent_only_with_an_id(send, endpoint, receiver):
    backend = endpoint("POST", operation_header="Idempotency-Key", headers={"Accept": "text/csv"})
    send(backend, operation="op-1")
    send(backend)
    assert [request.key for request in receiver.requests] == ["op-1", None]
    assert receiver.requests[0].headers.get_all("Accept") == ["text/csv"]


def test_credentials_in_the_url_become_basic_authentication(send, endpoint, receiver):
    send(endpoint("GET", receiver.url.replace("//", "//u:p%40ss@")))
    assert receiver.requests[0].headers["Authorization"] == "Basic dTpwQHNz"

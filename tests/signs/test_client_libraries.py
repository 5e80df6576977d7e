import asyncio
import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import grpc
import httpx
import pytest
import requests
import stripe
from urllib3 import Retry

from callward import Caller, Operation, ToolError
from tests.support.receiver import Step, reject

USER = Caller("u-1", conversation="c-1")


def verdict(guard, work, reason="tool_error", **contract):
    """Of a write that hides whatever goes wrong behind a report."""

    @guard.tool(effect="write", **contract)
    def pay() -> None:
        try:
            work()
        except Exception:
            raise ToolError("The payment did not go through.", reason) from None

    return guard.call("pay", {}, USER).status


def with_httpx(url):
    return httpx.post(url, follow_redirects=True).raise_for_status().json()


def with_requests(url):
    response = requests.post(url)
    response.raise_for_status()
    return response.json()


def with_urllib(url):
    return json.load(urllib.request.urlopen(url, b""))


def with_aiohttp(url):
    async def post():
        async with aiohttp.ClientSession(raise_for_status=True) as session, session.post(url) as response:
            return await response.json()

    return asyncio.run(post())


each_client = pytest.mark.parametrize("post", [with_httpx, with_requests, with_urllib, with_aiohttp])


@each_client
def test_a_200_that_cannot_be_read_is_doubt(guard, receiver, post):
    receiver.script("/", Step(status=200, body="Thank you"))
    assert (verdict(guard, lambda: post(receiver.url)), len(receiver.effects)) == ("unknown", 1)


@each_client
def test_a_rejection_is_a_failure(guard, receiver, post):
    receiver.script("/", reject(402, "No funds"))
    assert verdict(guard, lambda: post(receiver.url)) == "failed"


def test_json_that_was_no_reply_to_a_write_is_no_doubt(guard, receiver):
    def work():
        customer = httpx.get(receiver.url)
        return customer, json.loads("{the model's own text")

    assert verdict(guard, work) == "failed"


def test_a_303_that_is_not_followed_is_doubt(guard, receiver):
    receiver.script("/", Step(status=303, headers={"Location": "/receipt"}))
    assert verdict(guard, lambda: httpx.post(receiver.url).raise_for_status()) == "unknown"


@each_client
@pytest.mark.parametrize(("redirect", "status"), [(303, "unknown"), (None, "failed")])
def test_a_mapped_404_is_doubt_only_if_the_write_was_redirected_to_it(guard, receiver, post, redirect, status):
    receiver.script("/", *([Step(status=redirect, headers={"Location": "/receipt"})] if redirect else []), reject(404))
    errors = [{"status": 404, "reason": "not_found"}]
    guard.add("pay", effect="write", python=lambda: post(receiver.url), errors=errors)
    assert (guard.call("pay", {}, USER).status, len(receiver.effects)) == (status, bool(redirect))


def test_a_307_did_no_work(guard, receiver):
    receiver.script("/", reject(307, headers={"Location": "/v2"}), reject(404))
    assert verdict(guard, lambda: with_httpx(receiver.url)) == "failed"


def test_a_client_that_ran_out_of_retries_is_doubt(guard, receiver):
    receiver.script("/", Step(status=503), reject(503))
    with requests.Session() as session:
        retry = Retry(1, status_forcelist=[503], allowed_methods=None)
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))
        assert verdict(guard, lambda: session.post(receiver.url)) == "unknown"


class TestStripe:
    IN_USE = reject(409, {"error": {"type": "invalid_request_error", "code": "idempotency_key_in_use", "message": "-"}})

    @pytest.fixture
    def refund(self, receiver, monkeypatch):
        monkeypatch.setattr(stripe, "enable_telemetry", False)
        receiver.routes["/v1/refunds"] = lambda request: (200, {"id": "re_1", "object": "refund"})
        client = stripe.StripeClient("sk_test_mock", base_addresses={"api": receiver.url}, max_network_retries=0)
        return lambda key="k-1": client.v1.refunds.create({"charge": "ch_1"}, {"idempotency_key": key}).id

    @pytest.mark.parametrize(
        ("answer", "status"),
        [
            (IN_USE, "unknown"),
            (Step(status=200, body="Thank you"), "unknown"),
            (reject(402, {"error": {"type": "card_error", "code": "card_declined", "message": "-"}}), "failed"),
        ],
    )
    def test_a_key_in_use_is_doubt_and_a_declined_card_is_not(self, guard, receiver, refund, answer, status):
        receiver.script("/", answer)
        assert verdict(guard, refund, "business_rule") == status

    def test_a_resend_that_finds_its_key_in_use_is_tried_again(self, guard, receiver, refund):
        @guard.tool(effect="write", idempotency_window=86_400)
        def pay(operation: Operation) -> str:
            return refund(operation.id)

        receiver.script("/", Step(drop=True), self.IN_USE)
        outcome = guard.call("pay", {}, USER)
        assert (outcome.value, outcome.attempts, len({one.key for one in receiver.requests})) == ("re_1", 3, 1)


@pytest.mark.parametrize(
    ("request_size", "reply_size", "status", "effects"),
    [(1, 2000, "unknown", 1), (2000, 1, "failed", 0), (0, 1, "failed", 0)],
    ids=["reply too large", "request too large", "quota"],
)
def test_grpcs_resource_exhausted_is_doubt_only_on_the_clients_side(guard, request_size, reply_size, status, effects):
    paid, limit = [], [("grpc.max_receive_message_length", 1000)]

    def pay(request, context):
        if not request:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "Over quota")
        paid.append(request)
        return b"x" * reply_size

    handler = grpc.method_handlers_generic_handler("Shop", {"Pay": grpc.unary_unary_rpc_method_handler(pay)})
    server = grpc.server(ThreadPoolExecutor(1), [handler], options=limit)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with grpc.insecure_channel(f"127.0.0.1:{port}", limit) as channel:
        found = verdict(
            guard, lambda: channel.unary_unary("/Shop/Pay")(b"x" * request_size), "rate_limited", attempts=1
        )
    server.stop(None).wait()
    assert (found, len(paid)) == (status, effects)

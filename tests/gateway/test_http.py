"""The gateway as an HTTP server."""

import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from callward.gateway.protocol.wire import MESSAGE_LIMIT
from tests.gateway.rig import CALLWARD, FORMS, NOTE, is_running, messages, outcome, send, texts, verdict
from tests.support.postgres import PASSWORD
from tests.support.waiting import eventually

ADA, BORA = "ada-token-0123456789", "bora-token-0123456789"
TOKENS = {
    "tokens": [
        {"token": ADA, "caller": {"id": "ada", "attributes": {"may_post": True}}},
        {"token": BORA, "caller": {"id": "bora", "attributes": {"may_post": False}}},
    ]
}
YES = {"action": "accept", "content": {"approve": True}}


def send_and_leave(request, when):
    with send(request):
        eventually(when)


def test_an_address_other_than_loopback_is_refused_without_authentication(rig):
    command = [*CALLWARD, "gateway", "--http", "--host", "192.0.2.1", *rig.server]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "Set gateway.tokens or gateway.jwt" in result.stderr


def test_requests_that_break_the_transports_rules_never_reach_the_server(rig):
    marked = {"type": "object", "properties": {"text": {"type": "string", "x-mcp-header": "Text"}}}
    rig.set("tools", [{"name": "post", "inputSchema": marked}])
    url = rig.listen(gateway={"origins": ["https://app.example.com"]})
    assert url.startswith("http://127.0.0.1:")
    client = rig.web_client(url)
    statuses = [
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "elsewhere.example"}, 421),
        ({"content-type": "text/plain"}, 400),
        ({"mcp-name": "echo"}, 400),
        ({"mcp-method": "ping"}, 400),
        ({"mcp-param-text": "tax"}, 400),
        ({"mcp-protocol-version": "2025-11-25"}, 400),
    ]
    for headers, status in statuses:
        response = client.request("tools/call", {"mcp-param-text": "rent"} | headers, name="post", arguments=NOTE)
        assert response.status_code == status, headers
    assert client.request("tools/call", name="post", arguments={"text": "x" * MESSAGE_LIMIT}).status_code == 413
    assert (
        client.http.post(url, content=b"{", headers={"content-type": "application/json"}).json()["error"]["code"]
        == -32700
    )
    assert client.http.get(url).status_code == 405
    assert rig.effects == []
    allowed = {"origin": "https://app.example.com", "mcp-param-text": "rent"}
    assert verdict(client.request("tools/call", allowed, name="post", arguments=NOTE).json()) == ("done", None)


def test_the_caller_comes_from_the_token_alone_and_the_token_goes_no_further(rig, monkeypatch):
    monkeypatch.setenv("ADA_TOKEN", ADA)
    url = rig.listen(gateway=TOKENS, tools={"post": {"allow": "caller.attributes.may_post"}})
    for token in (None, "not-a-token", ADA[:-1]):
        response = rig.web_client(url, token).request("tools/call", name="post", arguments=NOTE)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    ada, bora = rig.web_client(url, ADA), rig.web_client(url, BORA)
    claim = {"id": "ada", "attributes": {"may_post": True}}
    assert verdict(bora.call("post", NOTE, caller=claim, _meta={"caller": claim})) == ("refused", "permission")
    assert verdict(ada.call("post", NOTE)) == ("done", None)
    about = [client.request("vendor/about").json()["result"] for client in (ada, bora)]
    assert about[0]["pid"] != about[1]["pid"]
    assert ADA not in json.dumps([about, rig.received()])

    bora.headers["mcp-session-id"] = ada.open_session().headers["mcp-session-id"]
    assert bora.request("tools/list").status_code == 404


def test_a_clients_token_and_cookies_are_not_passed_on_but_its_trace_is(rig):
    rig.use_remote_server()
    client = rig.web_client(rig.listen(gateway=TOKENS), ADA)
    trace = {"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}
    assert verdict(messages(client.request("tools/call", trace, name="post", arguments=NOTE))[-1]) == ("done", None)
    assert ADA not in json.dumps(rig.received())
    assert rig.received("tools/call")[0]["params"]["_meta"]["traceparent"] == trace["traceparent"]
    rig.web_client(client.url, BORA).request("prompts/list")
    assert "cookie" not in rig.received("prompts/list")[0]["headers"]


@pytest.fixture
def issuer():
    key = ec.generate_private_key(ec.SECP256R1())
    keys = json.dumps({"keys": [{**jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True), "kid": "k"}]})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(keys.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield key, f"http://127.0.0.1:{server.server_port}/keys"
        server.shutdown()


def test_a_jwt_must_be_the_issuers_and_meant_for_us_and_its_claims_make_the_caller(rig, issuer):
    key, jwks_url = issuer
    settings = {"issuer": "https://id.example", "audience": "https://tools.example/mcp", "jwks_url": jwks_url}
    allow = 'caller.id == "ada" && caller.tenant == "acme" && caller.attributes.role == "clerk"'
    jwt_settings = {**settings, "tenant_claim": "org", "attribute_claims": ["role"]}
    url = rig.listen(gateway={"jwt": jwt_settings}, tools={"post": {"allow": allow}})

    def call(key=key, algorithm="ES256", **changes):
        claims = {"iss": settings["issuer"], "aud": settings["audience"], "sub": "ada", "org": "acme", "role": "clerk"}
        claims = {name: value for name, value in (claims | {"exp": time.time() + 600} | changes).items() if value}
        token = jwt.encode(claims, key, algorithm, headers={"kid": "k"})
        return rig.web_client(url, token).request("tools/call", name="post", arguments=NOTE)

    wrong = [
        {"iss": "https://other.example"},
        {"aud": "other"},
        {"aud": None},
        {"exp": 1},
        {"exp": None},
        {"sub": None},
    ]
    wrong += [{"org": None}, {"key": ec.generate_private_key(ec.SECP256R1())}, {"key": None, "algorithm": "none"}]
    wrong += [{"key": "k" * 32, "algorithm": "HS256"}]
    assert [call(**changes).status_code for changes in wrong] == [401] * len(wrong)
    assert verdict(call(role="guest").json()) == ("refused", "permission")
    assert verdict(call().json()) == ("done", None)
    assert rig.effects == ["rent"]
    about = rig.web_client(url).http.get(url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")).json()
    assert about == {"resource": settings["audience"], "authorization_servers": [settings["issuer"]]}


def test_repeats_and_holds_are_scoped_to_a_session_or_else_to_the_caller(rig):
    errors = [{"contains": "no such", "reason": "not_found"}]
    url = rig.listen(gateway=TOKENS, tools={"post": {"effect": "write"}, "echo": {"effect": "read", "errors": errors}})
    statuses = [verdict(rig.web_client(url, token).call("post", NOTE))[0] for token in (ADA, ADA, BORA)]
    assert statuses == ["done", "awaiting_approval", "done"]
    rig.next(answer={"result": {"content": [{"type": "text", "text": "No such entry"}], "isError": True}})
    reasons = [verdict(rig.web_client(url, token).call("echo", NOTE))[1] for token in (ADA, ADA, BORA)]
    assert reasons == ["not_found", "loop", None]
    session = rig.web_client(url, ADA).open_session()
    assert [verdict(session.call("post", NOTE))[0] for _ in range(2)] == ["done", "awaiting_approval"]


def test_a_stateless_client_that_disconnects_cancels_and_its_retry_is_not_sent(rig):
    client = rig.web_client(rig.listen())
    rig.next(hold=True)
    send_and_leave(client.build("tools/call", name="post", arguments=NOTE), when=lambda: rig.effects)
    eventually(lambda: rig.received("notifications/cancelled"))
    assert verdict(client.call("post", NOTE))[0] == "unknown"
    assert rig.effects == ["rent"]


def test_in_a_session_a_disconnect_cancels_nothing_and_the_retry_gets_the_answer(rig):
    client = rig.web_client(rig.listen()).open_session()
    rig.next(hold=True)
    send_and_leave(client.build("tools/call", name="post", arguments=NOTE), when=lambda: rig.effects)
    client.call("count", {})
    rig.release()
    assert outcome(client.call("post", NOTE))["replayed"]
    assert (rig.effects, rig.received("notifications/cancelled")) == (["rent"], [])


def test_a_session_streams_forms_and_notifications_and_ends_with_its_server(rig):
    url = rig.listen(tools={"post": {"approval": True}})
    client = rig.web_client(url, capabilities=FORMS).open_session()
    progress = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": 0, "progress": 1}}
    changed = {"jsonrpc": "2.0", "method": "notifications/resources/list_changed"}
    rig.next(first=[progress, changed])
    request = client.build("tools/call", name="post", arguments=NOTE, _meta={"progressToken": 0})
    events = (event.json() for event in httpx2.EventSource(client.http.send(request, stream=True)))
    form = next(events)
    assert client.post({"jsonrpc": "2.0", "id": form["id"], "result": YES}).status_code == 202
    assert (next(events), texts(next(events))) == (progress, ["posted"])
    with client.http.stream("GET", url, headers=client.headers) as response:
        assert next(iter(httpx2.EventSource(response))).json() == changed

    first = client.request("vendor/about").json()["result"]["pid"]
    assert client.http.delete(url, headers=client.headers).status_code == 200
    assert client.request("tools/list").status_code == 404
    eventually(lambda: not is_running(first))
    second = rig.web_client(url).request("vendor/about").json()["result"]["pid"]
    rig.gateway.terminate()
    rig.gateway.wait()
    assert not is_running(second)
    assert "Traceback" not in rig.stderr


def test_a_yes_after_the_client_has_dropped_the_call_runs_nothing(rig):
    client = rig.web_client(rig.listen(tools={"post": {"approval": True}}), capabilities=FORMS).open_session()
    response = client.http.send(client.build("tools/call", name="post", arguments=NOTE), stream=True)
    events = iter(httpx2.EventSource(response))
    form = next(events).json()
    response.close()
    client.call("count", {})
    client.post({"jsonrpc": "2.0", "id": form["id"], "result": YES})
    eventually(lambda: not rig.pending)
    client.call("count", {})
    assert rig.effects == []
    assert not outcome(client.call("post", NOTE))["replayed"]
    assert rig.effects == ["rent"]


def test_the_command_for_a_person_never_shows_a_databases_password(rig, postgres):
    rig.journal = postgres.new_schema()
    tools = {"post": {"approval": True}}
    by_address = texts(rig.connect(tools=tools).call("post", NOTE))[-1]
    by_file = texts(rig.connect(name="ledger", journal=rig.journal, tools=tools).call("post", NOTE))[-1]
    assert "--journal" in by_address
    assert f"-c {rig.folder / 'callward.json'}" in by_file
    assert PASSWORD not in by_address + by_file


def test_gateways_that_share_a_postgresql_journal_act_as_one(rig, postgres):
    rig.journal = postgres.new_schema()
    file = {"name": "ledger", "gateway": TOKENS, "tools": {"post": {"effect": "write", "approval": "has(args.n)"}}}
    first, second = (rig.web_client(rig.listen(**file), ADA, FORMS) for _ in range(2))
    rig.next(hold=True)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(first.call, "post", NOTE)
        eventually(lambda: rig.effects)
        twin = pool.submit(second.call, "post", NOTE)
        rig.release()
        assert verdict(running.result()) == ("done", None)
        assert verdict(twin.result())[0] in {"done", "awaiting_approval"}

    large = {"text": "roof", "n": 9}
    yes = {"inputResponses": {"callward": YES}, "requestState": first.call("post", large)["result"]["requestState"]}
    assert rig.web_client(second.url, BORA, FORMS).call("post", large, **yes)["error"]["code"] == -32602
    assert verdict(second.call("post", large, **yes)) == ("done", None)
    assert outcome(first.call("post", large, **yes))["replayed"]
    assert rig.effects == ["rent", "roof"]


def test_a_request_that_is_still_arriving_when_its_session_ends_starts_no_server(rig):
    url = rig.listen()
    client = rig.web_client(url).open_session()

    def body():
        yield b'{"jsonrpc":"2.0","id":1,'
        client.request("ping")
        assert client.http.delete(url, headers=client.headers).status_code == 200
        yield b'"method":"vendor/about"}'

    headers = client.headers | {"content-type": "application/json"}
    assert "error" in client.http.post(url, content=body(), headers=headers).json()
    assert rig.received("vendor/about") == []

"""What the gateway adds to a call, beside FastMCP's proxy with its defaults. Added time is through, less direct.

With no contract the gateway checks the schema and journals each write. With one, which the HTTP rows have too, it also
checks a permission and a rule in CEL. The proxy checks nothing. Start-up runs from the launch to the first tool list.
"""

import http.client
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.measuring import interleaved, row, show
from tests.support.postgres import free_port

BESIDE = "FastMCP's proxy"
SERVER = [sys.executable, str(Path(__file__).with_name("gateway_server.py"))]
PROXY = """
import json, sys
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
target, options = json.loads(sys.argv[1])
proxy = create_proxy(target if isinstance(target, str) else StdioTransport(target[0], target[1:]))
proxy.run(show_banner=False, **options)
"""
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_LOG_LEVEL": "ERROR"}
# An installed package starts from bytecode, so a checkout must be allowed to write its own in the warm-up round.
ENVIRONMENT = {**os.environ, **QUIET, "PYTHONDONTWRITEBYTECODE": ""}
CONTRACT = {
    "caller": {"id": "clerk", "attributes": {"accounts": ["A-1", "A-2"]}},
    "tools": {
        "*": {
            "allow": "args.account in caller.attributes.accounts",
            "rules": [{"name": "cap", "field": "amount", "require": "args.amount < 10000000"}],
        },
        "quote": {"effect": "read"},
        "post": {"effect": "write"},
    },
}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
STATELESS = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
numbers = itertools.count(1)


def message(method, params):
    id = {} if method.startswith("notifications/") else {"id": next(numbers)}
    return json.dumps({"jsonrpc": "2.0", **id, "method": method, "params": params}).encode()


def launch(stack, command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = stack.enter_context(subprocess.Popen(command, env=ENVIRONMENT, **pipes))
    stack.callback(process.terminate)
    return process


def on_stdio(stack, command):
    process = launch(stack, command)

    def request(method, params):
        process.stdin.write(message(method, params) + b"\n")
        process.stdin.flush()
        return None if method.startswith("notifications/") else process.stdout.readline()

    return greeted(request)


def over_http(stack, url, stateless):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port)
    stack.callback(connection.close)
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}

    def request(method, params):
        routing = {}
        if stateless:
            routing = {"mcp-protocol-version": "2026-07-28", "mcp-method": method, "mcp-name": params.get("name", "")}
            params = {**params, "_meta": STATELESS}
        connection.request("POST", "/mcp", message(method, params), headers | routing)
        response = connection.getresponse()
        if session := response.getheader("mcp-session-id"):
            headers["mcp-session-id"] = session
        return response.read()

    return request if stateless else greeted(request)


def greeted(request):
    request("initialize", HELLO)
    request("notifications/initialized", {})
    assert b'"quote"' in request("tools/list", {})
    return request


def listening(stack, command, port):
    process = launch(stack, command)
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return f"http://127.0.0.1:{port}/mcp"
        time.sleep(0.05)
    raise RuntimeError(f"{command} did not start")


def added(requests, tool, calls, *, size=1, pause=0, rounds=15):
    """The microseconds that each of the other `requests` adds to the first, which is direct."""

    def one_call(request):
        params = {"name": tool, "arguments": {"account": "A-" + "1" * size, "amount": next(numbers)}}
        if pause:
            time.sleep(pause)
        started = time.perf_counter()
        reply = request("tools/call", params)
        elapsed = time.perf_counter() - started
        assert b'"fine"' in reply, reply
        return elapsed * 1e6

    direct, *through = interleaved(
        [lambda request=request: statistics.median(one_call(request) for _ in range(calls)) for request in requests],
        rounds,
    )
    return [elapsed - direct for elapsed in through]


def start_up(command):
    def contender():
        with ExitStack() as stack:
            started = time.perf_counter()
            on_stdio(stack, command)
            return (time.perf_counter() - started) * 1e6

    return contender


def proxy(target, **options):
    return [sys.executable, "-c", PROXY, json.dumps([target, options])]


def stdio_rows(bare, with_contract):
    with ExitStack() as stack:
        commands = ([*bare, "--", *SERVER], [*with_contract, "--", *SERVER], proxy(SERVER))
        requests = [on_stdio(stack, command) for command in (SERVER, *commands)]
        for work, tool, target in (("a read", "quote", 8), ("a journalled write", "post", 3)):
            plain, checked, peer = added(requests, tool, 100)
            yield row(f"Gateway on stdio, added to {work}", BESIDE, plain, peer, target)
            yield row(f"With two CEL checks, added to {work}", BESIDE, checked, peer)
        del requests[2]
        yield row("With no contract, added to a write of 100 KB", BESIDE, *added(requests, "post", 10, size=10**5))
        yield row("The same, of 1 MB", BESIDE, *added(requests, "post", 3, size=10**6))
        yield row("A small write after 3 s of rest", BESIDE, *added(requests, "post", 1, pause=3, rounds=7))
    plain, checked, peer = interleaved([start_up(command) for command in commands], 7)
    yield row("Gateway start-up", BESIDE, plain, peer, 3)
    yield row("Gateway start-up, with a contract file and CEL", BESIDE, checked, peer)


def http_rows(with_contract):
    for stateless in (False, True):
        with ExitStack() as stack:
            server = launch(stack, [*SERVER, "http"]).stdout.readline().decode().strip()
            port = free_port()
            ours = listening(stack, [*with_contract, "--http", "--port", str(port), "--url", server], port)
            port = free_port()
            peer = listening(stack, proxy(server, transport="http", host="127.0.0.1", port=port), port)
            requests = [over_http(stack, url, stateless) for url in (server, ours, peer)]
            era = "stateless" if stateless else "in a session"
            yield row(f"Gateway over HTTP, {era}, added to a read", BESIDE, *added(requests, "quote", 20), 3)
            yield row(f"Gateway over HTTP, {era}, added to a write", BESIDE, *added(requests, "post", 20), 3)


def run() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "callward.json")
        file.write_text(json.dumps(CONTRACT))
        gateway = [sys.executable, "-m", "callward", "gateway", "--journal"]
        bare = [*gateway, str(Path(folder, "bare.db"))]
        with_contract = [*gateway, str(Path(folder, "with_contract.db")), "-c", str(file)]
        return [*stdio_rows(bare, with_contract), *http_rows(with_contract)]


if __name__ == "__main__":
    show(run())

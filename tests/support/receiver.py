"""A faulty HTTP receiver on 127.0.0.1. Judge a write by its `effects`, never by what the client believes.

    with Receiver() as receiver:
        receiver.script("/pay", Step(drop=True), reject(503))   # the next two requests; later ones go normally
        ...
        receiver.settle()
        assert len(receiver.effects) == 1

With no script:
    GET /operations/ID       {"state": "applied", "result": ...}, or 404
    DELETE /operations/ID    the same if applied; otherwise {"state": "cancelled"}, and ID is refused from then on
    any other GET or HEAD    {"path": ..., "query": {...}}
    any other method         one effect, and 201 with {"id": "E-1", **body}; under /keyed, one effect a key
"""

import json
import socket
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote

KEY_HEADER = "Idempotency-Key"
USUAL = object()


@dataclass(frozen=True, kw_only=True)
class Step:
    """How one request is treated. A wait is seconds or a `threading.Event`; closing the receiver ends it."""

    before: float | threading.Event = 0
    apply: bool = True
    after: float | threading.Event = 0
    drop: bool = False
    """Hang up without a reply."""
    status: int | None = None
    body: Any = USUAL
    """Bytes go as they are, text as text/plain, and all else as JSON."""
    headers: Mapping[str, str] = field(default_factory=dict)
    raw: bytes | None = None
    """Sent in place of the whole reply, status line included, before hanging up."""
    drip: float = 0
    """Seconds between the bytes of the reply."""
    hang_up: bool = False
    """Close the connection after the reply, without saying so."""


def reject(status, body=b"", headers=None):
    """Answers with no effect."""
    return Step(apply=False, status=status, body=body, headers=headers or {})


def stall(*, apply=True):
    """Never answers."""
    return Step(apply=apply, after=threading.Event(), drop=True)


def unused_url():
    """An address on this machine where nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


@dataclass(frozen=True)
class Received:
    method: str
    target: str
    """The path and query, exactly as sent."""
    headers: Message
    content: bytes
    client_port: int

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def body(self):
        return json.loads(self.content) if self.content else None

    @property
    def key(self):
        return self.headers.get(KEY_HEADER)


class Receiver:
    def __init__(self, tls=None):
        self.requests: list[Received] = []
        self.effects: list[Received] = []
        self.routes: dict[str, Callable[[Received], tuple[int, Any]]] = {}
        """Your own answers, by path prefix. One that has an effect appends to `effects` itself."""
        self._steps = defaultdict(deque)
        self._results = {}
        self._cancelled = set()
        self._undecided = 0
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self._server.connections = set()
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def script(self, prefix, *steps):
        """Queues steps for the next requests whose path starts with `prefix`."""
        with self._changed:
            self._steps[prefix].extend(steps)

    def wait_for(self, condition):
        """Blocks until `condition()` holds, such as `lambda: receiver.effects`."""
        with self._changed:
            assert self._changed.wait_for(condition, 30), "The receiver never saw what the test waited for."

    def settle(self):
        """Blocks until each request that has arrived has had its effect, or never will."""
        self.wait_for(lambda: not self._undecided)

    def hang_up(self):
        """Closes every open connection, as a server does with idle ones."""
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        self.hang_up()

    def _wait(self, wait):
        if isinstance(wait, threading.Event):
            while not self._closed.is_set() and not wait.wait(0.05):
                pass
        elif wait:
            self._closed.wait(wait)

    def _treat(self, request):
        with self._changed:
            queues = (steps for prefix, steps in self._steps.items() if steps and request.path.startswith(prefix))
            step = next(queues, deque([Step()])).popleft()
            self.requests.append(request)
            self._undecided += 1
            self._changed.notify_all()
        self._wait(step.before)
        with self._changed:
            self._undecided -= 1
            self._changed.notify_all()
            status, body = self._answer(request) if step.apply else (500, b"")
        self._wait(step.after)
        return step, step.status or status, body if step.body is USUAL else step.body

    def _answer(self, request):
        for prefix, route in self.routes.items():
            if request.path.startswith(prefix):
                return route(request)
        if request.path.startswith("/operations/"):
            key = unquote(request.path.removeprefix("/operations/"))
            if key in self._results:
                return 200, {"state": "applied", "result": self._results[key]}
            if request.method == "GET":
                return 404, {"error": "no such operation"}
            self._cancelled.add(key)
            return 200, {"state": "cancelled"}
        if request.method in ("GET", "HEAD"):
            return 200, {"path": request.path, "query": dict(request.query)}
        if request.key in self._cancelled:
            return 409, {"error": "this operation was cancelled"}
        if request.path.startswith("/keyed") and request.key in self._results:
            return 200, self._results[request.key]
        self.effects.append(request)
        result = {"id": f"E-{len(self.effects)}", **(request.body or {})}
        if request.key:
            self._results[request.key] = result
        return 201, result


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError):  # clients that give up are expected
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionAbortedError
        target = self.requestline.split()[1]
        request = Received(self.command, target, self.headers, content, self.client_address[1])
        step, status, body = self.server.receiver._treat(request)
        self.close_connection |= step.drop or step.hang_up or step.raw is not None
        if step.drop:
            return
        reply = _render(status, body, step.headers) if step.raw is None else step.raw
        if not step.drip:
            self.wfile.write(reply)
            return
        for index in range(len(reply)):
            self.wfile.write(reply[index : index + 1])
            time.sleep(step.drip)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET


def _render(status, body, headers):
    usual = {}
    if isinstance(body, str):
        body, usual["Content-Type"] = body.encode(), "text/plain; charset=utf-8"
    elif not isinstance(body, bytes):
        body, usual["Content-Type"] = json.dumps(body).encode(), "application/json"
    if status == 204:
        body = b""
    lines = [f"{name}: {value}\r\n" for name, value in {**usual, "Content-Length": len(body), **headers}.items()]
    return f"HTTP/1.1 {status} Scripted\r\n{''.join(lines)}\r\n".encode() + body

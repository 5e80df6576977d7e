"""A tool that is an HTTP endpoint.

The exchange is blocking code on a worker thread, for sync and async callers alike. The caller keeps the time, so the
timeout also covers name look-ups and a server that drips, and it cuts the connection when it stops waiting.
"""

import threading
from functools import partial
from typing import TYPE_CHECKING, Any

from callward.backends.http import reply as http_reply
from callward.backends.http.clients import Connection, HttpClients, origin_of, unlogged
from callward.backends.http.request import COMMON_HEADERS, Request, RequestTemplate, Unsendable
from callward.backends.running.timeouts import NO_LIMIT, arun, run
from callward.contract.model import HttpEndpoint
from callward.engine.send.backend import Fault, Reply, Result, Send
from callward.outcome.terms import Reason

if TYPE_CHECKING:
    from httpx2 import Response

MAX_REDIRECTS = 5


class _Abandoned(Exception):
    pass


class _Exchange:
    """One attempt, as its caller and its worker both see it. Once it is given up, nothing more can leave."""

    def __init__(self, attempt: Send) -> None:
        self.attempt = attempt
        self.timeout = NO_LIMIT if attempt.timeout is None else min(attempt.timeout, NO_LIMIT)
        self.connection: Connection | None = None
        self.sent = self.abandoned = False
        self.lock = threading.Lock()

    def trace(self, event: str, info: dict[str, Any]) -> None:
        """httpcore2 calls this before and after each of its steps."""
        if event == "http11.send_request_headers.started":
            with self.lock:
                if self.abandoned:
                    raise _Abandoned
                # CONNECT only asks a proxy for a tunnel.
                self.sent = self.sent or info["request"].method != b"CONNECT"
        elif event.endswith((".connect_tcp.complete", ".start_tls.complete")) and self.connection:
            self.connection.socket = info["return_value"].get_extra_info("socket")

    def abandon(self) -> None:
        with self.lock:
            self.abandoned = True
            if self.connection:
                self.connection.cut()

    def conclude(self, result: Result) -> Result:
        if isinstance(result, Reply):
            seen: Result = result.value
            return seen
        self.abandon()
        if isinstance(result, Fault):
            # What stops a request without a network error, such as an unusable proxy setting, does not pass.
            reason = result.reason or (Reason.CONNECTION if self.sent else Reason.CONTRACT)
            return Fault("lost" if self.sent else "unsent", reason, error=result.error)
        return result

    def late(self, result: Result) -> None:
        """Passes on a whole reply that arrived just as the caller left."""
        if self.attempt.late and isinstance(result, Reply) and isinstance(result.value, Reply):
            self.attempt.late(result.value)


class HttpBackend:
    def __init__(self, endpoint: HttpEndpoint, write: bool, clients: HttpClients) -> None:
        self._template = RequestTemplate(endpoint)
        self._write = write
        self._clients = clients

    def send(self, attempt: Send) -> Result:
        exchange = _Exchange(attempt)
        if not self._clients.ready and not isinstance(prepared := run(self._clients.prepare, False, None), Reply):
            return exchange.conclude(prepared)
        try:
            return exchange.conclude(run(partial(self._perform, exchange), False, exchange.timeout, exchange.late))
        finally:
            exchange.abandon()

    async def asend(self, attempt: Send) -> Result:
        exchange = _Exchange(attempt)
        if not self._clients.ready:
            prepared = await arun(self._clients.prepare, False, NO_LIMIT)
            if not isinstance(prepared, Reply):
                return exchange.conclude(prepared)
        try:
            result = await arun(partial(self._perform, exchange), False, exchange.timeout, exchange.late)
            return exchange.conclude(result)
        finally:
            exchange.abandon()

    def _perform(self, exchange: _Exchange) -> Reply | Fault:
        """Raises what the transport raises."""
        from httpx2 import URL, InvalidURL

        unlogged.set(True)  # in the worker's own copy of the context
        try:
            request = self._template.fill(exchange.attempt.args, exchange.attempt.operation.id)
            request = request._replace(url=URL(request.url))
        except Unsendable as error:
            return Fault("unsent", Reason.INVALID, text=str(error))
        except (ValueError, TypeError, InvalidURL):
            return Fault("unsent", Reason.INVALID, text="The arguments are too long for a URL, or cannot be encoded.")
        for _ in range(MAX_REDIRECTS + 1):
            result, response = self._round_trip(request, exchange)
            if self._write or not (onward := _redirected(request, response)):
                break
            request = onward
        return result

    def _round_trip(self, request: Request, exchange: _Exchange) -> tuple[Reply | Fault, "Response"]:
        import httpx2

        outgoing = httpx2.Request(
            request.method,
            request.url,
            headers={**request.headers, "connection": b"close"} if self._write else request.headers,  # type: ignore[arg-type]
            content=request.body,
            extensions={
                "trace": exchange.trace,
                "timeout": dict.fromkeys(("connect", "read", "write"), exchange.attempt.timeout and exchange.timeout),
            },
        )
        # A server may close a kept connection just as a request leaves. A read is retried; a write would be in doubt.
        connection = exchange.connection = self._clients.take(request.url, fresh=self._write)
        reusable = False
        try:
            response = connection.transport.handle_request(outgoing)
            try:
                result = http_reply.read(response)
            finally:
                response.close()
            reusable = not self._write
        finally:
            with exchange.lock:
                exchange.connection = None
                cut = exchange.abandoned
            if reusable and not cut:
                self._clients.put_back(connection)
            else:
                connection.transport.close()
        if cut:  # a body that runs until the connection closes would look whole
            raise _Abandoned
        return result, response


def _redirected(request: Request, response: "Response") -> Request | None:
    from httpx2 import InvalidURL

    if not response.has_redirect_location:
        return None
    try:
        url = request.url.join(response.headers["location"])
        same_origin = origin_of(url) == origin_of(request.url)
    except (InvalidURL, ValueError):
        return None
    if url.scheme not in ("https", request.url.scheme) or not url.host:
        return None
    headers = dict(request.headers if same_origin else COMMON_HEADERS)
    status = response.status_code
    if request.body is not None and (status == 303 or (status in (301, 302) and request.method == "POST")):
        headers.pop("content-type", None)
        return Request("GET", url, headers, None)
    if request.body is not None:
        headers.setdefault("content-type", b"application/json")
    return Request(request.method, url, headers, request.body)

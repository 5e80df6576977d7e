"""A guard's HTTP connections.

Each is an httpx2 transport with one request on it at a time, so that its socket is known and can be cut. Below
httpx2's client there are no cookies, redirects or logged URLs. No connection belongs to an event loop.
"""

import os
import threading
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakSet

if TYPE_CHECKING:
    from socket import socket
    from ssl import SSLContext

    from httpx2 import URL, HTTPTransport, Proxy

Origin: TypeAlias = tuple[str, str, int | None]
_MAX_IDLE = 64

unlogged = ContextVar("callward_unlogged", default=False)
"""Set during our own requests: at DEBUG, httpcore2 logs hosts and response headers."""


def origin_of(url: "URL") -> Origin:
    return url.scheme, url.host, url.port


@dataclass(slots=True, repr=False)
class Connection:
    origin: Origin
    transport: "HTTPTransport"
    socket: "socket | None" = None

    def cut(self) -> None:
        """Ends, from another thread, whatever is being sent or awaited."""
        from socket import SHUT_RDWR, socket

        if self.socket:
            with suppress(OSError):
                # Not the TLS socket's own method, which first drops encryption under the thread that is writing.
                socket.shutdown(self.socket, SHUT_RDWR)


class HttpClients:
    def __init__(self) -> None:
        self.ready = False
        self._closed = False
        self._lock = threading.Lock()
        self._idle: list[Connection] = []
        self._tls: SSLContext
        self._proxies: dict[str, str]
        _everyone.add(self)

    def prepare(self) -> None:
        """The slow part of a first request: imports, and loading the trusted certificates."""
        import encodings.idna  # noqa: F401
        import logging
        from urllib.request import getproxies

        import httpx2

        with self._lock:
            if not self.ready:
                for part in ("connection", "http11", "proxy", "socks"):
                    logging.getLogger(f"httpcore2.{part}").addFilter(_is_logged)
                self._tls = httpx2.create_ssl_context()
                self._proxies = getproxies()
                self.ready = True

    def take(self, url: "URL", *, fresh: bool) -> Connection:
        origin = origin_of(url)
        if not fresh:
            with self._lock:
                for index in reversed(range(len(self._idle))):
                    if self._idle[index].origin == origin:
                        return self._idle.pop(index)
        from httpx2 import HTTPTransport

        return Connection(origin, HTTPTransport(verify=self._tls, proxy=self._proxy(url), retries=0))

    def put_back(self, connection: Connection) -> None:
        with self._lock:
            self._idle.append(connection)
            if not self._closed and len(self._idle) <= _MAX_IDLE:
                return
            oldest = self._idle.pop(0)
        oldest.transport.close()

    def close(self) -> None:
        """Closes idle connections now, and busy ones when their requests end."""
        self._closed = True
        self._close_idle()

    def _close_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for connection in idle:
            connection.transport.close()

    def _proxy(self, url: "URL") -> "Proxy | None":
        from urllib.request import proxy_bypass

        from httpx2 import Proxy

        address = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not address or proxy_bypass(url.netloc.decode()):
            return None
        if any(_exempts(entry.strip().lower(), url) for entry in self._proxies.get("no", "").split(",")):
            return None
        # Without our context, each connection to an HTTPS proxy would load the certificates again.
        tls = self._tls if address.startswith("https://") else None
        return Proxy(address if "://" in address else f"http://{address}", ssl_context=tls)


def _exempts(entry: str, url: "URL") -> bool:
    """The forms of `NO_PROXY` that httpx2's client reads and urllib does not."""
    from ipaddress import ip_address, ip_network

    with suppress(ValueError):
        return ip_address(url.host) in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    origins = (f"{url.scheme}://{url.host}", f"{url.scheme}://{url.netloc.decode()}")
    return entry == "*" or entry.rstrip("/") in origins or (entry.startswith("*.") and url.host.endswith(entry[1:]))


_everyone: WeakSet[HttpClients] = WeakSet()


def _is_logged(_record: object) -> bool:
    return not unlogged.get()


def _leave_connections_to_parent() -> None:
    for clients in _everyone:
        clients._lock = threading.Lock()
        clients._close_idle()  # only this process's copies of the sockets


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_connections_to_parent)

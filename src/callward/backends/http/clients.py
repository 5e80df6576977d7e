"""A guard's httpx2 clients: sync ones for all threads, and async ones for each event loop.

Connections, proxies and redirects are httpx2's business. Ours keep no cookies and log nothing.
"""

import os
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakSet

from callward.contract.model import OAuthClient
from callward.engine.send.backend import Fault
from callward.outcome.terms import Reason

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future
    from ssl import SSLContext

    from httpx2 import AsyncClient, Auth, Client

MAX_REDIRECTS = 5
_CALLS_PER_CLIENT = 32
"""A client looks at all of its connections for each request, so one client for a crowd would take quadratic time."""

_watcher: ContextVar[Any] = ContextVar("callward_http_watcher", default=None)
"""The `Exchange` that our clients' hooks speak to. While it is set, httpx2 logs nothing."""
_Use: TypeAlias = "tuple[AbstractEventLoop | None, bool]"
"""The event loop, if any, and whether connections are reused."""


@dataclass(slots=True, repr=False, eq=False)
class _Shared:
    client: Any
    calls: int = 0
    closer: AsyncGenerator[None] | None = None


class HttpClients:
    def __init__(self) -> None:
        self._tls: SSLContext | None = None
        self._closed = False
        self._start_afresh()
        _everyone.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._preparing: Future[Fault | None] | None = None
        self._clients: dict[_Use, list[_Shared]] = {}
        self._tokens: dict[OAuthClient, Auth] = {}

    @property
    def ready(self) -> bool:
        return self._tls is not None

    def preparing(self, start: Callable[[Callable[[], None]], object]) -> "Future[Fault | None]":
        """Has `start` run `prepare` once, however many calls wait for it. One that failed is tried again."""
        from concurrent.futures import Future, InvalidStateError

        def work() -> None:
            fault = Fault("unsent", Reason.CONTRACT)
            try:
                self.prepare()
            except Exception as error:
                fault.error = error
            finally:
                with suppress(InvalidStateError):  # a job that found no thread may yet get one
                    done.set_result(None if self.ready else fault)

        with self._lock:
            if self._preparing and (self.ready or not self._preparing.done()):
                return self._preparing
            self._preparing = done = Future[Fault | None]()
            done.set_running_or_notify_cancel()  # so that no waiter can cancel it
        try:
            start(work)
        except RuntimeError:  # the system has no thread to give
            work()
        return done

    def prepare(self) -> None:
        """The slow part of a first request: imports, and loading the trusted certificates."""
        import encodings.idna  # noqa: F401
        import logging

        import httpx2

        for name in ("httpx2", *(f"httpcore2.{part}" for part in ("connection", "http11", "proxy", "socks"))):
            logging.getLogger(name).addFilter(_is_logged)
        self._tls = httpx2.create_ssl_context()

    def token_source(self, client: OAuthClient) -> "Auth":
        from callward.backends.http.tokens import ClientCredentials

        return self._tokens.get(client) or self._tokens.setdefault(client, ClientCredentials(client))

    @contextmanager
    def client(self, exchange: object, *, reuse: bool) -> Iterator["Client"]:
        use = None, reuse
        shared, watching = self._join(use), _watcher.set(exchange)
        try:
            yield shared.client
        finally:
            _watcher.reset(watching)
            if self._leave(use, shared):
                shared.client.close()

    @asynccontextmanager
    async def async_client(self, exchange: object, *, reuse: bool) -> AsyncIterator["AsyncClient"]:
        from asyncio import get_running_loop

        use = get_running_loop(), reuse
        shared, watching = self._join(use), _watcher.set(exchange)
        try:
            if not shared.closer:
                shared.closer = _closing_with_loop(shared.client)
                await anext(shared.closer)
            yield shared.client
        finally:
            _watcher.reset(watching)
            if self._leave(use, shared) and shared.closer:
                await shared.closer.aclose()

    def close(self) -> None:
        """Closes idle clients now, and busy ones when their calls end."""
        with self._lock:
            self._closed = True
            idle = [(use[0], one) for use, group in self._clients.items() for one in group if not one.calls]
            self._clients = {use: [one for one in group if one.calls] for use, group in self._clients.items()}
        for loop, shared in idle:
            if loop is None:
                shared.client.close()
                continue
            with suppress(RuntimeError):  # the loop has ended, and closed its clients
                loop.call_soon_threadsafe(_close_on_loop, loop, shared.closer, context=Context())

    def _join(self, use: _Use) -> _Shared:
        with self._lock:
            if use not in self._clients:
                living = {key: group for key, group in self._clients.items() if not (key[0] and key[0].is_closed())}
                self._clients = {**living, use: []}
            group = self._clients[use]
            shared = next((one for one in group if one.calls < _CALLS_PER_CLIENT), None)
            if shared is None:
                group.append(shared := _Shared(self._new_client(is_async=use[0] is not None, reuse=use[1])))
            shared.calls += 1
            return shared

    def _leave(self, use: _Use, shared: _Shared) -> bool:
        """True if the client is no longer needed."""
        with self._lock:
            shared.calls -= 1
            group = self._clients.get(use, [])
            if shared.calls or shared not in group or (shared is group[0] and not self._closed):
                return False
            group.remove(shared)
            return True

    def _new_client(self, *, is_async: bool, reuse: bool) -> "Client | AsyncClient":
        from http.cookiejar import CookieJar, DefaultCookiePolicy

        import httpx2

        assert self._tls
        before, after = ("abefore", "aafter") if is_async else ("before", "after")
        return (httpx2.AsyncClient if is_async else httpx2.Client)(
            verify=self._tls,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=_CALLS_PER_CLIENT if reuse else 0),
            max_redirects=MAX_REDIRECTS,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            event_hooks={
                "request": [lambda request: getattr(_watcher.get(), before)(request)],
                "response": [lambda response: getattr(_watcher.get(), after)(response)],
            },
        )


async def _closing_with_loop(client: "AsyncClient") -> AsyncGenerator[None]:
    """An event loop finishes its async generators as it ends. It gives no other notice."""
    try:
        yield
    finally:
        unlogged = _watcher.set(client)
        await client.aclose()
        _watcher.reset(unlogged)


def _close_on_loop(loop: "AbstractEventLoop", closer: Any) -> None:
    """Not at once: a loop that is about to end would cancel the task halfway, and closes the client by itself."""
    loop.call_later(0.1, lambda: loop.create_task(closer.aclose()))


_everyone: WeakSet[HttpClients] = WeakSet()
_inherited: list[object] = []


def _is_logged(_record: object) -> bool:
    return _watcher.get() is None


def _leave_connections_to_parent() -> None:
    for clients in _everyone:
        _inherited.append(clients._clients)  # collecting an async one would unregister files that the parent polls
        clients._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_connections_to_parent)

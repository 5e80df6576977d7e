"""A tool that is an HTTP endpoint.

Under `acall` the request runs in the caller's task, and under `call` on a worker thread. Either way the caller keeps
the time, so the timeout also covers name look-ups, tokens, redirects and a server that drips.
"""

from functools import partial
from inspect import iscoroutinefunction
from operator import call
from time import monotonic
from typing import TYPE_CHECKING, Any

from callward.backends.http.clients import HttpClients
from callward.backends.http.request import RequestTemplate
from callward.backends.http.styles import Unsendable
from callward.backends.running.timeouts import NO_LIMIT, arun, run
from callward.contract.auth import is_httpx_auth
from callward.contract.model import Contract, Credential, OAuthClient
from callward.engine.send.backend import Fault, Reply, Result, Send
from callward.outcome.terms import Reason

if TYPE_CHECKING:
    from httpx2 import Auth

    from callward.backends.http.exchange import Exchange


class HttpBackend:
    def __init__(self, contract: Contract, clients: HttpClients) -> None:
        assert contract.http
        self._template = RequestTemplate(contract.http)
        self._clients = clients
        self._write = contract.effect != "read"
        self._accept_202 = contract.accepted == "done"
        self._is_resent = _is_resent(contract)
        self._auth: Any = next((one for one in contract.http.auth if not isinstance(one, Credential)), None)
        self._auth_by_caller = callable(self._auth) and not is_httpx_auth(self._auth)

    def send(self, attempt: Send) -> Result:
        if not self._clients.ready and (fault := self._clients.preparing(call).result()):
            return fault
        auth, timeout = self._auth, _timeout(attempt)
        if self._auth_by_caller:
            started = monotonic()
            auth = _chosen(run(partial(auth, attempt.caller), iscoroutinefunction(auth), timeout))
            timeout -= monotonic() - started
        if isinstance(exchange := self._begin(attempt, auth), Fault):
            return exchange
        try:
            return exchange.conclude(run(*self._sending(exchange, auth, prefer_async=False), timeout))
        except BaseException:
            _interrupted(exchange, attempt)
            raise

    async def asend(self, attempt: Send) -> Result:
        if not self._clients.ready:
            from asyncio import get_running_loop, wrap_future

            if fault := await wrap_future(self._clients.preparing(partial(get_running_loop().run_in_executor, None))):
                return fault
        auth, timeout = self._auth, _timeout(attempt)
        if self._auth_by_caller:
            started = monotonic()
            auth = _chosen(await arun(partial(auth, attempt.caller), iscoroutinefunction(auth), timeout))
            timeout -= monotonic() - started
        if isinstance(exchange := self._begin(attempt, auth), Fault):
            return exchange
        try:
            return exchange.conclude(await arun(*self._sending(exchange, auth, prefer_async=True), timeout))
        except BaseException:
            _interrupted(exchange, attempt)
            raise

    def _begin(self, attempt: Send, auth: object) -> "Exchange | Fault":
        from httpx2 import InvalidURL, Request

        from callward.backends.http.exchange import Exchange

        if isinstance(auth, Fault):
            return auth
        try:
            if location := attempt.location:
                filled = self._template.follow(attempt.args, location)
            else:
                filled = self._template.fill(attempt.args, attempt.operation.id)
            write = self._write and not location
            if not self._reuses(write):
                filled.headers["connection"] = "close"
            request, timeout = Request(**filled._asdict()), attempt.timeout and _timeout(attempt)
            return Exchange(request, write, timeout, accept_202=self._accept_202, one_origin=bool(location))
        except Unsendable as error:
            return Fault("unsent", Reason.INVALID, text=str(error))
        except (ValueError, TypeError, InvalidURL):
            return Fault("unsent", Reason.INVALID, text="The arguments are too long for a URL, or cannot be encoded.")

    def _reuses(self, write: bool) -> bool:
        # A server may close a kept connection just as a request leaves, and nothing tells that from a lost answer.
        return not write or self._is_resent

    def _sending(self, exchange: "Exchange", auth: Any, *, prefer_async: bool) -> tuple[partial[Any], bool]:
        """The function that sends, and whether it is async."""
        from httpx2 import Auth

        if isinstance(auth, OAuthClient):
            auth = self._clients.token_source(auth)
        is_async = prefer_async
        if auth is not None:
            # The other kind of client would pass over an `Auth` that has only one kind of flow, and send unsigned.
            has_async = type(auth).async_auth_flow is not Auth.async_auth_flow
            if has_async != (type(auth).sync_auth_flow is not Auth.sync_auth_flow):
                is_async = has_async
        return partial(self._aperform if is_async else self._perform, exchange, auth), is_async

    def _perform(self, exchange: "Exchange", auth: "Auth | None") -> None:
        with self._clients.client(exchange, reuse=self._reuses(exchange.write)) as client:
            client.send(exchange.request, stream=True, auth=auth, follow_redirects=not exchange.write)

    async def _aperform(self, exchange: "Exchange", auth: "Auth | None") -> None:
        async with self._clients.async_client(exchange, reuse=self._reuses(exchange.write)) as client:
            await client.send(exchange.request, stream=True, auth=auth, follow_redirects=not exchange.write)


def _is_resent(contract: Contract) -> bool:
    """Whether a write that loses its connection is sent again."""
    is_safe = contract.effect == "idempotent" or contract.idempotency_window is not None
    return is_safe and contract.attempts > 1 and Reason.CONNECTION in contract.retry_on


def _timeout(attempt: Send) -> float:
    return NO_LIMIT if attempt.timeout is None else min(attempt.timeout, NO_LIMIT)


def _chosen(result: Result) -> "Auth | Fault":
    """What a function of the caller gave. Nothing is sent in the name of a caller who has no `Auth`."""
    from callward.backends.http.exchange import unsent

    if isinstance(result, Fault):
        return unsent(result)
    if isinstance(result, Reply) and is_httpx_auth(result.value):
        auth: Auth = result.value
        return auth
    has_none = isinstance(result, Reply) and result.value is None
    return Fault("unsent", Reason.UNAUTHENTICATED if has_none else Reason.CONTRACT)


def _interrupted(exchange: "Exchange", attempt: Send) -> None:
    """Passes on a whole reply that arrived just as the caller left."""
    result = exchange.conclude(Fault("lost", Reason.CONNECTION))
    if attempt.late and (isinstance(result, Reply) or (isinstance(result, Fault) and result.accepted)):
        attempt.late(result)

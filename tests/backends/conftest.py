import asyncio

import pytest

from callward.backends.http.backend import HttpBackend
from callward.backends.http.clients import HttpClients
from callward.contract.caller import Caller, Operation
from callward.contract.model import HttpEndpoint
from callward.engine.send.backend import Send
from tests.support.receiver import Receiver


@pytest.fixture(params=["sync", "async"])
def send(request):
    """Makes one attempt through a backend, from sync and from async code."""

    def send(backend, args=None, *, timeout=30, operation="", late=None):
        attempt = Send(backend, args or {}, Caller("u-1"), Operation(operation), timeout, late)
        return backend.send(attempt) if request.param == "sync" else asyncio.run(backend.asend(attempt))

    return send


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def clients():
    clients = HttpClients()
    yield clients
    clients.close()


@pytest.fixture
def endpoint(receiver, clients):
    """Makes a backend for a path of the receiver, or for a whole URL. All but GET are writes unless told."""

    def endpoint(method, path="/orders", *, write=None, **options):
        url = receiver.url + path if path.startswith("/") else path
        return HttpBackend(HttpEndpoint(method, url, **options), method != "GET" if write is None else write, clients)

    return endpoint

"""The console as a web application, and the server that runs it."""

import socket
from collections.abc import Callable
from urllib.parse import parse_qsl

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from callward.console.access import Access, OnlyLoopback, check_origin
from callward.console.pages import Form, Pages
from callward.console.rendering import LANGUAGE_COOKIE, language_of, render
from callward.contract.errors import JournalError
from callward.runtime.operator import Desk

_LARGEST_FORM = 64 * 1024


class Console:
    """Answers on a socket that already listens."""

    def __init__(self, desk: Desk, by: str, listener: socket.socket) -> None:
        self._listener, self._access = listener, Access()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a page waits 40 ms after its headers
        host, port = listener.getsockname()
        # A browser keeps what follows the # to itself, so the token is in no request line.
        self.link = f"http://{host}:{port}/#{self._access.token}"
        pages = Pages(desk, self._access, by)
        routes = [
            Route("/", self._sign_in, methods=["GET", "POST"]),
            Mount("/static", StaticFiles(packages=[("callward.console", "static")])),
            self._route("GET", "/", pages.inbox),
            self._route("GET", "/tools", pages.tools),
            self._route("GET", "/log", pages.log),
            self._route("GET", "/operations/{id}", pages.operation),
            self._route("POST", "/operations/{id}", pages.decide),
            self._route("POST", "/name", pages.rename),
        ]
        app = Starlette(routes=routes, exception_handlers={HTTPException: self._refusal, JournalError: _no_journal})
        quiet = {"log_level": "warning", "access_log": False, "server_header": False, "proxy_headers": False}
        self.server = uvicorn.Server(uvicorn.Config(OnlyLoopback(app), lifespan="off", ws="none", **quiet))  # type: ignore[arg-type]

    def run(self) -> None:
        self.server.run([self._listener])

    def _route(self, method: str, path: str, page: Callable[..., Response]) -> Route:
        async def answer(request: Request) -> Response:
            self._access.check(request)
            form = [await _read_form(request)] if method == "POST" else []
            response = await run_in_threadpool(page, request, *form)
            if "lang" in request.query_params:
                self._access.remember(response, LANGUAGE_COOKIE, language_of(request))
            return response

        return Route(self._access.root + path, answer, methods=[method])

    async def _sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            raise HTTPException(401)
        if not self._access.accepts((await _read_form(request)).get("token", "")):
            return render(request, "sign_in.html", 401, wrong=True)
        response = RedirectResponse(f"{self._access.root}/", 303)
        self._access.let_in(response)
        return response

    def _refusal(self, request: Request, error: Exception) -> Response:
        """One who is not signed in is not told which addresses exist."""
        assert isinstance(error, HTTPException)
        if error.status_code not in (403, 413):
            try:
                self._access.check(request)
            except HTTPException:
                return render(request, "sign_in.html", 401, wrong=False)
        what = error.detail if error.status_code in (400, 403, 413) else "not_found"
        return render(request, "message.html", error.status_code, what=what, cause=None)


def _no_journal(request: Request, error: Exception) -> Response:
    return render(request, "message.html", 503, what="no_journal", cause=str(error))


async def _read_form(request: Request) -> Form:
    check_origin(request)
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413, "too_large")
    return dict(parse_qsl(body.decode(errors="replace")))

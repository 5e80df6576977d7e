"""Who may use the console, and only from its own pages. By default: a browser on this machine that has the token."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from secrets import compare_digest, token_urlsafe
from typing import Protocol
from urllib.parse import parse_qsl, quote, unquote

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from callward.console.rendering import render
from callward.contract.caller import Caller

Form = Mapping[str, str]

# Any port, since a tunnel may change it. Any other name may have been pointed here by a foreign page.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_SESSION, _NAME = "callward_session", "callward_name"
_LONGEST_NAME = 80
_LARGEST_FORM = 64 * 1024
_YEAR = 365 * 86_400


@dataclass(frozen=True, slots=True)
class Visitor:
    name: str
    by: str | Caller
    """As decisions are recorded. It is a `Caller` only if a provider has vouched for them."""
    tenant: str | None = None
    """The one tenant that they may see. None is all of them."""


class Access(Protocol):
    root: str
    """The path under which the pages lie."""
    scheme: str
    hosts: re.Pattern[str]
    """The names that it answers to."""
    link: str

    def routes(self) -> Sequence[Route]: ...

    def visitor(self, request: Request) -> Visitor | None: ...

    def sign_in_page(self, request: Request) -> Response: ...


class TokenAccess:
    """Its secrets last as long as the process."""

    scheme, hosts = "http", LOOPBACK

    def __init__(self, address: str, by: str) -> None:
        self._token, self._session, self._by = token_urlsafe(24), token_urlsafe(24), by
        # A browser sends a cookie to every port of a host. Under a path that they cannot guess, others get none.
        self.root = f"/{token_urlsafe(9)}"
        # A browser keeps what follows the # to itself, so the token is in no request line.
        self.link = f"http://{address}/#{self._token}"

    def routes(self) -> Sequence[Route]:
        return [
            Route("/", self._sign_in, methods=["GET", "POST"]),
            Route(f"{self.root}/name", self._rename, methods=["POST"]),
        ]

    def visitor(self, request: Request) -> Visitor | None:
        if not is_same(request.cookies.get(_SESSION, ""), self._session):
            return None
        name = unquote(request.cookies.get(_NAME, "")).strip() or self._by
        return Visitor(name, f"{name} (console)")

    def sign_in_page(self, request: Request) -> Response:
        return render(request, "sign_in.html", 401, wrong=False, to=linked_page(request.url.path))

    async def _sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            raise HTTPException(401)
        form = await read_form(request, self.scheme)
        to = linked_page(form.get("to", ""))
        if not is_same(form.get("token", "").strip(), self._token):
            return render(request, "sign_in.html", 401, wrong=True, to=to)
        response = RedirectResponse(self.root + to, 303)
        response.set_cookie(_SESSION, self._session, path=self.root, httponly=True, samesite="strict")
        return response

    async def _rename(self, request: Request) -> Response:
        if not self.visitor(request):
            raise HTTPException(401)
        form, home = await read_form(request, self.scheme), f"{self.root}/"
        response = RedirectResponse(back if (back := form.get("back", "")).startswith(home) else home, 303)
        remember(response, _NAME, quote(form.get("name", "").strip()[:_LONGEST_NAME]))
        return response


class OnlyOwnHost:
    """Refuses foreign host names, and gives every answer the security headers."""

    def __init__(self, app: ASGIApp, hosts: re.Pattern[str]) -> None:
        self._app, self._hosts = app, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        is_ours = self._hosts.fullmatch(Request(scope).headers.get("host", ""))
        refusal = "The console does not answer to this host name. A proxy must pass the Host header on."
        await (self._app if is_ours else PlainTextResponse(refusal, 421))(scope, receive, send_with_headers)


def remember(response: Response, name: str, value: str) -> None:
    """For a preference, which is no secret and outlasts the console."""
    response.set_cookie(name, value, max_age=_YEAR, httponly=True, samesite="lax")


def linked_page(path: str) -> str:
    """Where to go after signing in: the operation that a link named, or else the inbox."""
    found = re.search(r"/operations/[0-9a-f-]{4,64}\Z", path)
    return found[0] if found else "/"


async def read_form(request: Request, scheme: str) -> Form:
    # To a browser, another port or subdomain is the same site, so the cookie's SameSite is not enough.
    if request.headers.get("origin") != f"{scheme}://{request.headers['host']}":
        raise HTTPException(403, "foreign")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413, "too_large")
    return dict(parse_qsl(body.decode(errors="replace")))


def is_same(given: str, secret: str) -> bool:
    return given.isascii() and secret.isascii() and compare_digest(given, secret)

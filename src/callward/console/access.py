"""Who may use the console: a browser on this machine that has the token, and only from the console's own pages."""

import re
from secrets import compare_digest, token_urlsafe

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel may change it. Any other name may have been pointed here by a foreign page.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_SESSION = "callward_session"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Access:
    """Its secrets last as long as the process."""

    def __init__(self) -> None:
        self.token = token_urlsafe(24)
        self._session = token_urlsafe(24)
        self.root = f"/{token_urlsafe(9)}"
        """A browser sends a cookie to every port of a host. Under a path that they cannot guess, others get none."""

    def accepts(self, token: str) -> bool:
        return _same(token.strip(), self.token)

    def let_in(self, response: Response) -> None:
        self.remember(response, _SESSION, self._session)

    def remember(self, response: Response, name: str, value: str) -> None:
        response.set_cookie(name, value, path=self.root, httponly=True, samesite="strict")

    def check(self, request: Request) -> None:
        if not _same(request.cookies.get(_SESSION, ""), self._session):
            raise HTTPException(401)


def check_origin(request: Request) -> None:
    """To a browser, another port of this machine is the same site, so the cookie's SameSite is not enough."""
    if request.headers.get("origin") != f"http://{request.headers['host']}":
        raise HTTPException(403, "foreign")


class OnlyLoopback:
    """Refuses foreign host names, and gives every answer the security headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        is_ours = _LOOPBACK.fullmatch(Request(scope).headers.get("host", ""))
        app = self._app if is_ours else PlainTextResponse("The console answers only to 127.0.0.1 and localhost.", 421)
        await app(scope, receive, send_with_headers)


def _same(given: str, secret: str) -> bool:
    return given.isascii() and compare_digest(given, secret)

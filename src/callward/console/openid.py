"""Signs a team's operators in with OpenID Connect: the code flow with PKCE. Authlib checks the provider's tokens."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from secrets import token_urlsafe
from typing import Any
from urllib.parse import parse_qsl, urlencode

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from callward.console.access import Visitor, is_same, linked_page, read_form
from callward.console.rendering import render
from callward.console.team import Team
from callward.outcome.display import visible

LONGEST_SESSION = 12 * 3_600
_TIME_TO_SIGN_IN = 600
_SIGNED_OUT = "out"
"""In place of a session. The provider is then told to ask who it is, though it may remember them."""


class OpenIDAccess:
    """Sessions are kept here, so signing out ends one for every copy of its cookie. A restart ends them all."""

    root = ""

    def __init__(self, team: Team) -> None:
        self._team, self._sessions = team, dict[str, tuple[Visitor, float]]()
        self.scheme, _, host = team.origin.partition("://")
        self.hosts, self.link = re.compile(re.escape(host), re.IGNORECASE), f"{team.origin}/"
        self._return_to = f"{team.origin}/signed-in"
        prefix = "__Host-" if self.scheme == "https" else ""  # No other subdomain can set such a cookie.
        self._session_cookie, self._flow_cookie = f"{prefix}callward_session", f"{prefix}callward_sign_in"
        self._provider: Any = OAuth().register(
            "provider",
            client_id=team.client_id,
            client_secret=team.client_secret,
            server_metadata_url=f"{team.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": f"openid {team.scope}".strip(), "code_challenge_method": "S256", "timeout": 15},
        )

    def routes(self) -> Sequence[Route]:
        return [
            Route("/sign-in", self._begin),
            Route("/signed-in", self._finish),
            Route("/sign-out", self._sign_out, methods=["POST"]),
        ]

    def visitor(self, request: Request) -> Visitor | None:
        visitor, ends = self._sessions.get(request.cookies.get(self._session_cookie, ""), (None, 0))
        return visitor if time.time() < ends else None

    def sign_in_page(self, request: Request, trouble: str | None = None, status: int = 401) -> Response:
        return render(request, "team_sign_in.html", status, trouble=trouble, to=linked_page(request.url.path))

    async def _begin(self, request: Request) -> Response:
        again = {"prompt": "login"} if request.cookies.get(self._session_cookie) == _SIGNED_OUT else {}
        with _asking_the_provider():
            flow = await self._provider.create_authorization_url(self._return_to, **again)
        response = RedirectResponse(flow.pop("url"), 303)
        flow["to"] = linked_page(request.query_params.get("to", ""))
        self._set(response, self._flow_cookie, urlencode(flow), _TIME_TO_SIGN_IN)
        return response

    async def _finish(self, request: Request) -> Response:
        flow, answer = dict(parse_qsl(request.cookies.get(self._flow_cookie, ""))), request.query_params
        began_here = flow.keys() >= {"state", "nonce", "code_verifier"} and is_same(
            answer.get("state", ""), flow["state"]
        )
        if not began_here or "code" not in answer:
            return self.sign_in_page(request, "sign_in_failed")
        with _asking_the_provider():
            claims = await self._claims(answer["code"], flow)
        self._sessions.pop(request.cookies.get(self._session_cookie, ""), None)
        if visitor := self._team.visitor(claims):
            now, session = time.time(), token_urlsafe(32)
            self._sessions = {id: kept for id, kept in self._sessions.items() if kept[1] > now}
            self._sessions[session] = visitor, min(claims["exp"], now + LONGEST_SESSION)
            response: Response = RedirectResponse(linked_page(flow.get("to", "")), 303)
        else:
            session, response = _SIGNED_OUT, self.sign_in_page(request, "not_an_operator", 403)
        self._set(response, self._session_cookie, session)
        self._set(response, self._flow_cookie, "", 0)
        return response

    async def _claims(self, code: str, flow: dict[str, str]) -> dict[str, Any]:
        provider = self._provider
        token = await provider.fetch_access_token(self._return_to, code=code, code_verifier=flow["code_verifier"])
        expected = {"iss": self._team.issuer, "aud": self._team.client_id}
        options = {claim: {"essential": True, "values": [value]} for claim, value in expected.items()}
        token["userinfo"] = signed = await provider.parse_id_token(token, flow["nonce"], options)
        if signed is None:
            raise ValueError("It gave no ID token.")
        # Many providers put only `sub` in the ID token.
        more = await provider.userinfo(token=token) if "userinfo_endpoint" in provider.server_metadata else {}
        return {**more, **signed}

    async def _sign_out(self, request: Request) -> Response:
        await read_form(request, self.scheme)
        self._sessions.pop(request.cookies.get(self._session_cookie, ""), None)
        response = RedirectResponse("/", 303)
        self._set(response, self._session_cookie, _SIGNED_OUT)
        return response

    def _set(self, response: Response, name: str, value: str, max_age: int | None = None) -> None:
        # Lax, so that it comes with the provider's redirect and with a link from a chat.
        response.set_cookie(name, value, max_age, secure=self.scheme == "https", httponly=True, samesite="lax")


@contextmanager
def _asking_the_provider() -> Iterator[None]:
    """The cause is for whoever runs the console, and not for a stranger."""
    try:
        yield
    except (AuthlibBaseError, httpx2.HTTPError, ValueError, RuntimeError) as error:
        logging.getLogger("callward").warning("Sign-in failed: %s", visible(f"{type(error).__name__}: {error}"))
        raise HTTPException(502, "no_provider") from None

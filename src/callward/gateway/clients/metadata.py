"""Tells a client where to get a token, as RFC 9728 has it."""

import re
from collections.abc import Mapping
from typing import Any

from starlette.requests import Request

PATH = "/.well-known/oauth-protected-resource"
_WEB_URL = re.compile(r"https?://[^/\s]", re.IGNORECASE)


def resource_metadata(jwt: Mapping[str, Any], request: Request) -> dict[str, Any] | None:
    """None if the issuer is only a name, and so no place to get a token."""
    if not (jwt and _WEB_URL.match(jwt["issuer"])):
        return None
    # A client gives up unless this is the address that it called.
    resource = jwt.get("resource") or (jwt["audience"] if _WEB_URL.match(jwt["audience"]) else _as_called(request))
    return {"resource": resource, "authorization_servers": [jwt["issuer"]]}


def _as_called(request: Request) -> str:
    """The headers are the client's own word or its proxy's. They go back to it alone, and decide nothing here."""
    scheme = request.headers.get("x-forwarded-proto", request.url.scheme).partition(",")[0].strip()
    host = request.headers.get("x-forwarded-host", request.url.netloc).partition(",")[0].strip()
    return f"{scheme}://{host}{request.scope['path'].removeprefix(PATH)}"

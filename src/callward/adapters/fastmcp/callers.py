"""Who is behind a request, as far as the server can tell."""

import re
from hashlib import blake2b
from secrets import token_hex

from fastmcp import Context
from fastmcp.server.dependencies import get_access_token
from fastmcp.server.sessions import current_principal
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from callward import Caller
from callward.integration import Place

_LOCAL_USER = Caller("local", conversation=token_hex(12))
_MAY_IDENTIFY = re.compile(r"auth|cookie|key|token|user|tenant|account|session|forwarded|real-ip")


def is_stateless(ctx: Context) -> bool:
    return ctx.request_context is not None and ctx.request_context.protocol_version in MODERN_PROTOCOL_VERSIONS


def locate(ctx: Context) -> Place:
    """Off HTTP there is one user, and the server's lifetime is one conversation."""
    request = within.request if (within := ctx.request_context) else None
    if request is None:
        return Place(ctx, ctx, None, None, _LOCAL_USER)
    has_session = ctx.transport == "sse" or (not is_stateless(ctx) and "mcp-session-id" in request.headers)
    conversation = ctx.session_id if has_session else None
    user = None
    if token := get_access_token():
        claims = token.claims or {}
        subject = token.subject or claims.get("sub") or current_principal()
        user = Caller(str(subject), tenant=claims.get("iss"), attributes={"scopes": token.scopes})
    elif not has_session:
        # Tools may tell users apart by a header that the server itself does not check.
        marks = sorted(header for header in request.headers.items() if _MAY_IDENTIFY.search(header[0]))
        origin = ascii((request.client and request.client.host, marks))
        user = Caller(f"anonymous:{blake2b(origin.encode(), digest_size=12).hexdigest()}")
    return Place(ctx, ctx, conversation, None, user)

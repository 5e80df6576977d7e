"""Carries W3C trace context, which MCP keeps in `_meta`, from the client through the guard's span to the server."""

import sys
from typing import Any, Literal, TypeAlias

from callward.gateway.protocol.wire import HANDSHAKE_VERSIONS, STATELESS_VERSION, TRACE_KEYS, Json, RequestId

Network: TypeAlias = Literal["pipe", "tcp"]
"""What OpenTelemetry's MCP conventions call stdio and HTTP."""


def span_attributes(id: RequestId, network: Network, version: Any) -> dict[str, str]:
    attributes = {"mcp.method.name": "tools/call", "jsonrpc.request.id": str(id)[:128], "network.transport": network}
    if version in (STATELESS_VERSION, *HANDSHAKE_VERSIONS):
        attributes["mcp.protocol.version"] = version
    return attributes


def is_on() -> bool:
    # Nobody can have set up a provider without importing this. Until then, the context passes through untouched.
    return "opentelemetry" in sys.modules


def continue_from(meta: Json) -> None:
    """Makes the client's span the parent of what the current task does. The task's context ends with it."""
    if "traceparent" in meta and is_on():
        from opentelemetry import context, propagate

        context.attach(propagate.extract({key: meta[key] for key in TRACE_KEYS if type(meta.get(key)) is str}))


def passed_on(meta: Json) -> Json:
    """`meta` for the server, naming our own span as the parent if there is one."""
    if not is_on():
        return meta
    from opentelemetry import propagate, trace

    if not trace.get_current_span().is_recording():
        return meta
    meta = dict(meta)
    propagate.inject(meta)
    return meta

"""OpenTelemetry spans and metrics, by the GenAI and MCP conventions. It is imported only once a provider is set."""

import re
import time
from typing import Any

from opentelemetry import context, metrics, trace

from callward.engine.call import Call
from callward.engine.effects import Steps
from callward.engine.state import Engine
from callward.outcome.display import visible
from callward.outcome.outcome import Outcome
from callward.outcome.terms import Reason, Status
from callward.runtime import logs

_ERRORS = frozenset({Status.REFUSED, Status.FAILED, Status.UNKNOWN})
_MEASURED_BY = ("gen_ai.tool.name", "error.type", "callward.guard", "callward.status", "callward.reason")
_PLAIN_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)

# Until its provider is set, each of these is a proxy that does nothing.
_tracer = trace.get_tracer("callward")
_meter = metrics.get_meter("callward")
_tool_duration = _meter.create_histogram(
    "gen_ai.execute_tool.duration",
    "s",
    "The duration of a guarded tool call, with its checks, retries and waits.",
    explicit_bucket_boundaries_advisory=[0.01 * 2**power for power in range(14)],
)
_request_duration = _meter.create_histogram(
    "mcp.server.operation.duration",
    "s",
    "The duration of a tool call that the gateway received.",
    explicit_bucket_boundaries_advisory=[0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300],
)


def traced(engine: Engine, call: Call, steps: Steps[Outcome]) -> Steps[Outcome]:
    """The same steps, inside a span. A driver runs them in its own context, so the span is current for the tool."""
    try:
        observation = _Observation(engine, call)
    except Exception as error:
        _complain(error)
        return (yield from steps)
    outcome = None
    try:
        outcome = yield from steps
        return outcome
    finally:
        try:
            observation.end(outcome)
        except Exception as error:
            _complain(error)


class _Observation:
    def __init__(self, engine: Engine, call: Call) -> None:
        self._call, self._started = call, time.perf_counter()
        # An unknown tool's name is the model's own text.
        known = call.name in engine.tools and call.request.missing_from is None
        tool = call.name if known else None
        plain_id = isinstance(call.request.call_id, str) and _PLAIN_ID.fullmatch(call.request.call_id)
        self._attributes = _exportable(
            {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.id": call.request.call_id if plain_id and not call.request.mcp else None,
                "gen_ai.conversation.id": call.caller.conversation,
                "callward.guard": engine.name,
                "callward.tenant": call.caller.tenant,
                **(call.request.mcp or {}),
            }
        )
        self._span, self._token = trace.get_current_span(), None
        if not call.request.mcp and _stands_for(self._span, call):
            # At once, so that a call made from inside the tool sees that the span is taken.
            self._span.set_attributes(
                {key: one for key, one in self._attributes.items() if key.startswith("callward.")}
            )
            return
        verb, kind = (
            ("tools/call", trace.SpanKind.SERVER) if call.request.mcp else ("execute_tool", trace.SpanKind.INTERNAL)
        )
        name = f"{verb} {visible(tool)}" if tool else verb
        self._span = _tracer.start_span(name, kind=kind, attributes=self._attributes)
        self._token = context.attach(trace.set_span_in_context(self._span))

    def end(self, outcome: Outcome | None) -> None:
        """With no outcome, a cancellation or an interrupt is passing through."""
        if self._token:
            context.detach(self._token)
        call, span, seconds = self._call, self._span, time.perf_counter() - self._started
        fields = logs.describe(call, outcome) if outcome else {"status": "interrupted"}
        fields.pop("tool", None)
        results = _exportable({f"callward.{name}": value for name, value in fields.items()})
        span.set_attributes(results)
        error = {"error.type": _error_type(call, outcome)} if outcome and outcome.status in _ERRORS else {}
        if self._token:  # A framework's span is the framework's to judge and to end.
            if error:
                span.set_attributes(error)
                span.set_status(trace.StatusCode.ERROR)
            span.end()

        known = self._attributes | results | error
        dimensions = {key: known[key] for key in _MEASURED_BY if key in known}
        _tool_duration.record(seconds, dimensions)
        if call.request.mcp:
            request = {key: one for key, one in call.request.mcp.items() if key != "jsonrpc.request.id"}
            _request_duration.record(seconds, {**dimensions, **request, "gen_ai.operation.name": "execute_tool"})


def _stands_for(span: trace.Span, call: Call) -> bool:
    """Whether it is a framework's own span for this very call. Only an SDK's span has attributes to read."""
    theirs = getattr(span, "attributes", None)
    if not theirs or not span.is_recording() or "callward.guard" in theirs:
        return False
    # FastMCP names the tool only once its middleware has let the call through.
    is_tool_call = (
        theirs.get("gen_ai.operation.name") == "execute_tool" or theirs.get("mcp.method.name") == "tools/call"
    )
    return is_tool_call and theirs.get("gen_ai.tool.name") in (None, call.name)


def _error_type(call: Call, outcome: Outcome) -> str:
    """MCP's convention asks for what the client gets: a JSON-RPC error's code, or `tool_error` for `isError`."""
    if call.request.mcp:
        return "-32602" if outcome.reason is Reason.UNKNOWN_TOOL else "tool_error"
    return str(outcome.reason)


def _exportable(attributes: dict[str, Any]) -> dict[str, Any]:
    """Half a surrogate pair would fail the export of a whole batch."""
    return {key: visible(one) if isinstance(one, str) else one for key, one in attributes.items() if one is not None}


def _complain(error: Exception) -> None:
    logs.warn(f"A call could not be traced: OpenTelemetry raised {type(error).__name__}.")

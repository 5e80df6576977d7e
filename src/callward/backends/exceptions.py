"""Says what an exception shows. Libraries are recognised by their classes' names, and never imported."""

import errno
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callward.backends.error_replies import bounded, error_text, retry_after
from callward.contract.errors import ToolError
from callward.engine.send.backend import Fault, Pause
from callward.outcome.terms import Reason

_MAX_CHAIN = 256
_INTERRUPTS = frozenset({"langgraph.GraphBubbleUp", "pydantic_ai.ApprovalRequired", "pydantic_ai.CallDeferred"})
_TIMEOUT = re.compile(r"Timeout(Error|Exception|Expired)?$")
_CONNECTION = re.compile(
    r"""ConnectionError$
    | ^http(x|core)2?\.(NetworkError|RemoteProtocolError|ProxyError)$
    | ^requests\.ChunkedEncodingError$
    | ^urllib3\.(ProtocolError|ProxyError|SSLError)$
    | ^aiohttp\.ClientPayloadError$
    | ^botocore\.(HTTPClientError|IncompleteReadError)$
    | ^http\.(IncompleteRead|BadStatusLine)$
    | ^urllib\.ContentTooShortError$
    | ^smtplib\.SMTPServerDisconnected$
    | ^socket\.gaierror$
    | ^ssl\.SSLError$""",
    re.VERBOSE,
)
_NO_ROUTE = frozenset({errno.ENETDOWN, errno.ENETUNREACH, errno.ENETRESET, errno.EHOSTDOWN, errno.EHOSTUNREACH})
_GRPC_BROKEN = {
    "DEADLINE_EXCEEDED": Reason.TIMEOUT,
    "UNAVAILABLE": Reason.CONNECTION,  # also what a connection lost in mid-call gives
    "CANCELLED": Reason.CONNECTION,
}
_GRPC_REJECTED = {
    "INVALID_ARGUMENT": Reason.INVALID,
    "OUT_OF_RANGE": Reason.INVALID,
    "UNAUTHENTICATED": Reason.UNAUTHENTICATED,
    "PERMISSION_DENIED": Reason.FORBIDDEN,
    "NOT_FOUND": Reason.NOT_FOUND,
    "ALREADY_EXISTS": Reason.BUSINESS_RULE,
    "FAILED_PRECONDITION": Reason.BUSINESS_RULE,
    "RESOURCE_EXHAUSTED": Reason.RATE_LIMITED,
    "ABORTED": Reason.UNAVAILABLE,
    "UNIMPLEMENTED": Reason.CONTRACT,
}
_GRPC_SERVER_ERRORS = frozenset({"UNKNOWN", "INTERNAL", "DATA_LOSS"})
# AWS answers these with status 400, which alone would read as a bad request.
_AWS_THROTTLED = re.compile(r"Throttl|^(ProvisionedThroughput|RequestLimit|BandwidthLimit)Exceeded|^SlowDown$")


def observe(error: BaseException) -> Fault | Pause:
    leaves = list(_leaves(error))
    if all(not _INTERRUPTS.isdisjoint(_class_names(leaf)) for leaf in leaves):
        return Pause(leaves[0])

    # A report inside a group is no report: the tasks that were cancelled beside it may have had effects.
    reported = isinstance(error, ToolError)
    fault = Fault("report" if reported else "exception", error=error)
    causes = _chain(error, context=False)
    chain = _chain(error, context=True)
    answers = [(link, answer) for link in chain if (answer := _answer(link))]
    # An error that was merely being handled says nothing of this one, unless it leaves an effect possible.
    doubtful = (answer for _, answer in answers if (status := answer.http_status or 0) >= 500 or status == 408)
    direct = (answer for link, answer in answers if any(link is cause for cause in causes))
    body = ""
    if answer := next(doubtful, None) or next(direct, None):
        fault.reason, fault.http_status, fault.retry_after = answer.reason, answer.http_status, answer.retry_after
        body = answer.text

    text = "\n".join(map(_text, leaves[:_MAX_CHAIN]))
    if isinstance(error, ToolError):
        # The model reads a report, so no response body joins it.
        fault.text = bounded(text)
        fault.reason = None if error.reason is Reason.TOOL_ERROR else error.reason
        if (wait := _asked_wait(error.retry_after)) is not None:
            fault.retry_after = wait
    else:
        fault.text = bounded(text if body in text else f"{text}\n{body}")

    breaks = {_break(link) for link in chain}
    if Reason.TIMEOUT in breaks or (reported and fault.http_status == 408):
        fault.reason = Reason.TIMEOUT
    elif Reason.CONNECTION in breaks:
        fault.reason = Reason.CONNECTION
    return fault


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _leaves(member)
    else:
        yield error


def _chain(error: BaseException, *, context: bool) -> list[BaseException]:
    """Nearest first. `from None` hides a context from tracebacks, but not from us."""
    chain, seen = [error], {id(error)}
    for link in chain:
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        for earlier in (link.__cause__, link.__context__ if context else None, *members):
            if earlier is not None and id(earlier) not in seen and len(chain) < _MAX_CHAIN:
                seen.add(id(earlier))
                chain.append(earlier)
    return chain


def _class_names(error: BaseException) -> list[str]:
    return [f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}" for kind in type(error).__mro__]


def _break(error: BaseException) -> Reason | None:
    """Whether this one exception is a timeout or a lost connection."""
    if isinstance(error, ToolError):
        return error.reason
    # The most specific class decides: urllib3's NewConnectionError is a subclass of its timeout.
    for name in _class_names(error):
        if _TIMEOUT.search(name):
            return Reason.TIMEOUT
        if _CONNECTION.search(name):
            return Reason.CONNECTION
    if isinstance(error, OSError) and isinstance(error.errno, int) and error.errno in _NO_ROUTE:
        return Reason.CONNECTION
    if isinstance(wrapped := _attribute(error, "reason"), OSError) and "urllib.URLError" in _class_names(error):
        return _break(wrapped) or Reason.CONNECTION
    return _GRPC_BROKEN.get(_grpc_code(error))


def _answer(error: BaseException) -> Fault | None:
    """The receiver's answer, if this one exception carries it."""
    if code := _grpc_code(error):
        return Fault("exception", _GRPC_REJECTED.get(code), 500 if code in _GRPC_SERVER_ERRORS else None)
    with suppress(Exception):  # an object that only looks like a response
        response = _attribute(error, "response")
        if "botocore.ClientError" in _class_names(error):
            metadata = response.get("ResponseMetadata", {})
            status, headers = metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders")
            if status == 400 and _AWS_THROTTLED.search(response.get("Error", {}).get("Code") or ""):
                return Fault("exception", Reason.RATE_LIMITED, retry_after=_wait(headers))
            return Fault("exception", http_status=status, retry_after=_wait(headers))
        return response_fault(error, response)
    return None


def response_fault(*holders: Any) -> Fault | None:
    """From the first status that is no success, in an error or its response, which comes last."""
    statuses = (_attribute(holder, name) for holder in holders for name in ("status_code", "status", "http_status"))
    status = next((one for one in statuses if isinstance(one, int) and (one == 202 or 300 <= one <= 599)), None)
    if status is None:
        return None
    wait = _wait(_attribute(holders[-1], "headers") or _attribute(holders[0], "headers"))
    # The public `content` of a streamed response would read from the network.
    body = _attribute(holders[-1], "_content")
    return Fault("exception", None, int(status), error_text(body) if isinstance(body, bytes) else "", wait)


def _wait(headers: Any) -> float | None:
    with suppress(Exception):
        lowered = {name.lower(): str(value) for name, value in headers.items()}
        return retry_after(lowered.get("retry-after"), lowered.get("date"))
    return None


def _asked_wait(wait: Any) -> float | None:
    """A tool may pass on a `Retry-After` header as it came. What is no length of time is ignored."""
    with suppress(TypeError, ValueError, OverflowError):
        return retry_after(wait if isinstance(wait, str) else f"{max(float(wait), 0.0):f}", None)
    return None


def _grpc_code(error: Any) -> str:
    if "grpc.RpcError" in _class_names(error):
        with suppress(Exception):
            return str(error.code().name)
    return ""


def _attribute(holder: object, name: str) -> Any:
    try:
        return getattr(holder, name, None)
    except Exception:
        return None


def _text(error: BaseException) -> str:
    try:
        return bounded(str(error))
    except Exception:
        return type(error).__name__

"""Reads one exception of a client library. Libraries are recognised by their classes' names, and never imported."""

import errno
import re
from collections.abc import Iterator
from contextlib import suppress
from traceback import walk_tb
from types import FrameType
from typing import Any

from callward.backends.error_replies import error_text, wait_in
from callward.engine.send.backend import Cause, Fault
from callward.engine.send.signs import is_rejection
from callward.engine.send.words import tells_of_bad_output
from callward.outcome.terms import Reason

_TIMEOUT = re.compile(r"Timeout(Error|Exception|Expired)?$")
_CONNECTION = re.compile(
    r"""ConnectionError$
    | ^http(x|core)2?\.(NetworkError|RemoteProtocolError|ProxyError)$
    | ^requests\.ChunkedEncodingError$
    | ^urllib3\.(ProtocolError|ProxyError|SSLError)$
    | ^aiohttp\.ClientPayloadError$
    | ^anyio\.(BrokenResourceError|ClosedResourceError|EndOfStream)$
    | ^asyncio\.IncompleteReadError$
    | ^botocore\.(HTTPClientError|IncompleteReadError)$
    | ^http\.(IncompleteRead|BadStatusLine)$
    | ^pymongo\.AutoReconnect$
    | ^urllib\.ContentTooShortError$
    | ^smtplib\.SMTPServerDisconnected$
    | ^socket\.gaierror$
    | ^ssl\.SSLError$""",
    re.VERBOSE,
)
_NO_ROUTE = frozenset({errno.ENETDOWN, errno.ENETUNREACH, errno.ENETRESET, errno.EHOSTDOWN, errno.EHOSTUNREACH})
_CAUSES = {
    **dict.fromkeys(("requests.RetryError", "urllib3.ResponseError"), Cause.CRASH),
    **{f"{client}.TooManyRedirects": Cause.REDIRECT for client in ("requests", "httpx", "httpx2", "aiohttp")},
    **dict.fromkeys(("httpx.DecodingError", "httpx2.DecodingError", "urllib3.DecodeError"), Cause.UNREADABLE),
    "openai.APIResponseValidationError": Cause.UNREADABLE,
    "anthropic.APIResponseValidationError": Cause.UNREADABLE,
}
_PARSING = re.compile(r"\.(JSONDecodeError|UnicodeDecodeError|ValidationError|ParseError|ContentTypeError)$")
_AFTER_THE_WORK = (301, 302, 303)
"""A 307 or 308 asks for the same request again, so the first did nothing."""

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
_GRPC_REPLY_TOO_LARGE = re.compile(r"(?i)(?<!server: )received (message larger|(trailing |initial )?metadata size)")
# AWS answers these with status 400, which alone would read as a bad request.
_AWS_THROTTLED = re.compile(r"Throttl|^(ProvisionedThroughput|RequestLimit|BandwidthLimit)Exceeded|^SlowDown$")

_MCP_ERRORS = frozenset({"mcp.MCPError", "mcp.McpError", "pydantic_ai.MCPError"})
_MCP_BROKEN = {-32001: Reason.TIMEOUT, 408: Reason.TIMEOUT, -32000: Reason.CONNECTION}
_MCP_REJECTED = frozenset({-32600, -32601, -32602, -32020, -32021, -32022, -32042})
_MCP_UNREADABLE = ("Unexpected content type", "Failed to parse")
"""The SDK's client gives these errors of its own the codes of a rejection."""

_SQL_BROKEN = ("08", "57P01", "57P02", "40003")
"""SQLSTATEs: a connection exception, a shutdown or crash, and "statement completion unknown"."""
_MYSQL_BROKEN = (2006, 2013, 2055)


def read_error(error: BaseException) -> Fault | None:
    """A fault of kind `lost` if the exchange broke off, of kind `exception` if an answer came, or None."""
    names = class_names(error)
    for read in (_database, _grpc, _mcp, _transport, _aws, _http):
        with suppress(Exception):  # an object that only looks like a library's
            if fault := read(error, names):
                return fault
    return None


def class_names(error: BaseException) -> list[str]:
    return [f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}" for kind in type(error).__mro__]


def status_of(*holders: Any) -> Iterator[int]:
    statuses = (_attribute(holder, name) for holder in holders for name in ("status_code", "status", "http_status"))
    return (int(status) for status in statuses if isinstance(status, int) and 200 <= status <= 599)


def body_of(response: Any) -> str:
    # The public `content` of a streamed response would read from the network.
    body = _attribute(response, "_content")
    return error_text(body) if isinstance(body, bytes) else ""


def response_fault(*holders: Any) -> Fault | None:
    """From the first status that is no success, in an error or its response, which comes last."""
    status = next((one for one in status_of(*holders) if one == 202 or one >= 300), None)
    if status is None:
        return None
    wait = _wait(_attribute(holders[-1], "headers") or _attribute(holders[0], "headers"), status)
    fault = Fault("exception", None, status, body_of(holders[-1]), wait)
    if any(map(_was_redirected, holders)):
        fault.cause = Cause.REDIRECT
    elif status == 409 and "idempoten" in f"{_attribute(holders[0], 'http_body')} {fault.text}".lower():
        fault.cause = Cause.KEY_IN_USE
    return fault


def _database(error: Any, names: list[str]) -> Fault | None:
    state = _attribute(error, "sqlstate") or _attribute(error, "pgcode")
    is_mysql = any(name.startswith(("pymysql.", "MySQLdb.", "mysql.")) for name in names)
    if (
        _attribute(error, "connection_invalidated") is True  # SQLAlchemy
        or (isinstance(state, str) and state.startswith(_SQL_BROKEN))
        # With no SQLSTATE, it is the driver that speaks and not the server.
        or (not state and not {"psycopg.OperationalError", "psycopg2.OperationalError"}.isdisjoint(names))
        or (is_mysql and error.args[0] in _MYSQL_BROKEN)
    ):
        return Fault("lost", Reason.CONNECTION)
    is_busy = str(_attribute(error, "sqlite_errorname")).startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
    return Fault("exception") if isinstance(state, str) or is_mysql or is_busy else None


def _grpc(error: Any, names: list[str]) -> Fault | None:
    if "grpc.RpcError" not in names:
        return None
    code = error.code().name
    if code in _GRPC_BROKEN:
        return Fault("lost", _GRPC_BROKEN[code])
    if code == "RESOURCE_EXHAUSTED" and _GRPC_REPLY_TOO_LARGE.search(error.details() or ""):
        return Fault("exception", cause=Cause.UNREADABLE)
    return Fault("exception", _GRPC_REJECTED.get(code), None if code in _GRPC_REJECTED else 500)


def _mcp(error: Any, names: list[str]) -> Fault | None:
    if _MCP_ERRORS.isdisjoint(names):
        return None
    data = _attribute(error, "error") or error
    if data.code in _MCP_BROKEN:
        return Fault("lost", _MCP_BROKEN[data.code])
    if data.message.startswith(_MCP_UNREADABLE) or tells_of_bad_output(data.message):
        return Fault("exception", cause=Cause.UNREADABLE)
    return Fault("exception", cause=None if data.code in _MCP_REJECTED else Cause.CRASH)


def _transport(error: BaseException, names: list[str]) -> Fault | None:
    # The most specific class decides: urllib3's NewConnectionError is a subclass of its timeout.
    for name in names:
        if _TIMEOUT.search(name):
            return Fault("lost", Reason.TIMEOUT)
        if _CONNECTION.search(name):
            return Fault("lost", Reason.CONNECTION)
        if name in _CAUSES:
            return Fault("exception", cause=_CAUSES[name])
    if isinstance(error, OSError) and isinstance(error.errno, int) and error.errno in _NO_ROUTE:
        return Fault("lost", Reason.CONNECTION)
    if isinstance(wrapped := _attribute(error, "reason"), OSError) and "urllib.URLError" in names:
        return _transport(wrapped, class_names(wrapped)) or Fault("lost", Reason.CONNECTION)
    return None


def _aws(error: Any, names: list[str]) -> Fault | None:
    if "botocore.ClientError" not in names:
        return None
    metadata = error.response.get("ResponseMetadata", {})
    status = metadata.get("HTTPStatusCode")
    wait = _wait(metadata.get("HTTPHeaders"), status)
    if status == 400 and _AWS_THROTTLED.search(error.response.get("Error", {}).get("Code") or ""):
        return Fault("exception", Reason.RATE_LIMITED, retry_after=wait)
    return Fault("exception", http_status=status, retry_after=wait)


def _http(error: BaseException, names: list[str]) -> Fault | None:
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    if fault := response_fault(error, _attribute(error, "response")):
        if any(map(_follows_a_redirect, frames)):
            fault.cause = Cause.REDIRECT
        return fault
    if any(status_of(error)) and error.__context__ and any(map(_PARSING.search, class_names(error.__context__))):
        return Fault("exception", cause=Cause.UNREADABLE)
    if any(map(_PARSING.search, names)):
        # Such an error does not say what was being parsed. A response in the hands of the code that failed does.
        held = [one for frame in frames for one in frame.f_locals.values() if type(one).__name__.endswith("Response")]
        of_writes = (one for one in held if _is_of_a_write(one) or _was_redirected(one))
        if any(not is_rejection(status) for status in status_of(*of_writes)):
            return Fault("exception", cause=Cause.UNREADABLE)
    return None


def _follows_a_redirect(frame: FrameType) -> bool:
    """urllib keeps no history, and aiohttp raises before it has stored its own."""
    module, held = frame.f_globals.get("__name__"), frame.f_locals
    if module == "urllib.request" and frame.f_code.co_name == "http_error_302":
        return held["code"] in _AFTER_THE_WORK and held["req"].get_method() != "GET"
    return module == "aiohttp.client" and _redirects_a_write(held.get("history"))


def _was_redirected(holder: Any) -> bool:
    return _redirects_a_write(_attribute(holder, "history"))


def _redirects_a_write(history: Any) -> bool:
    earlier = history if isinstance(history, list | tuple) else ()
    return any(status in _AFTER_THE_WORK for status in status_of(*filter(_is_of_a_write, earlier)))


def _is_of_a_write(response: Any) -> bool:
    method = _attribute(_attribute(response, "request"), "method") or _attribute(response, "method")
    return method not in ("GET", "HEAD")


def _wait(headers: Any, status: int | None) -> float | None:
    with suppress(Exception):
        return wait_in({name.lower(): str(value) for name, value in headers.items()}, status)
    return None


def _attribute(holder: object, name: str) -> Any:
    try:
        return getattr(holder, name, None)
    except Exception:
        return None

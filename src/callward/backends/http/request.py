"""Puts a call's arguments into an endpoint's URL, query or body, where each stays text."""

import json
import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from callward.contract.model import PLACEHOLDER, HttpEndpoint

COMMON_HEADERS = {
    "accept": b"application/json, */*;q=0.5",
    "accept-encoding": b"gzip",
    "user-agent": b"callward",
}
_HOST_LABEL = re.compile(r"[A-Za-z0-9-]{1,63}")
_WITHOUT_BODY = frozenset({"GET", "DELETE"})


class Unsendable(ValueError):
    """The message names the argument, and never its value."""


class Request(NamedTuple):
    method: str
    url: Any
    headers: dict[str, bytes]
    body: bytes | None


class RequestTemplate:
    def __init__(self, endpoint: HttpEndpoint) -> None:
        self._scheme, authority, path, self._query, _ = urlsplit(endpoint.url)
        credentials, _, self._host = authority.rpartition("@")
        self._method = endpoint.method
        self._segments = re.split(r"/(?![^{}]*\})", path)  # a name may hold a slash
        self._placed = frozenset(PLACEHOLDER.findall(f"{self._host}{path}?{self._query}"))
        self._fixed = frozenset(name for name, _ in parse_qsl(self._query, keep_blank_values=True))
        self._operation_header = endpoint.operation_header and endpoint.operation_header.lower()
        self._headers = dict(COMMON_HEADERS)
        if self._method not in _WITHOUT_BODY:
            self._headers["content-type"] = b"application/json"
        if credentials:
            from base64 import b64encode

            user, _, password = credentials.partition(":")
            self._headers["authorization"] = b"Basic " + b64encode(unquote(f"{user}:{password}").encode())
        self._headers |= {name.lower(): value.encode() for name, value in endpoint.headers.items()}

    def fill(self, args: dict[str, Any], operation_id: str) -> Request:
        """Raises ValueError for arguments that cannot be sent as they are."""
        host = PLACEHOLDER.sub(lambda found: _label(args, found[1]), self._host)
        path = "/".join([_segment(args, segment) if "{" in segment else segment for segment in self._segments])
        query = _substitute(args, self._query)
        rest = {name: value for name, value in args.items() if name not in self._placed}
        body = None
        if self._method not in _WITHOUT_BODY:
            body = json.dumps(rest, separators=(",", ":"), allow_nan=False).encode()
        elif rest:
            if clash := self._fixed.intersection(rest):
                raise Unsendable(f"The argument {min(clash)} would override a fixed part of the request.")
            query = "&".join(filter(None, (query, _query(rest))))
        headers = self._headers
        if self._operation_header and operation_id:
            headers = {**headers, self._operation_header: operation_id.encode()}
        return Request(self._method, f"{self._scheme}://{host}{path}{'?' if query else ''}{query}", headers, body)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _scalar(args: dict[str, Any], name: str) -> str:
    if not isinstance(args.get(name), str | int | float):
        raise Unsendable(f"The argument {name} is part of the address, so it must be given, as text or a number.")
    return _text(args[name])


def _substitute(args: dict[str, Any], template: str) -> str:
    return PLACEHOLDER.sub(lambda found: quote(_scalar(args, found[1]), safe=""), template)


def _label(args: dict[str, Any], name: str) -> str:
    label = _scalar(args, name)
    if not _HOST_LABEL.fullmatch(label):
        raise Unsendable(f"The argument {name} may hold only ASCII letters, digits and hyphens.")
    return label


def _segment(args: dict[str, Any], template: str) -> str:
    segment = _substitute(args, template)
    # Servers read %2E as a dot, so no encoding keeps these from naming another resource.
    if segment in ("", ".", ".."):
        raise Unsendable(f"The argument {PLACEHOLDER.findall(template)[0]} cannot be empty, '.' or '..'.")
    return segment


def _query(args: dict[str, Any]) -> str:
    pairs = [
        (name, _text(item))
        for name, value in args.items()
        if value is not None
        for item in (value if isinstance(value, list) else [value])
    ]
    return urlencode(pairs, quote_via=quote)

"""A record as text. It is JSON in ASCII, so that NUL and half surrogate pairs are safe in any database."""

import json
from collections.abc import Mapping
from dataclasses import MISSING, fields
from operator import attrgetter
from typing import Any

import orjson
from jiter import from_json

from callward.contract.errors import JournalError
from callward.engine.operations.records import Record, State
from callward.outcome.terms import Detail

LARGEST_RESULT = 1024 * 1024
"""In bytes of stored JSON."""
DAMAGED = "The journal is damaged: an operation's record cannot be read."

_DEFAULTS = {
    one.name: one.default if one.default_factory is MISSING else one.default_factory() for one in fields(Record)
}
_values = attrgetter(*_DEFAULTS)


def encode(value: Any) -> str:
    """Only the slower library escapes what is not ASCII, and takes a huge integer or half a surrogate pair."""
    try:
        return orjson.dumps(value).decode("ascii")
    except (TypeError, ValueError):
        return json.dumps(value, separators=(",", ":"))


def decode(text: str) -> Any:
    try:
        return from_json(text.encode())
    except ValueError:  # The quick parser refuses half a surrogate pair, and deep nesting.
        return json.loads(text)


def searchable(text: str) -> str:
    """The spelling of a name in a column."""
    return json.encoder.encode_basestring_ascii(text)[1:-1]


def write_record(record: Record, unknown: Mapping[str, Any] | None = None) -> str:
    """A result that is too large to keep is left out. That the write is done must be recorded all the same."""
    pairs = zip(_DEFAULTS.items(), _values(record), strict=True)
    named = {
        name: value
        for (name, default), value in pairs
        if value is not default and (default is None or value != default)
    }
    if unknown:
        named.update(unknown)
    try:
        body = encode(named)
        if len(body) <= LARGEST_RESULT or len(encode(record.result)) <= LARGEST_RESULT:
            return body
    except (ValueError, TypeError, RecursionError):
        pass
    kept = {name: value for name, value in named.items() if name not in ("result", "verified")}
    return encode({**kept, "detail": Detail.NO_RESULT})


def read_record(body: str) -> tuple[Record, dict[str, Any]]:
    """Also gives the fields that a later release stored and this one does not know, to be written back."""
    try:
        named = decode(body)
        is_known = _DEFAULTS.keys() >= named.keys()
        unknown = {} if is_known else {name: named.pop(name) for name in named.keys() - _DEFAULTS.keys()}
        record = Record(**named)
        record.state = State(record.state)
    except (ValueError, TypeError, AttributeError):
        raise JournalError(DAMAGED) from None
    return record, unknown

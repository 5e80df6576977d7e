"""A record as text. It is JSON in ASCII, so that NUL and half surrogate pairs are safe in any database."""

import json
from dataclasses import fields
from operator import attrgetter

from jiter import from_json

from callward.contract.errors import JournalError
from callward.engine.operations.records import Record, State
from callward.outcome.terms import Detail

LARGEST_RESULT = 1024 * 1024
"""In bytes of stored JSON."""

# A record is stored as the list of these. A new field goes at the end, in a new format.
STORED = tuple(field.name for field in fields(Record) if field.name != "overtaken")
_stored_values = attrgetter(*("state._value_" if name == "state" else name for name in STORED))  # enums encode slowly
_STATES = {state.value: state for state in State}


encode = json.JSONEncoder(separators=(",", ":")).encode


def searchable(text: str) -> str:
    """The spelling of a name in a column."""
    return json.encoder.encode_basestring_ascii(text)[1:-1]


def write_record(record: Record) -> str:
    """A result that is too large to keep is left out. That the write is done must be recorded all the same."""
    values = _stored_values(record)
    try:
        body = encode(values)
        if len(body) <= LARGEST_RESULT or len(encode(record.result)) <= LARGEST_RESULT:
            return body
    except (ValueError, TypeError, RecursionError):
        pass
    without = {"result": None, "verified": False, "detail": Detail.NO_RESULT}
    return encode([without.get(name, value) for name, value in zip(STORED, values, strict=True)])


def read_record(body: str, overtaken: bool = False) -> Record:
    try:
        try:
            values = from_json(body.encode(), cache_mode="keys")
        except ValueError:
            values = json.loads(body)
        if type(values) is not list or len(values) != len(STORED):
            raise ValueError
        record = Record(*values)
        record.state, record.overtaken = _STATES[record.state], overtaken
    except (ValueError, TypeError, KeyError, AttributeError):
        raise JournalError("The journal is damaged: an operation's record cannot be read.") from None
    return record

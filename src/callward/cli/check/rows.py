"""Reads a JSON Lines file of calls, one row at a time."""

import io
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from jiter import from_json

from callward.checks.parse import MAX_BYTES
from callward.cli.check.expectation import Expectation, read_expectation
from callward.contract.caller import Caller
from callward.outcome.display import quoted
from callward.outcome.providers import read_tool_call

LONGEST_ROW = 4 * MAX_BYTES

_CALLER_TYPES: dict[str, Any] = {
    "id": str,
    "tenant": str,
    "conversation": str,
    "turn": (int, str),
    "locale": str,
    "attributes": dict,
}
_ARGUMENT_KEYS = ("arguments", "input")
_ENVELOPE_KEYS = ("function", "params")
_READ_KEYS = frozenset({"name", "type", "method", "caller", "expect", *_ARGUMENT_KEYS, *_ENVELOPE_KEYS})
_BEFORE_KEY = re.compile(r"\s*[{,]\s*")
_BEFORE_VALUE = re.compile(r"\s*:\s*")
# Numbers stay text, so that one too long for Python is still stepped over.
_step_over = json.JSONDecoder(parse_int=str).raw_decode


class UnusableCalls(Exception):
    """The file as a whole cannot be read as calls."""


def lines(file: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """The numbered lines that are not blank. One that is past the limit is cut there, and the rest is skipped."""
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors="surrogateescape")
    read = partial(text.readline, LONGEST_ROW)
    is_first = True
    try:
        for number, line in enumerate(iter(read, ""), 1):
            rest = line
            while len(rest) == LONGEST_ROW and not rest.endswith("\n"):
                rest = read()
            if rest is line and line.isspace():
                continue
            if is_first and line.strip() in ("{", "[", "[{"):
                raise UnusableCalls("This is one JSON document over many lines. Give one call on each line.")
            is_first = False
            yield number, line
    except UnicodeError:
        raise UnusableCalls("This is not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise UnusableCalls(f"The file cannot be read: {error.strerror}.") from None


def read_row(line: str) -> tuple[str, Any, Caller | None, Expectation | None]:
    """The tool, arguments, caller and expectation. Raises ValueError, with the cause, for a line that is not a call."""
    if len(line) >= LONGEST_ROW:
        raise ValueError(f"The row is longer than the limit of {LONGEST_ROW:,} characters.")
    try:
        fields = from_json(line.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except UnicodeEncodeError:
        raise ValueError("The row is not UTF-8 text. Save the file as UTF-8.") from None
    except ValueError:
        # Files that were joined end to end each bring their own byte order mark.
        fields = _read_leniently(line.removeprefix("\ufeff").rstrip())
    if type(fields) is not dict:
        raise ValueError("The row is not a JSON object. Give one call on each line.")
    name, arguments, *_ = read_tool_call(fields)
    caller, expect = fields.get("caller"), fields.get("expect")
    return name, arguments, _caller(caller), None if expect is None else read_expectation(expect)


def _read_leniently(line: str) -> Any:
    """A fault inside the arguments is the format check's to judge, so it is given their text as written."""
    try:
        value, end = _step_over(line, len(line) - len(line.lstrip()))
        if end < len(line):
            raise ValueError(f"The row has more text after its JSON, at column {end + 1}. Give one call on each line.")
        return _members(line) if isinstance(value, dict) else value
    except json.JSONDecodeError as error:
        raise ValueError(
            f"The row is not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}."
        ) from None
    except RecursionError:
        raise ValueError("The row is nested too deeply to be read.") from None


def _members(text: str) -> dict[str, Any]:
    """Reads an object that is known to be well formed."""
    fields: dict[str, Any] = {}
    at = 0
    while (before := _BEFORE_KEY.match(text, at)) and text[before.end()] == '"':
        key, at = _step_over(text, before.end())
        colon = _BEFORE_VALUE.match(text, at)
        assert colon
        start = colon.end()
        value, at = _step_over(text, start)
        if key in fields and key in _READ_KEYS:
            raise ValueError(f"The row gives {quoted(key)} twice.")
        written = text[start:at]
        if key in _ARGUMENT_KEYS and isinstance(value, dict):
            value = written
        elif key in _ENVELOPE_KEYS and isinstance(value, dict):
            value = _members(written)
        elif key in _READ_KEYS:
            value = _strictly(key, written) if key in ("caller", "expect") else json.loads(written)
        fields[key] = value
    return fields


def _strictly(key: str, written: str) -> Any:
    try:
        return from_json(written.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        raise ValueError(f"The row's {quoted(key)} cannot be read: {str(error).partition(' at line')[0]}.") from None


def _caller(given: Any) -> Caller | None:
    if given is None:
        return None
    if isinstance(given, str):
        given = {"id": given}
    if not isinstance(given, dict):
        raise ValueError('The row\'s "caller" is neither an id nor an object with an "id".')
    if "type" in given and "id" not in given:
        return None  # A provider's own field, which says whether the model or its code made the call.
    for key, value in given.items():
        if key not in _CALLER_TYPES:
            raise ValueError(f"A caller has no {quoted(key)}. Its keys are {', '.join(_CALLER_TYPES)}.")
        if value is not None and not isinstance(value, _CALLER_TYPES[key]):
            raise ValueError(f"The caller's {quoted(key)} must be {'an object' if key == 'attributes' else 'text'}.")
    if not given.get("id"):
        raise ValueError('The row\'s "caller" has no "id".')
    return Caller(**{key: value for key, value in given.items() if value is not None})
